"""Parquet files, whose columns keep their types."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from stsjax.errors import InputError
from stsjax.io.table import Dialect, Table


def read(path: Path, source: str, size: int | None) -> Iterator[Table]:
    try:
        scan = pl.scan_parquet(path, glob=False)
        height = scan.select(pl.len()).collect().item()
        size = size or height or 1
        for start in range(0, height or 1, size):
            cells = scan.slice(start, size).collect()
            yield Table(cells, range(start + 1, start + 1 + cells.height), source, Dialect("parquet"))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{source} is a damaged Parquet file ({error}). Export it again.") from None


def write(tables: Iterable[Table], path: Path) -> None:
    """Write each table as a file of its own, and join those: a column's type is known only at the end."""
    with TemporaryDirectory() as folder:
        parts = []
        for index, table in enumerate(tables):
            part = Path(folder) / f"{index}.parquet"
            table.cells.with_columns(_retyped(table)).write_parquet(part)
            parts.append(pl.scan_parquet(part, glob=False))
        pl.concat(parts, how="vertical_relaxed", parallel=False).sink_parquet(path, row_group_size=10_000)


def _retyped(table: Table) -> Iterator[pl.Series]:
    """The columns that held only numbers, or nothing, in a format that has types."""
    if table.dialect.format in ("xlsx", "jsonl"):
        for column in table.typed:
            values = table.values(column)
            if all(isinstance(value, int | float | None) and abs(value or 0) < 2**63 for value in values):
                yield pl.Series(column, values, strict=False)
