"""Sparse data at the edges of the types and blocks that it is counted in."""

from collections import Counter
from itertools import combinations

import pytest
from naive import to_dict

import apriori_numba as an


@pytest.fixture(autouse=True)
def force_horizontal_layout(configure):
    configure(layout="horizontal")


@pytest.mark.parametrize("items", [2**15, 2**15 + 1, 2**16 + 5])
def test_frequent_items_around_16_bits(items):
    ring = [[item, (item + 1) % items, (item + 2) % items] for item in range(items)]
    expected = {(item,): 3 for item in range(items)}
    for item in range(items):
        expected[tuple(sorted(ring[item][:2]))] = 2
        expected[tuple(sorted(ring[item][::2]))] = expected[tuple(sorted(ring[item]))] = 1
    assert to_dict(an.mine(ring, min_count=1)) == expected


@pytest.mark.parametrize("weight", [2**30 - 1, 2**30, 2**31, 2**32])
def test_counts_around_32_bits(weight):
    data = an.Transactions.from_baskets([["a", "b"], ["a", "b", "c"]], weights=[weight, weight])
    both = dict.fromkeys([("a",), ("b",), ("a", "b")], 2 * weight)
    found = an.mine(data, min_count=weight + 1, method=an.methods.Levelwise(shortcuts=False))
    assert to_dict(found) == both


@pytest.mark.parametrize("length", [16, 17, 32, 33, 34, 65])
def test_baskets_around_the_length_of_a_block(length):
    baskets = [list(range(start, start + length)) for start in (0, 0, 3, 40)] + [[1], [], [2, 99]]
    found = an.mine(baskets, min_count=2, max_length=2)
    counts = Counter(some for b in baskets for size in (1, 2) for some in combinations(b, size))
    assert to_dict(found) == {some: count for some, count in counts.items() if count >= 2}


def test_a_basket_of_no_weight_shifts_no_other():
    data = an.Transactions.from_baskets(
        [["a", "b"], ["a", "b"], ["b"], ["a"]], weights=[0, 5, 1, 1]
    )
    assert to_dict(an.mine(data, min_count=1)) == {("a",): 6, ("b",): 6, ("a", "b"): 5}
