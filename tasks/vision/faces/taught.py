"""Applying the names that a user gave to faces. A face is told by its photo's content and its box, so a name outlasts
renamed files and a change of face pack.
"""

import polars as pl

from hyperqa.tasks.vision.boxes import BOX, box, iou

SAME_FACE = 0.5  # the IoU of two detectors' boxes
REFERENCES_PER_NAMING = 10
col = pl.col


def recalled(faces: pl.DataFrame, earlier: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """(row, *columns) for each row of `faces` that `earlier` also holds. Its last row about a face counts."""
    pairs = faces.select("digest", *BOX).with_row_index("row")
    pairs = pairs.join(earlier.select("digest", *BOX, *columns).with_row_index("order"), on="digest", suffix="_earlier")
    pairs = pairs.with_columns(fit=iou(box(), box("_earlier"))).filter(col("fit") >= SAME_FACE)
    closest = pairs.filter(col("fit") == col("fit").max().over("order"))
    return closest.sort("order").unique("row", keep="last").select("row", *columns).sort("row")


def apply_names(faces: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """`names` has (digest, box, entity), oldest first. A named person's other faces in that photo lose the name."""
    given = recalled(faces, names, "entity").select("row", given="entity", is_taught=True)
    faces = faces.with_row_index("row").join(given, on="row", how="left", maintain_order="left")
    taken = faces.drop_nulls("given").select(pl.struct("image", entity="given")).to_series().implode()
    keeps = ~pl.struct("image", "entity").is_in(taken)
    faces = faces.with_columns(
        entity=pl.when("is_taught").then("given").when(keeps).then("entity"),
        score=pl.when(col("given").is_not_null()).then(1.0).when(keeps & col("is_taught").is_null()).then("score"),
        source=pl.when("is_taught").then(pl.lit("taught")).when(keeps).then("source"),
    )
    return faces.drop("row", "given", "is_taught")


def taught_references(faces: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """(entity, embedding) of the clearest few faces of each naming, less those that a later naming changed."""
    distinct = faces.unique(["digest", *BOX], keep="first", maintain_order=True)
    given = recalled(distinct, names, "naming", "entity")
    found = given.hstack(distinct["confidence", "embedding"][given["row"]])
    clearest = found.sort("naming", "confidence", "row", descending=[False, True, False])
    return clearest.group_by("naming", maintain_order=True).head(REFERENCES_PER_NAMING).select("entity", "embedding")
