"""This module expands a prior's numbers into arrays over one task's weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from stsjax.model.prior import PretrainedPrior, Prior
from stsjax.model.spec import LogNormal

STRICTNESS, STRICTNESS_OFFSET = "strictness", 1.25
# These columns are derived from the others: see `fitting.judged`.
READERS, VERDICT, HAS_VERDICT = "readers", "verdict", "has_verdict"
TRADE_OFF = 0.8  # The less the verdict is trusted, the more the pretrained score is, with this correlation.
PINNED = 0.01  # the log standard deviation of a scale that is nearly fixed


class TaskPrior(NamedTuple):
    """This holds one task's priors, for standardised features of which the first is the bias."""

    scale: LogNormal  # each feature's standard deviation of the task's weight around zero
    anchor: Float[np.ndarray, "feature feature+1"]  # as in `Level`; zero where nothing is known
    spread: LogNormal  # each feature's total standard deviation of a leaf's weight around the task's
    noise: LogNormal
    amplitude: LogNormal


def task_prior(
    prior: Prior,
    columns: Sequence[str],
    pretrained: PretrainedPrior | None,
    *,
    unit_scale: bool,
    has_children: bool,
    has_labels: bool,
    pass_fail: bool = False,
    has_judge: bool = False,
) -> TaskPrior:
    """Build a task's priors from `prior`, and from `pretrained` for the weights that it covers."""

    def per_weight(bias: Any, weight: Any, log_sd: Any) -> LogNormal:
        return LogNormal(np.log([bias] + [weight] * len(columns)), np.full(size, float(log_sd)))

    size = len(columns) + 1
    if unit_scale:
        bias_scale = prior.bias_scale
        scale = per_weight(bias_scale, prior.weight_scale, prior.scale_log_sd)
        scale.scale[1:] = prior.weight_log_sd
        spread = per_weight(prior.bias_spread, prior.weight_spread, prior.spread_log_sd)
    else:
        bias_scale = prior.logit_bias_scale
        scale = per_weight(bias_scale, prior.logit_weight_scale, prior.scale_log_sd)
        spread = per_weight(prior.logit_bias_spread, prior.logit_weight_spread, prior.spread_log_sd)
    widening = np.log(prior.pass_fail_spread) if pass_fail else 0.0
    spread.loc[:] += widening
    noise = _log_normal(prior.noise, prior.noise_log_sd)
    amplitude = _log_normal(prior.amplitude, prior.amplitude_log_sd)
    anchor = np.zeros((size, size + 1))
    if READERS in columns and prior.readers_scale:
        scale.loc[at := 1 + columns.index(READERS)], scale.scale[at] = (
            np.log(prior.readers_scale),
            prior.scale_log_sd,
        )

    def pin(known: list[int], mean: Any, covariance: np.ndarray) -> None:
        """Give some weights a Gaussian prior, in place of the one around zero."""
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        anchor[np.ix_(known, [*known, size])] = np.column_stack([whiten, whiten @ mean])
        scale.loc[known] = np.log(prior.pretrained_widening * bias_scale)
        scale.scale[known] = prior.pretrained_log_sd

    if has_judge:
        weight = prior.pass_fail_verdict_weight if pass_fail else prior.verdict_weight
        weight = weight if unit_scale else prior.logit_verdict_weight
        means = {VERDICT: weight} | ({READERS: -prior.readers_discount} if READERS in columns else {})
        deviation = prior.verdict_doubt * np.maximum(np.abs(list(means.values())), PINNED)
        correlation = np.array([[1, -TRADE_OFF], [-TRADE_OFF, 1]])[: len(means), : len(means)]
        pin(
            [1 + columns.index(name) for name in means],
            list(means.values()),
            correlation * np.outer(deviation, deviation),
        )
        # The judge's reliability and bias differ between domains as much as a grader's strictness does.
        for name in (VERDICT, HAS_VERDICT):
            spread.loc[1 + columns.index(name)] = spread.loc[0]
        scale.loc[at := 1 + columns.index(HAS_VERDICT)], scale.scale[at] = spread.loc[0], prior.scale_log_sd
    if pretrained is None:
        return TaskPrior(scale, anchor, spread, noise, amplitude)

    known = [0, *(1 + columns.index(name) for name in pretrained["columns"])]
    spread.loc[known], spread.scale[known] = pretrained["spread"]
    spread.loc[known] += widening
    covariance = np.array(pretrained["covariance"])
    if not has_children:  # The task's node is then the user's one domain, so it gets a domain's variance.
        covariance += np.diag(np.exp(2 * spread.loc + 2 * spread.scale**2)[known])
    pin(known, pretrained["mean"], covariance)
    if "strictness" in pretrained:
        loc, log_sd = pretrained["strictness"]
        # Without labels only the scale's mean square matters, and draws from so long a tail would miss it.
        scale.loc[-1], scale.scale[-1] = (loc, log_sd) if has_labels else (loc + log_sd**2, PINNED)
    if unit_scale:
        noise, amplitude = LogNormal(*pretrained["noise"]), LogNormal(*pretrained["amplitude"])
    return TaskPrior(scale, anchor, spread, noise, amplitude)


def strictness(
    standard: Float[np.ndarray, "pair column"], pretrained: PretrainedPrior
) -> Float[np.ndarray, " pair"]:
    """Return the format 1 feature `strictness`: the pretrained course's grade, minus an offset.

    It is negative for every answer, and most of all for poor ones. So a grader with a positive weight on it
    gives lower marks than the pretrained course does, and spreads them further.
    """
    return np.minimum(pretrained["mean"][0] + standard @ pretrained["mean"][1:], 1.0) - STRICTNESS_OFFSET


def _log_normal(median: Any, log_sd: Any) -> LogNormal:
    return LogNormal(np.log(median), float(log_sd))
