"""This module loads and saves a whole workbook with openpyxl, and works around three of its limitations.

openpyxl creates an object for every cell of a merged or hyperlinked range, saves no formula results, and
drops some parts of the file without a warning.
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

# openpyxl silently drops these parts of a workbook. Each key is the prefix of a part's name in the archive.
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
# openpyxl also silently drops these XML elements of a sheet or a drawing.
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
    """Load a workbook for editing, and return it with descriptions of the content that saving will lose.

    Merged ranges are kept, but their cells are loaded as ordinary cells.
    """
    merged: dict[str, list[str]] = defaultdict(list)  # Both dictionaries are keyed by the part's name.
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
    """Return the workbook's bytes. A formula keeps its `original` result unless it depends on `written`."""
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
    """Yield the (row, column) and the xlsx type code and text of each stored value that is not outdated."""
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
    """Return a copy of the workbook in which each part is replaced by `change(name, part)`."""
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return packed.getvalue()
