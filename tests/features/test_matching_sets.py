"""What `light` and `encoder` both promise."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from stsjax.features.lookup import sentence_vectors
from stsjax.features.matched_words import explain_words
from stsjax.features.pair import Pair
from stsjax.features.sets import FeatureSet, extract, fingerprint
from stsjax.flags import Flag
from stsjax.scoring import shipped
from stsjax.tasks import TASKS
from tests.text.downloads import downloaded
from tests.text.tiny_models import save_model

STACK, QUESTION = "A stack is last in, first out", "What is a stack?"


@pytest.fixture(scope="module", params=["light", "encoder"])
def feature_set(request):
    downloaded(fingerprint, FeatureSet(request.param))
    return FeatureSet(request.param)


def features(feature_set, task, *pairs, prompt=""):
    rows = [(task, a, b, prompt) for a, b in pairs]
    return extract(pl.DataFrame(rows, schema=Pair._fields, orient="row"), feature_set)


# Saved models rely on these. A change to any of them needs a new version of the set.
GOLDEN_PAIRS = [
    Pair("sts", "Two dogs don't run in the snowy park.", "3 puppies run through the snow", ""),
    Pair(
        "sas",
        "It stores the address of a variable.",
        "A pointer holds a memory location",
        "What is a pointer?",
    ),
    Pair("asr", "When did Amundsen reach the pole?", "Amundsen's team got to the South Pole in 1911.", ""),
]
GOLDEN = {
    "light": {
        "cosine": [0.6804, 0.2697, 0.7848],
        "recall": [0.6978, 0.4973, 0.8649],
        "precision": [0.8579, 0.3351, 0.5617],
        "alignment": [0.5225, 0.2096, 0.542],
        "missing": [0.3331, 0.4508, 0.2845],
        "added": [0.7271, 0.5017, 0.6087],
        "word_bigrams": [0.0, 0.0, 0.0],
        "character_grams": [0.2769, 0.0, 0.3871],
        "number_mismatch": [0.4621, 0.0, 0.0],
        "negation_mismatch": [0.3397, 0.0, 0.0],
        "length": [0.4286, 0.375, 0.5],
        "prompt_cosine": [0.0, -0.301, 0.0],
        "answer_type": [0.0, 0.0, 0.5268],
        "cosine_squared": [0.4629, 0.0727, 0.616],
    },
    "encoder": {
        "cosine": [0.4915, 0.5879, 0.7405],
        "recall": [0.8985, 0.8326, 1.0],
        "precision": [0.9338, 0.7462, 0.7294],
        "alignment": [0.5225, 0.1848, 0.542],
        "missing": [0.3281, 0.3423, 0.2407],
        "added": [0.6079, 0.3064, 0.5052],
        "word_bigrams": [0.0, 0.0, 0.0],
        "character_grams": [0.2769, 0.0, 0.3871],
        "number_mismatch": [0.4621, 0.0, 0.0],
        "negation_mismatch": [0.3829, 0.0, 0.0],
        "length": [0.4286, 0.375, 0.5],
        "prompt_cosine": [0.0, -0.0884, 0.0],
        "answer_type": [0.0, 0.0, 0.6984],
        "related_words": [0.7914, 0.524, 0.8649],
        "weighted_cosine": [0.5005, 0.6235, 0.7168],
    },
}
GOLDEN_EMBEDDINGS = {"light": [-0.9157, -0.8202, 0.0], "encoder": [0.0546, 0.8304, 0.0]}


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_keeps_its_values(feature_set, version):
    feature_set = FeatureSet(feature_set.name, version=version)
    found = extract(pl.DataFrame(GOLDEN_PAIRS, schema=Pair._fields, orient="row"), feature_set)
    golden = GOLDEN[feature_set.name]
    assert fingerprint(feature_set)["version"] == str(version)
    assert found.columns.columns == list(golden)
    assert pytest.approx(np.array(list(golden.values())), abs=2e-4) == found.columns.to_numpy().T
    probe = np.cos(np.arange(found.embedding.shape[1]))
    assert np.allclose(found.embedding @ probe, GOLDEN_EMBEDDINGS[feature_set.name], atol=1e-3)


def test_sts_does_not_depend_on_the_order_of_the_texts(feature_set):
    pair = ("The 2 old men never play chess in the park", "A man and a man play 3 board games")
    found = features(feature_set, "sts", pair, pair[::-1])
    assert found.columns.row(0) == pytest.approx(found.columns.row(1), abs=1e-5)
    assert found.embedding[0] == pytest.approx(found.embedding[1], abs=1e-5)


@pytest.mark.parametrize("task", ["sts", "sas", "asr"])
def test_odd_texts_give_bounded_columns(feature_set, task):
    odd = [
        "",
        " \n",
        "???",
        "😀👍",
        "\u200b",
        "\u0301",
        "the of",
        "not",
        "x" * 300,
        "1 2 3 " * 9,
        "今天",
        STACK,
    ]
    found = features(feature_set, task, *[(a, b) for a in odd for b in odd], prompt="why not?")
    assert np.abs(found.columns.to_numpy()).max() <= 1 + 1e-5
    assert set(np.linalg.norm(found.embedding, axis=1).round(4)) <= ({0} if task == "asr" else {0, 1})
    assert (found.columns["answer_type"] == 0).all() or task == "asr"


def test_texts_that_say_nothing_are_flagged(feature_set):
    found = features(
        feature_set, "sts", ("", "a cat"), ("the of", "and"), ("???", "zxqv"), ("a cat", "a cat")
    )
    assert found.evidence["reason"].to_list() == [Flag.EMPTY_A, *[Flag.NO_CONTENT_A] * 2, ""]


def test_the_opposite_never_passes_as_the_same(feature_set):
    reasons = {
        STACK: Flag.SAME_TEXT,
        "A stack is not last in, first out": Flag.NEGATION_DIFFERS,
        "A stack isn’t last in, first out": Flag.NEGATION_DIFFERS,
        "A stack is first in, first out": Flag.OPPOSITE_WORD,
        "A stack is first in, last out": Flag.REORDERED,
    }
    for prompt in ("", QUESTION):
        found = features(feature_set, "sas", *[(STACK, answer) for answer in reasons], prompt=prompt)
        assert found.evidence["reason"].to_list() == list(reasons.values())
        assert found.evidence["lowest", "highest"].row(0) == (0, 1)
        assert (found.columns["negation_mismatch"] > 0.5).to_list() == [False, True, True, True, False]


@pytest.mark.parametrize(
    ("reference", "answer", "reason"),
    [
        ("The pressure increases", "The pressure decreases", Flag.UNSUPPORTED),
        ("The isotope is stable", "The isotope is unstable", Flag.UNSUPPORTED),
        ("The client calls the web server", "The web server calls the client", Flag.REVERSED_ROLES),
        ("An integer takes 4 bytes", "An integer takes eight bytes", Flag.NUMBER_DIFFERS),
        ("An integer takes 4 bytes", "An integer takes four bytes", ""),
        ("push and pop", "pop and push", ""),
        ("It has no children", "It does not have children", ""),
        ("Plants make sugar from light", "I do not know", Flag.REFUSAL),
    ],
)
def test_review_names_what_a_high_overlap_hides(feature_set, reference, answer, reason):
    assert features(feature_set, "sas", (reference, answer)).evidence["reason"][0] == reason


def test_repeating_the_question_earns_little(feature_set):
    prompt, reference = "Where does photosynthesis take place?", "Photosynthesis takes place in chloroplasts"
    pairs = [(reference, "Photosynthesis takes place"), (reference, "in the chloroplast")]
    found = features(feature_set, "sas", *pairs, prompt=prompt)
    assert found.evidence["reason"].to_list() == [Flag.COPIES_QUESTION, ""]
    assert found.columns["recall"][0] + 0.1 < found.columns["recall"][1]
    assert found.columns["precision"][0] < 0.2 < 0.8 < found.columns["precision"][1]
    assert found.columns["recall"][0] < features(feature_set, "sas", *pairs).columns["recall"][0]


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("When was the bridge built?", "The bridge was built in 1932", "The bridge was built by 400 men"),
        ("How many men built the bridge?", "The bridge was built by 400 men", "Men built the bridge in 1932"),
        ("Who built the bridge?", "It is a bridge built by Ada Lee", "The bridge was built in May"),
        ("Where is the bridge?", "The bridge is in Sydney", "The bridge is in ruins"),
    ],
)
def test_a_candidate_needs_the_type_that_was_asked_for(feature_set, question, right, wrong):
    scores = features(feature_set, "asr", (question, right), (question, wrong)).columns["answer_type"]
    assert scores[0] > 0.4
    assert scores[1] == 0


@pytest.mark.parametrize(
    ("text", "near", "far"),
    [
        ("今天天气很好", "今天天气不错", "我的猫喜欢鱼"),
        ("मैं घर जा रहा हूँ", "मैं घर जा रही हूँ", "बिल्ली दूध पीती है"),
        ("Кошка спит на диване", "кошка спит на полу", "Завтра будет дождь"),
    ],
)
def test_n_grams_work_in_other_scripts(feature_set, text, near, far):
    columns = features(feature_set, "sts", (text, near), (text, far)).columns
    for name in ("word_bigrams", "character_grams"):
        assert columns[name][0] > 0.5
        assert columns[name][1] == 0


def test_a_text_with_too_many_words_to_match_says_so():
    text = "a b " * 1500 + "zebra"
    found = features(FeatureSet("light"), "sas", ("zebra", text))
    assert found.evidence["reason"][0] == Flag.TRUNCATED
    assert found.columns["recall"][0] == pytest.approx(1)


def test_sentence_vectors_give_the_cosine_column(feature_set):
    texts = ["How do I reset my password?", "I forgot my login", "", "I forgot my login"]
    vectors = sentence_vectors(texts, feature_set)
    cosines = features(feature_set, "asr", *[(texts[0], text) for text in texts]).columns["cosine"]
    assert vectors @ vectors[0] == pytest.approx(cosines.to_numpy(), abs=1e-5)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 1, 0, 1], abs=1e-5)
    assert sentence_vectors([], feature_set).shape == (0, vectors.shape[1])


def test_explained_words_leave_out_the_prompt():
    reference = "Mitochondria produce energy from Glucose, and more energy from fat"
    [found] = explain_words([(reference, "They are producing energy", "What more do mitochondria do?")])
    assert found == (["produce", "energy"], ["Glucose", "fat"])
    assert explain_words([("by rows", "", "By rows or by columns?")]) == [([], ["rows"])]


def test_other_models_change_the_fingerprint_and_a_cross_encoder_adds_a_symmetric_column(tmp_path):
    plain = FeatureSet("encoder", encoder=save_model(tmp_path / "first"))
    other = replace(plain, encoder=save_model(tmp_path / "second", seed=1))
    crossed = replace(plain, cross_encoder=other.encoder)
    assert len({str(fingerprint(each)) for each in (plain, other, crossed)}) == 3
    pairs = [("a b c", "d e"), ("d e", "a b c")]
    columns = features(crossed, "sts", *pairs).columns
    assert columns.drop("cross_encoder").equals(features(plain, "sts", *pairs).columns)
    one_way = features(crossed, "asr", *pairs).columns["cross_encoder"]
    assert one_way[0] != one_way[1]
    assert columns["cross_encoder"].to_list() == pytest.approx([one_way.mean()] * 2)


def test_light_features_and_an_encoders_fingerprint_need_no_jax(tmp_path):
    code = f"""
import sys, polars as pl
from stsjax.flags import Flag
from stsjax.features.sets import FeatureSet, extract, fingerprint
extract(pl.DataFrame(dict(task=["sts"], text_a=["no jax"], text_b=["at all"])), FeatureSet("light"))
fingerprint(FeatureSet("encoder", encoder={save_model(tmp_path)!r}))
sys.exit("jax" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_lists_entries_are_compared_like_answer_sentences(feature_set):
    pairs = [(pair.text_a, pair.text_b) for pair in GOLDEN_PAIRS]
    listed, sentences = (features(feature_set, task, *pairs) for task in ("retrieval", "asr"))
    assert listed.columns.equals(sentences.columns)
    assert listed.evidence["reason"].equals(sentences.evidence["reason"])
    np.testing.assert_array_equal(listed.embedding, sentences.embedding)


def test_the_shipped_prior_was_learned_on_the_default_resources(feature_set):
    files = shipped.read(feature_set.name)
    assert [file["fingerprint"] for file in files.values()] == [fingerprint(feature_set)] * len(TASKS)
