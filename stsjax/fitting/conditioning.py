"""This module takes one more label into a prediction at once, with no new fit.

The scales stay at their fitted values, so the scores are jointly Gaussian, and a label's site changes every
row's mean and variance by one rank-one update. That is assumed density filtering.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float
from scipy.linalg import cholesky, solve_triangular

from stsjax.fitting.design import TaskDesign
from stsjax.fitting.extra_terms import find_precedents, rule_probabilities
from stsjax.fitting.fit import Fit, at_most
from stsjax.fitting.joint import JointGaussian, JointModel, fitted_sites
from stsjax.fitting.predictive import Predictive
from stsjax.flags import Flag
from stsjax.inference.propagation import matched_sites
from stsjax.model.likelihoods import Score
from stsjax.model.prior import Prior

MAX_LABELS = 1500  # If a fit has more, a random sample of them decides how the rows covary.


@dataclass(frozen=True, eq=False)
class Conditioned:
    """This holds the predictive of one graded task's rows, given a fit's labels and some further ones.

    Attributes:
        predictive: The rows' distribution, as one part. Its score is latent, so its variance has the noise.
        joint: The prior of these rows, followed by the fit's labelled ones.
        explained: A matrix E such that the rows' posterior covariance is their prior one minus E.T @ E.
        prior: The fit's prior.
    """

    predictive: Predictive
    joint: JointModel
    explained: Float[np.ndarray, "label pair"]
    prior: Prior

    @classmethod
    def of(cls, fit: Fit, predictive: Predictive) -> Self:
        """Start from what the fit predicts for these rows."""
        pool, rng = predictive.dataset, np.random.default_rng(fit.settings.seed % 2**32)
        [traits], task = pool.tasks, predictive.parts[0].task
        known = fit.labelled[at_most(fit.labelled.rows_of(traits), MAX_LABELS, rng)]
        joint = JointModel(fit.model_of(traits), pool.unlabelled() + known)
        rows = len(pool) + np.arange(len(known))
        prior = joint.given(slice(None), rows)
        own = JointGaussian(*(part[rows] for part in prior))
        likelihood = task.likelihood.with_step(task.steps(known.max_points))
        sites = fitted_sites(own, likelihood, task.label_range.to_unit(known.label))
        factor = cholesky(own.covariance + np.diag(sites.variance), lower=True)
        explained = solve_triangular(factor, prior.covariance[: len(pool)].T, lower=True)

        (mean, variance), ends = np.empty((2, len(pool))), np.empty((len(pool), 2))
        for at, _, score in predictive.parts:
            mean[at], variance[at], ends[at] = score.mean, score.deviation**2, score.ends
        latent = Predictive.of(pool, task, Score(mean, variance, np.zeros(1), ends=ends))
        return cls(replace(latent, model_flags=predictive.model_flags), joint, explained, fit.prior)

    @property
    def task(self) -> TaskDesign:
        return self.predictive.parts[0].task

    def given(self, row: int, label: float) -> Self:
        """Condition on one row's label, which is on the model's label range."""
        pool, score, at = self.predictive.dataset, self.predictive.parts[0].score, np.array([row])
        labelled, count = replace(pool[at], label=np.array([label])), len(pool)
        if labelled.is_blank.all():
            return self
        prior = self.joint.given(slice(None), at)
        covariance = prior.covariance[:count, 0] - self.explained[:, row] @ self.explained
        noise = prior.noise[:count]
        likelihood = self.task.likelihood.with_step(self.task.steps(labelled.max_points))
        unit = self.task.label_range.to_unit(labelled.label)
        site = matched_sites(likelihood, unit, noise[at], score.mean[at], covariance[at])
        deviation = np.sqrt(covariance[at] + site.variance)
        explained = covariance / deviation

        overruled = rule_probabilities(pool, self.prior, find_precedents(labelled, self.task.label_range))
        score = score._replace(
            mean=score.mean + explained * (site.value - score.mean[at]) / deviation,
            variance=np.maximum(score.variance - explained**2, noise**2),
            ends=np.minimum(np.asarray(score.ends), overruled),
        )
        leaf, flags = self.joint.nodes[-1][:count], self.predictive.model_flags
        flags = flags and flags.without([Flag.NEW_NODE, Flag.UNGUIDED], leaf == leaf[row])
        predictive = replace(Predictive.of(pool, self.task, score), model_flags=flags)
        return replace(self, predictive=predictive, explained=np.vstack([self.explained, explained]))
