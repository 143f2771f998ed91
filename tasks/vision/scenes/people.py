"""Tying each recognised face to the person's box around it."""

import polars as pl

from hyperqa.tasks.vision.boxes import BOX, overlap

PERSON = r"(?i)\b(person|people|human|man|woman|boy|girl|child|kid|baby|lady|guy|player|skier|surfer|rider)$"
MIN_INSIDE = 0.8
col = pl.col


def tie_faces(objects: pl.DataFrame, faces: pl.DataFrame) -> pl.DataFrame:
    """Fill `entity`. Of the boxes that hold a face, its own has it nearest the top and the middle."""
    people = objects.filter(col("name").str.contains(PERSON), col("entity").is_null()).drop_nulls(BOX)
    pairs = people.select("image", "object_id", *BOX).join(faces.with_row_index("face"), on="image", suffix="_face")
    shared, _, area = overlap([col(edge) for edge in BOX], [col(f"{edge}_face") for edge in BOX])
    off_centre = (col("x1_face") + col("x2_face") - col("x1") - col("x2")).abs() / 2 / (col("x2") - col("x1"))
    below_top = (col("y1_face") - col("y1")).abs() / (col("y2_face") - col("y1_face")) / 2
    pairs = pairs.filter(shared >= MIN_INSIDE * area).sort(off_centre + below_top, "object_id", "face")
    # Strangers claim their boxes too, so that a known face nearby cannot take them.
    ties: dict[tuple[str, str], str | None] = {}
    taken = set()
    for image, box, face, entity in pairs["image", "object_id", "face", "entity"].iter_rows():
        if (image, box) not in ties and face not in taken:
            ties[image, box] = entity
            taken.add(face)
    tied = pl.DataFrame(
        [(*key, entity) for key, entity in ties.items()],
        schema=dict.fromkeys(("image", "object_id", "tied"), pl.String),
        orient="row",
    )
    return (
        objects.join(tied, on=["image", "object_id"], how="left", maintain_order="left")
        .with_columns(entity=pl.coalesce("entity", "tied"))
        .drop("tied")
    )
