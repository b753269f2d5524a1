"""Looking ahead, observed at the counting kernels and not through `stats`."""

from collections import Counter

import naive
import numpy as np
import pytest
from naive import to_dict
from samples import make_random_case

import apriori_numba as an
from apriori_numba.counting.base import make_request
from apriori_numba.counting.bitset import BitsetCounter
from apriori_numba.kernels import support
from apriori_numba.lattice.candidates import join
from apriori_numba.lattice.superset_cache import MISS
from apriori_numba.mining.lookahead import LookaheadStep


@pytest.fixture(autouse=True)
def make_passes_expensive(configure):
    """Let small data count as too large for the processor's cache."""
    configure(cache_bytes=0, prediction_ns=0, layout="vertical", always_project=False)


@pytest.fixture(scope="module")
def flowers():
    onehot = an.Transactions.from_table(an.datasets.iris(600_000)).to_onehot()
    return an.Transactions.from_onehot(onehot)


@pytest.fixture
def launches(monkeypatch):
    """Record the itemsets of each launch of the tiled kernel, and the bytes in a matrix row."""
    records, count_candidates = [], support.count_candidates

    def record_and_count(projections, request, *arguments):
        pairs = zip(request.parents.tolist(), request.extensions.take_rows().tolist(), strict=True)
        itemsets = [frozenset([*parent, item]) for parent, items in pairs for item in items]
        records.append((itemsets, 8 * int(projections.widths.sum())))
        return count_candidates(projections, request, *arguments)

    monkeypatch.setattr(support, "count_candidates", record_and_count)
    return records


@pytest.mark.parametrize("shortcuts", [True, False])
def test_nothing_is_counted_twice_and_stats_match_the_kernel(flowers, launches, shortcuts):
    scanned = {}
    for method in (an.methods.Levelwise, an.methods.Lookahead):
        launches.clear()
        options = {"method": method(shortcuts), "merge_duplicates": False, "cache": False}
        stats = an.mine(flowers, min_support=0.025, **options).stats[1:].sum()
        passes = [sets for sets, size in launches if 8 * size >= len(flowers)]
        counted = Counter(itemset for sets in passes for itemset in sets)
        assert set(counted.values()) == {1}
        assert len(counted) == stats["counted"] + stats["counted_ahead"]
        assert len(passes) == stats["passes"]
        # Each item's row, and the row of exponents.
        scanned[method] = sum((len(frozenset.union(*sets)) + 1) * size for sets, size in launches)
        assert scanned[method] == stats["bytes_scanned"]
    assert 0 < stats["cached"] <= stats["counted_ahead"]
    assert scanned[an.methods.Lookahead] <= 0.45 * scanned[an.methods.Levelwise]


def test_nothing_is_predicted_for_data_in_cache(flowers, launches, configure):
    configure(cache_bytes=2**24)
    an.mine(flowers, min_support=0.025, merge_duplicates=False, cache=False)
    assert [set(map(len, sets)) for sets, _ in launches] == [{2}, {3}, {4}, {5}]


@pytest.mark.parametrize("kind", an.checks.KINDS)
def test_always_finds_the_same_itemsets_in_each_layout(kind, layout, configure):
    configure(cache_bytes=2**24)
    for seed in range(8):
        baskets, weights, data, count = make_random_case(seed, 1500)
        found = an.mine(data, min_count=count, kind=kind, method=an.methods.Lookahead(always=True))
        supports = naive.count_supports(baskets, weights)
        assert to_dict(found) == naive.find_itemsets_of_kind(kind, supports, count)


@pytest.mark.parametrize("prediction", ["all right", "all wrong", "empty", "from sorted data"])
@pytest.mark.parametrize("kind", an.checks.KINDS)
def test_prediction_never_changes_the_result(monkeypatch, kind, prediction):
    def predict_supersets(step, batch, cached_counts, counter):
        predicted = []
        for _ in range({"all right": 99, "all wrong": 1, "empty": 0}[prediction]):
            is_frequent = counter.count(make_request(batch)) >= step.search.options.min_count
            is_joined = (is_frequent == (prediction == "all right")).astype(np.int64)
            if not (batch := join(batch.to_level(batch.select_frequent(is_joined, 1)))):
                break
            if misses := batch.filter(step.cache.look_up(batch) == MISS):
                predicted.append(misses)
        return predicted

    monkeypatch.setattr(BitsetCounter, "estimate_cost", lambda *_: 0.0)
    if prediction == "from sorted data":
        monkeypatch.setattr("apriori_numba.data.database.choose_sample_size", lambda _: 10)
    else:
        monkeypatch.setattr(LookaheadStep, "predict_supersets", predict_supersets)
    ahead = hits = 0
    for seed in range(12):
        baskets, weights, _, count = make_random_case(seed, 150)
        data = an.Transactions.from_baskets(baskets := sorted(baskets), weights=weights)
        found = an.mine(data, min_count=count, kind=kind)
        supports = naive.count_supports(baskets, weights)
        assert to_dict(found) == naive.find_itemsets_of_kind(kind, supports, count)
        ahead, hits = ahead + found.stats["counted_ahead"].sum(), hits + found.stats["cached"].sum()
    assert (ahead > 0) == (prediction != "empty")
    assert prediction == "from sorted data" or (hits > 0) == (prediction == "all right")
