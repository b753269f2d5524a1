"""The last result of each `Transactions`, from which a higher threshold is answered."""

from weakref import WeakKeyDictionary

import numpy as np

from ..lattice.itemsets import CountedItemsets
from .options import MiningOptions
from .stats import MiningStats

MAX_CACHED_BYTES = 2**27
_results = WeakKeyDictionary[object, tuple[MiningOptions, CountedItemsets]]()


def get_cached_result(
    owner: object, options: MiningOptions
) -> tuple[CountedItemsets, MiningStats] | None:
    """Answer unconstrained `options` from the last result, if that contains the answer."""
    if (entry := _results.get(owner)) is None:
        return None
    cached_options, itemsets = entry
    if (
        cached_options.min_count > options.min_count
        or cached_options.max_length < options.max_length
        or cached_options.min_length > options.min_length
    ):
        return None
    itemsets, stats = itemsets.slice_lengths(options.min_length, options.max_length), MiningStats()
    itemsets = itemsets.filter(itemsets.counts >= options.min_count)
    for length, size in enumerate(np.bincount(itemsets.sets.lengths).tolist()):
        stats[length].add_implied(size)
    return (itemsets, stats) if len(itemsets.counts) <= options.max_results else None


def cache_result(owner: object, options: MiningOptions, itemsets: CountedItemsets) -> None:
    """Keep `itemsets` for as long as `owner` lives, unless they exceed `MAX_CACHED_BYTES`."""
    if sum(array.nbytes for array in (*itemsets.sets, itemsets.counts)) <= MAX_CACHED_BYTES:
        _results[owner] = options, itemsets
