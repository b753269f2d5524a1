"""The build hook, which compiles every declared kernel into the wheel.

The environment variable `APRIORI_NUMBA_TARGETS` chooses the processors:

- `native`, the default: the processor of this machine.
- `portable`: every target of a release wheel for this architecture.
- `none`: no kernels, in a pure Python wheel. They are then compiled at first use.

An editable install compiles nothing.
"""

import os
import sys
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_TARGET_CHOICES = ("native", "portable", "none")
_DEFAULT_SETTINGS = {"NUMBA_BOUNDSCHECK": "0", "NUMBA_DISABLE_JIT": "0"}
"""Overrides the debugging settings of the shell that runs the build."""


class KernelBuildHook(BuildHookInterface):
    """Adds `apriori_numba/kernels/compiled/` to the wheel, from a temporary directory."""

    def dependencies(self) -> list[str]:
        """Require the project's own versions of the compiler, and of NumPy."""
        if get_target_choice() == "none":
            return []
        requirements = self.metadata.core.dependencies_complex.items()
        return [text for text, parsed in requirements if parsed.name in ("numba", "numpy")]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Compile the kernels, and restrict the wheel to this Python and platform."""
        self._directory = TemporaryDirectory()
        if version == "editable" or (choice := get_target_choice()) == "none":
            return
        sys.path.insert(0, self.root)
        from apriori_numba.kernels import build, targets

        environments: list[dict[str, str]] = [{}]
        if choice == "portable":
            environments = list(map(targets.get_compiler_environment, targets.PORTABLE_TARGETS))
            build_data["tag"] = get_portable_tag()
        output_directory, keys = Path(self._directory.name), list(build.index_variants())
        for environment in environments:
            build.compile_in_workers(keys, output_directory, _DEFAULT_SETTINGS | environment)
        build_data["force_include"][str(output_directory)] = "apriori_numba/kernels/compiled"
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        """Delete the temporary directory."""
        self._directory.cleanup()


def get_target_choice() -> str:
    """Return the validated value of `APRIORI_NUMBA_TARGETS`."""
    choice = os.environ.get("APRIORI_NUMBA_TARGETS") or "native"
    if choice not in _TARGET_CHOICES:
        raise ValueError(f"APRIORI_NUMBA_TARGETS must be one of {_TARGET_CHOICES}, not {choice!r}.")
    return choice


def get_portable_tag() -> str:
    """Return the tag of Numba's wheel. The kernels link to nothing but Numba and Python."""
    lines = (distribution("numba").read_text("WHEEL") or "").splitlines()
    tags = [line.removeprefix("Tag: ").split("-") for line in lines if line.startswith("Tag: ")]
    return "-".join(".".join(dict.fromkeys(part)) for part in zip(*tags, strict=True))
