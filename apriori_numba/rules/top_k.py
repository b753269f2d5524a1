"""The search for the k best rules: an itemset gives a rule for each of its items as the consequent.

A rule is *open* if a longer antecedent may still rank and improve on it. That requires that

- its count is at least the bound that the k-th rule sets for its consequent (see `ranking.py`),
- it has counterexamples, and fewer than each generalization: an item that removes none adds
  nothing to any longer antecedent either,
- its optimistic rule has a higher score than each generalization,
- and its generalizations are open.

An itemset is joined only while that can lead to a rule whose generalizations are open. So an
antecedent is not always in the previous level, and is then counted on demand.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from math import comb
from operator import and_, or_
from typing import NamedTuple

import numpy as np

from ..checks import MAX_RESULTS
from ..config import get_config
from ..counting.base import Selection, SupportCounter, Workload
from ..counting.cost_model import LAUNCH_NS, SUFFIX_NS, estimate_candidate_cost
from ..counting.itemsets import ItemsetCounter, count_ranks
from ..data.database import Database, TransactionDatabase
from ..exceptions import Arguments, TooManyResults
from ..kernels.arrays import ITEM_DTYPE, NO_ITEM, compute_offsets, concatenate, gather
from ..kernels.buffer import Extensions
from ..kernels.ragged import Ragged
from ..lattice.ancestors import AncestorTable
from ..lattice.candidates import Candidates, join
from ..lattice.level import Level
from ..lattice.subsets import SubsetFinder
from ..mining.lookahead import LookaheadStep
from ..mining.options import MiningOptions
from ..mining.restart import Attempt, search_with_restarts
from ..mining.search import Collector, Search, run_search
from ..typing import Array
from ..views.progress import Progress
from .ranking import SCORES, UNREACHABLE_COUNT, RuleCounts, TopRules
from .ruleset import RuleSet

_MAX_FILTERED_SHARE = 1 / 8
"""The transactions of one side are copied out if they are at most this share of all."""
_NEGLIGIBLE_NS = 100_000_000
_MIN_PROBE_COUNT = 7
"""From this count down, a restart would reach 1, at which all subsets of a transaction occur."""


class RankingOptions(NamedTuple):
    """The validated options of `best_rules`."""

    k: int
    by: str
    min_count: int
    max_length: int
    antecedent_mask: Array | None
    consequent_mask: Array | None
    ancestors: AncestorTable | None


class RuleSpace(NamedTuple):
    """The rules to choose from. The masks are of item IDs."""

    database: Database
    antecedent_mask: Array
    consequent_mask: Array
    required_mask: Array
    """The rarer of those two. Every rule has one of its items."""

    @classmethod
    def from_options(cls, database: Database, options: RankingOptions) -> RuleSpace:
        """Restrict both sides to the frequent items that are not in every transaction."""
        counts = database.item_counts
        is_usable = (counts >= options.min_count) & (counts < database.transaction_count)
        antecedents, consequents = (
            is_usable if mask is None else is_usable & mask
            for mask in (options.antecedent_mask, options.consequent_mask)
        )
        rarer = min(consequents, antecedents, key=lambda mask: counts[mask].sum(dtype=float))
        return cls(database, antecedents, consequents, rarer)

    def filter_transactions(self) -> Database:
        """Drop the transactions that can contain no rule, if those are the great majority."""
        database = self.database
        max_count = _MAX_FILTERED_SHARE * database.transaction_count
        if 0 < database.item_counts[self.required_mask].sum(dtype=float) <= max_count:
            return database.filter_containing_any(self.required_mask)
        return database

    def sort_items(self, search: Search) -> tuple[Array, int]:
        """Order the usable items of `search`. Also returns how many of them can begin a rule.

        If the required items come first, no itemset without one is generated. But then every pair
        of other items is a candidate in their transactions, which is too costly on sparse data.
        """
        item_ids = search.item_ids[(self.antecedent_mask | self.consequent_mask)[search.item_ids]]
        is_required, counts = self.required_mask[item_ids], search.database.item_counts[item_ids]
        pair_count = np.count_nonzero(self.antecedent_mask[item_ids]) * len(item_ids) / 2
        cost = pair_count * estimate_candidate_cost(counts[is_required].sum(dtype=float) / 64)
        if cost > _NEGLIGIBLE_NS + SUFFIX_NS * counts.sum(dtype=float):
            return item_ids, len(item_ids) * bool(is_required.any())
        return item_ids[np.argsort(~is_required, kind="stable")], int(is_required.sum())


def find_top_rules(database: Database, options: RankingOptions, progress: Progress) -> RuleSet:
    """Find the `options.k` best rules, best first."""
    space, counts = RuleSpace.from_options(database, options), database.item_counts
    top = TopRules(options.k, SCORES[options.by](database.transaction_count), len(counts))
    max_length = min(options.max_length, int(space.antecedent_mask.sum()) + 1)
    if max_length < 2 or not space.consequent_mask.any():
        return top.to_ruleset()
    filtered, b = space.filter_transactions(), np.unique(counts[space.consequent_mask])

    def run_attempt(min_count: int) -> Attempt[TopRules]:
        mining_options = MiningOptions(min_count, max_length=max_length)
        search = Search.from_options(filtered, mining_options, progress)
        item_ids, first_item_count = space.sort_items(search)
        if first_item_count:
            ancestors = options.ancestors and options.ancestors.select_items(item_ids)
            search = replace(search, item_ids=item_ids, ancestors=ancestors)
            collector = RuleCollector(search, space, top, first_item_count)
            collector.is_probe = (
                min_count == initial_count > max(options.min_count, _MIN_PROBE_COUNT)
            )
            run_search(RuleStep(collector))
        return Attempt(top, min_count, int(top.compute_min_counts(b, 2).min()))

    initial_count = _estimate_min_count(filtered, options)
    return search_with_restarts(run_attempt, initial_count, options.min_count).to_ruleset()


def _estimate_min_count(database: Database, options: RankingOptions) -> int:
    """Estimate a count that leaves items for k rules, and not many more pairs than entries."""
    if options.by == "lift":  # The highest lifts are those of the rarest items.
        return options.min_count
    counts, total = database.item_counts, database.transaction_count
    mean_length = counts.sum(dtype=float) / total
    for_few_pairs = min(mean_length * max(total / 10**5, 1), total / 20)
    for_enough_items = np.sort(counts)[::-1][options.k // 2 :][:1].sum() // 3
    return int(max(for_few_pairs, for_enough_items))


class RuleStep(LookaheadStep):
    """Counts in small parts, so that the bound rises between them."""

    def __init__(self, collector: Collector) -> None:
        super().__init__(collector, shortcuts=False, always=False)

    def find_extensions(
        self, candidates: Candidates, counter: SupportCounter, selection: Selection
    ) -> Extensions:
        max_size = min(selection.max_size, 4 * get_config().batch_size)
        return super().find_extensions(candidates, counter, selection._replace(max_size=max_size))

    def should_project(self, level: Level) -> bool:
        """Skip a level that is cheap on the whole database, but not the pairs of sparse data."""
        candidate_count = np.square(level.members.lengths, dtype=float).sum() / 2
        cost = candidate_count * estimate_candidate_cost(
            self.search.database.transaction_count / 64
        )
        return (level.length == 2 or cost > 20 * LAUNCH_NS) and super().should_project(level)

    def should_prune(
        self, candidates: Candidates, counter: SupportCounter, margin: int = 1
    ) -> bool:
        """Never: a subset that is missing from a level may be frequent."""
        return False


class _RowState(NamedTuple):
    """What the join and the next level need to know about each row of a level."""

    counterexamples: Array
    """Of the rule that has the item in each column as its consequent, or 0 unless it is open."""
    best_scores: Array
    """For each open rule, at most the best score among it and its generalizations."""
    is_antecedent: Array
    """Whether all its items may be in an antecedent, and no subset is known to have its count."""

    def filter(self, mask: Array) -> _RowState:
        """Keep the rows at which `mask` is true."""
        return _RowState(*(column.compress(mask, axis=0) for column in self))


class _Batch(NamedTuple):
    """Some rows of a level. The matrices have a *cell* for each rule: that of its consequent."""

    items: Array
    counts: Array
    subsets: Array
    """The row of each antecedent in the previous level, or -1."""
    subset_counts: Array
    """The count of each antecedent, or 0 while it is unknown."""


def _make_closed_state(row_count: int, length: int) -> _RowState:
    shape = row_count, length
    return _RowState(np.zeros(shape, np.int64), np.zeros(shape), np.zeros(row_count, bool))


class RuleCollector(Collector):
    """Adds the rules of each level to `top`. The search's database may be a filtered one."""

    is_probe = False
    """Whether to stop after the pairs if few are frequent and their bound calls for a restart."""

    def __init__(
        self, search: Search, space: RuleSpace, top: TopRules, first_item_count: int
    ) -> None:
        super().__init__(search)
        self._top, self._database, item_ids = top, space.database, search.item_ids
        self._item_counts = space.database.item_counts[item_ids]
        self._may_be_antecedent = space.antecedent_mask[item_ids]
        self._is_required, self._first_item_count = space.required_mask[item_ids], first_item_count
        self._consequents = np.flatnonzero(space.consequent_mask[item_ids])
        self._distinct_counts = np.unique_inverse(self._item_counts[self._consequents])
        self._min_counts, self._version = dict[int, Array](), top.version
        self._finder, self._counter = SubsetFinder(), ItemsetCounter(space.database, item_ids)
        self._parts, self._row_count = list[_RowState](), 0
        # These two describe the previous level. Their last rows stand for a missing subset.
        self._previous_counts: Array = np.empty(0, np.int64)
        self._previous = _make_closed_state(0, 0)

    def get_min_count(self, length: int) -> int:
        return max(self.search.options.min_count, int(self._get_min_counts(length).min()))

    def get_workload(self, level: Level) -> Workload | None:
        """Expect only the next level, as the bound excludes most of the frequent itemsets."""
        if self.is_probe and level.length == 2:
            is_sparse = self.search.stats[2].frequent < self.search.stats[2].candidates / 10
            if is_sparse and self._get_min_counts(3).min() < self.search.options.min_count:
                return None
        workload = super().get_workload(level)
        return workload and workload._replace(max_length=level.length + 1)

    def make_counter(self, item_ids: Array) -> SupportCounter:
        self._root_counter = super().make_counter(item_ids)
        return self._root_counter

    def get_result_count(self) -> int:
        return len(self._top)

    def _get_min_counts(self, length: int) -> Array:
        """For each item, return the count that a rule of `length` needs with it as consequent."""
        if self._version != self._top.version:
            self._min_counts, self._version = {}, self._top.version
        if length not in self._min_counts:
            counts, indices = self._distinct_counts
            self._min_counts[length] = np.full(len(self._item_counts), UNREACHABLE_COUNT)
            bounds = self._top.compute_min_counts(counts, length)
            self._min_counts[length][self._consequents] = bounds[indices]
        return self._min_counts[length]

    def collect(self, level: Level) -> Level:
        subset_rows, items = self._finder.find(level)[0].view(np.int32), level.to_matrix()
        if level.length == self.search.options.max_length:
            for _, batch in self._iter_batches(level, items, subset_rows):
                self._rank_rules(batch)
            return level.slice_classes(slice(0, 0))
        state = _make_closed_state(len(level), level.length)
        if level.length == 1:  # The rules with an empty antecedent.
            state.counterexamples[:, 0] = self._database.transaction_count - self._item_counts
            state.best_scores[:], state.is_antecedent[:] = -np.inf, self._may_be_antecedent
        else:
            for rows, batch in self._iter_batches(level, items, subset_rows):
                self._rank_rules(batch)
                self._open_rules(batch, _RowState(*(column[rows] for column in state)))
        has_open, predicts_last = self._mask_open(level, items, state)
        # The join needs an antecedent only as the sibling of a row that adds a consequent.
        has_consequent = gather(level.members.sum_by_row(predicts_last) > 0, level.class_ids)
        is_frequent = level.counts >= self.get_min_count(level.length + 1)
        mask = has_open | (state.is_antecedent & has_consequent & is_frequent)
        self._parts.append(state.filter(mask))
        self._finder.keep_rows(subset_rows, mask)
        # The pairs of a long transaction can be streamed, but its longer subsets are too many.
        self._row_count += len(level) if level.length > 2 else int(np.count_nonzero(mask))
        if self._row_count > MAX_RESULTS:
            raise self._make_limit_error(level.length)
        return level.filter(mask)

    def _mask_open(self, level: Level, items: Array, state: _RowState) -> tuple[Array, Array]:
        """Close the rules that the k-th rule now excludes.

        Returns masks of the rows with any open rule, and with an open rule for their last item.
        """
        min_counts, has_open = self._get_min_counts(level.length + 1), np.zeros(len(level), bool)
        for column, counterexamples in enumerate(state.counterexamples[: len(level)].T):
            counterexamples *= level.counts >= gather(min_counts, items[:, column])
            has_open |= (is_open := counterexamples > 0)
        return has_open, is_open

    def join(self, level: Level, counter: SupportCounter) -> Iterator[Candidates]:
        parts, self._parts = [*self._parts, _make_closed_state(1, level.length)], []
        self._previous = _RowState(*map(concatenate, zip(*parts, strict=True)))
        items, counts = level.to_matrix(), level.counts
        if level.length == 1:
            counts = self._item_counts[level.items]
        elif self.search.database is not self._database:  # The other counts are incomplete.
            counts = counts * reduce(or_, self._is_required.take(items).T)
        self._previous_counts = np.append(counts, 0)
        self._finder.finish_level(level)
        self._row_count = 0
        return self._iter_candidates(level, items, self._previous)

    def _iter_candidates(
        self, level: Level, items: Array, state: _RowState
    ) -> Iterator[Candidates]:
        """Yield batches of doubling size, each without the parents that are excluded by then."""
        joined, start, size = join(level), 0, get_config().pass_size

        def mask_followed_by(mask: Array) -> Array:
            totals = compute_offsets(mask)
            return gather(totals, joined.extensions.stops) > totals[1:]

        can_extend = mask_followed_by(gather(self._may_be_antecedent, level.items))
        while start < len(level):
            has_open, predicts_last = self._mask_open(level, items, state)
            mask = state.is_antecedent[:-1] & mask_followed_by(predicts_last)
            mask = (mask | (has_open & can_extend)) & (items[:, 0] < self._first_item_count)
            mask &= level.counts >= self.get_min_count(level.length + 1)
            remaining = joined.filter_parents(mask).slice_parents(slice(start, len(level)))
            if not len(remaining):
                return
            yield (batch := next(remaining.split(size)))
            start, size = batch.rows.stop, 2 * size

    def _iter_batches(
        self, level: Level, items: Array, subset_rows: Array
    ) -> Iterator[tuple[slice, _Batch]]:
        parent_rows, step = level.prefixes.parent_rows, get_config().batch_size // level.length + 1
        for start in range(0, len(level), step):
            rows = slice(start, start + step)
            subsets = np.empty(items[rows].shape, np.int64)
            subsets[:, :-1] = subset_rows[rows]
            subsets[:, -1] = gather(parent_rows, level.class_ids[rows])
            subset_counts = gather(self._previous_counts, subsets.ravel())
            yield rows, _Batch(items[rows], level.counts[rows], subsets, subset_counts)

    def _rank_rules(self, batch: _Batch) -> None:
        """Add the rules of `batch` that can rank to the top list, the most promising first."""
        top, item_ids, items, length = (
            self._top,
            self.search.item_ids,
            batch.items,
            batch.items.shape[1],
        )
        is_candidate = self._mask_frequent(batch, length)
        if (tie_limit := top.get_tie_limit()) != NO_ITEM:  # A longer rule loses the same ties.
            may_win_tie = reduce(or_, (item_ids <= tie_limit).take(items).T)
            is_candidate &= self._mask_frequent(batch, length + 1) | may_win_tie[:, None]
        cells = np.flatnonzero(is_candidate)
        both, a, b = self._get_counts(batch, cells)
        upper_bounds = top.score.compute_upper_bound(RuleCounts(both, np.maximum(a, both), b))
        for indices in top.iter_promising(upper_bounds):
            improving, counts, _ = self._filter_improving(
                batch, cells[indices], upper_bounds[indices]
            )
            if len(improving):
                antecedents, consequents = _split_sides(items, improving)
                top.add_rules(item_ids.take(antecedents), item_ids.take(consequents), counts)

    def _open_rules(self, batch: _Batch, out: _RowState) -> None:
        """Write the state of the rows of `batch` to `out`, in which all rules are closed."""
        cells = np.flatnonzero(self._mask_frequent(batch, batch.items.shape[1] + 1))
        both, _, b = self._get_counts(batch, cells)
        optimistic = self._top.score.compute_upper_bound(RuleCounts(both, both, b))
        cells, counts, inherited = self._filter_improving(batch, cells, optimistic)
        scores = self._top.score.compute_lower_bound(counts)
        out.counterexamples.ravel()[cells] = counts.a - counts.both
        out.best_scores.ravel()[cells] = np.maximum(inherited, scores)
        is_needed = batch.subset_counts.reshape(batch.items.shape) != batch.counts[:, None]
        is_needed &= self._may_be_antecedent.take(batch.items)
        out.is_antecedent[:] = reduce(and_, is_needed.T)

    def _mask_frequent(self, batch: _Batch, length: int) -> Array:
        """Mask the cells of the allowed rules whose count would suffice at `length`."""
        items = batch.items
        min_counts = gather(self._get_min_counts(length), items.ravel()).reshape(items.shape)
        mask = batch.counts[:, None] >= min_counts
        if items.shape[1] == 2:  # Longer rules inherit this from their generalizations.
            mask &= self._may_be_antecedent.take(items[:, ::-1])
        return mask

    def _get_counts(self, batch: _Batch, cells: Array) -> RuleCounts:
        return RuleCounts(
            gather(batch.counts, cells // batch.items.shape[1]),
            gather(batch.subset_counts, cells),
            gather(self._item_counts, gather(batch.items.ravel(), cells)),
        )

    def _filter_improving(
        self, batch: _Batch, cells: Array, upper_bounds: Array
    ) -> tuple[Array, RuleCounts, Array]:
        """Keep the rules that improve on all their generalizations, as far as `upper_bounds` tell.

        Returns their cells, their complete counts, and the generalizations' best scores.
        """
        counts = self._get_counts(batch, cells)
        limits, inherited = self._summarize_generalizations(batch.subsets, cells)
        may_improve = (limits > 0) & (upper_bounds > inherited)
        if len(missing := np.flatnonzero(may_improve & (counts.a == 0))):
            counts.a[missing] = self._count_antecedents(batch.items, cells[missing])
            batch.subset_counts[cells[missing]] = counts.a[missing]
        rows = np.flatnonzero(may_improve & (counts.a - counts.both < limits))
        return cells[rows], counts.take(rows), inherited[rows]

    def _summarize_generalizations(self, subsets: Array, cells: Array) -> tuple[Array, Array]:
        """For each rule, find the fewest counterexamples and the best score of a generalization."""
        length, previous = subsets.shape[1], self._previous
        columns = cells - (starts := cells // length * length)
        counterexamples, scores = [], []
        for index in range(length - 1):  # Remove each item of the antecedent.
            is_before = index < columns
            rows = gather(subsets.ravel(), starts + (index + 1) - is_before)
            previous_cells = rows * (length - 1) + columns - is_before
            counterexamples.append(gather(previous.counterexamples.ravel(), previous_cells))
            scores.append(gather(previous.best_scores.ravel(), previous_cells))
        return reduce(np.minimum, counterexamples), reduce(np.maximum, scores)

    def _count_antecedents(self, items: Array, cells: Array) -> Array:
        """Count the antecedents of the rules at `cells` on the whole database."""
        antecedents = _split_sides(items, cells)[0]
        if self.search.database is self._database:
            return count_ranks(
                self._root_counter, Ragged.from_matrix(antecedents), self._item_counts
            )
        return self._counter.count(Ragged.from_matrix(self.search.item_ids.take(antecedents)))

    def _make_limit_error(self, length: int) -> TooManyResults:
        """Describe too many itemsets of `length`. The longest itemsets have no limit."""
        min_count, database = self.get_min_count(length), self._database
        suggestions = {"Keep the lengths that fit": Arguments(max_length=max(length, 2))}
        if self._top.k > 1:
            suggestions["Ask for fewer rules"] = Arguments(k=...)
        suggestions["Raise the threshold"] = Arguments(min_count=...)
        row, cause = None, ""
        if isinstance(database, TransactionDatabase):
            lengths = database.rows.lengths * (database.get_row_weights() >= min_count)
            if comb(size := int(lengths.max()), length) > MAX_RESULTS:
                row = int(lengths.argmax())
                cause = f" The basket at position {row:,} alone has {size:,} items."
        return TooManyResults(
            f"At a count of {min_count:,}, the search needs more than {MAX_RESULTS:,} "
            f"itemsets of length {length}.{cause}",
            code="too_many_results",
            parameter="max_length",
            row=row,
            limit=MAX_RESULTS,
            suggestions=suggestions,
        )


def _split_sides(items: Array, cells: Array) -> tuple[Array, Array]:
    """Return the antecedents and the consequents of the rules at `cells`.

    >>> antecedents, consequents = _split_sides(np.array([[4, 5, 7]]), np.array([0, 2]))
    >>> antecedents.tolist(), consequents.tolist()
    ([[5, 7], [4, 5]], [4, 7])
    """
    length, flat_items = items.shape[1], items.ravel()
    starts, antecedents = cells // length * length, np.empty((len(cells), length - 1), ITEM_DTYPE)
    for index in range(length - 1):
        antecedents[:, index] = gather(flat_items, starts + index + (starts + index >= cells))
    return antecedents, gather(flat_items, cells)
