"""A Dask frame gives what the same frame gives in memory, or the same error."""

from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from assertions import expect_error
from naive import to_dict

import apriori_numba as an
from apriori_numba import Transactions

TWO_BASKETS = [["jam", "tea"], ["tea"]]
LONG = {"by": "id", "item": "item"}


def to_dask(columns):
    return dd.from_pandas(pd.DataFrame(columns), npartitions=2)


def have_same_itemsets(distributed, local):
    return to_dict(an.mine(distributed, min_count=1)) == to_dict(an.mine(local, min_count=1))


@pytest.mark.parametrize("lists", [[*TWO_BASKETS, []], [[1, 2], [2], [3]]])
def test_lists_that_dask_turned_into_text(lists):
    frame = dd.from_pandas(pd.DataFrame({"x": lists}), npartitions=3)
    assert have_same_itemsets(an.from_dask(frame, layout="baskets"), lists)


@pytest.mark.parametrize("dtype", [pd.ArrowDtype(pa.decimal128(5, 1)), object])
def test_decimals_on_dask_are_binned(dtype):
    frame = pd.DataFrame({"x": pd.Series([Decimal(n) / 2 for n in range(12)], dtype=dtype)})
    with dask.config.set({"dataframe.convert-string": False}):
        data = an.from_dask(dd.from_pandas(frame, npartitions=3), layout="table")
    assert have_same_itemsets(data, Transactions.from_table(frame))


def test_keys_of_two_units_on_dask(tmp_path):
    days = pd.date_range("2024-01-01", periods=20)
    for unit, item in (("us", "tea"), ("ns", "jam")):
        pd.DataFrame({"id": days.as_unit(unit), "item": item}).to_parquet(
            tmp_path / f"{unit}.parquet"
        )
    assert have_same_itemsets(
        an.from_dask(dd.read_parquet(tmp_path), **LONG), [TWO_BASKETS[0]] * 20
    )


@pytest.mark.parametrize("is_persisted", [False, True])
@pytest.mark.parametrize(
    "cells",
    [
        ["{tea,jam}", "{tea,fig}", "{tea}", "{jam}"],
        [np.array([1.0, 2.0]), np.array([2.0]), np.array([10.0, 2.0]), np.array([3.0])],
    ],
)
def test_list_cells_are_decided_once_for_all_partitions(cells, is_persisted):
    frame = to_dask({"x": cells})
    expected = Transactions.from_baskets(pd.DataFrame({"x": cells}))
    frame = frame.persist() if is_persisted else frame
    assert have_same_itemsets(an.from_dask(frame, layout="baskets"), expected)
    assert have_same_itemsets(an.from_dask(frame["x"]), expected)


@pytest.mark.parametrize("source", ["pandas", "delayed", "filtered"])
def test_objects_keep_their_types(source):
    frame = pd.DataFrame({"id": [1, 2, 1.0, "2"], "item": [10, 10, "10", "a"]}, dtype=object)
    if source == "delayed":
        collection = dd.from_delayed([dask.delayed(frame[:2]), dask.delayed(frame[2:])])
    else:
        collection = dd.from_pandas(frame.assign(n=1), npartitions=2)
        collection = collection[collection["n"] > 0] if source == "filtered" else collection
    assert have_same_itemsets(an.from_dask(collection, **LONG), [[10, "10"], [10], ["a"]])


def test_decimals_are_binned_unless_only_their_text_is_left():
    columns = {"x": [Decimal(n) / 2 for n in range(12)]}
    expected = Transactions.from_table(pd.DataFrame(columns))
    assert have_same_itemsets(an.from_dask(to_dask(columns), layout="table"), expected)
    with expect_error("numbers_as_strings", column="x"):
        an.from_dask(frame := to_dask(columns).persist(), layout="table")
    assert have_same_itemsets(an.from_dask(frame.astype("float64"), layout="table"), expected)
    assert len(an.mine(an.from_dask(frame.astype("category"), layout="table"), min_count=1)) == 12


def test_key_beyond_the_nanosecond_range():
    days = pd.to_datetime(["9999-12-31", "9999-12-31", "2024-01-01"]).as_unit("us")
    assert have_same_itemsets(
        an.from_dask(to_dask({"id": days, "item": ["tea", "jam", "tea"]}), **LONG), TWO_BASKETS
    )


@pytest.mark.parametrize(
    ("options", "columns", "code"),
    [
        ({"layout": "onehot"}, {"id": [1, 2], "tea": [1, 1], "jam": [1, 0]}, "non_item_column"),
        (
            {"layout": "baskets"},
            {"id": ["T1", "T2"], "a": "tea", "b": ["jam", None]},
            "non_item_column",
        ),
        ({"layout": "baskets"}, {"x": ["jam; tea", "tea"]}, "unsplit_cells"),
        ({"layout": "table"}, {"x": [*map(str, range(30, 40)), "?"]}, "non_numeric_cell"),
        ({}, {"id": [1, 1, 2], "item": ["tea", "jam", "tea"]}, "ambiguous_layout"),
        (
            LONG,
            {"id": ["A", "A", "A Total", "B"], "item": ["tea", "jam", None, "tea"]},
            "non_data_row",
        ),
    ],
)
def test_small_partitions_are_validated_together(options, columns, code):
    with expect_error(code):
        an.from_dask(to_dask(columns), **options)


@pytest.mark.parametrize("layout", ["baskets", "long", "onehot", "table"])
def test_constructors_reject_a_dask_frame(layout):
    build = getattr(Transactions, f"from_{layout}")
    with expect_error("lazy_frame"):
        build(to_dask({"id": [1, 0], "item": [1, 1]}), **LONG if layout == "long" else {})
