"""How an answer is compared with the release's.

Numbers agree to 1e-6, and text exactly. A later version may add keys to an answer, and may reword standard
output as long as its numbers stay.

A sampler repeats its draws only where every rounding is the same: on another CPU or JAX one accept or reject
flips, and the chains part. There `same_draws` is false, and sampled results are held to Monte Carlo error.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest

UNSUPPORTED = "adds to the reference, or changes it"
BLANK = "text_b is empty"
STEP = re.compile(r"--step ([\d.]+)")
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
# A mean of 400 effective draws has an error of sd / 20. Five errors of the difference of two are 0.35 sd.
SHARE_OF_SD = 5 * np.sqrt(2 / 400)
# The same for a prediction or a metric, whose posterior sd is taken as a fifth of its column's size at most.
SHARE_OF_SIZE = SHARE_OF_SD / 5
# What jumps when a prediction crosses a threshold or passes a neighbour, or is itself a single draw.
UNSTEADY = {"stdout", "review", "rank", "draws", "sd", "quadratic_kappa", "exact_agreement"}
UNSTEADY |= {"adjacent_agreement", "coverage", "candidate", "candidate_id", "map", "mrr"}
UNSTEADY |= {"map_clean", "mrr_clean"}


def recorded(name):
    return json.loads(Path(__file__).parent.joinpath(f"{name}.json").read_bytes())


def differences(found, recorded, *, same_draws=True, tolerance=1e-6, where="") -> Iterator[str]:
    """A line for each entry of `recorded` that `found` does not match."""
    for key, old in recorded.items():
        here = f"{where}/{key}"
        if key not in found:
            yield f"{here} is missing"
        elif isinstance(old, dict):
            yield from differences(found[key], old, same_draws=same_draws, tolerance=tolerance, where=here)
        elif key == "header":  # a later version may add columns
            yield from _cells([name for name in found[key] if name in old], old, np.zeros(len(old)), here)
        elif same_draws or key.split()[-1] not in UNSTEADY:
            new, old = _values(key, found[key]), _values(key, old)
            limits = tolerance if same_draws else _monte_carlo_error(key, recorded) + _step(where)
            yield from _cells(new, old, np.broadcast_to(limits, len(old)), here)


def _values(key, value):
    if key == "review":  # Release 0.3.0 added this flag, since hedges got unflagged full marks.
        value = [each and each.removeprefix(UNSUPPORTED).removeprefix("; ") for each in value]
        # A blank answer's interval has no width, though release 0.1.0 called it wide.
        return [BLANK if each == f"{BLANK}; wide interval" else each for each in value]
    if key == "stdout":
        return [float(number) for number in NUMBER.findall(value)]
    return value if isinstance(value, list) else [value]


def _monte_carlo_error(key, recorded):
    if key == "mean" and "draws" in recorded:
        return SHARE_OF_SD * np.array(recorded["sd"])
    sizes = [abs(value) for value in _values(key, recorded[key]) if isinstance(value, float)]
    return SHARE_OF_SIZE * max([1.0, *sizes])


def _step(where):
    """A rounded grade can fall on either side of a half step."""
    return float(match[1]) if (match := STEP.search(where)) else 0.0


def _cells(new, old, limits, where):
    if len(new) != len(old):
        yield f"{where} has {len(new)} values, and had {len(old)}: {new[:12]} against {old[:12]}"
        return
    wrong = [i for i, values in enumerate(zip(new, old, limits, strict=True)) if not _same(*values)]
    if wrong:
        at = wrong[0]
        yield f"{where}[{at}] is {new[at]!r}, and was {old[at]!r} ({len(wrong)} of {len(old)} differ)"


def _same(new, old, limit):
    if not isinstance(old, float):
        return new == old
    # The relative part is for large values, which the recorded files hold to nine digits.
    return new == pytest.approx(old, abs=limit, rel=1e-6, nan_ok=True)
