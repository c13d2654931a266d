"""Count what a table of pairs holds, chunk by chunk, and warn of suspicious counts."""

from collections import Counter
from collections.abc import Iterable, Sequence

import polars as pl

from stsjax import tasks
from stsjax.data.pairs import as_name
from stsjax.errors import notify
from stsjax.sheets.chunk import Chunk


class Summary:
    """The counts of a table's checked chunks.

    Attributes:
        rows, pairs: The numbers of rows and of pairs, which differ in a wide sheet.
        labelled: How many pairs have a label.
        returned: How many of those labels came from files of labels.
        words: How many of the labels are words, such as `pass`.
        tasks: The number of pairs of each task, in the order of their first rows.
        maxima: The distinct maximum points.
    """

    def __init__(self, chunks: Iterable[Chunk], levels: Sequence[str]) -> None:
        self._levels = list(levels)
        self.rows = self.pairs = self.labelled = self.returned = self.words = 0
        self.tasks: Counter[str] = Counter()
        self.maxima: set[float] = set()
        self._places = pl.DataFrame()  # tasks, levels, prompts and references, deduplicated at each chunk
        for chunk in chunks:
            self._add(chunk)

    def _add(self, chunk: Chunk) -> None:
        pairs = chunk.pairs
        self.rows += chunk.table.cells.height
        self.pairs += pairs.height
        self.labelled += pairs["label"].count()
        self.returned += len(chunk.origins)
        self.words += sum(grade.form == "word" and grade.value is not None for grade in chunk.typed.values())
        self.tasks.update(dict(pairs.group_by("task", maintain_order=True).len().iter_rows()))
        self.maxima.update(pairs["max_points"].drop_nulls().unique())
        asked = pl.when(pl.col("task").is_in(tasks.having("has_prompt")))
        places = pairs.select(
            "task",
            *self._levels,
            asked.then("prompt").alias("(prompt)"),
            asked.then("text_a").alias("(reference)"),
            asked.then(pl.col("question_id").cast(pl.String)).alias("(id)"),
        )
        self._places = pl.concat([self._places.unique(maintain_order=True), places], how="diagonal")

    @property
    def domains(self) -> int:
        """The number of distinct combinations of the task and the levels above the question."""
        outer = [pl.col(level).str.to_lowercase() for level in self._levels if level != "question"]
        return self._places.select("task", *outer).n_unique()

    def questions(self) -> pl.DataFrame:
        """Return a row for each question, with its `text` and its number of `references`."""
        asked = self._places.drop_nulls("(reference)").unique(maintain_order=True)
        prompt, reference = as_name(asked["(prompt)"]), as_name(asked["(reference)"])
        text = prompt.zip_with(prompt != "", reference.zip_with(reference != "", asked["(id)"]))
        places = [asked[level].str.to_lowercase().alias(f"level {level}") for level in self._levels]
        questions = pl.DataFrame([*places, text.alias("text"), reference])
        each, own = questions.group_by(pl.exclude("(reference)"), maintain_order=True), pl.col("(reference)")
        return each.agg(references=own.filter(own != "").n_unique()).select("text", "references")


def point_out_several_references(summary: Summary) -> None:
    """Warn of different references under one prompt, which often belong to different questions."""
    if (several := summary.questions().filter(pl.col("references") > 1)).height:
        text, count = several.row(0)
        notify(
            f"The question {text[:60]!r} has {count} different references. "
            "If these are different questions, name the column that tells them apart with --levels."
        )


def point_out_missing_references(summary: Summary) -> None:
    """Warn of questions with no reference, in case the user meant to give one."""
    if missing := summary.questions().filter(references=0)["text"].to_list():
        which = f"the question {missing[0][:60]!r}" if missing[0] else "the answers"
        notify(
            f"There is no reference for {which}{f' and {len(missing) - 1} more' if missing[1:] else ''}, so "
            "only your own grades of other answers can tell what is right. If there is one, give it with "
            '--key, or name its column with --column text_a="HEADER".'
        )
