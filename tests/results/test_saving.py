"""`save` and `an.load`."""

import json
import pickle
import zlib
from pathlib import Path

import naive
import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
import python_calamine
from assertions import expect_error
from naive import parse_baskets, to_dict, to_letter_dict
from workbooks import read_sheet

import apriori_numba as an
from apriori_numba.results import export, serialization

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "saved"
SPECIAL_LABELS = ["a,b", "007", "=1+1", "line\nbreak", "\x1b[2J", "{x}"]


def save_and_load(result, directory, **options):
    result.save(directory / "result.parquet", **options)
    return an.load(directory / "result.parquet")


@pytest.mark.parametrize(
    "make_label", [int, str, lambda item: [item // 2, str(item // 2)][item % 2]]
)
def test_results_round_trip(tmp_path, make_label):
    for seed in range(6):
        baskets = [list(map(make_label, basket)) for basket in naive.make_random_baskets(seed, 40)]
        itemsets = an.mine(baskets, min_count=[4, 41][seed == 5])
        loaded = save_and_load(itemsets, tmp_path)
        assert loaded.to_pandas().equals(itemsets.to_pandas())
        assert loaded.stats.equals(itemsets.stats)
        rules = itemsets.rules(0.5)
        assert to_dict(loaded.rules(0.5)) == to_dict(rules)
        copy = save_and_load(rules, tmp_path, measures=["phi"])
        assert copy.to_pandas("all").equals(rules.to_pandas("all"))
        assert to_dict(copy.significant(0.9, "bh")) == to_dict(rules.significant(0.9, "bh"))


def test_saved_rules_keep_evaluation_state_and_bin_edges(tmp_path, iris):
    rules = save_and_load(an.mine(iris, min_count=30), tmp_path).rules(consequent_in="species")
    evaluated = rules.evaluate(iris[::4])
    for held_out in (False, True):
        assert to_dict(
            save_and_load(evaluated, tmp_path).significant(held_out=held_out)
        ) == to_dict(evaluated.significant(held_out=held_out))
    assert len(evaluated.significant()) < len(evaluated.significant(held_out=True))
    with expect_error("different_edges"):
        save_and_load(rules, tmp_path).evaluate(an.Transactions.from_table(an.datasets.iris()[:90]))


def test_loaded_itemsets_that_lack_subsets_need_the_data(tmp_path):
    loaded = save_and_load(an.mine(parse_baskets("ab*2 a"), min_count=1, kind="maximal"), tmp_path)
    with expect_error("data_required", parameter="data"):
        loaded.rules()
    assert to_letter_dict(loaded.rules(data=parse_baskets("ab*2 a"))) == {"a>b": 2 / 3, "b>a": 1}
    with expect_error("different_data"):
        loaded.rules(data=parse_baskets("ab a b"))


def load_without_item_counts(path):
    """Load a file after removing the optional `item_counts` from its header."""
    table = pq.read_table(path)
    header = json.loads(table.schema.metadata[b"apriori_numba"])
    header.pop("item_counts", None)
    text = json.dumps(header).encode()
    metadata = {b"apriori_numba": text, b"apriori_numba.crc32": str(zlib.crc32(text))}
    pq.write_table(table.replace_schema_metadata(metadata), path)
    return an.load(path)


@pytest.mark.parametrize(
    "mine_itemsets",
    [
        lambda data: an.mine(data, min_count=3, kind="maximal"),
        lambda data: an.mine(data, min_count=3, kind="closed", min_length=2),
        lambda data: an.mine(data, top_k=900, min_length=2),
        lambda data: an.mine(data, min_count=3).filter(min_length=2),
    ],
)
def test_data_without_any_one_item_is_rejected(tmp_path, mine_itemsets):
    cells = np.random.default_rng(0).random((300, 40)) < 0.13
    rare = np.repeat(np.eye(300, 5, dtype=bool)[:100], 3, axis=0)
    data = an.Transactions.from_onehot(np.hstack([cells, rare, rare]))
    itemsets = mine_itemsets(data)
    loaded = save_and_load(itemsets, tmp_path)
    without_fingerprint = load_without_item_counts(tmp_path / "result.parquet")
    listed = set().union(*itemsets["itemset"])
    for copy in (loaded, loaded[::-1], pickle.loads(pickle.dumps(itemsets)), without_fingerprint):
        assert to_dict(copy.rules(data=data)) == to_dict(itemsets.rules())
        for item in listed & set(range(35, 50)) if copy is without_fingerprint else range(35, 50):
            with expect_error("different_data"):
                copy.rules(data=data.drop(item))


def test_data_that_matches_only_listed_itemsets_is_rejected(tmp_path):
    mined, other = parse_baskets("ab*2 a"), parse_baskets("ab*2 b")
    loaded = save_and_load(an.mine(mined, min_count=1, kind="maximal"), tmp_path)
    with expect_error("different_data"):
        loaded.rules(data=other)
    with expect_error("different_data"):
        loaded.rules(data=mined * 2)
    assert to_letter_dict(loaded.rules(data=mined).evaluate(other)) == {"a>b": 1, "b>a": 2 / 3}
    assert to_letter_dict(loaded.rules(data=parse_baskets("abz*2 a"))) == {"a>b": 2 / 3, "b>a": 1}


def test_format_version_1_loads():
    """These were saved from `ab*2 a7 c`, with 7 an integer. They must never be rewritten."""
    itemsets, rules = (
        an.load(FIXTURE_DIRECTORY / f"{name}-v1.parquet") for name in ("itemsets", "rules")
    )
    assert to_dict(itemsets) == {
        (7,): 1,
        ("c",): 1,
        ("b",): 2,
        ("a",): 3,
        (7, "a"): 1,
        ("a", "b"): 2,
    }
    assert (itemsets.n, itemsets.stats["frequent"].sum()) == (4, 6)
    assert to_dict(rules) == {(("a",), ("b",)): (2, 2 / 3, 4 / 3), (("b",), ("a",)): (2, 1, 4 / 3)}


def test_format_version_2_loads():
    """It has names, an integer code, groups and assigned columns. It must never be rewritten."""
    rules = an.load(FIXTURE_DIRECTORY / "rules-v2.parquet")
    columns = ["antecedent", "consequent", "count", "value", "extra_value", "own"]
    assert rules.to_pandas()[columns].to_numpy().tolist() == [
        [("mug",), ("parent=food",), 2, 14, 0, 1],
        [("mug",), ("tea",), 2, 14, pytest.approx(8 / 3), 2],
    ]
    copy = rules.evaluate([[7, "B"], [7, "C"], ["C"]])
    assert copy.to_pandas().iloc[:, [3, -1]].to_dict("list") == {"count": [2, 1], "own": [1, 2]}


def test_format_version_3_loads():
    """They omit labels, and have names, groups and a flag. They must never be rewritten."""
    rules, itemsets = (
        an.load(FIXTURE_DIRECTORY / f"{name}-v3.parquet") for name in ("rules", "itemsets")
    )
    assert to_dict(rules) == {(("mug",), ("parent=food",)): (2, 1, 4 / 3)}
    assert rules.evaluate([[7, "B"], [7, "C"], [7, "D"], ["C"]])["count"].tolist() == [2]
    frame = pd.DataFrame({"age": [20, 30, 40, 50], "tea": [1, 1, 1, 0], "job": [*"aabc"]})
    data = an.Transactions.from_table(frame, like=itemsets)
    assert to_dict(itemsets) == {("age<40", "tea"): 2}
    assert len(itemsets.rules(data=data)) == 2
    with expect_error("different_data"):
        itemsets.rules(data=data.map_items({"job=c": "job=b"}))


@pytest.mark.parametrize("kind", ["itemsets", "rules"])
def test_saved_result_names_only_the_items_of_its_rows(tmp_path, kind):
    names = ["Ann Archer", "Bob Baker", "Cy Carter", "Di Dyer"]
    frame = pd.DataFrame(
        {"name": names, "diagnosis": ["flu", "flu", "flu", "gout"], "ward": "north"}
    )
    data = an.Transactions.from_table(frame)
    result = an.mine(data, min_count=3, min_length=2)
    result = result.rules()[:1] if kind == "rules" else result
    for suffix in (".parquet", ".html"):
        result.save(tmp_path / f"result{suffix}")
    loaded = an.load(tmp_path / "result.parquet")
    for content in (
        *(path.read_bytes() for path in tmp_path.iterdir()),
        *map(pickle.dumps, (result, loaded)),
    ):
        assert not any(text.encode() in content for text in (*names, "=gout"))
    for copy in (loaded, pickle.loads(pickle.dumps(result))):
        assert copy.to_pandas().equals(result.to_pandas())
        assert (len(copy.filter(lacks="diagnosis=gout")), len(copy.filter(has="name"))) == (1, 0)


def test_significance_of_saved_rules_counts_the_omitted_items(tmp_path):
    rules = an.mine(
        parse_baskets("ab*9 c*9") + [[item] for item in range(500)], min_count=9
    ).rules()
    for alpha in np.logspace(-22, -12, 11):
        assert len(save_and_load(rules, tmp_path).significant(alpha)) == len(
            rules.significant(alpha)
        )
    assert 0 == len(rules.significant(1e-22)) < len(rules.significant(1e-12))


def test_header_beyond_the_parquet_string_limit_loads(tmp_path, monkeypatch):
    """The limit is 100 MB. Version 2 stored a longer header as one string."""
    labels = [f"{number:01000}" for number in range(101_000)]
    itemsets = an.mine([[label] for label in labels], min_count=1)
    assert len(save_and_load(itemsets[:1], tmp_path)) == 1
    assert (path := tmp_path / "result.parquet").stat().st_size < 20_000
    assert len(save_and_load(itemsets, tmp_path)) == len(pd.read_parquet(path)) == len(labels)
    monkeypatch.setattr(serialization, "_MAX_ENTRY_BYTES", 2**31)
    monkeypatch.setattr(serialization, "_NUMERIC_VERSION", 2)
    assert save_and_load(itemsets, tmp_path)["itemset"][-1] == (labels[-1],)


def test_xlsx_preserves_text_that_resembles_an_escape(tmp_path):
    an.mine([["a_x0041_b_x005F_"]], min_count=1).save(path := tmp_path / "result.xlsx")
    sheet = python_calamine.load_workbook(path).get_sheet_by_index(0, load_merged_cells=False)
    assert sheet.to_python()[1][0] == read_sheet(path)["itemset"][0] == "{a_x0041_b_x005F_}"


def test_xlsx_has_filters_widths_and_number_formats(tmp_path):
    name = "WHITE HANGING HEART T-LIGHT HOLDER"
    rules = an.mine([[name, "b"], ["b"], ["c"]], min_count=1).rules().assign(value=1234.5)
    rules.save(tmp_path / "rules.xlsx", "fisher_p")
    sheet = openpyxl.load_workbook(tmp_path / "rules.xlsx")["Rules"]
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", "A1:I3")
    assert len(name) + 2 < sheet.column_dimensions["A"].width < len(name) + 8
    formats = {
        header.value: cell.number_format for header, cell in zip(sheet[1], sheet[3], strict=True)
    }
    assert list(formats.values())[3:] == [
        "#,##0",
        "0.0%",
        "0.0%",
        "#,##0.000",
        "#,##0.00",
        "0.00E+00",
    ]


def test_parquet_file_is_readable_by_pandas(tmp_path):
    an.mine([SPECIAL_LABELS], min_count=1).save(path := tmp_path / "result.parquet")
    frame = pd.read_parquet(path)
    assert (list(frame), frame["itemset"].iloc[-1].tolist()) == (
        ["itemset", "length", "count", "support"],
        sorted(SPECIAL_LABELS),
    )
    assert an.load(path)["itemset"][-1] == tuple(sorted(SPECIAL_LABELS))


def test_load_rejects_foreign_newer_and_damaged_files(tmp_path):
    an.mine(parse_baskets("ab"), min_count=1).save(path := tmp_path / "result.parquet")
    table = pq.read_table(path)
    header = json.loads(table.schema.metadata[b"apriori_numba"])

    def replace_header(**changes):
        return table.replace_schema_metadata(
            table.schema.metadata | {b"apriori_numba": json.dumps(header | changes)}
        )

    for changed, code, detail in [
        (table.replace_schema_metadata(), "foreign_file", "result.parquet"),
        (replace_header(version=5), "newer_format", "version 5"),
        (replace_header(n=9), "damaged_file", "header changed"),
        (
            table.set_column(0, "itemset", [[["a"], ["z"], ["a", "b"]]]),
            "damaged_file",
            "unknown item",
        ),
        (
            table.set_column(0, "itemset", [[["a"], ["b"], ["a", "a"]]]),
            "damaged_file",
            "not sorted",
        ),
        (table.set_column(2, "count", [[1, 1, 5]]), "damaged_file", "out of range"),
    ]:
        pq.write_table(changed, path)
        with expect_error(code) as caught:
            an.load(path)
        assert detail in str(caught.value)


def test_csv_and_xlsx_quote_items_and_contain_no_formulas(tmp_path):
    rules = an.mine([SPECIAL_LABELS[:3], SPECIAL_LABELS[3:]], min_count=1).rules()
    rules.save(tmp_path / "rules.csv", measures=["conviction"])
    rules.save(tmp_path / "rules.xlsx", measures=["conviction"])
    frame = pd.read_csv(tmp_path / "rules.csv")
    assert {'{007, "a,b"}', "{=1+1}", r'{"line\nbreak"}'} <= set(frame["antecedent"])
    pd.testing.assert_frame_equal(read_sheet(tmp_path / "rules.xlsx"), frame, check_dtype=False)
    sheet = openpyxl.load_workbook(tmp_path / "rules.xlsx").active
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_empty_result_is_saved_with_header(tmp_path, suffix):
    an.mine(parse_baskets("a"), min_count=2).save(path := tmp_path / f"none{suffix}")
    assert list({".csv": pd.read_csv, ".xlsx": read_sheet}[suffix](path))[:2] == [
        "itemset",
        "length",
    ]


def test_failed_save_keeps_existing_file(tmp_path, monkeypatch):
    itemsets = an.mine(parse_baskets("ab"), min_count=1)
    monkeypatch.setattr(export, "MAX_SHEET_ROWS", 2)
    for name, measures, code, value in [
        ("a.xlsx", None, "too_many_rows", 3),
        ("a.csv", ["x"], "unknown_measure", "x"),
        ("a.txt", None, "invalid_value", ".txt"),
    ]:
        (tmp_path / name).write_text("old")
        with expect_error(code, value=value):
            itemsets.save(tmp_path / name, measures)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"] * 3


def test_save_rejects_missing_directory(tmp_path):
    with expect_error("missing_directory", value=tmp_path.resolve() / "absent"):
        an.mine(parse_baskets("a"), min_count=1).save(tmp_path / "absent" / "result.csv")


def test_xlsx_rejects_itemset_longer_than_a_cell(tmp_path):
    with expect_error("itemset_too_long", column="itemset", value=40_002, limit=32_767):
        an.mine([["a" * 40_000]], min_count=1).save(tmp_path / "result.xlsx")


def test_stats_absent_from_version_1_are_nan():
    stats = an.load(FIXTURE_DIRECTORY / "itemsets-v1.parquet").stats
    assert stats[["implied", "counted_ahead", "bytes_scanned"]].isna().all(axis=None)
    assert stats["candidates"].equals(stats[["pruned", "counted", "cached"]].sum(axis=1))


def read_header(path):
    return json.loads(pq.read_schema(path).metadata[b"apriori_numba"])


def test_only_a_text_column_raises_the_format_version(tmp_path):
    data = an.Transactions.from_baskets(parse_baskets("ab*20 c*20 a"))
    rules = an.mine(data, min_count=2).rules()
    for result, version in [
        (rules.adjust_lift(data), 3),
        (rules.assign(evidence=0.5), 3),
        (rules.shortlist(), 4),
        (rules.shortlist()[:0], 4),
    ]:
        assert save_and_load(result, tmp_path).to_pandas().equals(result.to_pandas())
        assert read_header(tmp_path / "result.parquet")["version"] == version


def test_format_version_4_rules_load():
    """They are a shortlist of `ab*20 c*20 a` in a.csv. They must never be rewritten."""
    rules = an.load(FIXTURE_DIRECTORY / "rules-v4.parquet")
    assert rules.to_pandas()[["count", "evidence"]].to_numpy().tolist() == [[20, "size-dependent"]]
    assert "evidence" not in rules.evaluate(parse_baskets("ab c")).to_pandas()


def test_load_rejects_unknown_evidence(tmp_path):
    table = pq.read_table(FIXTURE_DIRECTORY / "rules-v4.parquet")
    index = table.column_names.index("evidence")
    pq.write_table(table.set_column(index, "evidence", [["=1+1"]]), path := tmp_path / "a.parquet")
    with expect_error("damaged_file"):
        an.load(path)
