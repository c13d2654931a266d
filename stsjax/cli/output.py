"""Where a command's results go."""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from stsjax.cli import terminal
from stsjax.errors import InputError

if TYPE_CHECKING:
    from stsjax.io.table import Table

_LENGTH_BYTES = 8  # a safetensors file starts with the length of its JSON header
_MAX_HEADER_BYTES = 100_000_000


def check(args: argparse.Namespace, *, table: bool = True) -> None:
    """Refuse, before any long work, an output that cannot be written or that is one of the inputs."""
    from stsjax.io.write import check_output

    check_output(args.output, _inputs(args), table=table)


def check_model(path: str) -> None:
    """Refuse to save a model over a file that holds anything but a model."""
    from stsjax.files import destination

    target = destination(path)
    if target.is_file() and target.stat().st_size and not _is_model(target):
        raise InputError(
            f"{path} exists, and is not a stsjax model. Choose another name, or delete that file."
        )


def _is_model(path: Path) -> bool:
    """Whether a safetensors header has our key, or is itself damaged. The arrays are not looked at."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
        header = file.read(min(length, _MAX_HEADER_BYTES))
    try:
        return "stsjax" in json.loads(header)["__metadata__"]
    except (LookupError, TypeError):
        return False
    except (ValueError, RecursionError):
        return header.startswith(b'{"__metadata__"')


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
