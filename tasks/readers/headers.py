"""Finding a grid's header, and the part that each of its columns plays."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from statistics import median_high

import polars as pl

from hyperqa.tasks.readers.formats.grid import Cells, Grid, Table
from hyperqa.tasks.readers.journal import Journal, counted, listed
from hyperqa.tasks.readers.settings import quoted, undecided
from hyperqa.tasks.readers.wording import plain_words
from hyperqa.warehouse import UserError

HEADER_WITHIN = 30  # rows; what stands above the header is a title
FILLED_SHARE = 0.7  # of a header's cells
_NUMBER = re.compile(r"[-+$€£]?\d[\d.,]*%?")
_PART_OF_A_GROUP = re.compile(r"[\d\W]+|q\d|min|max|avg|mean|total|male|female|from|to|start|end|first|last", re.I)
_YEAR = re.compile(r"(1[5-9]|2[01])\d\d")

Parts = dict[str, str]  # the column that plays each part


@dataclass(frozen=True)
class Shape:
    """What one of the named files holds: its parts, each with the other headers that people give it, best first."""

    headers: dict[str, tuple[str, ...]]
    required: tuple[str, ...]

    def match(self, header: Iterable[str]) -> Parts:
        spelt = {plain_words(cell): cell for cell in header if cell}
        parts: Parts = {}
        for part, others in self.headers.items():
            if name := next((name for name in (plain_words(part), *others) if name in spelt), None):
                parts[part] = spelt.pop(name)
        return parts if all(part in parts for part in self.required) else {}

    def fit(self, rows: list[Cells]) -> int:
        return max((len(self.match(cells)) for cells in rows[:HEADER_WITHIN]), default=0)


def matching_row(rows: list[Cells], match: Callable[[Cells], Parts]) -> int | None:
    sizes = [len(match(cells)) for cells in rows[:HEADER_WITHIN]]
    return sizes.index(max(sizes)) if any(sizes) else None


def given_header(grid: Grid) -> Cells | None:
    return grid.settings.header or grid.header


def first_full_row(rows: list[Cells]) -> int:
    """The first row as wide as the data. Titles and remarks above it are narrower."""
    margin = min(next(place for place, cell in enumerate(cells) if cell) for cells in rows)
    width = median_high(len(cells) for cells in rows[len(rows) // 2 :]) - margin
    width = max(width, min(2, max(map(len, rows)) - margin))
    for place, cells in enumerate(rows[:HEADER_WITHIN]):
        cells = cells[margin:]
        filled = sum(map(bool, cells)) + (cells[:1] == [""])  # an index column has no name
        if len(cells) >= width and filled >= FILLED_SHARE * width and not cells[0].startswith("# "):
            return place
    return 0


def looks_like_data(header: Cells, below: list[Cells]) -> bool:
    """A header's cells are not numbers, years aside, and do not turn up again in their own columns."""
    others = [cells for cells in below if cells != header]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) and not _YEAR.fullmatch(cell) for cell in header)
    repeated = sum(
        bool(cell) and any(cells[place : place + 1] == [cell] for cells in others) for place, cell in enumerate(header)
    )
    numbered = [cell for cell in header if cell.isdecimal()]
    in_sequence = len(numbered) > 2 and [*map(int, numbered)] == sorted({*map(int, numbered)})
    return 4 * (repeated + (0 if in_sequence else numbers)) >= len(header) or bool(numbers and repeated)


def _grouped_header(groups: Cells, names: Cells) -> Cells:
    """Merged cells head groups of columns. A group's name is kept where the column's own says too little."""
    header = []
    for group, name in zip_longest(groups, names, fillvalue=""):
        says_little = names.count(name) > 1 or _PART_OF_A_GROUP.fullmatch(name)
        header.append(f"{group} {name}".strip() if says_little and group != name else name or group)
    return header


def plain_table(grid: Grid, journal: Journal) -> Table:
    """A table whose columns could be anything."""
    if header := given_header(grid):
        return table_under(grid, header, 0, journal)
    rows = grid.sample()
    place = first_full_row(rows)
    header = rows[place]
    below = rows[place + 1 :]
    spans = [at for at in range(1, len(header)) if header[at] and header[at] == header[at - 1]]
    if spans and below and not grid.delimited and len(below[0]) >= len(header) and all(below[0][at] for at in spans):
        header = _grouped_header(header, below[0])
        place += 1
    elif looks_like_data(header, below):
        names = [f"column {number + 1}" for number in range(len(header))]
        problem = (
            f"{grid.label}, line {grid.lines[place]}: the first row looks like data, so the columns have no names."
        )
        raise undecided(problem, grid.name, f"header = {quoted(names)}")
    return table_under(grid, header, place + 1, journal)


def table_under(grid: Grid, header: Cells, skipped: int, journal: Journal) -> Table:
    """The rows after the first `skipped`, under this header."""
    if skipped > 1:
        journal.note(
            grid.label, f"header: line {grid.lines[skipped - 1]}; not read: {counted(skipped - 1, 'row')} above"
        )
    grid = replace(grid, lines=grid.lines[skipped:], columns=[cells[skipped:] for cells in grid.columns])
    width = len(header)
    if grid.delimited and len(grid.columns) > width:
        too_wide = grid.filled(width)
        for place in too_wide.arg_true():
            count = max(number for number, cells in enumerate(grid.columns, 1) if cells[place])
            reason = f"{count} fields where {width} are expected; quote a value that holds the separator"
            journal.reject(grid.label, grid.lines[place], reason)
        grid = grid.where(~too_wide)
    if skipped or header == grid.settings.header:  # joined exports repeat their header
        differs = pl.repeat(False, len(grid.lines), eager=True)
        for name, cells in zip(header, grid.columns, strict=False):
            differs |= cells.ne_missing(name or None)
        grid = grid.where(differs)

    columns: dict[str, pl.Series] = {}
    empty = pl.repeat(None, len(grid.lines), dtype=pl.String, eager=True)
    for place in range(max(width, len(grid.columns))):
        name = header[place] if place < width else ""
        cells = grid.columns[place].rename("") if place < len(grid.columns) else empty
        if name in columns and not cells.equals(columns[name]):
            raise UserError(f"{grid.label}: two columns are named {name!r}. Rename one.")
        if name:
            columns[name] = cells
        elif cells.count() and place == 0 and not cells.str.contains(r"^\d+$").all():
            columns["name" if "name" not in map(plain_words, header) else "row name"] = cells
        elif cells.count():
            journal.note(grid.label, f"not read: column {place + 1}, which has no header")
    if missing := [name for name in grid.settings.named_columns() if name not in columns]:
        raise UserError(f"hyperqa.toml names {missing[0]!r}, but the columns of {grid.label} are {', '.join(columns)}.")
    return Table(
        grid.label, grid.name, grid.lines, columns, grid.settings, grid.key, grid.foreign_keys, grid.in_database
    )


def shaped_table(grid: Grid, match: Callable[[Cells], Parts], journal: Journal) -> tuple[Table, Parts] | None:
    """The table under the row that names the parts, if a row does."""
    chosen = grid.settings.columns

    def match_with_settings(header: Cells) -> Parts:
        if not set(chosen.values()) <= set(header):
            return {}
        part_of = {column: part for part, column in chosen.items()}
        renamed = [part_of.get(cell, cell) for cell in header if cell in part_of or plain_words(cell) not in chosen]
        return {part: chosen.get(part, column) for part, column in match(renamed).items()}

    header = given_header(grid)
    rows = [header] if header else grid.sample()
    if (place := matching_row(rows, match_with_settings)) is None:
        return None
    parts = match_with_settings(rows[place])
    spelt = Counter(map(plain_words, rows[place]))
    if twice := [column for part, column in parts.items() if spelt[plain_words(column)] > 1 and part not in chosen]:
        raise UserError(f"{grid.label}: two columns are named {twice[0]!r}. Rename one.")
    return table_under(grid, rows[place], 0 if header else place + 1, journal), parts


def missing_header(grid: Grid, required: tuple[str, ...]) -> UserError:
    header = given_header(grid) or grid.sample()[0]
    problem = (
        f"{grid.label}, line {grid.lines[0]}: expected a header with the columns {', '.join(required)}, "
        f"and found {', '.join(header)[:200]!r}."
    )
    parts = ", ".join(f'{part} = "COLUMN"' for part in required)
    return undecided(problem, grid.name, f"columns = {{ {parts} }}")


def describe_parts(parts: Parts) -> str:
    return ", ".join(
        part if plain_words(part) == plain_words(name) else f"{part} = {name}" for part, name in parts.items()
    )


def shaped_rows(table: Table, parts: Parts, role: str, journal: Journal) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line and its cells by part."""
    journal.note(table.label, f"read as {role}: {describe_parts(parts)}")
    if unread := [name for name, cells in table.columns.items() if name not in parts.values() and cells.count()]:
        journal.note(table.label, f"not read: the columns {listed(unread)}")
    frame = pl.DataFrame({part: table.columns[name].fill_null("") for part, name in parts.items()})
    return zip(table.lines, frame.iter_rows(named=True), strict=True)
