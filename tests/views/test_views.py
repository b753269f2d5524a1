"""The labels, titles and wrapping of plots and tables."""

import io
from itertools import chain, combinations, product

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.path import Path
from report_samples import make_valued_rules

import apriori_numba as an
from apriori_numba.views.text import get_summary, print_table

PLOTS = {
    "items": lambda data, **options: data.plot.items(**options),
    "bar": lambda data, **options: an.mine(data, min_count=2).plot.bar(**options),
    **{
        name: lambda data, name=name, **options: getattr(
            an.mine(data, min_count=2).rules().plot, name
        )(**options)
        for name in ("scatter", "matrix", "graph")
    },
}


def draw_texts(plot, data, **options):
    """Draw the `plot` of `data` on new axes, and return every text on them."""
    ax = Figure(figsize=(12, 9), layout="constrained").subplots()
    assert PLOTS[plot](an.Transactions.from_baskets(data), ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), format="png")
    return [text.get_text() for text in (ax.title, *ax.texts, *ax.get_yticklabels())]


@pytest.mark.parametrize("plot", PLOTS)
def test_labels_are_drawn_literally(plot):
    texts = draw_texts(plot, [[r"$\oops$", "<b>", "long " * 50]] * 2)
    assert "top" not in texts[0]
    assert max(map(len, texts)) < 80
    assert plot == "scatter" or all(
        any(label in text for text in texts) for label in (r"$\oops$", "<b>")
    )


@pytest.mark.parametrize("plot", PLOTS)
def test_title_reports_truncation(plot):
    assert draw_texts(plot, [["a", "b", "c", "d"]] * 2, n=3)[0].startswith("The top 3 of")


@pytest.mark.parametrize("plot", PLOTS)
def test_plot_of_empty_data_has_zero_in_title(plot):
    assert draw_texts(plot, [])[0].startswith("0 ")


def test_scatter_accepts_infinite_measure():
    assert draw_texts("scatter", [["a", "b"]] * 2, by="conviction")[0] == "2 rules"


LONG_NAMES = [
    f"SET OF {size} {color} RETROSPOT PAPER CAKE CASES"
    for size in (6, 12)
    for color in ("RED", "PINK", "BLUE")
]


@pytest.mark.parametrize("plot", ["items", "bar", "matrix", "graph"])
def test_long_labels_are_complete_and_do_not_overlap(plot):
    pyplot.switch_backend("agg")
    baskets = [LONG_NAMES[start : start + 4] for start in range(6)] * 2
    ax = PLOTS[plot](an.Transactions.from_baskets(baskets))
    ax.figure.draw_without_rendering()
    ticks = [*ax.get_yticklabels(), *ax.get_xticklabels() * (plot == "matrix")]
    labels = [text for text in (ax.texts if plot == "graph" else ticks) if text.get_text()]
    for label in labels:
        items = " ".join(label.get_text().split()).strip("{}").split(", ")
        assert set(items) <= set(LONG_NAMES)
        assert all(
            ax.figure.bbox.contains(*corner) for corner in label.get_window_extent().corners()
        )
    boxes = [label.get_window_extent() for label in labels]
    assert len(boxes) > 3
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    pyplot.close(ax.figure)


def test_labels_are_not_truncated_to_duplicates():
    names = [f"{'a' * 50} {size} {'z' * 50}" for size in ("small", "large")]
    assert draw_texts("items", [names])[1:] == sorted(names)


def test_character_without_glyph_is_escaped():
    with pytest.warns(an.DataWarning, match="No font"):
        assert draw_texts("items", [["a\U000f0123"]])[1] == r"a\U000f0123"


def test_count_of_one_has_singular_noun():
    assert draw_texts("items", [["a"]])[0] == "1 item"
    assert "1 basket, 1 item, 1 item a basket" in repr(an.Transactions.from_baskets([["a"]]))


def test_repr_shows_best_rows_and_wraps_between_items(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    itemsets = an.mine([LONG_NAMES, LONG_NAMES[:4], LONG_NAMES[:1]], min_count=1)
    assert repr(itemsets).splitlines()[2].split("}")[0] == "{" + LONG_NAMES[0]
    largest_itemsets = itemsets.filter(min_length=6)
    assert [
        line[1:].split(",")[0].split("}")[0] for line in repr(largest_itemsets).splitlines()[2:]
    ] == sorted(LONG_NAMES)
    assert all(name in largest_itemsets._repr_html_() for name in LONG_NAMES)
    assert "the first 10" in repr(itemsets.top(20, "length"))


def test_scatter_title_counts_rules_that_are_not_drawn():
    rules = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2).rules()
    ax = rules.plot.scatter("support", "conviction", ax=Figure().subplots())
    assert ax.get_title() == "2 rules\nNot drawn: 1 with an infinite or undefined value"
    assert ax.collections[0].get_offsets().tolist() == [[0.5, 1.5]]


def test_calling_plot_draws_default_plot():
    baskets = an.Transactions.from_baskets([["a", "b"], ["a", "b"], ["a"], ["c"]])
    itemsets = an.mine(baskets, min_count=2)
    titles = [
        source.plot(ax=Figure().subplots()).get_title()
        for source in (baskets, itemsets, itemsets.rules())
    ]
    assert titles == ["3 items", "3 itemsets", "2 rules"]


def get_arc(arrow):
    """Return the quadratic curve of an annotation, without its arrowhead."""
    path = arrow.arrow_patch.get_path()
    return Path(path.vertices[:3], path.codes[:3])


@pytest.mark.parametrize("seed", range(4))
def test_graph_arrows_cross_no_label(seed):
    pyplot.switch_backend("agg")
    names = [f"{'long ' * (index % 3)}product {index}" for index in range(14)]
    cells = np.random.default_rng(seed).random((300, len(names))) < 0.3
    rules = an.mine(an.Transactions.from_onehot(cells, items=names), min_count=9).rules()
    ax = rules.plot.graph()
    ax.figure.draw_without_rendering()
    labels = [text for text in ax.texts if text.get_text()]
    arrows = [text for text in ax.texts if not text.get_text()]
    crossed = [
        label.get_text()
        for arrow, label in product(arrows, labels)
        if label.get_position() not in (arrow.xy, arrow.xyann)
        and get_arc(arrow).intersects_bbox(label.get_window_extent(), filled=False)
    ]
    pyplot.close(ax.figure)
    assert len(arrows) > 30
    assert crossed == []


@pytest.mark.parametrize("width", range(50, 200, 13))
def test_terminal_table_keeps_words_and_numbers_whole(width, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", str(width))
    summary = get_summary(shortlist := make_valued_rules().shortlist())
    print_table(summary)
    lines = capsys.readouterr().out.splitlines()
    words = {word.strip("{},") for line in lines for word in line.split()}
    items = chain(*shortlist["antecedent"], *shortlist["consequent"])
    assert words >= {word for item in items for word in item.split()}
    assert words >= {*summary.columns} - {"antecedent", "consequent"}
    assert f"{shortlist['value'].max():,.0f}" in words
    assert max(map(len, lines)) <= width
