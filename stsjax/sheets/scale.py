"""The range that a table's labels are on, and the check that they lie within it."""

from collections.abc import Collection

from stsjax import tasks
from stsjax.data.label_range import LabelRange
from stsjax.errors import InputError
from stsjax.sheets.chunk import Chunk

PERCENT = LabelRange(0.0, 100.0)  # the model's range, if questions have different maximum points


def range_of(maxima: Collection[float]) -> LabelRange | None:
    """Return the label range that the questions' distinct maximum points imply."""
    if not maxima:
        return None
    return LabelRange(0.0, max(maxima)) if len(maxima) == 1 else PERCENT


def check_labels(chunk: Chunk, label_range: LabelRange, mend: str) -> None:
    """Refuse a graded label below the range, or above its question's maximum or else the range's.

    `mend` says what else the user could do than correct the label.
    """
    labels, tops = chunk.pairs["label"], chunk.pairs["max_points"].fill_null(label_range.high)
    graded = ~chunk.pairs["task"].is_in(tasks.having("ranked"))
    if len(outside := (graded & ((labels < label_range.low) | (labels > tops))).arg_true()):
        pair = outside[0]
        raise InputError(
            f"{chunk.where(pair)}: {labels[pair]:g} is outside the range {label_range.low:g} to "
            f"{tops[pair]:g}. Correct it, or {mend}. "
            "If it means ungraded, name it with --missing (missing in Python)."
        )
