"""The parallel Apriori paper's experiment: replicated data, mined by each method."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count, product
from random import Random
from statistics import median
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from . import checks, datasets, memory
from .api import mine
from .data.replication import replicate
from .data.transactions import Transactions, TransactionsLike, to_dataset
from .exceptions import InputError, Parameter
from .kernels.threads import get_thread_count
from .methods import Lookahead
from .mining.search import Method
from .results.itemsets import Itemsets
from .views.plots import plot_scaling
from .views.progress import Progress
from .views.text import Summarizable, Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_METHOD_NAMES = ("lookahead", "levelwise", "hashtree", "partition", "sampling", "dic")
_STATS = ("passes", "cached", "bytes_scanned")
_COLUMNS = ("rows", "method", "threads", "itemsets", "seconds", "speed_up", *_STATS)


class _Case(NamedTuple):
    """What is timed at each size."""

    method_name: str
    thread_count: int


class Experiment(Summarizable):
    """The measurements of `an.scaling_experiment`."""

    def __init__(self, table: pd.DataFrame, repeats: int) -> None:
        self._table, self._repeats = table, repeats

    def to_pandas(self) -> pd.DataFrame:
        """Return a table with a row for each size, method and thread count.

        Returns
        -------
        pandas.DataFrame
            The columns are `rows`, `method`, `threads`, `itemsets`, `seconds`, `speed_up` (the
            seconds on one thread, divided by `seconds`), and the totals of `passes`, `cached` and
            `bytes_scanned` in `Itemsets.stats`.

        Examples
        --------
        >>> table = scaling_experiment(150, methods="levelwise", threads=1).to_pandas()
        >>> table.loc[0, ["rows", "method", "cached"]].to_dict()
        {'rows': 150, 'method': 'levelwise', 'cached': 0}
        """
        return self._table.copy()

    def plot(self) -> Figure:
        """Plot the time, speed-up, passes, cache hits and bytes scanned of each method.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure with five panels. It requires the `[plot]` extra.

        Examples
        --------
        >>> figure = scaling_experiment(150, methods="levelwise", threads=1).plot()
        >>> figure.axes[0].get_title()
        'Seconds, on 1 thread'
        """
        return plot_scaling(self._table)

    def _summarize(self) -> Summary:
        runs = "one run" if self._repeats == 1 else f"the median of {self._repeats} runs"
        table = self._table
        rounded = table[["rows", "method", "threads"]].assign(
            ms=(table["seconds"] * 1e3).round(2),
            speed_up=table["speed_up"].round(2),
            passes=table["passes"],
            cached=table["cached"],
            MB_scanned=(table["bytes_scanned"] / 1e6).round(3),
        )
        sizes = " to ".join(f"{size:,}" for size in table["itemsets"].agg(["min", "max"]).unique())
        columns = {name: values.to_numpy() for name, values in rounded.items()}
        return Summary(f"Scaling experiment: each time is {runs}", columns, f"{sizes} itemsets")


def scaling_experiment(
    rows: int | Iterable[int] = (150, 50_000, 500_000, 5_000_000),
    *,
    data: TransactionsLike | None = None,
    methods: str | Method | Iterable[str | Method] | None = None,
    threads: int | Iterable[int] | None = None,
    min_support: float = 0.025,
    merge_duplicates: bool = False,
    repeats: int = 5,
) -> Experiment:
    """Replicate data to several sizes, and time each method on each number of threads.

    All methods must find the same itemsets and counts. In a terminal or a notebook, a progress bar
    appears after a second.

    Parameters
    ----------
    rows : int or iterable of int
        The sizes, in baskets. Each has whole copies of `data`, and a sample for the remainder.
    data : Transactions, optional
        The baskets to replicate. The default is Iris, with three intervals for each measurement.
    methods : str, method or iterable of these, optional
        Names, or objects of `an.methods`. The default is all six names. Here `"lookahead"` means
        `Lookahead(always=True)`, which counts ahead at every size, as the paper does.
    threads : int or iterable of int, optional
        The thread counts. The default is 1, 2, 4 and so on, up to all. One thread is always timed,
        as the baseline of the speed-up.
    min_support : float
        The minimum support at every size.
    merge_duplicates : bool
        Whether to merge equal baskets, which reduces the copies to the original data.
    repeats : int
        Each time is the median of this many runs of `an.mine`, after one warm-up run.

    Returns
    -------
    Experiment
        The measurements, with `to_pandas` and `plot`.

    Examples
    --------
    >>> methods = ["lookahead", "levelwise"]
    >>> table = scaling_experiment(50_000, methods=methods, threads=1, repeats=1).to_pandas()
    >>> table[["rows", "method", "itemsets", "passes"]]
        rows     method  itemsets  passes
    0  50000  lookahead       223       1
    1  50000  levelwise       223       4
    """
    row_counts = _check_integers("rows", rows)
    methods_by_name = _resolve_methods(_METHOD_NAMES if methods is None else methods)
    thread_counts = _resolve_thread_counts(threads)
    repeats = checks.check_integer("repeats", repeats)
    checks.check_fraction("min_support", min_support)
    source = to_dataset(Transactions.from_table(datasets.iris()) if data is None else data)
    if not source.database.transaction_count:
        raise InputError(
            "The data has no baskets to replicate.", code="no_baskets", parameter="data"
        )

    cases = [_Case(*each) for each in product(methods_by_name, sorted({1, *thread_counts}))]
    run_count, run_numbers = len(row_counts) * len(cases) * (repeats + 1), count(1)

    def run_case(transactions: Transactions, case: _Case) -> Itemsets:
        progress.update(next(run_numbers), f"{len(transactions):,} rows, {case.method_name}")
        return mine(
            transactions,
            min_support=min_support,
            method=methods_by_name[case.method_name],
            merge_duplicates=merge_duplicates,
            cache=False,
            threads=case.thread_count,
            progress=False,
        )

    def iter_records(row_count: int) -> Iterator[tuple[object, ...]]:
        transactions = Transactions(replicate(source, row_count))
        calls = {case: partial(run_case, transactions, case) for case in cases}
        totals = _warm_up_and_verify(calls)
        seconds = dict(zip(cases, measure_median_seconds([*calls.values()], repeats), strict=True))
        for case in cases:
            if case.thread_count in thread_counts:
                itemset_count, *stats = totals[case]
                speed_up = seconds[case._replace(thread_count=1)] / seconds[case]
                yield row_count, *case, itemset_count, seconds[case], speed_up, *stats

    with Progress(None, f"of {run_count:,} runs") as progress, memory.guard_memory():
        records = [record for row_count in row_counts for record in iter_records(row_count)]
    return Experiment(pd.DataFrame(records, columns=_COLUMNS), repeats)


def measure_median_seconds(calls: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """Time each call `repeats` times, interleaved in random order so that noise affects all."""
    random, times = Random(0), [list[float]() for _ in calls]
    for _ in range(repeats):
        for index in random.sample(range(len(calls)), len(calls)):
            start_time = perf_counter()
            calls[index]()
            times[index].append(perf_counter() - start_time)
    return [median(each) for each in times]


def _warm_up_and_verify(calls: Mapping[_Case, Callable[[], Itemsets]]) -> dict[_Case, list[int]]:
    """Run each call once, and return its number of itemsets and its total of each of `_STATS`."""
    totals, expected_counts = {}, None
    for case, call in calls.items():
        itemsets = call()
        counts = dict(zip(itemsets["itemset"], itemsets["count"].tolist(), strict=True))
        if expected_counts is None:
            expected_counts = counts
        elif counts != expected_counts:
            raise RuntimeError(
                f"On {itemsets.n:,} rows, {case.method_name} with threads={case.thread_count} "
                f"disagrees with {next(iter(calls)).method_name}. This is a bug in apriori-numba."
            )
        totals[case] = [len(itemsets), *(int(itemsets.stats[name].sum()) for name in _STATS)]
    return totals


def _check_not_empty(name: str, value: object) -> list[Any]:
    """Return `value` as a list, if that has an element."""
    if not (values := checks.to_list(value)):
        raise InputError(
            t"{Parameter(name)} is empty. Pass at least one value, or omit it.",
            code="invalid_value",
            value=values,
        )
    return values


def _check_integers(name: str, value: object) -> list[int]:
    """Return the distinct positive integers in `value`, in ascending order."""
    return sorted({checks.check_integer(name, each) for each in _check_not_empty(name, value)})


def _resolve_methods(methods: object) -> dict[str, str | Method]:
    """Map the name of each method in the table to its `method` argument of `mine`."""
    methods_by_name = {
        method if isinstance(method, str) else repr(method): method
        for method in _check_not_empty("methods", methods)
    }
    if "lookahead" in methods_by_name:
        methods_by_name["lookahead"] = Lookahead(always=True)
    return methods_by_name


def _resolve_thread_counts(threads: object) -> list[int]:
    limit = get_thread_count()
    if threads is None:
        return sorted({limit, *(2**power for power in range(limit.bit_length()))})
    thread_counts = _check_integers("threads", threads)
    if thread_counts[-1] > limit:
        raise InputError(
            t"{Parameter('threads')} can be at most {limit}, the number of available threads, "
            t"not {thread_counts[-1]}.",
            code="invalid_value",
            value=thread_counts[-1],
            limit=limit,
        )
    return thread_counts
