"""Memory limits of control groups, and the release of memory after an error."""

import sys
import weakref

import numpy as np
import pytest
from assertions import expect_error

import apriori_numba as an
from apriori_numba import memory

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="measures resident memory")

V1 = ("4:cpu,memory:{}", "cgroup", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
V2 = ("0::{}", "cgroup2", "memory.max", "memory.current", "")


@pytest.mark.parametrize(("line", "system", "limit", "usage", "prefix"), [V1, V2], ids=["v1", "v2"])
@pytest.mark.parametrize("root", ["/", "/docker/abc"])
@pytest.mark.parametrize(("own_limit", "expected"), [(None, 4000), (900, 800)])
def test_available_bytes_respect_control_groups(
    monkeypatch, tmp_path, line, system, limit, usage, prefix, root, own_limit, expected
):
    no_limit = "max" if system == "cgroup2" else 2**63 - 4096
    stat = f"anon 6000\n{prefix}active_file 1000\n{prefix}inactive_file 2000\n"
    files = {
        "cgroup": f"5:pids:/other\n{line.format(root.rstrip('/') + '/pod/job')}\n",
        "mountinfo": f"1 0 0:1 / / rw - ext4 /dev/a rw\n"
        f"2 1 0:2 {root} {tmp_path}/tree rw shared:4 - {system} cgroup rw,memory\n",
        f"tree/pod/{limit}": 10_000,
        f"tree/pod/{usage}": 9000,  # Mostly by other processes.
        "tree/pod/memory.stat": stat,
        f"tree/pod/job/{limit}": own_limit or no_limit,
        f"tree/pod/job/{usage}": 100,
    }
    (tmp_path / "tree/pod/job").mkdir(parents=True)
    for name, content in files.items():
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(memory, "_PROCESS_DIRECTORY", tmp_path)
    assert memory.get_available_bytes() == expected


@on_linux
def test_retained_limit_error_holds_no_memory(python):
    output = python("""
        import numpy as np, psutil
        import apriori_numba as an
        noise = np.random.default_rng(0).random((500, 90)) < 0.5
        itemsets, errors = an.mine([range(17)] * 9 + [[0]], min_count=1), []
        for call in (
            lambda limit: an.mine(noise, min_count=1, max_results=limit),
            lambda limit: itemsets.rules(0.5, max_results=limit),
        ):
            for limit in (1_500_000, 10_000_000):  # The first loads the kernels.
                before = psutil.Process().memory_info().rss
                try:
                    call(limit)
                except an.TooManyResults as error:
                    errors.append(error)
            print(psutil.Process().memory_info().rss - before < 50e6)
        print(len(errors))
    """)
    assert output.split() == ["True", "True", "4"]


def test_memory_error_frees_locals_of_callees():
    arrays = []

    def allocate_and_fail():
        arrays.append(weakref.ref(large := np.zeros(10)))
        raise MemoryError(len(large))

    with expect_error("out_of_memory", an.TooManyResults) as caught, memory.guard_memory():
        allocate_and_fail()
    assert (arrays[0](), type(caught.value.__cause__)) == (None, MemoryError)
