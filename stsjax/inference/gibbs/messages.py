"""Gaussian message passing on the tree of weights.

A message is the function exp(h'w - w'Λw / 2) of a node's weights w, and is stored as the matrix [Λ | h].
No function here factorises Λ, so a message may be singular or zero, and a variance may be zero.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from stsjax.inference.gibbs.compiler import add, barrier

Message = Float[Array, "feature feature+1 node lane"]
Vectors = Float[Array, "feature node lane"]
ByNode = Float[Array, "... node lane"]
ByGroup = Float[Array, "... group lane"]
FEW_NODES = 16  # A sum over at most this many nodes is unrolled.


class Elimination(NamedTuple):
    """The values that `integrate` records at each coordinate i, from which `draw` samples the weights."""

    row: Float[Array, "feature feature+1 cell"]  # This is row i of the message just after step i.
    shrink: Float[Array, "feature cell"]  # This is 1 / (1 + variance[i] Λ[i, i]) just before step i.


class Pivot(NamedTuple):
    """This holds one step of Gaussian elimination: the partly eliminated message, and the next pivot row.

    Carrying a separate copy of that row lets XLA update the message in place.
    """

    message: Float[Array, "feature feature+1 cell"]
    row: Float[Array, "feature+1 cell"]

    @classmethod
    def first(cls, message: Message) -> "Pivot":
        return cls(cells(message), cells(message[0]))


def cells(values: ByNode) -> Float[Array, "... cell"]:
    """Flatten the nodes and lanes into one axis of cells, which is long enough to vectorise."""
    return values.reshape(*values.shape[:-2], -1)


def at(values: Array, i: Array) -> Array:
    """Return `values[i]` for a traced index that is not negative."""
    return lax.dynamic_index_in_dim(values, i, keepdims=False, allow_negative_indices=False)


def add_variance(pivot: Pivot, i: Array, variance: Float[Array, " cell"]) -> tuple[Pivot, Elimination]:
    """Convolve the message with N(0, variance) along coordinate i, which is a rank-one update."""
    shrink = 1 / (1 + variance * at(pivot.row, i))
    row, column = barrier((pivot.row * shrink, variance * pivot.row[:-1]))
    message = pivot.message - column[:, None] * row
    # The subtraction loses precision in row i and column i, whose exact value is `row`.
    for axis, exact in enumerate((row, row[:-1])):
        message = lax.dynamic_update_index_in_dim(message, exact, i, axis, allow_negative_indices=False)
    return Pivot(message, at(message, i + 1)), Elimination(row, shrink)


def integrate(message: Message, variance: Vectors) -> tuple[Message, Elimination]:
    """Integrate out w ~ N(parent, diag(variance)), and return the resulting message about the parent."""
    inputs = jnp.arange(len(message)), cells(variance)
    last, steps = lax.scan(lambda pivot, step: add_variance(pivot, *step), Pivot.first(message), inputs)
    return last.message.reshape(message.shape), steps


def gradient(message: Message, w: Vectors) -> Vectors:
    """Return the gradient of the message's logarithm at w, which is h - Λw."""
    return _residual(cells(message), cells(w)).reshape(-1, *w.shape[1:])


def draw(steps: Elimination, variance: Vectors, parent: Vectors, normals: Vectors) -> Vectors:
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


def gather(values: ByGroup, index: Int[Array, " node"]) -> ByNode:
    """Give each node the value of the group or parent that `index` assigns to it."""
    if values.shape[-2] == 1:
        return jnp.broadcast_to(values, (*values.shape[:-2], len(index), values.shape[-1]))
    return values.at[..., index, :].get(mode="promise_in_bounds", wrap_negative_indices=False)


def collect(values: ByNode, index: Int[Array, " node"], size: int) -> ByGroup:
    """Sum the nodes' values within each of the `size` groups or parents that `index` assigns them to."""
    if size == 1:
        if len(index) <= FEW_NODES:
            return add(values[..., node : node + 1, :] for node in range(len(index)))
        return values.sum(axis=-2, keepdims=True)
    return jnp.moveaxis(jax.ops.segment_sum(jnp.moveaxis(values, -2, 0), index, size), 0, -2)
