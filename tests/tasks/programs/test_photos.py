"""Photos as part of the world."""

import polars as pl
import pytest
from worlds import Terms, answers, built, first_column

from helpers import make_source, rows, write_csv
from hyperqa.tasks.programs.english import reading
from hyperqa.tasks.programs.evidence import evidence
from hyperqa.tasks.programs.executor import Executor
from hyperqa.tasks.programs.gaps import gap
from hyperqa.tasks.programs.nodes import Both, Compared, Count, Extreme, Leg, Measure, Members, Spans, Without
from hyperqa.tasks.programs.sightings import boxes, confidence
from hyperqa.tasks.programs.sql import sql
from hyperqa.warehouse import connect
from hyperqa.warehouse.schemas import conform

FACTS = [("Ann", "born in", "France"), ("Bob", "born in", "Peru"), ("Cy", "born in", "Peru")]
PHOTOS = [("a.jpg", "Ann|Bob", "Tea"), ("b.jpg", "Ann|Bob", ""), ("c.jpg", "Ann|Cy", "")]
OBJECTS = [
    ("a.jpg", "1", "person", "Ann", 1),
    ("a.jpg", "2", "person", "Bob", 1),
    ("a.jpg", "3", "cup", "", 0.5),
    ("a.jpg", "4", "book", "", 1),
    ("b.jpg", "1", "person", "Ann", 1),
    ("b.jpg", "2", "person", "Bob", 1),
    ("b.jpg", "3", "cup", "", 1),
    ("b.jpg", "4", "cup", "", 1),
]
RELATIONS = [("a.jpg", "1", "holding", "3", 0.75), ("a.jpg", "2", "holding", "4", 1), ("b.jpg", "2", "holding", "3", 1)]


@pytest.fixture(scope="module")
def album(tmp_path_factory):
    folder = tmp_path_factory.mktemp("album")
    source = make_source(folder / "source", FACTS)
    write_csv(source / "photos.csv", ("image", "people", "caption"), PHOTOS)
    header = ("image", "object_id", "name", "entity", "score", "x1", "y1", "x2", "y2")
    write_csv(source / "scene_objects.csv", header, [(*row, int(row[1]), 0, 50, 60) for row in OBJECTS])
    write_csv(source / "scene_relations.csv", ("image", "subject_id", "predicate", "object_id", "score"), RELATIONS)
    return Terms(built(source, folder / "warehouse"))


def both_ways(world, program):
    found = answers(Executor(world), program)
    assert first_column(rows(sql(world, program), world.knowledge.store.root)) == found
    return found


def french_with_a_cup(t):
    return t.path(Both(t.path("France", "^born in", "^depicts"), t.path("cup", "^depicts", "^holding")), "seen in")


def held(t, person, image):
    return t.path(Both(t.path(person, "^depicts"), t.path(image, "^seen in")), "holding")


def test_a_scene_mixes_up_neither_photos_nor_people(album):
    t, world = album, album.world
    assert both_ways(world, french_with_a_cup(t)) == ["a.jpg"]
    assert reading(world, t.path("cup", "^depicts", "^holding", "seen in")) == (
        "the photos with the figures that are holding the figures of cup (object)"
    )
    assert both_ways(world, held(t, "Bob", "a.jpg")) == ["book"]
    assert both_ways(world, held(t, "Bob", "b.jpg")) == ["cup"]
    assert both_ways(world, Count(Both(t.path("cup", "^depicts"), t.path("b.jpg", "^seen in")))) == ["2"]
    assert gap(Executor(world), held(t, "Ann", "b.jpg")) == 'The data does not record "holding" for Ann.'
    assert gap(Executor(world), held(t, "Cy", "c.jpg"))


def test_photos_are_found_by_who_and_what_they_show(album):
    t, world = album, album.world
    with_ann = t.path("Ann", "^shows")
    together = Both(with_ann, t.path("Bob", "^shows"))
    assert both_ways(world, together) == both_ways(world, t.path("cup", "^contains")) == ["a.jpg", "b.jpg"]
    assert reading(world, together) == "the photos that show Ann (person) and that show Bob (person)"
    companions = Without(t.path(with_ann, "shows"), t.named("Ann"))
    assert both_ways(world, Extreme(companions, Measure((Leg(t.step("^shows"), with_ann),), "count"), True)) == ["Bob"]
    assert both_ways(world, t.path("a.jpg", "caption")) == ["Tea"]
    assert both_ways(world, Count(Members("photo"))) == ["3"]
    assert world.extra_names()["cup"] == [t.code("cup")]
    assert (world.photo("b.jpg"), world.photo("z.jpg")) == (t.code("b.jpg"), None)


def test_an_answer_carries_its_scores_and_boxes(album):
    executor, program, found = Executor(album.world), french_with_a_cup(album), [album.code("a.jpg")]
    assert confidence(executor, program, found) == [0.5 * 0.75]
    assert confidence(executor, album.path("Ann", "born in"), [album.code("France")]) == [1]
    assert {(box["image"], box["name"], box["x1"]) for box in boxes(executor, program, found)[0]} == {
        ("a.jpg", "Ann", 1),
        ("a.jpg", "cup", 3),
    }
    assert ["cup", "^depicts", "cup", "^holding", "Ann"] in evidence(executor, program, found)[0]


def test_a_new_photo_keeps_the_numbers_and_has_its_own_sql(album):
    new = {"image": "it's new.jpg"}
    tables = {
        "photos": [new | {"taken": "2019-07-14T18:03:22"}],
        "places": [new | {"entity": album.code("Cy"), "position": 1, "out_of": 1, "score": 0.3}],
        "scene_objects": [
            new | {"object_id": "1", "name": "person", "entity": "Cy"},
            new | {"object_id": "2", "name": "ball"},
        ],
        "scene_relations": [
            new | {"subject_id": "1", "predicate": name, "object_id": "2"} for name in ("holding", "by")
        ],
    }
    frames = {table: conform(table, pl.DataFrame(found)) for table, found in tables.items()}
    world = album.world.with_knowledge(album.world.knowledge.replacing(**frames))
    t = Terms(world)
    assert world.relations == [*album.world.relations, "by"]
    assert t.code("cup") == album.code("cup")
    assert both_ways(world, held(t, "Cy", new["image"])) == ["ball"]
    assert both_ways(world, t.path(new["image"], "shows", "born in")) == ["Peru"]
    assert confidence(Executor(world), t.path(new["image"], "shows"), [t.code("Cy")]) == [pytest.approx(0.85)]
    in_2019 = Compared(t.step("taken"), "=", Spans(((2019, 2019.999),), "2019"))
    assert both_ways(world, Both(t.named(new["image"]), in_2019)) == [new["image"]]


def test_the_day_that_a_photo_was_taken_has_one_value_in_the_executor_and_in_sql(album):
    days = {"a.jpg": "2019-07-14T18:03:22", "b.jpg": "2019-12-31", "c.jpg": None}
    photos = conform("photos", pl.DataFrame({"image": days.keys(), "taken": days.values()}))
    world = album.world.with_knowledge(album.world.knowledge.replacing(photos=photos))
    taken = Terms(world).step("taken")
    day = float(world.values(taken)[1][0])
    program = Compared(taken, "=", Spans(((day, day),), "14 July 2019"))
    with connect(world.knowledge.store.root) as connection:
        connection.register("photos", photos.to_arrow())
        assert first_column(connection.execute(sql(world, program)).fetchall()) == ["a.jpg"]
    assert answers(Executor(world), program) == ["a.jpg"]
