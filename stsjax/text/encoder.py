"""Load a sentence encoder or a cross-encoder by name. The code that runs them is in `encoders/`."""

from functools import lru_cache

from stsjax.text.encoders.base import CrossEncoder, Encoded, Encoder
from stsjax.text.encoders.checkpoint import Checkpoint
from stsjax.text.encoders.engines import check_extra, unknown_to_jax
from stsjax.text.encoders.hub import ModelDownloadError, find_checkpoint
from stsjax.text.encoders.jax_models import JaxCrossEncoder, JaxEncoder, ReleasedJaxEncoder
from stsjax.text.encoders.torch_models import TorchCrossEncoder, TorchEncoder

__all__ = ["CrossEncoder", "Encoded", "Encoder", "ModelDownloadError", "load_cross_encoder", "load_encoder"]


def load_encoder(name: str, as_released: bool = False) -> Encoder:
    """The sentence encoder with this hub name or folder. Its weights are read when it first encodes.

    Args:
        name: A name with no publisher, such as "all-mpnet-base-v2", is one of sentence-transformers' own.
        as_released: Run it as stsjax 0.1.0 did, for a model that was fitted then.
    """
    checkpoint = find_checkpoint(
        name, "sentence-transformers", lambda settings: _encoder(settings).check(), needs=("modules.json",)
    )
    return _kept_encoder(checkpoint, as_released)


def load_cross_encoder(name: str) -> CrossEncoder:
    """The cross-encoder with this hub name or folder. Its weights are read when it first scores."""
    return _kept_cross_encoder(
        find_checkpoint(name, "cross-encoder", lambda settings: _cross_encoder(settings).check())
    )


def _encoder(checkpoint: Checkpoint, as_released: bool = False) -> Encoder:
    if _needs_torch(checkpoint):
        return TorchEncoder(checkpoint)
    return ReleasedJaxEncoder(checkpoint) if as_released else JaxEncoder(checkpoint)


def _cross_encoder(checkpoint: Checkpoint) -> CrossEncoder:
    return TorchCrossEncoder(checkpoint) if _needs_torch(checkpoint) else JaxCrossEncoder(checkpoint)


def _needs_torch(checkpoint: Checkpoint) -> bool:
    if reason := unknown_to_jax(checkpoint):
        check_extra(checkpoint, reason)
    return bool(reason)


_kept_encoder = lru_cache(maxsize=2)(_encoder)
_kept_cross_encoder = lru_cache(maxsize=2)(_cross_encoder)
