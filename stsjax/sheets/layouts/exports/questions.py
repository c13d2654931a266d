"""Group an export's answers by question, and merge a key into those questions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median

from stsjax.errors import InputError, notify
from stsjax.io.cells import is_blank, parse_number, tidy
from stsjax.sheets import uploads
from stsjax.sheets.keys import LONGEST_ID, Key, Question
from stsjax.sheets.results import Result
from stsjax.sheets.typed_grades import Grade

_FEW_WORDS = 2  # the greatest median length of answers that a tool can mark by their spelling
_FEW_OPTIONS = 5  # the greatest number of options in a multiple-choice question


@dataclass(frozen=True)
class Item:
    """The columns of one position in a quiz. If questions are drawn at random, it holds several of them."""

    number: str
    answer: str
    mark: str | None = None
    # These fields hold what the headers say about the question.
    text: str = ""
    id: str = ""
    max_points: float | None = None
    # These fields name the columns that describe the question row by row.
    text_column: str | None = None
    reference_column: str | None = None
    max_column: str | None = None
    grade: str | None = None  # the column for a person's grade, if that is not `mark`


@dataclass
class Answer:
    row: int
    item: Item
    text: str
    prompt: str
    reference: str
    max_points: float | None
    mark: float | None  # as the tool shows it
    typed: Grade | None = None
    override: float | None = None  # a person's grade, which wins over the mark
    is_essay: bool = False  # whether the tool says that only a person can mark it
    is_empty: bool = False  # whether the export shows no mark for it, not even a 0
    unread: str | None = None  # why only a person can read it
    result: Result | None = None  # what `stsjax grade` wrote beside it in an earlier run

    @property
    def points(self) -> float | None:
        return self.mark if self.override is None else self.override


@dataclass(eq=False)
class Asked:
    """A question with all its answers."""

    question: Question
    answers: list[Answer]
    in_key: bool = False

    @property
    def attempted(self) -> list[Answer]:
        return [answer for answer in self.answers if not is_blank(answer.text)]

    @property
    def is_complete(self) -> bool:
        return all(each.points is not None for each in self.answers if each.unread or not is_blank(each.text))

    @property
    def is_graded_by_hand(self) -> bool:
        """Whether the export shows that a person must grade the question: it is an essay, or has no marks."""
        attempted = self.attempted
        return any(each.is_essay for each in attempted) or (
            bool(attempted) and all(each.mark is None for each in attempted)
        )

    @property
    def is_begun(self) -> bool:
        """Whether the question has a reference in the export, or any of its answers has points."""
        return bool(self.question.references) or any(answer.points for answer in self.answers)

    @property
    def is_marked(self) -> bool:
        """Whether all the answers are marked and some mark is not 0, since zeros may mean ungraded."""
        return self.is_complete and any(answer.mark for answer in self.answers)

    @property
    def was_graded(self) -> bool:
        """Whether an earlier run of `stsjax grade` has written results for the question."""
        return any(answer.result for answer in self.answers)

    @property
    def uploads(self) -> list[Answer]:
        """The answers that only name a file, unless that is what the question asks for."""
        if any(uploads.may_name_file(word) for each in self.question.references for word in each.split()):
            return []
        named = [answer for answer in self.attempted if uploads.may_name_file(answer.text)]
        is_usual = 2 * len(named) > len(self.attempted)
        return [answer for answer in named if is_usual or uploads.names_document(answer.text)]

    @property
    def is_for_a_person(self) -> bool:
        """Whether a person may have to mark the question, judging by its answers and its marks.

        A tool marks a choice or a number. It gives one answer one mark, and a choice has a few options.
        """
        if not (marked := [(tidy(answer.text), answer.mark) for answer in self.attempted]):
            return False
        texts = {text for text, _ in marked}
        if len(set(marked)) > len(texts) or any(answer.unread for answer in self.answers):
            return True
        if all(parse_number(text) is not None for text in texts):
            return self.in_key and not self._has_one_right
        # Several ticked options are joined by commas. Only typed answers differ in case alone.
        options = {option.strip() for text in texts for option in text.split(",")}
        differ_in_case = len({answer.text.strip() for answer in self.attempted}) > len(texts)
        if differ_in_case or min(len(options), len(texts)) > _FEW_OPTIONS:
            return True
        is_short = median(len(text.split()) for text, _ in marked) <= _FEW_WORDS
        return not self._has_one_right and (self.in_key or not (is_short or 2 * len(texts) <= len(marked)))

    @property
    def _has_one_right(self) -> bool:
        """Whether the marks suggest multiple choice: one answer scores, and several students gave it."""
        scoring = {tidy(answer.text) for answer in self.attempted if answer.mark}
        marks = [answer.mark for answer in self.attempted if tidy(answer.text) in scoring]
        return len(scoring) == 1 and len(marks) > 1 and len(set(marks)) == 1

    def __str__(self) -> str:
        return repr(self.question.name[:60])


def gather(answers: Iterable[Answer]) -> list[Asked]:
    """Group answers by their question's text, reference and maximum, or by its number if it has no text."""
    found: dict[tuple[object, ...], Asked] = {}
    in_row: Counter[tuple[object, ...]] = Counter()
    names: set[str] = set()
    for answer in answers:
        name = " ".join(answer.prompt.split()) or f"Q{answer.item.number}"
        same = (tidy(name), tidy(answer.reference), answer.max_points)
        # One student may be asked two questions of one wording, such as "Explain your choice".
        in_row[answer.row, same] += 1
        identity = (*same, answer.item.id or in_row[answer.row, same])
        if identity not in found:
            # A saved model stores any name that differs from the question's text, so this name must not quote
            # that text.
            unique = f"Q{answer.item.number} ({len(found) + 1})" if tidy(name) in names else name
            names.add(tidy(name))
            references = [answer.reference] if answer.reference else []
            question = Question(unique, (), answer.row, answer.prompt or None, answer.max_points, references)
            found[identity] = Asked(question, [])
        found[identity].answers.append(answer)
    return list(found.values())


def add_key(questions: Sequence[Asked], key: Key, source: str) -> None:
    """Merge the key's entries into the questions, matching each by its text, its id or its number."""
    found = {asked: _by_text(asked, key) for asked in questions}
    taken = [entry for entry in found.values() if entry]
    numbers = {asked: {answer.item.number for answer in asked.answers} for asked in questions}
    sharing = Counter(number for own in numbers.values() for number in own)
    guessed = []
    for asked, (number, *others) in numbers.items():
        entries = [entry for entry in key.find(number) if entry not in taken] if number else []
        if found[asked] or len(entries) != 1:
            continue
        if others or sharing[number] > 1:
            if asked.is_marked:
                continue
            raise InputError(
                f"In {source}, number {number} is not the same question for every student. "
                f"Name the questions in {key.source} by their text."
            )
        found[asked] = entries[0]
        if asked.question.prompt:
            guessed.append(f"{entries[0].name!r} is {asked}")
    if guessed:
        notify(f"Check that {key.source} numbers the questions as {source} does: {'; '.join(guessed)}.")
    if absent := [entry.name for entry in key.questions if entry not in found.values()]:
        notify(f"{source} has no answers to these questions of {key.source}: {', '.join(absent)}.")
    for asked, entry in found.items():
        if entry:
            _merge(asked, entry, key.source, source)
            if len(entry.name.split()) <= LONGEST_ID and list(found.values()).count(entry) == 1:
                asked.question.name = entry.name
        elif guessed and not (asked.is_marked or asked.question.references or asked.uploads):
            raise InputError(
                f"{key.source} goes by numbers and lacks the question {asked} of {source}, so it may count "
                "the questions otherwise. Add that question, or name them all by their text."
            )


def _by_text(asked: Asked, key: Key) -> Question | None:
    own = asked.question
    for spelling in filter(None, [asked.answers[0].item.id, own.prompt]):
        if len(entries := key.find(spelling)) == 1:
            return entries[0]
    return None


def _merge(asked: Asked, entry: Question, key_source: str, source: str) -> None:
    """Merge a key's entry into a question. The export's maximum wins, since its marks are on that scale."""
    own = asked.question
    if own.max_points and entry.max_points not in (None, own.max_points):
        notify(
            f"The question {asked} is out of {own.max_points:g}, as in {source}, "
            f"and not out of {entry.max_points:g}, as in {key_source}."
        )
    asked.in_key = True
    asked.question = replace(
        own,
        prompt=own.prompt or entry.prompt,
        max_points=own.max_points or entry.max_points,
        references=list(dict.fromkeys([*entry.references, *own.references])),
        key_points=entry.key_points,
    )
