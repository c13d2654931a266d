"""Conversion of a posterior to the groups of labelled arrays that ArviZ reads."""

import json
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from stsjax.inference.posterior import Posterior
from stsjax.model.spec import ModelData, ModelSpec

if TYPE_CHECKING:
    import xarray

DRAWS = ("chain", "draw")
PAIR, LABEL = "pair", "label"  # These name the rows' dimension and the variable that lies along it.


def to_tree(
    posterior: Posterior,
    data: ModelData | None = None,
    names: Mapping[str, Sequence[str]] | None = None,
    *,
    log_likelihood: bool = False,
    predictive: bool = False,
    held_out: bool = False,
    seed: int = 0,
) -> "xarray.DataTree":
    """Convert a posterior to an xarray tree with ArviZ's groups.

    The tree always has the group `posterior`. It has `sample_stats` if the sampler can diverge, and
    `observed_data` if `data` is given.

    Args:
        posterior: The result of any sampler.
        data: The rows that the posterior was fitted on.
        names: Further coordinates along the dimension `pair`. Each row's nodes in the tree are always added.
        log_likelihood: Whether to add the group `log_likelihood`.
        predictive: Whether to add `prior`, `prior_predictive`, `posterior_predictive` and `log_likelihood`.
        held_out: Whether the posterior predictive draws each row's text effect without the row's own label.
        seed: The seed of the predictive groups.
    """
    import xarray

    spec, shape = posterior.spec, next(iter(posterior.draws.values())).shape[:2]
    groups = {"posterior": _variables(spec, posterior.draws)}
    if posterior.diverging is not None:
        groups["sample_stats"] = xarray.Dataset({"diverging": (DRAWS, posterior.diverging)}, _counted(shape))
    if data is None:
        return xarray.DataTree.from_dict(groups)

    labels = {"observed_data": data.label}
    if log_likelihood or predictive:
        labels["log_likelihood"] = posterior.log_likelihood(data).reshape(*shape, -1)
    if predictive:
        # This import is deferred because it loads NumPyro.
        from stsjax.inference.predictive import posterior_predictive, prior_predictive

        replicated = posterior_predictive(posterior, data, seed, held_out)
        labels["posterior_predictive"] = replicated.reshape(*shape, -1)
        sites, label = prior_predictive(spec, data, seed)
        groups["prior"] = _variables(spec, {name: value[None] for name, value in sites.items()})
        labels["prior_predictive"] = label[None]
    named = {**(names or {}), **_nodes(spec, data)}
    _, axis_names = _legal_names(spec, named)
    coords: dict[str, Any] = {axis_names[name]: (PAIR, list(own)) for name, own in named.items()}
    coords[PAIR] = np.arange(len(data.leaf))
    for group, values in labels.items():
        axes = _counted(values.shape[:-1])
        groups[group] = xarray.Dataset({LABEL: ([*axes, PAIR], values)}, axes | coords)
    return xarray.DataTree.from_dict(groups)


def for_arviz(tree: "xarray.DataTree") -> Any:
    """Convert the tree to `InferenceData` if the installed ArviZ is older than version 1."""
    if not version("arviz").startswith("0."):
        return tree
    import arviz

    groups: dict[str, Any] = {str(name): node.to_dataset() for name, node in tree.items()}
    return arviz.InferenceData(**groups)


def _legal_names(spec: ModelSpec, coordinates: Iterable[str] = ()) -> tuple[dict[str, str], dict[str, str]]:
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

    variables = {site: legal(site) for site in spec.sites}
    axes = [plate.name for plates in spec.sites.values() for plate in plates]
    return variables, {name: legal(name) for name in dict.fromkeys([*axes, *coordinates])}


def _variables(spec: ModelSpec, draws: Mapping[str, np.ndarray]) -> "xarray.Dataset":
    """Label the axes of the draws of `spec.sites`. The global level has one node, so its axis is dropped."""
    import xarray

    variables, (variable_names, axis_names) = {}, _legal_names(spec)
    for site, plates in spec.sites.items():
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
        for level in spec.levels
    ]
    # ArviZ 1.3's summary mislabels its rows unless every variable has its dimensions in the order in
    # which they first appear. `w_global` comes first and has only `feature`, so `feature` is put first.
    return xarray.Dataset(variables, attrs={"levels": json.dumps(levels)}).transpose(*DRAWS, "feature", ...)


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
