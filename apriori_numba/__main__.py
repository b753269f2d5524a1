"""`python -m apriori_numba` is the command line."""

from .cli import app

if __name__ == "__main__":
    app(prog_name="apriori-numba")
