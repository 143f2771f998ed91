"""Keeping the forgotten out of a build whose source still holds them."""

from dataclasses import replace
from typing import Any

from hyperqa.tasks.building.forgetting.marks import Marks
from hyperqa.tasks.building.forgetting.scrubbing import Scrubber, with_facts_counted
from hyperqa.tasks.building.stage import Build, Output, Stage
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.warehouse import Warehouse

COUNTED = ("entities", "facts", "questions", "photos")
_ONLY_CODES = ("index", "link", "walk")  # these stages read nothing but tables, which are clean by then


def counts(store: Warehouse, tables: dict[str, list[str]]) -> dict[str, int]:
    return {table: len(store.read_table(table, tables[table])) for table in COUNTED if table in tables}


def photos_named_after(scrubber: Scrubber, build: Build) -> set[str]:
    """The digests of their reference photos, and of any other whose path names them."""
    folders = (build.photos, build.references)
    return {digest for folder in folders for name, digest in folder.digests.items() if scrubber.names_someone(name)}


class Guard:
    """Wraps a build's stages, so that each hands on, and records, only tables without the forgotten."""

    def __init__(self, forgotten: dict[str, Any]) -> None:
        self._forgotten = forgotten
        self.graph: dict[str, list[str]] = {}  # the clean tables of the stage that read the source

    def _scrubber(self, build: Build, output: Output) -> Scrubber:
        tables = output.tables if "entities" in output.tables else self.graph
        frames = {table: build.store.read(files) for table, files in tables.items() if files}
        scrubber = Scrubber(Marks(self._forgotten), frames)
        if "entities" not in output.tables:
            scrubber.photos = photos_named_after(scrubber, build)
        return scrubber

    def _scrubbed(self, build: Build, output: Output) -> Output:
        if not any(output.tables.values()):
            return output
        store = build.store
        scrubber = self._scrubber(build, output)
        tables = {table: [scrubber.file(store, file) for file in files] for table, files in output.tables.items()}
        needed = store.manifest().files() | {file for files in tables.values() for file in files}
        for file in {file for files in output.tables.values() for file in files} - needed:
            (store.root / file).unlink()
        figures = scrubber.document(output.figures)
        if "entities" in tables:
            tables = with_facts_counted(store, tables)
            figures["forgotten_rows"] = scrubber.removed_rows
        return Output(tables, figures | counts(store, tables), output.note)

    def around(self, stage: Stage) -> Stage:
        if not self._forgotten or stage.name in _ONLY_CODES:
            return stage

        def settings(build: Build, tables: Knowledge) -> object:
            return [stage.settings(build, tables), self._forgotten]

        def run(build: Build, tables: Knowledge) -> Output:
            return self._scrubbed(build, stage.run(build, tables))

        return replace(stage, settings=settings, run=run)
