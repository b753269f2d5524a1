"""`significant`: Fisher's test with corrections for multiple testing."""

import math

import numpy as np
import pytest
from assertions import expect_error
from naive import to_dict
from scipy import stats

import apriori_numba as an
from apriori_numba.rules.significance import compute_log_q_values


def make_independent_cells(seed, has_association=False):
    cells = np.random.default_rng(seed).random((1000, 25)) < 0.15
    cells[:, 1] |= cells[:, 0] & has_association
    return cells


@pytest.mark.parametrize("min_count", [5, 30])
def test_significant_controls_family_wise_error_rate(min_count):
    false_positives = (
        len(an.mine(make_independent_cells(s), min_count=min_count).rules().significant()) > 0
        for s in range(100)
    )
    assert sum(false_positives) <= 5
    associated = an.mine(make_independent_cells(0, True), min_count=min_count).rules().significant()
    assert ((0,), (1,)) in to_dict(associated)


def test_corrections_on_held_out_rules():
    cells = make_independent_cells(0)[:, :8]
    cells[:, 1:] |= cells[:, :1] & (np.random.default_rng(1).random((1000, 7)) < 0.15)
    rules = an.mine(cells, min_count=5).rules().evaluate(cells)
    p = rules["fisher_p"]
    holm = np.logical_and.accumulate(np.sort(p) <= 0.05 / np.arange(len(p), 0, -1))
    expected = {
        None: (p <= 0.05).sum(),
        "bh": (stats.false_discovery_control(p) <= 0.05).sum(),
        "holm": holm.sum(),
        "bonferroni": (p <= 0.05 / len(p)).sum(),
    }
    assert {
        name: len(rules.significant(correction=name, held_out=True)) for name in expected
    } == expected
    assert expected[None] > expected["bh"] > expected["holm"] > 0
    best = rules.top(len(rules) // 2, "fisher_p")
    assert len(best.significant(correction="bonferroni", held_out=True)) == expected["bonferroni"]


def test_q_values_match_scipy_when_unlisted_tests_have_p_of_one():
    p = np.random.default_rng(0).random(50).round(1) ** 8 / 10 + 1e-9
    expected = stats.false_discovery_control(np.append(p, np.ones(30)))[:50]
    assert np.exp(compute_log_q_values(np.log(p), 80)) == pytest.approx(expected, rel=1e-12)


def test_evaluate_does_not_reduce_test_count():
    cells = make_independent_cells(0)
    rules = an.mine(cells, min_count=5).rules(min_lift=2.5)
    selected = rules.top(20, "fisher_p").evaluate(cells)
    assert len(selected.significant()) == len(rules.evaluate(cells).significant()) == 0
    assert len(selected.significant(held_out=True)) > 0


@pytest.mark.filterwarnings("ignore:The data lacks")
@pytest.mark.parametrize("item_count", [10, 30, 300])
def test_correction_uses_item_count_of_mined_data(item_count):
    mined = an.datasets.synthetic(500, items=30, mean_length=4)
    cells = np.hstack([mined.to_onehot(), np.ones((500, 270), bool)])[:, :item_count]
    rules = an.mine(mined, min_count=8).rules().evaluate(cells)
    limits = [
        0.05 / 2 ** (n - 1) / (math.comb(30, n) * (2**n - 2)) for n in rules["length"].tolist()
    ]
    passed = rules["fisher_p"] <= limits
    assert to_dict(rules.significant(correction="bonferroni")) == to_dict(rules[passed])
    assert 0 < passed.sum() < len(rules.significant(correction="bonferroni", held_out=True))


def test_held_out_requires_evaluate():
    rules, baskets = (
        an.mine(make_independent_cells(0, True), min_count=30).rules(),
        make_independent_cells(1, True),
    )
    for unevaluated, correction in [(rules, "holm"), (rules, None), (rules[:0], "holm")]:
        with expect_error("not_evaluated", parameter="held_out"):
            unevaluated.significant(0.05, correction, held_out=True)
    assert ((0,), (1,)) in to_dict(rules.evaluate(baskets).significant(held_out=True))
    with expect_error("invalid_value", parameter="held_out"):
        rules.evaluate(baskets).significant(held_out=baskets)


def test_correction_counts_all_possible_rules():
    rules = an.mine(an.datasets.synthetic(500, items=30, mean_length=4), min_count=8).rules()
    limits = [
        0.05 / 2 ** (n - 1) / (math.comb(30, n) * (2**n - 2)) for n in rules["length"].tolist()
    ]
    assert to_dict(rules.significant(correction="bonferroni")) == to_dict(
        rules[rules["fisher_p"] <= limits]
    )
