"""Measuring subgroups, with p-values that assume nothing about the target's distribution.

The score is asymptotically normal, but a few outliers or a rare class give it a much longer tail.
So the p-value is Chernoff's bound, computed from the target's own moment generating function.
"""

from functools import cached_property
from math import lgamma, log
from typing import NamedTuple

import numpy as np

from ..kernels.ragged import Ragged
from ..typing import Array
from .conditions import unpack_conjunctions
from .target import Target

SIGNIFICANCE_LEVEL = 0.05
_GRID_SIZE = 32
_RATE_FACTORS = 2 ** np.arange(-12, 6, 0.25)
"""The multiples of the rate that is best for a normal sum, at which the bound is evaluated."""


class Measurements(NamedTuple):
    """The statistics of some subgroups on one table."""

    counts: Array
    means: Array
    scores: Array
    """Positive where the mean is above the overall mean."""
    log_p_values: Array
    """Upper bounds, one-sided in the direction of the score."""


class _Distribution(NamedTuple):
    points: Array
    masses: Array


class _Grid:
    """A few points that stand for many `values`.

    Each value is split between its two neighbours so that its mean is kept. That can only raise a
    moment generating function, so a bound stays valid.
    """

    def __init__(self, values: Array) -> None:
        ordered = np.sort(values)
        self._points = ordered[np.append(True, np.diff(ordered) > 0)]
        if len(self._points) > 4 * _GRID_SIZE:
            tail = np.geomspace(1, len(values), _GRID_SIZE).astype(np.int64) - 1
            ranks = [*tail, *~tail, *np.linspace(0, len(values) - 1, _GRID_SIZE, dtype=np.int64)]
            evenly_spaced = np.linspace(ordered[0], ordered[-1], _GRID_SIZE)
            self._points = np.union1d(ordered[ranks], evenly_spaced)
        positions = np.interp(values, self._points, np.arange(len(self._points)))
        self._indices = positions.astype(np.int64)
        self._fractions = positions - self._indices

    def compute_distribution(self, rows: Array | slice) -> _Distribution:
        """Return the points, and how many of `rows` each stands for."""
        indices, fractions, size = self._indices[rows], self._fractions[rows], len(self._points)
        masses = np.bincount(indices, 1 - fractions, size)
        masses[1:] += np.bincount(indices, fractions, size)[:-1]
        return _Distribution(self._points, masses)

    @cached_property
    def distribution(self) -> _Distribution:
        """The distribution of all rows."""
        return self.compute_distribution(slice(None))


def measure_subgroups(item_rows: Array, itemsets: Ragged, target: Target) -> Measurements:
    """Measure `itemsets` of the conditions in `item_rows`, whose columns are the rows of `target`.

    With weights, two null hypotheses must both be rejected: that the values are drawn at random,
    and that values and weights are drawn together. Weights may depend on conditions or on values.
    """
    contributions, row_count = _Grid(target.contributions).distribution, len(target)
    if target.is_weighted:
        weight_grid, deviations = (
            _Grid(target.weights),
            _Grid(target.deviations[target.weights > 0]).distribution,
        )
    statistics = []
    for index in range(itemsets.row_count):
        [mask] = unpack_conjunctions(
            item_rows, itemsets.slice_rows(slice(index, index + 1)), row_count
        )
        rows = np.flatnonzero(mask)
        total, weight = target.contributions[rows].sum(), target.weights[rows].sum()
        score, log_p = float(target.compute_scores(total, weight)), 0.0
        if score:
            counts = np.array([len(rows), row_count - len(rows)])
            coefficients = _Distribution(np.array([1, 0]) - len(rows) / row_count, counts)
            log_p = _compute_log_tail_bound(coefficients, contributions, total)
        if score and target.is_weighted:
            (points, inside), share = (
                weight_grid.compute_distribution(rows),
                weight / target.total_weight,
            )
            masses = np.append(inside, weight_grid.distribution.masses - inside).clip(0)
            coefficients = _Distribution(np.append((1 - share) * points, -share * points), masses)
            log_p = max(log_p, _compute_log_tail_bound(coefficients, deviations, total))
        statistics.append((len(rows), target.compute_mean(rows), score, log_p))
    counts, *columns = np.array(statistics, float).reshape(-1, 4).T.copy()
    return Measurements(counts.astype(np.int64), *columns)


def _compute_log_tail_bound(
    coefficients: _Distribution, values: _Distribution, total: float
) -> float:
    """Bound the log probability that Σ aᵢXᵢ is as far from 0 as `total`, on the same side.

    The aᵢ are the `coefficients`, which sum to 0, and the Xᵢ are drawn independently from `values`.
    For every rate r, the bound is Σ log E exp(r aᵢ X) - r `total`.
    """
    probabilities = values.masses / values.masses.sum()
    points = values.points - probabilities @ values.points
    variance = (coefficients.masses @ coefficients.points**2) * (probabilities @ points**2)
    rates = _RATE_FACTORS * total / variance
    slopes = np.outer(rates, coefficients.points)
    extremes = np.maximum(slopes * points[0], slopes * points[-1])  # Subtracted against overflow.
    moments = np.exp(slopes[..., None] * points - extremes[..., None]) @ probabilities
    return min(((np.log(moments) + extremes) @ coefficients.masses - rates * total).min(), 0.0)


def compute_search_log_levels(lengths: Array, condition_count: int, max_length: int) -> Array:
    """Return the log of the significance level for a conjunction of each of these `lengths`.

    Each length gets an equal share of `SIGNIFICANCE_LEVEL`, which is divided among all sets of that
    many conditions. These are Webb's layered critical values.

    >>> np.exp(compute_search_log_levels(np.array([1, 2]), 5, 2)).round(4).tolist()
    [0.005, 0.0025]
    """
    log_set_counts = [
        lgamma(condition_count + 1) - lgamma(length + 1) - lgamma(condition_count - length + 1)
        for length in lengths.tolist()
    ]
    length_count = max(min(max_length, condition_count), 1)
    return log(SIGNIFICANCE_LEVEL / length_count) - np.array(log_set_counts)
