"""Inputs that are large enough to be encoded in several chunks."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from apriori_numba import Transactions
from apriori_numba.data.table import factorize
from apriori_numba.data.transactions import to_dataset

ROW_COUNT = 140_000
TEMPLATES = [
    "{}",
    "{:07}",
    "{:08}",
    "product number {}",
    "{} with the same long end",
    "茶{}",
    "{}\0",
]


def make_strings(size, distinct):
    numbers = np.random.default_rng(distinct).integers(distinct, size=size).tolist()
    return [TEMPLATES[number % 7].format(number // 7) for number in numbers]


def to_item_sets(data):
    offsets, codes = to_dataset(data).database.rows
    items = np.array(list(data.items), object)[codes]
    return dict(zip(data.keys, map(set, np.split(items, offsets[1:-1])), strict=True))


@pytest.mark.parametrize("data_type", [pa.string(), pa.large_string()])
@pytest.mark.parametrize("distinct", [3, 1_000, 1_000_000])
def test_factorize_numbers_strings_by_first_appearance(data_type, distinct):
    values = ["", *make_strings(ROW_COUNT, distinct), "", "x"]
    array = pa.array(["skipped", *values], data_type)[1:]
    codes, dictionary = factorize(pa.chunked_array([array[:70_001], array[:0], array[70_001:]]))
    assert dictionary.to_pylist() == list(dict.fromkeys(values))
    assert dictionary.take(codes).to_pylist() == values


@pytest.mark.parametrize("data_type", [pa.string(), pa.large_string()])
@pytest.mark.parametrize("last", ["12345678", "123456789", None])
def test_factorize_keeps_short_strings_distinct(data_type, last):
    special = ["", " ", "7 ", "07", "7\0", "ÿ", "茶茶é", "12345678"]
    values = [*map(str, range(ROW_COUNT)), *special, *special, last]
    array = pa.array(["skipped", *values], data_type)[1:]
    codes, dictionary = factorize(pa.chunked_array([array[:9], array[:0], array[9:]]))
    assert dictionary.to_pylist() == [x for x in dict.fromkeys(values) if x is not None]
    assert dictionary.take(pa.array(codes, mask=codes < 0)).to_pylist() == values


def test_factorize_gives_nulls_a_negative_code():
    codes, dictionary = factorize(pa.array(["b", None, "a"] * ROW_COUNT))
    assert (codes.tolist(), dictionary.to_pylist()) == ([0, -1, 1] * ROW_COUNT, ["b", "a"])


@pytest.mark.parametrize(
    "convert_keys",
    [
        lambda key: key,
        lambda key: key * 10**12 - 5,
        lambda key: key.astype(np.uint64) + np.uint64(2**63),
        lambda key: [f"order {number}" for number in key],
    ],
    ids=["dense", "sparse", "unsigned", "text"],
)
def test_shuffled_rows_are_grouped_by_key(convert_keys):
    keys, items = (
        convert_keys(np.random.default_rng(0).integers(30_000, size=ROW_COUNT)),
        make_strings(ROW_COUNT, 500),
    )
    frame = pd.DataFrame({"order": keys, "item": items})
    expected = {}
    for key, item in zip(frame["order"].tolist(), items, strict=True):
        expected.setdefault(key, set()).add(item)
    data = Transactions.from_long(frame, by="order", item="item")
    assert list(to_item_sets(data).items()) == list(expected.items())


@pytest.mark.parametrize("distinct", [40, 1_000_000])
def test_from_baskets_with_mixed_item_types(monkeypatch, distinct):
    monkeypatch.setattr("apriori_numba.data.baskets._CHUNK_BASKETS", 45_000)
    words = iter(make_strings(300_000, distinct))
    baskets = [
        [
            next(words),
            next(words),
            next(words),
            index % distinct - 2,
            *[None] * (index % 1_000 == 0),
        ]
        for index in range(100_000)
    ]
    baskets[7] += ["long " * 1_000_000, np.int64(12)]
    expected = {index: set(basket) - {None} for index, basket in enumerate(baskets)}
    assert to_item_sets(Transactions.from_baskets(baskets)) == expected
