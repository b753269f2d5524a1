"""The mlxtend layer, against mlxtend itself."""

import inspect

import naive
import numpy as np
import pandas as pd
import pytest
import sklearn
from assertions import expect_error
from mlxtend import frequent_patterns as reference
from mlxtend.preprocessing import TransactionEncoder

from apriori_numba import TooManyResults, checks
from apriori_numba import mlxtend as compat

pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning:mlxtend", "ignore::DeprecationWarning"
)
MINERS = ["apriori", "fpgrowth", "fpmax", "hmine"]


def make_onehot(seed):
    """The row count is a power of two, so that mlxtend's own rounding is exact."""
    baskets = [[f"i{item}" for item in b] for b in naive.make_random_baskets(2 * seed + 1, 64)]
    return compat.TransactionEncoder().set_output(transform="pandas").fit_transform(baskets)


def sort_frame(frame):
    sides = [name for name in frame if name in ("itemsets", "antecedents", "consequents")]
    key = frame[sides].map(lambda side: str(sorted(map(str, side))))
    return frame.loc[key.sort_values(sides).index].reset_index(drop=True)


@pytest.mark.parametrize("name", [*MINERS, "association_rules"])
def test_signatures_match_mlxtend(name):
    actual, expected = (
        inspect.signature(getattr(module, name)).parameters for module in (compat, reference)
    )
    assert [(p.name, p.default) for p in actual.values()] == [
        (p.name, p.default) for p in expected.values()
    ]


@pytest.mark.parametrize("name", MINERS)
@pytest.mark.parametrize("options", [{}, {"use_colnames": True}, {"max_len": 2}])
def test_itemsets_match_mlxtend(name, options):
    if name == "fpmax" and "max_len" in options:  # mlxtend then lists sets that are not maximal.
        expected = {s for s in reference.fpmax(make_onehot(0), 0.125)["itemsets"] if len(s) <= 2}
        assert set(compat.fpmax(make_onehot(0), 0.125, **options)["itemsets"]) == expected
        return
    for seed in range(5):
        actual, expected = (
            getattr(module, name)(make_onehot(seed), 0.125, **options)
            for module in (compat, reference)
        )
        pd.testing.assert_frame_equal(
            sort_frame(actual), sort_frame(expected.astype({"support": float}))
        )
        if name == "apriori":
            pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize(
    "metric", inspect.signature(reference.association_rules).parameters["return_metrics"].default
)
def test_rules_match_mlxtend_for_each_metric(metric):
    for seed in range(3):
        itemsets = reference.fpgrowth(make_onehot(seed), 0.125, use_colnames=seed % 2, max_len=4)
        itemsets = itemsets[itemsets["support"] > 0.15].sample(frac=1, random_state=0)
        options = {
            "metric": metric,
            "min_threshold": {"lift": 1.0001, "leverage": 0.0001}.get(metric, 0.5001),
        }
        actual, expected = (
            module.association_rules(itemsets, **options) for module in (compat, reference)
        )
        pd.testing.assert_frame_equal(sort_frame(actual), sort_frame(expected))


@pytest.mark.parametrize("max_len", [2.0, np.float32(2), 1.5, np.inf, 0, -1, True, np.int8(2)])
def test_max_len_accepts_any_number(max_len):
    expected = reference.apriori(make_onehot(0), 0.125, max_len=max_len)
    for miner in (compat.apriori, compat.fpgrowth, compat.hmine):
        pd.testing.assert_frame_equal(miner(make_onehot(0), 0.125, max_len=max_len), expected)


@pytest.mark.parametrize(
    "metric", inspect.signature(reference.association_rules).parameters["return_metrics"].default
)
@pytest.mark.parametrize("change", ["repeated", "not monotone", "zero"])
def test_inconsistent_supports_match_mlxtend(metric, change):
    itemsets = reference.apriori(pd.DataFrame(np.ones((1, 4), bool)))
    supports = np.random.default_rng(0).integers(1, 65, (2, len(itemsets))) / 64
    itemsets["support"] = supports[0] if change == "not monotone" else np.sort(supports[0])[::-1]
    if change == "repeated":
        itemsets = pd.concat([itemsets, itemsets.assign(support=supports[1])[::2]])
    if change == "zero":
        itemsets.loc[len(itemsets) - 1, "support"] = 0
    for threshold in (0, 0.3001, 0.9001):
        options = {"metric": metric, "min_threshold": threshold - 1e-6}
        actual, expected = (
            module.association_rules(itemsets, **options) for module in (compat, reference)
        )
        pd.testing.assert_frame_equal(sort_frame(actual), sort_frame(expected))


@pytest.mark.parametrize("metric", ["support", "confidence", "representativity"])
def test_missing_subset_raises_at_any_threshold(metric):
    itemsets = reference.apriori(pd.DataFrame(np.ones((1, 3), bool))).drop(index=0)
    for module in (compat, reference):
        with pytest.raises(KeyError, match=r"\{(np.int64\()?0\)?\}.*support_only=True"):
            module.association_rules(itemsets, metric=metric, min_threshold=2)
    assert len(compat.association_rules(itemsets, metric=metric, support_only=True)) == 12


def test_numpy_items_are_converted_to_python_scalars():
    itemsets = reference.apriori(make_onehot(0), 0.125)
    for module in (compat, reference):
        sides = module.association_rules(itemsets)["antecedents"]
        assert {type(item) for side in sides for item in side} == {int}


def test_error_suggestions_resolve_the_errors(monkeypatch):
    cells = pd.DataFrame(np.repeat([[1] * 5, [0] * 5], 2, axis=0) > 0)
    itemsets = compat.apriori(cells, 0.125)
    for df in (cells.astype(kind).where(cells) for kind in (bool, float, "boolean")):
        assert compat.apriori(df.fillna(False), 0.125).equals(itemsets)
    assert len(compat.association_rules(itemsets, metric="lift", min_threshold=1.2))

    monkeypatch.setattr(checks, "MAX_RESULTS", 15)
    with expect_error("too_many_results", TooManyResults, limit=15) as caught:
        compat.apriori(cells, 0.01)
    assert list(caught.value.suggestions.values()) == [{"min_support": ...}, {"max_len": ...}]
    assert len(compat.apriori(cells, 0.01, max_len=1))
    with expect_error("too_many_results", TooManyResults, limit=15) as caught:
        compat.association_rules(itemsets, min_threshold=0)
    assert {"min_threshold": ...} in caught.value.suggestions.values()
    assert len(compat.association_rules(itemsets, metric="lift", min_threshold=9)) == 0


def test_support_only_accepts_missing_subsets():
    itemsets = compat.fpmax(make_onehot(1), 0.25)
    with pytest.raises(KeyError, match="support_only"):
        compat.association_rules(itemsets)
    options = {"support_only": True, "min_threshold": 0.2, "return_metrics": ["lift", "support"]}
    actual, expected = (
        module.association_rules(itemsets, **options) for module in (compat, reference)
    )
    pd.testing.assert_frame_equal(sort_frame(actual), sort_frame(expected))


def test_thresholds_are_inclusive_where_mlxtend_rounds():
    encode = compat.TransactionEncoder().set_output(transform="pandas").fit_transform
    assert len(compat.fpgrowth(encode(naive.parse_baskets("ab*7 c*93")), 0.07)) == 4
    assert (
        len(compat.association_rules(compat.apriori(encode(naive.parse_baskets("ab*4 a c")), 0.1)))
        == 2
    )


def test_apriori_accepts_any_column_labels_and_sparse_frames():
    labels = [("a", 1), 2.5, pd.Timestamp("2020-01-01")]
    frame = pd.DataFrame(np.ones((2, 3), int), columns=pd.Index(labels, tupleize_cols=False))
    for data in (frame, frame.astype(pd.SparseDtype(int, 0))):
        itemsets = compat.apriori(data, 1, use_colnames=True)
        assert itemsets["itemsets"].iloc[-1] == frozenset(labels)
        assert len(compat.association_rules(itemsets)) == 12


@pytest.mark.parametrize(
    ("call", "code", "parameter"),
    [
        (lambda df: compat.apriori(df, 0), "invalid_value", "min_support"),
        (lambda df: compat.apriori(df * 2), "not_onehot", None),
        (lambda df: compat.fpgrowth(df.where(df), null_values=True), "missing_values", None),
        (lambda df: compat.association_rules(df, 64, df * 2), "not_onehot", None),
        (lambda df: compat.association_rules(compat.apriori(df)[:0]), "no_itemsets", "df"),
        (lambda df: compat.association_rules(df), "missing_column", "df"),
        (
            lambda df: compat.association_rules(compat.apriori(df), metric="x"),
            "invalid_value",
            "metric",
        ),
    ],
)
def test_invalid_input_raises_value_error(call, code, parameter):
    with expect_error(code, ValueError, parameter=parameter):
        call(make_onehot(0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda df: compat.association_rules(compat.apriori(df), "lift"), "metric="),
        (lambda df: compat.association_rules(compat.apriori(df), "lift", 1), "metric="),
        (lambda df: compat.apriori(df, max_len="2"), "not supported"),
        (lambda df: compat.association_rules(df, null_values=True), "df_orig"),
    ],
)
def test_invalid_call_raises_type_error(call, message):
    with pytest.raises(TypeError, match=message):
        call(make_onehot(0))


def test_transaction_encoder_matches_mlxtend():
    baskets = naive.make_random_baskets(0, 30)
    actual, expected = compat.TransactionEncoder().fit(baskets), TransactionEncoder().fit(baskets)
    assert (actual.columns_, actual.columns_mapping_) == (
        expected.columns_,
        expected.columns_mapping_,
    )
    cells = expected.transform(baskets)
    np.testing.assert_array_equal(actual.transform(baskets), cells, strict=True)
    np.testing.assert_array_equal(
        actual.transform(baskets, sparse=True).toarray(), cells, strict=True
    )
    assert actual.inverse_transform(cells) == expected.inverse_transform(cells)
    assert actual.inverse_transform(actual.transform(baskets, True)) == expected.inverse_transform(
        cells
    )


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("call", ["transform", "fit_transform"])
@pytest.mark.parametrize("container", [list, lambda rows: pd.Series(rows, ["x", "y", "z"])])
def test_set_output_matches_mlxtend(output, call, container):
    baskets = container(naive.parse_baskets("ab b ca"))
    encoders = compat.TransactionEncoder(), TransactionEncoder()
    with sklearn.config_context(transform_output=output):
        frames = [getattr(each.fit(baskets), call)(baskets) for each in encoders]
    frames += [getattr(each.set_output(transform=output), call)(baskets) for each in encoders]
    for frame in frames:
        assert type(frame) is type(frames[-1])
        assert frame.equals(frames[-1])


def test_unsupported_outputs_raise_as_in_mlxtend():
    for encoder in (compat.TransactionEncoder(), TransactionEncoder()):
        with pytest.raises(ValueError, match="must be"):
            encoder.set_output(transform="panda").fit_transform([["a"]])
        with pytest.raises(ValueError, match=r"set_output\(transform='default'\)"):
            encoder.set_output(transform="pandas").fit_transform([["a"]], sparse=True)
        assert encoder.set_output(transform="default").transform([["a"]], sparse=True).nnz == 1
