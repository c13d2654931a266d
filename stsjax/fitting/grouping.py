"""This module maps the groups of rows to paths in the tree."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from stsjax.fitting.dataset import QUESTION, QUESTION_ID
from stsjax.model.tree import Path, Tree, fold
from stsjax.tasks import having


class Group(NamedTuple):
    """A group holds the rows that have the same task, level names and question."""

    task: str
    path: Path
    rows: np.ndarray


def names_question(levels: Sequence[str]) -> bool:
    """Return whether the user's innermost level is the question itself."""
    return bool(levels) and levels[-1].casefold() == "question"


@dataclass(frozen=True)
class Grouping:
    """A grouping says which columns of `Dataset.groups` are levels of the tree."""

    columns: tuple[str, ...]
    domain: int  # the number of columns that identify a domain, which is all but the question
    # A level such as `item` may stand for the question, if each of its nodes has just one. Then this holds
    # each node's question, so that another question which comes under a known name gets a node of its own.
    questions: dict[Path, str]

    @classmethod
    def of(cls, groups: pl.DataFrame, levels: Sequence[str], *, by_question: bool) -> "Grouping":
        """Choose the levels: the task if there are several, `levels`, and the question if they omit it."""
        columns = ("task", *levels) if groups["task"].n_unique() > 1 else tuple(levels)
        answers = groups["task"].is_in(having("has_prompt"))
        if not by_question or not (groups[QUESTION] != "").filter(answers).any():
            by_name = by_question and names_question(levels) and answers.all()
            return cls(columns, len(columns) - 1 if by_name else len(columns), {})
        rows = groups.select(*columns, QUESTION).unique().iter_rows()
        distinct = {(fold(row[:-1]), row[-1]) for row in rows}
        questions = dict(distinct)
        if levels and levels[-1] != "domain" and len(questions) == len(distinct) and "task" not in columns:
            return cls(columns, len(columns) - 1, {} if names_question(levels) else questions)
        return cls((*columns, QUESTION), len(columns), {})

    @property
    def names(self) -> tuple[str, ...]:
        question = "question_text" if "question" in self.columns else "question"
        return tuple(question if column == QUESTION else column for column in self.columns)

    def tree(self, groups: pl.DataFrame, model: str) -> Tree:
        """Build the tree with a leaf for each group, or only the one level that the model keeps."""
        # A lone named level is the domain, even if it separates the questions too.
        own = max(self.domain, int(self.columns not in ((), (QUESTION,))))
        keep = {"global": slice(1), "individual": slice(own, own + 1)}.get(model, slice(None))
        split = self.split(groups)
        tree = Tree.grow([group.path for group in split], self.names, keep)
        return replace(tree, aliases=_question_ids(groups, split))

    def split(self, groups: pl.DataFrame) -> list[Group]:
        found, by = [], groups.drop(QUESTION_ID).columns
        grouped = groups.with_row_index("(row)").group_by(by, maintain_order=True).agg("(row)")
        for names, rows in zip(grouped.select(by).iter_rows(named=True), grouped["(row)"], strict=True):
            path = tuple(names[column] for column in self.columns)
            if self.questions.get(fold(path), names[QUESTION]) != names[QUESTION]:
                path = (*path[:-1], f"{path[-1]} {names[QUESTION]}")
            found.append(Group(names["task"], path, rows.to_numpy()))
        return found


def _question_ids(groups: pl.DataFrame, split: Sequence[Group]) -> dict[Path, str]:
    """Return the question id of each node named by a digest. If siblings share an id, add the digest."""
    ids = {}
    for _, path, rows in split:
        digest, name = groups.select(QUESTION, QUESTION_ID).row(int(rows[0]))
        if name and path and path[-1] == digest:
            ids[fold(path)] = name
    uses = Counter((path[:-1], name) for path, name in ids.items())
    return {path: name if uses[path[:-1], name] == 1 else f"{name} {path[-1]}" for path, name in ids.items()}
