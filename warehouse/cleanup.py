"""Removal of files that no commit needs."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass

from hyperqa.warehouse.outputs import earlier_outputs, record_of
from hyperqa.warehouse.store import Warehouse

GRACE_SECONDS = 3600
READ_LATE = ("tables/", "indexes/")  # a reader opens these long after it has read the manifest
CACHES = ("stages/files-",)  # no commit names these, and they save the next build from reading every photo

# Only names that this product gives are ever removed.
_OURS = re.compile(
    r"[a-z_]+/[a-z_]+(-[0-9a-f]{24})+\.[a-z]+"
    r"|scratch/[0-9a-f]{24}\.tmp"
    r"|runs/\d{8}-\d{6}-[0-9a-f]{4}/(checkpoint\.json|weights\.safetensors)"
)


@dataclass(frozen=True)
class Collected:
    removed_files: int
    removed_bytes: int
    spared_files: int


def remove_unneeded(store: Warehouse, *, now: bool) -> Collected:
    """The caller holds the writer lock."""
    needed = store.manifest().files() | {record_of(path) for path in earlier_outputs(store) if path.exists()}
    removed_sizes = []
    spared = 0
    for path in [*store.root.glob("*/*"), *store.root.glob("runs/*/*")]:
        file = path.relative_to(store.root).as_posix()
        if file in needed or not _OURS.fullmatch(file) or (file.startswith(CACHES) and not now):
            continue
        with suppress(FileNotFoundError):  # a reader's scratch file comes and goes
            status = path.stat()
            if file.startswith(READ_LATE) and not now and time.time() - status.st_mtime < GRACE_SECONDS:
                spared += 1
            else:
                path.unlink()
                removed_sizes.append(status.st_size)
    for folder in store.root.glob("runs/*"):
        with suppress(OSError):  # only an empty one goes
            folder.rmdir()
    return Collected(len(removed_sizes), sum(removed_sizes), spared)


def collect_garbage(store: Warehouse, *, now: bool = False) -> Collected:
    """Remove unreferenced files. One that a reader may still hold gets an hour, unless `now`."""
    store.manifest()
    with store.writing():
        store.refresh_catalog(store.manifest())
        return remove_unneeded(store, now=now)
