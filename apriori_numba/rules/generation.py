"""Rule generation: ap-genrules of Agrawal and Srikant (1994), section 3.

Moving an item from a rule's antecedent to its consequent can only lower the confidence. So a
consequent that fails is never extended, and the longer ones are joined from those that passed:

    itemset   passed    failed   joined next
    a b c d   b, c, d   a        b c, b d, c d

A consequent is stored as its itemset's row, followed by its items. That puts the consequents of
one itemset in one equivalence class of a `Level`, so `join` extends those of many itemsets at
once. It also makes each the removal by which an `ItemsetIndex` finds the antecedent.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .. import memory
from ..config import get_config
from ..exceptions import Arguments, Parameter, TooManyResults
from ..kernels.arrays import ITEM_DTYPE, append_column, concatenate, gather, iter_batches
from ..kernels.buffer import Extensions
from ..kernels.hashing import HashedRows
from ..kernels.ragged import Ragged, Ranges, concatenate_rows
from ..kernels.sorting import sort_rows
from ..lattice.candidates import Candidates, join
from ..lattice.itemsets import CountedItemsets
from ..lattice.level import Level, Prefixes
from ..typing import Array
from .measures import ContingencyTables, compute_measure
from .ruleset import RuleSet
from .side_table import SideTable, SupportSource


@dataclass(frozen=True)
class RuleOptions:
    """The constraints on the rules to generate."""

    min_confidence: float
    measure_threshold: tuple[str, float] | None
    """The name of another measure, and its minimum."""
    max_consequent: int
    antecedent_mask: Array | None
    """The items that an antecedent may contain. None allows all."""
    consequent_mask: Array | None
    """The items that a consequent may contain. None allows all."""
    max_results: int


def generate_rules(
    itemsets: CountedItemsets, source: SupportSource, options: RuleOptions, transaction_count: int
) -> RuleSet:
    """Generate every rule of `itemsets` that satisfies `options`. `source` counts the sides."""
    with memory.guard_memory(
        t"Allow fewer items with {Parameter('consequent_in')}, or start from fewer itemsets."
    ):
        return _generate_rules(itemsets, source, options, transaction_count)


def _generate_rules(
    itemsets: CountedItemsets, source: SupportSource, options: RuleOptions, transaction_count: int
) -> RuleSet:
    """Hold the large variables, in a frame that `guard_memory` releases after an error."""
    constraints = _ItemConstraints.from_options(itemsets.sets, options)
    if options.min_confidence == 0 and options.measure_threshold is None:  # No rule can fail.
        _check_rule_count(constraints.compute_min_rule_count(), options)

    collector = _RuleCollector(constraints, SideTable(source), options, transaction_count)
    if constraints.fixed is not None:  # The fixed items alone are a consequent.
        rows = np.flatnonzero((constraints.max_moved >= 0) & (constraints.fixed.lengths > 0))
        collector.add_rules(
            Level.from_matrix(rows.astype(ITEM_DTYPE)[:, None], itemsets.counts[rows])
        )
    for consequents in constraints.iter_first_levels(itemsets.counts):
        _apply_ap_genrules(consequents, constraints.max_moved, collector)
    return collector.to_ruleset()


def _apply_ap_genrules(consequents: Level, max_moved: Array, collector: _RuleCollector) -> None:
    """Collect the rules of `consequents`, and recurse on the join of the confident ones.

    `consequents.counts` are the counts of their itemsets. `max_moved` has, for each itemset, the
    maximum number of items that may move to the consequent.
    """
    is_confident = collector.add_rules(consequents)
    max_lengths = gather(max_moved, consequents.prefixes.items[:, 0])
    if max_lengths.max(initial=0) < consequents.length:
        return
    is_confident &= gather(max_lengths, consequents.class_ids) >= consequents.length
    parents = consequents.filter(is_confident)
    for candidates in join(parents).split(get_config().batch_size):
        _apply_ap_genrules(_to_level(candidates), max_moved, collector)


def _to_level(candidates: Candidates) -> Level:
    """Make a level of all `candidates`. Each gets the count that its siblings have."""
    (starts, _, items), level = candidates.extensions, candidates.level
    bits = level.counts.view(np.int64)  # They are only copied, and mlxtend's are floats.
    found = Extensions(candidates.extensions, bits, Ranges(starts, starts, items))
    children = replace(candidates, level=replace(level, counts=bits)).to_level(found)
    return replace(children, counts=children.counts.view(level.counts.dtype))


class _ItemConstraints(NamedTuple):
    """The items of each itemset, by the sides on which they are allowed."""

    fixed: Ragged | None
    """Not allowed in the antecedent, and so in every consequent. None if all are allowed."""
    free: Ragged
    """Allowed in the antecedent."""
    movable: Ragged
    """Allowed on both sides."""
    max_moved: Array
    """The maximum number of movable items in a consequent. Negative if there is no rule."""

    @classmethod
    def from_options(cls, sets: Ragged, options: RuleOptions) -> _ItemConstraints:
        """Apply the item masks and `max_consequent` of `options` to `sets`."""
        fixed, free = None, sets
        if options.antecedent_mask is not None:
            is_free = options.antecedent_mask[sets.values]
            fixed, free = sets.filter_values(~is_free), sets.filter_values(is_free)
        fixed_lengths = 0 if fixed is None else fixed.lengths
        max_moved = np.minimum(free.lengths - 1, options.max_consequent - fixed_lengths)

        movable = free
        if options.consequent_mask is not None:
            movable = free.filter_values(options.consequent_mask[free.values])
            if fixed is not None:
                max_moved[fixed.sum_by_row(~options.consequent_mask[fixed.values]) > 0] = -1
        return cls(fixed, free, movable, max_moved.astype(np.int32))

    def compute_min_rule_count(self) -> int:
        """Compute a lower bound on the number of rules, if no threshold rejects any."""
        lengths = np.minimum(self.movable.lengths, self.max_moved).clip(0, 100)
        return int((np.exp2(lengths) - 1).sum())

    def iter_first_levels(self, itemset_counts: Array) -> Iterator[Level]:
        """Yield the consequents with one movable item, for a batch of itemsets at a time."""
        rows, movable = np.flatnonzero(self.max_moved > 0), self.movable.ranges
        for batch in iter_batches(movable.compute_offsets(rows), get_config().batch_size):
            prefixes = Prefixes.from_matrix(rows[batch].astype(ITEM_DTYPE)[:, None])
            items = movable.take_rows(rows[batch])
            class_ids = items.get_row_indices()
            yield Level(prefixes, *items, gather(itemset_counts[rows[batch]], class_ids), class_ids)


class _RuleCollector:
    """Tests candidate rules against the thresholds, and accumulates those that pass."""

    def __init__(
        self,
        constraints: _ItemConstraints,
        sides: SideTable,
        options: RuleOptions,
        transaction_count: int,
    ) -> None:
        self._fixed, self._free = constraints.fixed, HashedRows.from_rows(constraints.free)
        self._sides, self._options, self._transaction_count = sides, options, transaction_count
        empty = np.empty(0, np.int64)
        self._batches = [(empty, empty, empty)]
        self._rule_count = 0

    def add_rules(self, level: Level) -> Array:
        """Add the rules of a `level` of consequents that pass, and mask the confident ones."""
        sides, removals = self._sides, level.to_matrix()
        antecedents = sides.find(self._free, removals)
        confidences = level.counts / sides.get_counts(antecedents)
        rows = np.flatnonzero(is_confident := confidences >= self._options.min_confidence)
        counts = level.counts
        if len(rows) < len(level):
            counts, antecedents = gather(counts, rows), antecedents.take(rows)
        consequents = sides.find(HashedRows.from_rows(self._copy_consequents(removals, rows)))

        if self._options.measure_threshold is not None:
            name, minimum = self._options.measure_threshold
            tables = ContingencyTables.from_counts(
                counts,
                sides.get_counts(antecedents),
                sides.get_counts(consequents),
                self._transaction_count,
            )
            rows = np.flatnonzero(compute_measure(name, tables) >= minimum)
            counts = gather(counts, rows)
            antecedents, consequents = antecedents.take(rows), consequents.take(rows)

        self._rule_count += len(counts)
        _check_rule_count(self._rule_count, self._options)
        self._batches.append((sides.add(antecedents), sides.add(consequents), counts))
        return is_confident

    def _copy_consequents(self, removals: Array, rows: Array) -> Ragged:
        """Write out what some `rows` of `removals` remove, with their itemset's fixed items."""
        moved = Ragged.from_matrix(append_column(removals, rows, None, start=1))
        if self._fixed is None:
            return moved
        itemset_rows, rows = removals[rows, 0], np.arange(moved.row_count)
        return sort_rows(concatenate_rows(self._fixed.ranges, itemset_rows, moved.ranges, rows))

    def to_ruleset(self) -> RuleSet:
        """Concatenate the rules that were added."""
        antecedents, consequents, counts = map(concatenate, zip(*self._batches, strict=True))
        sides = self._sides.to_itemsets()
        return RuleSet(sides, antecedents, consequents, counts, self._transaction_count)


def _check_rule_count(min_rule_count: int, options: RuleOptions) -> None:
    """Raise `TooManyResults` if a lower bound on the number of rules exceeds `max_results`."""
    if min_rule_count <= options.max_results:
        return
    suggestions = {}
    if options.min_confidence < 1:
        suggestions["Raise the confidence threshold"] = Arguments(min_confidence=...)
    if options.max_consequent > 1:
        suggestions["Allow only one item in a consequent"] = Arguments(max_consequent=1)
    suggestions["Restrict the items of consequents"] = Arguments(consequent_in=...)
    suggestions["Raise the limit, if memory allows"] = Arguments(max_results=...)
    min_rule_count = max(min(min_rule_count, 10**15), options.max_results + 1)
    raise TooManyResults(
        t"These itemsets give at least {min_rule_count:,} rules, which is more than "
        t"{Parameter('max_results')} allows ({options.max_results:,}).",
        code="too_many_results",
        value=min_rule_count,
        limit=options.max_results,
        suggestions=suggestions,
    )
