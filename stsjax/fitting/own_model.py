"""This module predicts from a user's model, by running its function on the new rows at the posterior's draws.

The function always sees the rows of the fit first, and the new rows after them. So an entry that the fit has
learned, such as a node's weights or a row's own effect, keeps its place, and the entries after it are new.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import jax.numpy as jnp
import numpy as np
import polars as pl
from jax.scipy.special import logit
from jaxtyping import Array, Float

from stsjax.errors import InputError, notify
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Design
from stsjax.fitting.new_nodes import extended
from stsjax.fitting.tree_posterior import NodeRows, TreePosterior
from stsjax.inference.posterior import Posterior
from stsjax.inference.replay import Bound, Site, log_density
from stsjax.model.covariates import Covariates
from stsjax.model.labels import SCORES
from stsjax.model.likelihoods import Mixture, Score

DRAWS, ROWS = 2048, 4096  # A prediction uses this many draws, and runs on this many new rows at a time.
MIN_NOISE = 1e-3  # A label that the function draws itself is smoothed by this much.
# These are limits on the mean change in the learned labels' log densities. A change beyond the first is more
# than rounding, and one beyond the second would spoil a prediction.
ROUNDING, HARMFUL = 1e-4, 0.25


def bound(design: Design) -> Bound:
    """Bind a design's function to its rows."""
    if isinstance(design.model, str):
        raise InputError(f"{design.model} is only a function's name. Pass the function itself as `model`.")
    return Bound(design.model, design.spec, design.data, _covariates(design, None))


@dataclass(frozen=True, eq=False)
class OwnPosterior(TreePosterior):
    """This class predicts with a user's function in place of the tree's closed forms.

    The function is recognised by the `log_densities` that it gives the fit's labels in the first draw.
    """

    log_densities: Float[np.ndarray, " pair"]

    @classmethod
    def of(cls, design: Design, posterior: Posterior) -> Self:
        return cls(design, posterior, _log_densities(bound(design), posterior))

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnPosterior, (self.design, self.posterior, self.log_densities)

    @cached_property
    def own(self) -> Bound:
        return bound(self.design)

    def with_function(self, function: Callable) -> Self:
        """Give a saved model its function again, after checking that it is the one that was fitted."""
        found = replace(self, design=replace(self.design, model=function))
        axes, latent = found.own.outline[:2]
        has_same_sites = all(self.posterior.sites.get(name) == axes[name] for name in latent)
        if not (has_same_sites and self._change(found.own) <= ROUNDING):
            raise InputError(
                f"This is not the function that was fitted, {self.design.model}: its sites or its scores "
                "differ. Pass that function as it was, or fit the model again."
            )
        return found

    def scores(self, dataset: Dataset) -> Iterator[tuple[NodeRows, Score]]:
        for first in range(0, len(dataset), ROWS):
            part = dataset[np.arange(first, min(first + ROWS, len(dataset)))]
            nodes = list(self.by_node(part))
            latent, noise = self._latent(part, nodes)
            for node in nodes:
                own, mixture = latent[:, node.rows], None
                if node.task.likelihood.unit_scale:
                    mixture = Mixture.of(own, noise[:, node.rows])
                variance = mixture.total if mixture else own.var(axis=0)
                yield (
                    node._replace(rows=first + node.rows),
                    Score(own.mean(axis=0), variance, np.zeros(1), mixture),
                )

    def _latent(self, dataset: Dataset, nodes: list[NodeRows]) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the standard deviation of each row's latent score, in each of `DRAWS` draws."""
        design, known = self.design, len(self.design.data.label)
        model = Bound(self.own.function, *extended(design, dataset, nodes), _covariates(design, dataset))
        self._check(model)
        is_graded = np.array([each.unit_scale for each in model.spec.likelihoods])[model.data.family]

        def latent(site: Site) -> tuple[Array, Array]:
            if SCORES in site["infer"]:
                return site["infer"][SCORES].latent
            # The function has a likelihood of its own. For ranking, that gives a probability.
            value = (
                site["value"]
                if is_graded.all()
                else jnp.where(is_graded, site["value"], logit(site["fn"].mean))
            )
            return value, jnp.full(len(value), MIN_NOISE)

        def read(sites: dict[str, Site]) -> list[Array]:
            return [model.by_row(sites, lambda site, at=at: latent(site)[at])[known:] for at in (0, 1)]  # type: ignore[misc]

        chosen = np.linspace(0, self.posterior.size - 1, DRAWS).round().astype(int)
        draws = {name: self.posterior.flat(name)[chosen] for name in self.own.outline.latent}
        return model.replay(read, draws, labelled=False)

    def _check(self, model: Bound) -> None:
        """Make sure that the new rows leave the scores of the fit's own rows alone."""
        change = self._change(model)
        message = (
            "The model function scores the rows of its fit differently beside the new rows, so it depends on "
            "all the rows at once, as `x - x.mean()` does. Centre and scale with fixed numbers."
        )
        if not change <= HARMFUL:
            raise InputError(message)
        if change > ROUNDING:
            notify(f"{message} These predictions are slightly off.")

    def _change(self, model: Bound) -> float:
        """Return the mean distance of a function's log densities of the fit's labels from the known ones."""
        found = _log_densities(model, self.posterior)[: len(self.log_densities)]
        return float(np.mean(np.abs(found - self.log_densities)))

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "A model of your own can fit, predict, grade and evaluate pairs. Suggestions, totals, accepted "
            "grades, explanations and lists need the closed forms of a built-in model, such as `adaptive`."
        )

    _moments = variance = _refuse


def _covariates(design: Design, new: Dataset | None) -> Covariates:
    """Return the covariates of the design's rows, followed by those of the new rows."""
    tables = [each for each in (design.covariates, new.covariates if new else None) if each is not None]
    columns = {column.name: column.to_numpy() for column in pl.concat(tables)} if tables else {}
    return Covariates(columns, len(design.data.label))


def _log_densities(model: Bound, posterior: Posterior) -> Float[np.ndarray, " pair"]:
    """Return each label's log density in the first draw. An index beyond an array's end is an error."""
    first = {name: posterior.flat(name)[0] for name in posterior.draws}
    return model.checked(lambda sites: model.by_row(sites, log_density), first)
