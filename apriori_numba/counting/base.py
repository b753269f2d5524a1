"""The interface between a search and the data: count these candidates.

A counter's items are *ranks*: positions in its `item_ids`, which list the rarest item first.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from operator import add
from typing import NamedTuple

import numpy as np

from ..config import get_config
from ..kernels.arrays import ITEM_DTYPE, NO_ITEM, compute_offsets, concatenate, gather
from ..kernels.buffer import Extensions
from ..kernels.ragged import Ragged
from ..kernels.support import CountRequest
from ..lattice.candidates import Candidates
from ..lattice.level import Level
from ..typing import Array


@dataclass
class ScanStats:
    """What counting has read."""

    passes: int = 0
    """Scans of the whole database."""
    words_read: int = 0
    """64-bit words, once for each candidate or prefix that they were read for."""
    bytes_scanned: int = 0
    """Each row of a matrix, or each transaction, once a scan."""

    def __add__(self, other: ScanStats) -> ScanStats:
        return ScanStats(*map(add, astuple(self), astuple(other), strict=True))

    def record(self, passes: int, words_read: int, bytes_scanned: int) -> None:
        """Add one step's figures."""
        self.passes += int(passes)
        self.words_read += int(words_read)
        self.bytes_scanned += int(bytes_scanned)

    def pop(self) -> ScanStats:
        """Return the figures so far, and reset them."""
        figures = ScanStats(self.passes, self.words_read, self.bytes_scanned)
        self.passes = self.words_read = self.bytes_scanned = 0
        return figures


class Selection(NamedTuple):
    """Which candidates `find_extensions` returns."""

    min_count: int
    may_be_perfect: Array
    """A mask of the items that are listed apart where they have their parent's count."""
    max_size: int
    """No further parent need be started once this many are found."""


class Workload(NamedTuple):
    """What will be counted below the classes of a level, from which `project` decides."""

    min_count: int
    max_length: int
    min_member_count: int = 2
    """Every candidate has at least this many members of its class: 1 or 2."""
    counts_excluded: bool = False
    """Whether counts with an excluded item must be exact even where it is not perfect."""
    visited_share: float = 1.0
    """The share of the frequent supersets that the search is expected to visit."""
    candidate_counts: Array | None = None
    """The candidates below each class, if they are known and need no estimate."""


class SupportCounter(ABC):
    """Counts candidates of two or more items."""

    def __init__(self, scans: ScanStats | None = None) -> None:
        self.scans = scans or ScanStats()
        """Shared with the counters that `project` returns."""

    @abstractmethod
    def count(self, request: CountRequest) -> Array:
        """Return the support count of each candidate, in one pass."""

    def find_extensions(self, candidates: Candidates, selection: Selection) -> Extensions:
        """Select among the candidates of the first parents: at least one, and not always all."""
        batch = next(candidates.split(get_config().pass_size))
        counts = self.count(make_request(batch)) if len(batch) else np.empty(0, np.int64)
        return batch.select_frequent(counts, selection.min_count, selection.may_be_perfect)

    def project(self, level: Level, workload: Workload) -> tuple[Level, SupportCounter]:
        """Reduce the data to what the supersets of `level` need, where that pays.

        Returns `level` with new `projection_ids`, and the counter of its supersets.
        """
        return level, self

    def split_classes(self, level: Level) -> Iterator[Level]:
        """Split `level` into parts whose projections take little memory."""
        return iter([level])

    def estimate_cost(self, candidates: Candidates) -> float:
        """Estimate the nanoseconds that counting `candidates` would take on one core."""
        return float("inf")

    def estimate_pass_cost(self) -> float:
        """Estimate the nanoseconds that one more pass would add, whatever it counts."""
        return 0.0


def make_request(candidates: Candidates) -> CountRequest:
    """Write out the parents that have candidates, as the counters take them."""
    (starts, stops, items), level = candidates.extensions, candidates.level
    parents = np.flatnonzero(stops > starts)
    class_ids = gather(level.class_ids[candidates.rows], parents)
    return CountRequest(
        *Ragged.from_matrix(candidates.get_parent_matrix(parents)),
        gather(level.prefixes.projection_ids, class_ids),
        starts[parents],
        np.append(candidates.offsets[parents], len(candidates)),
        items,
    )


def concat_requests(requests: Sequence[CountRequest]) -> CountRequest:
    """Concatenate `requests`, so that one pass counts candidates of several lengths."""
    if len(requests) == 1:
        return requests[0]
    shifts = compute_offsets(np.array([len(request.items) for request in requests])).tolist()
    return CountRequest(
        *Ragged.concat([request.parents for request in requests]),
        concatenate([request.projection_ids for request in requests]),
        concatenate([request.starts for request in requests], shifts[:-1]),
        compute_offsets(np.concatenate([np.diff(request.offsets) for request in requests])),
        concatenate([request.items for request in requests]),
    )


def take_parents(request: CountRequest, parents: Array) -> CountRequest:
    """Select the `parents` at these indices, with their candidates."""
    return CountRequest(
        *request.parents.take_rows(parents),
        request.projection_ids[parents],
        request.starts[parents],
        compute_offsets(np.diff(request.offsets)[parents]),
        request.items,
    )


def sort_by_count(item_ids: Array, item_counts: Array) -> Array:
    """Rank items. The rarest comes first, so that the smallest projections have the most work."""
    counts = item_counts[item_ids]
    narrow_counts = counts.astype(np.min_scalar_type(counts.max(initial=0)))  # For a radix sort.
    return item_ids[narrow_counts.argsort(kind="stable")].astype(ITEM_DTYPE)


def get_ranks(item_ids: Array, item_count: int) -> Array:
    """Return the position in `item_ids` of each of `item_count` items, or `NO_ITEM`."""
    ranks = np.full(item_count, NO_ITEM, ITEM_DTYPE)
    ranks[item_ids] = np.arange(len(item_ids))
    return ranks
