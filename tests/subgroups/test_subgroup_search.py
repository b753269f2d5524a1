"""`find_subgroups` against an exhaustive listing, its evidence, and its limits."""

import re

import exhaustive_subgroups as exhaustive
import numpy as np
import pandas as pd
import pytest
from assertions import expect_error

import apriori_numba as an
from apriori_numba.config import override_config
from apriori_numba.kernels.masked_sums import sum_masked
from apriori_numba.kernels.packing import make_bit_matrix, pack_cells
from apriori_numba.kernels.ragged import Ragged
from apriori_numba.subgroups import search

TARGET_KINDS = ("boolean", "integer", "real", "heavy-tailed")
ADULT = "age work fnlwgt school years marital job family race sex gain loss hours land income"


def assert_matches_listing(frame, target, k, **options):
    """Compare with default sizes, and with batches so small that the search has to restart."""
    expected = exhaustive.find_subgroups(frame, target, k, **options)
    for settings in ({}, {"batch_size": 16, "min_task_ns": 20}):
        with override_config(**settings):
            actual = an.find_subgroups(frame, target, k, **options).to_pandas()[expected.columns]
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-8)
    return len(expected)


def make_case(seed, kind, is_weighted):
    random = np.random.default_rng(seed)
    frame = exhaustive.make_random_table(seed, row_count := int(random.integers(100, 700)))
    target = exhaustive.make_random_target(frame, kind, seed)
    target[random.random(row_count) < 0.1 * (seed % 2)] = np.nan
    weights = random.lognormal(0, 0.5, row_count) * (random.random(row_count) > 0.05)
    options = {
        "k": int(random.choice([3, 20, 1000])),
        "max_length": int(random.choice([1, 2, 3, 3, 3, 4])),
        "min_count": int(random.choice([1, 5, 20])),
        "bins": int(random.choice([3, 4])),
        "max_overlap": float(random.choice([0, 0.5, 0.5, 1])),
        "sample_weight": weights if is_weighted else None,
    }
    return frame, target, options


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("direction", ["high", "low", "both"])
def test_subgroups_match_exhaustive_listing(direction, is_weighted):
    first_seed, row_count = 100 * len(direction) + 50 * is_weighted, 0
    for seed in range(first_seed, first_seed + 8):
        frame, target, options = make_case(seed, TARGET_KINDS[seed % 4], is_weighted)
        row_count += assert_matches_listing(frame, target, direction=direction, **options)
    assert row_count > 10


@pytest.mark.bounds_checked
@pytest.mark.parametrize("kind", ["boolean", "real"])
def test_subgroups_match_exhaustive_listing_across_tiles(kind):
    frame = exhaustive.make_random_table(1, 50_000)[["height", "color", "is_new"]]
    target = exhaustive.make_random_target(frame.assign(size=2), kind, 1)
    options = {"max_length": 3, "min_count": 20, "bins": 3, "max_overlap": 1, "sample_weight": None}
    assert assert_matches_listing(frame, target, 50, direction="both", **options) > 3


def test_progress_counts_candidates(capsys):
    frame, target, _ = make_case(0, "real", False)
    an.find_subgroups(frame, target, progress=True)
    assert re.search(r"length 3: [1-9][\d,]* candidates", capsys.readouterr().err)


@pytest.mark.bounds_checked
def test_sum_masked_matches_matrix_product():
    random = np.random.default_rng(0)
    cells, values = random.random((70_001, 3)) < 0.5, random.normal(size=(2, 70_001))
    pack_cells(cells, np.arange(3), item_rows := make_bit_matrix(3, len(cells))[1:])
    itemsets = [[0], [1, 2], [0, 1, 2]]
    masks = np.column_stack([cells[:, items].all(axis=1) for items in itemsets])
    counts, sums = sum_masked(item_rows, Ragged.from_lists(itemsets), values)
    assert counts.tolist() == masks.sum(axis=0).tolist()
    np.testing.assert_allclose(sums, values @ masks)


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e12)])
def test_scores_do_not_depend_on_the_unit_of_the_target(scale, shift):
    frame = exhaustive.make_random_table(0, 500)
    target = exhaustive.make_random_target(frame, "integer", 0)
    expected, actual = (an.find_subgroups(frame, x) for x in (target, target * scale + shift))
    assert actual["conditions"].tolist() == expected["conditions"].tolist() != []
    np.testing.assert_allclose(actual["score"], expected["score"])


def make_null_target(kind, random, row_count):
    """Return a target that is independent of all columns, and its weights."""
    is_rare, weights = random.random(row_count) < 0.01, random.lognormal(0, 1, row_count)
    return {
        "rare": (is_rare, None),
        "heavy-tailed": (random.pareto(1.2, row_count), None),
        "weighted": (random.random(row_count) < 0.5, weights),
        "weighted by target": (is_rare, np.where(is_rare, 50, 1)),
    }[kind]


@pytest.mark.parametrize("kind", ["rare", "heavy-tailed", "weighted", "weighted by target"])
def test_evidence_is_rarely_strong_for_an_independent_target(kind):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 6, (2000, 4)), columns=[*"abcd"]).astype("category")
    results = []
    for _ in range(20):
        target, weights = make_null_target(kind, random, len(frame))
        results.append(an.find_subgroups(frame, target, min_count=5, sample_weight=weights))
    assert sum(map(len, results)) > 0
    assert sum("strong" in result["evidence"] for result in results) <= 1


@pytest.mark.parametrize("kind", ["rare", "heavy-tailed", "weighted"])
def test_evidence_is_strong_for_a_planted_subgroup(kind):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 4, (4000, 4)), columns=[*"abcd"]).astype("category")
    target, weights = make_null_target(kind, random, len(frame))
    is_planted = (frame["a"] == 1) & (frame["b"] == 2)
    planted_value = 100 if kind == "heavy-tailed" else 1
    target = np.where(is_planted & (random.random(len(frame)) < 0.9), planted_value, target)
    result = an.find_subgroups(frame, target, sample_weight=weights)
    assert (result["conditions"][0], result["evidence"][0]) == (("a=1", "b=2"), "strong")


def test_too_many_conditions_name_the_largest_column():
    frame = pd.DataFrame({"few": np.arange(3000) % 3, "many": np.arange(3000) % 1400})
    target = np.arange(3000) % 7
    with expect_error("too_many_conditions", column="many", limit=2500, value=2802):
        an.find_subgroups(frame, target, bins=None, min_count=1)
    assert an.find_subgroups(frame, target, bins=None, min_count=1, max_length=1).n == 3000


def test_too_many_conjunctions_suggest_a_length(monkeypatch):
    monkeypatch.setattr(search, "MAX_RESULTS", 50)
    frame = exhaustive.make_random_table(0, 500)
    with expect_error("too_many_results", an.TooManyResults, limit=50) as caught:
        an.find_subgroups(frame, np.random.default_rng(0).normal(size=500), max_length=None)
    assert {"max_length": 2} in caught.value.suggestions.values()


@pytest.mark.parametrize(
    ("target", "direction", "size", "expected"),
    [
        (
            "income=>50K",
            "high",
            12,
            [
                ("marital=Married-civ-spouse", 14_976, 80.2439),
                ("gain>=7000", 1_399, 66.6082),
                ("job=Sales", 3_650, 4.2745),
            ],
        ),
        (
            "hours",
            "low",
            20,
            [
                ("age<25", 5_570, 49.5697),
                ("sex=Female", 10_771, 41.3781),
                ("land=El-Salvador", 106, 3.0443),
            ],
        ),
    ],
)
def test_adult_has_the_known_subgroups(data_directory, target, direction, size, expected):
    frame = pd.read_csv(
        data_directory / "adult.data.gz", names=ADULT.split(), skipinitialspace=True
    )
    edges = {
        "age": [25, 30, 35, 40, 50, 60],
        "gain": [1, 5000, 7000],
        "loss": [1, 1800],
        "hours": [30, 40, 41, 50],
    }
    frame = frame.drop(columns=["fnlwgt", "years"])
    result = an.find_subgroups(frame, target, direction=direction, bins=edges)
    rows = result[[0, 1, -1]].to_pandas().itertuples()
    assert len(result) == size
    assert [(*row.conditions, row.count, round(row.score, 4)) for row in rows] == expected
