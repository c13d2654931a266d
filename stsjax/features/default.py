"""Choose the feature set when the user names none."""

from collections.abc import Iterable

from stsjax.features.meaning import default_cross_encoder
from stsjax.features.recipe import DEFAULT_SET
from stsjax.tasks import Task
from stsjax.text.encoder import ModelDownloadError, load_cross_encoder, load_encoder
from stsjax.text.encoders.checkpoint import DEFAULT_ENCODER
from stsjax.text.language import has_english_vocabulary

ENCODER_ALONE = "encoder"


def default_set(tasks: Iterable[Task], encoder: str, cross_encoder: str | None) -> str:
    """Choose `DEFAULT_SET`, unless its cross-encoders cannot read the languages that the encoder reads.

    The cross-encoders that the tasks need are downloaded here.
    """
    if cross_encoder:
        return DEFAULT_SET
    model = load_encoder(encoder)
    if encoder != DEFAULT_ENCODER and not has_english_vocabulary(model.tokenizer):
        return ENCODER_ALONE
    for name in sorted(set(map(default_cross_encoder, tasks))):
        try:
            load_cross_encoder(name)
        except ModelDownloadError as error:
            raise ModelDownloadError(
                f"The default features need {name}, which could not be downloaded. Connect and try again, or "
                f"use the less accurate `--features {ENCODER_ALONE}` (`features` in Python)."
            ) from error
    return DEFAULT_SET
