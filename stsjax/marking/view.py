"""This module gives the page what it shows, as plain data. It holds a name only where one is asked for."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from stsjax.data import key_points
from stsjax.features.pair import Pair
from stsjax.features.preparation import cleaned
from stsjax.grading.grades import Grades
from stsjax.grading.questions import YOURSELF
from stsjax.grading.rounds import Offer, Rounds
from stsjax.marking.session import Session
from stsjax.model import grades as steps
from stsjax.sheets.students import writers

MAX_BUTTONS = 41  # A question with more possible marks gets only the field in which a mark is typed.
MAX_MARKED = 200  # The page lists this many of a question's latest marks.
Data = dict[str, Any]


def state(session: Session, current: int, is_pinned: bool, skipped: Sequence[int], with_names: bool) -> Data:
    """Return the meter, the list of questions, and the answers to mark next."""
    found = meter(session)
    if session.grades is None or not session.questions:
        return found
    rounds, grades = session.rounds(), session.grades
    current = current if 0 <= current < len(session.questions) else 0
    offer = rounds.offer(current, is_pinned, np.isin(np.arange(len(rounds.is_marked)), skipped))
    if is_pinned and offer and offer.question != current:
        offer = None
    number, names = offer.question if offer else current, writers(session.sheet.whole) if with_names else None
    return found | {
        "question": _question(grades, rounds, number),
        "offer": offer and _offer(grades, offer, names),
        "marked": _marked(session, number, names),
    }


def meter(session: Session) -> Data:
    """Return how many answers are left, in all and in each question."""
    found: Data = {
        "ready": session.grades is not None,
        "error": session.error,
        "current": session.is_current,
        "canUndo": session.can_undo,
    }
    if (grades := session.grades) is None:
        return found
    rounds, acceptance, verdicts = session.rounds(), grades.acceptance, _verdicts(grades)
    listed = [
        verdicts[grades.marks.predictive.dataset.questions[each.first[0]]] for each in session.questions
    ]
    return found | {
        "left": sum(rounds.left),
        "total": sum(len(each.answers) for each in session.questions),
        "marked_rows": int(rounds.is_marked.sum()),
        "accepted": int((acceptance.accepted & ~rounds.is_marked).sum()) if acceptance else 0,
        "risk": session.target and session.target.percent,
        "questions": [
            {"name": own["question"] or "All answers", "left": left, "yourself": own["verdict"] == YOURSELF}
            for own, left in zip(listed, rounds.left, strict=True)
        ],
    }


def seen_text(grades: Grades, row: int) -> Pair:
    """Return a row's texts without their markup. An answer that cannot be read is its cell as it stands."""
    texts, chunk = cleaned(Pair(*grades.marks.pairs.table.select(Pair._fields).row(row))), grades.sheet.whole
    column = chunk.slots[chunk.slot_numbers[row]].answer
    if column and not texts.text_b and grades.marks.predictive.dataset.is_unread[row]:
        return texts._replace(text_b=chunk.table.texts(column)[chunk.rows[row]])
    return texts


def differences(text: str, first: str) -> list[tuple[str, bool]]:
    """Split a text into parts, and say which the group's first wording lacks. `…` stands for a gap."""
    own, other = (re.findall(r"\w+\s*|\W\s*", each) for each in (text, first))
    before, after = ([word.strip().casefold() for word in each] for each in (other, own))
    matcher = SequenceMatcher(None, before, after)
    return [
        ("".join(own[start:end]) or "… ", kind != "equal") for kind, _, _, start, end in matcher.get_opcodes()
    ]


def _verdicts(grades: Grades) -> dict[str, Data]:
    keys = dict.fromkeys(grades.marks.predictive.dataset.questions)
    return dict(zip(keys, grades.questions.iter_rows(named=True), strict=True))


def _question(grades: Grades, rounds: Rounds, number: int) -> Data:
    marks, row = grades.marks, int(rounds.questions[number].first[0])
    own, low, span = grades.sheet.pairs.table[row], marks.fit.label_range.low, float(marks.spans[row])
    [points], told = key_points.of_pairs(own), own.row(0, named=True)
    references = [
        each
        for each in told.get("references") or [told["text_a"]]
        if each and each != key_points.joined(points)
    ]
    shares = key_points.shares(points, told["max_points"]) if points else []
    possible = (low + span * steps.every((marks.step or 1.0) / span)).round(9).tolist()
    return {
        "number": number,
        "text": seen_text(grades, row).prompt,
        "references": references,
        "rubric": told.get("rubric") or "",
        "keyPoints": [
            {"text": point.text, "points": share * span} for point, share in zip(points, shares, strict=True)
        ],
        "low": low,
        "high": low + span,
        "step": marks.step,
        "marks": possible if len(possible) <= MAX_BUTTONS else [],
    }


def _offer(grades: Grades, offer: Offer, names: list[str] | None) -> Data:
    """Describe an offer. A check comes without the model's guess and its flags, which would sway its mark."""
    rows = [int(each[0]) for each in offer.wordings]
    texts, result = [seen_text(grades, row).text_b for row in rows], grades.results.row(rows[0], named=True)
    has_guess = not offer.is_check and grades.marks.ungraded[rows[0]]
    return {
        "isCheck": offer.is_check,
        "guess": result["prediction"] if has_guess else None,
        "reason": result["review"] if has_guess else "",
        "wordings": [
            {"rows": own.tolist(), "parts": differences(text, texts[0]), "names": _names(own, names)}
            for own, text in zip(offer.wordings, texts, strict=True)
        ],
    }


def _marked(session: Session, number: int, names: list[str] | None) -> list[Data]:
    """List a question's marks, with those that may be slips first, and then the latest."""
    assert session.grades is not None
    marks, answers = session.grades.marks, defaultdict(list)
    own = set(np.concatenate(session.questions[number].answers).tolist())
    for row, mark in reversed(session.file.marks.items()):
        if row in own:
            answers[marks.same[row], mark.points, mark.comment].append(row)
    slips = marks.answers["slip"]
    latest = sorted(answers.items(), key=lambda item: slips[item[1][0]] is None)[:MAX_MARKED]
    return [
        {
            "rows": rows,
            "text": seen_text(session.grades, rows[0]).text_b,
            "mark": points,
            "comment": comment,
            "slip": slips[rows[0]],
            "names": _names(rows, names),
        }
        for (_, points, comment), rows in latest
    ]


def _names(rows: Any, names: list[str] | None) -> list[str]:
    return [names[row] for row in rows if names[row]] if names else []
