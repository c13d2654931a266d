"""This module reads a pretrained model's saved settings in the way that sentence-transformers does."""

from typing import NamedTuple

from stsjax.text.encoders.checkpoint import Checkpoint

MODEL_SETTINGS = "config_sentence_transformers.json"
IDENTITY = "identity"  # the name of the activation that leaves a logit unchanged
# These are the default labels of `transformers`, for a config that names none.
UNNAMED_LABELS = {0: "LABEL_0", 1: "LABEL_1"}
_POOLING_FLAGS = {"cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean"}


class Prompts(NamedTuple):
    """Prompts are the prefixes that an encoder was trained to see before a text, such as "query: "."""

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
    """Return the number of leading dimensions to keep of a sentence vector, or None to keep all."""
    return checkpoint.settings(MODEL_SETTINGS).get("truncate_dim")


def read_pooling(checkpoint: Checkpoint, folder: str = "1_Pooling") -> Pooling:
    """Read the pooling settings, saved either as `pooling_mode` or as one flag for each mode.

    The default is mean pooling.
    """
    settings = checkpoint.settings(f"{folder}/config.json")
    flags = [key.removeprefix("pooling_mode_") for key in settings if key.startswith("pooling_mode_")]
    flagged = [_POOLING_FLAGS.get(flag, flag) for flag in flags if settings[f"pooling_mode_{flag}"]]
    modes = settings.get("pooling_mode") or flagged or "mean"
    return Pooling((modes,) if isinstance(modes, str) else tuple(modes), settings.get("include_prompt", True))


def read_labels(checkpoint: Checkpoint) -> tuple[str, ...]:
    """Return the names of a cross-encoder's outputs, in order."""
    config = checkpoint.settings("config.json")
    if not any(name.endswith("SequenceClassification") for name in config.get("architectures") or []):
        raise checkpoint.refusal("is not a cross-encoder, since it has no classifier for a pair of texts")
    names = config.get("id2label") or UNNAMED_LABELS
    return tuple(str(names[number]) for number in sorted(names, key=int))


def read_activation(checkpoint: Checkpoint) -> str:
    """Return the name of the activation that turns a cross-encoder's logit into a score ("sigmoid")."""
    config = checkpoint.settings("config.json")
    named = (
        checkpoint.settings(MODEL_SETTINGS).get("activation_fn")
        or config.get("sentence_transformers", {}).get("activation_fn")
        or config.get("sbert_ce_default_activation_function")
        or ("sigmoid" if len(read_labels(checkpoint)) == 1 else IDENTITY)
    )
    return named.rpartition(".")[2].lower()
