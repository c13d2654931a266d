"""Count how often each rule fires on real courses and how often it is right, for docs/reference/rules.md.

    python scripts/bench_rules.py [COURSE ...]

A rule that gives full marks is right if the answer got them, and any other is right if the answer lost marks.
Ten labels a question, drawn at random, may clear a flag as they do in `grade`. The other answers are counted.
"""

import sys
from collections.abc import Callable

import polars as pl

from stsjax.data import corpora, courses, judged
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import Pairs, as_pairs
from stsjax.features.sets import FeatureSet
from stsjax.flags import describe
from stsjax.scoring.answers import with_support
from stsjax.scoring.inputs import Inputs

LABELS = 10


COURSES: dict[str, Callable[[], pl.DataFrame]] = {
    "Mohler": corpora.mohler,
    "Beetle": courses.beetle,
    "SciEntsBank": lambda: courses.scientsbank().filter(part="training"),
    "SAF": courses.saf,
    "Khan": judged.khan,
    "NQ301": judged.nq301,
}


def firings(name: str) -> pl.DataFrame:
    """Return each counted answer of a course, with its rule and whether that was right."""
    table = COURSES[name]()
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
