"""This module gives an early verdict on each question: whether the model is of any use for it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from stsjax.grading.acceptance import Acceptance
from stsjax.grading.marks import Marks
from stsjax.grading.risk import is_wrong
from stsjax.tasks import having

YOURSELF = "grade this one yourself"
EARLY = "too few grades to tell"
HELPS = "the model helps"
ALIKE = "nearly all get one mark"
FEW = 5  # A question with fewer grades gets no verdict.
RARELY = 0.15  # A commonest mark that is wrong less often than this leaves the model little to add.
MAX_LISTED = 12  # With more questions than this, only those to grade yourself are printed.
LONGEST_NAME = 60  # A question that is named by its text shows at most this many characters.
SCHEMA = {
    "question": pl.String,
    **dict.fromkeys(["answers", "graded"], pl.Int64),
    **dict.fromkeys(["error", "commonest_error", "likely_accepted"], pl.Float64),
    "verdict": pl.String,
}


def verdicts(marks: Marks, acceptance: Acceptance | None) -> pl.DataFrame:
    """Return a row of `SCHEMA` for each question.

    The errors are the shares of its given grades that the model's mark, and the commonest of its other
    grades, get wrong. `likely_accepted` is the share of its ungraded answers that enough random checks would
    allow.
    """
    dataset = marks.predictive.dataset
    record = marks.record
    names = question_names(marks.pairs.table, marks.pairs.levels)
    likely = acceptance.is_allowed if acceptance else None
    rows = []
    for own in dataset.by_question(np.ones(len(dataset), bool)):
        held = np.flatnonzero(record.rows.questions == dataset.questions[own[0]])
        ungraded = own[marks.ungraded[own]]
        error, rival, verdict = None, None, EARLY
        if len(held) > 1:
            error = marks.calibration.wrong[held].mean()
            rival = _commonest_error(record.points[held], marks.tolerance)
            if len(held) >= FEW:
                verdict = ALIKE if max(error, rival) < RARELY else HELPS if error < rival else YOURSELF
        graded = max(len(held), len(own) - len(ungraded))  # A saved model has grades that the sheet lacks.
        rest = ungraded[~dataset.is_blank[ungraded]]
        share = likely[rest].mean() if likely is not None and len(rest) else None
        rows.append((names[int(own[0])], len(own), graded, error, rival, share, verdict))
    return pl.DataFrame(rows, SCHEMA, orient="row")


def describe(table: pl.DataFrame) -> list[str]:
    """Return a line for each question's verdict."""
    shown = table if table.height <= MAX_LISTED else table.filter(verdict=YOURSELF).head(MAX_LISTED)
    lines = []
    for name, _, graded, error, rival, share, verdict in shown.drop_nulls("error").rows():
        likely = "" if share is None else f" About {share:.0%} of the rest can be accepted."
        lines.append(
            f"  {name or 'All answers'}: {verdict}. Of your {graded:,} grades, the model would have missed "
            f"{error:.0%}, and always giving the commonest mark {rival:.0%}.{likely}"
        )
    return lines


def _commonest_error(points: np.ndarray, tolerance: float) -> float:
    """Return the error of the commonest mark, which is found anew with each grade left out.

    Leaving a grade out breaks a tie against it, so the error is capped at that of a guess among the marks.
    """
    counts, errors = Counter(points.tolist()), []
    for mark in points:
        others = counts - Counter([mark])
        tied = [each for each, count in others.items() if count == max(others.values())]
        errors.append(is_wrong(np.array(tied), mark, tolerance).mean())
    return float(min(np.mean(errors), is_wrong(points, points[:, None], tolerance).mean()))


def question_names(pairs: pl.DataFrame, levels: Sequence[str]) -> pl.Series:
    """Name each row by its levels and its question. A question with no id goes by the start of its text."""
    named = [name for name in dict.fromkeys([*levels, "question", "question_id"]) if name in pairs.columns]
    columns = [pairs[name].cast(pl.String) for name in named]
    if "question" not in named and (pairs["question_id"] == "").all():
        text = pl.when(pl.col("prompt") != "").then("prompt").otherwise("text_a")
        texts = pairs.select(pl.when(pl.col("task").is_in(having("has_prompt"))).then(text)).to_series()
        # The number keeps apart questions that start alike.
        distinct = enumerate(texts.drop_nulls().unique(maintain_order=True), 1)
        columns.append(texts.replace({text: f"{number}. {_start(text)}" for number, text in distinct}))
    return pl.Series([" / ".join(dict.fromkeys(filter(None, row))) for row in zip(*columns, strict=True)])


def _start(text: str) -> str:
    return text if len(text) <= LONGEST_NAME else f"{text[:LONGEST_NAME].rstrip()}…"
