"""The sampling algorithm of Toivonen (1996): mine a sample, and verify on all the data.

"Parallel Apriori algorithm for frequent pattern mining" summarizes it in its introduction, under
"Sampling".
"""

from dataclasses import dataclass
from typing import ClassVar

from .. import checks
from ..config import get_config
from ..counting.base import SupportCounter
from ..counting.distributed import PartitionCounter
from ..lattice.candidates import Candidates
from ..lattice.itemsets import CountedItemsets
from ..typing import Array
from .lookahead import CachingStep
from .multilevel import LocalMiner, generate_candidates, group_into_levels
from .search import Collector, Search, run_search

_MIN_SAMPLE_COUNT = 3
"""At a count of one or two, every subset of a long transaction would be a candidate."""
_MAX_BORDER_FACTOR = 4
"""At most this many times `max_local_itemsets` candidates are counted ahead."""


@dataclass(frozen=True)
class Sampling:
    """Mine a sample at a lowered support, and verify the result on all the baskets.

    One pass counts the sample's itemsets and their negative border, the minimal itemsets that it
    lacks, into the superset cache. If nothing in the border is frequent, the search finds all its
    candidates there. Otherwise further passes count the rest. The result is always exact.

    Parameters
    ----------
    fraction : float, default 0.1
        The probability that a basket is in the sample.
    seed : int, default 0
        The seed of the sample.
    lowering : float, default 0.8
        The sample is mined at this multiple of the support. Its count is at least 3, and rises
        while it gives over two million itemsets.

    Examples
    --------
    >>> import apriori_numba as an
    >>> flowers = an.Transactions.from_table(an.datasets.iris(15_000))
    >>> method = an.methods.Sampling(fraction=0.5, lowering=0.5)
    >>> int(an.mine(flowers, min_support=0.03, method=method).stats["passes"].sum())
    1
    """

    fraction: float = 0.1
    seed: int = 0
    lowering: float = 0.8
    supports_constraints: ClassVar[bool] = False
    supports_dask: ClassVar[bool] = True

    def __post_init__(self) -> None:
        checks.check_fraction("fraction", self.fraction)
        checks.check_fraction("lowering", self.lowering)
        checks.check_integer("seed", self.seed, 0)

    def run(self, collector: Collector) -> None:
        database, item_ids = collector.search.database, collector.search.item_ids
        # An item that is in every transaction is a perfect extension, and in no candidate.
        item_ids = item_ids[database.item_counts[item_ids] < database.transaction_count]
        merge = collector.search.options.merge_duplicates
        counter = PartitionCounter(database, item_ids, merge=merge)
        run_search(SamplingStep(collector, self, item_ids), counter)


class SamplingStep(CachingStep):
    """Counts the sample's itemsets and their negative border in the first pass of the pairs."""

    def __init__(self, collector: Collector, method: Sampling, item_ids: Array) -> None:
        super().__init__(collector, shortcuts=True)
        self._method, self._item_ids, self._has_predicted = method, item_ids, False

    def should_predict(self, candidates: Candidates, counter: SupportCounter) -> bool:
        return not self._has_predicted and self.search.options.max_length > 2

    def predict_supersets(
        self, candidates: Candidates, cached_counts: Array, counter: SupportCounter
    ) -> list[Candidates]:
        self._has_predicted = True
        itemsets = mine_sample(self.search, self._item_ids, self._method)
        return add_negative_border(itemsets, self.search.options.max_length)


def mine_sample(search: Search, item_ids: Array, method: Sampling) -> CountedItemsets:
    """Draw the sample, and mine it at the lowered count, or at a higher one that fits."""
    database = search.database
    sample = database.draw(method.fraction, method.seed)
    expected = search.options.min_count * sample.transaction_count / database.transaction_count
    min_count = max(int(method.lowering * expected), _MIN_SAMPLE_COUNT)
    while True:
        miner = LocalMiner(search, item_ids, min_count, can_retry=True)
        if (itemsets := miner.record_result(search, miner.mine_itemsets(sample))) is not None:
            return itemsets
        min_count += -(-min_count // 4)


def add_negative_border(itemsets: CountedItemsets, max_length: int) -> list[Candidates]:
    """List the candidates of three or more items whose subsets are all among `itemsets`.

    A border can be far larger than its itemsets. What is cut off here is counted in a later pass.
    """
    batches, capacity = [], _MAX_BORDER_FACTOR * get_config().max_local_itemsets
    for batch in generate_candidates(group_into_levels(itemsets), {}, max_length):
        if (capacity := capacity - len(batch)) < 0:
            break
        batches.append(batch)
    return batches
