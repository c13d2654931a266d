"""Where the work runs."""

import jax

from stsjax.errors import InputError, check_choice
from stsjax.inference import DEVICES


def find_device(name: str) -> jax.Device:
    """The first device of a kind. JAX itself would only warn, and use the CPU in place of a GPU."""
    check_choice("device", name, DEVICES)
    try:
        return jax.devices(name)[0]
    except (RuntimeError, AssertionError) as error:
        if name == "gpu":
            mend = "Install the `cuda` extra on a machine with an NVIDIA driver, or use the device cpu"
        else:
            mend = "Unset JAX_PLATFORMS"
        raise InputError(f"JAX finds no {name.upper()} here. {mend}.") from error
