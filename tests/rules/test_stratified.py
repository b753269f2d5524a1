"""`adjust_lift`, against pandas and SciPy, and on baskets whose associations are known."""

import pickle

import numpy as np
import pandas as pd
import pytest
import shop
from assertions import expect_error
from scipy import sparse, stats

import apriori_numba as an
from apriori_numba.kernels.poisson import compute_log_poisson_p

COLUMNS = ["expected_count", "adjusted_lift", "adjusted_leverage", "adjusted_p"]


def compute_expected_adjustment(rules, onehot, groupings, *, size, items, is_records=False):
    """Apply the definition to `onehot`, whose rows are repeated by their weights."""
    with np.errstate(divide="ignore"):
        size_classes = np.ceil(4 * np.log2(onehot[items].sum(axis=1))) if size else 0
    keys = pd.DataFrame({"size": size_classes, **dict(enumerate(groupings))}, onehot.index)
    sides = [
        (list(x), list(y)) for x, y in zip(rules["antecedent"], rules["consequent"], strict=True)
    ]
    masks = [[onehot[side].all(axis=1).to_numpy() for side in rule] for rule in sides]
    expected = np.zeros(len(rules))
    for rows in keys.astype(str).fillna("missing").groupby(list(keys)).indices.values():
        pi = onehot.iloc[rows].mean()
        d, pi = (pi[items] * (1 - pi[items])).sum(), pi.to_dict()
        for index, ((xs, ys), (a, b)) in enumerate(zip(sides, masks, strict=True)):
            term = a[rows].sum() * b[rows].mean()
            for y in ys if size and d and not is_records else ():
                term *= max(0, 1 - (1 - pi[y]) * sum(1 - pi[x] for x in xs) / d)
            expected[index] += term
    counts = pd.Series([(a & b).sum() for a, b in masks])
    p_values = stats.poisson.sf(counts - 1, expected)
    columns = expected, counts / expected, (counts - expected) / len(onehot), p_values
    return pd.DataFrame({"count": counts, **dict(zip(COLUMNS, columns, strict=True))})


def assert_adjustment(rules, expected):
    pd.testing.assert_frame_equal(rules.to_pandas()[list(expected)], expected, check_dtype=False)


@pytest.mark.parametrize(("seed", "size"), [(0, True), (1, True), (2, True), (3, True), (4, False)])
def test_adjust_lift_matches_pandas_with_weights_and_hierarchy(seed, size, configure):
    if seed % 2:
        configure(batch_size=2, cache_bytes=1, min_task_ns=20)
    random = np.random.default_rng(seed)
    frame = shop.make_sales(seed, 350, 120)
    items, (onehot, _, countries) = list("abcdefghi"), shop.make_pivot_tables(frame)
    days = pd.Series(random.integers(2, size=len(onehot)), onehot.index)
    # All baskets of one country have the weight 0, so its strata are empty.
    weights = random.integers(4, size=len(onehot)) * (countries != "DE").to_numpy()
    data = an.Transactions.from_onehot(onehot, weights=weights)
    if seed % 3:
        data = data.with_parents(shop.LEVELS)
        onehot = shop.make_pivot_tables(shop.add_groups(frame))[0]
    rules = an.mine(data, min_count=2, max_length=4).rules()
    rules = rules[random.permutation(len(rules))[:25]]
    assert (rules["antecedent_length"] > 1).any()
    assert (rules["consequent_length"] > 1).any()

    rows = np.repeat(np.arange(len(onehot)), weights)
    for by in (None, countries[::-1], [countries, days]):
        groupings = [] if by is None else by if isinstance(by, list) else [countries]
        repeated = [each.iloc[rows].to_numpy() for each in groupings]
        table = onehot.iloc[rows].reset_index(drop=True)
        expected = compute_expected_adjustment(rules, table, repeated, size=size, items=items)
        assert_adjustment(rules.adjust_lift(data, by, size=size), expected)


def test_adjust_lift_of_records_has_no_size_factor():
    cells = np.random.default_rng(0).choice(["x", "y", None], (200, 4), p=[0.5, 0.4, 0.1])
    data = an.Transactions.from_table(pd.DataFrame(cells, columns=list("abcd")))
    rules = an.mine(data, min_count=20).rules()[::5]
    expected = compute_expected_adjustment(
        rules, data.to_onehot(), [], size=True, items=data.items, is_records=True
    )
    assert_adjustment(rules.adjust_lift(data), expected)


@pytest.mark.bounds_checked
def test_adjust_lift_recounts_other_baskets_and_includes_unknown_items():
    frame = shop.make_sales(1)
    data, (onehot, _, countries) = shop.make_transactions(frame), shop.make_pivot_tables(frame)
    mined = shop.make_transactions(shop.make_sales(2)).drop(list("efg"))
    rules = an.mine(mined, min_count=9).rules()[::3].valued(mined)
    expected = compute_expected_adjustment(
        rules, onehot, [countries], size=True, items=list(onehot)
    )
    for subject in (rules, rules.evaluate(data), pickle.loads(pickle.dumps(rules))):
        assert_adjustment(adjusted := subject.adjust_lift(data, "land"), expected)
        assert (adjusted.n, "value" in adjusted.to_pandas()) == (len(data), False)


def test_adjust_lift_keeps_values_of_the_same_baskets(tmp_path):
    data = shop.make_transactions(shop.make_sales(1))
    rules = an.mine(data, min_count=9).rules()[:2].valued(data)
    rules.save(tmp_path / "rules.parquet")
    actual = an.load(tmp_path / "rules.parquet").adjust_lift(data).to_pandas()
    pd.testing.assert_frame_equal(actual, rules.adjust_lift(data).to_pandas())
    assert list(actual)[-6:] == ["value", "extra_value", *COLUMNS]


def test_adjust_lift_counts_the_groups_of_rolled_up_baskets():
    data = shop.make_transactions(shop.make_sales(3)).with_parents(shop.LEVELS)
    rolled_up = data.drop([*"abcdefghi", "floor"])
    flat = an.Transactions.from_onehot(rolled_up.to_onehot())
    actual, expected = (an.mine(x, min_count=3).rules().adjust_lift(x) for x in (rolled_up, flat))
    pd.testing.assert_frame_equal(actual.to_pandas(), expected.to_pandas())


def test_adjust_lift_accepts_no_rules_and_no_baskets():
    data = shop.make_transactions(shop.make_sales(0))
    rules = an.mine(data, min_count=9).rules()
    assert list(rules[:0].adjust_lift(data, "land").to_pandas())[-4:] == COLUMNS
    with pytest.warns(an.DataWarning, match="The data lacks"):
        adjusted = rules.adjust_lift(data[:0], "land")
    assert np.isnan(adjusted["adjusted_lift"]).all()
    assert len(adjusted.significant()) == 0


@pytest.mark.bounds_checked
def test_poisson_tail_matches_scipy():
    small = np.meshgrid(np.arange(40.0), [0, 1e-5, 0.3, 1, 7, 20.5, 39, 500])
    means = np.repeat([1e4, 1e6], 5)
    large = np.round(means + np.tile([-6, -1, 0, 1, 4], 2) * np.sqrt(means)), means
    for counts, means in ((each.ravel() for each in small), large):
        expected = stats.poisson.logsf(counts - 1, means)
        assert compute_log_poisson_p(counts, means) == pytest.approx(expected, rel=1e-8, abs=1e-13)


def test_adjusted_p_is_ranked_and_tested_by_its_logarithm(tmp_path):
    data = an.Transactions.from_baskets(
        [["a", "b"], ["c", "d"], ["e", "f"], ["a", "e"]], weights=[20_000, 30_000, 25_000, 3]
    )
    rules = an.mine(data, min_count=1).rules(consequent_in=list("bdef")).adjust_lift(data)
    rules.save(tmp_path / "rules.parquet")
    for subject in (rules, an.load(tmp_path / "rules.parquet")):
        best = subject.top(len(subject), "adjusted_p")
        assert best["adjusted_p"][:2].tolist() == [0, 0]
        assert best["count"].tolist() == [20_000, 25_000, 25_000, 30_000, 3]
        assert sorted(subject.significant()["count"]) == sorted(best["count"][:4])


def test_adjust_lift_rejects_invalid_arguments():
    data = shop.make_transactions(shop.make_sales(0))
    rules = an.mine(data, min_count=9).rules()
    for by, code in (
        ("month", "unknown_attribute"),
        (["land", pd.Series(np.nan, data.keys)], "no_groups"),
        (pd.Series("north", data.keys + 1000), "missing_labels"),
        (np.arange(3), "invalid_value"),
        ({"land"}, "invalid_value"),
    ):
        with expect_error(code, parameter="by"):
            rules.adjust_lift(data, by)
    with expect_error("invalid_value", parameter="size"):
        rules.adjust_lift(data, size="no")
    with expect_error("not_adjusted", value="adjusted_lift"):
        rules.adjust_lift(data).evaluate(data).top(3, "adjusted_lift")


def draw_independent_baskets(sizes, popularities, random):
    """Draw `sizes[row]` distinct items for each row, in proportion to their `popularities`."""
    blocks = []
    for chunk in np.array_split(sizes, len(sizes) // 1000 + 1):
        keys = random.standard_exponential((len(chunk), len(popularities)), np.float32)
        keys /= popularities
        limits = np.sort(keys)[np.arange(len(chunk)), chunk - 1] * (chunk > 0)
        blocks.append(sparse.csr_array(keys <= limits[:, None]))
    return sparse.vstack(blocks, "csr")


def assert_only_planted_pair_is_strong(sizes, popularities):
    random = np.random.default_rng(0)
    matrix = draw_independent_baskets(sizes, np.sort(popularities)[::-1], random)
    data = an.Transactions.from_onehot(matrix)
    # A rarer pair that expects 10 or more has a probability of 0.0005.
    pairs = an.mine(data, min_count=2, max_length=2, cache=False).rules()
    pairs = pairs[:: len(pairs) // 200_000 + 1].adjust_lift(data)
    assert 0.95 <= np.median(pairs.filter(min_expected_count=10)["adjusted_lift"]) <= 1.05
    assert len(pairs.significant()) == 0
    assert "strong" not in an.best_rules(data).shortlist(1000)["evidence"]

    rows = random.choice(len(sizes), len(sizes) // 30, replace=False)
    planted = sparse.csr_array(
        ([True] * 2 * len(rows), (rows.repeat(2), [20, 30] * len(rows))), matrix.shape
    )
    shortlist = an.best_rules(an.Transactions.from_onehot(matrix + planted)).shortlist(1000)
    strong = shortlist[shortlist["evidence"] == "strong"]
    assert [{*x, *y} for x, y in zip(strong["antecedent"], strong["consequent"], strict=True)] == [
        {20, 30}
    ]


def test_only_planted_pair_is_strong_among_independent_items():
    sizes = np.random.default_rng(1).geometric(1 / 6, 6000).clip(max=60)
    assert_only_planted_pair_is_strong(sizes, 1 / np.arange(5, 125))


@pytest.mark.filterwarnings("ignore:Some items differ only in letter case")
@pytest.mark.parametrize(
    ("file_name", "options"),
    [
        ("groceries.csv", {}),
        ("BreadBasket_DMS.csv", {"by": "Transaction", "item": "Item"}),
        ("online_retail.csv.gz", {"by": "InvoiceNo", "item": "StockCode"}),
    ],
)
def test_only_planted_pair_is_strong_in_the_shape_of_public_data(
    data_directory, file_name, options
):
    data = an.read(data_directory / file_name, **options)
    assert_only_planted_pair_is_strong(data.sizes.to_numpy(), data.item_counts().to_numpy())


def test_seasonal_association_disappears_with_by():
    random = np.random.default_rng(0)
    is_winter = pd.Series(random.random(8000) < 0.25)
    probabilities = np.full((len(is_winter), 40), 0.1)
    probabilities[:, :2] = np.where(is_winter, 0.5, 0.02)[:, None]
    data = an.Transactions.from_onehot(random.random(probabilities.shape) < probabilities)
    rules = an.mine(data, min_count=1, containing=[0, 1], max_length=2).rules()
    assert rules.shortlist()["evidence"].tolist() == ["strong"]
    assert len(rules.adjust_lift(data).significant()) == 2
    adjusted = rules.adjust_lift(data, by=is_winter)
    assert adjusted["adjusted_lift"] == pytest.approx(1, abs=0.07)
    assert len(adjusted.significant()) == 0
    for shortlist in (adjusted.shortlist(), rules.shortlist().adjust_lift(data, by=is_winter)):
        assert shortlist["evidence"].tolist() == ["size-dependent"]
