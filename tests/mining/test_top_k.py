"""`top_k`: the most frequent itemsets, with ties broken by length and then by label."""

import random

import dask.bag
import naive
import numpy as np
import pytest
from assertions import expect_error, list_suggested_options
from naive import to_dict
from samples import make_random_case, make_random_constraints

import apriori_numba as an
from apriori_numba.mining import top_k

NOISE = np.random.default_rng(0).random((300, 12)) < 0.7
for_each_kind = pytest.mark.parametrize("kind", ["all", "closed", "generators"])


def select_top(counts, k, predicate=lambda itemset: True):
    ordered = sorted(filter(predicate, counts), key=lambda s: (-counts[s], len(s), s))
    return {itemset: counts[itemset] for itemset in ordered[:k]}


def check_random_case(seed, kind, **other_options):
    baskets, weights, data, _ = make_random_case(seed, 40)
    options, predicate = make_random_constraints(seed, data)
    k = random.Random(seed).choice([1, 2, 5, 20, 100, 10_000])
    counts = naive.find_itemsets_of_kind(kind, naive.count_supports(baskets, weights), 1)
    result = an.mine(data, top_k=k, kind=kind, max_results=k, **options, **other_options)
    assert to_dict(result) == select_top(counts, k, predicate)
    assert result["length"].tolist() == sorted(result["length"])


def check_against_threshold(data, k, **options):
    result = an.mine(data, top_k=k, **options)
    frequent = an.mine(data, min_count=int(result["count"].min()), **options)
    assert len(result) == k
    assert to_dict(result) == select_top(to_dict(frequent), k)


@for_each_kind
def test_top_k_matches_oracle(kind, batching):
    for seed in range(50):
        check_random_case(seed, kind)


@for_each_kind
def test_top_k_matches_oracle_without_shortcuts(kind):
    for seed in range(15):
        check_random_case(seed, kind, method=an.methods.Levelwise(shortcuts=False))


@for_each_kind
@pytest.mark.parametrize("initial_count", [1, 10_000])
def test_top_k_is_exact_with_bad_initial_count_and_small_budget(
    kind, initial_count, batching, monkeypatch
):
    monkeypatch.setattr(top_k, "_estimate_min_count", lambda *_: initial_count)
    monkeypatch.setattr(top_k, "_choose_row_budget", lambda _: 1)
    for seed in range(20):
        check_random_case(seed, kind)


@for_each_kind
@pytest.mark.parametrize("min_length", [1, 4, 6])
def test_top_k_finds_long_itemsets_in_wide_data(kind, min_length, batching, configure):
    configure(wide_transaction_length=1)
    for seed in range(4):
        cells = np.random.default_rng(seed).random((9, 13)) < 0.65
        supports = naive.count_supports([np.flatnonzero(row).tolist() for row in cells])
        counts = naive.find_itemsets_of_kind(kind, supports, 1)
        for k in (1, 7, 150):
            result = an.mine(cells, top_k=k, kind=kind, min_length=min_length)
            assert to_dict(result) == select_top(counts, k, lambda s: len(s) >= min_length)


@for_each_kind
def test_top_k_matches_threshold_search_on_long_patterns(kind, layout, configure):
    configure(prediction_ns=0)
    rng = np.random.default_rng(0)
    patterns = rng.integers(400, size=(150, 5))
    baskets = [patterns[row].ravel().tolist() for row in rng.integers(150, size=(2500, 2))]
    check_against_threshold(an.Transactions.from_baskets(baskets), 3000, kind=kind, min_length=2)


@for_each_kind
@pytest.mark.parametrize("constant_items", [[], [400]], ids=["no constant item", "constant item"])
def test_top_k_matches_threshold_search_on_many_pairs(kind, constant_items, layout):
    rng = np.random.default_rng(0)
    patterns = rng.integers(400, size=(3000, 2))
    rows = rng.integers(3000, size=(4000, 5))
    baskets = [[*patterns[row].ravel().tolist(), *constant_items] for row in rows]
    check_against_threshold(an.Transactions.from_baskets(baskets), 4200, kind=kind)


def test_restarts_cross_gap_between_counts_in_few_searches(monkeypatch):
    attempts, make_attempt = [], top_k.Attempt
    monkeypatch.setattr(
        top_k, "Attempt", lambda *args: attempts.append(args) or make_attempt(*args)
    )
    noise = np.random.default_rng(0).random((200_000, 30)) < 0.1
    result = an.mine(noise, top_k=5000)  # 4,525 itemsets have up to 3 items. The others are rare.
    assert (len(result), result["length"].max()) == (5000, 4)
    assert len(attempts) <= 6


def test_counted_work_does_not_depend_on_weight_scale():
    rng = np.random.default_rng(0)
    baskets = (5000 ** rng.random((70_000, 6))).astype(int).tolist()
    unit, scaled = (
        an.mine(
            an.Transactions.from_baskets(baskets, weights=np.full(len(baskets), weight)),
            top_k=17_000,
            min_length=5,
        )
        for weight in (1, 10)
    )
    assert to_dict(scaled) == {itemset: 10 * count for itemset, count in to_dict(unit).items()}
    for column in ("counted", "frequent"):
        assert scaled.stats[column].sum() <= 1.05 * unit.stats[column].sum()


@for_each_kind
def test_top_k_on_dask_matches_local_result(kind):
    data = an.from_dask(dask.bag.from_sequence(map(np.flatnonzero, NOISE), npartitions=2))
    for options in ({"min_length": 2}, {"min_length": 5}, {"containing": [3]}):
        result, expected = (an.mine(each, top_k=60, kind=kind, **options) for each in (data, NOISE))
        assert to_dict(result) == to_dict(expected)


@for_each_kind
def test_top_k_is_exact_with_huge_weights(kind):
    baskets, weights = naive.make_random_baskets(1, 12), [2**58 + i for i in range(12)]
    result = an.mine(an.Transactions.from_baskets(baskets, weights=weights), top_k=9, kind=kind)
    counts = naive.find_itemsets_of_kind(kind, naive.count_supports(baskets, weights), 1)
    assert to_dict(result) == select_top(counts, 9)


@pytest.mark.parametrize("shortcuts", [True, False])
def test_longer_ties_are_not_enumerated(shortcuts):
    method = an.methods.Levelwise(shortcuts=shortcuts)
    result = an.mine([range(40)], top_k=3, max_results=100, method=method)
    assert to_dict(result) == {(0,): 1, (1,): 1, (2,): 1}


def test_ties_of_one_length_are_not_enumerated():
    baskets = [range(200)] * 60 + [range(size) for size in range(3, 9)] * 5
    assert to_dict(an.mine(baskets, top_k=1, min_length=7)) == {tuple(range(7)): 70}
    result = an.mine(baskets, top_k=3, min_length=90, max_results=3)
    assert to_dict(result) == {(*range(89), last): 60 for last in (89, 90, 91)}


def test_ties_across_rows_go_to_first_by_label():
    for seed in range(10):
        rng = random.Random(seed)
        baskets = [rng.sample(range(16), 11) for _ in range(3)]
        counts, k = naive.find_itemsets(baskets, 1, min_length=7), rng.randint(1, 60)
        assert to_dict(an.mine(baskets, top_k=k, min_length=7)) == select_top(counts, k)


@pytest.mark.parametrize(
    "options", [{}, {"kind": "closed"}, {"containing": [1]}, {"min_length": 2}]
)
def test_top_k_above_max_results_fails_only_if_result_exceeds_it(options):
    with expect_error("too_many_results", an.TooManyResults, limit=200) as caught:
        an.mine(NOISE, top_k=10_000, max_results=200, **options)
    assert list_suggested_options(caught.value) == [{"top_k": 200}]
    assert len(an.mine(NOISE, top_k=200, max_results=200, **options)) == 200
    total = len(an.mine(NOISE, min_count=1, **options))
    assert len(an.mine(NOISE, top_k=10_000, max_results=total, **options)) == total


def test_restart_does_not_overshoot_where_each_count_multiplies_the_itemsets():
    cells = np.random.default_rng(0).random((50, 300)) < 0.3
    top = an.mine(cells, top_k=10, min_length=7, kind="closed")
    final = an.mine(cells, min_count=int(top["count"].min()), min_length=7, kind="closed")
    assert top.stats["frequent"].sum() < 4 * final.stats["frequent"].sum()
