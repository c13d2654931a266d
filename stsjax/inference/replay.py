"""This module runs a NumPyro model function at given draws, and reads its sites.

It serves the built-in function and a user's alike: for predictive draws, log densities and new rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import checkify
from jaxtyping import Array
from numpyro import distributions as dist
from numpyro import handlers

from stsjax.errors import InputError
from stsjax.model.covariates import Covariates, plate_name
from stsjax.model.labels import SCORES
from stsjax.model.spec import ModelData, ModelSpec, Plate

Site = dict[str, Any]  # This is an entry of a NumPyro trace.
Draws = Mapping[str, np.ndarray]  # The first axis of each variable runs over the draws.
HOW_TO_OBSERVE = "End it with `hierarchy` or `sample_labels`, or give one site `obs=data.label`."


class Outline(NamedTuple):
    """The sites of a model function.

    Attributes:
        axes: The axes of each latent and each deterministic site.
        latent: The names of the latent sites.
        is_discrete: Whether any of those is discrete.
        observed: The rows whose labels each observed site holds.
        is_own_likelihood: Whether the function observes the labels itself, without `sample_labels`.
    """

    axes: dict[str, tuple[Plate, ...]]
    latent: list[str]
    is_discrete: bool
    observed: dict[str, np.ndarray]
    is_own_likelihood: bool


@dataclass(frozen=True, eq=False)
class Bound:
    """A model function together with its arguments. Without `covariates` it takes only the first two."""

    function: Callable[..., Any]
    spec: ModelSpec
    data: ModelData
    covariates: Covariates | None = None
    outline: Outline = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "outline", self._outline())

    def __call__(self, labelled: bool = True) -> None:
        more = () if self.covariates is None else (self.covariates,)
        self.function(self.spec, self.data if labelled else self.data.unlabelled(), *more)

    def _outline(self) -> Outline:
        """Find the function's sites, and check that it observes every label as it is."""
        sites: dict[str, Site] = {}

        def observed_values() -> dict[str, Array]:
            sites.update(handlers.trace(handlers.seed(self, 0)).get_trace())
            return {name: site["value"] for name, site in sites.items() if site.get("is_observed")}

        with jax.enable_x64(True):
            values, label = jax.jit(observed_values)(), self.data.label
        observed = {
            name: sites[name]["infer"][SCORES].rows for name in values if SCORES in sites[name]["infer"]
        }
        if is_own := not observed:
            own = (name for name, value in values.items() if np.array_equal(value, label))
            observed = dict.fromkeys(own, np.arange(len(label)))
        if sum(map(len, observed.values())) != len(label):
            raise InputError(f"The model function must observe each row's label once. {HOW_TO_OBSERVE}")
        if any(site["type"] == "param" for site in sites.values()):
            raise InputError("No sampler learns a `numpyro.param`. Give it a prior, with `numpyro.sample`.")
        latent = [name for name, site in sites.items() if site["type"] == "sample" and name not in values]
        kept = [name for name, site in sites.items() if name in latent or site["type"] == "deterministic"]
        is_discrete = any(sites[name]["fn"].support.is_discrete for name in latent)
        return Outline(
            {name: self._axes(sites[name]) for name in kept}, latent, is_discrete, observed, is_own
        )

    def trace(self, key: Array, given: Mapping[str, Array], labelled: bool) -> dict[str, Site]:
        """Run the function once, with the `given` values of its latent sites, and draw all that they omit."""

        def value_of(site: Site) -> Array | None:
            if site["type"] != "sample" or site["name"] not in given:
                return None
            return _extended(site, given[site["name"]])

        model = handlers.substitute(handlers.seed(self, key), substitute_fn=value_of)
        return handlers.trace(model).get_trace(labelled)

    def replay(
        self,
        read: Callable[[dict[str, Site]], Any],
        draws: Draws,
        *,
        labelled: bool,
        seed: int = 0,
        count: int | None = None,
    ) -> Any:
        """Run the function at each draw, or `count` times, and stack the arrays that `read` takes from it."""
        count = count or len(next(iter(draws.values())))
        with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
            # This generator compiles fastest.
            keys = jax.random.split(jax.random.key(abs(seed) % 2**63, impl="rbg"), count)
            run = jax.jit(
                lambda *all_: jax.lax.map(lambda one: read(self.trace(one[0], one[1], labelled)), all_)
            )
            return jax.device_get(run(keys, dict(draws)))

    def checked(self, read: Callable[[dict[str, Site]], Array], given: Draws) -> np.ndarray:
        """Run the function at one draw, and refuse an index beyond an array's end, which JAX would clip."""
        with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
            run = checkify.checkify(lambda key, own: read(self.trace(key, own, True)), checkify.index_checks)
            error, found = jax.jit(run)(jax.random.key(0, impl="rbg"), dict(given))
        if fault := error.get():
            raise InputError(
                f"The model function fails on these rows: {fault.strip()} Take the size of each site from "
                "`spec`, or from `covariates.plate`, and index it by `data.leaf` or `covariates.codes`."
            )
        return np.asarray(found)

    def by_row(self, sites: dict[str, Site], read: Callable[[Site], Array]) -> Array:
        """Put the values that `read` takes from each observed site in the order of the rows."""
        found = jnp.zeros(len(self.data.leaf))
        for name, rows in self.outline.observed.items():
            found = found.at[rows].set(read(sites[name]))
        return found

    def _axes(self, site: Site) -> tuple[Plate, ...]:
        """Name a site's axes after its plates. Those of the tree and of the covariates have labels."""
        name, shape = site["name"], jnp.shape(site["value"])
        if tuple(plate.size for plate in self.spec.sites.get(name, ())) == shape:
            return self.spec.sites.get(name, ())
        tree = {plate.name: plate for plates in self.spec.sites.values() for plate in plates}
        known = tree | {f"each {each}": plate for each, plate in tree.items()}
        for covariate in self.covariates or ():
            axis = self.covariates.axis(covariate)  # type: ignore[union-attr]
            known[plate_name(covariate)] = axis._replace(name=f"{covariate}_") if covariate in tree else axis
        batch = len(site["fn"].batch_shape) if site["type"] == "sample" else len(shape)
        frames = {batch + frame.dim: frame for frame in site.get("cond_indep_stack", ())}
        axes = []
        for at, size in enumerate(shape):
            is_plate = at in frames and frames[at].size == size
            plain = Plate(frames[at].name if is_plate else f"{name}_dim_{at}", tuple(range(size)))
            axes.append(labelled if (labelled := known.get(plain.name, plain)).size == size else plain)
        return tuple(axes)


def log_density(site: Site) -> Array:
    """Return the log density of each entry of a site's value."""
    return site["fn"].log_prob(site["value"])


def _extended(site: Site, known: Array) -> Array:
    """Return a site's value when its plates may have grown: the `known` entries, and then new ones.

    The new entries are drawn from the site's distribution, which is right if its entries are independent.
    """
    base = site["fn"]
    if known.shape == base.shape():
        return known
    while isinstance(base, dist.Independent | dist.ExpandedDistribution | dist.MaskedDistribution):
        base = base.base_dist
    event = known.shape[known.ndim - base.event_dim :]
    if known.ndim != len(site["fn"].shape()) or event != base.event_shape:
        raise InputError(
            f"The site {site['name']!r} has the shape {known.shape} in the fit and {site['fn'].shape()} with "
            "these rows, and its entries depend on each other. Give it independent entries, in a plate."
        )
    fresh = site["fn"].sample(site["kwargs"]["rng_key"])
    return fresh.at[tuple(map(slice, known.shape))].set(known.astype(fresh.dtype))
