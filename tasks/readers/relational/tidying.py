"""Clearing a table of what is not data: nulls by any spelling, pictures, secrets, totals and footnotes."""

import re
from dataclasses import replace

import polars as pl

from hyperqa.tasks.readers.formats.cells import BINARY
from hyperqa.tasks.readers.formats.grid import Table
from hyperqa.tasks.readers.journal import Journal, counted, listed
from hyperqa.tasks.readers.wording import is_written_unit, plain_words

_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
_NULLS = ("NULL", "null", "(null)", "\\N", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "-", "--", "–", "—", *_ERRORS)
_NULLS_AMONG_NUMBERS = ("na", "n.a.", "none", "nil", "null", "unknown", "missing", "?", ".", "..", "...", "tbd")
_NUMERIC = r"^[-+−($€£¥ ]*\.?\d[^a-zA-Z]*[a-zA-Z%]{0,6}$"
_PICTURE = rf"^({BINARY}$|(0x|\\x)[0-9A-Fa-f]{{80}}|data:\w+/|[A-Za-z0-9+/]{{200}})"
_SECRET = re.compile(r"\b(password|passwd|pwd|secret|api key|(access|refresh|auth|session|reset) token)\b")
_MIDNIGHT = r"^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4})[ T](0?0:00(:00(\.0+)?)?|12:00(:00)? AM)(Z|\+00(:00)?)?$"
_FLAG_PAIRS = (("true", "false"), ("t", "f"), ("yes", "no"), ("y", "n"))
_FLAG_NAME = re.compile(r"^(is|has|was|can|allows?|in) |(ed|active|able|flag|official)$")
_TOTAL = re.compile(r"(grand |sub ?)?(totals?|sum|average|mean)\b:?( \(.*\)| of .*| all.*)?", re.I)
_FOOTNOTE = re.compile(
    r"(sources?|notes?|generated|exported|printed|created|last updated|copyright|end of)\b"
    r"|[*#©]|\(?\d+ (rows?|records?)",
    re.I,
)
_DATE_NAME = re.compile(r"(?<!to )\b(date|born|birthday|birthdate|dob|hired|died|deadline)$|^date of ")
_DAY_NUMBER = r"^[1-5][0-9]{4}$"  # 1927 to 2064
_DAYS_BEFORE_1970 = 25_569  # as spreadsheets count
MAX_FLAG_SPELLINGS = 5
LAST_ROWS = 10
MIN_NAS_AS_NULL = 2  # a single NA among text may be Namibia


def _without_nulls(cells: pl.Series) -> pl.Series:
    present = cells.filter(~cells.is_in(_NULLS))
    vague = present.str.to_lowercase().is_in(_NULLS_AMONG_NUMBERS)
    nulls = list(_NULLS)
    if vague.any():
        others = present.filter(~vague)
        are_codes = others.str.contains("^[A-Z]{2,4}$").all() and len(others)
        if others.str.contains(_NUMERIC).all():
            nulls += present.filter(vague).unique().to_list()
        elif not are_codes and ((present == "NA").sum() >= MIN_NAS_AS_NULL or others.str.contains("[a-z]").all()):
            nulls.append("NA")
    return cells.set(cells.is_in(nulls).fill_null(False), None)


def _as_flags(cells: pl.Series, header: str) -> pl.Series:
    if cells.n_unique() > MAX_FLAG_SPELLINGS:
        return cells
    lower = cells.str.to_lowercase()
    spellings = set(lower.drop_nulls())
    is_named_so = bool(_FLAG_NAME.search(plain_words(header)))
    for yes, no in (*_FLAG_PAIRS, *[("1", "0")] * is_named_so):
        # A lone F or N may be a sex or a direction.
        if spellings == {yes, no} or (spellings <= {yes, no} and (len(yes) > 1 or is_named_so)):
            return lower.replace({yes: "yes", no: "no"})
    return cells


def _tidy_column(cells: pl.Series, header: str) -> pl.Series:
    cells = _without_nulls(cells)
    if cells.str.contains(r"^-?\d+\.0$").all():  # whole numbers that passed through floats
        cells = cells.str.strip_suffix(".0")
    elif cells.str.contains(_MIDNIGHT).all():
        cells = cells.str.replace(_MIDNIGHT, "$1")
    return _as_flags(cells, header)


def _holds_day_numbers(cells: pl.Series, header: str) -> bool:
    """What a date becomes when its cell loses its format."""
    return bool(_DATE_NAME.search(plain_words(header)) and cells.count() and cells.str.contains(_DAY_NUMBER).all())


def _row(table: Table, place: int) -> list[str]:
    return [cells[place] or "" for cells in table.columns.values()]


def _follows_the_only_gap(table: Table, place: int) -> bool:
    lines = table.lines
    return place > 1 and lines[place] > lines[place - 1] + 1 and lines[place - 1] - lines[0] == place - 1


def _footer_start(table: Table) -> int:
    """The first of the last rows that are totals or remarks."""
    start = len(table)
    for place in range(len(table) - 1, max(len(table) - LAST_ROWS, 0), -1) if len(table.columns) > 1 else ():
        row = _row(table, place)
        first, *rest = [cell for cell in row if cell] or [""]
        is_alone = bool(row[0]) and not rest
        is_total = _TOTAL.fullmatch(first) and all(re.match(_NUMERIC, cell) for cell in rest)
        is_remark = is_alone and (_FOOTNOTE.match(first) or (" " in first and _follows_the_only_gap(table, place)))
        if is_total or is_remark:
            start = place
        elif not is_alone:
            break
    return start


def _units_in_first_row(table: Table) -> dict[str, str]:
    """A row with nothing but units, each above a column of numbers."""
    filled = {header: cell for header, cell in zip(table.columns, _row(table, 0), strict=True) if cell}
    units = {header: cell.strip("()[]") for header, cell in filled.items() if cell not in _NULLS}
    if (
        len(table) < 2
        or not any(map(is_written_unit, units.values()))
        or any(re.search(r"^\W*\d", unit) for unit in units.values())
    ):
        return {}
    are_above_numbers = all(table.columns[header][1:].head(LAST_ROWS).str.contains(r"\d").all() for header in units)
    return units if are_above_numbers else {}


def with_data_rows(table: Table, journal: Journal) -> Table:
    units = _units_in_first_row(table)
    end = _footer_start(table)
    if end < len(table):
        footer = counted(len(table) - end, "row")
        journal.note(table.label, f"not read: {footer} of totals or remarks, from line {table.lines[end]}")
    places = pl.int_range(len(table), eager=True)
    table = table.where((places >= int(bool(units))) & (places < end))
    return replace(table, units={header: unit for header, unit in units.items() if is_written_unit(unit)})


def _reason_to_skip(header: str, cells: pl.Series, table: Table) -> str | None:
    if header in table.settings.skip:
        return "as hyperqa.toml says"
    if header in table.settings.named_columns():
        return None
    if _SECRET.search(plain_words(header)):
        return "which hold secrets"
    if re.fullmatch(r"Unnamed: \d+", header) and cells.str.contains(r"^\d+$").all():
        return "which number the rows"
    return "which hold pictures or other bytes" if 2 * cells.str.contains(_PICTURE).sum() > cells.count() else None


def with_data_columns(table: Table, journal: Journal) -> Table:
    columns = {}
    skipped: dict[str, list[str]] = {}
    for header, cells in table.columns.items():
        if reason := _reason_to_skip(header, cells, table):
            skipped.setdefault(reason, []).append(header)
            continue
        cells = _tidy_column(cells.replace(BINARY, None), header)
        if _holds_day_numbers(cells, header):
            journal.note(table.label, f"{header}: a spreadsheet's day numbers, read as dates")
            cells = (cells.cast(pl.Int32) - _DAYS_BEFORE_1970).cast(pl.Date).cast(pl.String)
        if cells.count() or header in table.settings.named_columns():
            columns[header] = cells
        elif table.id_prefix is None:  # nodes of several labels share one header
            skipped.setdefault("which are empty", []).append(header)
    for reason, headers in skipped.items():
        journal.note(table.label, f"not read: the columns {listed(headers)}, {reason}")
    return replace(table, columns=columns)
