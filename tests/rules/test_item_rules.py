"""`find_item_rules`, against a pandas computation of every pair."""

import sys

import dask.bag
import naive
import numpy as np
import pandas as pd
import pytest
import shop
from assertions import expect_error
from samples import make_random_case
from scipy import stats

import apriori_numba as an

SCORES = {
    "confidence_lower_bound": lambda both, a, b, n: [
        stats.binomtest(*pair).proportion_ci(method="wilson").low
        for pair in zip(both, a, strict=True)
    ],
    "confidence": lambda both, a, b, n: both / a,
    "leverage": lambda both, a, b, n: both * n - a * b,
    "fisher_p": lambda both, a, b, n: -stats.hypergeom.logsf(both - 1, n, a, b).round(8),
    "lift": lambda both, a, b, n: both / b,
    "cosine": lambda both, a, b, n: both / np.sqrt(a * b),
    "jaccard": lambda both, a, b, n: both / (a + b - both),
}


def list_expected_rules(
    baskets, k, weights=None, by="confidence", min_count=1, groups=frozendict()
):
    weights = [1] * len(baskets) if weights is None else weights
    rows = pd.DataFrame({"item": [list(set(each)) for each in baskets], "weight": weights})
    rows = rows.explode("item").dropna().reset_index()
    pairs = rows.merge(rows, on=["index", "weight"]).groupby(["item_x", "item_y"])["weight"].sum()
    counts = rows.groupby("item")["weight"].sum()
    table = pd.DataFrame(
        [
            ((x,), (y,), count, counts[x], counts[y])
            for (x, y), count in pairs.items()
            if count >= min_count
            and x not in (y, *groups.get(y, ()))
            and y not in groups.get(x, ())
        ],
        columns=["x", "y", "both", "a", "b"],
    )
    table["score"] = SCORES[by](*table[["both", "a", "b"]].to_numpy(int).T, sum(weights))
    table = table.sort_values(["x", "score", "b", "y"], ascending=[True, False, False, True])
    return table.groupby("x").head(k).drop(columns="score").to_numpy().tolist()


def list_rules(rules):
    columns = ["antecedent", "consequent", "count", "antecedent_count", "consequent_count"]
    return rules.to_pandas(columns[3:])[columns].to_numpy().tolist()


@pytest.mark.bounds_checked
def test_item_rules_match_oracle_in_every_layout(layout, batching):
    for seed, k in enumerate([1, 2, 3, 10**9, 5, 20]):
        baskets, weights, data, _ = make_random_case(seed, 60)
        assert list_rules(an.find_item_rules(data, k)) == list_expected_rules(baskets, k, weights)


@pytest.mark.parametrize("by", SCORES)
def test_item_rules_match_oracle_for_each_score(by):
    for seed, min_count in enumerate([1, 1, 2, 3]):
        baskets, weights, data, _ = make_random_case(seed, 30)
        rules = an.find_item_rules(data, 3, by=by, min_count=min_count)
        assert list_rules(rules) == list_expected_rules(baskets, 3, weights, by, min_count)


def test_item_rules_exclude_an_items_own_groups(layout):
    rng = np.random.default_rng(0)
    baskets = [rng.choice(list("abcdefghi"), size).tolist() for size in rng.integers(1, 5, 80)]
    data = an.Transactions.from_baskets(baskets).with_parents(shop.LEVELS)
    expanded = [[x for item in each for x in (item, *shop.GROUPS[item])] for each in baskets]
    expected = list_expected_rules(expanded, 4, groups=shop.GROUPS)
    assert list_rules(an.find_item_rules(data, 4)) == expected


@pytest.mark.parametrize("seed", [1, 2])
def test_item_rules_on_dask_match_oracle(seed, configure):
    configure(pass_size=40)
    baskets = naive.make_random_baskets(seed, 60)
    data = an.from_dask(dask.bag.from_sequence(baskets, npartitions=3))
    assert list_rules(an.find_item_rules(data, 3)) == list_expected_rules(baskets, 3)


def test_item_rules_order_counts_that_floats_cannot_distinguish():
    data = an.Transactions.from_baskets(
        [["x", "a"], ["x", "b"], ["a"]], weights=[2**60, 2**60 + 1, 9]
    )
    assert an.find_item_rules(data, 1)["consequent"].tolist() == [("x",), ("x",), ("b",)]


@pytest.mark.parametrize("baskets", [[], [[]], [["a"]], [["a"], ["b"]]])
def test_item_rules_are_empty_without_pairs(baskets):
    assert len(an.find_item_rules(baskets).to_pandas()) == 0


def test_item_rules_accept_min_support():
    rules = an.find_item_rules(naive.parse_baskets("ab*3 ac"), min_support=0.5)
    assert rules["antecedent"].tolist() == [("a",), ("b",)]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"k": 0}, "invalid_value"),
        ({"by": "phi"}, "invalid_value"),
        ({"min_count": 1, "min_support": 0.1}, "conflicting_options"),
    ],
)
def test_item_rules_reject_invalid_arguments(options, code):
    with expect_error(code, parameter=next(iter(options))):
        an.find_item_rules([["a", "b"]], **options)


def test_item_rules_reject_k_that_exceeds_memory():
    with expect_error("out_of_memory", an.TooManyResults, parameter="k"):
        an.find_item_rules(np.arange(400_000).reshape(-1, 2).tolist(), 10**6)


@pytest.mark.skipif(sys.platform != "linux", reason="needs an interval timer")
def test_item_rules_search_is_interrupted_within_a_second_of_cpu_time(python):
    """Each basket has 5 billion pairs."""
    output = python(
        """
        import signal, time
        import apriori_numba as an
        baskets = an.Transactions.from_baskets([range(100_000)] * 2)
        an.find_item_rules([range(3_000)] * 2)
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        start_time = time.process_time()
        try:
            signal.setitimer(signal.ITIMER_PROF, 0.3)
            an.find_item_rules(baskets)
        except KeyboardInterrupt:
            print(time.process_time() - start_time - 0.3)
        """,
        NUMBA_NUM_THREADS="1",
    )
    assert float(output) < 1
