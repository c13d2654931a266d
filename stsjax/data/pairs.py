"""The table of pairs that every other part works on. Rows in messages count from 1."""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from jaxtyping import Bool

from stsjax import tasks
from stsjax.data.frames import to_polars
from stsjax.data.label_range import LabelRange
from stsjax.errors import CellError, InputError, check_choice

MAX_CHARACTERS = 20_000  # in one text
VERDICT = "verdict"  # This column holds a judge's grade, in the same points as the label.
CHECK = "check"  # This column says whether `suggest` drew a row at random.
# A level lends its name to variables and a dimension of the posterior, where these are taken.
_RESERVED = ("global", "feature", "chain", "draw")
_BEYOND_LATIN = r"[^\x00-\u02ff]"  # NFC changes no text that lacks such a character
_MAYBE_UNTIDY = r"[^ -~]|^ | $|  "  # anything but printable ASCII with single spaces inside
# These columns cannot be levels, since a level is cast to text.
_NOT_NAMES = ("label", "max_points", "references", "key_points")


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rows that have been checked. Later code takes this type, and checks nothing again.

    Attributes:
        table: The rows in the form that `as_pairs` gives, with labels in each question's own points. From a
            sheet they also have `max_points` (null for none), `question_id` and `grader` ("" for none), and
            from a key `references` and `key_points`.
        levels: The columns that name the tree's levels, outermost first.
        label_range: The range that was stated or that the maximum points imply, if there is one.
        step: The step between two grades, where the way that they were typed tells it.
        pass_fail: For each row, whether its grade is a word such as "pass". None means that none is.
    """

    table: pl.DataFrame
    levels: Sequence[str] = ()
    label_range: LabelRange | None = None
    step: float | None = None
    pass_fail: Bool[np.ndarray, " pair"] | None = None

    @classmethod
    def of_texts(
        cls, text_a: pl.Series, text_b: pl.Series, task: tasks.Task, levels: Sequence[str] = ()
    ) -> Self:
        """Make unlabelled pairs from texts that have been checked already, in a new node of each level."""
        table = pl.DataFrame([text_a.alias("text_a"), text_b.alias("text_b")]).cast(pl.String)
        names = {name: pl.lit("") for name in ("prompt", *levels)} | {"task": pl.lit(task.name)}
        numbers = dict.fromkeys(("label", "max_points"), pl.lit(None, pl.Float64))
        return cls(table.with_columns(group="text_a").with_columns(**names, **numbers), levels)

    def __len__(self) -> int:
        return self.table.height

    def filter(self, mask: Bool[np.ndarray, " pair"]) -> Self:
        pass_fail = None if self.pass_fail is None else self.pass_fail[mask]
        return replace(self, table=self.table.filter(mask), pass_fail=pass_fail)

    def with_table(self, table: pl.DataFrame) -> Self:
        """Return the same rows with other or further columns."""
        return replace(self, table=table)

    @property
    def is_labelled(self) -> Bool[np.ndarray, " pair"]:
        return self.table["label"].is_not_null().to_numpy()

    @property
    def is_ranked(self) -> Bool[np.ndarray, " pair"]:
        return self.table["task"].is_in(tasks.having("ranked")).to_numpy()

    @property
    def is_answer(self) -> Bool[np.ndarray, " pair"]:
        return self.table["task"].is_in(tasks.having("has_prompt")).to_numpy()


class TooLongError(CellError):
    """The error for a text that is too long. It names the column too, since a row has several texts."""

    def __str__(self) -> str:
        return f"Row {self.row + 1}, column {self.column!r}: {self.fault}"


def as_pairs(table: Any, *, task: str | None, levels: Sequence[str], need_text: bool) -> pl.DataFrame:
    """Check a Polars or pandas table, and return it in working form, with its rows in the same order.

    The result always has these columns. Any others pass through untouched.

    - `task`: the argument if given, else the table's column in lower case, else "sts".
    - `text_a`, `text_b`, `prompt`: strings, with "" for none.
    - `label`: Float64, with null for unlabelled.
    - `group`: a string, by default `text_a`.
    - each level: a string, with "" for none.

    Levels and groups are names, in the form of `as_name`. Texts stay as they are.
    """
    pairs = to_polars(table)
    _check_levels(levels, pairs.columns)
    for name in ("text_a", "text_b"):
        if need_text and name not in pairs.columns:
            raise InputError(
                f"The table has no column {name!r}, only {', '.join(map(repr, pairs.columns))}. "
                "Name the columns of the two texts 'text_a' and 'text_b'."
            )
    pairs = pairs.with_columns(as_name(_column(pairs, level)) for level in levels)
    pairs = pairs.with_columns(
        _tasks(_column(pairs, "task"), task),
        *(_text(_column(pairs, name)) for name in ("text_a", "text_b", "prompt")),
        _labels(_column(pairs, "label")),
        as_name(_column(pairs, "group")),
    )
    ranked = pairs["task"].is_in(tasks.having("ranked"))
    _refuse(
        ranked & ~pairs["label"].is_in([0.0, 1.0]),
        pairs["label"],
        "is not 0 or 1",
        "For ranking, label a right candidate 1 and a wrong one 0.",
    )
    query = _composed(pairs["text_a"]) if ranked.any() else pairs["text_a"]
    return pairs.with_columns(group=pl.when(pl.col("group") != "").then("group").otherwise(query))


def distinct(table: pl.DataFrame, columns: Sequence[str]) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the first of each set of rows that agree in these columns, and the set of each row."""
    keys = table.select(name for name in dict.fromkeys(columns) if name in table.columns)
    first = keys.with_row_index("(row)").select(pl.first("(row)").over(keys.columns))
    rows, inverse = np.unique(first.to_series().to_numpy(), return_inverse=True)
    return table[rows], inverse


def as_name(column: pl.Series) -> pl.Series:
    """Normalise a column to comparable names: strings in Unicode's composed form (NFC), with tidy spaces."""
    texts = _text(column)
    if not texts.str.contains(_MAYBE_UNTIDY).any():
        return texts
    return _composed(texts).str.replace_all(r"\s+", " ").str.strip_chars()


def graders(pairs: pl.DataFrame, own: Collection[str] = ()) -> pl.Series:
    """Return the name of each label's grader, or "" where none is named.

    Args:
        pairs: As `read_sheet` gives them. Without a column `grader`, no row names one.
        own: The user's levels and numeric features. If `grader` is one of them, it keeps that meaning.
    """
    if "grader" in own or pairs.schema.get("grader") != pl.String:
        return pl.repeat("", pairs.height, eager=True).alias("grader")
    return as_name(pairs["grader"])


def checks(pairs: pl.DataFrame) -> np.ndarray:
    """Return the column `CHECK` as 1, 0 and NaN. A column that is not Boolean is the user's own."""
    if pairs.schema.get(CHECK) != pl.Boolean:
        return np.full(pairs.height, np.nan)
    return pairs[CHECK].cast(pl.Float64).fill_null(np.nan).to_numpy()


def has_several_graders(pairs: pl.DataFrame, own: Collection[str] = ()) -> bool:
    """Say whether the rows name more than one grader, ignoring case. The unnamed count as one."""
    return graders(pairs, own).str.to_lowercase().n_unique() > 1


def check_lengths(pairs: pl.DataFrame) -> None:
    """Refuse the first text in `text_a`, `text_b` or `prompt` that is over `MAX_CHARACTERS`."""
    for column in ("text_a", "text_b", "prompt"):
        lengths = pairs[column].str.len_chars()
        if column == "text_a" and pairs.schema.get("references") == pl.List(pl.String):
            lengths = (
                pairs["references"].list.eval(pl.element().str.len_chars()).list.max().fill_null(lengths)
            )
        too_long = (lengths > MAX_CHARACTERS).arg_true()
        if len(too_long):
            row = too_long[0]
            raise TooLongError(
                row,
                column,
                f"the text has {lengths[row]:,} characters, and the limit is {MAX_CHARACTERS:,}. "
                "stsjax compares short texts: shorten it, or split it over several rows.",
            )


def row_keys(pairs: pl.DataFrame, columns: Sequence[str], places: pl.DataFrame) -> pl.Series:
    """Name each row by a digest that is the same in every process and release.

    It is the digest of the row's place and `id`, if no other row in that place has this `id`. Otherwise it
    is that of the place and `columns`, together with how many earlier rows have the same.
    """
    place = [column.str.to_lowercase() for column in places]
    keys = _digests([*place, *(_text(pairs[column]) for column in columns)])
    ids = as_name(_column(pairs, "id"))
    given = (ids != "").arg_true()
    by_id = _digests([ids[given], *(column[given] for column in place)], "id ")
    keys.scatter(given.filter(by_id.is_unique()), by_id.filter(by_id.is_unique()))
    repeats = keys.to_frame().with_row_index().filter(~keys.is_first_distinct())
    earlier = repeats.select(pl.col("key").cum_count().over("key").cast(pl.String)).to_series()
    return keys.scatter(repeats["index"], _digests([repeats["key"], earlier], "repeat "))


def _digests(columns: Sequence[pl.Series], kind: str = "") -> pl.Series:
    """Hash each row's texts. Each text is prefixed with its length, so that distinct rows stay distinct."""
    table = pl.DataFrame({str(number): column for number, column in enumerate(columns)})
    parts = (pl.format("{}:{}", pl.col(name).str.len_bytes(), name) for name in table.columns)
    joined = pl.concat_str(pl.lit(kind), *parts).cast(pl.Binary)
    rows = (row for chunk in table.iter_slices() for row in chunk.select(joined).to_series().to_list())
    return pl.Series("key", (hashlib.sha256(row).hexdigest()[:32] for row in rows), pl.String)


def _check_levels(levels: Sequence[str], columns: Sequence[str]) -> None:
    for level, count in Counter(levels).items():
        if level in (*_RESERVED, *_NOT_NAMES):
            raise InputError(f"A level cannot be called {level!r}. Rename that column.")
        if count > 1:
            raise InputError(f"The level {level!r} is named {count} times. Name each level once.")
        check_choice("level column", level, columns)


def _column(pairs: pl.DataFrame, name: str) -> pl.Series:
    """Return the column of that name, or a column of nulls if there is none."""
    return pairs[name] if name in pairs.columns else pl.Series(name, dtype=pl.String).clear(pairs.height)


def _text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise InputError(f"The column {column.name!r} holds {column.dtype}. Give it plain text or numbers.")
    if column.dtype.is_float():
        # One empty cell turns a column of whole numbers into floats, and must not rename the others.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0").fill_null("")
    return column.cast(pl.String).fill_null("")


def _composed(texts: pl.Series) -> pl.Series:
    """Normalise texts to NFC. That is slow, so the texts that cannot change are skipped."""
    rows = texts.str.contains(_BEYOND_LATIN).arg_true()
    return texts.clone().scatter(rows, texts[rows].str.normalize("NFC")) if len(rows) else texts


def _tasks(column: pl.Series, task: str | None) -> pl.Series:
    known = tasks.of_pairs()
    if task is None:
        named = as_name(column).str.to_lowercase()
        if (named != "").any():
            mend = "Correct it, or set the task of all rows with --task (task in Python)."
            _refuse(~named.is_in(known), named, f"is not one of {', '.join(known)}", mend)
            return named
    task = tasks.DEFAULT.name if task is None else task.strip().lower()
    check_choice("task", task, known)
    return pl.repeat(task, len(column), eager=True).alias("task")


def _labels(column: pl.Series) -> pl.Series:
    mend = "Write a number such as 3.5, or leave the cell empty if the row has no label."
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        labels = column.cast(pl.Float64)
    else:
        text = as_name(column)
        labels = text.cast(pl.Float64, strict=False)
        _refuse(labels.is_null() & (text != ""), text, "is not a number", mend)
    _refuse(labels.is_infinite(), labels, "is not finite", mend)
    return labels.fill_nan(None)


def _refuse(bad: pl.Series, values: pl.Series, fault: str, mend: str) -> None:
    """Raise for the first bad row, if there is one. A null is not bad."""
    rows = bad.arg_true()
    if len(rows):
        others = f" ({len(rows)} rows have this fault)" if len(rows) > 1 else ""
        raise CellError(
            rows[0], values.name, f"the {values.name} {values[rows[0]]!r} {fault}{others}. {mend}"
        )
