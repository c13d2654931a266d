import os
from pathlib import Path

# The workers have the cores, and BLAS reads this on import.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import jax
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


@pytest.fixture(scope="session", autouse=True)
def shared_compilation(tmp_path_factory):
    """Compiling takes most of the tests' time, so the workers of one run share their compiled code."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(folder / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("STSJAX_DATA")
    if not folder or not (Path(folder) / "sts").is_dir():
        pytest.skip("needs the public data: set STSJAX_DATA to a folder and run `stsjax data fetch`")
    return Path(folder)
