"""Adding a feature set, or a version of one, from outside the package."""

import numpy as np
import polars as pl
import pytest

import stsjax
from stsjax.errors import InputError
from stsjax.features.light import Light
from stsjax.features.lookup import sentence_vectors
from stsjax.features.sets import SETS, FeatureSet, Recipe, Row, extract, fingerprint, likeness, mismatches

PAIRS = pl.DataFrame({"task": "sts", "text_a": ["a cat", "a dog"], "text_b": ["the cat", "it rains"]})


class Toy(Recipe):
    likeness = ("shared",)

    def compute(self, pairs, feature_set):
        for pair in pairs:
            yield Row({"shared": len(set(pair.text_a) & set(pair.text_b))}, None, "")


class Doubled(Light):
    version = 2
    previous = Light()

    def compute(self, pairs, feature_set):
        for row in super().compute(pairs, feature_set):
            yield row._replace(columns={name: 2 * value for name, value in row.columns.items()})


def test_a_scorer_learns_from_a_set_added_from_outside(monkeypatch):
    monkeypatch.setitem(SETS, "toy", Toy())
    # Only the toy's column can tell these labels: they count the letters that the texts share.
    answers = [letters[:count] + "z" for letters in ("abcde", "edcba", "cadbe") for count in range(6)]
    table = pl.DataFrame({"text_a": "abcde", "text_b": answers, "label": [len(b) - 1.0 for b in answers]})
    scorer = stsjax.Scorer(task="sts", label_range=(0, 5), features="toy", prior="weak", model="global").fit(
        table
    )
    found = scorer.predict(pl.DataFrame({"text_a": "vwxyz", "text_b": ["v", "wxyz"]}))
    assert found["prediction"].to_list() == pytest.approx([1, 4], abs=0.3)


def test_a_set_with_no_sentence_vectors_cannot_rank_a_list(monkeypatch):
    monkeypatch.setitem(SETS, "toy", Toy())
    with pytest.raises(InputError, match="'toy' features have no sentence vectors"):
        sentence_vectors(["a text"], FeatureSet("toy"))


def test_a_second_version_leaves_the_first_callable(monkeypatch, tmp_path):
    newest, first = FeatureSet("light"), FeatureSet("light", version=1)
    before, saved = extract(PAIRS, first).columns.to_numpy(), fingerprint(first)
    monkeypatch.setitem(SETS, "light", Doubled())
    monkeypatch.setenv("STSJAX_CACHE", str(tmp_path))
    np.testing.assert_array_equal(extract(PAIRS, newest).columns.to_numpy(), 2 * before)
    np.testing.assert_array_equal(extract(PAIRS, first).columns.to_numpy(), before)
    assert (mismatches(saved, first), mismatches(saved, newest)) == ([], ["version"])


def test_a_version_from_a_later_stsjax_is_refused():
    with pytest.raises(InputError, match=r"no version 7 of the 'light' features.*Upgrade"):
        extract(PAIRS, FeatureSet("light", version=7))


def test_mismatches_names_each_part_that_changed_or_that_one_side_lacks():
    light = FeatureSet("light")
    saved = fingerprint(light) | {"vectors": "other", "parser": "some"}
    del saved["lemmas"]
    assert mismatches(saved, light) == ["lemmas", "parser", "vectors"]


def test_likeness_sums_the_columns_that_the_sets_name(monkeypatch):
    monkeypatch.setitem(SETS, "toy", Toy())
    columns = pl.DataFrame({"cosine": 1.0, "recall": 2.0, "alignment": 4.0, "length": 8.0, "shared": 16.0})
    assert likeness(columns, [FeatureSet("light")]).to_list() == [7]
    assert likeness(columns, [FeatureSet("paper"), FeatureSet("toy")]).to_list() == [21]
    assert likeness(columns, []).to_list() == [0]
