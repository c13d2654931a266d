"""This module checks a Slurm launcher's requests against the jobs, and cleans the environment for it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from omegaconf import DictConfig

from stsjax.cli.sweep import process
from stsjax.errors import InputError

# These variables say where to submit. An allocation sets none of them, so they are the site's or the user's.
WHERE_TO_SUBMIT = (
    *("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"),
    *("SBATCH_ACCOUNT", "SBATCH_CLUSTERS", "SBATCH_PARTITION", "SBATCH_QOS", "SBATCH_RESERVATION"),
)
GPU_REQUESTS = {"gpus", "gpus_per_node", "gpus_per_socket", "gpus_per_task"}
OTHER_MEMORY_REQUESTS = {"mem_per_cpu", "mem_per_gpu"}


def launches(launcher: DictConfig) -> bool:
    return bool(launcher._target_.endswith("SlurmLauncher"))


def check(launcher: DictConfig, devices: set[str]) -> None:
    requests = _requests(launcher)
    has_gpus = "gpu" in str(requests.get("gres")) or not GPU_REQUESTS.isdisjoint(requests)
    if has_gpus and "gpu" not in devices:
        raise InputError("The jobs would reserve GPUs and not use them. Add device=gpu, or take slurm_cpu.")
    if "gpu" in devices and not has_gpus:
        raise InputError(
            "The jobs would need a GPU and reserve none. Take slurm_gpu, or leave out device=gpu."
        )
    if requests.keys() >= OTHER_MEMORY_REQUESTS:
        raise InputError("Slurm takes mem_per_cpu or mem_per_gpu, and not both. Leave one out.")
    if not (shutil.which("sbatch") and shutil.which("srun")):
        raise InputError("Slurm's sbatch and srun are not here. Use a login node, or hydra/launcher=joblib.")


def overrides(launcher: DictConfig) -> list[str]:
    """Return an override that drops `mem_gb` if memory is requested per core or GPU. Slurm refuses both."""
    is_replaced = launches(launcher) and not OTHER_MEMORY_REQUESTS.isdisjoint(_requests(launcher))
    return ["hydra.launcher.mem_gb=null"] if is_replaced else []


@contextmanager
def clean_environment() -> Iterator[None]:
    """Hide the current allocation's variables, so that jobs do not inherit its cores and memory."""
    from submitit.helpers import clean_env

    kept = {name: os.environ[name] for name in WHERE_TO_SUBMIT if name in os.environ}
    with clean_env(), process.environment(kept):
        yield


def _requests(launcher: DictConfig) -> dict[str, object]:
    """Return the launcher's settings that have a value, including its `additional_parameters`."""
    every = {**launcher, **launcher.additional_parameters}
    return {str(name).replace("-", "_"): value for name, value in every.items() if value}
