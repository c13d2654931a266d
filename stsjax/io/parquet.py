"""This module reads and writes Parquet files, whose columns keep their types."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import polars as pl

from stsjax.errors import InputError
from stsjax.io.base import InputFile, TableFormat
from stsjax.io.table import Dialect, Table

_ROWS_PER_GROUP = 10_000
_MAX_INTEGER = 2**63 - 1


class Parquet(TableFormat):
    title = "Parquet"
    suffixes = (".parquet",)
    place = "row"

    def recognise(self, file: InputFile) -> bool:
        return file.starts_with(b"PAR1")

    def read(self, file: InputFile, size: int | None) -> Iterator[Table]:
        try:
            scan = pl.scan_parquet(file.path, glob=False)
            height = scan.select(pl.len()).collect().item()
            size = size or height or 1
            for start in range(0, height or 1, size):
                cells = scan.slice(start, size).collect()
                rows = range(start + 1, start + 1 + cells.height)
                yield Table(cells, rows, file.source, Dialect(types="by column"))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(f"{file.source} is a damaged Parquet file ({error}). Export it again.") from None

    def write(self, tables: Iterable[Table], output: BinaryIO, dialect: Dialect) -> None:
        """Write each table to a temporary file and then concatenate them.

        A column's type is known only after the last table has been seen.
        """
        with TemporaryDirectory() as folder:
            parts = []
            for index, table in enumerate(tables):
                part = Path(folder) / f"{index}.parquet"
                with _as_os_error():
                    table.cells.with_columns(_retyped(table)).write_parquet(part)
                parts.append(pl.scan_parquet(part, glob=False))
            whole = Path(folder) / "whole.parquet"
            with _as_os_error():
                joined = pl.concat(parts, how="vertical_relaxed", parallel=False)
                joined.sink_parquet(whole, row_group_size=_ROWS_PER_GROUP)
            with whole.open("rb") as written:
                shutil.copyfileobj(written, output)


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Convert the ComputeError with which Polars reports a full disk to an OSError."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error).partition("\n")[0]) from error


def _retyped(table: Table) -> Iterator[pl.Series]:
    """Yield a numeric version of each column whose cells were all numbers or empty in a typed input file."""
    if table.dialect.types == "by cell":
        for column in table.typed:
            values = table.stored(column)
            if all(isinstance(v, int | float | None) and abs(v or 0) <= _MAX_INTEGER for v in values):
                yield pl.Series(column, values, strict=False)
