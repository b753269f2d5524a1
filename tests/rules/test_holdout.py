"""`score_recommendations`, against `recommend` on baskets with the same items hidden."""

import pickle

import naive
import numpy as np
import pandas as pd
import pytest
import shop
from assertions import expect_error
from samples import make_random_case
from scipy import stats

import apriori_numba as an
from apriori_numba.data.transactions import to_dataset
from apriori_numba.rules.holdout import hide_items


def list_cases(data, seed):
    """List the visible items, the hidden item and the weight of each test case."""
    visible, hidden_items, weights = hide_items(to_dataset(data), np.random.default_rng(seed))
    labels = visible.vocabulary.labels
    baskets = (set(labels[row]) for row in visible.database.rows.tolist())
    return list(zip(baskets, labels[hidden_items], weights, strict=True))


def compute_expected_scores(lists, cases, item_count):
    _, hidden_items, weights = zip(*cases, strict=True)
    ranks = [
        items.index(item) + 1 if item in items else np.inf
        for items, item in zip(lists, hidden_items, strict=True)
    ]
    reciprocals = pd.Series(1 / np.repeat(ranks, weights))
    hits = reciprocals > 0
    coverage = len(set().union(*lists)) / item_count
    return [hits.mean(), hits.sem(ddof=0), reciprocals.mean(), coverage]


@pytest.mark.parametrize("seed", range(8))
def test_scores_match_oracle(seed):
    train, test = make_random_case(seed, 40)[2], make_random_case(seed + 2, 40)[2]
    rules, cases = an.mine(train, min_count=3, max_length=3).rules(0.4), list_cases(test, seed)
    counts = train.item_counts()
    best_sellers = sorted(counts.index[counts > 0], key=lambda item: (-counts[item], item))
    frame = rules.recommend([list(basket) for basket, *_ in cases], 3, "lift", fill=True)
    lists = {
        "rules": [frame["item"][frame["basket"] == row].tolist() for row in range(len(cases))],
        "best_sellers": [[x for x in best_sellers if x not in basket][:3] for basket, *_ in cases],
    }
    scores = rules.score_recommendations(test, 3, by="lift", seed=seed)
    assert list(scores) == ["hit_rate", "standard_error", "mrr", "coverage"]
    assert list(scores.index) == list(lists)
    for name, each in lists.items():
        expected = compute_expected_scores(each, cases, len(best_sellers))
        assert scores.loc[name].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_hidden_item_is_uniform_in_each_basket_of_two_or_more(is_weighted):
    baskets = naive.parse_baskets("abcdefg*700 xy*200 z*50")
    weights = [700, 200, 50] if is_weighted else None
    data = an.Transactions.from_baskets(
        naive.parse_baskets("abcdefg xy z") if is_weighted else baskets, weights=weights
    )
    cases = pd.DataFrame(list_cases(data, 0), columns=["visible", "hidden", "weight"])
    for visible, hidden, _ in cases.to_numpy():
        assert visible == set("xy" if hidden in "xy" else "abcdefg") - {hidden}
    counts = cases.groupby("hidden")["weight"].sum()
    assert stats.chisquare(counts, [100] * 9).pvalue > 0.01


def test_hidden_item_leaves_no_group_behind():
    data = an.Transactions.from_baskets(naive.parse_baskets("abd*20 c efgi*20 h"))
    cases = list_cases(data.with_parents(shop.LEVELS), 0)
    assert len(cases) == 40
    for visible, hidden, _ in cases:
        items = set("abd" if hidden in "abd" else "efgi") - {hidden}
        assert visible == items.union(*(shop.GROUPS[item] for item in items))


def test_scores_in_a_hierarchy_count_only_items():
    train, test = (
        an.Transactions.from_baskets(naive.parse_baskets(text))
        for text in ("ad*5 bd*2 c*9 e f g h i", "ad*8")
    )
    rules = an.find_item_rules(train.with_parents(shop.LEVELS))
    scores = rules.score_recommendations(test, 1)
    assert scores["hit_rate"].tolist() == [1, 0]
    assert scores["coverage"].tolist() == [2 / 9, 1 / 9]
    assert scores.equals(rules.score_recommendations(test.with_parents(shop.LEVELS), 1))


def test_scores_of_records_beat_the_most_frequent_value(iris):
    scores = an.find_item_rules(iris[::2]).score_recommendations(iris[1::2], 1)
    assert scores["hit_rate"]["rules"] > 0.6 > scores["hit_rate"]["best_sellers"]


def test_scores_of_unpickled_rules_are_equal_or_an_error():
    baskets = naive.parse_baskets("ab*5 cd*4 ae*3 z")
    rules = an.find_item_rules(baskets)
    copy = pickle.loads(pickle.dumps(rules))
    assert copy.score_recommendations(baskets, 4).equals(rules.score_recommendations(baskets, 4))
    with expect_error("unknown_best_sellers", parameter="n"):
        copy.score_recommendations(baskets, 5)


@pytest.mark.parametrize(
    "data",
    [[], [["a"], [], ["b", "b"]], an.Transactions.from_baskets([["a", "b"]], weights=[0])],
)
def test_scoring_rejects_data_without_a_basket_of_two_items(data):
    with expect_error("no_test_baskets", parameter="transactions"):
        an.find_item_rules([["a", "b"]]).score_recommendations(data)


@pytest.mark.parametrize("options", [{"n": 0}, {"seed": -1}, {"seed": None}])
def test_scoring_rejects_invalid_arguments(options):
    with expect_error("invalid_value", parameter=next(iter(options))):
        an.find_item_rules([["a", "b"]]).score_recommendations([["a", "b"]], **options)
