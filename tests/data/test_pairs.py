import hashlib
import math

import pandas as pd
import polars as pl
import pytest

from stsjax.data.pairs import as_pairs, row_keys
from stsjax.errors import InputError


def pairs_of(task=None, levels=(), /, **columns):
    return as_pairs(pl.DataFrame(columns), task=task, levels=levels, need_text=False)


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_a_table_is_normalised_in_order_and_left_as_it_was(frame):
    columns = {
        "note": [" x ", None, "z"],
        "text_a": ["Q  1", "Q2", None],
        "text_b": [42, 7, 0],
        "label": [0.0, math.nan, 1.0],
        "task": ["ASR", " sts", "Sas"],
        "unit": [1.0, None, 2.5],
        "topic": [" a \u00a0 b ", "  ", None],
        "group": [None, "g", " "],
    }
    table = frame(columns)
    pairs = as_pairs(table, task=None, levels=["unit", "topic"], need_text=True)
    assert pairs.to_dict(as_series=False) == {
        "note": [" x ", None, "z"],
        "text_a": ["Q  1", "Q2", ""],
        "text_b": ["42", "7", "0"],
        "label": [0.0, None, 1.0],
        "task": ["asr", "sts", "sas"],
        "unit": ["1", "", "2.5"],
        "topic": ["a b", "", ""],
        "group": ["Q  1", "g", ""],
        "prompt": ["", "", ""],
    }
    assert table.equals(frame(columns))


def test_pandas_own_types_go_in():
    table = pd.DataFrame(
        {
            "text_a": ["NULL", 42, True],
            "label": pd.array([1, None, 0], dtype="Int64"),
            "domain": pd.Categorical(["x", None, "y"]),
            "day": pd.to_datetime(["2020-01-02", None, "2020-01-03"]),
            7: [1, 2, 3],
        },
        index=[9, 3, 5],
    )
    pairs = as_pairs(table, task="sas", levels=["domain"], need_text=False)
    assert pairs["text_a", "label", "domain", "7"].rows() == [
        ("NULL", 1, "x", 1),
        ("42", None, "", 2),
        ("True", 0, "y", 3),
    ]
    assert pairs["day"].dt.day().to_list() == [2, None, 3]


def test_a_table_with_no_rows_gets_the_same_columns():
    assert pairs_of(x=pl.Series([], dtype=pl.Int64)).schema == pairs_of(x=[1]).schema


def test_the_task_argument_wins_and_the_default_is_sts():
    assert pairs_of("SAS", task=[1, 2])["task"].to_list() == ["sas", "sas"]
    assert pairs_of(x=[1, 2])["task"].to_list() == ["sts", "sts"]


@pytest.mark.parametrize(
    ("given", "read"),
    [
        (["3.5", "4\u3000", "0", "", None, "NaN"], [3.5, 4, 0, None, None, None]),
        ([True, False], [1, 0]),
        ([None], [None]),
    ],
)
def test_labels_become_floats(given, read):
    labels = pairs_of(label=given)["label"]
    assert (labels.to_list(), labels.dtype) == (read, pl.Float64)


@pytest.mark.parametrize(
    ("task", "levels", "columns", "message"),
    [
        (None, [], {"label": ["1", "abc", "x"]}, r"Row 2: the label 'abc' is not a number \(2 rows"),
        (None, [], {"label": [-math.inf, 1.0]}, "Row 1: the label -inf is not finite"),
        ("asr", [], {"label": [0.0, None, 0.5]}, "Row 3: the label 0.5 is not 0 or 1"),
        (None, [], {"task": ["sts", "rank"]}, "Row 2: the task 'rank'"),
        (None, [], {"task": ["asr", None]}, "Row 2: the task ''"),
        ("sass", [], {"x": [1]}, "Did you mean 'sas'"),
        (None, ["domian"], {"domain": ["x"]}, "Did you mean 'domain'"),
        (None, ["x", "x"], {"x": [1]}, "named 2 times"),
        (None, ["global"], {"global": [1]}, "cannot be called 'global'"),
        (None, ["feature"], {"feature": [1]}, "cannot be called 'feature'"),
        (None, [], {"text_a": [["a", "b"]]}, "'text_a' holds List"),
    ],
)
def test_bad_content_is_named(task, levels, columns, message):
    with pytest.raises(InputError, match=message):
        pairs_of(task, levels, **columns)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pl.DataFrame({"text_a": ["a"]}), "no column 'text_b'"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "2 columns named 'x'"),
        ([("a", "b")], "not a list"),
    ],
)
def test_a_bad_table_is_named(table, message):
    with pytest.raises(InputError, match=message):
        as_pairs(table, task=None, levels=[], need_text=True)


def keys(domain="d", **columns):
    pairs = pairs_of(domain=domain, **columns)
    return row_keys(pairs, ["text_a", "text_b"], pairs.select("domain")).to_list()


def test_keys_follow_content_and_occurrence_and_not_labels_or_row_order():
    first = keys(text_a=["a", "ab", "a"], text_b=["bc", "c", "bc"], label=[1, 2, 3])
    assert len(set(first)) == 3
    assert keys(text_a=["ab", "a"], text_b=["c", "bc"]) == [first[1], first[0]]


def test_an_id_names_a_row_only_where_it_is_unique():
    texts = list("abcde")
    named, plain = keys(id=["007", "7", "x", "x", None], text_a=texts), keys(text_a=texts)
    assert named[2:] == plain[2:]
    assert named[0] != named[1] == keys(id=[7.0], text_a=["edited"])[0]


def test_one_id_names_a_row_in_each_place():
    first, second = keys(["q1", "q2"], id=["ann", "ann"], text_a=["a", "a"])
    assert first != second == keys("Q2", id=["ann"], text_a=["edited"])[0]


def test_keys_never_change_because_saved_models_hold_them():
    expected = [hashlib.sha256(text).hexdigest()[:32] for text in (b"id 1:71:d", b"1:d1:a1:b")]
    assert keys(id=[7, None], text_a=["a", "a"], text_b=["b", "b"]) == expected
