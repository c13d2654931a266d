"""This module handles the grades that a step allows on the unit scale: 0, step, 2 step, ... and 1.

The last gap is shorter if the step does not divide the range. `xp` is `numpy` or `jax.numpy`.
"""

from types import ModuleType
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

TOLERANCE = 1e-3  # A label within this many steps of a grade counts as that grade.


def nearest(value: Any, step: Any, xp: ModuleType = np) -> Any:
    """Return the nearest grade. A value halfway between two grades is rounded up."""
    below = xp.clip(xp.floor(value / step), 0, _gaps(step, xp) - 1)
    lower, upper = _grade(below, step, xp), _grade(below + 1, step, xp)
    return xp.where(value < (lower + upper) / 2, lower, upper)


def cuts(grade: Any, step: Any, xp: ModuleType = np) -> tuple[Any, Any]:
    """Return the two cutpoints between which values round to this grade. The outermost are infinite."""
    number = xp.where(grade >= 1, _gaps(step, xp), xp.round(grade / step))
    previous, own, following = (_grade(number + shift, step, xp) for shift in (-1, 0, 1))
    return xp.where(own > 0, (previous + own) / 2, -xp.inf), xp.where(own < 1, (own + following) / 2, xp.inf)


def every(step: float) -> Float[np.ndarray, " grade"]:
    return _grade(np.arange(_gaps(step, np) + 1), step, np)


def are_grades(label: Float[np.ndarray, " pair"], step: Any) -> Bool[np.ndarray, " pair"]:
    return np.abs(label - nearest(label, step)) <= TOLERANCE * np.minimum(step, 1.0)


def _gaps(step: Any, xp: ModuleType) -> Any:
    return xp.maximum(xp.ceil(1 / step - TOLERANCE), 1)


def _grade(number: Any, step: Any, xp: ModuleType) -> Any:
    return xp.where(number < _gaps(step, xp), number * step, 1.0)
