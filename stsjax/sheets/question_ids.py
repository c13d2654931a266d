"""The ids of questions. A saved model may hold them, so they must never be a question's text."""

import polars as pl

from stsjax.data.pairs import as_name

MAX_LENGTH = 40
# An id is one word, or several if each further word holds a digit or is a single letter: `osmosis`, `Unit 1
# Q2 b`. Scripts without letter case are excluded, since a whole question in them may have no spaces.
_PART = r"[\p{Cased}\d_.:/#()-]*"
_ID = rf"^{_PART}( ({_PART}\d{_PART}|\(?\w\)?|[/-]))*$"


def question_ids(column: pl.Series) -> pl.Series:
    """Return each cell as a name if it looks like an id, and otherwise as ""."""
    distinct = column.unique()
    names = as_name(distinct)
    ids = pl.select(pl.when(_is_id(names)).then(names).otherwise(pl.lit(""))).to_series()
    return column.replace_strict(distinct, ids, return_dtype=pl.String).cast(pl.String).alias("question_id")


def holds_ids(column: pl.Series) -> bool:
    """Say whether a column holds the ids of questions, and not their texts."""
    return not is_text(column) or _is_id(as_name(column.unique())).all()


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def may_hold_names(column: pl.Series) -> bool:
    return is_text(column) or column.dtype.is_numeric()


def _is_id(names: pl.Series) -> pl.Series:
    return names.str.contains(_ID) & (names.str.len_chars() <= MAX_LENGTH)
