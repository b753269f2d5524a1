"""Subgroup discovery: against pysubgroup and plain mining, and on long and wide tables."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import pandas as pd

import apriori_numba as an
from apriori_numba.data.table import Table as DataTable
from apriori_numba.subgroups.conditions import derive_conditions, match_conjunctions

from ..comparison import Context
from ..measurement import get_peak_bytes, measure_ms, reset_peak, time_call
from ..report import CHECK, RATIO, Row, Table

_ADULT = "age work fnlwgt school years marital job family race sex gain loss hours land income"
_PEER_TIMEOUT = 25.0
_PEER_STARTUP_SECONDS = 5.0
"""The part of the timeout that is allowed for imports and for loading the data."""


def _make_table(row_count: int, column_count: int) -> pd.DataFrame:
    """Make numeric and five-valued columns in turn, and a real target that depends on three."""
    random = np.random.default_rng(0)
    columns = {
        f"c{index}": pd.Categorical(random.integers(0, 5, row_count))
        if index % 2
        else random.normal(size=row_count).round(2)
        for index in range(column_count)
    }
    frame = pd.DataFrame(columns)
    signal = ((frame["c0"] > 0.5) & (frame["c1"] == 2)) + 0.2 * frame["c2"]
    return frame.assign(target=signal + random.normal(size=row_count))


def _to_onehot(frame: pd.DataFrame) -> pd.DataFrame:
    """Make a boolean column for each condition that a search of `frame` has by default."""
    table = DataTable.from_frame(frame.drop(columns="target"))
    conditions = derive_conditions(table, 10, min_count=20).conditions
    cells = match_conjunctions(table, [[each] for each in conditions])
    return pd.DataFrame(cells, columns=[each.label for each in conditions])


def _check_result(result: an.Subgroups, frame: pd.DataFrame) -> str:
    """Compute each subgroup's score again, with NumPy."""
    target = frame["target"].to_numpy(float)
    scores = [np.corrcoef(mask, target)[0, 1] for mask in result.matches(frame).to_numpy().T]
    is_equal = np.allclose(np.sqrt(len(frame)) * np.array(scores), result["score"])
    return "ok" if len(result) and is_equal else "different scores"


def _compare_with_pysubgroup(onehot: pd.DataFrame, target: pd.Series, own_ms: float) -> Row:
    """Time it on the interpreter `PYSUBGROUP_PYTHON`. After a timeout, the ratio is a minimum."""
    if not (interpreter := os.environ.get("PYSUBGROUP_PYTHON")):
        return {}
    with NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **onehot, target=target)
        command = interpreter, Path(__file__).parents[1] / "pysubgroup_timer.py", file.name
        try:
            done = subprocess.run(command, capture_output=True, check=True, timeout=_PEER_TIMEOUT)
        except subprocess.TimeoutExpired:
            peer_ms = 1e3 * (_PEER_TIMEOUT - _PEER_STARTUP_SECONDS)
            return {"pysubgroup ms": f">{peer_ms:,.0f}", RATIO: peer_ms / own_ms}
    peer_ms = 1e3 * float(done.stdout.split()[-1])
    return {"pysubgroup ms": peer_ms, RATIO: peer_ms / own_ms}


def _iter_adult_rows(context: Context) -> Iterator[Row]:
    if context.catalog.directory is None:
        return
    path = context.catalog.directory / "adult.data.gz"
    adult = pd.read_csv(path, names=_ADULT.split(), skipinitialspace=True)
    adult = adult.drop(columns=["fnlwgt", "years"])
    for name, target in (("income", adult["income"] == ">50K"), ("hours", adult["hours"])):
        if not context.catalog.is_selected(title := f"Adult, {name}"):
            continue
        frame = adult.drop(columns=name).assign(target=target)
        search, onehot = partial(an.find_subgroups, frame, "target"), _to_onehot(frame)
        own_ms = measure_ms(search, 7)
        mining_ms = measure_ms(partial(an.mine, onehot, min_count=100, max_length=3), 7)
        yield {
            "Data, target": title,
            "Conditions": onehot.shape[1],
            "Ours ms": own_ms,
            "One thread ms": measure_ms(partial(search, threads=1)),
            "`mine` ms": mining_ms,
            "Ours / `mine`": own_ms / mining_ms,
            **_compare_with_pysubgroup(onehot, target, own_ms),
            CHECK: _check_result(search(), frame),
        }


def _iter_scaling_rows(context: Context) -> Iterator[Row]:
    for full_row_count, column_count in (
        (100_000, 10),
        (1_000_000, 10),
        (10_000, 10),
        (10_000, 100),
    ):
        row_count = max(context.scale_size(full_row_count), 1000)
        real = _make_table(row_count, column_count)
        for kind, frame in (("boolean", real.eval("target = target > 1")), ("real", real)):
            if not context.catalog.is_selected(title := f"{row_count:,} x {column_count}, {kind}"):
                continue
            an.find_subgroups(frame[:1000], "target", columns=["c0", "c1"])  # Load the kernels.
            baseline = reset_peak()
            seconds, result = time_call(partial(an.find_subgroups, frame, "target"))
            peak_mb = round((get_peak_bytes() - baseline) / 1e6)
            yield {
                "Rows x columns, target": title,
                "ms": 1e3 * seconds,
                "µs a row": 1e6 * seconds / row_count,
                "MB": peak_mb,
                CHECK: _check_result(result, frame),
            }


def run_subgroups(context: Context) -> Iterator[Table]:
    """`find_subgroups` with its defaults, from a DataFrame."""
    yield Table(
        "Adult",
        _iter_adult_rows(context),
        "`mine` lists the conjunctions of up to 3 of the same conditions in 100 rows or more, from "
        "a one-hot frame. pysubgroup 0.9 gets those conditions too, and runs its fastest exact "
        "algorithm once. Its score is the root of the count times the difference of the mean, and "
        "it removes no overlaps, so only our scores are checked.",
    )
    yield Table(
        "Long and wide tables",
        _iter_scaling_rows(context),
        "Generated data, in one run each. Half of the columns are numeric and give 18 conditions, "
        "and the others give 5.",
    )
