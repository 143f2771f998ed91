"""The knowledge base as sorted integer edges, each fact once forwards and once backwards.

A *step* is a relation with a direction: 2 * relation + 1 forwards, 2 * relation + 2 backwards.
A *path* is a sequence of steps, written as one integer in base `Graph.base`, first step lowest.
"""

import numpy as np
import polars as pl

from hyperqa.tasks.graph.arrays import Columns, EntityCodes, Ints, RowNumbers, Steps, spread
from hyperqa.tasks.graph.indexes import Arrays, as_arrays

INVERSE_MARK = "^"


def reverse(steps: Steps) -> Steps:
    return steps + 2 * (steps % 2) - 1


def _base(relation_count: int) -> int:
    return 2 * relation_count + 1


def _sorted_pairs(keys: Ints, nodes: EntityCodes, entity_count: int) -> tuple[Ints, EntityCodes]:
    """Sort by key and then node. Where both fit in one integer that is many times faster, and overwrites `keys`."""
    node_bits = entity_count.bit_length()
    if int(keys.max(initial=0)).bit_length() + node_bits >= np.iinfo(np.int64).bits:
        order = np.lexsort((nodes, keys))
        return keys[order], nodes[order]
    keys <<= node_bits
    keys |= nodes
    keys.sort()
    nodes = keys.astype(np.int32) & (1 << node_bits) - 1
    keys >>= node_bits
    return keys, nodes


def edge_arrays(facts: pl.DataFrame, relation_count: int, entity_count: int) -> Arrays:
    head, relation, tail = (facts[column].to_numpy() for column in ("head", "relation", "tail"))
    base = _base(relation_count)
    keys: Ints = np.concatenate([head, tail], dtype=np.int64)
    keys *= base
    keys += np.r_[2 * relation + 1, 2 * relation + 2]
    keys, tails = _sorted_pairs(keys, np.r_[tail, head].astype(np.int32), entity_count)
    opens_span = np.ones(len(keys), bool)
    opens_span[1:] = keys[1:] != keys[:-1]
    in_degree = np.bincount(tail, minlength=entity_count)
    degree = in_degree + np.bincount(head, minlength=entity_count)
    by_relation, fact_tails = _sorted_pairs(relation.astype(np.int64) * entity_count + head, tail, entity_count)
    return as_arrays(
        tails=tails,
        steps=(keys % base).astype(np.int32),
        # One more span lies past the end, where a search for a missing key may land.
        span_keys=np.r_[keys[opens_span], np.iinfo(np.int64).max],
        span_starts=np.r_[opens_span.nonzero()[0], len(keys), len(keys)],
        degree=degree,
        in_degree=in_degree,
        first_edge=degree.cumsum() - degree,
        fact_heads=(by_relation % max(entity_count, 1)).astype(np.int32),
        fact_tails=fact_tails.astype(np.int32),
        first_fact=by_relation.searchsorted(np.arange(relation_count + 1) * entity_count),
    )


class Graph:
    """Edges are sorted by node, step and tail. A *span* is one node's edges of one step."""

    def __init__(self, arrays: Arrays, relations: list[str]) -> None:
        self.relations = relations
        self.base = _base(len(relations))
        self.tails: EntityCodes = arrays["tails"].to_numpy()
        self.steps: Steps = arrays["steps"].to_numpy()
        self.degree: Ints = arrays["degree"].to_numpy()
        self.in_degree: Ints = arrays["in_degree"].to_numpy()
        self._span_keys = arrays["span_keys"].to_numpy()
        self._span_starts = arrays["span_starts"].to_numpy()
        self._first_edge = arrays["first_edge"].to_numpy()
        self._fact_heads = arrays["fact_heads"].to_numpy()
        self._fact_tails = arrays["fact_tails"].to_numpy()
        self._first_fact = arrays["first_fact"].to_numpy()

    @classmethod
    def of(cls, facts: pl.DataFrame, relations: list[str], entity_count: int) -> "Graph":
        return cls(edge_arrays(facts, len(relations), entity_count), relations)

    def span(self, nodes: EntityCodes, steps: Steps) -> tuple[RowNumbers, Ints]:
        """Where in `tails` each node's edges of one step start, and how many there are."""
        keys = nodes.astype(np.int64) * self.base + steps
        place = np.searchsorted(self._span_keys, keys)
        start = self._span_starts[place]
        return start, np.where(self._span_keys[place] == keys, self._span_starts[place + 1] - start, 0)

    def edges_from(self, nodes: EntityCodes, *, inverse: bool) -> Columns:
        owner, edge = spread(self._first_edge[nodes], self.degree[nodes])
        if not inverse:
            forward = self.steps[edge] % 2 == 1
            owner = owner[forward]
            edge = edge[forward]
        return {"node": nodes[owner].astype(np.int32), "step": self.steps[edge], "next": self.tails[edge]}

    def pairs(self, step: int) -> tuple[EntityCodes, EntityCodes]:
        """Where each edge of one step starts and ends, in the order of its facts' heads."""
        relation = (step - 1) // 2
        rows = slice(*self._first_fact[relation : relation + 2])
        heads = self._fact_heads[rows]
        tails = self._fact_tails[rows]
        return (heads, tails) if step % 2 else (tails, heads)

    def steps_of(self, path: int) -> list[int]:
        steps = []
        while path:
            path, step = divmod(path, self.base)
            steps.append(step)
        return steps

    def relation_of(self, step: int) -> str:
        return self.relations[(step - 1) // 2]

    def label(self, step: int) -> str:
        return ("" if step % 2 else INVERSE_MARK) + self.relation_of(step)

    def labels(self, path: int) -> list[str]:
        return [self.label(step) for step in self.steps_of(path)]
