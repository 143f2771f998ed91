"""From a warehouse's tables to a trained model and its test scores."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from hyperqa.models.batching import Examples
from hyperqa.models.training import Epoch, fit
from hyperqa.tasks.answerers.catalog import model_named, settings_for
from hyperqa.tasks.answerers.checkpoint import Checkpoint
from hyperqa.tasks.answerers.family import Asked, Recipe
from hyperqa.tasks.answerers.motifs.family import MotifsFamily
from hyperqa.tasks.experiments.calibration import fit_calibration
from hyperqa.tasks.experiments.scenes import annotated, image_fingerprints, image_parts, score_scenes
from hyperqa.tasks.experiments.scoring import Evaluation, evaluate_part, marked, new_id, ranked_answers
from hyperqa.tasks.experiments.splits import default_split, labelled_questions
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.vectors import Vectors, default_vectors, read_vectors
from hyperqa.tasks.linking.links import PICTURED, annotated_places, link_questions
from hyperqa.tasks.options import TrainOptions
from hyperqa.warehouse import UserError
from hyperqa.warehouse.schemas import conform

CALIBRATION_QUESTIONS = 3000
col = pl.col
OnStep = Callable[[int, int, list[Epoch]], None]


def _test_part(checkpoint: Checkpoint, asked: Asked) -> Asked:
    learned = col("fingerprint").is_in(pl.Series(checkpoint.learned_from).implode())
    return asked.filter((col("part") == "test") & ~learned)


def _evaluate(checkpoint: Checkpoint, knowledge: Knowledge, test: Asked) -> Evaluation:
    """Where faces were recognised and people are annotated too, score the paper's two settings side by side."""
    evaluation = evaluate_part(checkpoint, knowledge, test)
    annotated = annotated_places(knowledge["photos"], knowledge["entities"]) if len(knowledge["faces"]) else None
    if test and annotated is not None and len(annotated):
        oracle = Asked(test.questions, link_questions(knowledge, test.questions, annotated, knowledge["scene_objects"]))
        settings = {
            "accuracy_entity_linking": evaluation,
            "accuracy_oracle": evaluate_part(checkpoint, knowledge, oracle),
        }
        rows = [
            scored.metrics.filter(col("category").is_null(), metric="accuracy").with_columns(metric=pl.lit(name))
            for name, scored in settings.items()
        ]
        evaluation.metrics = pl.concat([evaluation.metrics, *rows])
    return evaluation


def _trained(
    family: Recipe,
    examples: tuple[Examples, Examples | None],
    settings: dict[str, Any],
    options: TrainOptions,
    build: dict[str, Any],
    learned_from: NDArray,
    on_step: OnStep,
) -> tuple[Checkpoint, list[Epoch]]:
    schedule = replace(family.schedule(len(examples[0])), **settings["schedule"])
    schedule = replace(schedule, epochs=math.ceil(options.budget * schedule.epochs))
    torch.manual_seed(options.seed)
    network = family.network()
    history = fit(network, *examples, schedule, options.seed, on_step)
    recorded = asdict(options) | {"schedule": asdict(schedule), "hops": build["hops"], "data": build["label"]}
    recorded["vectors"] = options.vectors and Path(options.vectors).name
    return Checkpoint(new_id(), recorded, family, network, np.unique(learned_from), {}), history


def _chosen(options: TrainOptions, build: dict[str, Any]) -> tuple[dict[str, dict[str, Any]], Vectors]:
    changes = options.settings | ({"epochs": options.epochs} if options.epochs else {})
    settings = settings_for(options.model, options.preset, build["label"], build["hops"], changes)
    return settings, read_vectors(Path(options.vectors)) if options.vectors else default_vectors()


def _fit_questions(
    knowledge: Knowledge, asked: Asked, options: TrainOptions, build: dict[str, Any], on_step: OnStep
) -> tuple[Checkpoint, list[Epoch]]:
    kind = model_named(options.model).family
    train, validation = (
        asked.filter((col("part") == part) & kind.answerable(knowledge, asked)) for part in ("train", "val")
    )
    if not train:
        raise UserError(
            f"None of the {len(asked)} questions with answers is both in the training part and linked to an entity. "
            "See the `questions` and `links` views."
        )
    settings, vectors = _chosen(options, build)
    family = kind.learn(settings["config"], knowledge, train, build["hops"], vectors)
    held_out = family.examples(knowledge, validation, training=False) if validation else None
    learned_from = asked.questions.filter(col("part") != "test")["fingerprint"].to_numpy()
    checkpoint, history = _trained(
        family,
        (family.examples(knowledge, train, training=True), held_out),
        settings,
        options,
        build,
        learned_from,
        on_step,
    )
    checkpoint.settings["pictured"] = bool(train.links["source"].is_in(PICTURED).any())
    checkpoint.answer_counts = dict(Counter(train.questions["answers"].explode().to_list()))
    if validation:
        sample = validation.filter(col("question") % -(-len(validation) // CALIBRATION_QUESTIONS) == 0)
        answers = marked(knowledge, sample, ranked_answers(checkpoint, knowledge, sample)).filter(col("rank") < 3)
        checkpoint.calibration = fit_calibration(answers["probability"].to_numpy(), answers["correct"].to_numpy())
    return checkpoint, history


def _fit_scenes(
    knowledge: Knowledge, parts: pl.DataFrame, options: TrainOptions, build: dict[str, Any], on_step: OnStep
) -> tuple[Checkpoint, list[Epoch]]:
    train, validation = (annotated(knowledge).only(parts.filter(part=part)["image"]) for part in ("train", "val"))
    if train.objects.is_empty():
        raise UserError(f"None of the {len(parts)} annotated scene graphs is in the training part.")
    settings, vectors = _chosen(options, build)
    train = train.with_plain_people(settings["config"].get("person_dropout", 0))
    family = model_named(options.model).family.learn(settings["config"], knowledge, train, vectors)
    examples = (
        family.examples(knowledge, train),
        family.examples(knowledge, validation, hide_labels=True) if len(validation.objects) else None,
    )
    return _trained(
        family,
        examples,
        settings,
        options,
        build,
        image_fingerprints(parts.filter(col("part") != "test")["image"]),
        on_step,
    )


def _scene_evaluation(checkpoint: Checkpoint, knowledge: Knowledge, parts: pl.DataFrame) -> Evaluation:
    return Evaluation(conform("predictions"), score_scenes(checkpoint, knowledge, parts))


def learn(
    knowledge: Knowledge, options: TrainOptions, build: dict[str, Any], on_step: OnStep
) -> tuple[Checkpoint, list[Epoch], Evaluation]:
    if issubclass(model_named(options.model).family, MotifsFamily):
        split, parts = image_parts(knowledge, options.split, options.fold)
        checkpoint, history = _fit_scenes(knowledge, parts, replace(options, split=split), build, on_step)  # type: ignore[arg-type]
        return checkpoint, history, _scene_evaluation(checkpoint, knowledge, parts)
    if not (knowledge["questions"]["answers"].list.len() > 0).any():
        raise UserError(
            "This warehouse has no questions with answers to learn from. Add a questions file and build again."
        )
    split = options.split or default_split(knowledge["questions"])
    asked = labelled_questions(knowledge, split, options.fold, options.wording)
    checkpoint, history = _fit_questions(knowledge, asked, replace(options, split=split), build, on_step)  # type: ignore[arg-type]
    return checkpoint, history, _evaluate(checkpoint, knowledge, _test_part(checkpoint, asked))


def score(checkpoint: Checkpoint, knowledge: Knowledge) -> Evaluation:
    """Score a model on the test part of its split, leaving out all that it learned from."""
    split, fold, wording = (checkpoint.settings[name] for name in ("split", "fold", "wording"))
    if isinstance(checkpoint.family, MotifsFamily):
        return _scene_evaluation(checkpoint, knowledge, image_parts(knowledge, split, fold)[1])
    return _evaluate(checkpoint, knowledge, _test_part(checkpoint, labelled_questions(knowledge, split, fold, wording)))
