"""These tests cover splitting an answer into sentences and list items."""

import pytest

from stsjax.text import parts
from stsjax.text.markup import plain


@pytest.mark.parametrize(
    "text",
    [
        "It melts. It boils",
        "It melts.It boils.",
        "It melts; It boils",
        "It melts\r\n\r\nIt boils",
        "- It melts\n- It boils",
        "\N{BULLET} It melts \N{BULLET} It boils",
        "a) It melts\nb) It boils",
        "1. It melts 2. It boils",
        "<ol><li>It <b>melts</b></li><li>It boils</li></ol>",
        "<p>It melts<br>It boils</p>",
    ],
)
def test_sentences_are_found_however_they_are_set_apart(text):
    found = parts.sentences(plain(parts.with_breaks_marked(text)))
    assert [each.rstrip(".;") for each in found] == ["It melts", "It boils"]


@pytest.mark.parametrize("text", ["A gas, e.g. argon, at 1.5 bar.", "f(x + 1) is -2", "-5 is less"])
def test_other_marks_end_no_sentence(text):
    assert parts.sentences(text) == [text]


def test_a_list_gives_its_short_items():
    sentence = "The main gases of the air are: nitrogen, oxygen and 9,340 ppm argon."
    assert parts.items(sentence) == ["nitrogen", "oxygen", "9,340 ppm argon"]


@pytest.mark.parametrize("length", [37, 45, 46, 100])
def test_a_run_on_sentence_is_cut_into_pieces_that_lose_no_phrase(length):
    words = [f"w{number}" for number in range(length)]
    found = parts.pieces(" ".join(words))
    assert max(len(piece.split()) for piece in found) == parts.MAX_SENTENCE_WORDS // 2
    for start in range(length - 8):
        assert any(" ".join(words[start : start + 9]) in piece for piece in found)
