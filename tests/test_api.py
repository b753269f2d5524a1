"""Known answers, options and limits of `mine`."""

import numpy as np
import pandas as pd
import pytest
from assertions import expect_error
from naive import parse_baskets, to_dict, to_letter_dict

import apriori_numba as an
from apriori_numba.api import convert_support_to_count


@pytest.mark.parametrize(
    ("baskets", "support", "expected"),
    [
        ("ab*7 c*93", 0.07, {"a": 7, "b": 7, "c": 93, "ab": 7}),
        ("a b c d", 0.25, {"a": 1, "b": 1, "c": 1, "d": 1}),
        ("abb a", 0.5, {"a": 2, "b": 1, "ab": 1}),
        ("ab a", 1.0, {"a": 2}),
        ("a b", 0.9, {}),
        ("", 0.5, {}),
    ],
)
def test_itemsets_at_the_threshold(baskets, support, expected):
    assert to_letter_dict(an.mine(parse_baskets(baskets), min_support=support)) == expected


@pytest.mark.parametrize(
    ("baskets", "confidence", "expected"),
    [
        ("ab*4 a c", 0.8, {"a>b": 0.8, "b>a": 1}),
        ("ab*2 c", 1, {"a>b": 1, "b>a": 1}),
        ("abb a", 0.5, {"a>b": 0.5, "b>a": 1}),
    ],
)
def test_rules_at_the_threshold(baskets, confidence, expected):
    assert (
        to_letter_dict(an.mine(parse_baskets(baskets), min_count=1).rules(confidence)) == expected
    )


def test_nothing_is_capped():
    assert len(an.mine([range(11)], min_count=1)) == 2047
    itemsets = an.mine(parse_baskets("abc"), min_count=1)
    assert (len(itemsets.rules()), len(itemsets.rules(max_consequent=1))) == (12, 9)


def test_support_becomes_the_smallest_count_that_reaches_it():
    for n in (1, 7, 100, 9835):
        for count in range(1, min(n, 200) + 1):
            assert convert_support_to_count(count / n, n) == count
            assert convert_support_to_count(np.nextafter(count / n, 2), n) == count + 1
    assert convert_support_to_count(0.0, 50) == 1


def test_lift_is_exactly_one_under_independence():
    assert set(an.mine(parse_baskets("ab*3 a*7 b*6 c*14"), min_count=1).rules()["lift"]) == {
        1 * 3 * 30 / 90
    }


@pytest.mark.parametrize(
    ("options", "code", "parameter"),
    [
        ({}, "threshold_required", "min_support"),
        ({"min_support": 0.5, "min_count": 1}, "threshold_required", "min_support"),
        ({"min_support": 2}, "invalid_value", "min_support"),
        ({"min_support": 1}, "ambiguous_threshold", "min_support"),
        ({"min_support": -0.1}, "invalid_value", "min_support"),
        ({"min_support": float("nan")}, "invalid_value", "min_support"),
        ({"min_support": float("inf")}, "invalid_value", "min_support"),
        ({"min_support": "0.1"}, "invalid_value", "min_support"),
        ({"min_count": 0}, "invalid_value", "min_count"),
        ({"min_count": 0.5}, "invalid_value", "min_count"),
        ({"min_count": True}, "invalid_value", "min_count"),
        ({"min_count": 1, "min_length": 3, "max_length": 2}, "conflicting_options", "min_length"),
        ({"min_count": 1, "method": "fast"}, "invalid_value", "method"),
        ({"min_count": 1, "threads": 0}, "invalid_value", "threads"),
        ({"top_k": 3, "kind": "maximal"}, "conflicting_options", "top_k"),
        ({"top_k": 0}, "invalid_value", "top_k"),
        ({"min_count": 1, "kind": "open"}, "invalid_value", "kind"),
    ],
)
def test_invalid_options_are_named(options, code, parameter):
    with expect_error(code, parameter=parameter):
        an.mine(parse_baskets("ab"), **options)


def test_unknown_required_item_is_named():
    with expect_error(value="mlk"):
        an.mine([["milk"]], min_count=1, containing="mlk")


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (pd.DataFrame({"order": [1, 1, 2], "product": ["a", "b", "a"]}), "ambiguous_layout"),
        (np.array([[2, 0], [1, 1]]), "ambiguous_layout"),
    ],
)
def test_data_that_is_not_onehot_is_rejected(data, code):
    with expect_error(code):
        an.mine(data, min_count=1)


def test_lookahead_takes_fewer_passes(configure):
    configure(cache_bytes=0, prediction_ns=0)
    data = an.Transactions.from_table(an.datasets.iris(500_000))
    ahead, plain = (
        an.mine(data, min_support=0.025, method=method(shortcuts=False), merge_duplicates=False)
        for method in (an.methods.Lookahead, an.methods.Levelwise)
    )
    assert ahead.stats["passes"].sum() < plain.stats["passes"].sum()
    assert ahead.stats["cached"].sum() > plain.stats["cached"].sum() == 0
    assert plain.stats["pruned"].sum() > 0
    for result in (ahead, plain):
        stats = result.stats
        assert stats["candidates"].equals(
            stats[["pruned", "counted", "cached", "implied"]].sum(axis=1)
        )
        assert (
            np.trim_zeros(stats["frequent"].tolist()) == np.bincount(result["length"])[1:].tolist()
        )


def test_merging_equal_baskets_reads_less():
    data = np.tile(np.random.default_rng(0).random((40, 60)) < 0.2, (2000, 1))
    merged, unmerged = (
        an.mine(data, min_support=0.05, merge_duplicates=merge, cache=False)
        for merge in (True, False)
    )
    assert to_dict(merged) == to_dict(unmerged)
    assert 5 * merged.stats["words_read"].sum() < unmerged.stats["words_read"].sum()


def test_a_higher_threshold_is_answered_from_the_last_result():
    data = an.Transactions.from_table(an.datasets.iris())

    def has_counted(**options):
        result = an.mine(data, **options)
        assert result.to_arrow().equals(an.mine(data, **options | {"cache": False}).to_arrow())
        return result.stats["counted"].sum() > 0

    assert has_counted(min_count=5, cache=False)
    assert has_counted(min_count=10, max_length=3)
    assert not has_counted(min_count=10, max_length=3)
    assert not has_counted(min_count=20, min_length=2, max_length=2)
    assert has_counted(min_count=20)
    assert has_counted(min_count=19)
    assert has_counted(min_count=30, method="levelwise")
    with pytest.raises(an.TooManyResults):
        an.mine(data, min_count=20, max_results=5)


@pytest.mark.parametrize("method", ["lookahead", "levelwise"])
def test_max_results_is_inclusive(method):
    assert len(an.mine(parse_baskets("abc"), min_count=1, max_results=7, method=method)) == 7
    with pytest.raises(an.TooManyResults):
        an.mine(parse_baskets("abc"), min_count=1, max_results=6, method=method)


def test_max_results_of_rules_is_inclusive():
    with expect_error("too_many_results", an.TooManyResults):
        an.mine([range(20)], min_count=1).rules()
    with expect_error("too_many_results", an.TooManyResults, limit=11):
        an.mine(parse_baskets("abc"), min_count=1).rules(0.5, max_results=11)
    assert len(an.mine(parse_baskets("abc"), min_count=1).rules(0.5, max_results=12)) == 12


def test_items_that_occur_once_cost_nothing():
    result = an.mine((["a", number] for number in range(100_000)), min_support=0.5)
    assert to_letter_dict(result) == {"a": 100_000}
    assert result.stats["words_read"].sum() == 0


def test_progress_is_shown_only_when_asked(capsys, iris):
    an.mine(iris, min_count=5, cache=False)
    assert capsys.readouterr() == ("", "")
    an.mine(iris, min_count=5, cache=False, progress=True)
    assert "itemsets" in capsys.readouterr().err
