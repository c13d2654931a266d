"""The Gibbs half of the likelihoods whose labels bound a latent score: censored, ordinal and pass/fail."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from stsjax.inference.gibbs import interweaving, rows, streams
from stsjax.inference.gibbs.bounded import Bounds, Chances
from stsjax.inference.gibbs.hamiltonian import Position
from stsjax.inference.gibbs.interweaving import Coordinates
from stsjax.inference.gibbs.messages import Message, Vectors
from stsjax.inference.gibbs.products import by_lane, repeated
from stsjax.inference.gibbs.residual import Squares, Variance
from stsjax.inference.gibbs.rows import ByRow, Layout
from stsjax.model.likelihoods import Graded, Likelihood
from stsjax.model.spec import ModelData, ModelSpec

LEAPFROGS = 12
Scores = list[ByRow]  # of each block


class Stats(NamedTuple):
    bounds: tuple[Bounds, ...]  # of each block: row, leaf, lane. Padding rows are held at zero.
    information: Float[Any, "leaf lane"]


def reduce(likelihood: Likelihood, spec: ModelSpec, data: ModelData) -> tuple[Layout, Stats]:
    assert isinstance(likelihood, Graded)
    layout, places = rows.reduce(spec, data)
    lower, upper = likelihood.with_step(data.step).bounds(data.label)
    bounds = tuple(Bounds(rows.placed(lower, place), rows.placed(upper, place)) for place in places)
    information = interweaving.information(lower, upper, data.leaf, len(layout.position))
    return layout, Stats(bounds, information)


def init(key: streams.Key, layout: Layout, stats: Stats) -> Scores:
    return [bounds.start() for bounds in stats.bounds]


def message(layout: Layout, stats: Stats, latent: Scores, variance: Variance) -> Message:
    return rows.message(layout, latent, variance)


def update(
    key: streams.Key, layout: Layout, stats: Stats, latent: Scores, variance: Variance, w: Vectors
) -> tuple[Scores, Squares]:
    """Move each latent score within its bounds, given the weights and the leaf's other scores."""

    def draw(score: Array, centre: Array, variance: Array, row: tuple[Bounds, Chances]) -> tuple[Array, None]:
        bounds, chances = row
        return bounds.step(score, centre, variance, chances), None

    means, scores = rows.means(layout, w), []
    for number, (block, old) in enumerate(zip(layout.blocks, latent, strict=True)):
        inputs = stats.bounds[number], Chances.draw(streams.fold(key, number), old.shape)
        scores.append(rows.scan(block, variance, means[number], old, draw, inputs)[0])
    return scores, rows.squares(layout, scores, means)


def hold(layout: Layout, stats: Stats, latent: Scores, variance: Variance, w: Vectors) -> Coordinates:
    """For interweaving: the scores that have one bound follow their means and their spreads."""

    def deviations(variance: Variance) -> list[Array]:
        spreads = interweaving.spreads(layout, variance)
        return [repeated(jnp.sqrt(spread), len(z)) for spread, z in zip(spreads, latent, strict=True)]

    def move(variance: Variance, w: Vectors, _: Position) -> tuple[Float[Array, " lane"], Scores]:
        moved = rows.means(layout, w)
        scores, jacobians = zip(
            *map(Bounds.held, stats.bounds, free, latent, moved, deviations(variance)), strict=True
        )
        density = rows.log_density(layout, scores, moved, variance)
        return density + sum(map(by_lane, jacobians)), list(scores)

    means = rows.means(layout, w)
    free = list(map(Bounds.free, stats.bounds, latent, means, deviations(variance)))
    slack = sum(map(by_lane, map(Bounds.slack, stats.bounds, latent, deviations(variance))))
    inertia = 1 - slack / jnp.maximum(layout.size.sum(), 1)
    return Coordinates(move, {}, layout, stats.information, inertia, LEAPFROGS)
