"""Names and places for the faces in photos."""

import polars as pl

from hyperqa.tasks.faces.detection import embeddings
from hyperqa.tasks.faces.gallery import Gallery
from hyperqa.warehouse.schemas import conform

# A face's side against the photo's subjects'. Being recognised is itself a sign of being a subject.
NAMED_SUBJECT_SIZE, UNNAMED_SUBJECT_SIZE = 0.4, 0.72
UNNAMED_SUBJECT_CONFIDENCE = 0.7
col = pl.col


def name_faces(faces: pl.DataFrame, gallery: Gallery, threshold: float, captioned: pl.DataFrame) -> pl.DataFrame:
    """Add `entity` (null for a stranger) and `score`. `captioned` holds the (image, entity) pairs that captions name."""
    bonus = gallery.caption_bonus() if len(captioned) else 0.0
    matches = gallery.search(embeddings(faces), threshold - bonus)
    matches = (
        matches.with_columns(image=faces["image"].gather(matches["face"]))
        .join(captioned.unique().with_columns(bonus=bonus), on=["image", "entity"], how="left")
        .with_columns(raised=col("score") + col("bonus").fill_null(0))
        .filter(col("raised") >= threshold)
        .sort("raised", "face", "entity", descending=[True, False, False])
    )
    # A face has one candidate: when a closer face takes that name, its second best would be a guess.
    named = matches.unique("face", keep="first", maintain_order=True).unique(["image", "entity"], keep="first")
    numbered = faces.drop("embedding").with_columns(face=pl.int_range(pl.len()))
    return numbered.join(named["face", "entity", "score"], on="face", how="left", maintain_order="left").drop("face")


def place_faces(faces: pl.DataFrame) -> pl.DataFrame:
    """Add `position` from the left and `out_of` for the photo's subjects. Faces in the background get neither."""
    side, named = ((col("x2") - col("x1")) * (col("y2") - col("y1"))).sqrt(), col("entity").is_not_null()
    # A known face far behind the subjects must not set the scale.
    large = side >= NAMED_SUBJECT_SIZE * side.max().over("image")
    faces = faces.with_columns(side=side, prominent=named & large)
    usual = pl.coalesce(col("side").filter("prominent").median().over("image"), col("side").max().over("image"))
    clear = (col("confidence") >= UNNAMED_SUBJECT_CONFIDENCE) | (col("side") == col("side").max().over("image")) & ~col(
        "prominent"
    ).any().over("image")
    faces = faces.with_columns(
        subject=col("prominent") | (~named & clear & (col("side") >= UNNAMED_SUBJECT_SIZE * usual))
    )
    centre = pl.when("subject").then(col("x1") + col("x2"))
    return faces.with_columns(
        position=centre.rank("ordinal").over("image"),
        out_of=pl.when("subject").then(col("subject").sum().over("image")),
    ).sort("image", "x1", "y1")


def places_of(faces: pl.DataFrame) -> pl.DataFrame:
    return conform("places", faces.drop_nulls("entity").with_columns(source=pl.lit("face")))
