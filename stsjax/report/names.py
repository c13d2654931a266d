"""In a sweep's tables, a model's name is followed by the overrides that tell its job from the others."""

import textwrap
from collections.abc import Iterable
from typing import Any, NamedTuple

from stsjax.report.tables import Cell

JOB_ROOM = 48  # letters on a line of a table's cell


def with_job(model: str, job: str) -> str:
    return f"{model} {job}" if job else model


class Names(NamedTuple):
    jobs: list[str]  # each job's overrides; empty for a single run

    @classmethod
    def of(cls, provenance: dict[str, Any]) -> "Names":
        return cls(list(dict.fromkeys(job["name"] for job in provenance.get("jobs", []) if job["name"])))

    def split(self, name: str) -> tuple[str, str]:
        """Split a name into its model and its job, which may be empty."""
        model, _, job = name.partition(" ")
        return (model, job) if job in self.jobs else (name, "")

    def by_model(self, names: Iterable[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in dict.fromkeys(names):
            found.setdefault(self.split(name)[0], []).append(name)
        return found

    def in_order(self, names: Iterable[str]) -> list[str]:
        """Return the distinct names, with the jobs of one model next to each other."""
        return [name for own in self.by_model(names).values() for name in own]

    def cell(self, name: str, suffix: str = "") -> Cell:
        model, job = self.split(name)
        return Cell(model + suffix, textwrap.fill(job, JOB_ROOM, break_on_hyphens=False))
