"""This module names rows and questions by digests. Saved models hold those, so they must not change."""

import hashlib
from collections.abc import Iterable, Sequence
from unicodedata import normalize

import numpy as np
import polars as pl
from jaxtyping import UInt64

from stsjax.data.pairs import graders, row_keys
from stsjax.data.splits import unit_names
from stsjax.fitting.dataset import QUESTION, QUESTION_ID
from stsjax.fitting.grouping import names_question
from stsjax.io.cells import tidy
from stsjax.tasks import having

LONGEST_NAME = 20  # A level's name up to this length, such as "sports", is kept even if it equals a text.
_IS_ASKED = pl.col("task").is_in(having("has_prompt"))


def groups_of(pairs: pl.DataFrame, levels: Sequence[str]) -> pl.DataFrame:
    """Build `Dataset.groups`. A level whose names are the texts gets digests, like the question."""
    prompt, text_a, question_id = _question_parts(pairs)
    groups = [pairs["task"]]
    for level in levels:
        name = pl.col(level)
        is_text = ((name == prompt) | (name == text_a)) & (name.str.len_chars() > LONGEST_NAME)
        texts = pairs.select(pl.when(is_text | (level in ("prompt", "text_a"))).then(name)).to_series()
        groups.append(_short_digests(texts).fill_null(pairs[level]))
    is_named = _IS_ASKED & (question_id != prompt) & (question_id != text_a)
    ids = pairs.select(pl.when(is_named).then(question_id).fill_null("").alias(QUESTION_ID)).to_series()
    return pl.DataFrame([*groups, _short_digests(question_texts(pairs)), ids])


def question_texts(pairs: pl.DataFrame) -> pl.Series:
    """Return the text by which each row's question is known, or "" where its task has no questions.

    That is the prompt. A question with no prompt is known by `text_a` or, where it has several references, by
    a column QUESTION. With no reference either, it is known by its id.
    """
    prompt, text_a, question_id = _question_parts(pairs)
    known_by = pl.when(prompt != "").then(prompt).when(text_a != "").then(text_a).otherwise(question_id)
    return pairs.select(pl.when(_IS_ASKED).then(known_by).fill_null("").alias(QUESTION)).to_series()


def _question_parts(pairs: pl.DataFrame) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    def spaced(name: str) -> pl.Expr:
        texts = pairs[name].unique()  # There are few questions, and normalising is slow.
        return pl.col(name).replace(
            texts, texts.str.replace_all(r"\s+", " ").str.strip_chars().str.normalize("NFC")
        )

    prompt, text_a = map(spaced, ("prompt", QUESTION if QUESTION in pairs.columns else "text_a"))
    return prompt, text_a, pl.col("question_id").cast(pl.String) if "question_id" in pairs else pl.lit("")


def keys_of(pairs: pl.DataFrame, levels: Sequence[str], own: Sequence[str]) -> pl.Series:
    """Return a key for each row, for later updates. An `id` need only be unique in its question or list.

    Each grader's rows are keyed separately, so that two graders' rows of one answer get the same key.
    """
    within = groups_of(pairs, levels).drop([QUESTION, QUESTION_ID] if names_question(levels) else QUESTION_ID)
    ranked = pl.when(pl.col("task").is_in(having("ranked"))).then("group").otherwise(pl.lit(""))
    within = within.hstack(pairs.select(ranked.alias("(group)")))
    keys, names = pl.repeat("", pairs.height, eager=True), graders(pairs, [*levels, *own]).str.to_lowercase()
    for name in names.unique():
        rows = (names == name).arg_true()
        keys.scatter(rows, row_keys(pairs[rows], ["text_a", "text_b", "prompt", *own], within[rows]))
    return keys


def units_of(pairs: pl.DataFrame, levels: Sequence[str], own: Sequence[str]) -> list[str]:
    """Return a digest that repeats share, as in `splits.units`. A row with no text is known by its numbers.

    Those numbers include its label, unless the table names graders, whose labels of one answer may differ.
    """
    label = [] if (graders(pairs, [*levels, *own]) != "").any() else ["label"]
    known = dict.fromkeys(["task", *levels, *own, *label, *({"id"} & set(pairs.columns))])
    numbers = pl.col(*known).cast(pl.String).fill_null("")
    names = pl.lit(unit_names(pairs)).fill_null(pl.concat_str(numbers, separator="\n"))
    return [sha256(name) for name in pairs.select(names).to_series()]


def text_digests(pairs: pl.DataFrame) -> UInt64[np.ndarray, " pair"]:
    """Digest each answer, or both texts where a task has no answers. Case counts, and spacing does not."""
    texts = pl.when(_IS_ASKED).then("text_b").otherwise(pl.concat_str("text_a", "text_b", separator="\0"))
    return of_texts((" ".join(text.split()) for text in pairs.select(texts).to_series()), exact=True)


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def as_numbers(digests: Iterable[str]) -> UInt64[np.ndarray, " pair"]:
    """Return the first 64 bits of each hexadecimal digest."""
    return np.array([int(digest[:16], 16) for digest in digests], np.uint64)


def of_texts(texts: Iterable[str], *, exact: bool = False) -> UInt64[np.ndarray, " text"]:
    """Return a 64-bit digest of each text. Unless `exact` is set, case and spacing are ignored."""
    return as_numbers(
        sha256(normalize("NFC", text) if exact else " ".join(tidy(text).split())) for text in texts
    )


def _short_digests(texts: pl.Series) -> pl.Series:
    distinct = [text for text in texts.unique() if text]
    return texts.replace(distinct, [sha256(text.casefold())[:12] for text in distinct]) if distinct else texts
