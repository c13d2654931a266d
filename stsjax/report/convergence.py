"""Summarise the convergence diagnostics of a run's fits."""

import math
from collections import defaultdict

import polars as pl

from stsjax.inference.diagnostics import ESS_LIMIT, RHAT_LIMIT, divergence_advice
from stsjax.report.glossary import size_name
from stsjax.report.names import Names
from stsjax.report.tables import Cell, Row, Table, number


def tally(diagnostics: pl.DataFrame) -> pl.DataFrame:
    """Count the converged fits of each model and size, and find the worst value of each diagnostic."""
    rhat = pl.col("max_rhat").fill_nan(math.inf)
    ess = pl.col("min_ess_bulk").fill_nan(0).fill_null(0)  # An `ep` fit that has not converged has none.
    divergences = pl.col("divergences").cast(pl.Int64)
    return (
        diagnostics.drop_nulls("max_rhat")
        .group_by("model", "train_size", maintain_order=True)
        .agg(
            fits=pl.len(),
            converged=((rhat < RHAT_LIMIT) & (ess >= ESS_LIMIT) & (divergences.fill_null(0) == 0)).sum(),
            max_rhat=rhat.max(),
            min_ess_bulk=ess.min(),
            divergences=pl.when(divergences.count() > 0).then(divergences.sum()),
        )
    )


def warning(counts: pl.DataFrame) -> str:
    failed = counts.filter(pl.col("converged") < pl.col("fits"))
    if failed.is_empty():
        return ""
    concerned = defaultdict(list)
    for model, size, divergences in failed.select("model", "train_size", "divergences").rows():
        advice = divergence_advice(model) if divergences else "Take more draws before you rely on them."
        concerned[advice].append(f"{model} at size {size_name(size)}")
    count = (
        f"{(failed['fits'] - failed['converged']).sum():,} of {counts['fits'].sum():,} fits did not converge"
    )
    each = (f"For {', '.join(fits)}: {advice}" for advice, fits in concerned.items())
    return " ".join([f"{count}, so their numbers may be off.", *each])


def convergence_table(counts: pl.DataFrame, source: str, names: Names) -> Table:
    rows = [
        Row(
            [
                names.cell(model),
                Cell(size_name(size)),
                Cell(f"{converged} of {fits}", strong=converged < fits),
                Cell(number(rhat, ".3f"), strong=rhat >= RHAT_LIMIT),
                Cell(number(ess, ",.0f"), strong=ess < ESS_LIMIT),
                Cell(number(divergences, ",d"), strong=bool(divergences)),
            ]
        )
        for name in names.in_order(counts["model"])
        for model, size, fits, converged, rhat, ess, divergences in counts.filter(model=name).rows()
    ]
    return Table(
        "The worst fit of each model and size",
        ["Model", "Labels per domain", "Converged", "Largest R-hat", "Smallest bulk ESS", "Divergences"],
        rows,
        f"Bold falls short. From {source}; each fit is in diagnostics.csv.",
        name="convergence",
    )
