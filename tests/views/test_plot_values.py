"""What plots draw, compared with counts computed directly from the baskets."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from report_samples import make_people

import apriori_numba as an

ONEHOT = np.random.default_rng(0).random((200, 5)) < [0.3, 0.7, 0.5, 0.8, 0.4]
BASKETS = [{"abcde"[item] for item in row.nonzero()[0]} for row in ONEHOT]


def compute_support(items):
    return sum(set(items) <= basket for basket in BASKETS) / len(BASKETS)


MEASURES = {
    "support": lambda antecedent, consequent: compute_support(antecedent + consequent),
    "confidence": lambda antecedent, consequent: (
        compute_support(antecedent + consequent) / compute_support(antecedent)
    ),
    "lift": lambda antecedent, consequent: (
        compute_support(antecedent + consequent)
        / compute_support(antecedent)
        / compute_support(consequent)
    ),
}


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def rules():
    return an.mine(BASKETS, min_count=10).rules()


def list_sides(rules):
    return list(zip(rules["antecedent"], rules["consequent"], strict=True))


def compute_measures(measure, rules):
    return [MEASURES[measure](*rule) for rule in rules]


def read_tick_itemsets(ticks, labels):
    """Read the itemset that labels each tick on an axis."""
    texts = (label.get_text().strip("{}") for label in labels)
    return {tick: tuple(text.split(", ")) for tick, text in zip(ticks, texts, strict=True)}


def read_bars(ax):
    """Read each bar's length and the label beside it, from the top down."""
    assert ax.yaxis_inverted()
    assert {bar.get_x() for bar in ax.patches} == {0}
    labels = read_tick_itemsets(ax.get_yticks(), ax.get_yticklabels())
    lengths = {round(bar.get_center()[1]): bar.get_width() for bar in ax.patches}
    return {labels[tick]: lengths[tick] for tick in sorted(lengths)}


def test_item_bars_show_supports(ax):
    an.Transactions.from_baskets(BASKETS).plot.items(3, ax=ax)
    most_frequent = sorted("abcde", key=compute_support, reverse=True)[:3]
    assert list(read_bars(ax).items()) == [
        ((item,), compute_support(item)) for item in most_frequent
    ]


@pytest.mark.parametrize(("by", "scale"), [("support", 1), ("count", len(BASKETS))])
def test_itemset_bars_show_measure(ax, by, scale):
    itemsets = an.mine(BASKETS, min_count=10)
    plotted = read_bars(itemsets.plot.bar(9, by=by, ax=ax))
    assert plotted == pytest.approx(
        {itemset: scale * compute_support(itemset) for itemset in plotted}
    )
    best = sorted(map(compute_support, itemsets["itemset"]), reverse=True)[:9]
    assert list(map(compute_support, plotted)) == best
    assert ax.get_xlabel() == by


@pytest.mark.parametrize(
    ("x", "y", "by"), [("support", "confidence", "lift"), ("lift", "support", "confidence")]
)
def test_scatter_points_show_measures(ax, rules, x, y, by):
    (points,) = rules.plot.scatter(x, y, by=by, n=20, ax=ax).collections
    best_last = list_sides(rules.top(20, by))[::-1]
    np.testing.assert_allclose(
        points.get_offsets().T, [compute_measures(x, best_last), compute_measures(y, best_last)]
    )
    np.testing.assert_allclose(
        points.get_array(), sorted(compute_measures(by, list_sides(rules)))[-20:]
    )
    assert (ax.get_xlabel(), ax.get_ylabel(), points.colorbar.ax.get_ylabel()) == (x, y, by)


def test_infinite_measure_has_maximum_color(ax):
    rules = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2).rules()
    assert sorted(rules["conviction"]) == [1.5, np.inf]
    (points,) = rules.plot.scatter(by="conviction", ax=ax).collections
    assert points.get_array().tolist() == [1.5, 1.5]


@pytest.mark.parametrize("by", ["lift", "confidence"])
def test_matrix_cells_show_measure(ax, rules, by):
    (mesh,) = rules.plot.matrix(12, by=by, ax=ax).collections
    rows = read_tick_itemsets(ax.get_yticks(), ax.get_yticklabels())
    columns = read_tick_itemsets(ax.get_xticks(), ax.get_xticklabels())
    plotted = {
        (rows[row + 0.5], columns[column + 0.5]): value
        for (row, column), value in np.ma.ndenumerate(mesh.get_array())
    }
    assert plotted == pytest.approx(
        {rule: MEASURES[by](*rule) for rule in list_sides(rules.top(12, by))}
    )


@pytest.mark.parametrize("by", ["lift", "confidence"])
def test_graph_edges_and_nodes_match_rules(ax, rules, by):
    (dots,) = rules.plot.graph(8, by=by, ax=ax).collections
    arrows = [(text.xyann, text.xy) for text in ax.texts if isinstance(text, Annotation)]
    items = {text.get_position(): text.get_text() for text in ax.texts if text.get_text()}
    plotted = {}
    for dot, value in zip(map(tuple, dots.get_offsets()), dots.get_array(), strict=True):
        antecedent = sorted(items[source] for source, target in arrows if target == dot)
        consequent = sorted(items[target] for source, target in arrows if source == dot)
        plotted[tuple(antecedent), tuple(consequent)] = value
    assert plotted == pytest.approx(
        {rule: MEASURES[by](*rule) for rule in list_sides(rules.top(8, by))}
    )
    assert len(arrows) == sum(len(antecedent + consequent) for antecedent, consequent in plotted)


def test_subgroup_bars_run_from_overall_mean_to_subgroup_mean(ax):
    people = make_people()
    subgroups = an.find_subgroups(people, "hours", direction="both")
    subgroups.plot(3, ax=ax)
    members = subgroups[:3].matches(people).to_numpy().T
    np.testing.assert_allclose([bar.get_x() for bar in ax.patches], people["hours"].mean())
    np.testing.assert_allclose(
        [bar.get_x() + bar.get_width() for bar in ax.patches],
        [people["hours"][mask].mean() for mask in members],
    )
    assert [text.get_text() for text in ax.texts] == [f"{mask.sum()} rows" for mask in members]
    assert ax.get_title() == f"The first 3 of {len(subgroups)} subgroups"
