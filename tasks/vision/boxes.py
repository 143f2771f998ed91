"""Boxes as columns."""

import polars as pl

BOX = ("x1", "y1", "x2", "y2")


def overlap(first: list[pl.Expr], second: list[pl.Expr]) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    """The area that two boxes share, and the area of each."""
    sides = [
        pl.min_horizontal(first[axis + 2], second[axis + 2]) - pl.max_horizontal(first[axis], second[axis])
        for axis in (0, 1)
    ]
    areas = [(box[2] - box[0]) * (box[3] - box[1]) for box in (first, second)]
    return sides[0].clip(0) * sides[1].clip(0), areas[0], areas[1]
