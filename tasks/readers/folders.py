"""Sorting a source's folder by its files' names: what is read, as what, and what is left alone."""

import os
import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from hyperqa.tasks.readers.files import IMAGE_SUFFIXES, stem_of, suffix_of
from hyperqa.tasks.readers.formats import JSON_SUFFIXES, TABLE_SUFFIXES
from hyperqa.tasks.readers.graphs.statements import SYNTAXES, is_rdf
from hyperqa.tasks.readers.named_files import ROLES
from hyperqa.tasks.readers.settings import FILE_NAME, Settings
from hyperqa.warehouse import UserError

FACTS = "facts"
TABLE = "table"
SKIP = "skip"
ALL_ROLES = (FACTS, *ROLES, TABLE, SKIP)
READABLE = tuple(dict.fromkeys((*TABLE_SUFFIXES, *SYNTAXES)))
MOST_UNREAD = 20
_NUMBERED_FACTS = re.compile(r"facts[ _-]\d[\d_-]*")
_PROSE = re.compile(
    r"(readme|licen[cs]e|copying|notice|changelog|changes|authors|requirements|citation)\b.*\.txt", re.I
)
_NOT_DATA = ("thumbs.db", "desktop.ini", "datapackage.json", "package.json", "manifest.json", "warehouse.duckdb")
_DATABASE_COMPANIONS = ("-wal", "-shm", "-journal", ".wal")
_NOTE_SUFFIXES = (".txt", *JSON_SUFFIXES)  # what cameras and photo services leave beside each photo
_HOW_TO_ADD = f'`as = "table"` in {FILE_NAME} adds it'


@dataclass
class Contents:
    roles: dict[Path, str | None] = field(default_factory=dict)  # None where only the file's content can tell
    unread: dict[str, str] = field(default_factory=dict)  # each name with the reason
    is_album: bool = False  # whether the folder itself holds the source's photos


def named_role(name: str) -> str | None:
    """The part that a file's or a sheet's name gives it."""
    first = name.lower().split(".")[0]
    if first == FACTS or _NUMBERED_FACTS.fullmatch(first):
        return FACTS
    return first if first in ROLES else None


def is_readable(path: Path) -> bool:
    return suffix_of(path) in READABLE and (suffix_of(path) != ".xml" or is_rdf(path))


def unreadable(path: Path) -> UserError:
    return UserError(f"{path} is in a format that cannot be read. Save it as one of {', '.join(READABLE)}.")


def files_named_for(role: str, paths: list[Path]) -> list[Path]:
    """Only facts may come in several, numbered files."""
    named = [path for path in paths if path.is_file() and named_role(path.name) == role]
    found = [path for path in named if is_readable(path)]
    unnumbered = [path for path in found if role != FACTS or not re.search(r"\d", stem_of(path))]
    if len(unnumbered) > 1:
        raise UserError(f"{found[0].parent} has both {unnumbered[0].name} and {unnumbered[1].name}. Keep one.")
    if named and not found:
        raise unreadable(named[0])
    return found


def _is_photo(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def _has_more_photos_than(folder: Path, count: int) -> bool:
    photos = (name for _, _, names in os.walk(folder) for name in names if _is_photo(Path(name)))
    return any(islice(photos, count, None))


def _reason_unread(path: Path, *, has_facts: bool, is_album: bool) -> str | None:
    """Why a file that is not named for a role is left alone, if it is."""
    if not is_readable(path) or _PROSE.fullmatch(path.name):
        return "it is not a table or a graph in a known format"
    if has_facts:
        return f"beside a file of facts, only the named files are read; {_HOW_TO_ADD}"
    if is_album and suffix_of(path) in _NOTE_SUFFIXES:
        return f"among photos it is taken for a note; {_HOW_TO_ADD}"
    return None


def _hides_tables(path: Path) -> bool:
    if not path.is_dir() or not os.access(path, os.R_OK) or path.name.lower() in ("images", "gallery"):
        return False
    is_warehouse = (path / "manifest.json").exists()
    return not is_warehouse and any(suffix_of(inner) in READABLE for inner in path.iterdir())


def _shortened(unread: dict[str, str]) -> dict[str, str]:
    if len(unread) <= MOST_UNREAD:
        return unread
    return dict(islice(unread.items(), MOST_UNREAD)) | {f"{len(unread) - MOST_UNREAD:,} more files": "likewise"}


def sort_folder(folder: Path, settings: Settings, *, may_be_album: bool) -> Contents:
    entries = [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$"))]
    files = [path for path in entries if not _is_photo(path) and not path.name.endswith(_DATABASE_COMPANIONS)]
    files = [path for path in files if path.is_file() and path.name.lower() not in (FILE_NAME, *_NOT_DATA)]
    chosen = {path: role for path in files if (role := settings.of(path.name, stem_of(path)).role)}
    others = [path for path in files if path not in chosen]

    contents = Contents()
    for role in (FACTS, *ROLES):
        contents.roles |= dict.fromkeys(files_named_for(role, others), role)
    has_facts = FACTS in contents.roles.values()
    others = [path for path in others if path not in contents.roles]
    # A diagram beside some tables makes no album.
    table_count = sum(is_readable(path) and suffix_of(path) not in _NOTE_SUFFIXES for path in others)
    contents.is_album = may_be_album and _has_more_photos_than(folder, table_count)

    for path, role in chosen.items():
        if role == SKIP:
            contents.unread[path.name] = f"{FILE_NAME} says so"
        else:
            contents.roles[path] = None if role == TABLE else role
    for path in others:
        if reason := _reason_unread(path, has_facts=has_facts, is_album=contents.is_album):
            contents.unread[path.name] = reason
        else:
            contents.roles[path] = None
    if not contents.is_album:
        for path in filter(_hides_tables, entries):
            contents.unread[f"{path.name}/"] = "tables are read only from the source's own folder"
        if may_be_album and any(map(_is_photo, entries)):
            contents.unread["pictures"] = "beside tables, photos are read from a folder named images"
    contents.unread = _shortened(contents.unread)
    return contents
