"""The analysis of rules: values, segments, hierarchies, the explorer, reports and serving."""

import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import apriori_numba as an

from ..comparison import Context
from ..measurement import measure_ms, measure_peak_mb
from ..report import RATIO, Row, Table

_RETAIL_OPTIONS = frozendict(
    by="InvoiceNo",
    item="StockCode",
    quantity="Quantity",
    value=["Quantity", "UnitPrice"],
    attributes="Country",
)
_LOOP_RULE_COUNT = 200
"""The reference loops are timed on this many evenly spaced rules, and extrapolated."""


class _ReferenceLoops:
    """`valued` and `compare` as Python loops over the rules, on tables that are built first."""

    def __init__(self, sales: pd.DataFrame, baskets: an.Transactions, rules: an.Rules) -> None:
        sales = sales[sales["Quantity"] > 0].eval("value = Quantity * UnitPrice")
        sides = zip(rules["antecedent"], rules["consequent"], strict=True)
        self._rules = [(list(antecedent), list(consequent)) for antecedent, consequent in sides]
        items = {item for rule in self._rules for side in rule for item in side}
        groups = sales[sales["StockCode"].isin(items)].groupby(["InvoiceNo", "StockCode"])
        self._table = groups["value"].sum().unstack().reindex(baskets.keys)
        self._masks = {item: column.notna().to_numpy() for item, column in self._table.items()}
        self._values = {item: column.to_numpy() for item, column in self._table.items()}
        self._group_ids, self._group_names = baskets.attributes["Country"].factorize(sort=True)

    def _iter_rules(self) -> Iterator[tuple[list[str], list[str], np.ndarray, np.ndarray]]:
        """Yield each rule's antecedent and consequent, and the row mask of each."""
        for rule in self._rules:
            masks = (np.logical_and.reduce([self._masks[item] for item in side]) for side in rule)
            yield *rule, *masks

    def compute_values_with_numpy(self) -> list[tuple[float, float]]:
        """Compute each rule's `value` and `extra_value`."""
        values = []
        for antecedent, consequent, a, b in self._iter_rules():
            rows = np.flatnonzero(a & b)
            sums = [self._values[item][rows].sum() for item in antecedent + consequent]
            inverse_lift = np.count_nonzero(a) * np.count_nonzero(b) / (len(a) * len(rows))
            values.append((sum(sums), sum(sums[len(antecedent) :]) * (1 - inverse_lift)))
        return values

    def compute_values_with_pandas(self) -> list[tuple[float, float]]:
        values = []
        for antecedent, consequent, a, b in self._iter_rules():
            sums = self._table[antecedent + consequent][a & b].sum()
            inverse_lift = a.mean() * b.mean() / (a & b).mean()
            values.append((sums.sum(), sums[consequent].sum() * (1 - inverse_lift)))
        return values

    def compute_p_values(self) -> list[float]:
        """Test each rule within each group, and between each group and the others."""
        p_values = []
        for _, _, a, b in self._iter_rules():
            rule_counts, a_counts, b_counts, sizes = (
                np.bincount(self._group_ids[rows], minlength=len(self._group_names))
                for rows in (a & b, a, b, slice(None))
            )
            stats.hypergeom.sf(rule_counts - 1, sizes, a_counts, b_counts)
            outcomes = np.column_stack([rule_counts, a_counts - rule_counts])
            for inside, outside in zip(outcomes, outcomes.sum(axis=0) - outcomes, strict=True):
                is_testable = inside.any() and outside.any()
                p_values.append(
                    stats.fisher_exact([inside, outside]).pvalue if is_testable else np.nan
                )
        return p_values


def _iter_value_rows(directory: Path) -> Iterator[Row]:
    sales = pd.read_csv(directory / "online_retail.csv.gz", dtype={"InvoiceNo": str})
    with warnings.catch_warnings(action="ignore", category=an.DataWarning):
        baskets = an.Transactions.from_long(sales, **_RETAIL_OPTIONS)
    all_rules = an.mine(baskets, min_count=100).rules()[:100_000]
    rules = all_rules[::10]
    sample = rules[:: len(rules) // _LOOP_RULE_COUNT]
    loops = _ReferenceLoops(sales, baskets, sample)
    _, extra_values = zip(*loops.compute_values_with_numpy(), strict=True)
    np.testing.assert_allclose(sample.valued(baskets)["extra_value"], extra_values)
    p_values = sample.compare(baskets, "Country")["p_value"]
    np.testing.assert_allclose(p_values, loops.compute_p_values())
    inputs = {
        "": (rules, baskets),
        "10x the baskets: ": (rules, an.Transactions.concat([baskets] * 10)),
        "10x the rules: ": (all_rules, baskets),
    }
    for name, method, loop in (
        ("valued; pandas", an.Rules.valued, loops.compute_values_with_pandas),
        ("valued; NumPy", an.Rules.valued, loops.compute_values_with_numpy),
        ("compare; SciPy", lambda r, data: r.compare(data, "Country"), loops.compute_p_values),
    ):
        row = {"Call; its loop": name}
        for prefix, arguments in inputs.items():
            call = partial(method, *arguments)
            row |= {f"{prefix}ms": measure_ms(call, 2), f"{prefix}MB": measure_peak_mb(call)}
        loop_ms = measure_ms(loop, 1, warm_up=False) * len(rules) / len(sample)
        yield row | {"Loop ms": loop_ms, RATIO: loop_ms / row["ms"]}


def _iter_hierarchy_rows(directory: Path) -> Iterator[Row]:
    parents = pd.read_csv(directory / "groceries_taxonomy.csv")[["item", "group"]]
    with warnings.catch_warnings(action="ignore", category=an.DataWarning):
        hierarchical = an.read(directory / "groceries.csv").with_parents(parents)
    flat = an.Transactions.from_onehot(hierarchical.to_onehot())[:]
    for name, data in ("with_parents", hierarchical), ("Groups as plain items", flat):
        mine = partial(an.mine, data, min_support=0.001, cache=False)
        yield {"Baskets": name, "Itemsets": len(mine()), "ms": measure_ms(mine, 10)}


def run_analysis(context: Context) -> Iterator[Table]:
    """`valued` and `compare` against loops over the rules, and mining with a hierarchy."""
    if (directory := context.catalog.directory) is not None:
        note = f"The loops are timed on {_LOOP_RULE_COUNT} of the rules, and extrapolated."
        yield Table("10,000 rules of Online Retail", _iter_value_rows(directory), note)
        title = "Groceries with its groups, at a support of 0.001"
        yield Table(title, _iter_hierarchy_rows(directory))


def _make_dict_recommender(rules: an.Rules, basket: tuple[str, ...]) -> Callable[[], pd.DataFrame]:
    """Make a call that looks up each subset of `basket`, and returns a frame like `recommend`."""
    rules_by_antecedent = defaultdict(list)
    for rule in rules.to_pandas().itertuples():
        entry = rule.confidence, rule.consequent, rule.antecedent
        rules_by_antecedent[rule.antecedent].append(entry)

    def recommend() -> pd.DataFrame:
        subsets = (subset for size in range(1, 5) for subset in combinations(basket, size))
        matches = (entry for subset in subsets for entry in rules_by_antecedent.get(subset, ()))
        rows: dict[str, tuple] = {}
        for score, consequent, antecedent in sorted(matches, reverse=True):
            for item in consequent:
                if item not in basket and len(rows) < 5:
                    rows.setdefault(item, (0, item, score, antecedent))
            if len(rows) == 5:
                break
        return pd.DataFrame(rows.values(), columns=["basket", "item", "score", "antecedent"])

    return recommend


def _measure_recommend(rules: an.Rules, basket: tuple[str, ...]) -> Row:
    recommend = partial(rules.recommend, [basket])
    first_ms = measure_ms(recommend, 1, warm_up=False)
    recommend_from_dict = _make_dict_recommender(rules, basket)
    assert recommend()["score"].tolist() == recommend_from_dict()["score"].tolist()
    return {
        "Rules": len(rules),
        "First call, ms": first_ms,
        "Later calls, ms": measure_ms(recommend, 200),
        "A dict, ms": measure_ms(recommend_from_dict, 200),
    }


def _iter_explorer_rows(rules: an.Rules) -> Iterator[Row]:
    explorer, min_lifts = rules.explore(), iter(np.linspace(1, 1.1, 9).tolist())

    def set_filter() -> None:
        explorer.state = explorer.state | {"bounds": {"lift": [next(min_lifts), None]}}

    # assign() returns a copy without the cached columns.
    pandas_ms = measure_ms(lambda: rules.assign().to_pandas())
    for step, call in ("Opening", lambda: rules.assign().explore()), ("A filter", set_filter):
        milliseconds = measure_ms(call)
        yield {"Step": step, "ms": milliseconds, "Times to_pandas()": milliseconds / pandas_ms}


def _iter_report_rows(rules: an.Rules) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "report.html")
        for measures in None, "all":
            milliseconds = measure_ms(partial(rules.save, path, measures), 1)
            yield {"Measures": str(measures), "ms": milliseconds, "MB": path.stat().st_size / 1e6}


def run_serving(context: Context) -> Iterator[Table]:
    """The explorer, the HTML report, and `recommend` for one basket."""
    data = an.datasets.synthetic(50_000, items=300).map_items("product {}".format)
    rules = an.mine(data, min_count=12).rules(max_consequent=1)[: context.scale_size(3_000_000)]
    yield Table("The explorer on a million rules", _iter_explorer_rows(rules[::3]))
    yield Table("A report of 50,000 rules", _iter_report_rows(rules[::60]))
    basket = tuple(sorted(data.item_counts().index[:4]))
    rules[:9].recommend([basket])  # Load the kernels before the first call is timed.
    rows = (_measure_recommend(each, basket) for each in (rules.top(300, "support"), rules))
    yield Table("Recommending for one basket of four items", rows)
