"""The parallel Apriori paper's experiment, and its claim that looking ahead reduces bus traffic."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

import apriori_numba as an
from apriori_numba.experiment import measure_median_seconds

from ..comparison import Context
from ..report import RATIO, Row, Table
from ..workloads import make_iris, make_survey

_PAPER_ROWS, _TALL_ROWS = 50_000, 50_000_000
_TALL_JOBS = {
    "iris": (partial(make_iris, 1_500_000), (0.025, 0.035, 0.05)),
    "survey": (partial(make_survey, 1_000_000, 6, 0.6, 0), (0.05, 0.1)),
}


def _compare_methods(lookahead: Row, levelwise: Row) -> Row:
    return {
        "Cache hits": lookahead["cached"],
        "lookahead passes": lookahead["passes"],
        "levelwise passes": levelwise["passes"],
        "lookahead MB": lookahead["bytes_scanned"] / 1e6,
        "levelwise MB": levelwise["bytes_scanned"] / 1e6,
        "Share of the bytes": f"{lookahead['bytes_scanned'] / levelwise['bytes_scanned']:.0%}",
        "lookahead ms": lookahead["seconds"] * 1e3,
        "levelwise ms": levelwise["seconds"] * 1e3,
        RATIO: levelwise["seconds"] / lookahead["seconds"],
    }


def _select_max_threads(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["threads"] == table["threads"].max()]


def run_experiment(context: Context) -> Iterator[Table]:
    """`an.scaling_experiment` on Iris, on all threads. Times are medians."""
    sizes = [_PAPER_ROWS, *map(context.scale_size, (500_000, 5_000_000, _TALL_ROWS))]
    result = an.scaling_experiment(sizes, methods=["lookahead", "levelwise"], repeats=9)
    note = (
        "The ratio is the time of `levelwise` over that of `lookahead`. The paper, at 50,000 rows, "
        "reports equal speed, and a bus use of 34% against 75%, which is a share of 45%."
    )
    if context.output_directory is not None:
        result.plot().savefig(context.output_directory / "experiment.png", dpi=90)
        note += "\n\n![Time, speed-up, bytes scanned, passes and cache hits](experiment.png)"
    rows = (
        {"Rows": int(size)} | _compare_methods(*runs.to_dict("records"))
        for size, runs in _select_max_threads(result.to_pandas()).groupby("rows")
    )
    yield Table("`lookahead` against `levelwise`", rows, note)

    sizes = [150, *map(context.scale_size, (_PAPER_ROWS, 500_000))]
    table = _select_max_threads(an.scaling_experiment(sizes, repeats=3).to_pandas())
    rows = (
        {"Rows": int(size)} | dict(zip(runs["method"], runs["seconds"] * 1e3, strict=True))
        for size, runs in table.groupby("rows")
    )
    yield Table("All six methods, in milliseconds", rows)


def _repeat_as_onehot(block: sparse.csr_array, row_count: int) -> an.Transactions:
    array = np.empty((row_count, block.shape[1]), bool, order="F")
    for column, pattern in zip(array.T, block.toarray(order="F").T, strict=True):
        column[:] = np.resize(pattern, row_count)
    return an.Transactions.from_onehot(array)


def _compare_default_with_levelwise(data: an.Transactions, min_support: float) -> Row:
    mine = partial(an.mine, data, min_support=min_support, merge_duplicates=False, cache=False)
    calls = mine, partial(mine, method="levelwise")
    lookahead, levelwise = results = [call() for call in calls]
    assert lookahead.to_arrow().equals(levelwise.to_arrow()), "The methods' results differ."
    totals = (
        {name: int(result.stats[name].sum()) for name in ("cached", "passes", "bytes_scanned")}
        | {"seconds": seconds}
        for result, seconds in zip(results, measure_median_seconds(calls, 15), strict=True)
    )
    return {"Support": str(min_support), "Itemsets": len(lookahead)} | _compare_methods(*totals)


def run_lookahead(context: Context) -> Iterator[Table]:
    """The default `mine` against `levelwise` on 50 million one-hot rows, without merging."""

    def iter_rows() -> Iterator[Row]:
        for name, (make_block, supports) in _TALL_JOBS.items():
            if context.catalog.is_selected(name):
                data = _repeat_as_onehot(make_block(), context.scale_size(_TALL_ROWS))
                for min_support in supports:
                    yield {"Data": name} | _compare_default_with_levelwise(data, min_support)

    yield Table("Medians of interleaved runs", iter_rows())
