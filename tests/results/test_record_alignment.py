"""Aligning other baskets with a result: records with columns, and labels of another type."""

import numpy as np
import pandas as pd
import pytest
from assertions import expect_error
from naive import list_baskets, to_dict

import apriori_numba as an
from apriori_numba import Transactions
from apriori_numba.data.transactions import to_transactions

IRIS_FRAME = an.datasets.iris()


@pytest.fixture(params=["mined", "loaded"])
def classifier(request, iris, tmp_path):
    rules = an.mine(iris, min_count=5).rules(0.2, consequent_in="species")
    rules.save(tmp_path / "rules.parquet")
    return rules if request.param == "mined" else an.load(tmp_path / "rules.parquet")


@pytest.mark.parametrize("species", [IRIS_FRAME["species"], "never seen"])
@pytest.mark.parametrize("convert", [lambda data: data, list_baskets, Transactions.to_onehot])
def test_recommend_rejects_records_that_all_have_the_target(iris, classifier, species, convert):
    baskets = convert(Transactions.from_table(IRIS_FRAME.assign(species=species), like=iris))
    with expect_error("target_present", column="species") as caught:
        classifier.recommend(baskets)
    predictions = classifier.recommend(to_transactions(baskets).drop(caught.value.value))
    assert (predictions["item"] == "species=" + IRIS_FRAME["species"].astype(str)).sum() > 135


def test_recommend_skips_records_that_have_the_target(iris, classifier):
    frame = IRIS_FRAME[::50].assign(species=["never seen", None, "setosa"])
    predictions = classifier.recommend(Transactions.from_table(frame, like=iris))
    assert predictions[["basket", "item"]].to_numpy().tolist() == [[50, "species=versicolor"]]
    assert len(classifier.recommend(iris[:0])) == len(classifier[:0].recommend(iris)) == 0


@pytest.mark.parametrize("n", [1, 2, 9])
def test_recommend_returns_best_value_of_each_missing_column(n):
    rng = np.random.default_rng(n)
    training, new = (
        pd.DataFrame(rng.choice([*values, None], (40, 4)), columns=list("abcd"))
        for values in ("xyz", "xyw")
    )
    rules = an.mine(Transactions.from_table(training), min_count=2).rules()
    ranked = rules.top(len(rules), "confidence").to_pandas()
    records, expected = Transactions.from_table(new), []
    for key, record in enumerate(list_baskets(records)):
        best = {}
        for antecedent, consequent in zip(ranked["antecedent"], ranked["consequent"], strict=True):
            for item in consequent if set(antecedent) <= set(record) else ():
                if pd.isna(new.loc[key, item[0]]):
                    best.setdefault(item[0], [key, item])
        expected += list(best.values())[:n]
    assert rules.recommend(records, n)[["basket", "item"]].to_numpy().tolist() == expected != []


def test_recommend_accepts_consequent_outside_all_columns():
    records = Transactions.from_table(pd.DataFrame({"size": ["big"]}))
    rules = an.mine([["size=big", "tea"], ["size=small", "tea"]], min_count=1).rules()
    assert rules.recommend(records)["item"].tolist() == ["tea"]


TYPE_CONFLICTS = [
    ([10, 20], ["10", "20"]),
    (["10", "20"], [10, 20]),
    ([10, "POST"], ["10", "POST"]),
    (["-10", "POST"], [-10, "POST"]),
    (["007", "012"], [7, 12]),
    (["007", "0012"], [7, 12]),
    ([10, "20"], ["10", 20]),
]


@pytest.mark.parametrize(("mined", "passed"), TYPE_CONFLICTS)
@pytest.mark.parametrize("convert", [list, Transactions.from_baskets])
def test_labels_of_another_type_are_rejected_until_mapped(mined, passed, convert):
    itemsets = an.mine([mined, mined[:1]], min_count=1)
    rules, baskets = itemsets.rules(), convert([passed, passed[:1]])

    def call_after_mapping(call):
        with expect_error("item_type_conflict"):
            call(baskets)
        return call(to_transactions(baskets).map_items(dict(zip(passed, mined, strict=True))))

    assert call_after_mapping(rules.recommend)["item"].tolist() == mined[1:]
    assert to_dict(call_after_mapping(rules.evaluate)) == to_dict(rules)
    assert to_dict(call_after_mapping(lambda data: itemsets.rules(data=data))) == to_dict(rules)


def test_recommend_accepts_new_products_and_unambiguous_labels():
    rules = an.mine([[10, 20], [7, "7"]], min_count=1).rules()
    assert len(rules.recommend([["30"], [40], ["tea"], ["9" * 25]])) == 0
    assert rules.recommend([[7], [10, "10"]])["item"].tolist() == ["7", 20]


@pytest.mark.parametrize(("first", "second"), TYPE_CONFLICTS)
def test_concat_rejects_conflicting_label_types(first, second):
    parts = [Transactions.from_baskets([basket]) for basket in (first, second)]
    with expect_error("item_type_conflict"):
        Transactions.concat(parts)
    mapped = parts[1].map_items(dict(zip(second, first, strict=True)))
    assert Transactions.concat([parts[0], mapped]).item_counts().tolist() == [2, 2]


def test_concat_accepts_mixed_types_without_conflict():
    parts = [Transactions.from_baskets([basket]) for basket in ([7, "7"], [7, 8], ["7", "9"])]
    combined = Transactions.concat(parts)
    assert combined.items == [7, 8, "7", "9"]
