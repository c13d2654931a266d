import pytest

from stsjax.text.encoder import ModelDownloadError


def downloaded(load, model):
    """`load(model)`. The test is skipped if the hub is out of reach, and fails on any other error."""
    try:
        return load(model)
    except ModelDownloadError as error:
        pytest.skip(str(error))
