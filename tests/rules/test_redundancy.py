"""`non_redundant`, with and without `alpha`, against its definition."""

import math
import pickle
from fractions import Fraction

import dask.bag
import naive
import numpy as np
import pytest
from assertions import expect_error
from naive import parse_baskets, to_dict, to_letter_dict
from samples import make_random_case, make_random_rules

import apriori_numba as an

pytestmark = pytest.mark.filterwarnings("ignore:The data lacks")


def list_sides(rules):
    return list(zip(rules["antecedent"], rules["consequent"], strict=True))


@pytest.mark.bounds_checked
def test_non_redundant_matches_oracle(batching):
    for seed in range(40):
        rules = make_random_rules(seed)
        assert to_dict(rules.non_redundant()) == naive.filter_non_redundant(to_dict(rules))


def test_non_redundant_with_duplicate_consequent_rows(batching):
    """The sides of maximal itemsets are counted batch by batch."""
    for seed in range(10):
        *_, data, count = make_random_case(seed, 50)
        rules = an.mine(data, min_count=count, kind="maximal", max_length=5).rules()[:400]
        assert to_dict(rules.non_redundant()) == naive.filter_non_redundant(to_dict(rules))


def test_duplicate_rules_do_not_dominate_each_other(batching):
    rules = make_random_rules(1)
    duplicated = rules[np.tile(np.arange(len(rules)), 2)].non_redundant()
    assert len(duplicated) == 2 * len(rules.non_redundant())


def test_non_redundant_with_large_gap_in_antecedent_lengths():
    """The antecedents have 1 or 99 items, so enumerating their subsets is infeasible."""
    baskets = [range(100), [0, 99], [0, 1], [1, 99]]
    itemsets = an.mine(baskets, min_count=1, kind="closed")
    rules = itemsets.rules(consequent_in=99)
    assert sorted(map(len, rules.non_redundant()["antecedent"])) == [1, 1, 99]
    evaluated = rules.evaluate([range(100), [1]])
    assert sorted(evaluated.non_redundant()["antecedent"]) == [(0,), (1,)]


def test_nan_confidence_is_not_dominated():
    rules = (
        an.mine(parse_baskets("abc"), min_count=1)
        .rules(consequent_in="c")
        .evaluate(parse_baskets("ac"))
    )
    assert set(to_letter_dict(rules.non_redundant())) == {"a>c", "b>c", "ab>c"}


def find_productive_rules(rules, counts, alpha):
    def compute_p_value(antecedent, consequent, item):
        rest = tuple(other for other in antecedent if other != item)
        n, a = counts[rest], counts[antecedent]
        b, both = (counts[tuple(sorted(side + consequent))] for side in (rest, antecedent))
        terms = (math.comb(b, k) * math.comb(n - b, a - k) for k in range(both, min(a, b) + 1))
        return Fraction(sum(terms), math.comb(n, a))

    return [
        (antecedent, consequent)
        for antecedent, consequent in list_sides(rules.non_redundant())
        if all(compute_p_value(antecedent, consequent, item) <= alpha for item in antecedent)
    ]


@pytest.mark.parametrize("alpha", [0, 0.0123, 0.3456, 0.789, 1])
def test_non_redundant_alpha_matches_oracle(alpha, batching):
    rule_count = 0
    for seed in range(12):
        baskets, weights, *_ = make_random_case(seed, 50)
        other_baskets, other_weights, other_data, _ = make_random_case(seed + 2, 30)
        rules = make_random_rules(seed)[:120]
        for subject, counts in [
            (rules, naive.count_supports(baskets, weights)),
            (rules.evaluate(other_data), naive.count_supports(other_baskets, other_weights)),
        ]:
            expected = find_productive_rules(subject, counts, alpha)
            assert list_sides(subject.non_redundant(alpha)) == expected
            rule_count += len(expected)
    assert (rule_count > 20) == (alpha > 0)


def test_non_redundant_alpha_counts_subsets_on_dask():
    baskets = naive.make_random_baskets(3, 80)
    distributed = an.from_dask(dask.bag.from_sequence(baskets, npartitions=3))
    with dask.config.set(scheduler="synchronous"):
        rules = an.mine(distributed, min_count=4, kind="maximal").rules()[:200]
        actual = list_sides(rules.non_redundant(0.3456))
    assert actual == find_productive_rules(rules, naive.count_supports(baskets), 0.3456) != []


@pytest.fixture(params=["saved", "pickled"])
def round_trip(request, tmp_path):
    def save_and_load(result):
        result.save(tmp_path / "result.parquet")
        return an.load(tmp_path / "result.parquet")

    return save_and_load if request.param == "saved" else lambda r: pickle.loads(pickle.dumps(r))


def test_restored_rules_require_data_only_for_alpha(round_trip, iris):
    mined = an.mine(iris, min_count=10).rules(0.5)
    for rules, data in [(mined, iris), (mined.evaluate(iris[::2]), iris[::2])]:
        restored = round_trip(rules)
        assert list_sides(restored.shortlist()) == list_sides(rules.shortlist())
        assert (restored.matches(iris) != rules.matches(iris)).nnz == 0
        with expect_error("data_required", parameter="data"):
            restored.non_redundant(0.05)
        tested = restored.non_redundant(0.05, data=data)
        assert list_sides(tested) == list_sides(rules.non_redundant(0.05))
        assert 0 < len(tested.non_redundant(1e-9)) < len(tested)


def test_rules_of_restored_itemsets_keep_their_data(round_trip, iris):
    itemsets = an.mine(iris, min_count=10, kind="closed")
    rules = round_trip(itemsets).rules(data=iris)
    assert to_dict(rules.non_redundant(0.05)) == to_dict(itemsets.rules().non_redundant(0.05))


@pytest.mark.parametrize(
    "other_baskets",
    ["ab*2 a b", "ab*2 a bc c", "ab a*2 b bc"],
    ids=["basket count", "count of an omitted item", "count of a rule"],
)
def test_non_redundant_rejects_different_data(other_baskets, round_trip):
    data = an.Transactions.from_baskets(parse_baskets("ab*2 a b c d"), weights=[1, 1, 1, 1, 1, 0])
    rules = an.mine(data, min_count=2).rules()
    for subject in (rules, rules.evaluate(data)):
        with expect_error("different_data"):
            round_trip(subject).non_redundant(data=parse_baskets(other_baskets))


def test_non_redundant_rejects_invalid_alpha():
    with expect_error("invalid_value", parameter="alpha", value=5):
        an.mine(parse_baskets("ab"), min_count=1).rules().non_redundant(5)
