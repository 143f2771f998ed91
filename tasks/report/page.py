"""Gathering what the page shows. It reaches the page as JSON, and the page only ever sets it as text."""

import base64
import hashlib
import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.resources import files
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from hyperqa.tasks.building.stage import Build
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.options import BuildOptions
from hyperqa.tasks.vision.boxes import BOX
from hyperqa.tasks.vision.images import BadImage, cores, list_images, open_photo
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.outputs import new_output
from hyperqa.warehouse.store import Manifest

LISTED_RUNS, MAX_ANSWERS, MAX_PHOTOS, MAX_BOXES, THUMBNAIL = 3, 20_000, 3000, 20, 280
CARD = (
    "question_id",
    "text",
    "image",
    "answers",
    "gold",
    "probability",
    "correct",
    "operator",
    "evidence",
    "attention",
)
col = pl.col


def _thumbnail(path: Path) -> dict[str, Any] | None:
    from PIL import Image

    try:
        photo = open_photo(path, THUMBNAIL)
    except BadImage:
        return None
    small = Image.fromarray(photo.pixels)
    small.thumbnail((THUMBNAIL, THUMBNAIL))
    small.save(encoded := io.BytesIO(), "JPEG", quality=70)
    return {
        "jpeg": base64.b64encode(encoded.getvalue()).decode(),
        "width": photo.width,
        "height": photo.height,
        "boxes": [],
    }


def _source_photos(knowledge: Knowledge, manifest: Manifest) -> dict[str, Path]:
    """By name and by stem. A source that has moved away has none."""
    with suppress(UserError):
        if folder := Build.of(knowledge.store, BuildOptions(**manifest.build["options"])).layout.images:
            inside = {
                name: path
                for name, path in list_images(folder).items()
                if not path.is_symlink() or path.resolve().is_relative_to(folder.resolve())
            }
            return {PurePosixPath(name).stem: path for name, path in inside.items()} | inside
    return {}


def _photos(knowledge: Knowledge, paths: dict[str, Path]) -> dict[str, Any]:
    with ThreadPoolExecutor(cores()) as pool:
        photos = {
            image: photo for image, photo in zip(paths, pool.map(_thumbnail, paths.values()), strict=True) if photo
        }
    faces = knowledge["faces"].join(knowledge["entities"]["entity", "name"], on="entity", how="left")
    for kind, boxes in (("face", faces), ("object", knowledge["scene_objects"].sort("score", descending=True))):
        shown = boxes.filter(col("image").is_in(list(photos))).drop_nulls(BOX).group_by("image").head(MAX_BOXES)
        for image, name, *box in shown.select("image", "name", col(BOX).round().cast(pl.Int32)).iter_rows():
            photos[image]["boxes"].append([kind, name or "unknown", *box])
    return photos


def _cards(predictions: pl.DataFrame) -> list[tuple[Any, ...]]:
    return (
        predictions.with_columns(col("probability").cast(pl.Float64).round(3), col("answers").list.head(30))
        .select(CARD)
        .rows()
    )


def _write(out: Path, data: dict[str, Any]) -> None:
    page, style, script = (
        files("hyperqa.tasks.report").joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    embedded = json.dumps(data | {"columns": CARD}, default=str, separators=(",", ":")).replace("<", "\\u003c")
    out.write_text(page.format(style=style, script=script, script_hash=script_hash, data=embedded), "utf-8")


def write_card(knowledge: Knowledge, manifest: Manifest, answer: pl.DataFrame, out: Path) -> None:
    image = answer["image"][0]
    path = image and (Path(image) if Path(image).is_file() else _source_photos(knowledge, manifest).get(image))
    _write(
        out,
        {
            "card": _cards(answer.with_columns(correct=None))[0],
            "photos": _photos(knowledge, {image: path} if path else {}),
        },
    )


def write_report(store: Warehouse, out: Path, listed: list[str] | None) -> dict[str, Any]:
    manifest = store.manifest()
    knowledge = Knowledge(store, manifest.tables)
    metrics, predictions = knowledge["metrics"], knowledge["predictions"].filter(part="test")
    answered = predictions["run_id"].unique(maintain_order=True).to_list()
    if unknown := set(listed or []) - set(answered):
        raise UserError(f"No run called {min(unknown)} has answers in this warehouse.")
    latest = predictions.filter(col("evaluation_id") == col("evaluation_id").last().over("run_id"))
    # Wrong answers first: they are what people look for, and what a limit should spare.
    answers = {
        run: latest.filter(run_id=run).sort("correct", maintain_order=True).head(MAX_ANSWERS)
        for run in listed or answered[: -LISTED_RUNS - 1 : -1]
    }
    available = _source_photos(knowledge, manifest)
    wanted = dict.fromkeys(image for rows in answers.values() for image in rows["image"] if image in available)
    data = {
        "build": {name: value for name, value in manifest.build.items() if name != "options"},
        "runs": knowledge["runs"].drop("settings").to_dicts(),
        "metrics": metrics.select(
            "run_id", "evaluation_id", "data_version", "metric", "category", "value", "questions"
        ).to_dicts(),
        "epochs": knowledge["epochs"].fill_nan(None).to_dicts(),
        "answers": {run: _cards(rows) for run, rows in answers.items()},
        "photos": _photos(knowledge, {image: available[image] for image in list(wanted)[:MAX_PHOTOS]}),
    }
    with new_output(store, out) as path:
        _write(path, data)
    return {
        "out": str(out.resolve()),
        "runs": len(data["runs"]),
        "answers": sum(map(len, answers.values())),
        "photos": len(data["photos"]),
    }
