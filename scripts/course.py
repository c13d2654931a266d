"""Grade a course many times, with other labels each time and its features computed once."""

from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import numpy as np
import polars as pl

from stsjax import Prior, Scorer
from stsjax.config import Settings
from stsjax.data.pairs import Pairs
from stsjax.experiments import datasets
from stsjax.experiments.pretraining.recipes import pretrain_without
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fit import Fit
from stsjax.grading.grades import Grades
from stsjax.grading.marks import Marks
from stsjax.grading.repeats import SAME, sameness
from stsjax.grading.risk import Target
from stsjax.grading.suggest import mixed
from stsjax.scoring import prediction
from stsjax.scoring.answers import with_support
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.reading import as_sheet
from stsjax.sheets.sheet import Sheet


def unseen_prior(name: str, features: str) -> Prior:
    """Return the shipped prior of grading, rebuilt without the named data."""
    data = datasets.public("corpora" if name == "mohler_domains" else name).pairs.filter(task="sas")
    inputs = Inputs.of(Settings(features=features))
    return Prior(pretrained={"sas": pretrain_without("sas", data, inputs, jax.devices("cpu")[0])})


@dataclass(frozen=True)
class Course:
    """A course holds its answers' true labels, their features, and a fit that has seen no label."""

    truth: np.ndarray
    fit: Fit
    sheet: Sheet
    pairs: Pairs
    dataset: Dataset
    to_learn: Dataset  # These are the answers that are not blank, in the form that a fit learns from.

    @classmethod
    def of(cls, answers: pl.DataFrame, **settings: Any) -> Self:
        fit = Scorer(**settings).fit(answers.with_columns(label=pl.lit(None, pl.Float64))).result_
        sheet = as_sheet(fit, answers)
        pairs, dataset = prediction.read(fit, sheet.pairs)
        rows = Inputs.of_fit(fit).read_labelled(pairs)
        pairs = pairs.with_table(pairs.table.with_columns(sameness(pairs.table, pairs.levels)))
        return cls(answers["label"].to_numpy(), fit, sheet, pairs, dataset, rows[~rows.is_blank])

    def at_random(self, count: int, seed: int, by_question: bool = True) -> np.ndarray:
        """Say which rows get a label: `count` of each question, or that many in all."""
        lot = np.random.default_rng(seed).permutation(len(self.truth))
        table = pl.DataFrame({"lot": lot, "group": list(self.dataset.questions) if by_question else lot * 0})
        return table.select(pl.col("lot").rank().over("group") <= count).to_series().to_numpy()

    def suggested(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Say which rows `suggest` asks for, and give their column `check`."""
        first = self.pairs.table.with_row_index().select(pl.first("index").over(SAME)).to_series().to_numpy()
        rows, check = np.flatnonzero(~self.dataset.is_blank), np.full(len(self.truth), np.nan)
        fit = replace(self.fit, settings=self.fit.settings.changed(seed=seed))
        for row, is_check in mixed(fit, self.dataset[first[rows]], count):
            check[rows[row]] = is_check
        return ~np.isnan(check), check

    def marks(self, is_given: np.ndarray, check: np.ndarray | None = None) -> Marks:
        """Do what `grade` does when these rows have their labels."""
        label, learned = np.where(is_given, self.truth, np.nan), ~self.dataset.is_blank
        rows = replace(
            self.to_learn, label=label[learned], check=(label * np.nan if check is None else check)[learned]
        )
        fit = self.fit.refitted(rows[is_given[learned]])
        pairs = self.pairs.with_table(self.pairs.table.with_columns(label=pl.Series(label).fill_nan(None)))
        dataset = with_support(replace(self.dataset, label=label), pairs.table, fit.label_range)
        return Marks(fit, pairs, fit.predict(dataset), fit.settings.step)

    def grades(self, marks: Marks, risk: float, tolerance: float = 0.0) -> Grades:
        marks = (
            marks if marks.tolerance == tolerance else replace(marks, tolerance=tolerance, later=marks.record)
        )
        return Grades(self.sheet, marks, Target(risk, tolerance, marks.step))
