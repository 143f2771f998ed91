"""The runs behind one of the papers' tables. A run that the warehouse already holds is never trained again."""

import json
import math
import statistics
import tomllib
from collections.abc import Iterator
from dataclasses import asdict
from importlib.resources import files
from typing import Any

import polars as pl

from hyperqa.tasks.answerers.catalog import presets_of
from hyperqa.tasks.options import TrainOptions
from hyperqa.warehouse import UserError, Warehouse

PAPER_REPEATS = 5
Entry = dict[str, Any]


class Sweep:
    def __init__(
        self,
        store: Warehouse,
        table: str,
        models: list[str] | None = None,
        repeats: int | None = None,
        budget: float = 1.0,
        preset: str | None = None,
    ) -> None:
        tables = tomllib.loads(files("hyperqa.tasks.experiments").joinpath("published.toml").read_text("utf-8"))
        name = table.lower().removeprefix("table").strip(" -_")
        if name not in tables:
            raise UserError(f"There is no table {table!r}. Choose one of {', '.join(tables)}.")
        self.store = store
        self.name = name
        self.budget = TrainOptions(budget=budget).budget
        self.preset = preset
        self.table = tables.get(tables[name].get("like"), {}) | tables[name]
        offered = dict.fromkeys(row["model"] for row in self.table["rows"])
        if set(models or []) - set(offered):
            raise UserError(f"Table {name} has the models {', '.join(offered)}.")
        if preset and not any(preset in presets_of(model) for model in offered):
            raise UserError(f"There is no preset {preset!r}.")
        self.rows = [row for row in self.table["rows"] if not models or row["model"] in models]
        self.repeats = math.ceil(PAPER_REPEATS * budget) if repeats is None else repeats
        if self.repeats < 1:
            raise UserError("--repeats must be at least 1.")
        self._values: dict[tuple[int, int], list[float]] = {}

    def builds(self) -> list[Entry]:
        variants = [column.get("build", {}) for column in self.table["columns"]]
        return [variant for place, variant in enumerate(variants) if variant not in variants[:place]]

    def _runs(self, variant: Entry) -> Iterator[tuple[tuple[int, int], TrainOptions]]:
        """Each repeat takes another fold, while the source has more, and another seed."""
        tables = self.store.manifest().tables
        folds = int(self.store.read(tables["questions"])["folds"].list.len().to_numpy().max(initial=0))
        pixels = len(self.store.read(tables["image_features"])) > 0
        for row_number, row in enumerate(self.rows):
            for column_number, column in enumerate(self.table["columns"]):
                if column.get("build", {}) != variant or (row.get("needs_pixels") and not pixels):
                    continue
                preset = self.preset if self.preset in presets_of(row["model"]) else None
                chosen = {"split": "official" if folds else "grouped"} | row.get("train", {}) | column.get("train", {})
                for repeat in range(self.repeats):
                    fold = repeat % folds if chosen["split"] == "official" else repeat
                    yield (
                        (row_number, column_number),
                        TrainOptions(row["model"], preset, fold=fold, seed=repeat, budget=self.budget, **chosen),
                    )

    def _finished(self) -> list[tuple[Entry, str]]:
        manifest = self.store.manifest()
        runs = self.store.read(manifest.tables["runs"]).filter(data_version=manifest.build["data_version"])
        settings = [(json.loads(text), run_id) for text, run_id in runs["settings", "run_id"].iter_rows()]
        # A run of 0.1.0 has no `plain_adam`. Its default model and its presets were others, so it stands for none here.
        return [
            (recorded, run_id)
            for recorded, run_id in settings
            if recorded["hops"] == manifest.build["hops"] and "plain_adam" in recorded["schedule"]
        ]

    @staticmethod
    def _run_of(options: TrainOptions, finished: list[tuple[Entry, str]]) -> str | None:
        wanted = asdict(options)
        return next(
            (run_id for recorded, run_id in finished if all(recorded.get(name) == wanted[name] for name in wanted)),
            None,
        )

    def missing(self, variant: Entry) -> list[TrainOptions]:
        """What is left to train on the variant that has just been built."""
        finished = self._finished()
        left = [options for _, options in self._runs(variant) if not self._run_of(options, finished)]
        return [options for place, options in enumerate(left) if options not in left[:place]]

    def collect(self, variant: Entry) -> None:
        manifest = self.store.manifest()
        finished = self._finished()
        metrics = self.store.read(manifest.tables["metrics"]).filter(data_version=manifest.build["data_version"])
        for cell, options in self._runs(variant):
            column = self.table["columns"][cell[1]]
            of_run = metrics.filter(
                pl.col("category").eq_missing(column.get("category")),
                run_id=self._run_of(options, finished),
                metric=column.get("metric", "accuracy"),
            )
            self._values.setdefault(cell, []).extend(of_run["value"].head(1))

    def summary(self) -> Entry:
        cells = []
        for row_number, row in enumerate(self.rows):
            for column_number, column in enumerate(self.table["columns"]):
                values = self._values.get((row_number, column_number), [])
                cells.append(
                    {
                        "row": row.get("name", row["model"]),
                        "column": column["name"],
                        "mean": statistics.mean(values) if values else None,
                        "spread": statistics.stdev(values) if len(values) > 1 else None,
                        "runs": len(values),
                        "published": row["published"][column_number] if "published" in row else None,
                    }
                )
        reduced = self.budget < 1 or self.repeats < PAPER_REPEATS
        described = {"table": self.name, "title": self.table["title"], "note": self.table.get("note", "")}
        return described | {"repeats": self.repeats, "budget": self.budget, "reduced": reduced, "cells": cells}
