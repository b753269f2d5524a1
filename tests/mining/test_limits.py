"""What `TooManyResults` reports is true, and the `max_length` that it suggests works."""

import dask.bag
import numpy as np
import pytest
from assertions import expect_error

import apriori_numba as an
from apriori_numba import memory
from apriori_numba.mining import dic

METHODS = [name.lower() for name in an.methods.__all__]
# Random items, and a block of items that occur together, which a closed set adds in one step.
BASKETS = [
    np.flatnonzero(row).tolist() + list(range(8, 16)) * bool(row[0])
    for row in np.random.default_rng(0).random((200, 8)) < 0.6
]
NOISE = np.random.default_rng(0).random((300, 12)) < 0.7


def get_limit_error(data=BASKETS, **options):
    with expect_error("too_many_results", an.TooManyResults) as caught:
        an.mine(data, **options)
    return caught.value


def merge_suggestions(error):
    return {name: value for each in error.suggestions.values() for name, value in each.items()}


def run_suggestions(data=BASKETS, **options):
    """Run each suggested length or `top_k`. Returns the error, and all its suggested options."""
    suggested = merge_suggestions(error := get_limit_error(data, **options))
    for name in suggested.keys() & {"max_length", "top_k"}:
        assert len(an.mine(data, **options | {name: suggested[name]})) <= options["max_results"]
    return error, suggested


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("max_results", [2500, 9000])
def test_each_method_leads_to_the_greatest_length_that_fits(method, max_results):
    totals = np.bincount(an.mine(BASKETS, min_count=10)["length"]).cumsum()
    error, suggested = run_suggestions(min_count=10, max_results=max_results, method=method)
    if method in ("partition", "sampling", "dic"):  # Their own candidates reach the limit first.
        options = {"max_results": max_results, "method": suggested["method"]}
        error, suggested = run_suggestions(min_count=10, **options)
    assert suggested["max_length"] == np.flatnonzero(totals <= max_results)[-1]
    assert suggested["kind"] == "closed"
    assert (error.parameter, error.limit) == ("max_results", max_results)
    assert max_results < error.value <= totals[-1]


@pytest.mark.parametrize("kind", an.checks.KINDS)
@pytest.mark.parametrize("method", ["lookahead", "levelwise"])
def test_suggestions_work_with_any_options(kind, method, batching):
    constraints = [{}, {"min_length": 3}, {"containing": [1]}, {"containing": 2, "min_length": 4}]
    length_count = 0
    for max_results in (3, 30, 120, 400):
        for constraint in constraints:
            options = {"min_count": 20, "kind": kind, "method": method} | constraint
            if len(an.mine(NOISE[:, :11], **options)) > max_results:
                _, suggested = run_suggestions(NOISE[:, :11], max_results=max_results, **options)
                length_count += "max_length" in suggested
    assert bool(length_count) == (kind in ("all", "generators"))


def test_threshold_is_named_as_it_was_passed_and_lengths_include_the_required_items():
    _, suggested = run_suggestions(min_support=0.05, containing=[1, 2], max_results=100)
    assert suggested.keys() & {"min_support", "min_count"} == {"min_support"}
    assert suggested["max_length"] == 3
    get_limit_error(min_count=10, containing=[1, 2], max_results=100, max_length=4)


def test_threshold_is_not_suggested_if_no_item_exceeds_it():
    suggested = merge_suggestions(get_limit_error([range(30)], min_count=1))
    assert "min_count" not in suggested
    assert (suggested["max_length"], suggested["kind"]) == (8, "closed")


@pytest.mark.parametrize("method", ["partition", "sampling", "dic"])
def test_method_that_holds_more_than_the_result_suggests_the_default(method):
    baskets = [range(12)] * 19 + [[item] for item in range(12)] + [[12, 13]] * 100
    method = an.methods.Sampling(1.0, lowering=0.5) if method == "sampling" else method
    error = get_limit_error(baskets, min_count=20, max_results=50, method=method)
    assert merge_suggestions(error)["method"] == "lookahead"
    assert len(an.mine(baskets, min_count=20, max_results=50)) <= 50


def test_fixed_limit_of_a_method_does_not_suggest_max_results(monkeypatch):
    monkeypatch.setattr(dic, "MAX_COUNTERS", 10)
    error = get_limit_error(min_count=50, method="dic")
    assert (error.parameter, error.limit) == ("method", 10)
    assert merge_suggestions(error) == {"min_count": ..., "method": "lookahead"}


@pytest.mark.parametrize(
    "options", [{"min_count": 10}, {"min_count": 2, "kind": "generators"}, {"top_k": 500}]
)
def test_suggestions_work_on_dask(options):
    data = an.from_dask(dask.bag.from_sequence(map(np.flatnonzero, NOISE), npartitions=2))
    assert run_suggestions(data, max_results=400, **options)[1].keys() & {"max_length", "top_k"}


def test_rule_limit_reports_a_lower_bound():
    find_rules = an.mine(NOISE, min_count=60).rules
    max_results = len(find_rules(max_consequent=1))
    with expect_error("too_many_results", an.TooManyResults, limit=max_results) as caught:
        find_rules(max_results=max_results)
    assert max_results < caught.value.value <= len(find_rules())
    assert merge_suggestions(caught.value)["max_consequent"] == 1
    with pytest.raises(an.TooManyResults) as caught:
        find_rules(max_results=max_results - 1, max_consequent=1)
    assert "max_consequent" not in merge_suggestions(caught.value)


def test_memory_error_names_a_parameter_of_the_call_that_was_made(monkeypatch):
    itemsets = an.mine([range(16)], min_count=1)
    monkeypatch.setattr(memory, "_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 200_000)
    with expect_error("out_of_memory", an.TooManyResults, parameter="min_count"):
        an.mine([range(16)], min_count=1)
    for call in (lambda: itemsets.rules(max_consequent=1), itemsets.to_arrow):
        with expect_error("out_of_memory", an.TooManyResults) as caught:
            call()
        assert caught.value.parameter not in ("min_count", "max_length")
