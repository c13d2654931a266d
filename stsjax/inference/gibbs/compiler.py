"""Tuning for the XLA compiler: optimisation barriers, fast array operations, padding and options.

Nothing here changes the mathematics. Each operation equals an ordinary one up to rounding, and is written
in the form that XLA compiles best for a CPU.
"""

import math
import operator
from collections.abc import Iterable
from contextlib import suppress
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

CPU_OPTIONS: dict[str, Any] = {
    "xla_backend_optimization_level": 1,  # This level compiles faster than the default, and runs as fast.
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_experimental_ynn_fusion_type": "",  # Without calls to YNNPACK, the loop is one function.
}
# A sweep that reads the rows consists of many operations that finish before a second thread wakes up, so
# these options keep it on one thread. JAX 0.10 needs them for every sweep. Otherwise it drops the barriers,
# which halves the speed, and it cannot compile barriers inside a loop that it hoists.
SINGLE_THREAD_OPTIONS = CPU_OPTIONS | {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,cse_barrier_expander,small-while-loop-hoisting",
    "xla_cpu_multi_thread_eigen": False,
}
# A small fit spends more time compiling than sampling. These options cut compilation by a fifth, but they
# turn sums over nodes into loops, which nearly doubles the time of a sweep at twenty leaves.
SMALL_FIT_OPTIONS = SINGLE_THREAD_OPTIONS | {"xla_cpu_use_fusion_emitters": False}

FRACTION_BITS = 52  # A float64 stores this many bits after the binary point.
ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.int64)
LOG_TERMS = 10  # Further terms of the logarithm's series are below the rounding error.

# A barrier returns its argument unchanged, and makes XLA store it. Without one, XLA may fuse the computation
# of a value into each operation that reads it, and so repeat that computation or fail to vectorise it.
barrier = lax.optimization_barrier


def options(platform: str, reads_rows: bool, is_small: bool) -> dict[str, Any]:
    """Choose the compiler options for a sweep, leaving out those that this version of XLA does not know."""
    known, wanted = {}, SINGLE_THREAD_OPTIONS if reads_rows or jax.__version_info__ < (0, 11) else CPU_OPTIONS
    if reads_rows and is_small:
        wanted = SMALL_FIT_OPTIONS
    for name, value in wanted.items() if platform == "cpu" else ():
        with suppress(jax.errors.JaxRuntimeError):
            jax.jit(lambda: None, compiler_options={name: value}).lower().compile()
            known[name] = value
    return known


def padded(size: int, bits: int = 3) -> int:
    """Round a size up to 1, or to an even number with `bits` significant bits: 2, 4, ..., 16, 20, 24, ...

    Axes take only these few lengths so that new data can reuse compiled code. The nodes that fill an axis
    have no rows, so they leave the posterior of the other nodes unchanged.
    """
    step = 1 << max(size.bit_length() - bits, size > 1)
    return -(-size // step) * step


def pad(array: np.ndarray) -> np.ndarray:
    """Extend the first axis of an array to its padded length by repeating the last entry."""
    return array.take(np.arange(padded(len(array))), axis=0, mode="clip")


@jax.custom_jvp
def log(x: Array) -> Array:
    """Compute the logarithm of a float64 array, to within a few units in the last place.

    On a CPU, `jnp.log` calls the C library for each element, which costs five times as much as this
    vectorised series. With x = m 2**e and m between sqrt(1/2) and sqrt(2), log m = 2 atanh(s), where
    s = (m - 1) / (m + 1).
    """
    bits = lax.bitcast_convert_type(x, jnp.int64)
    e = (bits - ROOT_HALF) >> FRACTION_BITS
    m = lax.bitcast_convert_type(bits - (e << FRACTION_BITS), jnp.float64)
    s, series = (m - 1) / (m + 1), jnp.zeros_like(x)
    for n in reversed(range(LOG_TERMS)):
        series = series * s**2 + 2 / (2 * n + 1)
    special = jnp.where(x == 0, -jnp.inf, jnp.where(x > 0, x, jnp.nan))
    return jnp.where((x > 0) & (x < jnp.inf), s * series + e.astype(jnp.int32) * math.log(2), special)


log.defjvps(lambda tangent, _, x: tangent / x)


def add(terms: Iterable[Array]) -> Array:
    """Add a few arrays one by one. XLA vectorises this, but not a reduction over an outer axis."""
    return barrier(reduce(operator.add, terms))


class Matrices(NamedTuple):
    """One matrix for each leaf, stored together with its transpose.

    XLA multiplies small matrices six times more slowly if it has to transpose one of them.
    """

    plain: Float[Any, "leaf row column"]
    transposed: Float[Any, "leaf column row"]

    @classmethod
    def of(cls, plain: np.ndarray) -> "Matrices":
        return cls(plain, np.ascontiguousarray(plain.swapaxes(1, 2)))

    @property
    def T(self) -> "Matrices":
        return Matrices(self.transposed, self.plain)


def product(
    matrices: Float[Array, "leaf row column"], values: Float[Array, "column leaf lane"]
) -> Float[Array, "row leaf lane"]:
    """Multiply each leaf's matrix by that leaf's vector in every lane.

    The barriers stop XLA from fusing other work into the transpositions, where it would not be vectorised.
    """
    by_leaf = barrier(barrier(values).swapaxes(0, 1))
    return barrier(barrier(matrices @ by_leaf).swapaxes(0, 1))


@jax.custom_vjp
def times(matrices: Matrices, values: Float[Array, "column leaf lane"]) -> Float[Array, "row leaf lane"]:
    """Compute `product`, with a derivative that uses the stored transpose."""
    return product(matrices.plain, values)


times.defvjp(
    lambda matrices, values: (times(matrices, values), matrices),
    lambda matrices, grad: (None, times(matrices.T, grad)),
)


def sum_rows(values: Float[Array, "row ..."]) -> Array:
    """Sum over the first axis, by a matrix product."""
    flat = barrier(values).reshape(len(values), -1)
    return (jnp.ones(len(values)) @ flat).reshape(values.shape[1:])


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def repeated(values: Array, rows: int) -> Float[Array, "row ..."]:
    """Repeat an array along a new first axis, with a derivative that uses `sum_rows`."""
    return jnp.broadcast_to(barrier(values), (rows, *values.shape))


repeated.defvjp(lambda values, rows: (repeated(values, rows), None), lambda rows, _, grad: (sum_rows(grad),))


def sum_by_lane(values: Float[Array, "... lane"]) -> Float[Array, " lane"]:
    """Sum over every axis except the last."""
    return sum_rows(values.reshape(-1, values.shape[-1]))
