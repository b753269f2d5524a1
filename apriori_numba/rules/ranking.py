"""The order of `best_rules`, the k best rules so far, and the bound that they set for the search.

A rule X => y has the counts `both`, `a` of X and `b` of y. Every score rises with `both` and falls
with the *counterexamples*, `a - both`. So no rule that extends X can beat the *optimistic rule*,
which has the same `both` and no counterexamples (Webb 1995; Morishita and Sese 2000).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from math import log, pi
from typing import ClassVar, NamedTuple

import numpy as np

from ..kernels.arrays import ITEM_DTYPE, NO_ITEM
from ..kernels.fisher import compute_log_fisher_p
from ..kernels.ragged import Ragged, Ranges
from ..kernels.trie import ScoredItemsets, SubsetTrie
from ..lattice.itemsets import CountedItemsets
from ..typing import Array
from .ruleset import RuleSet

UNREACHABLE_COUNT = 2**63 - 1
_RELATIVE_ERROR = 2.0**-48
"""Exceeds the rounding error of the few floating-point operations in a score."""
_FRACTION_BITS = 256
"""Distinct fractions whose denominators are products of two counts differ within these bits."""
_MAX_EXACT_PRODUCT = 2**52
_FISHER_MARGIN = 2.0**-30
"""Exceeds the rounding of a logarithm of p."""


class RuleCounts(NamedTuple):
    """The counts of some rules, as integers: of both sides, the antecedent and the consequent."""

    both: Array
    a: Array
    b: Array

    def take(self, rows: Array) -> RuleCounts:
        """Keep the rules at these indices."""
        return RuleCounts(*(counts[rows] for counts in self))

    def to_dtype(self, dtype: type) -> RuleCounts:
        """Convert to a type in which products do not overflow."""
        return RuleCounts(*(counts.astype(dtype) for counts in self))


@dataclass(frozen=True)
class Score(ABC):
    """Orders rules as one measure does, in `n` transactions. Higher is better."""

    n: int
    dominates_without_lift: ClassVar[bool] = False
    """Whether a rule with a lift of at most 1 can make one with a higher lift redundant."""

    @abstractmethod
    def compute(self, counts: RuleCounts) -> Array:
        """Compute values whose order and ties are exactly those of the scores."""

    @abstractmethod
    def estimate(self, counts: RuleCounts) -> tuple[Array, Array | float]:
        """Cheaply compute the scores as floats, and a bound on the error of each."""

    @abstractmethod
    def compute_min_counts(self, b: Array, score: float) -> Array:
        """For consequents of the counts `b`, bound from below the `both` that `score` takes."""

    def compute_lower_bound(self, counts: RuleCounts) -> Array:
        """Bound the scores from below."""
        return np.subtract(*self.estimate(counts))

    def compute_upper_bound(self, counts: RuleCounts) -> Array:
        """Bound the scores from above."""
        return np.add(*self.estimate(counts))

    def compute_min_score(self, counts: RuleCounts) -> float:
        """Return the score of one rule, or slightly less."""
        return float(self.compute_lower_bound(counts)[0])


class RationalScore(Score):
    """A fraction of integers. Where floats could misorder those, Python's integers decide."""

    degree = 2
    """Floats order the scores exactly while they can represent `n ** degree`."""

    @abstractmethod
    def get_fraction(self, both: Array, a: Array, b: Array) -> tuple[Array, Array | int]:
        """Return the numerators and the denominators, in the type of the counts."""

    @property
    def _is_float_exact(self) -> bool:
        return bool(self.n**self.degree < _MAX_EXACT_PRODUCT)

    def compute(self, counts: RuleCounts) -> Array:
        if self._is_float_exact:
            return self.estimate(counts)[0]
        numerators, denominators = self.get_fraction(*counts.to_dtype(object))
        return (numerators << _FRACTION_BITS) // denominators

    def estimate(self, counts: RuleCounts) -> tuple[Array, Array | float]:
        scores = np.divide(*self.get_fraction(*counts.to_dtype(float)))
        return scores, 0.0 if self._is_float_exact else _RELATIVE_ERROR * self._get_scale(scores)

    def _get_scale(self, scores: Array) -> Array | float:
        """Return what the rounding error of `scores` is relative to."""
        return scores


class Leverage(RationalScore):
    """The leverage times `n ** 2`."""

    def get_fraction(self, both: Array, a: Array, b: Array) -> tuple[Array, int]:
        return both * self.n - a * b, 1

    def compute_min_counts(self, b: Array, score: float) -> Array:
        return score / (self.n - b)

    def _get_scale(self, scores: Array) -> float:
        return float(self.n) ** 2


class Lift(RationalScore):
    """The lift divided by `n`."""

    degree = 3

    def get_fraction(self, both: Array, a: Array, b: Array) -> tuple[Array, Array]:
        return both, a * b

    def compute_min_counts(self, b: Array, score: float) -> Array:
        return np.where(1 / b < score, np.inf, 1.0)


class Confidence(RationalScore):
    """The confidence."""

    def get_fraction(self, both: Array, a: Array, b: Array) -> tuple[Array, Array]:
        return both, a

    def compute_min_counts(self, b: Array, score: float) -> Array:
        return np.ones(len(b))


class FisherP(Score):
    """Minus the logarithm of Fisher's p, which is rounded so that equal p-values tie."""

    dominates_without_lift = True

    def compute(self, counts: RuleCounts) -> Array:
        return -compute_log_fisher_p(*counts, self.n)

    def estimate(self, counts: RuleCounts) -> tuple[Array, float]:
        """Estimate it as `n` times the mutual information, or as 0 if the lift is at most 1.

        The error is at most log(n!) - n log(n) + n, by the first term of the tail on one side and
        Chernoff's bound on the other. With a lift of at most 1, p is at least 1/4.
        """
        (both, a, b), n = counts.to_dtype(float), float(self.n)
        not_a, not_b = ((self.n - side).astype(float) for side in (counts.a, counts.b))
        determinants, information = np.maximum(both * n - a * b, 0), np.zeros(len(both))
        terms = np.empty(len(both))  # Reused, since new arrays cost more than the logarithms.
        for cell, row, column, sign in (
            (both, a, b, 1),
            (a - both, a, not_b, -1),
            (b - both, not_a, b, -1),
            (not_a - b + both, not_a, not_b, 1),
        ):
            if cell.any():
                np.divide(determinants, np.multiply(row, column, out=terms), out=terms)
                if sign < 0:
                    np.maximum(np.negative(terms, out=terms), _RELATIVE_ERROR - 1, out=terms)
                information += np.multiply(np.log1p(terms, out=terms), cell, out=terms)
        return information, 0.5 * log(2 * pi * n) + 0.5 + _FISHER_MARGIN * n

    def compute_min_counts(self, b: Array, score: float) -> Array:
        """The optimistic score is convex in `both`, so it is below any chord from the origin."""
        slopes = np.log1p((self.n - b) / b)  # At the origin, so each chord ends past `score`.
        ends = np.minimum(np.ceil(score / slopes).clip(1, 2**62).astype(np.int64), b)
        scores = self.compute(RuleCounts(ends, ends, b)) + _FISHER_MARGIN
        return np.minimum(ends * (score / scores), ends + 1.0)

    def compute_min_score(self, counts: RuleCounts) -> float:
        return float(self.compute(counts)[0]) - _FISHER_MARGIN


SCORES: frozendict[str, type[Score]] = frozendict(
    leverage=Leverage, fisher_p=FisherP, lift=Lift, confidence=Confidence
)


class _Rules(NamedTuple):
    """Rules in item IDs."""

    antecedents: Array
    """A sorted row for each rule, padded with zeros."""
    consequents: Array
    lengths: Array
    both: Array
    a: Array
    b: Array
    scores: Array
    """From `Score.compute`."""
    has_lift: Array
    """Whether the lift is above 1."""

    @property
    def counts(self) -> RuleCounts:
        """The three counts of each rule."""
        return RuleCounts(self.both, self.a, self.b)

    def take(self, rows: Array) -> _Rules:
        """Keep the rules at these indices."""
        return _Rules(*(column.take(rows, axis=0) for column in self))

    def append(self, other: _Rules) -> _Rules:
        """Concatenate with `other`."""
        size, widths = len(self.both), (self.antecedents.shape[1], other.antecedents.shape[1])
        padded = np.zeros((size + len(other.both), max(widths)), ITEM_DTYPE)
        padded[:size, : widths[0]], padded[size:, : widths[1]] = self.antecedents, other.antecedents
        return _Rules(padded, *map(np.concatenate, zip(self[1:], other[1:], strict=True)))

    def get_antecedents(self) -> Ragged:
        """Copy the antecedents without their padding."""
        starts = np.arange(len(self.lengths)) * self.antecedents.shape[1]
        return Ranges(starts, starts + self.lengths - 1, self.antecedents.ravel()).take_rows()

    def get_tie_keys(self) -> list[Array]:
        """Return what orders rules of equal scores, most significant first. Lower is better."""
        return [-self.both, self.lengths, self.a, *self.antecedents.T, self.consequents]


class TopRules:
    """The `k` best rules so far. A rule's generalizations must be added before it.

    A generalization that makes a rule redundant ranks ahead of it, so it is in this list whenever
    the rule could be. For that reason the list may also have rules with a lift of at most 1,
    which do not count towards `k`.
    """

    def __init__(self, k: int, score: Score, item_count: int) -> None:
        self.k, self.score, self._item_count = k, score, item_count
        integers = [np.empty(0, np.int64)] * 6
        self._rules = _Rules._make([np.empty((0, 0), ITEM_DTYPE), *integers, np.empty(0, bool)])
        self._last: _Rules | None = None
        self.min_score = 0.0
        """At most the score of the k-th rule, as a float."""
        self.version = 0
        """Rises whenever the k-th rule may have changed."""

    def __len__(self) -> int:
        return int(np.count_nonzero(self._rules.has_lift))

    def compute_min_counts(self, b: Array, length: int) -> Array:
        """For consequents of the counts `b`, bound the count of a rule that can still rank.

        Below that count, the optimistic rule of `length` items ranks behind the k-th rule by score,
        count or length. If that holds for every count, the bound is `UNREACHABLE_COUNT`.
        """
        if (last := self._last) is None:
            return np.ones(len(b), np.int64)
        bounds = self.score.compute_min_counts(b, self.min_score) * (1 - _RELATIVE_ERROR)
        min_counts = np.ceil(bounds).clip(1, 2**62).astype(np.int64)
        # Floats cannot settle a tie. It is lost below the count of the k-th rule.
        counts = np.minimum(b, last.both)
        scores = self.score.compute(RuleCounts(counts, counts, b))
        is_behind = (scores < last.scores) | (counts < last.both) | (length > last.lengths)
        min_counts = np.maximum(min_counts, (counts + is_behind) * (scores <= last.scores))
        return np.where(min_counts > b, UNREACHABLE_COUNT, min_counts)

    def get_tie_limit(self) -> int:
        """Return an item ID such that a rule of only higher IDs loses any tie by its labels."""
        last = self._last
        return NO_ITEM if last is None or last.a[0] > last.both[0] else int(last.antecedents[0, 0])

    def iter_promising(self, upper_bounds: Array) -> Iterator[Array]:
        """Yield batches of the indices of scores that can still rank, the highest bounds first."""
        remaining, size = np.flatnonzero(upper_bounds >= self.min_score), self.k + 128
        while len(remaining):
            if len(remaining) > size:
                remaining = remaining[np.argpartition(-upper_bounds[remaining], size)]
            yield remaining[:size]
            remaining, size = remaining[size:], 4 * size
            remaining = remaining[upper_bounds[remaining] >= self.min_score]

    def add_rules(self, antecedents: Array, consequents: Array, counts: RuleCounts) -> None:
        """Insert those of some rules of one length that rank and are not redundant."""
        lengths = np.full(len(consequents), antecedents.shape[1] + 1)
        has_lift = Leverage(self.score.n).compute(counts) > 0
        antecedents, scores = np.sort(antecedents, axis=1), self.score.compute(counts)
        new = _Rules(antecedents, consequents.astype(np.int64), lengths, *counts, scores, has_lift)
        mask = has_lift | self.score.dominates_without_lift
        if self._last is not None:
            mask &= _mask_ahead(new, self._last)
        if mask.any():
            self._insert(new.take(np.flatnonzero(mask)))

    def _insert(self, new: _Rules) -> None:
        rules, old_count = self._rules.append(new), len(self._rules.both)
        scores = rules.scores
        if scores.dtype == object:
            scores = np.unique(scores, return_inverse=True)[1].astype(float)
        rows = np.arange(len(scores))
        if old_count:
            itemsets = ScoredItemsets(*rules.get_antecedents(), rows, rules.consequents, scores)
            (trie := SubsetTrie(self._item_count)).insert(itemsets.take(slice(old_count)))
            is_redundant = trie.has_subset(itemsets.take(slice(old_count, None)))
            rows = np.delete(rows, old_count + np.flatnonzero(is_redundant))
        if len(rows) == old_count:
            return
        tie_keys = (_convert_key(key[rows]) for key in reversed(rules.get_tie_keys()))
        rows = rows[np.lexsort([*tie_keys, -scores[rows]])]
        size = int(rules.has_lift[rows].cumsum().searchsorted(self.k)) + 1
        self._rules = rules.take(rows[:size])
        if size <= len(rows):
            self._last = rules.take(rows[size - 1 : size])
            self.min_score, self.version = (
                self.score.compute_min_score(self._last.counts),
                self.version + 1,
            )

    def to_ruleset(self) -> RuleSet:
        """Return the rules, best first."""
        rules = self._rules.take(np.flatnonzero(self._rules.has_lift))
        consequents = Ragged.from_matrix(rules.consequents.astype(ITEM_DTYPE)[:, None])
        sides = CountedItemsets(
            Ragged.concat([rules.get_antecedents(), consequents]), np.append(rules.a, rules.b)
        )
        rows = np.arange(len(rules.both))
        return RuleSet(sides, rows, len(rows) + rows, rules.both, self.score.n)


def _convert_key(key: Array) -> Array:
    """Shift `key` into the smallest unsigned type, which NumPy may sort by radix."""
    shifted = key - key.min()
    return shifted.astype(np.min_scalar_type(shifted.max()))


def _mask_ahead(rules: _Rules, other: _Rules) -> Array:
    """Mask the `rules` that rank ahead of the one rule in `other`."""
    mask, tied = rules.scores > other.scores, np.flatnonzero(rules.scores == other.scores)
    # Only rules of equal length get as far as their items, so the padding does not matter.
    width = min(rules.antecedents.shape[1], other.antecedents.shape[1])
    keys = (
        each._replace(antecedents=each.antecedents[:, :width]).get_tie_keys()
        for each in (rules, other)
    )
    for key, other_key in zip(*keys, strict=True):
        mask[tied[key[tied] < other_key]] = True
        tied = tied[key[tied] == other_key]
    return mask
