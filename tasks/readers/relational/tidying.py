"""Clearing a table of what is not data: nulls by any spelling, pictures, secrets, totals and footnotes."""

import re
from dataclasses import replace

import polars as pl

from hyperqa.tasks.readers.formats.cells import BINARY
from hyperqa.tasks.readers.formats.grid import Table
from hyperqa.tasks.readers.journal import Journal, counted, listed
from hyperqa.tasks.readers.wording import plain_words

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
            nulls += present.filter(vague).unique()
        elif not are_codes and ((present == "NA").sum() >= MIN_NAS_AS_NULL or others.str.contains("[a-z]").all()):
            nulls.append("NA")
    return cells.set(cells.is_in(nulls).fill_null(False), None)


def _as_flags(cells: pl.Series, header: str) -> pl.Series:
    if cells.n_unique() > 5:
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


def _footer_rows(table: Table) -> int:
    """How many of the last rows are totals or remarks."""
    count = 0
    for back in range(1, min(LAST_ROWS, len(table) - 1) + 1):
        row = [cells[-back] for cells in table.columns.values()]
        filled = [cell for cell in row if cell]
        is_alone = len(filled) == 1 and len(row) > 1 and bool(row[0])
        is_set_apart = (
            table.lines[-back] > table.lines[-back - 1] + 1
            and table.lines[-back - 1] - table.lines[0] == len(table) - back - 1
        )
        only_numbers_follow = all(re.match(_NUMERIC, cell) for cell in filled[1:])
        is_total = bool(filled and _TOTAL.fullmatch(filled[0])) and only_numbers_follow and len(row) > 1
        is_remark = is_alone and (_FOOTNOTE.match(filled[0]) or (is_set_apart and " " in filled[0] and len(table) > 2))
        if is_total or is_remark:
            count = back
        elif not is_alone:
            break
    return count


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


def tidied(table: Table, journal: Journal) -> Table:
    if footer := _footer_rows(table):
        journal.note(
            table.label, f"not read: {counted(footer, 'row')} of totals or remarks, from line {table.lines[-footer]}"
        )
        table = table.where(pl.int_range(len(table), eager=True) < len(table) - footer)
    columns = {}
    skipped: dict[str, list[str]] = {}
    for header, cells in table.columns.items():
        if reason := _reason_to_skip(header, cells, table):
            skipped.setdefault(reason, []).append(header)
        elif (
            cells := _tidy_column(cells.replace(BINARY, None), header)
        ).count() or header in table.settings.named_columns():
            columns[header] = cells
        elif table.id_prefix is None:
            skipped.setdefault("which are empty", []).append(header)
    for reason, headers in skipped.items():
        journal.note(table.label, f"not read: the columns {listed(headers)}, {reason}")
    return replace(table, columns=columns)
