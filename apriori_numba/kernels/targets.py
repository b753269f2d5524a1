"""Which machine code this processor can run."""

import hashlib
import platform
from functools import cache

import numba
from llvmlite import binding

_X86_64_V3 = (
    *("cx16", "popcnt", "sahf", "sse3", "ssse3", "sse4.1", "sse4.2", "crc32", "xsave"),
    *("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"),
)
_AVX_512 = ("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx512vpopcntdq")
_X86_TARGETS = {"avx512": (*_X86_64_V3, *_AVX_512), "avx2": _X86_64_V3}
PORTABLE_TARGETS: dict[str, tuple[str, ...]] = (
    _X86_TARGETS if platform.machine().lower() in ("x86_64", "amd64") else {"baseline": ()}
)
"""The processor features that each target of a release wheel requires, best target first."""


def get_compiler_environment(target: str) -> dict[str, str]:
    """Return the variables under which a new process compiles for the portable `target`."""
    features = ",".join(f"+{feature}" for feature in PORTABLE_TARGETS[target])
    return {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}


def _get_host_features() -> set[str]:
    """Return the features that this processor has and that `NUMBA_ENABLE_AVX` allows."""
    try:
        features = binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot detect them on this platform.
        return set()
    allows_avx = numba.config.ENABLE_AVX
    return {name for name in features if features[name] and (allows_avx or "avx" not in name)}


@cache
def get_compile_target() -> str:
    """Name the target for which Numba compiles in this process."""
    settings = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    for target in PORTABLE_TARGETS:
        if settings == tuple(get_compiler_environment(target).values()):
            return target
    host = binding.get_host_cpu_name(), sorted(_get_host_features())
    return f"native-{hashlib.sha256(repr((settings, host)).encode()).hexdigest()[:8]}"


@cache
def list_runnable_targets() -> list[str]:
    """List the targets whose code may be loaded, best first.

    If the user has chosen a processor for Numba, that is the only target.
    """
    if numba.config.CPU_NAME is not None or numba.config.CPU_FEATURES is not None:
        return [get_compile_target()]
    features = _get_host_features()
    portable = [name for name, required in PORTABLE_TARGETS.items() if features >= set(required)]
    return [get_compile_target(), *portable]
