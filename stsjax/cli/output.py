"""This module checks a command's output files, and prints its messages about them."""

import argparse

from stsjax.cli import terminal
from stsjax.errors import InputError


def check(args: argparse.Namespace, *, table: bool = True) -> None:
    """Refuse, before any long work, an output that cannot be written or that is one of the inputs.

    A table is also refused if it would replace a person's work. Other outputs call `check_unchanged` for
    that, except a model, which has a rule of its own.
    """
    from stsjax.io.write import check_output

    check_output(args.output, _inputs(args), table=table)
    if table:
        check_unchanged(args)


def check_unchanged(args: argparse.Namespace, path: str | None = None) -> None:
    """Refuse an output that would replace a person's work, unless --force is given."""
    from stsjax.io import write

    if not args.force:
        write.check_unchanged(path or args.output)


def check_second(args: argparse.Namespace, flag: str, path: str) -> None:
    """Check a second output table, such as that of --totals, as `check` does. It must differ from -o."""
    from stsjax.files import destination
    from stsjax.io.write import check_output

    check_output(path, _inputs(args))
    if args.output is not None and destination(path) == destination(args.output):
        raise InputError(f"-o and {flag} both name {name(args)}. Give each a file of its own.")
    check_unchanged(args, path)


def tell(args: argparse.Namespace, message: str) -> None:
    """Print a result, on standard error if a table takes standard output."""
    if "-" in (args.output, getattr(args, "totals", None)):
        terminal.say(message)
    else:
        print(message, flush=True)


def name(args: argparse.Namespace, path: str | None = None) -> str:
    path = path or args.output
    return "standard output" if path == "-" else path


def _inputs(args: argparse.Namespace) -> list[str]:
    files = (getattr(args, name, None) for name in ("input", "candidates", "key", "model"))
    return [path for path in (*files, *args.labels) if path]
