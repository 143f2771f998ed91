"""A warehouse's runs: finding, listing and removing them."""

from pathlib import Path
from typing import Any

import polars as pl

from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.columns import RUN_TABLES
from hyperqa.warehouse.manifest import Manifest, matching_run
from hyperqa.warehouse.pins import PIN

HEADLINES = ("accuracy", "predcls_recall@50")  # a run has one of them


def find_run(known: list[str], given: str) -> str:
    """A run's id, from the whole of it or from its end."""
    found = matching_run(known, given)
    if found is None:
        raise UserError(f"There is no run {given!r}. `hyperqa runs` lists them.")
    return found


def headline_scores(store: Warehouse, manifest: Manifest) -> pl.DataFrame:
    """One row of `metrics` per evaluation, oldest first."""
    metrics = store.read_table("metrics", manifest.tables["metrics"])
    return metrics.filter(pl.col("category").is_null(), pl.col("metric").is_in(HEADLINES), part="test")


def list_runs(store: Warehouse) -> list[dict[str, Any]]:
    """Oldest first, each with its score on the current data version, else its latest."""
    manifest = store.manifest()
    is_current = pl.col("data_version") == manifest.build["data_version"]
    scores = headline_scores(store, manifest).sort(is_current, maintain_order=True).unique("run_id", keep="last")
    scores = scores.select("run_id", "metric", score="value", on_current_data=is_current)
    runs = store.read_table("runs", manifest.tables["runs"]).select("run_id", "model", "split", "fold", "seed")
    return runs.join(scores, on="run_id", how="left", maintain_order="left").to_dicts()


def remove_runs(store: Warehouse, given: list[str]) -> list[str]:
    """Take runs out of the manifest with their rows, checkpoints and pinned facts, which `gc` then frees."""
    store.manifest()
    with store.writing():
        manifest = store.manifest()
        # A checkpoint from elsewhere has rows here once it has been evaluated.
        answered = store.read_table("predictions", manifest.tables["predictions"])["run_id"]
        known = list(dict.fromkeys([*manifest.runs, *answered.unique()]))
        removed = list(dict.fromkeys(find_run(known, each) for each in given))
        scene_model = Path(manifest.build["options"]["scene_model"] or "").name
        if scene_model in removed:
            raise UserError(f"Run {scene_model} makes this warehouse's scene graphs. Build with another first.")
        for table in RUN_TABLES:
            rows = store.read_table(table, manifest.tables[table])
            manifest.tables[table] = [store.write(table, rows.filter(~pl.col("run_id").is_in(removed)))]
        for run_id in removed:
            manifest.kept.pop(run_id, None)
            manifest.accepted.pop(run_id, None)
        manifest.runs = [run_id for run_id in manifest.runs if run_id not in removed]
        pins = {PIN + version for version in store.read(manifest.tables["metrics"])["data_version"]}
        manifest.kept = {key: files for key, files in manifest.kept.items() if key in pins or not key.startswith(PIN)}
        store.commit(manifest)
    return removed
