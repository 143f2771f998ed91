"""Classes above classes."""

import polars as pl


def with_superclasses(members: pl.DataFrame, parents: pl.DataFrame) -> pl.DataFrame:
    """From (entity, class) and (class, parent), every class of each entity. Cycles do no harm."""
    above = members.select("class", parent="class").unique()
    newest = above
    while len(newest):
        higher = newest.join(parents, left_on="parent", right_on="class").select("class", parent="parent_right")
        newest = higher.unique().join(above, on=["class", "parent"], how="anti")
        above = pl.concat([above, newest])
    return members.join(above, on="class").select("entity", pl.col("parent").alias("class")).unique()
