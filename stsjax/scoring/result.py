"""What a fit leaves behind. It never changes: an update makes a new one."""

from dataclasses import dataclass, replace
from functools import cached_property

from stsjax.config import Settings
from stsjax.data.label_range import LabelRange
from stsjax.errors import InputError, notify
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import ModelConfig, build_design
from stsjax.fitting.fit import fit_model, prior_model
from stsjax.fitting.fitted import FittedModel
from stsjax.fitting.labels import warn_if_narrow
from stsjax.fitting.leave_one_out import HeldOut, leave_one_out
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.labelled_queries import LabelledQueries
from stsjax.tasks import Task


@dataclass(frozen=True, eq=False)
class FitResult:
    settings: (
        Settings  # as they were at the first fit, with the range of the maximum points if there were any
    )
    fingerprints: list[dict[str, str]]  # of the feature sets
    config: ModelConfig
    labelled: Dataset
    model: FittedModel | None  # None if no row has a label
    label_header: str = "label"  # the column that the first fit found its labels in
    # Format 1's models knew a DataFrame's columns by their exact names alone, and go on doing so.
    exact_names: bool = False
    queries: LabelledQueries | None = None  # for a model of a list, unless it scores each pair on its own

    @classmethod
    def empty(cls, settings: Settings, none: Dataset) -> "FitResult":
        """Before any label. `none` has no rows, and gives the levels and the columns."""
        inputs = Inputs.of(settings)
        label_range = settings.stated_range or LabelRange(0.0, 1.0)
        config = ModelConfig.of(settings, label_range, inputs.pretrained(settings.prior_value))
        return cls(settings, inputs.fingerprints(), config, none, None)

    @property
    def inputs(self) -> Inputs:
        return Inputs.of(self.settings, self.fingerprints)._replace(
            dimensions=self.config.prior.text_dimensions
        )

    @property
    def levels(self) -> list[str]:
        return self.labelled.levels

    @property
    def of_lists(self) -> bool:
        return any(task.of_lists for task in self.labelled.tasks)

    @cached_property
    def held_out(self) -> HeldOut | None:
        """The graded labels, each predicted from the others, if there are others."""
        return None if self.model is None else leave_one_out(self.model, self.labelled)

    def refitted(self, labelled: Dataset) -> "FitResult":
        """A fit on these rows, with the same settings and the same prior."""
        if not len(labelled) and not self.config.prior.pretrained:
            raise InputError(
                "No row has a label, and only the shipped prior, with the features `meaning`, `encoder` or "
                "`light`, works without any. Label some rows, or use those."
            )
        settings, model = self.settings, None
        labels, known = labelled.graded().label, self.config.label_range
        is_settled = len(self.labelled.graded()) > 0 and known.holds(labels)
        label_range = settings.stated_range or (known if is_settled else LabelRange.guess(labels))
        config = replace(self.config, label_range=label_range)
        if len(labelled):
            design = build_design(labelled, config)
            if design.choice.reason and (self.model is None or self.model.design.choice != design.choice):
                notify(str(design.choice))
            warn_if_narrow(labelled, config.label_range)
            sampler = settings.sampler_value.runnable(design.spec.robust)
            model = fit_model(design, sampler, settings.seed, settings.device)
        return replace(self, config=config, labelled=labelled, model=model)

    def model_of(self, task: Task) -> FittedModel:
        """The fitted model if the task has labels, and else the prior's."""
        if self.model is not None and task.name in self.model.design.tasks:
            return self.model
        if task.name not in self.config.prior.pretrained:
            raise InputError(
                f"The model has no {task.name} labels. Fit it on some, or use the shipped prior."
            )
        if not task.ranked and self.settings.label_range is None and not len(self.labelled.graded()):
            notify(
                "No label range was given, so scores run from 0 to 1. "
                "State it with --range LOW HIGH (label_range in Python)."
            )
        if task.has_prompt:
            notify(
                "Grading with no labels. The prior knows other graders, and not how strict you are: "
                "trust the order of the grades more than their level, and grade a few answers yourself."
            )
        return prior_model(self.labelled, self.config, task, self.settings.seed, self.settings.device)
