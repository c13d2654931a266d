"""NumPyro distributions for labels that are derived from a latent Gaussian score."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import log_ndtr
from jaxtyping import Array
from numpyro import distributions as dist
from numpyro.distributions.util import promote_shapes, validate_sample

from stsjax.model import grades

FAR = 1e6  # This replaces an infinite bound, which would have no gradient.
NEGLIGIBLE = 40.0  # A bound this many standard deviations beyond the other one has no effect on the mass.


class CensoredNormal(dist.Distribution):
    """The distribution of N(loc, scale**2) after clipping to [0, 1].

    `log_prob` is a log probability at 0 and at 1, and a log density between them.
    """

    arg_constraints = {"loc": dist.constraints.real, "scale": dist.constraints.positive}  # noqa: RUF012
    support = dist.constraints.unit_interval

    def __init__(self, loc: Any, scale: Any, *, validate_args: bool | None = None) -> None:
        self.loc, self.scale = promote_shapes(loc, scale)
        super().__init__(jnp.broadcast_shapes(jnp.shape(loc), jnp.shape(scale)), validate_args=validate_args)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        return jnp.clip(self.loc + self.scale * jax.random.normal(key, self.shape(sample_shape)), 0.0, 1.0)

    @validate_sample
    def log_prob(self, value: Any) -> Array:
        standard = (value - self.loc) / self.scale
        beyond = log_ndtr(jnp.where(value <= 0, standard, -standard))
        within = dist.Normal(self.loc, self.scale).log_prob(value)
        return jnp.where((value <= 0) | (value >= 1), beyond, within)


class RoundedNormal(dist.Distribution):
    """The distribution of N(loc, scale**2) after rounding to the nearest of 0, step, 2 step, ... and 1."""

    arg_constraints = {  # noqa: RUF012
        "loc": dist.constraints.real,
        "scale": dist.constraints.positive,
        "step": dist.constraints.positive,
    }
    support = dist.constraints.unit_interval

    def __init__(self, loc: Any, scale: Any, step: Any, *, validate_args: bool | None = None) -> None:
        self.loc, self.scale, self.step = promote_shapes(loc, scale, step)
        shape = jnp.broadcast_shapes(jnp.shape(loc), jnp.shape(scale), jnp.shape(step))
        super().__init__(shape, validate_args=validate_args)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        latent = self.loc + self.scale * jax.random.normal(key, self.shape(sample_shape))
        return grades.nearest(latent, self.step, jnp)

    @validate_sample
    def log_prob(self, value: Any) -> Array:
        """Return log(Φ(b) - Φ(a)) for the grade's cuts, computed in the lower tail to keep precision."""
        cuts = grades.cuts(value, self.step, jnp)
        a, b = ((jnp.clip(cut, -FAR, FAR) - self.loc) / self.scale for cut in cuts)
        a, b = jnp.where(a + b > 0, -b, a), jnp.where(a + b > 0, -a, b)
        below_a, below_b = log_ndtr(jnp.maximum(a, jnp.minimum(b, 0.0) - NEGLIGIBLE)), log_ndtr(b)
        return below_b + jnp.log(-jnp.expm1(below_a - below_b))


def pass_fail(margin: Any) -> dist.Distribution:
    """Return the probit distribution, which gives 1 with probability Φ(margin) and otherwise 0."""
    return dist.Bernoulli(logits=log_ndtr(margin) - log_ndtr(-margin))
