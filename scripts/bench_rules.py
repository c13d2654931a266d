"""Count how often each rule fires on real courses and how often it is right, for docs/reference/rules.md.

    python scripts/bench_rules.py [COURSE ...]

Khan and NQ301 are read from the folder `judged` of the public data, if it is there. A rule that gives full
marks is right if the answer got them, and any other is right if the answer lost marks. Ten labels a question,
drawn at random, may clear a flag as they do in `grade`, and the other answers are counted.
"""

import sys
from collections.abc import Callable

import polars as pl

from stsjax.data import corpora, courses
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import Pairs, as_pairs
from stsjax.features.sets import FeatureSet
from stsjax.files import data_folder
from stsjax.flags import describe
from stsjax.scoring.answers import with_support
from stsjax.scoring.inputs import Inputs

JUDGED = data_folder() / "judged"
LABELS = 10


def khan() -> pl.DataFrame:
    """Read Khan's answers. Each line of a question's examples of right answers is a reference."""
    items, answers = (pl.read_csv(JUDGED / "khan" / f"{name}.csv") for name in ("items", "human_labels"))
    lines = pl.col("correct_answer_examples").str.extract_all(r"\S[^\n]*\S|\S")
    items = items.select("item", prompt="question", references=lines)
    return answers.join(items, "item", maintain_order="left").rename(
        {"response": "text_b", "human_avg": "label"}
    )


def nq301() -> pl.DataFrame:
    gold = pl.read_csv(JUDGED / "nq301" / "NQ301_BEM.tsv", separator="\t", infer_schema=False)
    gold = gold.select("Question", references=pl.col("Gold answers").str.split(" | ")).unique("Question")
    answers = pl.read_csv(
        JUDGED / "nq301" / "NQ301_human.tsv", separator="\t", infer_schema=False, quote_char=None
    )
    return answers.join(gold, "Question", maintain_order="left").select(
        "references", prompt="Question", text_b="Model answer", label=pl.col("Acceptable?") == "Yes"
    )


COURSES: dict[str, Callable[[], pl.DataFrame]] = {
    "Mohler": corpora.mohler,
    "Beetle": courses.beetle,
    "SciEntsBank": lambda: courses.scientsbank().filter(part="training"),
    "SAF": courses.saf,
    **({"Khan": khan, "NQ301": nq301} if JUDGED.is_dir() else {}),
}


def firings(name: str) -> pl.DataFrame:
    """Return each counted answer of a course, with its rule and whether that was right."""
    table = COURSES[name]()
    if "text_a" not in table:
        table = table.with_columns(text_a=pl.col("references").list.first())
    inputs = Inputs((FeatureSet("meaning"),))
    best = inputs.with_best_references(Pairs(as_pairs(table, task="sas", levels=[], need_text=True)))
    dataset, pairs = inputs.read(best), best.table
    if "max_points" not in pairs:
        pairs = pairs.with_columns(max_points=pl.max("label"))
    place = pl.int_range(pl.len()).shuffle(seed=0).over("prompt")
    is_given = pairs.select(place < pl.min_horizontal(LABELS, pl.len().over("prompt") // 2)).to_series()
    kept = with_support(dataset, pairs.with_columns(label=pl.when(is_given).then("label")), LabelRange(0, 1))
    lowest, highest = pl.col("lowest"), pl.col("highest")
    return (
        dataset.evidence.with_columns(has_full_marks=pairs["label"] >= pairs["max_points"])
        .select(
            course=pl.lit(name),
            effect=pl.when(highest > lowest)
            .then(pl.lit("full marks"))
            .when(lowest > highest)
            .then(pl.lit("lowest"))
            .otherwise(pl.lit("flag")),
            rule=pl.when(highest > lowest).then("reason").otherwise(kept.evidence["reason"]),
            is_right=pl.col("has_full_marks") == (highest > lowest),
        )
        .filter(~is_given)
    )


def main(names: list[str]) -> None:
    rows = pl.concat(map(firings, names or COURSES))
    lost_marks = pl.col("is_right").filter(pl.col("rule") == "").mean()  # where no rule fires
    print(rows.group_by("course", maintain_order=True).agg(answers=pl.len(), lost_marks=lost_marks))
    fired, keys = rows.filter(pl.col("rule") != ""), ["effect", "rule"]
    fired = fired.with_columns(pl.col("rule").map_elements(describe, pl.String))
    counts = pl.format("{} of {}", pl.sum("is_right"), pl.len())
    by_course = fired.group_by(*keys, "course").agg(right=counts).pivot("course", index=keys, values="right")
    in_all = fired.group_by(keys).agg(fires=pl.len(), right=pl.mean("is_right").round(2))
    with pl.Config(
        tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, fmt_str_lengths=60, tbl_formatting="ASCII_MARKDOWN"
    ):
        print(in_all.join(by_course, keys).sort("effect", -pl.col("fires").cast(int)).fill_null(""))


if __name__ == "__main__":
    main(sys.argv[1:])
