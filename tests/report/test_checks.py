import numpy as np
import polars as pl
import pytest

from stsjax.report.checks import check_tasks
from stsjax.report.convergence import tally, warning
from stsjax.report.figures import Curve, Look, draw_curves


@pytest.mark.parametrize(("task", "top", "quantiles"), [("asr", 1, None), ("sas", 5, [0.0, 5, 5, 5])])
def test_probabilities_get_a_reliability_diagram_with_its_error(task, top, quantiles):
    held_out = pl.DataFrame({"task": task, "label": [0.0, top], "prediction": 0.75 * top})
    held_out = held_out.with_columns(quantiles=pl.Series([quantiles] * 2, dtype=pl.Array(pl.Float32, 4)))
    [check] = check_tasks(held_out)
    assert f"share of labels that are {top}" in check.plots[1].picture.description
    assert check.plots[1].advice.endswith("is 0.250.")


def test_long_names_that_differ_only_in_the_middle_stay_apart_in_a_legend():
    names = [
        f"likelihood=censored prior.noise_floor={floor} sampler.draws=2000 seed=1" for floor in (0.1, 0.2)
    ]
    curves = [Curve(name, Look("red"), np.arange(2), np.arange(2)) for name in names]
    svg = draw_curves("name", "Title", curves, "Size", {}).svg.decode()
    assert all(word in svg for name in names for word in name.split())


@pytest.mark.parametrize(("divergences", "advice"), [(3, "target_accept"), (None, "more draws")])
def test_the_advice_after_a_failed_fit_follows_its_cause(divergences, advice):
    fit = {"model": "adaptive", "train_size": 20, "max_rhat": 1.2, "min_ess_bulk": 50.0}
    assert advice in warning(tally(pl.DataFrame([fit | {"divergences": divergences}])))
