"""Frames that could be misread."""

import io
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from assertions import expect_error
from naive import list_baskets

import apriori_numba as an
from apriori_numba import Transactions

TWO_BASKETS = [["jam", "tea"], ["tea"]]
LONG = {"by": "id", "item": "item"}
ORDERS = {"id": [1, 1, 2], "item": ["tea", "jam", "tea"]}
for_each_library = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
        lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_nan_key_is_missing(make):
    with pytest.warns(an.DataWarning, match="2 of 4 rows"):
        data = Transactions.from_long(
            make({"id": [1.0, np.nan, 2.0, np.nan], "item": [*"abcd"]}), **LONG
        )
    assert list_baskets(data) == [["a"], ["c"]]


@pytest.mark.parametrize("load", [pq.read_table, pl.read_parquet])
def test_saved_index_gives_keys(load):
    saved = pd.DataFrame({"tea": [1, 0, 1, 1], "jam": [1, 0, 0, 0]}).query("tea > 0").to_parquet()
    flags, records = (
        build(load(io.BytesIO(saved)))
        for build in (Transactions.from_onehot, Transactions.from_table)
    )
    assert (flags.items, records.items) == (["jam", "tea"], ["jam=0", "jam=1", "tea=1"])
    assert flags.keys.tolist() == records.keys.tolist() == [0, 2, 3]


def test_named_index_can_be_the_key():
    frame = pd.DataFrame(ORDERS).set_index("id")
    for table in (frame, pa.table(frame)):
        assert list_baskets(Transactions.from_long(table, **LONG)) == TWO_BASKETS


@for_each_library
def test_decimals(make):
    frame = make(ORDERS | {"n": [Decimal("1.5"), Decimal("-1.0"), None]})
    assert list_baskets(Transactions.from_long(frame, **LONG, quantity="n")) == [["tea"], ["tea"]]
    assert list_baskets(Transactions.from_onehot(make({"a": [Decimal(0), Decimal(2)]}))) == [
        [],
        ["a"],
    ]
    long_ids = make({"x": [Decimal(10**19 + 1), Decimal(10**19 + 2)]})
    assert Transactions.from_table(long_ids, bins=None).items == [
        f"x={10**19 + 1}",
        f"x={10**19 + 2}",
    ]


def test_types_that_arrow_or_pandas_lack():
    frame = pl.DataFrame(ORDERS).with_columns(big=pl.lit(1, pl.Int128))
    assert list_baskets(Transactions.from_long(frame, **LONG)) == TWO_BASKETS
    with expect_error("unsupported_type"):
        Transactions.from_table(frame)
    views = pa.array(TWO_BASKETS, pa.list_(pa.string_view()))
    for lists in (views, pa.table({"items": views})):
        assert list_baskets(Transactions.from_baskets(lists)) == TWO_BASKETS


@pytest.mark.parametrize("rows", [[[1, 0, 1], [0, 1, 1], [1, 1, 0]], [(2, 0, 0), (0, 3, 0)]])
def test_lists_that_may_be_a_matrix_are_rejected(rows):
    with expect_error("matrix_as_baskets"):
        an.mine(rows, min_count=1)
    assert Transactions.from_onehot(rows).items == [0, 1, 2]
    assert Transactions.from_baskets(rows).count(0) == len(rows)
    assert len(an.mine([[0, 1], [1, 0]], min_count=1)) == 3


@for_each_library
@pytest.mark.parametrize(
    ("build", "columns", "expected"),
    [
        (Transactions.from_onehot, {"id": [1, 2], "tea": [1, 1], "jam": [1, 0]}, TWO_BASKETS),
        (Transactions.from_onehot, {"who": ["a", "b"], "tea": [1, 1], "jam": [1, 0]}, TWO_BASKETS),
        (Transactions.from_onehot, {"age": [34, 51], "tea": [1, 1], "jam": [1, 0]}, TWO_BASKETS),
        (
            Transactions.from_baskets,
            {"n": [2, 1], "a": ["jam", "tea"], "b": ["tea", None]},
            TWO_BASKETS,
        ),
        (Transactions.from_table, {"Unnamed: 0": [0, 1, 2, 3], "x": [*"aaaa"]}, [["x=a"]] * 4),
        (Transactions.from_table, {"s": ["S1", "S2", "S3", "S4"], "x": [*"aaaa"]}, [["x=a"]] * 4),
    ],
)
def test_non_item_column_is_rejected(make, build, columns, expected):
    first, *others = columns
    with expect_error("non_item_column", column=first):
        build(make(columns))
    assert list_baskets(build(make({name: columns[name] for name in others}))) == expected


def test_non_item_columns_can_be_declared_items():
    frame = pd.DataFrame({"id": [1, 2, 3, 4], "tea": 1})
    assert Transactions.from_onehot(frame, items=frame.columns).count("id") == 4
    assert len(Transactions.from_table(frame, bins={"id": None}).items) == 5
    assert len(Transactions.from_baskets(frame.assign(tea="tea").to_numpy()).items) == 5


@for_each_library
@pytest.mark.parametrize(
    "columns",
    [
        ORDERS,
        {"id": [1, 2], "tea": [1, 1], "jam": [1, 0]},
        {"id": [1, 2], "items": TWO_BASKETS},
        {"id": [1, 2], "items": list(map(str, TWO_BASKETS))},
    ],
)
def test_mine_rejects_a_table_with_its_profile(make, columns):
    with expect_error("ambiguous_layout") as caught:
        an.mine(make(columns), min_count=1)
    assert all(repr(name) in caught.value.profile for name in columns)


@for_each_library
def test_baskets_in_one_cell(make):
    assert (
        list_baskets(Transactions.from_baskets(make({"x": list(map(str, TWO_BASKETS))})))
        == TWO_BASKETS
    )
    assert (
        list_baskets(Transactions.from_long(make({"id": [1, 2], "item": TWO_BASKETS}), **LONG))
        == TWO_BASKETS
    )
    with expect_error("list_beside_columns", column="x"):
        Transactions.from_baskets(frame := make({"id": [1, 2], "x": TWO_BASKETS}))
    assert list_baskets(Transactions.from_baskets(frame["x"])) == TWO_BASKETS
    with expect_error("unsplit_cells", value="jam;tea"):
        Transactions.from_baskets(make({"x": ["jam;tea", "tea"]}))


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        ("No.,text / 1,tea / 1,jam / 2,tea", [0]),
        ("1,tea / 1,jam / 2,tea / Total,", [3]),
        ("1,tea / 1,jam / 1 Total, / 2,tea / Grand Total,", [4, 2]),
    ],
)
def test_non_data_row_of_a_long_frame_is_rejected(rows, labels):
    frame = pd.read_csv(io.StringIO(f"id,item / {rows}".replace(" / ", "\n")))
    for label in labels:
        with expect_error("non_data_row", row=label):
            Transactions.from_long(frame, **LONG)
        frame = frame.drop(index=label)
    assert list_baskets(Transactions.from_long(frame, **LONG)) == TWO_BASKETS


def test_margins_of_a_crosstab_are_rejected():
    frame = pd.crosstab(
        pd.Series([1, 1, 2, 3]), pd.Series(["tea", "jam", "tea", "jam"]), margins=True
    )
    with expect_error("non_data_row", row="All"):
        Transactions.from_onehot(frame)
    with expect_error("non_item_column", column="All"):
        Transactions.from_onehot(frame[:-1])


@pytest.mark.parametrize("cells", [[*"123456789?"], [31, 45, "about 23", 52, 38, 27, 61, 45]])
def test_word_among_numbers_is_rejected(cells):
    frame = pd.DataFrame({"x": cells})
    word = next(cell for cell in cells if not str(cell).isdigit())
    with expect_error("non_numeric_cell", column="x", row=cells.index(word), value=word):
        Transactions.from_table(frame)
    assert len(Transactions.from_table(frame, bins={"x": None}).items) == len(set(cells))
    assert len(Transactions.from_table(frame.apply(pd.to_numeric, errors="coerce")).items) == 3


def test_weights_are_aligned_with_the_keys_of_a_dict():
    baskets = {"ann": ["tea"], "bob": ["jam"]}
    data = Transactions.from_baskets(baskets, weights=pd.Series({"bob": 5, "ann": 1}))
    assert data.item_counts().to_dict() == {"jam": 5, "tea": 1}
    assert Transactions.from_baskets(baskets, weights=pd.Series([5, 1])).count("tea") == 5


@pytest.mark.parametrize("layout", ["baskets", "onehot", "table"])
def test_partly_matching_weights_are_rejected(layout):
    frame = pd.DataFrame({"tea": [1, 1]}, index=["ann", "bob"])
    with expect_error("missing_labels", value="ann"):
        getattr(Transactions, f"from_{layout}")(frame, weights=pd.Series({"bob": 5, "cy": 1}))


def test_unusual_polars_and_arrow_types():
    objects = pl.DataFrame({"id": [1, 1, 2], "item": pl.Series(ORDERS["item"], dtype=pl.Object)})
    structs = pl.DataFrame(ORDERS).with_columns(id=pl.struct("id"))
    runs = pa.table(ORDERS | {"id": pc.run_end_encode(pa.array(ORDERS["id"]))})
    items = pa.DictionaryArray.from_arrays([0, 1, 0, 2], pa.array(["tea", "jam", None]))
    for frame in (objects, runs, pa.table({"id": [1, 1, 2, 2], "item": items})):
        assert list_baskets(Transactions.from_long(frame, **LONG)) == TWO_BASKETS
    assert (
        list_baskets(Transactions.from_baskets(pl.Series(TWO_BASKETS, dtype=pl.Object)))
        == TWO_BASKETS
    )
    flags = pl.DataFrame({"tea": [1, 1], "jam": [True, None]})
    assert list_baskets(Transactions.from_onehot(flags)) == TWO_BASKETS
    assert len(an.mine(flags, min_count=1)) == 3
    with expect_error("compound_values", column="id"):
        Transactions.from_long(structs, **LONG)
    with expect_error("repeated_column", column="item"):
        Transactions.from_long(pa.table([[1], ["a"], ["b"]], ["id", "item", "item"]), **LONG)
    for build in (partial(an.mine, min_count=1), partial(Transactions.from_long, **LONG)):
        with expect_error("lazy_frame"):
            build(pl.LazyFrame(ORDERS))


def test_weights_series_is_aligned_with_the_index():
    frame = pd.DataFrame({"x": ["a", "b"], "n": [5, 1]})
    data = Transactions.from_table(frame[["x"]], weights=frame["n"].sort_values())
    assert data.item_counts().to_dict() == {"x=a": 5, "x=b": 1}


def test_like_accepts_results(iris, tmp_path):
    sample, itemsets = an.datasets.iris()[:20], an.mine(iris, min_count=30)
    itemsets.rules().save(tmp_path / "rules.parquet")
    expected = list_baskets(iris[:20])
    for like in (itemsets, an.load(tmp_path / "rules.parquet")):
        assert list_baskets(Transactions.from_table(sample, like=like)) == expected


@pytest.mark.parametrize(
    ("columns", "attributes"),
    [
        ({"code": [7, 10]}, {"code": "item_type_conflict", "value": "code=7"}),
        ({"flag": [1, 0]}, {"code": "item_type_conflict", "value": "flag=0"}),
        ({"age": ["10", "20"]}, {"code": "non_numeric_cell", "column": "age"}),
        ({"Code": ["007"]}, {"parameter": "like", "column": "Code"}),
        ({0: ["007"]}, {"parameter": "like", "column": None}),
    ],
)
def test_like_rejects_columns_that_cannot_match(columns, attributes):
    first = {"code": ["007", "x"] * 2, "flag": [True, False] * 2, "age": [1, 2, 3, 5]}
    with expect_error(**attributes):
        Transactions.from_table(
            pd.DataFrame(columns), like=Transactions.from_table(pd.DataFrame(first))
        )


def make_frame_with_one_label(columns):
    return pd.DataFrame(columns).rename(index=lambda _: 0)


@pytest.mark.parametrize("make", [make_frame_with_one_label, pl.DataFrame, pa.table])
def test_subtotal_is_rejected_in_any_library(make):
    frame = make({"id": ["A", "A", "A Total", "B"], "item": ["tea", "jam", None, "tea"]})
    with expect_error("non_data_row", value="A Total"):
        Transactions.from_long(frame, **LONG)


@for_each_library
def test_record_that_looks_like_units_can_be_kept(make):
    frame = make({"x": [None, "a", "b"], "n": ["kg", "1", "2"]})
    with expect_error("non_data_row", row=0, column="n"):
        Transactions.from_table(frame)
    assert len(Transactions.from_table(frame, bins={"n": None})) == 3
    assert len(Transactions.from_table(make({"x": [None, "a", "b"], "n": ["few", "1", "2"]}))) == 3


@for_each_library
def test_unsplit_cells_of_a_long_frame_are_rejected(make):
    columns = {"id": [1, 2, 2, 3], "item": ["a, b", "a, c", "b, c", "c, a"], "n": [1, 1, 1, -1]}
    with expect_error("unsplit_cells"):
        Transactions.from_long(make(columns), **LONG, quantity="n")
    split = make(columns | {"item": [cell.split(", ") for cell in columns["item"]]})
    assert list_baskets(Transactions.from_long(split, **LONG, quantity="n")) == [[*"ab"], [*"abc"]]


def test_long_table_given_as_baskets_is_rejected():
    with expect_error("non_item_column", column="id"):
        Transactions.from_baskets(pd.DataFrame(ORDERS))


def test_series_of_lists_as_text():
    assert list_baskets(Transactions.from_baskets(pd.Series(map(str, TWO_BASKETS)))) == TWO_BASKETS
