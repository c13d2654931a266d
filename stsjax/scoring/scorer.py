"""The scorer: tables in, tables out."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from stsjax.config import Feature, Location, Settings, features_of, wrong_type
from stsjax.data.frames import index_columns, to_polars
from stsjax.data.label_range import LabelRange
from stsjax.errors import InputError, check_choice, notify
from stsjax.fitting.design import choose_likelihood
from stsjax.fitting.fitted import FittedModel
from stsjax.fitting.suggest import suggest
from stsjax.inference.groups import for_arviz, to_tree
from stsjax.inference.samplers import TUNING, Kernel
from stsjax.model.likelihoods import Bernoulli
from stsjax.model.prior import Prior
from stsjax.scoring import list_suggest, retrieval, storage, tables
from stsjax.scoring.acceptance import Acceptance, checked_target
from stsjax.scoring.duplicates import duplicates
from stsjax.scoring.grading import Grading
from stsjax.scoring.result import FitResult
from stsjax.scoring.totals import totals_by
from stsjax.sheets.duplicates import labelled_pairs
from stsjax.sheets.earlier import own_results
from stsjax.sheets.frames import Frame
from stsjax.sheets.ranking import Ranking
from stsjax.sheets.uploads import unread

Table = Any  # a Polars or pandas DataFrame
Texts = Any  # such a table with one text a row, or a list of strings


@dataclass(kw_only=True, eq=False, repr=False)
class Scorer(Settings):
    """Scores pairs of short texts, and learns from the rows that have a label.

    Each keyword is also an attribute. What a fit settles is in the attributes that end in `_`.

    Args:
        task: "sts", "sas" or "asr". By default the table's `task` column, or what its headers imply.
        levels: The columns that name the tree's levels, outermost first. By default `domain`, if present.
        label_range: The lowest and the highest possible label. By default from the maximum points, if any.
        step: Between two grades, in each question's own points, such as 0.5. It does not round predictions.
        features: "meaning", "encoder", "light" or "paper", or a list of such names, of the table's numeric
            columns and of functions that take `text_a` and `text_b` and return a number. By default
            "meaning", or "encoder" if the encoder is not English.
        encoder: The sentence encoder of the "meaning" and "encoder" features: a hub name or a folder.
        cross_encoder: For "meaning" in place of its own, and for "encoder" as more columns.
        vectors: A word2vec or GloVe file for the "light" and "paper" features.
        parser: "stanza", or a folder of Stanza's models, for the "paper" features.
        model: "adaptive", "global", "individual" or "robust".
        prior: "shipped", which also works with no labels, "weak", "paper", or a `Prior`.
        likelihood: "gaussian", "censored", "ordinal" or "bernoulli". "auto" goes by the labels and the step.
        sampler: "gibbs", "nuts", "metropolis", or for the robust model "mixed_hmc". Or your own: it takes
            the model function and returns a NumPyro kernel, as `numpyro.infer.NUTS` does.
        chains: How many chains the sampler runs.
        warmup: The steps of each chain that are not kept. By default the sampler's own number.
        draws: The draws of each chain. By default the sampler's own number.
        target_accept: The acceptance rate that the warm-up aims at, for a named sampler other than "gibbs".
        max_tree_depth: For "nuts".
        device: "cpu" or "gpu".
        seed: The same seed and rows give the same numbers.
        log_likelihood: Whether `posterior_` holds the pointwise log likelihood, for `arviz.loo`.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._result: FitResult | None = None

    @classmethod
    def of(cls, result: FitResult) -> Self:
        """The scorer that this fit was made by."""
        scorer = cls(**result.settings.keywords())
        scorer._result = result
        return scorer

    def fit(self, table: Table, candidates: Texts | None = None) -> Self:
        """Learn from the labelled rows, and forget any earlier ones.

        Args:
            table: Pairs, some with a label. With `candidates`: queries, some of which name their right entry.
            candidates: The list that the queries are for. The model then serves `rank`.
        """
        settings = self.snapshot()
        if candidates is None:
            self._result = tables.fit(settings, table)
        else:
            self._result = retrieval.fit(settings, retrieval.lists(table, candidates))
        return self

    def update(self, table: Table, candidates: Texts | None = None) -> Self:
        """Refit on the earlier labels and these together. A row labelled before takes its new label."""
        if (old := self._result) is None:
            return self.fit(table, candidates)
        if candidates is not None:
            self._result = retrieval.fit(old, retrieval.lists(table, candidates))
        else:
            self._result = tables.update(old, table)
        return self

    def predict(self, table: Table, interval: float = 0.9) -> pl.DataFrame:
        """The table, plus `prediction`, `lower`, `upper`, `review` and, for ranking, `rank`.

        It changes nothing, so several threads may predict at once.

        Args:
            table: Pairs. Their labels are never read.
            interval: The probability between `lower` and `upper`: of the label, or in ranking of its chance.
        """
        _check_share(interval, "interval")
        return _with_results(table, tables.results(self._read(table), interval))

    def grade(
        self, table: Table, interval: float = 0.9, *, accept: float | None = None, tolerance: float = 0.0
    ) -> pl.DataFrame:
        """As `predict`, by the rules of `stsjax grade`: given grades stand, and others are rounded to `step`.

        Args:
            table: Answers, some with a label. Only `fit` learns from those.
            interval: The probability between `lower` and `upper`.
            accept: The share of accepted grades that may be wrong. It adds `risk` and `accepted`.
            tolerance: A grade is wrong if it is off by more than this many points.
        """
        _check_share(interval, "interval")
        target = None if accept is None else checked_target(accept, tolerance, self.step)
        grading = Grading.of(self._result or self.snapshot(), table, self.step, interval)
        return _with_results(
            table, grading.results if target is None else Acceptance(grading, target).results
        )

    def totals(self, table: Table, by: str = "student", interval: float = 0.9) -> pl.DataFrame:
        """For each value of the column `by`, the `total` of what `grade` gives, with `lower` and `upper`.

        Args:
            table: Answers, some with a label.
            by: The column that says who wrote each.
            interval: The probability that the total of your own grades lies between the bounds.
        """
        _check_share(interval, "interval")
        writers = to_polars(table).hstack(index_columns(table))
        check_choice("column", by, writers.columns)
        return totals_by(Grading.of(self._result or self.snapshot(), table, self.step, interval), writers[by])

    def predict_proba(self, table: Table) -> pl.DataFrame:
        """A column for each possible grade, named like "0" and "0.5", with each row's probability of it.

        The grades are in each question's own points, and a row's probabilities sum to one. For ranking, "1"
        is that the candidate is right. Graded rows need a `step`, unless the labels have shown theirs.

        Args:
            table: Pairs. Their labels are never read.
        """
        reading = self._read(table)
        found = pl.DataFrame({f"{grade:.12g}": each for grade, each in tables.probabilities(reading).items()})
        return found.select(pl.when(unread(reading.pairs).is_null()).then(pl.all()))

    def similarity(self, text_a: Sequence[str], text_b: Sequence[str]) -> np.ndarray:
        """The prediction for each text of one list with the text at the same place in the other."""
        table = tables.of_texts(text_a, text_b, self._result or self)
        return self.predict(table)["prediction"].to_numpy(writable=True)

    def suggest(self, table: Table, n: int = 20, *, candidates: Texts | None = None) -> pl.DataFrame:
        """The `n` unlabelled rows whose labels would cut the error on the rest most, the best first.

        With `candidates`, the table has queries. Each comes with an empty `right entry` and some choices.
        """
        _check_count(n, "rows")
        if candidates is not None:
            lists = retrieval.lists(table, candidates)
            return list_suggest.suggest(self._for_list(lists), lists, n)
        result, pairs, dataset, _ = self._read(table, read_labels=True)
        wanted = pairs["label"].is_null().to_numpy() & ~result.inputs.blank(pairs)
        if result.inputs.sets and dataset.embedding is None:  # only the texts can tell repeats then
            content = pl.struct({*result.levels, "text_a", "text_b"})
            wanted &= pairs.select(content.is_first_distinct()).to_series().to_numpy()
        rows = np.flatnonzero(wanted)
        chosen = suggest(result.model_of, result.labelled, dataset[rows], n, result.settings.seed)
        if len(chosen) < n:
            notify(f"Only {len(chosen)} distinct rows are left to label.")
        return to_polars(table).hstack(index_columns(table, always=True))[rows[chosen]]

    def rank(
        self,
        queries: Texts,
        candidates: Texts,
        top: int = 10,
        interval: float = 0.9,
        *,
        keep: Sequence[str] = (),
        precision: float | None = None,
        no_answer: bool = False,
    ) -> pl.DataFrame:
        """Each query's `top` candidates, with the probability that each is the right one.

        Args:
            queries: Texts, perhaps with an id, and with the id or the text of the right entry, or `none`.
                Such labels are learned from for this call alone: `fit(queries, candidates)` keeps them.
            candidates: Texts, perhaps with an id and an answer. Rows with one id are wordings of one entry.
            top: How many candidates each query gets.
            interval: The probability that the true probability lies between `lower` and `upper`.
            keep: Columns of `candidates` to pass through.
            precision: Adds `accepted`, for first candidates that reach `threshold(precision)`.
            no_answer: Adds `no_answer`, the probability that no candidate is right.
        """
        _check_count(top, "candidates")
        _check_share(interval, "interval")
        if precision is not None:
            _check_share(precision, "precision")
        lists = retrieval.lists(queries, candidates)
        keep = [keep] if isinstance(keep, str) else keep
        return retrieval.rank(
            self._for_list(lists), lists, top, interval, keep=keep, precision=precision, no_answer=no_answer
        )

    def threshold(self, precision: float) -> float:
        """The probability from which `rank`'s first candidates are right in this share of cases, or more."""
        _check_share(precision, "precision")
        return precision if self._result is None else retrieval.threshold(self._result, precision)

    def duplicates(
        self, texts: Texts, labelled: Table | None = None, *, threshold: float | None = None
    ) -> pl.DataFrame:
        """The pairs within one list that mean the same: `id_a`, `id_b`, `text_a`, `text_b` and `prediction`.

        That is a probability or, for a scorer that was fitted on a scale of similarity, on that scale.

        Args:
            texts: The list, perhaps with ids.
            labelled: Pairs, by their texts or ids, with a `label` of 1 or 0. They teach this call alone.
            threshold: The lowest prediction that is listed. By default 0.5, or four fifths of the scale.
        """
        listed = retrieval.lists([], texts)
        pairs = None if labelled is None else labelled_pairs(Frame.of(labelled, "`labelled`"), listed)
        return duplicates(self._result or self.snapshot(), listed, pairs, threshold)

    def explain(self, table: Table) -> tuple[pl.DataFrame, list[dict[str, float]]]:
        """The pairs with their best references and their results, and the parts of each prediction.

        With key points, a column `matches` lists those found and missed, each with its part of the answer.
        """
        return tables.explained(self._read(table, read_labels=True))

    def leave_one_out(self) -> pl.DataFrame | None:
        """Each graded label beside its prediction from the others, if there are others."""
        held_out = self.result_.held_out
        return None if held_out is None else held_out.table().drop("task", "quantiles")

    def count_learned(self, table: Table) -> int:
        """How many labelled rows have the features and the label of a row that the scorer learned from."""
        return tables.count_learned(self.result_, table)

    def numpyro_model(self, observed: bool = True) -> Callable[..., None]:
        """The fitted model's NumPyro function on its labelled rows, to call with no arguments.

        It is `partial(hierarchy, spec, data)`, so it also takes that function's `offset`.

        Args:
            observed: If false, it draws the labels too, as `Predictive` needs.
        """
        from stsjax.model.hierarchy import hierarchy  # which imports NumPyro

        design = self._model().design
        return partial(hierarchy, design.spec, design.data if observed else design.data.unlabelled())

    def to_arviz(self, predictive: bool = False, *, held_out: bool = False) -> Any:
        """The draws and the labels, as the installed ArviZ takes them. Graded labels are scaled to [0, 1].

        Args:
            predictive: Add `prior`, `prior_predictive`, `posterior_predictive` and `log_likelihood`.
            held_out: Keep each row's own label out of its predicted text effect, as `arviz.loo_pit` needs.
        """
        model, result = self._model(), self.result_
        tree = to_tree(
            model.posterior,
            model.design.data,
            result.labelled.names(),
            log_likelihood=self.log_likelihood,
            predictive=predictive,
            held_out=held_out,
            seed=result.settings.seed,
        )
        return for_arviz(tree)

    def save(self, path: Location) -> None:
        """Write the model to one file, for `stsjax.load`. It holds numbers and level names, and no text."""
        if self._result is None:
            raise InputError("There is no model to save yet. Call `fit` first.")
        storage.write(self._result, _path(path))

    @property
    def result_(self) -> FitResult:
        """All that the fit left, for the commands and the reports. Its form may change."""
        if self._result is None:
            raise AttributeError("The scorer is not fitted yet. Call `fit` first.")
        return self._result

    @property
    def levels_(self) -> list[str]:
        return self.result_.levels

    @property
    def label_range_(self) -> LabelRange:
        return self.result_.config.label_range

    @property
    def tasks_(self) -> list[str]:
        """The task that the scorer was given, or else those of its labels."""
        given = self.result_.settings.task
        return [given] if given else [task.name for task in self.result_.labelled.tasks]

    @property
    def likelihood_(self) -> str:
        """The name of the graded labels' likelihood. If all labels are for ranking, it is theirs."""
        result = self.result_
        if result.model is None:
            return choose_likelihood(result.labelled, result.config).name
        graded = [each.name for each in result.model.design.spec.likelihoods if each.unit_scale]
        return graded[0] if graded else Bernoulli.name

    @property
    def prior_(self) -> Prior:
        """The prior with every number settled, as updates and the model's file keep it."""
        return self.result_.config.prior

    @property
    def posterior_(self) -> Any:
        """The draws and the labels, for ArviZ: the same as `to_arviz()`."""
        if self._result is None or self._result.model is None:
            raise AttributeError("The scorer has no posterior until `fit` has seen a label.")
        return self.to_arviz()

    def __repr__(self) -> str:
        labels = len(self._result.queries or self._result.labelled) if self._result else 0
        features = "+".join((self._result.settings if self._result else self).feature_names)
        return f"<Scorer: {self.model}, {self.prior_value.name} prior, {features}, {labels} labels>"

    def __str__(self) -> str:
        return f"{self!r}\n{self.prior_ if self._result else self.prior_value}"

    def _model(self) -> FittedModel:
        if self._result is None or self._result.model is None:
            raise InputError("The scorer has no rows to model yet. Call `fit` on some with a label.")
        return self._result.model

    def _for_list(self, lists: Ranking) -> FitResult:
        return retrieval.learn(retrieval.start(self._result or self.snapshot()), lists)

    def _read(self, table: Table, read_labels: bool = False) -> tables.Reading:
        return tables.read(self._result or self.snapshot(), table, read_labels)


def load(
    path: Location,
    *,
    features: Feature | Sequence[Feature] = (),
    encoder: Location | None = None,
    cross_encoder: Location | None = None,
    vectors: Location | None = None,
    parser: Location | None = None,
    sampler: str | Kernel | None = None,
    device: str = "cpu",
) -> Scorer:
    """Read a model that `Scorer.save` wrote.

    Args:
        path: The model's file.
        features: The functions among the model's features, which a file never holds. Names are passed over.
        encoder, cross_encoder, vectors, parser: Where the model's own is now, if it has moved.
        sampler: For updates, in place of the model's own. A file holds only the name of a user's kernel.
        device: "cpu" or "gpu", for the features and for updates.
    """
    result = storage.read(_path(path))
    moved = {"encoder": encoder, "cross_encoder": cross_encoder, "vectors": vectors, "parser": parser}
    changes: dict[str, Any] = {name: location for name, location in moved.items() if location is not None}
    if result.inputs.functions:
        changes["features"] = _with_functions(result.settings, features, str(path))
    if sampler not in (None, result.settings.sampler):
        changes |= {"sampler": sampler, **dict.fromkeys(TUNING)}
    result = replace(result, settings=result.settings.snapshot(device=device, **changes))
    storage.check_features(result, _path(path))
    return Scorer.of(result)


def _with_functions(settings: Settings, features: object, source: str) -> list[Feature]:
    """A saved model's features, with the functions of those names from `features`."""
    given = {each.name: each for each in features_of(features) if not isinstance(each, str)}
    saved = settings.feature_values
    if absent := [each for each in saved if not isinstance(each, str) and each.name not in given]:
        raise absent[0].missing(source)
    return [each if isinstance(each, str) else given[each.name] for each in saved]


def _with_results(table: Table, results: pl.DataFrame) -> pl.DataFrame:
    table = to_polars(table).hstack(index_columns(table))
    kept = {name: f"{name} (own)" for name in sorted(own_results(table.columns) & set(results.columns))}
    if kept:
        notify(f"Your columns with the names of results are kept as: {', '.join(kept.values())}.")
    elif replaced := [name for name in results.columns if name in table.columns]:
        notify(f"The results replace the table's earlier ones: {', '.join(replaced)}.")
    return table.rename(kept).with_columns(results)


def _check_share(share: object, name: str) -> None:
    if not isinstance(share, Real) or not 0 < float(share) < 1:
        raise InputError(f"The {name} is a share between 0 and 1, such as 0.9, and not {share!r}.")


def _check_count(count: object, things: str) -> None:
    if not isinstance(count, Integral) or int(count) < 1:
        raise InputError(f"Ask for a whole number of {things} from 1 up, not {count!r}.")


def _path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise wrong_type("path", path, "a file's name")
    return Path(path).expanduser()
