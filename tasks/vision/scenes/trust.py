"""Which detected objects and guessed relations are sure enough to list."""

import polars as pl

from hyperqa.tasks.vision.boxes import BOX, box, iou, overlap, share_inside
from hyperqa.tasks.vision.scenes.people import PERSON

SURE_OBJECT = {"facebook/detr-resnet-50": 0.91}  # each detector scores on a scale of its own
SURE_OBJECT_UNMEASURED = 0.5
SURE_RELATION = 0.3
SURE_POSSESSION = 0.15  # of a thing wholly inside a person's box, where "have", "wear" and "hold" split the score
WHOLLY_INSIDE = 0.95

# A detector boxes one thing several times or, when it is unsure, a part of it again.
REPEATED_IOU = 0.6
PART_INSIDE = 0.8
PART_BELOW_SCORE = 0.7

# What English predicates say about two boxes. A model that sees no pixels guesses mostly from the labels.
APART = r"^(near|next to|beside|by|behind|in front of|above|over|under|below|watch|along|between|at)\b"
ABOVE = r"^(above|over)\b"
BELOW = r"^(under|below)\b"
RESTS_ON = r"^((sit |stand |lay |walk )?on( top of)?|ride)$"
WITHIN = r"^((sit |stand )?in|inside( of)?)$"
POSSESSES = r"^(have|hold|wear|carry)\b"
TOUCHING_WITHIN = 0.05  # of the subject's size
FOOT_SLACK = 0.15  # of the subject's height: how far it may reach below what it rests on
HELD_INSIDE = 0.5
col = pl.col


def without_repeats(detections: pl.DataFrame) -> pl.DataFrame:
    boxes = detections.select("image", "object_id", "name", "score", *BOX)
    pairs = boxes.join(boxes, on=["image", "name"], suffix="_surer").filter(col("score_surer") > col("score"))
    shared, own, other = overlap(box(), box("_surer"))
    is_part = (col("score") < PART_BELOW_SCORE) & (shared > PART_INSIDE * pl.min_horizontal(own, other))
    repeated = pairs.filter((iou(box(), box("_surer")) > REPEATED_IOU) | is_part)
    return detections.join(repeated, on=["image", "object_id"], how="anti", maintain_order="left")


def object_threshold(detector: str) -> float:
    return SURE_OBJECT.get(detector, SURE_OBJECT_UNMEASURED)


def _says(pattern: str) -> pl.Expr:
    return col("predicate").str.contains(pattern)


def _fits_the_boxes() -> pl.Expr:
    left, top, right, bottom = subject = box("_subject")
    other_left, other_top, other_right, other_bottom = other = box("_object")
    reach = TOUCHING_WITHIN * pl.max_horizontal(right - left, bottom - top)
    shared, _, _ = overlap([left - reach, top - reach, right + reach, bottom + reach], other)
    touches = (shared > 0) & (col("name_subject") != col("name_object"))  # or else it is one thing, boxed twice
    is_higher = top + bottom < other_top + other_bottom
    is_over = ((left + right) / 2).is_between(other_left, other_right)
    is_borne = is_over & (bottom <= other_bottom + FOOT_SLACK * (bottom - top))
    by_a_person = col("name_subject").str.contains(PERSON) & (share_inside(other, subject) >= HELD_INSIDE)
    return (
        pl.when(_says(ABOVE))
        .then(is_higher)
        .when(_says(BELOW))
        .then(~is_higher)
        .when(_says(APART))
        .then(True)
        .when(_says(RESTS_ON) | _says(WITHIN))
        .then(touches & is_borne)
        .when(_says(POSSESSES))
        .then(touches & by_a_person)
        .otherwise(touches)
    )


def sure_relations(objects: pl.DataFrame, relations: pl.DataFrame) -> pl.DataFrame:
    """Those that score well and that the boxes allow. A thing rests on one thing, and one person has it."""
    plain = col("predicate").str.replace_all(r"^be | a$", "").replace("rid", "ride")  # the training labels are stems
    triples = relations.with_columns(plain)
    for end in ("subject", "object"):
        ends = objects.select("image", col("object_id").alias(f"{end}_id"), col("name", *BOX).name.suffix(f"_{end}"))
        triples = triples.join(ends, on=["image", f"{end}_id"], maintain_order="left")
    is_on_them = _says(POSSESSES) & (share_inside(box("_object"), box("_subject")) >= WHOLLY_INSIDE)
    needed = pl.when(is_on_them).then(SURE_POSSESSION).otherwise(SURE_RELATION)
    triples = triples.filter(col("score") >= needed, _fits_the_boxes())
    for pattern, end in ((RESTS_ON, "subject_id"), (POSSESSES, "object_id")):
        best = col("score").filter(_says(pattern)).max().over("image", end)
        triples = triples.filter(~_says(pattern) | (col("score") == best))
    return triples.select(relations.columns)
