"""The `stsjax` command. Heavy imports wait until a command needs them."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from stsjax.cli import data, duplicates, evaluate, fit, grade, mark, rank, report, score, suggest, terminal
from stsjax.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    # The matrices are small, and jobs may share the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        with terminal.attached():
            if arguments[:1] == ["run"]:
                from stsjax.cli.sweep.run import run

                return run(arguments[1:])
            args = parser().parse_args(arguments)
            args.handler(args)
    except InputError as error:
        terminal.say(f"stsjax: error: {error}")
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        terminal.say(f"stsjax: error: {error}")
        return 1
    except KeyboardInterrupt:
        terminal.say("stsjax: interrupted")
        return 130
    return 0


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="stsjax", description="Score how alike two short texts are, and adapt from a few labels."
    )
    root.add_argument("--version", action="version", version=f"stsjax {version('stsjax')}")
    commands = root.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("run", help="run an experiment or a sweep, with Hydra's overrides")
    for command in (mark, grade, suggest, score, rank, duplicates, fit, evaluate, report, data):
        command.add_parser(commands)
    return root
