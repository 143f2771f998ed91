"""Boxes as columns."""

import polars as pl

BOX = ("x1", "y1", "x2", "y2")
Box = list[pl.Expr]


def box(suffix: str = "") -> Box:
    return [pl.col(edge + suffix) for edge in BOX]


def area(edges: Box) -> pl.Expr:
    return (edges[2] - edges[0]) * (edges[3] - edges[1])


def overlap(first: Box, second: Box) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    """The area that two boxes share, and the area of each."""
    width = pl.min_horizontal(first[2], second[2]) - pl.max_horizontal(first[0], second[0])
    height = pl.min_horizontal(first[3], second[3]) - pl.max_horizontal(first[1], second[1])
    return width.clip(0) * height.clip(0), area(first), area(second)


def iou(first: Box, second: Box) -> pl.Expr:
    """Intersection over union."""
    shared, first_area, second_area = overlap(first, second)
    return (shared / (first_area + second_area - shared)).fill_nan(0)


def share_inside(inner: Box, outer: Box) -> pl.Expr:
    shared, inner_area, _ = overlap(inner, outer)
    return (shared / inner_area).fill_nan(0)
