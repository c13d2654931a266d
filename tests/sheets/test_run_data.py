"""`stsjax run data=file` reads a table as the commands do."""

import pytest

from stsjax.cli.sweep import config
from stsjax.errors import InputError
from stsjax.experiments import datasets
from stsjax.features.sets import FeatureSet
from stsjax.scoring.inputs import Inputs

QUIZ = "Reference,Response,Final,Max points\nLIFO,a pile,4,10\nFIFO,a line,2,2\nFIFO,a row,,2\n"


def loaded(path, *overrides):
    config.register()
    settings = config.typed(config.composed(["data=file", f"data.path={path}", *overrides]))
    return datasets.load(settings.data, Inputs((FeatureSet("light"),), ()))


@pytest.mark.parametrize("column", ["+data.columns.label=Final", "+data.columns={label:Final}"])
@pytest.mark.parametrize(("overrides", "labels"), [([], [40, 100]), (["data.label_range=[0,10]"], [4, 10])])
def test_a_label_is_a_share_of_its_questions_points(save, column, overrides, labels):
    data = loaded(save(QUIZ, "quiz.csv"), column, *overrides)
    assert (data.pairs["label"].to_list(), data.label_range.high) == (labels, labels[-1])


def test_a_key_and_labels_are_read_and_checksummed(save):
    sheet = save("Name,Q1,Q1 points\nAl,pile,4\nBo,heap,\n", "sheet.csv")
    key = save("Question,Reference,Reference 2,Max points\nQ1,LIFO,a pile,5\n", "key.csv")
    labels = save("Name,Q1,Q1 points\nBo,heap,1\n", "labels.csv")
    data = loaded(sheet, f"data.key={key}", f"data.labels=[{labels}]")
    assert data.pairs["domain", "references", "label"].rows() == [
        ("all", ["LIFO", "a pile"], 4),
        ("all", ["LIFO", "a pile"], 1),
    ]
    assert (data.levels, list(data.checksums)) == (["question"], ["sheet.csv", "key.csv", "labels.csv"])


def test_a_role_without_its_plus_gets_the_mend():
    with pytest.raises(InputError, match=r"Write \+data\.columns\.label=Final"):
        loaded("quiz.csv", "data.columns.label=Final")


def test_a_file_without_labels_is_refused(save):
    with pytest.raises(InputError, match=r"data\.columns\.label="):
        loaded(save(QUIZ, "quiz.csv"))
