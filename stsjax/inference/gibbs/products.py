"""Products and sums over a leaf's rows, in the forms that XLA makes fast on a CPU.

XLA has quick code for a plain product of small matrices, and is six times slower if either is transposed.
It also fuses the work before a transposition or a sum into it, and then does not vectorise that work. So
each function here stands behind barriers, and so does its derivative.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

Columns = Float[Array, "column leaf lane"]
Rows = Float[Array, "row leaf lane"]


class Matrices(NamedTuple):
    """A matrix for each leaf, stored both ways."""

    plain: Float[Any, "leaf row column"]
    transposed: Float[Any, "leaf column row"]

    @classmethod
    def of(cls, plain: np.ndarray) -> "Matrices":
        return cls(plain, np.ascontiguousarray(plain.swapaxes(1, 2)))

    @property
    def T(self) -> "Matrices":
        return Matrices(self.transposed, self.plain)


def product(matrices: Float[Array, "leaf row column"], values: Columns) -> Rows:
    by_leaf = lax.optimization_barrier(lax.optimization_barrier(values).swapaxes(0, 1))
    return lax.optimization_barrier(lax.optimization_barrier(matrices @ by_leaf).swapaxes(0, 1))


@jax.custom_vjp
def times(matrices: Matrices, values: Columns) -> Rows:
    """The `product`, with a derivative that is one too."""
    return product(matrices.plain, values)


times.defvjp(
    lambda matrices, values: (times(matrices, values), matrices),
    lambda matrices, slope: (None, times(matrices.T, slope)),
)


def total(values: Float[Array, "row ..."]) -> Array:
    """The sum of the rows."""
    flat = lax.optimization_barrier(values).reshape(len(values), -1)
    return (jnp.ones(len(values)) @ flat).reshape(values.shape[1:])


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def repeated(values: Array, rows: int) -> Float[Array, "row ..."]:
    """The same values for each row. The derivative is a `total`."""
    return jnp.broadcast_to(lax.optimization_barrier(values), (rows, *values.shape))


repeated.defvjp(lambda values, rows: (repeated(values, rows), None), lambda rows, _, slope: (total(slope),))


def by_lane(values: Float[Array, "... lane"]) -> Float[Array, " lane"]:
    return total(values.reshape(-1, values.shape[-1]))
