"""Each command and its Python form give the same table and the same warnings."""

import json
import shutil
import warnings
from pathlib import Path

import pytest

import stsjax
from tests.cli.sheets import GRADED, HEADER, UNGRADED, as_csv

LONG, WIDE = "long.csv --range 0 5", "wide.csv --key key.csv"
FAQ = """id,question
reset,How do I reset my password?
ship,When will my order ship?
pay,Which cards do you take?
"""
QUERIES = (
    "query,right entry\nforgot my password,reset\nwhere is my order,ship\ncan I pay by visa,pay\n"
    "cannot log in,reset\nis it going to rain,none\nhas my parcel left,\nWhen will my order ship,\n"
)


def scorer(**settings):
    return stsjax.Scorer(features="light", **settings)


def grade():
    sheet = (own := scorer(step=1)).read("wide.csv", key="key.csv")
    grades = own.fit(sheet).grades(sheet, accept=0.2)
    grades.write("python.csv")
    grades.write_totals("python-totals.csv")


def grade_noise():
    sheet = (own := scorer(label_range=(0, 5))).read("noise.csv")
    own.fit(sheet).grades(sheet).write("python.csv")


def score():
    (own := scorer(label_range=(0, 5))).score(own.read("long.csv"), "python.csv")


def suggest():
    sheet = (own := scorer()).read("wide.csv", key="key.csv")
    own.fit(sheet).suggest(sheet, 3, output="python.csv")


def rank():
    lists = stsjax.read_list("queries.csv", "faq.csv")
    lists.write(scorer().rank(lists, top=2, precision=0.5), "python.csv")


def suggest_queries():
    scorer().suggest(stsjax.read_list("queries.csv", "faq.csv"), 1, output="python.csv")


def duplicates():
    listed = stsjax.read_list(None, "faq.csv")
    listed.write(scorer().duplicates(listed, threshold=0), "python.csv")


def fit():
    (own := scorer(label_range=(0, 5))).fit(own.read("long.csv")).save("python.model")


def evaluate():
    return (own := scorer(label_range=(0, 5))).evaluate(own.read("long.csv"), by="Model answer")


def evaluate_queries():
    return scorer().evaluate(stsjax.read_list("queries.csv", "faq.csv"))


FORMS = {
    f"grade {WIDE} --step 1 --accept 0.2 --totals command-totals.csv -o command.csv": grade,
    "grade noise.csv --range 0 5 -o command.csv": grade_noise,
    f"score {LONG} -o command.csv": score,
    f"suggest {WIDE} -n 3 -o command.csv": suggest,
    "rank queries.csv faq.csv --top 2 --precision 0.5 -o command.csv": rank,
    "suggest queries.csv faq.csv -n 1 -o command.csv": suggest_queries,
    "duplicates faq.csv --threshold 0 -o command.csv": duplicates,
    f"fit {LONG} -o command.model": fit,
    f"evaluate {LONG} --by 'Model answer' --json": evaluate,
    "evaluate queries.csv faq.csv --json": evaluate_queries,
}


def compare(outcome, python):
    """Run the Python form, check its files and notices against the command's, and return its result."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = python()
    notices = [str(each.message) for each in caught if each.category is stsjax.Notice]
    printed = [line.removeprefix("Note: ") for line in outcome.err.splitlines() if line.startswith("Note: ")]
    assert list(dict.fromkeys(notices)) == printed
    for ours in Path().glob("command*"):
        theirs = Path(ours.name.replace("command", "python"))
        if ours.suffix == ".model":
            assert stsjax.load(ours).leave_one_out().equals(stsjax.load(theirs).leave_one_out())
        else:
            assert ours.read_bytes() == theirs.read_bytes()
    return found, notices


@pytest.mark.parametrize("line", FORMS, ids=[form.__name__ for form in FORMS.values()])
def test_a_command_equals_its_python_form(command, line):
    unrelated = [[*row[:3], "05"[number in (1, 2, 5, 7)]] for number, row in enumerate(GRADED)]
    unrelated[0][3], unrelated[2][3] = "5", "0"
    for name, text in {
        "faq": FAQ,
        "queries": QUERIES,
        "noise": as_csv([HEADER, *unrelated, *UNGRADED]),
    }.items():
        Path(f"{name}.csv").write_text(text, encoding="utf-8")
    outcome = command(line)
    found, notices = compare(outcome, FORMS[line])
    if "--json" in line:
        assert json.loads(outcome.out) == {"model": None, **found}
    else:
        assert list(Path().glob("command*"))
    if "noise" in line:
        assert any("no better than the average: do not rely" in notice for notice in notices)


def test_a_models_page_equals_its_python_form(command, long_model):
    def report():
        model = stsjax.load(long_model)
        stsjax.write_report(model, "python.html", answers=model.read("long.csv"), title=long_model.name)

    compare(command(f"report {long_model} --answers long.csv -o command.html"), report)


def test_gathering_a_sweep_equals_its_python_form(command):
    for name in ("first", "second"):
        shutil.copytree(Path(__file__).parents[1] / "release/format2/sweep", name)
    _, notices = compare(command("report first"), lambda: stsjax.write_report("second"))
    assert any("did not converge" in notice for notice in notices)
    for table in ("summary.csv", "tables/differences.csv"):
        assert Path("first", table).read_bytes() == Path("second", table).read_bytes()
