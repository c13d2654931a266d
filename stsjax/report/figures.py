"""Draw curves, bars and intervals as SVG or PDF. Each figure is one panel that fits a phone's width."""

import base64
import io
import math
import re
import threading
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

INK, GREY, BAR, RULE = "#1c2430", "#5d6877", "#c5ccd6", "#e3e7ec"
# Okabe and Ito's colours, without the yellow. Markers tell the lines apart where colours repeat.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
MARKERS = "os^DvPX<"
WIDTH = 290  # in points, like every length here
LINE = 14
MAX_TICKS = 8
TEXT_LINE = 11  # the line spacing within a title or a label
TITLE_ROOM, KEY_ROOM, LEGEND_ROOM = 50, 48, 58  # in letters

_STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, so every script shows
    "svg.hashsalt": "stsjax",  # the same ids every time
    "text.parse_math": False,
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": RULE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "ytick.left": False,
    "legend.columnspacing": 1,
    "legend.handlelength": 1.7,
    "legend.handletextpad": 0.4,
    "lines.markersize": 4,
}
_STYLING = threading.Lock()  # Matplotlib's style is shared by all threads, so one figure is drawn at a time.


@dataclass(frozen=True)
class Picture:
    name: str
    description: str
    svg: bytes
    figure: Figure = field(repr=False, compare=False)

    @classmethod
    def of(cls, name: str, description: str, axes: Axes) -> "Picture":
        assert isinstance(axes.figure, Figure)
        return cls(name, description, _saved(axes.figure, "svg", "Date", "Format", "Type"), axes.figure)

    def pdf(self) -> bytes:
        with _styled():
            return _saved(self.figure, "pdf", "CreationDate")

    @property
    def file_stem(self) -> str:
        return re.sub(r"[^a-z0-9_]+", "-", self.name.lower())[:80]

    @property
    def url(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"


class Look(NamedTuple):
    colour: str
    marker: str = ""
    dashed: bool = False


class Curve(NamedTuple):
    label: str  # empty to stay out of the legend
    look: Look
    x: np.ndarray
    y: np.ndarray
    bounds: tuple[np.ndarray, np.ndarray] | None = None


def looks(names: Iterable[str]) -> dict[str, Look]:
    """Assign a colour and a marker to each name."""
    return {
        name: Look(COLOURS[i % len(COLOURS)], MARKERS[i % len(MARKERS)])
        for i, name in enumerate(dict.fromkeys(names))
    }


def draw_curves(
    name: str,
    title: str,
    curves: Sequence[Curve],
    x_label: str,
    ticks: dict[float, str],
    *,
    zero: bool = False,
    shares: bool = False,
    y_span: Sequence[float] = (),
) -> Picture:
    """Draw curves with error bars, above a legend.

    `zero` draws a rule at y = 0, and `shares` writes y in percent. The y axis reaches over `y_span` at least.
    """
    labelled = [curve for curve in curves if curve.label]
    legend = _Legend.of([curve.label for curve in labelled])
    with _panel(title, height=150, left=44, below=legend.height) as axes:
        if zero:
            axes.axhline(0, color=INK, linewidth=0.8)
        for curve in reversed(curves):
            if curve.bounds:
                axes.vlines(curve.x, *curve.bounds, color=curve.look.colour, linewidth=1, alpha=0.55)
            axes.add_line(_line(curve.look, curve.x, curve.y))
        axes.update_datalim(np.column_stack([y_span, y_span]), updatex=False)
        axes.autoscale()
        axes.set_xticks(list(ticks), list(ticks.values()))
        _finish(axes, x_label, shares)
        legend.draw(axes, [_line(curve.look, np.empty(0), np.empty(0)) for curve in labelled])
        return Picture.of(name, f"{title}, against {x_label.lower()}", axes)


def draw_bars(name: str, title: str, observed: np.ndarray, dots: Curve, x_label: str) -> Picture:
    """Draw observed proportions as bars, each under a dot with error bars. The dots must be evenly spaced."""
    assert dots.bounds is not None
    legend, gap = _Legend.of(["observed", dots.label]), np.diff(dots.x).min(initial=np.ptp(dots.x) or 1)
    with _panel(title, height=150, left=44, below=legend.height) as axes:
        bars = axes.bar(dots.x, observed, 0.85 * gap, color=BAR)
        axes.vlines(dots.x, *dots.bounds, color=dots.look.colour, linewidth=1.2)
        points = axes.plot(dots.x, dots.y, dots.look.marker, color=dots.look.colour)
        ticks = dots.x[:: math.ceil(len(dots.x) / MAX_TICKS)]
        axes.set_xticks(ticks, [f"{round(tick, 9):.3g}" for tick in ticks])
        axes.set_axisbelow(True)
        _finish(axes, x_label, shares=True)
        legend.draw(axes, [bars[0], *points])
        return Picture.of(name, title, axes)


def draw_intervals(
    name: str, title: str, labels: Sequence[str], estimates: np.ndarray, quiet: np.ndarray
) -> Picture:
    """Draw a forest plot of (lower, centre, upper) rows. The `quiet` rows are grey, and may be clipped."""
    labels = [_label(label, 24) for label in labels]
    lower, centre, upper = estimates.T
    rows = np.arange(len(labels))
    left = 16 + 5.2 * max(map(_width, labels))
    with _panel(title, height=LINE * len(rows) + 4, left=left, below=22) as axes:
        axes.axvline(0, color=GREY, linewidth=0.8)
        for part, colour, marker in ((quiet, GREY, "D"), (~quiet, COLOURS[0], "o")):
            axes.hlines(rows[part], lower[part], upper[part], color=colour, linewidth=1.6)
            axes.plot(centre[part], rows[part], marker, color=colour)
        for row, label in enumerate(labels):
            colour = GREY if quiet[row] else INK
            axes.text(
                -0.04, row, label, ha="right", va="center", c=colour, transform=axes.get_yaxis_transform()
            )
        seen = np.concatenate([lower[~quiet], upper[~quiet], centre])
        seen = seen[np.isfinite(seen)]
        if seen.size and (margin := 0.05 * np.ptp(seen)):
            axes.set_xlim(seen.min() - margin, seen.max() + margin)
        axes.set(ylim=(len(rows) - 0.4, -0.6), yticks=[])
        axes.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
        axes.grid(axis="x")
        return Picture.of(name, f"{title}: estimates with their intervals", axes)


class _Legend(NamedTuple):
    keys: list[str]
    columns: int

    @classmethod
    def of(cls, labels: Sequence[str]) -> "_Legend":
        keys = [_wrapped(label, KEY_ROOM) for label in labels]
        widest = max(map(_width, keys)) + 4  # The sample line takes four letters.
        return cls(keys, min(len(keys), LEGEND_ROOM // widest) or 1)

    @property
    def height(self) -> float:
        """The height of the legend, including the room for the x axis above it."""
        further_lines = sum(key.count("\n") for key in self.keys)
        return 42 + LINE * math.ceil(len(self.keys) / self.columns) + TEXT_LINE * further_lines

    def draw(self, axes: Axes, handles: Sequence[Artist]) -> None:
        axes.figure.legend(
            handles, self.keys, loc="lower center", ncols=self.columns, frameon=False, borderaxespad=0
        )


def _finish(axes: Axes, x_label: str, shares: bool) -> None:
    axes.set_xlabel(x_label)
    axes.locator_params(axis="y", nbins=7, steps=[1, 2, 5, 10])
    axes.grid(axis="y")
    if shares:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


@contextmanager
def _styled() -> Iterator[None]:
    with _STYLING, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@contextmanager
def _panel(title: str, *, height: float, left: float, below: float) -> Iterator[Axes]:
    """Yield axes at a fixed position, which is several times quicker than automatic layout."""
    with _styled():
        title = _wrapped(title, TITLE_ROOM)
        total = below + height + 26 + TEXT_LINE * title.count("\n")
        figure = Figure((WIDTH / 72, total / 72))
        figure.text(0.01, 1 - 6 / total, title, weight="bold", size=9, va="top")
        yield figure.add_axes((left / WIDTH, below / total, 1 - (left + 12) / WIDTH, height / total))


def _line(look: Look, x: np.ndarray, y: np.ndarray) -> Line2D:
    if look.dashed:
        return Line2D(x, y, color=look.colour, linestyle="--", linewidth=1.1)
    return Line2D(x, y, color=look.colour, marker=look.marker, linewidth=1.5)


def _saved(figure: Figure, kind: str, *omitted: str) -> bytes:
    """Return a figure's file without the `omitted` metadata, so that it is the same every time."""
    figure.savefig(buffer := io.BytesIO(), format=kind, metadata=dict.fromkeys(["Creator", *omitted]))
    return buffer.getvalue()


def _wrapped(text: str, room: int) -> str:
    """Wrap text to a width of `room`. Only a word that is too long for a line is cut."""
    lines: list[str] = []
    for word in text.split():
        if lines and _width(joined := f"{lines[-1]} {word}") <= room:
            lines[-1] = joined
        else:
            lines.append(word)
    return "\n".join(_label(line, room) for line in lines)


def _label(text: str, room: int) -> str:
    """Make text safe for XML, and shorten it in the middle, since names often differ only at their ends."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    if _width(text) <= room:
        return text
    kept = (room - 1) * len(text) // _width(text)
    return f"{text[: kept // 2]}…{text[-(kept - kept // 2) :]}"


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
