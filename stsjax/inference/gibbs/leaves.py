"""The part of a sweep that depends on the labels: the augmentations, the noise and the amplitude.

An augmentation introduces latent variables given which a likelihood is Gaussian in the weights (Tanner and
Wong 1987). Each likelihood names its entry of `AUGMENTATIONS` in `Likelihood.augmentation`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from stsjax.errors import InputError
from stsjax.inference.gibbs import gaussian, graders, latent, logistic, residual, streams
from stsjax.inference.gibbs.compiler import add
from stsjax.inference.gibbs.interweaving import Ancillary
from stsjax.inference.gibbs.messages import Message, Vectors
from stsjax.inference.gibbs.residual import ResidualTuning, SumsOfSquares, Variance
from stsjax.model.likelihoods import Likelihood
from stsjax.model.spec import ModelData, ModelSpec, by_likelihood

# This holds each augmentation's statistics, under the name of the site that its likelihood observes.
SufficientStats = dict[str, Any]


@jax.tree_util.register_static
@dataclass(frozen=True)
class Augmentation:
    """The functions by which the Gibbs sampler handles one kind of likelihood.

    Their arguments `layout`, `stats` and `latent` may be any pytrees. The arrays of `stats` and `latent`
    must end in the lane axis.

    Attributes:
        reduce: Maps (likelihood, spec, the likelihood's rows) to the layout and the stats of one lane.
        init: Maps (key, layout, stats) to the starting values of the latent variables.
        message: Maps (layout, stats, latent, variance) to the Gaussian likelihood of each leaf's weights.
        update: Maps (key, layout, stats, latent, variance, the leaves' weights) to new latent variables,
            and to the residuals' sums of squares if the likelihood has noise.
        ancillary: Maps the arguments of `update`, less the key, to the parametrisation that `interweaving`
            needs. At most one augmentation in a model may have this function.
        site_values: Maps the latent variables to the values of the posterior's sites among them.
        reads_rows: Whether each sweep reads the rows, rather than only their sufficient statistics.
    """

    reduce: Callable[[Likelihood, ModelSpec, ModelData], tuple[Any, Any]]
    init: Callable[[streams.Key, Any, Any], Any]
    message: Callable[[Any, Any, Any, Variance], Message]
    update: Callable[[streams.Key, Any, Any, Any, Variance, Vectors], tuple[Any, SumsOfSquares | None]]
    ancillary: Callable[[Any, Any, Any, Variance, Vectors], Ancillary] | None = None
    site_values: Callable[[Any], list[Array]] = lambda latent: []
    reads_rows: bool = True


AUGMENTATIONS = {
    "conjugate": Augmentation(
        gaussian.reduce, gaussian.init, gaussian.message, gaussian.update, reads_rows=False
    ),
    "polya_gamma": Augmentation(logistic.reduce, logistic.init, logistic.message, logistic.update),
    "latent_score": Augmentation(latent.reduce, latent.init, latent.message, latent.update, latent.ancillary),
    "graders": Augmentation(
        graders.reduce, graders.init, graders.message, graders.update, graders.ancillary, graders.site_values
    ),
}


class LeafLayout(NamedTuple):
    """The layout of the noise and the amplitude and, by site, each likelihood's augmentation and layout."""

    residual: residual.ResidualLayout
    augmentations: dict[str, Augmentation]
    layouts: dict[str, Any]

    @property
    def latent_site(self) -> str:
        """The site whose labels have latent scores, or "" if there is none."""
        return next((site for site, each in self.augmentations.items() if each.ancillary), "")


class LeafState(NamedTuple):
    """The noise and the amplitude and, by site, each augmentation's latent variables."""

    residual: residual.ResidualState
    latent: dict[str, Any]


def reduce(spec: ModelSpec, data: ModelData) -> tuple[LeafLayout, SufficientStats]:
    """Reduce each likelihood's rows to the arrays that its augmentation reads."""
    augmentations, layouts, stats = {}, {}, {}
    for likelihood, index in by_likelihood(spec, data):
        site, augmentation = likelihood.site, _augmentation(likelihood, spec)
        # A likelihood without rows is skipped, unless the noise needs its residuals or the tree its message.
        if len(index) or likelihood.unit_scale or spec.residual is None:
            augmentations[site] = augmentation
            layouts[site], stats[site] = augmentation.reduce(likelihood, spec, data.take(index))
    return LeafLayout(residual.reduce(spec.residual), augmentations, layouts), stats


def init(key: streams.Key, layout: LeafLayout, stats: SufficientStats) -> LeafState:
    """Draw starting values for the noise, the amplitude and the latent variables."""
    keys, variables = streams.split(key, len(layout.residual.priors) + len(stats)), {}
    for site, augmentation in layout.augmentations.items():
        variables[site] = augmentation.init(keys.pop(), layout.layouts[site], stats[site])
    return LeafState(residual.init(keys, layout.residual), variables)


def message(state: LeafState, layout: LeafLayout, stats: SufficientStats) -> Message:
    """Return the Gaussian likelihood of each leaf's weights, given the latent variables and variances."""
    return add(
        augmentation.message(*_arguments(site, state, layout, stats))
        for site, augmentation in layout.augmentations.items()
    )


def update(
    key: streams.Key,
    state: LeafState,
    tuning: ResidualTuning,
    layout: LeafLayout,
    stats: SufficientStats,
    w: Vectors,
) -> LeafState:
    """Given the leaves' weights `w`, update the latent variables, and then the noise and the amplitude."""
    # The residual's keys come at fixed positions, so they do not depend on the number of likelihoods.
    first_key, *keys = streams.split(key, len(stats) + residual.KEY_COUNT)
    latent_keys, residual_keys = [first_key, *keys[residual.KEY_COUNT :]], keys[: residual.KEY_COUNT]
    variables, parts = {}, []
    for latent_key, (site, augmentation) in zip(latent_keys, layout.augmentations.items(), strict=True):
        variables[site], squares = augmentation.update(latent_key, *_arguments(site, state, layout, stats), w)
        if squares is not None:
            parts.append(squares)
    if not parts:
        return LeafState(state.residual, variables)
    squares = jax.tree.map(lambda *bands: jnp.concatenate(bands), *parts)
    has_scores = bool(layout.latent_site)
    new = residual.update(residual_keys, state.residual, tuning, layout.residual, squares, has_scores)
    return LeafState(new, variables)


def ancillary(state: LeafState, layout: LeafLayout, stats: SufficientStats, w: Vectors) -> Ancillary:
    """Return the ancillary parametrisation of the latent scores at the leaves' weights `w`."""
    [(site, build)] = [(at, each.ancillary) for at, each in layout.augmentations.items() if each.ancillary]
    return build(*_arguments(site, state, layout, stats), w)


def site_values(state: LeafState, layout: LeafLayout) -> list[Array]:
    """Return the values of the sites that follow the weights and the scales in `ModelSpec.sites`."""
    values = residual.site_values(layout.residual, state.residual)
    for site, augmentation in layout.augmentations.items():
        values += augmentation.site_values(state.latent[site])
    return values


def _arguments(
    site: str, state: LeafState, layout: LeafLayout, stats: SufficientStats
) -> tuple[Any, Any, Any, Variance]:
    """Return the arguments (layout, stats, latent, variance) for the functions of a site's augmentation."""
    variance = partial(residual.band_variance, layout.residual, state.residual.logs)
    return layout.layouts[site], stats[site], state.latent[site], variance


def _augmentation(likelihood: Likelihood, spec: ModelSpec) -> Augmentation:
    """Look up the augmentation that a likelihood names. Graded labels from several graders have their own."""
    name = likelihood.augmentation
    if spec.graders is not None and likelihood.unit_scale:
        name = "graders" if name in ("conjugate", "latent_score") else None
    if name not in AUGMENTATIONS:
        raise InputError(
            f"The sampler 'gibbs' has no step for the likelihood {likelihood.name!r}. Use the sampler 'nuts'."
        )
    return AUGMENTATIONS[name]
