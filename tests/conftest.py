import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STSJAX_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("STSJAX_DATA")
    if not folder or not (Path(folder) / "sts").is_dir():
        pytest.skip("needs the public data: set STSJAX_DATA to a folder and run `stsjax data fetch`")
    return Path(folder)
