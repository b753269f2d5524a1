"""The classic Apriori of Agrawal and Srikant (1994), section 2.1, with transaction reduction.

The join and the prune (2.1.1) are in `lattice/candidates.py`, and the hash tree with its subset
function (2.1.2) in `counting/hash_tree.py`.
"""

from dataclasses import dataclass
from typing import ClassVar

from .. import checks
from ..config import get_config
from ..counting.base import Selection, SupportCounter
from ..counting.hash_tree import HashTreeCounter
from ..data.database import TransactionDatabase
from ..kernels.buffer import Extensions
from ..lattice.candidates import Candidates
from .frequent import FrequentCollector
from .lookahead import Levelwise
from .multilevel import sum_scans
from .search import Collector, CountStep, Search, run_search


@dataclass(frozen=True)
class HashTree:
    """One pass for each length, in which every basket is run through a hash tree of candidates.

    Baskets that contain no frequent itemset of one length are dropped from the later passes.

    Parameters
    ----------
    leaf_size : int, default 16
        A leaf with more candidates than this is split.
    fanout : int, default 64
        The number of children of an inner node. At least 2.

    Examples
    --------
    >>> import apriori_numba as an
    >>> len(an.mine([["a", "b"], ["a"]], min_count=1, method=an.methods.HashTree(leaf_size=4)))
    3
    """

    leaf_size: int = 16
    fanout: int = 64
    supports_constraints: ClassVar[bool] = False
    supports_dask: ClassVar[bool] = False

    def __post_init__(self) -> None:
        checks.check_integer("leaf_size", self.leaf_size)
        checks.check_integer("fanout", self.fanout, 2)

    def run(self, collector: Collector) -> None:
        search, merge = collector.search, collector.search.options.merge_duplicates
        assert isinstance(search.database, TransactionDatabase)
        with search.measure(2):
            counter = HashTreeCounter.from_database(
                search.database, search.item_ids, int(self.leaf_size), int(self.fanout), merge=merge
            )
        run_search(_LimitCheckingStep(collector), counter)


class _LimitCheckingStep(CountStep):
    """A tree takes minutes to find too many results, so a large job is checked on bit matrices."""

    def __init__(self, collector: Collector) -> None:
        super().__init__(collector, shortcuts=False)
        self._remaining: int | None = None
        """The candidates that may be counted before the check. The first pass is free."""

    def find_extensions(
        self, candidates: Candidates, counter: SupportCounter, selection: Selection
    ) -> Extensions:
        if self._remaining is None:
            self._remaining = get_config().batch_size
        elif self._remaining >= 0:
            self._remaining -= len(candidates)
            if self._remaining < 0:
                check_result_limit(self.search)
        return super().find_extensions(candidates, counter, selection)


def check_result_limit(search: Search) -> None:
    """Count the results of `search` on bit matrices. Raises `LimitExceededError` for too many."""
    trial = Search.from_options(search.database, search.options, search.progress)
    Levelwise().run(FrequentCollector(trial))
    search.stats[2].add_scans(sum_scans(trial))
