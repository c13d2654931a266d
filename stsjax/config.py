"""This module defines `Settings`, which `Scorer`'s keywords, the options and the config keys all become."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import FrozenInstanceError, dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from pydantic import StrictStr

from stsjax import tasks
from stsjax.arguments import (
    Location,
    Name,
    Names,
    Positive,
    Switch,
    Whole,
    checked,
    instance_of,
    listed,
    wrong_type,
)
from stsjax.data.label_range import LabelRange
from stsjax.errors import InputError, check_choice
from stsjax.features.functions import Function, NamedFunction
from stsjax.features.recipe import DEFAULT_SET, FeatureSet
from stsjax.inference import DEVICES
from stsjax.inference.samplers import Sampler, check_pairing, name_of
from stsjax.judge.settings import Judge
from stsjax.model import CUSTOM, MODELS
from stsjax.model.likelihoods import LIKELIHOODS
from stsjax.model.prior import PretrainedPrior, Prior

AUTO = "auto"
RESOURCES = ("encoder", "cross_encoder", "vectors", "parser")  # These settings name files or models.
Feature = str | Function | Mapping[str, Function] | NamedFunction  # A mapping gives functions their names.


def likelihood_names() -> list[str]:
    """Return the values that `likelihood` may have. Ranking's logistic likelihood is never named."""
    return [AUTO, *(name for name, kind in LIKELIHOODS.items() if kind.unit_scale)]


@dataclass(kw_only=True, eq=False, repr=False)
class Keywords:
    """The keywords of `Scorer`, which documents them. They are not checked, and a user may change them."""

    task: Name | None = None
    levels: Names | None = None
    label_range: Any = None
    step: Positive | None = None
    features: Any = None
    encoder: Location = FeatureSet.encoder
    cross_encoder: Location | None = None
    vectors: Location | None = None
    parser: Location | None = None
    judge: Annotated[Any, instance_of(Judge, type(None)), "a stsjax.Judge"] = None
    model: Annotated[StrictStr | Callable, "a name, or a NumPyro function"] = "adaptive"
    covariates: Names | None = None
    prior: Annotated[Any, instance_of(str, Prior), "a name or a stsjax.Prior"] = "shipped"
    likelihood: Name = AUTO
    sampler: Annotated[StrictStr | Callable, "a name, or a function from the model to a kernel"] = AUTO
    chains: Whole = 4
    warmup: Whole | None = None
    draws: Whole | None = None
    target_accept: Positive | None = None
    max_tree_depth: Whole | None = None
    device: Name = "cpu"
    seed: Whole = 0
    log_likelihood: Switch | None = False

    def keywords(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Keywords)}


class Settings(Keywords):
    """The keywords after they have been checked.

    They are frozen, and in a form that a model file can hold.
    """

    def __init__(self, **keywords: Any) -> None:
        given = Keywords(**keywords).keywords()
        values = {field.name: checked(field.name, given[field.name], field.type) for field in fields(self)}
        values |= {name: _in_full(values[name]) for name in RESOURCES if values[name] is not None}
        values["task"] = (values["task"] or "").strip().lower() or None
        if not isinstance(values["label_range"], LabelRange | None):
            values["label_range"] = LabelRange.given(values["label_range"])[:2]
        if not isinstance(values["features"], str | None):
            values["features"] = listed(values["features"])
        vars(self).update(values)
        self._check_names()

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"Settings are frozen. Use `changed({name}=...)`.")

    def changed(self, **changes: Any) -> "Settings":
        """Return a checked copy with other values for some settings."""
        return Settings(**self.keywords() | changes)

    def with_default_features(self, task_names: Iterable[str]) -> "Settings":
        """Return settings that name their features: the user's, or else the default for these tasks."""
        if self.features is not None:
            return self
        from stsjax.features.default import default_set  # This imports the encoders.

        resources: dict[str, Any] = {"encoder": self.encoder, "cross_encoder": self.cross_encoder}
        return self.changed(features=default_set((tasks.TASKS[name] for name in task_names), **resources))

    def resolved(self, label_range: LabelRange, pretrained: Mapping[str, PretrainedPrior]) -> "Settings":
        """Return settings with this label range and with a fully specified prior, as `build_design` needs."""
        return self.changed(label_range=label_range, prior=self.prior_value.resolved(pretrained))

    @property
    def feature_names(self) -> list[str]:
        return [each if isinstance(each, str) else each.name for each in self.feature_values]

    @property
    def feature_values(self) -> list[str | NamedFunction]:
        return features_of(DEFAULT_SET if self.features is None else self.features)

    @property
    def model_name(self) -> str:
        """The name of a built-in model, or one like "custom:with_lateness" for a user's function."""
        return name_of(self.model)

    @property
    def model_kind(self) -> str:
        """The name of a built-in model, or "custom" for any function."""
        return self.model_name.partition(":")[0]

    @property
    def has_own_model(self) -> bool:
        return self.model_name.startswith(f"{CUSTOM}:")

    @property
    def needs_numpyro(self) -> bool:
        """Whether only NumPyro's samplers can fit the model."""
        return self.has_own_model or self.model == "robust"

    @property
    def stated_range(self) -> LabelRange | None:
        return None if self.label_range is None else LabelRange(*self.label_range)

    @property
    def prior_value(self) -> Prior:
        return self.prior if isinstance(self.prior, Prior) else Prior.named(self.prior)

    @property
    def sampler_value(self) -> Sampler:
        kernel = None if isinstance(self.sampler, str) else self.sampler
        tuning = self.target_accept, self.max_tree_depth
        return Sampler(name_of(self.sampler), self.chains, self.warmup, self.draws, *tuning, kernel)

    def check_serves_lists(self, work: str) -> None:
        """Refuse work on a list with a user's model or a judge, which serve only pairs."""
        self.check_built_in(work)
        if self.judge:
            raise InputError(
                f"{work} takes no judge, which reads only pairs. Leave it out, or score the pairs."
            )

    def check_built_in(self, work: str) -> None:
        """Refuse work that a user's model cannot do."""
        if self.has_own_model:
            raise InputError(f"{work} needs the closed forms of a built-in model, such as `adaptive`.")

    def _check_names(self) -> None:
        check_choice("task", self.task or tasks.DEFAULT.name, tasks.of_pairs())
        if not (names := self.feature_names) or len(set(names)) < len(names):
            raise InputError(
                f"Name at least one feature, and each once: got {names}. "
                'A function takes another name as in {"overlap": function}.'
            )
        if not self.has_own_model:
            check_choice("model", self.model_name, MODELS)
            if self.covariates:
                raise InputError(
                    f"The model {self.model!r} reads no covariates. Pass a function of your own as `model`, "
                    "or name numeric columns among the `features`."
                )
        if isinstance(self.prior, str):
            Prior.named(self.prior)
        check_choice("likelihood", self.likelihood, likelihood_names())
        check_choice("device", self.device, DEVICES)
        if not self.needs_numpyro:
            self.sampler_value.check_tuning()
        check_pairing(
            self.sampler_value, self.model_name, None if self.has_own_model else self.model == "robust"
        )


def features_of(features: Feature | Sequence[Feature]) -> list[str | NamedFunction]:
    """Return each feature as the name of a set or a column, or as a function with its name."""
    found: list[str | NamedFunction] = []
    for each in listed(features):
        if isinstance(each, str | NamedFunction):
            found.append(each)
        elif callable(each):
            found.append(NamedFunction.of(each))
        elif isinstance(each, Mapping) and all(map(callable, each.values())):
            found += [NamedFunction(str(name), function) for name, function in each.items()]
        else:
            raise wrong_type("features", features, "a name, a function or a list of those")
    return found


def _in_full(location: str | os.PathLike[str]) -> str:
    """Keep a hub name as it is, and make a path absolute, so that a saved model finds it from anywhere."""
    return str(Path(location).resolve()) if os.path.exists(location) else os.fspath(location)  # noqa: PTH110
