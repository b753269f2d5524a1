"""Seeded property tests against brute force."""

import random
from collections import Counter
from itertools import combinations

import naive
import numpy as np
import pytest
from naive import to_dict
from samples import make_random_case

import apriori_numba as an

SIZES = [1, 63, 64, 65, 300, 700]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("method", ["lookahead", "levelwise"])
def test_itemsets(method, size, layout, batching):
    for seed in range(size, size + 6):
        baskets, weights, data, count = make_random_case(seed, size)
        found = an.mine(data, min_count=count, method=method, merge_duplicates=seed % 4 < 3)
        assert to_dict(found) == naive.find_itemsets(baskets, count, weights)
        assert (np.diff(found["length"]) >= 0).all()


@pytest.mark.parametrize("method", ["lookahead", "levelwise"])
@pytest.mark.parametrize("lengths", [(1, 1), (1, 2), (2, 3), (3, 3), (4, 99)])
def test_lengths(method, lengths):
    limits = dict(zip(["min_length", "max_length"], lengths, strict=True))
    for seed in range(12):
        baskets, weights, data, count = make_random_case(seed, 80)
        found = an.mine(data, min_count=count, method=method, **limits)
        assert to_dict(found) == naive.find_itemsets(baskets, count, weights, **limits)


@pytest.mark.parametrize("size", SIZES[:-1])
def test_rules(size, batching):
    for seed in range(size, size + 6):
        baskets, weights, data, count = make_random_case(seed, size)
        confidence, max_consequent = [0.0, 0.5, 0.8, 1.0][seed % 4], [99, 1, 2][seed // 2 % 3]
        found = an.mine(data, min_count=count, max_length=5)
        expected = naive.find_rules(
            to_dict(found), naive.count_supports(baskets, weights), confidence, max_consequent
        )
        assert to_dict(found.rules(confidence, max_consequent=max_consequent)) == expected


@pytest.mark.bounds_checked
def test_rules_of_some_itemsets_count_the_other_subsets(layout, batching):
    for seed in range(6):
        baskets, weights, data, count = make_random_case(seed, 200)
        some = an.mine(data, min_count=count, min_length=2, max_length=5)[::5]
        expected = naive.find_rules(to_dict(some), naive.count_supports(baskets, weights), 0.4)
        assert to_dict(some.rules(0.4)) == expected


@pytest.mark.parametrize("merge", [True, False])
@pytest.mark.parametrize("onehot", [True, False])
def test_rows_longer_than_a_tile(onehot, merge, layout):
    cells = np.random.default_rng(0).random((270_001, 6)) < [0.9, 0.8, 0.5, 0.5, 0.1, 0.001]
    rows, weights = np.unique(cells @ 2 ** np.arange(6), return_counts=True)
    baskets = [[item for item in range(6) if row >> item & 1] for row in rows]
    data = an.Transactions.from_onehot(cells if merge else np.asfortranarray(cells))
    found = an.mine(data if onehot else data[:], min_count=5, merge_duplicates=merge)
    assert to_dict(found) == naive.find_itemsets(baskets, 5, weights.tolist())


@pytest.mark.bounds_checked
def test_more_members_than_a_word_has_bits(layout):
    rng = random.Random(0)
    pool = [[0, 1, *rng.sample(range(2, 200), 3)] for _ in range(400)]
    baskets = [rng.choice(pool)[rng.randrange(2) :] for _ in range(3000)]
    assert to_dict(an.mine(baskets, min_count=3)) == naive.find_itemsets(baskets, 3)


@pytest.mark.bounds_checked
def test_itemsets_longer_than_a_block_are_sorted():
    items = random.Random(0).sample(range(100), 18)
    found = an.mine([items[:size] for size in range(1, 19)], min_count=1, min_length=16)
    assert set(found["itemset"]) == set(naive.iter_subsets(sorted(items), 16))


@pytest.mark.bounds_checked
def test_a_very_long_basket_among_short_ones(layout):
    rng = random.Random(0)
    baskets = [rng.sample(range(700), 700), *(rng.sample(range(700), 4) for _ in range(900))]
    expected = Counter(naive.find_itemsets(baskets[1:], 1))
    expected.update(list(expected))
    assert to_dict(an.mine(baskets, min_count=2)) == expected


def test_order_is_the_same_however_the_work_is_cut(configure):
    data = an.datasets.synthetic(400, items=30, mean_length=6)
    whole = an.mine(data, min_count=8, threads=1, cache=False)
    configure(batch_size=50, min_task_ns=20)
    split = an.mine(data, min_count=8, cache=False)
    assert split.to_arrow().equals(whole.to_arrow())
    assert split.rules(0.7).to_arrow().equals(whole.rules(0.7).to_arrow())


def test_the_prune_leaves_just_the_candidates_whose_subsets_are_all_frequent():
    data = an.datasets.synthetic(300, items=12, mean_length=5)
    found = an.mine(data, min_count=12, method=an.methods.Levelwise(shortcuts=False))
    frequent = set(found["itemset"])
    possible = Counter(
        len(itemset)
        for itemset in naive.iter_subsets(data.items, 2)
        if frequent.issuperset(combinations(itemset, len(itemset) - 1))
    )
    counted = found.stats.set_index("length")["counted"]
    assert +Counter(counted.drop(1).to_dict()) == possible
