"""A fit's settings, checked once. `Scorer`'s keywords, the flags and the config keys all come here."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Any

from stsjax import tasks
from stsjax.data.label_range import LabelRange
from stsjax.errors import InputError, check_choice
from stsjax.features.functions import Function, NamedFunction
from stsjax.features.recipe import DEFAULT_SET, FeatureSet
from stsjax.inference import DEVICES
from stsjax.inference.samplers import Kernel, Sampler, check_pairing, name_of
from stsjax.model import MODELS
from stsjax.model.likelihoods import LIKELIHOODS
from stsjax.model.prior import Prior

AUTO = "auto"
Location = str | os.PathLike[str]
Feature = str | Function | Mapping[str, Function] | NamedFunction  # a mapping gives functions their names


def likelihood_names() -> list[str]:
    """What `likelihood` may be. The logistic one is ranking's own, and needs no naming."""
    return [AUTO, *(name for name, kind in LIKELIHOODS.items() if kind.unit_scale)]


@dataclass(kw_only=True, eq=False, repr=False)
class Settings:
    """`Scorer` documents each field."""

    task: str | None = None
    levels: Sequence[str] | None = None
    label_range: Sequence[float] | None = None
    step: float | None = None
    features: Feature | Sequence[Feature] | None = None
    encoder: Location = FeatureSet.encoder
    cross_encoder: Location | None = None
    vectors: Location | None = None
    parser: Location | None = None
    model: str = "adaptive"
    prior: str | Prior = "shipped"
    likelihood: str = AUTO
    sampler: str | Kernel = "gibbs"
    chains: int = 4
    warmup: int | None = None
    draws: int | None = None
    target_accept: float | None = None
    max_tree_depth: int | None = None
    device: str = "cpu"
    seed: int = 0
    log_likelihood: bool = False

    def __post_init__(self) -> None:
        """Check each value, and bring it to a plain form that a model file can hold."""
        if self.task is not None:
            self.task = _text("task", self.task).strip().lower() or None
            check_choice("task", self.task or tasks.DEFAULT.name, tasks.of_pairs())
        if self.levels is not None:
            self.levels = _names("levels", self.levels)
        if self.label_range is not None:
            self.label_range = LabelRange.given(self.label_range)[:2]
        if self.step is not None:
            self.step = _positive("step", self.step)
        if not isinstance(self.features, str | None):
            self.features = _listed(self.features)
        if not (names := self.feature_names) or len(set(names)) < len(names):
            raise InputError(
                f"Name at least one feature, and each once: got {names}. "
                'A function takes another name as in {"overlap": function}.'
            )
        self.encoder = _location("encoder", self.encoder)
        for name in ("cross_encoder", "vectors", "parser"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, _location(name, value))
        check_choice("model", _text("model", self.model), MODELS)
        if not isinstance(self.prior, Prior):
            Prior.named(_text("prior", self.prior, "a name or a stsjax.Prior"))
        check_choice("likelihood", _text("likelihood", self.likelihood), likelihood_names())
        check_choice("device", _text("device", self.device), DEVICES)
        self.chains, self.seed = _whole("chains", self.chains), _whole("seed", self.seed)
        for name in ("warmup", "draws", "max_tree_depth"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, _whole(name, value))
        if self.target_accept is not None:
            self.target_accept = _positive("target_accept", self.target_accept)
        if not callable(self.sampler):
            _text("sampler", self.sampler, "a name, or a function from the model to a kernel, such as NUTS")
        check_pairing(self.sampler_value, robust=self.model == "robust")
        if self.log_likelihood not in (None, False, True):
            raise wrong_type("log_likelihood", self.log_likelihood, "True or False")
        self.log_likelihood = bool(self.log_likelihood)

    def keywords(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Settings)}

    def snapshot(self, **changes: Any) -> "Settings":
        """A checked copy of the settings alone, which later changes to this object do not reach."""
        return Settings(**self.keywords() | changes)

    def for_tasks(self, names: Iterable[str]) -> "Settings":
        """A snapshot that names its features. If the user named none, the default for these tasks."""
        if self.features is not None:
            return self.snapshot()
        from stsjax.features.default import default_set  # which imports the encoders

        given: dict[str, Any] = {"encoder": self.encoder, "cross_encoder": self.cross_encoder}
        return self.snapshot(features=default_set((tasks.TASKS[name] for name in names), **given))

    @property
    def feature_names(self) -> list[str]:
        return [each if isinstance(each, str) else each.name for each in self.feature_values]

    @property
    def feature_values(self) -> list[str | NamedFunction]:
        return features_of(DEFAULT_SET if self.features is None else self.features)

    @property
    def stated_range(self) -> LabelRange | None:
        return None if self.label_range is None else LabelRange.given(self.label_range)

    @property
    def prior_value(self) -> Prior:
        return self.prior if isinstance(self.prior, Prior) else Prior.named(self.prior)

    @property
    def sampler_value(self) -> Sampler:
        kernel = None if isinstance(self.sampler, str) else self.sampler
        tuning = self.target_accept, self.max_tree_depth
        return Sampler(name_of(self.sampler), self.chains, self.warmup, self.draws, *tuning, kernel)


def features_of(features: object) -> list[str | NamedFunction]:
    """Each feature as the name of a set or a column, or as a function with its name."""
    found: list[str | NamedFunction] = []
    for each in _listed(features):
        if isinstance(each, str | NamedFunction):
            found.append(each)
        elif callable(each):
            found.append(NamedFunction.of(each))
        elif isinstance(each, Mapping) and all(map(callable, each.values())):
            found += [NamedFunction(str(name), function) for name, function in each.items()]
        else:
            raise wrong_type("features", features, "a name, a function or a list of those")
    return found


def wrong_type(name: str, value: object, wanted: str) -> InputError:
    return InputError(f"`{name}` must be {wanted}, not {value!r:.60}.")


def _text(name: str, value: object, wanted: str = "a name") -> str:
    if not isinstance(value, str):
        raise wrong_type(name, value, wanted)
    return value


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]


def _names(name: str, value: object) -> list[str]:
    names = _listed(value)
    if not all(isinstance(each, str) for each in names):
        raise wrong_type(name, value, "a name or a list of names")
    return [str(each) for each in names]


def _whole(name: str, value: Any) -> int:
    with suppress(TypeError, ValueError, OverflowError):
        if isinstance(value, str) or int(value) == value:
            return int(value)
    raise wrong_type(name, value, "a whole number")


def _positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise wrong_type(name, value, "a number above 0")
    return float(value)


def _location(name: str, value: object) -> str:
    """A hub name as it is, and a path in full, so that a saved model finds it from anywhere."""
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(name, value, "a name or a path")
    return str(Path(value).resolve()) if os.path.exists(value) else os.fspath(value)  # noqa: PTH110
