"""A user's own source: one file, a folder of them, or a database."""

from functools import partial
from pathlib import Path

from hyperqa.tasks.readers.dispatch import read_source
from hyperqa.tasks.readers.files import find
from hyperqa.tasks.readers.folders import (
    ALL_ROLES,
    FACTS,
    files_named_for,
    is_readable,
    named_role,
    sort_folder,
    unreadable,
)
from hyperqa.tasks.readers.formats.databases import is_database
from hyperqa.tasks.readers.named_files import read_file_as
from hyperqa.tasks.readers.settings import FILE_NAME, Settings, read_settings
from hyperqa.tasks.readers.source import Layout, Source
from hyperqa.warehouse import UserError

LABEL = "tables"
_WRITE_AHEAD_LOGS = ("-wal", ".wal")  # they hold a database's latest changes


def read_questions(path: Path, source: Source) -> None:
    read_file_as("questions", path, source)


def table_file(folder: Path, role: str) -> Path | None:
    return next(iter(files_named_for(role, sorted(folder.iterdir()))), None)


def _settings_in(folder: Path) -> Settings:
    path = find(folder, FILE_NAME)
    settings = read_settings(path)
    for name, section in settings.tables.items():
        if section.role and section.role not in ALL_ROLES:
            raise UserError(f"{path}, [tables.{name}]: `as` is one of {', '.join(ALL_ROLES)}.")
    return settings


def _watched(folder: Path, paths: list[Path]) -> list[Path]:
    """The files whose content decides the reading."""
    logs = (path.with_name(path.name + ending) for path in paths for ending in _WRITE_AHEAD_LOGS)
    written = [path for path in logs if path.is_file() and path.stat().st_size]
    return [*paths, *written, *filter(None, [find(folder, FILE_NAME)])]


def _fill(roles: dict[Path, str | None], address: str | None, settings: Settings, source: Source) -> None:
    source.settings = settings
    source.encoding = source.encoding or settings.encoding or None
    read_source(roles, address, source)


def recognises(folder: Path) -> bool:
    return bool(table_file(folder, FACTS) or table_file(folder, "scene_objects") or find(folder, "gallery", "images"))


def layout(folder: Path, subset: str | None) -> Layout:
    settings = _settings_in(folder)
    gallery = find(folder, "gallery")
    images = find(folder, "images")
    contents = sort_folder(folder, settings, may_be_album=not (recognises(folder) or settings.database))
    if not (contents.roles or contents.is_album or gallery or images or settings.database):
        unread = "".join(f"\n{name}: not read: {reason}" for name, reason in contents.unread.items())
        raise UserError(
            f"{folder} has no facts file, such as facts.csv, no other table or graph, and no photos.{unread}"
        )

    def fill(source: Source) -> None:
        _fill(contents.roles, settings.database or None, settings, source)
        if settings.unused:
            raise UserError(f"{FILE_NAME} has a section [tables.{min(settings.unused)}], but there is no such table.")

    return Layout(
        _watched(folder, list(contents.roles)),
        fill,
        LABEL,
        images=folder if contents.is_album else images,
        gallery=gallery,
        unread=contents.unread,
        is_live=bool(settings.database),
    )


def file_layout(path: Path) -> Layout:
    """The settings beside a file may also speak of its neighbours, so a section that suits no table is no mistake."""
    if not is_readable(path) and not is_database(path):
        raise unreadable(path)
    roles = {path: FACTS if named_role(path.name) == FACTS else None}
    return Layout(_watched(path.parent, [path]), partial(_fill, roles, None, _settings_in(path.parent)), LABEL)


def database_layout(address: str) -> Layout:
    return Layout([], partial(_fill, {}, address, Settings()), LABEL, is_live=True)
