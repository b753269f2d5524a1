"""A beam search for the conjunctions that would most improve a linear model.

The input is the `derivatives` of the model's log-likelihood: a row of gradients for each output,
then a row of curvatures for each, with a column for each row of the table. A conjunction's *gain*
is twice what one Newton step on its weights would add to the log-likelihood.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from .. import memory
from ..kernels.masked_sums import sum_masked
from ..kernels.packing import pack_rows
from ..kernels.ragged import Ragged
from ..typing import Array
from .conditions import EncodedTable, unpack_conjunctions

type Conjunction = tuple[int, ...]
"""Indices of conditions, in ascending order."""

_BEAM_WIDTH = 8


class BeamSearch:
    """Finds conjunctions of at most `max_length` conditions of `table`."""

    def __init__(self, table: EncodedTable, max_length: int) -> None:
        self._table, self._max_length = table, max_length
        condition_count, bin_count = len(table.conditions), table.bin_count
        matrix_size = (condition_count + bin_count) * len(table.cells) / 4
        memory.require_bytes(matrix_size, f"A matrix of {condition_count:,} conditions")
        bin_rows = pack_rows(Ragged.from_matrix(table.cells), np.arange(bin_count), bin_count)
        self._item_rows = np.concatenate([table.pack(), bin_rows[1:]])
        self._bin_items = np.arange(condition_count, condition_count + bin_count, dtype=np.uint32)
        # The lower bounds on a column share a key, as do its upper bounds.
        keys = [(each.column, each.value, each.lower is None) for each in table.conditions]
        self._keys = pd.factorize(np.fromiter(keys, object))[0]

    def match_rows(self, conjunction: Conjunction) -> Array:
        """Return a mask of the rows that meet `conjunction`."""
        itemsets = Ragged.from_lists([conjunction])
        return unpack_conjunctions(self._item_rows, itemsets, len(self._table.cells))[0]

    def sum_values(self, conjunctions: Sequence[Conjunction], values: Array) -> tuple[Array, Array]:
        """Count the rows of each conjunction, and sum each row of `values` over them."""
        return sum_masked(self._item_rows, Ragged.from_lists(conjunctions), values)

    def find_candidates(self, derivatives: Array, penalty: float) -> list[Conjunction]:
        """List the beam of each length, and its subsets of one condition less, shortest first."""
        if not self._table.conditions:
            return []
        beam: dict[Conjunction, int] = {(): len(self._table.cells)}
        candidates = set[Conjunction]()
        while beam := self._extend_beam(beam, derivatives, penalty):
            length = len(next(iter(beam)))
            candidates.update(beam, *(combinations(each, length - 1) for each in beam))
            if length == self._max_length:
                break
        return sorted(candidates - {()}, key=lambda each: (len(each), each))

    def _extend_beam(
        self, beam: dict[Conjunction, int], derivatives: Array, penalty: float
    ) -> dict[Conjunction, int]:
        """Return the best extensions of `beam` with their counts. No two differ only in bounds."""
        parents = list(beam)
        counts, sums = self._sum_extensions(parents, derivatives)
        gradients, curvatures = np.split(sums, 2)
        totals = derivatives[len(gradients) :].sum(axis=1)[:, None, None]
        variances = curvatures * (1 - curvatures / totals)
        gains = round_gains((gradients**2 / (variances + penalty)).sum(axis=0))
        is_valid = (counts > 0) & (counts < np.array(list(beam.values()))[:, None])
        for index, parent in enumerate(parents):
            is_valid[index] &= ~np.isin(self._keys, self._keys[list(parent)])

        extensions: dict[frozenset[int], tuple[Conjunction, int]] = {}
        for index, condition in _iter_descending(gains, is_valid):
            conjunction = tuple(sorted((*parents[index], condition)))
            keys = frozenset(self._keys[list(conjunction)].tolist())
            extensions.setdefault(keys, (conjunction, counts[index, condition]))
            if len(extensions) == _BEAM_WIDTH:
                break
        return dict(extensions.values())

    def _sum_extensions(self, parents: Sequence[Conjunction], values: Array) -> tuple[Array, Array]:
        """Like `sum_values`, with an axis for `parents` and one for the condition that is added.

        A row is in one bin of a column but meets many of its conditions, so the bins are summed.
        """
        prefixes = np.repeat(np.array(parents, np.uint32), len(self._bin_items), axis=0)
        itemsets = np.column_stack([prefixes, np.tile(self._bin_items, len(parents))])
        counts, sums = sum_masked(self._item_rows, Ragged.from_matrix(itemsets), values)
        return self._add_bins(counts), self._add_bins(sums)

    def _add_bins(self, sums: Array) -> Array:
        """Convert the last axis of `sums`, of parents and bins, to parents by conditions."""
        by_parent = sums.reshape(*sums.shape[:-1], -1, self._table.bin_count)
        cumulative = np.cumulative_sum(by_parent, axis=-1, include_initial=True)
        return cumulative[..., self._table.stops] - cumulative[..., self._table.starts]


def round_gains(gains: Array) -> Array:
    """Round `gains`, so that the order in which rows were summed does not break their ties."""
    return gains.round(9).astype(np.float32)


def _iter_descending(values: Array, mask: Array) -> Iterator[tuple[int, int]]:
    """Yield the row and the column of each of the `values` in `mask`, from the highest down."""
    indices = np.flatnonzero(mask)
    for index in indices[np.argsort(-values.ravel()[indices], kind="stable")]:
        yield divmod(int(index), values.shape[1])
