import datetime
import unicodedata

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from stsjax.data.pairs import as_pairs, row_keys
from stsjax.errors import CellError, InputError
from stsjax.sheets.chunk import Chunk, Request, SheetLayout, Slot
from stsjax.sheets.layouts import LAYOUTS
from stsjax.sheets.load import read_sheet
from stsjax.sheets.sheet import Sheet
from stsjax.sheets.write_back import with_results
from tests.io.chunks import read_chunks

QUIZ = """ID,Domain,Question ID,Question text,Model answer,Student answer,Score,Max points
1,cs,Q1,What is a stack?,LIFO,a pile,4,5
2,cs,Q2,What is a queue?,FIFO,a line,2,2
3,cs,Q2,What is a queue?,FIFO,,,2
"""
KEY = """Question,Question text,Reference,Reference 2,Max points
Q1,What is a stack?,LIFO,a pile,5
Q2,,FIFO,,2
"""
WIDE = "Name,Q1,Q1 points,Q2,Q2 points\nAl,pile,4,line,\nBo,heap,,row,2\n"
MIXED = "task,text_a,text_b,label,max_points\nsas,LIFO,pile,4,5\nasr,Who  won? ,Al,1,\n"
WORKING = ["task", "text_a", "text_b", "prompt", "label", "max_points", "question_id"]
TEXTS = {"text_a": ["LIFO ", ""], "text_b": ["a pile", None]}
COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "Café") for form in ("NFC", "NFD"))


@pytest.mark.parametrize("read", [lambda path: path, str, pl.read_csv, pd.read_csv])
def test_a_file_and_its_dataframe_are_read_alike(save, read):
    loaded = read_sheet(read(save(QUIZ, "quiz.csv")))
    assert loaded.pairs.table[WORKING].rows() == [
        ("sas", "LIFO", "a pile", "What is a stack?", 4, 5, "Q1"),
        ("sas", "FIFO", "a line", "What is a queue?", 2, 2, "Q2"),
        ("sas", "FIFO", "", "What is a queue?", None, 2, "Q2"),
    ]
    assert loaded.pairs.table["id"].to_list() == ["1", "2", "3"]
    assert (loaded.levels, loaded.label_range[:2], loaded.tasks) == (["domain"], (0, 100), ["sas"])
    assert "3 rows, 2 labelled, 1 domain, 2 questions; task sas; scale 0 to 2 or 5, by the column" in str(
        loaded
    )


@pytest.mark.parametrize("header", ["score", "Label", "Gold score"])
def test_labels_under_a_usual_header_are_not_dropped(header):
    assert read_sheet(pl.DataFrame(TEXTS | {header: [3, None]})).pairs.table["label"].to_list() == [3, None]


def test_a_dataframe_reads_numbers_as_a_file_does():
    assert read_sheet(pl.DataFrame(TEXTS | {"label": ["3,5", " "]})).pairs.table["label"].to_list() == [
        3.5,
        None,
    ]


@pytest.mark.parametrize("rows", [2, 0])
@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"label": [1, None], "Label": ["x", "y"], "score": [9, 9], "Text A": ["x", "y"]}, {}),
        ({"label": [True, False], "query": ["q", "q"], "response": ["r", "r"], "group": [1, 2]}, {}),
        ({"label": ["1", "NaN"], "tags": [["a"], []], "day": [datetime.date(2020, 1, 2), None]}, {}),
        ({"question": ["Q1", "Q2"], "id": [7.0, None]}, {"task": "sas", "levels": ["question"]}),
        ({"question": ["Q1", "Q2"], "prompt": [" Why? ", None]}, {"task": "SAS"}),
        ({"grade": [7, 8], "Grade ": ["a", "b"]}, {"levels": ["grade", "Grade "]}),
        ({"task": [None, None], "u": pl.Series([0.1, 2], dtype=pl.Float32)}, {"numeric": ["u"]}),
        ({"task": ["ASR", "sas"], "label": [1, 3], "query": [1, 2]}, {"need_texts": False}),
        ({"document": [1, 2]}, {"need_texts": False, "numeric": ["document"]}),
    ],
)
def test_exactly_named_columns_are_taken_as_they_are(columns, options, rows):
    table = pl.DataFrame(TEXTS | columns).head(rows)
    expected = as_pairs(table, task=options.get("task"), levels=options.get("levels", []), need_text=True)
    pairs = read_sheet(table, **options).pairs.table
    assert_frame_equal(pairs.drop("max_points", "question_id", "grader"), expected, check_column_order=False)


def test_a_question_that_is_asked_is_the_prompt_even_as_a_level():
    table = pl.DataFrame(TEXTS | {"question": ["What is a stack?", "Define osmosis"]})
    pairs = read_sheet(table, task="sas", levels=["question"]).pairs.table
    assert pairs["prompt", "question_id"].rows() == [("What is a stack?", ""), ("Define osmosis", "")]


@pytest.mark.parametrize(
    "columns", [{"label": ["abc", "x"]}, {"score": [1, 2], "grade": [3, 4]}, {"Score": [[1], [2]]}]
)
def test_labels_that_are_not_read_cannot_be_wrong(columns):
    pairs = read_sheet(pl.DataFrame(TEXTS | columns), read_labels=False, label_range=(0, 1)).pairs.table
    assert pairs["label"].to_list() == [None, None]


@pytest.mark.parametrize("sheet", ["Q1,Q1 points,Q2\na,abc,b\n", "Question,Answer,Grade\nQ1,a,abc\nQ2,b,9\n"])
def test_nor_can_those_beside_a_key(load, sheet):
    pairs = read_sheet(load(sheet), key=load(KEY, "key.csv"), read_labels=False).pairs.table
    assert pairs["label"].to_list() == [None, None]


@pytest.mark.parametrize(
    ("text", "key"), [(QUIZ, None), (MIXED, None), ("query,passage\n Who  won?,Al\n", None), (WIDE, KEY)]
)
@pytest.mark.parametrize("rows", [slice(None), slice(0)])
def test_loaded_pairs_load_as_themselves(save, text, key, rows):
    loaded = read_sheet(save(text), key=key and save(key, "key.csv"))
    for levels in (None, loaded.levels):
        assert_frame_equal(
            read_sheet(loaded.pairs.table[rows], levels=levels).pairs.table, loaded.pairs.table[rows]
        )


def test_a_key_and_labels_may_be_dataframes(save):
    wide, key = pl.read_csv(save(WIDE)), pd.read_csv(save(KEY, "key.csv"))
    labels = pl.DataFrame({"Name": ["Bo"], "question": ["Q1"], "answer": ["heap"], "label": [1]})
    loaded = read_sheet(wide, key=key, labels=[labels])
    assert loaded.levels == ["question"]
    assert loaded.pairs.table["question_id", "references", "label", "max_points"].rows() == [
        ("Q1", ["LIFO", "a pile"], 4, 5),
        ("Q2", ["FIFO"], None, 2),
        ("Q1", ["LIFO", "a pile"], 1, 5),
        ("Q2", ["FIFO"], 2, 2),
    ]
    assert read_sheet(wide.clear(), key=key).pairs.table.schema == loaded.pairs.table.schema


@pytest.mark.parametrize("references", [["Smith 2004", "none"], [["Smith 2004"], []]])
def test_a_column_that_is_only_called_references_is_not_a_keys(references):
    assert (
        "references" not in read_sheet(pl.DataFrame(TEXTS | {"references": references})).pairs.table.columns
    )


@pytest.mark.parametrize(
    ("header", "ids"), [("qid", [1, 2]), ("question", ["Unit 1 Q2 b", "osmosis"]), ("Item", ["3.1", "#4(a)"])]
)
def test_a_questions_id_is_found(header, ids):
    table = pl.DataFrame(TEXTS | {header: ids, "prompt": "Why?"})
    assert read_sheet(table, task="sas").pairs.table["question_id"].to_list() == [str(name) for name in ids]


@pytest.mark.parametrize("text", ["Why?", "Define osmosis", "Name 3 organs", "x" * 41, None])
def test_a_questions_text_is_never_its_id(text):
    table = pl.DataFrame(TEXTS | {"Question ID": ["Q1", text]})
    assert read_sheet(table, task="sas").pairs.table["question_id"].to_list() == ["Q1", ""]


def test_a_fitted_models_levels_stay_as_they_are(load):
    assert (
        read_sheet(pl.DataFrame(TEXTS), levels=["domain"], fixed_levels=True).pairs.table["domain"][0] == ""
    )
    assert read_sheet(load(WIDE), key=load(KEY, "key.csv"), levels=[], fixed_levels=True).levels == []
    with pytest.raises(InputError, match="'domain'"):
        read_sheet(pl.DataFrame(TEXTS), levels=["domain"])


def test_a_name_is_one_name_in_either_unicode_form():
    names = [COMPOSED, DECOMPOSED]
    table = pl.DataFrame({"text_a": names, "text_b": names, "domain": names, "qid": names, "id": names})
    pairs = read_sheet(table, task="asr").pairs.table
    assert pairs["domain", "group", "question_id"].unique().rows() == [(COMPOSED,) * 3]
    assert pairs["text_b"].to_list() == names
    first, second = (row_keys(pairs[row], ["text_b"], pairs[row].select("domain"))[0] for row in (0, 1))
    assert first == second


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "text_a,text_b,Score\n\na,b,1\na,c,7\n",
            {"label_range": (0, 5)},
            "line 4, column 'Score': 7 is outside",
        ),
        (QUIZ + "4,cs,Q2,What is a queue?,FIFO,a row,3,2\n", {}, "line 5.* 0 to 2.*the column 'Max points'"),
        (QUIZ, {"label_range": (1, 5)}, "maximum points in .* do not fit the range 1 to 5"),
        ("query,passage,Relevant\n\nq,a,2\n", {}, "line 3, column 'Relevant': the label 2.0 is not 0 or 1"),
    ],
)
def test_a_bad_label_is_refused_at_its_line(save, text, options, message):
    with pytest.raises(InputError, match=message):
        sheet = read_sheet(save(text), **options)
        sheet.check_labels(sheet.label_range)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (TEXTS | {"score": [1, 2], "grade": [3, 4]}, {}, "Rename the right one to 'label'"),
        ({"text_a": ["a"], "other": ["b"]}, {}, "no column 'text_b'.*Rename"),
        (TEXTS | {"score": [1, 7]}, {"label_range": (0, 5)}, "row 2, column 'score'.*label_range in Python"),
        (TEXTS | {"label": ["1", "abc"]}, {}, "row 2, column 'label': 'abc' is not a number"),
        (TEXTS | {"label": [1.0, float("inf")]}, {}, "row 2, column 'label': 'inf' is not a number"),
        (TEXTS | {"max_points": [5, None]}, {}, "row 2, column 'max_points'.*drop the column"),
        (TEXTS | {"max_points": [5, 2]}, {"levels": ["max_points"]}, "cannot be called 'max_points'"),
    ],
)
def test_a_dataframes_fault_is_mended_in_python(columns, options, message):
    with pytest.raises(InputError, match=message):
        sheet = read_sheet(pl.DataFrame(columns), **options)
        sheet.check_labels(sheet.label_range)


def test_a_cells_fault_carries_its_place():
    with pytest.raises(CellError) as raised:
        read_sheet(pl.DataFrame(TEXTS | {"task": ["sts", "essay"]}))
    assert (raised.value.row, raised.value.column) == (1, "task")


def test_chunks_give_the_pairs_and_the_counts_of_the_whole(save):
    path = save(QUIZ)
    whole, chunked = read_sheet(path), Sheet(lambda: read_chunks(path, 2), Request())
    assert_frame_equal(pl.concat(chunk.pairs for chunk in chunked.chunks()), whole.pairs.table)
    assert str(chunked) == str(whole)


def test_a_new_layout_is_one_class_and_one_entry(load, monkeypatch):
    class Arrows(SheetLayout):
        @classmethod
        def recognises(cls, first, request):
            return "Pair" in first.cells.columns

        def read(self, table):
            texts = table.cells["Pair"].str.split_exact(" > ", 1).struct.rename_fields(["text_a", "text_b"])
            return Chunk(self, table, texts.struct.unnest(), [Slot("Pair", None, ())], {}, "arrows")

    monkeypatch.setitem(LAYOUTS, "arrows", Arrows)
    loaded = read_sheet(load("id,Pair\n1,a > b\n"))
    assert loaded.pairs.table["text_a", "text_b"].rows() == [("a", "b")]
    written = with_results(loaded.whole, pl.DataFrame({"prediction": [0.5]}))
    assert written.cells.rows() == [("1", "a > b", 0.5)]
