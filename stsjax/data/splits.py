"""This module makes seeded training and test splits that keep related rows on the same side."""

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
    """Return each row's unit, numbered from 0. The rows of a unit must be on the same side of any split.

    Splitting a unit would leak test labels into training. Each of these is a unit:

    - The candidates of one ranking question.
    - Repeats of one pair, whatever their case and spacing and, for a symmetric task, the order of the texts.
    - Rows with no `text_b` that have the same features, label, levels and `id`. With several graders the
      labels may differ, unless `grader` is one of the `levels`.

    Any other row with no `text_b` is a unit by itself.
    """
    alike = pairs.drop("label", "grader") if has_several_graders(pairs, levels) else pairs
    name = pl.lit(unit_names(pairs)).fill_null(_first_identical_row(alike).cast(pl.String))
    return pairs.select(name.rank("dense") - 1).to_series().to_numpy()


def unit_names(pairs: pl.DataFrame) -> pl.Series:
    """Return a name for each row's unit that is the same in any table, or null if the row has no text."""
    a, b, task = _normalised_text("text_a"), _normalised_text("text_b"), pl.col("task")
    swapped = pl.when(~task.is_in(tasks.having("symmetric")) & (a > b)).then(pl.lit("swapped"))
    pair = pl.concat_str(
        pl.min_horizontal(a, b), pl.max_horizontal(a, b), swapped, separator="\n", ignore_nulls=True
    )
    group = pl.coalesce("group", "text_a") if "group" in pairs.columns else pl.col("text_a")
    name = pl.when(task.is_in(tasks.having("ranked"))).then(group.replace("", None)).when(b != "").then(pair)
    return pairs.select(name).to_series()


def answers(pairs: pl.DataFrame, levels: Sequence[str]) -> Int[np.ndarray, " pair"]:
    """Return each row's answer, numbered from 0. Different graders' labels of one answer share a number.

    Such rows have the same task, levels, texts and features and, if they have no text, the same `id`. If one
    grader has labelled two such rows, they count as two separate answers that happen to be identical.
    """
    features = [name for name, kind in pairs.schema.items() if kind.is_float() and name != "label"]
    texts = [_normalised_text(name) for name in ("prompt", "text_a", "text_b", "group")]
    named = pl.when(pl.col("text_b") == "").then("id") if "id" in pairs.columns else pl.lit("")
    parts = [pl.col("task"), *(pl.col(level).str.to_lowercase() for level in levels), *texts, named]
    parts += map(pl.col, features)
    rows = pairs.select(part.alias(str(number)) for number, part in enumerate(parts))
    alike, row = rows.columns, pl.int_range(pl.len())
    rows = rows.with_columns(graders(pairs, levels).str.to_lowercase(), row=row)
    rows = rows.with_columns(repeat=row.over(*alike, "grader"))
    return rows.select(pl.col("row").min().over(*alike, "repeat").rank("dense") - 1).to_series().to_numpy()


def folds(pairs: pl.DataFrame, levels: Sequence[str], seed: int) -> Int[np.ndarray, " pair"]:
    """Return each pair's fold for cross-validation.

    Whole `units` are assigned to the folds in rotation, stratified by task, levels and question.
    """
    unit = units(pairs, levels)
    _, first = np.unique(unit, return_index=True)
    if len(first) < 2:
        raise InputError(
            "Cross-validation needs labels for two or more different pairs or, in ranking, questions. "
            "Label more rows, or evaluate a saved model with --model."
        )
    question = pl.col("prompt").str.normalize("NFC").replace("", None).fill_null(_normalised_text("text_a"))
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
    has_test_set: bool = False,
) -> Bool[np.ndarray, " pair"]:
    """Return a mask that selects `size` training rows in each (task, domain). The rest are test rows.

    A domain's split depends only on its own rows, its task and name, `seed` and `split`. Larger training
    sets contain the smaller ones. Ranking rows are stratified by label.

    With `keep_together`, each of a domain's `units` stays on one side. The size is then only approximate, and
    the training sets are neither nested nor stratified. Several graders' labels of one answer are always kept
    together, unless `grader` is one of the `levels`.

    With `has_test_set` no row needs to be left, so a domain with too few rows gives them all.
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
        if rows.height <= size and has_test_set:
            mask[rows["row"].to_numpy()] = True
            continue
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


def _normalised_text(column: str) -> pl.Expr:
    """Return an expression for a text column in lower case and NFC form, with all white space removed."""
    return pl.col(column).str.normalize("NFC").str.replace_all(r"\s+", "").str.to_lowercase()


def _first_identical_row(pairs: pl.DataFrame) -> pl.Expr:
    """Return, for each row, the index of the first row with equal values in all float and string columns.

    In a table of pairs, the float columns are the features, `label` and `max_points`. If there are no
    features, each row gets its own index.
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
    """Select about `size` rows, by visiting the units in random order and taking each one that still fits."""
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
    # Add the smallest remaining unit if none was taken or if it brings the total nearer to `size`, provided
    # that a unit is left for testing.
    left = rng.permutation(np.flatnonzero(~taken))
    smallest = left[counts[left].argmin()]
    taken[smallest] = len(left) > 1 and (room == size or counts[smallest] < 2 * room)
    return taken[unit]
