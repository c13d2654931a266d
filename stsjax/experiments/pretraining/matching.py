"""This module summarises a task's labelled domains as a prior for new domains, by moment matching."""

from collections.abc import Sequence

import jax
import numpy as np
import polars as pl
from jaxtyping import Bool, Float

from stsjax.config import AUTO, Settings
from stsjax.data.label_range import LabelRange
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import build_design, choose_likelihood
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import SamplingJob, sample
from stsjax.model.likelihoods import Bernoulli, Censored, Gaussian
from stsjax.model.prior import PretrainedPrior

# A user's data may differ from the public sets by more than the posterior uncertainty.
EXTRA_LOG_SD = 0.3  # added to the standard deviation of each logarithm, in quadrature
SEED = "lesson"  # Any other seed would move the shipped numbers by their Monte Carlo error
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

    def matched(likelihood: str) -> PretrainedPrior:
        return _matched(
            dataset, settings.changed(likelihood=likelihood), taught_by, sampler or Sampler(), device
        )

    settings = Settings(prior="weak", label_range=label_range)
    pretrained = matched(Gaussian.name if len(dataset.graded()) else AUTO)
    if (chosen := choose_likelihood(dataset, settings).name) != Gaussian.name:
        pretrained["latent"] = matched(Bernoulli.name if chosen == Bernoulli.name else Censored.name)
    return pretrained


def evenly(groups: pl.Series, most: int) -> Bool[np.ndarray, " pair"]:
    """Return a mask that keeps at most `most` rows of each group, at even intervals."""
    group = pl.col(groups.name)
    place, size = pl.int_range(pl.len()).over(group), pl.len().over(group)
    return groups.to_frame().select(place * most % size < most).to_series().to_numpy()


def common_scale(priors: Sequence[PretrainedPrior]) -> tuple[Columns, Columns]:
    """Return the columns' centres and widths over all the priors' data, weighting priors equally."""
    centres, widths = np.array([each["centre"] for each in priors]), [each["width"] for each in priors]
    # A column that was constant has the width 1, so the median is safe from one such prior.
    return centres.mean(axis=0), np.hypot(np.median(widths, axis=0), centres.std(axis=0))


def rescaled(prior: PretrainedPrior, centre: Columns, width: Columns) -> PretrainedPrior:
    """Return the equivalent prior for columns that are standardised by these centres and widths."""
    change = np.diag(np.append(1.0, width / prior["width"]))
    change[0, 1:] = (centre - prior["centre"]) / prior["width"]
    result = prior.copy()
    result["centre"], result["width"] = centre.tolist(), width.tolist()
    result["mean"] = (change @ prior["mean"]).tolist()
    result["covariance"] = (change @ prior["covariance"] @ change.T).tolist()
    return result


def mixed(log_normals: Sequence[list], weights: np.ndarray) -> list:
    """Return the log-normal whose logarithm has the same mean and variance as that of this mixture."""
    locs, log_sds = np.moveaxis(np.array(log_normals), 1, 0)
    loc = weights @ locs
    return [loc.tolist(), np.sqrt(weights @ (log_sds**2 + (locs - loc) ** 2)).tolist()]


def _matched(
    dataset: Dataset, settings: Settings, taught_by: Sequence[str], sampler: Sampler, device: jax.Device
) -> PretrainedPrior:
    design = build_design(dataset, settings)
    [own] = design.tasks.values()
    [(_, posterior)] = sample([SamplingJob(design.spec, design.data, (SEED,))], sampler, device)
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
