import pytest


@pytest.fixture
def no_extra(monkeypatch):
    """Make sentence-transformers appear not to be installed."""
    monkeypatch.setattr("stsjax.text.encoders.engines.find_spec", lambda name: None)
