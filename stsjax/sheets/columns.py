"""Assign roles, such as text and label, to a table's columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from stsjax.errors import InputError, check_choice, notify
from stsjax.io.table import Table
from stsjax.sheets import names
from stsjax.sheets.frames import Frame
from stsjax.sheets.names import slug
from stsjax.sheets.question_ids import may_hold_names


@dataclass
class Chooser:
    """An assignment of roles to a table's columns, in which each column has at most one role."""

    table: Table
    overrides: Mapping[str, str]  # by role: the header that the user named, or "" for no column
    roles: dict[str, str] = field(default_factory=dict)

    def matching(self, slugs: Collection[str]) -> list[str]:
        return [column for column in self.table.cells.columns if slug(self.table.header(column)) in slugs]

    def find(self, header: str) -> str:
        """Return the column that the user means by a header, ignoring case and spacing."""
        columns = self.table.cells.columns
        found = [header] if header in columns else [c for c in columns if slug(c) == slug(header)]
        if len(found) != 1:
            check_choice(f"column of {self.table.source}:", header, found or columns)
        return found[0]

    def choose(self, role: str, *tiers: Collection[str]) -> str | None:
        """Take the column that the user named, or else the one in the first tier of names that has any.

        In a DataFrame, a column that has the role's own name wins over the others of its tier.
        """
        if role in self.overrides:
            if self.overrides[role]:
                self.roles[role] = self.find(self.overrides[role])
            return self.roles.get(role)
        taken = {*self.roles.values(), *self.overrides.values()}
        named = {slug(header) for header in self.overrides.values()}
        for tier in tiers:
            found = [c for c in self.matching(tier) if c not in taken and slug(c) not in named]
            if role in found and isinstance(self.table, Frame):
                found = [role]
            if len(found) > 1:
                mend = f'Choose one, as in --column {role}="{found[0]}"'
                if isinstance(self.table, Frame):
                    mend = f"Rename the right one to {role!r}, or drop the others"
                raise InputError(
                    f"{self.table.source}: {role} could be {' or '.join(map(repr, found))}. {mend}."
                )
            if found:
                self.roles[role] = found[0]
                break
        return self.roles.get(role)

    def require(self, role: str, meaning: str, advice: str = "", python_advice: str = "") -> str:
        """Return the column of a required role, or raise an error that ends with the given advice."""
        if role not in self.roles:
            found = ", ".join(repr(column[:40]) for column in self.table.cells.columns[:20])
            if isinstance(self.table, Frame):
                raise InputError(
                    f"There is no column {role!r} for {meaning} in {self.table.source}, only {found}. "
                    f"Rename the right one to {role!r}{python_advice}."
                )
            raise InputError(
                f"{self.table.source} has no column for {meaning}. Its header is: {found}. Name the column "
                f'with --column {role}="HEADER"{advice}. If that row is data, add a header above it.'
            )
        return self.roles[role]


def describe(roles: Mapping[str, str]) -> str:
    return ", ".join(f"{role} = {column!r}" for role, column in roles.items())


def choose_levels(chooser: Chooser, levels: Sequence[str]) -> dict[str, str]:
    """Return the column of each level."""
    found = {level: chooser.find(chooser.overrides.get(level, level)) for level in levels}
    for level, column in found.items():
        if level in ("text_a", "text_b", "label", "task") and chooser.roles.get(level) != column:
            mend = f"Write --levels {level.title()} instead"
            if isinstance(chooser.table, Frame):
                mend = "Give the level's column another name"
            raise InputError(f"{level!r} has a meaning of its own. {mend}.")
    return found


def choose_grader(chooser: Chooser, own: Collection[str]) -> str | None:
    """Choose the column that names each label's grader, excluding the user's `own` levels and features."""
    if "grader" in own:
        return None
    if "grader" in chooser.overrides:
        return chooser.choose("grader")
    table = chooser.table
    taken = {slug(header) for header in (*own, *chooser.roles.values(), *chooser.overrides.values())}
    for tier in ({"grader"}, names.GRADER):
        found = [c for c in chooser.matching(tier) if slug(c) not in taken and may_hold_names(table.cells[c])]
        if "grader" in found and isinstance(table, Frame):
            found = ["grader"]
        if len(found) > 1:
            mend = "Rename it to 'grader'" if isinstance(table, Frame) else "Name it with --column grader="
            notify(
                f"{table.source}: the grader could be {' or '.join(map(repr, found))}, so all labels count "
                f"as one grader's. Is one of them right? {mend}."
            )
            return None
        if found:
            chooser.roles["grader"] = found[0]
            return found[0]
    return None


def read_maxima(table: Table, column: str, ranked: pl.Series | bool = False) -> pl.Series:
    """Read each row's maximum points, which are null for the rows that are `ranked`."""
    maxima = table.numbers(column)
    if isinstance(table, Frame) and not maxima.count():  # `read_pairs` gives such a column for no maxima.
        return maxima
    if len(bad := (~((maxima.fill_null(0) > 0) | ranked)).arg_true()):
        ignore = (
            "drop the column" if isinstance(table, Frame) else "ignore the column with --column max_points="
        )
        raise InputError(
            f"{table.where(bad[0], column)}: the maximum points must be a number above zero. "
            f"Give them on every row, or {ignore}."
        )
    return maxima.to_frame().select(pl.when(~pl.lit(ranked)).then(pl.first())).to_series()
