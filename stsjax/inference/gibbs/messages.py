"""Gaussian messages on a tree.

A message exp(h'w - w'Λw / 2) is stored as the matrix [Λ | h]. Nothing here factorises Λ, so a message
may be singular or zero, and a variance may be zero.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

Message = Float[Array, "feature feature+1 node lane"]
Vectors = Float[Array, "feature node lane"]


class Steps(NamedTuple):
    """What `integrate` saw at each coordinate, which is all that `draw` needs."""

    row: Message  # row i of the message just after step i
    shrink: Vectors  # 1 / (1 + v Λ[i, i]) just before it


def widen(message: Message, i: Array, variance: Float[Array, "node lane"]) -> tuple[Message, Steps]:
    """Convolve the message with N(0, variance) along coordinate i: a rank-one step."""
    size = len(message)
    before = lax.dynamic_index_in_dim(message, i, keepdims=False, allow_negative_indices=False)
    shrink = 1 / (
        1 + variance * lax.dynamic_index_in_dim(before, i, keepdims=False, allow_negative_indices=False)
    )
    row = before * shrink
    rest = message - (variance * before[:size])[:, None] * row
    # Row and column i would cancel badly in `rest`.
    is_i = (jnp.arange(size + 1) == i)[:, None, None]
    return jnp.where(is_i[:size, None], row, jnp.where(is_i, row[:size, None], rest)), Steps(row, shrink)


def integrate(message: Message, variance: Vectors) -> tuple[Message, Steps]:
    """Integrate out w ~ N(parent, diag(variance)), which leaves a message about the parent."""
    return lax.scan(lambda m, step: widen(m, *step), message, (jnp.arange(len(message)), variance))


def slope(message: Message, w: Vectors) -> Vectors:
    """h - Λw: the gradient of the message's logarithm at w."""
    return message[:, -1] - jnp.sum(message[:, :-1] * w, axis=1)


def draw(steps: Steps, variance: Vectors, parent: Vectors, normals: Vectors) -> Vectors:
    """Draw w exactly, given its parent and its incoming message, by replaying `integrate` in reverse."""
    coordinates = jnp.arange(len(parent))

    def replay(w: Vectors, step: tuple[Array, ...]) -> tuple[Vectors, None]:
        i, row, v, jitter = step
        move = v * (row[-1] - jnp.sum(row[:-1] * w, axis=0)) + jitter
        return jnp.where((coordinates == i)[:, None, None], w + move, w), None

    jitter = jnp.sqrt(variance * steps.shrink) * normals
    return lax.scan(replay, parent, (coordinates, steps.row, variance, jitter), reverse=True)[0]


def gather(
    values: Float[Array, "... group lane"], index: Int[Array, " node"]
) -> Float[Array, "... node lane"]:
    """Hand each node the value of its group or parent."""
    if values.shape[-2] == 1:
        return jnp.broadcast_to(values, (*values.shape[:-2], len(index), values.shape[-1]))
    return values.at[..., index, :].get(mode="promise_in_bounds", wrap_negative_indices=False)


def collect(
    values: Float[Array, "... node lane"], index: Int[Array, " node"], size: int
) -> Float[Array, "... group lane"]:
    """Sum the values of each group's or parent's nodes."""
    if size == 1:
        return values.sum(axis=-2, keepdims=True)
    return jnp.moveaxis(jax.ops.segment_sum(jnp.moveaxis(values, -2, 0), index, size), 0, -2)
