"""A saved model does not give back its answers."""

import stat

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load_file

import stsjax
from stsjax.data.pairs import Pairs
from stsjax.features.sets import FeatureSet, extract
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.sketch import sketched
from stsjax.text.vectors import load_vectors


@pytest.fixture(scope="module")
def saved(grader, tmp_path_factory):
    path = tmp_path_factory.mktemp("private") / "model"
    path.touch(0o644)
    grader.save(path)
    return path


def test_case_59_the_file_is_readable_by_its_owner_alone(saved):
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600


def test_case_59_no_stored_vector_is_wide_enough_to_hold_a_sum_of_word_vectors(saved):
    arrays = load_file(saved)
    assert arrays["labelled/embedding"].shape[1] == 128
    of_texts = [
        each for name, each in arrays.items() if name.endswith(("embedding", "landmarks")) or "/sums/" in name
    ]
    assert len(of_texts) > 4 and max(each.shape[-1] for each in of_texts) < load_vectors().dim


def test_case_59_without_the_question_a_stored_vector_does_not_match_its_own_answer(answers):
    pairs = answers.with_columns(task=pl.lit("sas"))
    whole = Inputs((FeatureSet("light"),)).read(Pairs(pairs), project=False)
    stored = sketched(whole, pairs, 128).embedding
    guessed = sketched(whole, pairs.with_columns(prompt=pl.col("prompt") + "?"), 128).embedding
    assert np.abs(np.vecdot(stored, guessed)).max() < 4 / 128**0.5  # four standard deviations of chance


def test_the_projection_keeps_the_angles_between_the_answers_to_a_question(answers):
    pairs = answers.with_columns(task=pl.lit("sas")).filter(pl.col("prompt") == pl.first("prompt"))
    whole = extract(pairs, FeatureSet("light")).embedding
    stored = Inputs((FeatureSet("light"),)).read(Pairs(pairs)).embedding
    assert np.sqrt(np.mean((stored @ stored.T - whole @ whole.T) ** 2)) < 1.5 / 128**0.5


def test_a_model_may_keep_whole_embeddings(answers):
    prior = stsjax.Prior.named("shipped", text_dimensions=None)
    scorer = stsjax.Scorer(task="sas", features="light", label_range=(0, 5), prior=prior).fit(answers)
    assert scorer.result_.labelled.embedding.shape[1] == 284
