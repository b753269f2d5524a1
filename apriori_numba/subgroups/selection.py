"""Ranking the eligible conjunctions, and selecting those that do not repeat a better one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..kernels.ragged import Ragged
from ..typing import Array
from .conditions import intersect_conditions

TOLERANCE = 1e-9
"""Numbers with a smaller relative difference are equal, so that rounding decides no tie."""
MIN_CONTRAST = 1.5
"""An overlapping subgroup is kept if its mean is this many times as far from the overall mean."""
_BATCH_WORDS = 2**18


class ScoredConjunctions(NamedTuple):
    """Conjunctions as condition IDs. Their `differences` from the overall mean have any unit."""

    itemsets: Ragged
    counts: Array
    scores: Array
    differences: Array

    @classmethod
    def concat(cls, parts: Sequence[ScoredConjunctions]) -> ScoredConjunctions:
        """Concatenate the rows of `parts`, of which there is at least one."""
        itemsets, *columns = zip(*parts, strict=True)
        return cls(Ragged.concat(itemsets), *map(np.concatenate, columns))

    def take(self, rows: Array) -> ScoredConjunctions:
        """Copy the `rows` at these indices."""
        return ScoredConjunctions(
            self.itemsets.take_rows(rows),
            self.counts[rows],
            self.scores[rows],
            self.differences[rows],
        )


class Ranking:
    """The best `capacity` conjunctions, or more. Add them by length, then by their IDs."""

    def __init__(self, capacity: int) -> None:
        self.min_score = 0.0
        """Above 0 once conjunctions have been discarded. All that reach it are held."""
        self._capacity, self._size = capacity, 0
        self._parts: list[ScoredConjunctions] = []

    def add(self, part: ScoredConjunctions) -> None:
        """Add `part`, and discard the worst rows once there are twice as many as the capacity."""
        self._parts.append(part)
        self._size += len(part.scores)
        if self._size > 2 * self._capacity:
            held = ScoredConjunctions.concat(self._parts)
            cutoff = np.partition(held.scores, -self._capacity)[-self._capacity]
            self.min_score = float(cutoff) * (1 - 2 * TOLERANCE)
            self._parts = [held.take(np.flatnonzero(held.scores >= self.min_score))]
            self._size = len(self._parts[0].scores)
            self._capacity = max(self._capacity, self._size)  # Ties may exceed it.

    def sort(self) -> ScoredConjunctions:
        """Return the conjunctions best first. Ties keep the order in which they were added."""
        held = ScoredConjunctions.concat(self._parts)
        scores = held.scores[order := np.argsort(-held.scores)]
        is_lower = np.zeros(len(scores), bool)
        is_lower[1:] = scores[1:] < scores[:-1] * (1 - TOLERANCE)
        return held.take(order[np.lexsort([order, is_lower.cumsum()])])


def select_diverse(
    item_rows: Array, ranked: ScoredConjunctions, k: int, max_overlap: float
) -> Array:
    """Return the indices of the first `k` of `ranked` that repeat no selected one."""
    selected: dict[int, Array] = {}
    batch_size = max(_BATCH_WORDS // item_rows.shape[1], 1)

    def mask_distinct(rows: Array, bits: Array, other: int) -> Array:
        overlaps = np.bitwise_count(bits & selected[other]).sum(axis=1)
        shares = overlaps / np.minimum(ranked.counts[rows], ranked.counts[other])
        ratios = ranked.differences[rows] / ranked.differences[other]
        return (shares <= max_overlap) | (ratios < 0) | (ratios >= MIN_CONTRAST * (1 - TOLERANCE))

    for start in range(0, len(ranked.counts), batch_size):
        rows = np.arange(start, min(start + batch_size, len(ranked.counts)))
        bits, pending = (
            intersect_conditions(item_rows, ranked.itemsets.take_rows(rows)),
            [*selected],
        )
        while len(rows) and len(selected) < k:
            if pending:
                is_distinct = mask_distinct(rows, bits, pending.pop(0))
                rows, bits = rows[is_distinct], bits[is_distinct]
            else:
                pending.append(int(rows[0]))
                selected[pending[0]], rows, bits = bits[0].copy(), rows[1:], bits[1:]
        if len(selected) == k:
            break
    return np.array(list(selected), np.int64)
