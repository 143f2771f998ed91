"""A table seen as a kind of thing: its class, its key, and what its columns hold."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from hyperqa.tasks.language.text import singular
from hyperqa.tasks.readers.formats.grid import Table
from hyperqa.tasks.readers.journal import Journal
from hyperqa.tasks.readers.lists import list_separator, split_cells
from hyperqa.tasks.readers.wording import plain_words, word_set

ID_WORDS = ("id", "ids", "uid", "uuid", "guid", "key", "pk", "fk", "ref", "code", "no", "nr", "num", "number")
_KEY_HEADERS = (*ID_WORDS, "sku", "isbn")
# Words of a table's name that say nothing about its rows.
_FILLERS = word_set(
    "all clean cleaned copy csv data database dataset db dim download dump export file final full info information "
    "list lookup master my names new nodes output raw records results sheet table tbl untitled vertices facts"
)
_EXTENSIONS = ("detail", "profile", "stat", "statistic", "attribute", "extra", "metadata", "spec")
GENERIC_CLASS = "item"
NUMBER = r"^[-+]?\d+(\.\d+)?$"
MOSTLY_FILLED = 0.9


def stem(header: str) -> str:
    """What a column is about: customer, for `CustomerID`, `id_customer` and `customerid`."""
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
    links: dict[str, Link] = field(default_factory=dict)  # by first column
    extends: Link | None = None  # to the table whose rows these rows say more about
    naming: tuple[str, ...] = ()
    _lookups: dict[tuple[str, ...], pl.DataFrame] = field(default_factory=dict)

    def __getitem__(self, header: str) -> pl.Series:
        return self.table.columns[header]

    def is_unique(self, header: str, share: float = 1.0) -> bool:
        cells = self[header]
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
        rows = cells.replace_strict(lookup["cell"], lookup["target"], default=None, return_dtype=pl.UInt32)
        if not rows.has_nulls():
            return rows
        loose = lookup.drop_nulls("match")
        return rows.fill_null(
            comparable(cells).replace_strict(loose["match"], loose["target"], default=None, return_dtype=pl.UInt32)
        )


def _class_words(table: Table) -> str:
    name = table.name.rsplit(".", 1)[-1] if ", table " in table.label else table.name
    words = [re.sub(r"(?<=[a-z]{3})\d+$|^v?\d+$", "", word) for word in plain_words(name).split()]
    return singular(" ".join(word for word in words if word and word not in _FILLERS))


def _spaced(name: str, others: set[str]) -> str:
    """`countrylanguage`, beside a table of countries."""
    for other in sorted(others, key=lambda other: (-len(other), other)):
        if " " not in name and len(other) > 3 and name.startswith(other) and len(name) > len(other) + 3:
            return f"{other} {name.removeprefix(other)}"
    return name


def _subject_header(table: Table) -> str | None:
    """A first column such as Country or Player Name, which says what each row is."""
    header, cells = next(iter(table.columns.items()))
    words = " ".join(
        word for word in stem(header).split() if word not in ("name", "title", "label", "full", "first", "last")
    )
    return (
        singular(words)
        if words and cells.is_unique().all() and (is_id_like(header) or not cells.str.contains(r"^\d").any())
        else None
    )


def _class_names(tables: list[Table]) -> list[str]:
    own = [_class_words(table) for table in tables]
    subjects = [_subject_header(table) for table in tables]
    shared = Counter(subjects)
    names = []
    for table, name, subject in zip(tables, own, subjects, strict=True):
        later_headers = [plain_words(header) for header in list(table.columns)[1:]]
        # population.csv lists countries, as does every table of a set that all open with the same names.
        is_of_a_measure = (
            name in later_headers
            and table.columns[list(table.columns)[later_headers.index(name) + 1]].str.contains(r"\d").all()
        )
        is_one_of_a_set = shared[subject] > 1 and subject not in own and not is_id_like(next(iter(table.columns)))
        if subject and table.id_prefix is None and (not name or is_of_a_measure or is_one_of_a_set):
            name = subject
        names.append(table.settings.class_name or _spaced(name, set(own)) or GENERIC_CLASS)
    return names


def _joined_shards(tables: list[Table], journal: Journal) -> list[Table]:
    """orders_2023 and orders_2024, with the same columns, are one table."""
    joined: dict[object, Table] = {}
    for number, table in enumerate(tables):
        is_free = table.id_prefix is None and not table.key
        group = (_class_words(table), frozenset(table.columns)) if is_free else number
        if (first := joined.setdefault(group, table)) is table:
            continue
        journal.note(table.label, f"read as more rows of {first.label}")
        columns = {header: pl.concat([cells, table.columns[header]]) for header, cells in first.columns.items()}
        joined[group] = replace(first, columns=columns, lines=pl.concat([first.lines, table.lines]))
    return list(joined.values())


def _with_spaced_ids(table: Table, classes: set[str]) -> Table:
    """Databases that fold case leave `customerid` and `ordernumber`."""
    spelt = {name.replace(" ", "") + word: f"{name} {word}" for name in classes for word in (*ID_WORDS, "name")}
    named = {*table.settings.named_columns(), *table.key, *(name for key in table.foreign_keys for name in key.columns)}
    renamed = {
        header: spelt.get(header.lower(), header) if " " not in plain_words(header) and header not in named else header
        for header in table.columns
    }
    if len(set(renamed.values())) < len(renamed):
        return table
    return replace(table, columns={renamed[header]: cells for header, cells in table.columns.items()})


def _key(kind: Kind, classes: set[str]) -> str | None:
    table = kind.table
    if declared := [header for header in table.settings.key or table.key if header in table.columns]:
        return declared[0] if len(declared) == 1 else None
    ranked = []
    for place, header in enumerate(table.columns):
        about = singular(stem(header))
        is_own = plain_words(header) in _KEY_HEADERS or (is_id_like(header) and about == kind.name)
        opens_table = place == 0 and is_id_like(header) and about not in classes
        if (is_own or opens_table) and kind.is_unique(header, 0.98 if is_own else 1) and table.columns[header].count():
            ranked.append((not plain_words(header).endswith("id"), place, header))
    return min(ranked)[-1] if ranked else None


def extended_class(name: str) -> str:
    """employee, for employee detail."""
    first, _, last = name.rpartition(" ")
    return first if first and last in _EXTENSIONS else name


def kinds_of(tables: list[Table], journal: Journal) -> list[Kind]:
    tables = _joined_shards(tables, journal)
    names = _class_names(tables)
    kinds = [Kind(_with_spaced_ids(table, set(names)), name) for table, name in zip(tables, names, strict=True)]
    for kind in kinds:
        kind.key = _key(kind, set(names))
    return kinds
