"""A scorer that ranks one query after another repeats no work, and keeps no query on disk."""

from pathlib import Path

import jax
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from stsjax import Scorer
from stsjax.errors import InputError
from stsjax.text.encoder import load_cross_encoder, load_encoder
from tests.text.tiny_models import save_model

FAQ = pl.read_csv(Path(__file__).parents[1] / "faq" / "faq.csv")
LIST = pl.DataFrame({"id": ["a", "b"], "text": ["How do I reset my password?", "When do you open?"]})


@pytest.fixture
def scorer():
    return Scorer(features="light")


@pytest.fixture
def compilations():
    events = []

    def listen(event, duration_secs, **_):
        if "/compile/" in event:
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


def test_a_repeated_list_is_not_checked_or_modelled_again(scorer, monkeypatch):
    expected = Scorer(features="light").rank(["I forgot my password"], FAQ)
    scorer.warm_up(FAQ)
    for name in ("retrieval.empty", "retrieval.Fit.model_of", "catalogue.stored_vectors", "search.Entries"):
        monkeypatch.delattr(f"stsjax.ranking.{name}")
    checked = []
    monkeypatch.setattr("stsjax.sheets.ranking.check_calculated", lambda cells: checked.append(len(cells)))
    assert_frame_equal(scorer.rank(["I forgot my password"], FAQ.clone()), expected)
    assert checked == [1]  # the query


def test_a_list_that_is_edited_in_place_is_read_again(scorer):
    entries = LIST.clone()
    scorer.rank(["my refund"], entries)
    entries[1, "text"] = "Where is my refund?"
    assert scorer.rank(["my refund"], entries, top=1)["candidate"][0] == "Where is my refund?"
    entries[1, "id"] = ""
    with pytest.raises(InputError, match="no id"):
        scorer.rank(["my refund"], entries)


def test_a_changed_keyword_changes_the_ranking(scorer):
    scorer.warm_up(LIST).prior = "weak"
    with pytest.raises(InputError, match="only the shipped prior"):
        scorer.rank(["password"], LIST)


@pytest.mark.parametrize("of_pairs", [False, True])
def test_queries_are_not_written_to_disk(scorer, monkeypatch, tmp_path, of_pairs):
    monkeypatch.setenv("STSJAX_CACHE", str(tmp_path))
    if of_pairs:
        pairs = {"text_a": ["password"] * 2, "text_b": LIST["text"], "label": [1, 0]}
        scorer = Scorer(task="asr", features="light").fit(pl.DataFrame(pairs))
    scorer.warm_up(LIST)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    scorer.rank(["I am Ada, and cannot log in", "is the shop open today"], LIST)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_warm_models_compile_nothing_for_texts_of_any_length(tmp_path, compilations):
    folder = save_model(tmp_path)
    encoder, cross_encoder = load_encoder(folder), load_cross_encoder(folder)
    encoder.warm_up()
    cross_encoder.warm_up()
    compilations.clear()
    for length in (5, 20, 50, 100, 1000):
        for count in (1, 3, 40):
            encoder.encode(["a " * length] * count, [0.5])
            cross_encoder.logits([("a " * length, "b c d")] * count)
    assert not compilations
