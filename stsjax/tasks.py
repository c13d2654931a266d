"""What tells the tasks apart. Other code asks a task for its traits, and never tests its name."""

from dataclasses import dataclass
from typing import Literal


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


STS = Task("sts", "Semantic textual similarity", "gaussian", ("pearson",), symmetric=True)
SAS = Task("sas", "Short answer scoring", "gaussian", ("pearson", "rmse"), has_prompt=True)
ASR = Task("asr", "Answer sentence ranking", "logistic", ("map", "mrr"), ranked=True)
RETRIEVAL = Task("retrieval", "Ranking a list", "logistic", ("map", "mrr"), ranked=True, of_lists=True)

TASKS = {task.name: task for task in (STS, SAS, ASR, RETRIEVAL)}
DEFAULT = STS


def having(trait: Literal["symmetric", "has_prompt", "ranked"]) -> list[str]:
    """The names of the tasks that have a trait, as in `pl.col("task").is_in(having("ranked"))`."""
    return [name for name, task in TASKS.items() if getattr(task, trait)]


def of_pairs() -> list[str]:
    """The names that a table, a flag or a keyword may give."""
    return [name for name, task in TASKS.items() if not task.of_lists]
