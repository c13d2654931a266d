"""The columns that an answer gets from the other answers to its question."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import stsjax
from stsjax.data.example import example
from stsjax.fitting.dataset import QUESTION, QUESTION_ID, Dataset
from stsjax.fitting.peers import LIKENESS, PEER_COLUMNS, Peers, among_peers

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.Notice")
HALF_TRUST = 5
PRETRAINED = {
    "columns": [*LIKENESS, *PEER_COLUMNS],
    "centre": [0.5, 0.5, 0.5, 0.0, 0.4],
    "peers": [[0.1, 0.0, 0.0], [0.0, 0.2, 0.0]],
}


def answers(questions, seed=0):
    rng, count = np.random.default_rng(seed), len(questions)
    embedding = rng.normal(1, 1, (count, 6))
    embedding = (embedding / np.linalg.norm(embedding, axis=1, keepdims=True)).astype(np.float32)
    groups = pl.DataFrame({"task": "sas", QUESTION: list(questions), QUESTION_ID: ""})
    columns = pl.DataFrame(rng.random((count, 3)), list(LIKENESS), orient="row")
    return Dataset(groups, columns, rng.random(count), embedding, np.arange(count, dtype=np.uint64))


def test_the_sums_give_what_all_the_cosines_would():
    rows = answers("abababaab")
    values, counts = Peers().with_answers(rows).observed(rows)
    for question in "ab":
        own = (rows.groups[QUESTION] == question).to_numpy()
        cosines = rows.embedding[own] @ rows.embedding[own].T
        assert values[own, 0] == pytest.approx(cosines.mean(axis=1) - cosines.mean(), abs=1e-6)
        assert values[own, 1] == pytest.approx(rows.columns.to_numpy()[own].mean())
        assert set(counts[own]) == {own.sum()}


def test_neither_labels_nor_order_nor_a_second_visit_changes_the_sums():
    rows = answers("aabbaabb")
    whole = Peers().with_answers(rows)
    stepwise = Peers().with_answers(rows[np.array([7, 5, 0])]).with_answers(rows.unlabelled() + rows)
    assert {key: list(own) for key, own in stepwise.sums.items()} == {
        key: list(own) for key, own in whole.sums.items()
    }


def test_few_peers_count_for_less_and_none_leave_the_expected_values():
    rows = answers("a" * (HALF_TRUST + 1) + "bc")
    peers = Peers().with_answers(rows[np.arange(len(rows) - 1)])
    found = among_peers(rows, peers, PRETRAINED, HALF_TRUST).columns.select(PEER_COLUMNS).to_numpy()
    expected = (rows.columns.to_numpy()[:, :2] - 0.5) * [0.1, 0.2] + [0.0, 0.4]
    assert found[-2:] == pytest.approx(expected[-2:])
    assert found[:-2] == pytest.approx((expected + peers.observed(rows)[0])[:-2] / 2)


def test_rows_of_other_tasks_are_no_peers():
    rows = answers(["", "", "a"])
    assert list(Peers().with_answers(rows).sums) == ["a"]
    assert not Peers().with_answers(replace(rows, embedding=None)).sums


@pytest.fixture(scope="module")
def ungraded():
    return example().filter(domain="biology").drop("label", "domain")


def scorer(**changes):
    return stsjax.Scorer(features="light", label_range=(0, 5), prior=stsjax.Prior.named("shipped", **changes))


def test_a_fit_learns_from_unlabelled_answers_and_keeps_what_it_learned(ungraded, tmp_path):
    fitted = scorer().fit(ungraded)
    together = fitted.predict(ungraded)["prediction"].to_numpy()
    alone = scorer().predict(ungraded)["prediction"].to_numpy()
    assert np.abs(together - alone).max() > 0.1
    assert scorer(peers=False).fit(ungraded).predict(ungraded)["prediction"].to_numpy() == pytest.approx(
        alone
    )

    fitted.save(tmp_path / "model")
    some = stsjax.load(tmp_path / "model").predict(ungraded[::7])["prediction"].to_numpy()
    assert some == pytest.approx(together[::7], abs=1e-9)


def test_blank_answers_are_no_peers(ungraded):
    with_blanks = pl.concat([ungraded, ungraded.with_columns(text_b=pl.lit(" "))])
    first, second = (scorer().fit(table).predict(ungraded) for table in (ungraded, with_blanks))
    assert first.equals(second)
