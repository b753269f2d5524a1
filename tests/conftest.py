import gzip
import os
import re
import subprocess
import sys
import textwrap
from contextlib import ExitStack

import pytest
import python_calamine

import apriori_numba as an
from apriori_numba.config import override_config
from apriori_numba.data import long
from apriori_numba.data.transactions import to_dataset


@pytest.fixture(scope="session")
def iris():
    return an.Transactions.from_table(an.datasets.iris())


@pytest.fixture
def configure():
    """Override fields of the `Config` until the test ends."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(override_config(**settings))


LAYOUTS = {
    "by cost": {},
    "vertical": {"layout": "vertical", "always_project": False},
    "vertical, projected": {"layout": "vertical", "always_project": True, "always_filter": True},
    "horizontal": {"layout": "horizontal", "always_project": False, "always_filter": True},
    "horizontal, projected": {"layout": "horizontal", "always_project": True},
}


@pytest.fixture(params=LAYOUTS)
def layout(request, configure):
    """Force each way of counting, which small data would not otherwise all reach."""
    configure(**LAYOUTS[request.param])


@pytest.fixture(params=["default sizes", "tiny batches"])
def batching(request, configure):
    """Split small work as finely as large work is split: into batches, tasks and threads."""
    if request.param == "tiny batches":
        configure(batch_size=23, pass_size=500, matrix_bytes=4000, min_task_ns=20, lookup_ns=0)


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Write a file and read it. For text and sheets, also check that every row is accounted for."""
    long_row_counts, select_sales = [], long._select_sales

    def select_and_count(*arguments):
        long_row_counts.append(len(table := select_sales(*arguments)))
        return table

    monkeypatch.setattr(long, "_select_sales", select_and_count)

    def write_and_read(content, file_name="data.csv", **options):
        (tmp_path / file_name).write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        long_row_counts.clear()
        data = an.read(tmp_path / file_name, **options)
        if (rows := list_rows(tmp_path / file_name, options)) is not None:
            data_row_count = sum(long_row_counts) if long_row_counts else len(data)
            logged_count = sum(entry.row_count for entry in to_dataset(data).log)
            blank_count = rows.count(False) if options.get("empty_rows") == "count" else 0
            assert 0 <= data_row_count + logged_count - rows.count(True) <= blank_count, (
                data.read_log
            )
        return data

    return write_and_read


def list_rows(path, options):
    """Return whether each row of a file has text, without the library. None for typed formats."""
    content, suffixes = path.read_bytes(), path.suffixes
    if {".xlsx", ".xls", ".ods"} & set(suffixes):
        book = python_calamine.load_workbook(path)
        rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
        return [row != [""] * len(row) for row in rows] if len(book.sheet_names) == 1 else None
    if set(suffixes) - {".csv", ".tsv", ".dat", ".txt", ".gz"}:
        return None
    content = gzip.decompress(content) if ".gz" in suffixes else content
    text = content.decode(options.get("encoding", "utf-8-sig"))
    if text.lower().startswith("@relation"):
        return None
    rows = re.findall(r'((?:"[^"]*"|[^\r\n])*)(?:\r\n?|\n|$)', text)
    return [bool(row.strip(' \t,;|"')) for row in rows]


@pytest.fixture
def python(tmp_path):
    """Run code in a new process, and return what it prints."""

    def run(code, **environment):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(code))
        done = subprocess.run(
            [sys.executable, script],
            env=os.environ | environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    return run
