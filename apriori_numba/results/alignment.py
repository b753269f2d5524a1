"""Aligning the transactions that are passed to a result's methods with its vocabulary."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..checks import format_values
from ..counting.itemsets import ItemsetCounter
from ..data.database import hash_integers
from ..data.dataset import Dataset, ItemUtilities
from ..data.matching import check_item_types, get_indexer
from ..data.taxonomy import expand_to_labels, select_groups
from ..data.transactions import Transactions, TransactionsLike, to_dataset, to_transactions
from ..data.vocabulary import ItemVocabulary, merge_columns
from ..exceptions import Arguments, InputError, Parameter, warn
from ..lattice.itemsets import CountedItemsets
from ..rules.recommendation import TargetColumns, get_item_columns
from ..typing import Array, Item


class DataFingerprint(NamedTuple):
    """What a result keeps of its data, in order to recognize that data later."""

    item_counts: Array
    """The count of each item of the result's vocabulary."""
    other_item_count: int = 0
    """The number of further items that occur in the data."""
    other_digest: int = 0
    """The `compute_digest` of their counts."""
    other_max_count: int | None = None
    """The highest count of an item that the vocabulary omits, or None if that is unknown."""

    def get_max_omitted_count(self, vocabulary: ItemVocabulary) -> int | None:
        """Return `other_max_count`, or 0 if `vocabulary` omits no item."""
        return self.other_max_count if vocabulary.omitted_count else 0

    def restrict(self, mask: Array, vocabulary: ItemVocabulary) -> DataFingerprint:
        """Keep the counts at `mask`, and fold the other counts, except groups, into the digest."""
        other_counts = self.item_counts[~mask & ~vocabulary.group_mask]
        digest = (self.other_digest + compute_digest(other_counts)) % 2**64
        other_count = self.other_item_count + int(np.count_nonzero(other_counts))
        if (max_count := self.get_max_omitted_count(vocabulary)) is not None:
            max_count = int(other_counts.max(initial=max_count))
        return DataFingerprint(self.item_counts[mask], other_count, digest, max_count)


def compute_digest(counts: Array) -> int:
    """Hash the multiset of positive `counts`. It holds no label. Saved results depend on this."""
    return int(hash_integers(counts).sum())


class AlignedTransactions:
    """Any input of `mine`, as a `database` in the item IDs of a result's `vocabulary`.

    `get_used_mask` returns the mask of the items that the result's rows contain.
    """

    def __init__(
        self, data: TransactionsLike, vocabulary: ItemVocabulary, get_used_mask: Callable[[], Array]
    ) -> None:
        self.transactions = to_transactions(data)
        self._vocabulary, self._get_used_mask = vocabulary, get_used_mask
        self._original = self._aligned = to_dataset(self.transactions)
        source = self._original.vocabulary
        self._is_unknown = np.zeros(len(source), bool)
        if source is not vocabulary:
            merge_columns([vocabulary, source])
            indexer = get_indexer(source, vocabulary)
            self._is_unknown = (indexer < 0) & (self._original.database.item_counts > 0)
            self._is_unknown &= ~source.group_mask
            self._aligned = self._original.remap_items(indexer, vocabulary)
            if vocabulary.products:
                self._check_names(indexer, is_transactions=isinstance(data, Transactions))
            elif not source.products:
                check_item_types(source, vocabulary, indexer)
            if vocabulary.levels:
                self._align_groups(indexer)
        self.database = self._aligned.database

    def _check_names(self, indexer: Array, *, is_transactions: bool) -> None:
        """Reject unknown items without a code that may be renamed products."""
        source, target = self._original.vocabulary, self._vocabulary
        unknown = source.labels[self._is_unknown].tolist()
        codeless_names = [
            label for label in unknown if isinstance(label, str) and label not in source.products
        ]
        labels_by_name: dict[str, list[Item]] = {}
        for label, (_, name) in target.products.items() if codeless_names else ():
            labels_by_name.setdefault(_normalize_name(name or str(label)), []).append(label)
        for name in codeless_names:
            if similar := labels_by_name.get(_normalize_name(name)):
                raise InputError(
                    f"The baskets have {name!r}, and the mined data has {format_values(similar)}. "
                    "Use that name or its code.",
                    code="similar_name",
                    value=name,
                    suggestions={"Rename it": f"baskets.map_items({ {name: similar[0]} })"},
                )
        if not (is_transactions and unknown):
            return
        matched = source.labels[indexer >= 0]
        is_by_name = bool(codeless_names) and any(
            source.is_identified_by_label(label)
            and target.get_product(label).name not in (None, target.get_product(label).code)
            for label in matched
        )
        if (
            target.omitted_count
        ):  # Most unknown items were mined, so only an absent one is evidence.
            absent_mask = self._get_used_mask() & (self._aligned.database.item_counts == 0)
            is_mismatch = is_by_name and bool((absent_mask & ~target.group_mask).any())
        else:
            is_mismatch = is_by_name or not len(matched)
        if is_mismatch:
            raise InputError(
                t"The mined data has no name or code {format_values(unknown, 3)}. Products are "
                t"matched by code. Build the baskets with {Arguments(item=...)} for the same "
                t"codes, and {Arguments(name=...)} for the names.",
                code="unknown_product",
                value=unknown[0],
                suggestions={"Remove new products": "baskets.drop(items)"},
            )

    def _align_groups(self, indexer: Array) -> None:
        """Check the groups that the baskets have, and add the levels that they lack."""
        source, target, used_mask = (
            self._original.vocabulary,
            self._vocabulary,
            self._get_used_mask(),
        )
        used_groups = set(target.labels[used_mask & target.group_mask])
        absent_levels = {target.levels[group] for group in used_groups} - set(
            source.levels.values()
        )
        expansions: list[list[Item]] = []
        for item_id, label in enumerate(source.labels.tolist()):
            match = [target.labels[indexer[item_id]]] if indexer[item_id] >= 0 else []
            groups = target.groups.get(match[0], ()) if match else self._find_omitted_groups(label)
            if groups is None and absent_levels and self._is_unknown[item_id]:
                raise InputError(
                    f"The result has groups of {format_values(sorted(absent_levels))}, and does "
                    f"not know those of {label!r}. Add the groups to the baskets.",
                    code="unknown_group",
                    value=label,
                    suggestions={"Add the groups": "baskets.with_parents(levels)"},
                )
            added = select_groups(target, groups or (), absent_levels)
            missing_groups = used_groups.intersection(groups or ()).difference(
                added, source.groups.get(label, ())
            )
            if missing_groups and self._original.database.item_counts[item_id]:
                raise InputError(
                    f"The baskets have {label!r}, but not in {min(missing_groups)!r}, its group "
                    "when it was mined. Use the levels that were mined.",
                    code="changed_group",
                    value=label,
                    suggestions={"Add the mined groups": "baskets.with_parents(levels)"},
                )
            expansions.append([*match, *added])
        if absent_levels:
            self._aligned = expand_to_labels(self._original, expansions, target)

    def _find_omitted_groups(self, label: Item) -> Sequence[Item] | None:
        """Return the groups of an item that a saved result knows only by its hash, or None."""
        if not (omitted := self._vocabulary.omitted_groups):
            return None
        hashes = self._original.vocabulary.hash_item(label)
        return next((omitted[digest] for digest in hashes if digest in omitted), None)

    @property
    def source(self) -> Dataset:
        """The transactions in their own vocabulary, with the items that the result lacks."""
        return Dataset(self._original.database, self._original.vocabulary)

    @property
    def utilities(self) -> ItemUtilities:
        """The monetary values of the transactions' items."""
        if self._aligned.utilities is None:
            raise InputError(
                t"The baskets have no values. Build them with {Parameter('value')} set to the "
                t"column of each row's amount, or to the columns to multiply.",
                code="no_values",
                suggestions={
                    "In an.read or from_long": Arguments(value=["Quantity", "Price"]),
                },
            )
        return self._aligned.utilities

    def warn_of_absent_items(self) -> None:
        """Warn of the result's items that are in none of the baskets."""
        is_absent = self._get_used_mask() & (self.database.item_counts == 0)
        if len(absent := self._vocabulary.labels[is_absent]):
            warn(f"The data lacks {format_values(absent)}, so rules with them have a count of 0.")

    def find_target_columns(self, consequent_items: Array) -> TargetColumns | None:
        """Find the record columns of `consequent_items`, unless every record has all of them."""
        columns = TargetColumns.from_items(consequent_items, self._vocabulary, self._original)
        if columns is None or not columns.is_exhausted:
            return columns
        source, name = self._original.vocabulary, columns.names[0]
        values = source.labels[get_item_columns(source, self._vocabulary, source) == name].tolist()
        argument = name if name in source.columns else values
        raise InputError(
            f"Every record already has a value of {format_values(columns.names)}, and the rules "
            f"recommend nothing else. To predict a column, remove it from the records.",
            code="target_present",
            column=name,
            value=argument,
            suggestions={"Remove the column": f"baskets.drop({argument!r})"},
        )

    def verify_counts(
        self,
        expected: CountedItemsets,
        transaction_count: int,
        fingerprint: DataFingerprint | None,
        *,
        is_evaluated: bool = False,
    ) -> ItemsetCounter:
        """Return a counter for subsets, if the baskets reproduce every count of the result."""
        labels, database = self._vocabulary.labels, self.database

        def make_error(mismatch: str, value: object = None) -> InputError:
            return InputError(
                t"{Parameter('data')} must be the baskets that were "
                t"{'evaluated' if is_evaluated else 'mined'}, but {mismatch}.",
                code="different_data",
                value=value,
                suggestions={"Count existing rules on other baskets": "rules.evaluate(baskets)"},
            )

        if database.transaction_count != transaction_count:
            raise make_error(
                f"it has {database.transaction_count:,} baskets, not {transaction_count:,}",
                database.transaction_count,
            )
        if fingerprint:
            counts, expected_counts = database.item_counts, fingerprint.item_counts
            for item_id in np.flatnonzero(counts != expected_counts)[:1]:
                raise make_error(
                    f"{labels[item_id]!r} is in {counts[item_id]:,} baskets, not "
                    f"{expected_counts[item_id]:,}",
                    labels[item_id],
                )
            # Baskets with further items are accepted, since those change no count of the result.
            other_counts = self._original.database.item_counts[self._is_unknown]
            is_same = compute_digest(other_counts) == fingerprint.other_digest
            if len(other_counts) <= fingerprint.other_item_count and not is_same:
                raise make_error("the items that the result does not name have other counts")
        counter = ItemsetCounter(database, expected.sets.values)
        for row in np.flatnonzero((counts := counter.count(expected.sets)) != expected.counts)[:1]:
            itemset = tuple(labels[expected.take(np.array([row])).sets.values])
            raise make_error(
                f"{itemset!r:.200} is in {counts[row]:,} baskets, not {expected.counts[row]:,}",
                itemset,
            )
        return counter


def _normalize_name(name: str) -> str:
    """Fold the case of `name`, and collapse its whitespace."""
    return " ".join(name.casefold().split())
