"""Matplotlib plots of transactions, results and scaling experiments."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, compress, cycle
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from ..checks import check_integer
from ..extras import import_optional
from ..typing import Array, Item
from .graph import EDGE_COLOR, RuleGraph
from .labels import FONT_SIZE, PlotLabels, estimate_label_size
from .protocols import ResultView, SubgroupTarget, SupportsItemCounts
from .text import format_count, format_item, tokenize_itemset, wrap_tokens

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Colormap
    from matplotlib.container import BarContainer
    from matplotlib.figure import Figure

_BAR_COLOR = "#4f8fdb"
_MAX_FIGURE_INCHES = 100
_DEFAULT_AXES_FRACTION = np.array([0.775, 0.77])
"""The fraction of a new figure's width and height that its axes take before layout."""
_SCALING_TITLES = {
    "seconds": "Seconds",
    "bytes_scanned": "Bytes scanned",
    "passes": "Passes",
    "cached": "Candidates found in the cache",
}
_LOG_SCALE_COLUMNS = ("seconds", "bytes_scanned")


class TransactionPlots:
    """Plots of `Transactions`. Calling this object calls `items`."""

    def __init__(self, transactions: SupportsItemCounts) -> None:
        self._transactions = transactions

    def items(self, n: int = 20, *, ax: Axes | None = None) -> Axes:
        """Draw the support of the most frequent items as bars.

        Parameters
        ----------
        n : int, default 20
            The maximum number of items to draw.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import apriori_numba as an
        >>> baskets = an.Transactions.from_baskets([["a", "b"], ["a", "b"], ["a"], ["c"]])
        >>> baskets.plot.items(2).get_title()
        'The top 2 of 3 items, by support'
        """
        counts = self._transactions.item_counts()
        supports = counts.head(check_integer("n", n)) / max(len(self._transactions), 1)
        labels = PlotLabels(supports.index)
        title = _format_title(len(supports), len(counts), "items", "support")
        texts = list(labels.texts.values())
        return _draw_bars(ax, texts, labels, supports.to_numpy(), "support", title)

    __call__ = items


class ItemsetPlots:
    """Plots of `Itemsets`. Calling this object calls `bar`."""

    def __init__(self, itemsets: ResultView) -> None:
        self._itemsets = itemsets

    def bar(self, n: int = 20, *, by: str = "support", ax: Axes | None = None) -> Axes:
        """Draw the best itemsets as bars.

        Parameters
        ----------
        n : int, default 20
            The maximum number of itemsets to draw.
        by : str, default "support"
            The column that ranks the itemsets and gives the lengths of the bars.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import apriori_numba as an
        >>> itemsets = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2)
        >>> itemsets.plot.bar(2, by="count").get_title()
        'The top 2 of 3 itemsets, by count'
        """
        top = self._itemsets.top(n, by)
        labels = PlotLabels(chain(*top["itemset"]), format_item)
        title = _format_title(len(top), len(self._itemsets), "itemsets", by)
        return _draw_bars(ax, _wrap_itemsets(top["itemset"], labels), labels, top[by], by, title)

    __call__ = bar


class SubgroupPlots:
    """Plots of `Subgroups`. Calling this object calls `bar`."""

    def __init__(self, subgroups: ResultView, target: SubgroupTarget) -> None:
        self._subgroups, self._target = subgroups, target

    def bar(self, n: int = 20, *, ax: Axes | None = None) -> Axes:
        """Draw the mean of each of the first subgroups, as a bar from the overall mean.

        Each bar is labelled with its row count. It is pale if its evidence is weak.

        Parameters
        ----------
        n : int, default 20
            The maximum number of subgroups to draw.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import apriori_numba as an
        >>> subgroups = an.find_subgroups(an.datasets.iris(), "petal_width")
        >>> subgroups.plot.bar().get_xlabel()
        'mean of petal_width'
        """
        rows, (name, overall_mean, is_share) = (
            self._subgroups[: check_integer("n", n)],
            self._target,
        )
        measure = f"share with {name}" if is_share else f"mean of {name}"
        labels = PlotLabels(chain(*rows["conditions"]), format_item)
        title = format_count(len(self._subgroups), "subgroups")
        title = f"The first {len(rows):,} of {title}" if len(rows) < len(self._subgroups) else title
        texts, differences = _wrap_itemsets(rows["conditions"], labels, 50), rows["difference"]
        ax = _draw_bars(ax, texts, labels, np.nan_to_num(differences), measure, title, overall_mean)
        bars, is_weak = ax.containers[-1], rows["evidence"] == "weak"
        for bar in compress(bars, is_weak):
            bar.set_alpha(0.35)
        counts = [
            format_count(count, "rows") + ", weak evidence" * bool(is_row_weak)
            for count, is_row_weak in zip(rows["count"], is_weak, strict=True)
        ]
        ax.bar_label(cast("BarContainer", bars), counts, padding=3, fontsize=FONT_SIZE - 1)
        ax.use_sticky_edges = False  # The line of the overall mean would coincide with the frame.
        ax.margins(x=0.3)
        ax.axvline(overall_mean, color=EDGE_COLOR, linewidth=1, label="all rows")
        ax.legend(loc="lower left", bbox_to_anchor=(1, 0), frameon=False, fontsize=FONT_SIZE)
        measure_label = PlotLabels([measure])
        ax.set_xlabel(measure_label.texts[measure], **measure_label.style)
        if is_share:
            percent_formatter = import_optional("matplotlib.ticker", "plot").PercentFormatter(1)
            ax.xaxis.set_major_formatter(percent_formatter)
            ax.set_xticks([tick for tick in ax.get_xticks() if 0 <= round(tick, 9) <= 1])
        return ax

    __call__ = bar


class RulePlots:
    """Plots of `Rules`. Calling this object calls `scatter`."""

    def __init__(self, rules: ResultView) -> None:
        self._rules = rules

    def scatter(
        self,
        x: str = "support",
        y: str = "confidence",
        *,
        by: str = "lift",
        n: int = 10_000,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the best rules as points, with the best in front.

        A rule that is infinite or NaN on an axis is not drawn, and the title counts those.

        Parameters
        ----------
        x : str, default "support"
            The column or measure on the horizontal axis.
        y : str, default "confidence"
            The column or measure on the vertical axis.
        by : str, default "lift"
            The column or measure that ranks the rules and gives their colors.
        n : int, default 10000
            The maximum number of rules to draw.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import apriori_numba as an
        >>> rules = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2).rules()
        >>> rules.plot.scatter("support", "leverage").get_ylabel()
        'leverage'
        """
        top = self._rules.top(n, by)[::-1]
        is_finite = np.isfinite(top[x]) & np.isfinite(top[y])
        selected_count, top = len(top), top[is_finite]
        ax = _prepare_axes(ax, 7, 4.8)
        size, colors = 28 if len(top) < 500 else 9, _clip_infinity(top[by])
        points = ax.scatter(
            top[x], top[y], size, colors, cmap=_make_colormap(), linewidths=0, alpha=0.85
        )
        ax.set(xlabel=x, ylabel=y)
        ax.locator_params(axis="x", nbins=6)
        self._add_colorbar_and_title(ax, points, selected_count, by)
        if omitted_count := selected_count - len(top):
            note = f"Not drawn: {omitted_count:,} with an infinite or undefined value"
            ax.set_title(f"{ax.get_title()}\n{note}", fontsize=11)
        return ax

    __call__ = scatter

    def matrix(self, n: int = 25, *, by: str = "lift", ax: Axes | None = None) -> Axes:
        """Draw the best rules in a grid of antecedents by consequents.

        Parameters
        ----------
        n : int, default 25
            The maximum number of rules to draw.
        by : str, default "lift"
            The column or measure that ranks the rules and gives their colors.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import apriori_numba as an
        >>> rules = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2).rules()
        >>> rules.plot.matrix(1, by="confidence").get_title()
        'The top 1 of 2 rules, by confidence'
        """
        top = self._rules.top(n, by)
        rows, antecedents = pd.factorize(top["antecedent"])
        columns, consequents = pd.factorize(top["consequent"])
        grid = np.full((max(len(antecedents), 1), max(len(consequents), 1)), np.nan)
        grid[rows, columns] = _clip_infinity(top[by])
        labels = PlotLabels(chain(*antecedents, *consequents), format_item)
        y_texts = _wrap_itemsets(antecedents, labels)
        x_texts = _wrap_itemsets(consequents, labels, width=40)
        left_margin, row_height = estimate_label_size(y_texts)
        bottom_margin, column_width = estimate_label_size(x_texts)  # These are rotated.
        ax = _prepare_axes(
            ax,
            left_margin + 2 + max((column_width + 0.12) * len(x_texts), 2.5),
            bottom_margin + 1 + max((row_height + 0.08) * len(y_texts), 1.5),
        )
        mesh = ax.pcolormesh(grid, cmap=_make_colormap(), edgecolors="#8a8a8a40", linewidth=0.5)
        style = {"fontsize": FONT_SIZE, **labels.style}
        ax.set_yticks(np.arange(len(y_texts)) + 0.5, y_texts, **style)
        ax.set_xticks(np.arange(len(x_texts)) + 0.5, x_texts, rotation=90, ma="right", **style)
        ax.set(xlabel="consequent", ylabel="antecedent", ylim=(len(grid), 0))
        return self._add_colorbar_and_title(ax, mesh, len(top), by)

    def graph(self, n: int = 15, *, by: str = "lift", ax: Axes | None = None) -> Axes:
        """Draw the best rules as dots, with arrows from antecedents to consequents.

        Parameters
        ----------
        n : int, default 15
            The maximum number of rules to draw.
        by : str, default "lift"
            The column or measure that ranks the rules and gives their colors.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import apriori_numba as an
        >>> rules = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2).rules()
        >>> rules.plot.graph().get_title()
        '2 rules'
        """
        top = self._rules.top(n, by)
        graph = RuleGraph(zip(top["antecedent"], top["consequent"], strict=True))
        ax = _prepare_axes(ax, *graph.size / _DEFAULT_AXES_FRACTION)
        graph.draw(ax)
        x, y = graph.rule_positions.T
        colors, colormap = _clip_infinity(top[by]), _make_colormap()
        points = ax.scatter(x, y, 150, colors, cmap=colormap, edgecolors=EDGE_COLOR, zorder=4)
        return self._add_colorbar_and_title(ax, points, len(top), by)

    def _add_colorbar_and_title(
        self, ax: Axes, mappable: ScalarMappable, drawn_count: int, by: str
    ) -> Axes:
        colorbar = ax.figure.colorbar(mappable, ax=ax, label=by, shrink=0.8, aspect=30, pad=0.02)
        colorbar.outline.set_visible(False)
        ax.set_title(_format_title(drawn_count, len(self._rules), "rules", by), fontsize=11)
        return ax


def plot_scaling(table: pd.DataFrame) -> Figure:
    """Plot each measurement against the row count, and the speed-up against the thread count.

    `table` is that of `Experiment.to_pandas`. The other variable is held at its maximum.
    """
    pyplot = import_optional("matplotlib.pyplot", "plot")
    figure: Figure = pyplot.figure(figsize=(12, 6.8), layout="constrained")
    panels = figure.subplot_mosaic(
        [["seconds", "speed_up", "legend"], ["bytes_scanned", "passes", "cached"]]
    )
    max_threads, max_rows = table["threads"].max(), table["rows"].max()
    for column, title in _SCALING_TITLES.items():
        ax = panels[column]
        _draw_method_lines(ax, table[table["threads"] == max_threads], "rows", column)
        ax.set_title(f"{title}, on {format_count(max_threads, 'threads')}", fontsize=11)
        ax.set_xscale("log")
        if column in _LOG_SCALE_COLUMNS and table[column].any():
            ax.set_yscale("log", nonpositive="mask")
        else:
            max_value = max(table[column].max(), 1)
            ax.set_ylim(-0.04 * max_value, 1.08 * max_value)
            ax.locator_params(axis="y", integer=True)

    ax = panels["speed_up"]
    _draw_method_lines(ax, table[table["rows"] == max_rows], "threads", "speed_up")
    ax.plot([1, max_threads], [1, max_threads], ":", color="grey", label="ideal speed-up", zorder=0)
    ax.set_title(f"Speed-up, on {max_rows:,} rows", fontsize=11)
    ax.set_xticks(table["threads"].unique())
    panels["legend"].legend(*ax.get_legend_handles_labels(), loc="center", frameon=False)
    panels["legend"].set_axis_off()
    return figure


def _draw_method_lines(ax: Axes, table: pd.DataFrame, x: str, y: str) -> None:
    """Draw a line for each method, with hollow markers so that coinciding lines stay visible."""
    for (method, runs), marker in zip(table.groupby("method", sort=False), cycle("osD^vx")):
        ax.plot(runs[x], runs[y], marker=marker, fillstyle="none", linewidth=1.3, label=method)
    ax.set_xlabel(x)
    ax.spines[["top", "right"]].set_visible(False)


def _make_colormap() -> Colormap:
    """Return viridis without its ends, which have too little contrast with black and white."""
    colors = import_optional("matplotlib", "plot").colormaps["viridis"](np.linspace(0.2, 0.95, 256))
    return import_optional("matplotlib.colors", "plot").ListedColormap(colors)


def _prepare_axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Style `ax`. If it is None, create a figure of `width` by `height` inches first."""
    if ax is None:
        size = min(width, _MAX_FIGURE_INCHES), min(height, _MAX_FIGURE_INCHES)
        _, ax = import_optional("matplotlib.pyplot", "plot").subplots(
            figsize=size, layout="constrained"
        )
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _draw_bars(
    ax: Axes | None,
    texts: list[str],
    labels: PlotLabels,
    values: Array,
    measure: str,
    title: str,
    baseline: float = 0,
) -> Axes:
    left_margin, row_height = estimate_label_size(texts)
    ax = _prepare_axes(ax, left_margin + 5, 1.3 + (row_height + 0.1) * len(texts))
    ax.barh(range(len(texts)), values, left=baseline, color=_BAR_COLOR)
    ax.set_yticks(range(len(texts)), texts, fontsize=FONT_SIZE, **labels.style)
    ax.set(xlabel=measure, ylim=(max(len(texts), 1) - 0.4, -0.6))
    ax.set_title(title, fontsize=11)
    return ax


def _format_title(drawn_count: int, total_count: int, plural_noun: str, by: str) -> str:
    total = format_count(total_count, plural_noun)
    return total if drawn_count == total_count else f"The top {drawn_count:,} of {total}, by {by}"


def _wrap_itemsets(
    itemsets: Iterable[tuple[Item, ...]], labels: PlotLabels, width: int = 72
) -> list[str]:
    """Format `itemsets` with all their items, wrapped at `width` characters."""
    token_lists = (
        tokenize_itemset([labels.texts[item] for item in items], max_count=None)
        for items in itemsets
    )
    return ["\n".join(wrap_tokens(tokens, width)) for tokens in token_lists]


def _clip_infinity(values: Array) -> Array:
    """Replace positive infinity by the largest finite value, or by 1 if all are infinite."""
    values = values.astype(float)
    initial = 1 if np.isinf(values).all() else -np.inf
    return np.minimum(values, values[np.isfinite(values)].max(initial=initial))
