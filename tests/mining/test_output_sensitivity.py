"""Closed, maximal and long itemsets cost what their answer costs."""

import random
from collections import Counter
from itertools import combinations

import naive
import numpy as np
import pytest
from naive import to_dict
from samples import make_random_case

import apriori_numba as an
from apriori_numba.mining import result_cache


@pytest.mark.parametrize("shape", ["default", "wide"])
@pytest.mark.parametrize("batch", [1, 2**18])
@pytest.mark.parametrize("kind", an.checks.KINDS)
def test_each_option_with_batches_down_to_one_family(kind, batch, shape, configure):
    configure(
        batch_size=batch,
        wide_transaction_length=0 if shape == "wide" else 100,
        always_filter=batch > 1,
    )
    for seed in range(24):
        baskets, weights, data, count = make_random_case(2 * seed + 1, 30)
        rng = random.Random(seed)
        min_length, max_length = rng.choice([(1, 99), (4, 99), (5, 6), (6, 99), (2, 4), (4, 4)])
        required = rng.sample(data.items, rng.choice([0, 0, 1]))
        expected = {
            itemset: both
            for itemset, both in naive.find_itemsets_of_kind(
                kind, naive.count_supports(baskets, weights), count
            ).items()
            if min_length <= len(itemset) <= max_length and set(required) <= set(itemset)
        }
        options = {"min_length": min_length, "max_length": max_length, "containing": required}
        assert to_dict(an.mine(data, min_count=count, kind=kind, **options)) == expected


@pytest.mark.parametrize("kind", an.checks.KINDS)
@pytest.mark.parametrize("min_length", [1, 5])
def test_the_order_is_the_same_however_the_work_is_cut(kind, min_length, configure):
    data = an.datasets.synthetic(400, items=30, mean_length=8)
    options = {"min_count": 6, "kind": kind, "min_length": min_length, "cache": False}
    whole = an.mine(data, threads=1, **options)
    configure(batch_size=50, min_task_ns=20)
    assert an.mine(data, **options).to_arrow().equals(whole.to_arrow())
    assert len(whole) > 10


@pytest.mark.parametrize("min_count", [1, 3])
def test_wide_data_takes_a_node_for_each_answer(min_count):
    cells = np.random.default_rng(0).random((9, 1500)) < 0.7
    shared = (cells[list(rows)].all(axis=0) for rows in naive.iter_subsets(range(9), min_count))
    expected = {tuple(np.flatnonzero(s).tolist()): cells[:, s].all(axis=1).sum() for s in shared}
    options = {"min_count": min_count, "max_results": len(expected)}
    assert to_dict(an.mine(cells, kind="closed", **options)) == expected
    maximal = {s: c for s, c in expected.items() if c == min_count}
    assert to_dict(an.mine(cells, kind="maximal", **options)) == maximal


def test_closed_sets_of_transposed_baskets(configure):
    configure(wide_transaction_length=0)
    rng = np.random.default_rng(0)
    for _ in range(40):
        cells = rng.random((rng.integers(1, 7), rng.integers(60, 140))) < rng.uniform(0.3, 1)
        cells = cells[rng.integers(len(cells), size=len(cells) + 1)]
        cells[0] &= rng.random() < 0.8
        count, min_length = int(rng.integers(1, 4)), int(rng.choice([1, 1, 5, 30]))
        shared = (cells[list(r)].all(axis=0) for r in naive.iter_subsets(range(len(cells)), count))
        expected = {
            tuple(np.flatnonzero(s).tolist()): cells[:, s].all(axis=1).sum()
            for s in shared
            if s.sum() >= min_length
        }
        found = an.mine(cells, min_count=count, kind="closed", min_length=min_length)
        assert to_dict(found) == expected
        assert found["length"].tolist() == sorted(map(len, expected))


@pytest.mark.parametrize("weight", [None, 3])
def test_maximal_sets_of_one_basket_are_the_baskets_inside_no_other(weight):
    cells = np.random.default_rng(0).random((500, 90)) < 0.5
    cells[400:] = cells[:100] & (np.arange(90) < np.arange(100)[:, None])
    data = an.Transactions.from_onehot(cells, weights=weight and [weight] * 500)
    baskets = Counter(tuple(np.flatnonzero(row).tolist()) for row in cells)
    outermost = [one for one in baskets if not any(set(one) < set(other) for other in baskets)]
    found = an.mine(data, min_count=weight or 1, kind="maximal")
    assert to_dict(found) == {basket: baskets[basket] * (weight or 1) for basket in outermost}


def test_a_maximal_set_is_found_without_its_closed_subsets():
    """Each basket lacks one item, so all 2**40 subsets are closed."""
    baskets = [*combinations(range(40), 39), *[range(40)] * 5]
    assert to_dict(an.mine(baskets, min_count=5, kind="maximal")) == {tuple(range(40)): 5}


@pytest.mark.parametrize(("kind", "size"), [("all", 821), ("closed", 821), ("generators", 821)])
def test_long_itemsets_are_found_without_the_short_ones(kind, size):
    baskets = [*combinations(range(40), 39), *[range(40)] * 5]
    assert len(an.mine(baskets, min_count=5, kind=kind, min_length=38)) == size


def test_long_itemsets_of_perfect_extensions():
    found = an.mine([range(60)], min_count=1, min_length=58)
    assert np.bincount(found["length"])[58:].tolist() == [1770, 60, 1]
    assert len(set(found["itemset"])) == len(found)


@pytest.mark.parametrize("kind", an.checks.KINDS)
@pytest.mark.parametrize("options", [{}, {"min_length": 2}, {"min_length": 4}, {"containing": 1}])
def test_max_results_counts_what_is_returned(kind, options):
    data = an.datasets.synthetic(300, items=14, mean_length=6)
    options |= {"min_count": 4, "kind": kind, "cache": False}
    size = len(an.mine(data, **options))
    assert len(an.mine(data, max_results=size, **options)) == size
    with pytest.raises(an.TooManyResults):
        an.mine(data, max_results=size - 1, **options)


def test_a_large_result_is_not_kept(monkeypatch, iris):
    monkeypatch.setattr(result_cache, "MAX_CACHED_BYTES", 2000)
    data = iris[:]
    for count, is_kept in ((2, False), (40, True)):
        an.mine(data, min_count=count)
        assert (an.mine(data, min_count=count).stats["counted"].sum() == 0) == is_kept
