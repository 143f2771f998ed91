"""A program as a query over the public views. Each set is one table of a WITH clause, with the column `entity`."""

import math
from collections.abc import Callable
from typing import Any

from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.executor import DECIMALS
from hyperqa.tasks.programs.nodes import Comparison, Leg, Measure, Node, Program, Step, Things, is_forward, relation_of
from hyperqa.tasks.programs.photo_sql import PhotoTables, quoted
from hyperqa.tasks.programs.world import World

SHOWN_DECIMALS = 6
_EXACT_DIGITS = 15  # a longer literal would be read as a decimal, and then miss its double
_AGGREGATES = {"sum": "sum", "mean": "avg"}


def spell(number: float) -> str:
    """Plain digits, with no exponent and no needless zeros."""
    digits = f"{number:.{SHOWN_DECIMALS}f}".rstrip("0").rstrip(".")
    return "0" if digits == "-0" else digits


def sql(world: World, program: Program) -> str:
    """A query whose first column holds the program's answers."""
    return Query(world, program).text()


def _number(value: float) -> str:
    if math.isinf(value):
        return f"'{value}'::DOUBLE"
    digits = repr(float(value)).removesuffix(".0")
    return digits if len(digits) <= _EXACT_DIGITS or "e" in digits else f"{digits}e0"


def within(value: str, comparison: Comparison, bound: nodes.Spans) -> str:
    if not bound.spans:
        return "false"
    lows, highs = zip(*bound.spans, strict=True)
    if comparison != "=":
        edge = {"<": max(lows), "<=": max(highs), ">": min(highs), ">=": min(lows)}[comparison]
        return f"{value} {comparison} {_number(edge)}"
    tests = [
        f"{value} = {_number(low)}" if low == high else f"{value} BETWEEN {_number(low)} AND {_number(high)}"
        for low, high in bound.spans
    ]
    return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"


def _columns(step: Step) -> tuple[str, str]:
    """Where a step starts and where it ends."""
    return ("head", "tail") if is_forward(step) else ("tail", "head")


class Query:
    def __init__(self, world: World, program: Program) -> None:
        self.world = world
        self.program = program
        self.photos = PhotoTables(world, program)
        self.tables: dict[str, str] = {}  # each query's name

    def text(self) -> str:
        last = self.answers()
        tables = [f"{name} AS ({query})" for query, name in self.tables.items()]
        recursive = " RECURSIVE" if any(isinstance(node, nodes.Onward) for node in self.program.walk()) else ""
        return f"WITH{recursive}\n  " + ",\n  ".join(tables) + f"\n{last}"

    def answers(self) -> str:
        program = self.program
        if isinstance(program, Things):
            found = self.table(program)
            names = self.photos.names()
            source = self.add(names, "names") if names else "entities"
            return f"SELECT name AS answer, entity FROM {source} WHERE entity IN (FROM {found}) ORDER BY ALL"
        if isinstance(program, nodes.Truth):
            return f"SELECT if({self.query(program)}, 'yes', 'no') AS answer"
        if isinstance(program, nodes.Count):
            return self.query(program)
        return f"SELECT round(value, {SHOWN_DECIMALS}) AS answer FROM {self.table(program)} WHERE value IS NOT NULL"

    def query(self, node: Node) -> str:
        return _OPERATORS[type(node)](self, node)

    def add(self, query: str, stem: str) -> str:
        return self.tables.setdefault(query, f"{stem}{len(self.tables) + 1}")

    def table(self, node: Node) -> str:
        return self.add(self.query(node), "set" if isinstance(node, Things) else "number")

    def facts(self, step: Step) -> tuple[str, str]:
        """The table that holds a step's facts, and the condition that picks them."""
        relation = f"relation = {quoted(self.world.relations[relation_of(step)])}"
        if self.world.is_photo_step(step):
            return self.add(self.photos.facts(step), "photo_facts"), relation
        return "facts", relation

    def rows(self, node: nodes.Follow) -> str:
        source = self.table(node.source)
        facts, relation = self.facts(node.step)
        return f"FROM {facts} WHERE {relation} AND {_columns(node.step)[0]} IN (FROM {source})"

    def values(self, node: nodes.Follow) -> str:
        value = "value" if is_forward(node.step) else "NULL::DOUBLE AS value"
        return self.add(f"SELECT {value} {self.rows(node)}", "values")

    def elapsed(self, low: str, high: str, step: Step) -> str:
        distance = f"round({high} - {low}, {DECIMALS})"
        if self.world.value_type(step) != "date":
            return distance
        return f"floor({distance}) - ({low} < 0 AND {high} >= 1)::INTEGER"

    # Sets

    def named(self, node: nodes.Named | nodes.Pictured) -> str:
        ids = ", ".join(quoted(self.world.id_of(code)) for code in sorted(set(node.codes)))
        return f"SELECT {ids} AS entity" if len(set(node.codes)) == 1 else f"SELECT unnest([{ids}]::TEXT[]) AS entity"

    def members(self, node: nodes.Members) -> str:
        query = f"SELECT DISTINCT entity FROM classes WHERE class = {quoted(node.of_class)}"
        pictured = self.photos.members(node.of_class)
        return f"{query} UNION SELECT entity FROM ({pictured})" if pictured else query

    def reached(self, node: nodes.Reached) -> str:
        facts, relation = self.facts(node.step)
        return f"SELECT DISTINCT {_columns(node.step)[1]} AS entity FROM {facts} WHERE {relation}"

    def follow(self, node: nodes.Follow) -> str:
        return f"SELECT DISTINCT {_columns(node.step)[1]} AS entity {self.rows(node)}"

    def onward(self, node: nodes.Onward) -> str:
        first = self.follow(nodes.Follow(node.source, node.step))
        facts, relation = self.facts(node.step)
        start, end = _columns(node.step)
        name = f"onward{len(self.tables) + 1}"
        self.tables[f"{first} UNION SELECT {end} FROM {facts} JOIN {name} ON {start} = entity WHERE {relation}"] = name
        return f"FROM {name}"

    def combined(self, node: nodes.Both | nodes.Either | nodes.Without) -> str:
        operator = {nodes.Both: "INTERSECT", nodes.Either: "UNION", nodes.Without: "EXCEPT"}[type(node)]
        return f"FROM {self.table(node.left)} {operator} FROM {self.table(node.right)}"

    def compared(self, node: nodes.Compared) -> str:
        if isinstance(node.bound, nodes.Spans):
            test = within("value", node.comparison, node.bound)
        elif isinstance(node.bound, nodes.Follow):
            test = f"value {node.comparison} ANY (FROM {self.values(node.bound)})"
        else:
            test = f"round(value, {DECIMALS}) {node.comparison} (FROM {self.table(node.bound)})"
        facts, relation = self.facts(node.step)
        return f"SELECT DISTINCT head AS entity FROM {facts} WHERE {relation} AND {test}"

    def having(self, node: nodes.Having) -> str:
        measured = self.measured(node.source, node.measure)
        return f"SELECT DISTINCT entity FROM {measured} WHERE {within('value', node.comparison, node.bound)}"

    def extreme(self, node: nodes.Extreme) -> str:
        measured = self.measured(node.source, node.measure)
        order = "max(value) DESC" if node.greatest else "min(value)"
        rank, comparison = ("dense_rank", "=") if node.only_last else ("rank", "<=")
        place = f"{rank}() OVER (ORDER BY {order}) {comparison} {node.places}"
        return f"SELECT entity FROM {measured} GROUP BY entity QUALIFY {place}"

    # Measures

    def along(self, source: Things, legs: tuple[Leg, ...]) -> str:
        """(entity, via, reached, value): each member, with the distinct facts of the last leg."""
        table = self.table(source)
        at = "entity"
        for leg in legs:
            start, end = _columns(leg.step)
            facts, test = self.facts(leg.step)
            if leg.within is not None:
                test += f" AND {end} IN (FROM {self.table(leg.within)})"
            value = "f.value" if is_forward(leg.step) else "NULL::DOUBLE AS value"
            columns = f"entity, {start} AS via, {end} AS reached, {value}"
            table = self.add(
                f"SELECT DISTINCT {columns} FROM {table} JOIN {facts} f ON {start} = {at} WHERE {test}", "leg"
            )
            at = f"{table}.reached"
        return table

    def measured(self, source: Things, measure: Measure) -> str:
        """(entity, value)."""
        ends = self.along(source, measure.legs)
        if measure.how == "count":
            members = f"{self.table(source)} LEFT JOIN {ends} USING (entity)"
            query = f"SELECT entity, count(DISTINCT reached) AS value FROM {members} GROUP BY entity"
        elif measure.how == "value":
            query = f"SELECT entity, value FROM {ends} WHERE value IS NOT NULL"
        elif measure.until is not None:
            pairs = f"{ends} a JOIN {self.along(source, (Leg(measure.until),))} b USING (entity)"
            sides = "min(a.value), min(b.value)"
            span = self.elapsed(f"least({sides})", f"greatest({sides})", measure.legs[0].step)
            query = f"SELECT entity, {span} AS value FROM {pairs} WHERE a.value + b.value IS NOT NULL GROUP BY entity"
        else:
            total = f"round({_AGGREGATES[measure.how]}(value), {DECIMALS})"
            query = f"SELECT entity, {total} AS value FROM {ends} WHERE value IS NOT NULL GROUP BY entity"
        return self.add(query, "measure")

    # Numbers and truths

    def count(self, node: nodes.Count) -> str:
        return f"SELECT count(*) AS answer FROM {self.table(node.source)}"

    def total(self, node: nodes.Total) -> str:
        return f"SELECT round({_AGGREGATES[node.how]}(value), {DECIMALS}) AS value FROM {self.values(node.values)}"

    def spread(self, node: nodes.Spread) -> str:
        parts = [self.values(part) for part in node.values]
        together = " UNION ALL ".join(f"FROM {part}" for part in parts)
        each_known = " AND ".join(f"(SELECT count(value) FROM {part}) > 0" for part in parts)
        distance = self.elapsed("min(value)", "max(value)", node.values[0].step)
        return f"SELECT {distance} AS value FROM ({together}) WHERE {each_known}"

    def is_in(self, node: nodes.IsIn) -> str:
        members, among = self.table(node.members), self.table(node.among)
        if node.every:
            return f"EXISTS (FROM {members}) AND NOT EXISTS (FROM {members} EXCEPT FROM {among})"
        return f"EXISTS (FROM {members} INTERSECT FROM {among})"

    def exists(self, node: nodes.Exists) -> str:
        return f"EXISTS (FROM {self.table(node.source)})"

    def share(self, node: nodes.Share) -> str:
        ends = self.along(node.source, node.legs)
        everyone = f"count(DISTINCT entity) = (SELECT count(*) FROM {self.table(node.source)})"
        return f"EXISTS (SELECT reached FROM {ends} GROUP BY reached HAVING {everyone})"


_OPERATORS: dict[type[Node], Callable[[Query, Any], str]] = {
    nodes.Named: Query.named,
    nodes.Pictured: Query.named,
    nodes.Members: Query.members,
    nodes.Reached: Query.reached,
    nodes.Follow: Query.follow,
    nodes.Onward: Query.onward,
    nodes.Both: Query.combined,
    nodes.Either: Query.combined,
    nodes.Without: Query.combined,
    nodes.Compared: Query.compared,
    nodes.Having: Query.having,
    nodes.Extreme: Query.extreme,
    nodes.Count: Query.count,
    nodes.Total: Query.total,
    nodes.Spread: Query.spread,
    nodes.IsIn: Query.is_in,
    nodes.Exists: Query.exists,
    nodes.Share: Query.share,
}
