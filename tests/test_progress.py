"""A bar forecasts from the steps that show its speed, and writes only to a terminal."""

import io
import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from stsjax import progress
from stsjax.features import lookup
from stsjax.features.sets import FeatureSet


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.is_terminal, self.draws = is_terminal, threading.Semaphore(0)

    def isatty(self):
        return self.is_terminal

    def write(self, text):
        self.draws.release()
        return super().write(text)


@pytest.fixture
def clock(monkeypatch):
    """Show bars on a terminal, and give them a clock that the test moves."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "monotonic", lambda: clock.now)
    monkeypatch.setattr(progress, "on_terminal", lambda: True)
    with progress.shown():
        yield clock


def step(bar, clock, seconds, count):
    clock.now += seconds
    bar.update(count)
    return str(bar)


def test_a_slow_start_does_not_enter_the_forecast(clock):
    with progress.bar("Working", 241) as bar:
        assert "<?" in step(bar, clock, 300, 1)  # At this rate the rest would take 20 hours.
        assert "<?" in step(bar, clock, 0.1, 1)
        assert "<00:22" in step(bar, clock, 1.9, 19)


def test_cached_chunks_do_not_enter_an_uneven_forecast(clock):
    with progress.bar("Scoring", 10, uneven=True) as bar:
        for _ in range(6):
            step(bar, clock, 0.5, 1)
        assert "<03:00" in step(bar, clock, 60, 1)


def test_only_the_texts_that_the_cache_lacks_are_counted(monkeypatch, tmp_path):
    monkeypatch.setenv("STSJAX_CACHE", str(tmp_path))
    known = lookup.stored_vectors(["cat", "dog"], FeatureSet("light"))
    totals, usual = [], progress.bar
    monkeypatch.setattr(
        progress, "bar", lambda label, total, **_: totals.append(total) or usual(label, total)
    )
    vectors = lookup.stored_vectors(["cat", "bird", "dog"], FeatureSet("light"))
    assert max(totals) == 1
    assert (vectors[::2] == known).all() and vectors[1].any()


def test_a_bar_is_redrawn_while_its_first_step_lasts(monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := Screen(is_terminal=True))
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0.01)
    monkeypatch.setattr(progress, "REDRAW_SECONDS", 0.01)
    with progress.shown(), progress.bar("Working", 10):
        while screen.getvalue().count("0/10") < 3:
            assert screen.draws.acquire(timeout=60)


@pytest.mark.parametrize(("is_terminal", "is_asked"), [(True, True), (True, False), (False, True)])
def test_a_bar_is_drawn_only_on_a_terminal_and_when_asked_for(monkeypatch, is_terminal, is_asked):
    monkeypatch.setattr(sys, "stderr", screen := Screen(is_terminal))
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    with progress.shown() if is_asked else nullcontext(), progress.bar("Working", 2) as bar:
        bar.update(2)
    assert bool(screen.getvalue()) == (is_terminal and is_asked)
