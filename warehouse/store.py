"""The manifest, its atomic swap and the writer lock."""

from __future__ import annotations

import hashlib
import io
import json
import logging
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from hyperqa.warehouse.catalog import CATALOG, CATALOG_STAMP, catalog_content, catalog_stamp
from hyperqa.warehouse.columns import COLUMNS
from hyperqa.warehouse.disk import move_into_place
from hyperqa.warehouse.errors import UserError
from hyperqa.warehouse.manifest import FORMAT, Manifest, matching_run

if TYPE_CHECKING:
    import polars as pl

DEFAULT_FOLDER = "hyperqa-data"
log = logging.getLogger("hyperqa")


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]


class Warehouse:
    """A folder that holds one data set and its runs."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.root = Path(folder or os.environ.get("HYPERQA_WAREHOUSE") or DEFAULT_FOLDER).expanduser().resolve()
        self._manifest = self.root / "manifest.json"
        self._lock = self.root / "writer.lock"

    def manifest(self) -> Manifest:
        """The latest commit."""
        if not self._manifest.is_file():
            raise UserError(f"There is no warehouse in {self.root}. Run `hyperqa build SOURCE`, or pass --warehouse.")
        try:
            stored = json.loads(self._manifest.read_bytes())
            if stored["format"] > FORMAT:
                raise UserError(
                    f"{self.root} has format version {stored['format']}, and this release reads up to {FORMAT}. "
                    "Upgrade hyperqa."
                )
            stored["tables"]["facts"]
            stored["tables"] = {table: [] for table in COLUMNS} | stored["tables"]
            return Manifest(**stored)
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"{self._manifest} is damaged or is not a hyperqa manifest. Restore it, or build into a new folder."
            ) from error

    def stamp(self) -> bytes | None:
        """What tells one commit from the next, at less cost than `manifest`."""
        with suppress(FileNotFoundError):
            return self._manifest.read_bytes()
        return None

    def manifest_or_new(self) -> Manifest:
        return self.manifest() if self._manifest.exists() else Manifest()

    def checkpoint_folder(self, run: str | None) -> Path:
        """The folder of one of this warehouse's runs (by default the latest), or of a checkpoint anywhere."""
        runs = (self.manifest_or_new() if run else self.manifest()).runs
        if run is None and not runs:
            raise UserError(
                f"{self.root} has no trained model. Run `hyperqa train`, or pass --run with a checkpoint's folder."
            )
        if run is None:
            return self.root / "runs" / runs[-1]
        if own := matching_run(runs, str(run)):
            return self.root / "runs" / own
        path = Path(run).expanduser()
        folder = path.parent if path.is_file() else path
        if not (folder / "checkpoint.json").is_file():
            raise UserError(
                f"{run!r} is neither a run nor a checkpoint's folder. The latest runs: "
                f"{', '.join(runs[-5:]) or 'none'}."
            )
        return folder

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the writer lock, queueing behind its holder. The system frees a dead process's lock."""
        from filelock import FileLock, Timeout

        holder = self.root / "writer.pid"
        if self.root.is_file():
            raise UserError(f"{self.root} is a file, and a warehouse is a folder.")
        if self.root.is_dir() and not (holder.exists() or self._manifest.exists()):
            visible = {path.name for path in self.root.iterdir() if not path.name.startswith(".")}
            if visible - {self._lock.name, holder.name, "lost+found"} and not holder.exists():
                raise UserError(f"{self.root} holds other files and is not a warehouse. Choose a new or empty folder.")
        self.manifest_or_new()  # refuse a foreign or newer one before anything is written beside it
        self.root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._lock)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log.warning("Waiting for process %s, which is writing to %s", holder.read_text(), self.root)
            lock.acquire()
        try:
            holder.write_text(str(os.getpid()))
            yield
        finally:
            lock.release()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary name on the warehouse's own file system, so that `place` can rename it."""
        path = self.root / "scratch" / f"{uuid.uuid4().hex[:24]}.tmp"
        path.parent.mkdir(exist_ok=True)
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def place(self, scratch: Path, file: str, *, read_only: bool = False) -> str:
        """Move a finished file to its name, whole or not at all."""
        target = self.root / file
        target.parent.mkdir(parents=True, exist_ok=True)
        move_into_place(scratch, target, read_only=read_only)
        return file

    def write_bytes(self, file: str, content: bytes, *, read_only: bool = False) -> str:
        with self.scratch() as scratch:
            scratch.write_bytes(content)
            return self.place(scratch, file, read_only=read_only)

    def write_frame(self, stem: str, frame: pl.DataFrame) -> str:
        """Store a frame under a name made from its content."""
        encoded = io.BytesIO()  # Polars would report a full disk as an error of its own
        frame.rechunk().write_parquet(encoded, compression="zstd", compression_level=1, row_group_size=250_000)
        content = encoded.getvalue()
        file = f"{stem}-{hashlib.sha256(content).hexdigest()[:24]}.parquet"
        if self.is_whole(file):  # a reader may hold it, and Windows cannot replace an open file
            return file
        return self.write_bytes(file, content)

    def write(self, table: str, frame: pl.DataFrame | None = None) -> str:
        """Store one file of a table. Readers see it once a commit names it."""
        from hyperqa.warehouse.schemas import conform

        return self.write_frame(f"tables/{table}", conform(table, frame))

    def is_whole(self, file: str) -> bool:
        """Whether a Parquet file still has the content that it was named for."""
        path = self.root / file
        return path.is_file() and path.stem.endswith(digest(path))

    def damaged(self, file: str) -> UserError:
        return UserError(
            f"{self.root / file} is missing or damaged. `hyperqa build SOURCE` writes the data tables again; "
            "a run's tables can only be restored from a backup."
        )

    def read(self, files: list[str]) -> pl.DataFrame:
        """Some files of one table, with today's columns whichever release wrote them."""
        import polars as pl

        from hyperqa.warehouse.schemas import SCHEMAS

        for file in files:
            if not self.is_whole(file):
                raise self.damaged(file)
        table = Path(files[0]).stem.rpartition("-")[0]
        return pl.read_parquet(
            [self.root / file for file in files],
            schema=SCHEMAS.get(table) if Path(files[0]).parent.name == "tables" else None,
            missing_columns="insert",
            glob=False,
            hive_partitioning=False,
        )

    def read_table(self, table: str, files: list[str]) -> pl.DataFrame:
        """As `read`, for a table that may be newer than the commit, and so have no file."""
        from hyperqa.warehouse.schemas import conform

        return self.read(files) if files else conform(table)

    def commit(self, manifest: Manifest) -> None:
        """Publish a manifest. The caller holds the writer lock."""

        previous = self.manifest_or_new()
        manifest.format = FORMAT
        manifest.version = previous.version + 1
        # `gc` counts a reader's grace from the moment that a file leaves the manifest.
        for file in previous.files() - manifest.files():
            with suppress(FileNotFoundError):
                os.utime(self.root / file)
        self.write_bytes(self._manifest.name, json.dumps(asdict(manifest), indent=1).encode())
        self.refresh_catalog(manifest)

    def refresh_catalog(self, manifest: Manifest) -> None:
        """Renew the stock client's file if it is stale. It is renamed into place, so open clients block nothing."""
        stamp, wanted = self.root / CATALOG_STAMP, catalog_stamp(self.root, manifest)
        try:
            if stamp.exists() and stamp.read_bytes() == wanted and (self.root / CATALOG).exists():
                return
            # Read-only, because a client's write-ahead log would not match the next commit's file.
            self.write_bytes(CATALOG, catalog_content(self.root, manifest), read_only=True)
            self.write_bytes(CATALOG_STAMP, wanted)
        except OSError as error:  # the commit stands, and every other way in still serves it
            log.warning("%s is out of date (%s). The next `hyperqa sql` tries again.", self.root / CATALOG, error)
