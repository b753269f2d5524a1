"""`Subgroups`: selection, `matches`, `evaluate`, saving and loading."""

import json
import pickle
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from assertions import expect_error
from exhaustive_subgroups import compute_score
from people import make_people
from workbooks import read_sheet

import apriori_numba as an

PEOPLE = make_people()
BINS = {"age": [30, 40, 50]}


@pytest.fixture(scope="module")
def subgroups():
    return an.find_subgroups(PEOPLE, "income=>50K", direction="both", bins=BINS)


def test_interval_is_one_label_and_two_conditions(subgroups):
    members = PEOPLE.query("30 <= age < 50 and job == 'manager'")
    mean, overall_mean = ((each["income"] == ">50K").mean() for each in (members, PEOPLE))
    assert subgroups.to_pandas().drop(columns="score").iloc[0].to_dict() == {
        "conditions": ("30<=age<50", "job=manager"),
        "length": 3,
        "count": len(members),
        "support": len(members) / len(PEOPLE),
        "mean": mean,
        "difference": mean - overall_mean,
        "evidence": "strong",
    }


def test_rows_are_selected_like_those_of_other_results(subgroups):
    frame = subgroups.to_pandas()
    has_age = frame["conditions"].map(lambda labels: any("age" in each for each in labels))
    for selection, expected in [
        (subgroups.filter(has="age"), frame[has_age]),
        (
            subgroups.filter(lacks="age", max_difference=0),
            frame[~has_age & (frame["difference"] <= 0)],
        ),
        (subgroups.top(2, by="count"), frame.nlargest(2, "count")),
        (subgroups[subgroups["evidence"] == "strong"], frame[frame["evidence"] == "strong"]),
    ]:
        assert len(expected)
        assert selection.to_pandas().equals(expected.reset_index(drop=True))


def test_text_column_cannot_rank_or_bound(subgroups):
    with expect_error("text_column", value="evidence"):
        subgroups.top(by="evidence")
    with expect_error("text_column", value="evidence"):
        subgroups.filter(min_evidence=1)


def test_matches_agrees_with_counts_and_keeps_the_index(subgroups):
    matches = subgroups.matches(table := PEOPLE[::-1])
    assert matches.index.equals(table.index)
    assert matches.sum().tolist() == subgroups["count"].tolist()
    assert matches["{30<=age<50, job=manager}"].equals(
        table.eval("30 <= age < 50 and job == 'manager'")
    )
    assert subgroups[:0].matches(PEOPLE).shape == (len(PEOPLE), 0)
    assert subgroups.matches(PEOPLE[:0]).shape == (0, len(subgroups))


@pytest.mark.parametrize("make_table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_unseen_category_or_missing_cell_meets_no_condition(subgroups, make_table):
    jobs = ["manager", "manager", "manager", "pilot", None]
    table = make_table({"age": [30.0, 50.0, None, 35.0, 35.0], "job": jobs})
    assert subgroups[:1].matches(table).iloc[:, 0].tolist() == [True, False, False, False, False]


def test_boolean_condition_matches_0_and_1():
    result = an.find_subgroups(PEOPLE, "job=nurse", columns="is_member")
    assert result.matches(PEOPLE.astype({"is_member": float})).equals(result.matches(PEOPLE))


def test_matches_names_an_absent_or_non_numeric_column(subgroups):
    with expect_error("unknown_column", column="age"):
        subgroups.matches(PEOPLE.drop(columns="age"))
    with expect_error("non_numeric_cell", column="age", value="old"):
        subgroups.matches(PEOPLE.assign(age="old"))


def test_evaluate_measures_held_out_rows_with_their_weights():
    first, second = (make_people(seed=seed).eval("w = age / 7") for seed in (1, 2))
    found = an.find_subgroups(first, first["hours"], direction="both", sample_weight="w")
    second.loc[:9, "hours"] = None
    result, second = found.assign(own=1.0).evaluate(second), second[10:]
    masks, hours, weights = found.matches(second).to_numpy().T, *second[["hours", "w"]].to_numpy().T
    assert (result.n, result.missing_count, result["own"].sum()) == (len(second), 10, len(found))
    assert result["conditions"].tolist() == found["conditions"].tolist()
    assert result["count"].tolist() == masks.sum(axis=1).tolist()
    np.testing.assert_allclose(result["mean"], masks @ (hours * weights) / (masks @ weights))
    scores = [compute_score(mask, hours, weights) for mask in masks]
    np.testing.assert_allclose(result["score"], np.sign(found["difference"]) * scores)


def test_evaluate_gives_a_reversed_or_empty_subgroup_weak_evidence(subgroups):
    reversed_result = subgroups.evaluate(PEOPLE, "income=<=50K")
    np.testing.assert_allclose(reversed_result["score"], -subgroups["score"])
    assert set(reversed_result["evidence"]) == {"weak"}
    [row] = subgroups[:1].evaluate(PEOPLE.query("age < 30")).to_pandas().itertuples()
    assert (row.count, np.isnan(row.mean), row.score, row.evidence) == (0, True, 0, "weak")


def test_evaluate_requires_a_target_that_was_no_column():
    result = an.find_subgroups(PEOPLE, errors := (PEOPLE["hours"] - 30).abs())
    with expect_error("target_required", parameter="target"):
        result.evaluate(PEOPLE)
    np.testing.assert_allclose(result.evaluate(PEOPLE, errors)["score"], result["score"])


@pytest.mark.parametrize("rows", [slice(None), slice(1), slice(0)])
def test_subgroups_round_trip(subgroups, tmp_path, rows):
    result, held_out = subgroups.assign(own=2)[rows], make_people(seed=1)
    result.save(path := tmp_path / "subgroups.parquet")
    assert pq.read_schema(path).field("evidence").type == pa.string()
    for copy in (an.load(path), pickle.loads(pickle.dumps(result))):
        assert repr(copy) == repr(result)
        assert copy.to_pandas("sign").equals(result.to_pandas("sign"))
        assert copy.evaluate(held_out).to_pandas().equals(result.evaluate(held_out).to_pandas())


def test_saved_subgroups_name_only_their_own_conditions(subgroups, tmp_path):
    for suffix in (".parquet", ".html"):
        subgroups[:1].save(path := tmp_path / f"subgroups{suffix}")
        assert b"job=manager" in path.read_bytes()
        assert b"nurse" not in path.read_bytes()
    assert b"nurse" not in pickle.dumps(subgroups[:1])


@pytest.mark.parametrize(("suffix", "read"), [(".csv", pd.read_csv), (".xlsx", read_sheet)])
def test_subgroups_are_exported_with_their_evidence(subgroups, tmp_path, suffix, read):
    subgroups.save(path := tmp_path / f"subgroups{suffix}")
    frame = read(path)
    assert frame["conditions"][0] == "{30<=age<50, job=manager}"
    assert frame["evidence"].tolist() == subgroups["evidence"].tolist()
    np.testing.assert_allclose(frame["mean"], subgroups["mean"])


def test_format_version_4_subgroups_load():
    """They have an interval, both signs, weights and a missing target. Never rewrite the file."""
    result = an.load(Path(__file__).parents[1] / "saved" / "subgroups-v4.parquet")
    assert (result.target, result.n, result.missing_count) == ("paid=yes", 120, 1)
    assert result["conditions"].tolist() == [("30<=age<50",), ("age<30",), ("age>=50",)]
    assert (result["sign"].tolist(), result["mean"][0]) == ([1, -1, -1], pytest.approx(13 / 15))
    table = pd.DataFrame(
        {"age": [30, 30, 50], "job": "a", "paid": ["yes", "no", "no"], "w": [3, 1, 1]}
    )
    assert result.evaluate(table)["mean"][0] == pytest.approx(0.75)


@pytest.mark.parametrize(
    "changes",
    [
        {"conditions": [["age", None, 1, 2]]},
        {"conditions": 7},
        {"target": []},
        {"overall_mean": None},
    ],
)
def test_load_rejects_damaged_subgroups(subgroups, tmp_path, changes):
    subgroups.save(path := tmp_path / "subgroups.parquet")
    table = pq.read_table(path)
    text = json.dumps(json.loads(table.schema.metadata[b"apriori_numba"]) | changes).encode()
    metadata = {b"apriori_numba": text, b"apriori_numba.crc32": str(zlib.crc32(text))}
    pq.write_table(table.replace_schema_metadata(metadata), path)
    with expect_error("damaged_file"):
        an.load(path)
