"""This module chooses the device for pretrained models.

They run on JAX's default device, which a scorer sets from its `device` setting. PyTorch uses the same kind of
device.
"""

from typing import TYPE_CHECKING

import numpy as np

from stsjax.errors import InputError

if TYPE_CHECKING:
    import jax


def current_device() -> "jax.Device":
    import jax

    return jax.device_put(np.float32(0)).device


def on_cpu() -> bool:
    return current_device().platform == "cpu"


def torch_device() -> str:
    if on_cpu():
        return "cpu"
    import torch

    if not torch.cuda.is_available():
        raise InputError(
            "This model runs in PyTorch, which finds no GPU here. Install a build of PyTorch with CUDA, or "
            "use the device cpu."
        )
    return "cuda"
