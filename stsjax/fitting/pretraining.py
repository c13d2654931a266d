"""Sum up a task's labelled domains as a lesson: a prior for domains that are yet to come."""

from collections.abc import Sequence

import jax
import numpy as np

from stsjax.data.label_range import LabelRange
from stsjax.fitting.beliefs import Lesson, Standardizer
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Choices, Design
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import Fit, sample

# What a fit leaves unsure is less than how far a user's data may differ from the public sets.
EXTRA_DOUBT = 0.3  # added to the standard deviation of each logarithm, in quadrature
# The graded answers come from one lenient course. Most graders may be much like its own, and a few far
# stricter, so the scale of the weight on `beliefs.strictness` has a small median and a long tail.
STRICTNESS = [float(np.log(0.1)), 1.5]


def teach(examples: Dataset, scale: LabelRange, taught_by: Sequence[str], device: jax.Device) -> Lesson:
    """Fit the adaptive model under the weak prior, and match a Gaussian and log-normals to its posterior."""
    design = Design(examples, Choices("adaptive", "weak", scale))
    [task] = design.tasks
    [(_, posterior)] = sample([Fit(design.spec, design.rows, ("lesson",))], Sampler(), device)
    mean, covariance = posterior.means["w_global"][0], np.cov(posterior.flat("w_global")[:, 0].T)
    spread = np.sqrt(sum(posterior.flat(f"scale_{level}")[:, 0] ** 2 for level in design.tree.levels[1:]))
    centre, width = Standardizer.fit(examples.columns, None)
    lesson = Lesson(
        columns=examples.columns.columns,
        centre=centre.tolist(),
        width=width.tolist(),
        mean=mean.tolist(),
        covariance=covariance.tolist(),
        spread=_log_normal(spread),
        noise=_log_normal(posterior.flat("noise_typical")[:, 0]) if task != "asr" else [],
        amplitude=_log_normal(posterior.flat("amplitude_typical")[:, 0]) if task != "asr" else [],
        taught_by=list(taught_by),
    )
    if task == "sas":
        lesson["strictness"] = STRICTNESS
    return lesson


def _log_normal(draws: np.ndarray) -> list:
    return [np.log(draws).mean(axis=0).tolist(), np.hypot(np.log(draws).std(axis=0), EXTRA_DOUBT).tolist()]
