"""Finding the photos in folders, and telling each by its content."""

import json
import os
import unicodedata
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISREG
from typing import Any

from hyperqa.tasks.readers.files import IMAGE_SUFFIXES
from hyperqa.tasks.vision.images import BadImage, Header, cores, read_header
from hyperqa.warehouse import Warehouse
from hyperqa.warehouse.store import digest, digest_of

MAX_BYTES = 500_000_000
# Thumbnails, snapshots and deleted files, as network drives, archivers and operating systems keep them.
HOUSEKEEPING = {
    "@eadir",
    "#recycle",
    "#snapshot",
    "@recycle",
    "@recently-snapshot",
    "@__thumb",
    "$recycle.bin",
    "recycler",
    "system volume information",
    "__macosx",
    "lost+found",
}


@dataclass
class Folder:
    """The usable photos of some folders by name, and why each of the others is not."""

    paths: dict[str, Path] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    headers: dict[str, Header] = field(default_factory=dict)
    rejects: dict[str, str] = field(default_factory=dict)


def _problem_with_link(link: Path, roots: list[Path]) -> str | None:
    """A source may come from a stranger, whose links must not reach the user's other photos."""
    target = Path(os.path.realpath(link))
    if not target.exists():
        return "it is a link to something that is not there"
    if not any(target.is_relative_to(root) for root in roots):
        return "it is a link to a place outside the photo folder; move, copy or mount that place inside it"
    return None


def _walk(folder: Path, roots: list[Path], above: tuple[str, ...] = ()) -> Iterator[tuple[Path, str | None]]:
    """Each photo, and each folder that cannot be entered, with what is wrong with it."""
    real = os.path.realpath(folder)
    if real in above:  # a link back up the tree
        return
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        yield folder, f"the folder cannot be read: {error.strerror}"
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in HOUSEKEEPING:
            continue
        path = Path(entry.path)
        is_photo = path.suffix.lower() in IMAGE_SUFFIXES
        if entry.is_symlink() and (problem := _problem_with_link(path, roots)):
            if is_photo or not path.is_file():
                yield path, problem
        elif entry.is_dir():
            yield from _walk(path, roots, (*above, real))
        elif is_photo:
            yield path, None


def _name(path: Path, folder: Path) -> str:
    text = os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", text)


def _entries(*folders: Path | None) -> dict[str, tuple[Path, str | None]]:
    """By their names below their folders. Where a name is taken, the folder's own goes in front."""
    present = [folder for folder in folders if folder]
    roots = [folder.resolve() for folder in present]
    found: dict[str, tuple[Path, str | None]] = {}
    for folder in present:
        for path, problem in sorted(_walk(folder, roots)):
            name = _name(path, folder)
            while name in found:
                name = f"{folder.name}/{name}"
            found[name] = (path, problem)
    return dict(sorted(found.items()))


def list_images(*folders: Path | None) -> dict[str, Path]:
    return {name: path for name, (path, problem) in _entries(*folders).items() if not problem}


class _Contents:
    """Each file's digest and header, remembered between builds for as long as the file is not written to."""

    def __init__(self, store: Warehouse, folders: tuple[Path | None, ...]) -> None:
        self.store = store
        self.file = f"stages/files-{digest_of(folders)}.json"
        self.before: dict[str, list[Any]] = {}
        self.now: dict[str, list[Any]] = {}
        with suppress(FileNotFoundError, ValueError):
            self.before = json.loads((store.root / self.file).read_bytes())

    def of(self, path: Path) -> tuple[str, Header] | BadImage:
        try:
            status = path.stat()
            if not S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
                return BadImage(f"the file is not a plain one of at most {MAX_BYTES:,} bytes")
            # A copy can keep a file's modification time, but not its inode's change time.
            stamp = digest_of([str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino])
            self.now[stamp] = self.before.get(stamp) or [digest(path), *read_header(path)]
        except OSError as error:
            return BadImage(f"the file cannot be read: {error.strerror}")
        except BadImage as error:
            return error
        content, *header = self.now[stamp]
        return content, Header(*header)

    def save(self) -> None:
        if self.now != self.before:
            self.store.write_bytes(self.file, json.dumps(self.now).encode())


def survey_folders(store: Warehouse, *folders: Path | None) -> Folder:
    """The caller holds the writer lock."""
    entries = _entries(*folders)
    result = Folder(rejects={name: problem for name, (_, problem) in entries.items() if problem})
    paths = {name: path for name, (path, problem) in entries.items() if not problem}
    contents = _Contents(store, folders)
    with ThreadPoolExecutor(cores()) as pool:
        for name, outcome in zip(paths, pool.map(contents.of, paths.values()), strict=True):
            if isinstance(outcome, BadImage):
                result.rejects[name] = str(outcome)
            else:
                result.paths[name] = paths[name]
                result.digests[name], result.headers[name] = outcome
    contents.save()
    return result
