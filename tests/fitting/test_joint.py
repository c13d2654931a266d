"""The dense Gaussian and the sampled posterior are two routes to one model, so each judges the other."""

from functools import partial

import numpy as np
import polars as pl
import pytest

from stsjax import Notice, Scorer
from stsjax.evaluation.metrics import rmse
from stsjax.fitting.joint import JointModel
from stsjax.scoring import prediction


def test_predictions_match_conditioning_the_dense_gaussian(answers):
    grader = Scorer(task="sas", features="light", label_range=(0, 5), likelihood="gaussian").fit(answers)
    fitted = grader.result_
    new = answers.filter(pl.col("label").is_null())
    _, examples = prediction.read(fitted, grader.read(new).pairs)
    has_no_verdict = ~examples.verdicts.any(axis=1)
    new, examples, known = new.filter(has_no_verdict), examples[has_no_verdict], len(fitted.labelled)
    joint, means, variances = JointModel(fitted.model, fitted.labelled + examples), [], []
    for draw in range(0, 4000, 20):
        mean, covariance, noise, _ = joint.given(slice(draw, draw + 1))
        total = covariance + np.diag(noise**2)
        gain = np.linalg.solve(total[:known, :known], total[:known, known:]).T
        means.append(mean[known:] + gain @ (fitted.labelled.label / 5 - mean[:known]))
        variances.append(np.diag(total[known:, known:] - gain @ total[:known, known:]))
    mean, sd = 5 * np.mean(means, axis=0), 5 * np.sqrt(np.mean(variances, axis=0) + np.var(means, axis=0))
    scored = grader.predict(new)
    assert scored["prediction"].to_numpy() == pytest.approx(mean.clip(0, 5), abs=0.05)
    assert scored["lower"].to_numpy() == pytest.approx((mean - 1.645 * sd).clip(0, 5), abs=0.1)


def test_leave_one_out_matches_refitting(answers):
    """Row 0 is an outlier, whose weighted draws vary by 0.08 points between seeds. So seeds are averaged."""
    scorer = partial(Scorer, task="sas", features="light", label_range=(0, 5))
    left_out = pl.concat(
        [scorer(seed=seed).fit(answers).leave_one_out().with_row_index() for seed in range(16)]
    )
    for row in (0, 7, 14):
        place = answers["label"].is_not_null().arg_true()[row]
        others = answers.with_columns(label=pl.when(pl.int_range(pl.len()) != place).then("label"))
        refit, found = scorer().fit(others).predict(others[place]), left_out.filter(index=row).mean()
        for column, bound in {"prediction": 0.1, "lower": 0.2, "upper": 0.2}.items():
            assert found[column][0] == pytest.approx(refit[column][0], abs=bound)


@pytest.mark.parametrize("respell", [pl.col("text_b"), pl.col("text_b").str.to_uppercase() + " "])
def test_repeats_leave_together(answers, respell):
    five = answers.drop_nulls("label").head(5)
    repeated = pl.concat([five, *[five.with_columns(text_b=respell)] * 3])
    scorer = Scorer(task="sas", features="light", label_range=(0, 5))
    once, again = (scorer.fit(rows).leave_one_out() for rows in (five, repeated))
    errors = [rmse(*left_out.select("label", "prediction").to_numpy().T) for left_out in (once, again)]
    assert errors[1] > 0.8 * errors[0]
    others = repeated.with_columns(label=pl.when(pl.int_range(20) % 5 != 2).then("label"))
    assert again["prediction"][2] == pytest.approx(
        scorer.fit(others).predict(five[2])["prediction"][0], abs=0.2
    )


def test_suggestions_go_where_the_model_knows_least(numeric, numbers):
    pool = pl.concat([numbers.head(40), numbers.head(40).with_columns(domain=pl.lit("faq"))])
    pool = pool.with_columns(pl.col("u") + 0.001).drop("label")
    assert numeric.suggest(pool, n=8).filter(~pl.col("check"))["domain"].to_list() == ["faq", "faq"]


def test_suggestions_are_unlabelled_and_distinct(grader, answers):
    with pytest.warns(Notice, match="Only 24 distinct"):
        chosen = grader.suggest(pl.concat([answers, answers.with_columns(label=None)]), n=100)
    assert chosen["label"].is_null().all()
    assert sorted(chosen["text_b"]) == sorted(answers.filter(pl.col("label").is_null())["text_b"])
