"""This module decides which answers to a question are the same, and so get one grade."""

from collections.abc import Sequence
from itertools import permutations

import polars as pl

from stsjax.data.pairs import distinct
from stsjax.features import terms
from stsjax.features.pair import Pair
from stsjax.features.preparation import cleaned
from stsjax.fitting.dataset import QUESTION
from stsjax.text.symbols import Case

SAME = "(same)"
MAX_SPELLINGS = 8  # At most this many spellings of one answer are compared with each other.


def in_one_spelling(pairs: pl.DataFrame, levels: Sequence[str]) -> pl.DataFrame:
    """Give all the repeats of an answer one spelling, which is that of a graded one if possible."""
    spelling = pl.col("text_b").sort_by(pl.col("label").is_null(), maintain_order=True).first().over(SAME)
    return pairs.with_columns(sameness(pairs, levels)).with_columns(text_b=spelling).drop(SAME)


def sameness(pairs: pl.DataFrame, levels: Sequence[str]) -> pl.Series:
    """Return a key that answers share if they differ only in markup, spacing or meaningless case."""
    pairs, row = distinct(pairs, [*Pair._fields, *levels, QUESTION, "question_id"])
    seen = [cleaned(Pair(*texts)).text_b for texts in pairs.select(Pair._fields).iter_rows()]
    pairs = pairs.with_columns(text_b=pl.Series(seen, dtype=pl.String))
    reference = QUESTION if QUESTION in pairs.columns else "text_a"
    texts = (_spaced(name).str.to_lowercase() for name in ["task", *levels, "prompt", "text_b", reference])
    # With no prompt and no reference, only their ids tell two questions apart.
    question_id = pl.col("question_id") if "question_id" in pairs.columns else pl.lit("")
    asked = pl.when(_spaced("prompt") + _spaced(reference) == "").then(question_id)
    named = pairs.select(_spaced("text_b"), name=_joined(*texts, asked))
    spellings = named.group_by("name").agg(pl.col("text_b").unique().sort())
    varied = spellings.filter(pl.col("text_b").list.len() > 1)
    cased = [name for name, each in varied.rows() if _case_matters(each)]
    key = _joined("name", pl.when(pl.col("name").is_in(cased)).then("text_b"))
    # Blank answers stay apart, and so do rows that have numeric features and no text.
    apart = pl.when(pl.col("text_b") == "").then(pl.int_range(pl.len()))
    return named.with_columns(name=key)[row].select(_joined("name", apart).alias(SAME)).to_series()


def _case_matters(spellings: list[str]) -> bool:
    """Return whether case distinguishes some spellings, as in `CO` and `Co`, or `5 mW` and `5 MW`."""
    return any(
        terms.conflict(*two) or set(terms.changes_of_case(*two).values()) - {Case.NOTHING}
        for two in permutations(spellings[:MAX_SPELLINGS], 2)
    )


def _spaced(column: str) -> pl.Expr:
    return pl.col(column).str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars()


def _joined(*parts: pl.Expr | str) -> pl.Expr:
    return pl.concat_str(*parts, separator="\n", ignore_nulls=True)
