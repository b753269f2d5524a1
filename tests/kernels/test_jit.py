"""Kernels under Numba's settings, and next to the host's own compiled code."""

import numpy as np
import pytest

from apriori_numba.kernels import arrays
from apriori_numba.kernels.schedule import split_evenly


@pytest.mark.parametrize("thread_count", [1, 2])
def test_bounds_check_in_prange_loop_reaches_caller(python, thread_count):
    code = """
        import numpy as np
        from apriori_numba.kernels.arrays import gather

        indices = np.full(10**6, -1)
        print(gather(np.arange(3), indices)[0])
        indices[-1] = 3
        try:
            gather(np.arange(3), indices)
        except IndexError:
            print("IndexError")
    """
    output = python(code, NUMBA_BOUNDSCHECK="1", NUMBA_NUM_THREADS=str(thread_count))
    assert output.split() == ["2", "IndexError"]


@pytest.mark.parametrize(
    "table",
    [np.zeros(4, np.int8), np.zeros(8, np.int64)[::2], np.zeros((2, 2), np.int64)],
    ids=["dtype", "strides", "dimensions"],
)
def test_undeclared_signature_raises_instead_of_compiling(table):
    with pytest.raises(TypeError):
        arrays._gather(split_evenly(1, 1), table, np.zeros(1, np.int64), np.zeros(1, table.dtype))


def test_disabled_jit_raises_input_error(python):
    code = """
        import apriori_numba as an
        try:
            an.mine([["a", "b"]], min_count=1)
        except an.InputError as error:
            print(error.code)
    """
    assert python(code, NUMBA_DISABLE_JIT="1") == "jit_disabled"


def test_cached_kernels_load_without_compiler_which_still_works(python):
    code = """
        import sys
        import numba
        import numpy as np
        import apriori_numba as an

        baskets = [[f"item {row % 7}", f"part {row % 14}", "bag"] for row in range(50_000)]
        baskets += [[f"rare {row}", f"rare {row + 1}"] for row in range(5_000)]
        rules = an.best_rules(baskets).to_pandas(measures="all")
        print(len(rules) > 0, len(an.mine(baskets, min_count=1, kind="closed")))
        print("numba.np.arraymath" in sys.modules, numba.njit(lambda a: a.sum())(np.arange(4)))
    """
    first, second = python(code).split(), python(code).split()
    assert second == ["True", first[1], "False", "6"]


def test_host_code_compiles_before_and_after_a_kernel(python):
    code = """
        import numba
        import numpy as np
        from apriori_numba.kernels.arrays import gather

        def run_host_code():
            function = numba.njit(lambda values: np.sort(values)[max(len(range(2)), 0)])
            return function(np.arange(4)[::-1])

        print(run_host_code(), gather(np.arange(3), np.ones(10**6, int)).sum(), run_host_code())
    """
    assert python(code, NUMBA_CACHE_DIR="cache") == "2 1000000 2"


def test_kernel_modules_import_only_build_requirements(python):
    code = """
        import sys
        sys.modules |= dict.fromkeys(["click", "pandas", "psutil", "pyarrow", "rich", "tqdm"])
        from apriori_numba.kernels import build
        print(len(build.index_variants()) > 0)
    """
    assert python(code) == "True"
