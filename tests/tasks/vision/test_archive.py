"""A small archive with no gallery: groups, names and corrections."""

import shutil

import polars as pl
import pytest
from PIL import Image

from helpers import hyperqa, make_source, read_csv, rows, shared, write_csv
from hyperqa.flows import api
from hyperqa.warehouse import UserError

FACTS = [("Ann", "born in", "Ur"), ("Bob", "born in", "Oz")]


def build(source, warehouse, **options):
    return api.build(source, warehouse=warehouse, face_model=shared("data/faces/pack"), scenes="off", **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Three photos each of three people, cut down to the face: a0.png to c2.png. The last of each waits outside."""
    folder = tmp_path_factory.mktemp("archive")
    labels = read_csv(shared("data/faces/labels.csv"))[1:]
    source = make_source(folder / "source", FACTS)
    (source / "images").mkdir()
    for letter, (_, entity, _) in zip("abc", labels, strict=False):
        for number, image in enumerate(image for image, who, _ in labels if who == entity):
            face = Image.open(shared(f"data/faces/photos/{image}")).crop((60, 40, 190, 210))
            face.save((folder if number == 2 else source / "images") / f"{letter}{number}.png")
    build(source, folder / "w")
    return folder


@pytest.fixture
def archive(built, tmp_path):
    folder = shutil.copytree(built, tmp_path / "archive")
    build(folder / "source", folder / "w")
    return folder, folder / "source/images", folder / "w"


def column(name, warehouse):
    return dict(rows(f'SELECT image[:2], "{name}" FROM faces WHERE "{name}" IS NOT NULL', warehouse))


def test_groups_keep_their_numbers_as_photos_come_and_go(archive):
    folder, images, warehouse = archive
    assert column("group", warehouse) == {"a0": 1, "a1": 1, "b0": 2, "b1": 2, "c0": 3, "c1": 3}
    for name in ("a0.png", "a1.png", "c0.png"):
        (images / name).unlink()
    (images / "b0.png").rename(images / "z0.png")
    shutil.copy(folder / "c2.png", images)
    api.build(warehouse=warehouse)
    api.gc(warehouse=warehouse, now=True)
    shutil.copy(folder / "a2.png", images)
    api.build(warehouse=warehouse)
    assert column("group", warehouse) == {"a2": 4, "z0": 2, "b1": 2, "c1": 3, "c2": 3}


def test_a_name_is_a_reference_outlasts_its_photos_and_can_be_undone(archive):
    folder, images, warehouse = archive
    assert api.name("ann", group=1, warehouse=warehouse)["new_entity"] is False
    assert api.name("Aunt O'May", group=2, warehouse=warehouse)["new_entity"] is True
    assert column("entity", warehouse) == {"a0": "Ann", "a1": "Ann", "b0": "Aunt O'May", "b1": "Aunt O'May"}
    assert column("group", warehouse) == {"c0": 3, "c1": 3}
    assert [(row["naming"], row["entity"], row["faces"]) for row in api.name(warehouse=warehouse)] == [
        (1, "Ann", 2),
        (2, "Aunt O'May", 2),
    ]

    for name in ("a0.png", "a1.png"):
        (images / name).unlink()
    api.build(warehouse=warehouse)
    api.gc(warehouse=warehouse, now=True)
    shutil.copy(folder / "a2.png", images)
    api.name(undo=2, warehouse=warehouse)
    assert column("entity", warehouse) == {"a2": "Ann"}
    assert column("group", warehouse) == {"b0": 2, "b1": 2, "c0": 3, "c1": 3}
    assert not rows("FROM entities WHERE name LIKE 'Aunt%'", warehouse)


def test_one_face_is_corrected_or_unnamed_from_the_command_line(archive):
    _, _, warehouse = archive
    api.name("Ann", group=1, warehouse=warehouse)
    api.name("Bob", image="a1.png", face=1, warehouse=warehouse)
    assert column("entity", warehouse) == {"a0": "Ann", "a1": "Bob"}
    done = hyperqa("name", "--unname", "--image", "a1.png", "--face", 1, "--warehouse", warehouse)
    assert done.stdout == "Unnamed 1 face. To take it back: hyperqa name --undo 3\n"
    assert column("entity", warehouse) == {"a0": "Ann"}


def test_mistakes_in_naming_change_nothing(built):
    mistakes = {
        "group 9": {"entity": "Ann", "group": 9},
        "no photo": {"entity": "Ann", "image": "x.png", "face": 1},
        "from 1 on the left to 1": {"entity": "Ann", "image": "a0.png", "face": 0},
        "either --group": {"entity": "Ann"},
        "characters": {"entity": " ", "group": 1},
        "Give one of": {"group": 1},
        "no naming 1": {"undo": 1},
    }
    for message, arguments in mistakes.items():
        with pytest.raises(UserError, match=message):
            api.name(**arguments, warehouse=built / "w")
    assert api.name(warehouse=built / "w") == []


@pytest.fixture
def with_gallery(archive):
    folder = archive[0]
    (gallery := folder / "source/gallery").mkdir()
    shutil.copy(folder / "a2.png", gallery / "Ann.png")
    shutil.copy(folder / "b2.png", gallery / "Bob.png")
    return archive


def test_one_annotation_changes_one_photo(with_gallery):
    folder, _, warehouse = with_gallery
    write_csv(folder / "source/photos.csv", ("image", "people"), [("a1.png", "Bob")])
    api.build(warehouse=warehouse)
    expected = {"a0": "Ann", "a1": "Bob", "b0": "Bob", "b1": "Bob"}
    assert column("entity", warehouse) == dict(rows("SELECT image[:2], entity FROM places", warehouse)) == expected
    api.name("Ann", image="a1.png", warehouse=warehouse)
    assert rows("SELECT entity FROM places WHERE image = 'a1.png'", warehouse) == [("Ann",)]


def test_a_photo_is_its_content(with_gallery, demo, monkeypatch):
    folder, images, warehouse = with_gallery
    write_csv(folder / "source/photos.csv", ("image", "people"), [("c0.png", "Ann")])
    api.build(warehouse=warehouse)
    answerer = api.load(run=next((demo[0] / "runs").iterdir()), warehouse=warehouse)

    def shown(image):
        return answerer.ask("Where was this person born?", image=image)["entities"]

    (new := folder / "source/new").mkdir()
    assert shown(shutil.copy(folder / "b2.png", new / "a0.png")) == ["Bob"]
    assert shown(shutil.copy(images / "c0.png", new / "b0.png")) == ["Ann"]  # only the annotation says so
    assert shown(shutil.copy(folder / "b2.png", images / "a1.png")) == ["Bob"]
    assert shown("a0.png") == ["Ann"]
    monkeypatch.chdir(new)
    assert shown("a0.png") == ["Bob"]
    assert shown(images / "a0.png") == ["Ann"]


def test_without_a_pack_an_archive_builds_unless_it_would_lose_its_faces(archive, tmp_path):
    folder, _, warehouse = archive
    assert "faces" not in api.build(folder / "source", warehouse=tmp_path / "new", scenes="off")
    with pytest.raises(UserError, match="could not be downloaded"):
        api.build(folder / "source", warehouse=warehouse, scenes="off")


def test_forget_removes_a_naming_with_its_embeddings(archive):
    folder, _, warehouse = archive
    api.name("Zed Quux", group=2, warehouse=warehouse)
    api.name("Ann", group=1, warehouse=warehouse)
    api.forget("Zed Quux", warehouse=warehouse)
    (taught,) = warehouse.glob("embeddings/taught-*")
    assert len(pl.read_parquet(taught)) == 2
    shutil.copy(folder / "b2.png", folder / "source/images")
    api.build(warehouse=warehouse)
    assert [row["entity"] for row in api.name(warehouse=warehouse)] == ["Ann"]
    assert column("entity", warehouse) == {"a0": "Ann", "a1": "Ann"}
    assert rows("SELECT count(*) FROM photos", warehouse) == [(7,)]
