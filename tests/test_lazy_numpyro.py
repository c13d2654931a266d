import re
from pathlib import Path

import stsjax


def test_no_module_imports_a_part_of_numpyro_before_the_whole():
    """ArviZ 1 loads NumPyro lazily. A submodule that is imported first then runs twice, and loses its own."""
    found = {}
    for path in Path(stsjax.__file__).parent.rglob("*.py"):
        source = re.sub(r"if TYPE_CHECKING:\n(    .*\n|\n)+", "", path.read_text(encoding="utf-8"))
        if first := re.search(r"^ *(?:from|import) (numpyro\S*)", source, re.MULTILINE):
            found[path] = first[1]
    assert set(found.values()) == {"numpyro"}, found
