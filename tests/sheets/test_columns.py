import polars as pl
import pytest

from stsjax.errors import InputError, Notice
from stsjax.sheets.chunk import Request
from stsjax.sheets.files import read_table
from stsjax.sheets.layouts import choose_layout
from stsjax.sheets.load import read_sheet
from stsjax.sheets.ranking import to_ranking


@pytest.fixture
def choose(load):
    return lambda header, **options: choose_layout(
        load(f"{header}\n1{',1' * header.count(',')}\n"), Request(**options)
    )


@pytest.mark.parametrize(
    ("header", "given", "task", "roles"),
    [
        ("TEXT_A,Text B,Label", None, None, ["text_a", "text_b", "label"]),
        ("Sentence 1,sentence_2,score", None, "sts", ["text_a", "text_b", "label"]),
        ("Question,Model Answer,answer, Grade ", None, "sas", ["prompt", "text_a", "text_b", "label"]),
        ("query,passage,relevant,Group", None, "asr", ["text_a", "text_b", "label", "group"]),
        ("question,answer,ID,Domain", "asr", "asr", ["text_a", "text_b", "id", "domain"]),
    ],
)
def test_usual_names_are_found(choose, header, given, task, roles):
    columns = choose(header, task=given)
    assert columns.roles == dict(zip(roles, header.split(","), strict=True))
    assert columns.task == task


def test_headers_that_mean_something_else_pass_through(load):
    columns = read_sheet(load("Group,Task,Answer,Student answer,Points\n1,1,1,1,1\n")).whole
    assert str(columns) == "text_a = 'Answer', text_b = 'Student answer', label = 'Points'"


def test_a_task_column_counts_when_it_names_tasks(load):
    assert read_sheet(load("text_a,text_b,Task\na,b,SAS\n")).whole.roles["task"] == "Task"


def test_overrides_and_levels_match_in_any_case(choose):
    overrides = {"text_a": "gold text", "label": "Final", "id": ""}
    columns = choose("Gold Text,Response,Score,Final,id,Home Work", columns=overrides, levels=["homework"])
    assert columns.roles == {
        "text_a": "Gold Text",
        "text_b": "Response",
        "label": "Final",
        "homework": "Home Work",
    }


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("reference,answer,grade,points", {}, "label could be 'grade' or 'points'.*--column label="),
        ("reference,answer,answer", {}, r"text_b could be 'answer' or 'answer \(2\)'"),
        ("question,answer", {}, "--task"),
        ("topic,answer", {"task": "sas"}, "reference answer.*--key"),
        ("4.4,A man sings.,A man is singing.", {}, "add a header"),
        ("text_a,text_b", {"columns": {"lable": "x"}}, "Did you mean 'label'"),
        ("text_a,text_b,topic", {"levels": ["topics"]}, "Did you mean 'topic'"),
        ("text_a,text_b,task", {"levels": ["task"]}, "--levels Task"),
    ],
)
def test_a_doubtful_mapping_is_a_question_to_the_user(choose, header, options, message):
    with pytest.raises(InputError, match=message):
        choose(header, **options)


def test_grades_survive_a_spreadsheet(load):
    text = "reference;answer;grade\nr;a;3,5\nr;b;4\u3000\nr;c;0\nr;;\n"
    table = load(text)
    pairs = read_sheet(table).pairs.table["text_a", "text_b", "label"]
    assert pairs.rows() == [("r", "a", 3.5), ("r", "b", 4.0), ("r", "c", 0.0), ("r", "", None)]
    with pytest.raises(InputError, match="line 6, column 'grade': 'abc' is not a number"):
        load(text + "r;e;abc\n").numbers("grade")


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["−1", "３", "1e-2", ".5", "TRUE"], [-1, 3, 0.01, 0.5, 1]),
        (["1,234.5", "1.234,5", "1 234", "1,000,000"], [1234.5, 1234.5, 1234, 1e6]),
        (["1,234", "2,5", "1.5"], [1.234, 2.5, 1.5]),
        (["4.400", "2.5"], [4.4, 2.5]),
    ],
)
def test_numbers_in_any_usual_spelling(load, cells, numbers):
    assert (
        load("id\tscore\n" + "".join(f"a\t{cell}\n" for cell in cells)).numbers("score").to_list() == numbers
    )


@pytest.mark.parametrize(
    "cells", [["2", "1,234"], ["2,5", "1.234"], ["2", "inf"], ["2", "3/5"], ["2", "1e999"]]
)
def test_a_doubtful_number_is_refused(load, cells):
    with pytest.raises(InputError, match="line 3, column 'score'"):
        load("id\tscore\n" + "".join(f"a\t{cell}\n" for cell in cells)).numbers("score")


def test_na_is_unlabelled_with_a_notice(load):
    with pytest.warns(Notice, match="NA"):
        assert load("id,score\na,NA\nb,1\n").numbers("score").to_list() == [None, 1]


def test_numeric_columns_need_no_text(load, tmp_path):
    pl.DataFrame({"Score": [0.1, 0.2], "label": [1.0, float("nan")]}).write_parquet(tmp_path / "in.parquet")
    for table in read_table(tmp_path / "in.parquet"), load("Score;label\n0,1;1\n0,2;\n"):
        pairs = read_sheet(table, numeric=["score"], need_texts=False).pairs.table["score", "label"]
        assert pairs.to_dict(as_series=False) == {"score": [0.1, 0.2], "label": [1, None]}
    table = load("cosine,label\n,1\n")
    with pytest.raises(InputError, match="line 2, column 'cosine'"):
        read_sheet(table, numeric=["cosine"], need_texts=False)


def test_an_answer_without_its_reference_is_refused(load):
    table = load("reference,answer\nr,a\n,b\n")
    with pytest.raises(InputError, match="line 3, column 'reference': no reference"):
        read_sheet(table)


def test_a_query_names_its_right_entry_by_id_or_text(load):
    faq = load("ID,Question,Answer\n7,Hours?,Nine to five\n007,Price?,Free\n", "faq.csv")
    ranking = to_ranking(load("Query,FAQ id\ncost,007\nwhen,hours?\nopen,7.0\nhello,\n"), faq)
    assert ranking.queries.rows() == [
        ("1", "cost", 1),
        ("2", "when", 0),
        ("3", "open", 0),
        ("4", "hello", None),
    ]
    assert ranking.candidates.rows() == [("7", "Hours?"), ("007", "Price?")]
    assert "text_b = 'Question'" in str(ranking)
    ranking = to_ranking(load("query\ncost\n"), faq, overrides={"text_b": "answer"})
    assert ranking.candidates["text"].to_list() == ["Nine to five", "Free"]


def test_none_means_no_answer_unless_an_entry_has_that_id(load):
    queries = load("query,label\ncost,None\n")
    for faq, right in (("id,text\n1,a\n", -1), ("id,text\n1,a\nnone,b\n", 1)):
        assert to_ranking(queries, load(faq, "faq.csv")).queries["right"].item() == right


@pytest.mark.parametrize(
    ("queries", "candidates", "message"),
    [
        ("query,label\ncost,9\n", "id,text\n1,a\n", "line 2, column 'label': '9' is not the id"),
        ("query\ncost\n", "id,text\n1,a\n,b\n", "line 3, column 'id': no id"),
        ("How much is it?\nWhen?\n", "text\na\n", "add a header"),
    ],
)
def test_a_doubtful_ranking_is_refused(load, queries, candidates, message):
    with pytest.raises(InputError, match=message):
        to_ranking(load(queries), load(candidates, "faq.csv")).check_unknown(may_be_retired=False)
