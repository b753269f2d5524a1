"""Closed, maximal and generator itemsets, `containing`, and the options of `rules`."""

import random

import naive
import pytest
from naive import parse_baskets, to_dict, to_letter_dict
from samples import make_random_case, make_random_constraints

import apriori_numba as an

KINDS = ["all", "closed", "maximal", "generators"]


@pytest.mark.parametrize("method", ["lookahead", "levelwise"])
@pytest.mark.parametrize("kind", KINDS)
def test_kinds(kind, method, batching):
    for seed in range(60):
        baskets, weights, data, count = make_random_case(seed, [3, 20, 70][seed % 5 % 3])
        options, is_allowed = make_random_constraints(seed, data)
        expected = naive.find_itemsets_of_kind(kind, naive.count_supports(baskets, weights), count)
        found = an.mine(data, min_count=count, kind=kind, method=method, **options)
        assert to_dict(found) == {s: c for s, c in expected.items() if is_allowed(s)}
        assert found["length"].tolist() == sorted(found["length"])


@pytest.mark.parametrize("kind", KINDS[1:])
def test_kinds_in_each_layout(kind, layout):
    for seed in range(6):
        baskets, weights, data, count = make_random_case(seed, 600)
        expected = naive.find_itemsets_of_kind(kind, naive.count_supports(baskets, weights), count)
        assert to_dict(an.mine(data, min_count=count, kind=kind)) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_rule_options(kind, batching):
    for seed in range(30):
        baskets, weights, data, count = make_random_case(seed, 40)
        rng = random.Random(seed)
        left, right = (
            rng.choice([None, [i for i in data.items if rng.random() < 0.7]]) for _ in "ab"
        )
        confidence = rng.choice([0, 0.6])
        lift = rng.choice([None, 1, 1.2])
        max_consequent = rng.choice([1, 2, 99])
        found = an.mine(data, min_count=count, kind=kind, max_length=5)
        every = naive.find_rules(
            to_dict(found), naive.count_supports(baskets, weights), confidence, max_consequent
        )
        rules = found.rules(
            confidence,
            min_lift=lift,
            max_consequent=max_consequent,
            antecedent_in=left,
            consequent_in=right,
        )
        assert to_dict(rules) == {
            (a, c): values
            for (a, c), values in every.items()
            if values[2] >= (lift or 0)
            and set(a) <= set(a if left is None else left)
            and set(c) <= set(c if right is None else right)
        }


def test_known_answers():
    assert to_letter_dict(an.mine(parse_baskets("ab a"), min_count=1, kind="closed")) == {
        "a": 2,
        "ab": 1,
    }
    assert to_letter_dict(an.mine(parse_baskets("ab*2 ac c"), min_count=1, kind="maximal")) == {
        "ab": 2,
        "ac": 1,
    }
    assert to_letter_dict(
        an.mine(parse_baskets("ab*2 a"), min_count=1, kind="maximal").rules()
    ) == {
        "a>b": 2 / 3,
        "b>a": 1,
    }
    assert to_letter_dict(an.mine(parse_baskets("ab*2 a c"), top_k=3)) == {"a": 3, "b": 2, "ab": 2}
    itemsets = an.mine(parse_baskets("aby ay"), min_count=1)
    assert set(to_letter_dict(itemsets.rules(consequent_in=["y"], antecedent_in=["a"]))) == {"a>y"}
    assert set(to_letter_dict(itemsets.rules(consequent_in="y").filter(antecedent_has="a"))) == {
        "a>y",
        "ab>y",
    }


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_one_long_basket_is_one_itemset(kind):
    found = an.mine([range(30)], min_count=1, kind=kind)
    assert to_dict(found) == {tuple(range(30)): 1}
    assert len(found.rules(max_consequent=1)) == 30


def test_a_column_name_stands_for_its_items(iris):
    rules = an.mine(iris, min_count=10).rules(0.9, consequent_in="species")
    assert {side[0].partition("=")[0] for side in rules["consequent"]} == {"species"}


def test_an_infrequent_item_is_no_error():
    assert len(an.mine(parse_baskets("a*2 b"), min_count=2, containing="b")) == 0
