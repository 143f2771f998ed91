"""Photos as pages show them: small pixels, the people, and the scene graph."""

import base64
import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.vision.boxes import BOX
from hyperqa.tasks.vision.images import BadImage, cores, open_photo

MOST_OBJECTS = 20
MOST_RELATIONS = 12
JPEG_QUALITY = 70
Shown = dict[str, Any]
col = pl.col
_BOX = pl.when(col("x1").is_not_null()).then(pl.concat_list(col(BOX).round().cast(pl.Int32))).alias("box")


def _pixels(side: int, path: Path) -> Shown:
    try:
        photo = open_photo(path, side)
    except BadImage:
        return {}
    return {"src": as_address(photo.pixels, side), "width": photo.width, "height": photo.height}


def as_address(pixels: np.ndarray, side: int) -> str:
    """A JPEG of at most `side` either way, as a data URL."""
    from PIL import Image

    small = Image.fromarray(pixels)
    small.thumbnail((side, side))
    encoded = io.BytesIO()
    small.save(encoded, "JPEG", quality=JPEG_QUALITY)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()


def _people(knowledge: Knowledge, wanted: pl.Expr) -> pl.DataFrame:
    """From left to right: the faces, then the annotated people whom no face was matched with."""
    names = knowledge["entities"]["code", "entity", "name"]
    faces = knowledge["faces"].filter(wanted).join(names, on="entity", how="left").sort("face", "x1")
    stranger = pl.format("unknown, group {}", "group").fill_null("unknown")
    places = knowledge["places"].filter(wanted).rename({"entity": "code"}).join(names, on="code")
    unseen = places.join(faces, on=["image", "code"], how="anti").sort("position")
    return pl.concat(
        [faces.select("image", col("name").fill_null(stranger), _BOX), unseen.select("image", "name")], how="diagonal"
    )


def _surest_first(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("score", descending=True, nulls_last=True, maintain_order=True)


def _scenes(knowledge: Knowledge, wanted: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The surest objects and relations. In a relation, a recognised person goes by their name."""
    objects = knowledge["scene_objects"].filter(wanted).pipe(_surest_first)
    names = knowledge["entities"].select("entity", person="name")
    labels = objects.join(names, on="entity", how="left").select(
        "image", "object_id", label=pl.coalesce("person", "name")
    )
    relations = (
        knowledge["scene_relations"]
        .filter(wanted)
        .join(labels.rename({"object_id": "subject_id", "label": "subject"}), on=["image", "subject_id"])
        .join(labels, on=["image", "object_id"])
        .pipe(_surest_first)
        .select("image", chain=pl.concat_list("subject", "predicate", "label"))
        .unique(maintain_order=True)
    )
    return objects.select("image", "name", _BOX), relations


def shown_photos(knowledge: Knowledge, images: list[str], paths: dict[str, Path], side: int) -> list[Shown]:
    """What `showPhoto` takes, for each image. Only those with a path get pixels, of at most `side` either way."""
    wanted = col("image").is_in(images)
    objects, relations = _scenes(knowledge, wanted)
    parts = [
        knowledge["photos"].filter(wanted).select("image", "caption", "taken"),
        _people(knowledge, wanted).group_by("image").agg(people=pl.struct("name", "box")),
        objects.group_by("image").agg(objects=pl.struct("name", "box").head(MOST_OBJECTS)),
        relations.group_by("image").agg(relations=col("chain").head(MOST_RELATIONS)),
    ]
    photos = pl.DataFrame({"image": images}, schema={"image": pl.String})
    for part in parts:
        photos = photos.join(part, on="image", how="left", maintain_order="left")
    photos = photos.with_columns(col("people", "objects", "relations").fill_null([]))
    with ThreadPoolExecutor(cores()) as pool:
        pixels = dict(zip(paths, pool.map(partial(_pixels, side), paths.values()), strict=True))
    return [photo | pixels.get(photo["image"], {}) for photo in photos.to_dicts()]
