"""The manual's examples run, and its links and references to the source resolve."""

import re
import runpy
import shlex
from pathlib import Path

import matplotlib
import pytest
from click.testing import CliRunner

from apriori_numba.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@parametrize_pages
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    text, namespace = page.read_text(encoding="utf-8"), {}
    for block in CODE_BLOCK.finditer(text):
        language, code = block.groups()
        if language == "python":  # A "py" block is an excerpt, which cannot run.
            exec(code, namespace)
        elif language == "csv":  # The line above the block names the file.
            file_name = re.findall(r"`(\w+\.\w+)`", text[: block.start()])[-1]
            Path(file_name).write_text(code, encoding="utf-8")
        elif language == "sh":
            for arguments in re.findall(r"^apriori-numba ([^|\n]*)", code, re.MULTILINE):
                assert CliRunner().invoke(app, shlex.split(arguments)).exit_code == 0, arguments


@parametrize_pages
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", read_prose(page)):
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), path
        if anchor and target in PAGES:
            assert anchor in list_anchors(target), f"{path}#{anchor}"


@parametrize_pages
def test_source_references_resolve(page):
    for path, name in re.findall(r"`([\w/]+\.py):(\w+)`", read_prose(page)):
        source = (ROOT / "apriori_numba" / path).read_text(encoding="utf-8")
        assert re.search(rf"(def|class) {name}\b", source), f"{path}:{name}"


def test_reference_is_up_to_date():
    builder = runpy.run_path(ROOT / "docs" / "build_reference.py")
    assert builder["build_page"]() == builder["PAGE"].read_text(encoding="utf-8")
