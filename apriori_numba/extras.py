"""Optional dependencies, imported when a feature first needs them."""

from importlib import import_module
from typing import Any


def import_optional(module: str, extra: str) -> Any:
    """Import `module`, or raise an `ImportError` that names the `extra` that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}. Install apriori-numba with the extra "
            f"[{extra}], or with [all]."
        ) from error
