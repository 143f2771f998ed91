"""From format version 1, which has no values or classes."""

from contextlib import suppress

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
