import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from stsjax.data import corpora
from stsjax.data.pairs import MAX_CHARACTERS
from stsjax.errors import CellError, InputError, Notice
from stsjax.features import cache, sets
from stsjax.features.paper import Paper
from stsjax.features.paraphrases import FILE_NAME
from stsjax.features.sets import FeatureSet, extract, fingerprint
from stsjax.flags import Flag
from stsjax.sheets.load import read_sheet

PAPER = FeatureSet("paper")
ORDINARY = [(f"The farmer buys {n} goats.", f"A farmer purchased {n % 3} sheep") for n in range(10)]


def table(rows, task="sts"):
    pairs = pl.DataFrame(rows, schema={"text_a": pl.String, "text_b": pl.String}, orient="row")
    return pairs.with_columns(task=pl.lit(task))


@pytest.fixture
def ppdb(tmp_path, monkeypatch):
    """An empty cache, and a paraphrase database of two lines."""
    monkeypatch.setenv("STSJAX_DATA", str(tmp_path))
    monkeypatch.setenv("STSJAX_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "ppdb" / FILE_NAME
    path.parent.mkdir()
    path.write_bytes(b"buy\tpurchase\r\nlarge\tbig\r\n")
    return path


@pytest.fixture
def computed(ppdb, monkeypatch):
    """The pairs that were computed, not read from the cache."""
    seen = []

    def compute(pairs, feature_set):
        seen.extend(pairs)
        return Paper().compute(pairs, feature_set)

    monkeypatch.setattr(sets.SETS["paper"], "compute", compute)
    return seen


@pytest.mark.parametrize(
    ("task", "share"), [("sts", 6 / 9), ("sas", 3 / 4), ("asr", 3 / 4), ("retrieval", 3 / 4)]
)
def test_alignment_counts_both_texts_for_sts_and_the_first_otherwise(ppdb, task, share):
    # The database has one of the two paraphrases in each order.
    pairs = table([("Ann buys a big house", "Large red boats were purchased by Ann")], task)
    assert extract(pairs, PAPER).columns["alignment"].to_list() == [share]


@pytest.mark.parametrize(("task", "cosine"), [("sts", 6 / 52**0.5), ("sas", 3 / 5)])
def test_cosine_sums_the_content_lemmas(ppdb, tmp_path, task, cosine):
    (tmp_path / "vectors.txt").write_text("cat 3 0\ndog 0 4\nthe 5 5\n")
    pairs = table([("the cat", "Cats, cats and the dogs")], task)
    columns = extract(pairs, FeatureSet("paper", vectors=str(tmp_path / "vectors.txt"))).columns
    assert columns["cosine"][0] == pytest.approx(cosine)


def test_golden_values(ppdb):
    """Saved models rely on these. If they change, raise the recipe's version."""
    rows = [
        ("The U.S. didn't buy 1,000 large jets.", "He can't purchase the 1000 big planes before May"),
        ("A stack is last in, first out", "Stacks push and pop: the last item pushed leaves first"),
    ]
    pairs = pl.concat(table(rows, task) for task in ("sts", "sas"))
    assert fingerprint(PAPER)["version"] == "2"
    golden = [[0.533333, 0.588131], [0.5, 0.560222], [0.666667, 0.588131], [0.75, 0.652231]]
    np.testing.assert_allclose(extract(pairs, PAPER).columns.to_numpy(), golden, atol=1e-5)


def test_texts_with_nothing_to_compare_are_finite_and_flagged(ppdb):
    features = extract(table([("", "a cat"), ("the of", "and"), ("???", "zxqv"), *ORDINARY]), PAPER)
    assert features.columns.shape == (13, 2)
    assert np.isfinite(features.columns.to_numpy()).all()
    assert features.evidence["reason"].to_list() == [Flag.EMPTY_A] + [Flag.NO_CONTENT_A] * 2 + [""] * 10


def test_no_rows_give_the_same_columns(ppdb):
    columns, embedding, evidence = extract(table([]), PAPER)
    assert columns.schema == {"alignment": pl.Float64, "cosine": pl.Float64}
    assert (columns.height, embedding, evidence.height, evidence["reason"].dtype) == (0, None, 0, pl.String)


def test_repeats_are_computed_once_and_keep_their_places(computed):
    columns = extract(table(ORDINARY + ORDINARY[::-1]), PAPER).columns
    assert len(computed) == 10
    assert_frame_equal(columns[:10], columns[10:].reverse())


def test_only_an_edited_pair_is_computed_again(computed):
    before = extract(table(ORDINARY), PAPER).columns
    after = extract(table([("goats", "goats"), *ORDINARY[1:]]), PAPER).columns
    assert [pair.text_a for pair in computed[10:]] == ["goats"]
    assert after["alignment"][0] == 1 > before["alignment"][0]
    assert_frame_equal(before[1:], after[1:], check_exact=True)


def test_features_follow_the_content_of_their_resources(ppdb, tmp_path):
    path, pairs = tmp_path / "vectors.txt", table([("cat", "dog")])
    own = FeatureSet("paper", vectors=str(path))
    path.write_text("cat 1 0\ndog 0 1\n")
    first = fingerprint(own)
    assert extract(pairs, own).columns.row(0) == (0, 0)
    path.write_text("cat 1 0\ndog -1 0\n")
    assert extract(pairs, own).columns.row(0) == (0, -1)
    ppdb.write_text("cat\tdog\n")
    assert extract(pairs, own).columns.row(0) == (1, -1)
    assert {key for key, value in fingerprint(own).items() if value != first[key]} == {"vectors", "ppdb"}


def test_the_fingerprint_ignores_paths_and_unused_resources(ppdb, tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).write_text("cat 1 0\n")
    moved = FeatureSet("paper", vectors=str(tmp_path / "two"), encoder="another")
    assert fingerprint(FeatureSet("paper", vectors=str(tmp_path / "one"))) == fingerprint(moved)


def test_interrupted_work_resumes(computed, monkeypatch):
    def interrupted(pairs, feature_set):
        yield from Paper().compute(pairs[:7], feature_set)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cache, "ROWS_PER_WRITE", 3)
        patch.setattr(sets.SETS["paper"], "compute", interrupted)
        extract(table(ORDINARY), PAPER)
    extract(table(ORDINARY), PAPER)
    assert len(computed) == 4


def test_a_damaged_cache_gives_a_notice_and_the_same_values(ppdb, tmp_path):
    before = extract(table(ORDINARY), PAPER).columns
    (tmp_path / "cache" / "values.sqlite").write_bytes(b"not a database" * 100)
    with pytest.warns(Notice, match="damaged"):
        assert_frame_equal(extract(table(ORDINARY), PAPER).columns, before, check_exact=True)


def test_threads_agree_with_one_call(ppdb, tmp_path, monkeypatch):
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda start: extract(table(ORDINARY[start:]), PAPER).columns, range(8)))
    monkeypatch.setenv("STSJAX_CACHE", str(tmp_path / "another"))
    whole = extract(table(ORDINARY), PAPER).columns
    assert all(part.equals(whole[start:]) for start, part in enumerate(parts))


def test_a_warm_start_loads_nothing(ppdb):
    extract(table([("cats", "dogs")]), PAPER)
    code = """
import sys, polars as pl
from stsjax.features import paraphrases, sets
sets.extract(pl.DataFrame({"task": "sts", "text_a": "cats", "text_b": "dogs"}), sets.FeatureSet("paper"))
heavy = {"jax", "simplemma", "safetensors", "wordllama", "stanza"} & sys.modules.keys()
print(sorted(heavy), paraphrases._read.cache_info().misses)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[] 0"


def test_a_text_past_the_limit_is_refused_by_row(ppdb):
    longest = "é" * MAX_CHARACTERS
    assert extract(read_sheet(table([(longest, longest)])).pairs.table, PAPER).columns["alignment"][0] == 1
    with pytest.raises(CellError, match="Row 2, column 'text_b': the text has 20,001 characters") as refused:
        read_sheet(table([("a", "b"), ("a", longest + "x")]))
    assert (refused.value.row, refused.value.column) == (1, "text_b")


def test_missing_things_are_named(ppdb):
    with pytest.raises(InputError, match="Did you mean 'paper'"):
        extract(table(ORDINARY), FeatureSet("papers"))
    ppdb.unlink()
    with pytest.raises(InputError, match="stsjax data fetch ppdb"):
        extract(table(ORDINARY), PAPER)


def test_mohler_reaches_the_papers_level(public_data):
    pairs = corpora.mohler()
    design = extract(pairs, PAPER).columns.with_columns(bias=1.0).to_numpy()
    labels, predictions = pairs["label"].to_numpy() / 5, np.empty(pairs.height)
    for domain in pairs["domain"].unique():
        held_out = (pairs["domain"] == domain).to_numpy()
        predictions[held_out] = design[held_out] @ np.linalg.lstsq(design[~held_out], labels[~held_out])[0]
    assert np.corrcoef(predictions, labels)[0, 1] > 0.55
    assert np.sqrt(np.mean((predictions - labels) ** 2)) < 0.185
