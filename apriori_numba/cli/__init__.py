"""The command line. It imports pandas and Numba only when a command runs, so --help is fast."""

from .commands import app

__all__ = ["app"]
