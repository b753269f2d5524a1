"""`an.read` of several files, pipes and file objects."""

import gzip
import io
import json
import os
import subprocess
import sys
import threading

import pandas as pd
import pytest
from assertions import expect_error
from naive import list_baskets
from workbooks import make_workbook

import apriori_numba as an

LONG = {"by": "id", "item": "item"}
TWO_BASKETS = [["jam", "tea"], ["tea"]]


@pytest.fixture
def write_files(tmp_path):
    def write(*contents):
        paths = [tmp_path / f"part{index}.csv" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content)
        return paths

    return write


def test_long_rows_with_one_key_form_one_basket_across_files(write_files, tmp_path):
    paths = write_files("id,item\n1,tea\n2,tea\n", "Sales of May 2024\n\nITEM;ID\njam;1\n;Total\n")
    pd.DataFrame({"id": [2, 3], "item": "fig"}).to_parquet(parquet := tmp_path / "last.parquet")
    data = an.read([*paths, parquet], **LONG)
    assert list_baskets(data) == [["jam", "tea"], ["fig", "tea"], ["fig"]]
    assert "Skipped 1 row (a title): row 1 of 'part1.csv'." in data.read_log


def test_return_cancels_a_sale_in_an_earlier_file(write_files):
    header = "id,item,n,who\n"
    paths = write_files(f"{header}1,tea,2,ann\n1,jam,1,ann\n", f"{header}2,tea,-2,ann\n")
    assert list_baskets(an.read(paths, **LONG, quantity="n", customer="who")) == [["jam"]]


def test_records_are_binned_across_files(write_files):
    data = an.read(write_files("x,y\n1,a\n2,a\n", "Y,X\na,3\nb,4\n"), layout="table", bins=2)
    assert data.item_counts().to_dict() == {"y=a": 3, "x<3": 2, "x>=3": 2, "y=b": 1}
    with expect_error("different_columns"):
        an.read(write_files("x,y\n1,a\n", "x,z\n1,a\n"), layout="table")


def test_files_share_their_layout(write_files):
    assert list_baskets(an.read(write_files("tea\n", "tea,jam\ntea\n"))) == [["tea"], *TWO_BASKETS]
    assert list_baskets(an.read(write_files("tea,jam\n1,1\n", "tea\n1\n"))) == TWO_BASKETS
    with expect_error("different_layouts"):
        an.read(write_files("tea,jam\n1,1\n", "tea,jam\ntea\n"))
    with expect_error("ambiguous_layout"):
        an.read(write_files("tea\n", "jam\n"))
    with expect_error(parameter="path"):
        an.read([])


def test_error_names_the_file_of_its_cell(write_files):
    paths = write_files("id,item,n\n1,tea,1\n", "id,item,n\n2,tea,1\n2,jam,two\n")
    with expect_error("non_numeric_cell", row=3, value="two") as caught:
        an.read(paths, **LONG, quantity="n")
    assert "part1.csv" in str(caught.value)


@pytest.mark.parametrize(
    "content",
    [
        b"tea,jam\ntea\n",
        gzip.compress(b"tea,jam\ntea\n"),
        json.dumps(TWO_BASKETS).encode(),
        pd.DataFrame({"items": TWO_BASKETS}).to_parquet(),
        *(
            make_workbook(x, {"a": [["tea", "jam"], [1, 1], [1, "0"]]})
            for x in (".xlsx", ".xls", ".ods")
        ),
    ],
    ids=["csv", "gzip", "json", "parquet", "xlsx", "xls", "ods"],
)
def test_file_object_is_read_and_left_open(content):
    assert list_baskets(an.read(file := io.BytesIO(content))) == TWO_BASKETS
    assert not file.closed


def test_open_files_are_read_by_their_names(tmp_path):
    (path := tmp_path / "data.dat.gz").write_bytes(gzip.compress(b"1 2\n1 3\n"))
    with gzip.open(path) as file:
        assert list_baskets(an.read(file)) == [[1, 2], [1, 3]]
    with gzip.open(path, "rt") as file, expect_error(parameter="path"):
        an.read(file)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
@pytest.mark.parametrize(
    ("header", "row", "options"),
    [("", "tea,jam{0}\ntea\n", {}), ("id,item\n", "{0},a\n-{0},b\n", LONG)],
)
def test_pipe_loses_no_row(tmp_path, header, row, options):
    os.mkfifo(path := tmp_path / "pipe")
    text = header + "".join(map(row.format, range(1, 10_001)))
    threading.Thread(target=path.write_text, args=[text], daemon=True).start()
    assert len(an.read(path, **options)) == 20_000


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdin")
@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_command_line_reads_standard_input(name):
    command = [sys.executable, "-m", "apriori_numba", "itemsets", name, "--min-count", "15000"]
    result = subprocess.run(command, input=b"tea,jam\ntea\n" * 10_000, capture_output=True)
    assert result.stdout.splitlines()[1:] == [b'"{tea}",1,20000,1']
