"""Change this process's arguments or environment for a while. Hydra and its workers read both."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager


@contextmanager
def argv(arguments: Sequence[str]) -> Iterator[None]:
    """Set `sys.argv` to `arguments` within the block."""
    before, sys.argv = sys.argv, list(arguments)
    try:
        yield
    finally:
        sys.argv = before


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set `variables` within the block, and then put the whole environment back as it was."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
