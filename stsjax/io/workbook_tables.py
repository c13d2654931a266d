"""This module widens a sheet's Excel table or filter, so that sorting also moves the added columns."""

from typing import Any

from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.table import TableColumn

from stsjax.errors import notify
from stsjax.io.cells import is_blank, spell
from stsjax.io.workbook_cells import put

_MAX_HEADER_LENGTH = 255  # This is Excel's limit on the characters in a table column's header.


def widen(sheet: Any, header_row: int, last_column: int, source: str) -> None:
    """Extend the filter and the rightmost table that the header row belongs to, up to `last_column`."""
    if sheet.auto_filter.ref and CellRange(sheet.auto_filter.ref).min_row == header_row:
        _extend(sheet.auto_filter, last_column)
    tables = [table for table in sheet.tables.values() if CellRange(table.ref).min_row == header_row]
    tables = [table for table in tables if CellRange(table.ref).max_col < last_column]
    if not tables:
        return
    table = max(tables, key=lambda each: CellRange(each.ref).max_col)
    old = CellRange(table.ref)
    new = CellRange(min_col=old.max_col + 1, max_col=last_column, min_row=old.min_row, max_row=old.max_row)
    heads = [sheet.cell(header_row, column) for column in range(new.min_col, last_column + 1)]
    others = [*sheet.merged_cells.ranges, *(CellRange(each.ref) for each in sheet.tables.values())]
    if not all(map(new.isdisjoint, others)) or not all(map(_is_valid_table_header, heads)):
        notify(
            f"{source}: Excel does not let the table {table.displayName} grow over {new.coord}, which holds "
            "merged cells, another table, or a header that is a formula or very long. The results are "
            "outside the table, so do not sort it."
        )
        return
    for head in heads:
        name = f"column {head.column}" if is_blank(spell(head.value)) else spell(head.value)
        # Excel requires headers that differ in more than case. The added space is ignored on reading.
        while _as_stored(name).casefold() in {each.casefold() for each in table.column_names}:
            name += " "
        put(head, name)
        number = 1 + max(column.id for column in table.tableColumns)
        table.tableColumns.append(TableColumn(id=number, name=_as_stored(name)))
    _extend(table, last_column)


def _is_valid_table_header(cell: Any) -> bool:
    return cell.data_type != "f" and len(spell(cell.value)) < _MAX_HEADER_LENGTH


def _as_stored(header: str) -> str:
    return header.replace("\n", "_x000a_").replace("\t", "_x0009_")


def _extend(part: Any, last_column: int) -> None:
    """Extend the range of a table, a filter or a sort order, and those of its own filter and sort order."""
    cells = CellRange(part.ref)
    cells.max_col = max(cells.max_col, last_column)
    part.ref = cells.coord
    for name in ("autoFilter", "sortState"):
        if (inner := getattr(part, name, None)) is not None and inner.ref:
            _extend(inner, last_column)
