"""The Pólya-Gamma augmentation of the logistic likelihood (Polson, Scott and Windle 2013).

Given one Pólya-Gamma variable ω for each row, the likelihood is Gaussian in the weights.
`leaves.Augmentation` describes this module's functions.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from stsjax.inference.gibbs import streams
from stsjax.inference.gibbs.compiler import add, barrier, padded
from stsjax.inference.gibbs.messages import Message, Vectors, cells, collect, gather
from stsjax.inference.gibbs.residual import Variance
from stsjax.model.likelihoods import Likelihood
from stsjax.model.spec import ModelData, ModelSpec, members

BLOCK = 32  # A block holds this many rows.
START = 0.25  # Each ω starts at its mean for a logit of zero.
BlockLeaf = Int[Any, " block"]  # The layout is the leaf to which each block belongs.
Omega = Float[Array, "row block lane"]


class Blocks(NamedTuple):
    """The rows' features in blocks of equal size, and X'(y - 1/2) for each leaf as `shift`.

    Each block belongs to one leaf, and is padded with rows of zeros.
    """

    features: Float[Any, "row feature block lane"]
    shift: Float[Any, "feature leaf lane"]


def reduce(likelihood: Likelihood, spec: ModelSpec, data: ModelData) -> tuple[BlockLeaf, Blocks]:
    """Cut each leaf's rows into blocks, and compute the part of its message that does not depend on ω."""
    by_leaf = members(data.leaf, np.ones(len(data.leaf), bool), padded(spec.levels[-1].nodes.size))
    cuts = [(leaf, ix[at : at + BLOCK]) for leaf, ix in enumerate(by_leaf) for at in range(0, len(ix), BLOCK)]
    block_leaf = np.zeros(padded(max(len(cuts), 1), bits=2), int)
    features = np.zeros((BLOCK, spec.features.size, len(block_leaf), 1))
    for block, (leaf, index) in enumerate(cuts):
        block_leaf[block] = leaf
        features[: len(index), :, block, 0] = data.features[index]
    shift = np.stack([(data.label[index] - 0.5) @ data.features[index] for index in by_leaf], axis=1)
    return block_leaf, Blocks(features, shift[..., None])


def init(key: streams.Key, layout: BlockLeaf, stats: Blocks) -> Omega:
    """Start every ω at the same value."""
    return jnp.full_like(stats.features[:, 0], START)


def message(layout: BlockLeaf, stats: Blocks, latent: Omega, variance: Variance) -> Message:
    """Return the likelihood of each leaf's weights given ω, which is [X' diag(ω) X | X'(y - 1/2)]."""
    x, (features, leaves, lanes) = cells(stats.features), stats.shift.shape
    precision = add((omega * row)[:, None] * row for omega, row in zip(cells(latent), x, strict=True))
    precision = collect(precision.reshape(features, features, -1, lanes), layout, leaves)
    return jnp.concatenate([precision, stats.shift[:, None]], axis=1)


def update(
    key: streams.Key, layout: BlockLeaf, stats: Blocks, latent: Omega, variance: Variance, w: Vectors
) -> tuple[Omega, None]:
    """Update each ω by a step that leaves its conditional distribution, PG(1, logit), invariant."""
    x, by_block = cells(stats.features), barrier(cells(gather(w, layout)))
    logit = add(x[:, j] * by_block[j] for j in range(len(w)))
    omega = polya_gamma_step(streams.per_node(key, len(layout)), cells(latent), logit)
    return omega.reshape(latent.shape), None


def polya_gamma_step(key: streams.Key, omega: Float[Array, "... lane"], logit: Array) -> Array:
    """Update ω by one Metropolis step that leaves PG(1, logit) invariant.

    Let x = 4ω and z = |logit| / 2. The target density is proportional to that of InverseGaussian(1 / z, 1)
    at x, times `density_factor(x)`, which lies in (0, 1] and does not depend on z. The step proposes from
    that inverse Gaussian, and accepts about half the time or more. Rejection sampling would need a loop in
    which every lane waits for the slowest one.
    """
    normal_key, uniform_key = streams.split(key)
    z = jnp.abs(logit) / 2
    half = streams.normal(normal_key, z.shape) ** 2 / 2
    u_root, u_accept = streams.uniform(uniform_key, (2, *z.shape))
    # An inverse Gaussian draw is one of the two roots of a quadratic (Michael, Schucany and Haas 1976).
    # This form of the roots is also valid at z = 0.
    inverse = z + half + jnp.sqrt(half * (half + 2 * z))
    x = jnp.where(u_root * (inverse + z) <= inverse, 1 / inverse, inverse / z**2)
    return jnp.where(u_accept * density_factor(4 * omega) < density_factor(x), x / 4, omega)


def density_factor(x: Array) -> Array:
    """Evaluate the series Σ (-1)**n (2n + 1) exp(-2n(n + 1) / x) to double precision.

    Ten terms are enough up to x = 4. Beyond that, the first term of the dual series is enough.
    """
    near = x < 4
    q = jnp.exp(jnp.where(near, -4 / x, 0.5 / x - jnp.pi**2 * x / 8))
    series = power = term = jnp.ones_like(x)
    for n in range(1, 10):
        power *= q
        term *= -power
        series += (2 * n + 1) * term
    return jnp.where(near, series, q * (jnp.pi * x / 2) * jnp.sqrt(jnp.pi * x / 2))
