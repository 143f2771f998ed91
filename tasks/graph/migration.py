"""From format version 1, which has no values or classes."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.schema import DESCRIBED, lacks_schema
from hyperqa.warehouse import Warehouse


def migrate(store: Warehouse) -> None:
    """Add the schema in one commit, so that a kill leaves the warehouse as it was. Runs and codes do not change."""
    if not lacks_schema(store.manifest().tables):
        return
    with suppress(OSError), store.writing():  # in a read-only copy, `Knowledge` works the schema out each time
        manifest = store.manifest()
        if lacks_schema(manifest.tables):
            old = Knowledge(store, manifest.tables)
            manifest.tables = manifest.tables | {table: [store.write(table, old[table])] for table in DESCRIBED}
            store.commit(manifest)


@contextmanager
def with_schema(store: Warehouse) -> Iterator[Warehouse]:
    """The warehouse to query. One that `migrate` could not write to is migrated in a temporary folder."""
    manifest = store.manifest()
    if not lacks_schema(manifest.tables):
        yield store
        return
    with tempfile.TemporaryDirectory() as folder:
        beside = Warehouse(folder)
        in_place = {table: [str(store.root / file) for file in files] for table, files in manifest.tables.items()}
        with beside.writing():
            beside.commit(replace(manifest, tables=in_place))
        migrate(beside)
        yield beside
