"""A logarithm that vectorises. On a CPU, XLA calls the C library for each float64, at five times the cost."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

FRACTION_BITS = 52
ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.int64)
TERMS = 10  # of the series: the next is below the rounding error


@jax.custom_jvp
def log(x: Array) -> Array:
    """Of float64, to within a few units in the last place.

    With x = m 2**e and m between sqrt(1/2) and sqrt(2), log m = 2 atanh(s), where s = (m - 1) / (m + 1).
    """
    bits = lax.bitcast_convert_type(x, jnp.int64)
    e = (bits - ROOT_HALF) >> FRACTION_BITS
    m = lax.bitcast_convert_type(bits - (e << FRACTION_BITS), jnp.float64)
    s, series = (m - 1) / (m + 1), jnp.zeros_like(x)
    for n in reversed(range(TERMS)):
        series = series * s**2 + 2 / (2 * n + 1)
    special = jnp.where(x == 0, -jnp.inf, jnp.where(x > 0, x, jnp.nan))
    return jnp.where((x > 0) & (x < jnp.inf), s * series + e.astype(jnp.int32) * math.log(2), special)


log.defjvps(lambda slope, _, x: slope / x)
