"""Launch some of a sweep's jobs. Hydra's own sweeper can only launch them all."""

from collections.abc import Mapping, Sequence

from hydra import initialize_config_dir
from hydra._internal.callbacks import Callbacks  # a launcher needs them, and they have no public name
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import configure_log
from hydra.types import HydraContext
from omegaconf import DictConfig

from stsjax.cli.sweep import config, jobs


def subfolder(job: DictConfig, number: int) -> str:
    """Return the subfolder of the sweep in which Hydra puts the job that has this number."""
    job.hydra.job.num = job.hydra.job.id = number
    with config.explained():
        return str(job.hydra.sweep.subdir)


def launch(sweep: DictConfig, missing: Mapping[str, Sequence[str]]) -> None:
    """Launch the `missing` jobs, which map each subfolder to its overrides, with the sweep's launcher."""
    configure_log(sweep.hydra.hydra_logging, sweep.hydra.verbose)
    with initialize_config_dir(str(config.FOLDER), version_base="1.3"):
        context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(sweep))
        launcher = Plugins.instance().instantiate_launcher(context, jobs.job, sweep)
        each = [[*own, f"hydra.sweep.subdir={config.quoted(name)}"] for name, own in missing.items()]
        launcher.launch(each, initial_job_idx=0)
