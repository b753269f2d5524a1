"""The vertical layout: counting by AND and popcount, on bit matrices that shrink with the search.

The counter starts with one matrix, the projection on the empty prefix. At each level, `project`
gives a class its own smaller matrix if the candidates below it are expected to repay that.
"""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np

from ..config import get_config
from ..data.database import TransactionDatabase
from ..kernels import closure, projection, support
from ..kernels.arrays import ITEM_DTYPE, compute_offsets, gather, mask_used
from ..kernels.buffer import Extensions, OutputBuffer
from ..kernels.matrices import Projections, pad_widths
from ..kernels.packing import pack_rows
from ..kernels.ragged import Ragged, Ranges, concatenate_rows
from ..kernels.schedule import choose_task_count, split_by_cost, split_evenly
from ..lattice.candidates import Candidates
from ..lattice.level import Level
from ..typing import Array
from . import cost_model
from .base import ScanStats, Selection, SupportCounter, Workload, get_ranks

_MIN_PLANNED_WIDTH = 64
"""On narrower rows, listing a candidate's items for a plan costs more than counting it."""
_SAMPLE_WORDS = 64
_WIDTH_SAMPLE = np.linspace(0, 1, 64, endpoint=False)


@dataclass
class BitsetCounter(SupportCounter):
    """Counts each candidate on the projection that its class names."""

    projections: Projections
    prefix_counts: Array
    """The support count of each projection's prefix."""
    merges_duplicates: bool
    scans: ScanStats
    is_in_rank_order: bool = True
    """Whether each matrix's rows are in the order of its class's members."""

    @classmethod
    def from_database(
        cls, database: TransactionDatabase, item_ids: Array, *, merge: bool
    ) -> BitsetCounter:
        """Pack the items `item_ids` of `database`, or use its own bit matrix in place."""
        ranks, item_count = get_ranks(item_ids, database.item_count), len(item_ids)
        if (matrix := database.bit_matrix) is None:
            matrix = pack_rows(database.rows, ranks, item_count, database.weights)
            members = np.arange(item_count, dtype=ITEM_DTYPE)
        else:
            members = ranks.clip(max=item_count)
        stride = np.array([matrix.shape[1]])
        word_count = np.array([-(-database.row_count // 64)])
        width = stride if len(database.weights) else pad_widths(word_count)
        zero, offsets = np.zeros(1, np.int64), np.array([0, len(members)])
        root = Projections(matrix.ravel(), zero, stride, width, zero, offsets, members, item_count)
        total = zero + database.transaction_count
        return cls(root, total, merge, ScanStats(), database.bit_matrix is None)

    @cached_property
    def _max_width(self) -> int:
        return int(self.projections.widths.max())

    @cached_property
    def _word_counts(self) -> Array:
        return (self.projections.members.lengths + 1) * self.projections.widths

    @cached_property
    def _is_root(self) -> bool:
        return len(self.projections.depths) == 1 and self.projections.depths[0] == 0

    def count(self, request: support.CountRequest) -> Array:
        projections, widths = self.projections, self.projections.widths
        row_costs = cost_model.estimate_candidate_cost(widths)[request.projection_ids]
        costs = compute_offsets((row_costs * (np.diff(request.offsets) + 1)).astype(np.int64))
        # Threads that share one long matrix take different tiles, so that each is loaded once.
        tile_count = widths[0] // support.TILE_WORDS if len(widths) == 1 else 1
        lane_count = int(max(min(choose_task_count(costs[-1]), tile_count), 1))
        bounds = split_by_cost(costs, 1 / lane_count, 8 / lane_count).bounds
        counts, words, is_read = support.count_candidates(projections, request, bounds, lane_count)
        row_counts = Ragged(projections.member_offsets, is_read).sum_by_row(is_read)
        self.scans.record(self._is_root, words, 8 * (row_counts + (row_counts > 0)) @ widths)
        return counts

    def find_extensions(self, candidates: Candidates, selection: Selection) -> Extensions:
        if (width := self._estimate_width(candidates)) > 2 * support.TILE_WORDS:
            return super().find_extensions(candidates, selection)  # That counts tile by tile.
        schedule, buffer = OutputBuffer.allocate_with_schedule(
            candidates.offsets,
            cost_model.estimate_candidate_cost(width) + 2,
            candidates.offsets,
            *selection,
        )
        filter_weight = {None: 1.0, True: 0.0, False: np.inf}[get_config().always_filter]
        words, is_read = support.find_extensions(
            schedule,
            self.projections,
            candidates.level.view_parents(candidates.rows),
            candidates.extensions,
            buffer,
            filter_weight if self.is_in_rank_order else np.inf,
        )
        self.scans.record(self._is_root and words > 0, words, 8 * (self._word_counts @ is_read))
        return buffer.get_extensions(schedule.completed_row_count)

    def find_covers(self, level: Level, excluded: Ragged) -> Array:
        """Find what covers each row of `level`, whose classes are sorted. See `kernels.closure`."""
        row_cost = cost_model.CANDIDATE_NS * (4 + len(excluded.values) / excluded.row_count)
        schedule = split_evenly(len(level), row_cost)
        covers, words = closure.find_covers(
            schedule, self.projections, level.view_parents(), excluded
        )
        self.scans.record(0, words, 0)
        return covers

    def count_unions(self, level: Level, excluded: Ranges, min_count: int) -> tuple[Array, Array]:
        """Count each prefix with all its members. A count below `min_count` is not exact.

        Also returns a mask of the unions that stay frequent with an item of `excluded`.
        """
        row_cost = cost_model.estimate_candidate_cost(float(self.projections.widths.mean()))
        schedule, rows = split_evenly(len(level.prefixes), 8 * row_cost), level.view_parents()
        counts, can_grow, words = closure.count_unions(
            schedule,
            self.projections,
            rows,
            level.offsets,
            level.prefixes.counts,
            excluded,
            min_count,
        )
        self.scans.record(0, words, 0)
        return counts, can_grow

    def estimate_cost(self, candidates: Candidates) -> float:
        return len(candidates) * cost_model.estimate_candidate_cost(
            self._estimate_width(candidates)
        )

    def is_expensive(self, request: support.CountRequest) -> bool:
        """Return whether projections for `request` alone are worth an estimate."""
        if (always_project := get_config().always_project) is not None:
            return always_project
        width = int(self.projections.widths[0])
        cost = cost_model.WORD_NS * request.candidate_count * width
        return width >= _MIN_PLANNED_WIDTH and cost >= 10 * cost_model.LAUNCH_NS

    def estimate_pass_cost(self) -> float:
        size = 8 * int(self.projections.widths[0]) * (self.projections.item_count + 1)
        return cost_model.STREAM_NS * size * (self._is_root and size > get_config().cache_bytes)

    def _estimate_width(self, candidates: Candidates) -> float:
        """Return the mean width of the matrices of evenly spaced candidates."""
        widths, level = self.projections.widths, candidates.level
        max_cost = len(candidates) * cost_model.estimate_candidate_cost(float(self._max_width))
        if len(widths) == 1 or max_cost <= get_config().min_task_ns:
            return float(self._max_width)
        indices = (_WIDTH_SAMPLE * len(candidates)).astype(np.int64)
        rows = candidates.offsets.searchsorted(indices, "right") + (candidates.first_row - 1)
        return widths[level.prefixes.projection_ids[level.class_ids[rows]]].sum() / len(rows)

    def project(self, level: Level, workload: Workload) -> tuple[Level, BitsetCounter]:
        if (sizes := self._choose_classes(level, workload)) is None:
            return level, self
        prefixes, parents, class_ids = level.prefixes, self.projections, sizes.class_ids
        is_kept = level.members.lengths >= workload.min_member_count
        is_kept[class_ids] = False
        is_used = mask_used(prefixes.projection_ids.compress(is_kept), len(parents.starts))
        kept_ids = np.flatnonzero(is_used)

        excluded = prefixes.excluded or Ragged.make_empty(len(prefixes))
        request = projection.ProjectionRequest(
            prefixes.projection_ids[class_ids],
            prefixes.items.take(class_ids, axis=0).ravel(),
            level.length - 1,
            *concatenate_rows(excluded.ranges, class_ids, level.members.ranges, class_ids),
            (sizes.row_counts - sizes.member_counts) * (not workload.counts_excluded),
            workload.min_member_count,
            cost_model.MIN_MERGED_COLUMNS * (not get_config().always_project)
            if self.merges_duplicates
            else 2**62,
        )
        costs = cost_model.PROJECTION_NS + cost_model.COLUMN_NS * sizes.column_counts
        bounds = _bound_sizes(level, sizes)
        children = projection.project(parents, kept_ids, request, *bounds, costs)
        words = (sizes.row_counts + 1) @ sizes.widths
        scanned = parents.sizes @ mask_used(request.parent_ids, len(parents.starts))
        self.scans.record(0, words, 8 * scanned)

        new_ids = gather((is_used.cumsum() - is_used).astype(ITEM_DTYPE), prefixes.projection_ids)
        new_ids[class_ids] = np.arange(len(kept_ids), len(children.starts))
        prefix_counts = np.append(self.prefix_counts[kept_ids], prefixes.counts[class_ids])
        # A matrix that is kept is not that of a class of this level, or has no order to lose.
        is_in_order = self.is_in_rank_order or level.length > 1 or not len(kept_ids)
        counter = BitsetCounter(
            children, prefix_counts, self.merges_duplicates, self.scans, is_in_order
        )
        return level.replace_prefixes(projection_ids=new_ids), counter

    def _choose_classes(self, level: Level, workload: Workload) -> cost_model.ClassSizes | None:
        """Choose the classes to project: those that repay it, as far as they fit in memory."""
        config, prefixes = get_config(), level.prefixes
        if config.always_project is False or not (
            config.always_project
            or cost_model.is_projection_plausible(level, self._max_width, workload)
        ):
            return None
        if not len(class_ids := cost_model.list_projectable_classes(level, workload)):
            return None
        parent_ids, counts = prefixes.projection_ids[class_ids], prefixes.counts[class_ids]
        member_counts = level.offsets[class_ids + 1] - level.offsets[class_ids]
        row_counts = member_counts
        if prefixes.excluded is not None:
            row_counts = member_counts + prefixes.excluded.lengths[class_ids]
        widths = self.projections.widths[parent_ids]
        columns = np.minimum(64 * widths * (counts / self.prefix_counts[parent_ids]), counts)
        sizes = cost_model.ClassSizes(class_ids, member_counts, row_counts, widths, columns)
        if not config.always_project:
            candidate_counts = cost_model.estimate_candidates(level, sizes, workload)
            share = cost_model.MERGED_SHARE if self.merges_duplicates else 1.0
            if level.length == 1 and self.merges_duplicates:
                share = 0.0  # The sample is only drawn if the best case would repay it.
                if (
                    cost_model.estimate_savings(sizes, candidate_counts, 0.0)
                    > 2 * cost_model.PROJECT_LAUNCH_NS
                ):
                    share = self._estimate_distinct_share(level)
            savings = cost_model.estimate_savings(sizes, candidate_counts, share)
            copying = cost_model.COPY_NS * self.projections.sizes.sum()
            if savings.clip(0).sum() <= cost_model.PROJECT_LAUNCH_NS + copying:
                return None
            sizes = sizes.take(np.flatnonzero(savings > 0))
        fits = 8 * _bound_sizes(level, sizes)[1].cumsum() <= config.matrix_bytes
        return sizes.take(np.flatnonzero(fits)) if fits[0] else None

    def _estimate_distinct_share(self, level: Level) -> float:
        """Estimate the share of distinct columns from those that are unique in a sample."""
        root, random = self.projections, np.random.default_rng(0)
        if (width := int(root.widths[0])) <= _SAMPLE_WORDS:
            return cost_model.MERGED_SHARE
        rows = np.flatnonzero(np.isin(root.member_items, level.items))[-256:] + 1
        words = random.choice(width, _SAMPLE_WORDS, replace=False)
        sample = root.words[(root.starts[0] + rows * root.strides[0])[:, None] + words]
        hashes = np.einsum(
            "r,rc", random.random(len(rows)), np.unpackbits(sample.view(np.uint8), 1)
        )
        unique_share = np.count_nonzero(np.unique_counts(hashes).counts == 1) / len(hashes)
        return unique_share ** sqrt(width / _SAMPLE_WORDS)


def _bound_sizes(level: Level, sizes: cost_model.ClassSizes) -> tuple[Array, Array]:
    """Bound the columns that contain each class's prefix, and the words of its projection."""
    counts = level.prefixes.counts[sizes.class_ids]
    columns = np.minimum(counts, 64 * sizes.widths)
    digit_counts = np.frexp(counts)[1]
    return columns, (sizes.row_counts + 1) * pad_widths(columns // 64 + digit_counts) + 8
