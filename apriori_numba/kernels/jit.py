"""The decorators of compiled code. No compiled function allocates or raises.

A kernel is called from Python, and its annotations declare its signatures. A helper is called from
kernels only.
"""

from collections.abc import Callable, Iterator
from itertools import product
from time import perf_counter
from typing import Any, NamedTuple, cast, get_args

import numba
import numpy as np

from ..console import print_once
from ..exceptions import InputError
from ..memory import pause_garbage_collector
from . import cache, numba_internals, threads
from .signatures import to_numba_type

_OPTIONS = numba_internals.NO_REFERENCE_COUNTS | frozendict(
    error_model="numpy", no_cfunc_wrapper=True, pipeline_class=numba_internals.LinkOnceCompiler
)
_TASKS_PER_LAUNCH = 16
"""The tasks for each thread in a first launch. The number doubles while launches are short."""
_SHORT_LAUNCH_SECONDS = 0.04

KERNELS: list[Kernel[...]] = []
"""Every kernel of the modules that have been imported."""


class Variant(NamedTuple):
    """One compiled form of a kernel."""

    dtypes: tuple[np.dtype[Any], ...]
    """The value of each of the kernel's type parameters."""
    is_parallel: bool


class Kernel[**P]:
    """A function that is compiled, or loaded from disk, for each of its variants at first use."""

    def __init__(self, function: Callable[P, Any], *, holds_gil: bool = False) -> None:
        self._function, self._holds_gil = cast(Any, function), holds_gil
        self._dispatchers = dict[tuple[object, ...], Callable[..., Any]]()
        dtypes = [get_args(hint)[:1] for hint in function.__annotations__.values()]
        self._generic_positions = [dtypes.index((each,)) for each in function.__type_params__]
        self._module = function.__module__.rpartition(".")[2]
        # Hashed at import, since the file may be edited before the kernel is compiled.
        self._source_hash = cache.compute_source_hash(self._module)
        KERNELS.append(self)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Any:
        return self._get_dispatcher(args, False)(*args)

    def iter_variants(self) -> Iterator[Variant]:
        """Yield every variant that a call may need."""
        constraints = (
            map(np.dtype, each.__constraints__) for each in self._function.__type_params__
        )
        return (Variant(dtypes, False) for dtypes in product(*constraints))

    def get_cache_key(self, variant: Variant) -> str:
        """Return the key under which `variant` is saved. It changes with the source code."""
        mode = "parallel" if variant.is_parallel else "serial"
        parts = self._module, self._function.__name__, *map(str, variant.dtypes), mode
        return f"{'.'.join(parts)}-{self._source_hash}"

    def compile(self, variant: Variant) -> Any:
        """Compile `variant` into a new Numba dispatcher."""
        dispatcher = self._make_dispatcher(variant)
        dispatcher.compile(self._get_signature(variant))
        return dispatcher

    def _get_signature(self, variant: Variant) -> tuple[numba.types.Type, ...]:
        dtypes = dict(zip(self._function.__type_params__, variant.dtypes, strict=True))
        annotations = self._function.__annotations__.items()
        return tuple(to_numba_type(hint, dtypes) for name, hint in annotations if name != "return")

    def _make_dispatcher(self, variant: Variant) -> Any:
        if numba.config.DISABLE_JIT:
            raise InputError(
                "NUMBA_DISABLE_JIT is set, but the kernels of apriori_numba run only when "
                "compiled. Start again with NUMBA_DISABLE_JIT=0.",
                code="jit_disabled",
            )
        if variant.is_parallel:
            threads.start_pool()
        options = _OPTIONS | {"parallel": variant.is_parallel, "nogil": not self._holds_gil}
        return numba.njit(**options)(self._function)

    def _get_dispatcher(self, args: tuple[Any, ...], is_parallel: bool) -> Callable[..., Any]:
        positions = self._generic_positions
        dtypes = tuple([args[position].dtype for position in positions]) if positions else ()
        if (dispatcher := self._dispatchers.get((dtypes, is_parallel))) is None:
            variant = Variant(dtypes, is_parallel)
            dispatcher = self._dispatchers.setdefault(variant, self._load_or_compile(variant))
        return dispatcher

    @pause_garbage_collector()
    def _load_or_compile(self, variant: Variant) -> Any:
        if variant not in self.iter_variants():
            raise TypeError(f"The kernel {self.get_cache_key(variant)} is not declared.")
        self._get_signature(variant)  # This registers the types of its named tuples.
        if code := cache.read_machine_code(key := self.get_cache_key(variant)):
            numba_internals.load_machine_code(dispatcher := self._make_dispatcher(variant), code)
        else:
            print_once(
                "apriori_numba is compiling kernels, which later runs will reuse. To compile them "
                "all now, run `apriori-numba compile`."
            )
            dispatcher = self.compile(variant)
            cache.write_machine_code(key, numba_internals.dump_machine_code(dispatcher))
        dispatcher.disable_compile()
        return dispatcher


class ParallelKernel[**P](Kernel[P]):
    """A kernel whose first argument is a `Schedule`, and whose outer loop is a `prange`.

    On one thread it runs as a serial variant, which leaves Numba's pool alone: small jobs, forked
    children and Dask's threads need that. Long work takes several launches, between which Python
    handles Ctrl-C.
    """

    def iter_variants(self) -> Iterator[Variant]:
        for variant in super().iter_variants():
            yield from (variant, variant._replace(is_parallel=True))

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> None:
        schedule: Any = args[0]
        if len(schedule.bounds) != 2:
            self._launch_tasks(args)
            return
        state = schedule.state  # One task is the usual case on small data, and needs no loop.
        state[0], state[1] = 0, 1
        self._get_dispatcher(args, False)(*args)
        if state[0]:
            state[0] = 1

    def _launch_tasks(self, args: tuple[Any, ...]) -> None:
        """Run the schedule's tasks, and leave the number of completed ones in `state[0]`."""
        bounds, state, thread_count = args[0]
        # A failed bounds check inside a prange loop would not reach the caller.
        is_parallel = thread_count > 1 and not numba.config.BOUNDSCHECK
        dispatcher = self._get_dispatcher(args, is_parallel)
        next_task, task_count, launch_size = 0, len(bounds) - 1, _TASKS_PER_LAUNCH * thread_count
        while next_task < task_count:
            state[0], state[1] = next_task, (stop := min(next_task + launch_size, task_count))
            start_time = perf_counter()
            if is_parallel:
                threads.run_on_pool(dispatcher, args)
            else:
                dispatcher(*args)
            if state[0] < stop:  # The kernel stopped early.
                return
            next_task = state[0] = stop
            is_short = perf_counter() - start_time < _SHORT_LAUNCH_SECONDS
            launch_size = 2 * launch_size if is_short else _TASKS_PER_LAUNCH * thread_count


kernel, parallel_kernel = Kernel, ParallelKernel


def gil_kernel[**P](function: Callable[P, Any]) -> Kernel[P]:
    """Declare a kernel that holds the GIL, as it must to touch Python objects."""
    return Kernel(function, holds_gil=True)


def helper[F: Callable[..., object]](function: F) -> F:
    """Declare a function that is inlined into the kernels that call it."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def subroutine[F: Callable[..., object]](function: F) -> F:
    """Like `helper`, for a long function with many callers, which would compile slowly inlined."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))
