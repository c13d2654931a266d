"""Which likelihood `auto` chooses, and which labels a named one refuses."""

import numpy as np
import pytest

from stsjax import InputError
from stsjax.data.label_range import LabelRange
from stsjax.fitting.choice import Labels, choose
from stsjax.fitting.labels import are_narrow

FIVE, ONE = LabelRange(0.0, 5.0), LabelRange(0.0, 1.0)


def labels(values, label_range=FIVE, max_points=np.nan):
    max_points = np.broadcast_to(max_points, len(values))
    return Labels(
        np.array(values) / label_range.spans(max_points), label_range.spans(max_points), label_range
    )


@pytest.mark.parametrize(
    ("given", "step", "chosen"),
    [
        (labels([]), None, ("gaussian", None)),
        (labels([]), 0.5, ("gaussian", 0.5)),
        (labels([], ONE), 1, ("bernoulli", 1)),
        (labels([2, 3, 4, 3]), None, ("gaussian", None)),  # a few whole numbers do not prove whole steps
        (labels([2, 3, 4, 5] * 10), None, ("ordinal", 1)),
        (labels([2, 3.5, 4, 5] * 10), None, ("ordinal", 0.5)),
        (labels([2, 3.3, 4, 5] * 10), None, ("censored", None)),
        (labels([2, 3.3, 4, 4.9] * 10), None, ("gaussian", None)),
        (labels([0, 5, 5, 0] * 3), None, ("censored", None)),  # nor do a few at the ends prove pass/fail
        (labels([0, 5, 5, 0] * 10), None, ("bernoulli", None)),
        (labels([0, 1, 1, 0] * 3, ONE), None, ("bernoulli", None)),
        (labels([0] * 40, ONE), None, ("gaussian", None)),
        (labels([0, 5, 5]), 5, ("bernoulli", 5)),
        (labels([0, 5, 5, 0] * 10), 1, ("ordinal", 1)),
        (labels([2, 3, 5]), 0.5, ("ordinal", 0.5)),
        (labels([2, 3.25, 5]), 0.5, ("censored", 0.5)),
        (labels([2, 3, 4]), 0.01, ("gaussian", 0.01)),
        (labels([0, 1, 7], LabelRange(0.0, 100.0), [1, 1, 10]), 1, ("ordinal", 1)),
        (labels([0, 1] * 20, LabelRange(0.0, 100.0), 1), 1, ("ordinal", 1)),  # other questions have more
        (labels([0, 1] * 20, LabelRange(0.0, 100.0), 1), None, ("censored", None)),
        (labels([0, 5] * 20, FIVE._replace(bounded=False)), 1, ("gaussian", 1)),
        (labels([0, 5] * 3000), None, ("bernoulli", None)),
    ],
)
def test_auto_goes_by_the_labels_and_the_step(given, step, chosen):
    choice = choose(given, "auto", step)
    assert choice[:2] == chosen
    assert choice.reason or not len(given.unit)


def test_ordinal_takes_its_step_from_the_labels_if_it_has_none():
    assert choose(labels([2, 3.5]), "ordinal", None)[:2] == ("ordinal", 0.5)


@pytest.mark.parametrize(
    ("given", "name", "step", "message"),
    [
        (labels([2, 3.25]), "ordinal", 0.5, r"the label is 3\.25.* in steps of 0\.5"),
        (labels([2, 3.3]), "ordinal", None, "State it with --step"),
        (labels([5, 0, 4]), "bernoulli", None, "the label is 4.* 0 or 5"),
        (labels([2], FIVE._replace(bounded=False)), "censored", None, "--range LOW HIGH"),
    ],
)
def test_a_named_likelihood_refuses_what_it_cannot_give(given, name, step, message):
    with pytest.raises(InputError, match=message):
        choose(given, name, step)


@pytest.mark.parametrize(
    ("unit", "narrow"),
    [
        ([0.9, 1.0] * 30 + [0.7], True),
        ([0.0] * 31 + [0.2], True),
        ([0.5] * 18 + [0.0, 1.0], True),
        ([0.9, 1.0] * 4 + [0.2], False),
        ([0.0, 0.2, 0.4] * 10, False),
        ([1.0] * 4, False),
        ([1.0] * 19 + [0.0], False),
    ],
)
def test_a_few_other_labels_do_not_make_narrow_ones_broad(unit, narrow):
    assert are_narrow(np.array(unit)) == narrow
