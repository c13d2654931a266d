"""This module defines the config keys of `conf/` and converts them to `Settings`.

See docs/reference/configs.md.
"""

from dataclasses import asdict, dataclass, field, make_dataclass
from typing import Any, get_type_hints

from stsjax.config import AUTO, Settings
from stsjax.errors import Incompatible, InputError
from stsjax.experiments import targets
from stsjax.features.recipe import DEFAULT_SET, FeatureSet
from stsjax.inference.samplers import TUNING, Kernel
from stsjax.judge.settings import Judge
from stsjax.model import CUSTOM
from stsjax.model.prior import PRIORS, Prior


@dataclass
class DataSettings:
    name: str = "example"
    part: str | None = None  # one of a course's published parts
    references: bool = True  # if false, a course is graded from its questions and its labels alone
    judge: str | None = None  # the language model whose recorded verdicts Khan or NQ301 gets
    levels: list[str] | None = None
    group_by: list[str] | None = None  # the columns that set the splits and the metrics' groups
    covariates: list[str] = field(default_factory=list)  # for the model `custom`
    # The rest are for the user's own file.
    path: str | None = None
    test_path: str | None = None
    task: str | None = None
    label_range: list[float] | None = None
    columns: dict[str, str] = field(default_factory=dict)
    key: str | None = None
    key_sheet: str | None = None
    labels: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    zeros_are_grades: bool = False
    sheet: str | None = None
    encoding: str | None = None

    def files(self) -> list[str]:
        """Return the paths of all the user's files that are read."""
        return [file for file in (self.path, self.test_path, self.key, *self.labels) if file]


@dataclass
class JudgeSettings:
    model: str | None = None
    url: str | None = None


@dataclass
class FeatureSettings:
    name: str | None = DEFAULT_SET
    columns: list[str] = field(default_factory=list)
    encoder: str = FeatureSet.encoder
    cross_encoder: str | None = None
    vectors: str | None = None
    parser: str | None = None
    functions: dict[str, Any] = field(default_factory=dict)  # by name: a `_target_` with its keywords
    judge: JudgeSettings = field(default_factory=JudgeSettings)


@dataclass
class ModelSettings:
    names: list[str] = field(default_factory=lambda: ["adaptive"])
    function: dict[str, Any] = field(default_factory=dict)  # for `custom`: a `_target_` with its keywords


# Each field of a prior has a key. A key that is None keeps the named prior's value.
_PRIOR_KEYS = dict.fromkeys(key for prior in PRIORS.values() for key in prior.keys)
PriorSettings: Any = make_dataclass(
    "PriorSettings",
    [("name", str, "shipped"), *((key, get_type_hints(Prior)[key] | None, None) for key in _PRIOR_KEYS)],
)
PriorSettings.__module__ = __name__  # so that a launcher can pickle it


@dataclass
class LikelihoodSettings:
    name: str = AUTO


@dataclass
class SamplerSettings:
    name: str = "gibbs"
    chains: int = 4
    warmup: int | None = None
    draws: int | None = None
    target_accept: float | None = None
    max_tree_depth: int | None = None
    kernel: dict[str, Any] = field(default_factory=dict)  # for `custom`: a `_target_` with its keywords

    def chosen(self) -> str | Kernel:
        """Return the sampler in the form that `Settings` takes: a name or a kernel factory."""
        if self.name == CUSTOM:
            return targets.factory("sampler.kernel", self.kernel)
        if self.kernel:
            raise Incompatible(f"The sampler {self.name!r} has no kernel to set. Add sampler={CUSTOM}.")
        return self.name


@dataclass
class ExperimentSettings:
    name: str = "curves"
    title: str = "Learning curves"


@dataclass
class KeepSettings:
    """These choose further fits to save. A key that is None has the value of the fit in `posterior.nc`."""

    models: list[str] | None = None
    train_sizes: list[int] | None = None
    splits: list[int] | None = None


@dataclass
class RunSettings:
    experiment: ExperimentSettings = field(default_factory=ExperimentSettings)
    data: DataSettings = field(default_factory=DataSettings)
    features: FeatureSettings = field(default_factory=FeatureSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    prior: PriorSettings = field(default_factory=PriorSettings)
    likelihood: LikelihoodSettings = field(default_factory=LikelihoodSettings)
    sampler: SamplerSettings = field(default_factory=SamplerSettings)
    step: float | None = None
    train_sizes: list[int] = field(default_factory=lambda: [20, 50, 75])
    splits: int = 20
    seed: int = 2016
    device: str = "cpu"
    baselines: bool = False
    log_likelihood: bool = False
    predictive: bool = False
    held_out: bool = False
    log_prior: bool = False
    keep: KeepSettings = field(default_factory=KeepSettings)

    def targets(self) -> dict[str, Any]:
        """Return the config nodes that name the user's own code, by their full keys."""
        found = {f"features.functions.{name}": node for name, node in self.features.functions.items()}
        if CUSTOM in self.model.names:
            found["model.function"] = self.model.function
        return found | ({"sampler.kernel": self.sampler.kernel} if self.sampler.kernel else {})

    def of_fit(self, model: str) -> Settings:
        """Return the settings with which the named model is fitted."""
        features, sampler = asdict(self.features), asdict(self.sampler)
        del sampler["name"], sampler["kernel"]
        is_own, judge = model == CUSTOM, features.pop("judge")
        if bool(judge["model"]) != bool(judge["url"]):
            raise InputError(
                "A judge needs both features.judge.model and features.judge.url. Set the other too."
            )
        if self.sampler.name == AUTO and not is_own and model != "robust":  # It gets `gibbs`, with no tuning.
            sampler |= dict.fromkeys(TUNING)
        prior = {key: value for key, value in asdict(self.prior).items() if value is not None}
        names = [name for name in (features.pop("name"), *features.pop("columns")) if name]
        functions = {
            name: targets.function(f"features.functions.{name}", node)
            for name, node in features.pop("functions").items()
        }
        return Settings(
            task=self.data.task,
            levels=self.data.levels,
            label_range=self.data.label_range,
            step=self.step,
            features=[*names, functions] if functions else names,
            **features,
            judge=Judge(**judge) if judge["model"] else None,
            model=targets.function("model.function", self.model.function) if is_own else model,
            covariates=self.data.covariates if is_own else None,
            prior=Prior.named(**prior),
            likelihood=self.likelihood.name,
            sampler=self.sampler.chosen(),
            **sampler,
            device=self.device,
            seed=self.seed,
            log_likelihood=self.log_likelihood,
        )
