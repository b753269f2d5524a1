"""Projecting on the first items of candidates that did not come from the counter's own levels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..checks import UNLIMITED
from ..kernels.arrays import ITEM_DTYPE
from ..kernels.ragged import Ragged
from ..kernels.support import CountRequest
from ..lattice.level import Level, Prefixes
from ..typing import Array
from .base import SupportCounter, Workload


class ProjectionPlan(NamedTuple):
    """The candidates that will be counted, by their first item."""

    followers: Ragged
    """For each item, the other items of the candidates that start with it."""
    candidate_counts: Array
    min_member_count: int
    """Every candidate has at least this many followers."""

    @classmethod
    def from_request(cls, request: CountRequest, item_count: int) -> ProjectionPlan:
        """Plan for just the candidates of `request`."""
        sizes = np.bincount(request.first_items, np.diff(request.offsets) + 1, item_count)
        return cls(list_followers(request, item_count), sizes, 1)


def project_first_items(
    counter: SupportCounter, plan: ProjectionPlan, item_counts: Array
) -> tuple[Array, SupportCounter]:
    """Offer `counter` a projection on each item. Returns their IDs, and their counter."""
    items = np.arange(len(item_counts), dtype=ITEM_DTYPE)
    prefixes = replace(Prefixes.from_matrix(items[:, None]), counts=item_counts)
    level = Level.from_members(
        prefixes, plan.followers, np.ones(len(plan.followers.values), np.int64)
    )
    workload = Workload(1, UNLIMITED, plan.min_member_count, candidate_counts=plan.candidate_counts)
    level, counter = counter.project(level, workload)
    return level.prefixes.projection_ids, counter


def list_followers(request: CountRequest, item_count: int) -> Ragged:
    """List, for each item, the other items of the candidates that start with it, in order."""
    parents, first_items = request.parents, request.first_items.astype(np.int64)
    is_later = np.ones(len(parents.values), bool)
    is_later[parents.offsets[:-1]] = False
    lists = parents.filter_values(is_later), request.extensions.take_rows(None, request.offsets)
    keys = np.concatenate(
        [np.repeat(first_items * item_count, rows.lengths) + rows.values for rows in lists]
    )
    if item_count**2 <= 16 * len(keys):
        is_used = np.zeros(item_count**2, bool)
        is_used[keys] = True
        keys = np.flatnonzero(is_used)
    else:
        keys.sort()
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
    offsets = keys.searchsorted(np.arange(item_count + 1) * item_count)
    return Ragged(offsets, (keys % item_count).astype(ITEM_DTYPE))
