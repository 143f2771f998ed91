"""How right the faces and scene graphs of a default build are.

python benchmarks/photos.py faces SCRATCH [--people DIR --gallery N]
python benchmarks/photos.py scenes SCRATCH

`--people` holds one folder of portraits per person, as Labeled Faces in the Wild does. The first N people's first
photos are the gallery, and the other people are strangers. SCRATCH keeps the networks' results between runs.
"""

import argparse
import shutil
from pathlib import Path

import polars as pl

from hyperqa.flows import api
from hyperqa.tasks.answerers.motifs.family import Scenes
from hyperqa.tasks.answerers.motifs.recall import MIN_IOU, recall
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.vision.boxes import box, iou
from hyperqa.warehouse import Warehouse
from hyperqa.warehouse.schemas import conform

DATA = Path(__file__).resolve().parents[2] / "shared/data"
col = pl.col


def built(source: Path, warehouse: Path, **options: object) -> Knowledge:
    api.build(source, warehouse=warehouse, **options)
    store = Warehouse(warehouse)
    return Knowledge(store, store.manifest().tables)


def central_faces(tables: Knowledge, labels: pl.DataFrame) -> pl.DataFrame:
    """One row per labelled portrait, with the face at its middle if one was found."""
    faces = tables["faces"].join(tables["photos"]["image", "width", "height"], on="image")
    middle = faces.filter((col("width") / 2).is_between("x1", "x2"), (col("height") / 2).is_between("y1", "y2"))
    return labels.join(middle.unique("image", keep="first"), on="image", how="left")


def pairs(faces: pl.DataFrame, *keys: str) -> int:
    sizes = faces.drop_nulls(keys).group_by(keys).len()["len"]
    return int((sizes * (sizes - 1) // 2).sum())


def lay_out(people: Path | None, size: int, gallery: Path) -> tuple[Path, pl.DataFrame]:
    """Fill the gallery, and give the photos' folder with (image, person, known) for each photo to be named."""
    if people is None:
        shutil.copytree(DATA / "faces/gallery", gallery, copy_function=shutil.copyfile)
        gallery.chmod(0o755)
        labels = pl.read_csv(DATA / "faces/labels.csv")
        known = col("entity").is_not_null()
        return DATA / "faces/photos", labels.select("image", person=pl.coalesce("entity", "image"), known=known)
    gallery.mkdir()
    rows = []
    for number, folder in enumerate(sorted(people.iterdir())):
        photos = sorted(folder.iterdir())
        if number < size:
            shutil.copyfile(photos[0], gallery / (folder.name + photos.pop(0).suffix))
        rows += [(f"{folder.name}/{photo.name}", folder.name, number < size) for photo in photos]
    return people, pl.DataFrame(rows, schema=["image", "person", "known"], orient="row")


def score_faces(scratch: Path, people: Path | None, size: int, pack: Path) -> None:
    source = scratch / "source"
    shutil.rmtree(source, ignore_errors=True)
    (source / "images").mkdir(parents=True)
    images, labels = lay_out(people, size, source / "gallery")
    options = {"images": images, "face_model": pack, "scenes": "off"}

    faces = central_faces(built(source, scratch / "faces", **options), labels)
    right = (faces["entity"] == faces["person"]).sum()
    strangers = faces.filter(~col("known"))
    print(f"Names: precision {right / faces['entity'].count():.1%}, recall {right / faces['known'].sum():.1%}")
    print(f"Strangers named: {strangers['entity'].count()} of {len(strangers)}")

    shutil.rmtree(source / "gallery")
    faces = central_faces(built(source, scratch / "faces", **options), labels)
    right = pairs(faces, "group", "person")
    print(f"Groups: precision {right / pairs(faces, 'group'):.1%}, recall {right / pairs(faces, 'person'):.1%}")


def matched(found: pl.DataFrame, true: pl.DataFrame) -> int:
    """Surest first, each found object may claim one true object of its name."""
    both = found.with_row_index("found").join(true.with_row_index("true"), on=["image", "name"], suffix="_true")
    both = both.with_columns(fit=iou(box(), box("_true"))).filter(col("fit") >= MIN_IOU)
    claims: dict[int, int] = {}
    for claimed, claimant in both.sort("score", "fit", descending=True)["true", "found"].iter_rows():
        if claimant not in claims.values():
            claims.setdefault(claimed, claimant)
    return len(claims)


def score_scenes(scratch: Path) -> None:
    options = {"scenes": "detect", "link": "annotated"}
    coco = built(DATA / "photos/coco-100", scratch / "coco", **options)
    images = coco["annotated_objects"]["image"].unique().sort()
    for name, part in (("all", images), ("the half that set no threshold", images[1::2])):
        found, true = (
            coco[table].filter(col("image").is_in(part.implode())) for table in ("scene_objects", "annotated_objects")
        )
        right = matched(found, true)
        print(f"coco-100 objects, {name}: precision {right / len(found):.1%}, recall {right / len(true):.1%}")

    vrd = built(DATA / "photos/vrd-60", scratch / "vrd", **options)
    true_graphs = Scenes(conform("scene_objects", vrd["annotated_objects"]), vrd["annotated_relations"])
    figures = recall(true_graphs, Scenes(vrd["scene_objects"], vrd["scene_relations"]))
    print(f"vrd-60 SGDet recall@50: {figures['recall@50']:.1%}, from {len(vrd['scene_relations'])} listed relations")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["faces", "scenes"])
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--people", type=Path)
    parser.add_argument("--gallery", type=int, default=3000)
    parser.add_argument("--face-model", type=Path, default=DATA / "faces/pack")
    given = parser.parse_args()
    if given.what == "faces":
        score_faces(given.scratch, given.people, given.gallery, given.face_model)
    else:
        score_scenes(given.scratch)
