"""Which face of a reference photo is its person's."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.vision.boxes import area, box
from hyperqa.tasks.vision.faces.detection import embeddings
from hyperqa.tasks.vision.faces.gallery import Gallery

DOMINANT = 1.5  # how much more prominent than the next a reference photo's subject must be
PAIRS_PER_BLOCK = 50_000
col = pl.col


def _prominence() -> pl.Expr:
    across = (col("x1") + col("x2")) / col("width") - 1
    down = (col("y1") + col("y2")) / col("height") - 1
    off_centre = (across**2 + down**2).sqrt()
    return area(box()) * (-2 * off_centre).exp()


def _dominant(faces: pl.DataFrame) -> pl.DataFrame:
    prominence = col("prominence")
    runner_up = prominence.sort(descending=True).get(1, null_on_oob=True).over("file").fill_null(0)
    return faces.filter(prominence == prominence.max().over("file"), prominence >= DOMINANT * runner_up)


def _support(shared: pl.DataFrame, faces: pl.DataFrame, vectors: NDArray, threshold: float) -> pl.DataFrame:
    """(row, support): how many of its entity's other photos show each face."""
    columns = ("row", "file", "entity", "digest")
    pairs = shared.select(columns).join(faces.select(columns), on="entity", suffix="_other")
    pairs = pairs.filter(col("digest") != col("digest_other"))
    scores = [np.empty(0, np.float32)]
    for part in pairs.iter_slices(PAIRS_PER_BLOCK):
        scores.append(np.vecdot(vectors[part["row"].to_numpy()], vectors[part["row_other"].to_numpy()]))
    return pairs.filter(np.concatenate(scores) >= threshold).group_by("row").agg(support=col("file_other").n_unique())


def _someone_elses(shared: pl.DataFrame, portraits: Gallery, vectors: NDArray, threshold: float) -> pl.DataFrame:
    """The rows whose face matches other people's portraits, and none of its own entity's."""
    matches = portraits.search(vectors[shared["row"].to_numpy()], threshold)
    matched = shared["row", "entity"][matches["row"]].with_columns(is_own=col("entity") == matches["entity"])
    return matched.group_by("row").agg(col("is_own").any()).filter(~col("is_own"))


def choose_references(faces: pl.DataFrame) -> pl.DataFrame:
    """From (file, entity, box, embedding) rows, the one face of each photo that is its entity's, where that is clear.

    In order: the face that the entity's other photos also show; else the most prominent one that is not someone else's.
    """
    faces = faces.with_columns(prominence=_prominence(), alone=pl.len().over("file") == 1).with_row_index("row")
    shared = faces.filter(~col("alone"))
    if shared.is_empty():
        return faces
    vectors = embeddings(faces)
    threshold = Gallery.of(_dominant(faces)).threshold()
    others = _someone_elses(shared, Gallery.of(faces.filter("alone")), vectors, threshold)
    plausible = shared.join(others, on="row", how="anti")
    plausible = plausible.join(_support(shared, faces, vectors, threshold), on="row", how="left")
    support = col("support").fill_null(0)
    chosen = _dominant(plausible.filter(support == support.max().over("file")))
    return faces.filter(col("alone") | col("row").is_in(chosen["row"].implode()))
