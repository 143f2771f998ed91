"""Worlds made by the real build, and a program's answers by both routes."""

from functools import reduce

import numpy as np

from hyperqa.flows import api
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.sql import spell
from hyperqa.tasks.programs.world import World
from hyperqa.warehouse import Warehouse


def built(source, warehouse):
    api.build(source, warehouse=warehouse, hops=1)
    store = Warehouse(warehouse)
    return World(Knowledge(store, store.manifest().tables))


def answers(executor, program):
    result = executor.run(program)
    if isinstance(program, nodes.Things):
        return sorted(executor.world.names(result))
    if isinstance(program, nodes.Truth):
        return ["yes" if result else "no"]
    return [] if result is None else [spell(result)]


def first_column(rows):
    return sorted(row[0] if isinstance(row[0], str) else spell(row[0]) for row in rows)


class Terms:
    """Programs by names and relations, with `^relation` for a step backwards."""

    def __init__(self, world):
        self.world = world
        self._names = world.names(np.arange(world.size))

    def code(self, name):
        return self._names.index(name)

    def step(self, label):
        step = nodes.forward_step(self.world.relations.index(label.removeprefix("^")))
        return nodes.opposite(step) if label.startswith("^") else step

    def named(self, *names):
        return reduce(nodes.Either, [nodes.Named((self.code(name),)) for name in names])

    def path(self, start, *labels):
        return reduce(nodes.Follow, map(self.step, labels), self.named(start) if isinstance(start, str) else start)
