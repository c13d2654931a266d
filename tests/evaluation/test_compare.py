import polars as pl
import pytest
from scipy import stats

from stsjax.errors import InputError
from stsjax.evaluation.compare import paired_differences

OURS, THEIRS = [0.7, 0.8, 0.75, 0.9], [0.6, 0.78, 0.7, 0.8]


def results(model, values, train_size=20):
    cell = {"model": model, "train_size": train_size, "task": "sts", "metric": "pearson"}
    return pl.DataFrame(cell | {"split": range(len(values)), "value": values})


def test_differences_pair_by_split_and_match_scipy():
    table = pl.concat([results("ours", OURS), results("ridge", THEIRS).reverse()])
    (row,) = paired_differences(table, "ours").rows()
    assert row[:5] == ("ours", "ridge", 20, "sts", "pearson")
    assert row[5:] == pytest.approx((0.0675, *stats.ttest_rel(OURS, THEIRS).confidence_interval()))


def test_only_shared_splits_count_and_one_gives_no_interval():
    table = pl.concat([results("ours", OURS), results("ridge", [None, 0.5]), results("ridge", THEIRS, 50)])
    found = paired_differences(table, "ours")
    assert found["difference", "lower", "upper"].rows() == [(pytest.approx(0.3), None, None)]


def test_a_model_alone_has_no_differences():
    found = paired_differences(results("ours", OURS), "ours")
    assert found.is_empty()
    assert found.columns == ["model", "rival", "train_size", "task", "metric", "difference", "lower", "upper"]


def test_an_unknown_reference_is_refused():
    with pytest.raises(InputError, match="Did you mean 'ours'"):
        paired_differences(results("ours", OURS), "our")
