"""Recursive projection: forced at every depth and at none, and chosen by the cost model."""

import naive
import numpy as np
import pytest
from naive import to_dict
from samples import make_random_case

import apriori_numba as an
from apriori_numba.counting.itemsets import ItemsetCounter
from apriori_numba.data.transactions import to_dataset
from apriori_numba.kernels.ragged import Ragged


@pytest.mark.bounds_checked
@pytest.mark.parametrize("kind", an.checks.KINDS)
def test_each_kind_agrees_with_the_oracle(kind, layout, batching):
    for seed in range(300, 304):
        baskets, weights, data, count = make_random_case(seed, 200)
        expected = naive.find_itemsets_of_kind(kind, naive.count_supports(baskets, weights), count)
        assert to_dict(an.mine(data, min_count=count, kind=kind)) == expected


@pytest.mark.parametrize("kind", an.checks.KINDS)
def test_taxonomy_gives_the_same_rows_in_each_layout(kind, layout, configure):
    datasets = [make_random_case(seed, 120)[2] for seed in (1, 3, 5, 6)]
    datasets = [
        data.with_parents({item: f"group {item % 3}" for item in data.items}) for data in datasets
    ]
    found = [an.mine(data, min_count=30, kind=kind, cache=False) for data in datasets]
    configure(layout="vertical", always_project=False, always_filter=False)
    for data, itemsets in zip(datasets, found, strict=True):
        assert to_dict(itemsets) == to_dict(an.mine(data, min_count=30, kind=kind, cache=False))


@pytest.mark.parametrize("kind", an.checks.KINDS)
@pytest.mark.parametrize("density", [0.1, 0.6])
def test_cost_model_agrees_with_no_projection_and_reads_less(kind, density, configure):
    item_count, min_count = (70, 25) if density < 0.5 else (18, 1500)
    cells = np.random.default_rng(0).random((60_000, item_count)) < density
    projected = an.mine(cells, min_count=min_count, kind=kind)
    configure(layout="vertical", always_project=False)
    plain = an.mine(cells, min_count=min_count, kind=kind)
    assert len(projected) == len(plain) > 10_000
    assert to_dict(projected) == to_dict(plain)
    assert 2 * projected.stats["words_read"].sum() < plain.stats["words_read"].sum()


def test_merged_weights_keep_all_their_digits(configure):
    configure(layout="vertical", always_project=True)
    baskets = naive.make_random_baskets(1, 60)
    weights = np.random.default_rng(0).integers(1, 2**55, len(baskets)).tolist()
    found = an.mine(an.Transactions.from_baskets(baskets, weights=weights), min_count=2**55)
    assert to_dict(found) == naive.find_itemsets(baskets, 2**55, weights)


def test_arbitrary_itemsets_are_counted_on_projections_of_their_first_items(layout):
    random = np.random.default_rng(0)
    cells = random.random((200_000, 24)) < np.linspace(0.02, 0.6, 24)
    sets = [
        sorted(random.choice(24, size, replace=False)) for size in random.integers(0, 6, 20_000)
    ]
    database = to_dataset(cells).database
    counts = ItemsetCounter(database, np.arange(24)).count(Ragged.from_lists(sets))
    assert counts[::200].tolist() == [cells[:, items].all(axis=1).sum() for items in sets[::200]]


@pytest.mark.parametrize("kind", an.checks.KINDS)
def test_rows_and_words_read_are_the_same_on_any_number_of_threads(kind, configure):
    configure(min_task_ns=20)
    data = an.datasets.synthetic(3000, items=40, mean_length=10)
    serial, parallel = (
        an.mine(data, min_count=40, kind=kind, threads=threads, cache=False) for threads in (1, 2)
    )
    assert parallel.to_arrow().equals(serial.to_arrow())
    assert parallel.stats["words_read"].equals(serial.stats["words_read"])
