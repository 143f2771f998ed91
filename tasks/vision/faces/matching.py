"""Names for the faces in photos, from reference faces."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.vision.faces.detection import embeddings
from hyperqa.tasks.vision.faces.gallery import LOWEST_SCORE, Gallery

NEAR_MISS = 0.05  # how far short a face may fall, if another photo bears it out
BORNE_OUT = 0.05  # by how much both steps, reference to witness and witness to face, must pass the threshold
MAX_WITNESSES = 50  # per person
NOT_THEM = 0.2  # how much closer a face must be to one that a user unnamed than to any reference, to stay unknown too
CAPTIONED = {"image": pl.String, "entity": pl.Int32}
col = pl.col


def _borne_out(matches: pl.DataFrame, vectors: NDArray, threshold: float) -> list[int]:
    """The rows of near misses that clearly match a clear match of the same person, in another photo."""
    near = matches.filter(col("raised").is_between(threshold - NEAR_MISS, threshold, closed="left"))
    witnesses = matches.filter(col("score") >= threshold + BORNE_OUT).group_by("entity").head(MAX_WITNESSES)
    pairs = near.join(witnesses, on="entity", suffix="_witness").filter(col("image") != col("image_witness"))
    return [
        row
        for row, others in pairs.group_by("row").agg("row_witness").iter_rows()
        if (vectors[others] @ vectors[row]).max() >= threshold + BORNE_OUT
    ]


def _less_disowned(matches: pl.DataFrame, vectors: NDArray, unnamed: NDArray) -> pl.DataFrame:
    if not (len(unnamed) and len(matches)):
        return matches
    nobody = Gallery(np.zeros(len(unnamed), np.int32), unnamed)
    likeness = nobody.search(vectors, LOWEST_SCORE).select("row", unnamed="score")
    matches = matches.join(likeness, on="row", how="left", maintain_order="left")
    return matches.filter(col("unnamed").fill_null(0) < col("score") + NOT_THEM).drop("unnamed")


def recognise(
    faces: pl.DataFrame, references: pl.DataFrame, threshold: float | None, captioned: pl.DataFrame | None = None
) -> tuple[pl.DataFrame, float]:
    """Add `entity` (null for a stranger), `score` and `source`, and give the threshold, by default a calibrated one.

    A reference with no entity is a face that a user unnamed. `captioned` pairs images with the entities that their
    captions name.
    """
    captioned = pl.DataFrame(schema=CAPTIONED) if captioned is None else captioned
    gallery = Gallery.of(references.drop_nulls("entity"))
    vectors = embeddings(faces)
    is_calibrated = threshold is None
    threshold = threshold or gallery.threshold()
    bonus = gallery.caption_bonus() if len(captioned) else 0.0
    floor = max(threshold - max(bonus, NEAR_MISS), LOWEST_SCORE) if is_calibrated else threshold - bonus

    matches = gallery.search(vectors, floor)
    matches = matches.with_columns(image=faces["image"].gather(matches["row"]))
    matches = matches.join(captioned.unique().with_columns(bonus=bonus), on=["image", "entity"], how="left")
    matches = matches.with_columns(raised=col("score") + col("bonus").fill_null(0))
    # A face has one candidate: when a closer face takes that name, its second best would be a guess.
    matches = matches.sort("raised", "row", "entity", descending=[True, False, False])
    matches = matches.unique("row", keep="first", maintain_order=True)
    matches = _less_disowned(matches, vectors, embeddings(references.filter(col("entity").is_null())))

    borne_out = _borne_out(matches, vectors, threshold) if is_calibrated else []
    named = matches.filter((col("raised") >= threshold) | col("row").is_in(borne_out))
    named = named.unique(["image", "entity"], keep="first")
    by_caption = (col("score") < threshold) & (col("raised") >= threshold)
    source = pl.when(by_caption).then(pl.lit("caption")).otherwise(pl.lit("gallery"))
    named = named.select("row", "entity", "score", source=source)
    numbered = faces.with_columns(row=pl.int_range(pl.len()))
    return numbered.join(named, on="row", how="left", maintain_order="left").drop("row"), threshold
