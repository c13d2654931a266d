"""This module times the benchmarks without their compilation, and without doing the work twice."""

import time
from collections.abc import Callable
from typing import TypeVar

import jax

Result = TypeVar("Result")


def cpu_seconds(work: Callable[[], Result]) -> tuple[Result, float]:
    """Return the work's result, and the CPU seconds since the end of its last compilation."""
    starts = [time.process_time()]

    def listen(event: str, duration_secs: float, **_: object) -> None:
        if "/compile/" in event:
            starts.append(time.process_time())

    jax.monitoring.register_event_duration_secs_listener(listen)
    result = work()
    jax.monitoring.unregister_event_duration_listener(listen)
    return result, time.process_time() - starts[-1]
