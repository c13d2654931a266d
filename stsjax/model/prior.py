"""This module defines `Prior`, which holds every number that the model takes as given.

docs/methods/priors.md explains each number.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

from pydantic import Field

from stsjax.arguments import NonNegative, Positive, Probability, Share, Switch, checked
from stsjax.errors import InputError, check_choice
from stsjax.flags import UNREADABLE, WRONG_VALUE, Flag

Size = Annotated[int, Field(ge=2), "a whole number from 2 up"]
EndProbability = Annotated[float, Field(ge=0, le=0.5), "a probability from 0 to 0.5"]


class PretrainedPrior(TypedDict):
    """This is one task's prior as fitted on public data. Weights start with the bias, then follow `columns`.

    A log-normal is a pair: the mean and the standard deviation of the logarithm.
    """

    columns: list[str]
    centre: list[float]  # Each column is standardised by subtracting its centre and dividing by its width.
    width: list[float]
    mean: list[float]  # the prior mean of the task's weights
    covariance: list[list[float]]
    spread: list[list[float]]  # a log-normal for each weight
    noise: list[float]  # a log-normal; empty on the logit scale, like the amplitude
    amplitude: list[float]
    taught_by: list[str]  # the names of the data sets
    # If the last columns come from an answer's peers: the slopes by which the other columns predict each.
    peers: NotRequired[list[list[float]]]
    # If the labels pile up at an end, this is the prior of their latent scores, which go on beyond that end.
    latent: NotRequired["PretrainedPrior"]
    pass_fail: NotRequired["PretrainedPrior"]  # the prior for a grader who gives no partial credit
    strictness: NotRequired[list[float]]  # Format 1 alone has this log-normal for the strictness scale.


# The log odds that a part of an answer makes a key point, by feature set. scripts/tune_key_points.py fits
# these weights, except the two that are too rare to fit. Either is enough to lose an otherwise verbatim
# point.
UNFITTED_WEIGHTS = {"number_mismatch": -12.0, "negation_mismatch": -7.0}
KEY_POINT_WEIGHTS = {
    "light": {"bias": -2.7, "recall": 5.5, "missing": -1.8, "behind": -5.5, "other_term": -1.8}
    | UNFITTED_WEIGHTS,
    "encoder": {"bias": -4.3, "recall": 3.4, "missing": -2.2, "behind": -6.0, "other_term": -2.4}
    | {"related_words": 3.9}
    | UNFITTED_WEIGHTS,
    "meaning": {"bias": -2.4, "recall": 3.0, "missing": -2.1, "behind": -5.1, "other_term": -2.8}
    | {"related_words": 2.0, "entailment": 2.1, "contradiction": -1.5}
    | UNFITTED_WEIGHTS,
}


class ListPrior(NamedTuple):
    """The numbers by which a list's entries are weighed for a query, in `stsjax.ranking`.

    The shipped weights for lists were fitted with these values, so the two change together.
    """

    # Each entry has a Gaussian process over the query's vector, solved on the query's nearest examples.
    neighbours: int = 64
    sharpness: float = 1.5  # The kernel is exp(sharpness * (cosine - 1)) - exp(-sharpness).
    noise: float = 0.07  # The variance of an example whose weight is 1.
    answer_weight: float = 0.5  # The weight of an entry's answer as an example. A wording's is 1.
    shrinkage: float = 30.0  # The examples' mean is shrunk as if there were this many more, all zero.
    # An entry's affinity, in logits, is (effect_weight * effect + centre_weight * centre) times
    # (1 + handicap / sqrt(examples)). The handicap keeps an entry with few examples from being crowded out.
    effect_weight: float = 4.5
    centre_weight: float = 3.0
    handicap: float = 1.3
    max_lead: float = 12.0  # An entry's lead over the later ones is capped at this many logits.
    # The first few entries are compared with the query word by word, unless they trail by over the gap.
    contenders: int = 4
    contender_gap: float = 3.0
    # The columns that tell whether a list has an answer are centred on these values.
    usual_closeness: float = 0.5
    usual_length: int = 30
    max_length: int = 300  # The shipped prior has seen no longer list.
    # Labels that never say `none` may just leave such queries out. Then only `max_answered` of them count
    # towards the rate of answers, and the belief that an unrelated query has no answer is worth `unrelated`
    # labels. Such a query has this cosine to the nearest example, and this text effect for its first entry.
    max_answered: int = 20
    unrelated: int = 8
    unrelated_cosine: float = 0.1
    unrelated_effect: float = 0.15


@dataclass(frozen=True, kw_only=True)
class Prior:
    """A prior holds what the model takes as given before it sees a label. Start from `Prior.named`.

    Graded labels are scaled to [0, 1], so a noise of 0.1 is a tenth of the label range. Each standard
    deviation has a log-normal prior, which is stated by its median and by the standard deviation of its
    logarithm (`*_log_sd`). Under `shipped`, None means the value that public data gave.
    """

    name: str = "weak"
    uniform: Switch = False  # standard deviations are uniform, as in the paper, in place of log-normal
    standardize: Switch = True  # the features are centred and scaled
    question_level: Switch = True  # answers to one question share a node, below the named levels
    text_effect: Switch = True  # similar texts in one leaf get similar labels
    use_pretrained: Switch = False

    # The upper ends of the uniform priors. The paper's for the scales is 100, or 10 with several tasks.
    max_scale: Positive | None = None
    max_noise: Positive = 100.0

    # The scale of a task's weights around zero: of its bias, and of each feature's weight.
    bias_scale: Positive = 0.7
    weight_scale: Positive = 0.04
    logit_bias_scale: Positive = 3.0
    logit_weight_scale: Positive = 0.6
    scale_log_sd: Positive = 0.6
    weight_log_sd: Positive = 1.5  # That of `weight_scale` is long, so that a strong feature can win.
    # Beside a feature that the pretrained weights lack, their whole score gets a weight with this scale.
    readers_scale: NonNegative = 0.3
    # The spread of a leaf's weights around its task's, over all the levels between.
    bias_spread: Positive | None = 0.05
    weight_spread: Positive | None = 0.015
    logit_bias_spread: Positive | None = 0.5
    logit_weight_spread: Positive | None = 0.15
    spread_log_sd: Positive | None = 0.6
    pass_fail_spread: Positive = 2.0  # a factor on the spreads, since pass/fail scores range beyond 0 to 1

    noise: Positive | None = 0.1  # the median noise of a task's typical domain, above `noise_floor`
    noise_log_sd: Positive | None = 0.4
    noise_scatter: Positive = 0.25  # the standard deviation of the log noise between domains
    noise_floor: NonNegative = 0.03  # identical labels must not mean certainty

    amplitude: Positive | None = 0.1  # the text effect's standard deviation in a task's typical domain
    amplitude_log_sd: Positive | None = 0.4
    amplitude_scatter: Positive = 0.3  # the standard deviation of the log amplitude between domains
    text_sharpness: Positive = 2.0  # the text effect's kernel is exp(text_sharpness * (cosine - 1))
    text_rank: Size = 320  # the most landmarks in a leaf's basis
    text_bands: Size = 7  # the most distinct eigenvalues in a leaf's basis
    text_dimensions: Size | None = 128  # Embeddings are projected to this size. None keeps them whole.

    # If the labels are all high or much the same, a row unlike the labelled ones gets this extra deviation.
    extrapolation: NonNegative = 0.35

    # These apply to answers with no reference, or with key points: see `fitting.extra_terms`.
    no_reference_deviation: Positive = 0.35  # This extra deviation fades as the question gets labels.
    length_weight: Positive = 0.08
    typicality_weight: Positive = 0.14
    coverage_weight: Positive = 1.3

    # The probability of the lowest grade where a rule fires. docs/reference/rules.md has the measured shares.
    refusal_chance: Probability = 0.98
    contradiction_chance: Probability = 0.96
    other_value_chance: Probability = 0.8
    unreadable_chance: EndProbability = 0.06  # Each end gets this, so that a 90% interval spans the range.
    # The prior mean of the probability that a person grades a repeat afresh. Graded repeats soon overrule it.
    regrade_chance: Probability = 0.3

    # These apply where a judge has given a verdict: see `fitting.judged`.
    verdict_weight: NonNegative = 0.65  # the mean weight of the verdict, on the unit scale
    pass_fail_verdict_weight: NonNegative = 1.4  # the same for pass/fail labels
    logit_verdict_weight: NonNegative = 4.5
    readers_discount: Probability = 0.55  # The verdict replaces this share of the pretrained score.
    verdict_doubt: Positive = 0.4  # the standard deviation of both, as a share of their means
    no_verdict_deviation: NonNegative = 0.2  # A row that lacks its verdict gets this extra deviation.
    judged_proof_chance: Probability = 0.75  # the probability that a parser's proof decides such a row
    disagreement: Positive = 0.75  # A row is flagged if its verdict is this far from the pretrained score.

    # These apply where there are several graders.
    severity: Positive = 0.1  # the standard deviation of the graders' severities, which are normal
    grader_noise: Positive = 0.1  # the standard deviation of a label around the answer's own score
    grader_noise_log_sd: Positive = 0.5

    # In the robust model a domain is an outlier with this probability, and its spread is then widened by this
    # factor. Widening lowers the density of every weight, so a much larger factor would leave no outliers.
    outlier_chance: Share = 0.1
    outlier_widening: Positive = 5.0

    # A pretrained weight has been shrunk toward zero already, so its scale is this many times the bias's.
    pretrained_widening: Positive = 10.0
    pretrained_log_sd: Positive = 0.1
    peers: Switch = True  # an answer is compared with the others to its question, labelled or not
    peers_half_trust: Positive = 5.0  # With this many peers, their evidence gets half of its full weight.
    lists: ListPrior = ListPrior()  # noqa: RUF009 (it is immutable)
    key_points: Mapping[str, Mapping[str, float]] = field(default_factory=KEY_POINT_WEIGHTS.copy, hash=False)
    pretrained: Mapping[str, PretrainedPrior] = field(default_factory=dict, hash=False)  # by task

    @classmethod
    def named(cls, name: str, **changes: Any) -> "Prior":
        """Return the prior "shipped", "weak" or "paper", with other values for the fields in `changes`."""
        check_choice("prior", name, PRIORS)
        prior = PRIORS[name]
        for key in changes:
            check_choice("number of the prior", key, KEYS)
            if key not in prior.keys:
                users = " or ".join(f"prior={other}" for other, each in PRIORS.items() if key in each.keys)
                raise InputError(f"prior.{key} has no effect on the {name} prior, and needs {users}.")
        return replace(prior, **changes) if changes else prior

    def __post_init__(self) -> None:
        for key in KEYS:
            # Without pretrained numbers, None has nothing to stand for.
            kind = Positive if key in _PRETRAINED and not self.use_pretrained else _TYPES[key]
            object.__setattr__(self, key, checked(f"prior.{key}", getattr(self, key), kind))
        if self.uniform and (self.text_effect or self.use_pretrained):
            raise InputError("Uniform priors go with neither the text effect nor a pretrained prior.")

    @property
    def keys(self) -> list[str]:
        """The fields that have an effect on this prior."""
        if self.uniform:
            return [*_SHARED, *_UNIFORM]
        unused = _UNIFORM if self.use_pretrained else (*_UNIFORM, *_WITH_PRETRAINED)
        return [key for key in KEYS if key not in (*unused, "uniform", "use_pretrained")]

    @property
    def rule_chances(self) -> dict[str, float]:
        """The probability that a rule's verdict holds, by the rule's flag. Any other verdict is certain."""
        chances = {Flag.REFUSAL: self.refusal_chance, Flag.CONTRADICTS: self.contradiction_chance}
        chances |= dict.fromkeys(WRONG_VALUE, self.other_value_chance)
        chances |= dict.fromkeys(UNREADABLE, self.unreadable_chance)
        return {flag.value: chance for flag, chance in chances.items()}

    @property
    def uses_peers(self) -> bool:
        """Whether an answer is compared with the other answers to its question."""
        return self.peers and any("peers" in each for each in self.pretrained.values())

    def resolved(self, pretrained: Mapping[str, PretrainedPrior]) -> "Prior":
        """Return the prior with every number filled in, as a fit uses it and a model file holds it.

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
KEYS = [key for key in _TYPES if key not in ("name", "lists", "key_points", "pretrained")]
_SHARED: tuple[str, ...] = ("standardize", "question_level", "outlier_chance", "outlier_widening")
_SHARED += ("severity", "grader_noise", "grader_noise_log_sd", "text_dimensions", "regrade_chance")
_SHARED += ("refusal_chance", "contradiction_chance", "other_value_chance", "unreadable_chance")
_UNIFORM = ("max_scale", "max_noise")
_WITH_PRETRAINED = (
    "readers_scale",
    "readers_discount",
    "disagreement",
    "length_weight",
    "typicality_weight",
    "coverage_weight",
    "pretrained_widening",
    "pretrained_log_sd",
    "peers",
    "peers_half_trust",
)
_PRETRAINED = [key for key in KEYS if _TYPES[key] == Positive | None and key not in _UNIFORM]


_FROM_PUBLIC_DATA: dict[str, Any] = dict.fromkeys(_PRETRAINED)
PRIORS = {
    "shipped": Prior(name="shipped", use_pretrained=True, **_FROM_PUBLIC_DATA),
    "weak": Prior(),
    "paper": Prior(name="paper", uniform=True, standardize=False, question_level=False, text_effect=False),
}
