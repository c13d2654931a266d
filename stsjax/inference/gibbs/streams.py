"""Random numbers for all lanes at once, from SplitMix64 (Steele, Lea and Flood 2014) in counter mode.

Keys are used as in `jax.random`: a function splits its key into one named key for each use, and uses each
of them once. `jax.random` itself takes longer to compile and to run than the rest of a sweep, whereas XLA
fuses these few multiplications into the surrounding code. A lane's numbers depend only on its own key.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, UInt64

from stsjax.inference.gibbs.compiler import barrier

Key = UInt64[Array, " lane"]


def fold(key: Key, counter: ArrayLike) -> Key:
    """Return output number `counter` of the stream that `key` seeds. The result can be used as a key."""
    z = key + (jnp.asarray(counter).astype(jnp.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> 31)


def split(key: Key, count: int = 2) -> list[Key]:
    """Split a key into independent keys. Asking for more keys does not change the first ones."""
    return [fold(key, counter) for counter in range(count)]


def per_node(key: Key, nodes: int) -> UInt64[Array, " cell"]:
    """Split a key into one for each node of each lane, flattened as in `messages.cells`."""
    return barrier(fold(key, jnp.arange(nodes)[:, None]).ravel())


def uniform(key: Key, shape: tuple[int, ...]) -> Float[Array, "... lane"]:
    """Draw uniform numbers on the open interval (0, 1). The last axis of `shape` must be the lanes."""
    bits = fold(barrier(key), lax.iota(jnp.uint64, math.prod(shape[:-1])).reshape(*shape[:-1], 1))
    # Putting 52 random bits under the exponent of 1.0 gives a float in [1, 2).
    one_to_two = lax.bitcast_convert_type((bits >> 12) | np.uint64(0x3FF0000000000000), jnp.float64)
    return barrier(one_to_two - (1 - 2.0**-53))


def normal(key: Key, shape: tuple[int, ...]) -> Float[Array, "... lane"]:
    """Draw standard normal numbers by inverting their distribution function."""
    return barrier(math.sqrt(2) * lax.erf_inv(2 * uniform(key, shape) - 1))
