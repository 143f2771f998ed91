"""Files that commands write for the user. An output replaces only an earlier output, never the user's own file."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hyperqa.warehouse.errors import UserError
from hyperqa.warehouse.store import Warehouse, digest, digest_of

RECORDS = "outputs"
# Pages and text files of predictions can be told by how they open, whichever warehouse or release wrote them.
_OPENING_BYTES = 1024
_PAGE_MARKS = (b"<!doctype html>", b"<title>hyperqa</title>", b"default-src 'none'")
_PREDICTIONS_HEADERS = tuple(
    separator.join([b"question_id", b"text", b"answer", b"answers", b"probability"]) for separator in (b",", b"\t")
)


def record_of(path: Path) -> str:
    """The warehouse's note of what it last wrote to a path."""
    return f"{RECORDS}/output-{digest_of(str(path))}.json"


def earlier_outputs(store: Warehouse) -> Iterator[Path]:
    for record in sorted((store.root / RECORDS).glob("output-*.json")):
        with suppress(ValueError, KeyError):
            yield Path(json.loads(record.read_bytes())["path"])


def _is_earlier_output(store: Warehouse, path: Path) -> bool:
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES)
    if not opening or all(mark in opening for mark in _PAGE_MARKS):
        return True
    with suppress(FileNotFoundError, ValueError, KeyError):
        # One that was edited since is the user's own work.
        return json.loads((store.root / record_of(path)).read_bytes())["digest"] == digest(path)
    in_source = path.is_relative_to(store.manifest().build["options"]["source"])
    return opening.startswith(_PREDICTIONS_HEADERS) and not in_source


def check_output(store: Warehouse, out: Path) -> None:
    """Refuse a path that cannot be written, or only at a loss. Call it before long work."""
    path = out.expanduser().resolve()
    if path.is_dir():
        raise UserError(f"{out} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent} to write {path.name} in.")
    is_lock = path.parent == store.root and path.stem == "writer"
    if is_lock or (path.is_file() and not _is_earlier_output(store, path)):
        raise UserError(
            f"{out} exists, and is not a file as hyperqa wrote it, so it stays. Choose another name, or remove it."
        )


@contextmanager
def new_output(store: Warehouse, out: Path) -> Iterator[Path]:
    """A path to write to, with the suffix of `out`. It takes the name `out` once the block has ended well."""
    check_output(store, out)
    if out.exists() and not out.is_file():  # a pipe or a device
        yield out
        return
    path = out.expanduser().resolve()
    unfinished = path.with_name(f".{uuid.uuid4().hex}{out.suffix}")
    try:
        yield unfinished
        record = {"path": str(path), "digest": digest(unfinished)}
        with suppress(FileNotFoundError):
            unfinished.chmod(path.stat().st_mode)  # a private file stays private
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    with suppress(OSError):  # a read-only warehouse can still be exported from
        store.write_bytes(record_of(path), json.dumps(record).encode())
