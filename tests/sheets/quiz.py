"""One quiz, as each tool exports it. It is model-written and model-labelled, and no tool made these rows.

Its first question is a choice that the tool has marked. The other two are essays, some of them graded.
"""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import xlsxwriter


class Question(NamedTuple):
    text: str
    reference: str
    most: int
    answers: list[tuple[str, float | None]]


CHOICE = Question(
    "Which of these is a noble gas?",
    "Neon",
    1,
    [("Neon", 1), ("Iron", 0), ("Neon", 1), ("Neon", 1), ("Iron", 0), ("Neon", 1)],
)
ESSAYS = [
    Question(
        "Why do we sweat?",
        "Sweat evaporates, which cools the body",
        5,
        [
            ("It cools us down as it evaporates", 5),
            ("To keep cool, like a café's fan", 2.5),
            ("Because we are tired", 0),
            ("Evaporating sweat takes heat away", None),
            ("=SUM(A1) makes the skin wet", None),
            ("", None),
        ],
    ),
    Question(
        "What do the roots of a plant do?",
        "Roots take up water and minerals from the soil",
        2,
        [
            ("They absorb water and nutrients", 2),
            ("They catch the sunlight", None),
            ('They "drink" water;\nand minerals too', None),
            ("They make the seeds", 0),
            ("They take in water", 1),
            ("They get minerals and water from the ground", None),
        ],
    ),
]
QUESTIONS = [CHOICE, *ESSAYS]
NAMES = [("Ada", "Byron"), ("Bo", "Chen"), ("Cy", "Diaz"), ("Di", "Émond"), ("Ed", "Fox"), ("Flo", "Gray")]
KEY = [["Question", "Reference", "Max points"], *([q.text, q.reference, q.most] for q in ESSAYS)]


def saved(rows, name="plain.csv"):
    """The rows in a file. All but a plain one have been through a spreadsheet, which respells numbers."""

    def value(cell):
        is_number = re.fullmatch(r"\d+\.\d+|[1-9]\d*|0", str(cell))
        return float(cell) if is_number and "plain" not in name else cell

    rows = [[value(cell) for cell in row] for row in rows]
    if name.endswith(".xlsx"):
        with xlsxwriter.Workbook(name, {"strings_to_formulas": False, "strings_to_urls": False}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        return name
    encoding, separator = ("cp1252", ";") if "european" in name else ("utf-8", ",")
    encoding, separator = ("utf-16", "\t") if "unicode" in name else (encoding, separator)
    mark = "," if separator == ";" else "."
    with Path(name).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows(
            [f"{cell:g}".replace(".", mark) if isinstance(cell, float) else cell for cell in row]
            for row in rows
        )
    return name


def long_sheet():
    header = ["Student", "Question", "Answer", "Points"]
    return [header, *([NAMES[n][0], q.text, *q.answers[n]] for n in range(len(NAMES)) for q in ESSAYS)]


def _table(leading, person, headers, cells, trailing=()):
    """`headers` and `cells` give one question's columns, from its number and itself or an answer to it."""
    rows = [[*leading, *(h for n, q in enumerate(QUESTIONS, 1) for h in headers(n, q)), *trailing]]
    for student, (first, last) in enumerate(NAMES):
        own = (cell for n, q in enumerate(QUESTIONS, 1) for cell in cells(n, q, *q.answers[student]))
        rows.append([*person(student, first, last), *own, *(0 for _ in trailing)])
    return rows


MOODLE = "Last name|First name|Email address|Status|Started|Completed|Duration|Grade/8.00"
MOODLE_WORDS = ("Question {}", "Response {}", "Right answer {}", "Q. {} /{}.00", "Requires grading")
GERMAN_MOODLE = "Nachname|Vorname|E-Mail-Adresse|Status|Begonnen am|Beendet|Verbrauchte Zeit|Bewertung/8,00"
GERMAN_WORDS = ("Frage {}", "Antwort {}", "Richtige Antwort {}", "F {} /{},00", "Bewertung notwendig")


def _moodle_person(n, first, last):
    times = [f"3 March 2026 10:0{n} AM", f"3 March 2026 10:2{n} AM", f"20 mins {n + 2} secs"]
    return [last, first, f"{first}@example.org".lower(), "Finished", *times, "Not yet graded"]


def moodle_responses(leading=MOODLE, words=MOODLE_WORDS):
    return _table(
        leading.split("|"),
        _moodle_person,
        lambda n, q: [word.format(n) for word in words[:3]],
        lambda n, q, text, mark: [q.text, text or "-", q.reference],
    )


def moodle_grades(leading=MOODLE, words=MOODLE_WORDS):
    header, *rows = _table(
        leading.split("|"),
        _moodle_person,
        lambda n, q: [words[3].format(n, q.most)],
        lambda n, q, text, mark: [f"{mark:.2f}" if mark is not None else words[4] if text else "-"],
    )
    return [header, *reversed(rows), ["Overall average", *[""] * 6, "4.17", "0.67", "2.50", "1.00"]]


def canvas(ungraded=None):
    return _table(
        ["name", "id", "sis_id", "section", "section_id", "submitted", "attempt"],
        lambda n, first, last: [f"{first} {last}", 70 + n, f"00{n}", "Bio", 9, "2026-03-03 10:20:00 UTC", 1],
        lambda n, q: [f"181389{n}: {q.text}", f"{q.most}.0"],
        lambda n, q, text, mark: [text, mark if mark is not None else ungraded if text else 0],
        ["n correct", "n incorrect", "score"],
    )


def new_quizzes():
    def cells(n, q, text, mark):
        kind, status = "choice" if q is CHOICE else "essay", "Not Graded" if mark is None else "Graded"
        return [500 + n, kind, text, mark or 0, status]

    return _table(
        ["Name", "ID", "SISID", "SectionIDs", "SectionNames", "Submitted", "ElapsedTime", "Attempt"],
        lambda n, first, last: [f"{first} {last}", 70 + n, f"00{n}", 9, "Bio", "2026-03-03", "00:20:00", 1],
        lambda n, q: ["ItemID", "ItemType", q.text, "EarnedPoints", "Status"],
        cells,
        ["NumberOfCorrect", "NumberOfIncorrect", "NoResponse", "PointsPossible", "OverallScore"],
    )


def google_forms(leading="Timestamp|Username|Total score", score="Score"):
    return _table(
        [*leading.split("|"), "Your name", f"Your name [{score}]", "Your name [Feedback]"],
        lambda n, first, last: [
            "2026/03/03",
            f"{first}@example.org".lower(),
            "1.00 / 8",
            first,
            "-- / 0",
            "",
        ],
        lambda n, q: [q.text, f"{q.text} [{score}]", f"{q.text} [Feedback]"],
        lambda n, q, text, mark: [text, f"{'--' if mark is None else f'{mark:.2f}'} / {q.most}", ""],
    )


def microsoft_forms(
    leading="ID|Start time|Completion time|Email|Name|Total points|Quiz feedback",
    words=("Points -\N{NO-BREAK SPACE}", "Feedback -\N{NO-BREAK SPACE}"),
):
    return _table(
        leading.split("|"),
        lambda n, first, last: [
            n,
            "3/3/26 10:00",
            "3/3/26 10:20",
            f"{first}@example.org".lower(),
            first,
            1,
            "",
        ],
        lambda n, q: [q.text, *(word + q.text for word in words)],
        lambda n, q, text, mark: [text, mark, ""],
    )


BLACKBOARD = "Question ID|Question|Answer|Possible Points|Auto Score|Manual Score"


def blackboard(leading="Username|Last Name|First Name", words=BLACKBOARD):
    def cells(n, q, text, mark):
        scores = [mark, None] if q is CHOICE else [0, mark]
        return [f"{words.split('|')[0]} {n}", q.text, text or "<Unanswered>", q.most, *scores]

    return _table(
        leading.split("|"),
        lambda n, first, last: [first.lower(), last, first],
        lambda n, q: [f"{word} {n}" for word in words.split("|")],
        cells,
    )


def blackboard_by_question():
    header, *rows = blackboard()
    long = [[*row[:3], *row[start : start + 6]] for row in rows for start in range(3, len(header), 6)]
    return [[*header[:3], *BLACKBOARD.split("|")], *long]
