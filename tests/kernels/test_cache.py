"""Kernels on disk: shipped targets, edited sources, damaged files, and unwritable directories."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import apriori_numba as an
from apriori_numba.kernels import targets

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
on_x86 = pytest.mark.skipif(
    "avx2" not in targets.list_runnable_targets(), reason="needs an x86-64 processor with AVX2"
)

SAMPLE_MODULES = {
    "sample_constants": "FACTOR = 1",
    "sample_helpers": """
        from .intrinsics import add_popcounts, fill_block, load_block, sum_block
        from .jit import helper
        from .sample_constants import FACTOR

        @helper
        def count_bits(words):
            zeros = fill_block(0)
            return FACTOR * sum_block(add_popcounts(zeros, load_block(words, 0), zeros))
    """,
    "sample": """
        import numpy as np
        from .jit import kernel
        from .sample_helpers import count_bits
        from .signatures import Vector

        @kernel
        def count[T: (np.int64, np.uint64)](words: Vector[T]) -> int:
            return count_bits(words)
    """,
}
SETUP = """
    import pathlib
    import numpy as np
    from numba.core import event
    from apriori_numba.kernels import build, cache, jit, sample, targets

    def is_compiled_on_call(expected=12, dtype=np.int64):
        "Call the kernel as a new process would, and return whether that compiled it."
        with event.install_recorder("numba:compile") as recorder:
            assert jit.kernel(sample.count._function)(np.arange(8, dtype=dtype)) == expected
        return bool(recorder.buffer)

    def ship_kernel(environment={}):
        key = sample.count.get_cache_key(next(sample.count.iter_variants()))
        build.compile_in_workers([key], cache.SHIPPED_ROOT, environment)
"""
CALL = f"{SETUP}\n    print(is_compiled_on_call())"
DAMAGES = """[
        lambda content: b"",
        lambda content: content[:-50],
        lambda content: b"junk" * 9,
        lambda content: content[:500] + bytes(40) + content[540:],
    ]"""


@pytest.fixture(autouse=True)
def kernel_directory(tmp_path, monkeypatch):
    """Copy the package, with a small kernel and no machine code, to where `python` imports it."""
    ignore = shutil.ignore_patterns("__pycache__", "compiled")
    package = shutil.copytree(Path(an.__file__).parent, tmp_path / "apriori_numba", ignore=ignore)
    for name, source in SAMPLE_MODULES.items():
        (package / "kernels" / f"{name}.py").write_text(textwrap.dedent(source))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return package / "kernels"


def list_kernel_files(directory):
    return sorted(directory.rglob("*.bin"))


def make_unwritable_environment(kernel_directory):
    """Put a file where each cache directory would be, so that not even root can write there."""
    shutil.rmtree(path := kernel_directory / "__pycache__", ignore_errors=True)
    path.touch()
    return {"XDG_CACHE_HOME": str(path), "NUMBA_CACHE_DIR": ""}


def test_damaged_cache_file_is_compiled_again_once(python):
    output = python(f"""{SETUP}
    print(is_compiled_on_call(), is_compiled_on_call())
    for damage in {DAMAGES}:
        [path] = pathlib.Path("cache").rglob("*.bin")
        path.write_bytes(damage(path.read_bytes()))
        print(is_compiled_on_call(), is_compiled_on_call())
    """)
    assert output.splitlines() == ["True False"] * 5


def test_damaged_shipped_file_is_compiled_again_once(python):
    output = python(f"""{SETUP}
    ship_kernel()
    [path] = cache.SHIPPED_ROOT.rglob("*.bin")
    content = path.read_bytes()
    print(is_compiled_on_call())
    for damage in {DAMAGES}:
        path.write_bytes(damage(content))
        print(is_compiled_on_call(), is_compiled_on_call())
        [cached_path] = pathlib.Path("cache").rglob("*.bin")
        cached_path.unlink()
    """)
    assert output.splitlines() == ["False"] + ["True False"] * 4


@on_x86
def test_shipped_target_is_loaded_only_if_processor_has_its_features(python, tmp_path):
    def call_without_feature(feature):
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        return python(f"""
    from llvmlite import binding
    (features := binding.get_host_cpu_features())["{feature}"] = False
    binding.get_host_cpu_features = lambda: features
    {CALL}""")

    python(f"{SETUP}\n    ship_kernel(targets.get_compiler_environment('avx512'))")
    assert call_without_feature("avx512vpopcntdq") == "True"
    python(f"{SETUP}\n    ship_kernel(targets.get_compiler_environment('avx2'))")
    assert call_without_feature("avx512vpopcntdq") == "False"
    assert call_without_feature("bmi2") == "True"
    assert python(CALL, NUMBA_ENABLE_AVX="0") == "True"


@on_x86
def test_targets_are_listed_best_first(monkeypatch):
    list_targets = targets.list_runnable_targets.__wrapped__
    monkeypatch.setattr(targets, "_get_host_features", lambda: features)
    features = set(targets.PORTABLE_TARGETS["avx512"])
    assert list_targets() == [targets.get_compile_target(), "avx512", "avx2"]
    features.remove("avx512vpopcntdq")
    assert list_targets()[1:] == ["avx2"]


def test_shipped_kernel_is_loaded_from_moved_read_only_installation(
    python, kernel_directory, tmp_path
):
    python(f"""{SETUP}
    ship_kernel(targets.get_compiler_environment(list(targets.PORTABLE_TARGETS)[-1]))
    """)
    environment = make_unwritable_environment(kernel_directory)
    (tmp_path / "moved").mkdir()
    kernel_directory.parent.move_into(tmp_path / "moved")
    assert python(CALL, PYTHONPATH="moved", **environment) == "False"


def test_shipped_kernel_is_ignored_under_another_numba_version(python):
    python(f"{SETUP}\n    ship_kernel()")
    assert python(f"\n    import numba; numba.__version__ += '.1'{CALL}") == "True"


def test_edit_of_indirectly_imported_module_invalidates_kernel(python, kernel_directory, tmp_path):
    python(f"{SETUP}\n    ship_kernel(), is_compiled_on_call(dtype=np.uint64)")
    [stale_file] = list_kernel_files(tmp_path / "cache")
    with (kernel_directory / "trie.py").open("a") as unrelated_module:
        unrelated_module.write("EDITED = True\n")
    assert python(CALL) == "False"
    (kernel_directory / "sample_constants.py").write_text("FACTOR = 10")
    assert python(f"{SETUP}\n    print(is_compiled_on_call(expected=120))") == "True"
    assert not stale_file.exists()


def test_edit_after_import_does_not_cache_old_code_for_new_source(python):
    python(f"""{SETUP}
    pathlib.Path(sample.__file__).with_stem("sample_constants").write_text("FACTOR = 10")
    is_compiled_on_call()
    """)
    assert python(f"{SETUP}\n    print(is_compiled_on_call(expected=120))") == "True"


@pytest.mark.parametrize("cache_directory", ["", "cache"], ids=["default", "NUMBA_CACHE_DIR"])
def test_only_files_of_other_sources_are_removed(python, tmp_path, cache_directory):
    python(CALL, NUMBA_CACHE_DIR=cache_directory)
    [current] = list_kernel_files(tmp_path)
    stale = current.with_name("sample.count.int64.serial-0123456789abcdef.bin")
    of_deleted_module = current.with_name(current.name.replace("sample", "deleted"))
    foreign = current.with_name("sample.count.bin")
    for path in (stale, of_deleted_module, foreign):
        path.touch()
    assert python(CALL, NUMBA_CACHE_DIR=cache_directory, NUMBA_BOUNDSCHECK="1") == "True"
    assert (stale.exists(), of_deleted_module.exists(), foreign.exists()) == (False, False, True)
    assert len(list(tmp_path.rglob(current.name))) == 2
    assert python(CALL, NUMBA_CACHE_DIR=cache_directory) == "False"


@on_linux
def test_failed_cache_write_costs_only_a_compilation(python):
    output = python(f"""{SETUP}
    import resource
    default_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for size in (0, 500):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, default_limits[1]))
        print(is_compiled_on_call())
    resource.setrlimit(resource.RLIMIT_FSIZE, default_limits)
    print(is_compiled_on_call(), is_compiled_on_call())
    """)
    assert output.split() == ["True", "True", "True", "False"]


def test_read_only_installation_uses_user_cache(python, kernel_directory, tmp_path):
    environment = make_unwritable_environment(kernel_directory)
    environment["XDG_CACHE_HOME"] = str(tmp_path / "user")
    assert [python(CALL, **environment) for _ in range(2)] == ["True", "False"]
    assert len(list_kernel_files(tmp_path / "user")) == 1


def test_kernels_run_when_no_directory_is_writable(python, kernel_directory, tmp_path):
    code = f"""{CALL}
    import apriori_numba as an
    print(an.Transactions.from_baskets([["a", "a"]]).count("a"))
    try:
        build.compile_in_workers([sample.count.get_cache_key(next(sample.count.iter_variants()))])
    except OSError:
        print("OSError")
    """
    output = python(code, **make_unwritable_environment(kernel_directory))
    assert output.split() == ["True", "1", "OSError"]
    assert not list_kernel_files(tmp_path)


def test_concurrent_processes_share_cache_directory(python, tmp_path):
    code = f"{SETUP}\n    print(is_compiled_on_call(), is_compiled_on_call(dtype=np.uint64))"
    command = [sys.executable, "-c", textwrap.dedent(code)]
    processes = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) for _ in "ab"]
    assert [process.wait() for process in processes] == [0, 0]
    files = list_kernel_files(tmp_path / "cache")
    assert python(code) == "False False"
    assert list_kernel_files(tmp_path / "cache") == files
    assert sorted(os.listdir(files[0].parent)) == [path.name for path in files]


def test_first_run_names_compile_command_once(python):
    code = f"""
    import sys
    sys.modules["ipykernel"], sys.stderr = sys, sys.stdout
    {SETUP}
    is_compiled_on_call(), is_compiled_on_call(dtype=np.uint64)
    """
    first, second = python(code), python(code)
    assert (first.count("compiling"), first.count("apriori-numba compile"), second) == (1, 1, "")


def test_compile_kernels_compiles_only_missing_variants(python):
    output = python(f"""{SETUP}
    import apriori_numba as an
    ship_kernel()
    variants = build.index_variants()
    build.index_variants = lambda: [key for key in variants if key.startswith("sample.")]
    print(an.compile_kernels(), an.compile_kernels(), is_compiled_on_call(dtype=np.uint64))
    """)
    assert output == "1 0 False"
