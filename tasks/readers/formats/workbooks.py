"""Spreadsheets, each cell as its owner sees it. Calamine reads the values, and openpyxl the number formats."""

import io
import re
import warnings
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from hyperqa.tasks.readers.files import read_bytes, suffix_of
from hyperqa.tasks.readers.formats.cells import cell_text
from hyperqa.tasks.readers.formats.grid import Grid
from hyperqa.tasks.readers.journal import Journal
from hyperqa.warehouse import UserError

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_WITH_FORMATS = (".xlsx", ".xlsm")
_TEXT = r'(?:"[^"]*"|\\.|[$€£¥% ])*'
_FORMAT = re.compile(rf"({_TEXT})([#,]*)([0,]*)(?:\.(0*)#*)?({_TEXT})")
_PADDING_AND_COLOUR = re.compile(r"[_*].|\[[^$\]][^\]]*\]")
_CURRENCY = re.compile(r"\[\$([^\]-]*)[^\]]*\]")

Sheet = list[list[Any]]


class NumberFormat(NamedTuple):
    before: str
    after: str
    digits: int
    decimals: int
    grouped: bool
    percent: bool


@cache
def _number_format(code: str) -> NumberFormat | None:
    """A format that adds meaning: a unit, a percent sign or leading zeros. One that only rounds is passed over."""
    first = _CURRENCY.sub(r'"\1"', _PADDING_AND_COLOUR.sub("", code.split(";")[0]))
    if not (match := _FORMAT.fullmatch(first)) or not (match[2] + match[3]).endswith(("0", "#")):
        return None
    before, after = (re.sub(r'["\\]', "", text) for text in (match[1], match[5]))
    digits = match[3].count("0")
    if not (before.strip() or after.strip() or digits > 1):
        return None
    percent = "%" in re.sub(r'"[^"]*"|\\.', "", first)
    return NumberFormat(before, after, digits, len(match[4] or ""), "," in match[2] + match[3], percent)


def shown(value: float, code: str) -> str:
    """A number under its format, but with every digit that it has."""
    if not (style := _number_format(code)):
        return cell_text(value)
    size = Decimal(cell_text(abs(value))) * (100 if style.percent else 1)
    whole, _, fraction = format(size, ",f" if style.grouped else "f").partition(".")
    fraction = fraction.rstrip("0").ljust(style.decimals, "0")
    digits = whole.zfill(style.digits) + ("." + fraction if fraction else "")
    return "-" * (value < 0) + style.before + digits + style.after


def _apply_formats(content: bytes, sheets: dict[str, Sheet]) -> None:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions that it would not write back
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for name, rows in sheets.items():
            if not rows:
                continue
            # Calamine's size is the true one; the size that the file states can be wrong.
            styled_rows = book[name].iter_rows(min_row=1, min_col=1, max_row=len(rows), max_col=len(rows[0]))
            for row, styled in zip(rows, styled_rows, strict=False):
                for place, cell in enumerate(styled):
                    if type(row[place]) in (int, float):
                        row[place] = shown(row[place], cell.number_format or "")


def _fill_merged(rows: Sheet, ranges: list[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    for (top, left), (bottom, right) in ranges:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        is_title = sum(cell != "" for cell in rows[top]) == 1 and right > left
        for row in [] if is_title else rows[top : bottom + 1]:
            row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])


def read_workbook(path: Path, journal: Journal) -> list[Grid]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    content = read_bytes(path)
    sheets: dict[str, Sheet] = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        merged = {}
        for about in book.sheets_metadata:
            if about.typ != SheetTypeEnum.WorkSheet or about.visible != SheetVisibleEnum.Visible:
                journal.note(path.name, f"not read: the sheet {about.name}, which is hidden or a chart")
                continue
            sheet = book.get_sheet_by_name(about.name)
            sheets[about.name] = sheet.to_python(skip_empty_area=False)
            merged[about.name] = sheet.merged_cell_ranges or []
        if suffix_of(path) in _WITH_FORMATS:
            _apply_formats(content, sheets)
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # damage surfaces as any error of zip, XML or Rust, whose panic is no Exception
        raise UserError(f"{path} is not a readable workbook: {error}.") from error
    grids = []
    for name, rows in sheets.items():
        _fill_merged(rows, merged[name])
        label = path.name if len(sheets) == 1 else f"{path.name}, sheet {name}"
        grids.append(Grid.of_rows(label, name, list(enumerate(rows, 1))))
    return [grid for grid in grids if len(grid.lines)]
