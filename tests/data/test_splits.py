import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stsjax.data.example import example
from stsjax.data.splits import folds, train_mask, units
from stsjax.errors import InputError

PAIRS = example()


def table(task, text_a, text_b="b", label=1.0):
    return pl.DataFrame({"task": task, "domain": "d", "text_a": text_a, "text_b": text_b, "label": label})


@given(st.integers(0, 38), st.integers(-5, 2**40))
def test_sizes_are_exact_and_nested(size, seed):
    smaller, larger = (train_mask(PAIRS, n, seed, 0) for n in (size, size + 1))
    assert (smaller.sum(), (smaller & ~larger).sum()) == (7 * size, 0)
    assert PAIRS.filter(larger)["domain"].unique_counts().to_list() == [size + 1] * 7


@pytest.mark.parametrize("keep_together", [False, True])
@pytest.mark.parametrize("domain", ["forum", "biology", "trivia"])
def test_a_domains_split_does_not_depend_on_its_company(domain, keep_together):
    rows = (PAIRS["domain"] == domain).to_numpy()
    alone = train_mask(PAIRS.filter(rows), 20, 1, 2, keep_together)
    assert (train_mask(PAIRS, 20, 1, 2, keep_together)[rows] == alone).all()


def test_seed_split_and_domain_each_change_the_draw():
    masks = [train_mask(PAIRS, 20, seed, split) for seed, split in [(1, 2), (2, 2), (1, 3), (2, 1)]]
    assert len({mask[start : start + 40].tobytes() for mask in masks for start in (0, 40)}) == 8


@pytest.mark.parametrize("task", ["sts", "asr"])
def test_every_row_is_as_likely_to_train(task):
    pairs, n = table(task, list("abcdefgh"), label=[1.0] * 4 + [0.0] * 4), 200
    shares = np.mean([train_mask(pairs, 4, 0, split) for split in range(n)], axis=0)
    assert shares == pytest.approx(0.5, abs=4 * 0.5 / n**0.5)


@pytest.mark.parametrize(("right", "size", "expected"), [(10, 50, 5), (10, 2, 1), (1, 20, 1), (99, 20, 19)])
def test_ranking_labels_are_stratified_with_one_of_each(right, size, expected):
    pairs = table("asr", "q", label=[1.0] * right + [0.0] * (100 - right))
    assert pairs.filter(train_mask(pairs, size, 0, 0))["label"].sum() == expected


@pytest.mark.parametrize("split", range(5))
def test_repeats_in_either_order_stay_on_one_side(split):
    pairs = table("sts", list("abcdefgh" + "stuvwxyz"), list("stuvwxyz" + "abcdefgh"))
    mask = train_mask(pairs, 6, 0, split, keep_together=True)
    assert mask.sum() == 6
    assert (mask[:8] == mask[8:]).all()


@pytest.mark.parametrize(("size", "expected"), [(0, 0), (1, 6), (12, 12), (14, 12), (16, 18), (47, 42)])
@pytest.mark.parametrize("dropped", [[], ["group"]])
def test_whole_questions_come_as_near_the_size_as_they_can(size, expected, dropped):
    pairs = PAIRS.filter(domain="trivia").drop(dropped)
    train = pairs.filter(train_mask(pairs, size, 0, 0, keep_together=True))
    assert train["text_a"].unique_counts().to_list() == [6] * (expected // 6)


@pytest.mark.parametrize("pairs", [table("sts", [""] * 9, ""), table("sas", ["a"] * 9, "")])
def test_blank_answers_and_rows_without_text_are_not_repeats(pairs):
    assert train_mask(pairs, 4, 0, 0, keep_together=True).sum() == 4


@pytest.mark.parametrize(
    ("pairs", "size", "keep_together", "message"),
    [
        (PAIRS, 40, False, "'news' has 40 labelled rows"),
        (PAIRS, -1, False, "0 or more"),
        (table("asr", ["q"] * 5), 2, False, "only the label 1"),
        (table("asr", ["q"] * 5), 2, True, "one question"),
    ],
)
def test_an_impossible_split_is_refused(pairs, size, keep_together, message):
    with pytest.raises(InputError, match=message):
        train_mask(pairs, size, 0, 0, keep_together)


@pytest.mark.parametrize(
    ("task", "first", "second", "together"),
    [
        ("sts", ("A cat", "a dog"), ("a  DOG ", "a cat"), True),
        ("sts", ("Caf\u00e9", "b"), ("Cafe\u0301", "b"), True),
        ("sts", ("a cat", "a dog"), ("a cat", "a cow"), False),
        ("sas", ("LIFO", "A pile"), ("LIFO", "a  pile"), True),
        ("sas", ("true", "false"), ("false", "true"), False),
        ("sas", ("LIFO", ""), ("LIFO", ""), False),
        ("asr", ("Who?", "Al"), ("Who?", "Bo"), True),
        ("asr", ("Who?", "Al"), ("Why?", "Al"), False),
    ],
)
def test_what_counts_as_a_repeat(task, first, second, together):
    one, other = units(table(task, *map(list, zip(first, second, strict=True))))
    assert (one == other) == together


def test_rows_without_text_repeat_if_their_numbers_and_place_do():
    pairs = table("sts", [""] * 5, "", [1.0, 1.0, 2.0, 1.0, 1.0]).with_columns(
        u=pl.Series([0.5, 0.5, 0.5, 0.6, 0.5]), domain=pl.Series(list("dddde")), id=pl.Series(list("vwxyz"))
    )
    assert units(pairs.drop("id")).tolist() == [0, 0, 1, 2, 3]
    assert units(pairs).tolist() == [0, 1, 2, 3, 4]  # ids tell rows apart that happen to be equal


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "rows",
    [
        table("sas", "reference", list("abcde")),
        table("sts", [""] * 5, "").with_columns(u=pl.int_range(5) / 2),
    ],
    ids=["answers", "numbers"],
)
def test_no_repeat_of_a_training_row_is_tested_on(rows, seed):
    pairs = pl.concat([rows.with_columns(prompt=pl.lit(""))] * 4)
    for side in train_mask(pairs, 8, seed, 0, keep_together=True), folds(pairs, ["domain"], seed):
        assert (side.reshape(4, 5) == side[:5]).all()
        assert len(set(side)) > 1
