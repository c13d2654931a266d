"""A clock for the benchmarks that leaves out compilation, without doing the work twice."""

import time
from collections.abc import Callable
from typing import TypeVar

import jax

Result = TypeVar("Result")


def cpu_seconds(work: Callable[[], Result]) -> tuple[Result, float]:
    """The result, and the CPU seconds from the end of the last compilation."""
    starts = [time.process_time()]

    def listen(event: str, duration: float, **_: object) -> None:
        if "/compile/" in event:
            starts.append(time.process_time())

    jax.monitoring.register_event_duration_secs_listener(listen)
    result = work()
    jax.monitoring.unregister_event_duration_listener(listen)
    return result, time.process_time() - starts[-1]
