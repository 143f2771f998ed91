"""Numbers and dates as people write them.

A spelling such as 1.234 or 01/02/2024 is read as the rest of its relation is. Where the relation does not settle it,
nothing is guessed: such a date has no value.
"""

import math
import re
from collections import Counter
from datetime import datetime
from functools import cache
from typing import NamedTuple

from hyperqa.tasks.language.units import convert, plain_unit

MONTHS = 12
LONGEST_MONTH = 31
DAYS = MONTHS * LONGEST_MONTH  # in a year of equal months, which keeps dates in order and anniversaries whole
_HALF_DAY = 12
_MINUTES = 60
_MAX_CHARACTERS = 50
_MAX_YEAR_DIGITS = 6

_ISO = re.compile(r"([+-]?\d{1,4})([-/.])(\d{1,2})\2(\d{1,2})(?:[T ][\d:.+Z -]*)?|(\d{4})-(0\d|1[0-2])")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4})(?: [\d: APM]*)?")
_ERA = re.compile(r"(?:c\.|ca\.|circa)? ?(?:A\.?D\.? )?(.*?) ?(?<![a-z])(B\.?C\.?(?:E\.?)?|A\.?D\.?|C\.?E\.?)?", re.I)
_AD_INSIDE = re.compile(r"(.+) A\.?D\.? (\d+)")
_MONTH = re.compile(r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.I)
_MONTH_OR_ERA = re.compile(r"jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|c|a\.?d")  # a quick first test
_NUMBER = re.compile(
    r"(?P<sign>[-+]?)(?P<currency>[$€£¥]|US\$|USD|EUR|GBP|) ?(?P<late_sign>-?)"
    r"(?P<digits>\d(?:[\d.,' ]*\d)?|\.\d+)(?P<exponent>e[-+]?\d{1,2})?"
    r"(?P<gap> ?)(?P<words>(?:[^\d\s]{1,12}(?: [^\d\s]{1,12}){0,3}(?:(?<=[mti^])[23])?)?)",
    re.I,
)
_TWO_PARTS = re.compile(r"(\d+ ?[a-z']+),? ?(\d+(?:\.\d+)? ?[a-z\"]+)")  # 5 ft 11 in, 1h 30min
_CLOCK = re.compile(r"(\d{1,2})(?::([0-5]\d))? ?(?:([ap])\.?m\.?)?", re.I)
# Further words make a name, as in "12 Angry Men", unless they make a unit.
_LONG_UNIT = re.compile(r"(sq\.?|square|cubic|fluid|fl\.?|degrees|metric|nautical) \S+|\S+ per \S+|per cent", re.I)
_GROUPED = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(?:[,' ]\d{2,3})*[,' ]\d{3})(?:\.(\d+))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(\d+))?"),
}
_SCALE_WORDS = {"thousand": 1e3, "million": 1e6, "mn": 1e6, "billion": 1e9, "bn": 1e9, "trillion": 1e12}
_SCALE_LETTERS = {"k": 1e3, "K": 1e3, "M": 1e6}  # joined to the digits; apart from them, K is kelvin
_MONEY_LETTERS = {"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th")
_COUNTED_IN_LETTERS = re.compile(r"\d(k|K|bn)$")


class Value(NamedTuple):
    exact: float  # for ordering; a date is its year plus a fraction
    shown: float  # for arithmetic; a date is its year
    dated: bool = False
    unit: str = ""


def years_between(start: float, end: float) -> int:
    """Whole years from one date's value to another's. 1 BC is year -1, and AD 1 follows it."""
    earlier, later = sorted((start, end))
    return math.floor(later - earlier + 0.5 / DAYS) - (earlier < 0 < later)


def _date(year: int, month: int = 1, day: int = 1) -> Value | None:
    """A month or day of 0, as in 1950-00-00, is unknown."""
    if year == 0 or month > MONTHS or day > LONGEST_MONTH:
        return None
    days = max(month - 1, 0) * LONGEST_MONTH + max(day - 1, 0)
    return Value(year + days / DAYS, year, dated=True)


def looks_like_date(text: str) -> bool:
    """Whether this is a date in digits with its year last, which may have two readings."""
    match = _YEAR_LAST.fullmatch(text)
    if not match:
        return False
    smaller, larger = sorted((int(match[1]), int(match[3])))
    return 0 < smaller <= MONTHS and larger <= LONGEST_MONTH and int(match[4]) > 0


def _date_with_year_last(match: re.Match[str], day_first: bool | None) -> Value | None:
    first, second, year = (int(match[group]) for group in (1, 3, 4))
    if max(first, second) > MONTHS or first == second:
        day_first = first >= second
    elif day_first is None and match[2] == ".":
        day_first = True
    if day_first is None:
        return None
    return _date(year, second, first) if day_first else _date(year, first, second)


@cache
def _day_of_year(in_2000: str) -> datetime | None:
    from dateutil import parser

    try:
        return parser.parse(in_2000, default=datetime(2000, 1, 1), ignoretz=True)
    except (ValueError, OverflowError):
        return None


def _date_in_words(text: str) -> Value | None:
    match = _MONTH_OR_ERA.search(text.lower()) and _ERA.fullmatch(text)
    if not match or (match[1] == text and not _MONTH.search(text)):
        return None
    written, era = match.groups("")
    if inside := _AD_INSIDE.fullmatch(written):
        written = " ".join(inside.groups())
        era = "AD"
    sign = -1 if era.lower().startswith("b") else 1
    if written.isdecimal() and len(written) <= _MAX_YEAR_DIGITS:
        return _date(sign * int(written))
    years = re.findall(r"\d{3,4}", written) or (re.findall(r"\d+$", written) if era else [])
    if len(years) != 1:
        return None
    day = _day_of_year("2000".join(written.rsplit(years[0], 1)))  # dateutil would move a short year into this century
    return _date(sign * int(years[0]), day.month, day.day) if day else None


def parse_date(text: str, day_first: bool | None = None) -> Value | None:
    if match := _ISO.fullmatch(text):
        return _date(int(match[1] or match[5]), int(match[3] or match[6]), int(match[4] or 1))
    if match := _YEAR_LAST.fullmatch(text):
        return _date_with_year_last(match, day_first)
    return _date_in_words(text)


def _scale_and_unit(match: re.Match[str], counted: bool) -> tuple[float, str]:
    """What the words after a number multiply it by, and the unit that is left."""
    first, _, rest = match["words"].partition(" ")
    scale = _SCALE_WORDS.get(first.lower())
    if match["currency"] or counted or plain_unit(rest) in ("$", "€", "£", "¥"):
        scale = scale or _MONEY_LETTERS.get(first.lower())
    if not match["gap"]:
        scale = scale or _SCALE_LETTERS.get(first)
        if first in _ORDINAL_ENDINGS and not rest:
            scale = 1
    return (scale, rest) if scale else (1, match["words"])


def _sum_of_parts(larger: Value | None, smaller: Value | None) -> Value | None:
    if not larger or not smaller:
        return None
    unit = "min" if (larger.unit, smaller.unit) == ("h", "m") else smaller.unit
    whole = convert(larger.exact, larger.unit, unit)
    if whole is None or whole < larger.exact:
        return None
    return Value(whole + smaller.exact, whole + smaller.exact, unit=unit)


def _hours(text: str) -> Value | None:
    """A time of day, such as 14:30 or 2:30 pm, in hours."""
    match = _CLOCK.fullmatch(text)
    if not match or not (match[2] or match[3]):
        return None
    hours = int(match[1])
    if match[3]:
        if hours > _HALF_DAY:
            return None
        hours = hours % _HALF_DAY + _HALF_DAY * (match[3].lower() == "p")
    exact = hours + int(match[2] or 0) / _MINUTES
    return Value(exact, exact)


def parse_number(text: str, decimal: str = ".", *, counted: bool = False) -> Value | None:
    """A number with its unit. Among `counted` amounts such as 900k, 2m is two million."""
    if len(text) >= _MAX_CHARACTERS:
        return None
    if time := _hours(text):
        return time
    match = _NUMBER.fullmatch(text.replace("−", "-"))
    digits = _GROUPED[decimal].fullmatch(match["digits"]) if match else None
    if not match or not digits:
        parts = _TWO_PARTS.fullmatch(text)
        return _sum_of_parts(parse_number(parts[1]), parse_number(parts[2])) if parts else None
    scale, unit = _scale_and_unit(match, counted)
    if unit.replace(".", "") in ("BC", "BCE", "AD"):  # a year 0
        return None
    if " " in unit and not _LONG_UNIT.fullmatch(unit):
        return None
    sign = match["sign"] or match["late_sign"]
    whole = re.sub(r"\D", "", digits[1])
    number = float(f"{sign}{whole or 0}.{digits[2] or 0}{match['exponent'] or ''}")
    if scale != 1:
        number = round(number * scale, 6)  # 1.1 million is whole
    unit = plain_unit(match["currency"]) + plain_unit(unit.replace("sq.", "sq"))
    return Value(number, number, unit=unit)


def _day_first(texts: list[str]) -> bool | None:
    """The order that a column's dates show, if they agree on one."""
    pairs = [(int(match[1]), int(match[3])) for text in texts if (match := _YEAR_LAST.fullmatch(text))]
    orders = {first > MONTHS for first, second in pairs if max(first, second) > MONTHS}
    return orders.pop() if len(orders) == 1 else None


def _in_one_unit(values: list[Value | None], declared: str | None) -> list[Value | None]:
    """Convert to the declared unit, else the commonest. What might compare wrongly is left out."""
    units = Counter(value.unit for value in values if value and value.unit)
    if not units and not declared:
        return values
    bare = [value.exact for value in values if value and not value.unit]
    if not declared and len(bare) > units.total():
        # The column's unit is unknown. A stray "1000km" among like numbers has it; "2 m" among 180 and 175 has not.
        alike = (min(bare), max(bare)) if len(units) == 1 else (math.inf, -math.inf)
        return [
            value._replace(unit="") if value and (not value.unit or alike[0] <= value.exact <= alike[1]) else None
            for value in values
        ]
    unit = declared or min(units, key=lambda unit: (-units[unit], unit))
    unit_of_bare = unit if declared or len(units) == 1 else ""

    def converted(value: Value) -> Value | None:
        number = convert(value.exact, value.unit or unit_of_bare, unit)
        return None if number is None else Value(number, number, unit=unit)

    return [converted(value) if value and not value.dated else value for value in values]


def parse_column(texts: list[str], unit: str | None = None) -> list[Value | None]:
    """Read one relation's values together, with one order of day and month, one decimal mark and one unit."""
    day_first = _day_first(texts)
    dates = [parse_date(text, day_first) for text in texts]
    if any(date is None and looks_like_date(text) for date, text in zip(dates, texts, strict=True)):
        # The few that read alike both ways, such as 05/05, would win every comparison unopposed.
        dates = [None if looks_like_date(text) else date for date, text in zip(dates, texts, strict=True)]
    counted = any(_COUNTED_IN_LETTERS.search(text) for text in texts)

    def reading(decimal: str) -> list[Value | None]:
        return [date or parse_number(text, decimal, counted=counted) for date, text in zip(dates, texts, strict=True)]

    values = reading(".")
    if any(value is None and ("," in text or "." in text) for value, text in zip(values, texts, strict=True)):
        values = min(values, reading(","), key=lambda values: values.count(None))
    return _in_one_unit(values, unit)
