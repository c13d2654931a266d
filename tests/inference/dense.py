"""The slow and obvious judge: given its standard deviations, the model is one dense Gaussian."""

from typing import NamedTuple

import numpy as np


class Gaussian(NamedTuple):
    """latent ~ N(0, prior), and observed ~ N(design @ latent, diag(noise**2))."""

    index: dict  # where each site's values lie in the latent vector
    prior: np.ndarray
    design: np.ndarray
    noise: np.ndarray
    observed: np.ndarray  # the labels, then the anchors
    constant: float = 0.0  # what the anchors' factors lack of being densities

    @property
    def covariance(self):
        return self.design @ self.prior @ self.design.T + np.diag(self.noise**2)

    def log_marginal(self):
        return log_normal(self.observed, self.covariance) + self.constant

    def posterior(self):
        """The mean and covariance of the latent vector."""
        gain = np.linalg.solve(self.covariance, self.design @ self.prior).T
        return gain @ self.observed, self.prior - gain @ self.design @ self.prior

    def weights(self):
        """The mean and covariance of all weights, level after level."""
        size = sum(index.size for name, index in self.index.items() if name != "smooth")
        mean, covariance = self.posterior()
        return mean[:size], covariance[:size, :size]

    def observe(self, name, value):
        """The same model with one site's values among the observations, free of noise."""
        return self._replace(
            design=np.vstack([self.design, np.eye(len(self.prior))[self.index[name].ravel()]]),
            noise=np.append(self.noise, np.zeros(value.size)),
            observed=np.append(self.observed, value),
        )


def gaussian(spec, rows, values):
    """The model of graded rows, with the scales, the noise and the amplitude at `values`."""
    shapes = {f"w_{level.nodes.name}": (level.nodes.size, spec.features.size) for level in spec.levels}
    if spec.residual.amplitude:
        shapes["smooth"] = (spec.levels[-1].nodes.size, rows.basis.shape[1])
    index, size = {}, 0
    for name, shape in shapes.items():
        index[name] = size + np.arange(np.prod(shape)).reshape(shape)
        size += index[name].size

    unit = np.eye(size)
    root, above, anchors, targets = unit.copy(), np.zeros((1, 1, size)), [], []  # latent = root @ N(0, I)
    for level in spec.levels:
        at, scale = index[f"w_{level.nodes.name}"], values[f"scale_{level.nodes.name}"][level.group]
        root[at] = above = above[level.parent] + scale[..., None] * unit[at]
        if level.anchor is not None:
            anchors += list((level.anchor[..., :-1] @ unit[at]).reshape(-1, size))
            targets += list(level.anchor[..., -1].ravel())

    group = spec.residual.group[rows.leaf]
    design = np.einsum("pf,pfs->ps", rows.features, unit[at[rows.leaf]])
    if spec.residual.amplitude:
        smooth = unit[index["smooth"][rows.leaf]]
        design += np.einsum("p,pb,pbs->ps", values["amplitude"][group], rows.basis, smooth)
    return Gaussian(
        index,
        root @ root.T,
        np.vstack([design, *anchors]),
        np.append(values["noise"][group], np.ones(len(targets))),
        np.append(rows.label, targets),
        0.5 * len(targets) * np.log(2 * np.pi),
    )


def log_normal(x, covariance):
    return -0.5 * (x @ np.linalg.solve(covariance, x) + np.linalg.slogdet(2 * np.pi * covariance)[1])
