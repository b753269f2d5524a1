"""Detection of interactive sessions, the only ones that get progress messages."""

import sys
from functools import cache


def is_notebook() -> bool:
    """Return whether this process is a Jupyter kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def is_interactive() -> bool:
    """Return whether standard error goes to a terminal or a notebook."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@cache
def print_once(message: str) -> None:
    """Print `message` in an interactive session, at most once for each process."""
    if is_notebook():
        print(message, flush=True)  # Jupyter shows standard error in red.
    elif is_interactive():
        print(f"\r{message}", file=sys.stderr, flush=True)  # Overwrites any progress bar.
