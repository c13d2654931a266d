"""This module defines the tasks and their traits. Other code tests a task's traits, never its name."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Text(NamedTuple):
    """This record describes one of a pair's two texts, and the headers that its column may have.

    Each string of headers is a comma-separated list.
    """

    meaning: str
    usual: str  # A table with one of these headers is taken to be for this task.
    others: tuple[str, ...] = ()  # These lists are tried in turn if the table has no usual header.


_FIRST = "text 1, sentence 1, sentence a, sent 1, s1, question 1"
_SECOND = "text 2, sentence 2, sentence b, sent 2, s2, question 2"
_REFERENCE = (
    "reference, reference answer, model answer, correct answer, expected answer, desired answer, "
    "sample answer, ideal answer, solution, answer key"
)
_RESPONSE = "student answer, student's answer, student response, response"
_QUERY = "query, query text"
_CANDIDATE = "candidate, candidate text, passage, document, entry"
_ANY_FIRST = Text("the first text", _FIRST, (f"{_REFERENCE}, {_QUERY}",))
_ANY_SECOND = Text("the second text", _SECOND, (f"{_RESPONSE}, {_CANDIDATE}",))


@dataclass(frozen=True)
class Task:
    """A task holds the defaults and traits that distinguish one use of text similarity from another."""

    name: str
    title: str
    likelihood: str  # This likelihood is used unless the user chooses another.
    metrics: tuple[str, ...]  # These metrics come first in a report.
    symmetric: bool = False  # Swapping the two texts does not change the label.
    has_prompt: bool = False  # `text_b` answers a question, and `text_a` is the reference answer.
    ranked: bool = False  # Rows are ranked within a group, and a label says whether a row is right.
    of_lists: bool = False  # The pairs are made from queries and a list, so no table can name the task.
    text_a: Text = _ANY_FIRST
    text_b: Text = _ANY_SECOND
    implied_by: tuple[str, ...] = ()  # A table that has all of these headers is for this task.


STS = Task("sts", "Semantic textual similarity", "gaussian", ("pearson",), symmetric=True)
SAS = Task(
    "sas",
    "Short answer scoring",
    "gaussian",
    ("pearson", "rmse"),
    has_prompt=True,
    # Beside a column that is plainly the student's, "Answer" is the reference.
    text_a=Text("the reference answer", _REFERENCE, (_FIRST, "answer")),
    text_b=Text("the student's answer", _RESPONSE, (_SECOND, "answer")),
)
ASR = Task(
    "asr",
    "Answer sentence ranking",
    "logistic",
    ("map", "mrr"),
    ranked=True,
    text_a=Text("the question", _QUERY, ("question", _FIRST)),
    text_b=Text("the candidate", _CANDIDATE, ("answer, sentence, response, text", _SECOND)),
    implied_by=("question", "sentence"),
)
RETRIEVAL = Task("retrieval", "Ranking a list", "logistic", ("map", "mrr"), ranked=True, of_lists=True)

TASKS = {task.name: task for task in (STS, SAS, ASR, RETRIEVAL)}
DEFAULT = STS
SHORTLIST = 10  # The model scores this many of a list's entries for each query.


def having(trait: Literal["symmetric", "has_prompt", "ranked"]) -> list[str]:
    """Return the names of the tasks that have a trait, as in `pl.col("task").is_in(having("ranked"))`."""
    return [name for name, task in TASKS.items() if getattr(task, trait)]


def of_pairs() -> list[str]:
    """Return the names of the tasks on pairs of texts, which a table, a flag or a keyword may specify."""
    return [name for name, task in TASKS.items() if not task.of_lists]
