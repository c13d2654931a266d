"""This module runs one job of `stsjax run`, in whichever process the launcher gives it."""

import traceback
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from stsjax.cli import tables, terminal
from stsjax.cli.runtime import set_up_jax
from stsjax.cli.sweep import config
from stsjax.errors import InputError
from stsjax.experiments.settings import RunSettings
from stsjax.io import run_files
from stsjax.runs import folder as run_folder


def job(raw: DictConfig) -> None:
    """Write a result or an error to the job's folder. In a sweep, keep a result that is up to date."""
    hydra = HydraConfig.get()
    folder, sweep = Path(hydra.runtime.output_dir), hydra.mode == RunMode.MULTIRUN
    try:
        with terminal.attached() as notices:
            _work(config.typed(raw), folder, sweep, notices)
    except Exception as error:
        run_files.clear(folder)
        # A sweep shows the last line, and a traceback may end in a library's note.
        whole = f"{traceback.format_exc()}\n{type(error).__name__}: {error}\n"
        message = f"{error}\n" if isinstance(error, InputError) else whole
        run_files.save(folder, run_files.ERROR, message.encode(errors="replace"))
        raise


def _work(settings: RunSettings, folder: Path, sweep: bool, notices: list[str]) -> None:
    set_up_jax()
    from stsjax.experiments.experiment import Experiment

    experiment = Experiment(settings)
    if sweep and run_folder.digest(folder) == experiment.digest:
        terminal.say(f"{folder} is up to date.")
        return
    run_files.clear(folder)
    terminal.say(f"{settings.experiment.title}: {experiment.description}")
    results = experiment.run()
    results.provenance["notes"] += notices
    run_folder.write(folder, results, experiment.digest)
    if not sweep:
        tables.show_run(folder)
