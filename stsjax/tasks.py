"""What tells the tasks apart. Other code asks a task for its traits, and never tests its name."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Text(NamedTuple):
    """One of a pair's two texts, and how people head its column. Each string lists headers, by commas."""

    meaning: str
    usual: str  # a table with one of these headers is for this task
    others: tuple[str, ...] = ()  # tried in turn, if it has none of them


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
    name: str
    title: str
    likelihood: str  # the default one
    metrics: tuple[str, ...]  # those that head a report
    symmetric: bool = False  # the two texts may change places
    has_prompt: bool = False  # `text_b` answers a question, and `text_a` is the reference answer
    ranked: bool = False  # rows compete within a group, and a label says whether a row is right
    of_lists: bool = False  # its pairs are made from queries and a list, so no table can name it
    text_a: Text = _ANY_FIRST
    text_b: Text = _ANY_SECOND
    implied_by: tuple[str, ...] = ()  # headers that mean this task only if a table has them all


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
SHORTLIST = 10  # of a list's entries: those that the model weighs for one query


def having(trait: Literal["symmetric", "has_prompt", "ranked"]) -> list[str]:
    """The names of the tasks that have a trait, as in `pl.col("task").is_in(having("ranked"))`."""
    return [name for name, task in TASKS.items() if getattr(task, trait)]


def of_pairs() -> list[str]:
    """The names that a table, a flag or a keyword may give."""
    return [name for name, task in TASKS.items() if not task.of_lists]
