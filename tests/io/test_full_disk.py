"""These tests simulate a full disk by limiting the size of files in a subprocess."""

import subprocess
import sys

from stsjax.io.formats import FORMATS

WRITE_TOO_MUCH = """
import hashlib, resource, sys
import polars as pl
from stsjax.errors import InputError
from stsjax.io.table import Table
from stsjax.io.write import write_table

cells = pl.DataFrame({"text": [hashlib.sha256(b"%d" % row).hexdigest() for row in range(2000)]})
for limit in 100, 50_000:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    for path in sys.argv[1:]:
        try:
            write_table([Table(cells, range(2000), "in")] * 3, path, inputs=[])
        except InputError as error:
            print(error)
"""


def test_a_full_disk_gives_one_clear_line_in_every_format(tmp_path):
    paths = [tmp_path / f"out{each.suffixes[0]}" for each in FORMATS.values()]
    for path in paths:
        path.write_text("earlier")
    done = subprocess.run([sys.executable, "-c", WRITE_TOO_MUCH, *paths], capture_output=True, text=True)
    assert done.stderr == ""
    for line, path in zip(done.stdout.splitlines(), paths * 2, strict=True):
        assert line.startswith(f"Cannot write {path}: ")
        assert "too large" in line
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(paths, "earlier")
