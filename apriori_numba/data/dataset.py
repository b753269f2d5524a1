"""`Dataset`: what every constructor of `Transactions` produces."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..checks import format_values
from ..exceptions import InputError, warn
from ..kernels.ragged import Ragged
from ..typing import Array
from .database import TransactionDatabase, remap
from .matching import check_batch_types
from .naming import merge_vocabularies
from .provenance import Provenance
from .table import LogEntry, format_value
from .vocabulary import ItemVocabulary


class ItemUtilities(NamedTuple):
    """For each transaction, item IDs with an amount of money each. An item may repeat."""

    items: Ragged
    amounts: Array
    customers: pd.Series | None = None
    """The buyer of each transaction, by position. Without one, a transaction is its own buyer."""

    @classmethod
    def concat(cls, parts: Sequence[ItemUtilities]) -> ItemUtilities:
        """Concatenate `parts` that use the same item IDs."""
        items, amounts, _ = zip(*parts, strict=True)
        return cls(Ragged.concat(items), np.concatenate(amounts), _concat_customers(parts))

    def take(self, rows: Array) -> ItemUtilities:
        """Copy the transactions at these positions."""
        amounts = Ragged(self.items.offsets, self.amounts).take_rows(rows).values
        customers = None if self.customers is None else self.customers.take(rows)
        return ItemUtilities(self.items.take_rows(rows), amounts, customers)

    def remap_items(self, id_map: Array) -> ItemUtilities:
        """Replace each item by its entry in `id_map`, where -1 drops it."""
        items = Ragged(self.items.offsets, remap(self.items.values, id_map))
        if (mask := items.values >= 0).all():
            return self._replace(items=items)
        return self._replace(items=items.filter_values(mask), amounts=self.amounts[mask])

    def expand_items(self, expansions: Ragged) -> ItemUtilities:
        """Replace each item by its row of `expansions`. Each of those gets the whole amount."""
        offsets, item_ids = expansions.take_rows(self.items.values)
        items = Ragged(offsets[self.items.offsets], item_ids.astype(np.int32))
        return self._replace(items=items, amounts=np.repeat(self.amounts, np.diff(offsets)))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Transactions as item IDs, with the labels of the items and the data of each transaction."""

    database: TransactionDatabase
    vocabulary: ItemVocabulary
    keys: pd.Index | None = None
    """None stands for 0, 1, 2, ..."""
    utilities: ItemUtilities | None = None
    attributes: pd.DataFrame | None = None
    """A row for each transaction, by position."""
    log: Sequence[LogEntry] = ()
    provenance: Provenance = field(default_factory=Provenance)
    """Without the omissions of `log`, and without the dropped items."""
    dropped_item_count: int = 0

    @classmethod
    def from_rows(cls, rows: Ragged, vocabulary: ItemVocabulary) -> Dataset:
        """Copy `rows` of IDs in `vocabulary`, in which an item may repeat and -1 is no item."""
        return cls(TransactionDatabase.from_rows(rows, len(vocabulary)), vocabulary)

    @staticmethod
    def concat(parts: Sequence[Dataset]) -> Dataset:
        """Concatenate `parts`, each with its own vocabulary. Default keys are renumbered."""
        if len(parts) == 1:
            return parts[0]
        vocabularies = [part.vocabulary for part in parts]
        if any(p.vocabulary.products or p.vocabulary.levels or p.utilities for p in parts):
            vocabulary, id_maps = merge_vocabularies(vocabularies)
            parts = [p.remap_items(ids, vocabulary) for p, ids in zip(parts, id_maps, strict=True)]
            id_maps = [np.arange(len(vocabulary))] * len(parts)
        else:
            vocabulary, id_maps = ItemVocabulary.union(vocabularies)
        keys = [part.index for part in parts]
        are_default = all(k.equals(pd.RangeIndex(len(k))) and k.name is None for k in keys)
        return Dataset(
            TransactionDatabase.concat([part.database for part in parts], id_maps, len(vocabulary)),
            vocabulary,
            None if are_default else keys[0].append(keys[1:]),
            _concat_utilities(parts),
            _concat_attributes(parts),
            [entry for part in parts for entry in part.log],
            Provenance.concat([part.provenance for part in parts]),
            max((part.dropped_item_count for part in parts), default=0),
        )

    @staticmethod
    def concat_batches(parts: Sequence[Dataset]) -> Dataset:
        """Concatenate `parts` that were built separately, unless their levels or types conflict."""
        levels = {frozenset(p.vocabulary.levels.values()) for p in parts if p.database.row_count}
        if len(levels) > 1:
            partial_levels = sorted(frozenset.union(*levels) - frozenset.intersection(*levels))
            raise InputError(
                f"Only some batches have the groups of {format_values(partial_levels)}. Build them "
                "without groups, and use an.Transactions.concat(parts).with_parents(levels).",
                code="different_levels",
            )
        dataset = Dataset.concat(parts)
        if not dataset.vocabulary.products:
            check_batch_types([part.vocabulary for part in parts], dataset.vocabulary)
        return dataset

    @property
    def index(self) -> pd.Index:
        """The keys, also where they are the default."""
        return pd.RangeIndex(self.database.row_count) if self.keys is None else self.keys

    def with_note(self, note: str) -> Dataset:
        """Append `note` to the provenance."""
        return replace(self, provenance=self.provenance.with_note(note))

    def take(self, rows: Array) -> Dataset:
        """Copy the transactions at these positions."""
        return replace(
            self,
            database=self.database.take(rows),
            keys=self.index[rows],
            utilities=self.utilities and self.utilities.take(rows),
            attributes=None if self.attributes is None else self.attributes.take(rows),
        )

    def filter_items(self, mask: Array) -> Dataset:
        """Keep the items at which `mask` is true."""
        return self.remap_items(np.where(mask, mask.cumsum() - 1, -1), self.vocabulary.filter(mask))

    def remap_items(self, id_map: Array, vocabulary: ItemVocabulary) -> Dataset:
        """Replace each item by its entry in `id_map`: an ID in `vocabulary`, or -1 to drop it."""
        return replace(
            self,
            database=self.database.remap_items(id_map, len(vocabulary)),
            vocabulary=vocabulary,
            utilities=self.utilities and self.utilities.remap_items(id_map),
        )

    def expand_items(self, expansions: Ragged, vocabulary: ItemVocabulary) -> Dataset:
        """Replace each item by its row of `expansions`, which holds IDs in `vocabulary`."""
        rows = expand_rows(self.database.rows, expansions)
        return replace(
            self,
            database=TransactionDatabase.from_rows(rows, len(vocabulary), self.database.weights),
            vocabulary=vocabulary,
            utilities=self.utilities and self.utilities.expand_items(expansions),
        )


def expand_rows(rows: Ragged, expansions: Ragged) -> Ragged:
    """Replace each value of `rows` by the values of that row of `expansions`.

    >>> expand_rows(Ragged.from_lists([[1, 0], [1]]), Ragged.from_lists([[7], [8, 9]])).tolist()
    [[8, 9, 7], [8, 9]]
    """
    offsets, values = expansions.take_rows(rows.values)
    return Ragged(offsets[rows.offsets], values)


def _concat_utilities(parts: Sequence[Dataset]) -> ItemUtilities | None:
    if not any(part.utilities for part in parts):
        return None
    if count := sum(part.database.transaction_count for part in parts if not part.utilities):
        warn(f"Batches with no values add nothing: {count:,} of the baskets are from those.")

    def make_empty(row_count: int) -> ItemUtilities:
        items = Ragged(np.zeros(row_count + 1, np.int64), np.empty(0, np.int32))
        return ItemUtilities(items, np.empty(0))

    return ItemUtilities.concat([p.utilities or make_empty(p.database.row_count) for p in parts])


def _concat_customers(parts: Sequence[ItemUtilities]) -> pd.Series | None:
    """Concatenate the customers, as text if their types differ, so that 7 is also "7"."""
    ends = np.cumsum([part.items.row_count for part in parts])
    known = [
        part.customers.set_axis(pd.RangeIndex(end - part.items.row_count, end))
        for part, end in zip(parts, ends, strict=True)
        if part.customers is not None
    ]
    if len({customers.dtype for customers in known}) > 1:
        known = [each.dropna().astype(object).map(format_value).astype(object) for each in known]
    if not known:
        return None
    customers = pd.concat(known)
    if len(customers) == ends[-1]:
        return customers
    return customers.astype(object).reindex(pd.RangeIndex(ends[-1]))


def _concat_attributes(parts: Sequence[Dataset]) -> pd.DataFrame | None:
    if all(part.attributes is None for part in parts):
        return None
    frames = [pd.DataFrame(index=p.index) if p.attributes is None else p.attributes for p in parts]
    return pd.concat(frames, ignore_index=True)
