"""This module passes Gaussian messages up and down the tree of weights.

A node's vector holds its weights followed by the graders' severities. The severities are drawn once, above
the roots, and every node inherits them unchanged.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from stsjax.model.spec import ModelSpec

Vectors = Float[np.ndarray, "case node size"]
Matrices = Float[np.ndarray, "case node size size"]


class Message(NamedTuple):
    """A message is the factor exp(shift'w - w' precision w / 2) on each node's vector."""

    precision: Matrices
    shift: Vectors


class Nodes(NamedTuple):
    """This holds the posterior of one level. Given its parent, a node's mean is gain @ (parent + pull)."""

    variance: Vectors  # of the prior around the parent
    incoming: Message  # from the labels and the anchors at and below each node
    gain: Matrices
    mean: Vectors
    covariance: Matrices


def solve(spec: ModelSpec, scales: Sequence[Vectors], leaves: Message, graders: Message) -> list[Nodes]:
    """Return the posterior of the node above the roots, and then that of each level.

    Args:
        spec: The model.
        scales: For each level, the scales of its groups.
        leaves: What each leaf's labels say of its vector.
        graders: What all labels say of the severities alone.
    """
    features, size = spec.features.size, leaves.shift.shape[-1]
    message, upward = leaves, []
    for depth, level in reversed(list(enumerate(spec.levels))):
        if level.anchor is not None:
            anchor = np.pad(level.anchor[..., :-1], ((0, 0), (0, 0), (0, size - features)))
            shift = np.matvec(anchor.mT, level.anchor[..., -1])
            message = Message(message.precision + anchor.mT @ anchor, message.shift + shift)
        variance = np.pad(scales[depth][:, level.group] ** 2, ((0, 0), (0, 0), (0, size - features)))
        gain = np.linalg.inv(np.eye(size) + variance[..., None] * message.precision)
        upward.append((variance, message, gain))
        parents = summing(level.parent, spec.levels[depth - 1].nodes.size if depth else 1)
        message = Message(
            total(parents, message.precision @ gain), total(parents, np.matvec(gain.mT, message.shift))
        )

    prior, count = np.zeros((size, size)), size - features
    if spec.graders:
        prior[features:, features:] = spec.graders.severity**2 * (np.eye(count) - 1 / count)
    message.precision[..., features:, features:] += graders.precision
    message.shift[..., features:] += graders.shift
    gain = np.linalg.inv(np.eye(size) + prior @ message.precision)
    found = [Nodes(np.diag(prior), message, gain, np.matvec(gain @ prior, message.shift), gain @ prior)]
    for level, (variance, message, gain) in zip(spec.levels, reversed(upward), strict=True):
        mean = np.matvec(gain, found[-1].mean[:, level.parent] + variance * message.shift)
        covariance = gain @ found[-1].covariance[:, level.parent] @ gain.mT + gain * variance[..., None, :]
        found.append(Nodes(variance, message, gain, mean, covariance))
    return found


def scale_derivatives(spec: ModelSpec, posterior: Sequence[Nodes]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the gradient of the log evidence in each level's log scales, and its Fisher information.

    Both are averaged over the cases. The information is given between the scales of one group.
    """
    found, own = [], slice(spec.features.size)
    for level, above, nodes in zip(spec.levels, posterior, posterior[1:], strict=False):
        outgoing, scale = nodes.incoming.precision @ nodes.gain, np.sqrt(nodes.variance)
        slope = np.matvec(nodes.gain.mT, nodes.incoming.shift) - np.matvec(
            outgoing, above.mean[:, level.parent]
        )
        marginal = outgoing - outgoing @ above.covariance[:, level.parent] @ outgoing
        explained = (scale[..., None] * marginal * scale[..., None, :])[..., own, own]
        gradient = (scale * slope)[..., own] ** 2 - np.linalg.diagonal(explained)
        groups = summing(level.group, level.groups.size)
        found.append((total(groups, gradient).mean(axis=0), 2 * total(groups, explained**2).mean(axis=0)))
    return found


def draw(
    spec: ModelSpec, posterior: Sequence[Nodes], count: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Draw the weights and the severities `count` times in each case. The axes start with (case, draw)."""
    top, features = posterior[0], spec.features.size
    values, vectors = np.linalg.eigh(top.covariance)
    normals = rng.standard_normal((*top.mean.shape, count))
    drawn = top.mean[..., None] + (vectors * np.sqrt(values.clip(0))[..., None, :]) @ normals
    found = {"severity": drawn[:, 0, features:].mT} if spec.graders else {}
    for level, nodes in zip(spec.levels, posterior[1:], strict=True):
        drawn = nodes.gain @ (drawn[:, level.parent] + (nodes.variance * nodes.incoming.shift)[..., None])
        scale, precision = np.sqrt(nodes.variance[..., :features, None]), nodes.incoming.precision
        factor = np.linalg.cholesky(
            np.eye(features) + scale * precision[..., :features, :features] * scale.mT
        )
        drawn[..., :features, :] += (
            scale * np.linalg.inv(factor).mT @ rng.standard_normal((*scale.shape[:-1], count))
        )
        found[f"w_{level.nodes.name}"] = np.moveaxis(drawn[..., :features, :], -1, 1)
    return found


def summing(group: Int[np.ndarray, " member"], groups: int) -> sparse.csr_array:
    """Return the matrix that sums the members of each group."""
    return sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))), shape=(groups, len(group)))


def total(
    groups: sparse.csr_array, values: Float[np.ndarray, "case member ..."]
) -> Float[np.ndarray, "case group ..."]:
    """Sum the values of each group's members, with a matrix from `summing`."""
    members = np.moveaxis(values, 1, 0)
    summed = groups @ members.reshape(len(members), math.prod(members.shape[1:]))
    return np.moveaxis(summed.reshape(len(summed), *members.shape[1:]), 0, 1)
