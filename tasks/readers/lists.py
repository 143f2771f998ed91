"""Cells that hold several values."""

import ast
import json
import re
from contextlib import suppress

import polars as pl

from hyperqa.tasks.readers.formats.cells import ITEM, cell_text

STORED = "stored"  # in place of a separator: the cells are lists by their own syntax
MAX_ITEM_WORDS = 8
SHORT_SHARE = 0.9  # of items; prose has longer stretches between its commas
RECURRING_SHARE = 0.25
SAMPLED_CELLS = 1000
_BRACKETED = r"""^(\[(["'\d-].*)?\]|\{[^:]*\})$"""
# A comma within a number or brackets, or before a company's or a son's suffix, parts nothing.
_NO_BREAK = (
    r"(\d),(\d{3}\b)",
    r"(?i)(),( ?(?:inc|ltd|llc|plc|co|corp|jr|sr|s\.a|d\.c|the)\b\.?(?:,|$))",
    r"(\([^()]*),([^()]*\))",
)
_MARKUP = r"://|&#?\w+;"
_KEPT_COMMA = "\ufdd2"
_NOT_PLURAL = re.compile(r"(ss|us|is|ics|^.{1,2}|[^s]|coordinates|coords|details|notes|comments|remarks)$")
_WHOLE_WORDS = {
    "address",
    "name",
    "title",
    "description",
    "desc",
    "note",
    "notes",
    "comment",
    "date",
    "location",
    "place",
}


def bracketed_items(cell: str) -> list[str] | None:
    """A list as JSON or pandas writes one into a cell."""
    if cell.startswith("[") and cell.endswith("]"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(items := parse(cell), list):
                    return [cell_text(item).replace(ITEM, " ").strip() for item in items]
    return None


def cell_items(cell: str) -> list[str]:
    """A stored list, a bracketed one, or values joined by `|`. Gaps are kept."""
    if cell.startswith(ITEM):
        return cell.split(ITEM)[1:]
    if (items := bracketed_items(cell)) is not None:
        return items
    return [item.strip() for item in cell.split("|")] if cell else []


def _stored(cell: str) -> str:
    items = bracketed_items(cell)
    if items is None and cell.startswith("{"):  # PostgreSQL's arrays
        items = [item.strip('" ') for item in re.findall(r'"[^"]*"|[^,]+', cell[1:-1])]
    return cell if items is None else "".join(ITEM + item for item in items)


def split_cells(cells: pl.Series, separator: str) -> pl.Series:
    """Each cell as a list of its items."""
    if separator == STORED:
        bracketed = cells.filter(cells.str.contains(_BRACKETED)).unique()
        cells = cells.replace({cell: _stored(cell) for cell in bracketed}) if len(bracketed) else cells
        separator = ITEM
    elif separator == ",":
        for pattern in _NO_BREAK * 2:  # twice, since neighbouring matches overlap
            cells = cells.str.replace_all(pattern, f"${{1}}{_KEPT_COMMA}${{2}}")
        cells = cells.str.replace_all(", and ", ",", literal=True)
    item = pl.element().str.replace_all(_KEPT_COMMA, ",", literal=True).str.strip_chars()
    return cells.str.split(separator).list.eval(item.filter(item != ""))


def _items_recur(lists: pl.Series) -> bool:
    """A list's later items also open other cells, or fill them. The Texas of "Paris, Texas" does not."""
    later = lists.list.slice(1).explode().drop_nulls()
    return later.is_in(lists.list.first().implode()).sum() >= RECURRING_SHARE * len(later)


def _is_prose(cells: pl.Series, separator: str) -> bool:
    is_short = cells.str.split(separator).explode().str.count_matches(" ", literal=True) <= MAX_ITEM_WORDS
    return is_short.sum() < SHORT_SHARE * len(is_short)


def list_separator(cells: pl.Series, relation: str, *, signs_suffice: bool = True) -> str | None:
    """What parts a column's lists, if it holds any. With `signs_suffice`, a pipe or a semicolon is proof enough."""
    cells = cells.drop_nulls()
    if cells.str.starts_with(ITEM).any() or (len(cells) and cells.str.contains(_BRACKETED).all()):
        return STORED
    last_word = relation.rsplit(" ", 1)[-1]
    for separator in "|;,":
        parted = cells.filter(cells.str.contains(separator, literal=True)).unique().sort()
        parted = parted.gather_every(len(parted) // SAMPLED_CELLS + 1)
        if parted.is_empty() or _is_prose(parted, separator):
            continue
        if separator != "|" and parted.str.contains(_MARKUP).any():
            continue
        lists = split_cells(parted, separator)
        items = lists.filter(lists.list.len() > 1).explode()
        if items.is_empty():
            continue
        has_digits = 2 * items.str.contains(r"^\W*\d|\s\d+$").sum() >= len(items)
        if separator == "," and has_digits and last_word != "ids":  # decimals, dates and coordinates
            continue
        is_plural = not _NOT_PLURAL.search(last_word)
        is_whole = last_word in _WHOLE_WORDS
        if signs_suffice and (is_plural or (separator != "," and not is_whole)):
            return separator
        if not is_whole and _items_recur(split_cells(cells.unique(), separator)):
            return separator
    return None


def describe_separator(separator: str) -> str:
    return "lists" if separator == STORED else f"split at {separator!r}"
