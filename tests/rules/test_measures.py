"""Interestingness measures, against SciPy and their definitions."""

import math

import numpy as np
import pytest
from assertions import expect_error
from samples import make_random_rules
from scipy import stats

from apriori_numba.rules.measures import MEASURES, ContingencyTables, compute_measure


def compute_from_counts(name, *counts):
    return compute_measure(name, ContingencyTables.from_counts(*counts))


def test_measures_agree_with_scipy_and_their_definitions():
    rng = np.random.default_rng(0)
    for table in rng.integers(1, [[40, 40], [400, 4000]], (60, 2, 2)):
        both, a, b, n = table[0, 0], table[0].sum(), table[:, 0].sum(), table.sum()
        odds, p = stats.fisher_exact(table, "greater")
        entropies = [stats.entropy(table.sum(axis)) for axis in (0, 1)]
        indicators = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], table.ravel(), axis=1)
        expected = {
            "fisher_p": p,
            "odds_ratio": odds,
            "yule_q": (odds - 1) / (odds + 1),
            "chi_squared": stats.chi2_contingency(table, correction=False).statistic,
            "phi": np.corrcoef(indicators)[0, 1],
            "mutual_information": (sum(entropies) - stats.entropy(table.ravel())) / min(entropies),
            "cosine": math.sqrt(both / a * both / b),
            "imbalance": abs(a - b) / (n - table[1, 1]),
            "added_value": both / a - b / n,
            "confidence_lower_bound": stats.binomtest(both, a).proportion_ci(method="wilson").low,
        }
        counts = [np.array([count]) for count in (both, a, b)]
        assert {
            name: compute_from_counts(name, *counts, n)[0] for name in expected
        } == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("n", [1, 2, 9, 10**6])
def test_fisher_p_matches_hypergeometric_tail(n):
    a, b = np.random.default_rng(n).integers(0, n + 1, (2, 100))
    both = stats.hypergeom.ppf(np.linspace(0.001, 1, 100), n, a, b).clip(
        np.maximum(a + b - n, 0), np.minimum(a, b)
    )
    both = np.nan_to_num(both)
    assert compute_from_counts("fisher_p", both, a, b, n) == pytest.approx(
        stats.hypergeom.sf(both - 1, n, a, b), rel=1e-7
    )


def test_measures_that_are_undefined_or_infinite():
    def get_non_finite(both, a, b, n):
        values = {
            name: compute_from_counts(name, *np.array([[both], [a], [b]]), n)[0]
            for name in MEASURES
        }
        return {name: str(value) for name, value in values.items() if not np.isfinite(value)}

    assert get_non_finite(2, 2, 3, 5) == {"conviction": "inf", "odds_ratio": "inf"}
    undefined = dict.fromkeys(
        ["odds_ratio", "yule_q", "phi", "mutual_information", "chi_squared"], "nan"
    )
    assert get_non_finite(2, 2, 5, 5) == undefined | {"conviction": "inf"}
    assert MEASURES.keys() - get_non_finite(0, 0, 3, 5).keys() == {
        *("support", "antecedent_support", "consequent_support", "leverage"),
        *("jaccard", "imbalance", "fisher_p"),
    }


def test_confidence_lower_bound_at_extreme_counts():
    both, a = np.array([[0, 0, 1, 2**62], [0, 7, 1, 2**62]])
    bounds = compute_from_counts("confidence_lower_bound", both, a, a, 2**62)
    np.testing.assert_allclose(bounds, [np.nan, 0, 1 / (1 + stats.chi2.ppf(0.95, 1)), 1])


def test_measure_name_is_accepted_as_column_name():
    rules = make_random_rules(1)
    frame = rules.to_pandas(measures="all")
    assert list(frame)[4:] == list(MEASURES)
    assert rules.to_arrow(["phi"]).column_names[-1] == "phi"
    assert rules.top(1, by="fisher_p")["fisher_p"][0] == frame["fisher_p"].min()
    filtered = rules.filter(min_jaccard=0.3, max_length=3, min_lift=None)
    assert len(filtered) == len(frame.query("jaccard >= 0.3 and length <= 3")) > 0
    with expect_error("unknown_condition"):
        rules.filter(contains="a")
