"""The columns that are exported only when they are named, and the `lacks` conditions."""

import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
from assertions import expect_error
from samples import make_random_rules
from scipy import stats

import apriori_numba as an
from apriori_numba.data.vocabulary import get_vocabulary

EXTRA_COLUMNS = [
    *("antecedent_count", "consequent_count", "antecedent_length", "consequent_length"),
    *("log_fisher_p", "relative_risk"),
]


@pytest.mark.parametrize("seed", range(6))
def test_extra_columns_match_their_definitions(seed):
    rules = make_random_rules(seed)
    count, n = rules["count"], rules.n
    a, b = (np.rint(rules[f"{side}_support"] * n) for side in ("antecedent", "consequent"))
    lengths = ([*map(len, rules[side])] for side in ("antecedent", "consequent"))
    with np.errstate(all="ignore"):
        risk = (count / a) / ((b - count) / (n - a))
    expected = a, b, *lengths, np.log(stats.hypergeom.sf(count - 1, n, a, b)), risk
    for name, values in zip(EXTRA_COLUMNS, expected, strict=True):
        np.testing.assert_allclose(rules[name], values, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("name", EXTRA_COLUMNS)
def test_extra_column_is_accepted_by_every_method(name, iris, tmp_path):
    rules = an.mine(iris, min_count=30).rules()
    values = rules[name]
    best = values.min() if name == "log_fisher_p" else values.max()
    assert rules.top(1, name)[name][0] == best
    assert rules.recommend([rules.top(1, name)["antecedent"][0]], 1, name)["score"][0] == best
    assert len(rules.filter(**{f"min_{name}": best, f"max_{name}": best})) == (values == best).sum()
    for plot in (rules.plot.scatter, rules.plot.matrix, rules.plot.graph):
        plot(n=3, by=name, ax=matplotlib.figure.Figure().subplots())

    assert name not in rules.to_pandas("all")
    assert rules.to_arrow(["all", name]).column_names == [*rules.to_pandas("all"), name]
    rules.save(tmp_path / "rules.csv", name)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "rules.csv")[name], values)
    rules.save(tmp_path / "rules.parquet", name)
    assert an.load(tmp_path / "rules.parquet").to_pandas(name).equals(rules.to_pandas(name))


@pytest.mark.parametrize("by", ["fisher_p", "log_fisher_p"])
def test_p_values_rank_despite_underflow(by):
    baskets = [["a", "z"], ["b", "y"], ["count"]]
    data = an.Transactions.from_baskets(baskets, weights=[2000, 3000, 9000])
    rules = an.mine(data, min_count=1).rules(consequent_in=["y", "z"])
    assert rules["fisher_p"].tolist() == [0, 0]
    for ordered in (rules, rules[::-1]):
        assert ordered.top(2, by)["antecedent"].tolist() == [("b",), ("a",)]
        assert ordered.recommend([["a", "b"]], 2, by)["item"].tolist() == ["y", "z"]


@pytest.mark.parametrize("seed", range(8))
def test_lacks_excludes_rows_with_any_item(seed):
    rules = make_random_rules(seed)
    items = set(get_vocabulary(rules).labels[: seed % 3 + 1].tolist())
    antecedent_mask, consequent_mask = (
        np.array([items.isdisjoint(itemset) for itemset in rules[side]], bool)
        for side in ("antecedent", "consequent")
    )
    expected_masks = {
        "lacks": antecedent_mask & consequent_mask,
        "antecedent_lacks": antecedent_mask,
        "consequent_lacks": consequent_mask,
    }
    for condition, mask in expected_masks.items():
        assert rules.filter(**{condition: items}).to_pandas().equals(rules[mask].to_pandas())


def test_lacks_accepts_column_or_empty_list_and_rejects_unknown_item(iris):
    itemsets = an.mine(iris, min_count=30)
    assert len(itemsets.filter(lacks="species")) == len(an.mine(iris.drop("species"), min_count=30))
    assert len(itemsets.filter(lacks=[])) == len(itemsets)
    with expect_error("unknown_item", value="specie") as caught:
        itemsets.filter(lacks="specie")
    assert "Did you mean 'species'" in str(caught.value)
