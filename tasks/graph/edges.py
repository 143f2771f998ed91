"""The knowledge base as sorted integer edges, each fact once forwards and once backwards.

A *step* is a relation with a direction: 2 * relation + 1 forwards, 2 * relation + 2 backwards.
A *path* is a sequence of steps, written as one integer in base `Graph.base`, first step lowest.
"""

import numpy as np
import polars as pl

from hyperqa.tasks.graph.arrays import Columns, Ints, spread

INVERSE_MARK = "^"


def reverse(steps: Ints) -> Ints:
    return steps + 2 * (steps % 2) - 1


class Graph:
    def __init__(self, facts: pl.DataFrame, relations: list[str], entity_count: int) -> None:
        self.relations, self.base = relations, 2 * len(relations) + 1
        head, relation, tail = (facts[column].to_numpy() for column in ("head", "relation", "tail"))
        edges = pl.DataFrame(
            {
                "key": np.r_[head, tail].astype(np.int64) * self.base + np.r_[2 * relation + 1, 2 * relation + 2],
                "tail": np.r_[tail, head],
            }
        ).sort("key", "tail")
        keys, self.tails = edges["key"].to_numpy(), edges["tail"].to_numpy()
        self.steps = (keys % self.base).astype(np.int32)
        first = np.flatnonzero(np.diff(keys, prepend=-1))
        self._keys = np.r_[keys[first], np.iinfo(np.int64).max]
        self._starts = np.r_[first, len(keys), len(keys)]
        self.degree = np.bincount(keys // self.base, minlength=entity_count)
        self.in_degree = np.bincount(tail, minlength=entity_count)
        self._first_edge = np.cumsum(self.degree) - self.degree

    def span(self, nodes: Ints, steps: Ints) -> tuple[Ints, Ints]:
        """Where in `tails` each node's edges of one step start, and how many there are."""
        keys = nodes.astype(np.int64) * self.base + steps
        place = np.searchsorted(self._keys, keys)
        start = self._starts[place]
        return start, np.where(self._keys[place] == keys, self._starts[place + 1] - start, 0)

    def edges_from(self, nodes: Ints, *, inverse: bool) -> Columns:
        owner, edge = spread(self._first_edge[nodes], self.degree[nodes])
        if not inverse:
            forward = self.steps[edge] % 2 == 1
            owner, edge = owner[forward], edge[forward]
        return {"node": nodes[owner].astype(np.int32), "step": self.steps[edge], "next": self.tails[edge]}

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
