"""Load a sentence encoder or a cross-encoder by name. The code that runs them is in `encoders/`."""

from functools import lru_cache

from stsjax.text.encoders.base import CrossEncoder, Encoded, Encoder
from stsjax.text.encoders.checkpoint import ModelDownloadError, find_checkpoint
from stsjax.text.encoders.jax_models import JaxCrossEncoder, JaxEncoder

__all__ = ["CrossEncoder", "Encoded", "Encoder", "ModelDownloadError", "load_cross_encoder", "load_encoder"]

_encoder = lru_cache(maxsize=2)(JaxEncoder)
_cross_encoder = lru_cache(maxsize=2)(JaxCrossEncoder)


def load_encoder(name: str) -> Encoder:
    """The sentence encoder with this hub name or folder. Its weights are read when it first encodes."""
    return _encoder(find_checkpoint(name, also_needs=("modules.json",)))


def load_cross_encoder(name: str) -> CrossEncoder:
    """The cross-encoder with this hub name or folder. Its weights are read when it first scores."""
    return _cross_encoder(find_checkpoint(name))
