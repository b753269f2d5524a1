"""Counting itemsets that no join made: any sets, of any lengths, in any order."""

import numpy as np

from ..data.database import Database
from ..kernels.arrays import mask_used
from ..kernels.ragged import Ragged
from ..kernels.sorting import sort_rows
from ..kernels.support import CountRequest
from ..lattice.level import Level
from ..typing import Array
from .base import (
    SupportCounter,
    concat_requests,
    get_ranks,
    sort_by_count,
)
from .bitset import BitsetCounter
from .factory import make_counter
from .first_items import ProjectionPlan, project_first_items


class ItemsetCounter:
    """Counts sets of item IDs, which are all among `items`, on one database."""

    def __init__(self, database: Database, items: Array) -> None:
        counts = database.item_counts
        self._item_ids = sort_by_count(np.flatnonzero(mask_used(items, len(counts))), counts)
        self._database, self._ranks = database, get_ranks(self._item_ids, len(counts))
        self._counter: SupportCounter | None = None

    def count(self, sets: Ragged) -> Array:
        """Return the support count of each of `sets`."""
        database, rows = self._database, np.flatnonzero(sets.lengths)
        counts = np.full(sets.row_count, database.transaction_count)
        if len(rows):
            self._counter = self._counter or make_counter(
                database, self._item_ids, merge=True, candidate_count=len(rows)
            )
            nonempty = Ragged(np.append(sets.offsets[rows], len(sets.values)), sets.values)
            item_counts = database.item_counts[self._item_ids]
            counts[rows] = count_ranks(self._counter, sort_rows(nonempty, self._ranks), item_counts)
        return counts


def count_ranks(counter: SupportCounter, sets: Ragged, item_counts: Array) -> Array:
    """Count sorted sets of ranks, none of them empty, in one pass, given each rank's count."""
    counts, rows, requests = item_counts[sets.values[sets.offsets[:-1]]], [], []
    for same_length, matrix in sets.iter_by_length():
        if matrix.shape[1] > 1:
            rows.append(same_length[order := _argsort_prefixes(matrix)])
            level = Level.from_matrix(matrix.take(order, axis=0), counts[rows[-1]])
            parents, ids = Ragged.from_matrix(level.prefixes.items), level.prefixes.projection_ids
            requests.append(CountRequest(*parents, ids, level.offsets[:-1], *level.members))
    if requests:
        request = concat_requests(requests)
        if isinstance(counter, BitsetCounter) and counter.is_expensive(request):
            plan = ProjectionPlan.from_request(request, len(item_counts))
            projection_ids, counter = project_first_items(counter, plan, item_counts)
            request = request._replace(projection_ids=projection_ids[request.first_items])
        counts[np.concatenate(rows)] = counter.count(request)
    return counts


def _argsort_prefixes(matrix: Array) -> Array:
    """Sort rows by as many leading items as fit in one integer, so that they share their ANDs."""
    keys, bits = np.zeros(len(matrix), np.int64), max(int(matrix.max(initial=0)).bit_length(), 1)
    for column in matrix.T[: 63 // bits]:
        keys = keys << bits | column
    return keys.argsort(kind="stable")
