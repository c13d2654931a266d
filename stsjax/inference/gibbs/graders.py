"""The Gibbs half of the graders' model, under any graded likelihood.

A row of `rows` is an answer here, and its score is latent. An answer has a slot for each of its labels, which
holds that label's own latent score: the answer's, less the grader's severity, plus the grader's noise.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from stsjax.inference.gibbs import interweaving, rows, streams, trials
from stsjax.inference.gibbs.bounded import Bounds, Chances
from stsjax.inference.gibbs.hamiltonian import Position
from stsjax.inference.gibbs.interweaving import Coordinates
from stsjax.inference.gibbs.messages import Message, Vectors, gather
from stsjax.inference.gibbs.products import by_lane
from stsjax.inference.gibbs.residual import Squares, Variance
from stsjax.inference.gibbs.rows import ByRow
from stsjax.model.likelihoods import Graded, Likelihood
from stsjax.model.spec import LogNormal, ModelData, ModelSpec

LEAPFROGS = 12  # all the graders' variables move by this update alone, and along ridges
BySlot = Float[Array, "row slot leaf lane"]


class Layout(NamedTuple):
    rows: rows.Layout
    grader: tuple[Int[Any, "row slot leaf"], ...]  # of each block. An empty slot has one past the last.
    severity: float
    noise: LogNormal


class Stats(NamedTuple):
    bounds: tuple[Bounds, ...]  # of each block: row, slot, leaf, lane. Empty slots are held at zero.
    information: Float[Any, "leaf lane"]
    by_grader: Float[Any, "grader lane"]  # the same, of each grader's labels
    labels: Float[Any, "1 lane"]  # how many there are


class State(NamedTuple):
    answers: list[ByRow]  # of each block
    labels: list[BySlot]
    graders: Position  # "severity" before its mean is taken off, and "grader_noise" in logs


class Slots(NamedTuple):
    """The grader of each slot. Both are zero where it is empty."""

    severity: BySlot
    precision: BySlot


def reduce(likelihood: Likelihood, spec: ModelSpec, data: ModelData) -> tuple[Layout, Stats]:
    assert isinstance(likelihood, Graded) and spec.graders is not None
    assert data.answer is not None and data.grader is not None
    order, count = np.argsort(data.answer, kind="stable"), spec.graders.names.size
    _, first, sizes = np.unique(data.answer[order], return_index=True, return_counts=True)
    slots = np.arange(sizes.max())
    labels = np.where(slots < sizes[:, None], order.take(first[:, None] + slots, mode="clip"), -1)
    layout, places = rows.reduce(spec, data.take(order[first]))
    places = [np.vstack([labels, np.full(len(slots), -1)])[place].swapaxes(1, 2) for place in places]
    lower, upper = likelihood.with_step(data.step).bounds(data.label)
    grader = tuple(np.append(data.grader, count)[place] for place in places)
    return Layout(layout, grader, spec.graders.severity, spec.graders.noise), Stats(
        tuple(Bounds(rows.placed(lower, place), rows.placed(upper, place)) for place in places),
        interweaving.information(lower, upper, data.leaf, len(layout.position)),
        interweaving.information(lower, upper, data.grader, count),
        np.full((1, 1), float(len(data.label))),
    )


def init(key: streams.Key, layout: Layout, stats: Stats) -> State:
    labels, shape = [bounds.start() for bounds in stats.bounds], stats.by_grader.shape
    graders = {
        "severity": layout.severity * streams.normal(streams.fold(key, 0), shape),
        "grader_noise": trials.init(streams.fold(key, 1), layout.noise, shape).log,
    }
    return State([part[:, 0] for part in labels], labels, graders)


def message(layout: Layout, stats: Stats, latent: State, variance: Variance) -> Message:
    return rows.message(layout.rows, latent.answers, variance)


def update(
    key: streams.Key, layout: Layout, stats: Stats, latent: State, variance: Variance, w: Vectors
) -> tuple[State, Squares]:
    """Answer by answer: move its labels' latent scores with its own integrated out, and then draw that."""
    means, slots, answers, labels = rows.means(layout.rows, w), _slots(layout, latent.graders), [], []
    for number, (block, old) in enumerate(zip(layout.rows.blocks, latent.answers, strict=True)):
        chances = Chances.draw(streams.fold(key, 2 * number), latent.labels[number].shape)
        normals = streams.normal(streams.fold(key, 2 * number + 1), old.shape)
        inputs = (latent.labels[number], slots[number], stats.bounds[number], chances), normals
        new = rows.scan(block, variance, means[number], old, _draw_answer, inputs)
        answers.append(new[0])
        labels.append(new[1])
    return latent._replace(answers=answers, labels=labels), rows.squares(layout.rows, answers, means)


def hold(layout: Layout, stats: Stats, latent: State, variance: Variance, w: Vectors) -> Coordinates:
    """For interweaving, which is the graders' only update: all latent scores follow what they depend on."""

    def frames(variance: Variance, means: list[ByRow], graders: Position) -> list[_Frame]:
        spreads = interweaving.spreads(layout.rows, variance)
        return list(map(_Frame, stats.bounds, _slots(layout, graders), means, spreads))

    def move(variance: Variance, w: Vectors, position: Position) -> tuple[Float[Array, " lane"], State]:
        moved, graders = (
            rows.means(layout.rows, w),
            {name: position[name] for name in latent.graders},
        )
        answers, labels, densities = zip(
            *map(_Frame.held, frames(variance, moved, graders), free, latent.labels), strict=True
        )
        priors = trials.log_prior(layout.noise, graders["grader_noise"])
        priors -= 0.5 * (graders["severity"] / layout.severity) ** 2
        density = rows.log_density(layout.rows, answers, moved, variance)
        return density + sum(map(by_lane, (*densities, priors))), State(list(answers), list(labels), graders)

    means = rows.means(layout.rows, w)
    start = frames(variance, means, latent.graders)
    free = list(map(_Frame.free, start, latent.answers, latent.labels))
    inertia = 1 - sum(map(by_lane, map(_Frame.slack, start, latent.labels))) / stats.labels.sum(axis=0)
    information = {
        "grader_noise": layout.noise.scale**-2 + stats.by_grader,
        "severity": layout.severity**-2
        + stats.by_grader / (interweaving.FIXED_INFORMATION * jnp.exp(2 * layout.noise.loc)),
    }
    others = {name: (latent.graders[name], own) for name, own in information.items()}
    return Coordinates(move, others, layout.rows, stats.information, inertia, LEAPFROGS)


def site_values(graders: Position) -> list[Array]:
    """`severity` and `grader_noise`."""
    return [graders["severity"] - graders["severity"].mean(axis=0), jnp.exp(graders["grader_noise"])]


class _Frame(NamedTuple):
    """A block's coordinates for interweaving, in which each answer's score is about N(mean, spread).

    Its free coordinate is its standardised place in the Gaussian that this and its labels' scores give it.
    """

    bounds: Bounds
    slots: Slots
    mean: ByRow
    spread: Float[Array, "leaf lane"]

    def free(self, answers: ByRow, labels: BySlot) -> tuple[ByRow, BySlot]:
        centre, precision = self._answers(labels)
        return (answers - centre) * jnp.sqrt(precision), self.bounds.free(labels, *self._labels())

    def slack(self, labels: BySlot) -> BySlot:
        return self.bounds.slack(labels, self._labels()[1])

    def held(self, free: tuple[ByRow, BySlot], labels: BySlot) -> tuple[ByRow, BySlot, ByRow]:
        """The inverse of `free`, and each answer's log Jacobian plus its labels' scores' log density."""
        labels, jacobians = self.bounds.held(free[1], labels, *self._labels())
        centre, precision = self._answers(labels)
        answers, (severity, own) = centre + free[0] * lax.rsqrt(precision), self.slots
        deviance = own * (labels + severity - answers[:, None]) ** 2 - jnp.log(_or_one(own))
        jacobian = jnp.where(own[:, 0] > 0, -0.5 * jnp.log(precision), 0.0)
        return answers, labels, jacobian + jnp.sum(jacobians - 0.5 * deviance, axis=1)

    def _labels(self) -> tuple[BySlot, BySlot]:
        return self.mean[:, None] - self.slots.severity, jnp.sqrt(
            self.spread + 1 / _or_one(self.slots.precision)
        )

    def _answers(self, labels: BySlot) -> tuple[ByRow, ByRow]:
        severity, own = self.slots
        precision = 1 / self.spread + own.sum(axis=1)
        return (self.mean / self.spread + jnp.sum(own * (labels + severity), axis=1)) / precision, precision


def _draw_answer(score: Array, centre: Array, variance: Array, row: tuple) -> tuple[Array, Array]:
    """A `rows.scan` step. The answer's Gaussian is carried as its precision, and its mean times that."""
    by_slot, normal = row
    labels, (severity, own), *_ = by_slot
    precision = 1 / variance + own.sum(axis=0)

    def move(shift: Array, slot: tuple[Array, Slots, Bounds, Chances]) -> tuple[Array, Array]:
        label, (severity, own), bounds, chances = slot
        others = (shift - own * (label + severity)) / (precision - own)
        new = bounds.step(label, others - severity, 1 / (precision - own) + 1 / _or_one(own), chances)
        return shift + own * (new - label), new

    shift, labels = lax.scan(move, centre / variance + jnp.sum(own * (labels + severity), axis=0), by_slot)
    return jnp.where(own[0] > 0, shift / precision + normal * lax.rsqrt(precision), 0.0), labels


def _slots(layout: Layout, graders: Position) -> list[Slots]:
    severity, noise = site_values(graders)
    table = jnp.pad(jnp.stack([severity, noise**-2]), [(0, 0), (0, 1), (0, 0)])
    return [Slots(*gather(table, index.ravel()).reshape(2, *index.shape, -1)) for index in layout.grader]


def _or_one(precision: Array) -> Array:
    return jnp.where(precision > 0, precision, 1.0)
