"""This module defines `Scorer`, the one entry point for Python programs and for the commands."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from stsjax import storage
from stsjax.arguments import Count, Location, Positive, Share, checked, listed, wrong_type
from stsjax.config import Feature, Keywords, Settings, features_of
from stsjax.data.frames import index_columns, to_polars
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import CHECK, Pairs
from stsjax.errors import InputError, check_choice, notify
from stsjax.fitting.design import choose_likelihood
from stsjax.fitting.fit import Fit
from stsjax.fitting.tree_posterior import TreePosterior
from stsjax.grading.grades import Grades
from stsjax.grading.marks import Marks
from stsjax.grading.risk import checked_target
from stsjax.grading.suggest import in_order_of_questions, rows_to_label
from stsjax.grading.totals import totals_by
from stsjax.inference.groups import Groups, for_arviz, to_tree
from stsjax.inference.samplers import TUNING, Kernel
from stsjax.judge.settings import Judge
from stsjax.model.likelihoods import Bernoulli
from stsjax.model.prior import Prior
from stsjax.ranking import retrieval
from stsjax.ranking.duplicates import duplicates
from stsjax.ranking.suggest import queries_to_label
from stsjax.scoring import prediction, reading, training
from stsjax.scoring.reading import State, as_sheet
from stsjax.scoring.streaming import scored_chunks
from stsjax.sheets.duplicates import labelled_pairs
from stsjax.sheets.labelling import to_label
from stsjax.sheets.load import Source
from stsjax.sheets.ranking import Ranking, to_ranking
from stsjax.sheets.results import OUR_PREFIX, own_results
from stsjax.sheets.sheet import Sheet
from stsjax.tasks import DEFAULT

Table = Any  # This is a Polars or pandas DataFrame, or a sheet from `Scorer.read`.
Texts = Any  # This is a DataFrame with one text a row, a list of strings, or what `read_list` returns.


@dataclass(kw_only=True, eq=False, repr=False)
class Scorer(Keywords):
    """A scorer scores pairs of short texts, and learns from the rows that have a label.

    Each keyword is also an attribute. The attributes that end in `_` hold the results of a fit.

    Args:
        task: "sts", "sas" or "asr". By default the table's `task` column, or what its headers imply.
        levels: The columns that name the tree's levels, outermost first. By default `domain`, if present.
        label_range: The lowest and the highest possible label. By default from the maximum points, if any.
        step: The step between two grades, in each question's own points, such as 0.5. It does not round the
            results of `predict`.
        features: "meaning", "encoder", "light" or "paper", or a list of such names, of the table's numeric
            columns and of functions that take `text_a` and `text_b` and return a number. By default
            "meaning", or "encoder" if the encoder is not English.
        encoder: The sentence encoder of the "meaning" and "encoder" features: a hub name or a folder.
        cross_encoder: A cross-encoder. It replaces that of "meaning", and adds columns to "encoder".
        vectors: A word2vec or GloVe file for the "light" and "paper" features.
        parser: "stanza", or a folder of Stanza's models, for the "paper" features.
        judge: A `Judge`, which is a language model that reads each pair. Verdicts that you already have go in
            a column `verdict` instead.
        model: "adaptive", "global", "individual" or "robust". Or your own NumPyro function, which takes
            `spec`, `data` and `covariates`: see `stsjax.model.hierarchy`.
        covariates: The table's columns of numbers or categories that your own function receives.
        prior: "shipped", which also works with no labels, "weak", "paper", or a `Prior`.
        likelihood: "gaussian", "censored", "ordinal" or "bernoulli". "auto" goes by the labels and the step.
        sampler: "auto", "ep", "gibbs", "nuts", "metropolis", or for discrete variables "mixed_hmc". Or your
            own: it takes the model function and returns a NumPyro kernel, as `numpyro.infer.NUTS` does.
        chains: How many chains the sampler runs.
        warmup: The steps of each chain that are not kept. By default the sampler's own number.
        draws: The draws of each chain. By default the sampler's own number.
        target_accept: The acceptance rate that the warm-up aims at, for "nuts", "metropolis" and "mixed_hmc".
        max_tree_depth: The greatest depth of a trajectory's tree, for the sampler "nuts".
        device: "cpu" or "gpu".
        seed: The same seed and rows give the same numbers.
        log_likelihood: Whether `posterior_` holds the pointwise log likelihood, for `arviz.loo`.
    """

    def __post_init__(self) -> None:
        self._fit: Fit | None = None
        self._for_lists: tuple[object, Fit] | None = None
        vars(self).update(Settings(**self.keywords()).keywords())

    @classmethod
    def of(cls, fit: Fit) -> Self:
        """Return the scorer that made this fit."""
        scorer = cls(**fit.settings.keywords())
        scorer._fit = fit
        return scorer

    def read(
        self,
        source: Source,
        *,
        task: str | None = None,
        default_task: str | None = None,
        label_range: Sequence[float] | None = None,
        columns: Mapping[str, str] | None = None,
        key: Source | None = None,
        key_sheet: str | None = None,
        labels: Sequence[Source] = (),
        missing: Sequence[str | float] = (),
        zeros_are_grades: bool = False,
        sheet: str | None = None,
        encoding: str | None = None,
        chunk_rows: int | None = None,
    ) -> Sheet:
        """Read and check a file or a DataFrame in any layout, as the commands do, for this scorer's model.

        Every method that takes a table takes the sheet too, and checks nothing again. The sheet knows where
        each cell came from, so results can be written back. `sheets.load.read_sheet` has the arguments.
        """
        return reading.read(
            self._state,
            source,
            task=task,
            default_task=default_task,
            label_range=label_range,
            columns=columns,
            key=key,
            key_sheet=key_sheet,
            labels=labels,
            missing=missing,
            zeros_are_grades=zeros_are_grades,
            sheet=sheet,
            encoding=encoding,
            chunk_rows=chunk_rows,
        )

    def fit(self, table: Table | Texts, candidates: Texts | None = None) -> Self:
        """Learn from the labelled rows, and forget any earlier ones.

        Args:
            table: Pairs, some with a label. With `candidates`: queries, some of which name their right entry.
            candidates: The list that the queries are for. The model then serves `rank`.
        """
        settings = Settings(**self.keywords())
        if ranking := _ranking(table, candidates):
            self._fit = retrieval.update(settings, ranking)
        else:
            sheet = as_sheet(settings, table, to_learn=True)
            self._fit = training.fit(settings, sheet.pairs_to_learn_from(), sheet.label_header)
        return self

    def update(self, table: Table | Texts, candidates: Texts | None = None) -> Self:
        """Refit on the earlier labels and these together.

        A row that was labelled before takes its new label.
        """
        if (old := self._fit) is None:
            return self.fit(table, candidates)
        if ranking := _ranking(table, candidates):
            self._fit = retrieval.update(old, ranking)
        elif (sheet := as_sheet(old, table, to_learn=True)).summary.labelled or not sheet.is_file:
            self._fit = training.update(old, sheet.pairs_to_learn_from())
        return self

    def predict(self, table: Table, interval: float = 0.9) -> pl.DataFrame:
        """Return the table with `prediction`, `lower`, `upper`, `review` and, for ranking, `rank`.

        It changes nothing, so several threads may predict at once.

        Args:
            table: Pairs. Their labels are never read.
            interval: The probability between `lower` and `upper`: of the label, or in ranking of its chance.
        """
        interval = checked("interval", interval, Share)
        (fit, sheet) = self._with_sheet(table, read_labels=False)
        return _with_results(
            table, prediction.results(fit, *prediction.predict(fit, _unlabelled(sheet)), interval)
        )

    def score(
        self,
        table: Table,
        output: Location,
        interval: float = 0.9,
        *,
        step: float | None = None,
        force: bool = False,
    ) -> None:
        """Write the table in its own layout with the results of `predict`, as `stsjax score` does.

        A scorer that has not been fitted first learns from the table.

        Args:
            table: Pairs. A sheet that was read with `chunk_rows` is never held in memory.
            output: The file, whose extension gives its format. It can never be one of the sheet's inputs.
            interval: The probability between `lower` and `upper`.
            step: Graded predictions are rounded to this step.
            force: Whether to replace a file that a person has changed.
        """
        interval, step = checked("interval", interval, Share), checked("step", step, Positive | None)
        sheet = as_sheet(self._state, table, read_labels=self._fit is None)
        if self._fit is None:
            if sheet.summary.labelled:
                notify(
                    f"The scores learn from the {sheet.summary.labelled:,} labels, and so fit those rows "
                    "better than others. `stsjax evaluate` measures fairly, and --column label= ignores the "
                    "labels."
                )
            self.fit(sheet)
        sheet.write(scored_chunks(self.result_, sheet, interval, step), _path(output), force)

    def grades(
        self,
        table: Table,
        interval: float = 0.9,
        *,
        accept: float | None = None,
        tolerance: float = 0.0,
        step: float | None = None,
    ) -> Grades:
        """Grade the answers as `stsjax grade` does. The result can be accepted, totalled and written back.

        Given grades stand, and each other answer gets its safest mark. A notice says if the given grades
        speak against relying on the others.

        Args:
            table: Answers, some with a label. Only `fit` and `update` learn from those.
            interval: The probability between `lower` and `upper`.
            accept: The share of accepted grades that may be wrong. It adds `risk` and `accepted`.
            tolerance: A grade is wrong if it is off by more than this many points.
            step: The step between two grades, in place of the scorer's own.
        """
        interval, (fit, sheet) = checked("interval", interval, Share), self._with_sheet(table)
        sheet.check_gradable()
        step = checked("step", step, Positive | None) or self.step or sheet.pairs.step
        target = checked_target(accept, tolerance, step)
        if target:
            fit.settings.check_built_in("Accepting grades")
        grades = Grades(
            sheet,
            Marks(
                fit,
                *prediction.predict(fit, sheet.pairs),
                step,
                interval,
                target.tolerance if target else 0.0,
            ),
            target,
        )
        grades.warn()
        return grades

    def grade(
        self, table: Table, interval: float = 0.9, *, accept: float | None = None, tolerance: float = 0.0
    ) -> pl.DataFrame:
        """Return the table with the results of `grades`, which describes the arguments."""
        return _with_results(table, self.grades(table, interval, accept=accept, tolerance=tolerance).results)

    def totals(self, table: Table, by: str = "student", interval: float = 0.9) -> pl.DataFrame:
        """Return the `total` of what `grade` gives for each value of a column, with `lower` and `upper`.

        Args:
            table: Answers, some with a label. `Grades.totals` finds a sheet's students by itself.
            by: The column that says who wrote each answer.
            interval: The probability that the total of your own grades lies between the bounds.
        """
        writers = _rows_of(table)
        check_choice("column", by, writers.columns)
        return totals_by(self.grades(table, interval).marks, writers[by])

    def predict_proba(self, table: Table) -> pl.DataFrame:
        """Return each row's probability of each possible grade, in columns named like "0" and "0.5".

        The grades are in each question's own points, and a row's probabilities sum to one. For ranking, "1"
        is that the candidate is right. Graded rows need a `step`, unless the labels have shown theirs.
        """
        fit, sheet = self._with_sheet(table, read_labels=False)
        _, predictive = prediction.predict(fit, sheet.pairs)
        found = pl.DataFrame({f"{grade:.12g}": each for grade, each in predictive.probabilities().items()})
        return found.select(pl.when(pl.Series(~predictive.dataset.is_unread)).then(pl.all()))

    def similarity(self, text_a: Sequence[str], text_b: Sequence[str]) -> np.ndarray:
        """Return the prediction for each text of one list with the text at the same place in the other."""
        table = _table_of_texts(text_a, text_b)
        if self._fit and len(self._fit.labelled.tasks) > 1:
            table = table.with_columns(task=pl.lit(DEFAULT.name))
        unnamed = [level for level in self._state.levels or () if level not in (*table.columns, "task")]
        table = table.with_columns(pl.lit("").alias(level) for level in unnamed)
        return self.predict(table)["prediction"].to_numpy(writable=True)

    def transform(self, table: Table) -> pl.DataFrame:
        """Return the columns that the weights multiply, with a row for each row of the table.

        They are the posterior's `feature`: `bias` first, and then each feature as the fit has standardised
        it.
        """
        fit, sheet = self._with_sheet(table, read_labels=False)
        return prediction.model_columns(fit, sheet.pairs)

    def explain(self, table: Table) -> tuple[pl.DataFrame, list[dict[str, float]]]:
        """Return the pairs with their best references and their results, and the parts of each prediction.

        With key points, a column `matches` lists those found and missed, each with its part of the answer.
        """
        fit, sheet = self._with_sheet(table)
        return prediction.explained(fit, *prediction.predict(fit, sheet.pairs))

    def suggest(
        self,
        table: Table | Texts,
        n: int = 20,
        *,
        candidates: Texts | None = None,
        output: Location | None = None,
        force: bool = False,
    ) -> pl.DataFrame:
        """Return `n` unlabelled rows to label: the most informative ones, and random ones with `check` true.

        Args:
            table: Pairs. With `candidates`: queries, which come back with an empty `right entry` and choices.
            n: How many rows to pick.
            candidates: The list that the queries are for.
            output: A file to write them to, question by question, for a person to fill in and to pass back as
                `labels`.
            force: Whether that may replace a file that a person has changed.
        """
        n = checked("n", n, Count)
        if ranking := _ranking(table, candidates):
            queries = queries_to_label(self.with_queries(ranking).result_, ranking, n)
            if output is not None and queries.height:
                ranking.write(queries, _path(output), force=force)
            return queries
        fit, sheet = self._with_sheet(table)
        chosen = rows_to_label(fit, sheet.pairs, n)
        rows, is_check = [each.row for each in chosen], [each.is_check for each in chosen]
        if output is not None and chosen:
            by_question = in_order_of_questions(sheet.pairs, chosen)
            form = to_label(
                sheet.whole,
                [each.row for each in by_question],
                [each.is_check for each in by_question],
                reading.scale_of(fit, sheet),
            )
            sheet.write(form, _path(output), force)
        found = _rows_of(table, always_index=True)[rows]
        is_taken = found.schema.get(CHECK, pl.Boolean) not in (pl.Boolean, pl.Null)
        return found.with_columns(pl.Series(OUR_PREFIX + CHECK if is_taken else CHECK, is_check, pl.Boolean))

    def evaluate(
        self,
        table: Table | Texts,
        candidates: Texts | None = None,
        *,
        by: str | None = None,
        interval: float = 0.9,
        step: float | None = None,
    ) -> dict[str, Any]:
        """Measure predictions against the labels, and return what `stsjax evaluate --json` prints.

        A fitted scorer is measured as it is. One that has not been fitted is cross-validated.

        Args:
            table: Labelled pairs. With `candidates`: queries that name their right entry.
            candidates: The list that the queries are for.
            by: A column of groups of people, for each of which the error and the bias are given too.
            interval: The probability of the intervals whose coverage is measured.
            step: The step between two grades, for kappa and agreement, in place of the scorer's own.
        """
        from stsjax.evaluation import held_out, lists  # These import the slow `scipy.stats`.

        if ranking := _ranking(table, candidates):
            return {
                "list": lists.measure(
                    held_out.judge_queries(self._state, ranking), held_out.entry_names(ranking)
                )
            }
        interval = checked("interval", interval, Share)
        step = checked("step", step, Positive | None) or self.step
        return held_out.evaluate_pairs(self._state, as_sheet(self._state, table), by, step, interval)

    def leave_one_out(self) -> pl.DataFrame | None:
        """Return each graded label beside its prediction from the others, or None if there are no others."""
        self.result_.settings.check_built_in("Leave-one-out without `arviz.loo`")
        held_out = self.result_.held_out
        return None if held_out is None else held_out.table()

    def rank(
        self,
        queries: Texts,
        candidates: Texts | None = None,
        top: int = 10,
        interval: float = 0.9,
        *,
        keep: Sequence[str] = (),
        precision: float | None = None,
        no_answer: bool = False,
    ) -> pl.DataFrame:
        """Return each query's `top` candidates, with the probability that each is the right one.

        Args:
            queries: Texts, perhaps with an id, and with the id or the text of the right entry, or `none`.
                Such labels are learned from for this call alone: `fit(queries, candidates)` keeps them.
            candidates: Texts, perhaps with an id and an answer. Rows with one id are wordings of one entry.
                They are left out if `queries` came from `read_list`.
            top: How many candidates each query gets.
            interval: The probability that the true probability lies between `lower` and `upper`.
            keep: Columns of `candidates` to pass through.
            precision: Adds `accepted`, for first candidates that reach `threshold(precision)`.
            no_answer: Adds `no_answer`, the probability that no candidate is right.
        """
        top, interval = checked("top", top, Count), checked("interval", interval, Share)
        precision = checked("precision", precision, Share | None)
        ranking = _ranking(queries, candidates) or to_ranking(queries, candidates)
        fit = retrieval.learn(self._list_model(), ranking)
        return retrieval.rank(
            fit, ranking, top, interval, keep=listed(keep), precision=precision, no_answer=no_answer
        )

    def warm_up(self, candidates: Texts) -> Self:
        """Read a list, and load and compile all that `rank` needs, so that no query has to wait for that."""
        ranking = candidates if isinstance(candidates, Ranking) else to_ranking([], candidates)
        retrieval.warm_up(self._list_model(), ranking)
        return self

    def with_queries(self, ranking: Ranking) -> "Scorer":
        """Return another scorer, which ranks with the labels of this one and any that `read_list` found."""
        return Scorer.of(retrieval.learn(self._list_model(), ranking))

    def threshold(self, precision: float) -> float:
        """Return the probability from which `rank`'s first candidates are right in this share of cases."""
        precision = checked("precision", precision, Share)
        return precision if self._fit is None else retrieval.threshold(self._fit, precision)

    def count_accepted(self, ranking: Ranking, ranked: pl.DataFrame, precision: float) -> int:
        """Count the queries that `rank` accepted an entry for, with each learned query's label left out."""
        return retrieval.count_accepted(self._list_model(), ranking, ranked, precision)

    def duplicates(
        self,
        texts: Texts,
        labelled: Source | Sequence[Source] | None = None,
        *,
        threshold: float | None = None,
    ) -> pl.DataFrame:
        """Return the pairs of one list that mean the same: `id_a`, `id_b`, `text_a`, `text_b`, `prediction`.

        That is a probability or, for a scorer that was fitted on a scale of similarity, on that scale.

        Args:
            texts: The list, perhaps with ids.
            labelled: One or more tables of pairs, by their texts or ids, with a `label` of 1 or 0. They teach
                this call alone.
            threshold: The lowest prediction that is listed. By default 0.5, or four fifths of the scale.
        """
        ranking = texts if isinstance(texts, Ranking) else to_ranking([], texts)
        tables = [] if labelled is None else [labelled_pairs(each, ranking) for each in listed(labelled)]
        return duplicates(self._state, ranking, pl.concat(tables) if tables else None, threshold)

    def numpyro_model(self, observed: bool = True) -> Callable[..., None]:
        """Return the fitted model's NumPyro function on its labelled rows. It needs no arguments.

        It is `partial(hierarchy, spec, data)`, so it also takes that function's `offset`. A model of your own
        is bound to its covariates too.

        Args:
            observed: If false, it draws the labels too, as `Predictive` needs.
        """
        from stsjax.model.hierarchy import hierarchy  # This imports NumPyro.

        design = (model := self._model()).design
        if model.own:
            return partial(model.own, observed)
        return partial(hierarchy, design.spec, design.data if observed else design.data.unlabelled())

    def to_arviz(self, predictive: bool = False, *, held_out: bool = False, log_prior: bool = False) -> Any:
        """Return the draws and the labels for the installed ArviZ. Graded labels are scaled to [0, 1].

        Args:
            predictive: Add `prior`, `prior_predictive`, `posterior_predictive` and `log_likelihood`.
            held_out: Keep each row's own label out of its predicted text effect, as `arviz.loo_pit` needs.
            log_prior: Add `log_prior` and `log_likelihood`, as `arviz.psense_summary` needs.
        """
        model, fit = self._model(), self.result_
        tree = to_tree(
            model.posterior,
            model.design.data,
            fit.labelled.names(),
            Groups(bool(self.log_likelihood), predictive, held_out, log_prior),
            rows=fit.labelled.row,
            own=model.own,
            seed=fit.settings.seed,
            about={"model": fit.settings.model_name, "prior": fit.prior.name, "likelihood": self.likelihood_},
        )
        return for_arviz(tree)

    def save(self, path: Location) -> None:
        """Write the model to one file, for `stsjax.load`. It holds numbers and level names, and no text."""
        if self._fit is None:
            raise InputError("There is no model to save yet. Call `fit` first.")
        storage.write(self._fit, _path(path))

    @property
    def result_(self) -> Fit:
        """The `Fit` that holds all that the scorer has learned. Its form may change between releases."""
        if self._fit is None:
            raise AttributeError("The scorer is not fitted yet. Call `fit` first.")
        return self._fit

    @property
    def levels_(self) -> list[str]:
        return self.result_.levels

    @property
    def label_range_(self) -> LabelRange:
        return self.result_.label_range

    @property
    def tasks_(self) -> list[str]:
        """The task that the scorer was given, or else those of its labels."""
        given = self.result_.settings.task
        return [given] if given else [task.name for task in self.result_.labelled.tasks]

    @property
    def likelihood_(self) -> str:
        """The name of the graded labels' likelihood, or "bernoulli" if all labels are for ranking."""
        fit = self.result_
        if fit.model is None:
            return choose_likelihood(fit.labelled, fit.resolved).name
        graded = [each.name for each in fit.model.design.spec.likelihoods if each.unit_scale]
        return graded[0] if graded else Bernoulli.name

    @property
    def prior_(self) -> Prior:
        """The prior with every number settled, as updates and the model's file keep it."""
        return self.result_.prior

    @property
    def posterior_(self) -> Any:
        """The draws and the labels, for ArviZ: the same as `to_arviz()`."""
        if self._fit is None or self._fit.model is None:
            raise AttributeError("The scorer has no posterior until `fit` has seen a label.")
        return self.to_arviz()

    def __repr__(self) -> str:
        labels = len(self._fit.queries or self._fit.labelled) if self._fit else 0
        settings = reading.settings_of(self._state)
        features = "+".join(settings.feature_names)
        return (
            f"<Scorer: {settings.model_name}, {settings.prior_value.name} prior, {features}, {labels} labels>"
        )

    def __str__(self) -> str:
        return f"{self!r}\n{self._fit.prior if self._fit else reading.settings_of(self._state).prior_value}"

    @property
    def _state(self) -> State:
        return self._fit or Settings(**self.keywords())

    def _list_model(self) -> Fit:
        """Return the fit that ranks lists. It is kept until the scorer's fit or its keywords change."""
        state, kept = self._state, self._for_lists
        source = state if isinstance(state, Fit) else state.keywords()
        if kept is None or kept[0] != source:
            kept = self._for_lists = source, retrieval.start(state)
        return kept[1]

    def _model(self) -> TreePosterior:
        if self._fit is None or self._fit.model is None:
            raise InputError("The scorer has no rows to model yet. Call `fit` on some with a label.")
        return self._fit.model

    def _with_sheet(self, table: Table, read_labels: bool = True) -> tuple[Fit, Sheet]:
        """Read a table. A scorer that has not been fitted gets a fit on no labels, for this table alone."""
        sheet = as_sheet(state := self._state, table, read_labels=read_labels)
        return state if isinstance(state, Fit) else training.prior_fit(state, sheet.pairs), sheet


def load(
    path: Location,
    *,
    features: Feature | Sequence[Feature] = (),
    encoder: Location | None = None,
    cross_encoder: Location | None = None,
    vectors: Location | None = None,
    parser: Location | None = None,
    judge: Judge | None = None,
    model: Callable | None = None,
    sampler: str | Kernel | None = None,
    device: str = "cpu",
) -> Scorer:
    """Read a model that `Scorer.save` wrote.

    Args:
        path: The model's file.
        features: The functions among the model's features, which a file never holds. Names are passed over.
        encoder, cross_encoder, vectors, parser: Where the model's own is now, if it has moved.
        judge: The model's judge with its address, which a file never holds.
        model: The function of a model of your own, of which a file holds only the name.
        sampler: The sampler for later updates, in place of the saved one. A file holds only the name of a
            user's kernel.
        device: "cpu" or "gpu", for the features and for updates.
    """
    fit = storage.read(_path(path))
    moved = {"encoder": encoder, "cross_encoder": cross_encoder, "vectors": vectors, "parser": parser}
    changes: dict[str, Any] = {name: location for name, location in moved.items() if location is not None}
    if any(not isinstance(each, str) for each in fit.settings.feature_values):
        changes["features"] = _with_functions(fit.settings, features, str(path))
    if sampler not in (None, fit.settings.sampler):
        changes |= {"sampler": sampler, **dict.fromkeys(TUNING)}
    if judge is not None:
        changes["judge"] = _with_address(fit.settings.judge, judge, str(path))
    if fit.settings.has_own_model != callable(model):
        raise InputError(
            f"{path} holds the built-in model {fit.settings.model!r}. Leave `model` out."
            if callable(model)
            else f"{path} was fitted with the function {fit.settings.model_name.partition(':')[2]}, and a "
            "model's file holds no code. Pass it again, in Python: stsjax.load(path, model=...)."
        )
    if model is not None:
        fit, changes["model"] = replace(fit, model=fit.model.with_function(model)), model  # type: ignore[union-attr]
    fit = replace(fit, settings=fit.settings.changed(device=device, **changes))
    storage.check_features(fit, _path(path))
    return Scorer.of(fit)


def _with_address(saved: Judge | None, given: Judge, source: str) -> Judge:
    """Return the given judge in the saved one's mode, if they are the same model."""
    if not isinstance(given, Judge):
        raise wrong_type("judge", given, "a stsjax.Judge")
    if saved is None or saved.model != given.model:
        own = f"the judge {saved.model!r}" if saved else "no judge"
        raise InputError(
            f"{source} was fitted with {own}, and knows nothing of {given.model!r}. Fit a new model."
        )
    return replace(given, probabilities=saved.probabilities)


def _with_functions(settings: Settings, features: Any, source: str) -> list[Feature]:
    """Return a saved model's features, with each function taken from `features` by its name."""
    given = {each.name: each for each in features_of(features) if not isinstance(each, str)}
    saved = settings.feature_values
    if absent := [each for each in saved if not isinstance(each, str) and each.name not in given]:
        raise absent[0].missing(source)
    return [each if isinstance(each, str) else given[each.name] for each in saved]


def _with_results(table: Table, results: pl.DataFrame) -> pl.DataFrame:
    table = _rows_of(table)
    kept = {name: f"{name} (own)" for name in sorted(own_results(table.columns) & set(results.columns))}
    if kept:
        notify(f"Your columns with the names of results are kept as: {', '.join(kept.values())}.")
    elif replaced := [name for name in results.columns if name in table.columns]:
        notify(f"The results replace the table's earlier ones: {', '.join(replaced)}.")
    return table.rename(kept).with_columns(results)


def _rows_of(table: Table, always_index: bool = False) -> pl.DataFrame:
    """Return the rows that results go beside: a sheet's pairs, or a DataFrame with its index as columns."""
    if isinstance(table, Sheet):
        return table.pairs.table
    return to_polars(table).hstack(index_columns(table, always_index))


def _unlabelled(sheet: Sheet) -> Pairs:
    return sheet.pairs.with_table(sheet.pairs.table.with_columns(label=pl.lit(None, pl.Float64)))


def _ranking(queries: Any, candidates: Texts | None) -> Ranking | None:
    """Return the queries with their list, or None if the caller has passed pairs."""
    if isinstance(queries, Ranking):
        return queries
    return None if candidates is None else to_ranking(queries, candidates)


def _table_of_texts(text_a: Any, text_b: Any) -> pl.DataFrame:
    sides = {"text_a": text_a, "text_b": text_b}
    for name, texts in sides.items():
        sides[name] = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]
        if hasattr(texts, "columns") or not all(isinstance(text, str) for text in sides[name]):
            raise wrong_type(name, texts, "a list of strings")
    if len(sides["text_a"]) != len(sides["text_b"]):
        raise InputError(
            f"The lists are compared pair by pair, and they have {len(sides['text_a'])} and "
            f"{len(sides['text_b'])} texts. Give them one length, or use `rank` to compare every text with "
            "every other."
        )
    return pl.DataFrame(sides, dict.fromkeys(sides, pl.String))


def _path(path: object) -> Path:
    return Path(checked("path", path, Location)).expanduser()
