"""Training and scoring runs."""

import logging
from functools import partial
from typing import Annotated, Any

from hyperqa.flows.cluster import mapper_for
from hyperqa.flows.commands.building import build_in_steps, build_options
from hyperqa.flows.commands.definition import (
    Cluster,
    Flow,
    PathLike,
    Run,
    WarehouseFolder,
    command,
    current_warehouse,
    given,
    with_options,
)
from hyperqa.flows.steps import step
from hyperqa.flows.summaries import scores
from hyperqa.flows.summaries.text import Summary
from hyperqa.tasks.options import Option, TrainOptions
from hyperqa.warehouse import Warehouse

log = logging.getLogger("hyperqa")


@command(scores.scores, Flow("train-model", "training", scores.scores))
@with_options(TrainOptions)
def train(*, warehouse: WarehouseFolder = None, **options: Any) -> Summary:
    """Train a model and score it on the test part."""
    store = current_warehouse(warehouse)
    chosen = TrainOptions(**given(options))
    from hyperqa.flows.progress import training_progress
    from hyperqa.tasks.experiments.runs import train_run

    with training_progress(chosen.model) as on_step:
        return step("train", train_run, store, chosen, on_step)


@command(scores.scores)
def evaluate(*, run: Run = None, warehouse: WarehouseFolder = None) -> Summary:
    """Score a run on the test part of the current tables."""
    from hyperqa.tasks.experiments.runs import evaluate_run

    return evaluate_run(current_warehouse(warehouse), str(run) if run else None)


@command(scores.reproduction, Flow("reproduce", "reproduction", scores.reproduction))
def reproduce(
    table: Annotated[str | int, Option("1, 2, 3, 5, 6, 7 or 8 of Heo et al., or gn for Zhang et al.")],
    source: Annotated[PathLike, Option("the data set's folder", path="always")],
    *,
    warehouse: WarehouseFolder = None,
    models: Annotated[list[str] | None, Option("only this model's rows", "NAME", flag="--model")] = None,
    repeats: Annotated[int | None, Option("folds or seeds per figure (default: 5)", "N", above=0)] = None,
    budget: Annotated[
        float,
        Option("a reduced run, with this share of the repeats and of the epochs", "SHARE", between=(0, 1), above=0),
    ] = 1.0,
    preset: Annotated[str | None, Option("`paper` for the published settings, where a model has them", "NAME")] = None,
    face_model: Annotated[PathLike | None, Option("for table 7", "NAME|DIR", path="maybe")] = None,
    cluster: Cluster = None,
) -> Summary:
    """Train the runs behind one of the papers' tables, and show them beside its figures. Finished runs are kept."""
    from hyperqa.tasks.experiments.reproduction import Sweep
    from hyperqa.tasks.experiments.runs import train_run

    store = Warehouse(warehouse)
    sweep = Sweep(store, str(table), models=models, repeats=repeats, budget=budget, preset=preset)

    def train_here(options: TrainOptions) -> Summary:
        return step(f"train {options.model}", train_run, store, options)

    with mapper_for(cluster) as mapper:
        for variant in sweep.builds():
            build_in_steps(store, build_options(store, source, face_model=face_model, **variant), mapper)
            missing = sweep.missing(variant)
            trained = mapper(partial(train_run, store) if cluster else train_here, missing)
            for done, result in enumerate(trained, 1):
                log.info("%s: run %d of %d, %s", variant or source, done, len(missing), result["model"])
            sweep.collect(variant)
    return sweep.summary()
