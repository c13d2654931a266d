"""This module sets a judge's verdict, or a user's own feature, beside the score of the pretrained weights.

That score sums up what the local readers make of a pair before any label. It is a column of its own, so that
one weight can discount all of them at once. With the verdict v and that score m, both less their middle:

    score = weights · features + [has a verdict] · (verdict weight · v + readers' weight · m + bias)

So a row with no verdict keeps the score that it would have had with no judge.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit

from stsjax.errors import InputError
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.extra_terms import MIDDLE
from stsjax.model.likelihoods import Values
from stsjax.model.prior import PretrainedPrior, Prior
from stsjax.model.task_prior import HAS_VERDICT, READERS, VERDICT

Standard = Float[np.ndarray, "pair column"]


def added_columns(dataset: Dataset, pretrained: Iterable[PretrainedPrior | None], prior: Prior) -> list[str]:
    """Return the names of the columns that this module adds to a dataset's own."""
    known, own = [set(each["columns"]) for each in pretrained if each], dataset.columns.columns
    has_judge = dataset.judged is not None
    has_rival = has_judge or (prior.readers_scale > 0 and not set(own) <= set().union(*known))
    added = [READERS] * (bool(known) and has_rival) + [VERDICT, HAS_VERDICT] * has_judge
    if taken := set(added) & set(own):
        raise InputError(f"The feature {min(taken)!r} has the name of a built-in one. Rename it.")
    return added


def pretrained_score(standard: Standard, names: Sequence[str], pretrained: PretrainedPrior) -> Values:
    """Return the score of the pretrained weights less its middle, which for a logit is zero."""
    score = (
        pretrained["mean"][0]
        + standard[:, [names.index(name) for name in pretrained["columns"]]] @ pretrained["mean"][1:]
    )
    return score - MIDDLE * bool(pretrained["noise"])


def with_unread_imputed(standard: Standard, dataset: Dataset, pretrained: PretrainedPrior) -> Standard:
    """Give the rows that only the judge can read the most usual features that agree with its verdict."""
    if dataset.judged is None or not (rows := dataset.is_judged_alone).any():
        return standard
    names, imputed = dataset.columns.columns, standard.copy()
    known, weights = [names.index(name) for name in pretrained["columns"]], np.array(pretrained["mean"][1:])
    cells = np.ix_(rows, np.array(known))
    imputed[cells] = 0.0
    miss = dataset.judged[rows] - MIDDLE - pretrained_score(imputed[rows], names, pretrained)
    imputed[cells] = np.outer(miss, weights / (weights @ weights))
    return imputed


def columns_of(standard: Standard, dataset: Dataset, pretrained: PretrainedPrior | None) -> dict[str, Values]:
    """Return every column that `added_columns` may name, for the rows of one task."""
    readers = (
        pretrained_score(standard, dataset.columns.columns, pretrained)
        if pretrained
        else np.zeros(len(dataset))
    )
    if dataset.judged is None:
        return {READERS: readers}
    has_verdict = dataset.has_verdict * 1.0
    return {
        READERS: readers * has_verdict,
        VERDICT: np.nan_to_num(dataset.judged - MIDDLE),
        HAS_VERDICT: has_verdict,
    }


def disagree(readers: Values, dataset: Dataset, is_logit: bool, prior: Prior) -> Bool[np.ndarray, " pair"]:
    """Say where the verdict is far from `readers`, as it is for an answer that instructs the judge."""
    assert dataset.judged is not None
    share = expit(readers) if is_logit else np.clip(readers + MIDDLE, 0.0, 1.0)
    return (np.abs(dataset.judged - share) >= prior.disagreement) & ~dataset.is_left_to_judge
