"""From the options of `mine` to a search: `kind` chooses the collector, and `containing` the data.

Only the transactions with the required items are searched, and without those items.
"""

from dataclasses import replace

import numpy as np

from ..checks import MAX_RESULTS, UNLIMITED
from ..counting.itemsets import ItemsetCounter
from ..data.database import Database, TransactionDatabase
from ..kernels.arrays import ITEM_DTYPE
from ..kernels.ragged import Ragged, concatenate_rows
from ..kernels.sorting import sort_rows
from ..lattice.itemsets import CountedItemsets
from ..views.progress import Progress
from . import closed_maximal
from .frequent import FrequentCollector, GeneratorCollector, needs_each_item
from .limits import LimitExceededError
from .options import MiningOptions
from .search import Method, Search
from .stats import MiningStats
from .transposed import convert_tidsets, should_transpose, transpose_database

COLLECTORS: dict[str, type[FrequentCollector | closed_maximal.NodeCollector]] = {
    "all": FrequentCollector,
    "closed": closed_maximal.ClosedCollector,
    "maximal": closed_maximal.MaximalCollector,
    "generators": GeneratorCollector,
}


def find_itemsets(
    database: Database, options: MiningOptions, method: Method, progress: Progress
) -> tuple[CountedItemsets, MiningStats]:
    """Find the itemsets that meet the threshold and the constraints of `options`."""
    if isinstance(database, TransactionDatabase) and should_transpose(database, options):
        transposed, exchanged = transpose_database(database, options)
        tidsets, stats = _search(transposed, exchanged, method, progress)
        return convert_tidsets(transposed, tidsets), stats
    conditional, inner = remove_required_items(database, options)
    if options.containing:
        if conditional.transaction_count < options.min_count or inner.max_length < 0:
            return CountedItemsets.concat([]), MiningStats()
        if options.kind == "generators":  # `restore_required_items` drops some of those found.
            inner = replace(inner, max_results=max(options.max_results, MAX_RESULTS))
    try:
        itemsets, stats = _search(conditional, inner, method, progress)
    except LimitExceededError as error:
        if error.max_length:
            is_same_limit = inner.max_results == options.max_results
            error.max_length = error.max_length + len(options.containing) if is_same_limit else None
        raise
    itemsets = restore_required_items(database, options, itemsets)
    if len(itemsets.counts) > options.max_results:
        raise LimitExceededError(options.max_results, len(itemsets.counts))
    return itemsets, stats


def _search(
    database: Database, options: MiningOptions, method: Method, progress: Progress
) -> tuple[CountedItemsets, MiningStats]:
    if (
        options.kind == "maximal"
        and not options.ancestors
        and isinstance(database, TransactionDatabase)
        and closed_maximal.is_every_transaction_frequent(database, options.min_count)
    ):
        return closed_maximal.find_maximal_transactions(database, options)
    collector = COLLECTORS[options.kind](Search.from_options(database, options, progress))
    method.run(collector)
    return collector.get_itemsets(), collector.search.stats


def remove_required_items(
    database: Database, options: MiningOptions
) -> tuple[Database, MiningOptions]:
    """Return the transactions that contain the required items, and the options for the others."""
    if not (size := len(options.containing)):
        return database, options
    min_length = options.min_length - size
    max_length = options.max_length - size * (options.max_length < UNLIMITED)
    conditional = database.condition_on(required := np.array(options.containing, ITEM_DTYPE))
    if options.ancestors:
        assert isinstance(conditional, TransactionDatabase)
        is_related, item_count = options.ancestors.mask_related(required), conditional.item_count
        id_map = np.where(is_related, -1, np.arange(item_count))
        conditional = conditional.remap_items(id_map, item_count)
    return conditional, replace(
        options, containing=(), min_length=min_length, max_length=max_length
    )


def restore_required_items(
    database: Database, options: MiningOptions, itemsets: CountedItemsets
) -> CountedItemsets:
    """Add the required items to `itemsets`, and keep those that are still of the right kind."""
    if not options.containing:
        return itemsets
    rows = np.arange(len(itemsets.counts))
    required = Ragged.from_matrix(np.tile(np.array(options.containing, ITEM_DTYPE), (len(rows), 1)))
    sets = sort_rows(concatenate_rows(required.ranges, rows, itemsets.sets.ranges, rows))
    itemsets = CountedItemsets(sets, itemsets.counts)
    if options.kind != "generators":
        return itemsets
    return itemsets.filter(
        needs_each_item(ItemsetCounter(database, sets.values), itemsets, required)
    )
