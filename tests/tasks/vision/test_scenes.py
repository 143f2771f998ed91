import gzip
import json
import random
import shutil

import polars as pl
import pytest
from PIL import Image, ImageDraw
from skimage import data as samples

from helpers import make_source, rows, shared, write_csv
from hyperqa.flows import api
from hyperqa.tasks.answerers.motifs.family import Scenes
from hyperqa.tasks.answerers.motifs.recall import recall
from hyperqa.tasks.readers import locate
from hyperqa.tasks.vision.scenes import pixels as vision
from hyperqa.warehouse import UserError

OBJECT = ("image", "object_id", "name", "x1", "y1", "x2", "y2")
RELATION = ("image", "subject_id", "predicate", "object_id")
TRIPLES = "SELECT nodes FROM hyperedges WHERE kind = 'scene' AND image = '{}'"


def scenes(objects, relations):
    objects = [(image, key, name, x, 0, x + 10, 10, score) for image, key, name, x, score in objects]
    return Scenes(
        pl.DataFrame(objects, schema=[*OBJECT, "score"], orient="row"),
        pl.DataFrame(relations, schema=[*RELATION, "score"], orient="row"),
    )


def test_recall_on_cases_worked_by_hand():
    boxes = [
        ("a", "1", "man", 0, 1.0),
        ("a", "2", "hat", 20, 1.0),
        ("b", "1", "cat", 0, 1.0),
        ("b", "2", "mat", 20, 1.0),
    ]
    true = scenes(
        boxes,
        [
            ("a", "1", "wears", "2", 1.0),
            ("a", "1", "has", "2", 1.0),
            ("a", "2", "on", "1", 1.0),
            ("b", "1", "on", "2", 1.0),
            ("b", "1", "on", "2", 1.0),
        ],
    )
    # Image a: "has" loses its pair to "wears", and "on" ranks 32nd. Image b: the cat's box has IoU 7/13, then 6/14.
    crowd = [("a", f"x{n}", "tree", 50, 1.0) for n in range(30)]
    said = [
        ("a", "1", "wears", "2", 0.9),
        ("a", "1", "has", "2", 0.8),
        ("a", "2", "on", "1", 0.1),
        ("b", "1", "on", "2", 0.5),
    ]
    said += [("a", f"x{n}", "near", "1", 0.5) for n in range(30)]

    def found(shift, cat="cat"):
        return recall(true, scenes([*boxes[:2], ("b", "1", cat, shift, 0.5), boxes[3], *crowd], said))

    near = found(3)
    assert (near["recall@20"], near["recall@50"]) == pytest.approx(((1 / 3 + 1) / 2, (2 / 3 + 1) / 2))
    assert (near["mean_recall@20"], near["mean_recall@100"]) == pytest.approx(((1 + 0 + 0.5) / 3, (1 + 0 + 1) / 3))
    assert found(4)["recall@50"] == found(0, "dog")["recall@50"] == pytest.approx(1 / 3)


def test_vrd_and_its_frequency_baseline(warehouse):
    api.build(shared("data/vrd"), warehouse=warehouse)
    box = rows(
        "SELECT x1, y1, x2, y2 FROM scene_objects WHERE image = '5531467160_2ae2cb76d4_b.jpg' AND object_id = '0'",
        warehouse,
    )
    assert box == [(788, 271, 873, 355)]
    baseline = api.train(warehouse=warehouse, model="freq")["metrics"]["predcls_recall@50"]
    assert baseline == pytest.approx(0.5, abs=0.003)
    result = api.train(warehouse=warehouse, model="motifs", epochs=2, settings={"members": 1, "width": 64})
    assert result["metrics"]["predcls_recall@50"] > baseline + 0.02
    assert api.evaluate(warehouse=warehouse)["metrics"] == pytest.approx(result["metrics"])
    with pytest.raises(UserError, match="answers no questions"):
        api.ask("What?", warehouse=warehouse)


def test_visual_genome_as_released(tmp_path):
    for name in ("attributes.json", "relationships.json"):
        (tmp_path / name).write_text(f"[{shared(f'data/visual-genome/raw-sample/{name}').read_text()}]")
    tables = locate(tmp_path, None, None).read().tables()
    clock = tables["annotated_objects"].filter(object_id="1058498").row(0, named=True)
    assert (clock["name"], clock["attributes"], clock["x2"], clock["y2"]) == ("clock", ["green", "tall"], 500, 430)
    assert tables["annotated_relations"].row(0)[:4] == ("1", "5045", "on", "1058534") and tables["rejects"].is_empty()


def test_qavg_hides_the_answers_place_and_rejects_dangling_relations(tmp_path):
    thing = {"object_id": 1, "names": ["Cat"], "x": 0, "y": 0, "w": 5, "h": 5}
    graph = {
        "image_id": 7,
        "objects": [thing, thing],
        "relationships": [{"predicate": "on", "subject_id": 1, "object_id": 9}],
    }
    (tmp_path / "scene_graphs.json.gz").write_bytes(gzip.compress(json.dumps([graph]).encode()))
    question = {
        "Img_id": 7,
        "QA_id": 1,
        "Type": "what",
        "question": "What?",
        "answer": "Cat.",
        "IoU_decoys": ["Dog."],
        "QoU_decoys": ["Ant."],
    }
    (tmp_path / "VG_train_decoys.json").write_text(json.dumps([question]))
    tables = locate(tmp_path, None, None).read().tables()
    assert tables["questions"]["answers", "choices", "image"].row(0) == (["Cat"], ["Ant", "Cat", "Dog"], "7")
    assert (len(tables["annotated_objects"]), len(tables["annotated_relations"]), len(tables["rejects"])) == (1, 0, 1)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """Two shapes a photo. Only pixels show which shape is which, their colours, and whether a rope joins them."""
    rng, folder = random.Random(0), tmp_path_factory.mktemp("drawn")
    (images := folder / "source/images").mkdir(parents=True)
    objects, relations, detections, questions = [], [], [], []
    for number in range(200):
        image, canvas, roped = f"{number}.png", Image.new("RGB", (224, 224), "white"), rng.random() < 0.5
        pen, colour = ImageDraw.Draw(canvas), rng.choice(["red", "green", "blue"])
        corners = [(rng.randint(2, 15) + 140 * side, rng.randint(5, 150)) for side in (0, 1)]
        if roped:
            pen.line([(x + 32, y + 32) for x, y in corners], "black", 12)
        for side, (x, y) in enumerate(corners):
            name, box = rng.choice(["ball", "crate"]), (x, y, x + 64, y + 64)
            (pen.ellipse if name == "ball" else pen.rectangle)(box, colour)
            objects.append((image, side, name, *box, colour))
            detections.append((image, "thing", *(edge + rng.randint(-4, 4) for edge in box), 0.9))
        canvas.save(images / image)
        relations.append((image, 0, "tied to" if roped else "apart from", 1))
        questions.append(
            ("Is there a rope?", "yes" if roped else "no", "yes|no", image, "test" if number >= 160 else "train")
        )
    source = folder / "source"
    write_csv(source / "scene_objects.csv", (*OBJECT, "attributes"), objects)
    write_csv(source / "scene_relations.csv", RELATION, relations)
    write_csv(source / "detections.csv", ("image", "name", *OBJECT[3:], "score"), detections)
    write_csv(source / "questions.csv", ("question", "answer", "choices", "image", "split"), questions)
    api.build(source, warehouse=folder / "w")
    return source, folder / "w"


@pytest.mark.parametrize("model", ["u-gn", "f-gn", "mlp", "fpmc-mlp", "fpmc-san"])
def test_image_features_answer_what_only_pixels_show(drawn, tmp_path, model):
    source, warehouse = drawn[0], shutil.copytree(drawn[1], tmp_path / "w")
    assert (
        api.build(source, warehouse=warehouse, scenes="off", image_features="on")["stages"]["pixels"]["note"]
        == "0 new images"
    )
    result = api.train(warehouse=warehouse, model=model, settings={"batch_size": 8, "members": 1})
    assert result["metrics"]["accuracy"] > 0.9 and api.evaluate(warehouse=warehouse)["metrics"] == result["metrics"]
    if model == "u-gn":
        assert (
            api.train(warehouse=warehouse, model=model, settings={"image_features": False})["metrics"]["accuracy"] < 0.7
        )


def test_motifs_learns_from_pixels_and_then_makes_a_question_sets_graphs(drawn, tmp_path):
    source, warehouse = drawn[0], shutil.copytree(drawn[1], tmp_path / "w")
    api.build(source, warehouse=warehouse, scenes="detect", image_features="on")
    blind, seeing = (
        api.train(warehouse=warehouse, model="motifs", settings={"members": 1, "batch_size": 8, "pixels": pixels})
        for pixels in (False, True)
    )
    assert blind["metrics"]["predcls_recall@20"] < 0.7
    assert min(seeing["metrics"][f"{task}_recall@20"] for task in ("predcls", "sgcls", "sgdet")) > 0.8
    assert seeing["metrics"]["attribute_f1"] > 0.8
    api.build(source, warehouse=warehouse, scene_model=seeing["run_id"])
    assert {name for (name,) in rows("SELECT name FROM scene_objects", warehouse)} == {"ball", "crate"}
    leaky = api.train(warehouse=warehouse, model="freq", split="grouped")
    with pytest.raises(UserError, match="test images"):
        api.build(source, warehouse=warehouse, scene_model=leaky["run_id"])


def test_a_plain_folder_of_photos_gets_named_triples(tmp_path, warehouse, monkeypatch):
    (folder := tmp_path / "photos").mkdir()
    Image.fromarray(samples.coffee()).save(folder / "coffee.jpg")
    Image.new("RGB", (300, 200), "white").save(folder / "blank.png")
    (folder / "empty.jpg").touch()
    assert api.build(folder, warehouse=warehouse)["rejects"] == 1
    assert (["cup", "on", "dining table"],) in rows(TRIPLES.format("coffee.jpg"), warehouse)
    ((least_object, triple, relation),) = rows(
        """SELECT (SELECT min(score) FROM scene_objects), (SELECT max(score) FROM hyperedges WHERE kind = 'scene'),
                  (SELECT max(score) FROM scene_relations)""",
        warehouse,
    )
    assert least_object > 0.9 and 0.8 * relation < triple < relation
    Image.fromarray(samples.chelsea()).save(folder / "cat.jpg")
    assert api.build(folder, warehouse=warehouse)["stages"]["pixels"]["note"] == "1 new images"
    assert ("cat",) in rows("SELECT name FROM scene_objects WHERE image = 'cat.jpg'", warehouse)

    write_csv(folder / "scene_objects.csv", OBJECT[:3], [("cat.jpg", 1, "tiger")])
    api.build(folder, warehouse=warehouse, images=folder)
    names = dict(rows("SELECT image, list(name) FROM scene_objects GROUP BY image", warehouse))
    assert names["cat.jpg"] == ["tiger"] and "cup" in names["coffee.jpg"]
    (folder / "scene_objects.csv").unlink()
    monkeypatch.setattr(vision, "installed", lambda: False)
    with pytest.raises(UserError, match=r"\[vision\]"):
        api.build(folder, warehouse=tmp_path / "other")


def test_sql_can_ask_who_born_where_is_wearing_a_tie(tmp_path, warehouse):
    source = make_source(tmp_path / "source", [("Q1254", "born in", "Ghana")])
    for folder, file in (("gallery", "gallery/Q1254.jpg"), ("images", "photos/000.jpg")):
        (source / folder).mkdir()
        shutil.copy(shared(f"data/faces/{file}"), source / folder)
    api.build(source, warehouse=warehouse, scenes="detect", face_model=shared("data/faces/pack"))
    query = """SELECT DISTINCT scene.seed, born.tail FROM hyperedges scene JOIN facts born ON born.head = scene.seed
               WHERE scene.kind = 'scene' AND scene.nodes[2] IN ('wear', 'have') AND scene.nodes[3] = 'tie'"""
    assert rows(query, warehouse) == [("Q1254", "Ghana")]


def test_pointer_walks_from_a_scene_into_the_knowledge_base(tmp_path, warehouse):
    rng, towns = random.Random(0), {f"Person{n}": f"Town{n % 17}" for n in range(60)}
    source, objects, relations, photos, questions = (
        make_source(tmp_path / "source", [(name, "born in", town) for name, town in towns.items()]),
        [],
        [],
        [],
        [],
    )
    for image in map(str, range(150)):
        people, clothes = rng.sample(sorted(towns), 2), rng.sample(["tie", "hat", "scarf", "coat"], 2)
        photos.append((image, "|".join(people)))
        for side, person, item in zip(("left", "right"), people, clothes, strict=True):
            objects += [(image, side, "person", person), (image, item, item, "")]
            relations.append((image, side, "wearing", item))
            questions += [
                (f"What is the person on the {side} wearing?", item, image),
                (f"Where was the one wearing a {item} born?", towns[person], image),
            ]
    write_csv(source / "scene_objects.csv", (*OBJECT[:3], "entity"), objects)
    write_csv(source / "scene_relations.csv", RELATION, relations)
    write_csv(source / "photos.csv", ("image", "people"), photos)
    write_csv(source / "questions.csv", ("question", "answer", "image"), questions)
    api.build(source, warehouse=warehouse, hops=2)
    assert api.train(warehouse=warehouse, model="pointer", epochs=8)["metrics"]["accuracy"] == 1
    best = api.ask(f"Where was the one wearing a {item} born?", image=image, warehouse=warehouse)["answers"][0]
    assert best["evidence"] == [[item, "^wearing", person, "born in", towns[person]]]
