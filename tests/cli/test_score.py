import io
import sys
from pathlib import Path

import polars as pl
import pytest

import stsjax
from stsjax.cli import score
from tests.cli.sheets import GRADED, HEADER, LONG, UNGRADED, as_csv, records


def predictions(outcome):
    return [float(row["prediction"]) for row in records(outcome.out)]


def test_without_a_model_it_learns_as_fit_does_and_in_any_chunks(command, long_model, monkeypatch):
    expected = predictions(command(f"score long.csv --model {long_model} -o -"))
    monkeypatch.setattr(score, "ROWS_PER_CHUNK", 3)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(as_csv(LONG).encode())))
    outcome = command("score - --range 0 5 -o -")
    assert len(expected) == 11
    assert predictions(outcome) == pytest.approx(expected)
    assert "learn from the 8 labels" in outcome.err


def test_a_saved_model_ignores_the_labels_and_gives_the_numbers_of_python(command, long_model):
    pairs = pl.DataFrame([row[1:3] for row in LONG[1:]], ["text_a", "text_b"], orient="row")
    Path("in.csv").write_text(as_csv([HEADER, *([*row[:3], "99"] for row in LONG[1:])]))
    expected = stsjax.load(long_model).predict(pairs)["prediction"].to_list()
    assert predictions(command(f"score in.csv --model {long_model} -o -")) == pytest.approx(expected)


def test_stray_quotes_lose_no_row(command, long_model):
    rows = [['"He said hello', "He spoke"], ["A cat sat", "A dog sat"], ['They left the bar"', "They went"]]
    Path("in.tsv").write_text("sentence1\tsentence2\n" + "".join(f"{a}\t{b}\n" for a, b in rows))
    lines = command(f"score in.tsv --model {long_model} -o -").out.splitlines()
    assert [line.split("\t")[:2] for line in lines[1:]] == rows
    Path("in.tsv").write_text("sentence1\tsentence2\na\tb\nc\td\te\n")
    assert "in.tsv, line 3" in command(f"score in.tsv --model {long_model} -o out.tsv", 2).err


def test_with_no_labels_candidates_are_ranked_across_chunks(command, monkeypatch):
    questions = ["Who wrote the novel Emma?", "When did the museum open?"]
    candidates = ["Bananas are yellow.", "The museum opened in 1902.", "Jane Austen wrote the novel Emma."]
    Path("in.csv").write_text(
        as_csv([["query", "candidate"], *([q, c] for c in candidates for q in questions)])
    )
    monkeypatch.setattr(score, "ROWS_PER_CHUNK", 2)
    rows = records(command("score in.csv -o -").out)
    for question, best in zip(questions, [2, 1], strict=True):
        ranks = [row["rank"] for row in rows if row["query"] == question]
        assert (sorted(ranks), ranks[best]) == (["1", "2", "3"], "1")


def test_an_update_needs_no_old_file_and_may_replace_its_model(command, long_model):
    first = [HEADER, *GRADED[:3], [*GRADED[3][:3], "1"], *GRADED[4:], *UNGRADED]
    Path("first.csv").write_text(as_csv(first))
    command("fit first.csv --range 0 5 -o my.model")
    Path("first.csv").unlink()
    Path("more.csv").write_text(as_csv([HEADER, GRADED[3]]))
    assert "from 8 labels" in command("fit more.csv --update my.model -o my.model").out
    updated, whole = (
        predictions(command(f"score long.csv --model {m} -o -")) for m in ("my.model", long_model)
    )
    assert updated == pytest.approx(whole, abs=0.15)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score long.csv --model {} --range 0 10 -o out.csv", "was fitted with --range '0 5'"),
        ("score long.csv --model {} --labels long.csv -o out.csv", "fit --update"),
        ("score long.csv --model key.csv -o out.csv", "not a stsjax model"),
        ("fit ungraded.csv -o my.model", "no labels to learn from"),
        ("fit long.csv -o long.csv", "would overwrite the input"),
        ("fit long.csv -o -", "A model is a file"),
    ],
)
def test_a_mistake_is_named(command, long_model, line, message):
    Path("ungraded.csv").write_text(as_csv([HEADER, *UNGRADED]))
    assert message in command(line.format(long_model), 2).err
