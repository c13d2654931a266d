import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest
import pytrec_eval
from polars.testing import assert_frame_equal

import stsjax
from stsjax.sheets import trec

TESTS = Path(__file__).parents[1]
GUIDE = (TESTS.parent / "docs" / "guides" / "ranking.md").read_text(encoding="utf-8")


@pytest.fixture
def rank(command):
    """Run `stsjax rank` beside faq.csv, labelled.csv, and asked.csv, which has no labels."""
    for name in ("faq.csv", "labelled.csv"):
        shutil.copy(TESTS / "faq" / name, name)
    pl.read_csv(TESTS / "faq" / "new.csv").select("query").write_csv("asked.csv")
    return lambda line, code=0: command(f"rank {line}", code)


def test_the_engineers_guide_works_as_written(command):
    for name, text in re.findall(r"`(\S+)`\n\n```csv\n(.*?)```", GUIDE, re.DOTALL):
        Path(name).write_text(text, encoding="utf-8")
    said = ""
    for line in re.findall(r"^stsjax (.* .*)", GUIDE, re.MULTILINE):
        said += command(line).out
    assert set(pl.read_csv("todo.csv")["query"]) < set(pl.read_csv("log.csv")["query"])
    assert "no better than the plain cosine" in said
    assert "the threshold on `prediction` is 0." in said
    assert "no better than the plain cosine" in Path("faq.html").read_text(encoding="utf-8")
    best = pl.read_csv("answers.csv")
    assert best["candidate_id"][:2].to_list() == ["abroad", "refund"]
    assert best["answer"][0].startswith("Yes")
    assert (best["review"][2], best["accepted"][2]) == ("no answer", False)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL):
        exec(code.replace("Scorer()", 'Scorer(features="light")'), names)
    assert names["answer"] == "password"


def test_the_command_and_python_agree_and_a_saved_model_needs_no_labels(rank):
    said = rank("labelled.csv faq.csv --save faq.model -o first.csv").err
    assert "20 queries, 20 with a right entry, and 20 candidates" in said
    assert "text_b = 'question'" in said
    rank("labelled.csv faq.csv -o unsaved.csv")
    assert Path("first.csv").read_bytes() == Path("unsaved.csv").read_bytes()
    rank("asked.csv faq.csv --model faq.model --top 3 -o out.parquet")
    faq, labelled, asked = (pl.read_csv(f"{name}.csv") for name in ("faq", "labelled", "asked"))
    expected = stsjax.Scorer(features="light").fit(labelled, faq).rank(asked, faq, top=3)
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)


def test_trec_eval_reads_the_run(rank):
    rank("asked.csv faq.csv --top 5 -o out.trec")
    run = pytrec_eval.parse_run(Path("out.trec").read_text().splitlines())
    assert [len(entries) for entries in run.values()] == [5] * 21
    right = pl.read_csv(TESTS / "faq" / "new.csv")["right entry"][:20]
    judge = pytrec_eval.RelevanceEvaluator({str(n): {e: 1} for n, e in enumerate(right, 1)}, {"recip_rank"})
    assert sum(scores["recip_rank"] for scores in judge.evaluate(run).values()) > 18


def test_trec_eval_keeps_our_order_of_tied_entries(tmp_path):
    scores = [0.5, 0.5, 0.5 - 1e-12, 1e-60, 0.0, 0.0]
    trec.write_run(
        pl.DataFrame({"query_id": "q", "candidate_id": [*"abcdef"], "prediction": scores}), tmp_path / "run"
    )
    run = pytrec_eval.parse_run((tmp_path / "run").read_text().splitlines())
    for place, entry in enumerate("abcdef", 1):
        judge = pytrec_eval.RelevanceEvaluator({"q": {entry: 1}}, {"recip_rank"})
        assert judge.evaluate(run)["q"]["recip_rank"] == pytest.approx(1 / place)


def test_evaluate_and_the_report_agree_with_what_rank_gives(rank, command):
    shutil.copy(TESTS / "faq" / "new.csv", "new.csv")
    rank("labelled.csv faq.csv --save faq.model -o first.csv")
    rank("asked.csv faq.csv --model faq.model --top 1 -o out.csv")
    top1 = (pl.read_csv("out.csv")["candidate_id"] == pl.read_csv("new.csv")["right entry"]).mean()
    found = json.loads(command("evaluate new.csv faq.csv --model faq.model --json").out)["list"]
    assert (found["n"], found["model"]["top1"]) == (20, top1)
    command("report faq.model --answers new.csv --candidates faq.csv -o page.html")
    assert f"{top1:.3f}" in Path("page.html").read_text(encoding="utf-8")


def test_case_62_figures_on_learned_queries_leave_each_label_out(rank, command):
    """No entry has the words of the further queries, so only their own labels can place them."""
    odd = pl.DataFrame(
        {
            "query": ["zorbo", "quillfeather", "mixolydian", "tundra", "obsidian"],
            "right entry": ["password", "refund", "track", "cancel", "hours"],
        }
    )
    pl.concat([pl.read_csv("labelled.csv"), odd]).write_csv("more.csv")
    said = rank("more.csv faq.csv --precision 0.6 --top 1 --save faq.model -o out.csv").out
    assert pl.read_csv("out.csv")["accepted"][-5:].all()
    held_out = stsjax.load("faq.model").result_.queries.held_out
    [(threshold, accepted)] = re.findall(r"is ([\d.]+)\. With each label left out, .* for (\d+) of 25", said)
    assert 10 < int(accepted) <= (held_out["score"] >= float(threshold) - 0.001).sum() < 23
    found = json.loads(command("evaluate more.csv faq.csv --model faq.model --json").out)["list"]
    assert found["model"]["top1"] == (held_out["place"] == 1).mean() < 0.9


def test_suggest_overwrites_no_labels(rank, command):
    assert "may hold someone's work" in command("suggest asked.csv faq.csv -o labelled.csv", 2).err


def test_a_run_replaces_only_what_stsjax_wrote(rank):
    Path("own.trec").write_text("1 0 refund 1\n")
    assert "may hold someone's work" in rank("asked.csv faq.csv -o own.trec", 2).err
    rank("asked.csv faq.csv -o own.trec --force")
    rank("asked.csv faq.csv -o own.trec --top 1")
    assert len(Path("own.trec").read_text().splitlines()) == 21


def test_the_output_keeps_the_dialect_of_the_queries(rank):
    Path("own.csv").write_text("Nr;Frage\nq1;my refund, please\n")
    out = rank("own.csv faq.csv --column text_a=Frage --column query_id=Nr --top 1 -o -").out
    assert out.splitlines()[1].startswith("q1;my refund, please;refund;When will I get my refund?;0")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("wrong.csv faq.csv -o out.csv", "wrong.csv, line 3, column 'right entry': 'nope' is not the id"),
        ("spaced.csv faq.csv -o out.run", "'q 1' has a space"),
        ("asked.csv faq.csv -o faq.csv", "would overwrite the input"),
        ("labelled.csv faq.csv -o out.csv --save faq.csv", "would overwrite the input"),
        ("labelled.csv faq.csv -o out.csv --save out.csv", "a file of its own"),
        ("asked.csv faq.csv -o out.csv --save out.model", "nothing to learn"),
        ("asked.csv faq.csv -o out.csv --keep url", "Unknown column of faq.csv: 'url'"),
        ("asked.csv faq.csv -o out.run --precision 0.9", "no place for more columns"),
        ("- - -o out.csv", "not both"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(rank, line, message):
    Path("wrong.csv").write_text("query,right entry\na,refund\nb,nope\n")
    Path("spaced.csv").write_text("id,query\nq 1,refund\n")
    assert message in rank(line, code=2).err
    assert not list(Path().glob("out.*"))


def test_a_query_may_repeat_with_its_id_and_is_ranked_once(rank):
    Path("twice.csv").write_text("id,query\n1,reset my password\n1,reset my password\n2,my refund\n")
    rank("twice.csv faq.csv --top 2 -o out.csv")
    assert pl.read_csv("out.csv")["query_id"].to_list() == [1, 1, 2, 2]
    Path("twice.csv").write_text("id,query\n1,reset my password\n1,my refund\n")
    assert "line 3, column 'id': the id '1' stands twice" in rank("twice.csv faq.csv -o out.csv", 2).err


def test_the_interval_changes_only_the_bounds(rank):
    rank("asked.csv faq.csv --top 1 -o usual.csv")
    rank("asked.csv faq.csv --top 1 --interval 0.5 -o narrow.csv")
    usual, narrow = pl.read_csv("usual.csv"), pl.read_csv("narrow.csv")
    assert_frame_equal(usual.drop("lower", "upper"), narrow.drop("lower", "upper"))
    assert ((usual["lower"] < narrow["lower"]) & (narrow["upper"] < usual["upper"])).all()
    with pytest.raises(stsjax.InputError, match="a share between 0 and 1"):
        stsjax.Scorer(features="light").rank(["a query"], ["an entry"], interval=90)
