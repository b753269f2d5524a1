"""The calls that qualify rules, each beside the call that its time is judged by."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import apriori_numba as an

from ..comparison import Context
from ..measurement import measure_ms, measure_peak_mb
from ..report import RATIO, Row, Table

_DATA_NAMES = "groceries", "bakery", "online retail"
_SYNTHETIC_ROW_COUNT = 50_000
_RULE_COUNT = 10_000
_MONTH_COUNT = 12


def _iter_data(context: Context) -> Iterator[tuple[str, an.Transactions]]:
    """Yield each data set at its own size, and repeated ten times."""
    row_count = context.scale_size(_SYNTHETIC_ROW_COUNT)
    named_data = {"synthetic": an.datasets.synthetic(row_count)}
    workloads = context.catalog.iter_workloads(*((name,) for name in _DATA_NAMES))
    named_data |= {each.name: an.Transactions.from_onehot(each.matrix) for each in workloads}
    for name, data in named_data.items():
        yield name, data
        yield f"{name}, 10x", an.Transactions.concat([data] * 10)


def _measure_shortlist(data: an.Transactions) -> Row:
    shortlist_ms = measure_ms(an.best_rules(data).shortlist, 5)
    search_ms = measure_ms(partial(an.best_rules, data), 3, warm_up=False)
    return {
        "shortlist ms": shortlist_ms,
        "best_rules ms": search_ms,
        RATIO: search_ms / shortlist_ms,
    }


def _measure_adjustment(data: an.Transactions, rules: an.Rules, month_count: int) -> Row:
    """Time `adjust_lift`, and `compare` with one group for each of its strata."""
    months = pd.Series(np.arange(len(data)) % month_count, data.keys)
    size_classes = np.ceil(4 * np.log2(data.sizes.clip(lower=0.5)))
    strata = size_classes * month_count + months
    adjust = partial(rules.adjust_lift, data, months if month_count > 1 else None)
    adjust_ms = measure_ms(adjust, 2)
    compare_ms = measure_ms(partial(rules.compare, data, strata), 1, warm_up=False)
    return {
        "Rules": len(rules),
        "Strata": strata.nunique(),
        "adjust_lift ms": adjust_ms,
        "MB": measure_peak_mb(adjust),
        "compare ms": compare_ms,
        RATIO: compare_ms / adjust_ms,
    }


def _iter_adjustment_rows(context: Context) -> Iterator[Row]:
    for name, data in _iter_data(context):
        rules = an.best_rules(data, context.scale_size(_RULE_COUNT))
        rules[:1].compare(data, data.sizes)  # Load the kernels before the one timed run.
        usual_rules = rules[: len(rules) // 10]
        cases = (usual_rules, 1), (rules, 1), (usual_rules, _MONTH_COUNT)
        for subject, month_count in cases[:1] if name.endswith("10x") else cases:
            yield {"Data": name} | _measure_adjustment(data, subject, month_count)


def _iter_selection_rows(context: Context) -> Iterator[Row]:
    for row_count in map(context.scale_size, (_SYNTHETIC_ROW_COUNT, 10 * _SYNTHETIC_ROW_COUNT)):
        random = np.random.default_rng(0)
        orders = np.repeat(np.arange(row_count), random.geometric(1 / 8, row_count))
        items = (1000 * random.random(len(orders)) ** 3).astype(np.int64)
        sales = pd.DataFrame({"order": orders, "item": items, "paid": random.random(len(orders))})
        sales["customer"] = random.integers(row_count // 5, size=row_count)[orders]
        build = partial(an.Transactions.from_long, sales, by="order", item="item", value="paid")
        data, with_customers = build(), build(customer="customer")
        itemsets = an.mine(data, top_k=context.scale_size(_RULE_COUNT // 2), min_length=2)
        rules, groups = itemsets.rules(), {item: item % 20 for item in data.items}
        calls = {
            "valued": partial(rules.valued, data),
            "valued, with customers": partial(rules.valued, with_customers),
            "filter(across=)": partial(rules.filter, across=groups),
            "Itemsets.compare": partial(itemsets.compare, data, data.keys % _MONTH_COUNT),
        }
        times = {f"{name} ms": measure_ms(call, 2) for name, call in calls.items()}
        yield {"Baskets": row_count, "Itemsets": len(itemsets), "Rules": len(rules)} | times


def run_findings(context: Context) -> Iterator[Table]:
    """`shortlist` with its evidence, `adjust_lift`, customers and groups."""
    rows = ({"Data": name} | _measure_shortlist(data) for name, data in _iter_data(context))
    yield Table("The shortlist of the default best rules", rows)
    note = "The strata are the size classes, or those of each of 12 months."
    yield Table(
        "`adjust_lift`, and `compare` with as many groups", _iter_adjustment_rows(context), note
    )
    yield Table("Customers, item groups and 12 months", _iter_selection_rows(context))
