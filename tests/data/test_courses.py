import pytest

from stsjax.data import courses
from stsjax.errors import InputError

PUBLISHED = {
    courses.beetle: {"training": (3941, 47), "unseen_answers": (439, 47), "unseen_questions": (819, 9)},
    courses.scientsbank: {
        "training": (4969, 135),
        "unseen_answers": (540, 135),
        "unseen_questions": (733, 15),
        "unseen_domains": (4562, 46),
    },
    courses.saf: {"training": (1476, 18), "unseen_answers": (252, 18), "unseen_questions": (384, 4)},
}


@pytest.mark.parametrize("read", PUBLISHED, ids=lambda read: read.__name__)
def test_each_part_has_its_published_answers_and_questions(public_data, read):
    pairs = read()
    parts = pairs.partition_by("part", as_dict=True).items()
    assert {part: (rows.height, rows["question"].n_unique()) for (part,), rows in parts} == PUBLISHED[read]
    assert pairs.null_count().sum_horizontal().item() == 0
    if "max_points" in pairs.columns:
        assert pairs["label"].is_between(0, pairs["max_points"]).all()
        assert pairs["text_b"].str.split(" ").list.len().median() == pytest.approx(57, abs=2)
    else:
        assert set(pairs["label"]) == {0, 1} and pairs["label"].mean() == pytest.approx(0.4, abs=0.04)


def test_a_damaged_archive_names_the_mend(tmp_path, monkeypatch):
    monkeypatch.setenv("STSJAX_DATA", str(tmp_path))
    (tmp_path / "semeval2013").mkdir()
    for name in ("LICENSE", "semeval-3way.zip"):
        (tmp_path / "semeval2013" / name).write_text("cut short")
    with pytest.raises(InputError, match=r"semeval-3way\.zip.*data fetch"):
        courses.beetle()
