"""Measure a model's held-out error, and how fast reviewing rows removes it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from stsjax.report.figures import COLOURS, GREY, Curve, Look, Picture, draw_curves
from stsjax.report.tables import Cell, Row, Table, number


@dataclass(frozen=True)
class Review:
    beats_average: bool
    errors: Table
    picture: Picture
    savings: Table


def error_left(held_out: pl.DataFrame, shares: np.ndarray) -> np.ndarray:
    """Return the mean absolute error left after correcting each share of the rows, highest priority first.

    Rows of equal priority are taken in random order, so the curve runs straight through them.
    """
    miss = (pl.col("label") - pl.col("prediction")).abs()
    ties = held_out.group_by("priority").agg(rows=pl.len(), miss=miss.sum())
    ties = ties.sort("priority", nulls_last=False)
    unreviewed = np.append(0, ties["rows"].cum_sum()) / held_out.height
    return np.interp(1 - shares, unreviewed, np.append(0, ties["miss"].cum_sum()) / held_out.height)


def assess(held_out: pl.DataFrame) -> Review:
    labels = held_out["label"].to_numpy()
    misses = {"This model": labels - held_out["prediction"].to_numpy(), "The average": labels - labels.mean()}
    if "verdict" in held_out and held_out["verdict"].count():
        misses["The judge alone"] = (held_out["label"] - held_out["verdict"]).drop_nulls().to_numpy()
    errors = {name: (np.abs(miss).mean(), np.sqrt((miss**2).mean())) for name, miss in misses.items()}
    note = f"Over {held_out.height:,} labelled rows, each predicted without its own label, in label units."
    inside = held_out.select(pl.col("label").is_between("lower", "upper")).to_series()
    if inside.count():
        note += f" The intervals held {inside.sum() / inside.count():.0%} of the labels."
    table = Table(
        "Error against predicting the average label for every row",
        ["Prediction", "Mean absolute error", "RMSE"],
        [Row([Cell(name), *(Cell(number(value, ".3f")) for value in pair)]) for name, pair in errors.items()],
        note,
    )
    return Review(
        errors["This model"][1] < errors["The average"][1], table, _curve(held_out), _savings(held_out)
    )


def _curve(held_out: pl.DataFrame) -> Picture:
    shares = np.linspace(0, 1, 101)
    left = error_left(held_out, shares)
    curves = [
        Curve("by priority", Look(COLOURS[0]), shares, left),
        Curve("at random", Look(GREY, dashed=True), shares, left[0] * (1 - shares)),
    ]
    ticks = {share: f"{share:.0%}" for share in shares[::25]}
    return draw_curves("review", "Mean absolute error left", curves, "Share of rows reviewed", ticks)


def _savings(held_out: pl.DataFrame) -> Table:
    shares = np.array([0, 0.1, 0.25, 0.5])
    left = error_left(held_out, shares)
    orders = {"By priority": left, "At random": left[0] * (1 - shares)}
    return Table(
        "Mean absolute error left, by the share of rows reviewed",
        ["Order", *(f"{share:.0%}" for share in shares)],
        [Row([Cell(name), *(Cell(number(value, ".3f")) for value in row)]) for name, row in orders.items()],
        "A reviewed row counts as having no error.",
    )
