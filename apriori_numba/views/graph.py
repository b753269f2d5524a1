"""Rules as a bipartite graph. Each node has its own cell of a grid, so no labels overlap."""

from __future__ import annotations

import textwrap
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from ..extras import import_optional
from ..typing import Array, Item
from .edge_routing import EdgeRouter
from .labels import FONT_SIZE, PlotLabels, estimate_label_size
from .text import get_display_width

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from networkx import Graph

EDGE_COLOR = "#8a8a8a"
_LINE_WIDTH = 14
"""The number of characters at which labels wrap."""
_LABEL_SPACING = np.array([0.3, 0.3])
"""The distance between two labels, in inches."""
_DOT_SIZE = (0.25, 0.25)


class RuleGraph:
    """The layout of `rules`, in inches: the total `size`, and a row of `rule_positions` each."""

    def __init__(self, rules: Iterable[tuple[tuple[Item, ...], tuple[Item, ...]]]) -> None:
        self._graph, rule_nodes = import_optional("networkx", "plot").DiGraph(), []
        for number, (antecedent, consequent) in enumerate(rules, 1):
            rule_nodes.append(node := ("rule", number))
            self._graph.add_edges_from((("item", item), node) for item in antecedent)
            self._graph.add_edges_from((node, ("item", item)) for item in consequent)
        self._labels = PlotLabels(name for kind, name in self._graph if kind == "item")
        self._texts = {item: _wrap_label(text) for item, text in self._labels.texts.items()}
        nodes = list(self._graph)
        sizes = [
            np.add(estimate_label_size([self._texts[name]]), 0.1) if kind == "item" else _DOT_SIZE
            for kind, name in nodes
        ]
        positions = _lay_out_components(self._graph.to_undirected())
        cell_size = np.add(estimate_label_size(self._texts.values()), 0.1) + _LABEL_SPACING
        centers, cells, self.size = _snap_to_grid([positions[node] for node in nodes], cell_size)
        router = EdgeRouter(
            np.array(sizes).reshape(-1, 2),
            np.array([kind == "item" for kind, _ in nodes], bool),
            [(nodes.index(source), nodes.index(target)) for source, target in self._graph.edges],
            self.size,
        )
        points, self._curvatures = router.route_edges(centers, cells)
        self._positions = {node: (x, y) for node, (x, y) in zip(nodes, points, strict=True)}
        self.rule_positions = np.reshape([self._positions[node] for node in rule_nodes], (-1, 2))

    def draw(self, ax: Axes) -> None:
        """Draw the labels and the edges, scaled down if `ax` is smaller than `size`."""
        background = import_optional("matplotlib", "plot").rcParams["axes.facecolor"]
        axes_size = np.array(ax.get_position().size) * ax.figure.bbox.size / ax.figure.dpi
        scale = min(1.0, *(axes_size / self.size))
        box_style = {"boxstyle": "round,pad=0.3", "fc": background, "ec": EDGE_COLOR, "lw": 0.6}
        boxes = {
            ("item", item): ax.text(
                *self._positions["item", item],
                text,
                ha="center",
                va="center",
                fontsize=FONT_SIZE * scale,
                bbox=box_style,
                zorder=2,
                **self._labels.style,
            ).get_bbox_patch()
            for item, text in self._texts.items()
        }
        # A box has no size until it is drawn, so the arrows that end at it have a higher zorder.
        for (source, target), curvature in zip(self._graph.edges, self._curvatures, strict=True):
            arrow = {
                "arrowstyle": "-|>",
                "connectionstyle": f"arc3,rad={curvature}",
                "color": EDGE_COLOR,
                "linewidth": 0.8,
                "patchA": boxes.get(source),
                "patchB": boxes.get(target),
                "shrinkB": 1 if target in boxes else 8,
            }
            endpoints = self._positions[target], self._positions[source]
            ax.annotate("", *endpoints, arrowprops=arrow, zorder=3, fontsize=12 * scale)
        # An arc is drawn in display coordinates, so it follows its route only at this aspect.
        ax.set(xlim=(0, self.size[0]), ylim=(0, self.size[1]), aspect="equal")
        ax.set_axis_off()


def _wrap_label(text: str) -> str:
    """Wrap `text` between words. Only a word longer than twice `_LINE_WIDTH` is split."""
    max_word_width = max(map(get_display_width, text.split()), default=0)
    width = max(_LINE_WIDTH, min(max_word_width, 2 * _LINE_WIDTH))
    return textwrap.fill(text, max(width * len(text) // max(get_display_width(text), 1), 1))


def _lay_out_components(graph: Graph) -> dict[Hashable, Array]:
    """Lay out each connected component in a square with an area of its node count, in rows."""
    networkx = import_optional("networkx", "plot")
    positions: dict[Hashable, Array] = {}
    x, y, row_height, max_width = 0.0, 0.0, 0.0, 1.35 * np.sqrt(len(graph))
    for component in sorted(networkx.connected_components(graph), key=len, reverse=True):
        size, subgraph = np.sqrt(len(component)), networkx.Graph()
        subgraph.add_nodes_from(node for node in graph if node in component)  # Deterministic order.
        subgraph.add_edges_from(graph.edges(list(subgraph)))
        if x and x + size > max_width:
            x, y, row_height = 0.0, y - row_height, 0.0
        center = x + size / 2, y - size / 2
        positions |= networkx.kamada_kawai_layout(subgraph, scale=0.5 * size - 0.35, center=center)
        x, row_height = x + size, max(row_height, size)
    return positions


def _snap_to_grid(positions: list[Array], cell_size: Array) -> tuple[Array, Array, Array]:
    """Assign `positions` to distinct cells with minimal displacement.

    Return the centers of all cells, the cell index of each position, and the grid's size.
    """
    cell_count = max(3 * len(positions) // 2, 4)
    column_count = int(np.ceil(np.sqrt(1.3 * cell_count * cell_size[1] / cell_size[0])))
    row_count = -(-cell_count // column_count)
    cells = [(x + y % 2 / 2, y) for y in range(row_count) for x in range(column_count)]
    centers, extent = np.array(cells) + 0.5, np.array([column_count + 0.5, row_count])
    if not positions:
        return centers * cell_size, np.empty(0, int), extent * cell_size
    points = np.array(positions)
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(1e-9) * (extent - 1) + 0.5
    distances = (((points[:, None] - centers) * cell_size) ** 2).sum(axis=2)
    _, cell_indices = import_optional("scipy.optimize", "plot").linear_sum_assignment(distances)
    return centers * cell_size, cell_indices, extent * cell_size
