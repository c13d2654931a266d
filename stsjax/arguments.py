"""The types of the public API's arguments, which pydantic checks.

Each type's last annotation says in words what is wanted, for the error message.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from numbers import Real
from typing import Annotated, Any, get_args, get_origin

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    InstanceOf,
    Strict,
    StrictStr,
    TypeAdapter,
    ValidationError,
)

from stsjax.errors import InputError


def listed(value: object) -> list[Any]:
    """Return the items of a collection, or a list that holds a single value."""
    is_collection = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return list(value) if is_collection and not hasattr(value, "columns") else [value]  # type: ignore[call-overload]


# Left to itself, pydantic would take the text "1", and True, for a number. A user who passes either has
# erred.
_NUMERIC = BeforeValidator(
    lambda value: value if isinstance(value, Real) and not isinstance(value, bool) else None
)
_Number = Annotated[float, Field(allow_inf_nan=False), _NUMERIC]

Name = Annotated[StrictStr, "a name"]
Names = Annotated[Sequence[StrictStr], BeforeValidator(listed), "a name or a list of names"]
Location = Annotated[StrictStr | InstanceOf[os.PathLike], "a name or a path"]
Switch = Annotated[bool, Strict(), "True or False"]
Whole = Annotated[int, _NUMERIC, "a whole number"]
Count = Annotated[int, Field(ge=1), _NUMERIC, "a whole number from 1 up"]
Number = Annotated[_Number, "a number"]
Positive = Annotated[_Number, Field(gt=0), "a number above 0"]
NonNegative = Annotated[_Number, Field(ge=0), "a number from 0 up"]
Share = Annotated[_Number, Field(gt=0, lt=1), "a share between 0 and 1"]
Probability = Annotated[_Number, Field(ge=0, le=1), "a probability from 0 to 1"]


def instance_of(*kinds: type) -> AfterValidator:
    """Return an annotation that asks for one of these classes, and does not look inside the value."""

    def check(value: object) -> object:
        if not isinstance(value, kinds):
            raise ValueError(value)
        return value

    return AfterValidator(check)


def checked(name: str, value: Any, kind: Any) -> Any:
    """Return the value as its type, or raise an InputError that names the argument."""
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError:
        wanted = (kind if get_origin(kind) is Annotated else get_args(kind)[0]).__metadata__[-1]
        raise wrong_type(name, value, wanted) from None


def wrong_type(name: str, value: object, wanted: str) -> InputError:
    return InputError(f"`{name}` must be {wanted}, not {value!r:.60}.")


_adapter = cache(TypeAdapter)
