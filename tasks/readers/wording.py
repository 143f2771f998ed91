"""Plain words for what sources call their columns, tables and properties."""

import re
from functools import cache

import inflection

from hyperqa.tasks.language.text import WORD
from hyperqa.tasks.language.units import is_unit


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_SIGNS = {"%": " percent ", "#": " number ", "&": " and "}
# Words that mark a number as an amount, however much it looks like an id.
QUANTITY_WORDS = word_set(
    "age amount area average budget capacity cost count day days depth discount distance duration goals height "
    "hours length level mass max min minutes month percent percentage points population price qty quantity rank "
    "rate rating salary score size speed stock sum temperature total units volume votes weight width year years"
)
# Written out, since a library of units also knows `in`, `a`, `class` and `point`, which headers use as words.
_UNIT_ENDINGS = word_set(
    "mm cm m km ft mi miles meters metres inches feet mg g kg lb lbs oz grams tonnes ml liters litres km2 m2 sqm "
    "sqft sqkm ha kph kmh mph ms sec seconds minutes kb mb gb kw kwh mw hp kcal usd eur gbp jpy chf celsius"
)
_BRACKETED_UNITS = (
    _UNIT_ENDINGS
    | word_set(
        "in s h min mins hours hrs days weeks months years t l w v km² m² m³ m3 mi2 km/h m/s °c °f $ € £ ¥ % acres "
        "hectares"
    )
    | {"sq km", "sq mi", "sq ft", "sq m"}
)
_SYMBOL = re.compile(r"\w+/\w+|[a-z][A-Z][a-z]?|[MG]?(Hz|Pa)|[µμ]\w+|[WVL]")
_TEMPERATURE = re.compile(r"temp|(melting|boiling|freezing)", re.I)
_DURATIONS = word_set("duration runtime time length wait delay")
_BRACKETED = re.compile(r"(.+?)\s*[(\[](?:in )?([^()\[\]]+)[)\]]")


@cache
def plain_words(identifier: str) -> str:
    """`VATRate`, `due_date` and `tagIDs` as vat rate, due date and tag ids."""
    spaced = re.sub(r"(?<=[A-Z]{2})s\b", "S", identifier)
    for sign, word in _SIGNS.items():
        spaced = spaced.replace(sign, word)
    return " ".join(WORD.findall(inflection.underscore(spaced))) or identifier.strip() or "unnamed"


def is_written_unit(text: str) -> bool:
    """The library is asked only about symbols, such as kPa or g/cm3, which no header uses as a word."""
    text = text.strip()
    is_listed = (text.lower() if len(text) > 1 else text) in _BRACKETED_UNITS  # M is millions, or male
    return is_listed or (bool(_SYMBOL.fullmatch(text)) and is_unit(text))


def split_unit(header: str) -> tuple[str, str | None]:
    """`Area (km2)` and `weight_kg` as a relation and its unit."""
    match = _BRACKETED.fullmatch(header)
    if match and (is_written_unit(match[2]) or (match[2] == "K" and _TEMPERATURE.search(match[1]))):
        unit = match[2].strip()
        return plain_words(match[1]), unit.lower() if unit.lower() in _UNIT_ENDINGS else unit
    *words, last = plain_words(header).split(" ")
    is_minutes = last in ("min", "mins") and words and words[-1] in _DURATIONS
    if words and (last in _UNIT_ENDINGS or is_minutes) and words[-1] not in ("per", "sq", "square", "of"):
        return " ".join(words).removesuffix(" in"), last
    return plain_words(header), None
