"""This module lays out the tables that the commands print for people."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import Any

import polars as pl
from tabulate import tabulate

from stsjax.report.names import Names
from stsjax.tasks import TASKS


def aligned(rows: Sequence[Sequence[Any]], margin: str = "  ", numbers: str = "right") -> str:
    """Lay rows out in columns. The first holds names, and numbers get three decimals."""
    cells = [[_cell(value) for value in row] for row in rows]
    alignment = ["left", *[numbers] * (max(map(len, rows)) - 1)]
    table = tabulate(
        cells, tablefmt="plain", colalign=alignment, disable_numparse=True, preserve_whitespace=True
    )
    return indent(table, margin)


def show_run(folder: Path) -> None:
    """Print a run's main metrics with the paper's beside them, and say so if all its fits converged."""
    from stsjax.report import convergence  # These import xarray.
    from stsjax.report.folder import read_run

    run = read_run(folder)
    names, cell = Names.of(run.provenance), ["task", "metric", "train_size", "model"]
    rows = run.summary.join(run.paper, on=cell, how="left", nulls_equal=True, maintain_order="left")
    published = run.paper.select("task", "metric").unique(maintain_order=True).rows()
    others = [task for task in TASKS.values() if task.name not in run.paper["task"]]
    for task, metric in [*published, *((each.name, metric) for each in others for metric in each.metrics)]:
        if (own := rows.filter(task=task, metric=metric)).height:
            print(aligned(_curves(own, f"{task.upper()} {metric}", names), margin=""), end="\n\n")
    notes = (
        run.provenance.get("paper_note"),
        run.provenance.get("tables", {}).get("apart"),
        *run.provenance["notes"],
    )
    for note in filter(None, notes):
        print(note)
    if (fits := run.diagnostics.drop_nulls("max_rhat")).height and not convergence.warning(
        convergence.tally(fits)
    ):
        which = "The 1 fit" if fits.height == 1 else f"All {fits.height} fits"
        print(f"{which} converged: the largest R-hat is {fits.select(pl.max('max_rhat')).item():.4f}.")
    print(f"Report: {folder / 'report.html'}")


def _curves(rows: pl.DataFrame, title: str, names: Names) -> list[list[str]]:
    """Return a row for each model, or for each of its jobs, with a column for each training size."""
    sizes = rows["train_size"].unique().sort(nulls_last=True).to_list()
    lines = [[f"{title}, by labels a domain", *("all" if size is None else str(size) for size in sizes)]]
    for model, own_names in names.by_model(rows["model"]).items():
        if own_names != [model]:  # In a sweep, its jobs stand below it.
            lines.append([f"  {model}", *[""] * len(sizes)])
        for name in own_names:
            _, job = names.split(name)
            labels = (f"    {job}", "      in the paper") if job else (f"  {model}", "    in the paper")
            for label, column in zip(labels, ("mean", "paper"), strict=True):
                values = dict(rows.filter(model=name).select("train_size", column).drop_nulls(column).rows())
                if values or column == "mean":
                    lines.append(
                        [label, *(f"{values[size]:.4f}" if size in values else "" for size in sizes)]
                    )
    return lines


def _cell(value: Any) -> str:
    return "undefined" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
