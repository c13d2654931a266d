"""An experiment's settings. `conf/` fills them in, and docs/configs.md describes each."""

from dataclasses import dataclass, field


@dataclass
class DataSettings:
    name: str = "example"
    # The rest are for the user's own file.
    path: str | None = None
    task: str | None = None
    levels: list[str] | None = None
    label_range: list[float] | None = None
    columns: dict[str, str] = field(default_factory=dict)
    key: str | None = None
    labels: list[str] = field(default_factory=list)
    sheet: str | None = None
    encoding: str | None = None

    def files(self) -> list[str]:
        """All of the user's files that are read."""
        return [file for file in (self.path, self.key, *self.labels) if file]


@dataclass
class FeatureSettings:
    name: str | None = "encoder"
    columns: list[str] = field(default_factory=list)
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    cross_encoder: str | None = None
    vectors: str | None = None
    parser: str | None = None


@dataclass
class ModelSettings:
    names: list[str] = field(default_factory=lambda: ["adaptive"])


@dataclass
class PriorSettings:
    name: str = "shipped"
    max_scale: float | None = None


@dataclass
class SamplerSettings:
    name: str = "gibbs"
    chains: int = 4
    warmup: int | None = None
    draws: int | None = None


@dataclass
class ExperimentSettings:
    name: str = "curves"
    title: str = "Learning curves"


@dataclass
class Settings:
    experiment: ExperimentSettings = field(default_factory=ExperimentSettings)
    data: DataSettings = field(default_factory=DataSettings)
    features: FeatureSettings = field(default_factory=FeatureSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    prior: PriorSettings = field(default_factory=PriorSettings)
    sampler: SamplerSettings = field(default_factory=SamplerSettings)
    train_sizes: list[int] = field(default_factory=lambda: [20, 50, 75])
    splits: int = 20
    seed: int = 2016
    device: str = "cpu"
    log_likelihood: bool = False
