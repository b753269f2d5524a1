"""`assign`, `valued` and `compare`, against pandas and SciPy."""

import pickle

import numpy as np
import pandas as pd
import pytest
import shop
from assertions import expect_error
from scipy import stats

import apriori_numba as an
from apriori_numba.kernels.fisher import compute_two_sided_p


def make_selected_case(seed):
    frame = shop.make_sales(seed)
    data = shop.make_transactions(frame)
    return data[data.sizes < 5], frame[frame["order"].isin(data.keys[data.sizes < 5])]


def make_concatenated_case(seed):
    frames = (
        shop.make_sales(seed, 700, 600),
        shop.make_sales(seed + 1, first=1000).query("code != 'a'"),
    )
    return an.Transactions.concat(map(shop.make_transactions, frames)), pd.concat(frames)


def make_dropped_case(seed):
    frame = shop.make_sales(seed)
    return shop.make_transactions(frame).drop(["a", "d"]), frame.replace(
        {"code": {"a": None, "d": None}}
    )


def make_mapped_case(seed):
    frame, mapping = shop.make_sales(seed), {"a": "b", "c": "new"}
    return shop.make_transactions(frame).map_items(mapping), frame.replace({"code": mapping})


def make_grouped_case(seed):
    frame = shop.make_sales(seed)
    return shop.make_transactions(frame).with_parents(shop.LEVELS), shop.add_groups(frame)


CASES = [
    make_selected_case,
    make_concatenated_case,
    make_dropped_case,
    make_mapped_case,
    make_grouped_case,
]


@pytest.mark.parametrize("make_case", CASES)
def test_valued_matches_pandas(make_case, configure):
    configure(cache_bytes=1, min_task_ns=20)
    for seed in range(3):
        data, frame = make_case(seed)
        onehot, values, _ = shop.make_pivot_tables(frame)
        itemsets = an.mine(data, min_count=4, max_length=3)
        expected = [
            values.loc[onehot[list(items)].all(axis=1), list(items)].sum().sum()
            for items in itemsets["itemset"]
        ]
        assert itemsets.valued(data)["value"] == pytest.approx(expected)

        rules = an.mine(data[::2], min_count=3, max_length=3).rules()[::7].valued(data)
        assert len(rules) > 3
        for rule in rules.to_pandas().itertuples():
            antecedent, consequent = list(rule.antecedent), list(rule.consequent)
            a, b = onehot[antecedent].all(axis=1), onehot[consequent].all(axis=1)
            lift = (a & b).mean() / (a.mean() * b.mean())
            assert rule.value == pytest.approx(
                values.loc[a & b, antecedent + consequent].sum().sum()
            )
            extra = values.loc[a & b, consequent].sum().sum() * (1 - 1 / lift)
            assert rule.extra_value == pytest.approx(extra, abs=1e-9)


def compute_expected_comparison(rules, onehot, groups):
    rows = []
    for index, rule in enumerate(rules.to_pandas().itertuples()):
        a, b = (onehot[list(side)].all(axis=1) for side in (rule.antecedent, rule.consequent))
        for group in sorted(groups.dropna().unique()):
            in_group = (groups == group).to_numpy(bool, na_value=False)
            in_rest = groups.notna().to_numpy() & ~in_group
            group_table, rest_table = (
                np.array([[(rows & x & y).sum() for y in (b, ~b)] for x in (a, ~a)])
                for rows in (in_group, in_rest)
            )
            support_table = [[t[0, 0], t.sum() - t[0, 0]] for t in (group_table, rest_table)]
            cells = np.array([group_table, rest_table]) + 0.5
            log_odds_ratios = np.log(cells).reshape(2, 4) @ [1, -1, -1, 1]
            z = np.diff(log_odds_ratios)[0] / np.sqrt((1 / cells).sum())
            contrast_table = [[(x & a & y).sum() for y in (b, ~b)] for x in (in_group, in_rest)]
            is_testable = all(map(sum, contrast_table))
            rows.append(
                {
                    "rule": index,
                    "antecedent": rule.antecedent,
                    "consequent": rule.consequent,
                    "group": group,
                    "count": group_table[0][0],
                    "support": (a & b)[in_group].mean(),
                    "confidence": b[in_group & a].mean(),
                    "lift": b[in_group & a].mean() / (b[in_group].mean() or np.nan),
                    "fisher_p": stats.fisher_exact(group_table, "greater").pvalue,
                    "rest_confidence": b[in_rest & a].mean(),
                    "p_value": stats.fisher_exact(contrast_table).pvalue if is_testable else np.nan,
                    "rest_support": (a & b)[in_rest].mean(),
                    "support_p": stats.fisher_exact(support_table).pvalue,
                    "rest_lift": b[in_rest & a].mean() / (b[in_rest].mean() or np.nan),
                    "association_p": 2 * stats.norm.sf(abs(z)),
                }
            )
    table = pd.DataFrame(rows)
    for p, q in (
        ("p_value", "q_value"),
        ("support_p", "support_q"),
        ("association_p", "association_q"),
    ):
        p_values = table[p].dropna()
        q_values = pd.Series(stats.false_discovery_control(p_values), p_values.index)
        table.insert(table.columns.get_loc(p) + 1, q, q_values)
    return table


@pytest.mark.parametrize("make_case", CASES)
def test_compare_matches_scipy(make_case, configure):
    configure(cache_bytes=1, min_task_ns=20)
    data, frame = make_case(0)
    onehot, _, countries = shop.make_pivot_tables(frame)
    rules = an.mine(data, min_count=2, max_length=4).rules()
    rules = rules[:: len(rules) // 12]
    expected = compute_expected_comparison(rules, onehot, countries)
    pd.testing.assert_frame_equal(rules.compare(data, "land"), expected, check_dtype=False)
    pd.testing.assert_frame_equal(rules.compare(data, countries[::-1]), expected, check_dtype=False)


def test_compare_counts_weights_as_repeated_baskets():
    onehot, _, countries = shop.make_pivot_tables(shop.make_sales(5))
    weights = np.random.default_rng(0).integers(4, size=len(onehot))
    data = an.Transactions.from_onehot(onehot, weights=weights)
    rules = an.mine(data, min_count=20).rules()[::9]
    repeated = (table.iloc[np.repeat(range(len(onehot)), weights)] for table in (onehot, countries))
    expected = compute_expected_comparison(
        rules, *(table.reset_index(drop=True) for table in repeated)
    )
    pd.testing.assert_frame_equal(rules.compare(data, countries), expected, check_dtype=False)


def test_itemsets_compare_matches_scipy_with_weights_and_hierarchy():
    frame = shop.make_sales(2)
    onehot, _, countries = shop.make_pivot_tables(frame)
    weights = np.random.default_rng(0).integers(4, size=len(onehot))
    data = an.Transactions.from_onehot(onehot, weights=weights).with_parents(shop.LEVELS)
    onehot, itemsets = shop.make_pivot_tables(shop.add_groups(frame))[0], an.mine(data, min_count=9)
    itemsets, rows = itemsets[:: len(itemsets) // 15], []
    for row, items in enumerate(itemsets["itemset"]):
        is_present = onehot[list(items)].all(axis=1)
        for group in sorted(countries.dropna().unique()):
            masks = countries == group, countries.notna() & (countries != group)
            table = [[weights[x & y].sum() for y in (is_present, ~is_present)] for x in masks]
            supports = (counts[0] / sum(counts) for counts in table)
            rows.append((row, items, group, table[0][0], *supports, stats.fisher_exact(table)[1]))
    names = ["row", "itemset", "group", "count", "support", "rest_support", "support_p"]
    expected = pd.DataFrame(rows, columns=names)
    expected["support_q"] = stats.false_discovery_control(expected["support_p"])
    pd.testing.assert_frame_equal(itemsets.compare(data, countries), expected, check_dtype=False)


@pytest.mark.parametrize(
    ("later_weights", "expected"),
    [([40, 360, 160, 1440], (True, False)), ([400, 0, 0, 1600], (False, True))],
)
def test_compare_separates_support_from_association(later_weights, expected):
    weights = [400, 600, 400, 600, *later_weights]
    data = an.Transactions.from_baskets([["a", "b"], ["a"], ["b"], []] * 2, weights=weights)
    table = an.mine(data, min_count=1).rules().compare(data, pd.Series([1] * 4 + [2] * 4))
    assert (table["q_value"] < 0.01).all()
    assert tuple(table[["support_q", "association_q"]].max() < 0.01) == expected


def test_compare_tests_a_pair_that_is_new_in_one_period():
    data = an.Transactions.from_baskets([["c"], ["a", "b"], ["c"]], weights=[500, 40, 460])
    table = an.mine(data, min_count=1).rules().compare(data, pd.Series([1, 2, 2]))
    assert table["p_value"].isna().all()
    assert (table["support_q"] < 1e-9).all()


def test_compare_has_no_tests_without_other_groups():
    data = shop.make_transactions(shop.make_sales(0))
    table = an.mine(data, min_count=9).rules().compare(data, pd.Series("all", data.keys))
    assert table.loc[:, "rest_confidence":].isna().all(axis=None)


def test_two_sided_p_matches_scipy_on_small_and_large_tables():
    tables = [*np.ndindex(6, 6, 6, 6), *np.random.default_rng(0).integers(2000, 2200, size=(40, 4))]
    w, x, y, z = np.array(tables[1:], float).T
    expected = [stats.fisher_exact(np.reshape(table, (2, 2))).pvalue for table in tables[1:]]
    assert compute_two_sided_p(w, w + x, w + y, w + x + y + z) == pytest.approx(expected, rel=1e-9)


def test_compare_accepts_no_rules_and_rejects_no_groups():
    data = shop.make_transactions(shop.make_sales(0))
    rules = an.mine(data, min_count=9).rules()
    assert rules[:0].compare(data, "land").shape == (0, 18)
    assert an.mine(data, min_count=999).compare(data, "land").shape == (0, 8)
    with expect_error("no_groups", parameter="by"):
        rules.compare(data, pd.Series(np.nan, data.keys))
    assert len(rules[:0].valued(data)["extra_value"]) == 0


def test_errors_identify_missing_values_and_attributes():
    data = shop.make_transactions(shop.make_sales(0), value=None)
    rules = an.mine(data, min_count=9).rules()
    with expect_error("no_values", parameter="value"):
        rules.valued(data)
    with expect_error("unknown_attribute", parameter="by", value="Land") as caught:
        rules.compare(data, "Land")
    assert "Did you mean 'land'" in str(caught.value)
    with expect_error("not_valued", value="extra_value") as caught:
        rules.top(3, "extra_value")
    assert "result.valued(baskets)" in caught.value.suggestions.values()
    with pytest.warns(an.DataWarning, match="Batches with no values"):
        combined = an.Transactions.concat([data, shop.make_transactions(shop.make_sales(0))])
    assert rules.valued(combined)["value"] == pytest.approx(
        rules.valued(shop.make_transactions(shop.make_sales(0)))["value"]
    )


@pytest.mark.parametrize("is_rules", [False, True])
def test_assigned_columns_follow_the_rows(is_rules, iris, tmp_path):
    result = an.mine(iris, min_count=30)
    result = result.rules() if is_rules else result
    custom = np.random.default_rng(0).permutation(len(result))
    result = result.assign(custom=custom, **{"net margin": pd.Series(custom / 2)[::-1]})
    frame, custom[:] = result.to_pandas(), 0
    assert (frame["net margin"] == frame["custom"] / 2).all()
    best = frame[frame["custom"] >= 5].nlargest(7, "custom").reset_index(drop=True)
    selected = result.filter(min_custom=5).top(7, "net margin")
    selected.save(tmp_path / "a.parquet")
    for copy in (selected, an.load(tmp_path / "a.parquet"), pickle.loads(pickle.dumps(selected))):
        pd.testing.assert_frame_equal(copy.to_pandas(), best)
    selected.save(tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")["net margin"].tolist() == best["net margin"].tolist()
    assert "net margin" in repr(selected)


def test_evaluate_keeps_assigned_columns_and_drops_values():
    data = shop.make_transactions(shop.make_sales(0))
    rules = an.mine(data, min_count=9).rules().valued(data).assign(custom=1)
    assert list(rules.evaluate(data).to_pandas())[-2:] == ["lift", "custom"]
    assert rules.assign(custom=2).recommend([["a"]], by="custom")["score"].unique().tolist() == [2]


@pytest.mark.parametrize(
    ("columns", "code", "attributes"),
    [
        *(
            ({name: 1}, "reserved_name", {"column": name})
            for name in ("lift", "antecedent", "fisher_p", "all")
        ),
        ({"=1+1": 1}, "invalid_name", {"column": "=1+1"}),
        ({"custom": [1, 2, 3]}, "length_mismatch", {"column": "custom"}),
        ({"custom": [[1], [2]]}, "non_numeric_value", {"row": 0}),
        ({"custom": [1, "x"]}, "non_numeric_value", {"row": 1, "value": "x"}),
    ],
)
def test_assign_rejects_invalid_column(columns, code, attributes):
    with expect_error(code, **attributes):
        an.mine([["a", "b"]], min_count=1).rules().assign(**columns)
