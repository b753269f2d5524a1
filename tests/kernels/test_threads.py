"""Kernels among the threads, forks and signals of the program that calls them."""

import io
import sys
import threading
from pathlib import Path

import pytest

import apriori_numba as an
from apriori_numba.counting.hash_tree import HashTreeCounter
from apriori_numba.views import progress

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="forks, or sets a timer")

SETUP = """
        import numpy as np
        import apriori_numba as an
        data = an.datasets.synthetic(20_000, items=100)
        def sum_rule_counts(_=None):
            return an.mine(data, min_count=100, cache=False).rules(0.9)["count"].sum()
"""


@on_linux
def test_interrupt_at_any_time_leaves_data_and_result_cache_valid(python):
    output = python(f"""{SETUP}
        import signal
        expected, interrupt_count = an.mine(data, min_count=6, cache=False).to_arrow(), 0
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for delay in np.geomspace(1e-4, 0.2, 12):
            uncached = data[:]
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                an.mine(uncached, min_count=6)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                interrupt_count += 1
            assert an.mine(uncached, min_count=6).to_arrow().equals(expected)
        print(interrupt_count > 0)
    """)
    assert output == "True"


@pytest.mark.parametrize("layer", ["workqueue", "omp", "tbb"])
def test_threads_share_transactions_on_each_threading_layer(python, layer):
    output = python(
        f"""
        import numba
        from concurrent.futures import ThreadPoolExecutor
        try:
            numba.get_num_threads()
        except ValueError:
            raise SystemExit(print("not installed"))
        {SETUP}
        counts = [100, 60, 200, 80] * 4
        expected = [len(an.mine(data, min_count=count, cache=False)) for count in counts]
        with ThreadPoolExecutor(4) as pool:
            actual = pool.map(lambda count: len(an.mine(data, min_count=count)), counts)
            assert list(actual) == expected
            assert set(pool.map(sum_rule_counts, range(8))) == {{sum_rule_counts()}}
        print(numba.threading_layer())
        """,
        NUMBA_THREADING_LAYER=layer,
        LD_LIBRARY_PATH=str(Path(sys.prefix, "lib")),  # Where the tbb package puts its library.
    )
    if output == "not installed":
        pytest.skip(f"Numba cannot load {layer} here")
    assert output == layer


@on_linux
def test_forked_and_spawned_workers_agree_with_parent(python):
    output = python(f"""{SETUP}
        if __name__ == "__main__":
            import joblib, multiprocessing
            from concurrent.futures import ProcessPoolExecutor
            totals = [sum_rule_counts()]
            for start_method in ("fork", "spawn"):
                context = multiprocessing.get_context(start_method)
                with ProcessPoolExecutor(2, context) as pool:
                    totals += pool.map(sum_rule_counts, range(2))
            totals += joblib.Parallel(2)(joblib.delayed(sum_rule_counts)() for _ in range(2))
            print(len(totals), len(set(totals)))
    """)
    assert output == "7 1"


@on_linux
def test_fork_after_host_started_openmp_can_mine(python):
    output = python(
        """
        import os
        import numba, numpy as np
        import apriori_numba as an
        try:
            numba.get_num_threads()
        except ValueError:
            raise SystemExit(print("not installed"))
        numba.njit(parallel=True)(lambda n: np.ones(n).sum())(1000)
        if not os.fork():
            an.mine(an.datasets.synthetic(20_000, items=100), min_count=100)
            os._exit(0)
        from apriori_numba.kernels.threads import get_thread_count
        print(os.wait()[1], get_thread_count())
        """,
        NUMBA_THREADING_LAYER="omp",
        NUMBA_NUM_THREADS="2",
    )
    if output == "not installed":
        pytest.skip("Numba cannot load OpenMP here")
    assert output == "0 2"


def test_start_method_stays_unset_after_thread_pool_and_progress_bar(python):
    output = python(
        """
        import multiprocessing, numba
        import apriori_numba as an
        an.mine(an.datasets.synthetic(20_000, items=100), min_count=100, progress=True)
        multiprocessing.set_start_method("spawn")
        print(bool(numba.threading_layer()), multiprocessing.get_start_method())
        """,
        NUMBA_NUM_THREADS="2",
    )
    assert output == "True spawn"


def test_progress_bar_refreshes_during_one_pass(monkeypatch, iris):
    lines, has_refreshed = set(), threading.Event()

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            if "length 2" in text:
                lines.add(text)
            if len(lines) >= 3:
                has_refreshed.set()

    def wait_and_count(self, request, count=HashTreeCounter.count):
        assert has_refreshed.wait(20)
        return count(self, request)

    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(HashTreeCounter, "count", wait_and_count)
    an.mine(iris, min_count=5, method="hashtree")
    assert has_refreshed.is_set()
