"""This module loads a sentence encoder or a cross-encoder by name. The `encoders` package runs them."""

from functools import lru_cache

from stsjax.text.encoders.base import CrossEncoder, Encoded, Encoder
from stsjax.text.encoders.checkpoint import Checkpoint
from stsjax.text.encoders.engines import check_extra, why_jax_cannot_run
from stsjax.text.encoders.hub import ModelDownloadError, find_checkpoint
from stsjax.text.encoders.jax_models import JaxCrossEncoder, JaxEncoder, Version1JaxEncoder
from stsjax.text.encoders.torch_models import TorchCrossEncoder, TorchEncoder

__all__ = ["CrossEncoder", "Encoded", "Encoder", "ModelDownloadError", "load_cross_encoder", "load_encoder"]


def load_encoder(name: str, version_1: bool = False) -> Encoder:
    """Return the sentence encoder with this hub name or folder. Its weights are loaded on first use.

    Args:
        name: A folder or hub name. A bare name is first looked up under "sentence-transformers/".
        version_1: Whether to encode as version 1 of the encoder features does. See `Version1JaxEncoder`.
    """
    checkpoint = find_checkpoint(
        name, "sentence-transformers", lambda settings: _encoder(settings).check(), needs=("modules.json",)
    )
    return _cached_encoder(checkpoint, version_1)


def load_cross_encoder(name: str) -> CrossEncoder:
    """Return the cross-encoder with this hub name or folder. Its weights are loaded on first use."""
    return _cached_cross_encoder(
        find_checkpoint(name, "cross-encoder", lambda settings: _cross_encoder(settings).check())
    )


def _encoder(checkpoint: Checkpoint, version_1: bool = False) -> Encoder:
    if _needs_torch(checkpoint):
        return TorchEncoder(checkpoint)
    return Version1JaxEncoder(checkpoint) if version_1 else JaxEncoder(checkpoint)


def _cross_encoder(checkpoint: Checkpoint) -> CrossEncoder:
    return TorchCrossEncoder(checkpoint) if _needs_torch(checkpoint) else JaxCrossEncoder(checkpoint)


def _needs_torch(checkpoint: Checkpoint) -> bool:
    if reason := why_jax_cannot_run(checkpoint):
        check_extra(checkpoint, reason)
    return bool(reason)


_cached_encoder = lru_cache(maxsize=2)(_encoder)
_cached_cross_encoder = lru_cache(maxsize=2)(_cross_encoder)
