"""`with_parents`, and searches that exclude itemsets with an item and its ancestor."""

import random

import naive
import pandas as pd
import pytest
import shop
from assertions import expect_error
from naive import list_baskets, to_dict

import apriori_numba as an
from apriori_numba.checks import KINDS


def make_case(seed):
    """Make baskets with groups, some items with none, and the counts of the allowed itemsets."""
    rng = random.Random(seed)
    pool = [rng.sample("abcdefghijk", rng.randint(1, 4)) + ["k"] * (seed % 2) for _ in range(12)]
    baskets = [rng.choice(pool) for _ in range(30)]
    weights = naive.make_random_weights(seed, 30) if seed % 3 == 0 else None
    levels = pd.concat([shop.LEVELS, pd.DataFrame({"code": ["unsold"], "aisle": ["v"]})])
    with pytest.warns(an.DataWarning, match="no group"):
        data = an.Transactions.from_baskets([*baskets[:-1], ["j"]], weights=weights).with_parents(
            levels
        )
    expanded = [
        [*basket, *(g for x in basket for g in shop.GROUPS.get(x, ()))] for basket in baskets
    ]
    counts = naive.count_supports([*expanded[:-1], ["j"]], weights)
    allowed = {
        itemset: count
        for itemset, count in counts.items()
        if not any(set(shop.GROUPS.get(item, ())) & set(itemset) for item in itemset)
    }
    return data, allowed


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_computed_among_the_allowed_itemsets(kind, batching):
    for seed in range(20):
        data, allowed = make_case(seed)
        rng = random.Random(seed)
        count, (min_length, max_length) = (
            rng.choice([1, 2, 5]),
            rng.choice([(1, 9), (1, 2), (4, 9)]),
        )
        required = rng.sample(data.items, seed % 4 // 3)
        expected = {
            itemset: support_count
            for itemset, support_count in naive.find_itemsets_of_kind(kind, allowed, count).items()
            if min_length <= len(itemset) <= max_length and set(required) <= set(itemset)
        }
        options = {"min_length": min_length, "max_length": max_length, "containing": required}
        assert to_dict(an.mine(data, min_count=count, kind=kind, **options)) == expected


@pytest.mark.parametrize("kind", ["all", "closed", "generators"])
def test_top_k(kind):
    for seed in range(10):
        data, allowed = make_case(seed)
        itemsets = naive.find_itemsets_of_kind(kind, allowed, 1)
        best = sorted(itemsets, key=lambda itemset: (-itemsets[itemset], len(itemset), itemset))[
            :40
        ]
        assert to_dict(an.mine(data, top_k=40, kind=kind)) == {s: itemsets[s] for s in best}


def test_best_rules():
    for seed in range(8):
        data, allowed = make_case(seed)
        transaction_count, itemsets = (
            allowed[()],
            {s: c for s, c in allowed.items() if c and 0 < len(s) <= 4},
        )
        scores = {
            (antecedent, consequent): support_count * transaction_count
            - allowed[antecedent] * allowed[consequent]
            for (antecedent, consequent), (support_count, _, _) in naive.find_rules(
                itemsets, allowed, 0, 1
            ).items()
        }
        expected = {
            (antecedent, consequent)
            for (antecedent, consequent), score in scores.items()
            if score > 0
            and all(
                s == antecedent or scores[s, consequent] < score
                for s in naive.iter_subsets(antecedent)
            )
        }
        assert set(to_dict(an.best_rules(data, 10_000))) == expected


@pytest.mark.parametrize("method", ["hashtree", "partition", "sampling", "dic"])
def test_method_without_taxonomy_support_is_rejected(method):
    with expect_error(parameter="method"):
        an.mine(make_case(0)[0], min_count=1, method=method)


def test_level_name_selects_its_groups():
    data = shop.make_transactions(shop.make_sales(0), name="text")
    grouped = data.with_parents(shop.LEVELS)
    assert grouped.sizes.equals(data.sizes)
    assert list_baskets(grouped.drop(["aisle", "floor"])) == list_baskets(data)
    rules = an.mine(grouped, min_count=5).rules(antecedent_in="aisle", consequent_in="aisle")
    assert to_dict(rules) == to_dict(
        an.mine(grouped.drop([*data.items, "floor"]), min_count=5).rules()
    )
    with expect_error(parameter="containing"):
        an.mine(grouped, min_count=1, containing=["a", "floor=up"])


def test_levels_can_be_added_from_a_dict_and_a_series():
    data = an.Transactions.from_baskets([[1], [2, 3]]).with_parents({"1": "x", 2: "x", 3: "y"})
    data = data.with_parents(pd.Series({"parent=x": 10, "parent=y": 10}, name="floor"))
    assert list_baskets(data) == [
        [1, "floor=10", "parent=x"],
        [2, 3, "floor=10", "parent=x", "parent=y"],
    ]
    pairs = set(an.mine(data, min_count=1, min_length=2)["itemset"])
    assert pairs == {(2, 3), (2, "parent=y"), (3, "parent=x"), ("parent=x", "parent=y")}


@pytest.mark.parametrize(
    ("rows", "attributes"),
    [
        (["a x u", "b x u", "a y u"], {"value": "a", "column": "aisle", "row": 0}),
        (["a x u", "b x v"], {"value": "aisle=x", "column": "floor", "row": 0}),
        (["A x u", "B x u"], {"code": "no_matching_item", "column": "item"}),
    ],
)
def test_invalid_levels_are_rejected(rows, attributes):
    levels = pd.DataFrame(map(str.split, rows), columns=["item", "aisle", "floor"])
    with expect_error(**attributes):
        an.Transactions.from_baskets([["a", "b"]]).with_parents(levels)


def test_groups_stay_consistent():
    ungrouped = an.Transactions.from_baskets([["a", "b", "d"]])
    data = ungrouped.with_parents(shop.LEVELS)
    assert len(an.mine(data.map_items({"a": "b"}).map_items(str.upper), min_count=1)) == 9
    assert len(an.mine(an.Transactions.concat([data, data]), min_count=2)) == 15
    with expect_error("conflicting_groups"):
        data.map_items({"a": "d"})
    with expect_error("different_levels"):
        an.Transactions.concat([data, ungrouped])
    with expect_error("repeated_level", column="aisle"):
        data.with_parents(shop.LEVELS)


@pytest.mark.parametrize("items", [["a"], ["d", "e"], ["h"], ["f", "g", "i"], ["a", "aisle=y"]])
def test_drop_after_with_parents_equals_drop_before(items):
    data = shop.make_transactions(shop.make_sales(0))
    products, groups = [x for x in items if "=" not in x], [x for x in items if "=" in x]
    actual = data.with_parents(shop.LEVELS).drop(items)
    expected = data.drop(products).with_parents(shop.LEVELS).drop(groups)
    assert (actual.items, list_baskets(actual)) == (expected.items, list_baskets(expected))
    values = [an.mine(each, min_count=5).valued(each)["value"] for each in (actual, expected)]
    assert values[0] == pytest.approx(values[1])
