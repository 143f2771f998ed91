import csv
import io
import shutil
import time
import zipfile
from collections import defaultdict
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from PIL import Image
from pillow_heif import register_heif_opener

from helpers import make_source, mock_server, rows, shared, write_csv
from hyperqa.flows import api
from hyperqa.tasks.vision.faces import pack
from hyperqa.tasks.vision.faces.detection import FaceReader
from hyperqa.warehouse import UserError

CENTRAL = "SELECT image, entity FROM faces WHERE x1 < 125 AND x2 > 125 AND y1 < 125 AND y2 > 125"


@pytest.fixture(scope="module")
def labels():
    with shared("data/faces/labels.csv").open(encoding="utf-8") as file:
        return {row["image"]: row["entity"] or None for row in csv.DictReader(file)}


def build(source, warehouse, **options):
    return api.build(source, warehouse=warehouse, face_model=shared("data/faces/pack"), **options)


@pytest.fixture(scope="module")
def portraits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("portraits")
    for name, target in (("gallery", "gallery"), ("photos", "images")):
        shutil.copytree(shared(f"data/faces/{name}"), folder / "source" / target, copy_function=shutil.copyfile)
    build(folder / "source", folder / "w")
    return folder


@pytest.fixture(scope="module")
def cast(portraits, labels):
    """(entity, photo) of people whose photo shows them alone, and a stranger's photo."""
    alone = rows(
        "SELECT image FROM faces GROUP BY image HAVING count(*) = 1 AND coalesce(min(score), 1) > 0.7 ORDER BY 1",
        portraits / "w",
    )
    photos = {labels[image]: Image.open(portraits / "source/images" / image) for (image,) in alone}
    stranger = photos.pop(None)
    return list(photos.items())[:4], stranger


@pytest.fixture
def own(portraits, tmp_path):
    """A source with the gallery and no photos yet, and a warehouse that knows the gallery's faces."""
    source = tmp_path / "source"
    shutil.copytree(portraits / "source/gallery", source / "gallery", copy_function=shutil.copyfile)
    for folder in (source, source / "gallery"):
        folder.chmod(0o755)
    (source / "images").mkdir()
    return source, shutil.copytree(portraits / "w", tmp_path / "w")


def row_of(*photos):
    canvas = Image.new("RGB", (250 * len(photos), 250))
    for place, photo in enumerate(photos):
        canvas.paste(photo, (250 * place, 0))
    return canvas


def test_precision_recall_and_strangers(portraits, labels):
    named = {image: entity for image, entity in rows(CENTRAL, portraits / "w") if entity}
    right = sum(labels[image] == entity for image, entity in named.items())
    assert right / len(named) >= 0.98 and right / sum(map(bool, labels.values())) >= 0.98
    assert sum(labels[image] is None for image in named) <= 2


def test_without_the_gallery_groups_are_people(portraits, labels, tmp_path):
    warehouse = shutil.copytree(portraits / "w", tmp_path / "w")
    build(make_source(tmp_path / "source"), warehouse, images=portraits / "source/images", scenes="off")
    pairs = list(combinations(rows(CENTRAL.replace("entity", '"group"'), warehouse), 2))
    grouped = {(a, b) for (a, first), (b, second) in pairs if first == second}
    same = {(a, b) for (a, _), (b, _) in pairs if labels[a] and labels[a] == labels[b]}
    assert len(grouped & same) >= max(0.99 * len(grouped), 0.95 * len(same))


def test_every_kind_of_image_links_the_same_person_and_bad_ones_are_rejected(own, cast, tmp_path):
    (source, warehouse), (entity, photo) = own, cast[0][0]
    images, turned = source / "images", Image.Exif()
    turned[0x0112] = 6
    register_heif_opener()
    for name in ("plain.jpg", "ünï 猫.JPG", "a.webp", "a.heic", "a.tiff"):
        photo.save(images / name)
    photo.crop((0, 0, 250, 230)).rotate(90, expand=True).save(images / "turned.jpg", exif=turned)
    for mode, name in (("L", "grey.jpg"), ("CMYK", "cmyk.jpg"), ("RGBA", "alpha.png"), ("P", "palette.png")):
        photo.convert(mode).save(images / name)
    Image.fromarray(np.asarray(photo.convert("L"), np.uint16) * 257).save(images / "deep.png")
    photo.crop((80, 68, 170, 186)).save(images / "tight.jpg")
    photo.crop((80, 68, 170, 186)).resize((900, 1180)).save(images / "tight-large.jpg")
    photo.crop((0, 31, 250, 219)).resize((8000, 6000)).save(images / "huge.jpg")
    good = {path.name for path in images.iterdir()}
    (images / "empty.jpg").touch()
    (images / "cut.jpg").write_bytes((images / "plain.jpg").read_bytes()[:3000])
    Image.new("1", (15000, 15000)).save(images / "oversized.png")
    (images / "outside.jpg").symlink_to(shutil.copy(images / "plain.jpg", tmp_path))

    assert build(source, warehouse)["rejects"] == 4
    assert dict(rows("SELECT image, entity FROM faces", warehouse)) == dict.fromkeys(good, entity)
    assert {file for (file,) in rows("SELECT file FROM rejects", warehouse)} == {
        "empty.jpg",
        "cut.jpg",
        "oversized.png",
        "outside.jpg",
    }
    boxes = {image: np.array(box) for image, *box in rows("SELECT image, x1, y1, x2, y2 FROM faces", warehouse)}
    assert np.abs(boxes["turned.jpg"] - boxes["plain.jpg"]).max() < 8
    assert np.abs(boxes["huge.jpg"] / 32 + [0, 31, 0, 31] - boxes["plain.jpg"]).max() < 12


def test_places_skip_the_background_and_keep_an_unknown_subject(own, cast):
    (source, warehouse), ([(first, a), (second, b), *_], stranger) = own, cast
    crowd = row_of(a, b)
    crowd.paste(stranger.resize((80, 80)), (0, 0))
    crowd.save(source / "images/crowd.png")
    row_of(stranger, a).save(source / "images/stranger.png")
    row_of(a, a).save(source / "images/twice.png")
    build(source, warehouse)
    query = "SELECT entity, position FROM faces WHERE image = '{}.png' ORDER BY x1"
    assert rows(query.format("crowd"), warehouse) == [(None, None), (first, 1), (second, 2)]
    assert rows(query.format("stranger"), warehouse) == [(None, 1), (first, 2)]
    assert sorted(str(entity) for entity, _ in rows(query.format("twice"), warehouse)) == ["None", first]


def test_a_caption_raises_a_near_match_and_never_names_a_stranger(own, cast):
    (source, warehouse), ([(entity, photo), *_], stranger) = own, cast
    photo.save(source / "images/near.png")
    stranger.save(source / "images/wrong.png")
    write_csv(source / "entities.csv", ("id", "name"), [(entity, "Pat Doe")])
    build(source, warehouse)
    ((score,),) = rows("SELECT score FROM faces WHERE image = 'near.png'", warehouse)
    assert build(source, warehouse, face_threshold=score + 0.02)["faces"]["named"] == 0
    write_csv(
        source / "photos.csv", ("image", "caption"), [(image, "Pat Doe in 2003") for image in ("near.png", "wrong.png")]
    )
    for threshold in (score + 0.02, None):
        build(source, warehouse, face_threshold=threshold)
        assert rows("SELECT image, entity FROM faces ORDER BY 1", warehouse) == [
            ("near.png", entity),
            ("wrong.png", None),
        ]


def test_a_reference_photo_may_show_several_people(own, cast):
    (source, warehouse), ([(first, a), (_, b), (third, c), _], stranger) = own, cast
    for entity, photos in ((first, (b, a)), (third, (stranger, c))):
        (source / f"gallery/{entity}.jpg").unlink()
        (source / "gallery" / entity).mkdir()
        row_of(*photos).save(source / "gallery" / entity / "pair.png")
    row_of(a, c, stranger).save(source / "images/all.png")
    build(source, warehouse)
    assert rows("SELECT entity FROM faces ORDER BY x1", warehouse) == [(first,), (None,), (None,)]
    assert "unclear" in rows("SELECT reason FROM rejects", warehouse)[0][0]
    c.save(source / "gallery" / third / "alone.png")
    build(source, warehouse)
    assert rows("SELECT entity FROM faces ORDER BY x1", warehouse) == [(first,), (third,), (None,)]


def test_work_is_kept_per_image_and_a_removed_person_leaves_no_embedding(own, cast, monkeypatch):
    (source, warehouse), (people, _) = own, cast
    seen, read = [], FaceReader.read

    def watched(self, paths):
        for path, faces in zip(paths, read(self, paths), strict=True):
            seen.append(path.name)
            if len(seen) == 3:
                raise KeyboardInterrupt
            yield faces

    def stored():
        return {
            vector
            for path in warehouse.rglob("*.parquet")
            for vector in pl.read_parquet(path).get_column("embedding", default=[])
        }

    monkeypatch.setattr(FaceReader, "read", watched)
    for entity, photo in people:
        photo.save(source / f"images/{entity}.png")
    with pytest.raises(KeyboardInterrupt):
        build(source, warehouse)
    assert build(source, warehouse)["faces"]["named"] == 4 and len(seen) == 5
    api.gc(warehouse=warehouse)
    before, gone = stored(), [source / f"images/{people[0][0]}.png", source / f"gallery/{people[0][0]}.jpg"]
    theirs = {vector for faces in read(FaceReader(shared("data/faces/pack")), gone) for vector in faces["embedding"]}
    for path in gone:
        path.unlink()
    assert build(source, warehouse)["faces"]["named"] == 3 and len(seen) == 5
    api.gc(warehouse=warehouse)
    assert before - stored() == theirs


@pytest.mark.parametrize("link", ["faces", "annotated"])
def test_ask_about_a_new_photo(own, cast, trained, tmp_path, link):
    (source, warehouse), ([(first, a), (second, b), *_], _) = own, cast
    make_source(source, [(first, "born in", "Ur"), (second, "born in", "Oz")])
    a.save(source / "images/new.png")
    row_of(a, b).save(tmp_path / "new.png")
    build(source, warehouse, link=link)
    asked = api.ask(
        "Where was the person on the right born?",
        image=tmp_path / "new.png",
        run=next((trained / "runs").iterdir()),
        warehouse=warehouse,
    )
    assert (asked["entities"], asked["answers"][0]["answer"]) == ([first, second], "Oz")


def test_annotated_people_give_precision_recall_and_both_settings(own, cast):
    (source, warehouse), (people, stranger) = own, cast
    make_source(source, [(entity, "born in", f"Town{number}") for number, (entity, _) in enumerate(people)])
    for number, photo in enumerate([*(photo for _, photo in people[:3]), stranger]):
        photo.save(source / f"images/{number}.png")
    write_csv(
        source / "photos.csv",
        ("image", "people"),
        [(f"{number}.png", entity) for number, (entity, _) in enumerate(people)],
    )
    questions = [
        ("Born where?", f"Town{number}", f"{number}.png", "test" if number > 1 else "train") for number in range(4)
    ]
    write_csv(source / "questions.csv", ("question", "answer", "image", "split"), questions)
    figures = build(source, warehouse, link="faces")["faces"]
    assert (figures["precision"], figures["recall"]) == (1, 0.75)
    metrics = api.train(warehouse=warehouse, epochs=1, settings={"practice": 300})["metrics"]
    assert (metrics["accuracy_entity_linking"], metrics["accuracy_oracle"]) == (0.5, 1)


@pytest.mark.parametrize("given_as", ["name", "folder"])
def test_a_nested_pack_under_brackets_is_used_where_it_lies(tmp_path, monkeypatch, given_as):
    home = tmp_path / "models [old]"
    shutil.copytree(shared("data/faces/pack"), home / "models/antelopev2/antelopev2")
    monkeypatch.setenv("INSIGHTFACE_HOME", str(home))
    found = pack.find_pack("antelopev2" if given_as == "name" else str(home / "models/antelopev2"))
    (faces,) = FaceReader(found).read([shared("data/faces/gallery/Q1254.jpg")])
    assert len(faces) == 1


def test_no_detector_session_sees_a_second_shape(tmp_path, monkeypatch):
    shapes = defaultdict(set)

    def run(session, _, feed, *__):
        (batch,) = feed.values()
        shapes[session].add(batch.shape)
        sides = ([side if isinstance(side, int) else 1 for side in output.shape] for output in session.get_outputs())
        return [np.zeros(shape, np.float32) for shape in sides]

    monkeypatch.setattr("onnxruntime.InferenceSession.run", run)
    sizes = [*np.exp(np.random.default_rng(0).uniform(3, 7.5, (60, 2))).astype(int).tolist(), (1, 1), (9000, 300)]
    for number, size in enumerate(sizes):
        Image.new("L", size).save(tmp_path / f"{number}.jpg")
    assert not any(map(len, FaceReader(shared("data/faces/pack")).read(list(tmp_path.iterdir()))))
    assert {len(seen) for seen in shapes.values()} == {1}
    assert len(shapes) <= 16


@pytest.mark.parametrize("fault", [None, "missing", "cut off", "not a zip", "silent"])
def test_a_pack_downloads_whole_or_not_at_all(tmp_path, monkeypatch, fault):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        file.writestr("wrapped/detector.onnx", "weights")
    body = b"<html>" if fault == "not a zip" else archive.getvalue()

    def respond(request):
        if fault == "silent":
            return time.sleep(1)
        request.send_response(404 if fault == "missing" else 200)
        request.send_header("Content-Length", str(len(body)))
        request.end_headers()
        request.wfile.write(body[:20] if fault == "cut off" else body)

    monkeypatch.setenv("INSIGHTFACE_HOME", str(tmp_path))
    monkeypatch.setattr(pack, "SILENT_SECONDS", 0.3 if fault == "silent" else 30)
    with mock_server(respond) as url:
        monkeypatch.setenv("HYPERQA_FACE_PACK_URL", url)
        if fault:
            with pytest.raises(UserError, match=f"Put its .onnx files in {tmp_path}/models/tiny"):
                pack.find_pack("tiny")
            assert not list((tmp_path / "models").iterdir())
        else:
            assert (pack.find_pack("tiny") / "detector.onnx").read_text() == "weights"


def test_a_folder_without_a_detector_is_named(own, tmp_path, cast):
    cast[1].save(own[0] / "images/a.png")
    with pytest.raises(UserError, match="not a face pack"):
        api.build(own[0], warehouse=own[1], face_model=tmp_path)
