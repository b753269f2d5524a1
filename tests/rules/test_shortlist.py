"""`shortlist`, against its definition."""

import math

import naive
import numpy as np
import pandas as pd
import pytest
from assertions import expect_error
from naive import parse_baskets, to_letter_dict
from samples import make_random_case, make_random_rules

import apriori_numba as an
from apriori_numba.data.vocabulary import get_vocabulary

pytestmark = pytest.mark.filterwarnings("ignore:The data lacks")


def list_sides(rules):
    return list(zip(rules["antecedent"], rules["consequent"], strict=True))


def find_expected_shortlist(rules, n, by):
    scores = -rules["log_fisher_p"] if "fisher_p" in by else rules[by].astype(float)
    scores, confidence = (
        np.where(np.isnan(values), -np.inf, values).tolist()
        for values in (scores, rules["confidence"])
    )
    sides = list_sides(rules)
    score_by_rule = dict(zip(sides, scores, strict=True))

    def is_improvement(score, other):
        threshold = other + abs(other) / 10 if math.isfinite(other) else other
        return score > other and (
            score >= threshold or math.isclose(score, threshold, rel_tol=1e-13)
        )

    def get_columns(side):
        return {str(item).partition("=")[0] for rule in sides for item in rule[side]}

    is_table = bool(get_vocabulary(rules).columns)
    has_single_target = len({consequent for _, consequent in sides}) == 1 or (
        is_table and len(get_columns(1)) == 1 and not get_columns(1) & get_columns(0)
    )
    selected, used_items = [], set()
    for row in sorted(range(len(sides)), key=lambda row: (-scores[row], -confidence[row])):
        antecedent, consequent = sides[row]
        items = {*antecedent, *(() if has_single_target else consequent)}
        general_rules = [(s, consequent) for s in naive.iter_subsets(antecedent) if s != antecedent]
        if not items & used_items and all(
            is_improvement(scores[row], score_by_rule[rule])
            for rule in general_rules
            if rule in score_by_rule
        ):
            selected.append(sides[row])
            used_items |= items
    return selected[:n]


@pytest.mark.parametrize(
    "by", ["leverage", "fisher_p", "confidence", "conviction", "phi", "antecedent_length"]
)
def test_shortlist_matches_oracle(by, batching):
    for seed in range(16):
        rules, n = make_random_rules(seed), [20, 2, 0, 1000][seed % 5 % 4]
        other_data = make_random_case(seed + 2, 30)[2]  # Gives negative and undefined scores.
        for subject in (rules, rules.evaluate(other_data)):
            assert list_sides(subject.shortlist(n, by)) == find_expected_shortlist(subject, n, by)


@pytest.mark.parametrize("seed", range(6))
def test_shortlist_with_target_column(seed):
    cells = np.random.default_rng(seed).integers(0, 3, (60, 5))
    table = an.Transactions.from_table(pd.DataFrame(cells, columns=list("abcde")).astype(str))
    itemsets = an.mine(table, min_count=2)
    one_column = itemsets.rules(consequent_in="a")
    all_rules = itemsets.rules(0.4)
    for rules in (
        one_column,
        itemsets.rules(consequent_in="a=0"),
        itemsets.rules(consequent_in=["a", "b"]),
        all_rules.filter(consequent_has=["a=0", "b=1"], max_consequent_length=2),
        all_rules,
    ):
        assert list_sides(rules.shortlist()) == find_expected_shortlist(rules, 20, "leverage")
    assert len(one_column.shortlist()) > 3


def test_shortlist_with_target_column_in_antecedent():
    records = pd.DataFrame({"t": ["x", "y", "z"], "u": ["p", "q", "p"]})
    merged = an.Transactions.concat(
        [an.Transactions.from_table(records), an.Transactions.from_baskets([["t=x", "t=y"]])]
    )
    rules = an.mine(merged, min_count=1).rules(consequent_in="t")
    assert list_sides(rules.shortlist()) == find_expected_shortlist(rules, 20, "leverage")


@pytest.mark.parametrize(("count", "expected"), [(54, "a>c"), (55, "ab>c")])
def test_shortlist_accepts_improvement_of_exactly_ten_percent(count, expected):
    baskets = parse_baskets(f"abc*{count} ab*{100 - count} ac*{100 - count} a*{count} b*100")
    rules = an.mine(baskets, min_count=1).rules(consequent_in="c")
    assert next(iter(to_letter_dict(rules.shortlist(by="confidence")))) == expected


def test_skipped_rule_still_dominates_its_specializations():
    """The confidences are 0.5, 0.54 and 0.58."""
    baskets = parse_baskets("abdc*58 abd*42 abc*50 ab*50 ac*42 a*58")
    rules = an.mine(baskets, min_count=1).rules(consequent_in="c").filter(antecedent_has="a")
    rules = rules[[antecedent != ("a", "d") for antecedent in rules["antecedent"]]]
    assert to_letter_dict(rules.shortlist(by="confidence")) == {"a>c": 0.5}


def test_shortlist_rejects_invalid_arguments():
    rules = an.mine(parse_baskets("ab"), min_count=1).rules()
    with expect_error("invalid_value", parameter="n", value=-1):
        rules.shortlist(-1)
    with expect_error("unknown_measure", value="leverge") as caught:
        rules.shortlist(by="leverge")
    caught.match("Did you mean 'leverage'")
