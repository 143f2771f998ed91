"""Numbers and dates among the tails of facts.

A spelling such as 1.234 or 01/02/2024 is read as the rest of its relation is. Where the relation does not settle it,
nothing is guessed: such a date keeps only its year.
"""

import re
from collections import Counter
from datetime import datetime
from typing import NamedTuple

import polars as pl

from hyperqa.tasks.graph.arrays import Columns, paired

_ISO = re.compile(r"([+-]?\d{1,4})([-/.])(\d{1,2})\2(\d{1,2})(?:[T ][\d:.+Z -]*)?|(\d{4})-(0\d|1[0-2])")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4})(?: [\d: APM]*)?")
_ERA = re.compile(r"(?:c\.|ca\.|circa)? ?(?:A\.?D\.? )?(.*?) ?(?<![a-z])(B\.?C\.?(?:E\.?)?|A\.?D\.?|C\.?E\.?)?", re.I)
_MONTH = re.compile(r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.I)
_NUMBER = re.compile(r"([-+]?)([$€£¥]?) ?(\d(?:[\d.,' ]*\d)?|\.\d+)(e[-+]?\d{1,2})? ?([^\d\s]{0,12})", re.I)
_GROUPED = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(?:[,' ]\d{2,3})*[,' ]\d{3})(?:\.(\d+))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(\d+))?"),
}
_SCALES = {"thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}


class Value(NamedTuple):
    exact: float  # for ordering; a date is its year plus a fraction
    shown: float  # for arithmetic; a date is its year
    dated: bool = False
    unit: str = ""


def _date(year: int, month: int = 1, day: int = 1) -> Value | None:
    if month > 12 or day > 31:
        return None
    return Value(year + (max(month - 1, 0) * 31 + max(day - 1, 0)) / 372, year, dated=True)


def parse_date(text: str, day_first: bool | None = None) -> Value | None:
    if match := _ISO.fullmatch(text):
        return _date(int(match[1] or match[5]), int(match[3] or match[6]), int(match[4] or 1))
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        if first > 12 or (second <= 12 and (day_first or match[2] == "." or first == second)):
            return _date(year, second, first)
        return _date(year, first, second) if second > 12 or day_first is False else _date(year)
    match = _ERA.fullmatch(text)
    if not match or (match[1] == text and not _MONTH.search(text)):
        return None
    sign = -1 if (match[2] or "").lower().startswith("b") else 1
    if match[1].isdecimal() and len(match[1]) < 7:
        return _date(sign * int(match[1]))
    years = re.findall(r"\d{3,4}", match[1]) or (re.findall(r"\d+$", match[1]) if match[2] else [])
    if len(years) != 1:
        return None
    from dateutil import parser

    try:  # dateutil would move a short year into this century
        day = parser.parse("2000".join(match[1].rsplit(years[0], 1)), default=datetime(2000, 1, 1), ignoretz=True)
    except (ValueError, OverflowError):
        return None
    return _date(sign * int(years[0]), day.month, day.day)


def parse_number(text: str, decimal: str = ".") -> Value | None:
    match = _NUMBER.fullmatch(text.replace("−", "-")) if len(text) < 50 else None
    digits = _GROUPED[decimal].fullmatch(match[3]) if match else None
    if not match or not digits:
        return None
    whole, unit = re.sub(r"\D", "", digits[1]), match[5].lower()
    number = float(f"{match[1]}{whole or 0}.{digits[2] or 0}{match[4] or ''}") * _SCALES.get(unit, 1)
    return Value(number, number, unit=match[2] + ("" if unit in _SCALES else unit))


def parse_column(texts: list[str]) -> list[Value | None]:
    """Read one relation's values together. Values in a minority unit are left out, since they would compare wrongly."""
    pairs = [(int(match[1]), int(match[3])) for text in texts if (match := _YEAR_LAST.fullmatch(text))]
    orders = {first > 12 for first, second in pairs if max(first, second) > 12}
    dates = [parse_date(text, next(iter(orders)) if len(orders) == 1 else None) for text in texts]
    readings = [[date or parse_number(text, mark) for date, text in zip(dates, texts, strict=True)] for mark in ".,"]
    values = min(readings, key=lambda values: values.count(None))
    units = Counter(value.unit for value in values if value and value.unit)
    return [
        value if value and (not value.unit or value.unit == units.most_common(1)[0][0]) else None for value in values
    ]


def typed_values(facts: pl.DataFrame, entities: pl.DataFrame) -> Columns:
    """(key, exact, shown, dated) for the relations whose tails are mostly numbers or dates, keyed by step and tail."""
    tails = facts.select("relation", "tail").unique().sort("relation", "tail")
    tails = tails.with_columns(name=entities["name"].gather(tails["tail"]).str.replace_all("_", " "))
    tails = tails.with_columns(digits=pl.col("name").str.contains(r"\d"))
    rows = []
    for (relation,), column in tails.filter(pl.col("digits").mean().over("relation") >= 0.5).group_by("relation"):
        values = parse_column(column["name"].to_list())
        if 2 * values.count(None) <= len(values):
            rows += [
                (2 * relation + 1, tail, *value[:3])
                for tail, value in zip(column["tail"], values, strict=True)
                if value
            ]
    schema = {"step": pl.Int64, "tail": pl.Int32, "exact": pl.Float64, "shown": pl.Float64, "dated": pl.Boolean}
    step, tail, exact, shown, dated = (
        column.to_numpy() for column in pl.DataFrame(rows, schema=schema, orient="row").sort("step", "tail")
    )
    # Where every date is a plain year AD, years gone by are just a difference.
    dated = dated & ((exact != shown) | (dated & (shown < 0))).any()
    return {"key": paired(step, tail), "exact": exact, "shown": shown, "dated": dated}
