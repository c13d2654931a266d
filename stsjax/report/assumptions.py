"""Tables of the likelihood and the prior that a run's fits assumed, if its folder records them."""

from typing import Any

import polars as pl

from stsjax.report.glossary import size_name
from stsjax.report.names import Names
from stsjax.report.tables import Cell, Row, Table


def assumption_tables(provenance: dict[str, Any], names: Names) -> list[Table]:
    jobs = [job for job in provenance.get("jobs", [provenance]) if job.get("prior")]
    likelihoods = provenance.get("likelihoods")
    tables = [_likelihoods(pl.DataFrame(likelihoods, infer_schema_length=None), names)] if likelihoods else []
    return [*tables, _priors(jobs)] if jobs else tables


def _likelihoods(used: pl.DataFrame, names: Names) -> Table:
    rows = []
    for model in names.in_order(used["model"]):
        groups = used.filter(model=model).group_by("task", "likelihood", maintain_order=True)
        for (task, likelihood), part in groups:
            sizes = ", ".join(map(size_name, part["train_size"]))
            fits = f"{part['splits'].list.len().sum():,}"
            rows.append(Row([names.cell(model), *map(Cell, (task.upper(), likelihood, sizes, fits))]))
    return Table(
        "The likelihood of each fit",
        ["Model", "Task", "Likelihood", "Labels per domain", "Splits in all"],
        rows,
        "Under auto, each fit chooses by its own labels. provenance.json lists the splits.",
        frozenset({0, 1, 2}),
        "likelihoods",
    )


def _priors(jobs: list[dict[str, Any]]) -> Table:
    rows = []
    for job in jobs:
        prior = job["prior"]
        changes = [
            f"{key} = {change['value']}, in place of {_usual(change['usual'])}"
            for key, change in prior["changed"].items()
        ]
        cells = [Cell(job.get("name") or "All fits"), Cell(prior["name"]), Cell("; ".join(changes) or "none")]
        if (row := Row(cells)) not in rows:
            rows.append(row)
    header = ["Fits", "Prior", "Numbers that differ from that prior's"]
    return Table("The prior", header, rows, prose=frozenset({0, 1, 2}), name="prior")


def _usual(value: Any) -> str:
    return "its own choice" if value is None else str(value)
