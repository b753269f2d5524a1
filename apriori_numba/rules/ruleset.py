"""`RuleSet`: association rules as arrays."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import memory
from ..counting.itemsets import ItemsetCounter
from ..data.database import TransactionDatabase
from ..exceptions import Arguments, Parameter
from ..kernels.arrays import gather, mask_used
from ..kernels.ragged import Ragged, concatenate_rows
from ..kernels.sorting import sort_rows
from ..lattice.itemset_index import deduplicate_itemsets
from ..lattice.itemsets import CountedItemsets
from ..typing import Array
from .measures import ContingencyTables, compute_measure


class RuleSet(NamedTuple):
    """Rules whose `antecedents` and `consequents` are rows of one shared table of `sides`."""

    sides: CountedItemsets
    antecedents: Array
    consequents: Array
    counts: Array
    transaction_count: int

    def take(self, rows: Array) -> RuleSet:
        """Keep the rules at these indices, and all the sides."""
        antecedents, consequents = self.antecedents[rows], self.consequents[rows]
        return RuleSet(
            self.sides, antecedents, consequents, self.counts[rows], self.transaction_count
        )

    def compact(self) -> RuleSet:
        """Drop the sides that no rule uses."""
        if (side_count := self.sides.sets.row_count) > 100 * len(self.counts):
            used_rows = np.union1d(self.antecedents, self.consequents)
            remap_rows: Callable[[Array], Array] = used_rows.searchsorted
        else:
            is_used = mask_used(self.antecedents, side_count)
            is_used |= mask_used(self.consequents, side_count)
            used_rows, remap_rows = np.flatnonzero(is_used), partial(gather, is_used.cumsum() - 1)
        return self._replace(
            sides=self.sides.take(used_rows),
            antecedents=remap_rows(self.antecedents),
            consequents=remap_rows(self.consequents),
        )

    def compact_if_sparse(self) -> RuleSet:
        """Drop the unused sides if that costs less than a pass over all of them."""
        return self.compact() if len(self.counts) < self.sides.sets.row_count / 4 else self

    def require_memory(self, bytes_per_rule: int, action: str) -> None:
        """Raise `TooManyResults` unless there is memory for an `action`, such as "Counting"."""
        memory.require_bytes(
            bytes_per_rule * len(self.counts),
            f"{action} {len(self.counts):,} rules",
            t"Generate fewer, with a higher {Parameter('min_confidence')} or "
            t"{Arguments(max_consequent=1)}.",
        )

    def get_lengths(self) -> Array:
        """Return the number of items in each rule."""
        return self.get_side_lengths(self.antecedents) + self.get_side_lengths(self.consequents)

    def get_side_lengths(self, rows: Array) -> Array:
        """Return the number of items in these `rows` of `sides`."""
        offsets = self.sides.sets.offsets
        lengths = gather(offsets[1:], rows)
        lengths -= gather(offsets, rows)
        return lengths

    def get_distinct_sides(self, rows: Array) -> Ragged:
        """Copy these `rows` of `sides`, each once, in ascending order."""
        sets = self.sides.sets
        return sets.take_rows(np.flatnonzero(mask_used(rows, sets.row_count)))

    def get_itemsets(self) -> Ragged:
        """Return the sorted union of each rule's antecedent and consequent."""
        sides = self.sides.sets.ranges
        return sort_rows(concatenate_rows(sides, self.antecedents, sides, self.consequents))

    def get_tables(self) -> ContingencyTables:
        """Return the contingency table of each rule."""
        a, b = (gather(self.sides.counts, rows) for rows in (self.antecedents, self.consequents))
        return ContingencyTables.from_counts(self.counts, a, b, self.transaction_count)

    def compute_measure(self, name: str) -> Array:
        """Compute the measure `name` of each rule."""
        return compute_measure(name, self.get_tables())

    def recount(self, database: TransactionDatabase) -> RuleSet:
        """Count the rules and their sides on a `database` that has the same item IDs."""
        self.require_memory(96, "Counting")
        sides = self.sides.sets
        sets, rows = deduplicate_itemsets(Ragged.concat([sides, self.get_itemsets()]))
        counts = ItemsetCounter(database, sides.values).count(sets)[rows]
        return self._replace(
            sides=CountedItemsets(sides, counts[: sides.row_count]),
            counts=counts[sides.row_count :],
            transaction_count=database.transaction_count,
        )


def contains_any(sets: Ragged, item_mask: Array) -> Array:
    """Return a mask of the non-empty `sets` that contain an item of `item_mask`."""
    return np.logical_or.reduceat(gather(item_mask, sets.values), sets.offsets[:-1])
