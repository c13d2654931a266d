"""The augmentation for labels from several graders, under any graded likelihood.

Each row of the `rows` layout is an answer, whose score is latent. An answer has one *slot* for each of its
labels. The slot holds the label's own latent score, which is the answer's score minus the grader's severity
plus the grader's noise. `leaves.Augmentation` describes this module's functions.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from stsjax.inference.gibbs import interweaving, proposals, rows, streams
from stsjax.inference.gibbs.bounded import Bounds, RandomDraws
from stsjax.inference.gibbs.compiler import sum_by_lane
from stsjax.inference.gibbs.interweaving import FIXED_INFORMATION, Ancillary, Position
from stsjax.inference.gibbs.messages import Message, Vectors, gather
from stsjax.inference.gibbs.residual import SumsOfSquares, Variance
from stsjax.inference.gibbs.rows import ByRow
from stsjax.model.likelihoods import Graded, Likelihood
from stsjax.model.spec import LogNormal, ModelData, ModelSpec

BySlot = Float[Array, "row slot leaf lane"]


class SlotLayout(NamedTuple):
    """The layout of the answers, the grader of each slot in each block, and the graders' priors.

    The grader of an empty slot is the index one past the last grader.
    """

    rows: rows.RowLayout
    grader: tuple[Int[Any, "row slot leaf"], ...]
    severity: float
    noise: LogNormal


class SlotStats(NamedTuple):
    """The labels of one fit, as the graders' augmentation reads them.

    Attributes:
        bounds: For each block, the bounds of each slot's score. Both bounds of an empty slot are zero.
        by_leaf: The `interweaving.information` in each leaf's labels.
        by_grader: The `interweaving.information` in each grader's labels.
        count: The number of labels.
    """

    bounds: tuple[Bounds, ...]
    by_leaf: Float[Any, "leaf lane"]
    by_grader: Float[Any, "grader lane"]
    count: Float[Any, "1 lane"]


class Latents(NamedTuple):
    """The latent scores of each block's answers and labels, and the graders' variables.

    Those variables are "severity", before its mean is subtracted, and "grader_noise", as a logarithm.
    """

    answers: list[ByRow]
    labels: list[BySlot]
    graders: Position


class Slots(NamedTuple):
    """The severity and the noise precision of each slot's grader. Both are zero for an empty slot."""

    severity: BySlot
    precision: BySlot


def reduce(likelihood: Likelihood, spec: ModelSpec, data: ModelData) -> tuple[SlotLayout, SlotStats]:
    """Arrange the answers in blocks, and put each label's grader and bounds in a slot of its answer."""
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
    return SlotLayout(layout, grader, spec.graders.severity, spec.graders.noise), SlotStats(
        tuple(Bounds(rows.placed(lower, place), rows.placed(upper, place)) for place in places),
        interweaving.information(lower, upper, data.leaf, len(layout.position)),
        interweaving.information(lower, upper, data.grader, count),
        np.full((1, 1), float(len(data.label))),
    )


def init(key: streams.Key, layout: SlotLayout, stats: SlotStats) -> Latents:
    """Draw the graders' starting values, and start each answer at the score of its first label."""
    severity_key, noise_key = streams.split(key)
    labels, shape = [bounds.start() for bounds in stats.bounds], stats.by_grader.shape
    graders = {
        "severity": layout.severity * streams.normal(severity_key, shape),
        "grader_noise": proposals.init(noise_key, layout.noise, shape),
    }
    return Latents([part[:, 0] for part in labels], labels, graders)


def message(layout: SlotLayout, stats: SlotStats, latent: Latents, variance: Variance) -> Message:
    """Return the likelihood of each leaf's weights, with the answers' scores as Gaussian observations."""
    return rows.message(layout.rows, latent.answers, variance)


def update(
    key: streams.Key, layout: SlotLayout, stats: SlotStats, latent: Latents, variance: Variance, w: Vectors
) -> tuple[Latents, SumsOfSquares]:
    """For each answer, update its labels' scores with its own score integrated out, and then draw that."""
    means, slots, answers, labels = rows.means(layout.rows, w), _slots(layout, latent.graders), [], []
    for number, block_key in enumerate(streams.split(key, len(means))):
        label_key, answer_key = streams.split(block_key)
        block, old = layout.rows.blocks[number], latent.answers[number]
        draws = RandomDraws.draw(label_key, latent.labels[number].shape)
        by_slot = latent.labels[number], slots[number], stats.bounds[number], draws
        inputs = by_slot, streams.normal(answer_key, old.shape)
        new_answers, new_labels = rows.scan(block, variance, means[number], old, _draw_answer, inputs)
        answers.append(new_answers)
        labels.append(new_labels)
    return latent._replace(answers=answers, labels=labels), rows.squares(layout.rows, answers, means)


def ancillary(
    layout: SlotLayout, stats: SlotStats, latent: Latents, variance: Variance, w: Vectors
) -> Ancillary:
    """Parametrise all latent scores so that they follow the parameters on which they depend.

    The graders' severities and noises are updated only in the interweaving step that uses this.
    """

    def blocks(variance: Variance, means: list[ByRow], graders: Position) -> list[_BlockModel]:
        variances = interweaving.score_variances(layout.rows, variance)
        return list(map(_BlockModel, stats.bounds, _slots(layout, graders), means, variances))

    def move(variance: Variance, w: Vectors, position: Position) -> tuple[Float[Array, " lane"], Latents]:
        means, graders = rows.means(layout.rows, w), {name: position[name] for name in latent.graders}
        by_block = map(_BlockModel.from_ancillary, blocks(variance, means, graders), fixed, latent.labels)
        answers, labels, densities = zip(*by_block, strict=True)
        priors = proposals.log_prior(layout.noise, graders["grader_noise"])
        priors -= 0.5 * (graders["severity"] / layout.severity) ** 2
        density = rows.log_density(layout.rows, answers, means, variance)
        density += sum(map(sum_by_lane, (*densities, priors)))
        return density, Latents(list(answers), list(labels), graders)

    start = blocks(variance, rows.means(layout.rows, w), latent.graders)
    fixed = list(map(_BlockModel.to_ancillary, start, latent.answers, latent.labels))
    released = sum(map(sum_by_lane, map(_BlockModel.released_share, start, latent.labels)))
    on_severity = layout.severity**-2 + stats.by_grader / (FIXED_INFORMATION * jnp.exp(2 * layout.noise.loc))
    variables = {
        "grader_noise": (latent.graders["grader_noise"], layout.noise.scale**-2 + stats.by_grader),
        "severity": (latent.graders["severity"], on_severity),
    }
    return Ancillary(move, variables, layout.rows, stats.by_leaf, 1 - released / stats.count.sum(axis=0))


def site_values(latent: Latents) -> list[Array]:
    """Return the values of the sites `severity` and `grader_noise`."""
    return _severity_and_noise(latent.graders)


class _BlockModel(NamedTuple):
    """An approximate model of one block, in which each answer's score is N(mean, variance).

    An answer's ancillary coordinate is its score, standardised under this model given its labels' scores.
    """

    bounds: Bounds
    slots: Slots
    mean: ByRow
    variance: Float[Array, "leaf lane"]

    def to_ancillary(self, answers: ByRow, labels: BySlot) -> tuple[ByRow, BySlot]:
        """Return the ancillary coordinates of the answers' scores and of the labels' scores."""
        centre, precision = self._answers(labels)
        return (answers - centre) * jnp.sqrt(precision), self.bounds.to_ancillary(labels, *self._labels())

    def released_share(self, labels: BySlot) -> BySlot:
        return self.bounds.released_share(labels, self._labels()[1])

    def from_ancillary(self, ancillary: tuple[ByRow, BySlot], labels: BySlot) -> tuple[ByRow, BySlot, ByRow]:
        """Invert `to_ancillary`, and return the answers' scores, the labels' scores and a log density.

        For each answer, that density is the log Jacobian plus the log density of its labels' scores.
        """
        labels, jacobians = self.bounds.from_ancillary(ancillary[1], labels, *self._labels())
        centre, precision = self._answers(labels)
        answers, (severity, own) = centre + ancillary[0] * lax.rsqrt(precision), self.slots
        deviance = own * (labels + severity - answers[:, None]) ** 2 - jnp.log(_or_one(own))
        jacobian = jnp.where(own[:, 0] > 0, -0.5 * jnp.log(precision), 0.0)
        return answers, labels, jacobian + jnp.sum(jacobians - 0.5 * deviance, axis=1)

    def _labels(self) -> tuple[BySlot, BySlot]:
        """Return the marginal mean and standard deviation of each label's score."""
        deviation = jnp.sqrt(self.variance + 1 / _or_one(self.slots.precision))
        return self.mean[:, None] - self.slots.severity, deviation

    def _answers(self, labels: BySlot) -> tuple[ByRow, ByRow]:
        """Return the mean and the precision of each answer's score, given its labels' scores."""
        severity, own = self.slots
        precision = 1 / self.variance + own.sum(axis=1)
        return (self.mean / self.variance + jnp.sum(own * (labels + severity), axis=1)) / precision, precision


def _draw_answer(score: Array, centre: Array, variance: Array, row: tuple) -> tuple[Array, Array]:
    """Update one answer's labels and then draw its score, as the `draw` function of `rows.scan`.

    The answer's conditional Gaussian is held as its `precision` and as `shift`, the precision times the mean.
    """
    by_slot, normal = row
    labels, (severity, own), *_ = by_slot
    precision = 1 / variance + own.sum(axis=0)

    def move(shift: Array, slot: tuple[Array, Slots, Bounds, RandomDraws]) -> tuple[Array, Array]:
        label, (severity, own), bounds, draws = slot
        others = (shift - own * (label + severity)) / (precision - own)
        new = bounds.step(label, others - severity, 1 / (precision - own) + 1 / _or_one(own), draws)
        return shift + own * (new - label), new

    shift, labels = lax.scan(move, centre / variance + jnp.sum(own * (labels + severity), axis=0), by_slot)
    return jnp.where(own[0] > 0, shift / precision + normal * lax.rsqrt(precision), 0.0), labels


def _severity_and_noise(graders: Position) -> list[Array]:
    return [graders["severity"] - graders["severity"].mean(axis=0), jnp.exp(graders["grader_noise"])]


def _slots(layout: SlotLayout, graders: Position) -> list[Slots]:
    severity, noise = _severity_and_noise(graders)
    table = jnp.pad(jnp.stack([severity, noise**-2]), [(0, 0), (0, 1), (0, 0)])
    return [Slots(*gather(table, index.ravel()).reshape(2, *index.shape, -1)) for index in layout.grader]


def _or_one(precision: Array) -> Array:
    return jnp.where(precision > 0, precision, 1.0)
