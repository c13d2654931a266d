"""Off-topic queries in an entry's phrasing. The texts are model-written."""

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
def test_an_off_topic_query_is_under_a_half_and_a_real_one_is_found(name):
    entries, off_topic, real = CASES[name]
    downloaded(load_encoder, DEFAULT_ENCODER)
    best = stsjax.Scorer().rank([*off_topic, *real], entries, top=1)
    strays, found = best[: len(off_topic)], best[len(off_topic) :]
    assert strays["prediction"].max() < 0.5
    assert found["candidate"].to_list() == [entries[row] for row in real.values()]
    assert not found["review"].str.contains("other subject").any()


@pytest.mark.parametrize("name", CASES)
def test_the_light_features_flag_them_too(name):
    entries, off_topic, _ = CASES[name]
    best = stsjax.Scorer(features="light").rank(off_topic, entries, top=1)
    assert best["review"].str.contains("other subject").all()
