"""Task graphs on Dask. A round is one graph, which the scheduler receives once."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import reduce
from operator import add
from typing import Any

from ..config import Config, get_config, override_config
from ..extras import import_optional
from ..kernels.threads import get_thread_count, limit_threads

type Delayed = Any
"""A value that Dask computes. Dask is optional, so its types cannot be named."""

_FAN_IN = 8


class _WorkerCall:
    """Calls a function on one thread, since Dask already runs a task on each core."""

    def __init__(self, function: Callable[..., Any], config: Config) -> None:
        self._function, self._config = function, config
        self.__name__ = function.__name__.strip("_")  # Dask names the task by this.

    def __call__(self, *arguments: Any) -> Any:
        with limit_threads(1), override_config(**asdict(self._config)):
            return self._function(*arguments)


def make_task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    """Plan a call on a worker, under this thread's config. A delayed argument gives its result."""
    return import_optional("dask", "dask").delayed(_WorkerCall(function, get_config()), pure=False)(
        *arguments
    )


def broadcast(value: object) -> Delayed:
    """Wrap an argument of many tasks, so that it is sent to each worker once."""
    return import_optional("dask", "dask").delayed(value, traverse=False, pure=False)


def sum_tasks(tasks: Sequence[Delayed]) -> Delayed:
    """Plan a tree reduction that adds the results of `tasks` on the workers."""
    while len(tasks) > 1:
        starts = range(0, len(tasks), _FAN_IN)
        tasks = [make_task(_sum, *tasks[start : start + _FAN_IN]) for start in starts]
    return tasks[0]


def _sum(*results: Any) -> Any:
    return reduce(add, results)


def run_round(
    fetch: Sequence[Delayed], persist: Sequence[Delayed] = ()
) -> tuple[list[Any], list[Delayed]]:
    """Run one graph. Returns the results of `fetch`, and handles to those of `persist`."""
    dask = import_optional("dask", "dask")
    handles = dask.persist(*fetch, *persist, num_workers=get_thread_count())
    fetched, persisted = handles[: len(fetch)], list(handles[len(fetch) :])
    if futures := import_optional("distributed", "dask").futures_of(fetched):
        by_key = futures[0].client.gather({future.key: future for future in futures})
        return [by_key[each.key] for each in fetched], persisted
    return list(dask.compute(*fetched, scheduler="sync")), persisted
