"""A hash table that finds sorted rows by their content. Every match is compared in full.

A subset of a row is described by a *removal*: the row's index, followed by the values to take out
of it, in order. A row's hash is a sum over its values, so a subset's hash is a subtraction.
"""

from typing import NamedTuple

import numpy as np
from numba import prange
from numpy import uintp

from ..typing import Array
from .arrays import ITEM_DTYPE, allocate, compute_offsets, gather
from .intrinsics import atomic_compare_exchange, prefetch, to_int64
from .jit import helper, parallel_kernel
from .ragged import Ragged
from .schedule import Schedule, claim_task, get_rows, get_span, split_by_cost, split_evenly
from .signatures import Matrix, MutableVector, Vector

_PREFETCH_DISTANCE = 16
_ROW_BITS = 0xFFFFFFFF
"""A slot has its row's index plus one in these bits, and the upper half of its hash above them."""


class HashedRows(NamedTuple):
    """Sorted rows with their hashes."""

    rows: Ragged
    hashes: Array

    @classmethod
    def from_rows(cls, rows: Ragged, salts: Array | None = None) -> HashedRows:
        """Hash each row. Equal rows with different `salts` get different hashes."""
        hashes = allocate(rows.row_count, np.int64)
        salts = np.empty(0, np.int64) if salts is None else salts
        _hash_rows(split_by_cost(rows.offsets, 1.5), rows, salts, hashes)
        return cls(rows, hashes)

    def view_rows(self, rows: slice) -> HashedRows:
        """View consecutive `rows`."""
        return HashedRows(self.rows.view_rows(rows), self.hashes[rows])


def build_table(known: HashedRows) -> Array:
    """Insert the `known` rows into new slots. Of equal rows, the first is kept."""
    slots = allocate(2 << known.rows.row_count.bit_length(), np.int64)
    slots.fill(0)
    removals = np.empty((0, 1), ITEM_DTYPE)
    _insert_rows(split_evenly(known.rows.row_count, 10), *known, removals, slots)
    return slots


def find_subsets(slots: Array, known: Ragged, sets: HashedRows, removals: Array | None) -> Array:
    """Return the `known` row that each removal makes of `sets`, or -1. None removes nothing."""
    found = allocate(sets.rows.row_count if removals is None else len(removals), np.int64)
    removals = np.empty((0, 1), ITEM_DTYPE) if removals is None else removals
    _find_subsets(split_evenly(len(found), 25), slots, known, *sets, removals, found)
    return found


def copy_subsets(sets: Ragged, removals: Array) -> Ragged:
    """Write out the subsets that `removals` describe.

    >>> removals = np.array([[0, 1], [0, 3]], ITEM_DTYPE)
    >>> copy_subsets(Ragged.from_lists([[1, 3, 5]]), removals).tolist()
    [[3, 5], [1, 5]]
    """
    offsets = compute_offsets(gather(sets.lengths, removals[:, 0]) - (removals.shape[1] - 1))
    out = allocate(offsets[-1], ITEM_DTYPE)
    _copy_subsets(split_evenly(len(removals), 20), sets, removals, offsets, out)
    return Ragged(offsets, out)


@helper
def hash_integer(value: int) -> int:
    """Spread a 64-bit integer over all bits, with the finalizer of SplitMix64."""
    word = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return to_int64(word ^ (word >> np.uint64(31)))


@helper
def _hash_item(item: int) -> int:
    """A cheaper hash, which suffices for the terms of a sum."""
    word = (np.uint64(item) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return to_int64((word ^ (word >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9))


@helper
def _get_home_slot(slots: Array, code: int) -> int:
    return (code ^ code >> 32) & len(slots) - 1


@helper
def _is_match(known: Ragged, row: int, sets: Ragged, removals: Array, subset: int) -> bool:
    """Return whether `known[row]` equals a subset. With no `removals`, that is `sets[subset]`."""
    indices = get_span(sets.offsets, to_int64(removals[subset, 0]) if len(removals) else subset)
    position, column = known.offsets[uintp(row)], 1
    if known.offsets[uintp(row + 1)] - position != len(indices) - (removals.shape[1] - 1):
        return False
    for index in indices:
        if (
            column < removals.shape[1]
            and sets.values[index] == removals[uintp(subset), uintp(column)]
        ):
            column += 1
        elif sets.values[index] == known.values[uintp(position)]:
            position += 1
        else:
            return False
    return True


@helper
def _probe(
    slots: Array, code: int, known: Ragged, sets: Ragged, removals: Array, subset: int
) -> tuple[int, int]:
    """Return the slot that holds a subset with the hash `code`, or a free one, and its entry."""
    slot = _get_home_slot(slots, code)
    while True:
        entry = slots[uintp(slot)]
        row, is_same_hash = (entry & _ROW_BITS) - 1, (entry ^ code) >> 32 == 0
        if not entry or (is_same_hash and _is_match(known, row, sets, removals, subset)):
            return slot, entry
        slot = (slot + 1) & len(slots) - 1


@parallel_kernel
def _hash_rows(
    schedule: Schedule, rows: Ragged, salts: Vector[np.int64], hashes: MutableVector[np.int64]
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for row in get_rows(schedule, thread):
                hashes[row] = _hash_row(rows, row) + (hash_integer(salts[row]) if len(salts) else 0)


@helper
def _hash_row(rows: Ragged, row: int) -> int:
    total, position = 0, rows.offsets[uintp(row)]
    while position < rows.offsets[uintp(row + 1)]:  # LLVM would vectorize a for loop, at a loss.
        total, position = total + _hash_item(rows.values[uintp(position)]), position + 1
    return total


@parallel_kernel
def _insert_rows(
    schedule: Schedule,
    rows: Ragged,
    hashes: Vector[np.int64],
    no_removals: Matrix[np.uint32],
    slots: MutableVector[np.int64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for row in get_rows(schedule, thread):
                upcoming = hashes[min(row + _PREFETCH_DISTANCE, len(hashes) - 1)]
                prefetch(slots, _get_home_slot(slots, upcoming))
                _insert_row(slots, hashes[row], rows, no_removals, row)


@helper
def _insert_row(slots: Array, code: int, rows: Ragged, no_removals: Array, row: int) -> None:
    new_entry = code & ~_ROW_BITS | row + 1
    while True:  # Probe again if another thread has changed the slot.
        slot, entry = _probe(slots, code, rows, rows, no_removals, row)
        if (
            0 < entry & _ROW_BITS <= row
            or atomic_compare_exchange(slots, slot, entry, new_entry) == entry
        ):
            return


@parallel_kernel
def _find_subsets(
    schedule: Schedule,
    slots: Vector[np.int64],
    known: Ragged,
    sets: Ragged,
    hashes: Vector[np.int64],
    removals: Matrix[np.uint32],
    found: MutableVector[np.int64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            _find_subset_range(
                slots, known, sets, hashes, removals, get_rows(schedule, thread), found
            )


@helper
def _find_subset_range(
    slots: Array,
    known: Ragged,
    sets: Ragged,
    hashes: Array,
    removals: Array,
    subsets: range,
    found: Array,
) -> None:
    for subset in subsets:  # `found` first holds the hashes, so that slots can be prefetched.
        code = hashes[to_int64(removals[subset, 0]) if len(removals) else subset]
        for column in range(1, removals.shape[1]):
            code -= _hash_item(removals[subset, column])
        found[subset] = code
    for subset in subsets:
        upcoming = found[uintp(min(subset + _PREFETCH_DISTANCE, subsets.stop - 1))]
        prefetch(slots, _get_home_slot(slots, upcoming))
        found[subset] = (
            _probe(slots, found[subset], known, sets, removals, subset)[1] & _ROW_BITS
        ) - 1


@parallel_kernel
def _copy_subsets(
    schedule: Schedule,
    sets: Ragged,
    removals: Matrix[np.uint32],
    offsets: Vector[np.int64],
    out: MutableVector[np.uint32],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for subset in get_rows(schedule, thread):
                _copy_subset(sets, removals[subset], out, offsets[subset])


@helper
def _copy_subset(sets: Ragged, removal: Array, out: Array, position: int) -> None:
    column = 1
    for index in get_span(sets.offsets, to_int64(removal[0])):
        if column < len(removal) and sets.values[index] == removal[uintp(column)]:
            column += 1
        else:
            out[uintp(position)] = sets.values[index]
            position += 1
