"""Exact and fast frequent itemsets and association rules.

>>> import apriori_numba as an
>>> baskets = [["bread", "butter"], ["bread", "butter", "jam"], ["bread"], ["tea"]]
>>> an.mine(baskets, min_support=0.5).rules(min_confidence=0.8)
Rules: 1 from 4 baskets
antecedent  consequent  length  count  support  confidence   lift
{butter}    {bread}          2      2      0.5           1  1.333
"""

from .exceptions import DataWarning, InputError, TooManyResults

# Imported on first use, so that the command line's --help waits for neither pandas nor Numba.
lazy from . import datasets, methods
lazy from .api import best_rules, find_item_rules, mine
lazy from .data.dask import from_dask
lazy from .data.transactions import Transactions
lazy from .experiment import scaling_experiment
lazy from .io.read import read
lazy from .kernels.build import compile_kernels
lazy from .results.itemsets import Itemsets
lazy from .results.loading import load
lazy from .results.rules import Rules
lazy from .results.subgroups import Subgroups
lazy from .subgroup_api import find_subgroups

__version__ = "0.1.0"
__all__ = [
    "DataWarning",
    "InputError",
    "Itemsets",
    "Rules",
    "Subgroups",
    "TooManyResults",
    "Transactions",
    "best_rules",
    "compile_kernels",
    "datasets",
    "find_item_rules",
    "find_subgroups",
    "from_dask",
    "load",
    "methods",
    "mine",
    "read",
    "scaling_experiment",
]


def __dir__() -> list[str]:
    return __all__
