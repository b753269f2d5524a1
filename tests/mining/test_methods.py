"""The hash tree, partition, sampling and dynamic itemset counting."""

import re
import weakref
from pathlib import Path

import naive
import numpy as np
import pytest
from assertions import expect_error, list_suggested_options
from naive import parse_baskets, to_dict
from samples import make_random_case

import apriori_numba as an
from apriori_numba.counting import distributed, factory, hash_tree
from apriori_numba.data.transactions import to_dataset
from apriori_numba.methods import DIC, HashTree, Partition, Sampling

METHOD_NAMES = ["hashtree", "partition", "sampling", "dic"]
CONFIGURED_METHODS = [
    HashTree(1, 2),
    HashTree(3, 5),
    Partition(7),
    Sampling(0.02, 3),
    Sampling(0.6),
    DIC(1),
    DIC(3),
]


@pytest.mark.parametrize("method", METHOD_NAMES + CONFIGURED_METHODS, ids=str)
@pytest.mark.parametrize("is_skewed", [False, True])
def test_methods_agree_with_the_oracle(method, is_skewed, batching, configure):
    configure(partition_rows=70 if is_skewed else 1000)
    for seed in range(8):
        baskets, weights, _, count = make_random_case(seed, [1, 64, 150, 150][seed // 2])
        baskets = sorted(baskets, key=len) if is_skewed else baskets
        data = an.Transactions.from_baskets(baskets, weights=weights)
        max_length = [99, 3, 1][seed % 5 % 3]
        options = {"max_length": max_length, "merge_duplicates": seed % 3 > 0}
        found = an.mine(data, min_count=count, method=method, **options)
        assert to_dict(found) == naive.find_itemsets(baskets, count, weights, max_length=max_length)
        stats = found.stats
        assert stats["candidates"].equals(
            stats[["pruned", "counted", "cached", "implied"]].sum(axis=1)
        )
        assert stats["frequent"].sum() == len(found)


@pytest.mark.parametrize("method", METHOD_NAMES)
@pytest.mark.parametrize("min_length", [2, 4])
def test_methods_are_exact_in_every_layout(method, min_length, layout, configure):
    configure(partition_rows=70)
    for seed in (4, 5):
        baskets, weights, _, count = make_random_case(seed, 150)
        data = an.Transactions.from_baskets(baskets, weights=weights)
        expected = naive.find_itemsets(baskets, count, weights)
        assert to_dict(an.mine(data, min_count=count, min_length=min_length, method=method)) == {
            itemset: support for itemset, support in expected.items() if len(itemset) >= min_length
        }


@pytest.mark.bounds_checked
def test_hash_tree_counts_transactions_shorter_than_its_depth():
    baskets = [*parse_baskets("abcde*3 abd*2 ce a"), []]
    found = an.mine(baskets, min_count=2, method=HashTree(1, 2))
    assert to_dict(found) == naive.find_itemsets(baskets, 2)


@pytest.fixture(scope="module")
def flowers():
    return an.Transactions.from_table(an.datasets.iris(15_000))


def test_pass_counts_match_the_manual(flowers):
    def count_passes(method):
        return an.mine(flowers, min_support=0.03, method=method).stats["passes"].sum()

    assert count_passes("hashtree") == count_passes("levelwise") == count_passes(DIC(1))
    assert count_passes("dic") < count_passes("levelwise")
    assert count_passes("partition") == 2
    assert count_passes(Sampling(0.5, lowering=0.5)) == 1
    assert count_passes(Sampling(0.001)) > 1


def test_sampling_is_determined_by_its_seed(flowers):
    first, repeated, other = (
        an.mine(flowers, min_support=0.03, method=Sampling(0.01, seed)).stats["counted"]
        for seed in (1, 1, 2)
    )
    assert first.equals(repeated)
    assert not first.equals(other)


def test_partition_finds_an_itemset_that_is_evenly_distributed():
    baskets = parse_baskets("ab*4 c*6 ab*4 c*6 ab*4 c*6 ab*5 c*5")
    assert to_dict(an.mine(baskets, min_count=17, method=Partition(4)))["a", "b"] == 17


@pytest.fixture
def packings(monkeypatch):
    """List the row count of each packed database, with the number of other live counters."""
    records, references, make_counter = [], [], factory.make_local_counter

    def make_recorded_counter(database, *arguments, **options):
        records.append((database.row_count, sum(each() is not None for each in references)))
        counter = make_counter(database, *arguments, **options)
        references.append(weakref.ref(counter))
        return counter

    for module in (factory, distributed):
        monkeypatch.setattr(module, "make_local_counter", make_recorded_counter)
    return records


@pytest.mark.parametrize("method", ["partition", Sampling(0.2)], ids=str)
@pytest.mark.parametrize("is_bit_matrix", [False, True])
def test_partitions_are_packed_one_at_a_time(method, is_bit_matrix, packings, configure):
    configure(partition_rows=200)
    cells = np.random.default_rng(0).random((1000, 8)) < 0.5
    baskets = [np.flatnonzero(row).tolist() for row in cells]
    data = an.Transactions.from_baskets(baskets)
    data = an.Transactions.from_onehot(cells) if is_bit_matrix else data
    database = to_dataset(data).database
    size = database.nbytes
    found = an.mine(data, min_count=50, method=method)
    assert to_dict(found) == naive.find_itemsets(baskets, 50)
    row_counts, live_counts = zip(*packings, strict=True)
    assert max(row_counts) <= 256
    assert not any(live_counts)
    assert database.nbytes == size  # A bit matrix was not unpacked into rows.
    sample_rows = 0 if method == "partition" else row_counts[0]
    assert sum(row_counts) - sample_rows == 1000 * found.stats["passes"].sum()


@pytest.mark.parametrize("method", ["partition", "sampling"])
def test_local_count_rises_if_the_local_itemsets_are_too_many(method, configure):
    configure(max_local_itemsets=100)
    baskets = [range(12)] * 79 + [[item] for item in range(12)] + [[20, 21, 22]] * 80
    expected = {(item,): 80 for item in range(12)} | naive.find_itemsets(baskets[91:], 80)
    assert to_dict(an.mine(baskets, min_count=80, method=method, max_results=200)) == expected


@pytest.mark.parametrize("is_weighted", [False, True])
def test_partition_distributes_sorted_or_weighted_rows_evenly(is_weighted, configure):
    configure(partition_rows=7)
    rows, weights = [range(12), [12, 13], range(12)], [9, 100, 7]
    if not is_weighted:
        rows, weights = np.repeat(np.array(rows, object), weights).tolist(), None
    singles = an.Transactions.from_baskets([[item] for item in range(12)] * 4)
    data = an.Transactions.concat([an.Transactions.from_baskets(rows, weights=weights), singles])
    assert len(an.mine(data, min_count=20, method=Partition(4), max_results=50)) == 15


def test_partition_stays_within_max_results_with_low_weights_in_the_last_rows():
    first = an.Transactions.from_baskets([range(30)] * 2 + [[]], weights=[0, 0, 1])
    singles = an.Transactions.from_baskets([[item] for item in range(30)], weights=[100] * 30)
    data = an.Transactions.concat([first, singles, an.Transactions.from_baskets([range(30)])])
    assert len(an.mine(data, min_count=100, method=Partition(20), max_results=1000)) == 30


def test_hash_tree_exceeds_max_results_before_it_builds_a_large_tree(monkeypatch, configure):
    configure(batch_size=1000)
    tree_sizes, build_tree = [], hash_tree.build_tree

    def build_recorded_tree(candidates, *arguments):
        tree_sizes.append(len(candidates))
        return build_tree(candidates, *arguments)

    monkeypatch.setattr(hash_tree, "build_tree", build_recorded_tree)
    with expect_error("too_many_results", an.TooManyResults) as caught:
        an.mine([range(30)] * 2 + [[0]], min_count=2, method="hashtree", max_results=10**6)
    assert {"max_length": 6} in list_suggested_options(caught.value)
    assert max(tree_sizes) <= 1000


def test_hash_tree_drops_transactions_without_a_frequent_itemset():
    baskets = parse_baskets("abc*50") + [
        [2 * key % 40, (2 * key + 7 + key // 20 * 2) % 40] for key in range(400)
    ]
    stats = an.mine(baskets, min_count=10, method="hashtree", merge_duplicates=False).stats
    assert np.diff(stats["words_read"][1:]) < -300


def test_manual_lists_what_each_method_supports():
    page = (Path(__file__).parents[2] / "docs" / "methods.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \|.*\| (Yes|No) \| (Yes|No) \|$", page, re.MULTILINE)
    methods = {name.lower(): getattr(an.methods, name) for name in an.methods.__all__}
    assert {name: (constraints == "Yes", dask == "Yes") for name, constraints, dask in rows} == {
        name: (method.supports_constraints, method.supports_dask)
        for name, method in methods.items()
    }
    columns = an.mine(parse_baskets("ab"), min_count=1).stats.columns
    assert [name for name in columns if f"\n| `{name}` |" not in page] == []


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_methods_enforce_max_results(method):
    with expect_error("too_many_results", an.TooManyResults, limit=5000):
        an.mine([range(30)] * 50, min_count=20, method=method, max_results=5000)


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_methods_reject_constraints(method):
    with expect_error("unsupported_method", value=method) as caught:
        an.mine(parse_baskets("ab"), min_count=1, method=method, kind="closed")
    assert {"method": "lookahead"} in list_suggested_options(caught.value)


@pytest.mark.parametrize(
    ("method_type", "parameter", "value"),
    [
        (Sampling, "fraction", 2),
        (Partition, "parts", 0),
        (DIC, "blocks", 1.5),
        (HashTree, "fanout", 1),
    ],
)
def test_invalid_parameters_are_rejected(method_type, parameter, value):
    with expect_error("invalid_value", parameter=parameter, value=value):
        method_type(**{parameter: value})
