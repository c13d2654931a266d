"""This module writes a page of feedback for each student. A page holds that student's answers alone."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from stsjax.data import key_points
from stsjax.grading.grades import Grades
from stsjax.marking.labels import Mark
from stsjax.marking.view import seen_text
from stsjax.report.answers import KeyPoint
from stsjax.report.page import render_page
from stsjax.scoring.answers import found_and_missed
from stsjax.scoring.inputs import Inputs
from stsjax.sheets.students import find_students


def write_feedback(grades: Grades, given: Mapping[int, Mark], attempts: str | None, path: Path) -> None:
    """Write a zip archive with a page for each attempt at the quiz."""
    marks, students, rows_of = grades.marks, find_students(grades.sheet.whole, attempts), defaultdict(list)
    table, low = marks.pairs.table, marks.fit.label_range.low
    matches = found_and_missed(table, Inputs.of_fit(marks.fit).sets, marks.fit.prior)
    questions = marks.predictive.dataset.questions
    numbers = {question: number for number, question in enumerate(dict.fromkeys(questions), 1)}
    every = key_points.of_pairs(table)
    points = marks.points
    spans = marks.spans
    for row, student in enumerate(students.of_pair):
        rows_of[student].append(row)

    def merged(rows: list[int]) -> list[list[int]]:
        """Put several graders' rows of one answer together."""
        answers = defaultdict(list)
        for row in rows:
            answers[marks.same[row], questions[row]].append(row)
        return list(answers.values())

    def found(row: int) -> list[KeyPoint]:
        """Return the ticked key points, or else the model's, if those add up to the final mark."""
        if row in given and (ticked := given[row].found) is not None:
            return [KeyPoint(each.text, number in ticked) for number, each in enumerate(every[row], 1)]
        own = [] if matches is None else matches[row].to_list()
        earned = low + spans[row] * min(sum(each["share"] for each in own if each["found"]), 1)
        agrees = abs(earned - points[row]) < (marks.step or 0.01) / 2
        return [KeyPoint(each["text"], each["found"]) for each in own if agrees]

    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for student, name in enumerate(students.names):
            answers = [
                {
                    "question": (texts := seen_text(grades, row)).prompt
                    or f"Question {numbers[questions[row]]}",
                    "answer": texts.text_b,
                    "grade": points[[row, *others]].mean(),
                    "full_marks": low + spans[row],
                    "key_points": found(row),
                    "comment": given[row].comment if row in given else "",
                }
                for row, *others in merged(rows_of[student])
            ]
            rows = rows_of[student]
            total, full = (np.dot(students.weights[rows], each[rows]) for each in (points, low + spans))
            page = render_page(
                "feedback.html",
                title=f"Feedback for {name}",
                notes=[],
                answers=answers,
                total=total,
                full_marks=full,
            )
            stem = re.sub(r"\W+", "-", name).strip("-")[:60]
            archive.writestr(f"{student + 1:0{len(str(students.count))}}-{stem}.html", page)
