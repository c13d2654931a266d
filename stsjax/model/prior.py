"""The prior as a value: every number that the model takes as given. docs/priors.md explains each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, NotRequired, TypedDict

from stsjax.errors import InputError, check_choice


class PretrainedPrior(TypedDict):
    """What public data says of one task. Weights start with the bias, and then follow `columns`.

    A log-normal is a pair: the mean and the standard deviation of the logarithm.
    """

    columns: list[str]
    centre: list[float]  # of each column, for standardising
    width: list[float]
    mean: list[float]  # of the task's weights
    covariance: list[list[float]]
    spread: list[list[float]]  # a log-normal for each weight
    noise: list[float]  # a log-normal; empty on the logit scale, like the amplitude
    amplitude: list[float]
    taught_by: list[str]  # the names of the data sets
    # If the last columns come from an answer's peers: the slopes by which the other columns predict each.
    peers: NotRequired[list[list[float]]]
    # Where the labels pile up at an end: the same for their latent scores, which go on beyond that end.
    latent: NotRequired["PretrainedPrior"]
    pass_fail: NotRequired["PretrainedPrior"]  # the same for a grader who gives no partial credit
    strictness: NotRequired[list[float]]  # only in models of format 1: a log-normal for that weight's scale


@dataclass(frozen=True, kw_only=True)
class Prior:
    """What the model takes as given before it sees a label. Start from `Prior.named`.

    Graded labels are scaled to [0, 1], so a noise of 0.1 is a tenth of the label range. Each standard
    deviation has a log-normal prior, which is stated by its median and by the standard deviation of its
    logarithm (`*_log_sd`). Under `shipped`, None means the value that public data gave.
    """

    name: str = "weak"
    uniform: bool = False  # standard deviations are uniform, as in the paper, in place of log-normal
    standardize: bool = True  # the features
    question_level: bool = True  # answers to one question share a node, below the named levels
    text_effect: bool = True  # similar texts in one leaf get similar labels
    use_pretrained: bool = False

    # The upper ends of the uniform priors. The paper's for the scales is 100, or 10 with several tasks.
    max_scale: float | None = None
    max_noise: float = 100.0

    # The scale of a task's weights around zero: of its bias, and of each feature's weight.
    bias_scale: float = 0.7
    weight_scale: float = 0.04
    logit_bias_scale: float = 3.0
    logit_weight_scale: float = 0.6
    scale_log_sd: float = 0.6
    # The spread of a leaf's weights around its task's, over all the levels between.
    bias_spread: float | None = 0.05
    weight_spread: float | None = 0.015
    logit_bias_spread: float | None = 0.5
    logit_weight_spread: float | None = 0.15
    spread_log_sd: float | None = 0.6
    pass_fail_spread: float = 2.0  # a factor on the spreads, since pass/fail scores range beyond 0 to 1

    noise: float | None = 0.1  # of a task's typical domain, above the floor
    noise_log_sd: float | None = 0.4
    noise_scatter: float = 0.25  # between domains, in logs
    noise_floor: float = 0.03  # identical labels must not mean certainty

    amplitude: float | None = 0.1  # of the text effect in a task's typical domain
    amplitude_log_sd: float | None = 0.4
    amplitude_scatter: float = 0.3  # between domains, in logs
    text_sharpness: float = 2.0  # the text effect's kernel is exp(text_sharpness * (cosine - 1))
    text_rank: int = 320  # the most landmarks in a leaf's basis
    text_bands: int = 7  # the most distinct eigenvalues in it
    text_dimensions: int | None = 128  # of the random projection of each embedding; None keeps it whole

    # Where the labels are all high or much the same: the further deviation of a row unlike any of theirs.
    extrapolation: float = 0.35

    # With no reference, or with key points: see `fitting.prior_scores`.
    no_reference_deviation: float = 0.35  # a further one, which fades as the question gets labels
    length_weight: float = 0.08
    typicality_weight: float = 0.14
    coverage_weight: float = 1.3

    # With several graders.
    severity: float = 0.1  # the standard deviation of their severities, which are normal
    grader_noise: float = 0.1  # of a grader's label around the answer's own score
    grader_noise_log_sd: float = 0.5

    # In the robust model. Each feature pays for a greater widening, so that with a dozen features and a
    # much greater one hardly any domain would stand apart.
    outlier_chance: float = 0.1
    outlier_widening: float = 5.0

    # A pretrained weight has been shrunk toward zero already, so its scale is this many times the bias's.
    pretrained_widening: float = 10.0
    pretrained_log_sd: float = 0.1
    peers: bool = True  # an answer is compared with the others to its question, labelled or not
    pretrained: Mapping[str, PretrainedPrior] = field(default_factory=dict, hash=False)  # by task

    @classmethod
    def named(cls, name: str, **changes: Any) -> "Prior":
        """The prior "shipped", "weak" or "paper", with other values for the fields in `changes`."""
        check_choice("prior", name, PRIORS)
        prior = PRIORS[name]
        for key in changes:
            check_choice("number of the prior", key, KEYS)
            if key not in prior.keys:
                users = " or ".join(f"prior={other}" for other, each in PRIORS.items() if key in each.keys)
                raise InputError(f"prior.{key} has no effect on the {name} prior, and needs {users}.")
        return replace(prior, **changes)

    def __post_init__(self) -> None:
        for key in KEYS:
            _check(key, getattr(self, key), may_be_none=self.use_pretrained and key in _PRETRAINED)
        if self.uniform and (self.text_effect or self.use_pretrained):
            raise InputError("Uniform priors go with neither the text effect nor a pretrained prior.")

    @property
    def keys(self) -> list[str]:
        """The fields that have an effect on this prior."""
        if self.uniform:
            return [*_SHARED, *_UNIFORM]
        unused = _UNIFORM if self.use_pretrained else (*_UNIFORM, *_WITH_PRETRAINED)
        return [key for key in KEYS if key not in (*unused, "uniform", "use_pretrained")]

    def resolved(self, pretrained: Mapping[str, PretrainedPrior]) -> "Prior":
        """The prior with nothing left open, as a fit uses it and a model file holds it.

        A number that is set replaces the pretrained one. A number that is None takes the weak prior's value,
        which then serves the tasks and the features that `pretrained` does not know.
        """
        weak = {key: getattr(PRIORS["weak"], key) for key in _PRETRAINED if getattr(self, key) is None}
        if self.pretrained and not weak:  # it is resolved already, and its numbers replace nothing
            return self
        own = {task: self._overriding(each) for task, each in pretrained.items()}
        return replace(self, pretrained=own, **weak)

    def _overriding(self, pretrained: PretrainedPrior) -> PretrainedPrior:
        def log(median: float | None, otherwise: float) -> float:
            return otherwise if median is None else math.log(median)

        result = pretrained.copy()
        bias, weight = self.logit_bias_spread, self.logit_weight_spread
        if pretrained["noise"]:
            bias, weight = self.bias_spread, self.weight_spread
            loc, log_sd = pretrained["noise"]
            result["noise"] = [log(self.noise, loc), self.noise_log_sd or log_sd]
            loc, log_sd = pretrained["amplitude"]
            result["amplitude"] = [log(self.amplitude, loc), self.amplitude_log_sd or log_sd]
        (first, *rest), log_sds = pretrained["spread"]
        result["spread"] = [
            [log(bias, first), *(log(weight, loc) for loc in rest)],
            [self.spread_log_sd or log_sd for log_sd in log_sds],
        ]
        if "latent" in pretrained:
            result["latent"] = self._overriding(pretrained["latent"])
        if "pass_fail" in pretrained:
            result["pass_fail"] = self._overriding(pretrained["pass_fail"])
        return result

    def __repr__(self) -> str:
        if self.pretrained:
            return f"<Prior: {self.name}, with the pretrained numbers for {', '.join(self.pretrained)}>"
        usual = PRIORS.get(self.name)
        changed = [key for key in KEYS if usual is None or getattr(self, key) != getattr(usual, key)]
        return f"Prior.named({', '.join([repr(self.name), *(f'{k}={getattr(self, k)!r}' for k in changed)])})"

    def __str__(self) -> str:
        lines = [f"The {self.name} prior"]
        for key in self.keys:
            value, meaning = getattr(self, key), "the paper's" if self.uniform else "from public data"
            meaning = "all" if key == "text_dimensions" else meaning
            lines.append(f"  {key:<20} {meaning if value is None else value}")
        for task, each in self.pretrained.items():
            told = f"{len(each['mean'])} weights and their spreads"
            if each["noise"]:
                told += f", noise {math.exp(each['noise'][0]):.3f}"
                told += f", amplitude {math.exp(each['amplitude'][0]):.3f}"
            lines.append(f"  pretrained for {task}, in place of the numbers above: {told}")
        return "\n".join(lines)


_TYPES = {each.name: each.type for each in fields(Prior)}
KEYS = [key for key in _TYPES if key not in ("name", "pretrained")]
_SHARED: tuple[str, ...] = ("standardize", "question_level", "outlier_chance", "outlier_widening")
_SHARED += ("severity", "grader_noise", "grader_noise_log_sd", "text_dimensions")
_UNIFORM = ("max_scale", "max_noise")
_WITH_PRETRAINED = (
    "length_weight",
    "typicality_weight",
    "coverage_weight",
    "pretrained_widening",
    "pretrained_log_sd",
    "peers",
)
_PRETRAINED = [key for key in KEYS if _TYPES[key] == float | None and key not in _UNIFORM]


def _check(key: str, value: Any, *, may_be_none: bool) -> None:
    if _TYPES[key] is bool:
        wanted, valid = "true or false", isinstance(value, bool)
    elif value is None:
        wanted, valid = "a number", may_be_none or key in ("max_scale", "text_dimensions")
    elif isinstance(value, bool) or not isinstance(value, Real):
        wanted, valid = "a number", False
    elif _TYPES[key] in (int, int | None):
        wanted, valid = "a whole number from 2 up", isinstance(value, Integral) and int(value) >= 2
    elif key in ("noise_floor", "extrapolation"):
        wanted, valid = "0 or more", 0 <= float(value) < math.inf
    elif key == "outlier_chance":
        wanted, valid = "between 0 and 1", 0 < float(value) < 1
    else:
        wanted, valid = "above 0", 0 < float(value) < math.inf
    if not valid:
        raise InputError(f"prior.{key} must be {wanted}, not {value!r}.")


_FROM_PUBLIC_DATA: dict[str, Any] = dict.fromkeys(_PRETRAINED)
PRIORS = {
    "shipped": Prior(name="shipped", use_pretrained=True, **_FROM_PUBLIC_DATA),
    "weak": Prior(),
    "paper": Prior(name="paper", uniform=True, standardize=False, question_level=False, text_effect=False),
}
