"""This module iterates the sites and the scales until they agree, and then draws from the approximation."""

import math

import numpy as np

from stsjax import progress
from stsjax.errors import InputError
from stsjax.inference.diagnostics import Diagnostics
from stsjax.inference.ep import tree
from stsjax.inference.ep.leaves import Labels, Leaves
from stsjax.inference.ep.scales import Deviations, Gaussians, Scoring
from stsjax.inference.posterior import Posterior
from stsjax.inference.propagation import EPSites, damped, matched_sites
from stsjax.model.likelihoods import Graded, Logistic
from stsjax.model.spec import LogNormal, ModelData, ModelSpec, by_likelihood

# The first stage finds the mode of the scales. The second averages the derivatives over their uncertainty,
# which is Gaussian variational inference. Each stops at its tolerance, in standard deviations, or its limit.
MODE_TOLERANCE, MODE_ROUNDS = 0.05, 60
TOLERANCE, ROUNDS = 0.1, 12
# The second stage has as many cases as the budget of `cost` allows.
MIN_CASES, MAX_CASES, BUDGET = 4, 16, 4e8
MAX_DOMAINS = 1500  # Their noises and amplitudes share one dense matrix.
DRAWN_CASES = 80  # The draws hold this many different values of the weights' scales.


def obstacle(spec: ModelSpec) -> str | None:
    """Return the reason why the approximation cannot serve a model, or None if it can."""
    if not all(isinstance(level.prior, LogNormal) for level in spec.levels):
        return "needs log-normal priors on the scales, and the paper's are uniform"
    if not all(each.augmentation and isinstance(each, Graded | Logistic) for each in spec.likelihoods):
        return "takes only the logistic likelihood, and those of a latent Gaussian score"
    if spec.residual and spec.residual.groups.size > MAX_DOMAINS:
        return f"takes at most {MAX_DOMAINS:,} domains"
    return None


def approximate(
    spec: ModelSpec, data: ModelData, chains: int, draws: int, seed: np.random.SeedSequence
) -> Posterior:
    """Return independent draws from the approximate posterior, arranged as chains for ArviZ."""
    if reason := obstacle(spec):
        raise InputError(f"The sampler 'ep' {reason}. Use the sampler 'gibbs' or 'nuts'.")
    fit = _Approximation(spec, data, seed)
    cases = int(np.clip(2 ** np.floor(np.log2(BUDGET / max(fit.labels.cost, 1))), MIN_CASES, MAX_CASES))
    with progress.bar("Fitting", None, unit=" rounds", leave=False) as bar:
        for count, tolerance, rounds in ((1, MODE_TOLERANCE, MODE_ROUNDS), (cases, TOLERANCE, ROUNDS)):
            for _ in range(rounds):
                change = fit.improve(count)
                bar.update()
                if change < tolerance:
                    break
    drawn, means = fit.draw(cases, math.ceil(chains * draws / DRAWN_CASES))
    order = fit.rng.permutation(len(drawn[next(iter(drawn))]))[: chains * draws].reshape(chains, draws)
    return Posterior(
        spec, {name: drawn[name][order] for name in spec.sites}, means, Diagnostics(last_change=change)
    )


class _Approximation:
    """This class holds the sites of each case and the Gaussian over the log scales, which improve in turn."""

    def __init__(self, spec: ModelSpec, data: ModelData, seed: np.random.SeedSequence) -> None:
        self.spec, self.data = spec, data
        self.labels, self.deviations = Labels(spec, data), Deviations(spec)
        priors = [Gaussians.of(level.prior) for level in spec.levels if isinstance(level.prior, LogNormal)]
        self.scales = [Scoring(prior) for prior in (*priors, self.deviations.prior)]
        *self.seeds, own = seed.spawn(len(self.scales) + 1)
        self.rng = np.random.default_rng(own)
        # The sites are of the latent scores, so their variances leave out the noise, and hold for any.
        middle = np.where(self.labels.is_graded, 0.5, 0.0)[None]
        self.sites = self._matched(
            np.zeros_like(middle), middle, np.where(self.labels.is_graded, 0.25, 4.0)[None]
        )

    def improve(self, cases: int) -> float:
        """Update the sites and the scales once, and return the largest change in standard deviations."""
        *levels, logs = (
            each.posterior.cases(cases, seed) for each, seed in zip(self.scales, self.seeds, strict=True)
        )
        leaves, sites, noise = self._leaves(logs)
        posterior = tree.solve(self.spec, [np.exp(each) for each in levels], leaves.message, leaves.graders)
        found = leaves.cavities(posterior[0], posterior[-1])

        mean, variance = sites.held_out(found.slope, found.precision)
        sites, change = damped(sites, self._matched(noise, mean, variance), noise, mean, variance)
        self.sites = EPSites(sites.value, np.maximum(sites.variance - noise**2, 0.0))
        derivatives = [
            *((gradient, each, each) for gradient, each in tree.scale_derivatives(self.spec, posterior)),
            self.deviations.derivatives(logs, self.labels, found),
        ]
        return max(change, *(each.step(*own) for each, own in zip(self.scales, derivatives, strict=True)))

    def draw(self, cases: int, count: int) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Return `count` draws of every variable in each of `DRAWN_CASES`, and the weights' exact means.

        The leaves are the dear part, so several settings of the weights' scales share each of their cases.
        """
        logs, shared = self.scales[-1].posterior.cases(cases, self.seeds[-1]), np.arange(DRAWN_CASES) % cases
        leaves = self._leaves(logs)[0]
        scales = [
            np.exp(each.posterior.cases(DRAWN_CASES, seed))
            for each, seed in zip(self.scales[:-1], self.seeds, strict=False)
        ]
        messages = (
            tree.Message(precision[shared], shift[shared])
            for precision, shift in (leaves.message, leaves.graders)
        )
        posterior = tree.solve(self.spec, scales, *messages)
        names = [level.nodes.name for level in self.spec.levels]
        by_case = self.deviations.values(logs[shared]) | {
            f"scale_{n}": s for n, s in zip(names, scales, strict=True)
        }
        drawn = {name: value.repeat(count, axis=0) for name, value in by_case.items()}
        for name, value in tree.draw(self.spec, posterior, count, self.rng).items():
            drawn[name] = value.reshape(-1, *value.shape[2:])
        means = (nodes.mean[..., : self.spec.features.size].mean(axis=0) for nodes in posterior[1:])
        return drawn, {f"w_{name}": mean for name, mean in zip(names, means, strict=True)}

    def _leaves(self, logs: np.ndarray) -> tuple[Leaves, EPSites, np.ndarray]:
        """Build the leaves' Gaussian model at these log standard deviations.

        Also return the EP sites with the noise variance added, and each label's noise.
        """
        values, labels = self.deviations.values(logs), self.labels
        by_leaf, amplitude = (
            self.deviations.by_leaf(values, name, len(logs)) for name in ("noise", "amplitude")
        )
        if self.spec.graders:
            noise, answer_noise = values["grader_noise"] @ labels.grader.T, by_leaf
        else:
            noise, answer_noise = by_leaf[:, labels.leaf] * labels.is_graded, np.zeros_like(by_leaf)
        sites = EPSites(np.broadcast_to(self.sites.value, noise.shape), self.sites.variance + noise**2)
        return Leaves(labels, sites, answer_noise, amplitude), sites, noise

    def _matched(self, noise: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> EPSites:
        """Match each label's site to this distribution of its score, under its own likelihood."""
        found = EPSites(*np.empty((2, *mean.shape)))
        for likelihood, rows in by_likelihood(self.spec, self.data):
            own = likelihood.with_step(None if self.data.step is None else self.data.step[rows])
            parts = (each[:, rows] for each in (noise, mean, variance))
            found.value[:, rows], found.variance[:, rows] = matched_sites(own, self.data.label[rows], *parts)
        return found
