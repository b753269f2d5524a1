"""Numba's thread pool, which belongs to the whole process and so is shared with the host."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import numba

MAX_THREADS: int = numba.config.NUMBA_NUM_THREADS
_PF_FORKNOEXEC = 0x40
"""Linux's flag for a process that was forked and has not called exec."""
_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def _has_openmp_started() -> bool:
    with suppress(ValueError):  # No threading layer has started.
        return numba.threading_layer() == "omp"
    return False


def _is_forked() -> bool:
    """Ask Linux, since a fork before this module was imported ran no hook."""
    with suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _PF_FORKNOEXEC)
    return False


_launch_lock = threading.Lock()
"""Numba's workqueue layer aborts on two launches at once."""
_is_pool_usable = not (_has_openmp_started() and _is_forked())
"""OpenMP ends a process that launches on a pool which it inherited through a fork."""


def _reset_after_fork() -> None:
    global _launch_lock, _is_pool_usable
    _launch_lock, _is_pool_usable = threading.Lock(), not _has_openmp_started()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Limit the kernels that this thread calls to `count` threads. None changes nothing."""
    token = _thread_limit.set(count or _thread_limit.get())
    try:
        yield
    finally:
        _thread_limit.reset(token)


def get_thread_count() -> int:
    """Return the number of threads that a kernel may use now."""
    return min(_thread_limit.get() or MAX_THREADS, MAX_THREADS) if _is_pool_usable else 1


@cache
def start_pool() -> None:
    """Start the pool. Numba fixes multiprocessing's start method as it does so: undo that."""
    start_method = multiprocessing.get_start_method(allow_none=True)
    try:
        numba.get_num_threads()
    finally:
        multiprocessing.set_start_method(start_method, force=True)


def run_on_pool(kernel: Callable[..., None], arguments: tuple[object, ...]) -> None:
    """Call a parallel `kernel`, on no more threads than `limit_threads` allows."""
    with _launch_lock:
        if _thread_limit.get() is None:  # Numba's own setting applies.
            kernel(*arguments)
            return
        previous_count = numba.get_num_threads()
        try:
            numba.set_num_threads(get_thread_count())
            kernel(*arguments)
        finally:
            numba.set_num_threads(previous_count)
