"""The target of a search: its values and survey weights, and the score of a set of rows."""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np

from ..exceptions import InputError
from ..typing import Array

_MIN_SHARE = 1e-13
"""A smaller share of a sum is indistinguishable from a rounding error."""


@dataclass(frozen=True)
class Target:
    """Finite `values` that are not constant, and their `weights`, of which the largest is 1."""

    values: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def is_weighted(self) -> bool:
        """Whether the weights differ."""
        return bool(self.weights.min() < 1)

    @cached_property
    def mean(self) -> float:
        """The weighted mean of all rows. That of a model's residuals is 0, not a rounding error."""
        mean = self.compute_mean(slice(None))
        magnitude = np.average(np.abs(self._scaled_values), weights=self.weights)
        return mean if abs(np.ldexp(mean, -self._exponent)) > _MIN_SHARE * magnitude else 0.0

    @cached_property
    def deviations(self) -> Array:
        """Each row's distance from the mean, times a power of two that brings all below 1."""
        scaled_mean = np.ldexp(self.mean, -self._exponent)
        deviations = np.where(self.weights > 0, self._scaled_values - scaled_mean, 0)
        deviations -= np.average(deviations, weights=self.weights)  # The mean's rounding error.
        return np.ldexp(deviations, -np.frexp(np.abs(deviations).max())[1])

    @cached_property
    def contributions(self) -> Array:
        """The weighted deviations, whose sum over a set of rows is the numerator of its score."""
        return self.weights * self.deviations

    @cached_property
    def total_weight(self) -> float:
        """The sum of the weights."""
        return float(self.weights.sum())

    @cached_property
    def _exponent(self) -> int:
        return int(np.frexp(np.abs(self.values).max())[1])

    @cached_property
    def _scaled_values(self) -> Array:
        return np.ldexp(self.values, -self._exponent)

    @cached_property
    def _unit_error(self) -> float:
        """The standard deviation of the values over the root of Kish's effective sample size."""
        variance = (self.contributions * self.deviations).sum() / self.total_weight
        return sqrt(variance * np.square(self.weights).sum()) / self.total_weight

    def compute_mean(self, rows: Array | slice) -> float:
        """Compute the weighted mean of `rows`, or NaN if they have no weight."""
        weights = self.weights[rows]
        if not (weight := weights.sum()):
            return np.nan
        return float(np.ldexp((weights * self._scaled_values[rows]).sum() / weight, self._exponent))

    def compute_divisors(self, weight_sums: Array) -> Array:
        """Compute the denominator of the score, for sets of rows with these total weights."""
        shares = weight_sums / self.total_weight
        variances = np.maximum(shares * (1 - shares), _MIN_SHARE)
        return self._unit_error * self.total_weight * np.sqrt(variances)

    def compute_scores(self, contribution_sums: Array, weight_sums: Array) -> Array:
        """Compute √N times the correlation of membership with the target, for sets of rows.

        >>> target = Target(np.array([0.0, 0.0, 1.0, 1.0]), np.ones(4))
        >>> target.compute_scores(target.contributions[2:].sum(keepdims=True), np.array([2.0]))
        array([2.])
        """
        is_proper = np.minimum(weight_sums, self.total_weight - weight_sums) > (
            _MIN_SHARE * self.total_weight
        )
        return np.where(is_proper, contribution_sums / self.compute_divisors(weight_sums), 0.0)


def check_weights(weights: Array, name: str) -> None:
    """Raise `InputError` unless the `weights` in the column `name` are valid survey weights."""
    is_invalid = ~np.isfinite(weights) | (weights < 0)
    if is_invalid.any() or not weights.any():
        value = float(weights[is_invalid.argmax()]) if len(weights) else None
        raise InputError(
            f"The weights in {name!r} must be finite, non-negative and not all 0. One is {value}.",
            code="invalid_weight",
            parameter="sample_weight",
            column=name,
            value=value,
        )
