"""`stsjax run`: check every job, compute its features, then let Hydra launch it."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from unittest.mock import patch

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode

from stsjax.cli import config, jobs, run_folder, sweeps, terminal
from stsjax.cli.runtime import set_up_jax
from stsjax.errors import InputError


def run(arguments: Sequence[str]) -> int:
    config.register()
    parser = argparse.ArgumentParser(prog="stsjax run", add_help=False, allow_abbrev=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-cd", "--config-dir")
    args, others = parser.parse_known_intermixed_args(arguments)
    if others:
        if not {"-h", "--help", "--hydra-help", "-c", "--cfg", "-i", "--info"} & set(arguments):
            raise InputError(
                f"Unknown option {others[0]}. Settings are written key=value: see `stsjax run --help`."
            )
        with config.explained():
            _launch(arguments)
        return 0

    each = _expand(args.overrides)
    configs = [config.composed(overrides, args.config_dir) for overrides in each]
    settings, own = [config.typed(job) for job in configs], configs[0].hydra
    sweep = args.multirun or own.mode == RunMode.MULTIRUN
    if len(each) > 1 and not sweep:
        raise InputError(
            "A comma makes a sweep. Add -m, or write a list in brackets, as in train_sizes=[20,75]."
        )
    own.overrides.task = [
        override for override in args.overrides if not override.lstrip("+~").startswith("hydra")
    ]
    with config.explained():
        folder = Path(own.sweep.dir if sweep else own.run.dir).absolute()
    pinned = f"hydra.{'sweep' if sweep else 'run'}.dir={_quoted(str(folder))}"
    set_up_jax("cpu" if all(job.device == "cpu" for job in settings) else None)
    if not sweep:
        from stsjax.evaluation.experiment import Experiment

        Experiment(settings[0])  # a mistake must not leave a folder behind
        _launch([*arguments, pinned])
        return 0

    sweeps.prepare(folder, settings, each)
    try:
        with config.explained():
            _launch([*arguments, pinned])
    except Exception:
        if not sweeps.tally(folder).errors:
            raise
    count = sweeps.gather(folder)
    if count.finished:
        run_folder.show(folder)
    if len(count.finished) < count.jobs:
        terminal.say(f"stsjax: {count} Repeat the command to run only those.")
    return int(len(count.finished) < count.jobs)


def _expand(overrides: Sequence[str]) -> list[list[str]]:
    """The overrides of each job, in the order in which Hydra numbers them."""
    with config.explained():
        parsed = OverridesParser.create().parse_overrides(list(overrides))
        choices = [
            [f"{each.get_key_element()}={value}" for value in each.sweep_string_iterator()]
            if each.is_sweep_override()
            else [str(each.input_line)]
            for each in parsed
        ]
    return [list(job) for job in product(*choices)]


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "\\'").replace("${", "\\${") + "'"


def _launch(arguments: Sequence[str]) -> None:
    """Hydra reads the process's own arguments, and hides exceptions unless it is told not to."""
    ordered = sorted(
        arguments, key=lambda argument: argument.startswith("-") or not re.search("^~|=", argument)
    )
    with patch.object(sys, "argv", ["stsjax run", *ordered]), patch.dict(os.environ, HYDRA_FULL_ERROR="1"):
        hydra.main(str(config.FOLDER), "config", version_base="1.3")(jobs.job)()
