"""Check that a launcher and the jobs' devices go together, before any long work."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from omegaconf import DictConfig

from stsjax.cli.runtime import set_up_jax
from stsjax.cli.sweep import process, slurm


def chosen(launcher: DictConfig) -> bool:
    """Return whether the user named a launcher. Hydra uses a launcher only in a sweep."""
    return not launcher._target_.endswith("BasicLauncher")


@contextmanager
def ready(launcher: DictConfig, devices: set[str]) -> Iterator[None]:
    """Check the devices and set up JAX. If no job needs a GPU, keep workers started in the block off it."""
    queued = slurm.launches(launcher)
    if queued:
        slurm.check(launcher, devices)
    here = devices - elsewhere(launcher)
    set_up_jax(None if "gpu" in here else "cpu")
    from stsjax.inference.devices import find_device

    for device in here:
        find_device(device)
    with (
        slurm.clean_environment() if queued else nullcontext(),
        process.environment({"JAX_PLATFORMS": "cpu"} if devices == {"cpu"} else {}),
    ):
        yield


def elsewhere(launcher: DictConfig) -> set[str]:
    """Return the devices that only the jobs can use, since a login node seldom has a GPU."""
    return {"gpu"} if slurm.launches(launcher) else set()
