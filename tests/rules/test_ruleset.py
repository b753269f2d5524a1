"""Filtering rules by their items, and counting them on other transactions."""

import naive
import numpy as np
import pandas as pd
import pytest
from assertions import expect_error
from naive import parse_baskets, to_letter_dict
from samples import make_random_rules

import apriori_numba as an
from apriori_numba.data.vocabulary import get_vocabulary


def test_filter_by_items():
    itemsets = an.mine(parse_baskets("abc"), min_count=1)
    assert set(to_letter_dict(itemsets.filter(has=["a", "b"]))) == {"ab", "abc"}
    rules = itemsets.rules()
    assert set(to_letter_dict(rules.filter(has=["a", "b"], max_length=2))) == {"a>b", "b>a"}
    assert set(to_letter_dict(rules.filter(antecedent_has="a", consequent_has="b"))) == {
        "a>b",
        "ac>b",
        "a>bc",
    }


def test_evaluate_matches_oracle():
    for seed in range(20):
        rules, baskets = make_random_rules(seed), naive.make_random_baskets(seed + 2, 30)
        baskets += [[item] for item in get_vocabulary(rules).labels]
        counts = naive.count_supports(baskets, weights := [2] * len(baskets))
        evaluated = rules.evaluate(an.Transactions.from_baskets(baskets, weights=weights))
        sides = list(zip(rules["antecedent"], rules["consequent"], strict=True))
        assert list(zip(evaluated["antecedent"], evaluated["consequent"], strict=True)) == sides
        both = [counts[tuple(sorted(a + c))] for a, c in sides]
        confidence = [
            x / counts[a] if counts[a] else np.nan for x, (a, _) in zip(both, sides, strict=True)
        ]
        assert evaluated["count"].tolist() == both
        np.testing.assert_array_equal(evaluated["confidence"], confidence)
        assert evaluated["consequent_support"].tolist() == [
            counts[c] / counts[()] for _, c in sides
        ]


def test_evaluate_warns_about_absent_items():
    with pytest.warns(an.DataWarning, match="lacks 'b'"):
        evaluated = (
            an.mine(parse_baskets("ab"), min_count=1).rules().evaluate(parse_baskets("a ac"))
        )
    np.testing.assert_array_equal(evaluated.top(2, "confidence")["confidence"], [0, np.nan])


def test_evaluate_rejects_different_bin_edges(iris):
    rules = an.mine(iris, min_count=30).rules()
    with expect_error("different_edges"):
        rules.evaluate(an.Transactions.from_table(an.datasets.iris()[:90]))


def test_empty_rules_give_empty_results():
    empty = an.mine(parse_baskets("a b"), min_count=1).rules()
    for rules in (
        empty.non_redundant(),
        empty.significant(),
        empty.filter(has="a"),
        empty.evaluate(parse_baskets("a")),
    ):
        assert len(rules) == 0
    assert empty.recommend(parse_baskets("a")).equals(pd.DataFrame(empty.recommend([])))


def test_empty_rules_or_baskets_give_empty_selections_and_matches():
    rules = an.mine(parse_baskets("ab"), min_count=1).rules()
    for empty in (rules[:0], an.mine(parse_baskets("a b"), min_count=1).rules()):
        assert len(empty.shortlist()) == len(empty.non_redundant(0.05)) == 0
        assert empty.matches(parse_baskets("a b")).shape == (2, 0)
    assert rules.matches([]).shape == (0, 2)
    assert rules.matches([[], ["z"]]).nnz == 0
