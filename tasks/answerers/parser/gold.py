"""Answered questions, and how nearly a program's result is their answer."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from hyperqa.tasks.answerers.family import Asked
from hyperqa.tasks.answerers.parser.batches import Trace
from hyperqa.tasks.answerers.parser.reader import Reader
from hyperqa.tasks.answerers.parser.sheet import Sheet
from hyperqa.tasks.answerers.parser.wordings import Wordings, asks_year, split_number, year_in
from hyperqa.tasks.language.text import answer_key
from hyperqa.tasks.programs.actions import FORMATS, Item
from hyperqa.tasks.programs.executor import Result
from hyperqa.tasks.programs.world import Codes

_CLOSE = 0.0051  # answers are often rounded to two decimals
_MAX_EXCESS = 30  # a set this many times too large is no answer, whatever it holds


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
        if result is None:
            return 0.0
        if isinstance(result, float):
            return float(self._is_number(item, result, wordings))
        if isinstance(result, bool) or item.wording:
            text = wordings.text(item, result, self.sheet)
            return float(text is not None and answer_key(text) == self.word)
        may_be_years = 0 < len(result) <= _MAX_EXCESS * len(self.answers) and asks_year(self.sheet, item)
        if may_be_years and set(map(year_in, self.sheet.menu.schema.world.names(result))) == set(self.answers):
            return 1.0
        return self.overlap(result)

    def _is_number(self, item: Item, result: float, wordings: Wordings) -> bool:
        """A format that training has must be chosen. One that it lacks cannot be."""
        if self.number is None:
            return False
        form, number = self.number
        wanted = FORMATS[wordings.formats.index(form)] if form in wordings.formats else ""
        return abs(number - result) < _CLOSE and item.wording == wanted

    def overlap(self, result: Codes) -> float:
        if not len(self.codes) or not 0 < len(result) <= _MAX_EXCESS * len(self.codes):
            return 0.0
        rows = self.codes.searchsorted(result).clip(max=len(self.codes) - 1)
        hits = rows[self.codes[rows] == result]
        found = len(set(self.named_by[hits].tolist()))
        return 2 * found / (len(self.answers) + found + len(result) - len(hits))


def examples(reader: Reader, asked: Asked) -> list[Example]:
    knowledge = reader.schema.world.knowledge
    gold = knowledge.gold(asked.questions).drop_nulls("entity").unique(["question", "entity"]).sort("entity")
    gold = gold.with_columns(pl.col("answer").rank("dense").cast(pl.Int32))
    named = {
        number: (codes, answers)
        for number, codes, answers in gold.group_by("question").agg("entity", "answer").iter_rows()
    }
    found = []
    for number, (sheet, answers) in enumerate(
        zip(reader.read_all(asked), asked.questions["answers"].to_list(), strict=True)
    ):
        codes, named_by = named.get(number, ([], []))
        found.append(
            Example(sheet, list(dict.fromkeys(answers)), np.array(codes, np.int32), np.array(named_by, np.int32))
        )
    return found
