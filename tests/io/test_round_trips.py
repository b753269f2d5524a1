"""Random data, written in each layout and format, is read back whole."""

import csv
import io
import json
import os
import random

import pandas as pd
import pytest
from naive import list_baskets
from workbooks import make_workbook

from apriori_numba import InputError, Transactions

WORDS = ["milk", "bread", "tea", "jam", "fig", "egg", "rice", "soap", "beer", "wine"]
VOCABULARIES = {
    "words": WORDS,
    "phrases": [f"{kind} {word}" for kind in ("whole", "red", "dry") for word in WORDS[:4]],
    "brands": [*WORDS[:6], "7up", "B12", "V8", "1664"],
    "codes": ["E11", "I10", "J45", "K21", "F32", "M54", "N18", "E78"],
    "numbered": [f"I{number}" for number in range(1, 9)],
    "few integers": list(range(1, 13)),
    "many integers": list(range(20_000)),
    "many codes": [f"P{number}" for number in range(20_000)],
}
SIZES = [2, 3, 4, 5, 8, 20, 60, 2000]


def generate_baskets(vocabulary):
    for seed in range(4 * len(SIZES)):
        rng, size = random.Random(seed), SIZES[seed // 4]
        baskets = [rng.sample(vocabulary, rng.randint(1, 4)) for _ in range(size)]
        yield list(map(sorted, baskets)) if seed % 2 else baskets


def get_sizes(data):
    return len(data), data.item_counts().sum()


@pytest.mark.parametrize("vocabulary", VOCABULARIES.values(), ids=VOCABULARIES)
def test_valid_baskets_are_accepted(read, vocabulary):
    for baskets in generate_baskets(vocabulary):
        expected = len(baskets), sum(map(len, baskets))
        text = "".join(",".join(map(str, basket)) + "\n" for basket in baskets)
        assert get_sizes(read(text, layout="baskets")) == expected
        if isinstance(vocabulary[0], int):
            assert get_sizes(read(text.replace(",", " "), "a.dat")) == expected
        padded = pd.DataFrame([dict(enumerate(basket)) for basket in baskets])
        assert get_sizes(Transactions.from_baskets(padded)) == expected
        assert (
            get_sizes(read(padded.to_csv(index=False, header=False), layout="baskets")) == expected
        )


@pytest.mark.parametrize("vocabulary", VOCABULARIES.values(), ids=VOCABULARIES)
def test_valid_long_tables_are_accepted(read, vocabulary):
    for baskets in generate_baskets(vocabulary):
        rows = [(key, item) for key, basket in enumerate(baskets, 1) for item in basket]
        frame, names = pd.DataFrame(rows, columns=["id", "item"]), {"by": "id", "item": "item"}
        assert get_sizes(Transactions.from_long(frame, **names)) == (len(baskets), len(rows))
        assert get_sizes(read(frame.to_csv(index=False), **names)) == (len(baskets), len(rows))


@pytest.mark.parametrize("size", SIZES)
def test_valid_records_and_quantities_are_accepted(read, size):
    for rng in map(random.Random, range(12)):
        columns = {"a": [*"0123", "more"], "b": [*WORDS, None], "c": [1, 2, 3, 4, None]}
        records = pd.DataFrame(
            {name: rng.choices(cells, k=size) for name, cells in columns.items()}
        )
        assert len(Transactions.from_table(records)) == size
        assert len(read(records.to_csv(index=False), layout="table")) == size
        bought = pd.DataFrame({word: rng.choices([0, 0, 1, 2, 3], k=size) for word in WORDS[:4]})
        assert len(Transactions.from_onehot(bought)) == size
        assert len(read(bought.to_csv(index=False), layout="onehot")) == size


SPECIAL_ITEMS = [
    *("Dim Sum", "Colgate Total", "Total", "Omega 3", "Eggs 12 pack", "NA", "None", "kg", "pcs"),
    *("Item 1", "Item 2", "7", "007", "1664", "0", "1", "[red]", "(large)", "{x}", "salt, fine"),
    *('12" pizza', "thé vert", "tea", "jam", "fig", "egg"),
]


def to_cells(layout, baskets, items):
    """Lay `baskets` out as rows of cells. Also returns the options that read them."""
    if layout == "baskets":
        return baskets, {"layout": "baskets"}
    if layout == "long":
        rows = [[key, item] for key, basket in enumerate(baskets, 1) for item in basket]
        return [["order", "product"], *rows], {"by": "order", "item": "product"}
    if layout == "onehot":
        rows = [[int(item in basket) for item in items] for basket in baskets]
        return [items, *rows], {"layout": "onehot"}
    rows = [[*basket, *[None] * (4 - len(basket))] for basket in baskets]
    return [["a", "b", "c", "d"], *rows], {"layout": "table", "bins": None}


def is_numeric_with_nulls(cells):
    """Return whether the null words among `cells` are missing values, by the documented rule."""
    words = {cell for cell in cells if cell and not cell.isdigit()}
    return bool(words) and words <= {"NA", "None"}


def serialize(rows, layout, suffix):
    if suffix in (".csv", ".tsv"):
        csv.writer(text := io.StringIO(), delimiter=",\t"[suffix == ".tsv"]).writerows(rows)
        return text.getvalue()
    if suffix == ".xlsx":
        return make_workbook(suffix, {"data": rows})
    frame = (
        pd.DataFrame({"items": rows})
        if layout == "baskets"
        else pd.DataFrame(rows[1:], columns=rows[0])
    )
    if suffix == ".parquet":
        return frame.to_parquet()
    return json.dumps(rows) if layout == "baskets" else frame.to_json(orient="records", lines=True)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".json"])
@pytest.mark.parametrize("layout", ["baskets", "long", "onehot", "table"])
def test_special_items_give_the_same_baskets_or_an_error(read, layout, suffix):
    round_count, error_count = int(os.environ.get("FUZZ_ROUNDS", 40)), 0
    for rng in map(random.Random, range(round_count)):
        items = rng.sample(SPECIAL_ITEMS, rng.randint(4, 12))
        baskets = [rng.sample(items, rng.randint(1, 4)) for _ in range(rng.choice([3, 8, 40]))]
        baskets.insert(2, rng.sample(items, 2))  # So that the separator occurs.
        rows, options = to_cells(layout, baskets, items)
        if layout == "table" and any(map(is_numeric_with_nulls, zip(*rows[1:], strict=True))):
            continue
        try:
            data = read(serialize(rows, layout, suffix), f"data{suffix}", **options)
        except InputError:
            error_count += 1
            continue
        found = [sorted(item.rpartition("=")[2] for item in each) for each in list_baskets(data)]
        assert found == list(map(sorted, baskets)), (rows, data.read_log)
    assert error_count <= round_count / 5
