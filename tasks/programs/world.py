"""All that a program can read: edges, values, classes and names."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.graph.arrays import spread
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.programs.nodes import Code, Step, forward_step, relation_of

Codes = NDArray[np.integer]
Floats = NDArray[np.float64]
NOTHING: Codes = np.zeros(0, np.int32)
_TRUE = ("true", "yes", "y", "t", "1")


class World:
    """One commit's knowledge base. Each set that it gives is sorted and has no repeats."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.knowledge = knowledge
        self.graph = knowledge.graph
        relations = knowledge["relations"]
        self.relations: list[str] = relations["relation"].to_list()
        self.value_types: list[str] = relations["value_type"].to_list()
        self.units: list[str | None] = relations["unit"].to_list()
        self._reached: dict[Step, Codes] = {}

    @property
    def size(self) -> int:
        return len(self.graph.degree)

    def value_type(self, step: Step) -> str:
        return self.value_types[relation_of(step)]

    def follow(self, nodes: Codes, step: Step) -> tuple[Codes, Codes]:
        """Each edge of one step from these nodes: the row of its start in `nodes`, and its end."""
        rows, edges = spread(*self.graph.span(nodes, np.int64(step)))
        return rows, self.graph.tails[edges]

    def edges_from(self, nodes: Codes) -> tuple[Codes, Codes]:
        """The step and the end of every edge that leaves these nodes."""
        edges = self.graph.edges_from(nodes, inverse=True)
        return edges["step"], edges["next"]

    def degree(self, nodes: Codes) -> Codes:
        return self.graph.degree[nodes]

    def reached(self, step: Step) -> Codes:
        if step not in self._reached:
            self._reached[step] = np.unique(self.graph.tails[self.graph.steps == step])
        return self._reached[step]

    @cached_property
    def facts(self) -> pl.DataFrame:
        return self.knowledge["facts"]

    @cached_property
    def classes(self) -> pl.DataFrame:
        """(entity, class, inferred)."""
        return self.knowledge["classes"]

    @cached_property
    def _members(self) -> dict[str, Codes]:
        groups = self.classes.group_by("class").agg(pl.col("entity").unique().sort())
        return {name: groups["entity"][row].to_numpy() for row, name in enumerate(groups["class"])}

    def members(self, of_class: str) -> Codes:
        return self._members.get(of_class, NOTHING)

    @cached_property
    def _values(self) -> dict[int, tuple[Codes, Floats]]:
        by_relation = self.knowledge["values"].sort("tail").partition_by("relation")
        return {rows["relation"][0]: (rows["tail"].to_numpy(), rows["value"].to_numpy()) for rows in by_relation}

    def values(self, step: Step) -> tuple[Codes, Floats]:
        """The tails of a relation that are numbers or dates, and those."""
        return self._values.get(relation_of(step), (NOTHING, np.zeros(0)))

    def values_of(self, tails: Codes, step: Step) -> Floats:
        """NaN for a tail that has none, such as "unknown"."""
        known, values = self.values(step)
        if not len(known):
            return np.full(len(tails), np.nan)
        rows = known.searchsorted(tails).clip(max=len(known) - 1)
        return np.where(known[rows] == tails, values[rows], np.nan)

    def flags(self, step: Step, holds: bool) -> tuple[Code, ...]:
        """The tails of a yes-or-no relation that mean yes, or those that mean no."""
        tails = self.reached(forward_step(relation_of(step)))
        names = zip(tails.tolist(), self.names(tails), strict=True)
        return tuple(code for code, name in names if (name.lower() in _TRUE) == holds)

    def names(self, nodes: Codes) -> list[str]:
        return self.knowledge["entities"]["name"].gather(nodes).to_list()

    def name(self, node: Code) -> str:
        return self.knowledge["entities"]["name"][int(node)]
