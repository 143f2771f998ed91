"""The work of each flow, without Prefect. `run` carries out one named step: directly, or as a Prefect task."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hyperqa.flows.cluster import mapper_for
from hyperqa.tasks.options import BuildOptions, TrainOptions
from hyperqa.warehouse import Warehouse

Runner = Callable[..., Any]
Summary = dict[str, Any]


def directly(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def absolute(path: str | Path | None) -> str | None:
    return str(Path(path).expanduser().resolve()) if path else None


def sample_folder() -> str:
    import hyperqa.tasks

    return str(Path(hyperqa.tasks.__file__).resolve().parent / "sample")


def build_options(store: Warehouse, source: str | Path | None, **chosen: Any) -> BuildOptions:
    """Without a source, a warehouse's own is built again with its last options; a new warehouse gets the sample."""
    chosen = {name: value for name, value in chosen.items() if value is not None}
    if "images" in chosen:
        chosen["images"] = absolute(chosen["images"])
    for name in chosen.keys() & {"face_model", "scene_model", "detector"}:  # each is a name or a path
        chosen[name] = absolute(chosen[name]) if Path(chosen[name]).expanduser().exists() else str(chosen[name])
    if source:
        return BuildOptions(str(absolute(source)), **chosen)
    last = store.manifest_or_new().build.get("options", {"source": sample_folder()})
    return replace(BuildOptions(**last), **chosen)


def build(run: Runner, store: Warehouse, options: BuildOptions, cluster: str | int | None = None) -> Summary:
    with mapper_for(cluster, tracked=run is not directly) as mapper:
        return _build(run, store, options, mapper)


def _build(run: Runner, store: Warehouse, options: BuildOptions, mapper: Any) -> Summary:
    from hyperqa.tasks.building.runner import run_build
    from hyperqa.tasks.building.stage import execute

    return run_build(store, options, lambda stage, *inputs: run(stage.name, execute, stage, *inputs), mapper)


def reproduce(
    run: Runner,
    store: Warehouse,
    table: str,
    source: str,
    cluster: str | int | None = None,
    face_model: str | None = None,
    **sweep: Any,
) -> Summary:
    from hyperqa.tasks.experiments.reproduction import Sweep
    from hyperqa.tasks.experiments.runs import train_run

    plan = Sweep(store, str(table), **sweep)
    with mapper_for(cluster, tracked=run is not directly) as mapper:
        for variant in plan.builds():
            _build(run, store, build_options(store, source, face_model=face_model, **variant), mapper)
            missing = plan.missing(variant)
            train = (
                partial(train_run, store)
                if cluster
                else lambda options: run(f"train {options.model}", train_run, store, options)
            )
            for done, result in enumerate(mapper(train, missing), 1):
                logging.getLogger("hyperqa").info(
                    "%s: run %d of %d, %s", variant or source, done, len(missing), result["model"]
                )
            plan.collect(variant)
    return plan.summary()


def train(run: Runner, store: Warehouse, options: TrainOptions) -> Summary:
    from hyperqa.flows.progress import training_progress
    from hyperqa.tasks.experiments.runs import train_run

    with training_progress(options.model) as on_step:
        return run("train", train_run, store, options, on_step)


def re_evaluate(run: Runner, store: Warehouse, tolerance: float) -> Summary:
    from hyperqa.tasks.experiments.reevaluation import rescore

    runs = store.manifest().runs
    built = build(run, store, build_options(store, None))
    outcomes = [run(f"score {run_id}", rescore, store, run_id, tolerance) for run_id in runs]
    dropped = [outcome["run_id"] for outcome in outcomes if outcome["status"] == "dropped"]
    return {"data_version": built["data_version"], "tolerance": tolerance, "runs": outcomes, "dropped": dropped}
