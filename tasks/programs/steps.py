"""Taking one step through a graph, at the least cost for the size of the set."""

from bisect import bisect_left, bisect_right

import numpy as np

from hyperqa.tasks.graph.arrays import spread
from hyperqa.tasks.graph.edges import Graph
from hyperqa.tasks.programs.nodes import Code, Step
from hyperqa.tasks.programs.sets import NOTHING, Codes, as_set, distinct

_FEW_NODES = 8
_FEW_EDGES = 48
_MAX_TABLE_CELLS = 1 << 22  # nodes times steps; a larger graph is searched instead


class Stepper:
    """A node above the graph's own has no edges in it."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._size = len(graph.degree)
        # Indexing a memoryview gives a plain int, many times faster than an array does.
        self._first_edge = np.r_[0, graph.degree.cumsum()].data
        self._steps = graph.steps.data
        self._plain_tails = graph.tails.data
        self._tails = graph.tails
        self._tabled = self._size * graph.base <= _MAX_TABLE_CELLS
        self._spans: dict[Step, tuple[Codes, Codes]] = {}
        self._reached: dict[Step, Codes] = {}

    def span(self, nodes: Codes, step: Step) -> tuple[Codes, Codes]:
        if not self._tabled:
            return self.graph.span(nodes, np.array(step))
        if step not in self._spans:
            self._spans[step] = self.graph.span(np.arange(self._size + 1), np.array(step))
        starts, counts = self._spans[step]
        return starts.take(nodes, mode="clip"), counts.take(nodes, mode="clip")

    def _edges_of(self, node: Code, step: Step) -> slice:
        if node >= self._size:
            return slice(0)
        last = self._first_edge[node + 1]
        first = bisect_left(self._steps, step, self._first_edge[node], last)
        return slice(first, bisect_right(self._steps, step, first, last))

    def ends_of(self, node: Code, step: Step) -> Codes:
        return self._tails[self._edges_of(node, step)]

    def follow(self, nodes: Codes, step: Step) -> tuple[Codes, Codes]:
        if len(nodes) == 1:
            ends = self.ends_of(nodes.item(), step)
            return np.zeros(len(ends), np.int64), ends
        rows, edges = spread(*self.span(nodes, step))
        return rows, self._tails[edges]

    def ends(self, nodes: Codes, step: Step) -> Codes:
        if len(nodes) == 1:
            return self.ends_of(nodes.item(), step)
        if not len(nodes):
            return NOTHING
        if len(nodes) > _FEW_NODES:
            return distinct(self.follow(nodes, step)[1])
        found: list[Code] = []
        for node in nodes.tolist():
            part = self._plain_tails[self._edges_of(node, step)]
            if len(found) + len(part) > _FEW_EDGES:
                return distinct(self.follow(nodes, step)[1])
            found += part
        return as_set(found)

    def own(self, nodes: Codes) -> Codes:
        return nodes[nodes < self._size]

    def degree(self, nodes: Codes) -> Codes:
        if not self._size:
            return np.zeros(len(nodes), np.int64)
        return self.graph.degree.take(nodes, mode="clip") * (nodes < self._size)

    def reached(self, step: Step) -> Codes:
        if step not in self._reached:
            self._reached[step] = distinct(self.graph.pairs(step)[1])
        return self._reached[step]
