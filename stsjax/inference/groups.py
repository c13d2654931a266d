"""A fit as the groups that ArviZ reads."""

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
PAIR, LABEL = "pair", "label"  # the dimension of the rows, and the one variable along it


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
    """`posterior`, `sample_stats` if the sampler can diverge, and `observed_data` if there is `data`.

    Args:
        posterior: Of any sampler.
        data: The rows that it was fitted on.
        names: More coordinates along `pair`. Each row's node in each level of the tree is one already.
        log_likelihood: Add that group.
        predictive: Add `prior`, `prior_predictive`, `posterior_predictive` and `log_likelihood`.
        held_out: As in `posterior_predictive`.
        seed: Of the predictive groups.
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
        from stsjax.inference.predictive import posterior_predictive, prior_predictive  # which import NumPyro

        labels["posterior_predictive"] = posterior_predictive(posterior, data, seed, held_out).reshape(
            *shape, -1
        )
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
    """The tree as the type that the installed ArviZ takes."""
    if not version("arviz").startswith("0."):
        return tree
    import arviz

    groups: dict[str, Any] = {str(name): node.to_dataset() for name, node in tree.items()}
    return arviz.InferenceData(**groups)


def _legal_names(spec: ModelSpec, coordinates: Iterable[str] = ()) -> tuple[dict[str, str], dict[str, str]]:
    """Names that xarray and netCDF accept: for the variables, and for the axes and further `coordinates`.

    A user's level may be called anything. A slash becomes an underscore, and a name that is already taken
    gets an underscore at its end.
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
    """The draws of `spec.sites`, with their axes named. The root's axis, of one node, is left out."""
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
    # which they first appear. `w_global` comes first and has only `feature`, so that one leads.
    return xarray.Dataset(variables, attrs={"levels": json.dumps(levels)}).transpose(*DRAWS, "feature", ...)


def _nodes(spec: ModelSpec, data: ModelData) -> dict[str, list[str]]:
    """By level: each row's node, under the name that the posterior has for it. Also each row's grader."""
    found, node = {}, data.leaf
    for level in reversed(spec.levels):
        if level.nodes.name != "global":
            found[level.nodes.name] = [level.nodes.labels[index] for index in node]
        node = level.parent[node]
    if spec.graders is not None and data.grader is not None:
        graded = np.array([each.unit_scale for each in spec.likelihoods])[data.family]
        found[spec.graders.names.name] = np.where(
            graded, np.take(spec.graders.names.labels, data.grader), ""
        ).tolist()
    return found


def _counted(shape: Sequence[int]) -> dict[str, Any]:
    return {axis: np.arange(size) for axis, size in zip(DRAWS, shape, strict=False)}
