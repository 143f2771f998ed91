"""Training and evaluating a run, and committing what they give."""

import json
import logging
import time
from typing import Any

import polars as pl

from hyperqa.tasks.answerers.checkpoint import Checkpoint, load_checkpoint
from hyperqa.tasks.building.forgetting.marks import Marks
from hyperqa.tasks.building.forgetting.scrubbing import Scrubber
from hyperqa.tasks.experiments.fitting import OnStep, learn, score
from hyperqa.tasks.experiments.scoring import Evaluation, new_id, now
from hyperqa.tasks.experiments.splits import NothingToScore
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.options import TrainOptions
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.manifest import Manifest
from hyperqa.warehouse.pins import PIN, PINNED
from hyperqa.warehouse.schemas import conform

log = logging.getLogger("hyperqa")


def open_knowledge(store: Warehouse, manifest: Manifest) -> Knowledge:
    return Knowledge(store, manifest.tables, (manifest.build["hops"], manifest.build["inverse"]))


def append_tables(store: Warehouse, manifest: Manifest, **frames: pl.DataFrame) -> None:
    """Add rows to run tables. The caller holds the lock, and commits."""
    if manifest.forgotten:  # a new question may name them, and a model that was loaded earlier still knows them
        scrubber = Scrubber(Marks(manifest.forgotten), {table: store.read(manifest.tables[table]) for table in PINNED})
        frames = {table: scrubber.frame(table, conform(table, frame)) for table, frame in frames.items()}
    for table, frame in frames.items():
        if len(frame):
            manifest.tables[table] = [*manifest.tables[table], store.write(table, frame)]


def _with_digests(predictions: pl.DataFrame, photos: pl.DataFrame) -> pl.DataFrame:
    """A photo may be replaced under its name, and then an old answer is not about it."""
    if "image" not in predictions.columns:
        return predictions
    return predictions.join(photos["image", "digest"], on="image", how="left", maintain_order="left")


def _record(
    store: Warehouse, scored_on: Manifest, checkpoint: Checkpoint, evaluation: Evaluation, **run_tables: pl.DataFrame
) -> dict[str, Any]:
    """Commit an evaluation and, with `run_tables`, the new run itself."""
    run_id, evaluation_id, data_version = checkpoint.run_id, new_id(), scored_on.build["data_version"]
    stamp = {
        "run_id": run_id,
        "evaluation_id": evaluation_id,
        "data_version": data_version,
        "part": "test",
        "created_at": now(),
    }
    predictions = _with_digests(evaluation.predictions, store.read_table("photos", scored_on.tables["photos"]))
    frames = {"predictions": predictions, "metrics": evaluation.metrics, **evaluation.tables, **run_tables}
    with store.writing():
        manifest = store.manifest()
        if manifest.forgotten != scored_on.forgotten:
            raise UserError("`hyperqa forget` changed the data meanwhile, so this result is not kept. Run it again.")
        if run_tables:
            manifest.kept[run_id] = [
                store.write_bytes(f"runs/{run_id}/{name}", content) for name, content in checkpoint.files().items()
            ]
            manifest.runs.append(run_id)
        stamped = {
            table: frame.with_columns(pl.lit(value).alias(name) for name, value in stamp.items())
            for table, frame in frames.items()
        }
        append_tables(store, manifest, **stamped)
        pinned = [file for table in PINNED for file in scored_on.tables[table]]
        if all((store.root / file).exists() for file in pinned):
            manifest.kept[PIN + data_version] = pinned
        store.commit(manifest)
    described = {name: checkpoint.settings[name] for name in ("model", "split", "fold", "wording")}
    return {
        "run_id": run_id,
        **described,
        "evaluation_id": evaluation_id,
        "data_version": data_version,
        **evaluation.summary(),
    }


def train_run(store: Warehouse, options: TrainOptions, on_step: OnStep = lambda *_: None) -> dict[str, Any]:
    """Train on the latest commit, score the test part, and commit both. The lock is held only for that commit."""
    started, manifest = time.perf_counter(), store.manifest()
    checkpoint, history, evaluation = learn(open_knowledge(store, manifest), options, manifest.build, on_step)
    if evaluation.metrics.is_empty() and manifest.build["questions"]:
        log.warning("The test part is empty, so this run has no score.")
    row = {name: checkpoint.settings[name] for name in ("model", "split", "fold", "seed", "wording")}
    row |= {
        "settings": json.dumps(checkpoint.settings | {"config": checkpoint.family.config}),
        "seconds": time.perf_counter() - started,
    }
    return _record(
        store,
        manifest,
        checkpoint,
        evaluation,
        runs=pl.DataFrame([row]),
        epochs=pl.DataFrame([epoch._asdict() for epoch in history]),
    )


def evaluate_run(store: Warehouse, run: str | None) -> dict[str, Any]:
    """Score a run on the current tables, leaving out every question that it learned from."""
    manifest = store.manifest()
    checkpoint, knowledge = load_checkpoint(store.checkpoint_folder(run)), open_knowledge(store, manifest)
    evaluation = score(checkpoint, knowledge)
    if evaluation.metrics.is_empty():
        raise NothingToScore(
            f"The current tables have nothing to test run {checkpoint.run_id} on that it has not learned from."
        )
    return _record(store, manifest, checkpoint, evaluation)
