"""Worlds made by the real build, and a program's answers by both routes."""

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
