import numpy as np
import pytest

from stsjax import InputError, Prior
from stsjax.model.prior import KEYS, PRIORS

PRETRAINED = {
    "mean": [0.5, 0.1],
    "spread": [[-3.0, -4.0], [0.5, 0.5]],
    "noise": [-2.0, 0.3],
    "amplitude": [-2.5, 0.3],
}


def test_a_number_that_is_set_replaces_the_pretrained_one_and_the_rest_stay():
    prior = Prior.named("shipped", noise=0.2, weight_spread=0.01).resolved({"sts": PRETRAINED})
    assert prior.pretrained["sts"] == PRETRAINED | {
        "noise": [np.log(0.2), 0.3],
        "spread": [[-3.0, np.log(0.01)], [0.5, 0.5]],
    }
    assert prior.resolved(prior.pretrained) == prior
    assert (prior.noise, prior.amplitude) == (0.2, PRIORS["weak"].amplitude)
    assert [key for key in KEYS if getattr(prior, key) is None] == ["max_scale"]


def test_a_prior_prints_its_numbers_and_how_to_make_it():
    prior = Prior.named("weak", noise_floor=0.05)
    assert repr(prior) == "Prior.named('weak', noise_floor=0.05)"
    assert ["noise_floor", "0.05"] in [line.split() for line in str(prior).splitlines()]


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("waek", {}, "Did you mean 'weak'"),
        ("weak", {"nois": 1}, "Did you mean 'noise'"),
        ("weak", {"max_scale": 1}, "needs prior=paper"),
        ("paper", {"noise": 1}, "no effect on the paper prior"),
        ("paper", {"max_scale": 0}, "above 0"),
        ("weak", {"noise": None}, "must be a number"),
        ("weak", {"noise": float("nan")}, "above 0"),
        ("weak", {"text_rank": 2.5}, "whole number"),
        ("weak", {"text_effect": "no"}, "True or False"),
    ],
)
def test_bad_numbers_are_refused(name, changes, message):
    with pytest.raises(InputError, match=message):
        Prior.named(name, **changes)
