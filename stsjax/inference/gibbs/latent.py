"""The augmentation for labels that only bound a latent Gaussian score (Albert and Chib 1993).

It serves the censored, ordinal and pass/fail likelihoods. `leaves.Augmentation` describes its functions.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from stsjax.inference.gibbs import interweaving, rows, streams
from stsjax.inference.gibbs.bounded import Bounds, RandomDraws
from stsjax.inference.gibbs.compiler import repeated, sum_by_lane
from stsjax.inference.gibbs.interweaving import Ancillary, Position
from stsjax.inference.gibbs.messages import Message, Vectors
from stsjax.inference.gibbs.residual import SumsOfSquares, Variance
from stsjax.inference.gibbs.rows import ByRow, RowLayout
from stsjax.model.likelihoods import Graded, Likelihood
from stsjax.model.spec import ModelData, ModelSpec

Scores = list[ByRow]  # This holds the latent scores of each block.


class BoundStats(NamedTuple):
    """The bounds of each block's scores, and each leaf's `interweaving.information`.

    The bounds have the axes (row, leaf, lane). Both bounds of a padding row are zero.
    """

    bounds: tuple[Bounds, ...]
    information: Float[Any, "leaf lane"]


def reduce(likelihood: Likelihood, spec: ModelSpec, data: ModelData) -> tuple[RowLayout, BoundStats]:
    """Arrange the rows in blocks, and convert each label to the bounds of its latent score."""
    assert isinstance(likelihood, Graded)
    layout, places = rows.reduce(spec, data)
    lower, upper = likelihood.with_step(data.step).bounds(data.label)
    bounds = tuple(Bounds(rows.placed(lower, place), rows.placed(upper, place)) for place in places)
    information = interweaving.information(lower, upper, data.leaf, len(layout.position))
    return layout, BoundStats(bounds, information)


def init(key: streams.Key, layout: RowLayout, stats: BoundStats) -> Scores:
    """Start each latent score within its bounds."""
    return [bounds.start() for bounds in stats.bounds]


def message(layout: RowLayout, stats: BoundStats, latent: Scores, variance: Variance) -> Message:
    """Return the likelihood of each leaf's weights, with the latent scores as Gaussian observations."""
    return rows.message(layout, latent, variance)


def update(
    key: streams.Key, layout: RowLayout, stats: BoundStats, latent: Scores, variance: Variance, w: Vectors
) -> tuple[Scores, SumsOfSquares]:
    """Update each latent score within its bounds, given the weights and the leaf's other scores."""

    def draw(score: Array, centre: Array, variance: Array, row: tuple[Bounds, RandomDraws]) -> tuple:
        bounds, draws = row
        return bounds.step(score, centre, variance, draws), None

    means, scores = rows.means(layout, w), []
    for number, block_key in enumerate(streams.split(key, len(latent))):
        block, old = layout.blocks[number], latent[number]
        inputs = stats.bounds[number], RandomDraws.draw(block_key, old.shape)
        scores.append(rows.scan(block, variance, means[number], old, draw, inputs)[0])
    return scores, rows.squares(layout, scores, means)


def ancillary(
    layout: RowLayout, stats: BoundStats, latent: Scores, variance: Variance, w: Vectors
) -> Ancillary:
    """Parametrise the scores that have a single bound so that they follow their means and variances."""

    def deviations(variance: Variance) -> list[Array]:
        by_block = interweaving.score_variances(layout, variance)
        return [repeated(jnp.sqrt(each), len(z)) for each, z in zip(by_block, latent, strict=True)]

    def move(variance: Variance, w: Vectors, _: Position) -> tuple[Float[Array, " lane"], Scores]:
        means = rows.means(layout, w)
        by_block = map(Bounds.from_ancillary, stats.bounds, fixed, latent, means, deviations(variance))
        scores, jacobians = zip(*by_block, strict=True)
        density = rows.log_density(layout, scores, means, variance)
        return density + sum(map(sum_by_lane, jacobians)), list(scores)

    fixed = list(map(Bounds.to_ancillary, stats.bounds, latent, rows.means(layout, w), deviations(variance)))
    released = sum(map(sum_by_lane, map(Bounds.released_share, stats.bounds, latent, deviations(variance))))
    return Ancillary(move, {}, layout, stats.information, 1 - released / jnp.maximum(layout.size.sum(), 1))
