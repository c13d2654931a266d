"""Latent scores that are confined to intervals: their Gibbs update, and their ancillary coordinates."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from stsjax.inference.gibbs import compiler, streams

START = 0.1  # A score with a single bound starts at this distance from it.
SOFTNESS = 0.5  # This is k in `Bounds.to_ancillary`. It maps a truncated normal to nearly a standard one.
MIN_DISTANCE = 1e-100  # The standardised distance to a bound is at least this, so its inverse can be squared.


class RandomDraws(NamedTuple):
    """The random numbers that `Bounds.step` uses, which are cheaper to draw for all rows at once.

    Attributes:
        normal: A standard normal draw, for the attempt to sample without the bounds.
        depth: A chi-squared draw with two degrees of freedom, which sets the height of the slice.
        place: A uniform draw, which picks a point within the slice.
    """

    normal: Array
    depth: Array
    place: Array

    @classmethod
    def draw(cls, key: streams.Key, shape: tuple[int, ...]) -> "RandomDraws":
        uniform_key, normal_key = streams.split(key)
        depth, place = streams.uniform(uniform_key, (2, *shape))
        return cls(streams.normal(normal_key, shape), -2 * compiler.log(depth), place)


class Bounds(NamedTuple):
    """The interval to which each label confines its latent score.

    At most one of the two bounds is infinite. They are equal where the label is the latent score itself.
    """

    lower: Any
    upper: Any

    @property
    def side(self) -> Array:
        """The side on which the interval is unbounded: 1 for above, -1 for below, and 0 for neither."""
        return jnp.isinf(self.upper) * 1.0 - jnp.isinf(self.lower)

    @property
    def end(self) -> Array:
        """The lower bound where it is finite, and otherwise the upper bound."""
        return jnp.where(jnp.isinf(self.lower), self.upper, self.lower)

    def start(self) -> Array:
        """Return a starting value within each interval."""
        return jnp.where(self.side == 0, (self.lower + self.upper) / 2, self.end + START * self.side)

    def step(self, z: Array, centre: Array, variance: Array, draws: RandomDraws) -> Array:
        """Update z by a step that leaves N(centre, variance), truncated to the bounds, invariant.

        An untruncated draw that falls within the bounds is an exact sample. The probability of that does not
        depend on z, so any other invariant step may replace a draw that misses. That step is slice sampling
        (Neal 2003), since one square root gives a normal's slice, however far out in the tail.
        """
        drawn = centre + jnp.sqrt(variance) * draws.normal
        radius = jnp.sqrt((z - centre) ** 2 + variance * draws.depth)
        low, high = jnp.maximum(self.lower, centre - radius), jnp.minimum(self.upper, centre + radius)
        sliced = jnp.clip(low + draws.place * (high - low), self.lower, self.upper)
        return jnp.where((self.lower < drawn) & (drawn < self.upper), drawn, sliced)

    def to_ancillary(self, z: Array, mean: Array, deviation: Array) -> Array:
        """Map z ~ N(mean, deviation**2), truncated on one side, to a coordinate that is nearly N(0, 1).

        Let y and m be the distances of z and of the mean from the bound, in standard deviations. The
        coordinate is y - k / y - m. Far from the bound, it is close to the standardised z.
        """
        y = jnp.where(self.side == 0, 1.0, jnp.maximum(self.side * (z - self.end) / deviation, MIN_DISTANCE))
        return y - SOFTNESS / y - self.side * (mean - self.end) / deviation

    def from_ancillary(self, fixed: Array, z: Array, mean: Array, deviation: Array) -> tuple[Array, Array]:
        """Map the ancillary coordinates `fixed` back to scores, and return those and their log Jacobians.

        A score that has two bounds keeps its value in `z`.
        """
        x = fixed + self.side * (mean - self.end) / deviation
        root = jnp.sqrt(x**2 + 4 * SOFTNESS)
        larger = (jnp.abs(x) + root) / 2  # The magnitudes of the quadratic's two roots have the product k.
        distance = deviation * jnp.where(x > 0, larger, SOFTNESS / larger)
        moved = jnp.where(self.side == 0, z, self.end + self.side * distance)
        return moved, jnp.where(self.side == 0, 0.0, compiler.log(distance / root))

    def released_share(self, z: Array, deviation: Array) -> Array:
        """Estimate the share of z's information about its mean that is lost at a fixed ancillary coordinate.

        When the mean moves, z lags behind by the share k / (y**2 + k) of that move. For a mean at the bound,
        this is about one half.
        """
        lag = SOFTNESS / ((self.side * (z - self.end) / deviation) ** 2 + SOFTNESS)
        return 1 - jnp.minimum(2 * lag**2, 1.0)
