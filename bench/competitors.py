"""Each library with its best settings: its native input, and its whole result in memory.

Our competitors use only the public API, so that they also run on another checkout.
"""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from operator import itemgetter
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
import pandas as pd
lazy import efficient_apriori
lazy import fim
lazy import kingfisher_bnb
lazy import rusket
lazy from mlxtend import frequent_patterns
lazy from rusket import _rusket as rusket_core  # The compiled core, below the DataFrame layer.

lazy import apriori_numba as an

from .worker import Competitor
from .workloads import Workload, build_matrix

type Call = Callable[[], Any]


# Checksums


def _summarize_itemsets(lengths: Any, counts: Any) -> tuple:
    lengths, counts = np.asarray(lengths, np.int64), np.asarray(counts, np.int64)
    return len(counts), int(counts.sum()), int(lengths @ counts), int(counts @ counts)


def _summarize_table(table: Any) -> tuple:
    return _summarize_itemsets(table["length"], table["count"])


def _summarize_tuples(pairs: list[tuple]) -> tuple:
    lengths, counts = map(len, map(itemgetter(0), pairs)), map(itemgetter(1), pairs)
    return _summarize_itemsets(np.fromiter(lengths, np.int64), np.fromiter(counts, np.int64))


def _summarize_rusket(result: tuple) -> tuple:
    counts, offsets, _ = result
    return _summarize_itemsets(np.diff(offsets), counts)


def _summarize_rusket_lcm(result: tuple) -> tuple:
    """Its LCM repeats some itemsets, and items in them. Removing those is not timed."""
    counts, offsets, items = result
    itemsets = build_matrix(np.diff(offsets), items, int(items.max(initial=0)) + 1)
    item_hashes = np.random.default_rng(0).integers(2**63, size=itemsets.shape[1])
    _, indices = np.unique(itemsets @ item_hashes, return_index=True)
    return _summarize_itemsets(np.diff(itemsets.indptr)[indices], counts[indices])


def _summarize_mlxtend(result: tuple[pd.DataFrame, int]) -> tuple:
    frame, row_count = result
    return _summarize_itemsets(frame["itemsets"].map(len), (frame["support"] * row_count).round())


def _summarize_efficient_apriori(levels: dict[int, dict]) -> tuple:
    return _summarize_tuples([pair for level in levels.values() for pair in level.items()])


def _round_rule_sums(rule_count: float, confidence_sum: float, lift_sum: float) -> tuple:
    return int(rule_count), float(f"{confidence_sum:.5g}"), float(f"{lift_sum:.5g}")


def _summarize_rules(frame: pd.DataFrame) -> tuple:
    return _round_rule_sums(len(frame), frame["confidence"].sum(), frame["lift"].sum())


def _summarize_fastapriori(query: Callable[[str], list[str]]) -> tuple:
    return _round_rule_sums(*map(float, query("sums")))


def _count_rows(result: Any) -> tuple:
    return (len(result),)


# Itemsets


def mine_workload(data: Any, workload: Workload, **options: Any) -> an.Itemsets:
    return an.mine(data, min_count=workload.min_count, cache=False, **workload.options, **options)


def _prepare_our_matrix(workload: Workload) -> Call:
    return lambda: mine_workload(workload.matrix, workload).to_arrow()


def _prepare_our_lists(workload: Workload) -> Call:
    lists = workload.to_lists()
    return lambda: mine_workload(lists, workload).to_pandas()


def _prepare_our_onehot(workload: Workload) -> Call:
    frame = workload.to_onehot()
    return lambda: mine_workload(frame, workload).to_arrow()


def _prepare_pyfim(algorithm: str, workload: Workload) -> Call:
    kind, min_length = workload.options.get("kind", "all"), workload.options.get("min_length", 1)
    # Without an empty transaction, PyFIM omits an item that is in all. Only generators should.
    lists = workload.to_lists() + ([] if kind == "generators" else [[]])
    options = {"target": "s" if kind == "all" else kind[0], "zmin": min_length}
    return partial(getattr(fim, algorithm), lists, supp=-workload.min_count, **options)


def _prepare_rusket(algorithm: str, workload: Workload) -> Call:
    matrix, mine = workload.matrix, getattr(rusket_core, f"{algorithm}_from_csr")
    return partial(mine, matrix.indptr, matrix.indices, matrix.shape[1], workload.min_count, None)


def _prepare_rusket_dense(workload: Workload) -> Call:
    array = workload.matrix.toarray().view(np.uint8)
    return partial(rusket_core.fpgrowth_from_dense, array, workload.min_count, None)


def _prepare_mlxtend_itemsets(workload: Workload) -> Call:
    frame, mine = pd.DataFrame.sparse.from_spmatrix(workload.matrix), frequent_patterns.fpgrowth
    return lambda: (mine(frame, workload.min_support), len(frame))


def _prepare_efficient_apriori(workload: Workload) -> Call:
    rows, mine = list(map(tuple, workload.to_lists())), efficient_apriori.itemsets_from_transactions
    return lambda: mine(rows, workload.min_support, max_length=99)[0]


def make_pyfim(*algorithms: str) -> list[Competitor]:
    return [
        Competitor(f"PyFIM {name}", partial(_prepare_pyfim, name), _summarize_tuples)
        for name in algorithms
    ]


def _make_rusket(algorithm: str, checksum: Callable = _summarize_rusket) -> Competitor:
    return Competitor(f"rusket {algorithm}", partial(_prepare_rusket, algorithm), checksum)


def choose_itemset_peers(workload: Workload) -> list[Competitor]:
    """List the algorithms of PyFIM and rusket for the workload's kind, the likely fastest first."""
    row_count, item_count = workload.matrix.shape
    is_sparse = workload.matrix.nnz < 0.02 * row_count * item_count
    pyfim = make_pyfim(*(("eclat", "fpgrowth") if is_sparse else ("fpgrowth", "eclat")))
    if item_count > 10 * row_count:  # These two intersect transactions, so they need few.
        pyfim = make_pyfim("carpenter", "ista") + pyfim
    match workload.options.get("kind", "all"):
        case "all" if "min_length" not in workload.options:
            return [_make_rusket("fpgrowth"), *pyfim, _make_rusket("eclat")]
        case "closed":
            return [*pyfim, _make_rusket("lcm", _summarize_rusket_lcm)]
    return pyfim


OUR_ITEMSETS = Competitor("ours", _prepare_our_matrix, _summarize_table)
OUR_ITEMSETS_FROM_LISTS = Competitor("ours", _prepare_our_lists, _summarize_table)
OUR_ITEMSETS_FROM_ONEHOT = Competitor("ours", _prepare_our_onehot, _summarize_table)
ONEHOT_PEERS = (
    _make_rusket("eclat"),
    _make_rusket("fpgrowth"),
    Competitor("rusket dense", _prepare_rusket_dense, _summarize_rusket),
    *make_pyfim("eclat", "fpgrowth"),
)
PYTHON_PEERS = (
    Competitor("mlxtend fpgrowth", _prepare_mlxtend_itemsets, _summarize_mlxtend),
    Competitor("efficient-apriori", _prepare_efficient_apriori, _summarize_efficient_apriori),
)


# Rules


def _prepare_our_rules(workload: Workload) -> Call:
    itemsets = mine_workload(workload.matrix, workload)
    return lambda: itemsets.rules(workload.min_confidence).to_pandas()


def _prepare_our_rules_from_onehot(workload: Workload) -> Call:
    frame = workload.to_onehot()
    return lambda: mine_workload(frame, workload).rules(workload.min_confidence).to_pandas()


def _prepare_our_rules_from_long(workload: Workload) -> Call:
    frame = workload.to_long()

    def run() -> pd.DataFrame:
        transactions = an.Transactions.from_long(frame, by="order", item="item")
        return mine_workload(transactions, workload).rules(workload.min_confidence).to_pandas()

    return run


def _generate_rusket_rules(itemsets: pd.DataFrame, row_count: int, workload: Workload) -> Any:
    options = {"return_metrics": ["support", "confidence", "lift"]}
    return rusket.association_rules(
        itemsets, row_count, min_threshold=workload.min_confidence, **options
    )


def _prepare_rusket_rules(workload: Workload) -> Call:
    onehot = pd.DataFrame.sparse.from_spmatrix(workload.matrix)
    itemsets = rusket.fpgrowth(onehot, workload.min_support, use_colnames=False)
    return partial(_generate_rusket_rules, itemsets, len(onehot), workload)


def _compute_long_support(workload: Workload, frame: pd.DataFrame) -> float:
    """Compute `min_support` for a long frame, which has no empty transactions."""
    return (workload.min_count - 0.5) / frame["order"].nunique()


def _prepare_rusket_pairs(workload: Workload) -> Call:
    frame, mine = workload.to_long(), rusket.fpgrowth
    min_support = _compute_long_support(workload, frame)

    def run() -> pd.DataFrame:
        onehot = rusket.from_transactions(frame, "order", "item")
        itemsets = mine(onehot, min_support, use_colnames=True, max_len=2)
        return _generate_rusket_rules(itemsets, len(onehot), workload)

    return run


def _prepare_fastapriori(workload: Workload) -> Call:
    """Start its server on the interpreter `FASTAPRIORI_PYTHON`. It exits when this process does."""
    frame, script = workload.to_long(), Path(__file__).with_name("fastapriori_server.py")

    def query(command: str) -> list[str]:
        print(command, file=server.stdin, flush=True)
        return server.stdout.readline().split()

    def run() -> Callable[[str], list[str]]:
        query("run")
        return query

    with NamedTemporaryFile() as file:
        frame.to_parquet(file.name)
        thresholds = _compute_long_support(workload, frame), workload.min_confidence
        command = os.environ["FASTAPRIORI_PYTHON"], script, file.name, *map(str, thresholds)
        server = Popen(command, stdin=PIPE, stdout=PIPE, text=True)
        query("ready")
    return run


def _prepare_mlxtend_script(module: str, algorithm: str, workload: Workload, **options) -> Call:
    """Prepare an mlxtend script, in which only the imported `module` differs."""
    library, frame = import_module(module), workload.to_onehot()
    mine = partial(getattr(library, algorithm), use_colnames=True, **options)
    generate_rules = partial(library.association_rules, min_threshold=workload.min_confidence)
    return lambda: generate_rules(mine(frame, workload.min_support))


def _prepare_mlxtend_unstack(workload: Workload) -> Call:
    frame, mine = workload.to_long(), frequent_patterns.apriori
    min_support = _compute_long_support(workload, frame)

    def run() -> pd.DataFrame:
        onehot = frame.groupby(["order", "item"]).size().unstack(fill_value=0) > 0
        itemsets = mine(onehot, min_support, use_colnames=True, low_memory=True)
        return frequent_patterns.association_rules(itemsets, min_threshold=workload.min_confidence)

    return run


def _make_mlxtend(name: str, module: str, algorithm: str, **options: Any) -> Competitor:
    prepare = partial(_prepare_mlxtend_script, module, algorithm, **options)
    return Competitor(name, prepare, _summarize_rules)


OUR_RULES = Competitor("ours", _prepare_our_rules, _summarize_rules)
OUR_RULES_FROM_ONEHOT = Competitor("ours", _prepare_our_rules_from_onehot, _summarize_rules)
OUR_RULES_FROM_LONG = Competitor("ours", _prepare_our_rules_from_long, _summarize_rules)
OUR_MLXTEND_SCRIPT = _make_mlxtend("ours", "apriori_numba.mlxtend", "apriori")
RUSKET_RULES = Competitor("rusket", _prepare_rusket_rules, _summarize_rules)
RUSKET_PAIRS = Competitor("rusket", _prepare_rusket_pairs, _summarize_rules)
FASTAPRIORI = Competitor("fastapriori", _prepare_fastapriori, _summarize_fastapriori, False)
MLXTEND_UNSTACK = Competitor("mlxtend unstack", _prepare_mlxtend_unstack, _summarize_rules)
MLXTEND_SCRIPTS = (
    _make_mlxtend("mlxtend fpgrowth", "mlxtend.frequent_patterns", "fpgrowth"),
    _make_mlxtend("mlxtend apriori", "mlxtend.frequent_patterns", "apriori"),
    _make_mlxtend("mlxtend low_memory", "mlxtend.frequent_patterns", "apriori", low_memory=True),
)


# Best rules


def _prepare_our_best_rules(workload: Workload) -> Call:
    transactions = an.Transactions.from_onehot(workload.matrix)
    return partial(an.best_rules, transactions, **workload.options)


def _prepare_our_fisher_rules(workload: Workload) -> Call:
    """Find 200 rules for Kingfisher's 100, since it lists a pair in one direction only."""
    lists = workload.to_lists()
    return lambda: an.best_rules(lists, 200, by="fisher_p").to_pandas()


def _prepare_kingfisher(workload: Workload) -> Call:
    lists, max_item = workload.to_lists(), workload.matrix.shape[1] - 1
    return partial(kingfisher_bnb.find_rules_from_data, lists, max_item, q=100, l_max=4)


OUR_BEST_RULES = Competitor("ours", _prepare_our_best_rules, _count_rows)
OUR_FISHER_RULES = Competitor("ours", _prepare_our_fisher_rules, _count_rows)
KINGFISHER = Competitor("kingfisher-bnb", _prepare_kingfisher, None)
