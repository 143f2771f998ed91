"""Recall of scene graphs.

Under the graph constraint each ordered pair offers one predicate, and without it any number.
Triples are ranked by the product of the subject's, predicate's and object's scores.
A true triple is found at K if one of the first K has its three labels and both its boxes, at IoU 0.5 or more.
Recall is averaged over the images that have a true triple; mean recall, per predicate and then over predicates.
"""

import polars as pl

from hyperqa.tasks.answerers.motifs.family import Scenes
from hyperqa.tasks.vision.boxes import BOX, overlap

KS = (20, 50, 100)
MIN_IOU = 0.5
col = pl.col


def _triples(scenes: Scenes) -> pl.DataFrame:
    rows = scenes.relations.filter(col("subject_id") != col("object_id"))
    rows = rows.unique(["image", "subject_id", "predicate", "object_id"])
    for end in ("subject", "object"):
        ends = scenes.objects.select(
            "image", col("name", "score", *BOX).name.prefix(f"{end}_"), col("object_id").alias(f"{end}_id")
        )
        rows = rows.join(ends, on=["image", f"{end}_id"])
    return rows


def _same_box(end: str) -> pl.Expr:
    shared, true, found = overlap(*([col(f"{end}_{edge}{suffix}") for edge in BOX] for suffix in ("", "_found")))
    return shared >= MIN_IOU * (true + found - shared)


def _recall(gold: pl.DataFrame, ranked: pl.DataFrame) -> dict[str, float]:
    ranked = ranked.with_columns(rank=pl.int_range(pl.len()).over("image")).filter(col("rank") < max(KS))
    matches = gold.join(ranked, on=["image", "subject_name", "predicate", "object_name"], suffix="_found")
    matches = matches.filter(_same_box("subject"), _same_box("object"))
    gold = gold.join(matches.group_by("triple").agg(col("rank").min()), on="triple", how="left")
    hits = [(col("rank") < k).fill_null(False).mean().alias(f"recall@{k}") for k in KS]
    by_image = gold.group_by("image").agg(hits).drop("image")
    by_predicate = gold.group_by("image", "predicate").agg(hits).drop("image").group_by("predicate").mean()
    means = by_predicate.drop("predicate").select(pl.all().mean().name.prefix("mean_"))
    return by_image.mean().row(0, named=True) | means.row(0, named=True)


def recall(true: Scenes, found: Scenes, *, constrained: bool = True) -> dict[str, float]:
    gold = _triples(true).with_row_index("triple")
    ranked = _triples(found).with_columns(total=col("score") * col("subject_score") * col("object_score"))
    ranked = ranked.sort("total", "subject_id", "object_id", "predicate", descending=True)
    if constrained:
        ranked = ranked.unique(["image", "subject_id", "object_id"], keep="first", maintain_order=True)
    return _recall(gold, ranked)
