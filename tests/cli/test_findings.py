"""`--adjust`, `--adjust-by`, `--across`, `--customer` and `--compare`."""

import io
import shlex

import pandas as pd
import pytest
import shop
from click.testing import CliRunner
from workbooks import read_sheet

import apriori_numba as an
from apriori_numba.cli import app, output

READ_FLAGS = "sales.csv --by order --item code --quantity quantity"


@pytest.fixture
def sales(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = shop.make_sales(0).dropna(subset="price").eval("day = order % 2\nwho = order % 7")
    frame.assign(blank=None).to_csv("sales.csv", index=False)
    shop.LEVELS.to_csv("levels.csv", index=False)
    return frame


def run_command(command, flags):
    return CliRunner().invoke(app, shlex.split(f"{command} {READ_FLAGS} {flags}"))


def assert_output(command, flags, expected):
    result = run_command(command, flags)
    assert result.exit_code == 0, result.output
    actual = pd.read_csv(io.StringIO(result.stdout))
    names = [name for name in expected if name not in ("itemset", "antecedent", "consequent")]
    assert len(actual)
    pd.testing.assert_frame_equal(actual[names], expected[names], check_dtype=False)


@pytest.mark.parametrize(
    ("flags", "by"),
    [
        ("--adjust", None),
        ("--adjust-by LAND", "land"),
        ("--adjust-by 6 --adjust-by land --attributes land", ["day", "land"]),
    ],
)
def test_adjust_matches_python(sales, flags, by):
    data = shop.make_transactions(sales, attributes=["land", "day"])
    rules = an.best_rules(data).adjust_lift(data, by)
    expected = rules.shortlist(3, "adjusted_leverage").to_pandas()
    assert_output("rules", f"{flags} --shortlist 3 --sort-by adjusted_leverage", expected)
    expected = rules.significant(0.3, None).to_pandas()
    assert_output("rules", f"{flags} --significant 0.3 --correction none", expected)


@pytest.mark.parametrize("dropped", [[], ["aisle", "floor"]])
def test_across_matches_python(sales, dropped):
    data = shop.make_transactions(sales).with_parents(shop.LEVELS).drop(dropped)
    across = shop.LEVELS.set_index("code")["aisle"] if dropped else "aisle"
    expected = an.mine(data, min_count=9).rules().filter(across=across).to_pandas()
    flags = " ".join(f"--drop {level}" for level in dropped)
    assert_output("rules", f"--min-count 9 --parents levels.csv --across aisle {flags}", expected)


def test_customer_columns_match_python(sales):
    data = shop.make_transactions(sales, value="price", customer="who")
    expected = an.mine(data, min_count=5).valued(data).filter(max_top_customer_share=0.3)
    flags = "--min-count 5 --value price --customer who --max top_customer_share 0.3"
    assert_output("itemsets", flags, expected.to_pandas())


def test_itemsets_compare_matches_python(sales):
    data = shop.make_transactions(sales)
    expected = an.mine(data, min_count=9).compare(data, "land")
    assert_output("itemsets", "--min-count 9 --compare land", expected)
    assert run_command("itemsets", "--min-count 9 --compare land -o out.xlsx").exit_code == 0
    assert list(read_sheet("out.xlsx", None)) == ["Itemsets", "Comparison"]


@pytest.mark.parametrize("command", ["itemsets", "rules"])
def test_terminal_shows_each_question_of_a_comparison(sales, command, monkeypatch):
    monkeypatch.setattr(output, "_is_for_terminal", lambda options: True)
    text = run_command(command, "--min-count 9 --compare land").stdout
    assert ("support_q" in text, "association_q" in text) == (True, command == "rules")


@pytest.mark.parametrize(
    ("flags", "flag_in_message"),
    [
        ("--across aisle", "--parents"),
        ("--across shelf --parents levels.csv", "--across"),
        ("--adjust-by blank", "--adjust-by"),
        ("--adjust-by land --compare 5", "--adjust-by"),
        ("--compare blank", "--compare"),
        ("--sort-by adjusted_lift", "--adjust"),
        ("--value price --min customer_count 2", "--customer"),
    ],
)
def test_errors_name_flags(sales, flags, flag_in_message):
    result = run_command("rules", flags)
    assert (result.exit_code, flag_in_message in result.stderr) == (2, True), result.output
