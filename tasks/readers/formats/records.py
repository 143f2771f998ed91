"""Files of typed records: JSON, JSON Lines and Parquet."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from hyperqa.tasks.language.text import clean
from hyperqa.tasks.readers.files import UNDECODED, UNDECODED_REASON, lines_of, read_bytes, read_text, stem_of
from hyperqa.tasks.readers.formats.cells import clean_column, text_column
from hyperqa.tasks.readers.formats.grid import ForeignKey, Grid
from hyperqa.tasks.readers.journal import Journal, listed
from hyperqa.tasks.readers.settings import TableSettings
from hyperqa.warehouse import UserError

MAX_NESTING = 4
MAX_KEYS = 2000
INNER_KEY = "row id"  # given to the objects of a list within a record
_NAME_KEYS = {"id", "name", "title", "label"}
_SPREAD_OVER_LINES = re.compile(r"^[\[{] *$", re.M)
Numbered = list[tuple[int, Any]]


def _flat(record: dict[str, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and depth < MAX_NESTING:
            yield from _flat(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, value


def _is_table(values: list[Any]) -> bool:
    """Whether a column holds lists of objects that have more to them than a name."""
    items = [item for value in values if isinstance(value, list) for item in value]
    return (
        bool(items)
        and all(isinstance(item, dict) for item in items)
        and any(item.keys() - _NAME_KEYS for item in items)
    )


def _inner_rows(records: Numbered, key: str) -> Numbered:
    """Move the objects under a key out into rows, leaving their numbers. One with a name or an id counts once."""
    rows: dict[object, tuple[int, Any]] = {}
    for line, record in records:
        numbers = []
        for item in record[key] if isinstance(record.get(key), list) else []:
            identity = json.dumps(item, sort_keys=True) if item.keys() & _NAME_KEYS else len(rows)
            _, row = rows.setdefault(identity, (line, {INNER_KEY: len(rows) + 1} | item))
            numbers.append(row[INNER_KEY])
        record[key] = numbers
    return list(rows.values())


def _grids_of_records(label: str, name: str, items: Numbered, depth: int) -> list[Grid]:
    """The records' own table, then those of the lists of objects within them, down to `depth` levels."""
    records = [(line, dict(_flat(item))) for line, item in items]
    keys = list(dict.fromkeys(key for _, record in records for key in record))
    if len(keys) > MAX_KEYS:
        raise UserError(f"{label} is not a table: its objects have more than {MAX_KEYS:,} different keys.")
    inner = []
    foreign_keys = []
    for key in keys if depth else []:
        if _is_table([record.get(key) for _, record in records]):
            grids = _grids_of_records(f"{label}, list {clean(key)}", clean(key), _inner_rows(records, key), depth - 1)
            grids[0].key = (INNER_KEY,)
            foreign_keys.append(ForeignKey((clean(key),), grids[0].label, (INNER_KEY,)))
            inner += grids
    rows = [(line, [record.get(key) for key in keys]) for line, record in records]
    grid = Grid.of_rows(label, name, rows, [clean(key) for key in keys])
    grid.foreign_keys = foreign_keys
    return [grid, *inner]


def _grids_of_items(label: str, name: str, items: Numbered, journal: Journal, depth: int) -> list[Grid]:
    """Objects make a table with their keys for a header. Lists are rows, as in a CSV file."""
    kind = dict if 2 * sum(isinstance(item, dict) for _, item in items) >= len(items) else list
    strays = (line for line, item in items if not isinstance(item, kind))
    journal.reject_lines(label, strays, f"expected {'an object' if kind is dict else 'a list'}")
    items = [(line, item) for line, item in items if isinstance(item, kind)]
    return [Grid.of_rows(label, name, items)] if kind is list else _grids_of_records(label, name, items, depth)


def _is_rows(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, list | dict) for item in value)


def _tables_in(path: Path, whole: Any, journal: Journal) -> dict[str, Numbered]:
    """The tables of one JSON value: a list of rows, an object of such lists, or an object of rows by their key."""
    if _is_rows(whole):
        return {stem_of(path): list(enumerate(whole, 1))}
    if not isinstance(whole, dict) or not whole:
        return {}
    if tables := {clean(name): list(enumerate(rows, 1)) for name, rows in whole.items() if _is_rows(rows)}:
        if others := [clean(name) for name, value in whole.items() if not _is_rows(value)]:
            journal.note(path.name, f"not read: {listed(others)}, outside the lists of records")
        return tables
    if all(isinstance(record, dict) for record in whole.values()):
        return {stem_of(path): list(enumerate(({"key": key} | record for key, record in whole.items()), 1))}
    return {stem_of(path): [(1, whole)]}


def _json_lines(path: Path, text: str, journal: Journal) -> Iterator[tuple[int, Any]]:
    for line, content in lines_of(path.name, text, journal):
        try:
            yield line, json.loads(content, parse_float=str)
        except (ValueError, RecursionError) as error:
            journal.reject(path.name, line, f"not valid JSON: {error}")


def read_json_records(path: Path, settings: TableSettings, journal: Journal, *, nested: bool) -> list[Grid]:
    text = read_text(path, journal, settings.encoding)
    tables: dict[str, Numbered] = {}
    try:  # either kind of file turns up under either ending
        whole = json.loads(text, parse_float=str)
        tables = _tables_in(path, whole, journal)
    except (ValueError, RecursionError) as error:
        if _SPREAD_OVER_LINES.search(text):
            raise UserError(f"{path} is not valid JSON: {error}.") from error
    if tables and UNDECODED in text:
        line = text.count("\n", 0, text.index(UNDECODED)) + 1
        raise UserError(f"{path}, line {line}: {UNDECODED_REASON}.")
    tables = tables or {stem_of(path): list(_json_lines(path, text, journal))}
    grids = []
    for name, items in tables.items():
        label = path.name if len(tables) == 1 else f"{path.name}, list {name}"
        try:
            grids += _grids_of_items(label, name, items, journal, MAX_NESTING if nested else 0)
        except RecursionError as error:
            raise UserError(f"{path} is nested too deeply to be a table.") from error
    return grids


def _as_text(values: pl.Series) -> pl.Series:
    values = values.rename("")
    if values.dtype in (pl.String, pl.Categorical, pl.Boolean, pl.Date) or values.dtype.is_integer():
        return clean_column(values.cast(pl.String))
    if values.dtype == pl.Float32:  # widened directly, 0.1 would gain digits
        values = values.cast(pl.String).cast(pl.Float64)
    return text_column(values.to_list())


def grid_of_frame(label: str, name: str, frame: pl.DataFrame) -> Grid:
    lines = pl.int_range(1, len(frame) + 1, eager=True)
    columns = [_as_text(values) for values in frame]
    return Grid(label, name, lines, columns, [clean(header) for header in frame.columns]).without_blank_rows()


def read_parquet(path: Path) -> Grid:
    try:
        return grid_of_frame(path.name, stem_of(path), pl.read_parquet(read_bytes(path)))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise UserError(f"{path} is not a readable Parquet file: {error}.") from error
