"""The stage that reads a source into tables."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from hyperqa.tasks.building.naming import named_people
from hyperqa.tasks.building.stage import Build, Output
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.schema import describe
from hyperqa.tasks.readers.people import add_gallery
from hyperqa.tasks.vision.folders import list_images
from hyperqa.warehouse import UserError

_COUNTED = ("entities", "relations", "facts", "questions", "photos")


def source_content(build: Build, _: Knowledge) -> object:
    return [build.layout.content(), list(list_images(build.layout.gallery)), named_people(build.store)]


@contextmanager
def _without_collection() -> Iterator[None]:
    """Readers make millions of small containers and no cycles. Searching them for cycles took a third of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_collection()
def read(build: Build, _: Knowledge) -> Output:
    source = build.layout.read()
    source.refuse_if_mostly_bad()
    if source.is_empty() and not (build.layout.gallery or build.layout.images):
        account = "".join(f"\n{file}: {note}" for file, notes in source.notes.items() for note in notes)
        raise UserError(f"{build.options.source} holds no facts.{account}")
    source.names.add_rows({"entity": entity, "name": name} for entity, name in named_people(build.store).items())
    add_gallery(source, list(list_images(build.layout.gallery)))
    tables = source.tables()
    reading = source.report()
    del source  # its text outweighs all the tables
    tables |= describe(tables)
    figures: dict[str, object] = {table: len(tables[table]) for table in _COUNTED}
    return build.written(figures | {"reading": reading}, **tables)
