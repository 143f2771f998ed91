"""Programs on the executor, beside the same queries on DuckDB and on Oxigraph.

    python benchmarks/programs.py SOURCE [--programs FILE] [--count 500] [--subset NAME]

FILE is a pickled list of programs for that source; only open one that you wrote. Without it the programs are seeded
random ones that fit the source's types, and not those of real questions.

Each engine has one thread and its data in memory, and gives ids, not names. Each query is warmed and then timed three
times, and its best time counts. The executor forgets its results before each run. DuckDB runs the program's own SQL on
integer ids. Oxigraph runs the programs that `Sparql` can say. Every result is checked against the executor's.
"""

import argparse
import math
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyoxigraph

from hyperqa.flows import api
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.executor import DECIMALS, Executor
from hyperqa.tasks.programs.nodes import Leg, Measure, Program, Step, Things, is_forward, relation_of
from hyperqa.tasks.programs.sql import Query, within
from hyperqa.tasks.programs.world import World
from hyperqa.warehouse import Warehouse

REPEATS = 3
SLOW_SECONDS = 0.2  # a query that takes longer is not repeated


class CodedQuery(Query):
    """The product's SQL, less the ids and names that the executor does not look up either."""

    def named(self, node: nodes.Named | nodes.Pictured) -> str:
        return f"SELECT unnest({sorted(set(node.codes))}) AS entity"

    def query(self, node: nodes.Node) -> str:
        return self.named(node) if isinstance(node, nodes.Named | nodes.Pictured) else super().query(node)

    def facts(self, step: Step) -> tuple[str, str]:
        return f"facts{relation_of(step)}", "true"

    def answers(self) -> str:
        return f"FROM {self.table(self.program)}" if isinstance(self.program, Things) else super().answers()


class Sparql:
    """Each set is a pattern that binds one variable."""

    def __init__(self) -> None:
        self._numbers = count()

    def fresh(self) -> str:
        return f"?v{next(self._numbers)}"

    def edge(self, start: str, step: Step, end: str, repeat: str = "") -> str:
        head, tail = (start, end) if is_forward(step) else (end, start)
        return f"{head} <r:{relation_of(step)}>{repeat} {tail} ."

    def value(self, owner: str, step: Step, value: str) -> str:
        return f"{owner} <v:{relation_of(step)}> {value} ."

    def test(self, value: str, comparison: nodes.Comparison, bound: nodes.Spans) -> str:
        if comparison != "=":
            return f"FILTER({within(value, comparison, bound)})"
        return f"FILTER({' || '.join(f'{value} >= {low!r} && {value} <= {high!r}' for low, high in bound.spans)})"

    def term(self, node: Things) -> tuple[str, str]:
        """A constant where there is one, else a variable with the pattern of its distinct values."""
        if isinstance(node, nodes.Named) and len(node.codes) == 1:
            return f"<e:{node.codes[0]}>", ""
        variable = self.fresh()
        return variable, self.distinct(node, variable)

    def distinct(self, node: Things, x: str) -> str:
        pattern = self.pattern(node, x)
        may_repeat = isinstance(node, nodes.Follow) and not isinstance(node.source, nodes.Named)
        return f"{{ SELECT DISTINCT {x} {{ {pattern} }} }}" if may_repeat else f"{{ {pattern} }}"

    def pattern(self, node: Things, x: str) -> str:
        match node:
            case nodes.Named() | nodes.Pictured():
                return f"VALUES {x} {{ {' '.join(f'<e:{code}>' for code in node.codes)} }}"
            case nodes.Members():
                return f"{x} a {pyoxigraph.Literal(node.of_class)} ."
            case nodes.Reached():
                return f"{{ SELECT DISTINCT {x} {{ {self.edge(self.fresh(), node.step, x)} }} }}"
            case nodes.Follow() | nodes.Onward():
                start, before = self.term(node.source)
                return before + self.edge(start, node.step, x, "+" * isinstance(node, nodes.Onward))
            case nodes.Both():
                return self.distinct(node.left, x) + self.distinct(node.right, x)
            case nodes.Either():
                return f"{self.distinct(node.left, x)} UNION {self.distinct(node.right, x)}"
            case nodes.Without():
                return f"{self.distinct(node.left, x)} MINUS {self.distinct(node.right, x)}"
            case nodes.Compared():
                return self.compared(node, x)
            case nodes.Having():
                value = self.fresh()
                return self.measured(node.source, node.measure, x, value) + self.test(
                    value, node.comparison, node.bound
                )
            case nodes.Extreme(places=1):
                value, other, best = self.fresh(), self.fresh(), self.fresh()
                rivals = self.measured(node.source, node.measure, self.fresh(), other)
                top = f"{{ SELECT ({'MAX' if node.greatest else 'MIN'}({other}) AS {best}) {{ {rivals} }} }}"
                return f"{top} {self.measured(node.source, node.measure, x, value)} FILTER({value} = {best})"
        raise NotImplementedError

    def compared(self, node: nodes.Compared, x: str) -> str:
        value, bound = self.fresh(), self.fresh()
        own = self.value(x, node.step, value)
        if isinstance(node.bound, nodes.Spans):
            return own + self.test(value, node.comparison, node.bound)
        if isinstance(node.bound, nodes.Total):
            test = f"ROUND({value} * 1e{DECIMALS}) {node.comparison} ROUND({bound} * 1e{DECIMALS})"
            return f"{{ {self.total(node.bound, bound)} }} {own} FILTER({test})"
        other, before = self.term(node.bound.source)
        return f"{before} {self.value(other, node.bound.step, bound)} {own} FILTER({value} {node.comparison} {bound})"

    def along(self, x: str, legs: tuple[Leg, ...]) -> tuple[str, str]:
        pattern = ""
        for leg in legs:
            end = self.fresh()
            pattern += self.edge(x, leg.step, end) + (self.distinct(leg.within, end) if leg.within else "")
            x = end
        return pattern, x

    def measured(self, source: Things, measure: Measure, x: str, value: str) -> str:
        members = self.distinct(source, x)
        if measure.how == "count":
            legs, end = self.along(x, measure.legs)
            pairs = f"{members} OPTIONAL {{ {legs} }}"
            return f"{{ SELECT {x} (COUNT(DISTINCT {end}) AS {value}) {{ {pairs} }} GROUP BY {x} }}"
        if measure.how != "value":
            raise NotImplementedError
        legs, owner = self.along(x, measure.legs[:-1])
        return members + legs + self.value(owner, measure.legs[-1].step, value)

    def total(self, node: nodes.Total, result: str) -> str:
        x, value = self.fresh(), self.fresh()
        members = f"{{ SELECT DISTINCT {x} {{ {self.pattern(node.values.source, x)} }} }}"
        aggregate = f"{'SUM' if node.how == 'sum' else 'AVG'}({value})"
        values = members + self.value(x, node.values.step, value)
        return f"SELECT ({aggregate} AS {result}) {{ {values} }} HAVING (COUNT({value}) > 0)"

    def query(self, program: Program) -> str:
        match program:
            case Things():
                return f"SELECT DISTINCT ?x {{ {self.pattern(program, '?x')} }}"
            case nodes.Count():
                return f"SELECT (COUNT(DISTINCT ?x) AS ?n) {{ {self.pattern(program.source, '?x')} }}"
            case nodes.Total():
                return self.total(program, "?n")
            case nodes.Exists():
                return f"ASK {{ {self.pattern(program.source, '?x')} }}"
            case nodes.IsIn(every=False):
                return self.query(nodes.Exists(nodes.Both(program.members, program.among)))
        raise NotImplementedError


def valued_facts(world: World) -> pl.DataFrame:
    values = world.knowledge["values"].select("relation", "tail", "value")
    return world.facts.join(values, on=["relation", "tail"], how="left").sort("relation", "head")


def on_duckdb(world: World) -> Callable[[Program], Callable[[], Any]]:
    connection = duckdb.connect(config={"threads": 1})
    connection.from_arrow(world.classes.to_arrow()).create("classes")
    for (relation,), facts in valued_facts(world).partition_by("relation", as_dict=True).items():
        connection.from_arrow(facts.to_arrow()).create(f"facts{relation}")

    def prepare(program: Program) -> Callable[[], Any]:
        query = CodedQuery(world, program).text()
        return lambda: next(iter(connection.execute(query).fetchnumpy().values()))

    return prepare


def on_oxigraph(world: World) -> Callable[[Program], Callable[[], Any]]:
    store = pyoxigraph.Store()
    lines = [f"<e:{code}> a {pyoxigraph.Literal(name)} ." for code, name, _ in world.classes.iter_rows()]
    for head, relation, tail, value in valued_facts(world).iter_rows():
        lines.append(f"<e:{head}> <r:{relation}> <e:{tail}> .")
        if value is not None:
            lines.append(f"<e:{head}> <v:{relation}> {pyoxigraph.Literal(value)} .")
    store.load("\n".join(lines), pyoxigraph.RdfFormat.TURTLE)

    def prepare(program: Program) -> Callable[[], Any]:
        query = Sparql().query(program)
        if isinstance(program, nodes.Truth):
            return lambda: ["yes" if store.query(query) else "no"]
        return lambda: list(store.query(query))

    return prepare


def agrees(program: Program, result: Any, column: Any) -> bool:
    cells = [
        cell[0].value.removeprefix("e:") if isinstance(cell, pyoxigraph.QuerySolution) else cell for cell in column
    ]
    if isinstance(program, Things):
        return sorted(map(int, cells)) == result.tolist()
    if isinstance(program, nodes.Truth):
        return cells == ["yes" if result else "no"]
    return not cells if result is None else len(cells) == 1 and math.isclose(float(cells[0]), result, abs_tol=1e-6)


def best_time(run: Callable[[], Any]) -> tuple[float, Any]:
    times = []
    while len(times) <= REPEATS and min(times, default=0) < SLOW_SECONDS:
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def compare(world: World, programs: list[Program]) -> None:
    executor = Executor(world)

    def cold(program: Program) -> Any:
        executor.forget()
        return executor.run(program)

    ours = [best_time(lambda program=program: cold(program)) for program in programs]
    print("engine    programs  differ   median µs (ours, theirs, ratio)   mean µs of each one's slowest tenth")
    for name, load in (("DuckDB", on_duckdb), ("Oxigraph", on_oxigraph)):
        prepare = load(world)
        pairs, differing = [], 0
        for program, (seconds, result) in zip(programs, ours, strict=True):
            try:
                theirs, column = best_time(prepare(program))
            except NotImplementedError:
                continue
            differing += not agrees(program, result, column)
            pairs.append((seconds, theirs))
        times = np.sort(np.array(pairs) * 1e6, axis=0)
        figures = (np.median(times, axis=0), times[-math.ceil(len(times) / 10) :].mean(axis=0))
        shown = "".join(f"{own:12.1f}{other:11.1f}{other / own:8.1f}x" for own, other in figures)
        print(f"{name:9}{len(pairs):9}{differing:8}{shown}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("--subset")
    parser.add_argument("--programs", type=Path)
    parser.add_argument("--count", type=int, default=500)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        api.build(arguments.source, warehouse=folder, subset=arguments.subset, hops=1)
        store = Warehouse(folder)
        world = World(Knowledge(store, store.manifest().tables))
        if arguments.programs:
            programs = pickle.loads(arguments.programs.read_bytes())
        else:
            sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
            from random_programs import Sampler

            sampler = Sampler(world, seed=0)
            programs = [sampler.program() for _ in range(arguments.count)]
        compare(world, programs)


if __name__ == "__main__":
    main()
