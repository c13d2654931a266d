"""The settings that a model's authors saved, read as sentence-transformers reads them."""

from typing import NamedTuple

from stsjax.text.encoders.checkpoint import Checkpoint

MODEL_SETTINGS = "config_sentence_transformers.json"
IDENTITY = "identity"  # the activation that leaves a logit as it is
UNNAMED_LABELS = {0: "LABEL_0", 1: "LABEL_1"}  # what `transformers` means by a config that names none
_POOLING_FLAGS = {"cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean"}


class Prompts(NamedTuple):
    """What an encoder was trained to read before a text, such as "query: "."""

    default: str = ""
    query: str = ""
    document: str = ""


class Pooling(NamedTuple):
    modes: tuple[str, ...]
    includes_prompt: bool


def read_prompts(checkpoint: Checkpoint) -> Prompts:
    settings = checkpoint.settings(MODEL_SETTINGS)
    saved = settings.get("prompts") or {}
    default = saved.get(settings.get("default_prompt_name")) or ""

    def first(*names: str) -> str:
        named = [saved[name] for name in names if name in saved]
        return next(filter(None, named), "") if named else default

    return Prompts(default, first("query"), first("document", "passage", "corpus"))


def read_truncation(checkpoint: Checkpoint) -> int | None:
    """How many of a vector's first numbers are kept, or None for all."""
    return checkpoint.settings(MODEL_SETTINGS).get("truncate_dim")


def read_pooling(checkpoint: Checkpoint, folder: str = "1_Pooling") -> Pooling:
    """Read both of the forms in which pooling is saved. A model that names none takes the mean."""
    settings = checkpoint.settings(f"{folder}/config.json")
    flags = [key.removeprefix("pooling_mode_") for key in settings if key.startswith("pooling_mode_")]
    flagged = [_POOLING_FLAGS.get(flag, flag) for flag in flags if settings[f"pooling_mode_{flag}"]]
    modes = settings.get("pooling_mode") or flagged or "mean"
    return Pooling((modes,) if isinstance(modes, str) else tuple(modes), settings.get("include_prompt", True))


def read_labels(checkpoint: Checkpoint) -> tuple[str, ...]:
    """The names of a cross-encoder's outputs, in order."""
    config = checkpoint.settings("config.json")
    if not any(name.endswith("SequenceClassification") for name in config.get("architectures") or []):
        raise checkpoint.refusal("is not a cross-encoder, since it has no classifier for a pair of texts")
    names = config.get("id2label") or UNNAMED_LABELS
    return tuple(str(names[number]) for number in sorted(names, key=int))


def read_activation(checkpoint: Checkpoint) -> str:
    """What makes a score of a cross-encoder's logit, such as "sigmoid"."""
    config = checkpoint.settings("config.json")
    named = (
        checkpoint.settings(MODEL_SETTINGS).get("activation_fn")
        or config.get("sentence_transformers", {}).get("activation_fn")
        or config.get("sbert_ce_default_activation_function")
        or ("sigmoid" if len(read_labels(checkpoint)) == 1 else IDENTITY)
    )
    return named.rpartition(".")[2].lower()
