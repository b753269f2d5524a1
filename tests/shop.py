"""A shop's sales table with data-quality faults, and reference results from pandas."""

import warnings

import numpy as np
import pandas as pd

import apriori_numba as an

LEVELS = pd.DataFrame(
    {
        "code": list("abcdefghi"),
        "aisle": ["x", "x", "x", "y", "y", "z", "z", None, "w"],
        "floor": ["up", None, "up", "up", "up", "down", "down", "down", None],
    }
)
GROUPS = {
    **dict.fromkeys("abc", ("aisle=x", "floor=up")),
    **dict.fromkeys("de", ("aisle=y", "floor=up")),
    **dict.fromkeys("fg", ("aisle=z", "floor=down")),
    **dict.fromkeys(["aisle=x", "aisle=y"], ("floor=up",)),
    **dict.fromkeys(["h", "aisle=z"], ("floor=down",)),
    "i": ("aisle=w",),
}


def make_sales(seed, rows=400, orders=90, first=0):
    """Make rows with repeats, returns, changing and shared names, and missing cells."""
    rng = np.random.default_rng(seed)
    order = first + rng.integers(orders, size=rows)
    code = rng.choice(list("abcdefghi"), rows, p=np.arange(9, 0, -1) / 45)
    names = {letter: f"{letter.upper()} of {seed}" for letter in "abcdef"} | {
        "g": "mug",
        "h": "mug",
    }
    frame = pd.DataFrame(
        {
            "order": order,
            "code": code,
            "text": [names.get(x) if rng.random() < 0.9 else None for x in code],
            "quantity": rng.choice([1, 2, 5, -1, 0], rows, p=[0.5, 0.2, 0.15, 0.1, 0.05]),
            "price": np.where(rng.random(rows) < 0.05, np.nan, rng.integers(-50, 900, rows) / 100),
            "land": np.array(["FR", "DE", "UK", None])[order % 4],
        }
    )
    frame.loc[rng.random(rows) < 0.1, "land"] = None
    frame.loc[rng.random(rows) < 0.02, ["code", "text"]] = None
    return frame


def make_transactions(frame, **options):
    arguments = {"value": ["quantity", "price"], "attributes": "land"} | options
    with warnings.catch_warnings(action="ignore", category=an.DataWarning):
        return an.Transactions.from_long(
            frame, by="order", item="code", quantity="quantity", **arguments
        )


def make_pivot_tables(frame):
    """Return each order's item mask, its item values, and its `land` attribute."""
    sales = frame[frame["quantity"] > 0].assign(values=lambda f: f["quantity"] * f["price"])
    orders, by_item = sales["order"].unique(), sales.groupby(["order", "code"])["values"]
    presence, values = (
        t.unstack(fill_value=0).reindex(orders, fill_value=0)
        for t in (by_item.size(), by_item.sum())
    )
    return presence > 0, values, sales.groupby("order")["land"].first().reindex(orders)


def add_groups(frame):
    """Repeat each row for each group of its item."""
    items = frame["code"].map(lambda code: [code, *GROUPS.get(code, ())])
    return frame.assign(code=items).explode("code")
