"""`Itemsets` and `Rules` as tables."""

import gc
import pickle

import numpy as np
import pyarrow as pa
import pytest
from assertions import expect_error
from naive import parse_baskets, to_dict

import apriori_numba as an


@pytest.fixture(scope="module", params=["itemsets", "rules"])
def result(request, iris):
    itemsets = an.mine(iris, min_count=10)
    return itemsets if request.param == "itemsets" else itemsets.rules(0.6)


def test_exports_have_default_columns():
    itemsets = an.mine(parse_baskets("ab*2 a c"), min_count=2)
    assert itemsets.to_pandas().to_dict("list") == {
        "itemset": [("b",), ("a",), ("a", "b")],
        "length": [1, 1, 2],
        "count": [2, 3, 2],
        "support": [0.5, 0.75, 0.5],
    }
    assert itemsets.rules(1).to_arrow().to_pylist() == [
        {"antecedent": ["b"], "consequent": ["a"], "length": 2, "count": 2}
        | {"support": 0.5, "confidence": 1, "lift": 4 / 3}
    ]


@pytest.mark.parametrize(
    ("basket", "expected"),
    [([0, 1], [0, 1]), ([5, -3], [-3, 5]), ([2**40, 1], [1, 2**40]), (["a", 10], ["10", "a"])],
)
def test_to_arrow_converts_itemsets_to_lists(basket, expected):
    table = an.mine([basket], min_count=1, min_length=2).to_arrow()
    assert pa.types.is_list(table["itemset"].type)
    assert table["itemset"].to_pylist() == [expected]


def test_empty_result_has_same_columns_and_types(result, iris):
    no_itemsets = an.mine(iris, min_support=0.9)
    for empty in (
        result[:0],
        no_itemsets if isinstance(result, an.Itemsets) else no_itemsets.rules(),
    ):
        assert empty.to_pandas().dtypes.equals(result.to_pandas().dtypes)
        assert empty.to_arrow().schema == result.to_arrow().schema
        assert len(empty.top(3)) == 0
        assert ": 0 from 150 baskets" in repr(empty)


def test_row_selection_matches_iloc(result):
    frame, mask = result.to_pandas(), result["count"] > 20
    for rows in (mask, slice(3, 40, 2), [5, -1]):
        assert result[rows].to_pandas().equals(frame.iloc[rows].reset_index(drop=True))


@pytest.mark.parametrize("n", [0, 1, 7, 10**6])
def test_top_is_a_stable_sort(result, n):
    by = "support" if isinstance(result, an.Itemsets) else "lift"
    expected = result.to_pandas().sort_values(by, ascending=False, kind="stable").head(n)
    assert result.top(n).to_pandas().equals(expected.reset_index(drop=True))


def test_unknown_column_error_suggests_similar_name(result):
    with expect_error("unknown_measure", value="suport") as caught:
        result.top(by="suport")
    assert "Did you mean 'support'" in str(caught.value)


def test_filter_rejects_unknown_condition(result):
    with expect_error("unknown_condition", parameter="contains"):
        result.filter(contains="species")


def test_columns_do_not_alias_the_result(result):
    before, frame = to_dict(result), result.to_pandas()
    result["count"][:] = 0
    frame.loc[:, "count"] = 0
    assert to_dict(result) == before


def test_pickles_hold_no_baskets(result):
    assert to_dict(pickle.loads(pickle.dumps(result))) == to_dict(result)
    assert len(pickle.dumps(an.mine([["a"]] * 100_000, min_count=1))) < 2000


def test_repr_shows_ten_rows(result):
    assert len(repr(result).splitlines()) == 13
    assert result._repr_html_().count("<tr>") == 11


def test_repr_escapes_labels():
    data = an.Transactions.from_baskets([["<b>", "salt, fine", "\x1b[2J", "$x$"]])
    for source in (data, an.mine(data, min_count=1)):
        assert "<b>" not in source._repr_html_()
        assert "$x$" not in source._repr_html_()
        assert "\x1b" not in repr(source)
        assert '"salt, fine"' in repr(source)


@pytest.mark.parametrize("enabled", [True, False])
def test_to_pandas_restores_garbage_collector_state(result, enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        assert isinstance(result.to_pandas().iloc[0, 0], tuple)
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
    assert isinstance(result["support"], np.ndarray)
