"""Comparisons with other libraries. Confidences are slightly off round numbers, to avoid ties."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import apriori_numba as an

from .. import competitors, held_out
from ..comparison import Context
from ..measurement import measure_ms
from ..report import Row, Table
from ..worker import Competitor
from ..workloads import Workload

PUBLIC_JOBS = (
    ("chess", 1598),
    ("mushroom", 407),
    ("retail", 9),
    ("retail", 88),
    ("T10I4D100K", 20),
    ("BMS-WebView-1", 36),
)
SYNTHETIC_JOBS = (
    ("iris 500k", 10_000),
    ("survey 200k", 60_000),
    ("survey 200k", 16_000),
    ("survey 60k", 21_000),
    ("shop 400k", 2_000),
    ("shop 400k", 20),
    ("clicks 300k", 40),
    ("quest long 100k", 600),
    ("flat 1M", 25),
    ("sensors 1M", 4_000),
    ("niches 300k", 8),
    ("documents 40k", 4_000),
    ("routes 500k", 30),
    ("bundles 150k", 300),
)
_KIND_MIN_COUNTS = {
    "chess": (1900, 1500),
    "mushroom": (407, 1),
    "retail": (89, 9),
    "T10I4D100K": (100, 20),
    "BMS-WebView-1": (40, 30),
    "groceries": (10, 1),
    "online retail": (130, 80),
}
_LARGE_DATA = "accidents", "pumsb", "retail", "T10I4D100K", "deep shop 500k"
_LARGE_MIN_COUNTS = {  # In the order of _LARGE_DATA.
    "all": (34_000, 31_000, 4, 3, 30),
    "closed": (34_000, 26_000, 2, 2, 30),
    "maximal": (34_000, 24_000, 3, 2, 30),
    "generators": (34_000, 29_000, 2, 3, 30),
}
_CONDENSED_KINDS = "closed", "maximal", "generators"
_BEST_RULES_DATA = (
    *("chess", "mushroom", "retail", "T10I4D100K", "BMS-WebView-1"),
    *("groceries", "online retail", "store", "bakery", "adult"),
)
_HALF = 0.50001


def _select_itemset_jobs(context: Context, *jobs: tuple, **options: object) -> Iterator[Workload]:
    return context.catalog.iter_workloads(
        *jobs, options=frozendict(options), collects_garbage=False
    )


def _compare_itemsets(
    context: Context, title: str, workloads: Iterator[Workload], *, profile: bool = False
) -> Table:
    ours, choose_peers = competitors.OUR_ITEMSETS, competitors.choose_itemset_peers
    return context.compare(title, workloads, ours, choose_peers, profile=profile)


def run_mining(context: Context) -> Iterator[Table]:
    """All itemsets, from a sparse matrix to `to_arrow()`, with the garbage collector off."""
    for title, jobs in ("Public data", PUBLIC_JOBS), ("Synthetic data", SYNTHETIC_JOBS):
        yield _compare_itemsets(context, title, _select_itemset_jobs(context, *jobs), profile=True)


def run_kinds(context: Context) -> Iterator[Table]:
    """Closed itemsets, maximal itemsets and generators, at a high and a low minimum count."""
    jobs = [(name, count) for name, counts in _KIND_MIN_COUNTS.items() for count in counts]
    for kind in _CONDENSED_KINDS:
        workloads = _select_itemset_jobs(context, *jobs, kind=kind)
        yield _compare_itemsets(context, kind.capitalize(), workloads)
    jobs = ("wide 12 x 1,000", 1), ("wide 13 x 2,000", 3), ("wide 100 x 10,000", 3)
    workloads = _select_itemset_jobs(context, *jobs, kind="closed")
    yield _compare_itemsets(context, "Closed, on few rows with many items", workloads)


def _choose_large_peers(workload: Workload) -> list[Competitor]:
    peers = competitors.choose_itemset_peers(workload)
    return [peer for peer in peers if peer.name not in ("rusket eclat", "rusket lcm")]


def run_large(context: Context) -> Iterator[Table]:
    """Jobs of 1 to 20 s, against PyFIM's FP-growth and Eclat, and rusket's FP-growth."""
    for kind, min_counts in _LARGE_MIN_COUNTS.items():
        jobs = zip(_LARGE_DATA, min_counts, strict=True)
        workloads = _select_itemset_jobs(context, *jobs, kind=kind)
        ours = competitors.OUR_ITEMSETS
        yield context.compare(kind.capitalize(), workloads, ours, _choose_large_peers, profile=True)


def run_held_out(context: Context) -> Iterator[Table]:
    """A dense and a sparse synthetic data set that took no part in tuning."""
    jobs = held_out.MIN_COUNTS.items()
    workloads = _select_itemset_jobs(context, *jobs)
    yield _compare_itemsets(context, "All itemsets", workloads, profile=True)


def run_tall(context: Context) -> Iterator[Table]:
    """All itemsets of millions of short transactions."""
    workloads = _select_itemset_jobs(context, ("quest 10M", 10_000))
    yield _compare_itemsets(context, "From a sparse matrix", workloads, profile=True)
    yield context.compare(
        "From a one-hot frame",
        _select_itemset_jobs(context, ("iris 5M", 125_000), merge_duplicates=False),
        competitors.OUR_ITEMSETS_FROM_ONEHOT,
        competitors.ONEHOT_PEERS,
    )


def run_long_itemsets(context: Context) -> Iterator[Table]:
    """Low minimum counts, at which the frequent itemsets are far too many to list."""
    select = partial(_select_itemset_jobs, context)
    workloads = chain(
        select(("BMS-WebView-1", 20), ("BMS-WebView-1", 5), ("chess", 1123), kind="closed"),
        select(("BMS-WebView-1", 20), ("BMS-WebView-1", 7), ("chess", 700), kind="maximal"),
        select(("BMS-WebView-1", 19), ("chess", 1153), kind="generators"),
    )
    yield _compare_itemsets(context, "Closed, maximal and generators", workloads)
    yield _compare_itemsets(context, "A minimum length", select(("chess", 1000), min_length=17))


def run_lists(context: Context) -> Iterator[Table]:
    """All itemsets, from Python lists to a DataFrame of tuples."""
    select = context.catalog.iter_workloads
    text_jobs = ("groceries", 10), ("retail", 88), ("shop 400k", 100), ("catalogue 300k", 100)
    for title, workloads in (
        ("Integer labels", select(*PUBLIC_JOBS, ("survey 200k", 60_000), ("flat 1M", 25))),
        ("Text labels", select(*text_jobs, has_text_labels=True)),
    ):
        peers = competitors.make_pyfim("eclat", "fpgrowth")
        yield context.compare(title, workloads, competitors.OUR_ITEMSETS_FROM_LISTS, peers)


def run_rules(context: Context) -> Iterator[Table]:
    """From itemsets to rules in pandas."""
    workloads = context.catalog.iter_workloads(
        ("chess", 2238, 0.95001),
        ("retail", 9, _HALF),
        ("T10I4D100K", 100, _HALF),
        ("shop 400k", 40, 0.01001),
    )
    yield context.compare("Rules", workloads, competitors.OUR_RULES, [competitors.RUSKET_RULES])


def run_pairs(context: Context) -> Iterator[Table]:
    """From a long DataFrame to the rules of pairs in pandas."""
    select = partial(context.catalog.iter_workloads, options=frozendict(max_length=2))
    workloads = chain(
        select(("retail", 20), ("flat 1M", 25)),
        select(("online retail", 130), ("shop 400k", 40), has_text_labels=True),
    )
    peers = [competitors.FASTAPRIORI] if "FASTAPRIORI_PYTHON" in os.environ else []
    table = context.compare(
        "Pairs", workloads, competitors.OUR_RULES_FROM_LONG, [*peers, competitors.RUSKET_PAIRS]
    )
    note = "fastapriori, usually the fastest peer, was not run: `FASTAPRIORI_PYTHON` is not set."
    yield table if peers else replace(table, note=note)


def run_mlxtend(context: Context) -> Iterator[Table]:
    """Against the libraries that are written in Python: mlxtend and efficient-apriori."""
    select = context.catalog.iter_workloads
    select_text = partial(select, has_text_labels=True)
    yield context.compare(
        "An mlxtend script, with only its import changed",
        chain(
            select_text(("groceries", 10, _HALF)),
            select(("chess", 2557, 0.95001), ("mushroom", 2400, 0.90001)),
            select(("iris 500k", 10_000, _HALF)),
        ),
        competitors.OUR_MLXTEND_SCRIPT,
        competitors.MLXTEND_SCRIPTS,
    )
    yield context.compare(
        "Small data, from a one-hot frame to rules",
        select_text(("quest 100", 5, _HALF), ("iris 150", 15, _HALF), ("quest 1k", 10, _HALF)),
        competitors.OUR_RULES_FROM_ONEHOT,
        competitors.MLXTEND_SCRIPTS,
    )
    yield context.compare(
        "From a long frame to rules, against groupby and unstack",
        select_text(("online retail", 130, _HALF)),
        competitors.OUR_RULES_FROM_LONG,
        [competitors.MLXTEND_UNSTACK],
    )
    yield context.compare(
        "All itemsets",
        _select_itemset_jobs(context, ("groceries", 10), ("chess", 2238), ("retail", 88)),
        competitors.OUR_ITEMSETS,
        competitors.PYTHON_PEERS,
    )


def _compare_with_known_threshold(workload: Workload) -> Row:
    data = an.Transactions.from_onehot(workload.matrix)
    min_support = an.best_rules(data)["leverage"][-1]
    mine = partial(an.mine, data, min_support=min_support, max_length=4, cache=False)
    best_ms = measure_ms(lambda: an.best_rules(data), 5)
    known_ms = measure_ms(lambda: mine().rules(max_consequent=1), 5)
    return {
        "Data": workload.name,
        "1,000 by leverage, ms": best_ms,
        "mine and rules, ms": known_ms,
        "Times as long": best_ms / known_ms,
        "100 by Fisher's p, ms": measure_ms(lambda: an.best_rules(data, 100, by="fisher_p")),
    }


def run_best_rules(context: Context) -> Iterator[Table]:
    """The best rules, with no threshold. Kingfisher's are not checked, since some are wrong."""
    select = context.catalog.iter_workloads
    yield context.compare(
        "Our best 200 by Fisher's p against Kingfisher's 100, which lists a pair one way only",
        select(("mushroom",), ("groceries",), ("chess",)),
        competitors.OUR_FISHER_RULES,
        [competitors.KINGFISHER],
    )
    jobs = [(name,) for name in _BEST_RULES_DATA]
    if context.baseline is None:
        title = "Against `mine` and `rules`, with the last rule's leverage as `min_support`"
        yield Table(title, map(_compare_with_known_threshold, select(*jobs)))
    else:
        workloads = chain(select(*jobs), select(*jobs, options=frozendict(k=100, by="fisher_p")))
        yield context.compare("From `Transactions`", workloads, competitors.OUR_BEST_RULES, [])
