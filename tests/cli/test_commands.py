"""The command line."""

import io
import os
import subprocess
import sys

import pandas as pd
import pytest
import shop
from click.testing import CliRunner
from workbooks import read_sheet

import apriori_numba as an
from apriori_numba.cli import app
from apriori_numba.cli.messages import format_error
from apriori_numba.exceptions import Arguments, Parameter

PROGRAM = [sys.executable, "-m", "apriori_numba"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "baskets.dat").write_text("1 2\n1 2 3\n1\n")
    (tmp_path / "orders.csv").write_text("order;item\n1;Tea\n1;[red]\n2;tea\n")
    return lambda line: CliRunner().invoke(app, line.split())


def parse_csv(result):
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.fixture
def sales(run):
    frame = shop.make_sales(0).dropna(subset="price").replace({"land": {"DE": "=1+1"}})
    frame.to_csv("sales.csv", index=False)
    read_flags = (
        "--by order --item code --quantity quantity --name text --value quantity --value price"
    )
    return shop.make_transactions(frame, name="text"), f"sales.csv {read_flags}"


def test_rules_with_values_shortlist_and_comparison(run, sales):
    data, file = sales[0].drop("b"), sales[1]
    rules = an.best_rules(data).valued(data).shortlist(3, by="extra_value")
    comparison = rules.compare(data, "land")
    line = f"rules {file} --drop b --shortlist 3 --sort-by extra_value --compare land"
    assert run(f"{line} -o out.xlsx").exit_code == 0
    sheets = read_sheet("out.xlsx", None)
    assert sheets["Rules"]["extra_value"].tolist() == pytest.approx(rules["extra_value"])
    assert sheets["Comparison"]["group"].tolist() == comparison["group"].tolist()
    piped = parse_csv(run(line))
    assert piped["group"][0] == "'=1+1"
    for frame in (piped, sheets["Comparison"]):
        assert frame["p_value"].tolist() == pytest.approx(comparison["p_value"], nan_ok=True)


@pytest.mark.parametrize("title", ["", "Our ranges\n\n"])
def test_parents_from_a_file(run, sales, tmp_path, title):
    (tmp_path / "levels.csv").write_text(title + shop.LEVELS.to_csv(index=False, sep=";"))
    data = sales[0].drop("i").with_parents(shop.LEVELS).drop("floor")
    actual = parse_csv(
        run(f"itemsets {sales[1]} --parents levels.csv --drop i --drop floor --min-count 9")
    )
    expected = an.mine(data, min_count=9).valued(data)
    assert actual["value"].tolist() == pytest.approx(expected["value"])


@pytest.mark.parametrize(
    ("options", "call"),
    [
        ("--lacks a --min count 9", lambda r: r.filter(lacks="a", min_count=9)),
        ("--max lift 1 --consequent-has b", lambda r: r.filter(max_lift=1, consequent_has="b")),
        ("--antecedent-lacks c", lambda r: r.filter(antecedent_lacks="c")),
        ("--significant 0.2 --correction none", lambda r: r.significant(0.2, None)),
        ("--alpha 0.3", lambda r: r.non_redundant(0.3)),
    ],
)
def test_selection_options(run, sales, options, call):
    expected = call(an.mine(sales[0], min_count=4).rules())
    actual = parse_csv(run(f"rules {sales[1]} --min-count 4 {options}"))
    assert actual["lift"].tolist() == pytest.approx(expected["lift"])
    assert len(actual)


def test_rules_are_evaluated_on_a_table_with_the_same_bins(run):
    first, later = (an.datasets.iris()[half::2] for half in (0, 1))
    first.to_csv("first.csv", index=False)
    later.to_csv("later.csv", index=False)
    data = an.Transactions.from_table(first)
    rules = (
        an.mine(data, min_count=15).rules().evaluate(an.Transactions.from_table(later, like=data))
    )
    line = "rules first.csv --layout table --min-count 15 --evaluate later.csv"
    actual = parse_csv(run(f"{line} --significant 0.001 --held-out"))
    assert actual["count"].tolist() == rules.significant(0.001, held_out=True)["count"].tolist()


@pytest.mark.parametrize("command", ["rules --min-count 1", "rules", "rules --min-count 1 --top 1"])
def test_sort_column_is_in_the_output(run, command):
    assert parse_csv(run(f"{command} baskets.dat --sort-by leverage"))[
        "leverage"
    ].is_monotonic_decreasing


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("rules --top-k 2", "only single items. Add --min-length 2"),
        ("itemsets --min-count 4", "--min-count 4. The most frequent item is in 3 of 3 baskets"),
        ("rules --min-count 1 --min-lift 9", "none meets --min-lift 9"),
        ("rules --min-count 1 --significant 0.01", "Of 12 rules, --significant 0.01 keeps none"),
        ("rules --min-count 1 --min count 7", "--min count 7 keeps none"),
        ("rules --best 5 --consequent-in 1", "more often than by chance"),
    ],
)
def test_empty_result_is_explained(run, line, cause):
    result = run(f"{line} baskets.dat")
    assert parse_csv(result).empty
    assert cause in result.stderr


def test_example_prints_its_thresholds_and_every_rule(run, iris):
    result = run("rules --example iris")
    assert "--min-support 0.2 --min-confidence 0.9" in result.stderr
    assert len(parse_csv(result)) == len(an.mine(iris, min_support=0.2).rules(0.9))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--min-count 2", ["{1}", "{2}", "{1, 2}"]),
        ("--min-count 1 --drop 1 --drop 3", ["{2}"]),
        ("--min-support 0.5 --kind closed", ["{1}", "{1, 2}"]),
        ("--top-k 1 --containing 3 --min-length 2", ["{1, 3}"]),
        ("--min-count 1 --top 1 --sort-by length --method levelwise", ["{1, 2, 3}"]),
    ],
)
def test_itemsets(run, options, expected):
    assert parse_csv(run(f"itemsets baskets.dat {options}"))["itemset"].tolist() == expected


def test_rule_options(run):
    options = "--consequent-in species --non-redundant --significant 0.05 --measures phi"
    rules = parse_csv(run(f"rules --example iris --min-count 20 {options}"))
    assert rules["consequent"].str.startswith("{species=").all()
    assert list(rules)[-1] == "phi"


def assert_output_equals(result, rules, measures):
    rules.save("expected.csv", measures)
    assert len(rules)
    pd.testing.assert_frame_equal(parse_csv(result), pd.read_csv("expected.csv"))


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("", {}),
        ("--best 7 --max-length 2 --threads 1", {"k": 7, "max_length": 2}),
        ("--best 30 --sort-by lift --min-count 9", {"k": 30, "by": "lift", "min_count": 9}),
        ("--best 900 --min-support 0.3", {"k": 900, "min_support": 0.3}),
        ("--consequent-in species", {"consequent_in": "species"}),
        ("--antecedent-in species", {"antecedent_in": "species"}),
    ],
)
def test_pipe_gets_all_the_best_rules(run, iris, options, arguments):
    an.datasets.iris().to_csv("iris.csv", index=False)
    result = run(f"rules iris.csv --layout table {options}")
    assert_output_equals(result, an.best_rules(iris, **arguments), arguments.get("by", "leverage"))


def test_options_select_among_the_best_rules(run, iris):
    best, line = an.best_rules(iris, 60), "rules --example iris --best 60"
    for options, expected in {
        "--shortlist 2": best.shortlist(2),
        "--top 5": best[:5],
        "--min-confidence 0.95 --max-consequent 1": best.filter(min_confidence=0.95),
        "--min-lift 2.9 --min-length 2": best.filter(min_lift=2.9),
        "--containing species=setosa": best.filter(has="species=setosa"),
        "--significant 1e-25 --non-redundant": best.significant(1e-25).non_redundant(),
        "--drop species": an.best_rules(iris.drop("species"), 60),
    }.items():
        assert_output_equals(run(f"{line} {options}"), expected, "leverage")
    assert "Of the best 60 rules, --min-lift 9.0 keeps 0" in run(f"{line} --min-lift 9").stderr
    assert run(f"{line} -o best.parquet").stderr == "Saved 60 rules to best.parquet\n"


@pytest.mark.parametrize("by", ["fisher_p", "log_fisher_p"])
def test_ranking_by_a_p_value_shows_its_logarithm(run, iris, by):
    result = run(f"rules --example iris --best 9 --sort-by {by} --measures all")
    assert_output_equals(result, an.best_rules(iris, 9, by="fisher_p"), ["all", "log_fisher_p"])


def test_shortlist_of_the_rules_at_a_threshold(run, iris):
    result = run("rules --example iris --shortlist 2 --sort-by relative_risk")
    expected = an.mine(iris, min_support=0.2).rules(0.9).shortlist(2, "relative_risk")
    assert_output_equals(result, expected, "relative_risk")


def test_warning_goes_to_standard_error(run):
    result = run("itemsets orders.csv --by ORDER --item item --min-count 1")
    assert result.stderr.startswith("Warning: Some items differ only in letter case")
    assert len(parse_csv(result)) == 4


@pytest.mark.parametrize(
    "line",
    [
        "orders.csv -o orders.csv",
        "baskets.dat orders.csv -o ./orders.csv",
        "orders.csv -o link.csv",
        "baskets.dat --parents orders.csv -o orders.csv",
        "baskets.dat --evaluate orders.csv -o orders.csv",
        "baskets.dat --item-names orders.csv -o orders.csv",
        ". -o new.parquet",
    ],
)
def test_output_never_changes_an_input(run, tmp_path, line):
    (tmp_path / "link.csv").hardlink_to(tmp_path / "orders.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(f"rules --min-count 1 {line}")
    assert (result.exit_code, "--output" in result.stderr) == (2, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_several_files_with_customers_and_item_names(run, tmp_path):
    (tmp_path / "may.csv").write_text("order,sku,n,who\n1,101,2,ann\n1,102,1,ann\n2,101,1,bob\n")
    (tmp_path / "june.csv").write_text("order,sku,n,who\n3,101,-2,ann\n")
    (tmp_path / "names.csv").write_text("sku;name\n101;tea\n102;jam\n")
    options = "--by order --item sku --quantity n --customer who --item-names names.csv"
    result = run(f"itemsets may.csv june.csv {options} --min-count 1")
    assert sorted(parse_csv(result)["itemset"]) == ["{jam}", "{tea}"]
    assert "(a sale that a return cancels): row 2 of 'may.csv'." in result.stderr


@pytest.mark.parametrize("flags", ["--flags", "--flags tea"])
def test_flags_also_apply_to_the_evaluated_file(run, tmp_path, flags):
    (tmp_path / "people.csv").write_text("sex,tea\nF,1\nM,0\nF,1\n")
    rules = parse_csv(run(f"rules people.csv {flags} --min-count 2 --evaluate people.csv"))
    assert dict(zip(rules["antecedent"], rules["count"], strict=True)) == {"{sex=F}": 2, "{tea}": 2}


@pytest.mark.parametrize(
    ("name", "read"), [("a.csv", pd.read_csv), ("a.xlsx", read_sheet), ("a.parquet", an.load)]
)
def test_output_files(run, name, read):
    result = run(f"rules baskets.dat --min-count 2 -o {name}")
    assert (result.stdout, len(read(name))) == ("", 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rules", "FILE"),
        ("itemsets baskets.dat", "--min-support"),
        ("rules baskets.dat --kind closed", "--kind does not apply"),
        ("rules baskets.dat --best 5 --top-k 3", "--top-k does not apply"),
        ("rules baskets.dat --method dic", "--method does not apply"),
        ("rules baskets.dat --no-merge-duplicates", "merge-duplicates does not apply"),
        ("rules baskets.dat --max-results 9", "--max-results does not apply"),
        ("rules baskets.dat --best 0", "--best must be a whole number"),
        ("rules baskets.dat --threads 0", "--threads must be a whole number"),
        ("rules baskets.dat --max-consequent 0", "--max-consequent must be a whole number"),
        ("rules baskets.dat --min-confidence 80", "--min-confidence must be a fraction"),
        ("rules baskets.dat --significant 5", "--significant must be a fraction"),
        ("rules baskets.dat --alpha 5", "--alpha must be a fraction"),
        ("rules baskets.dat --min-count 1 --sort-by value", "--value ..."),
        ("rules baskets.dat --sort-by phi", "--sort-by must be one of"),
        ("rules baskets.dat --sort-by lift", "--min-count or --min-support"),
        ("rules baskets.dat --drop 4", "no item"),
        ("rules baskets.dat --example iris --best 5", "Give a FILE, or"),
        ("rules absent.csv --min-count 1", "no file"),
        ("rules orders.csv --min-count 1", "layout"),
        ("rules baskets.dat --min-support 5", "percentage"),
        ("rules baskets.dat --min-count 1 -o a.txt", "suffix"),
        ("rules baskets.dat --min-count 1 --max-results 2", "--max-results"),
    ],
)
def test_invalid_input_exits_with_code_2(run, line, message):
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_errors_are_formatted_with_flags_and_without_python_calls():
    error = an.InputError(
        t"{Parameter('k')} conflicts with {Arguments(by='lift', min_count=...)}.",
        suggestions={
            "flag": Arguments(missing=["?", "-"]),
            "text": "delete the row",
            "call": "frame.dropna()",
            "no flag": Arguments(like=...),
        },
    )
    assert format_error(error, {"k": "best", "by": "sort_by"}).splitlines() == [
        "--best conflicts with --sort-by lift --min-count ....",
        "Options:",
        "  flag:  --missing '?' --missing=-",
        "  text:  delete the row",
    ]


def test_row_limit_error_suggests_flags(run, monkeypatch):
    monkeypatch.setattr("apriori_numba.results.export.MAX_SHEET_ROWS", 2)
    result = run("rules baskets.dat --min-count 1 -o rules.xlsx")
    assert (result.exit_code, "--top 2" in result.stderr) == (2, True), result.stderr
    assert ".top(" not in result.stderr


def test_compile_prints_the_kernel_count(run, monkeypatch):
    monkeypatch.setattr(an, "compile_kernels", lambda: 1234)
    result = run("compile")
    assert (result.exit_code, result.stdout) == (0, "Compiled 1,234 kernels.\n")


def test_help_imports_neither_numba_nor_pandas():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], "rules", "-h"],
        capture_output=True,
        text=True,
    )
    assert "--min-confidence" in process.stdout
    assert not {"numba", "pandas"} & {
        line.rpartition("|")[2].strip() for line in process.stderr.splitlines()
    }


QUICK_EXPERIMENT = "experiment --rows 150 --rows 300 --method levelwise --threads 1 --repeats 1"


def test_experiment_writes_csv_to_a_pipe(run, iris):
    frame = parse_csv(run(f"{QUICK_EXPERIMENT} --method hashtree --min-support 0.2"))
    size = len(an.mine(iris, min_support=0.2))
    assert frame[["rows", "method", "itemsets"]].to_numpy().tolist() == [
        [rows, method, size] for rows in (150, 300) for method in ("levelwise", "hashtree")
    ]


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("t.csv", pd.read_csv),
        ("t.parquet", pd.read_parquet),
        ("t.XLSX", read_sheet),
    ],
)
def test_experiment_on_a_file_saves_its_table(run, name, load):
    assert run(f"{QUICK_EXPERIMENT} baskets.dat --min-support 0.5 -o {name}").exit_code == 0
    assert load(name)[["rows", "itemsets"]].to_numpy().tolist() == [[150, 3], [300, 3]]


def test_experiment_saves_its_plot(run, tmp_path):
    assert run(f"{QUICK_EXPERIMENT} -o scaling.png").exit_code == 0
    assert (tmp_path / "scaling.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rows 0", "--rows must be a whole number"),
        ("--method quick", "--method must be one of"),
        ("--threads 100000", "--threads can be at most"),
        ("-o scaling.gif", "suffix must be one of"),
        ("-o nowhere/scaling.png", "directory nowhere does not exist"),
        ("--sep ;", "--sep is for a FILE"),
        ("baskets.dat --example iris", "Give a FILE, or"),
    ],
)
def test_experiment_errors_name_flags(run, options, message):
    result = run(f"{QUICK_EXPERIMENT} {options}")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


def test_closed_pipe_is_not_an_error(tmp_path):
    (tmp_path / "long.dat").write_text(" ".join(map(str, range(16))))
    command = [*PROGRAM, "itemsets", tmp_path / "long.dat", "--min-count", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"itemset,")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_terminal_gets_a_table_of_the_best_rows(run):
    controller, terminal = os.openpty()
    options = ["--by", "order", "--item", "item", "--min-count", "1", "--top", "3"]
    subprocess.run([*PROGRAM, "itemsets", "orders.csv", *options], stdout=terminal, check=True)
    text = os.read(controller, 10_000).decode()
    assert all(part in text for part in ("4 itemsets from 2 baskets", "{[red]}", "top 3"))


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_terminal_gets_the_shortlist_of_the_best_rules(run):
    controller, terminal = os.openpty()
    subprocess.run([*PROGRAM, "rules", "baskets.dat"], stdout=terminal, check=True)
    text = os.read(controller, 10_000).decode()
    assert all(part in text for part in ("2 rules from", "shortlist of 1, ranked by leverage"))
    assert text.count("leverage") == 2
