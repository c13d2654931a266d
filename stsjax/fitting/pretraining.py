"""Sum up a task's labelled domains as a prior for domains that are yet to come."""

from collections.abc import Sequence
from dataclasses import replace

import jax
import numpy as np
import polars as pl
from jaxtyping import Bool, Float

from stsjax.data.label_range import LabelRange
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import ModelConfig, build_design, choose_likelihood
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import Fit, sample
from stsjax.model.likelihoods import Bernoulli, Censored, Gaussian
from stsjax.model.prior import PretrainedPrior, Prior

# A user's data may differ from the public sets by more than the fit leaves unsure.
EXTRA_LOG_SD = 0.3  # added to the standard deviation of each logarithm, in quadrature
SEED = "lesson"  # any other would move the shipped numbers by their Monte Carlo error
Columns = Float[np.ndarray, " column"]


def fit_prior(
    dataset: Dataset,
    label_range: LabelRange,
    taught_by: Sequence[str],
    device: jax.Device,
    sampler: Sampler | None = None,
) -> PretrainedPrior:
    """Fit the adaptive model under the weak prior, and match a Gaussian and log-normals to its posterior.

    Labels that call for a latent score are fitted a second time: as passes and fails, or else as censored.
    """

    def matched(config: ModelConfig) -> PretrainedPrior:
        return _matched(dataset, config, taught_by, sampler or Sampler(), device)

    config = ModelConfig("adaptive", Prior.named("weak"), label_range)
    pretrained = matched(replace(config, by_task=True))
    if (chosen := choose_likelihood(dataset, config).name) != Gaussian.name:
        latent = Bernoulli.name if chosen == Bernoulli.name else Censored.name
        pretrained["latent"] = matched(replace(config, likelihood=latent))
    return pretrained


def evenly(groups: pl.Series, most: int) -> Bool[np.ndarray, " pair"]:
    """A mask with at most this many rows of each group, at even intervals."""
    group = pl.col(groups.name)
    place, size = pl.int_range(pl.len()).over(group), pl.len().over(group)
    return groups.to_frame().select(place * most % size < most).to_series().to_numpy()


def common_scale(priors: Sequence[PretrainedPrior]) -> tuple[Columns, Columns]:
    """The centres and widths of the columns over all the priors' data, with an equal say for each prior."""
    centres, widths = np.array([each["centre"] for each in priors]), [each["width"] for each in priors]
    # A column that was constant has the width 1, so the median is safe from one such prior.
    return centres.mean(axis=0), np.hypot(np.median(widths, axis=0), centres.std(axis=0))


def rescaled(prior: PretrainedPrior, centre: Columns, width: Columns) -> PretrainedPrior:
    """The prior that gives the same scores, for columns that are standardised by these centres and widths."""
    change = np.diag(np.append(1.0, width / prior["width"]))
    change[0, 1:] = (centre - prior["centre"]) / prior["width"]
    result = prior.copy()
    result["centre"], result["width"] = centre.tolist(), width.tolist()
    result["mean"] = (change @ prior["mean"]).tolist()
    result["covariance"] = (change @ prior["covariance"] @ change.T).tolist()
    return result


def mixed(log_normals: Sequence[list], weights: np.ndarray) -> list:
    """The log-normal whose logarithm has the mean and the variance of this mixture's."""
    locs, log_sds = np.moveaxis(np.array(log_normals), 1, 0)
    loc = weights @ locs
    return [loc.tolist(), np.sqrt(weights @ (log_sds**2 + (locs - loc) ** 2)).tolist()]


def _matched(
    dataset: Dataset, config: ModelConfig, taught_by: Sequence[str], sampler: Sampler, device: jax.Device
) -> PretrainedPrior:
    design = build_design(dataset, config)
    [own] = design.tasks.values()
    [(_, posterior)] = sample([Fit(design.spec, design.data, (SEED,))], sampler, device)
    spread = np.sqrt(sum(posterior.flat(f"scale_{level}")[:, 0] ** 2 for level in design.tree.levels[1:]))
    noisy = own.likelihood.unit_scale
    return PretrainedPrior(
        columns=dataset.columns.columns,
        centre=own.standardizer.centre.tolist(),
        width=own.standardizer.width.tolist(),
        mean=posterior.means["w_global"][0].tolist(),
        covariance=np.cov(posterior.flat("w_global")[:, 0].T).tolist(),
        spread=_log_normal(spread),
        noise=_log_normal(posterior.flat("noise_typical")[:, 0]) if noisy else [],
        amplitude=_log_normal(posterior.flat("amplitude_typical")[:, 0]) if noisy else [],
        taught_by=list(taught_by),
    )


def _log_normal(draws: np.ndarray) -> list:
    logs = np.log(draws)
    return [logs.mean(axis=0).tolist(), np.hypot(logs.std(axis=0), EXTRA_LOG_SD).tolist()]
