"""The partition algorithm of Savasere, Omiecinski and Navathe (1995), in its two phases.

"Parallel Apriori algorithm for frequent pattern mining" summarizes them in its introduction, under
"Partitioning".
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .. import checks
from ..counting.distributed import PartitionCounter
from ..counting.itemsets import count_ranks
from ..kernels.ragged import Ragged
from ..lattice.itemset_index import deduplicate_itemsets
from ..lattice.itemsets import CountedItemsets
from .multilevel import LocalMiner, collect_itemsets
from .search import Collector, CountStep, Search, collect_items

_MIN_LOCAL_COUNT = 4


@dataclass(frozen=True)
class Partition:
    """Two passes: mine each part by itself, and then count the union of their itemsets.

    Baskets go to the parts round-robin, so sorted data gives similar parts. With p parts, each is
    mined at the count divided by p, rounded up. An itemset that is below that in every part cannot
    reach the count.

    Parameters
    ----------
    parts : int, default 4
        The number of parts. Fewer are made where the local count would fall below 4, and half as
        many whenever a part has over two million frequent itemsets.

    Examples
    --------
    >>> import apriori_numba as an
    >>> flowers = an.Transactions.from_table(an.datasets.iris())
    >>> int(an.mine(flowers, min_count=20, method=an.methods.Partition(2)).stats["passes"].sum())
    2
    """

    parts: int = 4
    supports_constraints: ClassVar[bool] = False
    supports_dask: ClassVar[bool] = True

    def __post_init__(self) -> None:
        checks.check_integer("parts", self.parts)

    def run(self, collector: Collector) -> None:
        search = collector.search
        _, item_count = collect_items(CountStep(collector, shortcuts=False))
        if item_count < 2 or search.options.max_length < 2:
            return
        shard_count = max(min(int(self.parts), search.options.min_count // _MIN_LOCAL_COUNT), 1)
        with search.measure(2):
            while (candidates := find_local_itemsets(search, shard_count)) is None:
                shard_count //= 2
        collect_itemsets(find_global_itemsets(search, candidates), collector)


def find_local_itemsets(search: Search, shard_count: int) -> Ragged | None:
    """Phase I: return the union of the shards' frequent itemsets, or None if one has too many."""
    min_count = -(-search.options.min_count // shard_count)
    miner = LocalMiner(search, search.item_ids, min_count, can_retry=shard_count > 1)
    candidates = Ragged.make_empty(0)
    for result in search.database.map_shards(miner.mine_itemsets, shard_count):
        if (itemsets := miner.record_result(search, result)) is None:
            return None
        candidates, _ = deduplicate_itemsets(Ragged.concat([candidates, itemsets.sets]))
        search.limit.check_candidates(candidates.row_count)
    search.stats[2].passes += 1
    return candidates


def find_global_itemsets(search: Search, candidates: Ragged) -> CountedItemsets:
    """Phase II: count `candidates` on all the data, and keep the frequent ones."""
    database, options = search.database, search.options
    counter = PartitionCounter(database, search.item_ids, merge=options.merge_duplicates)
    with search.measure(2, counter):
        counts = count_ranks(counter, candidates, database.item_counts[search.item_ids])
    for length, candidate_count in enumerate(np.bincount(candidates.lengths).tolist()):
        search.stats[length].candidates += candidate_count
        search.stats[length].counted += candidate_count
    return CountedItemsets(candidates, counts).filter(counts >= options.min_count)
