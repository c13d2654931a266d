"""Random numbers with the lanes last, from SplitMix64 (Steele, Lea and Flood 2014) used as a counter.

`jax.random` takes longer to compile and to run than the rest of a sweep; XLA fuses these few
multiplications into the code around them. A lane's numbers depend on its key alone.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, UInt64

Key = UInt64[Array, " lane"]


def fold(key: Key, counter: ArrayLike) -> Key:
    """The `counter`-th output of the stream that `key` seeds, which can seed a stream of its own."""
    z = key + (jnp.asarray(counter).astype(jnp.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> 31)


def split(key: Key, nodes: int) -> UInt64[Array, " cell"]:
    """A key for each node of each lane."""
    return lax.optimization_barrier(fold(key, jnp.arange(nodes)[:, None]).ravel())


def uniform(key: Key, shape: tuple[int, ...]) -> Float[Array, "... lane"]:
    """Uniform on the open interval (0, 1). `shape` ends with the lanes."""
    bits = fold(
        lax.optimization_barrier(key), lax.iota(jnp.uint64, math.prod(shape[:-1])).reshape(*shape[:-1], 1)
    )
    # 52 random bits under the exponent of 1.0 are a float in [1, 2).
    one_to_two = lax.bitcast_convert_type((bits >> 12) | np.uint64(0x3FF0000000000000), jnp.float64)
    return lax.optimization_barrier(one_to_two - (1 - 2.0**-53))


def normal(key: Key, shape: tuple[int, ...]) -> Float[Array, "... lane"]:
    return lax.optimization_barrier(math.sqrt(2) * lax.erf_inv(2 * uniform(key, shape) - 1))
