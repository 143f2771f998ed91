"""A warehouse's images and their graphs, as the scene-graph models read them."""

from pathlib import PurePosixPath

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.answerers.motifs.family import Scenes
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.hashing import hashed
from hyperqa.warehouse.schemas import conform

col = pl.col


def image_fingerprints(images: pl.Series) -> NDArray[np.int64]:
    """By the name's stem, since one source gives an image's id where another gives its file."""
    return hashed(pl.Series([PurePosixPath(image).stem for image in images], dtype=pl.String))


def sizes(knowledge: Knowledge) -> pl.DataFrame:
    return pl.concat(
        knowledge[table]["image", "width", "height"].drop_nulls()
        for table in ("image_features", "detections", "photos")
    ).unique("image", keep="first")


def annotated(knowledge: Knowledge) -> Scenes:
    return Scenes.of(knowledge["annotated_objects"], knowledge["annotated_relations"], sizes(knowledge))


def detected(knowledge: Knowledge) -> Scenes:
    return Scenes.of(conform("scene_objects", knowledge["detections"]), conform("scene_relations"), sizes(knowledge))


def image_folds(knowledge: Knowledge) -> pl.DataFrame:
    """(image, folds): the source's own part for an image, else that of its questions."""
    own = knowledge["photos"].drop_nulls("part").select("image", folds=pl.concat_list("part"))
    asked = knowledge["questions"].drop_nulls("image").filter(col("folds").list.len() > 0)["image", "folds"]
    return pl.concat([own, asked]).unique("image", keep="first")
