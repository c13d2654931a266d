"""Pólya-Gamma variables, which make a logistic likelihood Gaussian (Polson, Scott and Windle 2013).

With x = 4ω and z = |logit| / 2, the density of ω ~ PG(1, logit) is that of x ~ InverseGaussian(1 / z, 1)
times a factor in (0, 1] that is free of z. So an independence Metropolis step from the inverse Gaussian
leaves it exactly invariant, accepts about half the time or more, and needs no rejection loop, in which
every lane would wait for the slowest.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from stsjax.inference.gibbs import streams


def refresh(key: streams.Key, omega: Float[Array, "... lane"], logit: Float[Array, "... lane"]) -> Array:
    """One Metropolis step that leaves PG(1, logit) invariant."""
    z = jnp.abs(logit) / 2
    half = streams.normal(streams.fold(key, 0), z.shape) ** 2 / 2
    u_root, u_accept = streams.uniform(streams.fold(key, 1), (2, *z.shape))
    # An inverse Gaussian draw is one of two roots (Michael, Schucany and Haas 1976), here in a form that
    # holds at z = 0.
    inverse = z + half + jnp.sqrt(half * (half + 2 * z))
    x = jnp.where(u_root * (inverse + z) <= inverse, 1 / inverse, inverse / z**2)
    return jnp.where(u_accept * factor(4 * omega) < factor(x), x / 4, omega)


def factor(x: Array) -> Array:
    """Σ (-1)**n (2n + 1) exp(-2n(n + 1) / x), to double precision.

    Ten terms do up to x = 4. Beyond that the first term of the dual series does.
    """
    near = x < 4
    q = jnp.exp(jnp.where(near, -4 / x, 0.5 / x - jnp.pi**2 * x / 8))
    series = power = term = jnp.ones_like(x)
    for n in range(1, 10):
        power *= q
        term *= -power
        series += (2 * n + 1) * term
    return jnp.where(near, series, q * (jnp.pi * x / 2) * jnp.sqrt(jnp.pi * x / 2))
