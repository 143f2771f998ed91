"""Numbers, dates and times as people write them in a question."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from hyperqa.tasks.language.values import parse_date, parse_number

DAYS_PER_MONTH = 31  # as a date is stored: its year, plus a fraction in which every month is this long
DAYS_PER_YEAR = 12 * DAYS_PER_MONTH
_LAST_DAY = (DAYS_PER_YEAR - 1) / DAYS_PER_YEAR
YEARS = (1000, 2200)  # a whole number in this range may be a year

SMALL_NUMBERS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty""".split()  # noqa: SIM905
_TENS = ["thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_NUMBER_WORDS: dict[str, float] = {
    **{word: number for number, word in enumerate(SMALL_NUMBERS)},
    **{word: 30 + 10 * place for place, word in enumerate(_TENS)},
    **{"a dozen": 12, "twice": 2, "once": 1, "a single": 1, "half a": 0.5},
}
ORDINALS = ["second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
_SCALES = {"hundred": 1e2, "thousand": 1e3, "k": 1e3, "million": 1e6, "mn": 1e6, "billion": 1e9, "bn": 1e9}
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "(?P<month>" + "|".join([*MONTHS, "sept", *(month[:3] for month in MONTHS)]) + r")\b\.?"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? (?:of )?(?P<year>\d{4})\b)?"
_SCALE = "(?P<scale>" + "|".join(_SCALES) + r")\b"
_WORDS = "|".join(_NUMBER_WORDS)
_PART = "(?:" + "|".join([*SMALL_NUMBERS, *_TENS, "hundred", "thousand", "million"]) + r")\b"


class Quantity(NamedTuple):
    """`low` and `high` differ for a month, a decade and the like. A `day` has no year, and counts from year 0."""

    start: int
    end: int
    kind: Literal["number", "date", "day", "ordinal"]
    low: float
    high: float
    unit: str = ""  # the sign before a number, or the words after it, which may or may not be a unit

    @property
    def may_be_year(self) -> bool:
        return self.kind == "number" and self.low % 1 == 0 and YEARS[0] <= self.low <= YEARS[1]


def whole_years(first: float, last: float) -> tuple[float, float]:
    return float(first), last + _LAST_DAY


def _calendar(match: re.Match[str]) -> Quantity | None:
    parts = match.groupdict()
    if parts["month"].lower() in ("may", "mar", "jan") and not (parts.get("day") or parts["year"]):
        before = match.string[: match.start()].lower().split()[-1:]
        if before not in (["in"], ["during"], ["before"], ["after"], ["since"]):
            return None
    month = [name[:3] for name in MONTHS].index(parts["month"].lower()[:3])
    days = [int(parts["day"])] * 2 if parts.get("day") else [1, DAYS_PER_MONTH]
    low, high = (int(parts["year"] or 0) + (month * DAYS_PER_MONTH + day - 1) / DAYS_PER_YEAR for day in days)
    return Quantity(*match.span(), "date" if parts["year"] else "day", low, high)


def _written_date(match: re.Match[str]) -> Quantity | None:
    value = parse_date(match[0])
    if value is None:
        return None
    is_year = match[0][-1].isalpha()
    return Quantity(*match.span(), "date", float(value.exact), value.exact + _LAST_DAY * is_year)


def _decade(match: re.Match[str]) -> Quantity:
    first = int(match[1]) if len(match[1]) == 4 else 1900 + int(match[1])
    length = 100 if first % 100 == 0 and first < 2000 else 10
    return Quantity(*match.span(), "date", *whole_years(first, first + length - 1))


def _century(match: re.Match[str]) -> Quantity:
    last = 100 * int(match[1])
    return Quantity(*match.span(), "date", *whole_years(last - 99, last))


def _clock(match: re.Match[str]) -> Quantity:
    hours = int(match[1]) % 12 + 12 * (match[3].lower() == "p") + int(match[2] or 0) / 60
    return Quantity(*match.span(), "number", hours, hours, "o'clock")


def _ordinal(match: re.Match[str]) -> Quantity:
    place = float(match[1] or ORDINALS.index(match[0].lower()) + 2)
    return Quantity(*match.span(), "ordinal", place, place)


def _spelt_out(match: re.Match[str]) -> Quantity | None:
    """A number of several words: "twenty-five", "two hundred and fifty"."""
    total = part = 0.0
    for word in re.findall(r"[a-z]+", match[0].lower()):
        if word == "hundred":
            part = max(part, 1) * 100
        elif word in _SCALES:
            total, part = total + max(part, 1) * _SCALES[word], 0
        elif word != "and":
            if part % 10 or (part % 100 and _NUMBER_WORDS[word] >= 10):  # "two three" is two numbers
                return None
            part += _NUMBER_WORDS[word]
    return Quantity(*match.span(), "number", total + part, total + part, _unit_after(match))


def _unit_after(match: re.Match[str]) -> str:
    following = re.match(r" ?(%|(?:square |sq |cubic )?[^\W\d]+[²³2]?(?:/\w+)?)", match.string[match.end() :])
    return following[1] if following else ""


def _number(match: re.Match[str]) -> Quantity | None:
    parts = match.groupdict()
    if parts["digits"]:
        value = parse_number(parts["digits"])
        if value is None:
            return None
        number = value.exact
    else:
        before = match.string[: match.start()].lower().split()[-1:]
        if (
            match[0].strip().lower() == "one"
            and before
            and before[0] in ("any", "which", "the", "that", "this", "each")
        ):
            return None
        number = _NUMBER_WORDS.get((parts["word"] or "").lower(), 1)
    number = float(number * _SCALES.get((parts["scale"] or "").lower(), 1))
    return Quantity(*match.span(), "number", number, number, parts["sign"] or _unit_after(match))


_FORMS = [
    (r"\b\d{4}-\d\d-\d\d\b|\b\d{1,2}[/.]\d{1,2}[/.]\d{4}\b|\b\d{1,4} ?(?:bce?|ad)\b", _written_date),
    (rf"\b{_DAY} (?:of )?{_MONTH}{_YEAR}", _calendar),
    (rf"\b{_MONTH} ?(?:the )?{_DAY}{_YEAR}", _calendar),
    (rf"\b{_MONTH}{_YEAR}", _calendar),
    (r"\b(\d{3}0|[2-9]0)['’]?s\b", _decade),
    (r"\b(\d{1,2})(?:st|nd|rd|th)[ -]century\b", _century),
    (r"\b(\d{1,2})(?::(\d\d))? ?([ap])\.?m\b", _clock),
    (rf"\b(\d+)(?:st|nd|rd|th)\b|\b(?:{'|'.join(ORDINALS)})\b", _ordinal),
    (rf"\b{_PART}(?:(?:[ -]|(?<=hundred) and ){_PART})+", _spelt_out),
    (
        rf"(?P<sign>[$€£¥])? ?(?:(?P<digits>(?:(?<!\w)-)?(?<![\w.])\d+(?:,\d{{3}})*(?:\.\d+)?)"
        rf"|\b(?P<word>{_WORDS})\b|\ba(?= hundred| thousand| million| billion))(?:(?: (?!k\b))?{_SCALE})?",
        _number,
    ),
]
_PATTERNS = [(re.compile(pattern, re.IGNORECASE), read) for pattern, read in _FORMS]
_ANY = re.compile(
    rf"\d|\b(?:{_WORDS}|{'|'.join([*ORDINALS, *_SCALES])})\b|\b(?:{'|'.join(month[:3] for month in MONTHS)})",
    re.IGNORECASE,
)


def _candidates(text: str) -> Iterator[Quantity]:
    for pattern, read in _PATTERNS:
        for match in pattern.finditer(text):
            if quantity := read(match):
                yield quantity._replace(start=quantity.start + (text[quantity.start] == " "))


def find_quantities(text: str) -> list[Quantity]:
    """In reading order. Where two overlap, the more particular form wins."""
    found: list[Quantity] = []
    for quantity in _candidates(text) if _ANY.search(text) else ():
        if all(quantity.end <= other.start or other.end <= quantity.start for other in found):
            found.append(quantity)
    return sorted(found)
