"""Rule generation with item constraints, and its result limit."""

import naive
import numpy as np
import pytest
from assertions import expect_error
from naive import to_dict
from samples import make_random_case

import apriori_numba as an


@pytest.mark.parametrize("kind", ["all", "maximal"])
def test_item_constraints_match_oracle(kind, batching):
    for seed in range(12):
        baskets, weights, data, count = make_random_case(seed, 40)
        itemsets = an.mine(data, min_count=count, max_length=5, kind=kind)
        items, rng = data.item_counts().index[:8].tolist(), np.random.default_rng(seed)
        left, right = (rng.permutation(items)[: len(items) * 2 // 3].tolist() for _ in range(2))
        max_consequent, counts = 1 + seed % 3, naive.count_supports(baskets, weights)
        unconstrained = naive.find_rules(to_dict(itemsets), counts, 0.3, max_consequent)
        expected = {
            (antecedent, consequent): measures
            for (antecedent, consequent), measures in unconstrained.items()
            if set(antecedent) <= set(left) and set(consequent) <= set(right) and measures[2] >= 1
        }
        rules = itemsets.rules(
            0.3, min_lift=1, max_consequent=max_consequent, antecedent_in=left, consequent_in=right
        )
        assert to_dict(rules) == expected


@pytest.mark.parametrize(
    ("options", "rule_count", "parameters"),
    [
        ({}, 602, ["min_confidence", "max_consequent"]),
        ({"min_confidence": 1}, 602, ["max_consequent"]),
        ({"min_confidence": 0.5, "max_consequent": 1}, 186, ["min_confidence"]),
    ],
)
def test_limit_error_has_lower_bound_and_applicable_suggestions(options, rule_count, parameters):
    itemsets = an.mine([range(6)], min_count=1)
    assert len(itemsets.rules(max_results=rule_count, **options)) == rule_count
    for limit in (10, rule_count - 1):
        with expect_error(
            "too_many_results", an.TooManyResults, parameter="max_results", limit=limit
        ) as caught:
            itemsets.rules(max_results=limit, **options)
        assert limit < caught.value.value <= rule_count
        suggested = [name for each in caught.value.suggestions.values() for name in each]
        assert suggested == [*parameters, "consequent_in", "max_results"]
