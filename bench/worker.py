"""A child process that runs one competitor, so that it can be stopped and its memory measured.

This module must not import `apriori_numba` eagerly: a worker chooses the checkout that it imports.
"""

import gc
import math
import multiprocessing
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import psutil

lazy from apriori_numba.kernels.threads import limit_threads

from .measurement import get_peak_bytes, record_parallel_seconds, reset_peak, time_call
from .workloads import Workload

SETUP_TIMEOUT = 300.0
"""The seconds allowed for whatever is not compared: converting input, compiling, checksums."""
MEMORY_LIMIT = 12e9


@dataclass(frozen=True)
class Competitor:
    """One algorithm of one library. The first word of `name` is the library."""

    name: str
    prepare: Callable[[Workload], Callable[[], Any]]
    """Converts the workload to the library's input, and returns the call to time."""
    checksum: Callable[[Any], tuple] | None
    """Reduces the call's result to its row count and some sums. None skips the check."""
    is_in_process: bool = True
    """False if the work is done in a further process, whose memory is not measured."""

    @property
    def library(self) -> str:
        return self.name.split()[0]


class _RunRequest(NamedTuple):
    inspect: bool
    profile: bool
    thread_count: int | None


class Measurement(NamedTuple):
    """One run. The fields after `seconds` are set only by the options of `Worker.run`."""

    seconds: float
    checksum: tuple | None = None
    peak_mb: int | None = None
    result_mb: int | None = None
    serial_seconds: float | None = None


class _RunError(Exception):
    """A run has no result. The message is what a table shows instead of its time."""


def _measure_run(
    connection: Connection, call: Callable[[], Any], competitor: Competitor, request: _RunRequest
) -> Measurement:
    baseline = reset_peak() if request.inspect else 0
    connection.send("started")
    with ExitStack() as stack:
        if request.thread_count:
            stack.enter_context(limit_threads(request.thread_count))
        launches = stack.enter_context(record_parallel_seconds()) if request.profile else None
        seconds, result = time_call(call)
    connection.send("finished")
    if not request.inspect:
        return Measurement(seconds)
    peak_mb = round((get_peak_bytes() - baseline) / 1e6)
    return Measurement(
        seconds,
        checksum=competitor.checksum and competitor.checksum(result),
        peak_mb=peak_mb if competitor.is_in_process else None,
        result_mb=round(result.nbytes / 1e6) if hasattr(result, "nbytes") else None,
        serial_seconds=None if launches is None else seconds - sum(launches),
    )


def _run_request_loop(connection: Connection, checkout: Path) -> None:
    """Prepare each (competitor, workload) received, and run it for each request that follows."""
    assert "apriori_numba" not in sys.modules, "It was imported before the checkout was chosen."
    sys.path.insert(0, str(checkout))
    warnings.simplefilter("ignore")
    try:
        request = connection.recv()
        while True:
            competitor, workload = request
            call = None  # Free the previous input before the next is built.
            gc.collect()
            gc.freeze()  # Later collections need not traverse the libraries.
            (gc.enable if workload.collects_garbage else gc.disable)()
            call = competitor.prepare(workload)
            connection.send("prepared")
            while isinstance(request := connection.recv(), _RunRequest):
                gc.collect()
                connection.send(_measure_run(connection, call, competitor, request))
    except EOFError:  # The parent has exited.
        return
    except Exception as error:
        print(f"A worker failed: {error!r:.300}", file=sys.stderr)
        connection.send(_RunError(type(error).__name__))


class Worker:
    """The process starts at `load`, and persists until `close` or a failed run.

    `times` has the seconds of each run on the current workload with the default threads, and
    `inspection` the last run with `inspect=True`. `failure` says why a run had no result.
    """

    def __init__(self, checkout: Path = Path(__file__).parents[1]) -> None:
        self._checkout, self._process = checkout.resolve(), None

    @property
    def is_running(self) -> bool:
        return self._process is not None

    @property
    def best_seconds(self) -> float:
        return min(self.times, default=math.inf)

    def load(self, competitor: Competitor, workload: Workload) -> None:
        """Prepare `workload` for `competitor`, and discard the previous measurements."""
        if not self.is_running:
            context = multiprocessing.get_context("forkserver")
            context.set_forkserver_preload(["bench.competitors"])
            self._connection, child_connection = context.Pipe()
            arguments = child_connection, self._checkout
            self._process = context.Process(target=_run_request_loop, args=arguments, daemon=True)
            self._process.start()
        self.competitor, self.times, self.failure = competitor, list[float](), ""
        self.inspection = Measurement(math.inf)
        self._send((competitor, workload), [SETUP_TIMEOUT])

    def run(
        self,
        timeout: float = SETUP_TIMEOUT,
        *,
        inspect: bool = False,
        profile: bool = False,
        thread_count: int | None = None,
    ) -> float:
        """Run once and return the seconds, or infinity after a failure or `timeout` seconds.

        `inspect` measures the checksum and the memory, and with `profile` also the serial time.
        `profile` and `thread_count` apply only to this checkout's `apriori_numba`.
        """
        request = _RunRequest(inspect, profile, thread_count)
        if (measurement := self._send(request, [SETUP_TIMEOUT, timeout, SETUP_TIMEOUT])) is None:
            return math.inf
        if inspect:
            self.inspection = measurement
        if thread_count is None:
            self.times.append(measurement.seconds)
        return measurement.seconds

    def close(self) -> None:
        if self.is_running:
            self._process.kill()
            self._process.join()
            self._process = None

    def _send(self, request: object, timeouts: list[float]) -> Any:
        """Wait for one reply per timeout, and return the last. Return None after a failure."""
        if not self.is_running:
            return None
        try:
            self._connection.send(request)
            return [self._wait_for_reply(timeout) for timeout in timeouts][-1]
        except (_RunError, EOFError, ConnectionError, psutil.NoSuchProcess) as error:
            self.failure = str(error) if isinstance(error, _RunError) else "crashed"
            self.close()
            return None

    def _wait_for_reply(self, timeout: float) -> Any:
        deadline = time.monotonic() + timeout
        while not self._connection.poll(0.1):
            if time.monotonic() > deadline:
                raise _RunError(f"> {timeout * 1e3:,.0f}")
            if psutil.Process(self._process.pid).memory_info().rss > MEMORY_LIMIT:
                raise _RunError(f"> {MEMORY_LIMIT / 1e9:.0f} GB")
        if isinstance(reply := self._connection.recv(), _RunError):
            raise reply
        return reply
