"""Removal of files that no commit needs."""

import re
import time
from dataclasses import dataclass

from hyperqa.warehouse.store import Warehouse

GRACE_SECONDS = 3600

# Only names that this product gives are ever removed.
_OURS = re.compile(
    r"(tables|embeddings|stages)/[a-z_]+-[0-9a-f]{24}\.(parquet|json)"
    r"|scratch/[0-9a-f]{24}\.tmp"
    r"|runs/\d{8}-\d{6}-[0-9a-f]{4}/(checkpoint\.json|weights\.safetensors)"
)


@dataclass(frozen=True)
class Collected:
    removed_files: int
    removed_bytes: int
    spared_files: int


def collect_garbage(store: Warehouse, *, now: bool = False) -> Collected:
    """Remove unreferenced files. A table file that a reader may still hold gets an hour, unless `now`."""
    store.manifest()
    removed, spared = [], 0
    with store.writing():
        manifest = store.manifest()
        store.refresh_catalog(manifest)
        needed = manifest.files()
        for path in [*store.root.glob("*/*"), *store.root.glob("runs/*/*")]:
            file = path.relative_to(store.root).as_posix()
            if file in needed or not _OURS.fullmatch(file):
                continue
            status = path.stat()
            if file.startswith("tables/") and not now and time.time() - status.st_mtime < GRACE_SECONDS:
                spared += 1
            else:
                path.unlink()
                removed.append(status.st_size)
    return Collected(len(removed), sum(removed), spared)
