"""Fill a template and write the page."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from stsjax.files import atomic
from stsjax.report.answers import percent
from stsjax.report.tables import number, span

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("stsjax.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(number=number, percent=percent, span=span)


def render_page(template: str, script_file: str | None = None, **content: Any) -> bytes:
    """Render a template. Its content security policy allows only the script from `script_file`."""
    script = (files(__package__) / "templates" / script_file).read_text("utf-8") if script_file else ""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _TEMPLATES.get_template(template).render(content, script=script, script_digest=digest)
    return page.encode(errors="replace")


def write_page(template: str, out: Path, script_file: str | None = None, **content: Any) -> Path:
    with atomic(out) as draft:
        draft.write_bytes(render_page(template, script_file, **content))
    return out
