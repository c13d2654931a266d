from hypothesis import given
from hypothesis import strategies as st

from scripts import tune_aligner
from stsjax.features.aligner import TUNED, align, align_content
from stsjax.text.tokens import parsed, tokenize

PARAPHRASES = {"buy": ("purchase",), "purchase": ("buy",)}

texts = st.lists(st.sampled_from(["the", "of", ".", "cat", "cats", "dog", "buy", "purchase"]), max_size=30)


def links(a, b, *options):
    return align(tokenize(a), tokenize(b), *options)


def test_lemmas_link_in_any_order():
    assert links("Mice chased dogs", "Dog chases mouse") == [(0, 2), (1, 1), (2, 0)]


def test_paraphrases_link_only_with_the_database():
    assert links("Ann bought cars", "Ann purchases cars", PARAPHRASES) == [(0, 0), (1, 1), (2, 2)]
    assert links("Ann bought cars", "Ann purchases cars") == [(0, 0), (2, 2)]


def test_a_paraphrase_needs_context_unless_the_threshold_is_lowered():
    assert links("buy milk", "purchase land", PARAPHRASES) == []
    assert links("buy milk", "purchase land", PARAPHRASES, TUNED._replace(threshold=0)) == [(0, 0)]


def test_the_window_chooses_between_repeats():
    assert (0, 9) in links("bank near river", "bank loans cost much money ; river mud hides bank")


def test_a_run_chooses_between_repeats():
    assert links("to the bank", "bank staff went to the bank") == [(0, 3), (1, 4), (2, 5)]


def test_stop_words_follow_their_neighbours():
    assert links("the cat sleeps", "the dog saw the cat") == [(0, 3), (1, 4)]
    assert links("the cat sleeps", "the dog barks") == []


def test_dependencies_choose_where_the_window_cannot():
    a = parsed([("dog", "dog", 1), ("barked", "bark", -1)])
    words = ["dog", *"xxxx", "dog", *"xxxx", "barked"]
    for subject in (0, 5):
        b = parsed(
            (word, word.removesuffix("ed"), 10 if n == subject else -1) for n, word in enumerate(words)
        )
        assert align(a, b) == [(0, subject), (1, 10)]


@given(texts, texts)
def test_links_are_one_to_one_and_extend_the_content_links(words_a, words_b):
    a, b = tokenize(" ".join(words_a)), tokenize(" ".join(words_b))
    found = align(a, b, PARAPHRASES)
    assert len({i for i, _ in found}) == len({j for _, j in found}) == len(found)
    assert [(i, j) for i, j in found if a[i].is_content or b[j].is_content] == align_content(
        a, b, PARAPHRASES
    )


def test_thousands_of_repeats_are_aligned():
    # Comparing each token with every other would mean nine million candidates.
    assert len(links("x " * 3000, "x " * 3000)) > 2990


def test_f1_on_brocketts_gold_links(public_data):
    examples = tune_aligner.read("test", tune_aligner.built_in)
    assert tune_aligner.score(tune_aligner.with_ppdb(TUNED), examples).f1 > 0.9
