"""Cells. Whatever a file's own types, each becomes clean text, or null where it is empty."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta
from decimal import Decimal

import polars as pl

from hyperqa.tasks.language.text import clean

ITEM = "\x1f"  # opens each item of a cell that its file stores as a list; clean text never holds it
BINARY = "\ufdd1"  # stands for a picture or other bytes
# Common letters and signs that `clean` leaves as they are.
_SETTLED = r" -~\xa1-\xac\xae-\u02ff\u038e-\u0482\u2010-\u2027\u20ac\u3041-\u3096\u30a1-\u9fff\uac00-\ud7a3"
_NEEDS_CLEANING = rf'[^{_SETTLED}]|  |^ | $|^="|^$'


def cell_text(value: object) -> str:
    """Spell a typed cell as its owner saw it."""
    match value:
        case str():
            return clean(value)
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if value != value:
            return ""
        case float() | Decimal():
            return format(Decimal(f"{value:.15g}" if isinstance(value, float) else value), "f")
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case bytes() | memoryview():
            return BINARY
        case list() | tuple():
            return "".join(ITEM + clean(cell_text(item)) for item in value)
        case dict():
            named = next((value[key] for key in ("name", "title", "label", "id") if key in value), None)
            return clean(cell_text(named) or "; ".join(f"{key}: {cell_text(item)}" for key, item in value.items()))
    return clean(str(value))


def text_column(values: Sequence[object]) -> pl.Series:
    return pl.Series([cell_text(value) or None for value in values], dtype=pl.String)


def _cleaned(text: str) -> str | None:
    text = clean(text)
    is_guarded = text.startswith('="') and text.endswith('"')  # how exports keep Excel from dropping leading zeros
    return (text[2:-1] if is_guarded else text) or None


def clean_column(cells: pl.Series) -> pl.Series:
    """`clean` for a whole column. Only the distinct cells that may need it pass through Python."""
    suspect = cells.str.contains(_NEEDS_CLEANING)
    if not suspect.any():
        return cells
    changed = {text: cleaned for text in cells.filter(suspect).unique() if (cleaned := _cleaned(text)) != text}
    return cells.replace(changed) if changed else cells


def without_items(cells: pl.Series) -> pl.Series:
    """A column that should hold one value a cell, with any stored list written out."""
    if not cells.str.starts_with(ITEM).any():
        return cells
    return cells.str.strip_prefix(ITEM).str.replace_all(ITEM, "|", literal=True)
