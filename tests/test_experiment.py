"""The scaling experiment: its replicated data, its table and its plot."""

from collections import Counter

import numpy as np
import pytest
from assertions import expect_error
from matplotlib import pyplot

import apriori_numba as an
from apriori_numba import experiment
from apriori_numba.data.replication import replicate
from apriori_numba.data.transactions import to_dataset
from apriori_numba.views import progress

STATS = ["passes", "cached", "bytes_scanned"]


def count_rows(data):
    return Counter(row.tobytes() for row in data.to_onehot().to_numpy())


@pytest.mark.parametrize("row_count", [1, 4, 7, 8, 65, 140_003])
@pytest.mark.parametrize("unused_item_count", [0, 200], ids=["dense", "sparse"])
def test_replication_gives_whole_copies_and_a_sample(row_count, unused_item_count):
    onehot = np.pad([[1, 1, 0], [0, 0, 0], [0, 1, 1], [1, 1, 1]], [(0, 0), (0, unused_item_count)])
    data = an.Transactions.from_onehot(onehot, weights=[3, 1, 3, 0])
    dataset = replicate(to_dataset(data), row_count)
    actual, original = count_rows(an.Transactions(dataset)), count_rows(data)
    assert (dataset.database.bit_matrix is None) == bool(unused_item_count)
    assert (actual.total(), actual.keys() <= original.keys()) == (row_count, True)
    assert all(
        0 <= actual[row] - row_count // 7 * count <= count for row, count in original.items()
    )
    assert (
        dataset.database.item_counts.tolist() == an.Transactions(dataset).to_onehot().sum().tolist()
    )


def test_table_has_the_stats_of_mine_for_all_six_methods(iris):
    table = an.scaling_experiment([600, 150], threads=1, repeats=1).to_pandas()
    assert list(table) == ["rows", "method", "threads", "itemsets", "seconds", "speed_up", *STATS]
    assert table["rows"].tolist() == [150] * 6 + [600] * 6
    assert set(table["method"]) == {name.lower() for name in an.methods.__all__}
    assert set(table["itemsets"]) == {len(an.mine(iris, min_count=4))}
    data = an.Transactions(replicate(to_dataset(iris), 600))
    for row in table[6:].itertuples():
        method = an.methods.Lookahead(always=True) if row.method == "lookahead" else row.method
        itemsets = an.mine(data, min_count=15, method=method, merge_duplicates=False, cache=False)
        assert [getattr(row, name) for name in STATS] == itemsets.stats[STATS].sum().tolist()


def test_lookahead_halves_the_bytes_scanned_at_the_papers_size():
    result = an.scaling_experiment(50_000, methods=["lookahead", "levelwise"], repeats=1)
    for _, runs in result.to_pandas().groupby("threads"):
        lookahead, levelwise = runs.itertuples()
        assert lookahead.cached > levelwise.cached == 0
        assert lookahead.passes < levelwise.passes
        assert 0 < lookahead.bytes_scanned <= levelwise.bytes_scanned / 2


def test_default_lookahead_saves_bytes_only_beyond_the_processor_cache(configure):
    configure(cache_bytes=2**18, prediction_ns=0)
    methods = [an.methods.Lookahead(), "levelwise"]
    table = an.scaling_experiment([1500, 6_000_000], methods=methods, threads=1, repeats=1)
    small, small_levelwise, large, large_levelwise = table.to_pandas()[STATS].to_numpy().tolist()
    assert small == small_levelwise
    assert large[0] < large_levelwise[0]
    assert large[1] > large_levelwise[1] == 0
    assert large[2] < large_levelwise[2]


@pytest.fixture
def run_with_fake_clock(monkeypatch):
    """Simulate 6 threads, and multiply the time of each case's k-th run by `slowdown[k]`."""
    slowdown, run_counts, clock = [1000, 1, 50, 2], Counter(), [0.0]

    def mine(data, *, method, threads, cache, **options):
        assert not cache
        case = len(data), method, threads
        clock[0] += slowdown[run_counts[case]] * len(data) * len(str(method)) / (threads + 1)
        run_counts[case] += 1
        return an.mine(data, method=method, cache=cache, **options)

    monkeypatch.setattr(experiment, "mine", mine)
    monkeypatch.setattr(experiment, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(experiment, "get_thread_count", lambda: 6)
    return lambda rows, **options: an.scaling_experiment(rows, repeats=3, **options)


def test_times_are_medians_after_a_warm_up(run_with_fake_clock):
    table = run_with_fake_clock(210, methods="hashtree").to_pandas()
    assert table["threads"].tolist() == [1, 2, 4, 6]
    assert table["seconds"].tolist() == [1680, 1120, 672, 480]
    assert table["speed_up"].tolist() == [1, 1.5, 2.5, 3.5]


def test_speed_up_is_relative_to_one_thread_even_if_unlisted(run_with_fake_clock):
    table = run_with_fake_clock(
        210, methods=an.methods.Levelwise(shortcuts=False), threads=[4]
    ).to_pandas()
    assert table[["method", "threads", "speed_up"]].to_numpy().tolist() == [
        ["Levelwise(shortcuts=False)", 4, 2.5]
    ]


def test_summary_fits_a_terminal(run_with_fake_clock):
    lines = repr(
        run_with_fake_clock(210, methods="levelwise", threads=2, min_support=0.9)
    ).splitlines()
    assert lines[0] == "Scaling experiment: each time is the median of 3 runs"
    assert lines[2].split() == ["210", "levelwise", "2", "1,260,000", "1.5", "0", "0", "0"]
    assert (lines[3], len(lines[1]) < 75) == ("(0 itemsets)", True)


def test_plot_shows_the_table(run_with_fake_clock):
    result = run_with_fake_clock([150, 300], methods=["levelwise", "hashtree"], threads=[1, 2])
    table, figure = result.to_pandas(), result.plot()
    points = {
        (ax.get_title(), line.get_label()): line.get_xydata().tolist()
        for ax in figure.axes
        for line in ax.lines
    }
    pyplot.close(figure)
    assert points["Seconds, on 2 threads", "levelwise"] == [[150, 900], [300, 1800]]
    assert points["Speed-up, on 300 rows", "hashtree"] == [[1, 1], [2, 1.5]]
    titles = ["Passes", "Candidates found in the cache", "Bytes scanned"]
    for method, runs in table[table["threads"] == 2].groupby("method"):
        for title, column in zip(titles, STATS, strict=True):
            expected = runs[["rows", column]].to_numpy().tolist()
            assert points[f"{title}, on 2 threads", method] == expected


def test_methods_that_disagree_raise_runtime_error(monkeypatch):
    def mine(data, *, method, **options):
        return an.mine(data, **options)[slice(-1) if method == "dic" else slice(1, None)]

    monkeypatch.setattr(experiment, "mine", mine)
    with pytest.raises(RuntimeError, match="dic with threads=1 disagrees with levelwise"):
        an.scaling_experiment(150, methods=["levelwise", "dic"])


def test_progress_counts_the_runs(monkeypatch, capsys):
    monkeypatch.setattr(experiment, "Progress", lambda _, unit: progress.Progress(True, unit))
    an.scaling_experiment([150, 300], methods="levelwise", threads=1, repeats=2)
    assert "300 rows, levelwise: 6 of 6 runs" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "parameter", "value"),
    [
        ({"rows": []}, "rows", []),
        ({"rows": [150, 1e6]}, "rows", 1e6),
        ({"rows": "150"}, "rows", "150"),
        ({"methods": []}, "methods", []),
        ({"methods": ["quick"]}, "method", "quick"),
        ({"methods": [an.methods.DIC]}, "method", an.methods.DIC),
        ({"threads": [0]}, "threads", 0),
        ({"min_support": 2.5}, "min_support", 2.5),
        ({"min_support": None}, "min_support", None),
        ({"repeats": 0}, "repeats", 0),
    ],
)
def test_invalid_option_raises_input_error(options, parameter, value):
    with expect_error("invalid_value", parameter=parameter, value=value):
        an.scaling_experiment(**options)


def test_threads_beyond_the_available_raise_input_error(run_with_fake_clock):
    with expect_error("invalid_value", parameter="threads", value=7, limit=6):
        run_with_fake_clock(150, threads=[1, 7])


def test_empty_data_raises_input_error():
    with expect_error("no_baskets", parameter="data"):
        an.scaling_experiment(data=an.Transactions.from_baskets([]))


def test_rows_beyond_memory_raise_too_many_results():
    with expect_error("out_of_memory", an.TooManyResults):
        an.scaling_experiment(10**15)
