"""Rows of a table as people save it: delimited text, xlsx, JSON or Parquet. Every cell stays text."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from hyperqa.tasks.language.text import as_words, clean
from hyperqa.tasks.readers.files import numbered_lines, read_bytes, read_lines, read_text, suffix_of
from hyperqa.warehouse import UserError

SUFFIXES = (".csv", ".tsv", ".txt", ".psv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
DELIMITERS = ("\t", ",", ";", "|")
HEADER_WITHIN = 30  # rows; what stands above the header is a title

Cell = str | list[str]
Record = tuple[int, list[Any]]
Reject = Callable[[int, str], None]


@dataclass(frozen=True)
class Columns:
    """A table's columns, each with the other names that people give it."""

    names: dict[str, tuple[str, ...]]
    required: tuple[str, ...]
    headerless: bool = False  # whether the required columns may stand alone, in order

    def match(self, header: Iterable[object]) -> dict[str, int]:
        cells = [as_words(str(cell)) for cell in header]
        found = {}
        for column, others in self.names.items():
            if name := next((name for name in (as_words(column), *others) if name in cells), None):
                found[column] = cells.index(name)
        return found if all(column in found for column in self.required) else {}


def cell_text(value: object) -> str:
    """Spell a typed cell as its owner saw it."""
    if isinstance(value, str):
        return clean(value)
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return json.dumps(value) if isinstance(value, bool | dict | list) else str(value)


def _cell(value: object) -> Cell:
    return [cell_text(item) for item in value] if isinstance(value, list) else cell_text(value)


def _split(lines: list[str], delimiter: str) -> Iterator[Record]:
    """Follow quotes where they are well formed, and keep them as text where they are not."""
    index = 0
    while index < len(lines):
        cells, used = lines[index].split(delimiter), 1
        if '"' in lines[index]:
            rest = (lines[later] + "\n" for later in range(index, len(lines)))
            reader = csv.reader(rest, delimiter=delimiter, strict=True, skipinitialspace=True)
            try:
                quoted = next(reader)
                # Two stray quotes would swallow the rows between them, each as wide as the result.
                spanned = lines[index : index + reader.line_num]
                if (
                    len(spanned) == 1
                    or len(cells) == 1
                    or any(line.count(delimiter) != len(cells) - 1 for line in spanned if line)
                ):
                    cells, used = quoted, reader.line_num
            except csv.Error:
                pass
        if "".join(cells).strip():
            yield index + 1, cells
        index += used


def _delimited(path: Path, columns: Columns) -> Iterator[Record]:
    lines = read_lines(path)
    if re.fullmatch(r"sep=.", lines[0]):  # Excel's hint
        lines[0] = ""

    def fit(delimiter: str) -> tuple[int, int]:
        rows = [cells for _, cells in islice(_split(lines, delimiter), 200)]
        named = max((len(columns.match(cells)) for cells in rows[:HEADER_WITHIN]), default=0)
        return named, 0 if named else sum(len(_trimmed(cells)) == len(columns.required) for cells in rows)

    usual = {".csv": ",", ".psv": "|"}.get(suffix_of(path), "\t")
    return _split(lines, max((usual, *DELIMITERS), key=fit))


def _trimmed(cells: list[Any]) -> list[Any]:
    end = len(cells)
    while end and not cell_text(cells[end - 1]):
        end -= 1
    return cells[:end]


def _sheet(path: Path, columns: Columns) -> Iterator[Record]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    except CalamineError as error:
        raise UserError(f"{path} is not a readable workbook: {error}.") from error
    filled = {name: rows for name, rows in sheets.items() if rows}
    fitting = {name: rows for name, rows in filled.items() if any(map(columns.match, rows[:HEADER_WITHIN]))} or filled
    if len(fitting) > 1:
        raise UserError(f"{path}: the table could be on any of the sheets {', '.join(fitting)}. Keep one.")
    rows = next(iter(fitting.values()), [])
    return ((line, list(cells)) for line, cells in enumerate(rows, 1) if _trimmed(list(cells)))


def _parquet(path: Path) -> Iterator[Record]:
    try:
        frame = pl.read_parquet(read_bytes(path))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise UserError(f"{path} is not a readable Parquet file: {error}.") from error
    yield 0, list(frame.columns)
    yield from enumerate(map(list, frame.iter_rows()), 1)


def _json_items(path: Path, reject: Reject) -> Iterator[tuple[int, Any]]:
    with suppress(ValueError, RecursionError):  # either kind of file turns up under either ending
        whole = json.loads(read_text(path), parse_float=str)
        if isinstance(whole, list) and all(isinstance(item, list | dict) for item in whole):
            yield from enumerate(whole, 1)
            return
    for line, text in numbered_lines(path):
        try:
            yield line, json.loads(text, parse_float=str)
        except (ValueError, RecursionError) as error:
            reject(line, f"not valid JSON: {error}")


def _json_rows(path: Path, columns: Columns, reject: Reject) -> Iterator[tuple[int, dict[str, Cell]]]:
    layouts: dict[tuple[str, ...], dict[str, int]] = {}
    for line, item in _json_items(path, reject):
        if columns.headerless and isinstance(item, list) and len(item) == len(columns.required):
            item = dict(zip(columns.required, item, strict=True))
        keys = tuple(item) if isinstance(item, dict) else ()
        if keys not in layouts:
            layouts[keys] = columns.match(keys)
        if found := layouts[keys]:
            yield line, {column: _cell(item[keys[place]]) for column, place in found.items()}
        else:
            reject(line, f"expected an object with {', '.join(columns.required)}")


def _header(path: Path, first: list[Record], columns: Columns) -> tuple[int, list[Any]]:
    """How many rows precede the data, and the column names."""
    matches = [len(columns.match(cells)) for _, cells in first]
    widths = [len(_trimmed(cells)) for _, cells in first]
    if any(matches):
        place = matches.index(max(matches))
        line, header = first[place]
        # In a file without a header, a later fact may read like one.
        if not (columns.headerless and place and all(width == widths[place] for width in widths[:place])):
            spelt = Counter(as_words(str(cell)) for cell in header)
            for position in columns.match(header).values():
                if spelt[as_words(str(header[position]))] > 1:
                    raise UserError(f"{path}, line {line}: two columns are named {header[position]!r}. Rename one.")
            return place + 1, header
    line, cells = first[0]
    known = {name for column, others in columns.names.items() for name in (column, *others)}
    half_named = sum(as_words(str(cell)) in known for cell in cells) >= 2
    if columns.headerless and not half_named and Counter(widths).most_common(1)[0][0] <= len(columns.required):
        return 0, list(columns.required)
    raise UserError(
        f"{path}, line {line}: expected a header with the columns {', '.join(columns.required)}, "
        f"and found {', '.join(map(cell_text, cells))[:200]!r}."
    )


def read_rows(path: Path, columns: Columns, reject: Reject) -> Iterator[tuple[int, dict[str, Cell]]]:
    """Yield each row's line number and its cells by column."""
    suffix = suffix_of(path)
    if suffix in (".json", ".jsonl", ".ndjson"):
        yield from _json_rows(path, columns, reject)
        return
    readers = {".xlsx": partial(_sheet, columns=columns), ".parquet": _parquet}
    records = readers[suffix](path) if suffix in readers else _delimited(path, columns)  # type: ignore[operator]
    first = list(islice(records, HEADER_WITHIN))
    if not first:
        raise UserError(f"{path} is empty.")
    skipped, header = _header(path, first, columns)
    found, width = columns.match(header), len(header)
    for rows in (first[skipped:], records):
        for line, cells in rows:
            if len(cells) > width and len(_trimmed(cells)) > width:
                reject(line, f"{len(cells)} fields where {width} are expected; quote a value that holds the separator")
            elif cells != header or not skipped:  # joined exports repeat their header
                cells = cells + [""] * (width - len(cells))
                yield line, {column: _cell(cells[place]) for column, place in found.items()}
