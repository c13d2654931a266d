"""The dense Gaussian and the sampled posterior are two routes to one model, so each judges the other."""

import numpy as np
import polars as pl
import pytest

from stsjax import Notice, Scorer
from stsjax.fitting.joint import Joint
from stsjax.scoring import insight


def test_predictions_match_conditioning_the_dense_gaussian(grader, answers):
    fitted = insight.fitted(grader)
    new = answers.filter(pl.col("label").is_null())
    examples, known = grader._read(grader._pairs(new, []), [])[0], len(fitted.labelled)
    joint, means, variances = Joint(fitted.predictor, fitted.labelled + examples), [], []
    for draw in range(0, 4000, 20):
        mean, covariance, noise = joint.given(slice(draw, draw + 1))
        total = covariance + np.diag(noise)
        gain = np.linalg.solve(total[:known, :known], total[:known, known:]).T
        means.append(mean[known:] + gain @ (fitted.labelled.label / 5 - mean[:known]))
        variances.append(np.diag(total[known:, known:] - gain @ total[:known, known:]))
    mean, sd = 5 * np.mean(means, axis=0), 5 * np.sqrt(np.mean(variances, axis=0) + np.var(means, axis=0))
    scored = grader.predict(new)
    assert scored["prediction"].to_numpy() == pytest.approx(mean.clip(0, 5), abs=0.05)
    assert scored["lower"].to_numpy() == pytest.approx((mean - 1.645 * sd).clip(0, 5), abs=0.1)


def test_leave_one_out_matches_refitting(grader, answers):
    graded = answers.drop_nulls("label")
    left_out = insight.leave_one_out(grader)
    for row in (0, 7, 14):
        others = graded.filter(pl.int_range(pl.len()) != row)
        refit = Scorer(task="sas", features="light", label_range=(0, 5)).fit(others).predict(graded[row])
        assert left_out["prediction"][row] == pytest.approx(refit["prediction"][0], abs=0.1)
        assert left_out["lower"][row] == pytest.approx(refit["lower"][0], abs=0.2)


def test_suggestions_go_where_the_model_knows_least(numeric, numbers):
    pool = pl.concat([numbers.head(40), numbers.head(40).with_columns(domain=pl.lit("faq"))])
    pool = pool.with_columns(pl.col("u") + 0.001).drop("label")
    assert numeric.suggest(pool, n=2)["domain"].to_list() == ["faq", "faq"]


def test_suggestions_are_unlabelled_and_distinct(grader, answers):
    with pytest.warns(Notice, match="Only 24 distinct"):
        chosen = grader.suggest(pl.concat([answers, answers.with_columns(label=None)]), n=100)
    assert chosen["label"].is_null().all()
    assert sorted(chosen["text_b"]) == sorted(answers.filter(pl.col("label").is_null())["text_b"])
