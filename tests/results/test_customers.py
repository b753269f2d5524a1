"""`customer_count` and `top_customer_share`, against pandas."""

import numpy as np
import pandas as pd
import pytest
import shop
from assertions import expect_error

import apriori_numba as an

COLUMNS = ["customer_count", "top_customer_share"]


def make_sales(seed, **options):
    """Make sales without returns, in which some orders and some rows name no customer."""
    frame = shop.make_sales(seed, **options).query("quantity > 0")
    is_named = (frame["order"] % 5 > 0) & (np.random.default_rng(seed).random(len(frame)) < 0.9)
    return frame.assign(who=(frame["order"] % 7).where(is_named))


def compute_expected_columns(frame, itemsets):
    onehot, values, _ = shop.make_pivot_tables(frame)
    customers = frame.groupby("order")["who"].first().reindex(onehot.index)
    customers = customers.fillna(pd.Series(-1 - onehot.index, onehot.index))
    rows = []
    for items in map(list, itemsets):
        totals = values.loc[onehot[items].all(axis=1), items].sum(axis=1).groupby(customers).sum()
        rows.append((totals.sum(), len(totals), totals.max() / (totals.sum() or np.nan)))
    return pd.DataFrame(rows, columns=["value", *COLUMNS])


@pytest.mark.bounds_checked
@pytest.mark.parametrize("seed", range(3))
def test_customer_columns_match_pandas(seed, configure):
    configure(cache_bytes=1, min_task_ns=20)
    frames = [make_sales(seed, rows=2000, orders=800), make_sales(seed + 1, first=1000)]
    as_text = frames[1].assign(who=frames[1]["who"].astype("Int64").astype("string"))
    anonymous = make_sales(seed + 2, first=2000).assign(who=np.nan)
    parts = [shop.make_transactions(frame, customer="who") for frame in (frames[0], as_text)]
    data = an.Transactions.concat([shop.make_transactions(anonymous), *parts])
    data = data[data.keys % 11 > 0].with_parents(shop.LEVELS)
    frame = shop.add_groups(pd.concat([*frames, anonymous]).query("order % 11 > 0"))

    itemsets = an.mine(data, min_count=1, max_length=4)
    rules = itemsets.rules()
    rules, itemsets = rules[:: len(rules) // 15], itemsets[:: len(itemsets) // 15]
    for result, sets in (
        (itemsets, itemsets["itemset"]),
        (rules, rules["antecedent"] + rules["consequent"]),
    ):
        expected = compute_expected_columns(frame, sets)
        pd.testing.assert_frame_equal(result.valued(data).to_pandas()[list(expected)], expected)


def test_customer_columns_without_baskets_or_value():
    frame = pd.DataFrame({"order": [1, 1, 2, 3], "item": list("abbc"), "paid": [0.1, 0.2, 0, 0]})
    data = an.Transactions.from_long(
        frame.assign(who="ann"), by="order", item="item", value="paid", customer="who"
    )
    itemsets = an.mine([["a", "b"], ["a", "c"]], min_count=1).valued(data)
    columns = itemsets.to_pandas().set_index("itemset")[COLUMNS].fillna(-1)
    assert dict(zip(columns.index, columns.to_numpy().tolist(), strict=True)) == {
        **{items: [1, 1] for items in [("a",), ("b",), ("a", "b")]},
        ("c",): [1, -1],
        ("a", "c"): [0, -1],
    }


def test_customer_columns_are_dropped_with_the_customers():
    frame = make_sales(0)
    data = shop.make_transactions(frame, customer="who")
    rules = an.mine(data, min_count=9).rules().valued(data)
    for subject in (rules.valued(shop.make_transactions(frame)), rules.evaluate(data)):
        with expect_error("no_customers", value="customer_count"):
            subject.filter(min_customer_count=2)


def test_basket_with_several_customers_counts_for_the_first():
    frame = pd.DataFrame({"order": [1, 1, 2], "item": list("aba"), "who": ["bob", "ann", "bob"]})
    with pytest.warns(an.DataWarning, match="1 of 2 baskets have several"):
        data = an.Transactions.from_long(
            frame.assign(paid=1), by="order", item="item", value="paid", customer="who"
        )
    assert an.mine(data, min_count=2).valued(data)["customer_count"].tolist() == [1]
