import pytest
from hypothesis import given
from hypothesis import strategies as st

from stsjax.text.tokens import analyse, tokenize


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It doesn't work.", "it does n't work ."),
        ("It doesn’t, and Ann’s won't", "it does n't , and ann 's will not"),
        ("can't cannot ca n't", "can not can not can not"),
        ("Italy 's -LRB- U.S. -RRB-", "italy 's ( u.s. )"),
        ("$1,000.50 at 9:30, last-in", "$ 1,000.50 at 9:30 , last - in"),
        ("cafe\u0301 ﬁne co\u00adop", "café fine coop"),
        (" \n", ""),
    ],
)
def test_words(text, words):
    assert [token.word for token in tokenize(text)] == words.split()


def test_lemmas():
    lemmas = [token.lemma for token in tokenize("The mice weren't RUNNING 1,000 miles")]
    assert lemmas == ["the", "mouse", "be", "not", "run", "1000", "mile"]


def test_content_leaves_out_grammar_and_punctuation():
    content = [token.text for token in tokenize("It is not the first of 2 cars!") if token.is_content]
    assert content == ["not", "first", "2", "cars"]


def test_the_country_is_not_the_pronoun():
    country, abbreviation, pronoun = tokenize("US U.S. us")
    assert country.lemma == abbreviation.lemma != pronoun.lemma


@given(st.text(st.sampled_from("an't.,19 \n\u00a0\u00a8\u0301İ’_猫🙂")))
def test_any_text_has_tokens_without_spaces(text):
    tokens = analyse([text, text])[text]
    assert all(token.lemma and token.word.split() == [token.word] for token in tokens)
