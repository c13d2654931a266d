"""An update replaces a label only where the same answer is labelled again."""

from pathlib import Path

import polars as pl
import pytest

import stsjax

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.errors.Notice")
FIRST, SECOND = (pl.read_csv(Path(__file__).parent / "terms" / f"term{number}.csv") for number in (1, 2))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("term") / "model"
    stsjax.Scorer(task="sas", features="light", step=1).fit(FIRST).save(path)
    return path


def test_case_53_next_terms_ids_replace_no_label_and_no_peer(model):
    result = stsjax.load(model).update(SECOND).result_
    assert len(result.labelled) == 60
    assert sum(each[0] for each in result.peers.sums.values()) == 60


def test_the_same_id_and_text_take_the_new_label(model):
    result = stsjax.load(model).update(FIRST.with_columns(Points=2 - pl.col("Points"))).result_
    assert result.labelled.label.tolist() == (2 - FIRST["Points"]).to_list()
    assert sum(each[0] for each in result.peers.sums.values()) == 30


def test_case_53_a_text_that_the_features_cannot_tell_apart_is_another_answer(model):
    shouted = FIRST.with_columns(pl.col("Student answer").str.to_uppercase())
    assert len(stsjax.load(model).update(shouted).result_.labelled) == 60
