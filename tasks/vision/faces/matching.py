"""Names and places for the faces in photos."""

import polars as pl

from hyperqa.tasks.vision.boxes import BOX, overlap
from hyperqa.tasks.vision.faces.detection import embeddings
from hyperqa.tasks.vision.faces.gallery import Gallery
from hyperqa.warehouse.schemas import conform

CLEAR_LEEWAY, CLEAR_LEAD = 0.045, 0.09
# A face's size against the photo's subjects'. Being recognised is itself a sign of being a subject.
NAMED_SIZE = 0.4
UNNAMED_SIZE, UNNAMED_SIZE_BEHIND = 0.7, 0.92  # the second where it peers past a known face
col = pl.col


def name_faces(faces: pl.DataFrame, gallery: Gallery, threshold: float | None, captioned: pl.DataFrame) -> pl.DataFrame:
    """Add `entity` (null for a stranger) and `score`. `captioned` holds the (image, entity) pairs that captions
    name.
    """
    bonus = gallery.caption_bonus() if len(captioned) else 0.0
    # The calibrated threshold gives a little to a face far closer to one person than to any other. A user's is kept to.
    leeway, threshold = (0.0, threshold) if threshold else (CLEAR_LEEWAY, gallery.threshold())
    matches = gallery.search(embeddings(faces), threshold - max(bonus, leeway + CLEAR_LEAD))
    runner_up = col("score").sort(descending=True).get(1, null_on_oob=True).over("face").fill_null(-1)
    matches = (
        matches.with_columns(image=faces["image"].gather(matches["face"]))
        .join(captioned.unique().with_columns(bonus=bonus), on=["image", "entity"], how="left")
        .with_columns(raised=col("score") + col("bonus").fill_null(0))
        .filter(
            (col("raised") >= threshold)
            | ((col("score") >= threshold - leeway) & (col("score") >= runner_up + CLEAR_LEAD))
        )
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
    faces = faces.with_row_index().with_columns(prominent=named & (side >= NAMED_SIZE * side.max().over("image")))
    # A detector is less sure of a face that is blurred, turned away or half hidden.
    clarity, anyone = side * col("confidence"), col("prominent").any().over("image")
    usual = (
        pl.when(anyone).then(clarity.filter("prominent").median().over("image")).otherwise(clarity.max().over("image"))
    )
    pairs = faces.join(faces.filter("prominent").select("image", *BOX), on="image", suffix="_known")
    reach = (col("x2_known") - col("x1_known")) / 3
    around = [col(f"{edge}_known") + sign * reach for edge, sign in zip(BOX, (-1, -1, 1, 1), strict=True)]
    behind = pairs.filter(overlap([col(edge) for edge in BOX], around)[0] > 0)["index"].implode()
    needed = pl.when(col("index").is_in(behind)).then(UNNAMED_SIZE_BEHIND).otherwise(UNNAMED_SIZE)
    cut_off = pl.min_horizontal("x1", "y1", col("width") - col("x2"), col("height") - col("y2")) < side / 50
    faces = faces.with_columns(subject=col("prominent") | (~named & (clarity >= needed * usual) & ~(cut_off & anyone)))
    centre = pl.when("subject").then(col("x1") + col("x2"))
    return faces.with_columns(
        position=centre.rank("ordinal").over("image"),
        out_of=pl.when("subject").then(col("subject").sum().over("image")),
    ).sort("image", "x1", "y1")


def places_of(faces: pl.DataFrame) -> pl.DataFrame:
    return conform("places", faces.drop_nulls("entity").with_columns(source=pl.lit("face")))
