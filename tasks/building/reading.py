"""The stage that reads a source into tables."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from hyperqa.tasks.building.stage import Build, Output
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.schema import describe
from hyperqa.tasks.vision.images import list_images
from hyperqa.warehouse import UserError
from hyperqa.warehouse.store import digest

_COUNTED = ("entities", "relations", "facts", "questions", "photos")


def source_content(build: Build, _: Knowledge) -> object:
    contents = [(path.name, digest(path)) for path in build.layout.files]
    return [build.layout.label, contents, list(list_images(build.layout.gallery))]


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
    if not (
        source.facts
        or source.photos
        or len(source.scenes["annotated_objects"].frame())
        or build.layout.gallery
        or build.layout.images
    ):
        raise UserError(f"{build.options.source} holds no facts.")
    source.add_gallery(list(list_images(build.layout.gallery)))
    tables = source.tables()
    tables |= describe(tables)
    figures: dict[str, object] = {table: len(tables[table]) for table in _COUNTED}
    return build.written(figures, **tables)
