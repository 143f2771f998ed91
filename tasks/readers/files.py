"""Finding files and turning them into text."""

import gzip
import json
import re
import unicodedata
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

from hyperqa.warehouse import UserError

MAX_FILE_BYTES = 8 * 10**9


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


def _opened(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_bytes(path: Path) -> bytes:
    try:
        with _opened(path) as file:
            size = 0  # counted first, so that a small archive of a huge file is refused without being held
            while size <= MAX_FILE_BYTES and (block := file.read(2**24)):
                size += len(block)
            if size > MAX_FILE_BYTES:
                raise UserError(f"{path} holds more than {MAX_FILE_BYTES:,} bytes, which is the limit for one file.")
            file.seek(0)
            return file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path} cannot be read: {error}.") from error


def read_text(path: Path) -> str:
    text = UnicodeDammit(read_bytes(path), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise UserError(f"{path} is not text that can be read. Save it as UTF-8.")
    return unicodedata.normalize("NFC", text)


def read_lines(path: Path) -> list[str]:
    # `splitlines` would also break at control characters inside a name.
    return re.split(r"\r\n?|\n", read_text(path))


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(read_lines(path), 1) if line.strip())


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from error


def stream_json_list(path: Path) -> Iterator[Any]:
    """The items of a JSON list that may be too large to hold."""
    import ijson

    try:
        with _opened(path) as file:
            start = file.read(64)
            if not start.removeprefix(BOM_UTF8).lstrip().startswith(b"["):
                raise UserError(f"{path} should hold a JSON list, in UTF-8.")
            file.seek(start.index(b"["))
            yield from ijson.items(file, "item", use_float=True)
    except (ijson.JSONError, OSError, EOFError, zlib.error, UnicodeError) as error:
        raise UserError(f"{path} is not valid JSON: {str(error).splitlines()[0]}") from error


def read_json_object(path: Path) -> dict[str, Any]:
    content = read_json(path)
    if not isinstance(content, dict):
        raise UserError(f"{path} should hold one JSON object, keyed by id.")
    return content
