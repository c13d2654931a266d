"""From the places of rows to paths in the tree."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from stsjax.fitting.dataset import QUESTION, names_question
from stsjax.model.tree import Path, Tree, fold


@dataclass(frozen=True)
class Grouping:
    """Which columns of `Dataset.places` are levels of the tree."""

    columns: tuple[str, ...]
    domain: int  # how many of them lead to a domain: all but the question
    # Where the innermost level only happens to separate the questions so far: each one's digest.
    questions: dict[Path, str]

    @classmethod
    def of(cls, places: pl.DataFrame, *, by_question: bool) -> "Grouping":
        named = places.columns[1:-1]
        columns = (*(["task"] if places["task"].n_unique() > 1 else []), *named)
        if not by_question or not (places[QUESTION] != "").filter(places["task"] == "sas").any():
            by_name = by_question and names_question(named) and (places["task"] == "sas").all()
            return cls(columns, len(columns) - by_name, {})
        distinct = {
            (fold(row[:-1]), row[-1]) for row in places.select(*columns, QUESTION).unique().iter_rows()
        }
        questions = dict(distinct)
        if named and named[-1] != "domain" and len(questions) == len(distinct) and "task" not in columns:
            return cls(columns, len(columns) - 1, {} if names_question(named) else questions)
        return cls((*columns, QUESTION), len(columns), {})

    @property
    def names(self) -> tuple[str, ...]:
        question = "question_text" if "question" in self.columns else "question"
        return tuple(question if column == QUESTION else column for column in self.columns)

    def grow(self, paths: list[Path], model: str) -> Tree:
        own = max(self.domain, int(self.columns not in ((), (QUESTION,))))  # a lone named level is the domain
        keep = {"global": slice(1), "individual": slice(own, own + 1)}.get(model, slice(None))
        return Tree.grow(paths, self.names, keep)

    def groups(self, places: pl.DataFrame) -> list[tuple[str, Path, np.ndarray]]:
        """The task, the path and the row numbers of each distinct place."""
        found = []
        grouped = places.with_row_index("(row)").group_by(places.columns, maintain_order=True).agg("(row)")
        for place, rows in zip(grouped.drop("(row)").iter_rows(), grouped["(row)"], strict=True):
            names = dict(zip(places.columns, place, strict=True))
            path = tuple(names[column] for column in self.columns)
            if self.questions.get(fold(path), names[QUESTION]) != names[QUESTION]:
                path = (*path[:-1], f"{path[-1]} {names[QUESTION]}")  # another question under a known name
            found.append((names["task"], path, rows.to_numpy()))
        return found
