"""The columns that `shortlist` adds, and its mirror images."""

import pickle

import numpy as np
import pandas as pd
import pytest
from workbooks import read_sheet

import apriori_numba as an


def list_sides(rules):
    return list(zip(rules["antecedent"], rules["consequent"], strict=True))


def make_baskets(seed, row_count=1500, item_count=16):
    """Make baskets of very different sizes, with an association between the items 0 and 1."""
    random = np.random.default_rng(seed)
    rates = random.choice([0.05, 0.4], (row_count, 1), p=[0.8, 0.2])
    rates = np.where(np.arange(item_count) < 10, rates, 0.05)
    cells = random.random((row_count, item_count)) < rates
    cells[random.random(row_count) < 0.1, :2] = True
    return an.Transactions.from_onehot(cells)


def list_expected_evidence(shortlist, rules, adjusted):
    significant, strong = (set(list_sides(each.significant())) for each in (rules, adjusted))
    return [
        "weak" if rule not in significant else "strong" if rule in strong else "size-dependent"
        for rule in list_sides(shortlist)
    ]


def test_evidence_matches_significant():
    levels = set()
    for seed in range(25):
        data = make_baskets(seed, 60 * (seed + 1))
        rules = an.mine(data, min_count=2, max_length=3).rules()
        adjusted = rules.adjust_lift(data)
        lifts = dict(zip(list_sides(rules), adjusted["adjusted_lift"], strict=True))
        for subject in (rules, adjusted):
            shortlist = subject.shortlist(by=["leverage", "lift"][seed % 2])
            expected = list_expected_evidence(shortlist, rules, adjusted)
            assert shortlist["evidence"].tolist() == expected
            assert shortlist["adjusted_lift"] == pytest.approx(
                [lifts[rule] for rule in list_sides(shortlist)]
            )
            levels.update(expected)
    assert levels == {"strong", "size-dependent", "weak"}


def test_evidence_depends_on_unselected_rules_as_holm_does():
    """c => d has p = 1/406: below 0.025 / 10, after a => b and b => a, but above 0.025 / 11."""
    data = an.Transactions.from_baskets([["a", "b"], ["c", "d"], []], weights=[10, 2, 17])
    rules = pickle.loads(pickle.dumps(an.mine(data, min_count=1).rules()))
    assert rules.shortlist()["evidence"].tolist() == ["strong", "strong"]
    assert rules.filter(antecedent_lacks=["b", "d"]).shortlist()["evidence"][1] == "weak"


def test_shortlist_adds_two_columns_that_every_output_has(tmp_path):
    shortlist = an.best_rules(make_baskets(0)).shortlist()
    frame = shortlist.to_pandas()
    assert list(frame)[-3:] == ["lift", "adjusted_lift", "evidence"]
    assert "size-dependent" in repr(shortlist)
    assert "size-dependent" in shortlist._repr_html_()
    for suffix in ("csv", "xlsx", "parquet"):
        shortlist.save(tmp_path / f"rules.{suffix}")
    loaded = an.load(tmp_path / "rules.parquet")
    for copy in (
        pd.read_csv(tmp_path / "rules.csv"),
        read_sheet(tmp_path / "rules.xlsx"),
        shortlist.to_arrow().to_pandas(),
        loaded,
        loaded.shortlist(),
    ):
        assert copy["evidence"].tolist() == frame["evidence"].tolist()
        assert copy["adjusted_lift"].tolist() == pytest.approx(frame["adjusted_lift"])
    assert list(loaded.evaluate(make_baskets(1)).to_pandas())[-1] == "lift"


def test_unadjusted_test_decides_without_baskets_and_for_records(iris):
    rules = an.best_rules(make_baskets(0))
    for subject in (pickle.loads(pickle.dumps(rules)), an.best_rules(iris)):
        shortlist = subject.shortlist()
        assert "adjusted_lift" not in shortlist.to_pandas()
        assert shortlist["evidence"].tolist() == list_expected_evidence(shortlist, subject, subject)


def test_shortlist_counts_items_that_the_rules_lack():
    data = make_baskets(1)
    itemsets = an.mine(data, min_count=20, max_length=2).filter(lacks=[2, 3, 4])
    restored = pickle.loads(pickle.dumps(itemsets))
    expected = itemsets.rules().shortlist().to_pandas()
    for rules in (restored.rules(data=data), restored.rules().evaluate(data)):
        pd.testing.assert_frame_equal(rules[:].shortlist().to_pandas(), expected)


def make_records(b_values):
    """Make records in which a and b are associated, and so are c and d."""
    random = np.random.default_rng(0)
    a, c = random.integers(2, size=(2, 600))
    b = np.where(random.random(600) < 0.8, a, random.integers(len(b_values), size=600))
    d = np.where(random.random(600) < 0.4, c, random.integers(2, size=600))
    columns = {"a": a, "b": np.array(b_values, object)[b], "c": c, "d": d}
    return an.Transactions.from_table(pd.DataFrame(columns))


def list_column_pairs(rules):
    return ["".join(sorted(item[0] for item in x + y)) for x, y in list_sides(rules)]


@pytest.mark.parametrize(
    ("b_values", "expected"),
    [
        (["p", "q"], ["ab", "cd"]),
        (["p", "q", None], ["ab", "cd"]),
        (["p", "q", "r"], ["ab", "ab", "cd"]),
    ],
)
def test_mirror_images_appear_once(b_values, expected):
    rules = an.best_rules(make_records(b_values), max_length=2).filter(min_leverage=0.05)
    assert list_column_pairs(rules.shortlist()) == expected
    assert list_column_pairs(rules.shortlist(2)) == expected[:2]
    if None not in b_values:
        assert list_column_pairs(pickle.loads(pickle.dumps(rules)).shortlist()) == expected


def test_mirror_images_of_a_target_column_appear_once():
    rules = an.best_rules(make_records(["p", "q"]), consequent_in="b", antecedent_in="a")
    assert (len(rules), len(rules.shortlist())) == (2, 1)
