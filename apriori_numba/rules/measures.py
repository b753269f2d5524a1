"""Interestingness measures, each a formula of a rule's 2x2 contingency table."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import allocate, convert
from ..kernels.fisher import compute_log_fisher_p
from ..typing import Array

_CHUNK_SIZE = 2**15
"""The number of rules that are measured at a time, so that the temporaries stay in cache."""
_Z_95 = 1.959963984540054
"""The standard normal quantile of a two-sided 95% interval."""


class ContingencyTables(NamedTuple):
    """For each rule, the transactions that contain its sides, as floats.

    |               | consequent | no consequent | total |
    |---------------|------------|---------------|-------|
    | antecedent    | both       | a - both      | a     |
    | no antecedent | b - both   | n - either    | n - a |
    | total         | b          | n - b         | n     |
    """

    both: Array
    a: Array
    b: Array
    n: Array | float

    @classmethod
    def from_counts(cls, both: Array, a: Array, b: Array, n: Array | float) -> ContingencyTables:
        """Convert counts to floats, since their products could overflow as integers."""
        totals = _to_floats(n) if isinstance(n, np.ndarray) else float(n)
        return cls(_to_floats(both), _to_floats(a), _to_floats(b), totals)

    def slice_rows(self, rows: slice) -> ContingencyTables:
        """View the tables of consecutive `rows`."""
        n = self.n[rows] if isinstance(self.n, np.ndarray) else self.n
        return ContingencyTables(self.both[rows], self.a[rows], self.b[rows], n)

    @property
    def determinant(self) -> Array:
        """`n` times the excess of `both` over its expected value under independence."""
        return self.both * self.n - self.a * self.b

    @property
    def either(self) -> Array:
        """The number of transactions that contain at least one side."""
        return self.a + self.b - self.both

    @property
    def concordant(self) -> Array:
        """The product of the cells for both sides and for neither."""
        return self.both * (self.n - self.either)

    @property
    def discordant(self) -> Array:
        """The product of the cells for only the antecedent and for only the consequent."""
        return (self.a - self.both) * (self.b - self.both)


def _to_floats(counts: Array) -> Array:
    return counts if counts.dtype == float else convert(counts, float)


def _compute_phi(t: ContingencyTables) -> Array:
    return t.determinant / np.sqrt(t.a * (t.n - t.a) * t.b * (t.n - t.b))


def _divide_determinant(t: ContingencyTables, denominator: Array) -> Array:
    """As in mlxtend, a side that is in every transaction gives 0 rather than 0/0."""
    return np.where((denominator == 0) & (t.a > 0), 0.0, t.determinant / denominator)


def _compute_conviction(t: ContingencyTables) -> Array:
    """As in mlxtend, a confidence of 1 gives infinity, also where the formula is 0/0."""
    return np.where((t.both >= t.a) & (t.a > 0), np.inf, t.a * (t.n - t.b) / (t.n * (t.a - t.both)))


def _compute_confidence_lower_bound(t: ContingencyTables) -> Array:
    """Divide the product of the Wilson interval's ends by the upper, which avoids cancellation."""
    margin = _Z_95 * np.sqrt(t.both * (t.a - t.both) / t.a + _Z_95**2 / 4)
    return t.both * t.both / (t.a * (t.both + _Z_95**2 / 2 + margin))


def _compute_entropy(n: Array | float, *cells: Array) -> Array:
    return -np.sum([np.where(cell > 0, cell / n * np.log(cell / n), 0) for cell in cells], axis=0)


def _compute_mutual_information(t: ContingencyTables) -> Array:
    """As in arules, normalize by the smaller of the two sides' entropies."""
    entropy_a = _compute_entropy(t.n, t.a, t.n - t.a)
    entropy_b = _compute_entropy(t.n, t.b, t.n - t.b)
    joint_entropy = _compute_entropy(t.n, t.both, t.a - t.both, t.b - t.both, t.n - t.either)
    min_entropy = np.minimum(entropy_a, entropy_b)
    normalized = (entropy_a + entropy_b - joint_entropy) / min_entropy
    return np.where(min_entropy > 0, normalized.clip(0, 1), np.nan)


MEASURES: dict[str, Callable[[ContingencyTables], Array]] = {
    "support": lambda t: t.both / t.n,
    "confidence": lambda t: t.both / t.a,
    "lift": lambda t: (t.both * t.n) / (t.a * t.b),
    "antecedent_support": lambda t: t.a / t.n,
    "consequent_support": lambda t: t.b / t.n,
    "leverage": lambda t: t.determinant / (t.n * t.n),
    "conviction": _compute_conviction,
    "zhang": lambda t: _divide_determinant(
        t, np.maximum(t.both * (t.n - t.a), t.a * (t.b - t.both))
    ),
    "jaccard": lambda t: t.both / t.either,
    "certainty": lambda t: _divide_determinant(t, t.a * (t.n - t.b)),
    "kulczynski": lambda t: (t.both / t.a + t.both / t.b) / 2,
    "cosine": lambda t: t.both / np.sqrt(t.a * t.b),
    "imbalance": lambda t: np.abs(t.a - t.b) / t.either,
    "odds_ratio": lambda t: t.concordant / t.discordant,
    "yule_q": lambda t: (t.concordant - t.discordant) / (t.concordant + t.discordant),
    "phi": _compute_phi,
    "added_value": lambda t: t.determinant / (t.a * t.n),
    "mutual_information": _compute_mutual_information,
    "chi_squared": lambda t: t.n * _compute_phi(t) ** 2,
    "fisher_p": lambda t: np.exp(compute_log_fisher_p(*t)),
}
EXTRA_MEASURES: dict[str, Callable[[ContingencyTables], Array]] = {
    "log_fisher_p": lambda t: compute_log_fisher_p(*t),
    "relative_risk": lambda t: (t.both * (t.n - t.a)) / (t.a * (t.b - t.both)),
    "confidence_lower_bound": _compute_confidence_lower_bound,
}
"""The measures that an export with `measures="all"` omits."""
_FORMULAS = MEASURES | EXTRA_MEASURES


def compute_measure(name: str, tables: ContingencyTables) -> Array:
    """Compute the measure `name` of each of `tables`. 0/0 is NaN, and issues no warning."""
    formula, rule_count = _FORMULAS[name], len(tables.both)
    with np.errstate(all="ignore"):
        if rule_count <= _CHUNK_SIZE:
            return formula(tables)
        values = allocate(rule_count, float)
        for start in range(0, rule_count, _CHUNK_SIZE):
            rows = slice(start, start + _CHUNK_SIZE)
            values[rows] = formula(tables.slice_rows(rows))
        return values
