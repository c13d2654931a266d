"""Loading and saving a whole workbook with openpyxl, and making up for what that does badly.

openpyxl makes an object for every cell of a merged or linked range, saves no formula's result, and leaves
some parts out without a warning.
"""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from datetime import date, time, timedelta
from typing import Any
from xml.sax.saxutils import escape

import openpyxl
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.datetime import to_excel
from openpyxl.worksheet.cell_range import MultiCellRange

from stsjax.io.formulas import Column, outdated_columns
from stsjax.io.worksheet import refusing_damage, stored_cells

# What openpyxl leaves out with no warning of its own, by how its parts' names start.
_LOST_PARTS = {
    "xl/vbaProject": "macros",
    "xl/macrosheets/": "macros",
    "xl/threadedComments/": "the threads of comments",
    "xl/ctrlProps/": "form controls",
    "xl/activeX/": "form controls",
    "xl/embeddings/": "embedded files",
    "xl/connections": "data connections",
    "xl/model/": "the data model",
    "xl/richData/": "pictures in cells",
    "xl/metadata": "the spilling of array formulas",
    "xl/charts/chartEx": "charts of the newer kinds",
    "xl/diagrams/": "SmartArt",
    "xl/ink/": "ink",
    "xl/namedSheetViews/": "sheet views",
    "xl/featurePropertyBag/": "checkboxes",
    "xl/webextensions/": "add-ins",
    "customUI/": "the custom ribbon",
    "_xmlsignatures/": "digital signatures",
}
# The same, by an element of a sheet or of a drawing.
_LOST_ELEMENTS = {
    "sp|cxnSp|grpSp": "shapes and text boxes",
    "legacyDrawingHF": "pictures in headers and footers",
    "picture": "background pictures",
    "customSheetView": "custom views",
    "protectedRange": "the ranges that may be edited on a protected sheet",
    "hlinkClick": "the links of pictures",
}
_SHEET_OR_DRAWING = re.compile(r"xl/(worksheets|chartsheets|drawings)/[^/]+\.xml")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z\d:]+)["']\s*/>""")
_LINKED = re.compile(rb"""(<(?:\w+:)?hyperlink\s[^<>]*?\bref=["'])([A-Z]+\d+)(:[A-Z]+\d+)""")
_FORMULA_CELL = re.compile(rb'<c r="(\w+)"([^<>]*)>(<f[^<>]*/>|<f[^<>]*>[^<]*</f>)<v ?(?:/>|></v>)')


def load(content: bytes, source: str) -> tuple[openpyxl.Workbook, list[str]]:
    """The workbook to edit, and the names of all that saving it loses. Merged cells load as plain ones."""
    merged: dict[str, list[str]] = defaultdict(list)  # by part
    linked: dict[str, list[tuple[str, str]]] = defaultdict(list)
    lost: list[str] = []

    def without_ranges(name: str, part: bytes) -> bytes:
        lost.extend(_lost(name, part))
        if not _SHEET_OR_DRAWING.fullmatch(name):
            return part
        merged[name] += [each.decode() for each in _MERGED.findall(part)]
        linked[name] += [(first.decode(), rest.decode()) for _, first, rest in _LINKED.findall(part)]
        return _LINKED.sub(rb"\1\2", _MERGED.sub(b"", part))

    with refusing_damage(source), warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always", UserWarning)
        reader = ExcelReader(io.BytesIO(_rewritten(content, without_ranges)), rich_text=True)
        reader.read()
        book = reader.wb
        for sheet, part in reader.parser.find_sheets():
            if merged[part.target]:
                book[sheet.name].merged_cells = MultiCellRange(" ".join(merged[part.target]))
            for first, rest in linked[part.target]:
                book[sheet.name][first].hyperlink.ref = first + rest
    book.template = False
    lost += [str(each.message).rstrip(".") for each in complaints if "default style" not in str(each.message)]
    return book, list(dict.fromkeys(lost))


def has_formulas(content: bytes) -> bool:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = filter(_SHEET_OR_DRAWING.fullmatch, archive.namelist())
        return any(re.search(rb"<(\w+:)?f[\s>]", archive.read(name)) for name in parts)


def save(book: openpyxl.Workbook, original: bytes, written: Collection[Column]) -> bytes:
    """The workbook as a file. A formula keeps its `original` result, unless that depends on `written`."""
    outdated = outdated_columns(book, written)
    book.calculation.fullCalcOnLoad = True
    book.save(packed := io.BytesIO())
    titles = {sheet.path.removeprefix("/"): sheet.title for sheet in book.worksheets}

    def with_results(name: str, part: bytes) -> bytes:
        if name not in titles or not _FORMULA_CELL.search(part):
            return part
        results = dict(_results(original, titles[name], outdated))

        def restored(cell: re.Match[bytes]) -> bytes:
            if not (result := results.get(coordinate_to_tuple(cell[1].decode()))):
                return cell[0]
            kind, text = (each.encode() for each in result)
            return b'<c r="%s"%s t="%s">%s<v>%s</v>' % (cell[1], cell[2], kind, cell[3], text)

        return _FORMULA_CELL.sub(restored, part)

    return _rewritten(packed.getvalue(), with_results)


def _results(
    content: bytes, title: str, outdated: Collection[Column]
) -> Iterator[tuple[Any, tuple[str, str]]]:
    """By row and column, the type and the text of each value that a sheet stores, as xlsx spells them."""
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    with closing(book):
        for cell in stored_cells(book[title]):
            value, place = cell.value, (cell.row, cell.column)
            if (title, cell.column) in outdated or (value is None and cell.data_type != "str"):
                continue
            if isinstance(value, str | None):
                yield place, ("e" if cell.data_type == "e" else "str", escape(value or ""))
            elif isinstance(value, bool):
                yield place, ("b", str(int(value)))
            else:
                is_time = isinstance(value, date | time | timedelta)
                yield place, ("n", repr(to_excel(value, book.epoch) if is_time else value))


def _lost(name: str, part: bytes) -> Iterator[str]:
    yield from (what for start, what in _LOST_PARTS.items() if name.startswith(start))
    if _SHEET_OR_DRAWING.fullmatch(name):
        for elements, what in _LOST_ELEMENTS.items():
            if re.search(rf"<(\w+:)?({elements})[\s>]".encode(), part):
                yield what


def _rewritten(content: bytes, change: Callable[[str, bytes], bytes]) -> bytes:
    """A workbook in which each part is what `change` makes of its name and its content."""
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return packed.getvalue()
