"""Conversion of a posterior to the groups of labelled arrays that ArviZ reads."""

import json
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from stsjax.inference.posterior import Posterior
from stsjax.model.spec import Level, ModelData, ModelSpec

if TYPE_CHECKING:
    import xarray

    from stsjax.inference.replay import Bound

DRAWS = ("chain", "draw")
PAIR, LABEL = "pair", "label"  # These name the rows' dimension and the variable that lies along it.


class Groups(NamedTuple):
    """This says which of ArviZ's optional groups are wanted.

    Attributes:
        log_likelihood: Whether to add the group `log_likelihood`.
        predictive: Whether to add `prior`, `prior_predictive`, `posterior_predictive` and `log_likelihood`.
        held_out: Whether the posterior predictive draws each row's text effect without the row's own label.
        log_prior: Whether to add `log_prior` and `log_likelihood`.
    """

    log_likelihood: bool = False
    predictive: bool = False
    held_out: bool = False
    log_prior: bool = False


NO_GROUPS = Groups()


def to_tree(
    posterior: Posterior,
    data: ModelData | None = None,
    names: Mapping[str, Sequence[Any]] | None = None,
    wanted: Groups = NO_GROUPS,
    *,
    rows: np.ndarray | None = None,
    own: "Bound | None" = None,
    seed: int = 0,
    about: Mapping[str, str | int] | None = None,
) -> "xarray.DataTree":
    """Convert a posterior to an xarray tree with ArviZ's groups.

    The tree always has the group `posterior`. It has `sample_stats` if the sampler reports any, and
    `observed_data` if `data` is given.

    Args:
        posterior: The result of any sampler.
        data: The rows that the posterior was fitted on.
        names: Further coordinates along the dimension `pair`. Each row's nodes in the tree are always added.
        wanted: The optional groups.
        rows: Each row's number in its table, which is the coordinate `pair`.
        own: The user's model function, if the posterior is of one.
        seed: The seed of the predictive groups.
        about: The attributes that say which fit this is. The tree and its `posterior` get them.
    """
    import xarray

    shape = next(iter(posterior.draws.values())).shape[:2]
    groups = {"posterior": _variables(posterior, posterior.draws).assign_attrs(about or {})}

    def by_draw(values: Mapping[str, np.ndarray]) -> "xarray.Dataset":
        return xarray.Dataset(
            {name: (DRAWS, each.reshape(shape)) for name, each in values.items()}, _counted(shape)
        )

    if posterior.stats:
        groups["sample_stats"] = by_draw(posterior.stats)
    labels = {} if data is None else {"observed_data": data.label}
    if data is not None and (wanted.log_likelihood or wanted.predictive or wanted.log_prior):
        by_label = _by_label(posterior, data, wanted, own, seed)
        labels |= {group: values.reshape(*shape, -1) for group, values in by_label.items()}
    if data is not None and (wanted.predictive or wanted.log_prior):
        from stsjax.inference import (
            predictive,
            replay,
        )  # These imports are deferred because they load NumPyro.
        from stsjax.model.hierarchy import hierarchy

        model = own or replay.Bound(hierarchy, posterior.spec, data)
        if wanted.predictive:
            sites, label = predictive.prior_predictive(model, seed)
            groups["prior"] = _variables(posterior, {name: value[None] for name, value in sites.items()})
            labels["prior_predictive"] = label[None]
        if wanted.log_prior:
            legal, densities = _legal_names(posterior)[0], predictive.log_prior(model, posterior.flat_draws())
            groups["log_prior"] = by_draw({legal[site]: each for site, each in densities.items()})
    if data is not None:
        named = {**(names or {}), **_nodes(posterior.spec, data)}
        _, axis_names = _legal_names(posterior, named)
        coords: dict[str, Any] = {axis_names[name]: (PAIR, list(each)) for name, each in named.items()}
        coords[PAIR] = np.arange(len(data.leaf)) if rows is None else rows
        for group, values in labels.items():
            axes = _counted(values.shape[:-1])
            groups[group] = xarray.Dataset({LABEL: ([*axes, PAIR], values)}, axes | coords)
    return xarray.DataTree.from_dict({"/": xarray.Dataset(attrs=about), **groups})


def _by_label(
    posterior: Posterior, data: ModelData, wanted: Groups, own: "Bound | None", seed: int
) -> dict[str, np.ndarray]:
    """Return the log likelihood and, if it is wanted, the posterior predictive."""
    if own is None and not wanted.predictive:
        return {"log_likelihood": posterior.log_likelihood(data)}
    from stsjax.inference import predictive

    draws = posterior.flat_draws()
    if own is not None and own.outline.is_own_likelihood:
        found = {"log_likelihood": predictive.log_likelihood(own, draws)}
        return found | (
            {"posterior_predictive": predictive.drawn_labels(own, draws, seed)} if wanted.predictive else {}
        )
    sums = None if own is None else predictive.weighted_sums(own, draws)
    found = {"log_likelihood": posterior.log_likelihood(data, sums)}
    if wanted.predictive:
        found["posterior_predictive"] = predictive.posterior_predictive(
            posterior, data, seed, wanted.held_out, sums
        )
    return found


def for_arviz(tree: "xarray.DataTree") -> Any:
    """Convert the tree to `InferenceData` if the installed ArviZ is older than version 1."""
    if not version("arviz").startswith("0."):
        return tree
    import arviz

    groups: dict[str, Any] = {str(name): node.to_dataset() for name, node in tree.items()}
    return arviz.InferenceData(attrs=dict(tree.attrs), **groups)


def _legal_names(
    posterior: Posterior, coordinates: Iterable[str] = ()
) -> tuple[dict[str, str], dict[str, str]]:
    """Map the names of the variables, and of the axes and `coordinates`, to names that netCDF accepts.

    A user may give a level any name. A slash becomes an underscore, and a name that is already taken gets a
    trailing underscore.
    """
    taken = {*DRAWS, PAIR, LABEL, "", ".", ".."}

    def legal(name: str) -> str:
        name = name.replace("/", "_").replace("\0", "_")
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    variables = {site: legal(site) for site in posterior.sites}
    axes = [plate.name for plates in posterior.sites.values() for plate in plates]
    return variables, {name: legal(name) for name in dict.fromkeys([*axes, *coordinates])}


def _variables(posterior: Posterior, draws: Mapping[str, np.ndarray]) -> "xarray.Dataset":
    """Label the axes of these draws of a posterior's sites. The global level's axis is dropped."""
    import xarray

    variables, (variable_names, axis_names) = {}, _legal_names(posterior)
    for site, plates in posterior.sites.items():
        named = {axis_names[plate.name]: list(plate.labels) for plate in plates if plate.name != "global"}
        axes: dict[str, Any] = _counted(draws[site].shape[:2]) | named
        values = draws[site].reshape(*map(len, axes.values()))
        variables[variable_names[site]] = xarray.DataArray(values, axes, list(axes))
    levels = [
        {
            "name": level.nodes.name,
            "nodes": level.nodes.labels,
            "parent": level.parent.tolist(),
            "weights": variable_names[f"w_{level.nodes.name}"],
        }
        for level in takewhile(lambda level: _has_weights(posterior, level), posterior.spec.levels)
    ]
    # ArviZ 1.3's summary mislabels its rows unless every variable has its dimensions in the order in
    # which they first appear. `w_global` comes first and has only `feature`, so `feature` is put first.
    found = xarray.Dataset(variables, attrs={"levels": json.dumps(levels)})
    return found.transpose(*DRAWS, "feature", ..., missing_dims="ignore")


def _has_weights(posterior: Posterior, level: Level) -> bool:
    """Say whether the posterior has a level's weights. A user's model may have left the level out."""
    name = f"w_{level.nodes.name}"
    return posterior.sites.get(name) == posterior.spec.sites[name]


def _nodes(spec: ModelSpec, data: ModelData) -> dict[str, list[str]]:
    """Return the name of each row's node in each level, and of its grader, as the posterior spells them."""
    found, node = {}, data.leaf
    for level in reversed(spec.levels):
        if level.nodes.name != "global":
            found[level.nodes.name] = [level.nodes.labels[index] for index in node]
        node = level.parent[node]
    if spec.graders is not None and data.grader is not None:
        graded = np.array([each.unit_scale for each in spec.likelihoods])[data.family]
        graders = np.take(spec.graders.names.labels, data.grader)
        found[spec.graders.names.name] = np.where(graded, graders, "").tolist()
    return found


def _counted(shape: Sequence[int]) -> dict[str, Any]:
    """Return integer coordinates for the chain and draw axes of the given shape."""
    return {axis: np.arange(size) for axis, size in zip(DRAWS, shape, strict=False)}
