"""Answered questions, and how nearly a program's result is their answer."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from hyperqa.tasks.answerers.family import Asked
from hyperqa.tasks.answerers.parser.batches import Trace
from hyperqa.tasks.answerers.parser.sheet import Reader, Sheet
from hyperqa.tasks.answerers.parser.wordings import Wordings, asks_year, split_number, year_in
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.text import answer_key
from hyperqa.tasks.linking.links import PICTURED
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import FORMATS, Item
from hyperqa.tasks.programs.executor import Result
from hyperqa.tasks.programs.world import Codes

_CLOSE = 0.0051  # answers are often rounded to two decimals
_MAX_EXCESS = 30  # a set this many times too large is no answer, whatever it holds


def read_sheets(reader: Reader, asked: Asked) -> list[Sheet]:
    """With the people in each question's photo, and the names that its source or its brackets settle."""
    placed: dict[int, list[tuple[int, int, int]]] = {}
    given: dict[int, list[tuple[int, int | None, int | None]]] = {}
    links = asked.links["question", "entity", "source", "position", "out_of", "start", "end"]
    for question, code, source, position, out_of, start, end in links.iter_rows():
        if source in PICTURED and position is not None:
            placed.setdefault(question, []).append((position, code, out_of))
        elif source == "given":
            given.setdefault(question, []).append((code, start, end))
    sheets = []
    for number, text in enumerate(asked.questions["text"].to_list()):
        people = None
        if number in placed:
            places, codes, sizes = zip(*sorted(placed[number]), strict=True)
            people = nodes.Pictured(codes, places, sizes[0])
        spans = []
        for code, start, end in given.get(number, []):
            if start is None or end is None:  # a topic that the question does not spell out
                name = reader.schema.world.name(code)
                text = text.rstrip("? ") + f" of {name}"
                start, end = len(text) - len(name), len(text)
            spans.append((code, start, end))
        sheets.append(reader.read(text, people, spans))
    return sheets


@dataclass
class Example:
    sheet: Sheet
    answers: list[str]
    codes: Codes  # every entity that an answer names, sorted
    named_by: Codes  # which answer names each
    rewards: dict[tuple[int, ...], float] = field(default_factory=dict)  # of the programs tried so far
    traces: dict[tuple[int, ...], Trace | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        only = self.answers[0] if len(self.answers) == 1 else ""
        self.word = answer_key(only)
        self.number = split_number(only)

    def reward(self, item: Item, result: Result, wordings: Wordings) -> float:
        """1 for the very answer; for a set, its F1 score."""
        if isinstance(result, float):
            form = wordings.formats[FORMATS.index(item.wording)] if item.wording else ["", ""]
            is_close = self.number is not None and abs(self.number[1] - result) < _CLOSE
            return float(
                is_close
                and self.number is not None
                and (self.number[0] == form or (self.number[0] not in wordings.formats and not item.wording))
            )
        if isinstance(result, bool) or item.wording:
            text = wordings.text(item, result, self.sheet.menu.people and self.sheet.menu.people.node)
            return float(text is not None and answer_key(text) == self.word)
        if result is not None and 0 < len(result) <= len(self.answers) * _MAX_EXCESS and asks_year(self.sheet, item):
            if set(map(year_in, self.sheet.menu.schema.world.names(result))) == set(self.answers):
                return 1.0
        return 0.0 if result is None else self.overlap(result)

    def overlap(self, result: Codes) -> float:
        if not len(self.codes) or not 0 < len(result) <= _MAX_EXCESS * len(self.codes):
            return 0.0
        rows = self.codes.searchsorted(result).clip(max=len(self.codes) - 1)
        hits = rows[self.codes[rows] == result]
        found = len(set(self.named_by[hits].tolist()))
        return 2 * found / (len(self.answers) + found + len(result) - len(hits))


def examples(reader: Reader, knowledge: Knowledge, asked: Asked) -> list[Example]:
    gold = knowledge.gold(asked.questions).drop_nulls("entity").unique(["question", "entity"]).sort("entity")
    gold = gold.with_columns(pl.col("answer").rank("dense").cast(pl.Int32))
    named = {
        number: (codes, answers)
        for number, codes, answers in gold.group_by("question").agg("entity", "answer").iter_rows()
    }
    answers = asked.questions["answers"].to_list()
    return [
        Example(
            sheet,
            list(dict.fromkeys(answers[number])),
            *(np.array(part, np.int32) for part in named.get(number, ([], []))),
        )
        for number, sheet in enumerate(read_sheets(reader, asked))
    ]
