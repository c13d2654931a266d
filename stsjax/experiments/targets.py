"""This module imports the user's own code, which a config names with `_target_`."""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from stsjax.errors import InputError
from stsjax.store import checksum


def find(key: str, node: Any) -> tuple[Callable, dict[str, Any]]:
    """Return the callable that a config node's `_target_` names, and the node's other keywords."""
    if not isinstance(node, Mapping) or not isinstance(name := node.get("_target_"), str):
        raise InputError(f"{key} needs a _target_, as in ++{key}._target_=my_module.my_function.")
    if str(Path.cwd()) not in sys.path:  # It comes last, so that it hides no installed module.
        sys.path.append(str(Path.cwd()))
    try:
        target = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import {key}._target_={name}: {error}. Check the name, and run from its folder, or put "
            "that on PYTHONPATH."
        ) from None
    if not callable(target):
        raise InputError(f"{key}._target_={name} is not a function or a class. Name one.")
    return target, {word: value for word, value in node.items() if word not in ("_target_", "_partial_")}


def factory(key: str, node: Any) -> partial:
    """Return the target, which is a function or a class, with its keywords bound."""
    target, keywords = find(key, node)
    try:
        inspect.signature(target).bind_partial(**keywords)
    except TypeError as error:
        raise InputError(f"{key}: {node['_target_']} {error}. Correct the keys beside _target_.") from None
    return partial(target, **keywords)


def function(key: str, node: Any) -> Callable:
    """Return the target function with its keywords bound, or an instance of the target class."""
    made = factory(key, node)
    return made() if inspect.isclass(made.func) else made


def source_checksum(key: str, node: Any) -> str:
    """Return the checksum of the target's source file, if any, so that a sweep notices edits."""
    file = getattr(inspect.getmodule(find(key, node)[0]), "__file__", None)
    return checksum(Path(file)) if file else ""
