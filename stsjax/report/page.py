"""Fill a template and write the page."""

from pathlib import Path
from typing import Any

import jinja2

from stsjax.files import atomic
from stsjax.report.tables import number, span

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("stsjax.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(number=number, span=span)


def write_page(template: str, out: Path, **content: Any) -> Path:
    page = _TEMPLATES.get_template(template).render(content)
    with atomic(out) as draft:
        draft.write_bytes(page.encode(errors="replace"))
    return out
