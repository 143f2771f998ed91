"""Questions about a photo archive, with no answered questions to learn from."""

import random

import pytest

from helpers import make_source, rows, write_csv
from hyperqa.flows import api

JOBS = dict(
    zip(("Ana Ruiz", "Bo Lind", "Cy Moss", "Di Park", "Ed Voss", "Fay Wu"), ("baker", "pilot") * 3, strict=True)
)
DEEDS = [("holding", "cup"), ("holding", "book"), ("wearing", "tie"), ("wearing", "hat")]
_rng = random.Random(0)
# Each photo's two people, and what each does.
PHOTOS = {f"{n}.jpg": {person: _rng.choice(DEEDS) for person in _rng.sample(list(JOBS), 2)} for n in range(16)}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    source = make_source(folder / "source", [(person, "occupation", job) for person, job in JOBS.items()])
    objects, relations = [], []
    for image, people in PHOTOS.items():
        for number, (person, (predicate, thing)) in enumerate(people.items()):
            objects += [(image, f"p{number}", "person", person), (image, f"o{number}", thing, "")]
            relations.append((image, f"p{number}", predicate, f"o{number}"))
    write_csv(source / "photos.csv", ("image", "people"), [(image, "|".join(in_it)) for image, in_it in PHOTOS.items()])
    write_csv(source / "scene_objects.csv", ("image", "object_id", "name", "entity"), objects)
    write_csv(source / "scene_relations.csv", ("image", "subject_id", "predicate", "object_id"), relations)
    api.build(source, warehouse=folder / "w")
    api.train(warehouse=folder / "w", settings={"practice": 4000})
    return folder / "w", api.load(warehouse=folder / "w")


def photos(holds):
    return {image for image, people in PHOTOS.items() if holds(people)}


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        ("Which photos show Ana Ruiz?", photos(lambda people: "Ana Ruiz" in people)),
        ("Which photos contain a hat?", photos(lambda people: ("wearing", "hat") in people.values())),
        (
            "photos of a pilot holding a cup",
            photos(lambda people: any((JOBS[who], deed[1]) == ("pilot", "cup") for who, deed in people.items())),
        ),
        ("Who is wearing a tie?", {who for people in PHOTOS.values() for who in people if people[who][1] == "tie"}),
        ("Who is on the left in 3.jpg?", {next(iter(PHOTOS["3.jpg"]))}),
    ],
)
def test_faces_scenes_and_facts_answer_together(archive, question, wanted):
    warehouse, model = archive
    asked = model.ask(question)
    assert wanted and {answer["answer"] for answer in asked["answers"] if answer["in_set"]} == wanted
    assert not asked["unsure"]
    assert {row[0] for row in rows(asked["sql"], warehouse)} == wanted


def test_everyone_in_a_given_photo_is_named(archive):
    asked = archive[1].ask("Who is this?", image="5.jpg")
    assert {answer["answer"] for answer in asked["answers"] if answer["in_set"]} == set(PHOTOS["5.jpg"])
