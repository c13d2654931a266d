"""The user's own code, where a config names it with `_target_`."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from stsjax.errors import InputError
from stsjax.store import checksum


def find(key: str, node: Any) -> tuple[Callable, dict[str, Any]]:
    """What the `_target_` under a config key names, and the keywords beside it."""
    if not isinstance(node, Mapping) or not isinstance(name := node.get("_target_"), str):
        raise InputError(f"{key} needs a _target_, as in +{key}._target_=my_module.my_function.")
    try:
        target = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import {key}._target_={name}: {error}. Check the name, and put its folder on PYTHONPATH."
        ) from None
    if not callable(target):
        raise InputError(f"{key}._target_={name} is not a function or a class. Name one.")
    return target, {word: value for word, value in node.items() if word not in ("_target_", "_partial_")}


def factory(key: str, node: Any) -> partial:
    """The target, be it a function or a class, with its keywords filled in."""
    target, keywords = find(key, node)
    try:
        inspect.signature(target).bind_partial(**keywords)
    except TypeError as error:
        raise InputError(f"{key}: {node['_target_']} {error}. Correct the keys beside _target_.") from None
    return partial(target, **keywords)


def function(key: str, node: Any) -> Callable:
    """The target with its keywords: a function that has them filled in, or a class's instance."""
    made = factory(key, node)
    return made() if inspect.isclass(made.func) else made


def source_checksum(key: str, node: Any) -> str:
    """Of the file that defines the target, so that a sweep notices an edit to it. Empty if there is none."""
    file = getattr(inspect.getmodule(find(key, node)[0]), "__file__", None)
    return checksum(Path(file)) if file else ""
