"""The two drivers, breadth-first and depth-first, and the parts that they are given.

Both repeat one step, `extend_level`: project, join, prune, count, and collect what is frequent.
A `Collector` decides what is kept and joined, a `SupportCounter` reads the data, and a `CountStep`
stands between them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import ClassVar, Protocol

import numpy as np

from ..config import get_config
from ..counting.base import Selection, SupportCounter, Workload, sort_by_count
from ..counting.factory import make_counter
from ..data.database import Database
from ..kernels.arrays import append_column
from ..kernels.buffer import Extensions
from ..kernels.ragged import Ragged, Ranges
from ..lattice.ancestors import AncestorTable
from ..lattice.candidates import Candidates, prune
from ..lattice.itemset_index import ItemsetIndex
from ..lattice.level import Level
from ..typing import Array
from ..views.progress import Progress
from .limits import ResultLimit
from .options import MiningOptions
from .stats import LengthStats, MiningStats

_BREADTH_FIRST_BATCHES, _DEPTH_FIRST_BATCHES = 32, 2
"""The batches that are counted at a time. A breadth-first search keeps whole levels anyway."""
_PRUNE_LAUNCH_LOOKUPS = 30_000
"""The fixed cost of a prune, in lookups."""


@dataclass(frozen=True)
class Search:
    """The inputs of one search, and where it reports. Its items are positions in `item_ids`."""

    database: Database
    options: MiningOptions
    item_ids: Array
    """The frequent items, by rising count."""
    ancestors: AncestorTable | None
    stats: MiningStats
    limit: ResultLimit
    progress: Progress

    @classmethod
    def from_options(cls, database: Database, options: MiningOptions, progress: Progress) -> Search:
        """Find the frequent items: the first pass of Apriori, which the database has made."""
        counts, stats = database.item_counts, MiningStats()
        item_ids = sort_by_count(np.flatnonzero(counts >= options.min_count), counts)
        stats[1].candidates = stats[1].counted = len(counts)
        ancestors = options.ancestors and options.ancestors.select_items(item_ids)
        return cls(database, options, item_ids, ancestors, stats, ResultLimit(options), progress)

    @contextmanager
    def measure(self, length: int, counter: SupportCounter | None = None) -> Iterator[LengthStats]:
        """Add a block's time, and what `counter` reads in it, to the stats of `length`."""
        stats, start_time = self.stats[length], perf_counter()
        yield stats
        stats.seconds += perf_counter() - start_time
        if counter is not None:
            stats.add_scans(counter.scans.pop())


class Collector(ABC):
    """Picks the results from the levels as they come, and decides what is joined."""

    is_breadth_first = True
    """Whether each level is finished before the next begins. Only then is a prune possible."""

    def __init__(self, search: Search) -> None:
        self.search = search

    @abstractmethod
    def collect(self, level: Level) -> Level:
        """Take a part of a level. Returns it without the rows that have no useful superset."""

    @abstractmethod
    def join(self, level: Level, counter: SupportCounter) -> Iterator[Candidates]:
        """Yield the candidates of what `collect` returned, which `counter` will count."""

    def make_counter(self, item_ids: Array) -> SupportCounter:
        """Make the counter of the whole database."""
        merge = self.search.options.merge_duplicates
        return make_counter(self.search.database, item_ids, merge=merge)

    def make_level(self, batch: Candidates, found: Extensions, counter: SupportCounter) -> Level:
        """Make a part of the next level from what `counter` has `found` among `batch`."""
        return batch.to_level(found)

    def get_min_count(self, length: int) -> int:
        """Return the count that an itemset of this `length` needs by now."""
        return self.search.options.min_count

    def get_result_count(self) -> int:
        """Return the number of results so far, for the progress bar."""
        return self.search.limit.total

    def get_workload(self, level: Level) -> Workload | None:
        """Describe what will be counted below `level`. Returns None if it is not joined."""
        if level.length >= (max_length := self.search.limit.max_length):
            return None
        return Workload(self.get_min_count(level.length + 1), max_length)

    def mask_perfect_items(self, shortcuts: bool) -> Array:
        """Return a mask of the items that may be perfect extensions: those in no taxonomy."""
        item_count, ancestors = len(self.search.item_ids), self.search.ancestors
        if shortcuts and ancestors:
            return ~ancestors.mask_related(np.arange(item_count))
        return np.full(item_count, shortcuts)


class CountStep:
    """Counts every candidate in its own pass. `lookahead.py` has the alternative."""

    def __init__(self, collector: Collector, *, shortcuts: bool) -> None:
        self.collector, self.search, self.shortcuts = collector, collector.search, shortcuts
        self.may_be_perfect = collector.mask_perfect_items(shortcuts)

    def find_extensions(
        self, candidates: Candidates, counter: SupportCounter, selection: Selection
    ) -> Extensions:
        """Select the frequent candidates of the first parents, as `counter` does."""
        found = counter.find_extensions(candidates, selection)
        self.search.stats[candidates.length].counted += int(candidates.offsets[found.parent_count])
        return found

    def should_project(self, level: Level) -> bool:
        """Return whether a breadth-first search may reduce the data for the join of `level`."""
        return True

    def should_prune(
        self, candidates: Candidates, counter: SupportCounter, margin: int = 1
    ) -> bool:
        """With shortcuts, prune only if counting costs `margin` times far more than the lookups."""
        if candidates.length <= 2 or not len(candidates):
            return False
        lookups = 3 * (len(candidates) * candidates.length + len(candidates.level))
        cost = margin * get_config().lookup_ns * (lookups + _PRUNE_LAUNCH_LOOKUPS)
        return not self.shortcuts or counter.estimate_cost(candidates) > cost


class Method(Protocol):
    """A strategy for counting the candidates."""

    supports_constraints: ClassVar[bool]
    """Whether it counts just what a collector asks for, and so serves every option of `mine`."""
    supports_dask: ClassVar[bool]

    def run(self, collector: Collector) -> None:
        """Pass every frequent itemset that `collector` asks for to it."""


def run_search(step: CountStep, counter: SupportCounter | None = None) -> None:
    """Search from the single items on, by default with the collector's own counter."""
    collector, search = step.collector, step.search
    level, item_count = collect_items(step)
    if counter is None:
        with search.measure(2):
            counter = collector.make_counter(search.item_ids[:item_count])
    driver = search_breadth_first if collector.is_breadth_first else search_depth_first
    driver(level, counter, step)
    search.limit.check(search.limit.max_length)


def collect_items(step: CountStep) -> tuple[Level, int]:
    """Collect the first level. Also returns the number of items that are not perfect."""
    search, total = step.search, step.search.database.transaction_count
    search.limit.completed_length = 0 if step.collector.is_breadth_first else None
    with search.measure(1):
        counts = search.database.item_counts[search.item_ids]
        item_count = len(counts)
        if step.may_be_perfect.all():
            item_count = int(counts.searchsorted(total))  # Items in every transaction rank last.
        perfect = Ragged.from_lists([range(item_count, len(counts))])
        level = Level.from_item_counts(counts[:item_count], total).replace_prefixes(perfect=perfect)
        return collect_level(level, step.collector), item_count


def search_breadth_first(level: Level, counter: SupportCounter, step: CountStep) -> None:
    """Finish each level before the next: Apriori, figure 1 of Agrawal and Srikant (1994)."""
    limit, max_size = step.search.limit, _BREADTH_FIRST_BATCHES * get_config().batch_size
    while True:
        limit.completed_length, parts = level.length, []
        for part, part_counter in extend_level(level, counter, step, max_size):
            parts.append(part)
            next_counter = part_counter
            if limit.max_length < min(part.length, step.search.options.max_length):
                return
        if not parts:
            return
        level, counter = Level.concat(parts), next_counter


def search_depth_first(level: Level, counter: SupportCounter, step: CountStep) -> None:
    """Finish all supersets of one batch before the next, which bounds what is held at a time."""
    max_size = _DEPTH_FIRST_BATCHES * get_config().batch_size

    def extend_parts(
        level: Level, counter: SupportCounter
    ) -> Iterator[tuple[Level, SupportCounter]]:
        for part in counter.split_classes(level):
            yield from extend_level(part, counter, step, max_size)

    stack = [extend_parts(level, counter)]
    while stack:
        if (child := next(stack[-1], None)) is None:
            stack.pop()
        else:
            stack.append(extend_parts(*child))


def extend_level(
    level: Level, counter: SupportCounter, step: CountStep, max_size: int
) -> Iterator[tuple[Level, SupportCounter]]:
    """Yield the next level in parts of about `max_size` rows, each with its counter."""
    collector, search, length = step.collector, step.search, level.length + 1
    with search.measure(length, counter):
        if (workload := collector.get_workload(level)) is None:
            return
        if not collector.is_breadth_first or step.should_project(level):
            level, counter = counter.project(level, workload)
        joined = collector.join(level, counter)
    while True:
        with search.measure(length, counter):
            candidates = next(joined, None)
        if candidates is None:
            return
        prunes = collector.is_breadth_first and step.should_prune(candidates, counter)
        for batch in _prune_batches(candidates, search) if prunes else [candidates]:
            for part in _count_candidates(batch, counter, step, max_size):
                yield part, counter


def _prune_batches(candidates: Candidates, search: Search) -> Iterator[Candidates]:
    with search.measure(candidates.length):
        index = index_itemsets(candidates.level)
    for batch in candidates.split(get_config().pass_size):
        with search.measure(candidates.length) as stats:
            kept = prune(batch, index)
            stats.candidates += len(batch) - len(kept)
            stats.pruned += len(batch) - len(kept)
        yield kept


def _count_candidates(
    candidates: Candidates, counter: SupportCounter, step: CountStep, max_size: int
) -> Iterator[Level]:
    collector, search, length = step.collector, step.search, candidates.length
    while candidates.parent_count:
        search.progress.update(collector.get_result_count(), f"length {length}")
        with search.measure(length, counter) as stats:
            selection = Selection(collector.get_min_count(length), step.may_be_perfect, max_size)
            found = step.find_extensions(candidates, counter, selection)
            stats.candidates += int(candidates.offsets[found.parent_count])
            batch = candidates.slice_parents(slice(0, found.parent_count))
            part = collector.make_level(batch, found, counter)
            candidates = candidates.slice_parents(
                slice(found.parent_count, candidates.parent_count)
            )
            del found
            part = collect_level(part, collector)
        stats.passes = max(stats.passes, int(stats.counted > 0))  # All projections make one pass.
        yield part


def collect_level(level: Level, collector: Collector) -> Level:
    """Pass frequent itemsets to `collector`, and return those that may be joined."""
    search, prefixes = collector.search, level.prefixes
    level = search.ancestors.filter_unrelated(level) if search.ancestors else level
    search.stats[level.length].frequent += len(level) + prefixes.count_own_perfect()
    level = collector.collect(level)
    found = min(collector.get_result_count(), search.options.max_results)
    search.progress.update(found, f"length {level.length}")
    return level


def index_itemsets(level: Level) -> ItemsetIndex:
    """Index the rows of `level`, and each prefix with each of its own perfect extensions."""
    prefixes, (offsets, items) = level.prefixes, level.prefixes.perfect
    own = Ranges(offsets[:-1] + prefixes.inherited_counts, offsets[1:], items).take_rows()
    extended = append_column(prefixes.items, own.get_row_indices(), own.values)
    return ItemsetIndex(Ragged.from_matrix(np.concatenate([level.to_matrix(), extended])))
