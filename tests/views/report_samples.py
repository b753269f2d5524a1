"""Results with money, and subgroups, for the tests of reports."""

import numpy as np
import pandas as pd

import apriori_numba as an

PRODUCTS = [
    "PINK REGENCY TEACUP AND SAUCER",
    "GREEN REGENCY TEACUP AND SAUCER",
    "JUMBO  BAG RED RETROSPOT",
    "SET OF 3 CAKE TINS PANTRY DESIGN",
    "Crème brûlée",
    *(f"LUNCH BAG {color}" for color in ("RED", "BLUE", "BLACK", "WOODLAND", "APPLE")),
]


def make_sales(order_count=600):
    """Make a long table in which the second product mostly follows the first."""
    rng = np.random.default_rng(0)
    cells = rng.random((order_count, len(PRODUCTS))) < 0.3
    cells[:, 1] = np.where(rng.random(order_count) < 0.8, cells[:, 0], cells[:, 1])
    orders, products = cells.nonzero()
    return pd.DataFrame(
        {
            "order": orders,
            "code": [f"C{100 + product}" for product in products],
            "name": np.array(PRODUCTS)[products],
            "paid": rng.integers(5_000, 40_000, len(orders)) / 100,
        }
    )


def make_valued_rules():
    baskets = an.Transactions.from_long(
        make_sales(), by="order", item="code", name="name", value="paid"
    )
    return an.mine(baskets, min_count=10, max_length=3).rules().valued(baskets)


def make_people(row_count=800):
    """Make a table in which `hours` depends on `age` and `team`."""
    rng = np.random.default_rng(0)
    age, team = rng.integers(18, 70, row_count), rng.choice(["<i>a", "b", "c"], row_count)
    hours = 40 + 6 * (team == "<i>a") + 4 * (age >= 50) + rng.normal(0, 4, row_count)
    return pd.DataFrame({"age": age, "team": team, "hours": hours})
