"""What a table's rows are: their class, and the column that is their key."""

import re
from collections import Counter
from dataclasses import replace

import polars as pl

from hyperqa.tasks.language.text import singular
from hyperqa.tasks.readers.formats.grid import Table
from hyperqa.tasks.readers.journal import Journal
from hyperqa.tasks.readers.relational.kinds import GENERIC_CLASS, ID_WORDS, NEARLY_UNIQUE, Kind, is_id_like, stem
from hyperqa.tasks.readers.wording import QUANTITY_WORDS, plain_words, word_set

_KEY_HEADERS = (*ID_WORDS, "sku", "isbn")
# Words of a table's name that say nothing about its rows.
_FILLERS = word_set(
    "all clean cleaned copy csv data database dataset db dim download dump export file final full info information "
    "list lookup master my names new nodes output part raw results sheet table tbl untitled vertices facts basics"
)
_NAMING_WORDS = word_set("name title label full first last")
_CODE = r"^([A-Z0-9][A-Z0-9_-]{0,11}|[a-z]{1,4}[_-]?[0-9]+)$"
_VERSION = re.compile(r"(?<=[a-z]{3})\d+$|^[vq]?\d+$")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
MIN_WORD_LETTERS = 4
MIN_TABLES_WITH_PREFIX = 3


def _class_words(table: Table) -> str:
    name = table.name.rsplit(".", 1)[-1] if table.in_database else table.name  # without its schema
    words = (_VERSION.sub("", word) for word in plain_words(name).split())
    return singular(" ".join(word for word in words if word and word not in _FILLERS))


def _without_shared_prefix(names: list[str]) -> list[str]:
    """shop_customer, shop_order and shop_product belong to one application."""
    pieces = [name.partition(" ") for name in names]
    is_shared = len({first for first, _, _ in pieces}) == 1 and all(rest for _, _, rest in pieces)
    return [rest for _, _, rest in pieces] if is_shared and len(names) >= MIN_TABLES_WITH_PREFIX else names


def _spaced(name: str, others: list[str]) -> str:
    """`countrylanguage`, beside a table of countries."""
    for other in sorted(others, key=len, reverse=True):
        rest = name.removeprefix(other)
        if " " not in name and rest != name and min(len(other), len(rest)) >= MIN_WORD_LETTERS:
            return f"{other} {rest}"
    return name


def _holds_codes(header: str, cells: pl.Series) -> bool:
    return (
        not plain_words(header).endswith(("name", "title"))
        and cells.str.contains(_CODE).all()
        and cells.str.contains("[A-Za-z]").any()
    )


def _subject(table: Table) -> str:
    """What a first column such as Country or Player Name says that each row is."""
    header, cells = next(iter(table.columns.items()))
    holds_names = not cells.str.contains(r"^\d").any() and not _holds_codes(header, cells)
    if not cells.is_unique().all() or not (holds_names or is_id_like(header)):
        return ""
    return singular(" ".join(word for word in stem(header).split() if word not in _NAMING_WORDS))


def is_named_for_a_measure(table: Table) -> bool:
    """population.csv lists countries."""
    name = _class_words(table)
    later_columns = list(table.columns.items())[1:]
    return any(
        name in plain_words(header).split() and cells.str.contains(r"^\W*\d").all() and not is_id_like(header)
        for header, cells in later_columns
    )


def _class_names(tables: list[Table]) -> list[str]:
    own_names = _without_shared_prefix([_class_words(table) for table in tables])
    subjects = [_subject(table) for table in tables]
    counts = Counter(subjects)
    names = []
    for table, name, subject in zip(tables, own_names, subjects, strict=True):
        opens_with_names = not is_id_like(next(iter(table.columns)))
        is_one_of_a_set = opens_with_names and counts[subject] > 1 and subject not in own_names
        is_about_subject = not name or is_one_of_a_set or (opens_with_names and is_named_for_a_measure(table))
        if subject and is_about_subject and table.id_prefix is None:
            name = subject
        names.append(table.settings.class_name or _spaced(name, own_names) or GENERIC_CLASS)
    return names


def _stacked(parts: list[Table]) -> Table:
    first = parts[0]
    columns = {header: pl.concat(part.columns[header] for part in parts) for header in first.columns}
    years = [_YEAR.search(part.name) for part in parts]
    has_own_dates = any(re.search("year|date", header, re.I) for header in columns)
    if all(years) and not has_own_dates:  # only the parts' names tell their rows apart
        repeated = (pl.repeat(year and year[0], len(part), eager=True) for year, part in zip(years, parts, strict=True))
        columns["year"] = pl.concat(repeated)
    return replace(first, columns=columns, lines=pl.concat(part.lines for part in parts))


def joined_parts(tables: list[Table], journal: Journal) -> list[Table]:
    """orders_2023 and orders_2024, with the same columns, are one table."""
    groups: dict[object, list[Table]] = {}
    for number, table in enumerate(tables):
        is_declared = table.id_prefix is not None or table.key
        groups.setdefault(number if is_declared else (_class_words(table), frozenset(table.columns)), []).append(table)
    for first, *others in groups.values():
        for table in others:
            journal.note(table.label, f"read as more rows of {first.label}")
            journal.accepted[table.label] += len(table)
    return [_stacked(parts) if len(parts) > 1 else parts[0] for parts in groups.values()]


def _with_spaced_headers(table: Table, classes: set[str]) -> Table:
    """Databases that fold case leave `customerid` and `ordernumber`."""
    spaced = {name.replace(" ", "") + word: f"{name} {word}" for name in classes for word in (*ID_WORDS, "name")}
    fixed = table.settings.named_columns()
    run_together = [header for header in table.columns if " " not in plain_words(header) and header not in fixed]
    renamed = {header: spaced[header.lower()] for header in run_together if header.lower() in spaced}
    columns = {renamed.get(header, header): cells for header, cells in table.columns.items()}
    if len(columns) < len(table.columns):
        return table
    return replace(table, columns=columns, key=tuple(renamed.get(header, header) for header in table.key))


def _key(kind: Kind, classes: set[str], repeated: set[str]) -> str | None:
    """`repeated` holds the headers under which some table repeats its values, as it does when pointing at another."""
    table = kind.table
    if declared := table.settings.key or table.key:
        return declared[0] if len(declared) == 1 and declared[0] in table.columns else None
    candidates = []
    for place, header in enumerate(table.columns):
        about = singular(stem(header))
        is_own = plain_words(header) in _KEY_HEADERS or (is_id_like(header) and about == kind.name)
        is_pointed_at = header in repeated and header in kind.numeric and QUANTITY_WORDS.isdisjoint(about.split())
        is_key_like = place == 0 and (is_id_like(header) or is_pointed_at or _holds_codes(header, kind[header]))
        opens_table = is_key_like and about not in classes - {kind.name}
        if (is_own or opens_table) and kind.is_unique(header, NEARLY_UNIQUE if is_own else 1):
            candidates.append(header)
    return min(candidates, key=lambda header: not plain_words(header).endswith("id"), default=None)


def kinds_of(tables: list[Table]) -> list[Kind]:
    names = _class_names(tables)
    classes = set(names)
    kinds = [Kind(_with_spaced_headers(table, classes), name) for table, name in zip(tables, names, strict=True)]
    openers = {next(iter(kind.table.columns)) for kind in kinds}
    repeated = {
        header for kind in kinds for header in openers & kind.table.columns.keys() if not kind.is_unique(header)
    }
    for kind in kinds:
        kind.key = _key(kind, classes, repeated)
    return kinds
