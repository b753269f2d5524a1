"""The views that the explorer computes in Python, and the content of an HTML report."""

import json

import numpy as np
import pytest
from assertions import expect_error
from report_samples import make_sales, make_valued_rules
from samples import SPECIAL_LABELS, make_rules_with_special_labels

import apriori_numba as an
from apriori_numba.results import base
from apriori_numba.rules.measures import EXTRA_MEASURES, MEASURES


@pytest.fixture(scope="module")
def rules():
    return make_rules_with_special_labels()


def test_selection_follows_state(rules):
    explorer = rules.explore()
    assert explorer.selection.to_pandas().equals(rules.top(len(rules)).to_pandas())
    ham_index = explorer.spec["items"].index("ham")
    controls = {
        "bounds": {"count": [20, None]},
        "items": {"consequent_has": [ham_index]},
        "sort": "count",
    }
    explorer.state = explorer.state | controls
    expected = rules.filter(min_count=20, consequent_has="ham")
    assert explorer.selection.to_pandas().equals(expected.top(len(expected), "count").to_pandas())
    assert explorer.view["matchCount"] == len(explorer.view["plot"]["points"]) == len(expected)


def test_selection_keeps_shortlist_order(rules):
    shortlist = rules.shortlist(3, "count")
    assert shortlist.explore().selection.to_pandas().equals(shortlist.to_pandas())


@pytest.mark.parametrize(("x", "y"), [("support", "confidence"), ("conviction", "leverage")])
def test_downsampled_plot_keeps_extremes(rules, x, y):
    explorer = rules.explore("all")
    explorer.state = explorer.state | {"x": x, "y": y}
    points = np.array([point["numbers"][:2] for point in explorer.view["plot"]["points"]])
    finite = rules[np.isfinite(rules[x])]
    assert len(points) < 3000 < len(finite)
    for values, name in zip(points.T, (x, y), strict=True):
        assert (values.min(), values.max()) == (finite[name].min(), finite[name].max())


def test_slider_stops_each_keep_a_row(rules):
    for column in rules.explore("all").spec["columns"]:
        values = rules[column["name"]]
        assert column["stops"][0] <= np.nanmin(values)
        assert (values >= column["stops"][-1]).sum() > 0


def test_non_finite_numbers_are_serialized_as_strings():
    rules = an.mine([["a", "b"], ["a", "b"], ["a"]], min_count=1).rules()
    explorer = rules.explore(["conviction", "phi"])
    numbers = [row["numbers"][-2:] for row in explorer.view["rows"]]
    assert ("Infinity", "nan") in numbers
    assert json.dumps([explorer.view, explorer.spec], allow_nan=False)
    assert rules[:0].explore().view["rows"] == []


def test_report_lists_steps_and_escapes_labels(rules, tmp_path):
    selected = rules.filter(min_lift=1.1, has=SPECIAL_LABELS[0], lacks="hamburger meat")
    selected = selected.top(50, "leverage")
    selected.save(tmp_path / "rules.parquet")
    an.load(tmp_path / "rules.parquet").save(tmp_path / "report.html", "phi")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    for phrase in (
        "300 baskets",
        "in 12 baskets or more",
        "lift at least 1.1",
        "best 50 by leverage",
    ):
        assert phrase in text
    assert "The correlation of the two sides" in text
    assert SPECIAL_LABELS[0] not in text
    assert SPECIAL_LABELS[0].replace("<", r"\u003c") in text
    assert text.count("</script") == 1
    assert text.count("hamburger meat") == 1  # In the filter, and not among the items.


def test_glossary_covers_every_column():
    baskets = an.Transactions.from_long(
        make_sales().assign(buyer=1, quantity=1),
        by="order",
        item="code",
        value="paid",
        customer="buyer",
        quantity="quantity",
    )
    rules = an.best_rules(baskets, 5).valued(baskets).adjust_lift(baskets).shortlist()
    measures = [*MEASURES, *EXTRA_MEASURES, "antecedent_count", "consequent_length"]
    columns = rules.explore(measures).spec["columns"]
    assert [column["name"] for column in columns] == list(rules.to_pandas(measures))[2:]
    assert not [column for column in columns if "author" in column["description"]]


def test_constant_column_is_not_an_axis(rules):
    explorer = an.mine(
        make_sales().groupby("order")["code"].agg(list), min_count=1, max_length=1
    ).explore()
    assert explorer.spec["axisNames"] == ["count", "support"]
    assert "length" not in explorer.state.values()
    assert rules.assign(same=np.nan).explore().spec["columns"][-1]["varies"] is False


def test_evidence_is_filtered_and_sorted_by_level():
    shortlist = make_valued_rules().shortlist()
    explorer = shortlist.explore()
    explorer.state = explorer.state | {"sort": "evidence", "ascending": True}
    assert explorer.selection["evidence"][[0, -1]].tolist() == ["weak", "strong"]
    explorer.state = explorer.state | {"bounds": {"evidence": [2, 2]}}
    assert explorer.selection["evidence"].tolist() == ["strong"]
    assert explorer.view["state"] == explorer.state


def test_widget_state_is_small(rules):
    assert len(json.dumps(rules.explore().get_state())) < 100_000


def test_report_above_row_limit_is_rejected(rules, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "MAX_REPORT_ROWS", 100)
    with expect_error("too_many_rows", value=len(rules), limit=100) as caught:
        rules.save(tmp_path / "report.html")
    assert {"result.top(100)", "rules.shortlist()"} <= set(caught.value.suggestions.values())
    assert not list(tmp_path.iterdir())
