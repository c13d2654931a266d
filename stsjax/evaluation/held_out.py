"""This module evaluates a model on labels that it has not seen, by cross-validation unless it is fitted."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Bool, Int

from stsjax import progress
from stsjax.data import splits
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import Pairs
from stsjax.errors import InputError, notify
from stsjax.evaluation.fairness import by_group
from stsjax.evaluation.judge import compare_judge
from stsjax.evaluation.pairs import measure
from stsjax.fitting.fit import Fit
from stsjax.ranking import retrieval
from stsjax.scoring import prediction, reading, training
from stsjax.scoring.digests import of_texts
from stsjax.scoring.reading import State
from stsjax.sheets.ranking import Ranking
from stsjax.sheets.sheet import Sheet
from stsjax.sheets.students import members
from stsjax.sheets.uploads import unread


def cross_validate(
    fold: Int[np.ndarray, " row"], judge: Callable[[Bool[np.ndarray, " row"]], pl.DataFrame]
) -> pl.DataFrame:
    """Stack what `judge` returns for the mask of each fold's rows, having learned from the other rows."""
    judged = []
    with progress.bar("Cross-validating", fold.max() + 1, unit=" folds") as bar:
        for number in range(fold.max() + 1):
            judged.append(judge(fold == number))
            bar.update()
    return pl.concat(judged, how="diagonal")


def evaluate_pairs(
    state: State, sheet: Sheet, by: str | None, step: float | None, interval: float
) -> dict[str, Any]:
    """Return the metrics under `tasks`, with the `range`, the `interval` and the number of `folds`."""
    is_measured = sheet.pairs.is_labelled & unread(sheet.pairs.table).is_null().to_numpy()
    if not len(pairs := sheet.pairs.filter(is_measured)):
        raise InputError(
            f"{sheet.first.table.source} has no labels to measure against. "
            'Name their column with --column label="HEADER", or pass them with --labels.'
        )
    people = None if by is None else members(sheet.whole, by).filter(is_measured)

    def scored(fit: Fit, rows: Pairs) -> pl.DataFrame:
        read, predictive = prediction.predict(fit, rows)
        verdicts = prediction.verdicts(fit, predictive.dataset)
        return rows.table.with_columns(prediction.results(fit, read, predictive, interval)).with_columns(
            verdicts
        )

    if isinstance(state, Fit):
        reading.check_labels(state, sheet, scale := state.label_range, to_learn=False)
        table, folds = scored(state, pairs), None
        if learned := training.count_learned(state, pairs):
            notify(
                f"The model has learned from {learned:,} of these {len(pairs):,} rows, which flatters it. "
                "Use other rows, or leave --model out to cross-validate."
            )
    else:
        scale = sheet.label_range or LabelRange.guess(pairs.table["label"].to_numpy()[~pairs.is_ranked])
        reading.check_labels(state, sheet, scale, to_learn=True)
        settings, fold = state.changed(label_range=scale), splits.folds(pairs.table, pairs.levels, state.seed)
        table = cross_validate(
            fold, lambda own: scored(training.fit(settings, pairs.filter(~own)), pairs.filter(own))
        )
        table, folds = table[np.argsort(np.argsort(fold, kind="stable"))], int(fold.max()) + 1
    tasks = measure(table, pairs.levels, scale, step, interval)
    for task, own in compare_judge(table, pairs.levels, scale, step).items():
        tasks[task]["judge"] = own
    for task, groups in ({} if people is None else by_group(table, people, scale)).items():
        tasks[task]["groups"] = groups
    return {"range": list(scale[:2]), "interval": interval, "folds": folds, "tasks": tasks}


def judge_queries(state: State, ranking: Ranking) -> pl.DataFrame:
    """Return how each labelled query fares, as `lists.measure` takes it. A query's repeats share a fold."""
    ranking.check_unknown(may_be_retired=isinstance(state, Fit))
    queries, start = ranking.queries.drop_nulls("right"), retrieval.start(state)
    if queries.is_empty():
        raise InputError(
            f"{ranking.asked.source} has no labels to measure against. Add a column `right entry`, "
            "or pass them with --labels."
        )
    if isinstance(state, Fit):
        return retrieval.judged(start, ranking)
    distinct, number = np.unique(of_texts(queries["text"]), return_inverse=True)
    if len(distinct) < splits.FOLDS:
        raise InputError(
            f"Cross-validation needs {splits.FOLDS} labelled queries, and there are {len(distinct)}. Label "
            "more."
        )

    def judge(own: np.ndarray) -> pl.DataFrame:
        fit = retrieval.learn(start, ranking.with_queries(queries.filter(~own)))
        return retrieval.judged(fit, ranking.with_queries(queries.filter(own)))

    return cross_validate(
        np.random.default_rng(state.seed % 2**32).permutation(len(distinct))[number] % splits.FOLDS, judge
    )


def entry_names(ranking: Ranking) -> dict[int, str]:
    """Return each entry's id or, in a list with none, its text, by the digest of its wording."""
    shown = ranking.candidates["id" if ranking.has_ids else "text"].cast(pl.String)
    return dict(zip(of_texts(ranking.candidates["text"]).tolist(), shown, strict=True))
