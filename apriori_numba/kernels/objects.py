"""Reading and making millions of Python objects, through CPython's public C interface.

These kernels hold the GIL, and know objects by their addresses. The Python functions around them
keep every such object alive for the length of the call.
"""

import ctypes
from typing import NamedTuple

import numpy as np
from numba import types
from numpy import uintp
lazy import pyarrow as pa

from .. import memory
from ..typing import Array
from .arrays import allocate, iter_batches
from .intrinsics import load_pointer, store_pointer, to_int64
from .jit import gil_kernel
from .ragged import Ragged
from .schedule import get_span
from .signatures import MutableMatrix, MutableVector, Vector

_ITEMS_PER_CALL = 2**22
_TYPE_OFFSET = object.__basicsize__ - ctypes.sizeof(ctypes.c_void_p)
"""An object's header ends with the address of its type."""


def _declare_function(
    name: str, argument_count: int, return_type: types.Type = types.intp
) -> types.ExternalFunction:
    return types.ExternalFunction(name, return_type(*[types.intp] * argument_count))


_decref = _declare_function("Py_DecRef", 1, types.void)
_untrack = _declare_function("PyObject_GC_UnTrack", 1, types.void)
_clear_error = _declare_function("PyErr_Clear", 0, types.void)
_new_tuple = _declare_function("PyTuple_FromArray", 2)
_new_frozenset = _declare_function("PyFrozenSet_New", 1)
_get_list_item = _declare_function("PyList_GetItem", 2)
_get_tuple_item = _declare_function("PyTuple_GetItem", 2)
_get_length = _declare_function("PyObject_Size", 1)
_as_integer = _declare_function("PyLong_AsSsize_t", 1)
_as_utf8 = _declare_function("PyUnicode_AsUTF8AndSize", 2)
_memcpy = _declare_function("memcpy", 3)


def make_collections(itemsets: Ragged, labels: Array, *, frozen: bool) -> Array:
    """Make a tuple, or a frozenset, of the `labels` of each itemset's items.

    Tuples are hidden from the garbage collector, as it would itself do on meeting a tuple of plain
    values. The `labels` must therefore hold no containers.

    >>> itemsets, labels = Ragged.from_lists([[0, 1], [1]]), np.array(["a", 7], object)
    >>> make_collections(itemsets, labels, frozen=False).tolist()
    [('a', 7), (7,)]
    """
    out, labels = np.empty(itemsets.row_count, object), np.ascontiguousarray(labels, object)
    members = np.empty(itemsets.lengths.max(initial=0), np.int64)
    for rows in iter_batches(itemsets.offsets, _ITEMS_PER_CALL):
        addresses = labels.ctypes.data, members.ctypes.data, out[rows].ctypes.data
        if not _make_collections(itemsets.view_rows(rows), frozen, members, *addresses):
            raise MemoryError("Cannot allocate the itemsets as Python objects.")
    return out


@gil_kernel
def _make_collections(
    itemsets: Ragged,
    frozen: bool,
    members: MutableVector[np.int64],
    labels_address: int,
    members_address: int,
    out_address: int,
) -> bool:
    for row in range(len(itemsets.offsets) - 1):
        span = get_span(itemsets.offsets, row)
        for index in range(len(span)):
            members[index] = load_pointer(labels_address + 8 * itemsets.values[span.start + index])
        collection = _new_tuple(members_address, len(span))
        if collection and len(span):
            _untrack(collection)
        if collection and frozen:
            items, collection = collection, _new_frozenset(collection)
            _decref(items)
        if not collection:
            _clear_error()
            return False
        _decref(load_pointer(out_address + 8 * row))
        store_pointer(out_address + 8 * row, collection)
    return True


def compute_basket_offsets(baskets: list[object]) -> Array | None:
    """Accumulate the lengths of `baskets`, or return None unless all are plain lists or tuples.

    >>> compute_basket_offsets([["a", 7], (7,)]).tolist(), compute_basket_offsets([{"a"}])
    ([0, 2, 3], None)
    """
    offsets = allocate(len(baskets) + 1, np.int64)
    return offsets if _accumulate_lengths(id(baskets), id(list), id(tuple), offsets) else None


@gil_kernel
def _accumulate_lengths(
    baskets: int, list_type: int, tuple_type: int, offsets: MutableVector[np.int64]
) -> bool:
    total = offsets[0] = 0
    for row in range(len(offsets) - 1):
        basket = _get_list_item(baskets, row)
        basket_type = load_pointer(basket + _TYPE_OFFSET)
        if basket_type != list_type and basket_type != tuple_type:
            return False
        total = offsets[row + 1] = total + _get_length(basket)
    return True


class ExtractedItems(NamedTuple):
    """The plain strings and integers of some baskets. One that recurs may be listed again."""

    indices: Array
    """For each item: s for string s, -2 - i for integer i, and -1 for anything else."""
    strings: pa.Array
    integers: Array


class _Extraction(NamedTuple):
    indices: MutableVector[np.int32]
    sizes: MutableVector[np.int64]
    """The number of strings, that of integers, and the next basket to read."""
    integers: MutableVector[np.int64]
    string_offsets: MutableVector[np.int64]
    list_type: int
    str_type: int
    int_type: int


def extract_items(
    baskets: list[list[object] | tuple[object, ...]], offsets: Array
) -> ExtractedItems:
    """Read the items of lists and tuples, which end at `offsets`.

    >>> indices, strings, integers = extract_items([["a", 7], (7, None)], np.array([0, 2, 4]))
    >>> indices.tolist(), strings.to_pylist(), integers.tolist()
    ([0, -2, -2, -1], ['a'], [7])
    """
    size = int(offsets[-1])
    integers, string_offsets = np.empty(size, np.int64), np.zeros(size + 1, np.int64)
    arrays = allocate(size, np.int32), np.zeros(3, np.int64), integers, string_offsets
    out, data = _Extraction(*arrays, id(list), id(str), id(int)), np.empty(16 * size + 64, np.uint8)
    slot_count = 2 << min(max(size.bit_length() - 4, 4), 14)
    string_offsets[0] = 8  # The first bytes receive each string's length.
    while True:
        caches = np.full((2, slot_count, 2), -1)
        _extract_items(id(baskets), offsets, caches[0], caches[1], out, data.ctypes.data, len(data))
        string_count, integer_count, next_row = out.sizes.tolist()
        if next_row == len(baskets):
            break
        memory.require_bytes(2 * len(data), "The items' strings")
        data, used = np.empty(2 * len(data), np.uint8), data[: string_offsets[string_count]]
        data[: len(used)] = used
    strings = pa.LargeStringArray.from_buffers(
        string_count, pa.py_buffer(string_offsets), pa.py_buffer(data)
    )
    return ExtractedItems(out.indices, strings, integers[:integer_count])


@gil_kernel
def _extract_items(
    baskets: int,
    offsets: Vector[np.int64],
    integer_cache: MutableMatrix[np.int64],
    string_cache: MutableMatrix[np.int64],
    out: _Extraction,
    data_address: int,
    data_size: int,
) -> None:
    """Stop at a basket whose strings do not fit. The caches map values and addresses to indices."""
    string_count, integer_count, slot_mask = out.sizes[0], out.sizes[1], len(string_cache) - 1
    for row in range(max(out.sizes[2], 0), len(offsets) - 1):
        basket = _get_list_item(baskets, row)
        is_list = load_pointer(basket + _TYPE_OFFSET) == out.list_type
        for position in range(offsets[row + 1] - offsets[row]):
            item = (
                _get_list_item(basket, position) if is_list else _get_tuple_item(basket, position)
            )
            item_type, index = load_pointer(item + _TYPE_OFFSET) if item else 0, to_int64(-1)
            if item_type == out.int_type:
                value = _as_integer(item)  # An integer beyond 64 bits gives -1 too.
                slot = uintp((value ^ value >> 16) & slot_mask)
                if integer_cache[slot, 0] != value and value != -1:
                    integer_cache[slot, 0], integer_cache[slot, 1] = value, -2 - integer_count
                    out.integers[integer_count], integer_count = value, integer_count + 1
                index = integer_cache[slot, 1] if value != -1 else -1
            elif item_type == out.str_type:
                slot, end = uintp(item >> 4 & slot_mask), out.string_offsets[uintp(string_count)]
                if string_cache[slot, 0] == item:
                    index = string_cache[slot, 1]
                else:
                    source, length = _as_utf8(item, data_address), load_pointer(data_address)
                    if source and end + length > data_size:
                        return
                    if source:
                        _memcpy(data_address + end, source, length)
                        index, string_count = string_count, string_count + 1
                        string_cache[slot, 0], string_cache[slot, 1] = item, index
                        out.string_offsets[uintp(string_count)] = end + length
            if index == -1:
                _clear_error()  # Or there is no item, if another thread has shortened the basket.
            out.indices[uintp(offsets[row] + position)] = index
        out.sizes[0], out.sizes[1], out.sizes[2] = string_count, integer_count, row + 1
