"""Time and memory of calls in this process. Linux only."""

import ctypes
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pyarrow

lazy from apriori_numba.kernels import threads


def _read_status_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def get_peak_bytes() -> int:
    """Return the peak resident memory since the last `reset_peak`."""
    return _read_status_bytes("VmHWM")


def reset_peak() -> int:
    """Reset the peak to the current resident memory, and return that in bytes.

    Freed pages are first returned to the system, or their reuse would not count.
    """
    pyarrow.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _read_status_bytes("VmRSS")


def time_call[T](call: Callable[[], T]) -> tuple[float, T]:
    """Return the seconds and the result of `call`. Freeing the result is not timed."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def measure_ms(call: Callable[[], object], run_count: int = 3, *, warm_up: bool = True) -> float:
    """Return the minimum milliseconds of `run_count` runs of `call`."""
    if warm_up:
        call()
    return 1e3 * min(time_call(call)[0] for _ in range(run_count))


def measure_peak_mb(call: Callable[[], object]) -> int:
    """Return the peak memory of `call`, in megabytes above that in use before it."""
    baseline = reset_peak()
    call()
    return round((get_peak_bytes() - baseline) / 1e6)


@contextmanager
def record_parallel_seconds() -> Iterator[list[float]]:
    """Collect the duration of each launch on the thread pool. This uses a private interface."""
    durations, run_on_pool = [], threads.run_on_pool

    def run_timed(*arguments: object) -> None:
        durations.append(time_call(lambda: run_on_pool(*arguments))[0])

    with patch.object(threads, "run_on_pool", run_timed):
        yield durations
