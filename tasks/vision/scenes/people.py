"""Tying each recognised face to the person's box around it."""

import numpy as np
import polars as pl

from hyperqa.tasks.vision.boxes import BOX, area, box, share_inside

PERSON = r"(?i)\b(person|people|human|man|woman|boy|girl|child|kid|baby|lady|guy|player|skier|surfer|rider)$"
MIN_INSIDE = 0.8
MOST_FACES_TALL = 16  # a body is about ten; a smaller face belongs to someone behind
# Costs, in units of a face that lies a whole box's width from that box's middle.
BELOW_TOP = 0.5  # per face's height
SHARED_BOX = 0.25  # per other face that the box could hold
LOOSE_BOX = 0.5  # per doubling of the area of the tightest box that could hold the face
NO_BODY = 2.5
col = pl.col


def _candidates(people: pl.DataFrame, faces: pl.DataFrame) -> pl.DataFrame:
    """(image, body, head, cost) for each box that could be each face's."""
    pairs = people.select("image", "body", *BOX).join(faces.select("image", "head", *BOX), on="image", suffix="_face")
    left, top, right, bottom = body = box()
    face_left, face_top, face_right, face_bottom = face = box("_face")
    face_height = face_bottom - face_top
    in_scale = pl.max_horizontal(right - left, bottom - top) <= MOST_FACES_TALL * face_height
    pairs = pairs.filter(share_inside(face, body) >= MIN_INSIDE, in_scale)

    off_centre = (face_left + face_right - left - right).abs() / 2 / (right - left)
    below_top = (face_top - top).abs() / face_height
    other_faces = pl.len().over("body") - 1
    doublings = (area(body) / area(body).min().over("head")).log(2)
    cost = off_centre + BELOW_TOP * below_top + SHARED_BOX * other_faces.clip(0, 2) + LOOSE_BOX * doublings
    return pairs.select("image", "body", "head", cost=cost).filter(col("cost") < NO_BODY)


def _cheapest_ties(candidates: pl.DataFrame) -> dict[int, int]:
    """Body to head in one photo, at the least cost for all of its faces together."""
    from scipy.optimize import linear_sum_assignment

    bodies, rows = np.unique(candidates["body"].to_numpy(), return_inverse=True)
    heads, columns = np.unique(candidates["head"].to_numpy(), return_inverse=True)
    costs = np.full((len(bodies), len(heads)), NO_BODY)
    costs[rows, columns] = candidates["cost"].to_numpy()
    chosen = zip(*linear_sum_assignment(costs), strict=True)
    return {int(bodies[row]): int(heads[column]) for row, column in chosen if costs[row, column] < NO_BODY}


def tie_faces(objects: pl.DataFrame, faces: pl.DataFrame) -> pl.DataFrame:
    """Fill `entity`. Strangers claim their boxes too, so that a known face nearby cannot take them."""
    faces = faces.filter(col("entity").is_not_null().any().over("image"))
    faces = faces.join(objects, on=["image", "entity"], how="anti").with_row_index("head")  # an annotation tied those
    people = objects.with_row_index("body").filter(col("name").str.contains(PERSON), col("entity").is_null())
    ties: dict[int, int] = {}
    for _, candidates in _candidates(people.drop_nulls(BOX), faces).group_by("image"):
        ties |= _cheapest_ties(candidates)
    if not ties:
        return objects
    tied = pl.repeat(None, len(objects), dtype=pl.String, eager=True)
    tied = tied.scatter(list(ties), faces["entity"].gather(list(ties.values())))
    return objects.with_columns(entity=pl.coalesce("entity", tied))
