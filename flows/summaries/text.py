"""Tables and safe text for a terminal."""

import re
from typing import Any

Summary = dict[str, Any]
WIDEST_PADDING = 80
ROUNDED_BELOW = 1e5  # a larger number would be shown with an exponent
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROL.sub("\ufffd", text)


def _cell(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, list):
        return f"[{', '.join(map(_cell, value))}]"
    if isinstance(value, float) and abs(value) < ROUNDED_BELOW:
        return f"{value:.6g}"
    return str(value).replace("\n", " ")


def table(rows: list[Summary]) -> str:
    if not rows:
        return "(no rows)"
    lines = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [min(max(map(len, column)), WIDEST_PADDING) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
