"""Choosing an arc for each edge of a graph, and moving nodes until no arc crosses a label."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from ..typing import Array

_CURVATURES = np.array([0.08, -0.08, 0.2, -0.2, 0.35, -0.35, 0.5, -0.5, 0.7, -0.7])
"""The candidates for the `rad` of matplotlib's `arc3`, flattest first."""
_CURVE_PARAMETERS = np.linspace(0, 1, 60)[:, None]
_LABEL_COST = 100
"""The cost of crossing a label. Crossing a dot or leaving the figure costs 1."""
_NEIGHBOR_COUNT = 12
_MAX_CROSSING_TESTS = 400_000
"""Limits the local search, in tests of one edge against one node."""


class EdgeRouter:
    """Routes `edges`, pairs of node indices, around nodes with the given `sizes`."""

    def __init__(
        self, sizes: Array, is_label: Array, edges: list[tuple[int, int]], figure_size: Array
    ) -> None:
        self._half_sizes, self._node_costs = sizes / 2, np.where(is_label, _LABEL_COST, 1)
        self._edges, self._figure_size = edges, figure_size

    def route_edges(self, centers: Array, cells: Array) -> tuple[Array, Array]:
        """Return each node's position and each edge's curvature.

        A node starts at the row of `centers` that `cells` gives. While an edge crosses a label,
        the first move of one of its nodes that lowers the total cost is applied.
        """
        costs = self._compute_costs(centers[cells])
        remaining_trials = _MAX_CROSSING_TESTS // max(len(self._edges) * len(cells), 1)
        while True:
            blocked_edges = np.flatnonzero(costs.min(axis=1) >= _LABEL_COST)
            for moved in islice(self._iter_moves(centers, cells, blocked_edges), remaining_trials):
                remaining_trials -= 1
                moved_costs = self._compute_costs(centers[moved])
                if moved_costs.min(axis=1).sum() < costs.min(axis=1).sum():
                    cells, costs = moved, moved_costs
                    break
            else:
                return centers[cells], _CURVATURES[costs.argmin(axis=1)]

    def _iter_moves(self, centers: Array, cells: Array, edges: Array) -> Iterator[Array]:
        """Yield `cells` with an end of one of `edges` in a nearby cell, swapped if it is taken."""
        for edge in edges:
            nodes = self._edges[edge]
            for node, other in nodes, nodes[::-1]:
                midpoint = (centers[cells[node]] + centers[cells[other]]) / 2
                for cell in np.linalg.norm(centers - midpoint, axis=1).argsort()[:_NEIGHBOR_COUNT]:
                    moved = np.where(cells == cell, cells[node], cells)
                    moved[node] = cell
                    yield moved

    def _compute_costs(self, positions: Array) -> Array:
        """Return the cost of each edge with each of `_CURVATURES`."""
        costs, t = np.empty((len(self._edges), len(_CURVATURES))), _CURVE_PARAMETERS
        for index, (source, target) in enumerate(self._edges):
            start, end = positions[source], positions[target]
            controls = (start + end) / 2 + np.outer(_CURVATURES, (end - start)[::-1] * [1, -1])
            curves = (1 - t) ** 2 * start + 2 * t * (1 - t) * controls[:, None] + t**2 * end
            is_near_x, is_near_y = (
                np.abs(curves[..., axis, None] - positions[:, axis]) < self._half_sizes[:, axis]
                for axis in range(2)
            )
            is_crossed = (is_near_x & is_near_y).any(axis=1)
            is_crossed[:, [source, target]] = False
            is_outside = ((curves < 0) | (curves > self._figure_size)).any(axis=(1, 2))
            costs[index] = is_crossed @ self._node_costs + is_outside
        return costs
