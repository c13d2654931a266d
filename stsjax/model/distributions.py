"""The NumPyro distributions of labels with a latent score, and NumPyro's forms of a spec's parts."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import log_ndtr
from jaxtyping import Array
from numpyro.distributions.util import promote_shapes, validate_sample

from stsjax.model import grades
from stsjax.model.spec import LogNormal, Plate, Uniform

FAR = 1e6  # stands for an open end, since an infinite one has no gradient
NEGLIGIBLE = 40.0  # standard deviations: a bound this much further out than the other one changes nothing


class CensoredNormal(dist.Distribution):
    """N(loc, scale**2), clipped to [0, 1]. At either end `log_prob` is a mass, and between them a density."""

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
        return jnp.where(
            (value <= 0) | (value >= 1), beyond, dist.Normal(self.loc, self.scale).log_prob(value)
        )


class RoundedNormal(dist.Distribution):
    """N(loc, scale**2), rounded to the nearest of the grades 0, step, 2 step, ... and 1."""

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
        """log(Φ(b) - Φ(a)), mirrored where needed into the lower tail, which keeps its digits."""
        a, b = (
            (jnp.clip(cut, -FAR, FAR) - self.loc) / self.scale for cut in grades.cuts(value, self.step, jnp)
        )
        a, b = jnp.where(a + b > 0, -b, a), jnp.where(a + b > 0, -a, b)
        below_a, below_b = log_ndtr(jnp.maximum(a, jnp.minimum(b, 0.0) - NEGLIGIBLE)), log_ndtr(b)
        return below_b + jnp.log(-jnp.expm1(below_a - below_b))


def pass_fail(margin: Any) -> dist.Distribution:
    """1 with probability Φ(margin), and else 0."""
    return dist.Bernoulli(logits=log_ndtr(margin) - log_ndtr(-margin))


def distribution(prior: Uniform | LogNormal) -> dist.Distribution:
    """NumPyro's Gibbs kernels refuse an array as a support's bound, so equal bounds become one float."""
    if isinstance(prior, LogNormal):
        return dist.LogNormal(*prior)
    equal = isinstance(prior.high, np.ndarray) and not np.ptp(prior.high)
    return dist.Uniform(0.0, float(prior.high.flat[0]) if equal else prior.high)


class Floor(dist.transforms.AffineTransform):
    """Shifts a positive value up. The bound stays a float, for the reason that `distribution` gives."""

    @property
    def codomain(self) -> dist.constraints.Constraint:
        return dist.constraints.greater_than(self.loc)


def plate(axis: Plate, dim: int) -> numpyro.plate:
    return numpyro.plate(axis.name, axis.size, dim=dim)


def each(axis: Plate) -> numpyro.plate:
    """For a site with one axis. Its name differs from that of `plate`, since guides need one `dim` a name."""
    return numpyro.plate(f"each {axis.name}", axis.size, dim=-1)
