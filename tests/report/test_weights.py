import pytest

from stsjax.report.tree import Level, pruned_tree
from stsjax.report.weights import summarise_weights


def summarise(posterior):
    return summarise_weights(posterior["posterior"].to_dataset())


def test_weights_have_their_mean_and_a_90_percent_interval(make_posterior):
    weights = summarise(make_posterior())
    assert weights.frame.height == 3 * 2
    row = weights.frame.filter(node="forum", feature="cosine").select("lower", "mean", "upper").row(0)
    assert row == pytest.approx((1.05, 1.5, 1.95))
    assert [(row.cells[0].text, row.quiet) for row in weights.table.rows] == [
        ("global", True),
        ("news", False),
        ("forum", False),
    ]
    assert "Only" not in weights.note


def test_a_thousand_roots_are_capped_on_the_page_but_not_in_the_file(make_posterior):
    weights = summarise(make_posterior([f"d{i}" for i in range(1000)], ["bias"], root=False))
    assert "Only the first 24 of 1,000 nodes" in weights.note
    assert (len(weights.table.rows), weights.frame.height) == (24, 1000)
    assert (len(weights.tree.children), weights.tree.hidden) == (36, 964)


def test_a_crowded_level_leaves_room_under_every_parent():
    levels = [Level("task", ["sas", "sts"], [0, 0]), Level("domain", list("x" * 102), [0] * 100 + [1] * 2)]
    branches = pruned_tree(levels).children
    assert [(task.label, len(task.children), task.hidden) for task in branches] == [
        ("sas", 18, 82),
        ("sts", 2, 0),
    ]
