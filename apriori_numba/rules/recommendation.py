"""Applying rules to transactions, by searching a `SubsetTrie` for the antecedents of each."""

from typing import NamedTuple

import numpy as np

from .. import memory
from ..data.database import TransactionDatabase
from ..data.dataset import Dataset
from ..data.vocabulary import ItemVocabulary
from ..kernels.arrays import ITEM_DTYPE, gather, mask_used
from ..kernels.ragged import Ragged, concatenate_rows, group_by
from ..kernels.trie import EntryTable, ScoredItemsets, SubsetTrie, deduplicate_entries
from ..typing import Array
from .ruleset import RuleSet

_BYTES_PER_RECOMMENDATION = 80
"""A row of the result with a label of usual length, and its temporaries."""


def _build_trie(sides: Ragged, antecedents: Array) -> tuple[SubsetTrie, Ragged]:
    """Index entries 0, 1, 2, ..., of which entry e has the row `antecedents[e]` of `sides`.

    Returns the trie and the ascending entries of each node. A node's score is minus its first.
    """
    entries, entry_count = np.arange(len(antecedents), dtype=ITEM_DTYPE), len(antecedents)
    first_entries = np.full(sides.row_count, entry_count, ITEM_DTYPE)
    np.minimum.at(first_entries, antecedents, entries)
    rows = np.flatnonzero(first_entries < entry_count)
    roots, scores = np.zeros(len(rows), np.int64), -first_entries[rows].astype(float)

    trie, nodes = SubsetTrie(1), np.zeros(sides.row_count, np.int32)
    nodes[rows] = trie.insert(ScoredItemsets(*sides, rows, roots, scores))
    return trie, group_by(gather(nodes, antecedents), trie.node_count, entries)


def find_matching_rows(rules: RuleSet, database: TransactionDatabase) -> Ragged:
    """List, for each rule, the ascending rows of `database` that contain its antecedent."""
    rules = rules.compact_if_sparse()
    is_used = mask_used(rules.antecedents, rules.sides.sets.row_count)
    side_rows, antecedent_ids = np.flatnonzero(is_used), (is_used.cumsum() - 1)[rules.antecedents]
    trie, entries = _build_trie(rules.sides.sets, side_rows)
    matches = trie.find_subsets(database.get_sorted_rows(), entries)
    _require_match_memory(len(matches.values), 16)
    tidsets = group_by(matches.values, len(side_rows), matches.get_row_indices())
    _require_match_memory(int(tidsets.lengths[antecedent_ids].sum()), 5)
    return tidsets.take_rows(antecedent_ids)


def _require_match_memory(match_count: int, bytes_per_match: int) -> None:
    memory.require_bytes(bytes_per_match * match_count, f"{match_count:,} matches")


class RecommendationIndex:
    """Rules by their antecedents. An *entry* is one item to recommend, and lower is better.

    The first entries are the items of the consequents. The best-sellers follow, with no rule.
    """

    def __init__(self, rules: RuleSet, order: Array, item_count: int, best_sellers: Array) -> None:
        """Index `rules`, whose rows `order` lists from best to worst."""
        rules.require_memory(100, "Indexing")
        rules, self._item_ids = rules.compact_if_sparse(), np.arange(item_count, dtype=ITEM_DTYPE)
        consequents = rules.sides.sets.take_rows(rules.consequents[order])
        self.entry_items = np.append(consequents.values, best_sellers.astype(ITEM_DTYPE))
        self.entry_rules = np.repeat(order, consequents.lengths)
        antecedents = gather(rules.antecedents, self.entry_rules)
        self._trie, entries = _build_trie(rules.sides.sets, antecedents)
        # Of the rules with the same antecedent, only the best that has an item can recommend it.
        self._entries = deduplicate_entries(entries, self.entry_items, item_count)
        self._fill_entries = np.arange(len(antecedents), len(self.entry_items), dtype=ITEM_DTYPE)
        self.consequent_items = np.flatnonzero(mask_used(consequents.values, item_count))
        self.all_items = np.union1d(self.consequent_items, best_sellers)

    def find_entries(
        self,
        database: TransactionDatabase,
        max_count: int,
        columns: TargetColumns | None,
        item_mask: Array | None,
        *,
        fill: bool,
    ) -> Ragged:
        """List, for each row of `database`, the best `max_count` entries within `item_mask`.

        The trie returns entries with distinct keys, none of which is in the query. The key of an
        entry is its item. For a value of one of `columns` it is a pseudo-item for that column,
        which is added to the rows that already have a value there.
        """
        available_count = len(self.all_items if fill else self.consequent_items)
        max_count = max(min(max_count, available_count), 1)
        memory.require_bytes(
            _BYTES_PER_RECOMMENDATION * max_count * database.row_count,
            "The recommendations",
            "Lower n, or pass fewer baskets at a time.",
        )
        queries, keys, key_count = database.get_sorted_rows(), self._item_ids, len(self._item_ids)
        if columns is not None:
            offsets, column_ids = columns.filled.get_sorted_rows()
            pseudo_items = Ragged(offsets, ITEM_DTYPE(key_count) + column_ids)
            rows = np.arange(queries.row_count)
            queries = concatenate_rows(queries.ranges, rows, pseudo_items.ranges, rows)
            keys = np.where(columns.column_ids < 0, keys, key_count + columns.column_ids)
            keys, key_count = keys.astype(ITEM_DTYPE), key_count + len(columns.names)
        fill_entries = self._fill_entries if fill else self._fill_entries[:0]
        if item_mask is not None:
            keys = np.where(item_mask, keys, key_count)
            fill_entries = fill_entries[item_mask[self.entry_items[fill_entries]]]
        table = EntryTable(*self._entries, fill_entries, self.entry_items, keys, key_count)
        return self._trie.find_best_entries(queries, table, max_count)


class TargetColumns(NamedTuple):
    """The columns whose values occur in consequents. A record has at most one value in each."""

    names: list[str]
    column_ids: Array
    """For each item of the rules, the index of its column in `names`, or -1."""
    filled: TransactionDatabase
    """For each record, the indices of the columns in which it has a value."""
    is_exhausted: bool
    """Whether every record has a value in the column of every consequent item."""

    @classmethod
    def from_items(
        cls, consequent_items: Array, vocabulary: ItemVocabulary, dataset: Dataset
    ) -> TargetColumns | None:
        """Find the columns of `consequent_items`, or None if neither vocabulary is a table's.

        `dataset` has its own vocabulary, which may have values that `vocabulary` lacks.
        """
        vocabularies = vocabulary, dataset.vocabulary
        if not any(each.columns for each in vocabularies):
            return None
        rule_columns, data_columns = (
            get_item_columns(each, *vocabularies) for each in vocabularies
        )
        names = [name for name in dict.fromkeys(rule_columns[consequent_items]) if name is not None]
        indices = {name: index for index, name in enumerate(names)}
        column_ids, data_column_ids = (
            np.array([indices.get(name, -1) for name in columns], np.int64)
            for columns in (rule_columns, data_columns)
        )
        filled = dataset.database.remap_items(data_column_ids, len(names))
        is_full = 0 < len(filled.rows.values) == filled.row_count * len(names)
        is_exhausted = is_full and bool((column_ids[consequent_items] >= 0).all())
        return cls(names, column_ids, filled, is_exhausted)


def get_item_columns(vocabulary: ItemVocabulary, *table_vocabularies: ItemVocabulary) -> Array:
    """Return, for each item of `vocabulary`, its column in `table_vocabularies`, or None.

    An item that no column lists is matched by its prefix, as in `column=value`.
    """
    columns = [entry for each in table_vocabularies for entry in each.columns.items()]
    by_label = {label: name for name, column in columns for label in column.items}
    by_prefix = {(name, "="): name for name, _ in columns}
    names = (
        by_label.get(label, by_prefix.get(str(label).partition("=")[:2]))
        for label in vocabulary.labels
    )
    return np.fromiter(names, object, len(vocabulary))
