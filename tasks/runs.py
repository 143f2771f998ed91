"""Training and evaluating a run, and committing what they give."""

import json
import logging
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import polars as pl
import torch

from hyperqa.models.training import Epoch, fit
from hyperqa.tasks.calibration import fit_calibration
from hyperqa.tasks.catalog import model_named, settings_for
from hyperqa.tasks.checkpoint import Checkpoint, find_checkpoint, load_checkpoint
from hyperqa.tasks.family import Asked
from hyperqa.tasks.knowledge import Knowledge
from hyperqa.tasks.linking import PICTURED, annotated_places, link_questions
from hyperqa.tasks.options import TrainOptions
from hyperqa.tasks.scoring import Evaluation, evaluate_part, linked, marked, new_id, now, ranked_answers
from hyperqa.tasks.splits import NothingToScore, default_split, labelled_questions
from hyperqa.tasks.vectors import default_vectors, read_vectors
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.store import Manifest

CALIBRATION_QUESTIONS = 3000
PINNED = ("entities", "relations", "facts")
log = logging.getLogger("hyperqa")
col = pl.col
OnStep = Callable[[int, int, list[Epoch]], None]


def open_knowledge(store: Warehouse, manifest: Manifest) -> Knowledge:
    return Knowledge(store, manifest.tables, (manifest.build["hops"], manifest.build["inverse"]))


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


def _fit(
    knowledge: Knowledge, asked: Asked, options: TrainOptions, build: dict[str, Any], on_step: OnStep
) -> tuple[Checkpoint, list[Epoch]]:
    train, validation = (asked.filter((col("part") == part) & linked(asked)) for part in ("train", "val"))
    if not train:
        raise UserError(
            f"None of the {len(asked)} questions with answers is both in the training part and linked to an entity. "
            "See the `questions` and `links` views."
        )
    changes = options.settings | ({"epochs": options.epochs} if options.epochs else {})
    settings = settings_for(options.model, options.preset, build["label"], build["hops"], changes)
    vectors = read_vectors(Path(options.vectors)) if options.vectors else default_vectors()
    family = model_named(options.model).family.learn(settings["config"], knowledge, train, build["hops"], vectors)
    schedule = replace(family.schedule(len(train)), **settings["schedule"])
    torch.manual_seed(options.seed)
    network = family.network()
    held_out = family.examples(knowledge, validation, training=False) if validation else None
    history = fit(network, family.examples(knowledge, train, training=True), held_out, schedule, options.seed, on_step)

    recorded = asdict(options) | {"schedule": asdict(schedule), "hops": build["hops"], "data": build["label"]}
    recorded["vectors"] = options.vectors and Path(options.vectors).name
    recorded["pictured"] = bool(train.links["source"].is_in(PICTURED).any())
    learned_from = asked.questions.filter(col("part") != "test")["fingerprint"].unique().sort().to_numpy()
    counts = dict(Counter(train.questions["answers"].explode().to_list()))
    checkpoint = Checkpoint(new_id(), recorded, family, network, learned_from, counts)
    if validation:
        sample = validation.filter(col("question") % -(-len(validation) // CALIBRATION_QUESTIONS) == 0)
        answers = marked(knowledge, sample, ranked_answers(checkpoint, knowledge, sample)).filter(col("rank") < 3)
        checkpoint.calibration = fit_calibration(answers["probability"].to_numpy(), answers["correct"].to_numpy())
    return checkpoint, history


def append_tables(store: Warehouse, manifest: Manifest, **frames: pl.DataFrame) -> None:
    """Add rows to run tables. The caller holds the lock, and commits."""
    for table, frame in frames.items():
        if len(frame):
            manifest.tables[table] = [*manifest.tables[table], store.write(table, frame)]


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
    frames = {"predictions": evaluation.predictions, "metrics": evaluation.metrics, **run_tables}
    with store.writing():
        manifest = store.manifest()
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
            manifest.kept[f"facts of {data_version}"] = pinned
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
    model_named(options.model)
    knowledge = open_knowledge(store, manifest)
    if not (knowledge["questions"]["answers"].list.len() > 0).any():
        raise UserError(
            "This warehouse has no questions with answers to learn from. Add a questions file and build again."
        )
    options = replace(options, split=options.split or default_split(knowledge["questions"]))  # type: ignore[arg-type]
    asked = labelled_questions(knowledge, str(options.split), options.fold, options.wording)
    checkpoint, history = _fit(knowledge, asked, options, manifest.build, on_step)
    test = _test_part(checkpoint, asked)
    if not test:
        log.warning("The test part is empty, so this run has no score.")
    evaluation = _evaluate(checkpoint, knowledge, test)
    row = {name: getattr(options, name) for name in ("model", "split", "fold", "seed", "wording")}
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
    checkpoint, knowledge = load_checkpoint(find_checkpoint(store, run)), open_knowledge(store, manifest)
    split, fold, wording = (checkpoint.settings[name] for name in ("split", "fold", "wording"))
    test = _test_part(checkpoint, labelled_questions(knowledge, split, fold, wording))
    if not test:
        raise NothingToScore(
            f"The current tables have no test question that run {checkpoint.run_id} has not learned from."
        )
    return _record(store, manifest, checkpoint, _evaluate(checkpoint, knowledge, test))
