"""Indexes on disk: named arrays in one Arrow file, mapped into memory so that opening one reads nothing.

A file's name says which tables it was made from, so a stale one is never found. An index is only a cache:
where it is absent or damaged, it is built again in memory.
"""

import numpy as np
import polars as pl
import pyarrow as pa

from hyperqa.warehouse import Warehouse
from hyperqa.warehouse.store import digest, digest_of

LAYOUT = 1  # raise it when an index's arrays change
MAX_CHECKED_BYTES = 64_000_000  # hashing a larger file would take longer than answering; a build checks them all

Arrays = dict[str, pa.Array]


def as_arrays(**columns: np.ndarray | pl.Series) -> Arrays:
    return {
        name: pa.array(column)
        if isinstance(column, np.ndarray)
        else column.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
        for name, column in columns.items()
    }


def _stem(name: str, sources: list[str]) -> str:
    return f"{name}-{digest_of([LAYOUT, sources])}"


def write_index(store: Warehouse, name: str, sources: list[str], arrays: Arrays) -> str:
    """Arrays differ in length, so each is one list in a table of one row."""
    row = pa.record_batch({key: pa.LargeListArray.from_arrays([0, len(array)], array) for key, array in arrays.items()})
    with store.scratch() as scratch:
        with scratch.open("wb") as file, pa.ipc.new_file(file, row.schema) as writer:
            writer.write_batch(row)
        return store.place(scratch, f"indexes/{_stem(name, sources)}-{digest(scratch)}.arrow")


def open_index(store: Warehouse, name: str, sources: list[str]) -> Arrays | None:
    for path in (store.root / "indexes").glob(f"{_stem(name, sources)}-*.arrow"):
        try:
            if path.stat().st_size > MAX_CHECKED_BYTES or store.is_whole(f"indexes/{path.name}"):
                row = pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)
                return {key: row[key].values for key in row.schema.names}
        except (OSError, pa.ArrowInvalid):
            continue
    return None
