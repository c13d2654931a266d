import pytest

from stsjax.model.tree import Tree

PATHS = [("sts", "news"), ("sas", "1"), ("sts", "1"), ("sas", "2"), ("sts", "news")]
NAMES = ["task", "domain"]
TREE = Tree.grow(PATHS, NAMES)


def test_a_node_is_its_whole_path_whatever_the_order_of_the_rows():
    assert TREE.levels == ("global", "task", "domain")
    assert TREE.nodes == (
        ((),),
        (("sas",), ("sts",)),
        (("sas", "1"), ("sas", "2"), ("sts", "1"), ("sts", "news")),
    )
    assert Tree.grow(reversed(PATHS), NAMES) == TREE


def test_ancestors():
    assert [TREE.ancestors(2, above).tolist() for above in range(3)] == [
        [0, 0, 0, 0],
        [0, 0, 1, 1],
        [0, 1, 2, 3],
    ]


@pytest.mark.parametrize(
    ("path", "lineage", "leaf"),
    [(("sts", "news"), (0, 1, 3), 3), (("sts", "2"), (0, 1), 2), (("asr", "1"), (0,), 0)],
)
def test_a_path_leads_as_far_as_the_tree_has_it(path, lineage, leaf):
    assert TREE.lineage(path) == lineage
    assert TREE.first_leaf(lineage) == leaf


def test_letter_case_makes_no_new_node():
    assert TREE.lineage(("STS", "News")) == (0, 1, 3)
    assert Tree.grow([*PATHS, ("STS", "News")], NAMES) == TREE


def test_the_root_alone_holds_every_path():
    root = Tree.grow(PATHS, NAMES, keep=slice(1))
    assert (root.levels, root.lineage(("sts", "news"))) == (("global",), (0,))


def test_a_forest_has_no_place_for_an_unseen_path():
    forest = Tree.grow(PATHS, NAMES, keep=slice(-1, None))
    assert forest.levels == ("domain",)
    assert (forest.lineage(("sts", "news")), forest.lineage(("sts", "2"))) == ((3,), ())


def test_labels_are_as_short_as_stays_distinct():
    assert TREE.labels(1) == ("sas", "sts")
    assert TREE.labels(2) == ("sas / 1", "sas / 2", "sts / 1", "sts / news")
    confusing = Tree.grow([("a / b", "c"), ("a", "b / c"), ("d", "c")], NAMES)
    assert len(set(confusing.labels(2))) == 3
