"""A table seen as a kind of thing: its class, its key, and what its columns hold."""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from hyperqa.tasks.language.text import singular
from hyperqa.tasks.readers.formats.cells import ITEM
from hyperqa.tasks.readers.formats.grid import Table
from hyperqa.tasks.readers.lists import list_separator, split_cells
from hyperqa.tasks.readers.wording import plain_words

ID_WORDS = ("id", "ids", "uid", "uuid", "guid", "key", "pk", "fk", "ref", "code", "no", "nr", "num", "number")
SPOKEN_KEYS = ("code", "no", "nr", "number", "ref")  # which people use, as they do not a database's own ids
_HANDLES = ("abbreviation", "sku", "email", "username")
GENERIC_CLASS = "item"
NUMBER = r"^[-+]?[0-9]+(\.[0-9]+)?$"
MOSTLY_FILLED = 0.9
MOSTLY_DISTINCT = 0.8
NEARLY_UNIQUE = 0.98  # a column that is named as the key is one, despite a repeated row


def stem(header: str) -> str:
    """What a column is about: customer, for `CustomerID` and `id_customer`."""
    words = plain_words(header).split()
    if len(words) > 1 and words[0] in ("id", "fk"):
        del words[0]
    elif words[-1] in ID_WORDS:
        del words[-1]
    return " ".join(words)


def is_id_like(header: str) -> bool:
    return stem(header) != plain_words(header)


def comparable(cells: pl.Series) -> pl.Series:
    """Keys as they are matched: 007, 7 and 7.0 are one, whatever a spreadsheet did to either side."""
    return cells.str.to_lowercase().str.replace(r"^0*(\d+?)(\.0+)?$", "$1")


@dataclass(eq=False)
class Link:
    columns: tuple[str, ...]
    target: "Kind"
    target_columns: tuple[str, ...]
    basis: str  # how it was found
    relation: str


@dataclass(eq=False)
class Kind:
    table: Table
    name: str  # of the class
    key: str | None = None
    links: dict[str, Link] = field(default_factory=dict)  # by last column
    extends: Link | None = None  # to the table whose rows these rows say more about
    naming: tuple[str, ...] = ()
    _lookups: dict[tuple[str, ...], pl.DataFrame] = field(default_factory=dict)

    def __getitem__(self, header: str) -> pl.Series:
        return self.table.columns[header]

    def is_unique(self, header: str, share: float = 1.0) -> bool:
        cells = self[header]
        if cells.str.starts_with(ITEM).any():  # lists tell no rows apart
            return False
        return cells.count() >= MOSTLY_FILLED * len(cells) and cells.drop_nulls().n_unique() >= share * cells.count()

    @cached_property
    def numeric(self) -> set[str]:
        return {header for header, cells in self.table.columns.items() if cells.str.contains(NUMBER).all()}

    @cached_property
    def separators(self) -> dict[str, str]:
        """The columns that hold lists."""
        settings = self.table.settings
        whole = {self.key, *self.numeric, *self.naming, *settings.lists}
        columns = self.table.columns.items()
        found = {header: list_separator(cells, plain_words(header)) for header, cells in columns if header not in whole}
        return {header: separator for header, separator in (found | settings.lists).items() if separator}

    def cells(self, columns: tuple[str, ...], *, split: bool = True) -> pl.DataFrame:
        """(row, cell) for each filled cell, or for each item where the column holds lists."""
        cells = self[columns[0]]
        for header in columns[1:]:
            cells = cells + " / " + self[header]
        separator = self.separators.get(columns[0]) if split and len(columns) == 1 else None
        frame = pl.DataFrame({"cell": split_cells(cells, separator) if separator else cells}).with_row_index("row")
        return (frame.explode("cell") if separator else frame).drop_nulls()

    def lookup(self, columns: tuple[str, ...]) -> pl.DataFrame:
        """(target, cell, match) for the rows that these columns tell apart."""
        if columns not in self._lookups:
            cells = self.cells(columns, split=False).rename({"row": "target"})
            cells = cells.unique("cell", keep="first" if columns == (self.key,) else "none", maintain_order=True)
            match = pl.when(pl.col("match").is_unique()).then("match")
            self._lookups[columns] = cells.with_columns(match=comparable(cells["cell"])).with_columns(match=match)
        return self._lookups[columns]

    def rows_for(self, cells: pl.Series, columns: tuple[str, ...]) -> pl.Series:
        """The row that each cell names, or null. An exact spelling comes first."""
        lookup = self.lookup(columns)
        if len(cells) < len(lookup):  # scanning a large table is far quicker than indexing it
            is_wanted = pl.col("cell").is_in(cells.implode()) | pl.col("match").is_in(comparable(cells).implode())
            lookup = lookup.filter(is_wanted)
        rows = cells.replace_strict(lookup["cell"], lookup["target"], default=None, return_dtype=pl.UInt32)
        if not rows.has_nulls():
            return rows
        loose = lookup.drop_nulls("match")
        alike = comparable(cells).replace_strict(loose["match"], loose["target"], default=None, return_dtype=pl.UInt32)
        return rows.fill_null(alike)

    def name_by(self, naming: tuple[str, ...]) -> None:
        if naming != self.naming:
            self.naming = naming
            vars(self).pop("separators", None)  # a name is never a list

    def identifying_columns(self) -> list[str]:
        """Those by which other rows may point at these: the key, the name, and any code."""
        headers = list(self.table.columns)
        codes = [header for header in headers if is_id_like(header) and singular(stem(header)) in ("", self.name)]
        handles = [header for header in headers if plain_words(header) in (self.name, *_HANDLES)]
        name = self.naming if len(self.naming) == 1 else ()
        others = [header for header in (*name, *codes, *handles) if self.is_unique(header, MOSTLY_DISTINCT)]
        return list(dict.fromkeys([*filter(None, [self.key]), *others]))
