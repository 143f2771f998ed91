"""From a warehouse's tables to a trained model and its test scores, whatever the model."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hyperqa.models.devices import best_device, repeatable
from hyperqa.models.training import Epoch, OnStep
from hyperqa.tasks.answerers.catalog import model_named, settings_for
from hyperqa.tasks.answerers.checkpoint import Checkpoint
from hyperqa.tasks.answerers.family import Fitted, Plan, Recipe, Task
from hyperqa.tasks.experiments import questions, scenes
from hyperqa.tasks.experiments.scoring import Evaluation
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.vectors import default_vectors, read_vectors
from hyperqa.tasks.options import TrainOptions

DEFAULT_MODEL = TrainOptions().model
log = logging.getLogger("hyperqa")

__all__ = ["OnStep", "learn", "score"]


@dataclass(frozen=True)
class Experiment:
    """How the models of one task are trained, and how they are scored."""

    learn: Callable[[type[Recipe], Knowledge, TrainOptions, Plan], tuple[Checkpoint, Fitted, Evaluation]]
    score: Callable[[Checkpoint, Knowledge], Evaluation]


EXPERIMENTS: dict[Task, Experiment] = {
    "questions": Experiment(questions.learn, questions.score),
    "scenes": Experiment(scenes.learn, scenes.score),
}


def _plan(options: TrainOptions, build: dict[str, Any], on_step: OnStep) -> Plan:
    changes = options.settings | ({"epochs": options.epochs} if options.epochs else {})
    settings = settings_for(options.model, options.preset, build["label"], build["hops"], changes)
    vectors = read_vectors(Path(options.vectors)) if options.vectors else default_vectors()
    return Plan(settings["config"], settings["schedule"], vectors, build["hops"], options.seed, options.budget, on_step)


def learn(
    knowledge: Knowledge, options: TrainOptions, build: dict[str, Any], on_step: OnStep
) -> tuple[Checkpoint, list[Epoch], Evaluation]:
    if options.model == DEFAULT_MODEL and questions.are_about_scenes(knowledge):
        log.warning("These questions are linked by what their photos show, which `pointer` ranks best. Training that.")
        options = replace(options, model="pointer")
    kind = model_named(options.model).family
    plan = _plan(options, build, on_step)
    with repeatable(best_device()):
        checkpoint, fitted, evaluation = EXPERIMENTS[kind.task].learn(kind, knowledge, options, plan)
    recorded = asdict(options) | {
        "vectors": options.vectors and Path(options.vectors).name,
        "schedule": asdict(fitted.schedule),
        "hops": build["hops"],
        "data": build["label"],
    }
    checkpoint.settings = recorded | checkpoint.settings
    return checkpoint, fitted.history, replace(evaluation, tables=fitted.tables)


def score(checkpoint: Checkpoint, knowledge: Knowledge) -> Evaluation:
    """Score a model on the test part of its split, leaving out all that it learned from."""
    with repeatable(best_device()):
        return EXPERIMENTS[checkpoint.family.task].score(checkpoint, knowledge)
