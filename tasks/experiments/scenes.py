"""Training and scoring a scene-graph model on a warehouse's annotated graphs."""

from dataclasses import replace

import numpy as np
import polars as pl

from hyperqa.tasks.answerers.checkpoint import Checkpoint
from hyperqa.tasks.answerers.family import Fitted, Plan, Recipe
from hyperqa.tasks.answerers.motifs.family import FrequencyFamily, MotifsFamily
from hyperqa.tasks.answerers.motifs.recall import KS, recall
from hyperqa.tasks.answerers.motifs.tables import annotated, detected, image_fingerprints, image_folds
from hyperqa.tasks.experiments.scoring import Evaluation, new_id, with_intervals
from hyperqa.tasks.experiments.splits import NothingToScore, parts_from
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.options import TrainOptions
from hyperqa.warehouse import UserError
from hyperqa.warehouse.schemas import conform

col = pl.col


def image_parts(knowledge: Knowledge, split: str | None, fold: int) -> tuple[str, pl.DataFrame]:
    """The split's name, and (image, part) for each image with a relation between boxes."""
    images = (
        annotated(knowledge)
        .triples.select("image")
        .unique()
        .join(image_folds(knowledge), on="image", how="left")
        .sort("image")
    )
    if images.is_empty():
        raise NothingToScore("This warehouse has no annotated scene graphs with boxes and relations.")
    split = split or ("official" if images["folds"].count() else "grouped")
    return split, images.select("image", part=parts_from(images["image"], images["folds"].fill_null([]), split, fold))


def _evaluate(checkpoint: Checkpoint, knowledge: Knowledge, parts: pl.DataFrame) -> Evaluation:
    """PredCls always; SGCls for a model with pixels; SGDet where the warehouse has detections."""
    family = checkpoint.family
    images = parts.filter(part="test")["image"]
    assert isinstance(family, MotifsFamily)
    images = images.filter(~np.isin(image_fingerprints(images), checkpoint.learned_from))
    true = annotated(knowledge).only(images)
    boxes = detected(knowledge).only(images)
    given = replace(true, objects=true.objects.with_columns(score=pl.lit(None, pl.Float32)))
    tasks = {"predcls": (given, False), "sgcls": (given, True), "sgdet": (boxes, True)}
    metrics: dict[str, float] = {}
    for task, (scenes, relabel) in tasks.items():
        if len(scenes.objects) and (task != "sgcls" or family.vocabulary["pixels"]):
            found = family.generate(checkpoint.network, knowledge, scenes, relabel=relabel, runners_up=max(KS))
            metrics |= {f"{task}_{name}": value for name, value in recall(true, found).items()}
            unconstrained = recall(true, found, constrained=False)
            metrics |= {f"{task}_unconstrained_recall@{k}": unconstrained[f"recall@{k}"] for k in KS}
            if task == "predcls" and family.vocabulary["attributes"] and not isinstance(family, FrequencyFamily):
                said, gold = (
                    side.objects["image", "object_id", "attributes"].explode("attributes").drop_nulls()
                    for side in (found, true)
                )
                metrics["attribute_f1"] = 2 * len(said.join(gold, on=gold.columns)) / max(len(said) + len(gold), 1)
    table = pl.DataFrame({"metric": list(metrics), "value": list(metrics.values())})
    return Evaluation(
        conform("predictions"), with_intervals(conform("metrics", table.with_columns(questions=len(images))))
    )


def learn(
    kind: type[Recipe], knowledge: Knowledge, options: TrainOptions, plan: Plan
) -> tuple[Checkpoint, Fitted, Evaluation]:
    assert issubclass(kind, MotifsFamily)
    split, parts = image_parts(knowledge, options.split, options.fold)
    graphs = annotated(knowledge)
    train = graphs.only(parts.filter(part="train")["image"])
    validation = graphs.only(parts.filter(part="val")["image"])
    if train.objects.is_empty():
        raise UserError(f"None of the {len(parts)} annotated scene graphs is in the training part.")
    fitted = kind.fit(knowledge, train, validation, plan)
    learned_from = np.unique(image_fingerprints(parts.filter(col("part") != "test")["image"]))
    checkpoint = Checkpoint(new_id(), {"split": split}, fitted.family, fitted.network, learned_from, {})
    return checkpoint, fitted, _evaluate(checkpoint, knowledge, parts)


def score(checkpoint: Checkpoint, knowledge: Knowledge) -> Evaluation:
    _, parts = image_parts(knowledge, checkpoint.settings["split"], checkpoint.settings["fold"])
    return _evaluate(checkpoint, knowledge, parts)
