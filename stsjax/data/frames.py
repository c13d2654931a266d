"""Convert pandas tables to Polars, without importing pandas."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from stsjax.errors import InputError


def to_polars(table: Any) -> pl.DataFrame:
    if isinstance(table, pl.DataFrame):
        return table
    if not (hasattr(table, "iloc") and hasattr(table, "columns")):
        raise InputError(f"Expected a Polars or pandas DataFrame, not a {type(table).__name__}.")
    for name, count in Counter(map(str, table.columns)).items():
        if count > 1:
            raise InputError(f"The table has {count} columns named {name!r}. Rename all but one.")
    return pl.DataFrame([_from_pandas(str(name), column) for name, column in table.items()])


def index_columns(table: Any, always: bool = False) -> list[pl.Series]:
    """Return a pandas table's index as columns, named as `reset_index` names them.

    An unnamed index that only counts the rows from 0 is left out unless `always`, and so is a level that the
    table also has as a column.
    """
    if isinstance(table, pl.DataFrame):
        return []
    index, taken = table.index, set(map(str, table.columns))
    if index.names == [None] and not always and index.tolist() == list(range(len(index))):
        return []
    columns = []
    for level, given in enumerate(index.names):
        unnamed = "index" if index.nlevels == 1 and "index" not in taken else f"level_{level}"
        if (name := unnamed if given is None else str(given)) not in taken:
            columns.append(_from_pandas(name, index.get_level_values(level)))
            taken.add(name)
    return columns


def _from_pandas(name: str, column: Any) -> pl.Series:
    """Convert one column. Polars' own converter needs pyarrow for strings."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(copy=True), nan_to_null=True)
    values = [None if gap else value for value, gap in zip(column.tolist(), column.isna(), strict=True)]
    kinds = {type(value) for value in values if value is not None}
    if str in kinds and len(kinds) > 1:
        values = [None if value is None else str(value) for value in values]
    return pl.Series(name, values, strict=False)
