"""Conversion of the priors and axes of a `ModelSpec` to NumPyro distributions and plates."""

import numpy as np
import numpyro
import numpyro.distributions as dist

from stsjax.model.spec import LogNormal, Plate, Uniform


def distribution(prior: Uniform | LogNormal) -> dist.Distribution:
    """Return the NumPyro distribution of a standard deviation's prior.

    NumPyro's Gibbs kernels refuse an array as the bound of a support, so equal bounds become a single float.
    """
    if isinstance(prior, LogNormal):
        return dist.LogNormal(*prior)
    equal = isinstance(prior.high, np.ndarray) and not np.ptp(prior.high)
    return dist.Uniform(0.0, float(prior.high.flat[0]) if equal else prior.high)


class Floor(dist.transforms.AffineTransform):
    """An upward shift of a positive value. Its bound stays a float, as NumPyro's Gibbs kernels need."""

    @property
    def codomain(self) -> dist.constraints.Constraint:
        return dist.constraints.greater_than(self.loc)


def plate(axis: Plate, dim: int) -> numpyro.plate:
    """Return the NumPyro plate for one axis of a site that has two axes."""
    return numpyro.plate(axis.name, axis.size, dim=dim)


def each(axis: Plate) -> numpyro.plate:
    """Return the NumPyro plate for a site that has a single axis.

    Its name differs from that of `plate`, because NumPyro's guides allow only one `dim` for each name.
    """
    return numpyro.plate(f"each {axis.name}", axis.size, dim=-1)
