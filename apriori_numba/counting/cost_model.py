"""What counting costs, in nanoseconds on one core, and the two choices that follow from it.

The first is how the whole database is stored, and the second which prefixes get a projection.
Only the ratios of the constants matter.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..config import get_config
from ..data.database import TransactionDatabase
from ..kernels.intrinsics import BLOCK_BITS
from ..lattice.level import Level
from ..typing import Array
from .base import Workload

CANDIDATE_NS = 3
"""Look up a candidate's row, and write its count."""
WORD_NS = 0.3
"""AND and popcount one word of a candidate."""
PACK_NS = 0.7
"""Set one bit of the whole matrix."""
SUFFIX_NS = 15
"""Sort an item within its transaction, index its suffix, and visit that."""
SUFFIX_ITEM_NS = 1.2
"""Visit one item of a suffix."""
PROJECTION_NS = 400
"""Set one projection up."""
COLUMN_NS = 4
"""Extract a column's signature, merge it, and write it to a projection."""
TRANSPOSE_NS = 1
"""Transpose one word of a member's row."""
COPY_NS = 1
"""Copy one word of a projection that stays in use."""
LAUNCH_NS = 200_000
"""Prepare and call the kernels that build an index, however little data they get."""
PROJECT_LAUNCH_NS = 1_000_000
"""Choose the classes of a level, and prepare and call the kernel that projects them."""
STREAM_NS = 0.1
"""Load one byte of a matrix from memory rather than from the cache."""
ROUND_NS = 30_000_000
"""Start a round on Dask, and wait for its end."""
TASK_NS = 2_000_000
"""Schedule one partition's task on Dask."""
SEND_NS = 10
"""Send one candidate to a partition, and add up its count."""

MIN_MERGED_COLUMNS = BLOCK_BITS
"""Fewer columns are not merged: each binary digit of the weights would take a word."""
MERGED_SHARE = 0.5
"""The assumed share of a projection's columns that are distinct."""
_PROJECTION_FACTOR = 3
"""The vertical layout's first projections read each pair's rows again, which this allows for."""
_ROOT_DISCOUNT = 0.25
"""The whole database is merged on one core, and only for what later projections cannot save."""
_MIN_MEMBERS = 7
"""A class with fewer has too few candidates below it to repay a projection."""
_MAX_MEMBERS, _MAX_DEPTH, _DEPTH_STEPS = 1023, 5, 4
"""The extent and the resolution of the table of estimates."""
_MAX_GROWTH = 8
"""A level with little work is projected only if this many times that work would repay it."""


def estimate_candidate_cost[T: (float, Array)](width: T) -> T:
    """Estimate counting one candidate on rows of `width` words."""
    return CANDIDATE_NS + WORD_NS * width


def count_entries(database: TransactionDatabase, item_ids: Array) -> float:
    """Estimate the occurrences of `item_ids` in the rows of `database`, whatever their weights."""
    share = database.row_count / max(database.transaction_count, 1)
    return float(database.item_counts[item_ids].sum(dtype=float)) * share


def compare_layouts(
    database: TransactionDatabase, item_ids: Array, candidate_count: float
) -> float:
    """Return the cost of counting on the vertical layout, as a multiple of the horizontal one's."""
    entries, row_count = count_entries(database, item_ids), database.row_count
    words = len(item_ids) * row_count / 64
    if 8 * words > max(get_config().matrix_bytes, 12 * entries):
        return np.inf
    packing = PACK_NS * entries + words if database.bit_matrix is None else 0
    vertical = packing + _PROJECTION_FACTOR * candidate_count * estimate_candidate_cost(
        row_count / 64
    )
    walking = SUFFIX_NS * entries + SUFFIX_ITEM_NS * entries**2 / max(2 * row_count, 1)
    return vertical / (LAUNCH_NS + walking)


class ClassSizes(NamedTuple):
    """Some classes of a level, and the size of the matrix that each is counted on so far."""

    class_ids: Array
    member_counts: Array
    row_counts: Array
    """The members, and the excluded items."""
    widths: Array
    column_counts: Array
    """An estimate of the columns that contain the prefix."""

    def take(self, indices: Array) -> ClassSizes:
        """Select the classes at these `indices`."""
        return ClassSizes(*(values[indices] for values in self))


def is_projection_plausible(level: Level, width: int, workload: Workload) -> bool:
    """Return False if the next levels are too cheap, on rows of `width` words, to estimate more."""
    if workload.candidate_counts is not None or width <= 2:
        return width > 2
    min_candidates = PROJECT_LAUNCH_NS / (_MAX_GROWTH * WORD_NS * width)
    if len(level) > min_candidates or len(level) ** 2 < 2 * min_candidates:
        return len(level) > min_candidates
    member_counts = level.members.lengths
    return bool(member_counts @ member_counts > 2 * min_candidates)


@cache
def _tabulate_candidates() -> Array:
    """Tabulate the sets of 2 to j + 1 of m members, interpolated between whole values of j."""
    members, depths = np.arange(_MAX_MEMBERS + 1)[:, None], np.arange(_MAX_DEPTH * _DEPTH_STEPS + 1)
    total, combinations = np.zeros((len(members), len(depths))), members * 1.0
    for depth in range(1, _MAX_DEPTH + 1):
        combinations = combinations * (members - depth) / (depth + 1)
        total += combinations * (depths / _DEPTH_STEPS - depth + 1).clip(0, 1)
    return total


def list_projectable_classes(level: Level, workload: Workload) -> Array:
    """Return the classes for which a projection is worth an estimate."""
    is_forced = get_config().always_project or workload.candidate_counts is not None
    min_members = workload.min_member_count if is_forced else _MIN_MEMBERS
    return np.flatnonzero(level.members.lengths >= min_members)


def estimate_candidates(level: Level, sizes: ClassSizes, workload: Workload) -> Array:
    """Estimate the candidates below each class, as if its members were independent and alike.

    If a member is in the share p of the prefix's transactions, j members are frequent while
    p ** j is at least the threshold's share, and then any j + 1 members are a candidate.
    """
    if workload.candidate_counts is not None:
        return workload.candidate_counts[sizes.class_ids]
    members, prefix_counts = sizes.member_counts, level.prefixes.counts[sizes.class_ids]
    shares = level.counts[level.offsets[sizes.class_ids] + members // 2] / (prefix_counts + 0.5)
    max_depth = min(workload.max_length - level.length, _MAX_DEPTH if level.length > 1 else 2)
    depths = np.log(workload.min_count / prefix_counts) / np.log(shares)
    columns = (_DEPTH_STEPS * np.minimum(np.maximum(depths, 1), max_depth)).astype(np.int64)
    total = (
        _tabulate_candidates()[np.minimum(members, _MAX_MEMBERS), columns] * workload.visited_share
    )
    if level.length == 1:
        total *= _ROOT_DISCOUNT
    if level.prefixes.excluded is not None:  # Each frequent itemset is also counted with those.
        total = total * (1 + sizes.row_counts / members)
    return total


def estimate_savings(sizes: ClassSizes, candidate_counts: Array, distinct_share: float) -> Array:
    """Estimate what a projection of each class would save, less what it would cost."""
    columns, rows = sizes.column_counts, sizes.row_counts
    merged = np.minimum(columns * distinct_share, np.exp2(np.minimum(sizes.member_counts, 40) + 1))
    is_merged = (columns >= MIN_MERGED_COLUMNS) & (distinct_share < 1)
    widths = np.where(is_merged, merged / 64 + 4, columns / 64 + 1)
    cost = PROJECTION_NS + TRANSPOSE_NS * (rows + 16) * (sizes.widths + widths)
    cost += COLUMN_NS * columns * (1 + rows // 64 / 2)
    return WORD_NS * candidate_counts * (sizes.widths - widths) - cost
