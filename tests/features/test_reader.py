import numpy as np
import pytest

from stsjax.features import light, reader
from stsjax.features.pair import Pair
from stsjax.features.words import split
from stsjax.text.vectors import load_vectors


def counting_reader():
    """A reader, and the list of every text that it has had to read."""
    seen, vectors = [], load_vectors()

    def read(texts):
        seen.extend(texts)
        return [light.read(text, vectors, vectors) for text in texts]

    return reader.Reader(read), seen


def test_a_call_reads_each_text_once_even_with_no_room_to_remember(monkeypatch):
    monkeypatch.setattr(reader, "MEMO_BYTES", 0)
    monkeypatch.setattr(reader, "PAIRS_PER_BATCH", 2)
    source, seen = counting_reader()
    pairs = [Pair("asr", query, entry, "") for query in "ab" for entry in "cdefg"]
    found = [(a.words.text, b.words.text) for a, b, _ in source.read_pairs(pairs)]
    assert found == [(pair.text_a, pair.text_b) for pair in pairs]
    assert sorted(seen) == ["", *"abcdefg"]


def test_later_calls_reuse_the_most_recently_used_texts(monkeypatch):
    monkeypatch.setattr(reader, "MEMO_BYTES", 7000)  # two words
    source, seen = counting_reader()
    for text in "abacab":
        source.read([text])
    assert seen == list("abcb")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It  doesn’t cost 1,000.5 in the U.S.!", "It does n't cost 1,000.5 in the U.S."),
        ("ＡＢ今天 snake_case", "AB 今 天 snake case"),
        ("बिल्ली है।", "बिल्ली है"),
        ("&&", "& &"),
    ],
)
def test_words_know_their_places(text, words):
    found = split(text, load_vectors())
    assert [found.text[start:end] for start, end in found.spans] == words.split()


def test_rare_words_weigh_more():
    assert (np.diff(split("the good photosynthesis", load_vectors()).weights) > 0.1).all()
