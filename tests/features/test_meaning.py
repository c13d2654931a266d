"""The columns that cross-encoders fill, and an encoder's prompts."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit, softmax

from stsjax.features.lookup import sentence_vectors
from stsjax.features.pair import Pair
from stsjax.features.sets import FeatureSet, extract
from stsjax.text.encoder import load_cross_encoder
from stsjax.text.encoders.checkpoint import ENTAILMENT_MODEL, PINS, RERANKER
from tests.text.downloads import downloaded
from tests.text.tiny_models import forward, save_model, write_json

A, B = "b c d", "e f"


def columns(feature_set, *tasks, a=A, b=B):
    pairs = pl.DataFrame([(task, a, b, "") for task in tasks], schema=Pair._fields, orient="row")
    return extract(pairs, feature_set).columns


def tiny(folder, name="meaning", **config):
    model = save_model(folder, **config)
    return FeatureSet(name, encoder=model, cross_encoder=model)


def squashed(folder, *texts):
    return np.tanh(logit(softmax(forward(folder, "bert", *texts)[1])) / 6)


def test_an_entailment_models_labels_are_found_by_name_and_the_answer_is_the_premise(tmp_path):
    found = columns(tiny(tmp_path, labels=["ENTAILMENT", "NEUTRAL", "CONTRADICTION"]), "sas", "sts")
    both = np.array([squashed(tmp_path, B, A), squashed(tmp_path, A, B)])
    assert found["entailment"].to_list() == pytest.approx([both[0, 0], both[:, 0].min()], abs=1e-4)
    assert found["one_way_entailment"].to_list() == pytest.approx([0, both[:, 0].max()], abs=1e-4)
    assert found["contradiction"].to_list() == pytest.approx([both[0, 2], both[:, 2].mean()], abs=1e-4)


@pytest.mark.parametrize("name", ["meaning", "encoder"])
def test_any_other_classifier_gives_a_column_for_each_label(tmp_path, name):
    found = columns(tiny(tmp_path, name, labels=["Other", "Same"]), "asr")
    row = found.select("cross_encoder_other", "cross_encoder_same").row(0)
    assert row == pytest.approx(squashed(tmp_path, A, B), abs=1e-4)


def test_a_lone_label_follows_the_models_activation_but_not_in_version_1(tmp_path):
    sigmoid = tiny(tmp_path, "encoder")  # the default for a model that names none
    raw = tiny(tmp_path / "raw", "encoder", sbert_ce_default_activation_function="torch.nn.Identity")
    value = forward(tmp_path, "bert", A, B)[1]
    found = [
        columns(each, "asr")["cross_encoder"].item() for each in (sigmoid, raw, replace(sigmoid, version=1))
    ]
    assert found == pytest.approx(expit([value, value / 4, value / 4]), abs=1e-4)


def test_a_ranked_pair_is_read_with_the_prompts_of_a_query_and_a_document(tmp_path):
    settings = {"prompts": {"query": "q ", "document": "p "}, "truncate_dim": 6}
    write_json(tmp_path / "config_sentence_transformers.json", settings)
    feature_set = FeatureSet("encoder", encoder=save_model(tmp_path))

    def cosine(a, b, kept=6):
        x, y = (forward(tmp_path, "bert", text)[0][-1].mean(0)[:kept] for text in (a, b))
        return pytest.approx(x @ y / np.linalg.norm(x) / np.linalg.norm(y), abs=1e-4)

    ranked = cosine(f"q {A}", f"p {B}")
    assert columns(feature_set, "asr", "sts", "retrieval")["cosine"].to_list() == [
        ranked,
        cosine(A, B),
        ranked,
    ]
    assert (
        sentence_vectors([A], feature_set, are_queries=True)[0] @ sentence_vectors([B], feature_set)[0]
        == ranked
    )
    assert columns(replace(feature_set, version=1), "asr")["cosine"].item() == cosine(A, B, kept=None)


@pytest.mark.parametrize("name", [ENTAILMENT_MODEL, RERANKER])
def test_the_default_cross_encoders_are_the_pinned_ones(name):
    model = downloaded(load_cross_encoder, name)
    assert (model.checkpoint.checksum, model._compute_identity()) == PINS[name][1:]


def test_version_1_keeps_its_values():
    texts = {"a": "Enzymes lower the activation energy.", "b": "Enzymes raise the activation energy."}
    found = downloaded(
        lambda each: columns(each, "sas", "sts", "asr", **texts), FeatureSet("meaning", version=1)
    )
    golden = [[0.7539, -0.8345, 0.0, 0.0], [0.7581, -0.8345, -0.8249, 0.0], [0.0, 0.0, 0.0, 0.6733]]
    assert found.columns[-4:] == ["contradiction", "entailment", "one_way_entailment", "relevance"]
    assert found[:, -4:].to_numpy() == pytest.approx(np.array(golden), abs=2e-4)
