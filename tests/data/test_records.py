"""`Transactions.from_table` and its binning."""

import numpy as np
import pandas as pd
import pytest
from assertions import expect_error
from naive import list_baskets
from samples import FRAMES

import apriori_numba as an
from apriori_numba import Transactions


def count_items(values, **options):
    return Transactions.from_table(pd.DataFrame({"x": values}), **options).item_counts().to_dict()


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_cells_become_items_of_their_column(frame):
    table = frame({"x": ["yes", None, "no"], "y": ["yes"] * 3, "n": [1, None, 2], "b": [True] * 3})
    assert list_baskets(Transactions.from_table(table)) == [
        ["b=True", "n=1", "x=yes", "y=yes"],
        ["b=True", "y=yes"],
        ["b=True", "n=2", "x=no", "y=yes"],
    ]


@pytest.mark.parametrize("dtype", [int, float, object, "Int64", "float32", "int64[pyarrow]"])
def test_bin_edges_are_observed_values(dtype):
    values = pd.Series(range(30, 39)).astype(dtype)
    assert count_items(values) == {"x<33": 3, "33<=x<36": 3, "x>=36": 3}


def test_frequent_value_gets_its_own_bin():
    assert count_items([0] * 92 + list(range(1, 9))) == {"x<1": 92, "1<=x<5": 4, "x>=5": 4}
    assert count_items([1, 2, *[40] * 20, 50, 60]) == {"x<40": 2, "40<=x<50": 20, "x>=50": 2}


def test_binning_uses_weights():
    values, weights = np.arange(8), [5, 0, 1, 1, 4, 1, 0, 3]
    assert count_items(values, weights=weights) == count_items(np.repeat(values, weights))


def test_bins_by_column():
    assert count_items([1, 2, 3, 4], bins={"x": None}) == {"x=1": 1, "x=2": 1, "x=3": 1, "x=4": 1}
    assert count_items([1, 2, 3, 4], bins={"x": 2}) == {"x<3": 2, "x>=3": 2}
    assert count_items([1, 2], bins={"x": [1.5, 9]}) == {"x<1.5": 1, "1.5<=x<9": 1}


def test_infinities_fall_in_the_outer_bins():
    assert count_items([-np.inf, 1, 2, 3, 4, np.inf, np.nan]) == {"x<2": 2, "2<=x<4": 2, "x>=4": 2}


@pytest.mark.parametrize(
    ("values", "bins", "attributes"),
    [
        ([1, 2], {"y": 2}, {"code": "unknown_column", "column": "y"}),
        ([1, 2], {"x": [3, 3]}, {"parameter": "bins", "column": "x"}),
        ([1, 2], 0, {"parameter": "bins", "value": 0}),
        (["a", "b"], {"x": 2}, {"code": "non_numeric_cell"}),
        ([[1], [2]], 3, {"code": "compound_values"}),
    ],
)
def test_invalid_table_is_rejected(values, bins, attributes):
    with expect_error(**attributes):
        count_items(values, bins=bins)


def test_like_reuses_bin_edges():
    first = Transactions.from_table(pd.DataFrame({"x": range(9)}))
    later = pd.DataFrame({"x": [-5, 3, 100, 101]})
    assert count_items(later["x"], like=first) == {"x<3": 1, "3<=x<6": 1, "x>=6": 2}
    assert len(Transactions.concat([first, Transactions.from_table(later, like=first)])) == 13
    with expect_error("different_edges", column="x"):
        Transactions.concat([first, Transactions.from_table(later)])


def test_column_name_selects_its_items(iris):
    assert len(iris.drop("species").items) == len(iris.items) - 3


def test_long_edges_are_rounded_without_moving_a_value():
    assert count_items(np.arange(1, 10) / 3) == {"x<1.3": 3, "1.3<=x<2.3": 3, "x>=2.3": 3}
    values = np.random.default_rng(0).normal(0, 1000, 300)
    data = Transactions.from_table(pd.DataFrame({"x": values}))
    assert data.item_counts().tolist() == [100, 100, 100]
    assert max(map(len, data.items)) < 20


def test_like_keeps_long_edges_of_saved_rules(tmp_path):
    frame = pd.DataFrame({"x": np.arange(1, 10) / 3, "y": "a"})
    data = Transactions.from_table(frame, bins={"x": [4 / 3]})
    an.mine(data, min_count=1).rules().save(path := tmp_path / "rules.parquet")
    assert Transactions.from_table(frame, like=an.load(path)).items == data.items


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize("flags", [True, ["tea", "jam"]])
def test_flags_give_an_item_only_where_true(frame, flags):
    columns = {"sex": ["F", "M", "F"], "n": [1, 2, 1], "tea": [True, False, None], "jam": [0, 1, 1]}
    data = Transactions.from_table(frame(columns), flags=flags)
    expected = [["n=1", "sex=F", "tea"], ["jam", "n=2", "sex=M"], ["jam", "n=1", "sex=F"]]
    assert list_baskets(data) == list_baskets(Transactions.from_table(frame(columns), like=data))
    assert list_baskets(data) == expected
    with expect_error("non_boolean_cell", column="n", row=1, value="2"):
        Transactions.from_table(frame(columns), flags="n")
    with expect_error("unknown_column", column="fig"):
        Transactions.from_table(frame(columns), flags="fig")


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_weights_column_gives_no_items(frame):
    data = Transactions.from_table(frame({"x": ["a", "b", "a"], "n": [5, 1, 2]}), weights="n")
    assert data.item_counts().to_dict() == {"x=a": 7, "x=b": 1}
