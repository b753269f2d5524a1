"""Machine code on disk: the kernels that were shipped with the package, and the user's cache.

The path of a file names everything that its code depends on:

    <root>/<hash of the toolchain>/<target>/<module>.<kernel>.<variant>-<hash of the sources>.bin

A file starts with a checksum, since LLVM can end the process on damaged code.
"""

import hashlib
import os
import re
import sys
import tempfile
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
import numba
from llvmlite import binding

from . import targets

_PACKAGE_DIRECTORY = Path(os.path.abspath(__file__)).parent
SHIPPED_ROOT = _PACKAGE_DIRECTORY / "compiled"
_SIBLING_IMPORT = re.compile(rb"from \.(?:(\w+) import| import (\([^)]*|.*))")
_FILE_NAME = re.compile(r"(?P<module>\w+)\..+-(?P<source_hash>[0-9a-f]{16})\.bin")


def _compute_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@cache
def _scan_module(module: str) -> tuple[str, list[str]]:
    """Return the hash of a kernel `module`'s source, and the kernel modules that it imports."""
    try:
        source = (_PACKAGE_DIRECTORY / f"{module}.py").read_bytes()
    except FileNotFoundError:  # A cache file can outlive its module.
        return "", []
    names = b" ".join(map(b"".join, _SIBLING_IMPORT.findall(source)))
    return _compute_hash(source), re.findall(r"\w+", names.decode())


@cache
def compute_source_hash(module: str) -> str:
    """Hash a kernel `module` and the kernel modules that it imports, directly or indirectly."""
    modules = [module]
    for name in modules:
        modules += [each for each in _scan_module(name)[1] if each not in modules]
    return _compute_hash("".join(_scan_module(name)[0] for name in modules).encode())


@cache
def _compute_toolchain_hash() -> str:
    versions = sys.implementation.cache_tag, sys.abi_info.free_threaded, numba.__version__
    triple = re.sub(r"[\d.]+$", "", binding.get_process_triple())  # Without macOS's version.
    toolchain = *versions, llvmlite.__version__, triple, bool(numba.config.BOUNDSCHECK)
    return _compute_hash(repr(toolchain).encode())


@cache
def _list_cache_roots() -> list[Path]:
    """List the directories for this installation's cache, in order of preference."""
    name = f"apriori_numba-{_compute_hash(os.fsencode(_PACKAGE_DIRECTORY))}"
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, name)]
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    user_root = Path(user_cache or os.path.expanduser("~/.cache"), name)
    return [_PACKAGE_DIRECTORY / "__pycache__", user_root]


@cache
def _list_search_directories() -> list[Path]:
    """List the directories whose code this processor can run, best target first."""
    return [
        root / _compute_toolchain_hash() / target
        for target in targets.list_runnable_targets()
        for root in (SHIPPED_ROOT, *_list_cache_roots())
    ]


def read_machine_code(key: str) -> bytes | None:
    """Return the first intact code for `key` that this processor can run."""
    for directory in _list_search_directories():
        with suppress(OSError):
            content = (directory / f"{key}.bin").read_bytes()
            if content[4:] and content[:4] == zlib.crc32(content[4:]).to_bytes(4):
                return zlib.decompress(content[4:])
    return None


def write_machine_code(key: str, code: bytes, root: Path | None = None) -> bool:
    """Save `code` under `root`, or else in the first cache that is writable. Returns success."""
    content = zlib.compress(code, 1)
    for candidate in [root] if root else _list_cache_roots():
        directory = candidate / _compute_toolchain_hash() / targets.get_compile_target()
        with suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=directory) as staging:
                path = Path(staging, "code")
                path.write_bytes(zlib.crc32(content).to_bytes(4) + content)
                path.replace(directory / f"{key}.bin")
            _remove_stale_files(candidate)
            return True
    return False


@cache
def _remove_stale_files(root: Path) -> None:
    """Delete the code of other sources. Each installation has its own `root`."""
    for path in root.glob("*/*/*.bin"):
        match = _FILE_NAME.fullmatch(path.name)
        if match and match["source_hash"] != compute_source_hash(match["module"]):
            with suppress(OSError):
                path.unlink()
