"""The report on a model of a list: how well it ranks, beside the plain cosine."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from stsjax.evaluation import lists as metrics
from stsjax.evaluation.calibration import reliability
from stsjax.report.figures import COLOURS, GREY, Curve, Look, Picture, draw_curves
from stsjax.report.model import ModelView
from stsjax.report.page import write_page
from stsjax.report.tables import Cell, Row, Table, number
from stsjax.report.weights import summarise_weights

LOOKS = dict(zip(metrics.METHODS, (Look(COLOURS[0]), Look(COLOURS[1])), strict=True))
TICKS = {share: f"{share:.0%}" for share in np.linspace(0, 1, 5)}


@dataclass(frozen=True)
class ListReview:
    beats_cosine: bool
    verdict: str
    tables: list[Table]
    pictures: list[Picture]


def write_list_report(view: ModelView, review: ListReview, out: Path) -> Path:
    weights = summarise_weights(view.posterior["posterior"].to_dataset())
    return write_page(
        "list.html", out, title=view.title, notes=view.notes, facts=view.facts, review=review, weights=weights
    )


def assess_list(judged: pl.DataFrame, names: Mapping[int, str] | None, origin: str) -> ListReview:
    """Compare the model's ranking with the plain cosine's, in tables and figures.

    `judged` and `names` are as `evaluation.lists.measure` takes them. `origin` says which queries these are.
    """
    found, header = metrics.measure(judged, names), [method.title() for method in metrics.METHODS]
    rows = [
        Row([Cell(name), *(Cell(number(value, ".3f")) for value in values)])
        for name, *values in metrics.side_by_side(found)
    ]
    note = f"Over {found['n']:,} queries, {found['none']:,} of them with no answer: {origin}."
    mistakes = [Row([Cell(str(value)) for value in each.values()]) for each in found["confusions"]]
    unnamed = "" if names else "A model holds no text. To see these, name its list with --candidates."
    tables = [
        Table("The model beside the plain cosine", ["", *header], rows, note),
        Table(
            "Entries most often confused", ["Right", "Chosen", *header], mistakes, unnamed, frozenset({0, 1})
        ),
    ]
    pictures = [_precision(judged), _calibration(judged)]
    return ListReview(found["beats_cosine"], metrics.verdict(found), tables, pictures)


def _precision(judged: pl.DataFrame) -> Picture:
    shares, curves = np.linspace(0.05, 1, 39), []
    for method, prefix in metrics.METHODS.items():
        right, score = (judged[f"{prefix}place"] == 1).to_numpy(), judged[f"{prefix}score"].to_numpy()
        curves.append(Curve(method, LOOKS[method], shares, metrics.precision_at(right, score, shares)))
    return draw_curves("precision", "Precision", curves, "Share of queries answered", TICKS, shares=True)


def _calibration(judged: pl.DataFrame) -> Picture:
    curves = []
    for method, prefix in metrics.METHODS.items():
        bins, look = reliability(*metrics.first_entries(judged, prefix)), LOOKS[method]._replace(marker="o")
        curves.append(Curve(method, look, bins.predicted, bins.observed, (bins.lower, bins.upper)))
    curves.append(Curve("calibrated", Look(GREY, dashed=True), np.arange(2), np.arange(2)))
    return draw_curves(
        "calibration", "First entries that are right", curves, "Their probability", TICKS, shares=True
    )
