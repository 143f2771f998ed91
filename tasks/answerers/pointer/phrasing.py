"""Questions as the pointer model reads them: once with each named entity as the topic, and once with no topic."""

import re
from dataclasses import dataclass

import numpy as np

from hyperqa.models.batching import Ragged
from hyperqa.models.pointer_inputs import MARKS, MAX_OFFSET
from hyperqa.tasks.answerers.pointer.subjects import NO_TOPIC
from hyperqa.tasks.graph.arrays import Columns, Groups, Ints
from hyperqa.tasks.language.text import UNIT
from hyperqa.tasks.language.values import Value, parse_date, parse_number

_WORD, _NAME, _NUMBER, _TOPIC = (MARKS.index(mark) for mark in ("word", "name", "number", "topic"))
MAX_NUMBERS = 3
_DIGIT = re.compile(r"\d")


@dataclass
class Phrasings:
    of_view: Ints  # views that read the same share a phrasing
    numbers: Columns  # question, number, to_the_day: values written in the question
    words: list[str]
    rows: Ragged


def _units(text: str, starts: list[int], ends: list[int], topic: int) -> tuple[tuple[str, int], ...]:
    spans = list(zip(starts, ends, strict=True))
    units = []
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


def _values(text: str) -> list[Value]:
    units = UNIT.findall(text)
    pairs = [(unit, f"{unit} {following}") for unit, following in zip(units, [*units[1:], ""], strict=True)]
    values = [parse_date(pair) or parse_date(unit) or parse_number(unit) for unit, pair in pairs if unit[0].isdigit()]
    return [value for value in values[:MAX_NUMBERS] if value]


def _numbers(texts: list[str]) -> Columns:
    rows = {
        (question, value.exact): value.exact != value.shown
        for question, text in enumerate(texts)
        if _DIGIT.search(text)
        for value in _values(text)
    }
    question, number = np.array(list(rows), float).reshape(-1, 2).T
    return {"question": question.astype(np.int32), "number": number, "to_the_day": np.array(list(rows.values()), bool)}


def phrase(texts: list[str], links: Columns, views: Columns) -> Phrasings:
    """Read each view: a `question`, with the name at `start` as its topic."""
    mentions = Groups(links["question"], links["start"]).first
    mentions = mentions[links["start"][mentions] != NO_TOPIC]
    starts, ends = (links[edge][mentions].tolist() for edge in ("start", "end"))
    bounds = links["question"][mentions].searchsorted(np.arange(len(texts) + 1)).tolist()
    numbered: dict[tuple[tuple[str, int], ...], int] = {}
    seen: dict[tuple[object, ...], int] = {}
    phrasing = []
    for question, topic in zip(views["question"].tolist(), views["start"].tolist(), strict=True):
        text = texts[question]
        own = slice(bounds[question], bounds[question + 1])
        key = (text, topic, *starts[own], *ends[own])
        if key not in seen:
            seen[key] = numbered.setdefault(_units(text, starts[own], ends[own], topic), len(numbered))
        phrasing.append(seen[key])
    words: dict[str, int] = {}
    columns = {
        "word": [words.setdefault(word, len(words)) for units in numbered for word, _ in units],
        "mark": [mark for units in numbered for _, mark in units],
        "position": [position for units in numbered for position in _positions(units)],
    }
    rows = Ragged(
        np.array([len(units) for units in numbered]), {name: np.array(column) for name, column in columns.items()}
    )
    return Phrasings(np.array(phrasing, np.int32), _numbers(texts), list(words), rows)
