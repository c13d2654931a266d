"""A scorer's settings, checked once."""

from dataclasses import dataclass
from functools import cached_property

from stsjax.data.label_range import LabelRange
from stsjax.errors import check_choice
from stsjax.features.sets import FeatureSet
from stsjax.fitting.dataset import Inputs
from stsjax.fitting.design import MODELS, PRIORS
from stsjax.inference.samplers import Sampler, check_pairing
from stsjax.tasks import of_pairs


@dataclass(frozen=True)
class Options:
    """The arguments of `Scorer`, as plain values that a model file can hold."""

    task: str | None
    levels: list[str] | None
    label_range: tuple[float, float] | None
    features: list[str]
    encoder: str
    cross_encoder: str | None
    model: str
    prior: str
    sampler: str
    device: str
    seed: int
    log_likelihood: bool

    def __post_init__(self) -> None:
        check_choice("task", self.task or "sts", of_pairs())
        check_choice("model", self.model, MODELS)
        check_choice("prior", self.prior, PRIORS)
        check_choice("device", self.device, ("cpu", "gpu"))
        check_pairing(Sampler(self.sampler).name, robust=self.model == "robust")
        _ = self.inputs, self.scale

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.parse(self.features, FeatureSet("", self.encoder, self.cross_encoder))

    @cached_property
    def scale(self) -> LabelRange | None:
        return None if self.label_range is None else LabelRange.given(self.label_range)
