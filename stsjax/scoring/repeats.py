"""Which answers to a question are the same, and so get one grade."""

from collections.abc import Sequence
from itertools import permutations

import polars as pl

from stsjax.features import terms
from stsjax.features.preparation import cleaned
from stsjax.features.recipe import Pair
from stsjax.fitting.dataset import QUESTION
from stsjax.text.symbols import Case

SAME = "(same)"
MAX_SPELLINGS = 8  # of one answer, that are compared with each other


def in_one_spelling(pairs: pl.DataFrame, levels: Sequence[str]) -> pl.DataFrame:
    """The pairs, with the answers that get one grade all spelled as one of them: a graded one, if any is."""
    spelling = pl.col("text_b").sort_by(pl.col("label").is_null(), maintain_order=True).first().over(SAME)
    return pairs.with_columns(sameness(pairs, levels)).with_columns(text_b=spelling).drop(SAME)


def sameness(pairs: pl.DataFrame, levels: Sequence[str]) -> pl.Series:
    """A name that answers share if they differ only in markup, spacing, and a case that means nothing."""
    seen = [cleaned(Pair(*row)).text_b for row in pairs.select(Pair._fields).iter_rows()]
    pairs = pairs.with_columns(text_b=pl.Series(seen, dtype=pl.String))
    reference = QUESTION if QUESTION in pairs.columns else "text_a"
    texts = (_spaced(name).str.to_lowercase() for name in ["task", *levels, "prompt", "text_b", reference])
    # With no prompt and no reference, only their ids tell two questions apart.
    question_id = pl.col("question_id") if "question_id" in pairs.columns else pl.lit("")
    asked = pl.when(_spaced("prompt") + _spaced(reference) == "").then(question_id)
    # Blank answers stay apart, and so do rows that have numeric features and no text.
    apart = pl.when(_spaced("text_b") == "").then(pl.int_range(pl.len()))
    named = pairs.select(_spaced("text_b"), name=_joined(*texts, asked, apart))
    spellings = named.group_by("name").agg(pl.col("text_b").unique().sort())
    cased = [name for name, each in spellings.filter(pl.col("text_b").list.len() > 1).rows() if _differ(each)]
    return named.select(_joined("name", pl.when(pl.col("name").is_in(cased)).then("text_b")).alias(SAME))[
        SAME
    ]


def _differ(spellings: list[str]) -> bool:
    """Whether their case tells some of them apart, as it does `CO` and `Co`, or `5 mW` and `5 MW`."""
    return any(
        terms.conflict(*two) or set(terms.changes_of_case(*two).values()) - {Case.NOTHING}
        for two in permutations(spellings[:MAX_SPELLINGS], 2)
    )


def _spaced(column: str) -> pl.Expr:
    return pl.col(column).str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars()


def _joined(*parts: pl.Expr | str) -> pl.Expr:
    return pl.concat_str(*parts, separator="\n", ignore_nulls=True)
