"""What is said of a question: its answers with their evidence, how it was read, and any reason to doubt it."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from hyperqa.tasks.answerers.family import ALTERNATIVES
from hyperqa.tasks.answerers.parser.doubts import doubt, what_is_known
from hyperqa.tasks.answerers.parser.matching import Match
from hyperqa.tasks.answerers.parser.readings import Calibration, Reading, chance, is_empty
from hyperqa.tasks.answerers.parser.sheet import Sheet
from hyperqa.tasks.answerers.parser.wordings import Wordings, asks_year, year_in
from hyperqa.tasks.language.text import answer_key
from hyperqa.tasks.programs import english, sightings
from hyperqa.tasks.programs.evidence import evidence
from hyperqa.tasks.programs.executor import Executor
from hyperqa.tasks.programs.nodes import Code
from hyperqa.tasks.programs.sets import contains
from hyperqa.tasks.programs.sql import sql

Row = dict[str, Any]  # of `family.ANSWERS`
NONE = "none"
SURE = 0.72  # a wrong answer costs more than none, so an even chance is not enough
DOUBTED = 0.3  # the most probability that an answer keeps when there is a reason to doubt it
MAX_WITH_EVIDENCE = 200  # of a longer list, the rest is in its query
MAX_ALTERNATIVE_SET = 1000
_LEAST_SHARE = 0.01
_LEAST_SUPPORT = 0.001


class Replier:
    def __init__(self, executor: Executor, wordings: Wordings, calibration: Calibration) -> None:
        self.executor = executor
        self.world = executor.world
        self.wordings = wordings
        self.calibration = calibration

    def _answers(self, sheet: Sheet, reading: Reading, others: Sequence[Reading] = ()) -> dict[str, Code | None]:
        """A reading's answers, with the node behind each that is a member of a set.

        Those that other readings give too come first, and then the best known.
        """
        result = reading.result
        text = self.wordings.text(reading.item, result, sheet)
        if text is not None or is_empty(result):
            return {text: None} if text is not None else {}
        assert isinstance(result, np.ndarray)
        support = np.zeros(len(result))
        for other in others if len(result) > 1 else ():
            if isinstance(other.result, np.ndarray) and other.share >= _LEAST_SUPPORT:
                support += other.share * contains(other.result, result)
        ranked = result[np.lexsort((-self.world.degree(result), -support))]
        names = self.world.names(ranked)
        answers: dict[str, Code | None] = {}
        for name, code in zip(
            map(year_in, names) if asks_year(sheet, reading.item) else names, ranked.tolist(), strict=True
        ):
            answers.setdefault(name, code)
        return answers

    def _rows(self, reading: Reading, answers: dict[str, Code | None]) -> list[Row]:
        """An empty set has one row, "none", which is not in the set."""
        program = reading.program
        codes = [code for code in answers.values() if code is not None][:MAX_WITH_EVIDENCE] or None
        common: Row = {
            "operator": type(program).__name__.lower(),
            "probability": chance(reading, self.calibration),
            "reading": english.reading(self.world, program),
            "in_set": bool(answers),
            "evidence": [],
        }
        rows: list[Row] = [common | {"answer": answer} for answer in answers or [NONE]]
        for row, chains in zip(rows, evidence(self.executor, program, codes), strict=False):
            row["evidence"] = chains
        if sightings.looks_at_photos(self.world, program):
            certainties = sightings.confidence(self.executor, program, codes)
            boxes = sightings.boxes(self.executor, program, codes)
            for row, certainty, seen in zip(rows, certainties, boxes, strict=False):
                row["probability"] *= certainty
                row["boxes"] = json.dumps(seen)
        return rows

    def _alternatives(self, sheet: Sheet, others: list[Reading], given: list[str], choices: set[str]) -> list[Row]:
        """The other readings' first answers, up to a few rows in all."""
        rows: list[Row] = []
        for reading in others:
            room = ALTERNATIVES - min(len(given), ALTERNATIVES - 1) - len(rows)
            is_long = isinstance(reading.result, np.ndarray) and len(reading.result) > MAX_ALTERNATIVE_SET
            if room <= 0 or reading.share < _LEAST_SHARE or is_long:
                continue
            answers = _among(self._answers(sheet, reading), choices)
            said = {*given, *(row["answer"] for row in rows)}
            fresh = [answer for answer in answers if answer not in said][:room]
            for row in self._rows(reading, {answer: answers[answer] for answer in fresh}) if fresh else []:
                rows.append(row | {"in_set": False, "whole_set": list(answers)})
        return rows

    def _verdict(self, sheet: Sheet, best: Reading) -> Row:
        names = filter(None, map(sheet.name_of, best.parse.actions))
        return {
            "reading": english.reading(self.world, best.program),
            "sql": self.wordings.query(sheet, best.item, sql(self.world, best.program)),
            "named": [code for name in names for code in name.mention.codes if code < len(self.world.graph.degree)],
        }

    def reply(self, sheet: Sheet, found: list[Reading], offered: list[str], has_image: bool) -> list[Row]:
        """The first row holds the verdict. After the best reading's answers come the others', as alternatives."""
        choices = set(map(answer_key, offered))
        if choices:
            found = [reading for reading in found if _among(self._answers(sheet, reading), choices)]
        if not found:
            return [{"reason": "None of the choices answers it." if choices else "No reading fits the data."}]
        best, *others = found
        answers = _among(self._answers(sheet, best, others), choices)
        verdict = self._verdict(sheet, best)
        reason = doubt(self.executor, sheet, best, has_image)
        if reason:
            verdict["reason"] = reason + ("" if reason.endswith("?") else what_is_known(self.world, sheet))
            # What is not recorded is not "none", and a guess that has nothing of the question in it helps nobody.
            if not answers or _is_baseless(sheet, best):
                return [verdict]
        elif chance(best, self.calibration) < SURE:
            rival = f"It could also mean {english.reading(self.world, others[0].program)}." if others else None
            verdict["reason"] = rival or "Even the likeliest reading is unlikely."
        rows = self._rows(best, answers) + self._alternatives(sheet, others, list(answers), choices)
        for row in rows if reason else []:
            row["probability"] = min(row["probability"], DOUBTED)
        return [rows[0] | verdict, *rows[1:]]


def _among(answers: dict[str, Code | None], choices: set[str]) -> dict[str, Code | None]:
    return {answer: code for answer, code in answers.items() if answer_key(answer) in choices} if choices else answers


def _is_baseless(sheet: Sheet, reading: Reading) -> bool:
    """Whether the program uses no name, and either leaves out what looks like one or has nothing else that is said."""
    actions = list(reading.parse.actions)
    if sheet.menu.people or any(map(sheet.name_of, actions)):
        return False
    lacks_a_name = any(place and sheet.said(place, place).istitle() for place in reading.unexplained)
    return lacks_a_name or not sheet.matches[actions][:, :, : Match.SPAN].any()
