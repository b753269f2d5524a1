"""Names, values and attributes, from frames and from files."""

import numpy as np
import pandas as pd
import pytest
import shop
from assertions import expect_error
from naive import list_baskets
from samples import FRAMES

import apriori_numba as an


def build_with_names(rows, **options):
    frame = pd.DataFrame(rows, columns=["order", "code", "text"], dtype=object)
    return an.Transactions.from_long(frame, by="order", item="code", name="text", **options)


def get_item_values(data):
    itemsets = an.mine(data, min_count=1, max_length=1).valued(data)
    return {
        item: value for (item,), value in zip(itemsets["itemset"], itemsets["value"], strict=True)
    }


def test_items_are_labelled_by_their_most_frequent_name():
    texts = {1: ["jug", "jug ", "?"], 2: ["mug"], 3: [None, "mug"], 4: [None, " "], 5: ["b", "a"]}
    data = build_with_names(
        [(1, code, text) for code in texts for text in texts[code]] + [(1, "jam", "7")]
    )
    assert data.items == [4, "7", "a", "jug", "mug (2)", "mug (3)"]
    assert data.count([1, "jug", 2, "jam"]) == 1
    assert data.drop([2, "jug"]).map_items({5: "five"}).items == [4, "7", "five", "mug (3)"]


def test_labels_never_collide_with_codes_or_labels():
    rows = [("A", "B"), ("B", "x"), (7, "y"), ("7", "y"), ("C", "B (A)")]
    data = build_with_names([(order, *row) for order, row in enumerate(rows)])
    assert len(data.items) == 5
    assert [data.containing(code).tolist() for code, _ in rows] == [[0], [1], [2], [3], [4]]


def test_concat_matches_by_code_and_keeps_the_first_name():
    first = build_with_names([(1, "A", "mug"), (1, "B", None), (1, "C", "jug")])
    later = build_with_names([(2, "A", "MUG, BLUE"), (2, "B", "pot"), (2, "D", "jug")])
    unnamed = an.Transactions.from_baskets([["A", "mug", "D", "E"]])
    assert list_baskets(an.Transactions.concat([first, later, unnamed])) == [
        ["jug (C)", "mug", "pot"],
        ["jug (D)", "mug", "pot"],
        ["E", "jug (D)", "mug"],
    ]


@pytest.mark.parametrize("library", FRAMES)
def test_from_long_accepts_every_frame_type(library):
    frame = shop.make_sales(1).dropna()
    presence, values, countries = shop.make_pivot_tables(frame)
    converted = FRAMES[library](frame.to_dict("list"))
    if library == "categorical":
        converted = converted.astype({"quantity": int, "price": float})
    data = shop.make_transactions(converted, name="text")
    assert data.attributes["land"].tolist() == countries.tolist()
    assert data.sizes.to_dict() == presence.sum(axis=1).to_dict()
    assert get_item_values(data)["A of 1"] == pytest.approx(values["a"].sum())


def test_attributes_survive_selection_and_concat():
    frame = shop.make_sales(2)
    data, countries = shop.make_transactions(frame, value=None), shop.make_pivot_tables(frame)[2]
    pd.testing.assert_series_equal(data.attributes["land"], countries)
    combined = an.Transactions.concat([data[::-2].drop("a"), an.Transactions.from_baskets([["b"]])])
    assert combined.attributes["land"].fillna("").tolist() == [*countries[::-2].fillna(""), ""]
    assert an.Transactions.from_baskets([["b"]]).attributes.shape == (1, 0)


@pytest.mark.parametrize(
    ("column", "cell", "attributes"),
    [
        ("price", "free", {"code": "non_numeric_cell", "row": "second", "value": "free"}),
        ("price", np.inf, {"code": "infinite_value", "row": "second"}),
        ("land", "DE", {"code": "inconsistent_attribute", "row": "first"}),
    ],
)
def test_invalid_cell_is_rejected_unless_its_row_is_dropped(column, cell, attributes):
    rows = [[7, code, 1, 2.5, "FR"] for code in "ab"]
    names = ["order", "code", "quantity", "price", "land"]
    frame = pd.DataFrame(rows, ["first", "second"], names, object)
    frame.loc["second", column] = cell
    with expect_error(column=column, **attributes):
        shop.make_transactions(frame)
    assert get_item_values(shop.make_transactions(frame.assign(quantity=[2, -1]))) == {"a": 5}


def test_missing_values_are_counted_in_a_warning():
    frame = pd.DataFrame({"order": 1, "code": list("aab"), "paid": [2, None, None]})
    with pytest.warns(an.DataWarning, match="2 of 3 rows have no 'paid'"):
        data = an.Transactions.from_long(frame, by="order", item="code", value="paid")
    assert get_item_values(data) == {"a": 2, "b": 0}


@pytest.mark.filterwarnings("ignore::apriori_numba.DataWarning")
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "jsonl"])
def test_file_and_frame_give_equal_transactions(suffix, tmp_path):
    frame, path = shop.make_sales(3), tmp_path / f"sales.{suffix}"
    if suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    columns = {"quantity": "Quantity", "name": "TEXT", "value": ["quantity", 4]}
    data = an.read(path, by="order", item="code", attributes=["land", "order"], **columns)
    expected = shop.make_transactions(frame, name="text")
    assert list_baskets(data) == list_baskets(expected)
    assert get_item_values(data) == pytest.approx(get_item_values(expected))
    assert data.attributes["land"].fillna("").tolist() == list(
        expected.attributes["land"].fillna("")
    )
    assert data.attributes["order"].tolist() == expected.keys.tolist()


def read_amounts(read, amounts):
    rows = (
        f"{order};{item};{paid}" for order, item, paid in zip("112", "abc", amounts, strict=True)
    )
    return read("\n".join(["order;item;paid", *rows]), by="order", item="item", value="paid")


@pytest.mark.parametrize(
    "amounts",
    [
        ["1234.50", "-2.00", "3"],
        ["1,234.50", "-2.00", "3"],
        ["1.234,50", "-2,00", "3"],
        ["1 234,5", "-2", "3"],
        ["£1,234.50", "-£2.00", "£3.00"],
        ["1.234,50\xa0€", "-2,00 €", "3,00 €"],
    ],
)
def test_currency_formats_are_parsed(read, amounts):
    assert get_item_values(read_amounts(read, amounts)) == {"a": 1234.5, "b": -2, "c": 3}


@pytest.mark.parametrize(
    ("amounts", "code", "row"),
    [
        (["1", "free", "3"], "non_numeric_cell", 3),
        (["$1", "$2", "€3"], "non_numeric_cell", 4),
        (["1.5", "(2.00)", "3"], "non_numeric_cell", 3),
        (["1.50", "2.25", "3,75"], "non_numeric_cell", 4),
        (["1,234", "2", "3"], "ambiguous_number", 2),
        (["850", "1.200", "3"], "ambiguous_number", 3),
    ],
)
def test_ambiguous_amount_is_rejected(read, amounts, code, row):
    with expect_error(code, column="paid", row=row, value=amounts[row - 2]):
        read_amounts(read, amounts)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,land,a,b\n1,FR,1,0\n2,DE,1,1\n", {"layout": "onehot"}),
        ("id,land,x,y\n1,FR,a\n2,DE,a,b\n", {"layout": "baskets"}),
        ("id,land,items\n1,FR,a\n2,DE,a|b\n", {"item_sep": "|"}),
        ("id,land,items\n1,FR,a\n2,DE,a|b\n", {"item_sep": "|", "item": "items"}),
    ],
)
def test_attributes_in_each_layout(read, text, options):
    data = read(text, by="id", attributes="land", **options)
    assert list_baskets(data) == [["a"], ["a", "b"]]
    assert data.attributes["land"].to_dict() == {"1": "FR", "2": "DE"}


def test_value_is_rejected_for_cells_with_several_items(read):
    with expect_error("several_items_in_cell"):
        read("id,items,paid\n1,a|b,3\n", by="id", item="items", item_sep="|", value="paid")
    frame = pd.DataFrame({"id": [1], "items": [["a", "b"]], "paid": [3]})
    with expect_error("several_items_in_cell"):
        an.Transactions.from_long(frame, by="id", item="items", value="paid")


def test_inconsistent_attribute_suggests_a_derivation(read):
    text = "order,item,time\n1,tea,09:59\n1,jam,10:00\n"
    with expect_error("inconsistent_attribute", column="time") as caught:
        read(text, by="order", item="item", attributes="time")
    assert caught.value.suggestions


@pytest.mark.parametrize(
    "names",
    [
        {"1": "jug ", 2: "mug", 3: "mug", 9: "unsold"},
        pd.Series(["jug", "jug", "?", "mug", "mug", None], [1, 1, 1, 2, 3, 4]),
        pd.DataFrame({"code": [1, 2, 3], "text": ["jug", "mug", "mug"]}),
    ],
)
def test_with_names_has_the_meaning_of_name(names):
    data = an.Transactions.from_baskets([[1, 2], [3, 4]]).with_names(names)
    assert list_baskets(data) == [["jug", "mug (2)"], [4, "mug (3)"]]
    assert data.count([1, "mug (2)"]) == 1


def test_with_names_keeps_groups_and_values():
    data = shop.make_transactions(shop.make_sales(0)).with_parents(shop.LEVELS)
    renamed = data.with_names({"a": "Apple"})
    assert get_item_values(renamed)["Apple"] == pytest.approx(get_item_values(data)["a"])
    assert len(an.mine(renamed, min_count=3)) == len(an.mine(data, min_count=3))
    with expect_error("no_matching_item", parameter="names"):
        data.with_names({"z": "Zest"})


def cancel_returns(frame):
    """Apply the definition of `customer=` row by row."""
    customers = frame["who"].fillna("order " + frame["order"].astype(str))
    sales = {}
    for label, row in frame[frame["quantity"] > 0].iterrows():
        sales.setdefault((customers[label], row["code"], row["quantity"]), []).append(label)
    for label, row in frame[frame["quantity"] < 0].iterrows():
        del sales.get((customers[label], row["code"], -row["quantity"]), [])[-1:]
    return frame.loc[sorted(label for labels in sales.values() for label in labels)]


@pytest.mark.parametrize("seed", range(6))
def test_returns_cancel_the_last_sales_of_their_customer(seed):
    rng = np.random.default_rng(seed)
    orders = rng.integers(40, size=300)
    frame = pd.DataFrame(
        {
            "order": np.sort(orders) if seed % 2 else orders,
            "code": rng.choice([*"abc"], 300),
            "quantity": rng.choice([1, 1, 2, 2, -1, -2, 0], 300),
            "price": rng.integers(1, 99, 300),
        }
    )
    frame["who"] = np.array(["ann", "bob", "cy", None])[frame["order"] % 4]
    data = shop.make_transactions(frame, customer="who", attributes=None)
    remaining = cancel_returns(frame)
    expected = shop.make_transactions(remaining, attributes=None)
    assert (data.keys.tolist(), list_baskets(data)) == (
        expected.keys.tolist(),
        list_baskets(expected),
    )
    assert get_item_values(data) == get_item_values(expected)
    cancelled_count = (frame["quantity"] > 0).sum() - len(remaining)
    assert data.read_log[1].startswith(f"Skipped {cancelled_count} rows (a sale that a return")
