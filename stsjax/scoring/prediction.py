"""This module predicts checked pairs, and gives the result columns in each question's own points."""

import jax
import numpy as np
import polars as pl

from stsjax.data.pairs import VERDICT, Pairs
from stsjax.data.points import stretch, to_points
from stsjax.errors import notify
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fit import Fit
from stsjax.fitting.predictive import USUAL_INTERVAL, Predictive, Summary
from stsjax.flags import Flag, describe
from stsjax.inference.devices import find_device
from stsjax.scoring import answers
from stsjax.scoring.inputs import Inputs
from stsjax.tasks import having

NUMBERS = Summary._fields
RANK = pl.col("prediction").rank("min", descending=True)  # It is taken over each list. Ties share a place.


def read(fit: Fit, pairs: Pairs) -> tuple[Pairs, Dataset]:
    """Return the pairs with the references that they are compared with, and their features under the fit."""
    inputs = Inputs.of_fit(fit)
    if inputs.verdict_range is None and inputs.has_verdicts(pairs.table):
        notify("The model was fitted without verdicts, so it ignores these. Fit or update it with them.")
    with jax.default_device(find_device(fit.settings.device)):
        pairs = inputs.with_best_references(pairs)
        return pairs, inputs.read(pairs)


def predict(fit: Fit, pairs: Pairs) -> tuple[Pairs, Predictive]:
    """Return the pairs as `read` does, and their predictive distribution.

    Labels among the pairs change no number. An answer with full marks can only clear another's flag.
    """
    pairs, dataset = read(fit, pairs)
    return pairs, fit.predict(answers.with_support(dataset, pairs.table, fit.label_range))


def model_columns(fit: Fit, pairs: Pairs) -> pl.DataFrame:
    """Return the columns that the fit's weights multiply."""
    _, dataset = read(fit, pairs)
    parts = []
    for task, rows in dataset.by_task():
        design = fit.model_of(task).design
        columns = pl.DataFrame(
            design.features(dataset[rows]), list(design.spec.features.labels), orient="row"
        )
        parts.append(columns.with_columns(pl.Series("(row)", rows)))
    if not parts:
        return pl.DataFrame(
            schema=dict.fromkeys(fit.model.design.spec.features.labels if fit.model else (), pl.Float64)
        )
    return pl.concat(parts, how="diagonal").sort("(row)").drop("(row)")


def in_points(fit: Fit, pairs: Pairs, predictive: Predictive, interval: float) -> pl.DataFrame:
    """Return the columns `NUMBERS` in each question's own points. They are null for an unread answer."""
    numbers = pairs.table.select("max_points").with_columns(**predictive.summary(interval)._asdict())
    return numbers.select(
        to_points(pl.col(name).fill_nan(None), fit.label_range).alias(name) for name in NUMBERS
    )


def verdicts(fit: Fit, dataset: Dataset) -> pl.Series:
    """Return the judge's verdicts in each question's own points, with null where there is none."""
    unit, scale = np.full(len(dataset), np.nan) if dataset.judged is None else dataset.judged, fit.label_range
    is_ranked = dataset.groups["task"].is_in(having("ranked")).to_numpy()
    points = np.where(is_ranked, unit, scale.low + unit * scale.spans(dataset.max_points))
    return pl.Series(VERDICT, points.round(4)).fill_nan(None)


def results(fit: Fit, pairs: Pairs, predictive: Predictive, interval: float = USUAL_INTERVAL) -> pl.DataFrame:
    """Return `prediction`, `lower`, `upper`, `review` and, if any row is ranked, `rank`."""
    found = in_points(fit, pairs, predictive, interval).with_columns(predictive.flags.words())
    return with_ranks(found.with_columns(list_keys(pairs)))


def list_keys(pairs: Pairs) -> pl.Series:
    """Return a number that the candidates of one list share, or null for a row that is not ranked."""
    key = pl.struct(*dict.fromkeys(["task", "group", *pairs.levels])).hash()
    return pairs.table.select(rank=pl.when(pl.Series(pairs.is_ranked)).then(key)).to_series()


def with_ranks(results: pl.DataFrame) -> pl.DataFrame:
    """Replace the column of `list_keys` by each row's rank in its list, or drop it if no row is ranked."""
    if not results["rank"].count():
        return results.drop("rank")
    return results.with_columns(rank=pl.when(pl.col("rank").is_not_null()).then(RANK.over("rank")))


def explained(fit: Fit, pairs: Pairs, predictive: Predictive) -> tuple[pl.DataFrame, list[dict[str, float]]]:
    """Return the pairs with their results and key points, and the parts that add up to each prediction."""
    scored, dataset = pairs.table.with_columns(results(fit, pairs, predictive)), predictive.dataset
    factors = scored.select(stretch(fit.label_range)).to_series()
    rules = np.where(dataset.verdicts.any(axis=1), dataset.evidence["reason"], "").tolist()
    found: list[dict[str, float]] = [{} for _ in range(len(dataset))]
    for task, rows in dataset.by_task():
        model = fit.model_of(task)
        clipped = model.design.tasks[task.name].likelihood.name == task.likelihood
        remainder = "clipping to the range" if clipped else "from the score to the expected grade"
        for row, parts in zip(rows.tolist(), model.contributions(dataset[rows]), strict=True):
            if (prediction := scored["prediction"][row]) is None:
                continue
            found[row] = {name: part * factors[row] for name, part in parts.items()}
            if not np.isclose(rest := prediction - sum(found[row].values()), 0):
                found[row][
                    "blank answer" if rules[row] == Flag.BLANK else describe(rules[row]) or remainder
                ] = rest
    matches = answers.found_and_missed(pairs.table, Inputs.of_fit(fit).sets, fit.prior)
    return scored if matches is None else scored.with_columns(matches), found
