"""A table as a file stores it (`Grid`), and once its header is known (`Table`)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import polars as pl

from hyperqa.tasks.readers.formats.cells import text_column
from hyperqa.tasks.readers.settings import TableSettings

SAMPLE_ROWS = 200
Cells = list[str]  # one row, with "" for an empty cell
NumberedRow = tuple[int, Sequence[object]]


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    table: str
    targets: tuple[str, ...]  # empty for that table's own key


@dataclass
class Grid:
    """Rows of text, none of them blank. A title or a header may be among them."""

    label: str  # for messages: the file, and its sheet or table
    name: str
    lines: pl.Series
    columns: list[pl.Series]
    header: Cells | None = None  # where the format stores it apart from the rows
    delimited: bool = False  # so a cell past the header's end means a stray separator
    in_database: bool = False
    key: tuple[str, ...] = ()
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    settings: TableSettings = field(default_factory=TableSettings)

    @classmethod
    def of_rows(cls, label: str, name: str, rows: Sequence[NumberedRow], header: Cells | None = None) -> "Grid":
        lines = pl.Series([line for line, _ in rows], dtype=pl.Int64)
        columns = [text_column(values) for values in zip_longest(*(cells for _, cells in rows))]
        columns += [text_column([None] * len(rows))] * (len(header or ()) - len(columns))
        return cls(label, name, lines, columns, header).without_blank_rows()

    def where(self, kept: pl.Series) -> "Grid":
        if kept.all():
            return self
        return replace(self, lines=self.lines.filter(kept), columns=[cells.filter(kept) for cells in self.columns])

    def filled(self, start: int = 0) -> pl.Series:
        """Which rows hold anything from this column on."""
        filled = pl.repeat(False, len(self.lines), eager=True)
        for cells in self.columns[start:]:
            filled |= cells.is_not_null()
        return filled

    def without_blank_rows(self) -> "Grid":
        return self.where(self.filled())

    def sample(self) -> list[Cells]:
        """The first rows, each up to its last filled cell."""
        columns = (cells.head(SAMPLE_ROWS).fill_null("").to_list() for cells in self.columns)
        return [trimmed(list(row)) for row in zip(*columns, strict=True)]


@dataclass
class Table:
    label: str
    name: str
    lines: pl.Series
    # Kept apart, not in a frame: Polars would take a header such as `*` or `^a$` for a pattern.
    columns: dict[str, pl.Series]
    settings: TableSettings = field(default_factory=TableSettings)
    key: tuple[str, ...] = ()
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    in_database: bool = False
    units: dict[str, str] = field(default_factory=dict)  # from a row of them below the header
    id_prefix: str | None = None  # set where edges elsewhere name the rows by their key

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, kept: pl.Series) -> "Table":
        if kept.all():
            return self
        columns = {header: cells.filter(kept) for header, cells in self.columns.items()}
        return replace(self, lines=self.lines.filter(kept), columns=columns)


def trimmed(cells: Cells) -> Cells:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]
