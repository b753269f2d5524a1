"""Checks of the available memory, so that a large allocation raises instead of killing Python."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path, PurePosixPath
from types import TracebackType

lazy import psutil
lazy import pyarrow as pa

from .exceptions import Message, TooManyResults

_UNCHECKED_BYTES = 2**27
_PROCESS_DIRECTORY = Path("/proc/self")
_CGROUP_FILES = {  # The limit file, the usage file, and the prefix of hierarchical statistics.
    "cgroup": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    "cgroup2": ("memory.max", "memory.current", ""),
}

_suggestion = ContextVar[Message](
    "suggestion", default="Process less data at a time, or free some memory."
)


def get_available_bytes() -> int:
    """Return the minimum of the free bytes of the machine, the cgroups and the address space."""
    process, free_bytes = psutil.Process(), [psutil.virtual_memory().available]
    with suppress(OSError):  # The system has no control groups.
        for version, group in _find_control_groups(_PROCESS_DIRECTORY):
            with suppress(OSError, ValueError):  # This group has no limit.
                free_bytes.append(_get_free_bytes(group, *_CGROUP_FILES[version]))
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free_bytes.append(limit - process.memory_info().vms)
    return max(int(min(free_bytes)), 0)


@cache
def _find_control_groups(process_directory: Path) -> list[tuple[str, Path]]:
    """List the version and directory of a process's cgroups and their ancestors."""
    paths, groups = {}, list[tuple[str, Path]]()
    for line in (process_directory / "cgroup").read_text(errors="replace").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in (process_directory / "mountinfo").read_text(errors="replace").splitlines():
        mount, _, filesystem = line.partition(" - ")
        if (version := filesystem.partition(" ")[0]) in paths:
            root, directory = mount.split()[3:5]  # A container mounts only its own subtree.
            leaf = paths[version]
            relative = leaf.relative_to(root) if leaf.is_relative_to(root) else PurePosixPath()
            groups += ((version, Path(directory, group)) for group in (relative, *relative.parents))
    return [
        (version, group)
        for version, group in groups
        if (group / _CGROUP_FILES[version][0]).exists()
    ]


def _get_free_bytes(group: Path, limit_file: str, usage_file: str, prefix: str) -> int:
    """Subtract the usage of a cgroup from its limit. The page cache is reclaimable, so is free."""
    limit, usage = (int((group / file).read_text()) for file in (limit_file, usage_file))
    stats = {}
    with suppress(OSError):
        lines = (group / "memory.stat").read_text().splitlines()
        stats = {name: int(value) for name, value in map(str.split, lines)}
    cached = stats.get(f"{prefix}active_file", 0) + stats.get(f"{prefix}inactive_file", 0)
    return min(limit, stats.get("hierarchical_memory_limit", limit)) - usage + cached


def require_bytes(size: float, subject: str, suggestion: Message | None = None) -> None:
    """Raise `TooManyResults` unless `size` bytes are free for `subject`.

    The default `suggestion` is that of the enclosing `guard_memory`.
    """
    if size <= _UNCHECKED_BYTES or size <= get_available_bytes():
        return
    _release_free_pages()
    if size > (free_bytes := get_available_bytes()):
        raise TooManyResults(
            t"{subject} would take about {size / 1e9:,.2f} GB, and {free_bytes / 1e9:,.2f} GB of "
            t"memory is free. {suggestion or _suggestion.get()}",
            code="out_of_memory",
            value=int(size),
            limit=free_bytes,
        )


class guard_memory:
    """A context manager that turns `MemoryError` into `TooManyResults` with this `suggestion`.

    The locals of the block's callees are freed even if the exception stays referenced, as it does
    in a notebook. The locals of the function that contains the block are not.
    """

    def __init__(self, suggestion: Message | None = None) -> None:
        self._suggestion = suggestion or _suggestion.get()

    def __enter__(self) -> None:
        self._token = _suggestion.set(self._suggestion)

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> None:
        _suggestion.reset(self._token)
        if trace is None or not isinstance(error, TooManyResults | MemoryError):
            return
        # These reference the callees' frames.
        trace.tb_next = error.__context__ = error.__cause__ = None
        _release_free_pages()
        if isinstance(error, MemoryError):
            message = t"Memory ran out. {self._suggestion}"
            raise TooManyResults(message, code="out_of_memory") from error


@contextmanager
def pause_garbage_collector() -> Iterator[None]:
    """Disable the cyclic garbage collector for a block that allocates many long-lived objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _release_free_pages() -> None:
    """Return to the system the freed pages that Arrow's pool and glibc keep for reuse."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
