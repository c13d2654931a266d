"""Latent scores between their bounds: a step for each, and coordinates in which they follow their spread."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from stsjax.inference.gibbs import logarithm, streams

START = 0.1  # how far beyond its one bound a latent score starts
SOFTNESS = 0.5  # k in `Bounds.free`: with it, a standard normal comes to about a truncated one
MIN_DISTANCE = 1e-100  # from a bound, in standard deviations: its inverse can still be squared


class Chances(NamedTuple):
    """The random numbers of `Bounds.step`, which are cheaper to make for all rows at once."""

    normal: Array
    depth: Array  # of the slice below the density, as a squared distance: chi-squared with two degrees
    place: Array

    @classmethod
    def draw(cls, key: streams.Key, shape: tuple[int, ...]) -> "Chances":
        depth, place = streams.uniform(streams.fold(key, 0), (2, *shape))
        return cls(streams.normal(streams.fold(key, 1), shape), -2 * logarithm.log(depth), place)


class Bounds(NamedTuple):
    """At most one of the two is infinite. They are equal where the label is the latent score."""

    lower: Any
    upper: Any

    @property
    def side(self) -> Array:
        """1 where the interval is open above, -1 where it is open below, and else 0."""
        return jnp.isinf(self.upper) * 1.0 - jnp.isinf(self.lower)

    @property
    def end(self) -> Array:
        """A finite bound."""
        return jnp.where(jnp.isinf(self.lower), self.upper, self.lower)

    def start(self) -> Array:
        return jnp.where(self.side == 0, (self.lower + self.upper) / 2, self.end + START * self.side)

    def step(self, z: Array, centre: Array, variance: Array, chances: Chances) -> Array:
        """A step under N(centre, variance) within the bounds.

        A draw that falls within them is exact. The chance of that does not depend on z, so any other exact
        step may stand in for a miss. That is a slice sampler's (Neal 2003): a normal's slice is an interval
        that one square root gives, however far out in the tail.
        """
        drawn = centre + jnp.sqrt(variance) * chances.normal
        radius = jnp.sqrt((z - centre) ** 2 + variance * chances.depth)
        low, high = jnp.maximum(self.lower, centre - radius), jnp.minimum(self.upper, centre + radius)
        sliced = jnp.clip(low + chances.place * (high - low), self.lower, self.upper)
        return jnp.where((self.lower < drawn) & (drawn < self.upper), drawn, sliced)

    def free(self, z: Array, mean: Array, deviation: Array) -> Array:
        """An unbounded coordinate, which is near N(0, 1) if z is N(mean, deviation**2) beyond one bound.

        With z at the distance y from its bound and the mean at the distance m, both in standard deviations,
        the coordinate is y - k / y - m. Far from the bound that is the standardised z.
        """
        y = jnp.where(self.side == 0, 1.0, jnp.maximum(self.side * (z - self.end) / deviation, MIN_DISTANCE))
        return y - SOFTNESS / y - self.side * (mean - self.end) / deviation

    def slack(self, z: Array, deviation: Array) -> Array:
        """About the share of its information on the mean that z gives up, if its free coordinate is held.

        It then stays behind by the share k / (y**2 + k) of a change: one half for a mean at the bound.
        """
        behind = SOFTNESS / ((self.side * (z - self.end) / deviation) ** 2 + SOFTNESS)
        return 1 - jnp.minimum(2 * behind**2, 1.0)

    def held(self, free: Array, z: Array, mean: Array, deviation: Array) -> tuple[Array, Array]:
        """The inverse of `free`, and its log Jacobian. Scores with two bounds stay at z."""
        x = free + self.side * (mean - self.end) / deviation
        root = jnp.sqrt(x**2 + 4 * SOFTNESS)
        larger = (jnp.abs(x) + root) / 2  # of the two roots' sizes, whose product is k
        distance = deviation * jnp.where(x > 0, larger, SOFTNESS / larger)
        moved = self.end + self.side * distance
        return jnp.where(self.side == 0, z, moved), jnp.where(
            self.side == 0, 0.0, logarithm.log(distance / root)
        )
