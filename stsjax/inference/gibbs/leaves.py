"""The labels' side of a sweep: each likelihood's Gibbs half, and the noise and text effect that they share.

A half makes its labels Gaussian in the weights, given latent variables of its own. To put a likelihood on
the fast kernel, write a module with the functions of `Half`, and add it to `HALVES` under the likelihood's
name. If its labels only bound a Gaussian score, add its name to `LATENT` instead.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array

from stsjax.errors import InputError
from stsjax.inference.gibbs import gaussian, graders, latent, logistic, residual, streams
from stsjax.inference.gibbs.interweaving import Coordinates
from stsjax.inference.gibbs.messages import Message, Vectors, add
from stsjax.inference.gibbs.residual import Squares, Variance
from stsjax.model.likelihoods import Likelihood
from stsjax.model.spec import ModelData, ModelSpec, by_likelihood

SufficientStats = dict[str, Any]  # by the half's name: arrays that end in the lane axis


class Half(Protocol):
    """The Gibbs half of a likelihood. Its `layout`, `stats` and `latent` are any trees of arrays."""

    def reduce(self, likelihood: Likelihood, spec: ModelSpec, data: ModelData) -> tuple[Any, Any]:
        """From the likelihood's own rows: the layout that lanes share, and one lane's statistics."""

    def init(self, key: streams.Key, layout: Any, stats: Any) -> Any:
        """The starting values of the latent variables."""

    def message(self, layout: Any, stats: Any, latent: Any, variance: Variance) -> Message:
        """The likelihood of each leaf's weights, given the latent variables, the noise and the amplitude."""

    def update(
        self, key: streams.Key, layout: Any, stats: Any, latent: Any, variance: Variance, w: Vectors
    ) -> tuple[Any, Squares | None]:
        """New latent variables given the leaves' weights and, if the rows have noise, their residuals."""


# A half's place here picks its random numbers, so a new one goes last.
HALVES: dict[str, Half] = {"logistic": logistic, "gaussian": gaussian, "latent": latent, "graders": graders}
LATENT = ("censored", "ordinal", "bernoulli")  # the likelihoods that the half `latent` serves
# The halves that take part in interweaving. A model has at most one of them.
HOLD: dict[str, Callable[..., Coordinates]] = {"latent": latent.hold, "graders": graders.hold}
INIT_STREAM = 100  # beyond the residual's counters


class Layout(NamedTuple):
    residual: residual.Layout
    halves: dict[str, Any]  # by the half's name


class State(NamedTuple):
    residual: residual.State
    latent: dict[str, Any]  # by the half's name


def reduce(spec: ModelSpec, data: ModelData) -> tuple[Layout, SufficientStats]:
    """Let each likelihood's half reduce its own rows."""
    layouts, stats = {}, {}
    for likelihood, index in by_likelihood(spec, data):
        name = _half(likelihood, spec)
        # Without rows a half is wasted work, but the noise's update needs one, and a sweep needs a message.
        if len(index) or likelihood.unit_scale or spec.residual is None:
            layouts[name], stats[name] = HALVES[name].reduce(likelihood, spec, data.take(index))
    return Layout(residual.reduce(spec.residual), layouts), stats


def init(key: streams.Key, layout: Layout, stats: SufficientStats) -> State:
    stream = streams.fold(key, INIT_STREAM)
    variables = {name: HALVES[name].init(stream, layout.halves[name], own) for name, own in stats.items()}
    return State(residual.init(key, layout.residual), variables)


def message(layout: Layout, stats: SufficientStats, state: State) -> Message:
    """What the labels say of each leaf's weights."""
    variance = partial(residual.band_variance, layout.residual, state.residual.logs)
    return add(
        HALVES[name].message(layout.halves[name], own, state.latent[name], variance)
        for name, own in stats.items()
    )


def update(
    key: streams.Key, layout: Layout, stats: SufficientStats, state: State, w: Vectors, rate: Array
) -> State:
    """Given the leaves' weights, update each half's latent variables, and then the noise and amplitude."""
    variance = partial(residual.band_variance, layout.residual, state.residual.logs)
    variables, parts = {}, []
    for name, own in stats.items():
        stream = streams.fold(key, -list(HALVES).index(name))  # the positive counters are the residual's
        variables[name], squares = HALVES[name].update(
            stream, layout.halves[name], own, state.latent[name], variance, w
        )
        if squares is not None:
            parts.append(squares)
    if not parts:
        return State(state.residual, variables)
    squares = jax.tree.map(lambda *bands: jnp.concatenate(bands), *parts)
    shared = residual.update(key, layout.residual, state.residual, squares, rate, bool(stats.keys() & HOLD))
    return State(shared, variables)


def hold(layout: Layout, stats: SufficientStats, state: State, w: Vectors) -> tuple[str, Coordinates]:
    """The half that takes part in interweaving, and its coordinates given the leaves' weights."""
    [name] = stats.keys() & HOLD.keys()
    variance = partial(residual.band_variance, layout.residual, state.residual.logs)
    return name, HOLD[name](layout.halves[name], stats[name], state.latent[name], variance, w)


def site_values(layout: Layout, state: State) -> list[Array]:
    """The state's variables, in the order of `ModelSpec.sites`."""
    values = residual.site_values(layout.residual, state.residual)
    return (
        values + graders.site_values(state.latent["graders"].graders) if "graders" in state.latent else values
    )


def _half(likelihood: Likelihood, spec: ModelSpec) -> str:
    name = likelihood.name
    if spec.graders is not None and name in ("gaussian", *LATENT):
        return "graders"
    if name in LATENT:
        return "latent"
    if name in HALVES and (spec.graders is None or not likelihood.unit_scale):
        return name
    raise InputError(
        f"The sampler 'gibbs' has no step for the likelihood {likelihood.name!r}. Use the sampler 'nuts'."
    )
