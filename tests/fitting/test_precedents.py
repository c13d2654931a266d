import numpy as np
import polars as pl

import stsjax
from stsjax.data.label_range import LabelRange
from stsjax.fitting.dataset import QUESTION, Dataset
from stsjax.fitting.extra_terms import find_precedents, rule_probabilities
from stsjax.flags import Flag

DIFFERS, EQUAL = (Flag.NUMBER_DIFFERS.value, 1.0, 0.0), (Flag.EQUAL_VALUE.value, 0.0, 1.0)
PRIOR = stsjax.Prior(other_value_chance=0.85)


def dataset(*rows):
    question, feature, sign, label = zip(*rows, strict=True)
    evidence = pl.DataFrame(list(sign), ["reason", "lowest", "highest"], orient="row")
    groups, columns = pl.DataFrame({QUESTION: question}), pl.DataFrame({"cosine": feature})
    return Dataset(groups, columns, np.array(label, float), evidence=evidence)


def test_labels_that_agree_with_the_rules_change_nothing():
    assert not find_precedents(dataset(("q", 0.1, DIFFERS, 0), ("q", 0.9, EQUAL, 5)), LabelRange(0, 5))


def test_a_label_overrules_its_own_answer_and_softens_the_rule_in_its_question():
    precedents = find_precedents(dataset(("q", 0.1, DIFFERS, 5), ("q", 0.9, EQUAL, 0)), LabelRange(0, 5))
    new = [
        ("q", 0.1, DIFFERS),
        ("q", 0.2, DIFFERS),
        ("r", 0.1, DIFFERS),
        ("q", 0.9, EQUAL),
        ("q", 1.0, EQUAL),
    ]
    found = rule_probabilities(dataset(*((*row, None) for row in new)), PRIOR, precedents)
    assert found.tolist() == [[0, 0], [0, 0], [0.85, 0], [0, 0], [0, 1]]


def test_a_few_marks_overrule_only_their_own_answer():
    precedents = find_precedents(dataset(("q", 0.1, DIFFERS, 1)), LabelRange(0, 5))
    new = dataset(("q", 0.1, DIFFERS, None), ("q", 0.2, DIFFERS, None))
    found = rule_probabilities(new, PRIOR, precedents)
    assert found.tolist() == [[0, 0], [0.85, 0]]


def test_a_fit_gives_way_to_the_instructor_and_keeps_that_in_its_file(tmp_path):
    answers = {"1/2": 0, "0.4": 5, "0.5": 5, "0.9": 0, "I do not know": 0}
    table = pl.DataFrame({"text_a": "0.5", "text_b": list(answers), "label": list(answers.values())})
    stsjax.Scorer(task="sas", features="light", label_range=(0, 5)).fit(table).save(tmp_path / "model")
    scored = stsjax.load(tmp_path / "model").predict(table.drop("label"))
    fraction, near, same, *_ = scored.rows(named=True)
    assert fraction["lower"] < 5 == same["lower"]
    assert near["prediction"] > 0.25 * 5  # the most that the rule would leave it
