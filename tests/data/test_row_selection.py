"""Masks on transactions and results: a Series is aligned by index, all else by position."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from assertions import expect_error
from naive import parse_baskets

import apriori_numba as an

ORDERS = pd.DataFrame(
    {"order": ["B", "B", "A"], "country": ["UK", "UK", "FR"], "item": ["tea", "jam", "fig"]}
)


def make_keyed_baskets(keys):
    return an.Transactions.from_baskets(pd.Series([["tea"]] * len(keys), keys))


def test_mask_from_groupby_is_aligned_with_the_keys():
    baskets = an.Transactions.from_long(ORDERS, by="order", item="item")
    selection = baskets[ORDERS.groupby("order").country.first() == "UK"]
    assert (selection.keys.tolist(), selection.count("tea")) == (["B"], 1)


@pytest.mark.parametrize(
    "dtype", [bool, "boolean", "bool[pyarrow]", object, "category", "Sparse[bool]"]
)
def test_boolean_series_is_aligned_and_extra_labels_are_ignored(dtype):
    mask = pd.Series([False, True, True, False], ["A", "Z", "B", "C"]).astype(dtype)
    assert make_keyed_baskets(["B", "A", "C"])[mask].keys.tolist() == ["B"]


@pytest.mark.parametrize(
    "mask",
    [
        *(pd.Series([False, None, True], [2, 1, 0], t) for t in ("boolean", "bool[pyarrow]", "O")),
        pd.array([True, None, False]),
        pd.Series([True, None, False], dtype="boolean").to_numpy(),
        pl.Series([True, None, False]),
        pl.Series([True, False, False]),
        pa.array([True, None, False]),
    ],
)
def test_missing_entry_is_false(mask):
    assert make_keyed_baskets([0, 1, 2])[mask].keys.tolist() == [0]


def test_mask_of_missing_entries_selects_no_row():
    assert len(make_keyed_baskets([0, 1])[pd.Series([None, None], dtype="boolean")]) == 0


@pytest.mark.parametrize("levels", [["shop", "day"], ["day", "shop"]])
def test_index_levels_are_matched_by_name(levels):
    sales = pd.DataFrame({"shop": [2, 1, 1], "day": [1, 2, 1], "item": list("abc")})
    baskets = an.Transactions.from_long(sales, by=["shop", "day"], item="item")
    assert baskets[sales.groupby(levels).item.first() == "a"].keys.tolist() == [(2, 1)]
    with expect_error("missing_labels"):
        baskets[sales.groupby("shop").item.first() == "a"]


def test_repeated_keys():
    baskets = make_keyed_baskets(["x", "y", "x"])
    assert baskets[pd.Series([False, False, True], ["x", "y", "x"])].keys.tolist() == ["x"]
    assert baskets[pd.Series({"y": False, "x": True})].keys.tolist() == ["x", "x"]


@pytest.mark.parametrize("by", [["order"], ["order", "country"]])
def test_index_that_repeats_is_rejected(by):
    baskets = an.Transactions.from_long(ORDERS, by=by, item="item")
    mask = ORDERS.set_index(by, drop=False).country == "UK"
    with expect_error("repeated_labels"):
        baskets[mask]
    assert baskets[mask.groupby(level=by).first()].count("tea") == 1


@pytest.mark.parametrize(("keys", "labels"), [([20, 10], ["10", "20"]), (["20", "10"], [10, 20])])
def test_labels_of_another_type_are_rejected(keys, labels):
    mask = pd.Series([True, False], labels)
    with expect_error("missing_labels", value=keys[0]):
        make_keyed_baskets(keys)[mask]
    assert make_keyed_baskets(keys)[mask.rename(index=type(keys[0]))].keys.tolist() == keys[1:]
    assert make_keyed_baskets(keys)[mask.to_numpy()].keys.tolist() == keys[:1]


@pytest.mark.parametrize("mask", [pd.Series({"A": True}), np.array([True]), np.array([], bool)])
def test_short_mask_is_rejected(mask):
    with expect_error("missing_labels" if isinstance(mask, pd.Series) else "invalid_selection"):
        make_keyed_baskets(["B", "A"])[mask]


@pytest.mark.parametrize("column", ["support", "lift"])
def test_results_align_a_mask_by_row_number(column):
    itemsets = an.mine(parse_baskets("ab*3 abc*2 c*4 d"), min_count=1)
    result = itemsets.rules() if column == "lift" else itemsets
    frame = result.to_pandas()
    mask = frame.sort_values(column)[column] > frame[column].median()
    expected = frame[frame[column] > frame[column].median()].reset_index(drop=True)
    assert 0 < len(expected) < len(frame)
    assert result[mask].to_pandas().equals(expected)
    with expect_error("missing_labels", value=mask.index[0]):
        result[mask.iloc[1:]]
