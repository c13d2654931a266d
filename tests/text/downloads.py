import pytest

from stsjax.text.encoder import ModelDownloadError


def downloaded(load, model):
    """Return `load(model)`, or skip the test if the model is not cached and the hub cannot be reached."""
    try:
        return load(model)
    except ModelDownloadError as error:
        pytest.skip(str(error))
