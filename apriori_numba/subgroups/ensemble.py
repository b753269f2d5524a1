"""Forward selection of the rules of a generalized linear model.

Each step adds the candidate of a beam search that has the highest gain, given the rules so far, and
refits all weights. Against overfitting, the ridge penalty rises with the *error ratio*: the share
of the targets' variance that the model does not explain.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..typing import Array
from .beam_search import BeamSearch, Conjunction, round_gains
from .conditions import EncodedTable

_CONDITION_FACTOR, _CONDITION_COST = 1.1, 2.0
"""For each extra condition of a rule, its gain is divided by the factor and reduced by the cost."""
_PENALTY_PER_VARIANCE = 48
"""The ridge penalty rises by this times the unexplained variance, averaged over the outputs."""
_MIN_PENALTY_RATIO = 0.8
"""A fit is repeated if it lowers the penalty to less than this share of the one that it used."""
_MIN_ERROR_RATIO = 1e-6
"""A model with this error ratio is exact, and gets no more rules."""


class LinearModel(NamedTuple):
    """An intercept for each output, and a matrix of `coefficients` of outputs by rules."""

    intercepts: Array
    coefficients: Array

    def compute_scores(self, features: Array) -> Array:
        """Return a matrix of the rows of `features` by the outputs."""
        return features @ self.coefficients.T + self.intercepts


class Likelihood(Protocol):
    """The distribution of the target, given the scores of a linear model."""

    targets: Array
    """A matrix of outputs by rows. The model predicts its expected value."""
    strata: Array
    """An integer from 0 for each row. Rows are merged for `fit` only if they have the same one."""
    min_penalty: float
    """The ridge penalty of a model that makes no errors."""

    def fit_intercepts(self, means: Array) -> Array:
        """Return the scores that predict these `means` of the targets."""

    def fit(
        self, features: Array, targets: Array, weights: Array, penalty: float, start: LinearModel
    ) -> LinearModel:
        """Maximize the likelihood with a ridge `penalty`. An iterative solver begins at `start`."""

    def compute_moments(self, scores: Array) -> tuple[Array, Array]:
        """Return the mean that each of the `scores` predicts, and its derivative by the score."""

    def estimate_dispersion(self, error_ratio: float) -> float:
        """Return the divisor that converts a gain to a chi-squared statistic."""


class Ensemble:
    """Some `rules` and their fitted `model`.

    Rows of one stratum that meet the same rules form a *group*, which is one row of the linear fit.
    """

    def __init__(self, search: BeamSearch, likelihood: Likelihood, weights: Array) -> None:
        self._search, self._likelihood, self._weights = search, likelihood, weights
        self._groups = likelihood.strata
        self._features = np.empty((self._groups.max() + 1, 0))
        self._means = np.average(likelihood.targets, axis=1, weights=weights)
        self._total_error = ((likelihood.targets - self._means[:, None]) ** 2 @ weights).sum()
        self.rules, self.error_ratio = list[Conjunction](), 1.0
        intercepts = likelihood.fit_intercepts(self._means)
        self.model = LinearModel(intercepts, np.empty((len(intercepts), 0)))

    @property
    def supports(self) -> Array:
        """The weighted share of the rows that meet each rule."""
        return np.average(self._features, axis=0, weights=np.bincount(self._groups, self._weights))

    @property
    def _penalty(self) -> float:
        variance = self.error_ratio * self._total_error / self._weights.sum() / len(self._means)
        # Rounded, so that the order in which rows were summed does not change the fit.
        return round(self._likelihood.min_penalty + _PENALTY_PER_VARIANCE * variance, 3)

    def find_best_rule(self) -> Conjunction | None:
        """Return the best candidate, or None if none has a gain."""
        derivatives = self._compute_derivatives()
        if not (candidates := self._search.find_candidates(derivatives, self._penalty)):
            return None
        gains = self._compute_gains(candidates, derivatives)
        gains /= self._likelihood.estimate_dispersion(self.error_ratio)
        extra_lengths = np.array([len(each) - 1 for each in candidates])
        gains = gains / _CONDITION_FACTOR**extra_lengths - _CONDITION_COST * extra_lengths
        gains = round_gains(gains)
        return candidates[gains.argmax()] if gains.max() > 0 else None

    def add_rule(self, rule: Conjunction) -> None:
        """Split the groups by `rule`, and refit the model with it."""
        keys = 2 * self._groups + self._search.match_rows(rule)
        is_used = np.bincount(keys) > 0
        self._groups, used_keys = (is_used.cumsum() - 1)[keys], np.flatnonzero(is_used)
        self._features = np.column_stack([self._features[used_keys // 2], used_keys % 2])
        self.rules.append(rule)
        coefficients = np.pad(self.model.coefficients, [(0, 0), (0, 1)])
        self.model = self.model._replace(coefficients=coefficients)
        penalty = np.inf
        while self._penalty < _MIN_PENALTY_RATIO * penalty:
            self._fit_model(penalty := self._penalty)

    def _fit_model(self, penalty: float) -> None:
        """Fit `model` with this ridge `penalty`, and update `error_ratio`."""
        groups, likelihood = self._groups, self._likelihood
        weights = np.bincount(groups, self._weights)
        sums = np.array([np.bincount(groups, row * self._weights) for row in likelihood.targets])
        targets = sums / weights
        self.model = likelihood.fit(self._features, targets, weights, penalty, self.model)
        # The squared correlation with the targets is not lowered by the penalty's shrinkage.
        deviations = self._compute_moments()[0] - self._means[:, None]
        covariance = (deviations * (targets - self._means[:, None]) @ weights).sum()
        if variance := (deviations**2 @ weights).sum():
            explained = covariance / variance * (covariance / self._total_error)
            self.error_ratio = max(1 - float(explained), _MIN_ERROR_RATIO)

    def _compute_moments(self) -> tuple[Array, Array]:
        """Return the predicted means and their derivatives, as matrices of outputs by groups."""
        means, slopes = self._likelihood.compute_moments(self.model.compute_scores(self._features))
        return means.T, slopes.T

    def _compute_derivatives(self) -> Array:
        """Compute the gradients and the curvatures that `BeamSearch` takes."""
        derivatives = np.concatenate(self._compute_moments()).take(self._groups, axis=1)
        gradients = derivatives[: len(self._means)]
        np.subtract(self._likelihood.targets, gradients, out=gradients)
        derivatives *= self._weights
        return derivatives

    def _compute_gains(self, candidates: Sequence[Conjunction], derivatives: Array) -> Array:
        """Compute the gain of each of the `candidates` if all other weights are refitted too.

        It is 0 for one that has the rows of an existing rule, or all other rows.
        """
        row_curvatures = derivatives[len(self._means) :]
        counts, sums = self._search.sum_values(candidates, derivatives)
        gradients, curvatures = np.split(sums, 2)
        unions = [each + rule for each in candidates for rule in [(), *self.rules]]
        overlap_counts, overlaps = self._search.sum_values(unions, row_curvatures)
        overlaps = overlaps.reshape(*curvatures.shape, -1)
        explained = (overlaps @ self._invert_hessians(row_curvatures) * overlaps).sum(axis=2)
        gains = (gradients**2 / (np.maximum(curvatures - explained, 0) + self._penalty)).sum(axis=0)

        rule_counts = np.bincount(self._groups) @ self._features
        overlap_counts = overlap_counts.reshape(len(candidates), -1)[:, 1:]
        distances = counts[:, None] + rule_counts - 2 * overlap_counts
        return np.where(np.isin(distances, [0, len(self._groups)]).any(axis=1), 0, gains)

    def _invert_hessians(self, row_curvatures: Array) -> Array:
        """Invert each output's Hessian, whose first row and column are the intercept's."""
        design = np.column_stack([np.ones(len(self._features)), self._features])
        ridge = np.diag([0] + [self._penalty] * len(self.rules))
        hessians = [design.T * np.bincount(self._groups, row) @ design for row in row_curvatures]
        return np.linalg.pinv(np.add(hessians, ridge), hermitian=True)


def select_rules(
    table: EncodedTable, likelihood: Likelihood, weights: Array, max_rules: int, max_length: int
) -> Ensemble:
    """Select at most `max_rules` conjunctions of the conditions of `table`, and fit their model."""
    ensemble = Ensemble(BeamSearch(table, max_length), likelihood, weights)
    while len(ensemble.rules) < max_rules and ensemble.error_ratio > _MIN_ERROR_RATIO:
        if (rule := ensemble.find_best_rule()) is None:
            break
        ensemble.add_rule(rule)
    return ensemble
