"""No public call needs an undeclared signature, which would raise `TypeError`."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import apriori_numba as an

CELLS = np.random.default_rng(0).random((300, 9)) < 0.45
ROWS, COLUMNS = CELLS.nonzero()
BASKETS = [np.flatnonzero(row).tolist() for row in CELLS]
INTEGER_DTYPES = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
from_baskets, from_onehot = an.Transactions.from_baskets, an.Transactions.from_onehot


def make_read_only(array):
    (view := array.view()).flags.writeable = False
    return view


def make_strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def make_sparse(index_dtype, convert=np.asarray):
    matrix = sparse.csr_array(CELLS)
    matrix.indices = convert(matrix.indices.astype(index_dtype))
    matrix.indptr = convert(matrix.indptr.astype(index_dtype))
    return from_onehot(matrix)


def make_long(dtype, convert=np.asarray):
    columns = {"order": ROWS, "item": convert(COLUMNS.astype(dtype))}
    return an.Transactions.from_long(pd.DataFrame(columns, copy=False), by="order", item="item")


INPUTS = {
    "lists": lambda: from_baskets(BASKETS),
    "sets": lambda: from_baskets(map(frozenset, BASKETS)),
    "arrays": lambda: from_baskets([make_strided(np.array(each, np.int16)) for each in BASKETS]),
    "C order": lambda: from_onehot(CELLS),
    "Fortran order": lambda: from_onehot(np.asfortranarray(CELLS)),
    "read-only cells": lambda: from_onehot(make_read_only(CELLS)),
    "read-only Fortran order": lambda: from_onehot(make_read_only(np.asfortranarray(CELLS))),
    "strided cells": lambda: from_onehot(make_strided(CELLS)),
    "reversed cells": lambda: from_onehot(CELLS[::-1]),
    "uint8 cells": lambda: from_onehot(CELLS.astype(np.uint8)),
    "float32 cells": lambda: from_onehot(CELLS.astype(np.float32)),
    "big-endian cells": lambda: from_onehot(CELLS.astype(">i4")),
    "frame": lambda: from_onehot(pd.DataFrame(CELLS)),
    "CSC": lambda: from_onehot(sparse.csc_array(CELLS)),
    "CSR, int32": lambda: make_sparse(np.int32),
    "CSR, int64": lambda: make_sparse(np.int64),
    "CSR, read-only": lambda: make_sparse(np.int32, make_read_only),
    "CSR, strided": lambda: make_sparse(np.int64, make_strided),
    "Arrow list": lambda: from_baskets(pa.array(BASKETS, pa.list_(pa.int8()))),
    "Arrow slice": lambda: from_baskets(pa.array([[1], *BASKETS], pa.large_list(pa.uint32()))[1:]),
    "long, read-only": lambda: make_long(np.int32, make_read_only),
    "long, strided": lambda: make_long(np.int64, make_strided),
    **{f"long, {each.__name__}": lambda each=each: make_long(each) for each in INTEGER_DTYPES},
    "row slice": lambda: from_baskets([each for each in BASKETS for _ in "ab"])[::2],
    "pickle": lambda: pickle.loads(pickle.dumps(from_baskets(BASKETS), protocol=5)),
}


def run_public_calls(data, min_count, directory):
    """Run each kind of search and of operation on its results. Returns counts by itemset."""
    itemsets = an.mine(data, min_count=min_count, cache=False)
    for kind in ("closed", "maximal", "generators"):
        an.mine(data, min_count=min_count, kind=kind, cache=False).rules(0.5)
    for method in ("levelwise", "hashtree", "partition", "sampling", "dic"):
        assert len(an.mine(data, min_count=min_count, method=method, cache=False)) == len(itemsets)
    an.mine(data, top_k=20, merge_duplicates=False)
    an.mine(data, min_count=min_count, containing=data.items[0], cache=False)
    an.best_rules(data, 20, by="fisher_p", min_count=min_count).shortlist()
    itemsets.save(directory / "itemsets.parquet")
    itemsets.rules(0.4).save(directory / "rules.parquet")
    an.load(directory / "itemsets.parquet").rules(0.4)
    groups = pd.Series(np.arange(len(data.keys), dtype=np.int8) % 2, index=data.keys)
    for rules in (itemsets.rules(0.4), an.load(directory / "rules.parquet"), itemsets.rules()[::2]):
        rules.non_redundant(), rules.significant(), rules.shortlist(), rules.top(5, by="lift")
        rules.evaluate(data).non_redundant(0.05), rules.compare(data, by=groups)
        rules.adjust_lift(data, by=groups), an.find_item_rules(data, k=2)
        rules.recommend(data[:500]), rules.matches(data[:500])
        rules.to_pandas("all"), rules.to_arrow(), repr(rules)
    data.count(data.items[:2]), data.containing(data.items[:2]), data.drop(data.items[0]).sizes
    an.Transactions.concat([data[:100], data[100:]]).item_counts()
    frame = itemsets.to_pandas()
    return dict(zip(map(frozenset, frame["itemset"]), frame["count"], strict=True))


def check_counts(counts, cells, weights=1):
    assert counts
    for itemset, count in counts.items():
        assert count == (cells[:, list(itemset)].all(axis=1) * weights).sum()


@pytest.mark.parametrize("name", INPUTS)
def test_input_type_needs_no_undeclared_signature(name, configure, tmp_path):
    check_counts(counts := run_public_calls(INPUTS[name](), 30, tmp_path), CELLS)
    configure(min_task_ns=20)  # Some kernels pack only the inputs that are split among threads.
    assert len(an.mine(INPUTS[name](), min_count=30)) == len(counts)


@pytest.mark.parametrize(
    "weights",
    [
        np.arange(300, dtype=np.uint8) % 3 + 1,
        make_strided(np.arange(1, 301)),
        make_read_only(np.arange(1, 301)),
        np.arange(1, 301, dtype=np.uint64) * 2**32,
    ],
    ids=["uint8", "strided", "read-only", "above 2**32"],
)
def test_weights_need_no_undeclared_signature(weights, layout, tmp_path):
    for data in (from_baskets(BASKETS, weights=weights), from_onehot(CELLS, weights=weights)):
        counts = run_public_calls(data, int(weights.sum()) // 10, tmp_path)
        check_counts(counts, CELLS, weights)


@pytest.mark.parametrize("item_count", [200, 300, 70_000])
def test_item_count_needs_no_undeclared_signature(item_count, layout, tmp_path):
    rare_items = np.array_split(np.arange(CELLS.shape[1], item_count), len(BASKETS))
    data = from_baskets([a + b.tolist() for a, b in zip(BASKETS, rare_items, strict=True)])
    check_counts(run_public_calls(data, 30, tmp_path), CELLS)


def test_many_frequent_items_need_no_undeclared_signature():
    data = from_baskets([[f"a{row}", f"b{row}"] for row in range(40_000)] * 2)
    rules = an.mine(data, min_count=2).rules()
    assert len(rules.non_redundant().evaluate(data).to_pandas("all")) == 80_000
    assert len(rules.recommend(data)) == 0
    assert len(an.mine(data, min_count=2, kind="closed").to_pandas()) == 40_000


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_many_rows_need_no_undeclared_signature(convert, tmp_path):
    cells = np.tile(CELLS, (500, 1))
    check_counts(run_public_calls(from_onehot(convert(cells)), 30 * 500, tmp_path), cells)


def test_many_results_need_no_undeclared_signature(tmp_path):
    data = from_baskets([range(18), range(17), range(1, 18), [0]])
    an.mine(data, min_count=1).save(tmp_path / "itemsets.parquet")
    for itemsets in (an.mine(data, min_count=1), an.load(tmp_path / "itemsets.parquet")):
        assert len(itemsets[::-1].to_pandas()) == 2**18 - 1
        rules = itemsets.rules(max_consequent=1, consequent_in=0)
        assert len(rules[::-1].to_pandas("all")) == 2**17 - 1


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.int64, np.float32, np.float64])
def test_value_type_needs_no_undeclared_signature(dtype, batching):
    prices = make_read_only(make_strided((COLUMNS + 1).astype(dtype)))
    frame = pd.DataFrame({"order": ROWS, "item": COLUMNS, "price": prices}, copy=False)
    data = an.Transactions.from_long(frame, by="order", item="item", value="price")
    itemsets = an.mine(data, min_count=30)
    assert itemsets.valued(data)["value"].max() > 0
    assert itemsets.rules().valued(data)["value"].max() > 0
