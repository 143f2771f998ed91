"""Units of measure, converted by Pint. It takes half a second to load, so only two different units call for it."""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pint

_SIGNIFICANT_DIGITS = 12  # so that 900 m equals 0.9 km
_CURRENCIES = {
    "$": ("usd", "us$", "dollar", "dollars"),
    "€": ("eur", "euro", "euros"),
    "£": ("gbp",),
    "¥": ("jpy", "yen"),
}
# Where everyday writing differs from a physicist's.
_EVERYDAY = {
    **{word: sign for sign, words in _CURRENCIES.items() for word in words},
    **dict.fromkeys(("percent", "per cent", "pct"), "%"),
    **dict.fromkeys(("kph", "kmh", "km/hr"), "km/h"),
    **dict.fromkeys(("°c", "celsius", "degrees celsius"), "°C"),
    **dict.fromkeys(("°f", "fahrenheit", "degrees fahrenheit"), "°F"),
    "kb": "kB",
    "mb": "MB",
    "gb": "GB",
    "tb": "TB",
    "sqm": "m²",
    "sqft": "ft²",
    "sqkm": "km²",
    "mins": "min",
    "kilo": "kg",
    "kilos": "kg",
    "'": "ft",
    '"': "in",
}
_SHOUTED = ("KM", "KG", "CM", "MM", "MG", "ML", "FT", "LB", "LBS", "MI", "IN")  # no one means megalitres
_NAME = r"[^\W\d]+[²³]?"
_UNIT = re.compile(rf"°?{_NAME}(?:[/ ]{_NAME}){{0,3}}|%")


def plain_unit(word: str) -> str:
    """One spelling for the commonest ways to write a unit."""
    word = re.sub(r"(?<=[a-z])\^?([23])$", lambda power: "²³"[int(power[1]) - 2], word.strip().rstrip("."))
    if word in _SHOUTED:
        return word.lower()
    return _EVERYDAY.get(word.lower(), word)


@cache
def _registry() -> "pint.UnitRegistry":
    import pint

    return pint.UnitRegistry()


@cache
def _known(word: str) -> "pint.Unit | None":
    import pint

    if not _UNIT.fullmatch(word):  # Pint would evaluate any arithmetic
        return None
    for spelling in (word, word.lower()):
        try:
            return _registry().Unit(spelling)
        except (pint.PintError, ValueError, TypeError):
            continue
    return None


def is_unit(word: str) -> bool:
    word = plain_unit(word)
    return word in _CURRENCIES or _known(word) is not None


def convert(number: float, unit: str, into: str) -> float | None:
    """A number of one unit in another, or None where that has no answer: metres in kilograms, dollars in euros."""
    unit = plain_unit(unit)
    into = plain_unit(into)
    if into in (unit, f"{unit}s") or unit == f"{into}s":
        return number
    source = _known(unit)
    target = _known(into)
    if source is None or target is None or not source.is_compatible_with(target):
        return None
    return float(f"{_registry().convert(number, source, target):.{_SIGNIFICANT_DIGITS}g}")
