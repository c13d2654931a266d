"""The draws of one fit, and their form for ArviZ."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from stsjax.inference.diagnostics import Diagnostics
from stsjax.model.likelihoods import Draws, Likelihood
from stsjax.model.spec import ModelData, ModelSpec, by_likelihood

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True)
class Posterior:
    spec: ModelSpec
    draws: dict[str, np.ndarray]  # chain, draw, then the axes in `spec.sites`
    # The weights' posterior means. The fast kernel averages their conditional means (Rao-Blackwellisation),
    # which have far less Monte Carlo error than the draws where no label informs a weight.
    means: dict[str, np.ndarray]
    diagnostics: Diagnostics
    diverging: np.ndarray | None = None

    def flat(self, name: str) -> np.ndarray:
        """A variable's draws, with the chains end to end."""
        return self.draws[name].reshape(-1, *self.draws[name].shape[2:])

    def to_tree(self, data: ModelData | None = None) -> "xarray.DataTree":
        """The groups that ArviZ reads. Given the fit's rows, they include the pointwise log likelihood."""
        import xarray

        chains, draws = next(iter(self.draws.values())).shape[:2]
        axes = {"chain": np.arange(chains), "draw": np.arange(draws)}
        posterior = {}
        for name, plates in self.spec.sites.items():
            named = {plate.name: list(plate.labels) for plate in plates if plate.name != "global"}
            values = self.draws[name].reshape(chains, draws, *map(len, named.values()))
            posterior[name] = xarray.DataArray(values, axes | named, [*axes, *named])
        levels = [
            {"name": level.nodes.name, "nodes": level.nodes.labels, "parent": level.parent.tolist()}
            for level in self.spec.levels
        ]
        # ArviZ 1.3's summary mislabels its rows unless every variable has its dimensions in the order in
        # which they first appear. `w_global` comes first and has only `feature`, so that one leads.
        dataset = xarray.Dataset(posterior, attrs={"levels": json.dumps(levels)})
        groups = {"posterior": dataset.transpose("chain", "draw", "feature", ...)}
        if self.diverging is not None:
            groups["sample_stats"] = xarray.Dataset({"diverging": (list(axes), self.diverging)}, axes)
        if data is not None:
            pairs = {"pair": np.arange(len(data.label))}
            values = self.log_likelihood(data).reshape(chains, draws, -1)
            groups["log_likelihood"] = xarray.Dataset({"label": ([*axes, "pair"], values)}, axes | pairs)
            groups["observed_data"] = xarray.Dataset({"label": ("pair", data.label)}, pairs)
        return xarray.DataTree.from_dict(groups)

    def to_arviz(self, data: ModelData | None = None) -> Any:
        """`to_tree`, as the type that the installed ArviZ takes."""
        tree = self.to_tree(data)
        if not version("arviz").startswith("0."):
            return tree
        import arviz

        groups: dict[str, Any] = {str(name): node.to_dataset() for name, node in tree.items()}
        return arviz.InferenceData(**groups)

    def log_likelihood(self, data: ModelData) -> np.ndarray:
        """log p(label | draw, the other labels) for each draw and row, which is what leave-one-out needs.

        The other labels matter only through the text effect, which is integrated out. That is exact for a
        Gaussian likelihood. For another, the other labels enter through its Gaussian approximation.
        """
        chains, draws = next(iter(self.draws.values())).shape[:2]
        result = np.empty((chains * draws, len(data.label)))
        for likelihood, index in by_likelihood(self.spec, data):
            own = data.take(index)
            mean, variance, noise = np.empty((3, len(result), len(index)))
            for leaf in np.unique(own.leaf):
                at = np.flatnonzero(own.leaf == leaf)
                mean[:, at], variance[:, at], noise[:, at] = self._scores(likelihood, leaf, own.take(at))
            result[:, index] = likelihood.log_density(own.label, mean, variance, noise)
        return result

    def _scores(self, likelihood: Likelihood, leaf: int, data: ModelData) -> tuple[Draws, Any, Any]:
        """For one leaf's rows in each draw: the score's mean and variance given the others, and the noise."""
        mean = self.flat(f"w_{self.spec.levels[-1].nodes.name}")[:, leaf] @ data.features.T
        residual = self.spec.residual
        if residual is None or not likelihood.unit_scale:
            return mean, 0.0, 0.0
        noise = self.flat("noise")[:, residual.group[leaf], None].astype(float)
        if residual.amplitude is None or data.basis is None:
            return mean, 0.0, noise
        amplitude = self.flat("amplitude")[:, residual.group[leaf], None].astype(float)
        usual_noise = np.full(len(data.label), noise.mean())
        value, precision = likelihood.approximation(data.label, mean.mean(axis=0), usual_noise)
        weight = np.sqrt(precision) * usual_noise  # gives every row the same noise; 1 if it is Gaussian
        effect, variance = _held_out(weight * (value - mean), weight[:, None] * data.basis, noise, amplitude)
        return mean + effect / weight, variance / weight**2, noise


def _held_out(
    error: Draws, basis: np.ndarray, noise: np.ndarray, amplitude: np.ndarray
) -> tuple[Draws, Draws]:
    """The mean and the variance of the text effect at each row, given the other rows' errors.

    The errors e are N(0, K), with K = noise**2 I + amplitude**2 basis basis'. With P = K^-1, e[i] given the
    others has the mean e[i] - (P e)[i] / P[i, i] and the variance 1 / P[i, i], of which noise**2 is noise.
    """
    directions, singular, _ = np.linalg.svd(basis, full_matrices=False)
    drop = noise**-2 - 1 / (noise**2 + (amplitude * singular) ** 2)  # of the precision, along each direction
    weighted = error / noise**2 - (drop * (error @ directions)) @ directions.T
    diagonal = noise**-2 - drop @ directions.T**2
    return error - weighted / diagonal, np.maximum(1 / diagonal - noise**2, 0.0)
