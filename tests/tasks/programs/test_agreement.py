"""Random programs over random graphs: the executor, the SQL, the evidence and the reading all fit together."""

import random
import re

import duckdb
import pytest
from random_programs import Sampler
from worlds import answers, built, first_column

from helpers import make_source, write_csv
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.english import reading
from hyperqa.tasks.programs.evidence import evidence
from hyperqa.tasks.programs.executor import Executor
from hyperqa.tasks.programs.gaps import gap
from hyperqa.tasks.programs.sightings import confidence
from hyperqa.tasks.programs.sql import spell, sql
from hyperqa.warehouse import connect

PROGRAMS = 1000  # for each graph
AWKWARD = ["O'Hara", "x'); DROP TABLE facts; --", "3", "@photo 0.jpg", "Émile", 'the "Boss"', "50%", "a\\b"]
VIEWS = ("facts", "entities", "classes", "places", "photos", "scene_objects", "scene_relations")


def random_source(folder, seed):
    draw = random.Random(seed)
    ids = AWKWARD + [f"e{number}" for number in range(16)]
    values = {
        "height": lambda: draw.choice([*"123456", "2.5", "0.1", "-7", "unknown"]),
        "weight": lambda: f"{draw.randrange(1, 3000) / 7:.11f}",
        "born": lambda: draw.choice([f"19{draw.randrange(50, 56)}-0{draw.randrange(1, 4)}-15", "1951", "63 BC"]),
        "died": lambda: f"20{draw.randrange(10, 14)}-02-1{draw.randrange(4, 7)}",
        "allows dogs": lambda: draw.choice(["yes", "no"]),
        "type": lambda: draw.choice(["city", "person", "photo"]),
    }
    values |= dict.fromkeys(("borders", "part of", "mother's friend"), lambda: draw.choice(ids))
    facts = [(head, name, tail()) for head in ids for name, tail in values.items() for _ in range(draw.randrange(3))]
    make_source(folder, facts)
    write_csv(folder / "entities.csv", ("id", "name"), [(key, draw.choice([key, key, "Twin"])) for key in ids])
    if seed % 2:
        images = [f"{number}.jpg" for number in range(5)]
        people = [(image, draw.choice(["", "It's us"]), "|".join(draw.sample(ids[8:], 2))) for image in images]
        write_csv(folder / "photos.csv", ("image", "caption", "people"), people)
        labels = ["cup", "man", "dog"]
        objects = [
            (image, key, draw.choice(labels), draw.choice(["", "e1", "e2"])) for image in images for key in "abc"
        ]
        write_csv(folder / "scene_objects.csv", ("image", "object_id", "name", "entity"), objects)
        pairs = [(image, *draw.sample("abc", 2), draw.choice(["holding", "borders"])) for image in images * 2]
        write_csv(folder / "scene_relations.csv", ("image", "subject_id", "object_id", "predicate"), pairs)
    return folder


@pytest.fixture(scope="module", params=range(3))
def case(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")
    world = built(random_source(folder / "source", request.param), folder / "warehouse")
    sampler = Sampler(world, request.param, wild=0.1)
    return Executor(world), [sampler.program() for _ in range(PROGRAMS)], folder / "warehouse"


def test_the_sample_holds_every_node_and_few_empty_results(case):
    executor, programs, _ = case
    kinds = {kind for base in (nodes.Things, nodes.Number, nodes.Truth) for kind in base.__subclasses__()}
    assert {kind for kind in kinds if kind.__module__ == nodes.__name__} <= {
        type(n) for p in programs for n in p.walk()
    }
    assert sum(bool(answers(executor, program)) for program in programs) > PROGRAMS / 2


def test_the_executor_and_the_sql_agree(case):
    executor, programs, warehouse = case
    with connect(warehouse) as views, duckdb.connect(config={"threads": 1}) as copies:
        for view in VIEWS:  # tables, since opening the views' files would take most of each query's time
            copies.from_arrow(views.sql(f"FROM {view}").to_arrow_table()).create(view)
        for number, program in enumerate(programs):
            query = sql(executor.world, program)
            rows = (copies if number % 25 else views).execute(query).fetchall()
            assert first_column(rows) == answers(executor, program), query


def test_every_chain_is_made_of_real_facts(case):
    executor, programs, _ = case
    world = executor.world
    facts = {(world.name(head), world.relations[at], world.name(tail)) for head, at, tail in world.facts.iter_rows()}
    facts |= {(tail, f"^{relation}", head) for head, relation, tail in facts}
    facts |= {(world.name(code), "is a", name) for code, name, _ in world.classes.iter_rows()}
    derived = re.compile(r"is|place from left|(number of|total|average|difference between) .*")
    for program in programs:
        result = executor.run(program)
        members = result.tolist() if isinstance(program, nodes.Things) and len(result) else None
        found = evidence(executor, program, members)
        assert len(found) == len(confidence(executor, program, members)) == len(members or [None])
        for chain in (chain for chains in found for chain in chains):
            hops = zip(chain[::2], chain[1::2], chain[2::2], strict=False)
            assert all(hop in facts or derived.fullmatch(hop[1]) for hop in hops), (program, chain)
        for member, chains in zip(members or [], found, strict=False):
            assert world.name(member) in {node for chain in chains for node in chain[::2]}, program
        if isinstance(program, nodes.Number) and result is not None:
            assert found[0][-1][1:] == ["is", spell(result)]


def test_every_program_has_a_plain_reading_and_a_missing_number_has_a_reason(case):
    executor, programs, _ = case
    for program in programs:
        said = reading(executor.world, program)
        assert not re.search(r"\^|_|None|  |\(\)", said), said
        for node in program.walk():
            if isinstance(node, nodes.Named) and executor.world.class_of(node.codes[0]):
                assert executor.world.name(node.codes[0]) in said
        reason = gap(executor, program)
        assert reason or executor.run(program) is not None, program
