"""Item labels: their validation and order, and the mapping between labels and item IDs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from decimal import Decimal
from functools import cached_property
from hashlib import blake2b
from math import isfinite
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..checks import suggest_names, to_list
from ..exceptions import InputError
from ..kernels.arrays import ITEM_DTYPE, mask_used
from ..kernels.ragged import Ragged
from ..typing import Array, Item, Items
from .database import remap
from .table import factorize, is_string_type

type ItemValues = Sequence[object] | pd.Series | pa.Array | pa.ChunkedArray

_MAX_PYTHON_VALUES = 100
"""Python encodes this many values in less time than the calls to Arrow take."""
_NO_STRINGS = pa.array([], pa.large_string())
_INTEGER = re.compile(r"-?[0-9]{1,18}")


class ColumnEncoding(NamedTuple):
    """How a column of records became items."""

    edges: tuple[float, ...] | None
    """The bin edges, if the column was binned."""
    items: tuple[Item, ...]
    is_flag: bool = False


class Product(NamedTuple):
    """The code and the name of an item that `name=` labelled. The code is its identity."""

    code: Item
    name: str | None
    """None if the label is the code, or was set by `map_items`."""


@dataclass(frozen=True, eq=False)
class ItemVocabulary:
    """The item labels of a data set, sorted: integers, then strings. An item's ID is its index."""

    integers: Array = field(default_factory=lambda: np.empty(0, np.int64))
    strings: pa.Array = field(default_factory=lambda: _NO_STRINGS)
    columns: Mapping[str, ColumnEncoding] = frozendict()
    products: Mapping[Item, Product] = frozendict()
    """The code and the name behind each label that has them."""
    levels: Mapping[Item, str] = frozendict()
    """The taxonomy level of each group."""
    groups: Mapping[Item, tuple[Item, ...]] = frozendict()
    """All ancestors of each item or group."""
    has_text_codes: bool = False
    """Whether the labels come from a text file, where `101` and `"101"` cannot be distinguished."""
    omitted_count: int = 0
    """The number of labels that `restrict` removed."""
    omitted_groups: Mapping[str, tuple[Item, ...]] = frozendict()
    """The remaining ancestors of each removed item, by its `hash_item`."""

    def __len__(self) -> int:
        return len(self.integers) + len(self.strings)

    def __reduce__(self) -> tuple[object, ...]:
        return ItemVocabulary, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def labels(self) -> Array:
        """The labels as Python objects."""
        strings = self.strings.to_numpy(zero_copy_only=False)
        return np.concatenate([self.integers.astype(object), strings])

    @cached_property
    def arrow_labels(self) -> pa.Array:
        """The labels in one Arrow type: string if any is one, and int32 if all fit."""
        integers = self.integers
        if len(self.strings):
            return pa.concat_arrays([pa.array(integers).cast(pa.large_string()), self.strings])
        fits_int32 = not len(integers) or -(2**31) <= integers[0] <= integers[-1] < 2**31
        return pa.array(integers.astype(np.int32) if fits_int32 else integers)

    @cached_property
    def id_by_label(self) -> dict[Item, int]:
        """The ID of each label."""
        return {label: item_id for item_id, label in enumerate(self.labels.tolist())}

    @cached_property
    def id_by_code(self) -> dict[Item, int]:
        """The ID of each product code."""
        if not self.products:
            return self.id_by_label
        return {self.get_product(label).code: each for label, each in self.id_by_label.items()}

    @cached_property
    def ancestor_ids(self) -> Ragged:
        """The IDs of the groups of each item."""
        if not self.groups:
            return Ragged.make_empty(len(self))
        ancestors = (self.groups.get(label, ()) for label in self.labels)
        return Ragged.from_lists([[self.id_by_label[group] for group in own] for own in ancestors])

    @cached_property
    def group_mask(self) -> Array:
        """Whether each ID is that of a group."""
        mask = np.zeros(len(self), bool)
        mask[[self.id_by_label[group] for group in self.levels]] = True
        return mask

    def get_product(self, label: Item) -> Product:
        """Return the code and the name of an item. Without a code, its label is its code."""
        return self.products.get(label) or Product(label, None)

    def is_identified_by_label(self, label: Item) -> bool:
        """Return whether an item has no product code, or a label that the user set."""
        product = self.products.get(label)
        return product is None or (product.name is None and product.code != label)

    def hash_item(self, label: Item) -> list[str]:
        """Hash an item's code, that code as an integer, and its label. Saved results hold these."""
        code = self.get_product(label).code
        spellings = code, parse_integer(code) or code, label
        return [blake2b(str(each).encode(), digest_size=8).hexdigest() for each in spellings]

    def find_id(self, item: Item | None) -> int | None:
        """Return the ID of a label or a product code, or None if it is unknown."""
        for spelling in (item, str(item) if self.has_text_codes and item is not None else None):
            if spelling in self.id_by_label:
                return self.id_by_label[spelling]
            if spelling in self.id_by_code:
                return self.id_by_code[spelling]
        return None

    def get_ids(self, items: Items, *, expand: bool = False, errors: str = "raise") -> Array:
        """Return the sorted IDs of `items`.

        With `expand`, the name of a column or a level stands for all its items. An unknown item is
        skipped if `errors` is "ignore", or if it may be one that `restrict` removed.
        """
        item_ids: set[int] = set()
        for value in to_list(items):
            item = check_item(value)
            if (item_id := self.find_id(item)) is not None:
                item_ids.add(item_id)
            elif expand and (item in self.columns or item in self.levels.values()):
                members = [group for group, level in self.levels.items() if level == item]
                members = members or list(self.columns[str(item)].items)
                item_ids.update(self.id_by_label[x] for x in members if x in self.id_by_label)
            elif errors == "raise" and not self.omitted_count:
                collections = [*self.columns, *self.levels.values()] if expand else []
                known = dict.fromkeys([*collections, *self.id_by_label, *self.id_by_code])
                raise InputError(
                    f"The data has no item {value!r}.{suggest_names(value, known)}",
                    code="unknown_item",
                    value=value,
                )
        return np.array(sorted(item_ids), ITEM_DTYPE)

    def get_mask(self, items: Items, errors: str = "raise") -> Array:
        """Return a mask of `items`, in which a column or a level stands for all its items."""
        mask = np.zeros(len(self), bool)
        mask[self.get_ids(items, expand=True, errors=errors)] = True
        return mask

    def filter(self, mask: Array) -> ItemVocabulary:
        """Keep the labels at which `mask` is true."""
        split = len(self.integers)
        kept = set(self.labels[mask]) if self.products or self.levels else set()
        return replace(
            self,
            integers=self.integers[mask[:split]],
            strings=self.strings.filter(mask[split:]),
            products={label: each for label, each in self.products.items() if label in kept},
            levels={label: level for label, level in self.levels.items() if label in kept},
            groups={x: _keep_among(own, kept) for x, own in self.groups.items() if x in kept},
        )

    def restrict(self, mask: Array) -> ItemVocabulary:
        """Keep the labels at which `mask` is true, and no text of any other, for a saved result.

        If groups remain, each removed item leaves a hash, so that later baskets can still be
        assigned to those groups.
        """
        if mask.all():
            return self
        result = self.filter(mask)
        kept, omitted_groups = set(result.labels), {}
        if result.levels:
            omitted_groups = {x: _keep_among(own, kept) for x, own in self.omitted_groups.items()}
            removed = self.labels[~mask & ~self.group_mask]
            hashes = [self.hash_item(label) for label in removed]
            for rank in (2, 1, 0):  # A product code takes precedence over another item's label.
                for label, own_hashes in zip(removed, hashes, strict=True):
                    omitted_groups[own_hashes[rank]] = _keep_among(self.groups.get(label, ()), kept)
        columns = {
            name: column._replace(items=items)
            for name, column in self.columns.items()
            if (items := _keep_among(column.items, kept)) or not column.is_flag
        }
        omitted_count = self.omitted_count + len(self) - len(result)
        return replace(
            result, columns=columns, omitted_count=omitted_count, omitted_groups=omitted_groups
        )

    @staticmethod
    def union(parts: Sequence[ItemVocabulary]) -> tuple[ItemVocabulary, list[Array]]:
        """Unite the labels and columns of `parts`. Also returns the new IDs of each part."""
        if len(parts) == 1:
            return parts[0], [np.arange(len(parts[0]))]
        integers = np.unique(np.concatenate([np.empty(0, np.int64), *(p.integers for p in parts)]))
        strings = pa.chunked_array([_NO_STRINGS, *(part.strings for part in parts)])
        string_ids, distinct = encode_items(strings)
        union = ItemVocabulary(
            integers,
            distinct.strings,
            merge_columns(parts),
            has_text_codes=any(part.has_text_codes for part in parts),
        )
        bounds = np.cumsum([len(part.strings) for part in parts], dtype=np.int64)
        return union, [
            np.concatenate([integers.searchsorted(part.integers), own_ids + len(integers)])
            for part, own_ids in zip(parts, np.split(string_ids, bounds), strict=False)
        ]


class HasVocabulary:
    """The base class of `Transactions` and of results: objects whose items are IDs."""

    _vocabulary: ItemVocabulary


def get_vocabulary(owner: HasVocabulary) -> ItemVocabulary:
    """Return the vocabulary of `Transactions` or of a result."""
    return owner._vocabulary


def _keep_among(labels: Iterable[Item], kept: set[Item]) -> tuple[Item, ...]:
    return tuple(label for label in labels if label in kept)


def merge_columns(parts: Sequence[ItemVocabulary]) -> dict[str, ColumnEncoding]:
    """Unite the record columns of `parts`, unless their bin edges differ."""
    columns: dict[str, ColumnEncoding] = {}
    for name, column in (entry for part in parts for entry in part.columns.items()):
        previous = columns.get(name, column)
        if previous.edges != column.edges:
            raise InputError(
                f"Column {name!r} was binned at different edges, {previous.edges} and "
                f"{column.edges}, so its items do not match. Build later data with "
                "from_table(..., like=first).",
                code="different_edges",
                parameter="like",
                column=name,
            )
        columns[name] = column._replace(items=tuple(dict.fromkeys(previous.items + column.items)))
    return columns


def parse_integer(item: Item) -> int | None:
    """Return the integer that `item` is or spells, with any leading zeros, or None."""
    return int(item) if isinstance(item, int) or _INTEGER.fullmatch(item) else None


def check_item(value: Any) -> Item | None:
    """Convert `value` to a plain string or integer, or to None if it is missing."""
    if isinstance(value, str):
        return str.__str__(value)
    if pd.isna(value) is True:
        return None
    is_float = isinstance(value, float | np.floating | Decimal)
    is_integral = isfinite(value) and value % 1 == 0 if is_float else isinstance(value, Integral)
    if is_integral and not isinstance(value, bool):
        if -(2**63) <= int(value) < 2**63:
            return int(value)
        message = f"The item {value} does not fit in 64 bits. Convert the items with str."
    else:
        message = (
            f"Items must be strings or integers, not {type(value).__name__} such as "
            f"{value!r:.80}. Convert them first, for instance with str or .astype(str)."
        )
    if isinstance(value, bool | np.bool_):
        message += " For rows of True and False, use Transactions.from_onehot."
    raise InputError(message, code="invalid_item", value=value)


def encode_items(values: ItemValues) -> tuple[Array, ItemVocabulary]:
    """Return the item ID of each of `values`, or -1 if it is missing, and their vocabulary.

    >>> item_ids, vocabulary = encode_items(["b", 7, None, "a", 7.0])
    >>> item_ids.tolist(), vocabulary.labels.tolist()
    ([2, 0, -1, 1, 0], [7, 'a', 'b'])
    """
    is_list = isinstance(values, list)
    array = None if is_list and len(values) <= _MAX_PYTHON_VALUES else _to_arrow(values)
    if array is None or (is_list and not _is_item_type(array.type)):
        return _encode_objects(list(values))
    if pa.types.is_nested(array.type) or pa.types.is_null(array.type):
        return _encode_objects(array.to_pylist())
    return encode_codes(*factorize(array))


def encode_codes(codes: Array, values: ItemValues) -> tuple[Array, ItemVocabulary]:
    """Compute `encode_items(values[codes])`, where the code -1 is a missing value."""
    is_used = mask_used(codes, len(values))
    used = values.filter(is_used) if isinstance(values, pa.Array) else pd.Series(values)[is_used]
    id_map = np.full(len(values), -1, np.int32)
    id_map[is_used], vocabulary = encode_distinct(used)
    return remap(codes, id_map), vocabulary


def encode_distinct(values: pd.Series | pa.Array) -> tuple[Array, ItemVocabulary]:
    """Compute `encode_items(values)` without hashing, for `values` that rarely repeat."""
    array = _to_arrow(values)
    if array is None or not _is_item_type(array.type):
        return _encode_objects(values.tolist())
    if pa.types.is_integer(array.type):
        if array.null_count:
            return _encode_objects(array.to_pylist())
        integers, item_ids = np.unique(np.asarray(array, np.int64), return_inverse=True)
        return item_ids, ItemVocabulary(integers)
    array = array.cast(pa.large_string())
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    order = pc.sort_indices(array)[: len(array) - array.null_count]
    strings = array.take(order)
    is_first, item_ids = np.ones(len(strings), bool), np.full(len(array), -1, np.int32)
    is_first[1:] = pc.not_equal(strings[1:], strings[:-1])
    item_ids[order] = is_first.cumsum() - 1
    return item_ids, ItemVocabulary(strings=strings.filter(is_first))


def _is_item_type(data_type: pa.DataType) -> bool:
    return pa.types.is_signed_integer(data_type) or is_string_type(data_type)


def _to_arrow(values: ItemValues) -> pa.Array | pa.ChunkedArray | None:
    """Convert `values` to an Arrow array, or to None if their types are mixed."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError, UnicodeError:
        return None


def _encode_objects(values: list[object]) -> tuple[Array, ItemVocabulary]:
    """Encode `values` of any types, checking each distinct value of each type once."""
    code_by_value: dict[tuple[type, object], int] = {}
    try:
        codes = [code_by_value.setdefault((type(x), x), len(code_by_value)) for x in values]
    except TypeError:  # An unhashable value is no item, which `check_item` reports.
        return _encode_objects(list(map(check_item, values)))
    items = [check_item(value) for _, value in code_by_value]
    integers = sorted({item for item in items if isinstance(item, int)})
    strings = sorted({item for item in items if isinstance(item, str)})
    try:
        vocabulary = ItemVocabulary(
            np.array(integers, np.int64), pa.array(strings, pa.large_string())
        )
    except UnicodeError as error:
        raise InputError(
            "An item is not valid Unicode. Decode the data with its correct encoding.",
            code="invalid_item",
        ) from error
    id_by_label: dict[object, int] = {x: i for i, x in enumerate([*integers, *strings])}
    return np.array([id_by_label.get(item, -1) for item in items], np.int32)[codes], vocabulary
