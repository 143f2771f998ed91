"""A stage of a build, keyed by content so that unchanged work is skipped and an interrupted build resumes."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

from hyperqa.tasks.knowledge import Knowledge
from hyperqa.tasks.options import BuildOptions
from hyperqa.tasks.readers.source import Layout
from hyperqa.warehouse import Warehouse
from hyperqa.warehouse.store import digest_of

Files = dict[str, list[str]]


@dataclass(frozen=True)
class Build:
    store: Warehouse
    options: BuildOptions
    layout: Layout

    @property
    def hops(self) -> int:
        return self.options.hops or self.layout.hops


@dataclass
class Output:
    tables: Files = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)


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
            tables[table] = list(dict.fromkeys([*tables.get(table, []), *files]))
    return tables


def execute(stage: Stage, build: Build, upstream: list[Result]) -> Result:
    started, store = time.perf_counter(), build.store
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
