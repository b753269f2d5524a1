"""The horizontal layout, for sparse data: the whole database stays a list of transactions.

Pairs are counted by walking each item's suffixes, which costs only the pairs that occur. Longer
candidates are counted on the bit matrix of the projection on their first item.
"""

from collections.abc import Iterator

import numpy as np

from ..config import get_config
from ..data.database import TransactionDatabase
from ..kernels import horizontal
from ..kernels.arrays import ITEM_DTYPE, compute_offsets, iter_batches, mask_used
from ..kernels.buffer import Extensions, OutputBuffer
from ..kernels.ragged import Ragged, Ranges
from ..kernels.support import CountRequest
from ..lattice.candidates import Candidates
from ..lattice.level import Level
from ..typing import Array
from . import cost_model
from .base import Selection, SupportCounter, Workload, get_ranks, take_parents
from .bitset import BitsetCounter
from .first_items import list_followers


class HorizontalCounter(SupportCounter):
    """Counts on an index of the sorted transactions."""

    def __init__(self, database: TransactionDatabase, item_ids: Array, *, merge: bool) -> None:
        super().__init__()
        ranks = get_ranks(item_ids, database.item_count)
        self._index = horizontal.build_index(database.rows, database.weights, ranks, len(item_ids))
        self._item_counts, self._merge = database.item_counts[item_ids], merge

    def count(self, request: CountRequest) -> Array:
        """Pack the projections on the candidates' first items, a part at a time, and count."""
        order = request.first_items.argsort(kind="stable")
        ordered = take_parents(request, order)
        followers = list_followers(ordered, len(self._item_counts))
        items, first_items = np.flatnonzero(followers.lengths), ordered.first_items
        members, parts = followers.take_rows(items), []
        for part in iter_batches(self._bound_bytes(items, members), _get_part_bytes()):
            start, stop = first_items.searchsorted([items[part][0], items[part][-1] + 1])
            batch = take_parents(ordered, np.arange(start, stop))
            projection_ids = items[part].searchsorted(first_items[start:stop]).astype(ITEM_DTYPE)
            counter = self._pack(items[part], members.slice_rows(part), 1)
            parts.append(counter.count(batch._replace(projection_ids=projection_ids)))
        self.scans.passes += 1
        counts = Ranges(ordered.offsets[:-1], ordered.offsets[1:], np.concatenate(parts))
        return counts.take_rows(order.argsort()).values

    def find_extensions(self, candidates: Candidates, selection: Selection) -> Extensions:
        level, index = candidates.level, self._index
        if level.length > 1 or candidates.extensions.values is not level.items:
            return super().find_extensions(candidates, selection)
        items, extension_counts = level.items[candidates.rows], np.diff(candidates.offsets)
        lengths = index.total_lengths[items] * (extension_counts > 0)
        suffix_counts = np.diff(index.offsets)[items]
        schedule, buffer = OutputBuffer.allocate_with_schedule(
            compute_offsets(lengths + 4 * suffix_counts + np.minimum(lengths, len(level) // 8)),
            cost_model.SUFFIX_ITEM_NS,
            compute_offsets(np.minimum(lengths, len(self._item_counts) - items)),
            *selection,
        )
        is_extension = mask_used(level.items, len(self._item_counts))
        counts = level.counts[candidates.rows]
        horizontal.find_frequent_pairs(
            schedule, index, items, counts, extension_counts > 0, is_extension, buffer
        )
        size = 4 * lengths[: schedule.completed_row_count].sum()
        self.scans.record(0, size // 8, size)
        return buffer.get_extensions(schedule.completed_row_count)

    def split_classes(self, level: Level) -> Iterator[Level]:
        if level.length != 2:
            return iter([level])
        offsets = self._bound_bytes(level.prefixes.items[:, 0], level.members)
        return map(level.slice_classes, iter_batches(offsets, _get_part_bytes()))

    def project(self, level: Level, workload: Workload) -> tuple[Level, SupportCounter]:
        """Pack the projection on each first item of the pairs, unless those are too large."""
        is_projected = level.members.lengths >= workload.min_member_count
        if level.length != 2 or not len(class_ids := np.flatnonzero(is_projected)):
            return level, self
        items, members = level.prefixes.items[class_ids, 0], level.members.take_rows(class_ids)
        if len(items) > 1 and self._bound_bytes(items, members)[-1] > get_config().matrix_bytes:
            return level, self
        projection_ids = (is_projected.cumsum() - 1).clip(0).astype(ITEM_DTYPE)
        counter = self._pack(items, members, workload.min_member_count)
        return level.replace_prefixes(projection_ids=projection_ids), counter

    def estimate_cost(self, candidates: Candidates) -> float:
        width = len(self._index.starts) / max(len(self._item_counts), 1) / 64
        return len(candidates) * cost_model.estimate_candidate_cost(width)

    def _bound_bytes(self, items: Array, members: Ragged) -> Array:
        """Return the offsets of the projections on `items`, if each took the most that it can."""
        widths = horizontal.bound_widths(self._index, items)
        return compute_offsets(8 * (members.lengths + 1) * widths)

    def _pack(self, items: Array, members: Ragged, min_member_count: int) -> BitsetCounter:
        items = items.astype(ITEM_DTYPE)
        projections = horizontal.pack_projections(self._index, items, members, min_member_count)
        return BitsetCounter(projections, self._item_counts[items], self._merge, self.scans)


def _get_part_bytes() -> int:
    return get_config().matrix_bytes // 16


def make_local_counter(
    database: TransactionDatabase,
    item_ids: Array,
    *,
    merge: bool,
    candidate_count: int | None = None,
) -> SupportCounter:
    """Choose the layout that counts `candidate_count` candidates, by default all pairs, faster.

    With `merge`, equal transactions are merged where that pays.
    """
    if (layout := get_config().layout) is None:
        candidate_count = candidate_count or len(item_ids) ** 2 // 2
        is_vertical = cost_model.compare_layouts(database, item_ids, candidate_count) < 1
        layout = "vertical" if is_vertical else "horizontal"
    counter_type = BitsetCounter.from_database if layout == "vertical" else HorizontalCounter
    return counter_type(database, item_ids, merge=merge)
