"""Check that a launcher and the jobs' devices go together, before any long work."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from omegaconf import DictConfig

from stsjax.cli.runtime import set_up_jax
from stsjax.cli.sweep import process
from stsjax.errors import InputError


def chosen(launcher: DictConfig) -> bool:
    """Whether the user named a launcher. Hydra heeds one only in a sweep."""
    return not launcher._target_.endswith("BasicLauncher")


@contextmanager
def ready(launcher: DictConfig, devices: set[str]) -> Iterator[None]:
    """Set JAX up here. If no job needs a GPU, keep the workers that start in the block off it too."""
    slurm = launcher._target_.endswith("SlurmLauncher")
    if slurm:
        _check_slurm(launcher, devices)
    set_up_jax("cpu" if devices == {"cpu"} else None)
    from stsjax.inference.devices import find_device

    for device in devices - {"gpu"} if slurm else devices:  # a login node seldom has a GPU
        find_device(device)
    with process.environment({"JAX_PLATFORMS": "cpu"} if devices == {"cpu"} else {}):
        yield


def _check_slurm(launcher: DictConfig, devices: set[str]) -> None:
    if "gpu" in (launcher.gres or "") and "gpu" not in devices:
        raise InputError("The jobs would reserve GPUs and not use them. Add device=gpu, or take slurm_cpu.")
    if not (shutil.which("sbatch") and shutil.which("srun")):
        raise InputError("Slurm's sbatch and srun are not here. Use a login node, or hydra/launcher=joblib.")
