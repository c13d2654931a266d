"""Where a command's results go."""

import argparse
from collections.abc import Iterable
from typing import TYPE_CHECKING

from stsjax.cli import terminal

if TYPE_CHECKING:
    from stsjax.io.table import Table


def check(args: argparse.Namespace, *, table: bool = True) -> None:
    """Refuse, before any long work, an output that cannot be written or that is one of the inputs."""
    from stsjax.io.write import check_output

    check_output(args.output, _inputs(args), table=table)


def write(args: argparse.Namespace, tables: "Table | Iterable[Table]") -> None:
    from stsjax.io.write import write_table

    write_table(tables, args.output, inputs=_inputs(args))


def tell(args: argparse.Namespace, message: str) -> None:
    """Print a result, on standard error if the table takes standard output."""
    if args.output == "-":
        terminal.say(message)
    else:
        print(message, flush=True)


def name(args: argparse.Namespace) -> str:
    return "standard output" if args.output == "-" else args.output


def _inputs(args: argparse.Namespace) -> list[str]:
    return [path for path in (args.input, args.key, getattr(args, "model", None), *args.labels) if path]
