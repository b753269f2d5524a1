"""The command `subgroups`."""

import io
import shlex

import pandas as pd
import pytest
from click.testing import CliRunner
from people import make_people

import apriori_numba as an
from apriori_numba.cli import app, output

PEOPLE, HELD_OUT = (make_people(seed=seed).eval("w = age / 8") for seed in (0, 1))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PEOPLE.to_csv("people.csv", index=False)
    PEOPLE.to_parquet("people.parquet")
    PEOPLE[:500].to_csv("first.csv", index=False)
    PEOPLE[500:].to_csv("second.csv", index=False)
    HELD_OUT.to_csv("held_out.csv", index=False)


def run_command(arguments, exit_code=0, **options):
    result = CliRunner().invoke(app, ["subgroups", *shlex.split(arguments)], **options)
    assert result.exit_code == exit_code, result.output
    return result


@pytest.mark.parametrize(
    ("arguments", "target", "options"),
    [
        ("people.csv --target HOURS", "hours", {}),
        ("people.parquet --target 'income=>50K'", "income=>50K", {}),
        ("first.csv second.csv --target is_member", "is_member", {}),
        ("people.csv --target 3 --sample-weight w", "hours", {"sample_weight": "w"}),
        (
            "people.csv --target hours --columns age --bins 4",
            "hours",
            {"columns": "age", "bins": 4},
        ),
        (
            "people.csv --target hours --direction both --best 3 --max-length 2 --max-overlap 1",
            "hours",
            {"direction": "both", "k": 3, "max_length": 2, "max_overlap": 1},
        ),
    ],
)
def test_command_matches_the_library(arguments, target, options):
    run_command(f"{arguments} -o result.parquet")
    expected = an.find_subgroups(PEOPLE, target, **options)
    assert len(expected)
    pd.testing.assert_frame_equal(an.load("result.parquet").to_pandas(), expected.to_pandas())


def test_pipe_gets_the_evaluated_subgroups_as_csv():
    result = run_command(
        "- --target hours --evaluate held_out.csv", input=PEOPLE.to_csv(index=False)
    )
    expected = an.find_subgroups(PEOPLE, "hours").evaluate(HELD_OUT)
    assert pd.read_csv(io.StringIO(result.stdout))["count"].tolist() == expected["count"].tolist()


def test_terminal_shows_the_overall_mean(monkeypatch):
    monkeypatch.setattr(output, "_is_for_terminal", lambda _: True)
    text = run_command("--example iris --target species=setosa").stdout
    assert "from 150 rows" in text
    assert "share of species=setosa is 0.333333" in text


def test_rows_without_a_target_are_counted_on_standard_error():
    PEOPLE.assign(hours=PEOPLE["hours"][7:]).to_csv("people.csv", index=False, na_rep="NA")
    assert "left out: 7." in run_command("people.csv --target hours").stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("people.csv", "--target is required"),
        ("people.csv --target job", "--target job="),
        ("people.csv --target wage", "no column 'wage'"),
        ("people.csv --target hours --best 0", "--best must be"),
        ("people.csv --target hours -o people.csv", "would change the input"),
        ("numbered.csv --target hours", "--exclude id"),
        ("--example iris --target species=setosa --sep ,", "--sep is for a FILE"),
    ],
)
def test_errors_name_flags(arguments, expected):
    PEOPLE.to_csv("numbered.csv", index_label="id")
    assert expected in run_command(arguments, exit_code=2).stderr
