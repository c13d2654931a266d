"""The terms of the model that lie outside the tree of weights. docs/model.md gives their equations.

They are all here, and all their numbers are in the `Prior`:

- `imputed_features` serves answers that have no single reference to be compared with.
- `rule_probabilities` mixes the verdicts of rules into the predictive distribution.
- `with_discrepancy` adds the error that the tree itself may have on rows unlike the labelled ones.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from jaxtyping import Bool, Float

from stsjax.data.label_range import LabelRange
from stsjax.fitting.dataset import QUESTION, ROUNDING, Dataset
from stsjax.flags import Flag
from stsjax.model.likelihoods import Score, Values
from stsjax.model.prior import PretrainedPrior, Prior

MIDDLE = 0.5  # This is the middle of the unit scale.


def imputed_features(
    standard: Float[np.ndarray, "pair column"], dataset: Dataset, pretrained: PretrainedPrior, prior: Prior
) -> Float[np.ndarray, "pair column"]:
    """Impute the standardised features of answers that have key points, or no reference at all.

    The pretrained weights were learned on answers beside one reference. So the prior states the expected
    score of any other answer directly:

        no reference:  bias + length_weight * length + typicality_weight * typicality
        key points:    1/2 + coverage_weight * (coverage - 1/2)

    The imputed features are the nearest ones to which the pretrained weights give that score. Labels then
    change the score as they do any other, through the weights and the text effect.
    """
    rows = np.flatnonzero(dataset.unreferenced | ~np.isnan(dataset.coverage))
    if not len(rows):
        return standard
    names, coverage = dataset.columns.columns, dataset.coverage[rows]
    bias, weights = pretrained["mean"][0], np.zeros(len(names))
    weights[[names.index(name) for name in pretrained["columns"]]] = pretrained["mean"][1:]
    own = {"length": prior.length_weight, "typicality": prior.typicality_weight}
    alone = bias + standard[rows] @ np.array([own.get(name, 0.0) for name in names])
    expected = np.where(np.isnan(coverage), alone, MIDDLE + prior.coverage_weight * (coverage - MIDDLE))
    imputed = standard.copy()
    imputed[rows] += np.outer(expected - bias - standard[rows] @ weights, weights / (weights @ weights))
    return imputed


def find_precedents(labelled: Dataset, label_range: LabelRange) -> Dataset:
    """Return the rows whose labels go against their rule's verdict, with the labels on the unit scale."""
    lowest, highest = labelled.verdicts.T
    unit = label_range.to_unit(labelled.label)
    against = np.where(highest > lowest, unit < 1, (lowest > highest) & (unit > 0))
    return replace(labelled, label=unit)[against & ~labelled.is_blank]


def rule_probabilities(
    dataset: Dataset, prior: Prior, precedents: Dataset | None = None
) -> Float[np.ndarray, "pair 2"]:
    """Return the probabilities that rules give each row's lowest and highest label, for `model.ends`.

    A precedent overrules the rule for the answers to its question that have the same flag. Those that have
    its features too, and so are taken for the same answer, lose the verdict. If the precedent got half marks
    or more, no answer with that flag loses its marks by rule any longer.
    """
    reasons = dataset.evidence["reason"]
    chances = reasons.replace_strict(prior.rule_chances, default=1.0, return_dtype=pl.Float64)
    probabilities = dataset.verdicts * chances.to_numpy()[:, None]
    if dataset.judged is not None:  # A verdict replaces each rule that has no proof, and tempers the others.
        kept = np.where(chances.to_numpy() < 1, 0.0, prior.judged_proof_chance)
        probabilities *= np.where(dataset.has_verdict, kept, 1.0)[:, None]
    if not precedents:
        return probabilities
    linked = _rule_keys(dataset, "new").join(_rule_keys(precedents, "old"), [QUESTION, "reason"])
    new, old = linked.select("new", "old").to_numpy().T
    features = dataset.columns[new].to_numpy(), precedents.columns[old].to_numpy()
    probabilities[new[precedents.label[old] >= MIDDLE], 0] = 0.0
    probabilities[new[np.isclose(*features, rtol=0, atol=ROUNDING, equal_nan=True).all(axis=1)]] = 0.0
    return probabilities


def with_discrepancy(
    score: Score,
    prior: Prior,
    unreferenced: Bool[np.ndarray, " pair"],
    unjudged: Bool[np.ndarray, " pair"],
    labels: int,
    extrapolation: float,
    novelty: Values | float,
) -> Score:
    """Add the model discrepancy (Kennedy and O'Hagan, 2001) to the scores of one node's rows.

    Args:
        score: The posterior of the scores under the tree and the text effect.
        prior: It holds the deviation of an answer with no reference, of which the weights say little.
        unreferenced: Which rows are such answers.
        unjudged: Which rows lack the verdict that the others have.
        labels: The number of the node's labels, with which that deviation fades.
        extrapolation: The deviation of a novel row if the labels are all alike, and else 0. Such labels were
            probably picked for their grade, so a score beyond an end is also drawn back towards that end.
        novelty: For each row, from 0 at a labelled row to 1 far from all of them.
    """
    variance = score.variance + unreferenced * prior.no_reference_deviation**2 / (1 + labels)
    variance = variance + unjudged * prior.no_verdict_deviation**2
    if not extrapolation:
        return score._replace(variance=variance)
    mean = score.mean + np.sqrt(novelty) * (np.clip(score.mean, 0.0, 1.0) - score.mean)
    return score._replace(mean=mean, variance=variance + novelty * extrapolation**2)


def _rule_keys(rows: Dataset, name: str) -> pl.DataFrame:
    """Return each row's index, question and flag. The two kinds of contradiction count as one flag."""
    reasons = rows.evidence["reason"].replace(Flag.YES_NO_DIFFERS.value, Flag.CONTRADICTS.value)
    return rows.groups.select(QUESTION).with_columns(reasons).with_row_index(name)
