"""`filter(across=)`, against sets of groups."""

import pickle

import pandas as pd
import pytest
import shop
from assertions import expect_error

import apriori_numba as an


def list_sides(rules):
    return list(zip(rules["antecedent"], rules["consequent"], strict=True))


def assert_filters_across(rules, across, get_groups):
    expected = [
        (x, y)
        for x, y in list_sides(rules)
        if not {g for item in x for g in get_groups(item)}
        & {g for item in y for g in get_groups(item)}
    ]
    assert 0 < len(expected) < len(rules)
    assert list_sides(rules.filter(across=across)) == expected


@pytest.mark.parametrize("level", ["aisle", "floor"])
def test_filter_across_level_matches_sets(level, batching):
    data = shop.make_transactions(shop.make_sales(0)).with_parents(shop.LEVELS)
    rules = an.mine(data, min_count=4, max_length=4).rules()
    assert_filters_across(
        rules, level, lambda x: {g for g in (x, *shop.GROUPS.get(x, ())) if g.startswith(level)}
    )


def test_filter_across_lookup_matches_sets(batching):
    rules = an.mine(shop.make_transactions(shop.make_sales(1)), min_count=3).rules()
    groups = {"a": 1, "b": 1, "c": "two", "d": "two", "e": None, "f": None, "unsold": 1}
    for subject in (rules, pickle.loads(pickle.dumps(rules.filter(lacks="b")))):
        for across in (groups, pd.Series(groups)):
            assert_filters_across(subject, across, lambda item: {groups.get(item)} - {None})
    several = pd.Series(["x", "y", "x", "y"], list("aabc"))
    assert_filters_across(rules, several, lambda item: set(several[several.index == item]))


def test_filter_across_matches_product_codes_and_combines_with_conditions():
    rules = an.mine(shop.make_transactions(shop.make_sales(1), name="text"), min_count=9).rules()
    selection = rules.filter(across={"a": "x", "b": "x"}, has=["a", "b"])
    assert set(selection["length"]) == {3}
    assert len(rules.filter(across=None)) == len(rules)
    assert len(rules[:0].filter(across={"a": "x"})) == 0


def test_filter_across_rejects_invalid_groups():
    data = shop.make_transactions(shop.make_sales(0)).with_parents(shop.LEVELS)
    rules = an.mine(data, min_count=9, max_length=2).rules()
    for across, code in (
        ("aisles", "unknown_level"),
        ({"unsold": "x"}, "no_matching_item"),
        ({"a": None, "unsold": "x"}, "no_matching_item"),
        (shop.LEVELS, "invalid_value"),
        (["aisle"], None),
    ):
        with expect_error(code, parameter="across"):
            rules.filter(across=across)
    with expect_error("incomplete_hierarchy", parameter="across"):
        pickle.loads(pickle.dumps(rules[:1])).filter(across="aisle")
