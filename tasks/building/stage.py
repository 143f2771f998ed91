"""A stage of a build, keyed by content so that unchanged work is skipped and an interrupted build resumes."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.options import BuildOptions
from hyperqa.tasks.readers import locate
from hyperqa.tasks.readers.source import Layout
from hyperqa.tasks.vision.folders import Folder, survey_folders
from hyperqa.tasks.vision.results import Mapper
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.store import digest_of

Files = dict[str, list[str]]
_REWRITTEN = ("photos",)  # a later stage writes these anew, with more in them


@dataclass(frozen=True)
class Build:
    store: Warehouse
    options: BuildOptions
    layout: Layout
    map: Mapper = map  # over shards: here, or on a cluster

    @classmethod
    def of(cls, store: Warehouse, options: BuildOptions, mapper: Mapper = map) -> "Build":
        layout = locate(options.address, options.format, options.subset, options.encoding)
        if options.images and not Path(options.images).is_dir():
            raise UserError(f"--images {options.images} is not a folder.")
        if options.images:
            layout = replace(layout, images=Path(options.images), more_images=())
        return cls(store, options, layout, mapper)

    @cached_property
    def photos(self) -> Folder:
        return survey_folders(self.store, self.layout.images, *self.layout.more_images)

    @cached_property
    def references(self) -> Folder:
        return survey_folders(self.store, self.layout.gallery)

    @property
    def hops(self) -> int:
        return self.options.hops or self.layout.hops

    def written(self, figures: dict[str, Any], **frames: pl.DataFrame) -> "Output":
        """Store a stage's tables."""
        return Output({table: [self.store.write(table, frame)] for table, frame in frames.items()}, figures)


@dataclass
class Output:
    tables: Files = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)
    note: str = ""  # about the work done, where the figures are about the data


@dataclass(frozen=True)
class Result:
    stage: str
    record: str
    output: Output
    skipped: bool
    seconds: float


@dataclass(frozen=True)
class Stage:
    name: str
    after: tuple[str, ...]  # stages
    reads: tuple[str, ...]  # their tables
    settings: Callable[[Build, Knowledge], object]  # all else that the output depends on
    run: Callable[[Build, Knowledge], Output]
    version: int = 1


def merged_tables(results: list[Result]) -> Files:
    """Several stages may add files to one table, as they do to `rejects`."""
    tables: Files = {}
    for result in results:
        for table, files in result.output.tables.items():
            earlier = [] if table in _REWRITTEN else tables.get(table, [])
            tables[table] = list(dict.fromkeys([*earlier, *files]))
    return tables


def execute(stage: Stage, build: Build, upstream: list[Result]) -> Result:
    started = time.perf_counter()
    store = build.store
    available = merged_tables(upstream)
    inputs = Knowledge(store, {table: available[table] for table in stage.reads})
    key = digest_of([version("hyperqa"), stage.version, inputs.files, stage.settings(build, inputs)])
    record = f"stages/{stage.name}-{key}.json"
    with suppress(FileNotFoundError, ValueError, TypeError):
        output = Output(**json.loads((store.root / record).read_bytes()))
        if all(store.is_whole(file) for files in output.tables.values() for file in files):
            return Result(stage.name, record, output, True, time.perf_counter() - started)
    output = stage.run(build, inputs)
    store.write_bytes(record, json.dumps(asdict(output)).encode())
    return Result(stage.name, record, output, False, time.perf_counter() - started)
