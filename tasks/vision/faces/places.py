"""Who stands where in a photo, and who is only in its background."""

import polars as pl

from hyperqa.tasks.vision.boxes import area, box, overlap
from hyperqa.warehouse.schemas import conform

# A face's size against the photo's subjects'. Being recognised is itself a sign of being a subject.
NAMED_SIZE = 0.4
UNNAMED_SIZE = 0.7
UNNAMED_SIZE_BEHIND = 0.92  # where it peers past a known face
BEHIND_WITHIN = 1 / 3  # of that face's width
AT_THE_FRAME = 1 / 50  # of its own size
col = pl.col


def number_faces(faces: pl.DataFrame) -> pl.DataFrame:
    """Add `face`, which counts all of a photo's faces from the left, whatever is known about them."""
    ordered = faces.sort("image", col("x1") + col("x2"), "y1")
    return ordered.with_columns(face=pl.int_range(1, pl.len() + 1, dtype=pl.Int32).over("image"))


def _behind_a_known_face(faces: pl.DataFrame) -> pl.Expr:
    known = faces.filter("prominent").select("image", *box())
    pairs = faces.select("index", "image", *box()).join(known, on="image", suffix="_known")
    left, top, right, bottom = box("_known")
    reach = (right - left) * BEHIND_WITHIN
    shared, _, _ = overlap(box(), [left - reach, top - reach, right + reach, bottom + reach])
    return col("index").is_in(pairs.filter(shared > 0)["index"].implode())


def place_faces(faces: pl.DataFrame) -> pl.DataFrame:
    """Set `position` from the left and `out_of` for the photo's subjects. Faces in the background get neither."""
    side = area(box()).sqrt()
    named = col("entity").is_not_null()
    # A known face far behind the subjects must not set the scale.
    faces = faces.with_row_index().with_columns(prominent=named & (side >= NAMED_SIZE * side.max().over("image")))
    anyone_known = col("prominent").any().over("image")

    clarity = side * col("confidence")  # a detector is less sure of a face that is blurred, turned away or half hidden
    of_the_known = clarity.filter("prominent").median().over("image")
    usual = pl.when(anyone_known).then(of_the_known).otherwise(clarity.max().over("image"))
    needed = pl.when(_behind_a_known_face(faces)).then(UNNAMED_SIZE_BEHIND).otherwise(UNNAMED_SIZE)
    to_the_frame = pl.min_horizontal("x1", "y1", col("width") - col("x2"), col("height") - col("y2"))
    cut_off = anyone_known & (to_the_frame < side * AT_THE_FRAME)
    faces = faces.with_columns(subject=col("prominent") | (~named & (clarity >= needed * usual) & ~cut_off))

    centre = pl.when("subject").then(col("x1") + col("x2"))
    faces = faces.with_columns(
        position=centre.rank("ordinal").over("image").cast(pl.Int32),
        out_of=pl.when("subject").then(col("subject").sum().over("image")).cast(pl.Int32),
    )
    return faces.drop("index", "prominent", "subject")


def follow_annotations(faces: pl.DataFrame, annotated: pl.DataFrame) -> pl.DataFrame:
    """In a photo with annotated people, only they are named. The others of them go to its subjects from the left, if
    the two counts agree and no recognised face stands elsewhere than the annotation says.
    """
    in_annotated = col("image").is_in(annotated["image"].implode())
    listed = pl.struct("image", "entity").is_in(annotated.select(pl.struct("image", "entity")).to_series().implode())
    faces = faces.with_columns(pl.when(listed | ~in_annotated).then(col("entity", "score", "source")))
    place = ["image", "position", "out_of"]
    faces = faces.join(annotated.select(*place, said="entity"), on=place, how="left", maintain_order="left")
    in_order = (col("entity").is_null() | col("entity").eq_missing(col("said"))).all().over("image")
    follows = in_order & col("said").is_not_null()
    faces = faces.with_columns(
        entity=pl.when(follows).then("said").otherwise("entity"),
        score=pl.when(follows).then(1.0).otherwise("score"),
        source=pl.when(follows).then(pl.lit("annotation")).otherwise("source"),
    )
    return faces.drop("said")


def places_of(faces: pl.DataFrame) -> pl.DataFrame:
    named = faces.drop_nulls("entity").unique(["image", "entity"], keep="first", maintain_order=True)
    return conform("places", named.with_columns(source=pl.lit("face")))
