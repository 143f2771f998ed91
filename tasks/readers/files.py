"""Finding files and turning them into text."""

import codecs
import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO, Any, cast

from hyperqa.tasks.readers.journal import Journal
from hyperqa.warehouse import UserError

MAX_FILE_BYTES = 8 * 10**9
BLOCK_BYTES = 2**24
EXAMINED_BYTES = 2**20
IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp", ".gif")
}
_USUAL_ENCODINGS = ("ascii", "utf-8", "utf-16", "cp1252")
# What people's programs save today. On a short file, the detector would otherwise pick a museum piece.
ENCODINGS = (
    *_USUAL_ENCODINGS,
    *("utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "iso8859-2", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "gb18030", "big5", "cp949"),
)
UNDECODED = "\ufdd0"  # stands for bytes that the encoding does not allow; no real text holds this code point
UNDECODED_REASON = "the row holds bytes that are not valid in the file's encoding"
codecs.register_error("hyperqa.mark", lambda error: (UNDECODED, error.end))


def find(folder: Path, *names: str) -> Path | None:
    """The first of these entries that exists, in any case, gzipped or not."""
    present = {path.name.lower(): path for path in sorted(folder.iterdir())} if folder.is_dir() else {}
    spellings = (name.lower() + ending for name in names for ending in ("", ".gz"))
    return next((present[name] for name in spellings if name in present), None)


def require(folder: Path, *names: str) -> Path:
    if path := find(folder, *names):
        return path
    raise UserError(f"{folder} has no {' or '.join(names)}.")


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem_of(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path} cannot be read: {error}.") from error


def first_bytes(path: Path, count: int) -> bytes:
    with opened(path) as file:
        return file.read(count)


def read_bytes(path: Path) -> bytes:
    with opened(path) as file:
        size = 0  # counted first, so that a small archive of a huge file is refused without being held
        while size <= MAX_FILE_BYTES and (block := file.read(BLOCK_BYTES)):
            size += len(block)
        if size > MAX_FILE_BYTES:
            raise UserError(f"{path} holds more than {MAX_FILE_BYTES:,} bytes, which is the limit for one file.")
        file.seek(0)
        return file.read()


def check_encoding(name: str) -> None:
    try:
        b"a".decode(name, "hyperqa.mark")
    except (LookupError, ValueError) as error:
        raise UserError(f"There is no encoding {name!r}. Usual ones are utf-8, cp1252 and utf-16.") from error


def _encoding_of(path: Path, content: bytes, journal: Journal, chosen: str | None, among: tuple[str, ...]) -> str:
    import chardet

    # A byte-order mark is the file's own word on the matter.
    chosen = chosen or journal.encoding or ("utf-8" if content.startswith(codecs.BOM_UTF8) else None)
    name = chosen or chardet.detect(content, max_bytes=len(content) + 1, include_encodings=among)["encoding"]
    if not name or codecs.lookup(name).name in ("ascii", "utf-8", "utf-8-sig"):
        journal.note(path.name, "encoding: UTF-8")
        return "utf-8"
    journal.note(path.name, f"encoding: {name}" + ("" if chosen else " (a guess; --encoding overrules it)"))
    return name


def read_text(path: Path, journal: Journal, encoding: str | None = None, among: tuple[str, ...] = ENCODINGS) -> str:
    """The whole file, with one kind of line break."""
    content = read_bytes(path)
    encoding = _encoding_of(path, content, journal, encoding, among)
    text = content.decode(encoding, "hyperqa.mark").removeprefix("\ufeff")
    if "\0" in text:
        raise UserError(f"{path} is not text that can be read. Save it as UTF-8, or name its encoding with --encoding.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@contextmanager
def utf8_stream(path: Path, journal: Journal) -> Iterator[IO[bytes]]:
    """For formats that are UTF-8 by rule and may be too large to hold. Only their first lines are examined."""
    start = first_bytes(path, EXAMINED_BYTES)
    lines = start if len(start) < EXAMINED_BYTES else start.rpartition(b"\n")[0]
    if _encoding_of(path, lines, journal, None, _USUAL_ENCODINGS) != "utf-8":
        yield BytesIO(read_text(path, journal, among=_USUAL_ENCODINGS).encode())
        return
    with opened(path) as file:
        file.seek(len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0)
        yield file


def numbered_lines(path: Path, journal: Journal) -> Iterator[tuple[int, str]]:
    return lines_of(path.name, read_text(path, journal), journal)


def lines_of(file: str, text: str, journal: Journal) -> Iterator[tuple[int, str]]:
    # `splitlines` would also break at control characters inside a name.
    for number, line in enumerate(text.split("\n"), 1):
        if UNDECODED in line:
            journal.reject(file, number, UNDECODED_REASON)
        elif line.strip():
            yield number, line


def read_json(path: Path, journal: Journal) -> Any:
    try:
        return json.loads(read_text(path, journal).replace(UNDECODED, "\ufffd"))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from error


def read_json_object(path: Path, journal: Journal) -> dict[str, Any]:
    content = read_json(path, journal)
    if not isinstance(content, dict):
        raise UserError(f"{path} should hold one JSON object, keyed by id.")
    return content


def stream_json_list(path: Path) -> Iterator[Any]:
    """The items of a JSON list that may be too large to hold."""
    import ijson

    try:
        with opened(path) as file:
            start = file.read(64)
            if not start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"["):
                raise UserError(f"{path} should hold a JSON list, in UTF-8.")
            file.seek(start.index(b"["))
            yield from ijson.items(file, "item", use_float=True)
    except (ijson.JSONError, UnicodeError) as error:
        raise UserError(f"{path} is not valid JSON: {str(error).splitlines()[0]}") from error
