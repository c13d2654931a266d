"""This module checks every job of `stsjax run`, computes its features, and lets Hydra launch it."""

import argparse
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import hydra
from hydra.types import RunMode

from stsjax.cli import tables, terminal
from stsjax.cli.sweep import config, jobs, launchers, process, resume, slurm
from stsjax.errors import InputError
from stsjax.io import run_files
from stsjax.runs import folder as run_folder
from stsjax.runs import sweeps


def run(arguments: Sequence[str]) -> int:
    config.register()
    force, arguments = "--force" in arguments, [each for each in arguments if each != "--force"]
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

    each = config.expanded(args.overrides, args.config_dir)
    configs = [config.composed(overrides, args.config_dir) for overrides in each]
    settings, own = [config.typed(job) for job in configs], configs[0].hydra
    sweep = args.multirun or own.mode == RunMode.MULTIRUN or launchers.chosen(own.launcher)
    if len(each) > 1 and not sweep:
        raise InputError(
            "A comma makes a sweep. Add -m, or write a list in brackets, as in train_sizes=[20,75]."
        )
    subfolders = [resume.subfolder(job, number) for number, job in enumerate(configs)]
    own.overrides.task = _task_overrides(args.overrides)
    with config.explained():
        folder = Path(own.sweep.dir if sweep else own.run.dir).absolute()
    for job in settings:
        for file in job.data.files():
            run_folder.check_spares(folder, file)
    with launchers.ready(own.launcher, {job.device for job in settings}):
        if sweep:
            run_files.check_unchanged(folder, force=force)
            listed = sweeps.prepare(folder, settings, each, launchers.elsewhere(own.launcher))
            missing = {
                name: overrides
                for name, overrides, job in zip(subfolders, each, listed, strict=True)
                if "skipped" not in job
                and (job["digest"] is None or run_folder.digest(folder / name) != job["digest"])
            }
            for reason in sweeps.tally(folder).skipped:
                terminal.say(reason)
            for name in missing:
                run_files.check_unchanged(folder / name, force=force)
            more = [f"hydra.sweep.dir={config.quoted(str(folder))}", *slurm.overrides(own.launcher)]
            if len(missing) == len(each):
                return _sweep(folder, partial(_launch, [*arguments, *more, "--multirun"]))
            return _sweep(
                folder,
                partial(_resume, missing, [*next(iter(missing.values()), each[0]), *more], args.config_dir),
            )
        from stsjax.experiments.experiment import Experiment

        Experiment(settings[0])  # a mistake must not leave a folder behind
        run_files.check_unchanged(folder, force=force)
        _launch([*arguments, f"hydra.run.dir={config.quoted(str(folder))}"])
    return 0


def _sweep(folder: Path, launch: Callable[[], None]) -> int:
    try:
        if sweeps.tally(folder).missing:
            with config.explained():
                launch()
    except Exception as error:
        if not sweeps.tally(folder).errors:  # a job that is killed or refused leaves no error of its own
            terminal.say(f"stsjax: the launcher stopped: {error}")
    count = sweeps.gather(folder)
    if count.finished:
        tables.show_run(folder)
    if count.missing:
        terminal.say(f"stsjax: {count} Repeat the command to run only those.")
    return int(count.missing > 0)


def _resume(missing: Mapping[str, Sequence[str]], overrides: Sequence[str], search: str | None) -> None:
    sweep = config.composed([*overrides, "hydra.mode=MULTIRUN"], search)
    resume.launch(sweep, {subfolder: _task_overrides(own) for subfolder, own in missing.items()})


def _task_overrides(overrides: Sequence[str]) -> list[str]:
    return [override for override in overrides if not override.lstrip("+~").startswith("hydra")]


def _launch(arguments: Sequence[str]) -> None:
    """Run Hydra on these arguments. It reads them from `sys.argv`, and must be told to raise its errors."""
    # Hydra's parser takes the overrides only as one unbroken run, so they go before the options.
    ordered = sorted(
        arguments, key=lambda argument: argument.startswith("-") or not re.search("^~|=", argument)
    )
    with process.argv(["stsjax run", *ordered]), process.environment({"HYDRA_FULL_ERROR": "1"}):
        hydra.main(str(config.FOLDER), "config", version_base="1.3")(jobs.job)()
