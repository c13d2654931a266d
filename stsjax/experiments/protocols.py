"""What an experiment trains and tests on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from stsjax.data.splits import train_mask
from stsjax.experiments.folds import Baseline, Corpus, Fold, Outcome
from stsjax.experiments.results import Table
from stsjax.fitting.design import ModelConfig


@dataclass(frozen=True)
class Plan:
    folds: list[Fold]
    notes: list[str] = field(default_factory=list)
    # Further tables, from the outcomes and the metrics by domain.
    tables: Callable[[Sequence[Outcome], pl.DataFrame], dict[str, Table]] = lambda *_: {}
    # Models that are tested on other rows than the first model, and so get no paired differences.
    unpaired: frozenset[str] = frozenset()

    @property
    def representative(self) -> Fold:
        """The first split of the first model, at its middle size."""
        first = [fold for fold in self.folds if fold.model == self.folds[0].model]
        sizes = list(dict.fromkeys(fold.train_size for fold in first if fold.part == first[0].part))
        return next(fold for fold in first if fold.train_size == sizes[(len(sizes) - 1) // 2])


def learning_curves(
    corpus: Corpus,
    methods: Mapping[str, ModelConfig | Baseline],
    sizes: Sequence[int],
    splits: int,
    seed: int,
    *,
    keep_together: bool,
    part: str = "",
) -> list[Fold]:
    """Every method on the same random splits, with `size` training rows in each domain or question."""
    pairs = corpus.pairs.with_columns(domain=corpus.sized_by)
    masks = {
        (size, split): train_mask(pairs, size, seed, split, keep_together, corpus.dataset.levels)
        for size in sizes
        for split in range(splits)
    }
    rows = {cell: (np.flatnonzero(mask), np.flatnonzero(~mask)) for cell, mask in masks.items()}
    return [
        Fold(name, *cell, part, corpus, *rows[cell], method)
        for name, method in methods.items()
        for cell in rows
    ]


def published_splits(corpus: Corpus, models: Sequence[ModelConfig]) -> list[Fold]:
    """Table 1 of the paper, and its ranker trained on STS alone (Section 5.2)."""
    sts, sas, year, domain = (
        pl.col("task") == "sts",
        pl.col("task") == "sas",
        pl.col("year"),
        pl.col("domain"),
    )
    ranked, parts = corpus.where(task="asr", part="test"), {}
    for when in corpus.pairs.filter(sts)["year"].unique().sort():
        earlier = corpus.where(sts, (year < when) | (pl.col("part") == "train"))
        parts[f"STS {when}"] = earlier, corpus.where(sts, year=when, part="test")
    for name in corpus.pairs.filter(sas)["domain"].unique(maintain_order=True):
        parts[name] = corpus.where(sas, domain != name), corpus.where(sas, domain=name)
    parts["TrecQA"] = corpus.where(task="asr", part="train"), ranked
    folds = [
        Fold(each.model, None, 0, name, corpus, *rows, each)
        for each in models
        for name, rows in parts.items()
    ]

    # Clipping the ranker's scores to the label range would tie the candidates at its ends.
    unclipped = replace(models[0], model="global", label_range=corpus.label_range._replace(bounded=False))
    ranker = Fold(
        "sts_ranker", None, 0, "TrecQA", corpus, corpus.where(sts), ranked, unclipped, transfer=True
    )
    return [*folds, ranker]
