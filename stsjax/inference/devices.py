"""The choice of the device on which JAX runs."""

from contextlib import AbstractContextManager
from functools import cache

import jax
from threadpoolctl import ThreadpoolController

from stsjax.errors import InputError, check_choice
from stsjax.inference import DEVICES


def find_device(name: str) -> jax.Device:
    """Return the first "cpu" or "gpu" device, and raise an `InputError` if there is none.

    JAX itself would only warn about a missing GPU, and use the CPU instead.
    """
    check_choice("device", name, DEVICES)
    try:
        return jax.devices(name)[0]
    except (RuntimeError, AssertionError) as error:
        if name == "gpu":
            remedy = "Install the `cuda` extra on a machine with an NVIDIA driver, or use the device cpu"
        else:
            remedy = "Unset JAX_PLATFORMS"
        raise InputError(f"JAX finds no {name.upper()} here. {remedy}.") from error


def one_thread() -> AbstractContextManager:
    """Keep BLAS to one thread in this block. On small matrices its threads mostly wait for each other."""
    return _thread_pools().limit(limits=1, user_api="blas")


_thread_pools = cache(ThreadpoolController)
