"""Present one task's scores: beside the paper's, against the training size, and as paired differences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stsjax.report.figures import GREY, Curve, Look, Picture, draw_curves, looks
from stsjax.report.folder import Run
from stsjax.report.glossary import METRICS, size_name
from stsjax.report.names import Names
from stsjax.report.tables import Cell, Row, Table, number, span
from stsjax.tasks import TASKS

_SIZE_AXIS = "Labels per domain"
_PAPER_MODELS = ("adaptive", "global", "individual")  # they have the same colours in every report
# Jobs are spread over this fraction of the gap between two sizes, so that none hides another.
_JOBS_WIDTH = 0.2


class Exhibit(NamedTuple):
    table: Table
    pictures: Sequence[Picture] = ()


@dataclass(frozen=True)
class Results:
    task: str
    title: str
    counts: str  # a sentence on how many questions the ranking metrics average over
    main: list[Exhibit] = field(default_factory=list)
    lesser: list[Exhibit] = field(default_factory=list)


def task_results(run: Run, task: str) -> Results:
    """Build a task's tables and figures. With several training sizes, each metric has its own table."""
    summary = run.summary.filter(task=task)
    scores = summary.filter(pl.col("metric").is_in(list(METRICS)))
    held = scores.select("task", "metric", "train_size")
    paper = run.paper.join(held, on=held.columns, how="semi", nulls_equal=True, maintain_order="left")
    names = Names.of(run.provenance)
    differences = run.differences.filter(task=task)
    sizes = scores["train_size"].unique().sort(nulls_last=True).to_list()
    present = [metric for metric in METRICS if metric in scores["metric"]]
    main = [metric for metric in present if metric in TASKS[task].metrics or metric in paper["metric"]]
    lesser = [metric for metric in present if metric not in main]
    results = Results(task, TASKS[task].title, _counts(summary))
    models = [*run.summary["model"], *run.differences["rival"]]
    plot = _Plot(task, [size for size in sizes if size is not None], names, [*_PAPER_MODELS, *models])

    for metrics, exhibits in ((main, results.main), (lesser, results.lesser)):
        for layout in _layouts(metrics, sizes, "main" if metrics is main else "more"):
            ours, theirs, gaps = (
                frame.filter(pl.col("metric").is_in(layout.metrics)) for frame in (scores, paper, differences)
            )
            drawn = len(plot.sizes) > 1 and metrics is main
            table = _score_table(layout, ours, theirs, run.provenance.get("paper_note"), names)
            exhibits.append(Exhibit(table, plot.scores(ours, theirs) if drawn else ()))
            exhibits.extend(
                Exhibit(_difference_table(layout, part, names), plot.differences(part) if drawn else ())
                for part in gaps.partition_by("model")
            )
    return results


class _Layout(NamedTuple):
    """The layout of a table: its metrics, and the variable whose values head its columns."""

    title: str
    metrics: list[str]
    across: str
    headings: dict[Any, str]
    name: str  # what tells its files from those of the task's other layouts

    def by_heading(self, frame: pl.DataFrame) -> list[dict[str, Any]]:
        """Return the frame's row for each heading, or an empty dict where it has none."""
        rows = {row[self.across]: row for row in frame.iter_rows(named=True)}
        return [rows.get(key, {}) for key in self.headings]


def _layouts(metrics: list[str], sizes: list[int | None], name: str) -> list[_Layout]:
    if len(sizes) > 1:
        headings = {size: size_name(size) for size in sizes}
        return [
            _Layout(f"{METRICS[metric].title} by labels per domain", [metric], "train_size", headings, metric)
            for metric in metrics
        ]
    if not metrics:
        return []
    title = "With the whole training set" if sizes[0] is None else f"With {sizes[0]} labels per domain"
    return [_Layout(title, metrics, "metric", {metric: METRICS[metric].title for metric in metrics}, name)]


def _score_table(
    layout: _Layout, scores: pl.DataFrame, paper: pl.DataFrame, caveat: str | None, names: Names
) -> Table:
    rows = []
    for model in names.in_order([*scores["model"], *paper["model"]]):
        if model in scores["model"]:
            cells = [
                Cell(number(row.get("mean")), "" if row.get("sd") is None else f"± {number(row['sd'])}")
                for row in layout.by_heading(scores.filter(model=model))
            ]
            rows.append(Row([names.cell(model), *cells]))
        if model in paper["model"]:
            cells = [Cell(number(row.get("paper"))) for row in layout.by_heading(paper.filter(model=model))]
            rows.append(Row([names.cell(model, ", paper"), *cells], quiet=True))
    notes = [
        "Mean ± standard deviation over splits, from" if scores["sd"].count() else "From",
        "summary.csv.",
    ]
    if paper.height:
        sources = ", ".join(paper["source"].drop_nulls().unique(maintain_order=True))
        notes += [f"The paper's numbers ({sources}) are in tables/paper.csv.", caveat or ""]
    return Table(
        layout.title,
        ["Model", *layout.headings.values()],
        rows,
        " ".join(notes),
        name=f"summary-{scores['task'][0]}-{layout.name}",
    )


def _difference_table(layout: _Layout, differences: pl.DataFrame, names: Names) -> Table:
    def cell(row: dict[str, Any]) -> Cell:
        lower, upper = row.get("lower"), row.get("upper")
        clear = lower is not None and upper is not None and (lower > 0 or upper < 0)
        return Cell(number(row.get("difference"), "+.4f"), span(lower, upper, "+.4f"), clear)

    rows = [
        Row([names.cell(baseline), *map(cell, layout.by_heading(differences.filter(rival=baseline)))])
        for baseline in _baselines(differences, names)
    ]
    note = (
        "Paired by split, with 95% intervals; bold where the interval leaves out zero. The splits share "
        "their rows, so the intervals speak of this data set only. From tables/differences.csv."
    )
    caption = f"{layout.title}: {differences['model'][0]} minus each baseline"
    return Table(
        caption,
        ["Baseline", *layout.headings.values()],
        rows,
        note,
        name=f"differences-{differences['task'][0]}-{layout.name}",
    )


def _baselines(differences: pl.DataFrame, names: Names) -> list[str]:
    """Return the baselines' names. In a sweep, the reference model's other jobs come first."""
    reference = differences["model"][0]
    return [name for name in names.in_order([reference, *differences["rival"]]) if name != reference]


def _counts(summary: pl.DataFrame) -> str:
    def count(metric: str) -> str:
        means = summary.filter(metric=metric)["mean"].round().cast(pl.Int64).to_list()
        return " to ".join(map(str, sorted({min(means), max(means)})))

    if not {"questions", "questions_clean"} <= set(summary["metric"]):
        return ""
    return (
        f"Raw scores average over all {count('questions')} test questions, and clean ones over the "
        f"{count('questions_clean')} that have both right and wrong candidates."
    )


class _Plot(NamedTuple):
    """A plot of one metric against the training sizes, which are spaced evenly.

    A run has one figure with a curve for each model. A sweep has a figure for each model, with a curve for
    each job, and all of them have the same y axis.
    """

    task: str
    sizes: list[int]
    names: Names
    models: list[str]

    def scores(self, scores: pl.DataFrame, paper: pl.DataFrame) -> list[Picture]:
        metric, panels = scores["metric"][0], {}
        for model, names in self._panels(scores["model"]).items():
            panels[model] = curves = list[Curve]()
            for name in names:
                x, mean, sd = self._points(scores.filter(model=name), "mean", "sd")
                curves.append(curve := self._curve(name, x, mean, (mean - sd, mean + sd)))
                x, published = self._points(paper.filter(model=name), "paper")
                curves.append(Curve("", curve.look._replace(dashed=True), x, published))
            if paper.height:
                curves.append(Curve("paper", Look(GREY, dashed=True), np.empty(0), np.empty(0)))
        name, title = f"curve-{self.task}-{metric}", f"{self.task.upper()}: {METRICS[metric].title}"
        return [
            draw_curves(
                f"{name}-{model}" if model else name,
                f"{title}, {model}" if model else title,
                curves,
                _SIZE_AXIS,
                self._ticks,
                y_span=_span(panels),
            )
            for model, curves in panels.items()
        ]

    def differences(self, differences: pl.DataFrame) -> list[Picture]:
        reference, metric = differences.select("model", "metric").row(0)
        panels = {}
        for model, names in self._panels(_baselines(differences, self.names)).items():
            panels[model] = curves = list[Curve]()
            for name in names:
                x, gap, lower, upper = self._points(
                    differences.filter(rival=name), "difference", "lower", "upper"
                )
                curves.append(self._curve(name, x, gap, (lower, upper)))
        title = f"{self.task.upper()}: {METRICS[metric].name}, {reference} minus"
        return [
            draw_curves(
                f"difference-{self.task}-{metric}-{model or reference}",
                f"{title} {model} in each job" if model else f"{title} each baseline",
                curves,
                _SIZE_AXIS,
                self._ticks,
                zero=True,
                y_span=_span(panels),
            )
            for model, curves in panels.items()
        ]

    def _panels(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Group the names into figures, keyed by model in a sweep, and otherwise all under ""."""
        return self.names.by_model(names) if self.names.jobs else {"": self.names.in_order(names)}

    def _curve(self, name: str, x: np.ndarray, y: np.ndarray, bounds: tuple[np.ndarray, np.ndarray]) -> Curve:
        jobs, (_, job) = self.names.jobs, self.names.split(name)
        if not job:
            return Curve(name, looks([*jobs, *self.models])[name], x, y, bounds)
        shift = _JOBS_WIDTH * ((jobs.index(job) + 0.5) / len(jobs) - 0.5)
        return Curve(job, looks(jobs)[job], x + shift, y, bounds)

    @property
    def _ticks(self) -> dict[float, str]:
        return {position: str(size) for position, size in enumerate(self.sizes)}

    def _points(self, frame: pl.DataFrame, *columns: str) -> list[np.ndarray]:
        frame = frame.drop_nulls("train_size").sort("train_size")
        positions = np.searchsorted(self.sizes, frame["train_size"].to_numpy())
        return [positions, *(frame[column].to_numpy() for column in columns)]


def _span(panels: dict[str, list[Curve]]) -> list[float]:
    """Return the lowest and the highest value in any figure."""
    curves = [curve for own in panels.values() for curve in own]
    values = np.concatenate([part for curve in curves for part in (curve.y, *(curve.bounds or ()))])
    values = values[np.isfinite(values)]
    return [values.min(), values.max()] if values.size else []
