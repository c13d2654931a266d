from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stsjax
from stsjax.errors import InputError, Notice
from stsjax.experiments.pretraining.lists import paraphrases
from stsjax.features import light
from stsjax.ranking.search import search_of
from stsjax.ranking.shortlist import NONE_OF_THESE, SOFTNESS, leads

FAQ, LABELLED, NEW = (
    pl.read_csv(Path(__file__).parents[1] / "faq" / f"{name}.csv") for name in ("faq", "labelled", "new")
)
QUERIES = NEW["query"].to_list()  # the last is off-topic


@pytest.fixture(scope="module")
def untaught():
    return stsjax.Scorer(features="light")


@pytest.fixture(scope="module")
def taught():
    return stsjax.Scorer(features="light").fit(LABELLED, FAQ)


def log_loss(scorer):
    ranked = scorer.rank(QUERIES, FAQ, top=20).join(NEW, on="query")
    right = ranked["candidate_id"].eq_missing(ranked["right entry"]).to_numpy()
    return -np.log(np.where(right, ranked["prediction"], 1 - ranked["prediction"])).sum()


def test_a_list_is_indexed_once_with_labels_or_without(taught, untaught):
    for scorer in (taught, untaught):
        scorer.rank(QUERIES[:1], FAQ)
        built = search_of.cache_info().misses
        scorer.rank(QUERIES[1:2], FAQ)
        assert search_of.cache_info().misses == built


def test_probabilities_hold_for_the_real_base_rate(taught):
    ranked = taught.rank(QUERIES, FAQ, top=20)
    assert ranked.height == 21 * 20
    assert ranked["prediction"].mean() == pytest.approx(1 / 20, abs=0.012)
    best = ranked.filter(rank=1)
    assert best["prediction"][-1] < 0.05
    assert best["review"][-1] == "no answer"
    assert best["review"][:-1].str.contains("no answer").sum() <= 1
    assert (best["candidate_id"] == NEW["right entry"]).sum() >= 18
    assert ranked["prediction"].is_between(ranked["lower"], ranked["upper"]).all()


def test_the_prior_alone_ranks_and_labels_improve_on_it(untaught, taught):
    best = untaught.rank(QUERIES, FAQ, top=1)
    assert (best["candidate_id"] == NEW["right entry"]).sum() >= 18
    assert best["prediction"][:-1].mean() > 0.5
    assert best["review"][-1] == "no answer"
    assert log_loss(taught) < log_loss(untaught)


def test_a_query_whose_entry_is_missing_has_no_likely_one(taught):
    assert taught.rank("need a new password", FAQ.filter(pl.col("id") != "password"))["prediction"][0] < 0.2


def test_labels_given_to_rank_count_for_that_call_alone(untaught, taught):
    before, queries = untaught.rank(QUERIES, FAQ), pl.concat([NEW.select("query"), LABELLED], how="diagonal")
    assert_frame_equal(untaught.rank(queries, FAQ)[: before.height], taught.rank(QUERIES, FAQ))
    assert_frame_equal(untaught.rank(QUERIES, FAQ), before, check_exact=True)
    with pytest.raises(InputError, match="no model to save"):
        untaught.save("unused")


def test_a_saved_model_ranks_alike_and_holds_no_text(taught, tmp_path):
    taught.save(path := tmp_path / "faq.model")
    assert_frame_equal(stsjax.load(path).rank(QUERIES, FAQ), taught.rank(QUERIES, FAQ), check_exact=True)
    assert b"password" not in path.read_bytes()


def test_an_update_adds_queries_and_replaces_a_corrected_label(taught):
    mistaken = LABELLED[:10].with_columns(pl.col("right entry").replace("password", "hours"))
    scorer = stsjax.Scorer(features="light").fit(mistaken, FAQ).update(LABELLED[[0, *range(10, 20)]], FAQ)
    assert repr(scorer) == repr(taught)
    ours, theirs = (each.rank(QUERIES, FAQ).sort("query", "candidate") for each in (scorer, taught))
    assert ours["prediction"].to_numpy() == pytest.approx(theirs["prediction"].to_numpy(), abs=0.03)


def test_input_order_decides_nothing(taught):
    twins = pl.concat([FAQ, FAQ[:1].with_columns(id=pl.lit("twin"))])
    forward, backward = taught.rank(QUERIES, twins, top=3), taught.rank(QUERIES[::-1], twins.reverse(), top=3)
    assert forward["query"].unique(maintain_order=True).to_list() == QUERIES
    assert forward[:3].select("candidate_id", "rank").rows()[:2] == [("password", 1), ("twin", 1)]
    assert forward["rank"][2] == 3
    assert_frame_equal(*(r.drop("query_id").sort("query", maintain_order=True) for r in (forward, backward)))


def test_a_query_gets_the_same_numbers_alone_and_for_any_top(taught):
    among = taught.rank(QUERIES, FAQ, top=100).filter(query=QUERIES[3])
    assert among["rank"].to_list() == list(range(1, 21))
    assert_frame_equal(taught.rank(QUERIES[3], FAQ, top=2).drop("query_id"), among[:2].drop("query_id"))


def test_the_entries_and_no_answer_share_all_the_probability(taught):
    ranked = taught.rank(
        QUERIES, pl.concat([FAQ, FAQ[:1].with_columns(id=pl.lit("twin"))]), 30, no_answer=True
    )
    totals = ranked.group_by("query").agg(pl.sum("prediction") + pl.first("no_answer"))
    assert totals["prediction"].to_numpy() == pytest.approx(1.0)


@pytest.fixture(scope="module")
def with_jargon():
    """Three labels in words that no entry has, and six of no answer."""
    jargon = ["my zorbo token expired", "zorbo token is locked", "need a fresh zorbo token"]
    strays = [
        f"is {thing} on sale in the cinema" for thing in ("popcorn", "beer", "ice", "wine", "candy", "tea")
    ]
    more = pl.DataFrame({"query": jargon + strays, "right entry": ["password"] * 3 + ["none"] * 6})
    return stsjax.Scorer(features="light").fit(pl.concat([LABELLED[:11], more]), FAQ)


def best_of(scorer, query, faq=FAQ, **options):
    return scorer.rank(query, faq, top=1, **options).row(0, named=True)


def test_an_entry_learns_its_queries_and_keeps_them_when_reworded_or_renamed(with_jargon, taught):
    reworded = FAQ.with_columns(pl.col("question").replace(FAQ["question"][0], "Help with signing in"))
    renumbered = FAQ.with_columns(pl.col("id").shift(1, fill_value=FAQ["id"][-1]))
    assert best_of(taught, "lost my zorbo token")["candidate_id"] != "password"
    for faq in (FAQ, reworded, renumbered, FAQ.drop("id")):
        best = best_of(with_jargon, "lost my zorbo token", faq)
        assert (best["candidate"], best["prediction"] > 0.5) == (faq["question"][0], True)


def test_none_is_learned_and_gives_way_to_a_new_entry(with_jargon, taught):
    query = "is chocolate on sale in the cinema"
    assert best_of(with_jargon, query, no_answer=True)["no_answer"] > 0.9
    longer = pl.concat(
        [FAQ, pl.DataFrame({"id": ["snacks"], "question": ["What is on sale in the cinema?"]})]
    )
    best = best_of(with_jargon, query, longer)
    assert (best["candidate_id"], best["prediction"] > 0.5) == ("snacks", True)


def test_wordings_share_an_id_and_their_columns_come_through(taught):
    faq = pl.concat([FAQ, pl.DataFrame({"id": ["refund"], "question": ["Zorbo voucher balance"]})])
    faq = faq.with_columns(URL=pl.when(pl.col("id").is_first_distinct()).then("/" + pl.col("id")))
    ranked = taught.rank("zorbo voucher", faq, top=30, keep=["url"])
    assert ranked["candidate_id"].sort().equals(FAQ["id"].sort())
    assert ranked.select("candidate", "URL").row(0) == ("When will I get my refund?", "/refund")


def test_an_answers_words_help_to_find_its_entry(untaught):
    faq = FAQ.with_columns(answer=pl.when(id="hours").then(pl.lit("Closed at Christmas and Easter.")))
    plain, helped = (
        untaught.rank("what about Easter", each, top=20).filter(candidate_id="hours") for each in (FAQ, faq)
    )
    assert helped["rank"].item() == 1
    assert helped["prediction"].item() > 2 * plain["prediction"].item()


def test_a_retired_entrys_labels_are_dropped_with_a_notice(taught):
    shorter = FAQ.filter(pl.col("id") != "password")
    with pytest.warns(Notice) as notices:
        updated = copy(taught).update(LABELLED[:2], shorter)
    assert "'password' is not the id" in str(notices[0].message)
    assert "Dropped 1 labels of entries that are no longer on the list" in str(notices[1].message)
    assert "19 labels" in repr(updated)


def test_the_threshold_rises_with_the_precision_and_decides_what_is_accepted(taught, untaught):
    assert untaught.threshold(0.8) == 0.8
    assert taught.threshold(0.6) <= taught.threshold(0.9) < taught.threshold(0.999)
    ranked = taught.rank(QUERIES, FAQ, top=2, precision=0.9)
    accepted = ranked.filter("accepted").join(NEW, "query")
    assert accepted["rank"].to_list() == [1] * accepted.height
    assert accepted["prediction"].min() >= taught.threshold(0.9)
    assert 10 < 0.9 * accepted.height <= (accepted["candidate_id"] == accepted["right entry"]).sum()


def test_suggestions_skip_labelled_queries_and_repeats(taught):
    pool = [*LABELLED["query"].str.to_uppercase(), "", "my refund", "My  refund", "where is my parcel"]
    with pytest.warns(Notice, match="Only 2 distinct"):
        chosen = taught.suggest(pool, 5, candidates=FAQ).sort("query")
    assert chosen.select("query", "right entry", "choice 1 id").rows() == [
        ("my refund", None, "refund"),
        ("where is my parcel", None, "track"),
    ]


def test_each_text_is_read_once(taught, monkeypatch):
    read, original = [], light.read
    monkeypatch.setattr(light, "read", lambda text, *rest: read.append(text) or original(text, *rest))
    entries, queries = [f"Shelf {number} holds tyres" for number in range(30)], ["shelf 7", "shelf 9"]
    for query in queries:
        taught.rank([query], entries)
    assert sorted(filter(None, read)) == sorted(entries + queries)


def test_pandas_goes_in_unchanged_and_whole_ids_keep_their_type(taught):
    faq = pd.DataFrame({"ID": [7, 8], "Text": ["How do I cancel an order?", "Can I pay by card?"]})
    before = faq.copy()
    ranked = taught.rank(pd.Series(["card payment"]), faq, top=1)
    assert ranked.row(0)[:4] == ("1", "card payment", 8, "Can I pay by card?")
    assert ranked.columns[4:] == ["prediction", "lower", "upper", "review", "rank"]
    pd.testing.assert_frame_equal(faq, before)


def test_odd_lists_get_finite_answers(taught):
    assert taught.rank([], FAQ).schema == taught.rank(["refund"], FAQ).schema
    ranked = taught.rank(["", "my refund", "my refund"], ["When will I get my refund?"])
    assert ranked["query_id"].to_list() == ["1", "2", "3"]
    assert ranked["review"][0].startswith("no answer")
    assert ranked["prediction"][1] == ranked["prediction"][2] > 0.5


def test_a_model_of_pairs_ranks_with_its_own_weights():
    entries = FAQ["question"].to_list()
    pairs = LABELLED[:4].join(FAQ, how="cross")
    pairs = pairs.select(text_a="query", text_b="question", label=pl.col("id") == pl.col("right entry"))
    scorer = stsjax.Scorer(task="asr", features="light").fit(pairs)
    ranked = scorer.rank(QUERIES[:1], entries)
    predicted = scorer.predict(ranked.select(text_a="query", text_b="candidate"))
    assert ranked["prediction"].to_numpy() == pytest.approx(predicted["prediction"].to_numpy())
    with pytest.raises(InputError, match="scores each pair on its own"):
        scorer.update(LABELLED, FAQ)


def test_a_model_of_lists_refuses_lone_pairs(taught):
    for method in (taught.predict, taught.suggest, taught.update):
        with pytest.raises(InputError, match="Use it with `rank`"):
            method(pl.DataFrame({"text_a": ["a"], "text_b": ["b"], "label": [1]}))


def test_labels_that_fit_no_candidate_get_a_notice():
    queries = LABELLED[:3].with_columns(pl.lit("battery").alias("right entry"))
    with pytest.warns(Notice, match="No labelled query has its right entry"):
        stsjax.Scorer(features="light").fit(queries, FAQ)


@pytest.mark.parametrize(
    ("queries", "candidates", "top", "message"),
    [
        (["a"], [], 1, "no candidates"),
        (["a"], ["b"], 0, "from 1 up"),
        (["a", None], ["b"], 1, "`queries`, row 2: None is not a string"),
        (["a"], {"id": "b"}, 1, "`candidates` is a dict"),
        (["a"], ["b", "c" * 20_001], 1, "`candidates`, row 2, column 'text': over 20,000"),
        (pl.DataFrame({"words": ["a"]}), ["b"], 1, 'call it "query"'),
        (pl.DataFrame({"query": ["a"], "label": ["c"]}), ["b"], 1, "row 1, column 'label': 'c' is not"),
    ],
)
def test_bad_lists_are_refused(untaught, queries, candidates, top, message):
    with pytest.raises(InputError, match=message):
        untaught.rank(queries, candidates, top)


def test_what_cannot_rank_or_learn_says_why():
    with pytest.raises(InputError, match="only the shipped prior"):
        stsjax.Scorer(features="light", prior="weak").rank(QUERIES, FAQ)
    with pytest.raises(InputError, match="no column 'bm25'"):
        stsjax.Scorer(features=["light", "bm25"], prior="weak").fit(LABELLED, FAQ)
    with pytest.raises(InputError, match="nothing to learn"):
        stsjax.Scorer(features="light").fit(QUERIES, FAQ)


def test_the_lead_is_the_log_odds_of_a_softmax_with_one_more_rival():
    # Three rivals level with "none of these" hold a quarter each: odds of 1 to 3.
    assert leads(np.full(3, NONE_OF_THESE)) == pytest.approx(SOFTNESS * np.log(1 / 3))
    assert leads(np.array([1.0])) == pytest.approx(1 - NONE_OF_THESE)


def test_a_paraphrase_task_has_one_right_entry_that_is_not_the_query_itself():
    rows = [("q1", "a", 5), ("q2", "a", 1), ("q3", "a", 4), ("q3", "b", 4), ("b", "a", 5), ("q4", "b", 3)]
    pairs = pl.DataFrame(rows, ["text_a", "text_b", "label"], orient="row")
    queries, candidates = paraphrases(pairs)
    assert (sorted(queries.rows()), candidates) == ([("q1", "a"), ("q4", "b")], ["a", "b"])
