"""The draws of one fit, and their form for ArviZ."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import log_expit

from stsjax.inference.diagnostics import Diagnostics
from stsjax.model.spec import ModelData, ModelSpec

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True)
class Posterior:
    spec: ModelSpec
    draws: dict[str, np.ndarray]  # chain, draw, then the axes in `spec.sites`
    # Of the weights. The fast kernel averages their conditional means, which stay steady where a weight
    # that no label informs wanders over a wide prior.
    means: dict[str, np.ndarray]
    diagnostics: Diagnostics
    diverging: np.ndarray | None = None

    def flat(self, name: str) -> np.ndarray:
        """A variable's draws, with the chains end to end."""
        return self.draws[name].reshape(-1, *self.draws[name].shape[2:])

    def to_tree(self, rows: ModelData | None = None) -> "xarray.DataTree":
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
        if rows is not None:
            pairs = {"pair": np.arange(len(rows.label))}
            values = self.log_likelihood(rows).reshape(chains, draws, -1)
            groups["log_likelihood"] = xarray.Dataset({"label": ([*axes, "pair"], values)}, axes | pairs)
            groups["observed_data"] = xarray.Dataset({"label": ("pair", rows.label)}, pairs)
        return xarray.DataTree.from_dict(groups)

    def to_arviz(self, rows: ModelData | None = None) -> Any:
        """`to_tree`, as the type that the installed ArviZ takes."""
        tree = self.to_tree(rows)
        if not version("arviz").startswith("0."):
            return tree
        import arviz

        groups: dict[str, Any] = {str(name): node.to_dataset() for name, node in tree.items()}
        return arviz.InferenceData(**groups)

    def log_likelihood(self, rows: ModelData) -> np.ndarray:
        """log p(label | draw, the other labels) for each draw and row, which is what leave-one-out needs.

        The other labels matter only through the smooth term, which is integrated out.
        """
        w = self.flat(f"w_{self.spec.levels[-1].nodes.name}")
        result = np.empty((len(w), len(rows.label)))
        for leaf in np.unique(rows.leaf):
            binary, graded = (rows.leaf == leaf) & rows.binary, (rows.leaf == leaf) & ~rows.binary
            result[:, binary] = log_expit(
                (2 * rows.label[binary] - 1) * (w[:, leaf] @ rows.features[binary].T)
            )
            if self.spec.residual is None or not graded.any():
                continue
            group = self.spec.residual.group[leaf]
            noise = self.flat("noise")[:, group, None] ** 2
            miss = rows.label[graded] - w[:, leaf] @ rows.features[graded].T
            slope, precision = miss / noise, 1 / noise
            if self.spec.residual.amplitude is not None and rows.basis is not None:
                directions, singular, _ = np.linalg.svd(rows.basis[graded], full_matrices=False)
                relief = 1 / noise - 1 / (noise + (self.flat("amplitude")[:, group, None] * singular) ** 2)
                slope -= (relief * (miss @ directions)) @ directions.T
                precision = precision - relief @ directions.T**2
            result[:, graded] = 0.5 * (np.log(precision / (2 * np.pi)) - slope**2 / precision)
        return result
