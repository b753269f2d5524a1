"""Matching the items of one vocabulary to those of another.

Products match by code, since descriptions change. A label serves only where one side has no code.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..checks import format_values
from ..exceptions import InputError
from ..typing import Array, Frame, Item
from .table import Table, is_frame
from .vocabulary import ItemVocabulary, encode_items, parse_integer

type Lookup = Frame | pd.Series | Mapping[Any, object]
"""Values by item: a table whose first column is the item, or a Series or a dict."""

_MAX_PYTHON_LOOKUPS = 200
"""Python looks up this many labels in less time than Arrow takes to index the others."""


def get_indexer(source: ItemVocabulary, target: ItemVocabulary, *, any_type: bool = False) -> Array:
    """Return the ID in `target` of each item of `source`, or -1.

    With `any_type`, and between products, the code 7 also matches "7" and "007".
    """
    if any_type or source.products or target.products:
        return _match_products(source, target)
    if len(source) <= _MAX_PYTHON_LOOKUPS:
        indexer = np.array([target.id_by_label.get(label, -1) for label in source.labels], np.int64)
    else:
        positions = target.integers.searchsorted(source.integers)
        of_integers = np.where(np.isin(source.integers, target.integers), positions, -1)
        of_strings = pc.add(pc.index_in(source.strings, target.strings), len(target.integers))
        indexer = np.concatenate([of_integers, of_strings.fill_null(-1).to_numpy()])
    for label, other in _find_type_conflicts(source, target).items():
        has_text_codes = (source if isinstance(label, str) else target).has_text_codes
        if has_text_codes and str(label) == str(other):
            indexer[source.id_by_label[label]] = target.id_by_label[other]
    return indexer


def _match_products(source: ItemVocabulary, target: ItemVocabulary) -> Array:
    indexer = np.array([_find_product(label, source, target) for label in source.labels], np.int64)
    unmatched = {i: source.get_product(source.labels[i]).code for i in np.flatnonzero(indexer < 0)}
    numeric_codes = {i: code for i, code in unmatched.items() if parse_integer(code) is not None}
    if numeric_codes:
        matched = set(indexer.tolist())
        by_value = {(parse_integer(code), type(code)): i for code, i in target.id_by_code.items()}
        for item_id, code in numeric_codes.items():
            match = by_value.get((parse_integer(code), int if isinstance(code, str) else str), -1)
            indexer[item_id] = -1 if match in matched else match
    return indexer


def _find_product(label: Item, source: ItemVocabulary, target: ItemVocabulary) -> int:
    code, name = source.get_product(label)
    if code in target.id_by_code:
        return target.id_by_code[code]
    for spelling in (label, name or label):
        may_match = source.is_identified_by_label(label) or target.is_identified_by_label(spelling)
        if may_match and spelling in target.id_by_label:
            return target.id_by_label[spelling]
    return -1


class MatchedLookup(NamedTuple):
    """A lookup table, and how its first column relates to the items of a data set."""

    table: Table
    row_ids: Array
    """The ID in `vocabulary` of each row's item, or -1."""
    vocabulary: ItemVocabulary
    indexer: Array
    """The ID in `vocabulary` of each item of the data set, or -1."""


def match_lookup(lookup: Lookup, items: ItemVocabulary, parameter: str) -> MatchedLookup:
    """Match `items` to the first column of `lookup`, the argument for `parameter`."""
    if isinstance(lookup, Mapping):
        lookup = pd.Series(list(lookup.values()), pd.Index(list(lookup), dtype=object), object)
    if isinstance(lookup, pd.Series):
        names = [lookup.index.name or "item", "parent" if lookup.name is None else lookup.name]
        lookup = pd.DataFrame({0: lookup.index, 1: lookup.array}).set_axis(names, axis=1)
    if not is_frame(lookup) or len((table := Table.from_frame(lookup)).columns) < 2:
        raise InputError(
            f"{parameter} must be a table whose first column is the item, or a Series or a dict "
            "by item. If the items are a table's index, use its .reset_index().",
            parameter=parameter,
        )
    first = table.columns[0]
    row_ids, vocabulary = encode_items(first.values)
    indexer = get_indexer(items, vocabulary, any_type=True)
    if len(items) and (indexer < 0).all():
        raise InputError(
            f"Column {first.name!r} of {parameter} names none of the items. It has "
            f"{format_values(vocabulary.labels, 3) or 'no values'}, and the items are "
            f"{format_values(items.labels, 3)}.",
            code="no_matching_item",
            parameter=parameter,
            column=first.name,
        )
    return MatchedLookup(table, row_ids, vocabulary, indexer)


def check_item_types(source: ItemVocabulary, target: ItemVocabulary, indexer: Array) -> None:
    """Reject unmatched items of `source` that `target` has in the other type, such as 7 and "7"."""
    for label, other in _find_type_conflicts(source, target).items():
        if indexer[source.id_by_label[label]] < 0:
            finding = f"The baskets have {label!r} where the mined data has {other!r}"
            raise _make_type_error(finding, label, other)


def check_batch_types(parts: Sequence[ItemVocabulary], union: ItemVocabulary) -> None:
    """Reject batches that spell an item in two types, unless one batch itself has both."""
    for text, number in _pair_spellings(union, union):
        if not any(text in part.id_by_label and number in part.id_by_label for part in parts):
            raise _make_type_error(
                f"One batch has {text!r} where another has {number!r}", text, number
            )


def _find_type_conflicts(source: ItemVocabulary, target: ItemVocabulary) -> dict[Item, Item]:
    """Map each label that only `source` has to its other spelling, if only `target` has that."""
    pairs = _pair_spellings(source, target) + [(b, a) for a, b in _pair_spellings(target, source)]
    return {a: b for a, b in pairs if a not in target.id_by_label and b not in source.id_by_label}


def _pair_spellings(first: ItemVocabulary, second: ItemVocabulary) -> list[tuple[Item, Item]]:
    """Pair each string of `first` with the integer of `second` that it spells, if there is one."""
    if not (len(first.strings) and len(second.integers)):
        return []
    digits = first.strings.filter(pc.match_substring_regex(first.strings, r"^-?[0-9]{1,30}$"))
    return [(text, int(text)) for text in digits.to_pylist() if int(text) in second.id_by_label]


def _make_type_error(finding: str, label: Item, other: Item) -> InputError:
    return InputError(
        f"{finding}, and integer and text items do not match. Convert the Transactions with "
        f".map_items({type(other).__name__}), or with a dict such as {{{label!r}: {other!r}}}.",
        code="item_type_conflict",
        value=label,
    )
