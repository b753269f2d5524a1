"""`best_rules` against an exhaustive listing in exact arithmetic."""

import random
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import combinations
from math import comb

import dask.bag
import naive
import numpy as np
import pytest
from assertions import expect_error, list_suggested_options
from naive import parse_baskets
from samples import make_random_case

import apriori_numba as an
from apriori_numba.rules import top_k

SCORES = {
    "leverage": lambda c, a, b, n: c * n - a * b,
    "lift": lambda c, a, b, n: Fraction(c, a * b),
    "confidence": lambda c, a, b, n: Fraction(c, a),
    "fisher_p": cache(
        lambda c, a, b, n: (
            -Fraction(
                sum(comb(b, x) * comb(n - b, a - x) for x in range(c, min(a, b) + 1)), comb(n, a)
            )
        )
    ),
}


def list_expected_rules(
    baskets, weights, by, max_length=99, min_count=1, antecedent_in=None, consequent_in=None
):
    counts, rules = naive.count_supports(baskets, weights), []

    def compute_score(x, y):
        return SCORES[by](counts[tuple(sorted((*x, y)))], counts[x], counts[y,], counts[()])

    for itemset, c in list(counts.items()):
        for y in itemset if c >= min_count and 1 < len(itemset) <= max_length else ():
            x = tuple(item for item in itemset if item != y)
            is_allowed = (antecedent_in is None or set(x) <= set(antecedent_in)) and (
                consequent_in is None or y in consequent_in
            )
            if is_allowed and c * counts[()] > counts[x] * counts[y,]:
                score = compute_score(x, y)
                if all(
                    compute_score(subset, y) < score
                    for subset in naive.iter_subsets(x)
                    if subset != x
                ):
                    rules.append((-score, -c, len(x), counts[x], x, y))
    return [(x, (y,), -c, a) for _, c, _, a, x, y in sorted(rules)]


def list_rules(rules):
    antecedent_counts = (rules["antecedent_support"] * rules.n).round().tolist()
    columns = rules["antecedent"], rules["consequent"], rules["count"], antecedent_counts
    return list(zip(*columns, strict=True))


@pytest.fixture
def work(monkeypatch):
    """Record the transactions searched, and the itemsets counted by the join and on demand."""
    totals, run_search, count = Counter(), top_k.run_search, top_k.RuleCollector._count_antecedents

    def run_and_record(step):
        run_search(step)
        totals["transactions"] = step.search.database.transaction_count
        for length in (2, 3, 4):
            totals[length] += step.search.stats[length].candidates

    def count_and_record(collector, items, cells):
        totals["on demand"] += len(cells)
        return count(collector, items, cells)

    monkeypatch.setattr(top_k, "run_search", run_and_record)
    monkeypatch.setattr(top_k.RuleCollector, "_count_antecedents", count_and_record)
    return totals


def make_short_baskets(basket_count, item_count):
    return np.random.default_rng(0).integers(item_count, size=(basket_count, 3)).tolist()


def make_wholesale_baskets():
    """Make short baskets of 300 items, and 40 long ones with the rare items 300 to 309."""
    rng = np.random.default_rng(1)
    cells = rng.random((40, 310)) < np.append(rng.uniform(0.1, 0.9, 300), [0.15] * 5 + [0.6] * 5)
    return make_short_baskets(10_000, 300) + [np.flatnonzero(row).tolist() for row in cells]


@pytest.mark.parametrize("by", SCORES)
def test_rules_and_their_order_match_the_definition(by, batching):
    for seed in range(36):
        rng = random.Random(seed)
        baskets, weights, _, _ = make_random_case(seed, rng.choice([4, 12, 60]))
        baskets = [[*basket[:6], *[99] * (seed % 5 == 0)] for basket in baskets]
        weights = weights and [min(weight, 3) for weight in weights]
        data = an.Transactions.from_baskets(baskets, weights=weights)
        max_length, k = rng.choice([2, 3, 4, None]), rng.choice([1, 3, 10, 50, 10**6])
        min_count = rng.choice([1, 2, 4] if by in ("lift", "confidence") else [None, None, 3])
        antecedent_in, consequent_in = (
            rng.choice([None, None, rng.sample(data.items, rng.randint(1, len(data.items)))])
            for _ in "ab"
        )
        rules = an.best_rules(
            data,
            k,
            by=by,
            max_length=max_length,
            min_count=min_count,
            antecedent_in=antecedent_in,
            consequent_in=consequent_in,
        )
        expected = list_expected_rules(
            baskets, weights, by, max_length or 99, min_count or 1, antecedent_in, consequent_in
        )
        assert list_rules(rules) == expected[:k], seed


@pytest.mark.parametrize("by", ["leverage", "fisher_p"])
@pytest.mark.parametrize("on_dask", [False, True])
@pytest.mark.parametrize("side", [None, "consequent_in", "antecedent_in"])
def test_layouts_and_dask_match_the_definition(by, on_dask, side, layout):
    rng = np.random.default_rng(3)
    cells = rng.random((400, 9)) < 0.4
    cells[:, 8] = cells[:, :3].all(axis=1) & (rng.random(400) < 0.8) | (rng.random(400) < 0.02)
    baskets = [np.flatnonzero(row).tolist() for row in cells]
    options = {side: [8]} if side else {}
    data = an.from_dask(dask.bag.from_sequence(baskets, npartitions=3)) if on_dask else baskets
    with dask.config.set(scheduler="threads"):
        rules = an.best_rules(data, 12, by=by, **options)
    assert list_rules(rules) == list_expected_rules(baskets, None, by, 4, **options)[:12]


@pytest.mark.parametrize("by", SCORES)
@pytest.mark.parametrize("side", ["consequent_in", "antecedent_in"])
@pytest.mark.parametrize("negligible_ns", [-np.inf, np.inf])
def test_filtered_search_is_exact_in_both_item_orders(by, side, negligible_ns, monkeypatch):
    monkeypatch.setattr(top_k, "_NEGLIGIBLE_NS", negligible_ns)
    for seed in range(4):
        cells = np.random.default_rng(seed).random((300, 9)) < [0.5] * 6 + [0.025] * 3
        baskets, options = (
            [np.flatnonzero(row).tolist() for row in cells],
            {side: [6, 7, 8][seed % 3 :]},
        )
        rules = an.best_rules(baskets, 25, by=by, min_count=1, max_length=5, **options)
        assert list_rules(rules) == list_expected_rules(baskets, None, by, 5, **options)[:25], seed


def test_frequent_consequent_does_not_count_all_pairs_of_sparse_items(work):
    baskets = make_short_baskets(60_000, 3000)
    baskets[::3] = [[*basket, 3000] for basket in baskets[::3]]
    assert len(an.best_rules(baskets, 10, consequent_in=3000)) == 10
    assert work[3] < comb(3000, 2) / 100


def test_equivalent_items_give_only_pairs():
    rules = an.best_rules([range(60)] * 5 + [[99]] * 5, 10**6, max_length=None)
    assert set(rules["length"]) == {2}
    assert len(rules) == 60 * 59


def test_significance_corrects_for_the_whole_search_space(iris):
    rules = an.best_rules(iris, 20, consequent_in="species")
    assert {side[0].partition("=")[0] for side in rules["consequent"]} == {"species"}
    limits = [0.05 / 2 ** (n - 1) / (comb(15, n) * (2**n - 2)) for n in rules["length"].tolist()]
    assert 0 < len(rules.significant(correction="bonferroni")) == sum(rules["fisher_p"] <= limits)
    noise = np.random.default_rng(0).random((1000, 25)) < 0.15
    assert len(an.best_rules(noise, 100, by="fisher_p").significant()) == 0


@pytest.mark.parametrize("baskets", ["", "a", "ab*3", "a b"])
def test_result_is_empty_without_positive_association(baskets):
    assert len(an.best_rules(parse_baskets(baskets)).to_pandas()) == 0


@pytest.mark.parametrize("by", ["leverage", "lift", "confidence"])
@pytest.mark.parametrize("scale", [10**5, 10**9, 10**17])
def test_large_weights_are_compared_exactly(by, scale):
    for seed in range(12):
        rng = random.Random(seed)
        baskets = [rng.sample(range(6), rng.randint(1, 4)) for _ in range(12)]
        weights = [rng.randint(1, 2) * scale + rng.randint(0, 1) for _ in baskets]
        data, k = an.Transactions.from_baskets(baskets, weights=weights), rng.choice([2, 9, 500])
        rules = an.best_rules(data, k, by=by, min_count=1)
        expected = list_expected_rules(baskets, weights, by, 4)[:k]
        assert [rule[:3] for rule in list_rules(rules)] == [rule[:3] for rule in expected], seed


def test_rounding_does_not_break_a_tie_with_a_generalization():
    weights = [28034063, 86397250, 18470054, 44234785, 25826780]
    data = an.Transactions.from_baskets(parse_baskets("ac abc c d b"), weights=weights)
    rules = an.best_rules(data, by="lift", min_count=1, consequent_in="c")
    assert list(rules["antecedent"]) == [("a",), ("b",)]


@pytest.mark.parametrize("item", [300, 305])
def test_rare_consequent_does_not_enumerate_its_long_baskets(item, work):
    baskets = make_wholesale_baskets()
    assert len(an.best_rules(baskets, 100, consequent_in=item)) == 100
    assert work["transactions"] == sum(item in basket for basket in baskets)
    assert work[4] + work["on demand"] < comb(300, 3) / 50


def test_lift_extends_only_itemsets_with_a_rare_item(work):
    rules = an.best_rules(make_wholesale_baskets(), 100, by="lift", min_count=10)
    assert min(rules["consequent"]) >= (305,)
    assert work[3] + work[4] + work["on demand"] < comb(310, 4) / 100


@pytest.mark.parametrize("first_item", [0, 1000])
def test_long_basket_gives_few_candidates_beyond_its_pairs(first_item, work):
    baskets = [*make_short_baskets(5000, 1000), range(first_item, first_item + 500)]
    assert len(an.best_rules(baskets, 100, by="fisher_p")) == 100
    assert work[3] + work[4] < comb(500, 3) / 50


def test_wide_records_give_a_fraction_of_all_candidates(work):
    records = np.random.default_rng(0).integers(2, size=(100, 40)) + 2 * np.arange(40)
    assert len(an.best_rules(records.tolist(), 100)) == 100
    assert work[4] < comb(80, 4) / 2


def test_one_antecedent_item_costs_only_its_pairs(work):
    baskets = make_short_baskets(5000, 100)
    rules = an.best_rules(baskets, 10, antecedent_in=7)
    expected = list_expected_rules(baskets, None, "leverage", antecedent_in=[7])
    assert list_rules(rules) == expected[:10]
    assert work["transactions"] == sum(7 in basket for basket in baskets)
    assert work[2] < 200
    assert work[3] == work["on demand"] == 0


@pytest.mark.parametrize(
    ("options", "attributes"),
    [
        ({"k": 0}, {"parameter": "k"}),
        ({"by": "support"}, {"parameter": "by"}),
        ({"by": "lift"}, {"code": "threshold_required"}),
        ({"min_count": 1, "min_support": 0.1}, {"code": "conflicting_options"}),
        ({"max_length": 1}, {"parameter": "max_length"}),
        ({"consequent_in": "z"}, {"value": "z"}),
    ],
)
def test_invalid_options_are_rejected(options, attributes):
    with expect_error(**attributes):
        an.best_rules(parse_baskets("ab c"), **options)


def test_limit_error_suggests_a_max_length_that_fits(monkeypatch):
    monkeypatch.setattr(top_k, "MAX_RESULTS", 200)
    baskets = [*combinations(range(12), 10), [12]]
    with expect_error("too_many_results", an.TooManyResults, limit=200) as caught:
        an.best_rules(baskets, max_length=None)
    assert list_suggested_options(caught.value) == [{"max_length": 3}]
    assert an.best_rules(baskets, max_length=3).n == len(baskets)


def test_limit_error_names_the_long_basket(monkeypatch):
    monkeypatch.setattr(top_k, "MAX_RESULTS", 200)
    baskets = [[0], [1], range(30), *([item] for item in range(2, 30))]
    with expect_error("too_many_results", an.TooManyResults, row=2):
        an.best_rules(baskets, by="fisher_p")
