import numpy as np
import pytest
from scipy.special import expit, softmax

from stsjax.features.reader import unit
from stsjax.model.prior import ListPrior
from stsjax.ranking.cover import cover
from stsjax.ranking.entries import NONE, Entries
from stsjax.ranking.steps import outcomes, steps_of

PRIOR = ListPrior()
RNG = np.random.default_rng(0)
CENTRES = RNG.normal(size=(6, 24))
ENTRY = np.array([*range(6), 0, 0, 1, 2, 2, 2, NONE])
VECTORS = unit(CENTRES[ENTRY] + RNG.normal(size=(len(ENTRY), 24))).astype(np.float32)
QUERIES = unit(CENTRES + RNG.normal(size=CENTRES.shape)).astype(np.float32)
LIST = Entries(VECTORS, ENTRY, np.ones(len(ENTRY)), PRIOR)


def test_affinities_follow_the_dense_gaussian_process():
    mean = VECTORS[ENTRY != NONE].sum(axis=0) / (len(ENTRY) - 1 + PRIOR.shrinkage)
    x, asked, own = unit(VECTORS - mean), unit(QUERIES - mean), ENTRY[:, None] == np.arange(6)

    def kernel(a, b):
        return np.exp(PRIOR.sharpness * (a @ b.T - 1)) - np.exp(-PRIOR.sharpness)

    effect = kernel(asked, x) @ np.linalg.inv(kernel(x, x) + PRIOR.noise * np.eye(len(x))) @ own
    expected = PRIOR.effect_weight * effect + PRIOR.centre_weight * asked @ unit(own.T @ x).T
    expected *= 1 + PRIOR.handicap / np.sqrt(own.sum(axis=0))
    for shortlist, row in zip(LIST.shortlists(QUERIES, 4), expected, strict=True):
        assert shortlist.entry.tolist() == np.argsort(-row)[:4].tolist()
        assert shortlist.affinity == pytest.approx(np.sort(row)[::-1][:4], abs=1e-4)


def test_a_query_that_is_left_out_counts_for_nothing():
    prior = ListPrior(shrinkage=1e12)  # the examples' mean is all that it still counts in
    whole, without = (
        Entries(VECTORS[rows], ENTRY[rows], np.ones(len(ENTRY))[rows], prior)
        for rows in (slice(None), np.arange(len(ENTRY)) != 9)
    )
    [left], [gone] = whole.shortlists(VECTORS[[9]], 6, [np.array([9])]), without.shortlists(VECTORS[[9]], 6)
    for ours, theirs in zip(left, gone, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-4)


def test_steps_that_weigh_only_the_lead_give_the_softmax():
    shortlists = LIST.shortlists(QUERIES, 6)
    steps = steps_of(shortlists, np.empty((6, PRIOR.contenders, 0)), [], PRIOR)
    yes = np.where(steps.is_last, 1, expit(steps.values[..., steps.names.index("lead")]))[:, 1:]
    reached = np.cumprod(np.column_stack([np.ones(6), 1 - yes[:, :-1]]), axis=1)
    assert reached * yes == pytest.approx(softmax([each.affinity for each in shortlists], axis=1), abs=1e-4)


def test_a_query_stops_at_its_first_right_entry_or_at_no_answer():
    steps = steps_of(LIST.shortlists(QUERIES[:3], 3), np.empty((3, PRIOR.contenders, 0)), [], PRIOR)
    right = np.array([[0, 1, 1], [0, 0, 0], [0, 0, 0]], bool)
    taken, yes = outcomes(steps, np.array([True, True, False]), right)
    assert [row[own].astype(int).tolist() for row, own in zip(yes, taken, strict=True)] == [
        [1, 0, 1],
        [1, 0, 0, 0],
        [0],
    ]


def test_suggestions_visit_each_doubtful_group_once_the_largest_first():
    group = np.repeat(np.arange(4), [3, 9, 6, 12])
    pool = unit(np.eye(8)[group] + 0.05 * np.random.default_rng(0).normal(size=(len(group), 8)))
    assert group[cover(pool, np.where(group == 3, 0.0, 1.0), 3)].tolist() == [1, 2, 0]
