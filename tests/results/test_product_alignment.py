"""Rules with product names or groups, applied to the baskets of a later period."""

import numpy as np
import pandas as pd
import pytest
import shop
from assertions import expect_error

import apriori_numba as an
from apriori_numba.data.vocabulary import get_vocabulary

CALLS = {
    "evaluate": lambda rules, data: rules.evaluate(data)["count"].tolist(),
    "matches": lambda rules, data: rules.matches(data).toarray().tolist(),
    "valued": lambda rules, data: rules.valued(data)["extra_value"].round(9).tolist(),
    "compare": lambda rules, data: rules.compare(data, "land")["count"].tolist(),
    "recommend": lambda rules, data: rules.recommend(data)["score"].tolist(),
}
parametrize_calls = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
TRAINING_SALES, LATER_SALES = shop.make_sales(0), shop.make_sales(1)


def mine_rules(data):
    return an.mine(data, min_count=6, max_length=3).rules()


@parametrize_calls
@pytest.mark.parametrize("first", [None, "text"])
@pytest.mark.parametrize("later", [None, "text"])
def test_products_match_by_code(call, first, later, tmp_path):
    mine_rules(shop.make_transactions(TRAINING_SALES, name=first)).save(tmp_path / "rules.parquet")
    rules = an.load(tmp_path / "rules.parquet")
    same_names = LATER_SALES.assign(text=LATER_SALES["text"].str.replace("of 1", "of 0"))
    expected = call(rules, shop.make_transactions(same_names, name=first))
    assert call(rules, shop.make_transactions(LATER_SALES, name=later)) == expected
    assert np.any(expected)


def test_counts_by_name_equal_counts_by_code():
    rules, onehot = (
        mine_rules(shop.make_transactions(TRAINING_SALES, name="text")),
        shop.make_pivot_tables(LATER_SALES)[0],
    )
    code_by_label = {
        label: label[-2] if "(" in label else label[0].lower()
        for label in get_vocabulary(rules).labels
    }
    for rule in (
        rules.evaluate(shop.make_transactions(LATER_SALES, name="text")).to_pandas().itertuples()
    ):
        items = [code_by_label[label] for label in rule.antecedent + rule.consequent]
        assert rule.count == onehot[items].all(axis=1).sum()


def test_recommend_accepts_and_returns_names_and_codes():
    rules = mine_rules(shop.make_transactions(TRAINING_SALES, name="text"))
    recommendations = rules.recommend([["a", "B of 0", "never sold"]], n=1)
    assert list(recommendations) == ["basket", "item", "code", "score", "antecedent"]
    assert recommendations["item"][0] == f"{recommendations['code'][0].upper()} of 0"
    assert recommendations.equals(rules.recommend([["A of 0", "b"]], n=1))
    for ambiguous_name in ("mug", "a  OF 0"):
        with expect_error("similar_name", value=ambiguous_name):
            rules.recommend([[ambiguous_name]])


def test_codes_match_across_types():
    numbers = {letter: number for number, letter in enumerate("abcdefghi")}
    first = TRAINING_SALES.assign(code=TRAINING_SALES["code"].map(numbers))
    rules = mine_rules(shop.make_transactions(first, name="text"))
    as_text = first.assign(code=first["code"].map("{:03.0f}".format, na_action="ignore"))
    assert (
        rules.evaluate(shop.make_transactions(as_text, name="text"))["count"] == rules["count"]
    ).all()


@parametrize_calls
def test_baskets_with_changed_descriptions_are_rejected(call):
    texts = TRAINING_SALES["text"].replace({"A of 0": "A, new", "mug": None})
    with expect_error("unknown_product", value="A, new"):
        call(
            mine_rules(shop.make_transactions(TRAINING_SALES, name="text")),
            shop.make_transactions(TRAINING_SALES.assign(code=texts)),
        )


@parametrize_calls
def test_groups_are_added_where_they_are_known(call, tmp_path):
    mine_rules(shop.make_transactions(TRAINING_SALES, name="text").with_parents(shop.LEVELS)).save(
        tmp_path / "a.parquet"
    )
    rules, later = an.load(tmp_path / "a.parquet"), shop.make_transactions(LATER_SALES, name="text")
    assert call(rules, later) == call(rules, later.with_parents(shop.LEVELS))

    with expect_error("unknown_group", value="new"):
        call(rules, shop.make_transactions(LATER_SALES.replace({"code": {"i": "new"}})))
    with expect_error("changed_group"):
        call(rules, later.with_parents(shop.LEVELS.replace("x", "X")))


@parametrize_calls
def test_item_that_moved_between_existing_groups_is_rejected(call):
    rules = mine_rules(shop.make_transactions(TRAINING_SALES).with_parents(shop.LEVELS))
    levels = shop.LEVELS.copy()
    levels.loc[levels["code"] == "a", "aisle"] = "y"
    with expect_error("changed_group", value="a"):
        call(rules, shop.make_transactions(LATER_SALES).with_parents(levels))


@parametrize_calls
def test_saved_rules_on_groups_assign_items_that_they_do_not_name(call, tmp_path):
    data = shop.make_transactions(TRAINING_SALES, name="text").with_parents(shop.LEVELS)
    rules = an.mine(data, min_count=6).rules(antecedent_in="aisle", consequent_in="aisle")
    rules.save(path := tmp_path / "rules.parquet")
    assert b"of 0" not in path.read_bytes()
    later = shop.make_transactions(LATER_SALES, name="text")
    assert call(an.load(path), later) == call(rules, later)
    with expect_error("unknown_group", value="new"):
        call(an.load(path), shop.make_transactions(LATER_SALES.replace({"code": {"i": "new"}})))


def test_categories_match_by_label_regardless_of_their_products():
    def make_categories(codes):
        frame = pd.DataFrame({"order": 1, "code": codes, "text": codes})
        data = an.Transactions.from_long(frame, by="order", item="code", name="text")
        return data.map_items(lambda code: code[0])

    rules = an.mine(make_categories(["x1", "y1"]), min_count=1).rules()
    assert rules.evaluate(make_categories(["x2", "y1", "y2"]))["count"].tolist() == [1, 1]
