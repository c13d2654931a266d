"""Seeded splits of labelled pairs into training and test rows, and which rows must stay together."""

import hashlib
from collections.abc import Sequence

import numpy as np
import polars as pl
from jaxtyping import Bool, Int

from stsjax import tasks
from stsjax.data.pairs import graders, has_several_graders
from stsjax.errors import InputError

FOLDS = 5


def units(pairs: pl.DataFrame, levels: Sequence[str] = ()) -> Int[np.ndarray, " pair"]:
    """Number the rows from 0, so that those share a number which must be on one side of any split.

    A model that is tested on a row that it was trained on looks better than it is. So these are units:

    - The candidates of one ranking question.
    - Repeats of one pair, whatever their case and spacing and, for a symmetric task, the order of the texts.
    - Rows with no `text_b` that have the same features, label and place, and do not differ in `id`. With
      several graders the labels may differ, unless `grader` is one of the `levels`.

    Any other row with no `text_b` is a unit by itself.
    """
    alike = pairs.drop("label", "grader") if has_several_graders(pairs, levels) else pairs
    name = pl.lit(unit_names(pairs)).fill_null(_first_with_same_numbers(alike).cast(pl.String))
    return pairs.select(name.rank("dense") - 1).to_series().to_numpy()


def unit_names(pairs: pl.DataFrame) -> pl.Series:
    """A name for each row's unit that is the same in any table, or null if the row has no text."""
    a, b, task = _plain("text_a"), _plain("text_b"), pl.col("task")
    swapped = pl.when(~task.is_in(tasks.having("symmetric")) & (a > b)).then(pl.lit("swapped"))
    pair = pl.concat_str(
        pl.min_horizontal(a, b), pl.max_horizontal(a, b), swapped, separator="\n", ignore_nulls=True
    )
    group = pl.coalesce("group", "text_a") if "group" in pairs.columns else pl.col("text_a")
    name = pl.when(task.is_in(tasks.having("ranked"))).then(group.replace("", None)).when(b != "").then(pair)
    return pairs.select(name).to_series()


def answers(pairs: pl.DataFrame, levels: Sequence[str]) -> Int[np.ndarray, " pair"]:
    """Number the rows from 0, so that those share a number which are several graders' labels of one answer.

    Such rows have the same place, texts and features and, if they have no text, the same `id`. Where one
    grader has labelled such a row twice, the second label is of a second answer that happens to be the same.
    """
    features = [name for name, kind in pairs.schema.items() if kind.is_float() and name != "label"]
    texts = [_plain(name) for name in ("prompt", "text_a", "text_b", "group")]
    named = pl.when(pl.col("text_b") == "").then("id") if "id" in pairs.columns else pl.lit("")
    parts = [pl.col("task"), *(pl.col(level).str.to_lowercase() for level in levels), *texts, named]
    parts += map(pl.col, features)
    rows = pairs.select(part.alias(str(number)) for number, part in enumerate(parts))
    alike, row = rows.columns, pl.int_range(pl.len())
    rows = rows.with_columns(graders(pairs, levels).str.to_lowercase(), row=row)
    rows = rows.with_columns(repeat=row.over(*alike, "grader"))
    return rows.select(pl.col("row").min().over(*alike, "repeat").rank("dense") - 1).to_series().to_numpy()


def folds(pairs: pl.DataFrame, levels: Sequence[str], seed: int) -> Int[np.ndarray, " pair"]:
    """Each pair's fold for cross-validation.

    Whole `units` are dealt out in turn, place by place, so that every fold has its share of every place.
    """
    unit = units(pairs, levels)
    _, first = np.unique(unit, return_index=True)
    if len(first) < 2:
        raise InputError(
            "Cross-validation needs labels for two or more different pairs or, in ranking, questions. "
            "Label more rows, or evaluate a saved model with --model."
        )
    question = pl.col("prompt").str.normalize("NFC").replace("", None).fill_null(_plain("text_a"))
    question = pl.when(pl.col("task").is_in(tasks.having("has_prompt"))).then(question)
    place = pl.concat_str("task", *levels, question, separator="\n", ignore_nulls=True).rank("dense")
    shuffled = np.random.default_rng(seed % 2**32).permutation(len(first))
    order = np.lexsort((shuffled, pairs.select(place).to_series().to_numpy()[first]))
    return np.argsort(order)[unit] % FOLDS


def train_mask(
    pairs: pl.DataFrame,
    size: int,
    seed: int,
    split: int,
    keep_together: bool = False,
    levels: Sequence[str] = (),
) -> Bool[np.ndarray, " pair"]:
    """Mark `size` training rows in each (task, domain) of labelled pairs. The rest are for testing.

    A domain's split depends only on its own rows, its task and name, `seed` and `split`. Larger training
    sets contain the smaller ones. Ranking rows are stratified by label.

    With `keep_together`, each of a domain's `units` stays on one side. The size is then as near as they
    allow, and nesting and stratification give way. Several graders' labels are always kept together, unless
    `grader` is one of the `levels`.
    """
    if size < 0:
        raise InputError(f"A training size must be 0 or more, not {size}.")
    keep_together = keep_together or has_several_graders(pairs, levels)
    unit = units(pairs, levels) if keep_together else np.arange(pairs.height)
    domains = (
        pairs.select("task", "domain", row=pl.int_range(pl.len()), relevant=pl.col("label") == 1, unit=unit)
        .with_columns(unit=pl.col("row").min().over("task", "domain", "unit"))
        .partition_by("task", "domain", as_dict=True)
    )
    mask = np.zeros(pairs.height, dtype=bool)
    for (task, domain), rows in domains.items():
        where = f"The {task} domain {domain!r}"
        if rows.height <= size:
            raise InputError(
                f"{where} has {rows.height} labelled rows: too few to train on {size} and test on the rest. "
                "Use smaller training sizes, or leave that domain out."
            )
        if size == 0:
            continue
        digest = hashlib.sha256(f"{seed}/{split}/{task}/{domain}".encode()).digest()
        rng = np.random.default_rng(int.from_bytes(digest))
        if tasks.TASKS[task].ranked and not keep_together:
            chosen = _stratified(rng, rows["relevant"].to_numpy(), size, where)
        else:
            chosen = _whole_units(rng, rows["unit"].to_numpy(), size, where)
        mask[rows["row"].to_numpy()[chosen]] = True
    return mask


def _plain(column: str) -> pl.Expr:
    """A text without case or spacing, in one Unicode form."""
    return pl.col(column).str.normalize("NFC").str.replace_all(r"\s+", "").str.to_lowercase()


def _first_with_same_numbers(pairs: pl.DataFrame) -> pl.Expr:
    """For each row, the first one that has its features, label and place. With no features, that is itself.

    Pairs that were loaded from a file have no floats but these and `max_points`, and no strings but texts
    and names.
    """
    floats = [name for name, dtype in pairs.schema.items() if dtype.is_float()]
    names = [name for name, dtype in pairs.schema.items() if dtype == pl.String]
    row = pl.int_range(pl.len())
    if not set(floats) - {"label", "max_points"}:
        return row
    numbered = pairs.select(*floats, *names).with_columns(row.alias("(row)"))
    return pl.lit(numbered.select(pl.col("(row)").min().over(*floats, *names)).to_series())


def _stratified(
    rng: np.random.Generator, relevant: Bool[np.ndarray, " row"], size: int, where: str
) -> Int[np.ndarray, " size"]:
    if relevant.all() or not relevant.any():
        raise InputError(f"{where} has only the label {int(relevant[0])}. Add rows with the other label.")
    order = rng.permutation(len(relevant))
    positives = min(max(round(size * relevant.mean()), 1), size - 1)
    return np.concatenate([order[relevant[order]][:positives], order[~relevant[order]][: size - positives]])


def _whole_units(
    rng: np.random.Generator, unit: Int[np.ndarray, " row"], size: int, where: str
) -> Bool[np.ndarray, " row"]:
    """Go through the units in a random order, and take each one that still fits."""
    _, unit, counts = np.unique(unit, return_inverse=True, return_counts=True)
    if len(counts) == 1:
        raise InputError(f"{where} has one question or distinct pair, which cannot be split. Add others.")
    taken = np.zeros(len(counts), dtype=bool)
    room = size
    for candidate in rng.permutation(len(counts)):
        if counts[candidate] <= room:
            taken[candidate] = True
            room -= counts[candidate]
        if room == 0:
            return taken[unit]
    # Going over by one more unit may come nearer, so long as a unit is left to test on.
    left = rng.permutation(np.flatnonzero(~taken))
    smallest = left[counts[left].argmin()]
    taken[smallest] = len(left) > 1 and (room == size or counts[smallest] < 2 * room)
    return taken[unit]
