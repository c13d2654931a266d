from concurrent.futures import ThreadPoolExecutor

import arviz
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from stsjax import InputError, Notice, Scorer
from stsjax.data.example import example
from stsjax.evaluation.metrics import rmse
from tests.scoring.conftest import simulate


def on_numbers(**options):
    return Scorer(**{"features": ["u", "v"], "prior": "paper", "label_range": (0, 1)} | options)


def attempts(scored):
    """The rows but for refusals, which a rule decides whatever the labels."""
    return scored.filter(~pl.col("review").str.contains("gives no answer"))


def width(scored):
    return scored["upper"] - scored["lower"]


def test_a_flat_prior_gives_the_classical_prediction_interval():
    # With noise uniform and the weights' prior flat, a new label is Student t with n - 3 - 1 degrees.
    table, new = simulate(["a"], 30).drop("domain"), pl.DataFrame({"u": [0.5, 0.9], "v": [0.5, 0.1]})
    x, x_new = (np.column_stack([np.ones(part.height), part["u"], part["v"]]) for part in (table, new))
    weights, squares = np.linalg.lstsq(x, table["label"].to_numpy())[:2]
    spread = np.sqrt(squares / 26 * (1 + np.diag(x_new @ np.linalg.solve(x.T @ x, x_new.T))))
    scored = on_numbers().fit(table).predict(new, interval=0.95)
    assert scored["prediction"].to_numpy() == pytest.approx(x_new @ weights, abs=0.1 * spread.min())
    assert width(scored).to_numpy() == pytest.approx(2 * stats.t.ppf(0.975, 26) * spread, rel=0.03)


def test_intervals_cover_new_labels(numeric):
    scored = numeric.predict(simulate(["news", "forum", "tweets"], 1000, seed=1))
    assert scored.select(pl.col("label").is_between("lower", "upper").mean()).item() == pytest.approx(
        0.9, abs=0.05
    )


def test_an_unseen_domain_draws_from_its_parent_and_says_so(numeric):
    rows = pl.DataFrame({"domain": ["news", "News ", "tweets", "faq"], "u": 0.8, "v": 0.5})
    news, respelt, tweets, faq = (
        numeric.predict(rows).with_columns(width=width(numeric.predict(rows))).to_dicts()
    )
    parent = numeric.posterior_.posterior["w_global"].mean(["chain", "draw"]).to_numpy() @ [1, 0.8, 0.5]
    assert respelt | {"domain": "news"} == news
    assert faq["prediction"] == pytest.approx(parent, abs=0.02)
    assert faq["width"] > 1.1 * max(news["width"], tweets["width"])
    assert "new domain" in faq["review"] and news["review"] == ""


def test_the_individual_model_has_no_parent_for_an_unseen_domain(numbers):
    scorer = on_numbers(model="individual").fit(numbers)
    assert scorer.posterior_.posterior["noise"].dims == ("chain", "draw", "domain")
    with pytest.raises(InputError, match=r"'faq'.*adaptive"):
        scorer.predict(numbers.with_columns(domain=pl.lit("faq")))


def test_arviz_summarises_the_posterior_by_name(numeric):
    summary = arviz.summary(numeric.posterior_, round_to=4)
    assert summary.loc["w_domain[u, tweets]", "mean"] == pytest.approx(0.5, abs=0.06)
    assert summary.loc["noise", "mean"] == pytest.approx(0.05, abs=0.01)


def test_rows_and_columns_pass_through_from_polars_and_pandas(numeric, numbers):
    table = numbers.reverse().with_columns(note=pl.lit(" kept "))
    scored = numeric.predict(table)
    assert scored.columns == [*table.columns, "prediction", "lower", "upper", "review"]
    assert_frame_equal(scored.select(table.columns), table)
    assert_frame_equal(numeric.predict(pd.DataFrame(table.to_dict(as_series=False))), scored)
    assert numeric.predict(table.clear()).columns == scored.columns
    with pytest.warns(Notice, match="replace"):
        assert_frame_equal(numeric.predict(scored), scored)


def test_the_seed_decides_the_numbers(numeric, numbers):
    assert_frame_equal(on_numbers().fit(numbers).predict(numbers), numeric.predict(numbers))
    assert not on_numbers(seed=1).fit(numbers).predict(numbers).equals(numeric.predict(numbers))


def test_an_update_is_a_fit_on_all_the_rows(numeric, numbers):
    twice = on_numbers().fit(numbers[::2]).update(numbers[1::2])
    assert_frame_equal(twice.predict(numbers), numeric.predict(numbers), abs_tol=3e-3)


def test_a_corrected_label_replaces_the_old_one(numeric, numbers):
    wrong = numbers.with_columns(label=pl.when(pl.int_range(120) < 10).then(0.0).otherwise("label"))
    with pytest.warns(Notice, match="10 of these rows"):
        mended = on_numbers().fit(wrong).update(numbers.head(10))
    assert_frame_equal(mended.predict(numbers), numeric.predict(numbers), abs_tol=3e-3)


def test_threads_predict_what_one_does(grader, answers):
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(grader.predict, answers.iter_slices(6)))
    assert_frame_equal(pl.concat(parts), grader.predict(answers), abs_tol=1e-9)


@pytest.mark.filterwarnings("ignore::stsjax.Notice")
def test_labels_adapt_the_grades_to_a_strict_grader_and_they_stay_in_range(answers):
    answers = answers.with_columns((pl.col("label", "truth") - 2).clip(0))
    grader = Scorer(task="sas", features="light", label_range=(0, 5)).fit(answers)
    scored = grader.predict(answers).filter(pl.col("label").is_null())
    untaught = Scorer(task="sas", features="light", label_range=(0, 5)).predict(answers[1::2])
    assert rmse(*scored.select("truth", "prediction").to_numpy().T) < 0.7 * rmse(
        *untaught.select("truth", "prediction").to_numpy().T
    )
    assert scored["lower"].min() >= 0 and scored["upper"].max() <= 5
    assert grader.posterior_.posterior.sizes["question"] == 4


def test_the_opposite_never_gets_confident_full_marks(grader):
    reference = "A stack is last in, first out"
    texts = [reference, "A stack is not last in, first out", "A stack is first in, first out", " "]
    same, *wrong, blank = grader.predict(pl.DataFrame({"text_a": reference, "text_b": texts})).to_dicts()
    for row in wrong:
        assert row["review"].count(";") > same["review"].count(";")
        assert row["lower"] < 4.5
    assert blank["prediction"] == 0


def test_texts_with_no_content_get_finite_scores_and_a_flag():
    odd = pl.DataFrame({"text_a": ["", "the of", "???"], "text_b": ["a cat", "and", "zxqv"]})
    table = pl.concat([odd, example().select("text_a", "text_b").head(10)])
    scored = Scorer(features="light", label_range=(0, 5)).predict(table)
    assert np.isfinite(scored.select("prediction", "lower", "upper").to_numpy()).all()
    assert scored["review"].str.contains("empty|no content").to_list() == [True] * 3 + [False] * 10


def test_labels_that_contradict_the_prior_win():
    pairs = example().filter(task="sts").drop("domain").sample(fraction=1, shuffle=True, seed=0)
    reversed_ = pairs.with_columns(label=5 - pl.col("label"))
    scorer = Scorer(features="light", label_range=(0, 5))
    assert np.corrcoef(scorer.predict(pairs)["prediction"], pairs["label"])[0, 1] > 0.3
    scored = scorer.fit(reversed_.head(80)).predict(reversed_.tail(40))
    assert np.corrcoef(scored["prediction"], scored["label"])[0, 1] > 0.3


def test_grading_with_no_labels_warns(answers):
    with pytest.warns(Notice, match="no labels"):
        scored = Scorer(task="sas", features="light", label_range=(0, 5)).predict(answers)
    assert width(attempts(scored)).min() > 1


@pytest.mark.parametrize(("count", "cause"), [(48, "All 24 sas labels are 5"), (1, "only one")])
def test_grades_that_say_almost_nothing_leave_doubt(answers, count, cause):
    fives = answers.with_columns(label=pl.col("label") * 0 + 5)
    with pytest.warns(Notice, match=cause):
        scorer = Scorer(task="sas", features="light", label_range=(0, 5)).fit(fives.head(count))
    assert width(attempts(scorer.predict(answers))).min() > 0.1
    off_topic = scorer.predict(answers.head(1).with_columns(text_b=pl.lit("My dog ate a pizza yesterday.")))
    assert off_topic["lower"][0] < 4.5 and off_topic["review"][0]


def test_ranking_labels_that_are_all_one_leave_doubt():
    pairs = example().filter(task="asr").drop("domain")
    with pytest.warns(Notice, match="asr labels are 1"):
        scored = Scorer(features="light").fit(pairs.filter(label=1)).predict(pairs)
    assert scored["prediction"].is_between(0, 1, closed="none").all() and width(scored).min() > 0
    assert scored.group_by("group").agg(pl.col("rank").get(pl.col("prediction").arg_max()))["rank"].max() == 1


@pytest.mark.filterwarnings("ignore::stsjax.Notice")
@pytest.mark.parametrize("label", [pl.lit(1.0), pl.col("u")])
def test_the_papers_prior_refuses_an_improper_posterior(numbers, label):
    with pytest.raises(InputError, match="no proper posterior"):
        on_numbers().fit(numbers.with_columns(label=label))


def test_the_shipped_prior_names_the_columns_that_it_does_not_know(numbers):
    with (
        pytest.warns(Notice, match=r"does not know.*u, v"),
        pytest.raises(InputError, match="No row has a label"),
    ):
        on_numbers(prior="shipped").fit(numbers.drop("label"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "adaptiv"}, "Did you mean 'adaptive'"),
        ({"model": "robust", "sampler": "gibbs"}, "mixed_hmc"),
        ({"label_range": (5, 0)}, "lowest first"),
        ({"label_range": (0, 0.5)}, r"row \d+, column 'label'.* outside the range"),
        ({"features": ["u", "w"]}, "Unknown feature set or column of the table: 'w'"),
        ({"features": ["u", "domain"]}, "Row 1: the feature 'domain'"),
        ({"features": ["label"]}, "feature of itself"),
        ({"levels": ["course"]}, "course"),
    ],
)
def test_bad_settings_name_their_mend(numbers, options, message):
    with pytest.raises(InputError, match=message):
        on_numbers(**options).fit(numbers)
