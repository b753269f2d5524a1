"""Mining on Dask: its local scheduler, and a cluster of two worker processes on loopback."""

import os
import random
import signal

import dask.bag
import dask.dataframe as dd
import naive
import numpy as np
import pandas as pd
import pytest
from assertions import expect_error
from distributed import Client, LocalCluster, SchedulerPlugin
from naive import to_dict

import apriori_numba as an
from apriori_numba.counting import distributed
from apriori_numba.counting.base import ScanStats

_rng = random.Random(0)
PATTERNS = [[item for item in range(9) if _rng.random() < 0.72] for _ in range(150)]
PATTERNS += [[9, 10], [10, 11], []] * 15


def make_bag(baskets, partition_count=11):
    return dask.bag.from_sequence(baskets, npartitions=min(partition_count, len(baskets)))


def make_bag_with_empty_partitions(baskets):
    parts = [[], baskets[:20], [], baskets[20:160], baskets[160:], []]
    return dask.bag.from_delayed([dask.delayed(part, traverse=False) for part in parts])


@pytest.fixture
def rounds(monkeypatch):
    """List the result of each round of counting."""
    results, run_pass = [], distributed.DaskCounter.run_pass

    def run_recorded_pass(counter, task):
        results.append(run_pass(counter, task))
        return results[-1]

    monkeypatch.setattr(distributed.DaskCounter, "run_pass", run_recorded_pass)
    return results


parametrize_partitioning = pytest.mark.parametrize(
    "make_collection",
    [
        lambda baskets: make_bag(baskets, 1),
        lambda baskets: make_bag(baskets, 4),
        make_bag_with_empty_partitions,
    ],
    ids=["one partition", "four", "some empty"],
)


@parametrize_partitioning
@pytest.mark.parametrize("kind", an.checks.KINDS)
@pytest.mark.parametrize("containing", [None, [3]])
def test_lookahead_saves_rounds_for_every_kind(make_collection, kind, containing, rounds):
    data, counts = an.from_dask(make_collection(PATTERNS)), naive.count_supports(PATTERNS)

    def find_expected(count):
        itemsets = naive.find_itemsets_of_kind(kind, counts, count).items()
        return {
            itemset: support
            for itemset, support in itemsets
            if set(containing or ()) <= set(itemset)
        }

    best = sorted(find_expected(1).items(), key=lambda row: (-row[1], len(row[0]), row[0]))[:140]
    cases = [({"min_count": 14}, find_expected(14)), ({"top_k": 140}, dict(best))]
    for options, expected in cases[: 1 if kind == "maximal" else 2]:
        round_counts = {}
        for method in ("levelwise", "lookahead"):
            rounds.clear()
            found = an.mine(data, kind=kind, containing=containing, method=method, **options)
            assert to_dict(found) == expected
            round_counts[method] = len(rounds)
        assert round_counts["lookahead"] < round_counts["levelwise"]
        assert found.stats["cached"].sum() > 0


@pytest.mark.parametrize("shortcuts", [False, True])
def test_lookahead_takes_one_round_if_the_sample_is_all_the_data(shortcuts, rounds):
    method = an.methods.Lookahead(shortcuts)
    found = an.mine(an.from_dask(make_bag(PATTERNS, 2)), min_count=40, method=method)
    assert (to_dict(found), len(rounds)) == (naive.find_itemsets(PATTERNS, 40), 1)


@parametrize_partitioning
@pytest.mark.parametrize("method", ["partition", "sampling", an.methods.Sampling(0.7)], ids=str)
def test_partition_and_sampling_agree_with_the_oracle(make_collection, method, layout):
    found = an.mine(an.from_dask(make_collection(PATTERNS)), min_count=14, method=method)
    assert to_dict(found) == naive.find_itemsets(PATTERNS, 14)
    assert method != "partition" or found.stats["passes"].sum() == 2


@pytest.mark.parametrize("method", ["lookahead", "partition", "sampling"])
def test_partitions_may_lack_items_or_be_empty(method):
    frame = pd.DataFrame([[item in basket for item in range(12)] for basket in PATTERNS])
    data = an.from_dask(dd.from_pandas(frame, npartitions=5))
    assert to_dict(an.mine(data, min_count=14, method=method)) == naive.find_itemsets(PATTERNS, 14)
    assert not len(
        an.mine(an.from_dask(make_bag_with_empty_partitions([])), min_count=1, method=method)
    )


@pytest.mark.parametrize("pass_size", [300, 100_000])
def test_bag_agrees_with_the_oracle(pass_size, configure, layout):
    configure(pass_size=pass_size)
    for seed in range(3):
        baskets = sorted(naive.make_random_baskets(seed, 120), key=len)
        found = an.mine(an.from_dask(make_bag(baskets)), min_count=4, max_length=[99, 99, 3][seed])
        assert to_dict(found) == naive.find_itemsets(baskets, 4, max_length=[99, 99, 3][seed])
        stats = found.stats
        assert stats["candidates"].equals(
            stats[["pruned", "counted", "cached", "implied"]].sum(axis=1)
        )


def make_sparse_baskets(basket_count, item_count):
    """Make baskets of five items. The first 200 also contain the same three extra items."""
    rows = np.random.default_rng(0).integers(item_count, size=(basket_count, 5)).tolist()
    return [[*row, -1, -2, -3] for row in rows[:200]] + rows[200:]


@pytest.mark.parametrize("method", ["levelwise", "lookahead"])
def test_pairs_of_a_large_catalogue_take_one_pass(method, rounds):
    baskets = make_sparse_baskets(100_000, 10_000)
    parts = [dask.delayed(baskets[start::4], traverse=False) for start in range(4)]
    found = an.mine(an.from_dask(dask.bag.from_delayed(parts)), min_count=3, method=method)
    assert to_dict(found) == to_dict(an.mine(baskets, min_count=3))
    stats = found.stats.set_index("length")
    assert stats.loc[1, "frequent"] >= 10_000
    assert stats.loc[2, "passes"] == 1
    assert len(rounds) == stats["passes"].sum() <= 4


@pytest.mark.parametrize("kind", ["all", "closed"])
@pytest.mark.parametrize("partition_count", [1, 11])
def test_sparse_pairs_are_exact_if_they_exceed_a_pass(
    kind, partition_count, rounds, configure, layout
):
    baskets = [*make_sparse_baskets(400, 400), list(range(0, 400, 5))]
    expected = to_dict(an.mine(baskets, min_count=2, kind=kind))
    configure(pass_size=300)
    data = an.from_dask(make_bag(baskets, partition_count))
    assert to_dict(an.mine(data, min_count=2, kind=kind, method="levelwise")) == expected
    assert sum(isinstance(result, distributed.SparseCounts) for result in rounds) > 1


def test_sparse_counts_drop_the_last_parents_above_the_limit(configure):
    def make_counts(keys, parent_count):
        counts = np.ones(len(keys), np.uint8)
        return distributed.SparseCounts(np.array(keys), counts, 10, parent_count, ScanStats())

    configure(pass_size=1)
    total = make_counts([1, 2, 13, 24], 3) + make_counts([2, 14, 15], 3)
    assert (total.keys.tolist(), total.counts.tolist(), total.parent_count) == ([1, 2], [1, 2], 1)
    total = make_counts([1, 24], 3) + make_counts([1, 13], 2)
    assert (total.keys.tolist(), total.counts.tolist(), total.parent_count) == ([1, 13], [2, 1], 2)


@pytest.mark.parametrize("min_length", [1, 4])
def test_projected_partitions_agree_with_the_oracle(min_length, layout, configure):
    configure(batch_size=20)
    data = an.from_dask(make_bag_with_empty_partitions(PATTERNS))
    expected = naive.find_itemsets(PATTERNS, 30)
    assert to_dict(an.mine(data, min_count=30, min_length=min_length, method="levelwise")) == {
        itemset: support for itemset, support in expected.items() if len(itemset) >= min_length
    }


@pytest.mark.parametrize("method", ["levelwise", "lookahead", "partition"])
def test_merging_duplicates_reduces_the_words_read(method):
    cells = np.tile(np.random.default_rng(0).random((100, 14)) < 0.8, (1000, 1))
    data = an.from_dask(dd.from_pandas(pd.DataFrame(cells), npartitions=2))
    merged, unmerged = (
        an.mine(data, min_count=5000, method=method, merge_duplicates=merge)
        for merge in (True, False)
    )
    assert to_dict(merged) == to_dict(unmerged)
    assert merged.stats["words_read"].sum() < unmerged.stats["words_read"].sum() / 2


@pytest.mark.parametrize("options", [{"min_count": 5, "kind": "closed"}, {"top_k": 20}])
def test_itemsets_and_rules_match_the_local_ones(options):
    baskets = naive.make_random_baskets(2, 100)
    remote, local = (
        an.mine(data, **options) for data in (an.from_dask(make_bag(baskets)), baskets)
    )
    assert to_dict(remote) == to_dict(local)
    assert to_dict(remote[::2].rules(0.5)).items() <= to_dict(local.rules(0.5)).items()
    assert to_dict(remote.rules(0.5)) == to_dict(local.rules(0.5))


def make_long_frame(baskets):
    rows = [(key, f"i{item}") for key, basket in enumerate(baskets) for item in basket]
    return pd.DataFrame(rows, columns=["order", "item"]).sample(
        frac=1, random_state=0, ignore_index=True
    )


def test_long_frame_is_shuffled_by_key():
    frame = make_long_frame(naive.make_random_baskets(1, 100)).astype({"order": float})
    local = an.mine(an.Transactions.from_long(frame, by="order", item="item"), min_count=5)
    frame.loc[len(frame)] = None, "i0"
    with pytest.warns(an.DataWarning, match="1 of"):
        data = an.from_dask(dd.from_pandas(frame, npartitions=4), by="order", item="item")
    assert (len(data), to_dict(an.mine(data, min_count=5))) == (local.n, to_dict(local))


def test_table_and_onehot_frames_match_the_local_result(iris):
    local = an.mine(iris, min_count=5)
    table = an.from_dask(dd.from_pandas(an.datasets.iris(), npartitions=3), layout="table")
    onehot = an.from_dask(dd.from_pandas(iris.to_onehot(), npartitions=3))
    lookahead, levelwise = (
        an.mine(table, min_count=5),
        an.mine(onehot, min_count=5, method="levelwise"),
    )
    assert to_dict(lookahead) == to_dict(levelwise) == to_dict(local)
    assert lookahead.stats["passes"].sum() < levelwise.stats["passes"].sum()
    assert lookahead.stats["cached"].sum() > 0


def test_from_dask_rejects_other_collections():
    with expect_error(parameter="collection"):
        an.from_dask([["a"]])


def test_from_dask_rejects_a_string_as_a_basket():
    with expect_error("invalid_basket", value="milk"):
        an.from_dask(make_bag(["milk"]))


def test_from_dask_requires_a_layout_and_existing_columns():
    frame = dd.from_pandas(make_long_frame([[1]]))
    with expect_error("ambiguous_layout") as caught:
        an.from_dask(frame)
    assert "an.from_dask(frame, layout=...)" in caught.value.suggestions.values()
    with expect_error("unknown_column"):
        an.from_dask(frame, by="id", item="item")


@pytest.mark.parametrize("method", ["dic", "hashtree"])
def test_local_methods_reject_dask(method):
    with expect_error("unsupported_method", value=method):
        an.mine(an.from_dask(make_bag([["a"]])), min_count=1, method=method)


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("killed_round", [None, 2, 3])
def test_cluster_gives_the_local_result_even_if_a_worker_dies(client, monkeypatch, killed_round):
    frame, rounds = make_long_frame(PATTERNS), []
    local = an.mine(an.Transactions.from_long(frame, by="order", item="item"), min_count=5)
    run_pass = distributed.DaskCounter.run_pass

    def run_pass_and_kill_worker(counter, task):
        rounds.append(run_pass(counter, task))
        if len(rounds) + 1 == killed_round:
            worker = next(iter(client.who_has(counter.partitions).values()))[0]
            os.kill(client.run(os.getpid)[worker], signal.SIGKILL)
        return rounds[-1]

    monkeypatch.setattr(distributed.DaskCounter, "run_pass", run_pass_and_kill_worker)
    data = an.from_dask(dd.from_pandas(frame, npartitions=4), by="order", item="item")
    assert to_dict(an.mine(data, min_count=5, method="levelwise")) == to_dict(local)
    assert len(rounds) >= 3


def test_changed_source_is_rejected_after_a_worker_is_lost(client, tmp_path):
    paths = [tmp_path / f"{index}.csv" for index in range(4)]
    for path in paths:
        path.write_text("a,b\nc,d\n")
    data = an.from_dask(dask.bag.read_text(paths).map(lambda line: line.strip().split(",")))
    for path in paths:
        path.write_text("a,c\nb,d\n")  # The same item counts, in other pairs.
    assert len(an.mine(data, min_count=1)) == 6
    for pid in client.run(os.getpid).values():
        os.kill(pid, signal.SIGKILL)
    with expect_error("source_changed"):
        an.mine(data, min_count=1)


def test_integer_column_names_work_on_a_cluster(client):
    frame = make_long_frame([[1, 2], [1]]).set_axis([0, 1], axis=1)
    data = an.from_dask(dd.from_pandas(frame, npartitions=2), by=0, item=1)
    assert to_dict(an.mine(data, min_count=1)) == {("i1",): 2, ("i2",): 1, ("i1", "i2"): 1}


class GraphCounter(SchedulerPlugin):
    count = 0

    def update_graph(self, *_, **__):
        self.count += 1


def test_scheduler_receives_one_graph_for_each_pass_and_one_for_from_dask(client):
    client.cluster.scheduler.add_plugin(graphs := GraphCounter())
    expected, rounds = naive.find_itemsets(PATTERNS, 12), {}
    for method in ("lookahead", "levelwise", "partition", "sampling"):
        graphs.count = 0
        found = an.mine(an.from_dask(make_bag(PATTERNS, 3)), min_count=12, method=method)
        assert to_dict(found) == expected
        rounds[method] = graphs.count
        assert graphs.count == 1 + found.stats["passes"].sum() + (method == "sampling")
    assert 2 * rounds["lookahead"] <= rounds["levelwise"]
    assert rounds["partition"] == 3
