"""A user's own source: one file, a folder of them, or a database."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from hyperqa.tasks.readers.files import IMAGE_SUFFIXES, find, stem_of, suffix_of
from hyperqa.tasks.readers.formats import JSON_SUFFIXES, TABLE_SUFFIXES, read_grids
from hyperqa.tasks.readers.formats.databases import is_database, read_database_url
from hyperqa.tasks.readers.formats.grid import Grid, Table
from hyperqa.tasks.readers.graphs import triples
from hyperqa.tasks.readers.graphs.property_tables import is_property_table, read_property_table
from hyperqa.tasks.readers.graphs.rdf import read_rdf
from hyperqa.tasks.readers.graphs.statements import SYNTAXES, is_rdf
from hyperqa.tasks.readers.graphs.wikidata import is_wikidata, read_wikidata
from hyperqa.tasks.readers.headers import given_header, plain_table
from hyperqa.tasks.readers.named_files import ROLES, filled_grids, grids_for, read_file_as, read_grid_as, suits
from hyperqa.tasks.readers.relational.modelling import read_tables
from hyperqa.tasks.readers.settings import FILE_NAME, Settings, read_settings
from hyperqa.tasks.readers.source import Layout, Source
from hyperqa.tasks.readers.wording import plain_words
from hyperqa.warehouse import UserError

LABEL = "tables"
FACTS = "facts"
TABLE = "table"
SKIP = "skip"
ALL_ROLES = (FACTS, *ROLES, TABLE, SKIP)
READABLE = tuple(dict.fromkeys((*TABLE_SUFFIXES, *SYNTAXES)))
_SHARD = re.compile(r"facts[ _-]\d[\d_-]*")
_PROSE = re.compile(r"(readme|licen[cs]e|copying|notice|changelog|changes|authors|requirements|citation)\b", re.I)
_NOT_DATA = ("thumbs.db", "desktop.ini", "datapackage.json", "package.json", FILE_NAME)
_NOTE_SHEETS = ("read me", "readme", "notes", "about", "instructions", "cover", "contents", "legend")
_DATABASE_COMPANIONS = ("-wal", ".wal")  # they hold the latest changes
MOST_UNREAD = 20


def read_questions(path: Path, source: Source) -> None:
    read_file_as("questions", path, source)


def _named_role(name: str) -> str | None:
    """The part that a file's or a sheet's name gives it."""
    first = name.lower().split(".")[0]
    if first == FACTS or _SHARD.fullmatch(first):
        return FACTS
    return first if first in ROLES else None


def table_file(folder: Path, role: str) -> Path | None:
    named = [path for path in sorted(folder.iterdir()) if path.is_file() and _named_role(path.name) == role]
    return next(iter(_readable(folder, role, named)), None)


def _readable(folder: Path, role: str, named: list[Path]) -> list[Path]:
    """Of the files named for one role. Only facts may come in numbered parts."""
    found = [path for path in named if suffix_of(path) in READABLE]
    unnumbered = [path for path in found if role != FACTS or not re.search(r"\d", stem_of(path))]
    if len(unnumbered) > 1:
        raise UserError(f"{folder} has both {unnumbered[0].name} and {unnumbered[1].name}. Keep one.")
    if named and not found:
        raise UserError(f"{named[0]} is in a format that cannot be read. Save it as one of {', '.join(READABLE)}.")
    return found


def _is_prose(grid: Grid) -> bool:
    rows = grid.sample()
    is_one_column = not grid.header and 2 * sum(len(cells) > 1 for cells in rows) <= len(rows)
    return plain_words(grid.name) in _NOTE_SHEETS or (is_one_column and (len(rows) < 3 or len(rows[0][-1].split()) > 3))


def _role_of(grid: Grid, file_role: str | None, *, is_alone: bool, has_facts: bool) -> str:
    """What one table of a file is. A database may well have a table of photos or questions that is none of ours."""
    if grid.settings.role:
        return grid.settings.role
    role = _named_role(grid.name) or file_role
    if role in ROLES:
        is_in_database = ", table " in grid.label and role not in ("questions", "glossary")
        if (is_alone and has_facts) or (
            suits(role, grid) and (has_facts or not is_in_database) and (has_facts or _is_only(role, grid))
        ):
            return role
        if has_facts:
            return SKIP
    if not is_alone and _is_prose(grid):
        return SKIP
    if is_property_table(grid):
        return TABLE
    return FACTS if triples.holds_triples(grid, named_so=role == FACTS) else TABLE


def _is_only(role: str, grid: Grid) -> bool:
    """Without a file of facts, entities.csv with more columns is a table like any other."""
    header = given_header(grid) or max(grid.sample(), key=len)
    parts = ROLES[role].shape.match(header)
    return role != "entities" or len(parts) == len(header)


def _read_grids(by_role: dict[str, list[Grid]], source: Source) -> None:
    tables: list[Table] = []
    for grid in by_role[TABLE]:
        if is_property_table(grid):
            tables += read_property_table(grid, source)
        elif len(table := plain_table(grid, source)):
            tables.append(table)
        else:
            source.note(grid.label, "not read: it has no rows")
    has_edges = bool(by_role[FACTS])
    while by_role[FACTS]:
        triples.read_triples(by_role[FACTS].pop(0), source)
    if has_edges:  # they name the rows by their bare keys
        tables = [replace(table, id_prefix="") if _lists_nodes(table, source) else table for table in tables]
    if tables:
        read_tables(tables, source)
    for role in ROLES:
        for grid in by_role[role]:
            read_grid_as(role, grid, source)
    for grid in by_role[SKIP]:
        source.note(
            grid.label, "not read: " + ("hyperqa.toml says so" if grid.settings.role else "it is not a table of data")
        )


def _lists_nodes(table: Table, source: Source) -> bool:
    facts = source.facts.frame()
    first = next(iter(table.columns.values()))
    mentioned = first.is_in(facts["head"].implode()) | first.is_in(facts["tail"].implode())
    return table.id_prefix is None and 2 * mentioned.sum() > len(first)


def _fill(
    files: dict[Path, str | None], address: str | None, settings: Settings, checks_names: bool, source: Source
) -> None:
    source.settings = settings
    source.encoding = source.encoding or settings.encoding or None
    if rdf := [path for path in files if is_rdf(path)]:
        read_rdf(rdf, source)
    if dumps := [path for path in files if path not in rdf and is_wikidata(path)]:
        read_wikidata(dumps, source)
    has_facts = FACTS in files.values()
    by_role: dict[str, list[Grid]] = defaultdict(list)
    for path, role in files.items():
        if path in rdf or path in dumps:
            continue
        if role in ROLES:
            grids = grids_for(str(role), path, source)
        else:
            grids = read_grids(path, settings, triples.fit if role == FACTS else _fit_of_any, source)
        filled = (
            filled_grids(path, grids, source)
            if role or len(files) == 1
            else [grid for grid in grids if len(grid.lines)]
        )
        for grid in grids:
            if not len(grid.lines):
                source.note(grid.label, "not read: it has no rows")
        for grid in filled:
            is_alone = len(filled) == 1 and (bool(role) or len(files) == 1 or suffix_of(path) != ".txt")
            by_role[_role_of(grid, role, is_alone=is_alone, has_facts=has_facts)].append(grid)
        grids = filled = []  # so that each grid is freed once it is read
    for grid in read_database_url(address, settings, source) if address else []:
        grid.settings = settings.of(grid.name)
        if len(grid.lines):
            by_role[_role_of(grid, None, is_alone=False, has_facts=False)].append(grid)
        else:
            source.note(grid.label, "not read: it has no rows")
    if checks_names and settings.unused:
        raise UserError(
            f"hyperqa.toml has a section [tables.{min(settings.unused)}], but the source has no such table."
        )
    _read_grids(by_role, source)


def _fit_of_any(rows: list[list[str]]) -> int:
    """Three columns say nothing for a table that may have any number."""
    return triples.fit(rows) // 2


def _settings_in(folder: Path) -> tuple[Settings, list[Path]]:
    path = find(folder, FILE_NAME)
    settings = read_settings(path)
    for name, section in settings.tables.items():
        if section.role and section.role not in ALL_ROLES:
            raise UserError(f"{path}, [tables.{name}]: `as` is one of {', '.join(ALL_ROLES)}.")
    return settings, [path] if path else []


def _with_companions(paths: list[Path]) -> list[Path]:
    companions = (path.with_name(path.name + ending) for path in paths for ending in _DATABASE_COMPANIONS)
    return [*paths, *(path for path in companions if path.is_file() and path.stat().st_size)]


def _holds_photos(folder: Path) -> bool:
    return any(Path(name).suffix.lower() in IMAGE_SUFFIXES for _, _, names in os.walk(folder) for name in names)


def _reason_unread(path: Path, *, has_facts: bool, has_photos: bool) -> str | None:
    """Why a file that is not named for a role is left alone, if it is."""
    suffix = suffix_of(path)
    if suffix not in READABLE or _PROSE.match(path.name) or (suffix == ".xml" and not is_rdf(path)):
        return "it is not a table or a graph in a known format"
    if has_facts:
        return f'beside a file of facts, only the named files are read; `as = "table"` in {FILE_NAME} adds it'
    if has_photos and suffix in (".txt", *JSON_SUFFIXES):
        return f'beside photos it is taken for a note; `as = "table"` in {FILE_NAME} adds it'
    return None


def _sorted_files(folder: Path, settings: Settings) -> tuple[dict[Path, str | None], dict[str, str]]:
    """The files to read, each with the role that its name gives it; and the others, each with a reason."""
    entries = [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$"))]
    present = [path for path in entries if path.is_file() and path.name.lower() not in _NOT_DATA]
    has_photos = any(path.suffix.lower() in IMAGE_SUFFIXES for path in present)
    present = [
        path
        for path in present
        if path.suffix.lower() not in IMAGE_SUFFIXES and not path.name.endswith(("-wal", "-shm", ".wal"))
    ]
    chosen = {path: role for path in present if (role := settings.of(path.name, stem_of(path)).role)}
    files: dict[Path, str | None] = {}
    for role in (FACTS, *ROLES):
        named = [path for path in present if path not in chosen and _named_role(path.name) == role]
        files |= dict.fromkeys(_readable(folder, role, named), role)
    files |= {path: None if role == TABLE else role for path, role in chosen.items() if role != SKIP}
    has_facts = any(role == FACTS and path not in chosen for path, role in files.items())
    unread = {path.name: "hyperqa.toml says so" for path, role in chosen.items() if role == SKIP}
    for path in present:
        if path in files or path in chosen:
            continue
        if reason := _reason_unread(path, has_facts=has_facts, has_photos=has_photos):
            unread[path.name] = reason
        else:
            files[path] = None
    for path in entries:
        is_ours = not path.is_dir() or path.name.lower() in ("images", "gallery") or (path / "manifest.json").exists()
        if not is_ours and os.access(path, os.R_OK) and any(suffix_of(inner) in READABLE for inner in path.iterdir()):
            unread[f"{path.name}/"] = "tables are read only from the source's own folder"
    if len(unread) > MOST_UNREAD:
        unread = dict(list(unread.items())[:MOST_UNREAD]) | {f"{len(unread) - MOST_UNREAD:,} more files": "likewise"}
    return files, unread


def recognises(folder: Path) -> bool:
    return bool(table_file(folder, FACTS) or table_file(folder, "scene_objects") or find(folder, "gallery", "images"))


def layout(folder: Path, subset: str | None) -> Layout:
    settings, settings_file = _settings_in(folder)
    files, unread = _sorted_files(folder, settings)
    images = find(folder, "images")
    if not recognises(folder) and not settings.database:
        has_data = any(role is None for role in files.values())
        if any(path.suffix.lower() in IMAGE_SUFFIXES for path in folder.iterdir()) or (
            not has_data and _holds_photos(folder)
        ):
            images = folder  # a plain folder of photos
        elif not has_data and "entities" not in files.values():
            raise UserError(f"{folder} has no facts file, such as facts.csv, no other table or graph, and no photos.")
    fill = partial(_fill, files, settings.database or None, settings, True)
    watched = [*_with_companions(list(files)), *settings_file]
    gallery = find(folder, "gallery")
    return Layout(watched, fill, LABEL, images=images, gallery=gallery, unread=unread, is_live=bool(settings.database))


def file_layout(path: Path) -> Layout:
    if (suffix_of(path) not in READABLE and not is_database(path)) or (suffix_of(path) == ".xml" and not is_rdf(path)):
        raise UserError(f"{path} is in a format that cannot be read. Save it as one of {', '.join(READABLE)}.")
    settings, settings_file = _settings_in(path.parent)
    role = FACTS if _named_role(path.name) == FACTS else None
    # The settings may also speak of the file's neighbours.
    fill = partial(_fill, {path: role}, None, settings, False)
    return Layout([*_with_companions([path]), *settings_file], fill, LABEL)


def database_layout(address: str) -> Layout:
    return Layout([], partial(_fill, {}, address, Settings(), False), LABEL, is_live=True)
