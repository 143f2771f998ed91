"""Units of measure, converted by Pint. It takes half a second to load, so only two different units call for it."""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pint

_SIGNIFICANT_DIGITS = 12  # so that 900 m equals 0.9 km
_DECIMALS_OF_A_DEGREE = 9  # so that 32 °F is 0 °C
_SAME = (1.0, 0.0)
_FAR = 1024.0  # from zero, so that an offset costs the scale no digits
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
_LOGARITHMIC = re.compile("decibel|neper|octave|decade")  # to Pint, a decade is a factor of ten
_NAME = r"[^\W\d]+[²³]?"
_UNIT = re.compile(rf"°?{_NAME}(?:[/ ]{_NAME}){{0,3}}|%")


@cache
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
            unit = _registry().Unit(spelling)
            return None if _LOGARITHMIC.search(str(unit)) else unit
        except (pint.PintError, ValueError, TypeError):
            continue
    return None


def is_unit(word: str) -> bool:
    word = plain_unit(word)
    return word in _CURRENCIES or _known(word) is not None


@cache
def _scale_and_offset(unit: str, into: str) -> tuple[float, float] | None:
    """Pint is asked once for each pair of units. Only temperatures have an offset."""
    unit = plain_unit(unit)
    into = plain_unit(into)
    if into in (unit, f"{unit}s") or unit == f"{into}s":
        return _SAME
    source = _known(unit)
    target = _known(into)
    if source is None or target is None or not source.is_compatible_with(target):
        return None
    offset = _registry().convert(0.0, source, target)
    return (_registry().convert(_FAR, source, target) - offset) / _FAR, offset


def convert(number: float, unit: str, into: str) -> float | None:
    """A number of one unit in another, or None where that has no answer: metres in kilograms, dollars in euros."""
    line = _scale_and_offset(unit, into)
    if line is None:
        return None
    if line == _SAME:
        return number
    scale, offset = line
    converted = round(number * scale + offset, _DECIMALS_OF_A_DEGREE) if offset else number * scale
    return float(f"{converted:.{_SIGNIFICANT_DIGITS}g}")
