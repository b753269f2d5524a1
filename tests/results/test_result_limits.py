"""The errors of results that exceed the available memory or the row limit of a format."""

import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from assertions import expect_error
from click.testing import CliRunner
from naive import parse_baskets

import apriori_numba as an
from apriori_numba import memory
from apriori_numba.cli import app
from apriori_numba.cli.messages import format_error
from apriori_numba.results import export, itemsets, loading, serialization
from apriori_numba.rules.ruleset import RuleSet

BASKETS = parse_baskets("ab*2 a c")


def raise_memory_error(*_, **__):
    raise pa.ArrowMemoryError


def expect_out_of_memory(**attributes):
    return expect_error("out_of_memory", an.TooManyResults, **attributes)


@pytest.mark.parametrize(
    "call",
    [
        lambda rules, _: rules.non_redundant(),
        lambda rules, _: rules.significant(),
        lambda rules, _: rules.evaluate(BASKETS),
        lambda rules, _: rules.recommend(BASKETS),
        lambda rules, _: rules.top(1),
        lambda rules, _: rules.filter(min_lift=1),
        lambda rules, _: rules["lift"],
        lambda rules, _: rules[:1],
        lambda rules, _: rules.to_pandas(),
        lambda rules, _: rules.to_arrow(),
        lambda rules, directory: rules.save(directory / "rules.csv"),
        lambda rules, directory: rules.save(directory / "rules.parquet"),
    ],
)
def test_memory_error_in_rules_becomes_too_many_results(call, monkeypatch, tmp_path):
    rules = an.mine(BASKETS, min_count=1).rules()
    for name in ("take", "compact", "get_tables"):
        monkeypatch.setattr(RuleSet, name, raise_memory_error)
    with expect_out_of_memory():
        call(rules, tmp_path)


@pytest.mark.parametrize(
    "target",
    [
        (pq, "ParquetFile"),
        (serialization, "compute_offsets"),
        (loading, "CountedItemsets"),
        (itemsets, "SupportSource"),
    ],
)
def test_memory_error_in_load_is_not_reported_as_damage(target, monkeypatch, tmp_path):
    an.mine(BASKETS, min_count=1).save(path := tmp_path / "itemsets.parquet")
    monkeypatch.setattr(*target, raise_memory_error)
    with expect_out_of_memory():
        an.load(path).rules()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory limit")
def test_non_redundant_recovers_from_memory_limit(python):
    output = python("""
        import resource, psutil
        import apriori_numba as an
        rules = an.mine([range(14)], min_count=1).rules()
        rules[:999].non_redundant()
        limit = psutil.Process().memory_info().vms + 2**24
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        try:
            rules.non_redundant()
        except an.TooManyResults:
            print(len(rules[:9].non_redundant()))
    """)
    assert output == "9"


@pytest.fixture
def rules_in_low_memory(monkeypatch):
    """Return all rules and those with one consequent item, with 200 kB of memory available."""
    itemsets = an.mine([range(8)], min_count=1)
    rule_sets = itemsets.rules(), itemsets.rules(max_consequent=1)
    monkeypatch.setattr(memory, "_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 200_000)
    return rule_sets


def test_memory_error_suggestions_resolve_the_error(rules_in_low_memory):
    all_rules, fewer_rules = rules_in_low_memory
    for call in (an.Rules.non_redundant, lambda rules: rules.evaluate([range(8)])):
        with expect_out_of_memory(limit=200_000) as caught:
            call(all_rules)
        assert "max_consequent=1" in str(caught.value)
        assert len(call(fewer_rules))
    with expect_out_of_memory(parameter="top"):
        all_rules.to_pandas()
    assert len(all_rules.top(9).to_pandas()) == 9
    assert len(all_rules.filter(max_length=2).to_pandas()) == 56
    with expect_out_of_memory() as caught:
        fewer_rules.recommend([[0]] * 600)
    assert "fewer baskets" in str(caught.value)
    assert len(fewer_rules.recommend([[0]] * 600, n=1)) == 600
    assert len(fewer_rules.recommend([[0]] * 100)) == 500


@pytest.mark.parametrize(
    ("call", "flag"),
    [
        (lambda rules: rules.non_redundant(), "--max-consequent"),
        (lambda rules: rules.to_arrow(), "--top"),
        (lambda rules: rules["antecedent"], "--top"),
        (lambda rules: rules.significant(5), "--significant"),
    ],
)
def test_errors_are_formatted_with_flags(call, flag, rules_in_low_memory, monkeypatch):
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 0)
    with pytest.raises((an.TooManyResults, an.InputError)) as caught:
        call(rules_in_low_memory[0])
    message = format_error(caught.value, {"alpha": "significant"})
    assert any(flag in option.opts for option in app.commands["rules"].params)
    assert flag in message
    assert not set("(=_") & set(message)  # No Python syntax.


def test_xlsx_above_row_limit_suggests_top(monkeypatch, tmp_path):
    monkeypatch.setattr(export, "MAX_SHEET_ROWS", 2)
    itemsets, path = an.mine(BASKETS, min_count=1), tmp_path / "result.xlsx"
    with expect_error("too_many_rows", value=len(itemsets), limit=2) as caught:
        itemsets.save(path)
    assert "result.top(2)" in caught.value.suggestions.values()
    itemsets.top(2).save(path)
    assert "--top 2" in format_error(caught.value)
    arguments = ["itemsets", "--example", "iris", "--output", str(path), "--top", "2"]
    assert CliRunner().invoke(app, arguments).exit_code == 0


@pytest.mark.parametrize("weights", [[0.5, 1.5], [2**62] * 2, [1e30, 1]])
def test_weights_error_explains_repeat_counts_and_does_not_suggest_scaling(weights):
    with expect_error(parameter="weights") as caught:
        an.Transactions.from_baskets(parse_baskets("a b"), weights=weights)
    message = str(caught.value).lower()
    assert "repeat counts" in message
    assert not any(word in message for word in ("scale", "round", "multipl"))
