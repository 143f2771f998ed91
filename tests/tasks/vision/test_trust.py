import polars as pl
import pytest

from hyperqa.tasks.vision.boxes import BOX
from hyperqa.tasks.vision.scenes.people import tie_faces
from hyperqa.tasks.vision.scenes.trust import sure_relations
from hyperqa.warehouse.schemas import conform


def boxes(table, *keys, rows):
    return conform(table, pl.DataFrame(rows, schema=[*keys, *BOX], orient="row").with_columns(image=pl.lit("a")))


def tied(bodies, faces):
    objects = boxes("scene_objects", "name", rows=[("person", *body) for body in bodies])
    return tie_faces(objects, boxes("faces", "entity", rows=faces))["entity"].to_list()


def test_a_face_takes_its_own_box_and_not_the_one_around_two():
    both, left, right = (0, 10, 260, 400), (0, 0, 150, 400), (140, 0, 260, 400)
    ann, stranger = ("Ann", 90, 10, 140, 70), (None, 180, 10, 230, 70)
    assert tied([both, left, right], [ann, stranger]) == tied([both, left, right], [ann]) == [None, "Ann", None]


def test_faces_take_bodies_jointly():
    # Ann fits the wide box best, but it is the only one that holds Bob.
    wide, narrow = (0, 10, 200, 400), (70, 0, 200, 600)
    assert tied([wide, narrow], [("Ann", 75, 10, 125, 70), ("Bob", 10, 40, 60, 100)]) == ["Bob", "Ann"]


def test_a_face_in_the_distance_does_not_take_a_near_body():
    assert tied([(0, 0, 200, 600)], [("Ann", 90, 5, 105, 25)]) == [None]


SCENE = {
    "person": (100, 100, 200, 400),
    "clock": (130, 20, 190, 130),
    "tie": (140, 170, 160, 240),
    "horse": (50, 250, 300, 480),
    "bench": (120, 390, 180, 420),
    "cup": (400, 300, 420, 330),
    "handbag": (500, 0, 560, 60),
    "handbag 2": (490, 0, 570, 70),
    "cat": (600, 0, 700, 100),
    "carrot": (620, 50, 650, 60),
}


def listed(*relations):
    objects = boxes("scene_objects", "object_id", "name", rows=[(key, key.split()[0], *SCENE[key]) for key in SCENE])
    said = pl.DataFrame(relations, schema=["subject_id", "predicate", "object_id", "score"], orient="row")
    kept = sure_relations(objects, conform("scene_relations", said.with_columns(image=pl.lit("a"))))
    return [" ".join(triple) for triple in kept["subject_id", "predicate", "object_id"].rows()]


@pytest.mark.parametrize(
    "triple",
    [
        ("person", "on", "clock"),
        ("handbag", "in", "handbag 2"),
        ("cat", "have", "carrot"),
        ("person", "hold", "cup"),
        ("cup", "above", "person"),
    ],
)
def test_a_relation_that_the_boxes_rule_out_is_not_listed(triple):
    assert listed((*triple, 0.9)) == []


def test_likely_relations_are_listed_in_plain_words():
    assert listed(
        ("person", "rid", "horse", 0.5),
        ("person", "on", "bench", 0.4),
        ("person", "wear a", "tie", 0.2),
        ("cup", "near", "horse", 0.4),
        ("cup", "near", "cat", 0.2),
    ) == ["person ride horse", "person wear tie", "cup near horse"]
