"""What the commands and the report ask of a scorer, beyond its public methods."""

from dataclasses import asdict
from typing import Any

from stsjax.scoring.scorer import Scorer


def settings(scorer: Scorer) -> dict[str, Any]:
    """A fitted scorer's keywords, with the levels and the range that the fit settled on."""
    fitted = scorer._fitted
    assert fitted is not None
    return asdict(fitted.options) | {"levels": fitted.levels, "label_range": list(fitted.choices.scale[:2])}
