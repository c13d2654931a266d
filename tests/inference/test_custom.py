"""A user's kernel may reparametrise the model, and may add nothing to it."""

import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.handlers import reparam
from numpyro.infer import NUTS
from numpyro.infer.reparam import LocScaleReparam

from stsjax.errors import InputError
from tests.inference import cases


def draws_of(change):
    """A short chain of NUTS on the model as `change` leaves it."""

    def kernel(model):
        return NUTS(change(model), max_tree_depth=2)

    settings = {"name": "custom:own", "chains": 1, "warmup": 0, "draws": 10, "kernel": kernel}
    return cases.posterior_of(*cases.labelled("depth 2"), **settings).draws


def non_centred(model):
    return reparam(model, {"w_task": LocScaleReparam(0)})


def test_case_66_a_term_that_a_kernel_adds_is_refused():
    with pytest.raises(InputError, match=r"adds a term to the model.*Predictions would ignore it"):
        draws_of(lambda model: lambda: model(offset=numpyro.sample("shift", dist.Normal())))


def test_case_66_a_site_that_a_kernel_adds_is_refused_even_beside_a_reparametrisation():
    def extended(model):
        return lambda: (numpyro.sample("noise_extra", dist.Normal()), non_centred(model)())

    with pytest.raises(InputError, match="adds the site 'noise_extra'"):
        draws_of(extended)


def test_a_reparametrised_site_is_kept_under_its_own_name():
    draws = draws_of(non_centred)
    assert list(draws) == list(cases.labelled("depth 2")[0].sites)
    assert draws["w_task"].shape == (1, 10, 2, 2)
