"""This module checks the covariates of a user's model, which are numbers or categories."""

import numpy as np
import polars as pl

from stsjax.data.pairs import as_name
from stsjax.errors import CellError, InputError, check_choice


def as_covariate(
    pairs: pl.DataFrame, name: str, kind: pl.DataType | None, wanted: np.ndarray | None = None
) -> pl.Series:
    """Return the `wanted` rows of a column as floats or, for categories, as names in lower case.

    `kind` is the type that the covariate had in the fit. Without one, the column's own type decides.
    """
    if name == "label":
        raise InputError("The label cannot be a covariate of itself. Leave it out of the covariates.")
    check_choice("covariate column", name, pairs.columns)
    column, wanted = pairs[name], np.ones(pairs.height, bool) if wanted is None else wanted
    is_numeric = column.dtype.is_numeric() or column.dtype == pl.Boolean
    if kind == pl.String or (kind is None and not is_numeric):
        values = as_name(column).str.to_lowercase()
        is_bad, needed = values == "", "a category"
    else:
        values = (column if is_numeric else as_name(column)).cast(pl.Float64, strict=False)
        is_bad, needed = ~values.is_finite().fill_null(False), "a finite number"
    if len(bad := np.flatnonzero(is_bad.to_numpy() & wanted)):
        row = int(bad[0])
        raise CellError(row, name, f"the covariate {name!r} is {column[row]!r}. Give every row {needed}.")
    return values.filter(wanted)
