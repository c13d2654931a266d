"""This module defines the rows that each experiment trains and tests on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from stsjax.config import Settings
from stsjax.data.splits import train_mask
from stsjax.errors import check_choice
from stsjax.experiments.folds import TEST, Baseline, Corpus, Fold, Outcome
from stsjax.experiments.results import Table
from stsjax.fitting.dataset import Dataset


@dataclass(frozen=True)
class Plan:
    folds: list[Fold]
    notes: list[str] = field(default_factory=list)
    # This function builds further tables from the outcomes and the metrics by domain.
    tables: Callable[[Sequence[Outcome], pl.DataFrame], dict[str, Table]] = lambda *_: {}
    # These models are tested on other rows than the first model, and so get no paired differences.
    unpaired: frozenset[str] = frozenset()

    @cached_property
    def representative(self) -> Fold:
        """The first split of the first model, at its middle size."""
        first = [fold for fold in self.folds if fold.model == self.folds[0].model]
        sizes = list(dict.fromkeys(fold.train_size for fold in first if fold.part == first[0].part))
        return next(fold for fold in first if fold.train_size == sizes[(len(sizes) - 1) // 2])

    def with_judge_alone(self) -> "Plan":
        """Add the verdicts as a rival to each fit of the first model. A missing one is the middle."""
        scale = self.folds[0].corpus.label_range

        def judge(_: Dataset, test: Dataset) -> np.ndarray:
            assert test.judged is not None
            unit = np.nan_to_num(test.judged, nan=0.5)
            return unit if test.tasks[0].ranked else scale.from_unit(unit)

        first = [fold for fold in self.folds if fold.model == self.folds[0].model]
        return replace(
            self, folds=[*self.folds, *(fold._replace(model="judge", method=judge) for fold in first)]
        )

    def chosen(self, **wanted: Sequence[Any] | None) -> list[Fold]:
        """Return the other fits with the wanted `models`, `train_sizes` and `splits`.

        Where nothing is wanted, the representative's value is.
        """
        fits = [fold for fold in self.folds if isinstance(fold.method, Settings)]
        for key, values in wanted.items():
            field_name = key.removesuffix("s")
            for value in values or ():
                known = dict.fromkeys(
                    str(getattr(fold, field_name)) for fold in self.folds if isinstance(fold.method, Settings)
                )
                check_choice(f"value in keep.{key}:", str(value), known)
            allowed = values or [getattr(self.representative, field_name)]
            fits = [fold for fold in fits if getattr(fold, field_name) in allowed]
        return [fold for fold in fits if fold is not self.representative] if any(wanted.values()) else []


def learning_curves(
    corpus: Corpus,
    methods: Mapping[str, Settings | Baseline],
    sizes: Sequence[int],
    splits: int,
    seed: int,
    *,
    keep_together: bool,
    part: str = "",
) -> list[Fold]:
    """Return folds that give all methods the same random splits, sized per domain or question.

    A corpus with a fixed test set draws only the training rows. With no sizes it trains once, on them all.
    """
    is_fixed = TEST in corpus.pairs.columns
    is_test = corpus.pairs[TEST].to_numpy() if is_fixed else np.zeros(corpus.pairs.height, bool)
    pool, pairs = np.flatnonzero(~is_test), corpus.pairs.with_columns(domain=corpus.sized_by).filter(~is_test)
    rows: dict[tuple[int | None, int], tuple[np.ndarray, np.ndarray]] = {}
    for size, split in product(sizes, range(splits)):
        mask = train_mask(pairs, size, seed, split, keep_together, corpus.group_by, is_fixed)
        rows[size, split] = pool[mask], np.flatnonzero(is_test) if is_fixed else pool[~mask]
    rows = rows or {(None, 0): (pool, np.flatnonzero(is_test))}
    return [
        Fold(name, *cell, part, corpus, *rows[cell], method)
        for name, method in methods.items()
        for cell in rows
    ]


def published_splits(corpus: Corpus, models: Sequence[Settings]) -> list[Fold]:
    """Return the folds of the paper's Table 1, and of its ranker trained on STS alone (Section 5.2)."""
    sts = pl.col("task") == "sts"
    sas = pl.col("task") == "sas"
    year = pl.col("year")
    domain = pl.col("domain")
    ranked, parts = corpus.where(task="asr", part="test"), {}
    for when in corpus.pairs.filter(sts)["year"].unique().sort():
        earlier = corpus.where(sts, (year < when) | (pl.col("part") == "train"))
        parts[f"STS {when}"] = earlier, corpus.where(sts, year=when, part="test")
    for name in corpus.pairs.filter(sas)["domain"].unique(maintain_order=True):
        parts[name] = corpus.where(sas, domain != name), corpus.where(sas, domain=name)
    parts["TrecQA"] = corpus.where(task="asr", part="train"), ranked
    folds = [
        Fold(each.model_kind, None, 0, name, corpus, *rows, each)
        for each in models
        for name, rows in parts.items()
    ]

    # Clipping the ranker's scores to the label range would tie the candidates at its ends.
    first, scale = models[0], corpus.label_range._replace(bounded=False)
    unclipped = Settings(
        model="global", prior=first.prior, label_range=scale, likelihood=first.likelihood, step=first.step
    )
    ranker = Fold(
        "sts_ranker", None, 0, "TrecQA", corpus, corpus.where(sts), ranked, unclipped, transfer=True
    )
    return [*folds, ranker]
