"""Compiling every declared kernel ahead of its first use."""

import gc
import os
import pkgutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from queue import Queue, ShutDown

from ..memory import pause_garbage_collector
from . import cache, numba_internals
from .jit import KERNELS, Kernel, Variant

_WORKER_CODE = (
    f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as m; m._run_worker(sys.argv[1])"
)


def compile_kernels() -> int:
    """Compile every kernel that is missing for this processor, on all cores.

    An installed wheel already has its kernels. Call this in a checkout, or after a change of
    processor or of Numba's version, where each kernel would otherwise be compiled at first use.
    The kernels are saved in the package's directory, or in the user's cache if that is read-only.
    The environment variable `NUMBA_CACHE_DIR` overrides both.

    Returns
    -------
    int
        The number of kernels that were compiled.

    Raises
    ------
    OSError
        If no cache directory is writable, or a compiler process fails.

    Examples
    --------
    >>> import apriori_numba as an
    >>> an.compile_kernels()  # doctest: +SKIP
    0
    """
    missing_keys = [key for key in index_variants() if cache.read_machine_code(key) is None]
    compile_in_workers(missing_keys)
    return len(missing_keys)


def index_variants() -> dict[str, tuple[Kernel[...], Variant]]:
    """Return every variant of every kernel of this package, by its cache key."""
    for module in pkgutil.iter_modules([os.path.dirname(__file__)]):
        import_module(f"{__package__}.{module.name}")
    return {
        kernel.get_cache_key(variant): (kernel, variant)
        for kernel in KERNELS
        for variant in kernel.iter_variants()
    }


def compile_in_workers(
    keys: Iterable[str], root: Path | None = None, environment: Mapping[str, str] = frozendict()
) -> None:
    """Compile the variants `keys` in a process for each core, into `root` or else the cache.

    The processes run with the additional variables `environment`. All kernels of a module go to
    one process, which compiles their helpers once. The largest modules start first.
    """
    keys_by_file = dict[Path, list[str]]()
    for key in keys:
        keys_by_file.setdefault(Path(__file__).with_stem(key.partition(".")[0]), []).append(key)
    batches = Queue[list[str]]()
    for file in sorted(keys_by_file, key=os.path.getsize, reverse=True):
        batches.put(keys_by_file[file])
    batches.shutdown()  # `get` raises once the queue is empty.
    worker_count = min(os.process_cpu_count() or 1, len(keys_by_file))
    with ThreadPoolExecutor(max(worker_count, 1)) as pool:
        try:
            futures = [
                pool.submit(_send_batches, batches, root, environment) for _ in range(worker_count)
            ]
            for future in futures:
                future.result()
        finally:
            batches.shutdown(immediate=True)


def _send_batches(
    batches: Queue[list[str]], root: Path | None, environment: Mapping[str, str]
) -> None:
    """Start a process, and send it one of the `batches` of keys at a time."""
    worker = subprocess.Popen(
        [sys.executable, "-c", _WORKER_CODE, str(root or ""), *sys.path],
        env={**os.environ, **environment},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    with worker, suppress(ShutDown):
        assert worker.stdout is not None
        while True:
            print(*batches.get(), file=worker.stdin, flush=True)
            if (reply := worker.stdout.readline()) != "\n":
                raise OSError(reply.strip() or f"A compiler process exited with {worker.wait()}.")


@pause_garbage_collector()
def _run_worker(root: str) -> None:
    """Compile the keys on each line of standard input. Reply with an empty line, or an error."""
    variants, replies, sys.stdout = index_variants(), sys.stdout, sys.stderr
    for line in sys.stdin:
        for key in line.split():
            kernel, variant = variants[key]
            code = numba_internals.dump_machine_code(kernel.compile(variant))
            if not cache.write_machine_code(key, code, Path(root) if root else None):
                replies.write("No cache directory is writable. Set NUMBA_CACHE_DIR to one that is.")
                break
        print(file=replies, flush=True)
    gc.freeze()  # Spares the exit a collection of all the objects of the compiler.
