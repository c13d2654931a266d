"""Sum up a task's labelled domains as a prior for domains that are yet to come."""

from collections.abc import Sequence
from dataclasses import replace

import jax
import numpy as np

from stsjax.data.label_range import LabelRange
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import ModelConfig, build_design, choose_likelihood
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import Fit, sample
from stsjax.model.likelihoods import Censored, Gaussian
from stsjax.model.prior import PretrainedPrior, Prior

# A user's data may differ from the public sets by more than the fit leaves unsure.
EXTRA_LOG_SD = 0.3  # added to the standard deviation of each logarithm, in quadrature
# The graded answers come from one lenient course. Most graders may be much like its own, and a few far
# stricter, so the scale of the weight on `task_prior.strictness` has a small median and a long tail.
STRICTNESS = [float(np.log(0.1)), 1.5]
SEED = "lesson"  # any other would move the shipped numbers by their Monte Carlo error


def fit_prior(
    dataset: Dataset, label_range: LabelRange, taught_by: Sequence[str], device: jax.Device
) -> PretrainedPrior:
    """Fit the adaptive model under the weak prior, and match a Gaussian and log-normals to its posterior.

    Labels that call for a latent score are fitted a second time, as censored ones.
    """
    config = ModelConfig("adaptive", Prior.named("weak"), label_range)
    pretrained = _matched(dataset, replace(config, by_task=True), taught_by, device)
    if choose_likelihood(dataset, config).name != Gaussian.name:
        pretrained["latent"] = _matched(dataset, replace(config, likelihood=Censored.name), taught_by, device)
    return pretrained


def _matched(
    dataset: Dataset, config: ModelConfig, taught_by: Sequence[str], device: jax.Device
) -> PretrainedPrior:
    design = build_design(dataset, config)
    [task], [own] = dataset.tasks, design.tasks.values()
    [(_, posterior)] = sample([Fit(design.spec, design.data, (SEED,))], Sampler(), device)
    spread = np.sqrt(sum(posterior.flat(f"scale_{level}")[:, 0] ** 2 for level in design.tree.levels[1:]))
    noisy = own.likelihood.unit_scale
    pretrained = PretrainedPrior(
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
    if task.has_prompt:
        pretrained["strictness"] = STRICTNESS
    return pretrained


def _log_normal(draws: np.ndarray) -> list:
    logs = np.log(draws)
    return [logs.mean(axis=0).tolist(), np.hypot(logs.std(axis=0), EXTRA_LOG_SD).tolist()]
