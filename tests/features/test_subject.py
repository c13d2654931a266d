"""Off-topic and negated queries in an entry's words. The texts are model-written."""

from pathlib import Path

import polars as pl
import pytest

import stsjax
from stsjax.text.encoder import load_encoder
from stsjax.text.encoders.checkpoint import DEFAULT_ENCODER
from tests.text.downloads import downloaded

LIBRARY = [
    "How do I renew a library book?",
    "What is the fine for a late return?",
    "Can I donate books?",
    "How do I reset my PIN?",
    "When is the library open?",
    "How do I connect to the wifi?",
]
HOTEL = [
    "Can I bring my dog?",
    "What time is breakfast served?",
    "How do I cancel my reservation?",
    "Is there a charge for parking?",
    "Where can I store my luggage?",
    "How do I order room service?",
]
# Each list, its off-topic queries, and real ones with the row of their entry.
CASES = {
    "library": (
        LIBRARY,
        ["how do I renew my passport", "what is the fine for speeding", "can I donate blood"],
        {"can I keep my book for longer": 0, "can I donate boks": 2, "how do I reset my PIN at home": 3},
    ),
    "hotel": (
        HOTEL,
        [
            "how do I cancel my mortgage",
            "is there a charge for shoplifting",
            "where can I store my passwords",
            "how do I order a birth certificate",
            "what time is the subpoena served",
        ],
        {"can I bring my puppy": 0, "how do I cancel my booking": 2, "where can I leave my bags": 4},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_an_off_topic_query_is_flagged_and_a_real_one_is_found(name):
    entries, off_topic, real = CASES[name]
    downloaded(load_encoder, DEFAULT_ENCODER)
    best = stsjax.Scorer().rank([*off_topic, *real], entries, top=1, precision=0.5)
    strays, found = best[: len(off_topic)], best[len(off_topic) :]
    assert strays["review"].str.contains("other subject").all()
    assert not strays["accepted"].any()
    assert found["candidate"].to_list() == [entries[row] for row in real.values()]
    assert not found["review"].str.contains("other subject").any()


@pytest.mark.parametrize("name", CASES)
def test_the_light_features_flag_them_too(name):
    entries, off_topic, _ = CASES[name]
    best = stsjax.Scorer(features="light").rank(off_topic, entries, top=1)
    assert best["review"].str.contains("other subject").all()


def negated(name):
    folder = Path(__file__).parents[1] / "faq" / "negated"
    return pl.read_csv(folder / f"{name}-queries.csv"), pl.read_csv(folder / f"{name}.csv")


@pytest.mark.parametrize(
    ("name", "features"), [("shop", "light"), ("shop", "encoder"), ("campus", "encoder")]
)
def test_case_60_a_negated_query_is_right_or_flagged_and_not_accepted(name, features):
    if features == "encoder":
        downloaded(load_encoder, DEFAULT_ENCODER)
    queries, faq = negated(name)
    best = stsjax.Scorer(features=features).rank(queries["query"], faq, top=1, precision=0.5)
    wrong = best.filter(best["candidate_id"] != queries["Expected"])
    assert wrong["review"].str.contains("negated").all()
    assert not wrong["accepted"].any()
    assert best.filter(pl.col("query").str.starts_with("I want to"))["accepted"].all()


@pytest.mark.parametrize(
    "query",
    [
        "my parcel has not arrived",
        "no, I want to cancel my subscription",
        "I can't log in, cancel my subscription",
    ],
)
def test_a_negation_that_the_entry_shares_or_that_is_in_another_clause_is_not_flagged(query):
    faq = ["My parcel never arrived", "How do I cancel my subscription?", "Can I pay by card?"]
    assert stsjax.Scorer(features="light").rank([query], faq, top=1)["review"].item() == ""


def test_case_60_only_a_labelled_query_that_is_negated_too_lifts_the_flag():
    labelled = {"I want to get the newsletter": "news_on", "my bank will not let me pay by card": "card"}
    queries = {"I do not want to get the newsletter": True, "the bank will not let me pay by card": False}
    faq = negated("shop")[1]
    scorer = stsjax.Scorer(features="light").fit(
        pl.DataFrame({"query": labelled.keys(), "right entry": labelled.values()}), faq
    )
    assert scorer.rank(list(queries), faq, top=1)["review"].str.contains("negated").to_list() == [
        *queries.values()
    ]
