"""Limits, missing extras, bounds checks, and the state of the host program."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from assertions import expect_error

import apriori_numba as an
from apriori_numba import memory

TESTS = Path(__file__).parent
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or forks")
SLOW_CALLS = [
    "an.mine(noise, min_count=1, kind='closed')",
    "an.mine(noise, min_count=14, kind='maximal')",
    "an.mine(an.datasets.synthetic(100_000, mean_length=20), min_count=1, method='sampling')",
]
"""These find 20 million itemsets before they reach `max_results`."""


@linux_only
@pytest.mark.parametrize(
    "call",
    [
        *(f"an.mine(noise, min_count=1, kind='{k}')" for k in ("all", "generators")),
        *(f"an.mine(noise[:40], min_count=1, method='{m}')" for m in ("levelwise", "partition")),
        *(pytest.param(call, marks=pytest.mark.long) for call in SLOW_CALLS),
        "an.mine([range(100_000), [0]], min_count=1, max_length=2)",
        "an.mine([range(18)] * 9 + [[0]], min_count=1).rules(0.5)",
    ],
)
def test_result_limit_is_raised_within_4_gb_and_the_next_call_succeeds(python, call):
    output = python(f"""
        import resource
        import numpy as np
        import apriori_numba as an
        resource.setrlimit(resource.RLIMIT_DATA, (8 * 2**30, 8 * 2**30))
        noise = np.random.default_rng(0).random((500, 90)) < 0.5
        try:
            {call}
        except an.TooManyResults as error:
            print(error.code, error.parameter, len(an.mine([["a", "b"]], min_count=1)))
        print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) < 4 * 2**20)
    """)
    assert output.split() == ["too_many_results", "max_results", "3", "True"]


def test_conversions_beyond_free_memory_suggest_an_alternative(monkeypatch):
    with expect_error("out_of_memory", an.TooManyResults) as caught:
        an.Transactions.from_baskets([range(1000)], weights=[2**40]).to_onehot()
    assert "an.mine" in str(caught.value)
    itemsets = an.mine([range(16)], min_count=1)
    monkeypatch.setattr(memory, "_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 6_000_000)
    with expect_error("out_of_memory", an.TooManyResults) as caught:
        itemsets.to_pandas()
    assert "to_arrow" in str(caught.value)
    assert len(itemsets.to_arrow()) == 65_535


def test_global_state_is_unchanged(python):
    output = python("""
        import gc, os, sys, warnings
        import numba, pandas, pyarrow
        numba.njit(lambda: 0)()  # Numba's first compilation imports SciPy, if it is there.
        def get_state():
            settings = {k: v for k, v in vars(numba.config).items() if k.isupper()}
            extras = {"dask", "ipywidgets", "matplotlib", "mlxtend", "networkx", "openpyxl"}
            extras |= {"anywidget", "plotly", "scipy.sparse", "scipy.stats"}
            return (gc.isenabled(), gc.get_threshold(), list(warnings.filters), dict(os.environ),
                    numba.get_num_threads(), settings, extras & set(sys.modules))
        before = get_state()
        import apriori_numba as an
        import apriori_numba.mlxtend
        rules = an.mine(an.datasets.synthetic(20_000), min_count=50, threads=1).rules(0.9)
        rules.significant().non_redundant().to_pandas("all"), repr(rules), rules.plot
        print([(a, b) for a, b in zip(before, get_state()) if a != b])
    """)
    assert output == "[]"


@pytest.mark.parametrize(
    ("module", "extra", "call"),
    [
        ("matplotlib.pyplot", "plot", lambda rules, _: rules.plot.scatter()),
        ("ipywidgets", "explore", lambda rules, _: rules.explore()),
        ("plotly.offline", "explore", lambda rules, directory: rules.save(directory / "a.html")),
        ("openpyxl", "xlsx", lambda rules, directory: rules.save(directory / "a.xlsx")),
        ("dask", "dask", lambda rules, _: an.from_dask([])),
    ],
)
def test_missing_extra_is_named(monkeypatch, tmp_path, iris, module, extra, call):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"\[{extra}\]"):
        call(an.mine(iris, min_count=40).rules(), tmp_path)


def test_marked_tests_pass_with_bounds_checks_on_a_generic_processor():
    command = [sys.executable, "-m", "pytest", "-q", "-n0", "-m", "bounds_checked", TESTS]
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CPU_NAME": "generic"}
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout
