"""This module fits a model on checked pairs, or teaches a fitted one more of them."""

from dataclasses import replace

import jax
import numpy as np
import polars as pl

from stsjax.config import Settings
from stsjax.data.label_range import UNIT, LabelRange
from stsjax.data.pairs import VERDICT, Pairs
from stsjax.data.points import from_points
from stsjax.errors import notify
from stsjax.fitting.choice import Labels, check_labels
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fit import Fit
from stsjax.fitting.labels import warn_if_uninformative
from stsjax.inference.devices import find_device
from stsjax.judge import client
from stsjax.scoring.inputs import Inputs


def fit(settings: Settings, pairs: Pairs, label_header: str = "label", like: Pairs | None = None) -> Fit:
    """Learn from the labelled pairs. They also decide what the settings leave open, unless `like` does."""
    like = pairs if like is None else like
    settings = _settled(settings, like)
    labelled = _labelled(
        settings, Inputs.of(settings).taking_verdicts(like.table, settings.stated_range), pairs
    )
    start = replace(empty_fit(settings, labelled), label_header=label_header)
    warn_if_uninformative(labelled)
    return _with_peers(start, pairs).refitted(labelled)


def prior_fit(settings: Settings, pairs: Pairs) -> Fit:
    """Return a fit for pairs like these that has learned nothing from them, not even from their texts."""
    return fit(settings, pairs.filter(np.zeros(len(pairs), bool)), like=pairs)


def update(old: Fit, pairs: Pairs) -> Fit:
    """Learn from the old fit's labels and these together.

    A row that was labelled before takes its new label.
    """
    if old.settings.label_range is None and pairs.label_range:  # The pairs have maximum points.
        known = old.label_range if len(old.labelled.graded()) else pairs.label_range
        old = replace(old, settings=old.settings.changed(label_range=known[:2]))
    inputs = Inputs.of_fit(old).taking_verdicts(pairs.table, old.settings.stated_range or old.label_range)
    more = _labelled(old.settings, inputs, pairs)
    labelled = old.labelled.updated(more, has_text=inputs.reads_text)
    if replaced := len(old.labelled) + len(more) - len(labelled):
        notify(f"{replaced} of these rows were labelled before. Their new labels replace the old ones.")
    warn_if_uninformative(labelled)
    return _with_peers(old, pairs).refitted(labelled)


def empty_fit(settings: Settings, like: Dataset) -> Fit:
    """Return a fit that has seen no label, for rows with the levels and the columns of `like`."""
    inputs = Inputs.of(settings)
    prior = settings.prior_value.resolved(inputs.pretrained())
    return Fit(settings, prior, inputs.fingerprints(), like.cleared(), settings.stated_range or UNIT)


def count_learned(fit: Fit, pairs: Pairs) -> int:
    """Count the labelled pairs that have the features and the label of a row that the fit has learned."""

    def rows(dataset: Dataset) -> list[bytes]:
        return [row.tobytes() for row in np.column_stack([dataset.columns.to_numpy(), dataset.label])]

    learned = set(rows(fit.labelled))
    return sum(row in learned for row in rows(_labelled(fit.resolved, Inputs.of_fit(fit), pairs)))


def check_likelihood(pairs: Pairs, label_range: LabelRange, settings: Settings) -> None:
    """Raise a `CellError` for the first graded label that the settings' likelihood cannot give."""
    graded = pl.when(pl.Series(~pairs.is_ranked)).then(from_points(pl.col("label"), label_range))
    label, max_points = pairs.table.select(graded.alias("label"), "max_points").to_numpy().T
    check_labels(Labels.of(label, max_points, label_range), settings.likelihood, settings.step)


def _settled(settings: Settings, pairs: Pairs) -> Settings:
    """Fill in what the pairs decide: the default features, the label range, the step and the judge's mode."""
    named = settings.with_default_features(pairs.table["task"].unique())
    label_range = settings.label_range or (pairs.label_range and pairs.label_range[:2])
    if not label_range and Inputs.of(named).has_verdicts(graded := pairs.table.filter(~pairs.is_ranked)):
        label_range = LabelRange.guess(pl.concat([graded["label"], graded[VERDICT]]).drop_nulls().to_numpy())
    return named.changed(
        judge=named.judge and client.settled(named.judge),
        label_range=label_range,
        step=settings.step or pairs.step,
    )


def _with_peers(fit: Fit, pairs: Pairs) -> Fit:
    """Add the answers among the pairs to the fit's peers, whether they have labels or not."""
    inputs = Inputs.of_fit(fit)
    if not (fit.prior.uses_peers and inputs.sets and pairs.is_answer.any()):
        return fit
    with jax.default_device(find_device(fit.settings.device)):
        return replace(fit, peers=fit.peers.with_answers(inputs.read_peers(pairs)))


def _labelled(settings: Settings, inputs: Inputs, pairs: Pairs) -> Dataset:
    """Compute the rows to learn from, with labels in points brought to the settings' range."""
    if label_range := settings.stated_range:
        pairs = pairs.with_table(pairs.table.with_columns(label=from_points(pl.col("label"), label_range)))
    with jax.default_device(find_device(settings.device)):
        return inputs.read_labelled(inputs.with_best_references(pairs))
