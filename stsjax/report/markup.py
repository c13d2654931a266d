"""This module writes the page's tables as Markdown and as LaTeX, for a paper."""

import re
from collections.abc import Callable

from tabulate import tabulate

from stsjax.report.tables import Cell, Table

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # At the start of a row, it would be an argument of the line break before it.
    "*": "{*}",
    "±": r"$\pm$",
    "\N{MINUS SIGN}": "$-$",
    "\N{EN DASH}": "--",
}


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", text)

    body = _body(table, escaped, "**{}**", "pipe")
    return "\n\n".join(filter(None, [f"**{escaped(table.caption)}**", body, escaped(table.note)])) + "\n"


def as_latex(table: Table) -> str:
    """Return a `table` environment. It needs the package `booktabs`."""

    def escaped(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    first, *lines = _body(table, escaped, r"\textbf{{{}}}", "latex_raw").splitlines()
    rules = iter(["\\toprule", "\\midrule", "\\bottomrule"])
    body = [first, *(next(rules) if line == "\\hline" else line for line in lines)]
    caption = f"\\caption{{{escaped(f'{table.caption}. {table.note}'.strip())}}}"
    return "\n".join(["\\begin{table}", "\\centering", caption, *body, "\\end{table}", ""])


def _body(table: Table, escaped: Callable[[str], str], bold: str, style: str) -> str:
    def text(cell: Cell) -> str:
        main, detail = (escaped(" ".join(part.split())) for part in (cell.text, cell.detail))
        detail = f"({detail})" if " to " in detail else detail
        return f"{bold.format(main) if cell.strong else main} {detail}".strip()

    alignment = ["left" if column in table.prose else "right" for column in range(len(table.header))]
    rows = [list(map(text, row.cells)) for row in table.rows]
    header = [text(Cell(each)) for each in table.header]
    return tabulate(rows, header, style, colalign=alignment if rows else None, disable_numparse=True)
