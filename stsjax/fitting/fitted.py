"""A fitted model: its labelled rows as numbers, its prior and its posterior."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from stsjax.errors import InputError, notify
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Choices, Design
from stsjax.fitting.options import Options
from stsjax.fitting.predictor import Predictor
from stsjax.inference.devices import find_device
from stsjax.inference.posterior import Posterior
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import Fit, sample


class Fitted:
    def __init__(
        self,
        options: Options,
        choices: Choices,
        labelled: Dataset,
        keys: list[str],
        predictor: Predictor | None,
    ) -> None:
        """`keys` names the labelled rows, for updates. With no such rows there is no `predictor`."""
        self.options, self.choices, self.labelled, self.keys = options, choices, labelled, keys
        self.predictor = predictor
        self._by_task = dict.fromkeys(predictor.design.tasks, predictor) if predictor else {}
        self._lock = threading.Lock()

    @classmethod
    def fit(cls, options: Options, choices: Choices, labelled: Dataset, keys: list[str]) -> "Fitted":
        if not len(labelled) and not choices.lessons:
            raise InputError(
                "No row has a label, and only the shipped prior, with the features `encoder` or `light`, "
                "works without any. Label some rows, or use those."
            )
        return cls(
            options, choices, labelled, keys, _fit(options, choices, labelled) if len(labelled) else None
        )

    @property
    def levels(self) -> list[str]:
        return self.labelled.places.columns[1:-1]

    def merged(self, more: Dataset, keys: list[str]) -> tuple[Dataset, list[str]]:
        """The labelled rows and their keys, once `more` has joined them and replaced those of its keys."""
        fresh = set(keys)
        kept = np.array([key not in fresh for key in self.keys], bool)
        return self.labelled[kept] + more, [*compress(self.keys, kept), *keys]

    def by_task(self, examples: Dataset) -> Iterator[tuple[Predictor, np.ndarray]]:
        """The predictor and the row numbers of each task. A task with no labels rests on the prior alone."""
        for task in examples.places["task"].unique(maintain_order=True):
            rows = (examples.places["task"] == task).arg_true().to_numpy()
            with self._lock:
                if task not in self._by_task:
                    self._by_task[task] = self._from_prior(task, examples[rows[:1]])
            yield self._by_task[task], rows

    def _from_prior(self, task: str, example: Dataset) -> Predictor:
        if task not in self.choices.lessons:
            raise InputError(f"The model has no {task} labels. Fit it on some, or use the shipped prior.")
        if task != "asr" and self.options.scale is None and self.labelled.binary.all():
            notify(
                "No label range was given, so scores run from 0 to 1. "
                "State it with --range LOW HIGH (label_range in Python)."
            )
        if task == "sas":
            notify(
                "Grading with no labels. The prior knows one lenient course, and not how strict you are: "
                "trust the order of the grades more than their level, and grade a few answers yourself."
            )
        options = replace(
            self.options, sampler="gibbs"
        )  # without labels every model and sampler is the prior
        return _fit(options, replace(self.choices, model="adaptive"), example.placeholder())


def _fit(options: Options, choices: Choices, examples: Dataset) -> Predictor:
    design = Design(examples, choices)
    fit = Fit(design.spec, design.rows, (options.seed,))
    [(_, posterior)] = sample([fit], Sampler(options.sampler), find_device(options.device))
    if not np.isfinite(posterior.diagnostics.max_rhat) and options.sampler == "gibbs":
        raise InputError(
            "The sampler broke down: the features give the labels almost exactly, or are huge. "
            "Rescale the features, or use the prior `weak`."
        )
    if not posterior.diagnostics.converged:
        notify(
            f"The fit has not converged ({posterior.diagnostics}), so its scores and intervals may be off. "
            "More labels, the prior `weak` or another sampler can help."
        )
    return Predictor(design, _as_saved(posterior))


def _as_saved(posterior: Posterior) -> Posterior:
    """Round the draws to the precision of a model file, so that saving changes no number."""
    draws = {name: value.astype(np.float32).astype(value.dtype) for name, value in posterior.draws.items()}
    return replace(posterior, draws=draws)
