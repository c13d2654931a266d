import pytest


@pytest.fixture
def no_extra(monkeypatch):
    """As if sentence-transformers were not installed."""
    monkeypatch.setattr("stsjax.text.encoders.engines.find_spec", lambda name: None)
