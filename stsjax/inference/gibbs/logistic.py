"""The Gibbs half of the logistic likelihood: given a Pólya-Gamma variable ω for each row, it is Gaussian."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from stsjax.inference.gibbs import polya_gamma, streams
from stsjax.inference.gibbs.messages import Message, Vectors, add, cells, collect, gather
from stsjax.inference.gibbs.padding import padded
from stsjax.inference.gibbs.residual import Variance
from stsjax.model.likelihoods import Likelihood
from stsjax.model.spec import ModelData, ModelSpec, members

BLOCK = 32  # rows
START = 0.25  # the mean of ω at a logit of zero
BlockLeaf = Int[Any, " block"]  # the layout: which leaf each block belongs to
Omega = Float[Array, "row block lane"]


class Blocks(NamedTuple):
    """The rows, in blocks of equal size that each belong to one leaf. Padding rows are zero."""

    features: Float[Any, "row feature block lane"]
    shift: Float[Any, "feature leaf lane"]  # X'(y - 1/2)


def reduce(likelihood: Likelihood, spec: ModelSpec, data: ModelData) -> tuple[BlockLeaf, Blocks]:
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
    return jnp.full_like(stats.features[:, 0], START)


def message(layout: BlockLeaf, stats: Blocks, latent: Omega, variance: Variance) -> Message:
    """[X' diag(ω) X | X'(y - 1/2)]."""
    x, (features, leaves, lanes) = cells(stats.features), stats.shift.shape
    precision = add((omega * row)[:, None] * row for omega, row in zip(cells(latent), x, strict=True))
    precision = collect(precision.reshape(features, features, -1, lanes), layout, leaves)
    return jnp.concatenate([precision, stats.shift[:, None]], axis=1)


def update(
    key: streams.Key, layout: BlockLeaf, stats: Blocks, latent: Omega, variance: Variance, w: Vectors
) -> tuple[Omega, None]:
    """Move each ω under its conditional, PG(1, logit)."""
    x, by_block = cells(stats.features), lax.optimization_barrier(cells(gather(w, layout)))
    logit = add(x[:, j] * by_block[j] for j in range(len(w)))
    omega = polya_gamma.refresh(streams.split(key, len(layout)), cells(latent), logit)
    return omega.reshape(latent.shape), None
