"""Which tree a table gets, and how its rows are named. Nothing here samples."""

import numpy as np
import polars as pl
import pytest

from stsjax import Notice
from stsjax.config import Settings
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import as_pairs
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import build_design
from stsjax.fitting.suggest import distinct
from stsjax.model.prior import Prior
from stsjax.scoring.digests import groups_of, keys_of


def working(levels=(), task="sas", **columns):
    return as_pairs(pl.DataFrame(columns), task=task, levels=levels, need_text=False)


def examples(levels=(), task="sas", **columns):
    pairs = working(levels, task, **columns)
    x = np.arange(pairs.height) % 2.0
    return Dataset(groups_of(pairs, levels), pl.DataFrame({"x": x}), np.linspace(0, 1, pairs.height), None)


def design(rows, model="adaptive", prior="weak"):
    return build_design(rows, Settings(model=model, prior=prior, label_range=(0, 1)))


def lineages(fitted, rows):
    return [fitted.tree.lineage(path) for _, path, _ in fitted.grouping.split(rows.groups)]


@pytest.mark.parametrize(
    ("levels", "columns", "expected", "noise"),
    [
        ([], {"text_a": ["p", "q"]}, ("global", "question"), "global"),
        (
            ["domain"],
            {"domain": ["a", "b"], "prompt": ["p", "q"]},
            ("global", "domain", "question"),
            "domain",
        ),
        (
            ["hw", "question"],
            {"hw": ["a", "b"], "question": [1, 1], "prompt": ["p", "q"]},
            ("global", "hw", "question"),
            "hw",
        ),
        (
            ["question"],
            {"question": [1, 1], "prompt": ["p", "q"]},
            ("global", "question", "question_text"),
            "question",
        ),
        (["course"], {"course": ["a", "b"]}, ("global", "course"), "course"),
    ],
)
def test_the_innermost_level_of_sas_is_the_question(levels, columns, expected, noise):
    fitted = design(examples(levels, **columns))
    assert fitted.tree.levels == expected
    assert len(fitted.tree.nodes[-1]) == 2
    assert fitted.spec.residual.groups.name == noise


def test_the_papers_model_has_no_question_level():
    rows = examples(["domain"], domain=["a"] * 4, prompt=list("pqrs"))
    assert design(rows, prior="paper").tree.levels == ("global", "domain")


def test_a_lone_named_level_is_the_individual_models_domain():
    rows = examples(["course"], course=["a", "b"], prompt=["p", "q"])
    assert design(rows, "individual").tree.nodes == ((("a",), ("b",)),)


@pytest.mark.parametrize(("level", "expected"), [("question", (0, 1)), ("course", (0,))])
def test_another_prompt_is_another_question_unless_the_level_says_otherwise(level, expected):
    fitted = design(examples([level], **{level: ["a", "b"]}, prompt=["p", "q"]))
    assert lineages(fitted, examples([level], **{level: ["B"]}, prompt=["q?"])) == [expected]


def test_each_task_has_its_own_scales_and_only_graded_ones_have_noise():
    rows = examples(["domain"], domain=["a"] * 3)
    rows = Dataset(
        rows.groups.with_columns(task=pl.Series(["sts", "sas", "asr"])), rows.columns, rows.label, None
    )
    spec = design(rows).spec
    assert [plate.name for plate in spec.sites["scale_domain"]] == ["task", "feature"]
    assert spec.residual.groups.labels == ("sas / a", "sts / a")
    settings = Settings(prior=Prior(), label_range=(0, 1))
    assert list(build_design(rows.cleared(), settings, prior_only=rows.tasks).tasks) == ["asr", "sas", "sts"]


def test_a_question_is_named_by_its_id_and_known_by_its_text():
    rows = examples(prompt=["p", "q", "r", "s"], question_id=["Q1", "Q2", "Q2", ""])
    fitted = design(rows)
    leaves = [fitted.tree.labels(1)[lineage[-1]] for lineage in lineages(fitted, rows)]
    assert [name[:3] for name in leaves[:3]] == ["Q1", "Q2 ", "Q2 "] and len(set(leaves)) == 4
    assert lineages(fitted, examples(prompt=["p"])) == lineages(fitted, rows)[:1]


def test_an_id_counts_within_its_list():
    both = keys_of(working(task="asr", text_a=["q1", "q1", "q2"], text_b=list("abc"), id=[1, 2, 1]), [], [])
    alone = keys_of(working(task="asr", text_a=["q2"], text_b=["edited"], id=[1]), [], [])
    assert both.is_unique().all() and both[2] == alone[0]


def test_a_level_made_of_the_texts_is_kept_as_digests():
    text = "What is the role of a prototype program?"
    places = groups_of(working(["item"], item=[text, "sports"], text_a=[text, "sports"]), ["item"])
    assert len(places["item"][0]) == 12 and places["item"][1] == "sports"


def test_equal_numbers_alone_do_not_make_rows_repeats():
    rows = examples(task="sts", id=list(range(10)))
    assert len(distinct(rows[np.arange(2)], rows)[0]) == 10


@pytest.mark.parametrize(
    ("labels", "scale"),
    [([0, 5], LabelRange(0, 5)), ([0.2, 1], LabelRange(0, 1)), ([1000, 1010], LabelRange(1000, 1010, False))],
)
def test_a_guessed_scale_is_announced(labels, scale):
    with pytest.warns(Notice, match="is assumed"):
        assert LabelRange.guess(np.array(labels)) == scale
