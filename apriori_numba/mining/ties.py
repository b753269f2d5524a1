"""Choosing among itemsets of the same count: the shorter, and then the first by label."""

import numpy as np

from ..kernels.arrays import ITEM_DTYPE, append_column, compute_offsets
from ..kernels.ragged import Ragged, Ranges, concatenate_rows
from ..kernels.sorting import sort_rows
from ..lattice.itemsets import CountedItemsets
from ..typing import Array


def select_top(itemsets: CountedItemsets, k: int) -> CountedItemsets:
    """Keep the `k` best of `itemsets`, which are sorted by length."""
    sets, counts = itemsets
    if len(counts) <= k:
        return itemsets
    kth_count = np.partition(counts, -k)[-k]
    mask, tied = counts > kth_count, np.flatnonzero(counts == kth_count)
    lengths = sets.offsets[tied + 1] - sets.offsets[tied]
    length = lengths[k - np.count_nonzero(mask) - 1]
    mask[tied[lengths < length]] = True
    tied, remaining = tied[lengths == length], k - int(np.count_nonzero(mask))
    for column in range(length):  # A radix selection, in which `tied` has the undecided rows.
        items = sets.values[sets.offsets[tied] + column]
        last_item, remaining = find_cutoff(np.bincount(items), remaining)
        mask[tied[items < last_item]] = True
        tied = tied[items == last_item]
    mask[tied] = True
    return itemsets.filter(mask)


def find_cutoff(sizes: Array, total: int) -> tuple[int, int]:
    """Return the index at which the running sum of `sizes` reaches `total`, and its share of that.

    >>> find_cutoff(np.array([2, 0, 5, 1]), 4)
    (2, 2)
    """
    index = int(sizes.cumsum().searchsorted(total))
    return index, total - int(sizes[:index].sum())


def list_first_combinations(required: Ragged, optional: Ragged, length: int, limit: int) -> Array:
    """List the first `limit` itemsets of a `length`, without enumerating the others.

    Row r stands for `required[r]` with any subset of `optional[r]`, and must reach `length`. The
    itemsets grow item by item. A prefix is *undecided* while only some of its itemsets are among
    the first:

        required   optional   first items, with their itemsets   the first 4 of length 3
        d          a b c      a: 2, b: 1                         a b d, a c d
        a e        f g        a: 2                               a e f, a e g
    """
    rows = np.arange(required.row_count)
    tagged = [
        Ranges(*part.ranges[:2], 2 * part.values + tag)  # The lowest bit survives the sort.
        for tag, part in enumerate((required, optional))
    ]
    offsets, values = sort_rows(concatenate_rows(tagged[0], rows, tagged[1], rows))
    row_items, is_optional = values // 2, values % 2 == 1
    optional_before = compute_offsets(is_optional)
    required_positions = np.append(np.flatnonzero(~is_optional), len(values))

    starts, stops, pick_counts = offsets[:-1], offsets[1:], length - required.lengths
    binomials = _tabulate_binomials(int(optional.lengths.max()), int(pick_counts.max()))
    prefixes, is_undecided = np.empty((len(rows), 0), ITEM_DTYPE), np.ones(len(rows), bool)
    for missing_count in range(length, 0, -1):
        next_required = required_positions[starts - optional_before[starts]]
        parents, positions = _expand_ranges(
            np.where(pick_counts > 0, starts, next_required),
            np.minimum(next_required, stops - missing_count) + 1,
        )
        items, starts, stops = row_items[positions], positions + 1, stops[parents]
        pick_counts = pick_counts[parents] - is_optional[positions]
        is_undecided = is_undecided[parents]
        sizes = binomials[pick_counts, optional_before[stops] - optional_before[starts]]
        last_item, limit = find_cutoff(np.bincount(items, sizes * is_undecided), limit)
        kept = np.flatnonzero(~is_undecided | (items <= last_item))
        prefixes = append_column(prefixes, parents[kept].astype(ITEM_DTYPE), items[kept])
        starts, stops, pick_counts = starts[kept], stops[kept], pick_counts[kept]
        is_undecided = (is_undecided & (items == last_item))[kept]
    return prefixes


def _expand_ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """List the integers of each range. Returns the index of each one's range, and the integers."""
    sizes = stops - starts
    indices = np.repeat(np.arange(len(sizes)), sizes)
    return indices, np.arange(len(indices)) + (starts - compute_offsets(sizes)[:-1])[indices]


def _tabulate_binomials(max_size: int, max_pick_count: int) -> Array:
    """Tabulate C(m, j) at [j, m], exactly up to 2**53."""
    table = np.zeros((max_pick_count + 1, max_size + 1))
    table[0] = 1
    for j in range(1, max_pick_count + 1):
        table[j, 1:] = table[j - 1, :-1].cumsum().clip(max=2**53)
    return table
