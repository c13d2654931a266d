"""A DataFrame as a table, so that it is read by the same rules as a file."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from stsjax.data.frames import to_polars
from stsjax.io.table import Table


@dataclass(frozen=True, eq=False)
class Frame(Table):
    """A table from Python. Its columns have types, and its error messages name no command-line options."""

    @classmethod
    def of(cls, table: Any, source: str) -> Self:
        """Wrap a Polars or pandas DataFrame. Error messages refer to it as `source`."""
        cells = to_polars(table)
        return cls(cells, range(1, cells.height + 1), source)

    def numbers(self, column: str) -> pl.Series:
        """Read a column as numbers by casting it, and parse cell by cell only if that fails."""
        cells = self.cells[column]
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            numbers = cells.cast(pl.Float64).fill_nan(None)
            if numbers.is_finite().all():
                return numbers
        elif cells.dtype == pl.String:
            texts = cells.str.strip_chars()
            numbers = texts.cast(pl.Float64, strict=False).fill_nan(None)
            if (numbers.is_finite().fill_null(False) | texts.str.to_lowercase().is_in(["", "nan"])).all():
                return numbers
        return super().numbers(column)
