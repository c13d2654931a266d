"""Seeded splits of each domain into training and test rows."""

import hashlib

import numpy as np
import polars as pl
from jaxtyping import Bool, Int

from stsjax.errors import InputError


def train_mask(
    pairs: pl.DataFrame, size: int, seed: int, split: int, keep_together: bool = False
) -> Bool[np.ndarray, " pair"]:
    """Mark `size` training rows in each (task, domain) of labelled pairs. The rest are for testing.

    A domain's split depends only on its own rows, its task and name, `seed` and `split`. Larger training
    sets contain the smaller ones. ASR is stratified by label.

    With `keep_together`, a domain's repeated STS pairs and each ASR question stay on one side. The size is
    then as near as these groups allow, and nesting and stratification give way.
    """
    if size < 0:
        raise InputError(f"A training size must be 0 or more, not {size}.")
    domains = (
        pairs.with_columns(unit=_unit(pairs) if keep_together else pl.int_range(pl.len()))
        .select("task", "domain", "unit", row=pl.int_range(pl.len()), relevant=pl.col("label") == 1)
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
        if task == "asr" and not keep_together:
            chosen = _stratified(rng, rows["relevant"].to_numpy(), size, where)
        else:
            chosen = _whole_units(rng, rows["unit"].to_numpy(), size, where)
        mask[rows["row"].to_numpy()[chosen]] = True
    return mask


def _unit(pairs: pl.DataFrame) -> pl.Expr:
    """For each row, the number of the first row in its domain that it must stay with."""
    row, task, a, b = pl.int_range(pl.len()), pl.col("task"), pl.col("text_a"), pl.col("text_b")
    question = pl.coalesce("group", a) if "group" in pairs.columns else a
    first = pl.when(task == "asr").then(question).when(a < b).then(a).otherwise(b)
    second = pl.when(task == "asr").then(pl.lit("")).when(a < b).then(b).otherwise(a)
    units = pairs.select(task, "domain", first=first, second=second, row=row)
    leader = units.select(pl.col("row").min().over("task", "domain", "first", "second")).to_series()
    # Rows that have numeric features and no text are not repeats of one another.
    return pl.when((task == "asr") | ((task == "sts") & (second != ""))).then(leader).otherwise(row)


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
