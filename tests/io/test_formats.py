"""SPMF, ARFF, JSON, workbooks and Parquet; and files that are very wide, deep or large."""

import csv
import gzip
import io
import json
import sys
import uuid
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from assertions import expect_error, list_suggested_options
from naive import list_baskets
from workbooks import make_workbook

import apriori_numba as an
from apriori_numba import memory

TWO_BASKETS = [["jam", "tea"], ["tea"]]
LONG = {"by": "id", "item": "item"}
ORDERS = [["id", "item"], [1, "tea"], [1, "jam"], [2, "tea"]]
FLAGS = "@relation s\n@attribute tea {t}\n@attribute jam {t}\n@data\n"


@pytest.mark.parametrize(
    ("name", "text", "options", "expected"),
    [
        ("a.txt", "1 3\n1 2 3\n", {}, [[1, 3], [1, 2, 3]]),
        ("a", "# note\n1 3\n% note\n@note\n2\n", {}, [[1, 3], [2]]),
        ("a.dat", "1 3\n2 3\n", {"missing": 3}, [[1], [2]]),
        ("a.txt", "@ITEM=1=tea\n@ITEM=2=jam\n1 2\n1\n", {}, TWO_BASKETS),
        (
            "a.txt",
            "@CONVERTED_FROM_TEXT\n@ITEM=1=tea\n1 2\n@ITEM=2=jam\n1\n",
            {"sep": " "},
            TWO_BASKETS,
        ),
        ("a.dat", "@ITEM=1=a=b c\n1 2\n1 3\n", {}, [[2, "a=b c"], [3, "a=b c"]]),
        ("a.arff", FLAGS + "t,t\nt,?\n", {}, TWO_BASKETS),
        ("a.arff", FLAGS + "{0 t, 1 t}\n{0 t}\n", {}, TWO_BASKETS),
        ("a.arff", FLAGS + "{}\n{1 ?}\n", {}, TWO_BASKETS),
        (
            "a.arff",
            "% note\n@RELATION s\n@ATTRIBUTE 'a b' {1,2,'x, y'}\n@attribute n REAL\n"
            "@attribute s string\n@DATA\n'x, y', 2.5, 'it\\'s' % note\n{2 z}\n2,?,?\n",
            {},
            [["a b=x, y", "n=2.5", "s=it's"], ["a b=1", "n=0", "s=z"], ["a b=2"]],
        ),
        (
            "a.arff",
            "@attribute tea {0,1}\n@attribute jam numeric\n@data\n{0 1, 1 3}\n{0 1}\n",
            {"layout": "onehot"},
            TWO_BASKETS,
        ),
        ("a.jsonl", '["tea", "jam"]\n\n["tea"]\n', {}, TWO_BASKETS),
        ("a.jsonl", '["tea", "jam"]', {}, TWO_BASKETS[:1]),
        ("a.json", '[["tea ", "jam", null], ["tea", "?"]]', {"missing": "?"}, TWO_BASKETS),
        ("a.json", "[[1, 2], [2]]", {}, [[1, 2], [2]]),
        ("a.json", '{"baskets": [["tea", "jam"], ["tea"]]}', {}, TWO_BASKETS),
        ("a.json", '{"x": ["tea", "jam"], "y": ["tea"]}', {}, TWO_BASKETS),
        ("a.json", '{"id": [1, 1, 2], "item": ["tea", "jam", "tea"]}', LONG, TWO_BASKETS),
        ("a.json", pd.DataFrame(ORDERS[1:], columns=ORDERS[0]).to_json(), LONG, TWO_BASKETS),
        ("a.json", json.dumps(ORDERS), LONG, TWO_BASKETS),
        (
            "a.jsonl",
            '{"id": 1, "item": ["tea", "jam"]}\n{"item": ["tea"], "id": 2}',
            LONG,
            TWO_BASKETS,
        ),
        (
            "a.jsonl",
            '{"id": 1, "x": ["tea", "jam"]}\n{"id": 2, "x": ["tea"]}',
            {"by": "id"},
            TWO_BASKETS,
        ),
        ("a.json", '[{"tea": true, "jam": 1}, {"tea": true}]', {}, TWO_BASKETS),
        (
            "a.json",
            '[{"n": 1, "s": "a"}, {"n": "?"}]',
            {"layout": "table", "missing": "?"},
            [["n=1", "s=a"], []],
        ),
    ],
)
def test_text_formats(read, name, text, options, expected):
    assert list_baskets(read(text, name, **options)) == expected
    assert list_baskets(read(gzip.compress(text.encode()), f"{name}.gz", **options)) == expected


@pytest.mark.parametrize(
    ("name", "text", "options", "code"),
    [
        ("a.txt", "1 2:9:4 5\n2:3:3\n", {}, "unsupported_format"),
        ("a.dat", "1 2:9:4 5\n2:3:3\n", {"sep": " "}, "unsupported_format"),
        ("a.txt", "1 2 -1 3 -1 -2\n2 -1 -2\n", {}, "unsupported_format"),
        ("a.arff", FLAGS + "t,t\nt\n", {}, "row_width"),
        ("a.arff", FLAGS + "t,f\n", {}, "invalid_arff"),
        ("a.arff", FLAGS + "t,t,{2}\n", {}, "unsupported_format"),
        ("a.arff", FLAGS + "{2 t}\n", {}, "invalid_arff"),
        ("a.arff", FLAGS[:-6], {}, "invalid_arff"),
        ("a.json", '[["a"], ["b"', {}, "damaged_file"),
        ("a.json", '[["a"], "b"]', {}, "unsupported_format"),
        ("a.json", "[" * 100_000 + "]" * 100_000, {}, "unsupported_format"),
        ("a.json", '{"x": ["a"], "y": ["a", "b"], "x": ["c"]}', {}, "repeated_key"),
        ("a.jsonl", '{"id": 1, "items": [{"sku": "tea"}]}', {"by": "id"}, "invalid_item"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 22 else "",
)
def test_invalid_text_format_is_rejected(read, name, text, options, code):
    with expect_error(code):
        read(text, name, **options)


@pytest.mark.parametrize(
    ("text", "resolution"),
    [
        ('{"x": ["tea", "jam"], "y": ["tea", "tea"]}', {"layout": "baskets"}),
        ('[{"id": 1, "x": ["tea", "jam"]}, {"id": 2, "x": ["tea"]}]', {"columns": "x"}),
        ('[{"id": 1, "item": "tea"}, {"id": 1, "item": "jam"}, {"id": 2, "item": "tea"}]', LONG),
        ("[[1, 1], [1, 0]]", {"layout": "onehot", "header": ["tea", "jam"]}),
        ('{"id": [1, 1, 2], "item": ["tea", "jam", "tea"]}', LONG),
        ('{"tea": [1, 1], "jam": [1, 0]}', {"layout": "onehot"}),
        ('{"columns": ["id", "item"], "data": [[1, "tea"], [1, "jam"], [2, "tea"]]}', LONG),
    ],
)
def test_ambiguous_json_is_rejected_until_an_option_resolves_it(read, text, resolution):
    with pytest.raises(an.InputError) as caught:
        read(text, "a.json")
    assert caught.value.suggestions
    assert list_baskets(read(text, "a.json", **resolution)) == TWO_BASKETS


@pytest.mark.parametrize(("orient", "suggestion"), [("columns", 0), ("index", 1)])
def test_crosstab_in_json_is_not_transposed(read, orient, suggestion):
    text = pd.crosstab(pd.Series([*"AAB"]), pd.Series(["tea", "jam", "tea"])).to_json(orient=orient)
    with expect_error("ambiguous_orientation") as caught:
        read(text, "a.json")
    data = read(text, "a.json", **list_suggested_options(caught.value)[suggestion])
    assert (list_baskets(data), data.keys.tolist()) == (TWO_BASKETS, ["A", "B"])


@pytest.mark.parametrize("orient", ["columns", "index"])
def test_json_orientation_follows_from_the_types(read, orient):
    frame = pd.DataFrame({"age": [30, 40], "job": ["cook", "nurse"]}, index=["ann", "bob"])
    data = read(frame.to_json(orient=orient), "a.json", layout="table")
    assert list_baskets(data) == [["age=30", "job=cook"], ["age=40", "job=nurse"]]


each_workbook = pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".ods"])


@each_workbook
def test_sheets(read, suffix):
    notes, name = [["Exported on a Monday"]], f"a{suffix}"
    book = make_workbook(suffix, {"Read me": notes, "Orders": ORDERS})
    for options in ({}, {"sheet": "orders"}, {"sheet": 1}):
        data = read(book, name, **LONG, **options)
        assert (list_baskets(data), data.keys.tolist()) == (TWO_BASKETS, ["1", "2"])
    with expect_error("unknown_sheet"):
        read(book, name, sheet="Order")
    with expect_error("ambiguous_sheet") as caught:
        read(book := make_workbook(suffix, {"2023": ORDERS, "2024": ORDERS[:2]}), name, **LONG)
    suggested = list_suggested_options(caught.value)
    assert [len(read(book, name, **LONG, **options)) for options in suggested] == [2, 1]


@each_workbook
def test_merged_key_applies_to_each_of_its_rows(read, suffix):
    rows = [["id", "item"], [1, "tea"], [None, "jam"], [2, "tea"]]
    assert (
        list_baskets(read(make_workbook(suffix, {"a": rows}, merge=(1, 2)), f"a{suffix}", **LONG))
        == TWO_BASKETS
    )


@each_workbook
def test_merged_amount_is_not_counted_twice(read, suffix):
    rows = [["total", "id", "item"], [5, 1, "tea"], [None, 1, "jam"], [2, 2, "tea"]]
    book = make_workbook(suffix, {"a": rows}, merge=(1, 2))
    with expect_error("merged_value", column="total", row=3):
        read(book, f"a{suffix}", **LONG, value="total")
    assert read(book, f"a{suffix}", **LONG, attributes="total").attributes["total"].sum() == 7


@pytest.mark.parametrize(
    ("cell", "code"), [("#N/A", "non_numeric_cell"), ("=1+1", "uncomputed_formula")]
)
def test_workbook_quantity_without_a_number_is_rejected(read, cell, code):
    rows = [["id", "item", "qty"], [1, "tea", cell], [1, "jam", None], [2, "tea", 1]]
    book = make_workbook(".xlsx", {"a": rows})
    with expect_error(code, column="qty", row=2) as caught:
        read(book, "a.xlsx", **LONG, quantity="qty")
    [resolution] = list_suggested_options(caught.value)
    assert list_baskets(read(book, "a.xlsx", **LONG, quantity="qty", **resolution)) == TWO_BASKETS


def test_workbook_errors_and_formulas_outside_the_data_are_ignored(read):
    rows = [["id", "item", "qty"], [1, "tea", 1], [1, "jam", 1], [2, "tea", 1], [2, "#N/A", 1]]
    book = make_workbook(".xlsx", {"a": [*rows, ["Total", None, "=SUM(C2:C5)"]]})
    assert list_baskets(read(book, "a.xlsx", **LONG, quantity="qty")) == TWO_BASKETS


def test_parquet_range_index_gives_the_keys(read):
    frame = pd.DataFrame({"order": [1001, 1002, 1003, 1004], "tea": [1, 0, 1, 1]})
    for options in ({}, {"by": "order"}):
        keys = read(frame.set_index("order").to_parquet(), "a.parquet", **options).keys
        assert (keys.tolist(), keys.name) == ([1001, 1002, 1003, 1004], "order")


def test_parquet_partition_codes_stay_text(tmp_path):
    frame = pd.DataFrame({"id": 1, "item": ["007", "7", "010"]})
    frame.to_parquet(tmp_path / "codes", partition_cols=["item"])
    assert an.read(tmp_path / "codes", **LONG).items == ["007", "010", "7"]
    frame.assign(item=[7, 8, 10]).to_parquet(tmp_path / "integers", partition_cols=["item"])
    assert an.read(tmp_path / "integers", **LONG).items == [7, 8, 10]


@pytest.mark.parametrize("options", [{}, {"layout": "onehot"}, {"flags": True}])
def test_parquet_null_boolean_is_absent(read, options):
    table = pa.table({"tea": [1, 1], "jam": [True, None]})
    pq.write_table(table, file := io.BytesIO())
    assert list_baskets(read(file.getvalue(), "a.parquet", **options)) == TWO_BASKETS


def test_memory_error_suggests_dask(read, monkeypatch):
    monkeypatch.setattr(memory, "_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 100)
    with pytest.raises(an.TooManyResults, match="from_dask"):
        read(gzip.compress(b"id,item\n" + b"1,tea\n" * 1000), "a.csv.gz", **LONG)


def test_directory_of_parquet_files(tmp_path):
    frame = pd.DataFrame({"id": pd.to_datetime(["2024-01-01"] * 2 + ["2024-01-02"])})
    frame["item"] = ["tea", "jam", "tea"]
    frame[:1].astype({"id": "M8[us]"}).to_parquet(tmp_path / "0.parquet")
    frame[1:].astype({"id": "M8[ns]"}).to_parquet(tmp_path / "1.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert list_baskets(an.read(tmp_path, **LONG)) == TWO_BASKETS


def test_directory_that_is_partitioned_by_its_key(tmp_path):
    pd.DataFrame(ORDERS[1:], columns=ORDERS[0]).to_parquet(tmp_path, partition_cols=["id"])
    assert list_baskets(an.read(tmp_path, **LONG)) == TWO_BASKETS


@pytest.mark.parametrize(
    "keys",
    [
        pa.array([uuid.UUID(int=key).bytes for key in (1, 1, 2)], pa.uuid()),
        pa.array(pd.PeriodIndex(["2024-01", "2024-01", "2024-02"], freq="M")),
        pa.array([" a", "a", "b"], pa.string_view()),
    ],
    ids=["UUID", "Period", "view"],
)
def test_parquet_keys_of_any_type(tmp_path, keys):
    items = pa.array(["tea", "jam", "tea"], pa.string_view())
    pq.write_table(pa.table({"id": keys, "item": items}), path := tmp_path / "a.parquet")
    assert list_baskets(an.read(path, **LONG)) == TWO_BASKETS
    assert list_baskets(an.read(path, **LONG, missing="jam")) == [["tea"], ["tea"]]


def test_parquet_nulls(read):
    frame = pd.DataFrame({"id": [1, float("nan"), 2, float("nan")], "item": list("abcd")})
    pq.write_table(pa.table(frame.to_dict("list")), file := io.BytesIO())
    with pytest.warns(an.DataWarning, match="2 of 4 rows"):
        assert len(read(file.getvalue(), "a.parquet", **LONG)) == 2
    numbers = pd.DataFrame({"n": [1, -999]}, index=[4, 7]).to_parquet()
    data = read(numbers, "a.parquet", layout="table", missing="-999")
    assert (list_baskets(data), data.keys.tolist()) == ([["n=1"], []], [4, 7])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b"tea,jam\ntea\n"),
        ("a.json", json.dumps(TWO_BASKETS).encode()),
        ("a.parquet", pd.DataFrame({"items": TWO_BASKETS}).to_parquet()),
    ],
    ids=["csv", "json", "parquet"],
)
def test_zipped_directory_of_one_file(read, name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.mkdir("directory")
        for member in (f"directory/{name}", "directory/.DS_Store", f"__MACOSX/directory/._{name}"):
            archive.writestr(member, content)
    assert list_baskets(read(file.getvalue(), "directory.zip")) == TWO_BASKETS


def test_very_wide_files(read):
    names, limit = [f"the product number {at}" for at in range(20_000)], csv.field_size_limit()
    flags = read(f"{','.join(names[:10_000])}\n{'1,0,' * 4999}1,0\n{'1,' * 9999}1\n")
    assert (len(flags), len(flags.items), flags.item_counts().sum()) == (2, 10_000, 15_000)
    assert len(read(f"{','.join(names)}\n{names[0]}\n").items) == 20_000
    assert len(read(f'items\n"{",".join(names)}"\n{names[0]}\n', item_sep=",").items) == 20_000
    assert csv.field_size_limit() == limit


def test_quotes_that_first_appear_late_in_a_file(read):
    data = read("tea,jam\r\ntea\r\n" * 400_000 + '"salt,\nfine",tea\r\n')
    assert data.item_counts().to_dict() == {"tea": 800_001, "jam": 400_000, "salt,\nfine": 1}


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_decompressed_size_beyond_free_memory_is_rejected(python, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"a,b\nb\n" * 2**22) * 400)
    for name in ("a.zip", "a.xlsx"):
        with (
            zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
            archive.open("a.csv", "w") as member,
        ):
            for _ in range(64):
                member.write(b"a,b\nb\n" * 2**21)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["CV900000"] = "a"
    book.save(tmp_path / "corners.xlsx")
    shown = python("""
        import resource, psutil, python_calamine
        import apriori_numba as an
        an.read
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**29, -1))
        for name in ("a.csv.gz", "a.zip", "a.xlsx", "corners.xlsx"):
            try:
                an.read(name)
            except an.TooManyResults as error:
                print("would take" in str(error))
    """)
    assert shown.split() == ["True"] * 4
