"""The level-wise search of the eligible conjunctions.

Conditions are items, and Apriori's join makes the candidates of each length. A conjunction is not
extended if it is too rare, if it has the same rows as one of its subsets, or if no set of that many
rows could beat it. At the last length, only candidates whose estimate could qualify are summed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .. import memory
from ..checks import MAX_RESULTS
from ..config import get_config
from ..counting.base import make_request
from ..exceptions import Arguments, TooManyResults
from ..kernels.arrays import ITEM_DTYPE
from ..kernels.hashing import HashedRows
from ..kernels.masked_sums import (
    JoinedRows,
    ScoreBound,
    select_unions,
    sum_masked,
    sum_word_values,
)
from ..kernels.ragged import Ragged
from ..lattice.candidates import Candidates, join
from ..lattice.itemset_index import ItemsetIndex, list_item_removals
from ..lattice.level import Level
from ..typing import Array
from ..views.progress import Progress
from .conditions import EncodedTable
from .estimates import SortedLayout
from .selection import TOLERANCE, Ranking, ScoredConjunctions, select_diverse
from .target import Target

MIN_SCORE = 3.0
MIN_IMPROVEMENT = 1.1
"""A conjunction must score over this many times as much as each of its subsets."""
_BOUND_MARGIN = 1 - 1e-6
"""Thresholds are lowered by this factor for a bound, whose rounding differs from the score's."""
_CAPACITY_GROWTH = 16
_BYTES_PER_CONJUNCTION = 200


@dataclass(frozen=True)
class SubgroupOptions:
    """The validated arguments of `find_subgroups`."""

    k: int
    direction: str
    max_length: int
    min_count: int
    max_overlap: float


class _Unions(NamedTuple):
    """Candidates of one length, with their counts and estimates."""

    items: Array
    counts: Array
    totals: Array
    subset_scores: Array
    """The best score of any non-empty proper subset, or 0."""


class _Nodes(NamedTuple):
    """Conjunctions of one length that will be joined, in lexicographic order."""

    items: Array
    counts: Array
    totals: Array
    errors: Array
    best_scores: Array
    """The best score of the conjunction and its subsets."""

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def search_subgroups(
    table: EncodedTable, target: Target, options: SubgroupOptions, progress: Progress
) -> Ragged:
    """Return the condition IDs of each subgroup of the result, best first.

    Only the best eligible conjunctions are held. If the selection skips so many of them that it
    runs out, the search is repeated with a larger capacity.
    """
    search, capacity = _Search(table, target, options, progress), get_config().batch_size
    while True:
        search.run(ranking := Ranking(capacity))
        ranked = ranking.sort()
        selected = select_diverse(search.item_rows, ranked, options.k, options.max_overlap)
        if len(selected) == options.k or not ranking.min_score:
            return ranked.itemsets.take_rows(selected)
        capacity *= _CAPACITY_GROWTH


class _Search:
    """The bit matrix of the conditions, in the layout of one target."""

    def __init__(
        self, table: EncodedTable, target: Target, options: SubgroupOptions, progress: Progress
    ) -> None:
        self._target, self._options, self._progress = target, options, progress
        self._candidate_count = 0
        self._values = -target.contributions if options.direction == "low" else target.contributions
        self._layout = layout = SortedLayout.from_values(self._values)
        self.item_rows = table.pack(layout.rows)
        padding = self.item_rows.shape[1] - len(layout.word_values)
        self._word_values = np.pad(layout.word_values, (0, padding))
        self._is_exact = layout.is_exact and not target.is_weighted

        # A set of n rows weighs at least as much as the n lightest, and at most as the n heaviest.
        weights = np.sort(target.weights)
        divisors = target.compute_divisors(np.cumulative_sum(weights, include_initial=True))
        divisors = np.minimum(divisors, divisors[::-1])  # The n heaviest complement the others.
        self._bound = ScoreBound(layout.offset, layout.step, divisors, options.direction == "both")

    @cached_property
    def _summands(self) -> Array:
        """For each column of the matrix: its value, its error, and its weight if those differ."""
        summands = [self._values, self._layout.errors, self._target.weights]
        return np.stack([x[self._layout.rows] for x in summands[: 2 + self._target.is_weighted]])

    @cached_property
    def _max_scores(self) -> Array:
        """For each n, a bound on the score of any set of at most n rows."""
        ascending = self._values[self._layout.rows[self._layout.rows >= 0]]
        sums = np.cumulative_sum(ascending[::-1], include_initial=True)
        if self._bound.is_two_sided:
            sums = np.maximum(sums, -np.cumulative_sum(ascending, include_initial=True))
        return np.maximum.accumulate(sums / self._bound.divisors)

    def run(self, ranking: Ranking) -> None:
        """Add every eligible conjunction to `ranking`, unless it is below its `min_score`."""
        batches: Iterator[_Unions] = iter([self._count_conditions()])
        for length in range(1, self._options.max_length + 1):
            parts, size = [], 0
            for unions in batches:
                nodes = self._score(unions, ranking)
                if length < self._options.max_length and len(nodes.counts):
                    parts.append(nodes)
                    _check_level_size(size := size + len(nodes.counts), length)
            if not parts:
                return
            batches = self._extend(_Nodes.concat(parts), ranking)

    def _count_conditions(self) -> _Unions:
        bit_counts = (np.bitwise_count(row).astype(np.int64) for row in self.item_rows)
        sums = [(each.sum(), each @ self._word_values) for each in bit_counts]
        counts, totals = np.array(sums, np.int64).reshape(-1, 2).T
        items = np.flatnonzero(counts < len(self._target)).astype(ITEM_DTYPE)
        return _Unions(items[:, None], counts[items], totals[items], np.zeros(len(items)))

    def _score(self, unions: _Unions, ranking: Ranking) -> _Nodes:
        """Add the eligible `unions` to `ranking`. Returns those whose supersets may be eligible."""
        items, counts, totals, subset_scores = unions
        sums = self._layout.estimate_sums(counts, totals)
        errors, weights = np.zeros(len(counts)), counts.astype(float)
        if not self._is_exact:
            exact = sum_masked(self.item_rows, Ragged.from_matrix(items), self._summands)[1]
            errors = (exact[1] + np.abs(exact[0] - sums)) / 2  # Of all rows that err to one side.
            sums, weights = exact[0], exact[2] if self._target.is_weighted else weights
        scores = self._target.compute_scores(sums, weights)
        scores = np.abs(scores) if self._bound.is_two_sided else scores

        is_eligible = scores >= max(MIN_SCORE * (1 - TOLERANCE), ranking.min_score)
        is_eligible &= scores > MIN_IMPROVEMENT * (1 + TOLERANCE) * subset_scores
        rows = np.flatnonzero(is_eligible)
        itemsets, differences = Ragged.from_matrix(items[rows]), sums[rows] / weights[rows]
        ranking.add(ScoredConjunctions(itemsets, counts[rows], scores[rows], differences))

        best_scores = np.maximum(scores, subset_scores)
        may_improve = self._max_scores[counts] >= _get_thresholds(best_scores, ranking)
        return _Nodes(*(x[may_improve] for x in (items, counts, totals, errors, best_scores)))

    def _extend(self, nodes: _Nodes, ranking: Ranking) -> Iterator[_Unions]:
        """Yield, in batches, the unions of two `nodes` that are worth an exact score.

        Where two nodes differ as `x>=t` and `x<t` do, only the first is joined and counted. The
        sums of the second follow by subtraction.
        """
        level = Level.from_matrix(nodes.items, nodes.counts)
        is_second = np.zeros(len(level), bool)
        is_second[1:] = (np.diff(level.class_ids) == 0) & (level.items[1:] == level.items[:-1] + 1)
        is_second &= self._complements_previous[level.items]
        is_last = level.length + 1 == self._options.max_length
        rows = JoinedRows(
            np.append(np.flatnonzero(~is_second), len(level)),
            nodes.counts,
            nodes.totals,
            nodes.errors,
            _get_thresholds(nodes.best_scores, ranking)
            if is_last
            else np.full(len(level), -np.inf),
        )
        index = ItemsetIndex(Ragged.from_matrix(nodes.items))
        for candidates in join(level.filter(~is_second)).split(get_config().batch_size):
            if not len(candidates):
                continue
            items, counts, totals, bounds = self._count_unions(candidates, nodes.items, rows)
            itemsets = Ragged.from_matrix(items)
            subsets = index.find_subsets(
                list_item_removals(itemsets), HashedRows.from_rows(itemsets)
            )
            subsets = subsets.reshape(items.shape).T
            subset_scores = nodes.best_scores[subsets].max(axis=0)
            is_kept = (subsets >= 0).all(axis=0) & (counts < nodes.counts[subsets].min(axis=0))
            if is_last:
                is_kept &= bounds >= _get_thresholds(subset_scores, ranking)
            yield _Unions(*(x[is_kept] for x in (items, counts, totals, subset_scores)))

    def _count_unions(
        self, candidates: Candidates, items: Array, rows: JoinedRows
    ) -> tuple[Array, Array, Array, Array]:
        """Return the items, counts, totals and bounds of the unions that may be eligible."""
        first_group, extensions, offsets = (
            candidates.first_row,
            candidates.extensions,
            candidates.offsets,
        )
        sums = sum_word_values(self.item_rows, make_request(candidates), self._word_values)
        unions = select_unions(
            rows, first_group, extensions, offsets, sums, self._bound, self._options.min_count
        )
        self._candidate_count += len(candidates)
        self._progress.update(self._candidate_count, f"length {candidates.length}")

        entries = np.flatnonzero(unions.is_selected)
        parents = offsets.searchsorted(indices := entries >> 2, "right") - 1
        siblings = extensions.starts[parents] + indices - offsets[parents]
        left = rows.group_offsets[first_group + parents] + (entries >> 1 & 1)
        order = left.argsort(kind="stable")
        right, entries = (rows.group_offsets[siblings] + (entries & 1))[order], entries[order]
        union_items = np.column_stack([items[left[order]], items[right, -1]])
        return union_items, unions.counts[entries], unions.totals[entries], unions.bounds[entries]

    @cached_property
    def _complements_previous(self) -> Array:
        """Whether each condition and the one before it form a pair that splits the rows in two."""
        union = np.bitwise_or.reduce(self.item_rows, axis=0)
        is_complement = np.zeros(len(self.item_rows), bool)
        if np.bitwise_count(union).sum() == len(self._target):
            is_complement[1:] = (self.item_rows[:-1] ^ self.item_rows[1:] == union).all(axis=1)
            is_complement[1:] &= ~is_complement[:-1]  # No condition is in two pairs.
        return is_complement


def _get_thresholds(subset_scores: Array, ranking: Ranking) -> Array:
    """Return what a bound must reach, for conjunctions whose subsets have these best scores."""
    min_score = max(MIN_SCORE, ranking.min_score)
    return _BOUND_MARGIN * np.maximum(MIN_IMPROVEMENT * subset_scores, min_score)


def _check_level_size(size: int, length: int) -> None:
    """Raise `TooManyResults` unless `size` conjunctions of this `length` can be held and joined."""
    if size > MAX_RESULTS:
        raise TooManyResults(
            f"More than {MAX_RESULTS:,} conjunctions of {length} conditions would be extended.",
            code="too_many_results",
            parameter="max_length",
            limit=MAX_RESULTS,
            suggestions={
                "Stop at this length": Arguments(max_length=length),
                "Require larger subgroups": Arguments(min_count=...),
            },
        )
    memory.require_bytes(_BYTES_PER_CONJUNCTION * size, f"{size:,} conjunctions")
