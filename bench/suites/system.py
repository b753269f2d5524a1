"""What depends on the whole process or the processor: start-up, limits, memory and threads."""

import multiprocessing
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from scipy import sparse

import apriori_numba as an
from apriori_numba.checks import KINDS
from apriori_numba.kernels import intrinsics

from ..comparison import Context
from ..competitors import OUR_ITEMSETS, mine_workload
from ..measurement import get_peak_bytes, measure_ms, reset_peak, time_call
from ..report import Row, Table
from ..workloads import Workload, make_quest, make_survey
from .comparisons import PUBLIC_JOBS, SYNTHETIC_JOBS

_IRIS_SCRIPT = (
    "import apriori_numba as an; data = an.Transactions.from_table(an.datasets.iris()); "
    "an.mine(data, min_support=0.1).rules(0.8).to_pandas()"
)
_FILE_SCRIPT = (
    "import sys, apriori_numba as an; data = an.read(sys.argv[1]); an.best_rules(data); "
    "an.mine(data, min_support=0.002).rules(0.2).to_pandas()"
)
_LIMIT_DATA = {
    "dense": partial(make_survey, 100_000, 40, 0.6, 0),
    "sparse": partial(make_quest, 100_000, mean_length=20),
}
_LIMIT_JOBS = (
    *(("dense", 2_000, {"kind": kind}) for kind in KINDS),
    *(("sparse", 1, {"kind": kind}) for kind in KINDS),
    ("dense", 13_000, {"kind": "all"}),
    ("dense", 8_000, {"kind": "maximal"}),
    *(("sparse", 1, {"method": name}) for name in ("levelwise", "partition", "sampling", "dic")),
)
_LIMIT_TIMEOUT = 60


def _iter_startup_rows(directory: Path) -> Iterator[Row]:
    workload = Workload("", make_quest(10_000), has_text_labels=True)
    (path := directory / "baskets.csv").write_text("\n".join(map(",".join, workload.to_lists())))
    commands = {
        "import pandas, numba": ["-c", "import pandas, numba"],
        "Iris rules": ["-c", _IRIS_SCRIPT],
        "A file of 10,000 baskets, to best and all rules": ["-c", _FILE_SCRIPT, path],
        "apriori-numba --help": ["-m", "apriori_numba", "--help"],
    }
    for index, (name, arguments) in enumerate(commands.items()):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / f"cache{index}")}
        options = {"env": environment, "capture_output": True, "check": True}
        run = partial(subprocess.run, [sys.executable, *arguments], **options)
        yield {
            "Process": name,
            "First run, s": time_call(run)[0],
            "Later runs, s": measure_ms(run, warm_up=False) / 1e3,
        }


def run_startup(_: Context) -> Iterator[Table]:
    """A new process, first with an empty `NUMBA_CACHE_DIR` and then with what that run cached."""
    with tempfile.TemporaryDirectory() as directory:
        yield Table("Start-up", _iter_startup_rows(Path(directory)))


def _run_in_new_process(measure: Callable[..., Row], *arguments: Any) -> Row:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        row = pool.submit(measure, *arguments).result()
        return row | {"Process peak GB": pool.submit(get_peak_bytes).result() / 1e9}


def _raise_timeout(*_: object) -> None:
    raise TimeoutError


def _measure_limit_error(name: str, min_count: int, options: dict[str, str]) -> Row:
    """Time `mine` until `TooManyResults`, or `rules` if the itemsets are within the limit."""
    matrix, step = _LIMIT_DATA[name](), "itemsets"
    signal.signal(signal.SIGALRM, _raise_timeout)
    signal.alarm(_LIMIT_TIMEOUT)
    start = time.perf_counter()
    try:
        itemsets = an.mine(matrix, min_count=min_count, **options)
        step, start = f"rules of {len(itemsets):,} itemsets", time.perf_counter()
        itemsets.rules(0.3)
        outcome = "no error"
    except an.TooManyResults:
        outcome = time.perf_counter() - start
    except TimeoutError:
        outcome = f"stopped after {_LIMIT_TIMEOUT} in all"
    signal.alarm(0)
    job = ", ".join([f"{name}, {min_count:,}", *options.values(), step])
    return {"Job": job, "Seconds to the error": outcome}


def _measure_signal_latency(
    name: str, make_matrix: Callable[[], sparse.csr_array], min_count: int
) -> Row:
    """Send a signal every 10 ms, and find the longest interval between calls of its handler."""
    matrix, timestamps = make_matrix(), []
    an.mine(matrix[:20_000], min_support=0.05)
    signal.signal(signal.SIGALRM, lambda *_: timestamps.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    seconds, itemsets = time_call(partial(an.mine, matrix, min_count=min_count, cache=False))
    signal.setitimer(signal.ITIMER_REAL, 0)
    row = {"Job": f"{name}, {min_count:,}", "Itemsets": len(itemsets), "Seconds": seconds}
    return row | {"Longest wait, s": float(np.diff(timestamps).max(initial=0))}


def run_limits(context: Context) -> Iterator[Table]:
    """The time until a job with too many results raises an error, and the latency of Ctrl-C."""
    rows = (
        _run_in_new_process(_measure_limit_error, name, min_count, options)
        for name, min_count, options in _LIMIT_JOBS
        if context.catalog.is_selected(", ".join([name, *options.values()]))
    )
    yield Table("`TooManyResults` on 100,000 baskets", rows)
    scale = context.scale_size
    jobs = (
        ("quest 10M", partial(make_quest, scale(10_000_000), mean_length=6), scale(1_000)),
        ("survey 2M", partial(make_survey, scale(2_000_000), 24, 0.6, 0), scale(80_000)),
    )
    jobs = (job for job in jobs if context.catalog.is_selected(job[0]))
    yield Table("Ctrl-C", (_run_in_new_process(_measure_signal_latency, *job) for job in jobs))


def _measure_method(path: Path, method: str) -> Row:
    an.mine(an.datasets.synthetic(5000), min_support=0.01, method=method)  # Load the kernels.
    with path.open("rb") as file:
        data = pickle.load(file)
    baseline = reset_peak()
    seconds, itemsets = time_call(partial(an.mine, data, min_support=0.002, method=method))
    return {
        "Method": method,
        "Itemsets": len(itemsets),
        "Passes": int(itemsets.stats["passes"].sum()),
        "Seconds": seconds,
        "Input MB": round(path.stat().st_size / 1e6),
        "Further MB": round((get_peak_bytes() - baseline) / 1e6),
    }


def _mine_public_data(workload: Workload) -> Row:
    return {"Job": workload.title, "Itemsets": len(mine_workload(workload.matrix, workload))}


def _mine_replicated_iris(row_count: int, merge_duplicates: bool) -> Row:
    options = {"methods": "lookahead", "repeats": 1, "merge_duplicates": merge_duplicates}
    itemset_counts = an.scaling_experiment(row_count, **options).to_pandas()["itemsets"]
    job = f"{row_count:,} Iris rows, {merge_duplicates=}"
    return {"Job": job, "Itemsets": int(itemset_counts[0])}


def run_memory(context: Context) -> Iterator[Table]:
    """Peak memory, with each job in a new process."""
    select = context.catalog.iter_workloads
    closed = frozendict(kind="closed")
    workloads = *select(("retail", 9)), *select(("mushroom", 41), options=closed)
    jobs = [(_mine_public_data, workload) for workload in workloads]
    jobs += [(_mine_replicated_iris, context.scale_size(50_000_000), x) for x in (True, False)]
    yield Table("Whole processes", (_run_in_new_process(*job) for job in jobs))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "baskets.pickle")
        path.write_bytes(pickle.dumps(an.datasets.synthetic(context.scale_size(10_000_000))))
        methods = "lookahead", "partition", "sampling"
        rows = (_run_in_new_process(_measure_method, path, method) for method in methods)
        yield Table("The methods, on 10 million synthetic baskets at a support of 0.002", rows)


def _measure_speed_up(context: Context, workload: Workload) -> Row:
    max_threads = numba.config.NUMBA_NUM_THREADS
    thread_counts = sorted({max_threads, *(2**power for power in range(max_threads.bit_length()))})
    context.ours.load(OUR_ITEMSETS, workload)
    times = [[context.ours.run(thread_count=count) for count in thread_counts] for _ in range(5)]
    serial_seconds, *parallel_seconds = np.min(times, axis=0).tolist()
    return {"Workload": workload.title, "1 thread ms": serial_seconds * 1e3} | {
        f"Speed-up on {count}": serial_seconds / seconds
        for count, seconds in zip(thread_counts[1:], parallel_seconds, strict=True)
    }


@numba.njit
def _run_popcount_loop(words: np.ndarray, repeat_count: int) -> int:
    """Run only the counting kernel's instructions, on 512 words a repeat in the L1 cache."""
    load, add_popcounts = intrinsics.load_block, intrinsics.add_popcounts
    first_totals = second_totals = load(words, 0)
    for repeat in range(repeat_count):
        for index in range(0, 256, 8):
            prefix, shifts = load(words, index), load(words, 1032 + index)
            offset = 512 + index + repeat % 2 * 8
            first_totals = add_popcounts(first_totals, prefix & load(words, offset), shifts)
            second_totals = add_popcounts(second_totals, prefix & load(words, offset + 256), shifts)
    return intrinsics.sum_block(first_totals) + intrinsics.sum_block(second_totals)


def _iter_throughput_rows() -> Iterator[Row]:
    peak_rate = 512 * 20_000 / measure_ms(partial(_run_popcount_loop, np.zeros(2048, "u8"), 20_000))
    assembly = _run_popcount_loop.inspect_asm(_run_popcount_loop.signatures[0])
    instruction = re.search(r"vpopcntq|vpshufb|pshufb|popcnt|\bcnt\b", assembly)
    options = {"method": "levelwise", "merge_duplicates": False, "threads": 1, "cache": False}
    for row_count in 2**15, 2**19, 2**23:
        array = np.random.default_rng(0).integers(2, size=(64, row_count), dtype=bool).T
        data = an.Transactions.from_onehot(array)
        mine = partial(an.mine, data, min_support=0.1, max_length=2, **options)
        rate = (64 * 63 // 2) * (row_count // 64) / measure_ms(mine)
        yield {
            "Baskets": row_count,
            "G words/s": rate / 1e6,
            "Popcount loop": peak_rate / 1e6,
            "Share": f"{rate / peak_rate:.0%}",
            "Instruction": instruction[0] if instruction else "scalar",
        }


def run_threads(context: Context) -> Iterator[Table]:
    """The speed-up on each power of two of threads, and the throughput of counting."""
    workloads = context.catalog.iter_workloads(*PUBLIC_JOBS, *SYNTHETIC_JOBS)
    yield Table("Speed-up", map(partial(_measure_speed_up, context), workloads))
    note = "The whole `mine` is timed. The popcount loop has only the kernel's vector instructions."
    yield Table("All pairs of 64 items, on one thread", _iter_throughput_rows(), note)
