"""Random inputs that several test modules share."""

import random

import naive
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import apriori_numba as an

FRAMES = {
    "pandas": pd.DataFrame,
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "categorical": lambda columns: pd.DataFrame(columns).astype("category"),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "arrow-backed": lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.DataFrame,
    "polars categorical": lambda c: pl.DataFrame(c).cast({pl.String: pl.Categorical}),
    "arrow": pa.table,
    "arrow in chunks": lambda c: pa.concat_tables([pa.table(c)[:2], pa.table(c)[2:]]),
}


def make_random_case(seed, size):
    """Draw data, with weights for a third of the seeds, and a threshold."""
    baskets = naive.make_random_baskets(seed, size)
    weights = naive.make_random_weights(seed, size) if seed % 3 == 0 else None
    data = an.Transactions.from_baskets(baskets, weights=weights)
    return baskets, weights, data, max(1, round(len(data) * random.Random(seed).random() ** 4 / 2))


def make_random_rules(seed):
    """Draw a random subset of the rules, as a filter would select."""
    *_, data, count = make_random_case(seed, 50)
    rules = an.mine(data, min_count=count, max_length=5).rules(0.3)
    return rules[np.random.default_rng(seed).permutation(len(rules))[: [400, 40][seed % 4 // 2]]]


def make_random_constraints(seed, data):
    """Draw lengths and required items, and return them with their predicate on an itemset."""
    rng = random.Random(seed)
    min_length, max_length = rng.choice([(1, 99), (1, 99), (1, 1), (1, 2), (2, 3), (3, 99)])
    frequent_items = data.item_counts().index[:6].tolist()
    required = rng.sample(frequent_items, min(rng.choice([0, 0, 1, 2]), len(frequent_items)))
    options = {"min_length": min_length, "max_length": max_length, "containing": required}
    return (
        options,
        lambda itemset: min_length <= len(itemset) <= max_length and set(required) <= set(itemset),
    )


SPECIAL_LABELS = [
    "</script><img src=x>",
    "=1+1",
    "$x_1$",
    "ham",
    "hamburger meat",
    'salt, "fine"',
    "牛奶",
]


def make_rules_with_special_labels():
    """Make more rules than the explorer draws, with labels that must be escaped."""
    labels = [*SPECIAL_LABELS, 7, "tea", "fig"]
    cells = np.random.default_rng(0).random((300, len(labels))) < np.linspace(0.3, 0.7, len(labels))
    return an.mine(an.Transactions.from_onehot(cells, items=labels), min_count=12).rules()
