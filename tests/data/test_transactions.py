"""Building `Transactions` from each kind of input, and their methods."""

import pickle

import naive
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from assertions import expect_error
from naive import list_baskets, parse_baskets, to_dict
from samples import FRAMES
from scipy import sparse

import apriori_numba as an
from apriori_numba import Transactions
from apriori_numba.data import baskets as basket_lists

LISTS = [["a", "b"], [], ["b", "c", "b"]]
SETS = [["a", "b"], [], ["b", "c"]]
CELLS = np.array([[1, 1, 0], [0, 0, 0], [0, 1, 1]])
ONEHOT = pd.DataFrame(CELLS, columns=["a", "b", "c"])
LONG = {"order": [7, 9, 8, 7, 8], "item": ["a", None, "b", "b", "c"]}


@pytest.mark.parametrize(
    "make",
    [
        lambda: LISTS,
        lambda: (iter(basket) for basket in LISTS),
        lambda: [set(basket) for basket in LISTS],
        lambda: [np.array(basket) for basket in LISTS],
        lambda: [["a", "b", np.nan], None, ["b", pd.NA, "c", None]],
        lambda: dict(zip("xyz", LISTS, strict=True)),
        lambda: pd.Series(LISTS),
        lambda: pl.Series(LISTS),
        lambda: pa.array([["x"], *LISTS])[1:],
        lambda: pa.chunked_array([[["a", "b"], None], [["b", "c"]]]),
        lambda: pd.DataFrame([["a", "b", None], [None] * 3, ["b", "c", "b"]]),
    ],
)
@pytest.mark.bounds_checked
def test_from_baskets(make):
    assert list_baskets(Transactions.from_baskets(make())) == SETS


def test_long_generator_is_read_in_chunks(monkeypatch):
    monkeypatch.setattr(basket_lists, "_CHUNK_BASKETS", 10)
    baskets = naive.make_random_baskets(0, 100)
    assert list_baskets(Transactions.from_baskets(iter(baskets))) == [
        sorted(set(b)) for b in baskets
    ]


def test_items_are_sorted_builtin_values():
    data = Transactions.from_baskets([["b", np.int8(10), "007", 9.0, "B", np.str_("é"), -(2**62)]])
    assert data.items == [-(2**62), 9, 10, "007", "B", "b", "é"]
    assert {type(item) for item in data.items} == {int, str}
    assert an.mine(data, min_count=1, min_length=7)["itemset"][0] == tuple(data.items)
    assert Transactions.from_baskets([[2**60 + 1, 2.0]]).items == [2, 2**60 + 1]


@pytest.mark.parametrize(
    ("baskets", "code"),
    [
        (["milk", "bread"], "invalid_basket"),
        ([["a"], "bread"], "invalid_basket"),
        ([1, 2], "invalid_basket"),
        ("baskets.csv", "invalid_basket"),
        ([[1.5]], "invalid_item"),
        ([[1, True]], "invalid_item"),
        ([[True, False]], "invalid_item"),
        ([["a", b"b"]], "invalid_item"),
        ([[("a", 1)]], "invalid_item"),
        ([[["a"], "b"]], "invalid_item"),
        ([[2**64]], "invalid_item"),
        ([["\ud800"]], "invalid_item"),
    ],
)
def test_invalid_baskets_are_rejected(baskets, code):
    with expect_error(code):
        Transactions.from_baskets(baskets)


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_from_long(frame):
    data = Transactions.from_long(frame(LONG), by="order", item="item")
    assert (list_baskets(data), data.keys.tolist()) == (SETS, [7, 9, 8])
    swapped = Transactions.from_long(
        frame({k: v[2:] for k, v in LONG.items()}), by="item", item="order"
    )
    assert (list_baskets(swapped), swapped.keys.tolist()) == ([[7, 8], [8]], ["b", "c"])


@pytest.mark.bounds_checked
def test_from_long_with_several_keys_and_quantities():
    frame = pd.DataFrame(
        {"shop": list("xxyyyx"), "day": [1, 1, 1, 2, 2, 1], "item": list("abacde")}
    ).assign(quantity=[1, 2, 1, -1, 0, np.nan])
    data = Transactions.from_long(frame, by=["shop", "day"], item="item", quantity="quantity")
    assert (list_baskets(data), data.keys.tolist()) == (
        [["a", "b", "e"], ["a"]],
        [("x", 1), ("y", 1)],
    )
    assert data.items == ["a", "b", "e"]


def test_rows_without_a_key_are_counted_in_a_warning():
    frame = pd.DataFrame({"order": [1, None, None], "item": list("abc")})
    with pytest.warns(an.DataWarning, match="2 of 3 rows") as caught:
        assert list_baskets(Transactions.from_long(frame, by="order", item="item")) == [["a"]]
    assert caught[0].filename == __file__


def test_unknown_column_is_rejected():
    with expect_error("unknown_column", column="ordr"):
        Transactions.from_long(pd.DataFrame(LONG), by="ordr", item="item")


@pytest.mark.parametrize(
    "matrix",
    [
        ONEHOT,
        ONEHOT[["c", "a", "b"]] * 2.5,
        ONEHOT.astype(bool),
        ONEHOT.where(ONEHOT > 0),
        ONEHOT.astype("boolean").where(ONEHOT > 0),
        ONEHOT.astype({"a": bool, "b": object, "c": "Int64"}),
        ONEHOT.astype(pd.SparseDtype(int, 0)),
        ONEHOT.astype(pd.SparseDtype(int, 1)),
        ONEHOT.astype(bool).astype({"a": pd.SparseDtype(bool)}),
        pl.from_pandas(ONEHOT),
        pa.table(ONEHOT.astype(bool)),
    ],
)
def test_from_onehot_frames(matrix):
    assert list_baskets(Transactions.from_onehot(matrix)) == SETS


@pytest.mark.parametrize(
    "convert",
    [np.array, np.asfortranarray, lambda cells: cells > 0, sparse.csr_array, sparse.coo_matrix],
)
@pytest.mark.bounds_checked
def test_from_onehot_matrices(convert):
    cells = (np.random.default_rng(0).random((131, 5)) < 0.4).astype(int)
    expected = [np.flatnonzero(row).tolist() for row in cells]
    assert list_baskets(Transactions.from_onehot(convert(cells))) == expected
    named = Transactions.from_onehot(convert(cells), items=[4, 3, 2, 1, 0], weights=[2] * 131)
    assert list_baskets(named)[::2] == [sorted(4 - item for item in row) for row in expected]


@pytest.mark.parametrize(("column_count", "density"), [(5, 0.5), (150, 0.9), (150, 0.01)])
@pytest.mark.parametrize("row_count", [1, 63, 64, 700])
@pytest.mark.bounds_checked
def test_sparse_matrix_is_read_at_any_density(row_count, column_count, density, batching):
    cells = np.random.default_rng(0).random((row_count, column_count)) < density
    names = list(range(column_count))[::-1]
    data = Transactions.from_onehot(sparse.csr_array(cells), items=names)
    assert np.array_equal(data.to_onehot()[names], cells)
    assert len(an.mine(data, min_count=1, max_length=2)) == np.triu(cells.T @ cells).sum()


def test_stored_zeros_and_repeats_in_a_sparse_matrix():
    matrix = sparse.csr_array(([1, 0, 1, 1], [2, 0, 2, 1], [0, 3, 4]), shape=(2, 3))
    assert list_baskets(Transactions.from_onehot(matrix)) == [[2], [1]]
    assert matrix.indices.tolist() == [2, 0, 2, 1]


@pytest.mark.parametrize(
    ("matrix", "code"),
    [
        (-CELLS, "negative_cell"),
        (sparse.csr_array(-CELLS), "negative_cell"),
        (CELLS[0], "invalid_shape"),
        (ONEHOT.astype(str), "non_numeric_cell"),
        (ONEHOT.set_axis(list("aab"), axis=1), "repeated_column"),
        (ONEHOT.set_axis(pd.MultiIndex.from_product([["x"], list("abc")]), axis=1), "invalid_item"),
    ],
)
def test_invalid_onehot_is_rejected(matrix, code):
    with expect_error(code):
        Transactions.from_onehot(matrix)


@pytest.mark.parametrize("weights", [[1], [1, -1], [1, 0.5], [1, np.nan], ["1", "2"], [2**62] * 2])
def test_invalid_weights_are_rejected(weights):
    with expect_error(parameter="weights"):
        Transactions.from_baskets(parse_baskets("a b"), weights=weights)


def test_input_arrays_are_copied():
    cells, weights = CELLS > 0, np.array([1, 2, 3])
    data = Transactions.from_onehot(cells, weights=weights)
    cells[:], weights[:] = True, 9
    counts = data.item_counts()
    counts[:] = 0
    assert (len(data), data.item_counts().to_dict()) == (6, {1: 4, 2: 3, 0: 1})


def test_concat():
    first = Transactions.from_baskets([["b", 1]], weights=[2])
    combined = Transactions.concat([first, Transactions.from_onehot(ONEHOT)])
    assert list_baskets(combined) == [[1, "b"], [1, "b"], *SETS]
    assert combined.keys.tolist() == [0, 1, 2, 3]
    named = Transactions.from_baskets({"x": ["a"]})
    assert Transactions.concat([named, named]).keys.tolist() == ["x", "x"]


def test_many_items_across_batches_get_wider_codes():
    parts = [Transactions.from_baskets([range(start, start + 200)]) for start in (0, 150)]
    assert list_baskets(Transactions.concat(parts)) == [list(range(200)), list(range(150, 350))]


@pytest.fixture
def shop():
    baskets = {"x": ["milk", "Milk", "tea"], "y": ["milk"], "z": ["tea", "milk"]}
    return Transactions.from_baskets(baskets, weights=[1, 5, 2])


def test_count_and_containing(shop):
    assert (len(shop), shop.count("milk"), shop.count(["tea", "milk"])) == (8, 8, 3)
    assert shop.containing(["tea", "milk"]).tolist() == ["x", "z"]
    with expect_error("unknown_item", value="tee"):
        shop.count("tee")


def test_selecting_rows(shop):
    assert shop[1:].keys.tolist() == shop[shop.keys != "x"].keys.tolist() == ["y", "z"]
    assert (len(shop[1:]), shop[1:].count("Milk"), len(shop[:0])) == (7, 0, 0)
    with expect_error("invalid_selection"):
        shop[[True, False]]


def test_dropping_and_mapping_items(shop):
    assert shop.drop("milk").item_counts().to_dict() == {"tea": 3, "Milk": 1}
    assert shop.map_items(str.lower).item_counts().to_dict() == {"milk": 8, "tea": 3}
    for mapping in ({"tea": 7}, pd.Series({"tea": 7, "milk": None})):
        assert shop.map_items(mapping).items == [7, "Milk", "milk"]
    with expect_error("no_matching_item"):
        shop.map_items({"coffee": "drink"})
    with expect_error("repeated_labels"):
        shop.map_items(pd.Series(["a", "b"], index=["tea", "tea"]))


def test_drop_can_ignore_unknown_items(shop):
    assert shop.drop(["milk", "coffee"], errors="ignore").items == ["Milk", "tea"]
    with expect_error("unknown_item", value="coffee"):
        shop.drop(["milk", "coffee"])
    with expect_error(parameter="errors"):
        shop.drop("milk", errors="skip")


def test_pickling(shop):
    copy = pickle.loads(pickle.dumps(shop))
    assert copy.to_onehot().equals(shop.to_onehot())
    assert to_dict(an.mine(copy, min_count=1)) == to_dict(an.mine(shop, min_count=1))


def test_example_data():
    assert an.datasets.iris().shape == (150, 5)
    replicated = an.datasets.iris(1000, seed=1)
    assert replicated.equals(an.datasets.iris(1000, seed=1))
    assert replicated.value_counts().min() == 6
    generated = an.datasets.synthetic(5000, items=200, mean_length=8)
    assert len(generated) == 5000
    assert 7 < generated.item_counts().sum() / 5000 < 8.5
    assert generated.item_counts().equals(
        an.datasets.synthetic(5000, items=200, mean_length=8).item_counts()
    )
    assert an.mine(generated, min_support=0.01).rules().top(1)["lift"][0] > 5
