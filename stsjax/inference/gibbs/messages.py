"""Gaussian messages on a tree.

A message exp(h'w - w'Λw / 2) is stored as the matrix [Λ | h]. Nothing here factorises Λ, so a message
may be singular or zero, and a variance may be zero.
"""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

Message = Float[Array, "feature feature+1 node lane"]
Vectors = Float[Array, "feature node lane"]
FEW_NODES = 16  # up to this many, a sum over the nodes is written out


class Steps(NamedTuple):
    """What `integrate` saw at each coordinate, which is all that `draw` needs."""

    row: Float[Array, "feature feature+1 cell"]  # row i of the message just after step i
    shrink: Float[Array, "feature cell"]  # 1 / (1 + v Λ[i, i]) just before it


class Pivot(NamedTuple):
    """A message part of the way through `integrate`.

    The next step's row is carried as a copy, which lets XLA update the message in place.
    """

    message: Float[Array, "feature feature+1 cell"]
    row: Float[Array, "feature+1 cell"]  # the row of the coordinate that comes next

    @classmethod
    def first(cls, message: Message) -> "Pivot":
        return cls(cells(message), cells(message[0]))


def cells(values: Float[Array, "... node lane"]) -> Float[Array, "... cell"]:
    """Nodes and lanes as one axis, which is long enough to vectorise even with few lanes."""
    return values.reshape(*values.shape[:-2], -1)


def add(terms: Iterable[Array]) -> Array:
    """A short sum, written out. XLA vectorises that, and not a reduction over an outer axis."""
    return lax.optimization_barrier(reduce(operator.add, terms))


def at(values: Array, i: Array) -> Array:
    return lax.dynamic_index_in_dim(values, i, keepdims=False, allow_negative_indices=False)


def add_variance(pivot: Pivot, i: Array, variance: Float[Array, " cell"]) -> tuple[Pivot, Steps]:
    """Convolve the message with N(0, variance) along coordinate i: a rank-one step."""
    shrink = 1 / (1 + variance * at(pivot.row, i))
    row, column = lax.optimization_barrier((pivot.row * shrink, variance * pivot.row[:-1]))
    message = pivot.message - column[:, None] * row
    # In row and column i that subtraction loses digits, and the result is known to be `row`.
    for axis, exact in enumerate((row, row[:-1])):
        message = lax.dynamic_update_index_in_dim(message, exact, i, axis, allow_negative_indices=False)
    return Pivot(message, at(message, i + 1)), Steps(row, shrink)


def integrate(message: Message, variance: Vectors) -> tuple[Message, Steps]:
    """Integrate out w ~ N(parent, diag(variance)), which leaves a message about the parent."""
    inputs = jnp.arange(len(message)), cells(variance)
    last, steps = lax.scan(lambda pivot, step: add_variance(pivot, *step), Pivot.first(message), inputs)
    return last.message.reshape(message.shape), steps


def slope(message: Message, w: Vectors) -> Vectors:
    """h - Λw: the gradient of the message's logarithm at w."""
    return _residual(cells(message), cells(w)).reshape(-1, *w.shape[1:])


def draw(steps: Steps, variance: Vectors, parent: Vectors, normals: Vectors) -> Vectors:
    """Draw w exactly, given its parent and its incoming message, by replaying `integrate` in reverse."""

    def replay(w: Array, step: tuple[Array, ...]) -> tuple[Array, None]:
        i, row, v, jitter = step
        moved = at(w, i) + v * _residual(row, w) + jitter
        return lax.dynamic_update_index_in_dim(w, moved, i, 0, allow_negative_indices=False), None

    jitter = jnp.sqrt(cells(variance) * steps.shrink) * cells(normals)
    inputs = jnp.arange(len(parent)), steps.row, cells(variance), jitter
    return lax.scan(replay, cells(parent), inputs, reverse=True)[0].reshape(parent.shape)


def _residual(rows: Float[Array, "... feature+1 cell"], w: Float[Array, "feature cell"]) -> Array:
    return rows[..., -1, :] - add(rows[..., j, :] * w[j] for j in range(len(w)))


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
        if len(index) <= FEW_NODES:
            return add(values[..., node : node + 1, :] for node in range(len(index)))
        return values.sum(axis=-2, keepdims=True)
    return jnp.moveaxis(jax.ops.segment_sum(jnp.moveaxis(values, -2, 0), index, size), 0, -2)
