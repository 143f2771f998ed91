"""The runs as the report shows them."""

import json
from collections import Counter
from pathlib import PurePath
from typing import Any

import polars as pl

from hyperqa.tasks.experiments.listing import HEADLINES
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.warehouse.manifest import SHORTEST_ID, Manifest

col = pl.col


def shown_evaluations(knowledge: Knowledge, manifest: Manifest) -> pl.DataFrame:
    """Each run's latest evaluation on the current data, else its latest. The oldest run comes first."""
    evaluations = knowledge["metrics"].filter(part="test").select("run_id", "evaluation_id", "data_version")
    is_current = col("data_version") == manifest.build["data_version"]
    return evaluations.sort(is_current, maintain_order=True).unique("run_id", keep="last").sort("run_id")


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    """A run's plain settings, with those of its schedule and its network. A path is cut to the file's name."""
    nested = {**settings, **settings.get("schedule", {}), **settings.get("config", {})}
    plain = {name: value for name, value in nested.items() if isinstance(value, str | int | float)}
    return plain | ({"vectors": PurePath(settings["vectors"]).name} if "vectors" in plain else {})


def _elsewhere(data: str, version: str | None, manifest: Manifest) -> str | None:
    if version == manifest.build["data_version"]:
        return None
    if data != manifest.build["label"]:
        return "set"
    return "version" if version else None


def shown_runs(knowledge: Knowledge, manifest: Manifest) -> list[dict[str, Any]]:
    """The latest first."""
    metrics = knowledge["metrics"].filter(part="test").fill_nan(None)
    evaluations = {row["run_id"]: row for row in shown_evaluations(knowledge, manifest).to_dicts()}
    endings = Counter(run_id[-SHORTEST_ID:] for run_id in manifest.runs)
    is_headline = col("category").is_null() & col("metric").is_in(HEADLINES)
    runs = []
    for run in knowledge["runs"].reverse().iter_rows(named=True):
        run_id = run["run_id"]
        settings = json.loads(run["settings"])
        evaluation = evaluations.get(run_id, {})
        own = metrics.filter(run_id=run_id)
        scores = own.filter(col("evaluation_id").eq_missing(evaluation.get("evaluation_id")))
        scores = scores.select("metric", "category", "value", "questions", "low", "high")
        short_id = run_id[-SHORTEST_ID:]
        runs.append(
            {
                **{name: run[name] for name in ("run_id", "model", "split", "seconds")},
                "label": f"{run['model']} {short_id if endings[short_id] == 1 else run_id}",
                "settings": _flat(settings),
                "data": settings["data"],
                "data_version": evaluation.get("data_version"),
                "elsewhere": _elsewhere(settings["data"], evaluation.get("data_version"), manifest),
                "headline": next(iter(scores.filter(is_headline).to_dicts()), None),
                "scores": scores.to_dicts(),
                "history": dict(own.filter(is_headline)["data_version", "value"].rows()),
                "validation": knowledge["epochs"].filter(run_id=run_id)["validation"].fill_nan(None).to_list(),
            }
        )
    return runs
