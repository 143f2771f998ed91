"""The report: a warehouse's runs, their answers and its photos, on one page."""

from pathlib import Path
from typing import Any

import polars as pl

from hyperqa.tasks.building.photos import unchanged_photos
from hyperqa.tasks.experiments.listing import find_run
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.report.page import ANSWER_ASSETS, write_page
from hyperqa.tasks.report.photos import shown_photos
from hyperqa.tasks.report.runs import shown_evaluations, shown_runs
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.manifest import Manifest
from hyperqa.warehouse.outputs import check_output

LISTED_RUNS = 3
MAX_ANSWERS = 20_000
MAX_SET = 30
MAX_PHOTOS = 3000
PHOTO_SIDES = {100: 1200, 500: 640, MAX_PHOTOS: 320}  # by the most photos, so that a page stays under about 50 MB
ASSETS = (*ANSWER_ASSETS, "report.css", "charts.js", "runs.js", "report.js")
COUNTED = ("facts", "entities", "relations", "questions", "photos")
_STORED = ("question_id", "text", "image", "answer", "correct", "operator", "evidence", "attention")
_VERDICT = ("reading", "sql", "unsure", "reason")
ANSWER_COLUMNS = (*_STORED, *_VERDICT, "answers", "set_size", "gold", "probability", "categories", "same_photo")
col = pl.col


def _answers(knowledge: Knowledge, manifest: Manifest, listed: list[str] | None) -> dict[str, pl.DataFrame]:
    """Wrong answers come first: they are what people look for, and what a limit should spare."""
    evaluations = shown_evaluations(knowledge, manifest)
    predictions = knowledge["predictions"].join(evaluations, on=["run_id", "evaluation_id"], maintain_order="left")
    answered = predictions["run_id"].unique().sort(descending=True).to_list()
    chosen = [find_run(list({*manifest.runs, *answered}), each) for each in listed or []] or answered[:LISTED_RUNS]
    if silent := set(chosen) - set(answered):
        raise UserError(f"Run {min(silent)} has no answers to list.")
    categories = knowledge["questions"]["question_id", "text", "categories"]
    digests = knowledge["photos"].select("image", digest_now="digest")
    # An answer about a photo that has since been replaced must not stand beside the new one.
    is_current = col("data_version") == manifest.build["data_version"]
    rows = (
        predictions.filter(col("run_id").is_in(chosen))
        .join(categories, on=["question_id", "text"], how="left", maintain_order="left")
        .join(digests, on="image", how="left", maintain_order="left")
        .with_columns(
            col("answers", "gold").list.head(MAX_SET),
            col("probability").cast(pl.Float64).fill_nan(None).round(3),
            set_size=col("answers").list.len(),
            same_photo=(col("digest") == col("digest_now")).fill_null(is_current),
        )
        .sort("correct", maintain_order=True)
    )
    return {run: rows.filter(run_id=run).head(MAX_ANSWERS).select(ANSWER_COLUMNS) for run in chosen}


def _photos(knowledge: Knowledge, manifest: Manifest, asked_about: list[str]) -> tuple[list[dict[str, Any]], int]:
    """Those of the answers first, then those with faces or objects; and how many files are left out."""
    with_files = knowledge["photos"].drop_nulls("digest")["image"]
    described = [*knowledge["faces"]["image"], *knowledge["scene_objects"]["image"].unique(maintain_order=True)]
    candidates = list(dict.fromkeys([*asked_about, *described, *with_files]))[:MAX_PHOTOS]
    paths = unchanged_photos(knowledge, manifest, candidates)
    side = next(side for most, side in PHOTO_SIDES.items() if len(paths) <= most)
    images = list(dict.fromkeys([*asked_about, *paths]))
    return shown_photos(knowledge, images, paths, side), len(set(with_files) - paths.keys())


def write_report(store: Warehouse, out: Path, listed: list[str] | None) -> dict[str, Any]:
    manifest = store.manifest()
    check_output(store, out)
    knowledge = Knowledge(store, manifest.tables)
    answers = _answers(knowledge, manifest, listed)
    asked_about = [image for rows in answers.values() for image in rows.filter("same_photo")["image"].drop_nulls()]
    photos, left_out = _photos(knowledge, manifest, asked_about)
    data = {
        "counts": {name: manifest.build.get(name) for name in COUNTED},
        "data_version": manifest.build["data_version"],
        "versions": knowledge["metrics"]["data_version"].unique(maintain_order=True).to_list(),
        "reachable": manifest.build["reachable"],
        "runs": shown_runs(knowledge, manifest),
        "columns": ANSWER_COLUMNS,
        "answers": {run: rows.rows() for run, rows in answers.items()},
        "photos": photos,
        "photos_left_out": left_out,
    }
    write_page(store, out, ASSETS, "showReport(data)", data)
    return {
        "out": str(out.expanduser().resolve()),
        "runs": len(data["runs"]),
        "answers": sum(map(len, answers.values())),
        "photos": sum("src" in photo for photo in photos),
    }
