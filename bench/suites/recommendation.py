"""Recommendation: hit rates against an EASE model, and the time and memory of each call."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import linalg, sparse

import apriori_numba as an
from apriori_numba.data.transactions import to_dataset
from apriori_numba.rules.holdout import hide_items

from ..comparison import Context
from ..measurement import measure_ms, measure_peak_mb
from ..report import Row, Table
from ..workloads import make_zipf, to_matrix

_FILES = {
    "groceries": ("groceries.csv", {}),
    "bakery": ("BreadBasket_DMS.csv", {"by": "Transaction", "item": "Item"}),
    "online retail": (
        "online_retail.csv.gz",
        {"by": "InvoiceNo", "item": "StockCode", "quantity": "Quantity"},
    ),
    "BMS-WebView-1": ("BMS-WebView-1.dat.gz", {}),
}
_SCORE, _LIST_LENGTH = "confidence_lower_bound", 10
_PENALTIES = (30, 100, 300, 1_000, 3_000)
_EASE_SHARE = "Item rules over EASE"


def _read_public_data(context: Context) -> dict[str, an.Transactions]:
    if (directory := context.catalog.directory) is None:
        return {}
    with warnings.catch_warnings(action="ignore", category=an.DataWarning):
        return {
            name: an.read(directory / file_name, **options)
            for name, (file_name, options) in _FILES.items()
            if context.catalog.is_selected(name)
        }


def _iter_ease_hit_rates(train: an.Transactions, test: an.Transactions) -> Iterator[float]:
    """Fit EASE (Steck, 2019) with each penalty, and score it on the hidden items of seed 0."""
    holdout = hide_items(to_dataset(test), np.random.default_rng(0))
    visible = to_matrix(an.Transactions(holdout.visible)).astype(np.float32)
    cases, matrix = np.arange(visible.shape[0]), to_matrix(train).astype(np.float32)
    gram, identity = (matrix.T @ matrix).toarray(), sparse.eye_array(matrix.shape[1], dtype="f")
    for penalty in _PENALTIES:
        inverse = linalg.inv(gram + penalty * identity, assume_a="pos", check_finite=False)
        scores = visible @ (inverse / -inverse.diagonal())
        scores[visible.nonzero()] = -np.inf
        ranks = (scores >= scores[cases, holdout.hidden_items, None]).sum(axis=1)
        yield float(np.average(ranks <= _LIST_LENGTH, weights=holdout.weights))


def _iter_quality_rows(data_sets: dict[str, an.Transactions]) -> Iterator[Row]:
    shares = []
    for name, data in data_sets.items():
        train, test = data[: (split := len(data) * 4 // 5)], data[split:]
        score = partial(an.Rules.score_recommendations, transactions=test, n=_LIST_LENGTH)
        scores = score(rules := an.find_item_rules(train), by=_SCORE)
        ease_rate, penalty = max(zip(_iter_ease_hit_rates(train, test), _PENALTIES, strict=True))
        shares.append(scores.loc["rules", "hit_rate"] / ease_rate)
        yield {
            "Data": name,
            "Best-sellers": 100 * scores.loc["best_sellers", "hit_rate"],
            "best_rules": 100 * score(an.best_rules(train), by=_SCORE).loc["rules", "hit_rate"],
            "Item rules by confidence": 100 * score(rules).loc["rules", "hit_rate"],
            "Item rules": 100 * scores.loc["rules", "hit_rate"],
            "Standard error": 100 * scores.loc["rules", "standard_error"],
            "EASE": 100 * ease_rate,
            "Its penalty": penalty,
            _EASE_SHARE: shares[-1],
        }
    if shares:
        yield {"Data": "Mean", _EASE_SHARE: float(np.mean(shares))}


def _iter_shops(context: Context) -> Iterator[tuple[str, an.Transactions]]:
    for size in map(context.scale_size, (100_000, 1_000_000)):
        if context.catalog.is_selected(name := f"shop, {size:,} baskets"):
            lengths = np.random.default_rng(1).geometric(1 / 10, size)
            yield name, an.Transactions.from_onehot(make_zipf(lengths, 30_000, 1.0, 1))


def _measure_search(name: str, data: an.Transactions) -> Row:
    search = partial(an.find_item_rules, data)
    mine_pairs = partial(an.mine, data, min_count=2, max_length=2, cache=False)
    search_ms, mine_ms = measure_ms(search), measure_ms(mine_pairs)
    return {
        "Data": name,
        "Rules": len(search()),
        "ms": search_ms,
        "MB": measure_peak_mb(search),
        "mine ms": mine_ms,
        "mine MB": measure_peak_mb(mine_pairs),
        "Times mine": search_ms / mine_ms,
    }


def _measure_serving(name: str, data: an.Transactions) -> Row:
    rules, baskets = an.find_item_rules(data), data[: len(data) // 10]
    row, recommend = {"Data": name}, partial(rules.recommend, baskets, by=_SCORE)
    calls = {
        "recommend": recommend,
        "With candidates and fill": partial(recommend, candidates=data.items[::2], fill=True),
        "score_recommendations": partial(rules.score_recommendations, baskets, by=_SCORE),
    }
    rules.recommend(data[:1], by=_SCORE)  # Build the index before the first call is timed.
    for title, call in calls.items():
        peak_mb = measure_peak_mb(call)
        row |= {f"{title}: ms": measure_ms(call, 1, warm_up=False), f"{title}: MB": peak_mb}
    return row


def run_recommendation(context: Context) -> Iterator[Table]:
    """`find_item_rules` and `recommend`: hit rates against EASE, time and memory."""
    public, shops = _read_public_data(context), dict(_iter_shops(context))
    yield Table(
        f"Hit rates at {_LIST_LENGTH}, in percent",
        _iter_quality_rows(public),
        "Each model is trained on the first 80% of the baskets, and scored on the same hidden "
        f"items of the rest. Rules are ranked by `{_SCORE}` unless the column says otherwise. "
        f"EASE gets the best of {len(_PENALTIES)} penalties on the test baskets themselves, "
        "which favours it.",
    )
    yield Table(
        "find_item_rules against mine(min_count=2, max_length=2)",
        (_measure_search(*each) for each in (public | shops).items()),
    )
    rows = (_measure_serving(*each) for each in shops.items())
    yield Table("Recommending for a tenth of the baskets", rows)
