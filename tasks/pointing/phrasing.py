"""Questions as the default model reads them: once with each named entity as the topic, and once with no topic."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hyperqa.models.batching import Rows
from hyperqa.models.pointer_inputs import MARKS, MAX_OFFSET
from hyperqa.tasks.text import UNIT
from hyperqa.tasks.values import parse_date, parse_number

_WORD, _NAME, _NUMBER, _TOPIC = (MARKS.index(mark) for mark in ("word", "name", "number", "topic"))
MAX_NUMBERS = 3


@dataclass
class Phrasings:
    views: pl.DataFrame  # question, view, start (of the topic, or null), phrasing
    numbers: pl.DataFrame  # question, number, dated: values written in the question
    words: list[str]
    rows: Rows


def _units(text: str, starts: list[int], ends: list[int], topic: int | None) -> tuple[tuple[str, int], ...]:
    spans, units = list(zip(starts, ends, strict=True)), []
    for unit in UNIT.finditer(text):
        inside = [start for start, end in spans if unit.start() < end and start < unit.end()]
        if topic in inside:
            if ("", _TOPIC) not in units:
                units.append(("", _TOPIC))
        else:
            units.append((unit[0].lower(), _NUMBER if unit[0][0].isdigit() else _NAME if inside else _WORD))
    return tuple(units) or (("", _WORD),)


def _positions(units: tuple[tuple[str, int], ...]) -> list[int]:
    if ("", _TOPIC) not in units:
        return [2 * MAX_OFFSET + 1 + min(place, 2 * MAX_OFFSET - 1) for place in range(len(units))]
    topic = units.index(("", _TOPIC))
    return [MAX_OFFSET + max(-MAX_OFFSET, min(MAX_OFFSET, place - topic)) for place in range(len(units))]


def _numbers(questions: pl.DataFrame) -> pl.DataFrame:
    rows = []
    for question, text in questions.filter(pl.col("text").str.contains(r"\d"))["question", "text"].iter_rows():
        units = UNIT.findall(text)
        pairs = [
            (unit, f"{unit} {following}")
            for unit, following in zip(units, [*units[1:], ""], strict=True)
            if unit[0].isdigit()
        ]
        values = [parse_date(pair) or parse_date(unit) or parse_number(unit) for unit, pair in pairs]
        rows += [(question, value.exact, value.exact != value.shown) for value in values[:MAX_NUMBERS] if value]
    return pl.DataFrame(
        rows, schema={"question": pl.Int32, "number": pl.Float64, "dated": pl.Boolean}, orient="row"
    ).unique(maintain_order=True)


def phrase(questions: pl.DataFrame, links: pl.DataFrame, views: pl.DataFrame) -> Phrasings:
    """Read each view, given as (question, start)."""
    spans = links.drop_nulls("start").unique(["question", "start"], maintain_order=True)
    spans = spans.group_by("question").agg(starts="start", ends="end")
    readings = (
        views.join(questions.select("question", "text"), on="question")
        .join(spans, on="question", how="left")
        .with_columns(pl.col("starts", "ends").fill_null([]))
        .sort("question", "start")
    )
    numbered: dict[tuple[tuple[str, int], ...], int] = {}
    seen: dict[tuple[object, ...], int] = {}
    phrasing = []
    for text, starts, ends, topic in readings["text", "starts", "ends", "start"].iter_rows():
        key = (text, topic, *starts, *ends)
        if key not in seen:
            seen[key] = numbered.setdefault(_units(text, starts, ends, topic), len(numbered))
        phrasing.append(seen[key])
    words: dict[str, int] = {}
    columns = {
        "word": [words.setdefault(word, len(words)) for units in numbered for word, _ in units],
        "mark": [mark for units in numbered for _, mark in units],
        "position": [position for units in numbered for position in _positions(units)],
    }
    rows = Rows(
        np.array([len(units) for units in numbered]), {name: np.array(column) for name, column in columns.items()}
    )
    views = readings.select(
        "question",
        "start",
        view=pl.int_range(pl.len(), dtype=pl.Int16).over("question"),
        phrasing=pl.Series(phrasing, dtype=pl.Int32),
    )
    return Phrasings(views, _numbers(questions), list(words), rows)
