"""The scorer: tables in, tables out."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import polars as pl

from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import as_pairs, check_range, to_polars
from stsjax.errors import InputError, notify
from stsjax.features.sets import MAX_CHARACTERS, FeatureSet
from stsjax.fitting.beliefs import lessons_for
from stsjax.fitting.dataset import Dataset, keys_of
from stsjax.fitting.design import Choices
from stsjax.fitting.fitted import Fitted
from stsjax.fitting.labels import warn_if_uninformative
from stsjax.fitting.options import Options
from stsjax.fitting.suggest import suggest
from stsjax.inference.devices import find_device
from stsjax.scoring import ranking, review, storage
from stsjax.sheets.ranking import Ranking, to_ranking

Table = Any  # a Polars or pandas DataFrame
Texts = Any  # such a table with one text a row, or a list of strings


class Scorer:
    """Scores pairs of short texts, and learns from the rows that have a label.

    Args:
        task: "sts", "sas" or "asr". By default the table's `task` column, or else "sts".
        levels: The columns that name the tree's levels, outermost first. By default `domain`, if present.
        label_range: The lowest and the highest possible label.
        features: "encoder", "light" or "paper", or a list of such names and of the table's numeric columns.
        encoder: The sentence encoder of the "encoder" features: a hub name or a folder.
        cross_encoder: A cross-encoder whose score is one more of those features.
        model: "adaptive", "global", "individual" or "robust".
        prior: "shipped", which also works with no labels, "weak" or "paper".
        sampler: "gibbs", "nuts", "metropolis", or for the robust model "mixed_hmc".
        device: "cpu" or "gpu".
        seed: The same seed and rows give the same numbers.
        log_likelihood: Whether `posterior_` holds the pointwise log likelihood, for `arviz.loo`.
    """

    def __init__(
        self,
        *,
        task: str | None = None,
        levels: Sequence[str] | None = None,
        label_range: tuple[float, float] | None = None,
        features: str | Sequence[str] = "encoder",
        encoder: str | os.PathLike[str] = FeatureSet.encoder,
        cross_encoder: str | os.PathLike[str] | None = None,
        model: str = "adaptive",
        prior: str = "shipped",
        sampler: str = "gibbs",
        device: str = "cpu",
        seed: int = 0,
        log_likelihood: bool = False,
    ) -> None:
        self._options = Options(
            task=task and task.strip().lower(),
            levels=None if levels is None else _names(levels),
            label_range=None if label_range is None else LabelRange.given(label_range)[:2],
            features=_names(features),
            encoder=_location(encoder),
            cross_encoder=None if cross_encoder is None else _location(cross_encoder),
            model=model,
            prior=prior,
            sampler=sampler,
            device=device,
            seed=int(seed),
            log_likelihood=bool(log_likelihood),
        )
        self._fitted: Fitted | None = None

    def fit(self, table: Table, candidates: Texts | None = None) -> Self:
        """Learn from the labelled rows, and forget any earlier ones.

        With `candidates`, the rows are queries that name their right entry, and the model serves `rank`.
        """
        if candidates is not None:
            self._fitted = ranking.learn(self._untaught, _labelled_lists(table, candidates))
            return self
        options, table = self._options, to_polars(table)
        if "task" not in table.columns:  # or else the last fit's would be taken
            table = table.with_columns(task=pl.lit("sts"))
        levels = options.levels if options.levels is not None else ["domain"] * ("domain" in table.columns)
        labelled, keys = self._labelled(table, [level for level in levels if level != "task"])
        lessons = lessons_for(options.inputs) if options.prior == "shipped" else {}
        warn_if_uninformative(labelled)
        choices = Choices(
            options.model,
            options.prior,
            options.scale or LabelRange.guess(labelled.label[~labelled.binary]),
            lessons,
        )
        self._fitted = Fitted.fit(options, choices, labelled, keys)
        return self

    def update(self, table: Table, candidates: Texts | None = None) -> Self:
        """Refit on the earlier labels and these together. A row labelled before takes its new label."""
        if (old := self._fitted) is None:
            return self.fit(table, candidates)
        if candidates is not None:
            self._fitted = ranking.learn(
                old if len(old.labelled) else self._untaught, _labelled_lists(table, candidates)
            )
            return self
        ranking.check_takes_pairs(old)
        if self._options.levels is None and not old.levels and "domain" in to_polars(table).columns:
            notify("The model was first fitted without domains, so it ignores the column `domain`.")
        more, keys = self._labelled(table, old.levels)
        labelled, keys = old.merged(more, keys)
        if replaced := len(old.labelled) + len(more) - len(labelled):
            notify(f"{replaced} of these rows were labelled before. Their new labels replace the old ones.")
        warn_if_uninformative(labelled)
        scale = self._options.scale or LabelRange.guess(labelled.label[~labelled.binary])
        choices = Choices(old.choices.model, old.choices.prior, scale, old.choices.lessons)
        self._fitted = Fitted.fit(self._options, choices, labelled, keys)
        return self

    def predict(self, table: Table, interval: float = 0.9) -> pl.DataFrame:
        """The table, plus `prediction`, `lower`, `upper`, `review` and, for ranking, `rank`.

        The interval is for the label, or in ranking for the probability. Several threads may predict at once.
        """
        _check_interval(interval)
        table = to_polars(table)
        fitted = self._ready(table)
        pairs = self._pairs(table.drop("label", strict=False), fitted.levels)
        examples, flags = self._read(pairs, fitted.levels)
        numbers, reasons = np.empty((3, len(examples))), pl.repeat("", len(examples), eager=True)
        for predictor, rows in fitted.by_task(examples):
            numbers[:, rows], why = review.predict(predictor, examples[rows], interval)
            reasons.scatter(rows, review.joined([flags[rows], *why]))
        numbers[:, self._blank(pairs)] = fitted.choices.scale.low
        results = pl.DataFrame(dict(zip(("prediction", "lower", "upper"), numbers.round(12), strict=True)))
        results = results.with_columns(review=reasons)
        if examples.binary.any():
            place = pl.col("prediction").rank("min", descending=True).over("task", "group", *fitted.levels)
            results = results.with_columns(
                rank=pairs.with_columns(results["prediction"])
                .select(pl.when(pl.col("task") == "asr").then(place))
                .to_series()
            )
        if replaced := [name for name in results.columns if name in table.columns]:
            notify(f"The results replace the table's own columns of these names: {', '.join(replaced)}.")
        return table.with_columns(results)

    def suggest(self, table: Table, n: int = 20) -> pl.DataFrame:
        """The `n` unlabelled rows whose labels would cut the error on the rest most, the best first."""
        if n < 1:
            raise InputError(f"Ask for 1 or more rows, not {n}.")
        table = to_polars(table)
        fitted = self._ready(table)
        pairs = self._pairs(table, fitted.levels)
        wanted = pairs["label"].is_null().to_numpy() & ~self._blank(pairs)
        examples = self._read(pairs, fitted.levels)[0]
        if self._options.inputs.sets and examples.embedding is None:  # only the texts can tell repeats then
            wanted &= (
                pairs.select(pl.struct({*fitted.levels, "text_a", "text_b"}).is_first_distinct())
                .to_series()
                .to_numpy()
            )
        rows = np.flatnonzero(wanted)
        chosen = suggest(fitted, examples[rows], n)
        if len(chosen) < n:
            notify(f"Only {len(chosen)} distinct rows are left to label.")
        return table[rows[chosen]]

    def rank(self, queries: Texts, candidates: Texts, top: int = 10, interval: float = 0.9) -> pl.DataFrame:
        """Each query's `top` candidates, with the probability that each is the right one.

        Tables have a text, perhaps an id, and for queries perhaps the id or the text of the right entry.
        Such labels are learned from for this call alone: `fit(queries, candidates)` keeps them.
        """
        if not isinstance(top, int | np.integer) or top < 1:
            raise InputError(f"Ask for a whole number of candidates from 1 up, not {top!r}.")
        _check_interval(interval)
        lists, fitted = to_ranking(queries, candidates, max_characters=MAX_CHARACTERS), self._fitted
        if fitted is None or not fitted.labelled.binary.any():
            if fitted is not None and len(fitted.labelled):
                notify("The model has no ranking labels, so its other labels play no part in the ranking.")
            fitted = self._untaught
        return ranking.rank(ranking.learn(fitted, lists), lists, top, interval)

    @property
    def posterior_(self) -> Any:
        """The draws, for ArviZ. Weights apply to labels scaled to [0, 1]."""
        if self._fitted is None or self._fitted.predictor is None:
            raise AttributeError("The scorer has no posterior until `fit` has seen a label.")
        predictor = self._fitted.predictor
        return predictor.posterior.to_arviz(predictor.design.rows if self._options.log_likelihood else None)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, for `stsjax.load`. It holds numbers and level names, and no text."""
        if self._fitted is None:
            raise InputError("There is no model to save yet. Call `fit` first.")
        storage.write(self._fitted, Path(path))

    def __repr__(self) -> str:
        options, labels = self._options, len(self._fitted.labelled) if self._fitted else 0
        return (
            f"<Scorer: {options.model}, {options.prior} prior, {'+'.join(options.features)}, {labels} labels>"
        )

    @cached_property
    def _untaught(self) -> Fitted:
        """What ranks a list without labels. A saved model keeps to its own prior."""
        if self._fitted is not None and ranking.LESSON in self._fitted.choices.lessons:
            return ranking.untaught(self._options, self._fitted.choices.lessons)
        lessons = lessons_for(self._options.inputs) if self._options.prior == "shipped" else {}
        return ranking.untaught(self._options, lessons)

    def _ready(self, table: pl.DataFrame) -> Fitted:
        """Before `fit`, a scorer is one that was fitted on no labels."""
        if self._fitted is None:
            self.fit(table.clear())
        assert self._fitted is not None
        ranking.check_takes_pairs(self._fitted)
        return self._fitted

    def _pairs(self, table: Table, levels: Sequence[str]) -> pl.DataFrame:
        """A table without tasks has the one that was fitted. One without `domain` is a new domain."""
        table, task = to_polars(table), self._options.task
        if self._fitted is not None:
            tasks = self._fitted.labelled.places["task"].unique()
            if task is None and "task" not in table.columns and len(tasks):
                if len(tasks) > 1:
                    raise InputError("The model serves several tasks. Give the table a `task` column.")
                task = tasks[0]
        if self._options.levels is None and levels and "domain" not in table.columns:
            table = table.with_columns(domain=pl.lit(""))
        return as_pairs(table, task=task, levels=levels, need_text=bool(self._options.inputs.sets))

    def _read(
        self, pairs: pl.DataFrame, levels: Sequence[str], wanted: np.ndarray | None = None
    ) -> tuple[Dataset, pl.Series]:
        with jax.default_device(find_device(self._options.device)):
            return self._options.inputs.read(pairs, levels, wanted)

    def _labelled(self, table: Table, levels: Sequence[str]) -> tuple[Dataset, list[str]]:
        pairs, scale = self._pairs(table, levels), self._options.scale
        if scale is not None:
            check_range(pairs, scale.low, scale.high)
        wanted = pairs["label"].is_not_null().to_numpy() & ~self._blank(pairs)
        examples, _ = self._read(pairs, levels, wanted)
        return examples, keys_of(pairs, levels, self._options.inputs.own).filter(wanted).to_list()

    def _blank(self, pairs: pl.DataFrame) -> np.ndarray:
        """A blank answer gets the lowest grade by rule, and teaches the model nothing."""
        blank = (pairs["task"] == "sas") & (pairs["text_b"].str.strip_chars() == "")
        return blank.to_numpy() & bool(self._options.inputs.sets)


def load(
    path: str | os.PathLike[str], *, encoder: str | os.PathLike[str] | None = None, device: str = "cpu"
) -> Scorer:
    """Read a model that `Scorer.save` wrote. `encoder` says where its encoder is now, if that has moved."""
    changes = {"device": device} | ({} if encoder is None else {"encoder": _location(encoder)})
    scorer = Scorer()
    scorer._fitted = storage.read(Path(path), changes)
    scorer._options = scorer._fitted.options
    return scorer


def _check_interval(interval: float) -> None:
    if not 0 < interval < 1:
        raise InputError(f"The interval is a share between 0 and 1, such as 0.9, and not {interval}.")


def _labelled_lists(queries: Table, candidates: Texts) -> Ranking:
    lists = to_ranking(queries, candidates, max_characters=MAX_CHARACTERS)
    if not lists.queries["right"].count():
        raise InputError(
            "No query names its right entry, so there is nothing to learn. Add a column `right entry` with "
            "the id or the text of a candidate."
        )
    return lists


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _location(model: str | os.PathLike[str]) -> str:
    """A hub name as it is, and a folder's path in full, so that a saved model finds it from anywhere."""
    return str(Path(model).resolve()) if Path(model).is_dir() else os.fspath(model)
