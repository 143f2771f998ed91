"""What is said of a question: its answers with their evidence, how it was read, and any reason to doubt it."""

import json
import math
import re
from typing import Any

import numpy as np

from hyperqa.tasks.answerers.family import ALTERNATIVES
from hyperqa.tasks.answerers.parser.matching import Match, Matcher
from hyperqa.tasks.answerers.parser.readings import Reading, is_empty
from hyperqa.tasks.answerers.parser.sheet import Sheet
from hyperqa.tasks.answerers.parser.wordings import Wordings, asks_year, year_in
from hyperqa.tasks.language import units
from hyperqa.tasks.language.text import answer_key, name_key
from hyperqa.tasks.programs import english, gaps, nodes, sightings
from hyperqa.tasks.programs.evidence import evidence
from hyperqa.tasks.programs.executor import Executor
from hyperqa.tasks.programs.sql import sql

Row = dict[str, Any]  # of `family.ANSWERS`
Calibration = tuple[float, float, float]  # weights of a reading's share and of its program's score, and a shift
NONE = "none"
SURE = 0.72  # a wrong answer costs more than none, so an even chance is not enough
DOUBTED = 0.3  # the most probability that an answer keeps when there is a reason to doubt it
MAX_WITH_EVIDENCE = 200  # of a longer list, the rest is in its query
_MAX_NAMED = 4
_LEAST_SHARE = 0.01
_THIS_PHOTO = re.compile(
    r"\b((this|that) (photo|photograph|picture|image)\b|in the (photo|picture|image)\W*$)", re.IGNORECASE
)
_GAPS = ("unknown", "n/a", "not known", "not available", "?", "-", "null", "tbd")
_UNLIKELY = "Even the likeliest reading is unlikely."
_NO_READING = "No reading of the question fits this knowledge base."


def signals(reading: Reading) -> list[float]:
    share = min(max(reading.share, 1e-4), 1 - 1e-4)
    return [math.log(share / (1 - share)), max(reading.score, -15.0), 1.0]


def chance(reading: Reading, calibration: Calibration) -> float:
    return 0.5 + 0.5 * math.tanh(float(np.dot(signals(reading), calibration)) / 2)


class Replier:
    def __init__(self, matcher: Matcher, executor: Executor, wordings: Wordings, calibration: Calibration) -> None:
        self.matcher, self.executor, self.world = matcher, executor, executor.world
        self.wordings, self.calibration = wordings, calibration

    def _unexplained(self, sheet: Sheet, reading: Reading) -> str | None:
        if not reading.unexplained:
            return None
        runs: list[list[int]] = []
        for place in reading.unexplained:
            if runs and runs[-1][-1] == place - 1:
                runs[-1].append(place)
            else:
                runs.append([place])
        said = english.listed([f'"{sheet.said(run[0], run[-1])}"' for run in runs], "and")
        if any(
            not sheet.tokens[place].word or sheet.matches[:, place, : Match.ARRIVES].any()
            for place in reading.unexplained
        ):
            return f"No reading that fits the data accounts for {said}."
        unknown = sheet.said(runs[0][0], runs[0][-1])
        if unknown[0].isupper() and runs[0][0]:
            nearest = ", ".join(self.world.knowledge.names.nearest(unknown, 3))
            return f"The data has nothing called {said}." + f" The nearest names: {nearest}." * bool(nearest)
        return f"The data has no relation, class or name that matches {said}."

    def _namesakes(self, sheet: Sheet, reading: Reading) -> str | None:
        """Where a name fits several things and the answer depends on which, ask."""
        menu = sheet.menu
        for action in reading.parse.actions:
            name = sheet.names[action - menu.first_name] if menu.first_name <= action < menu.first_amount else None
            if not name or not isinstance(name.item.node, nodes.Named) or not name.item.node.codes[1:]:
                continue
            number, fitting = action - menu.first_name, []
            for code in name.item.node.codes[: 2 * _MAX_NAMED]:
                menu.names[number] = name.item._replace(node=nodes.Named((code,)))
                result = self.executor.run(menu.run(list(reading.parse.actions)).node)
                if not is_empty(result):
                    fitting.append((code, repr(result)))
            menu.names[number] = name.item
            if len({result for _, result in fitting}) > 1:
                options = english.listed([self._told_apart(code) for code, _ in fitting[:_MAX_NAMED]], "or")
                return f'Which is meant by "{sheet.said(name.mention.first, name.mention.last)}": {options}?'
        return None

    def _told_apart(self, code: int) -> str:
        name = self.world.name(code)
        return name if self.world.id_of(code) == name else f"{name} [{self.world.id_of(code)}]"

    def _foreign_unit(self, sheet: Sheet, reading: Reading) -> str | None:
        """A number in a unit cannot be compared with values whose unit is unknown and which it is far from."""
        menu = sheet.menu
        for before, action in zip(reading.parse.stacks, reading.parse.actions, strict=False):
            if action >= menu.first_step and before[-1].form == "amount":
                quantity, text = before[-1].amounts[0]
                places = [
                    place
                    for place, token in enumerate(sheet.tokens)
                    if token.start < quantity.end and quantity.start < token.end
                ]
                far = places and not sheet.matches[action, places[0], Match.FITS]
                unit = self.world.units[nodes.relation_of(int(menu.steps[action - menu.first_step]))]
                if quantity.unit and (far or unit) and len(quantity.unit) > 1 - (quantity.unit in "mg$€£"):
                    comparable = unit and units.convert(1, quantity.unit, unit) is not None
                    if (
                        not comparable
                        and quantity.unit.lower() not in ("in", "at", "a", "as")
                        and units.is_unit(quantity.unit)
                    ):
                        return (
                            f"The data does not give this in a unit that {text} {quantity.unit} can be compared with."
                        )
        return None

    def _says_nothing(self, sheet: Sheet, reading: Reading) -> str | None:
        """An answer that only repeats the question's name, or that is the source's own word for a gap."""
        result = reading.result
        names = self.world.names(result) if isinstance(result, np.ndarray) and len(result) <= 2 else []
        if names and all(name.lower() in _GAPS for name in names):
            return f'The data records this only as "{names[0]}".'
        if isinstance(reading.program, nodes.Named) and name_key(self.world.name(reading.program.codes[0])) in name_key(
            sheet.text
        ):
            return "The question names this, but asks for nothing that the data has about it."
        return None

    def _lacks_photo(self, sheet: Sheet, has_image: bool) -> str | None:
        if has_image or not _THIS_PHOTO.search(sheet.text):
            return None
        return "The question is about one photo, and none was given. Pass --image."

    def doubt(self, sheet: Sheet, reading: Reading) -> str | None:
        uncalled = (
            f"The likeliest reading uses {english.listed(reading.uncalled, 'and')}, which nothing in the question asks for."
            if reading.uncalled
            else None
        )
        return (
            self._unexplained(sheet, reading)
            or (uncalled and uncalled.replace("_", " "))
            or gaps.gap(self.executor, reading.program)
            or self._says_nothing(sheet, reading)
            or self._namesakes(sheet, reading)
            or self._foreign_unit(sheet, reading)
        )

    def _known(self, sheet: Sheet) -> str:
        """What the data does say of the thing that was asked about."""
        names = [name for name in sheet.names if not name.mention.ordinary and name.mention.how == "exact"]
        facts = gaps.known_about(self.world, names[0].mention.codes[0]) if names else []
        told = "; ".join(" ".join(fact).replace("^", "is ") for fact in facts if not fact[1].startswith("^"))
        return f" It does say: {told}." if told else ""

    def _answers(self, sheet: Sheet, reading: Reading, limit: int | None) -> tuple[list[str], list[int] | None]:
        """A reading's answers, the best known first, and the node behind each where they are members of a set."""
        result = reading.result
        text = self.wordings.text(reading.item, result, sheet.menu.people and sheet.menu.people.node)
        if text is not None or is_empty(result):
            return [text or NONE], None
        assert isinstance(result, np.ndarray)
        ranked = result[np.argsort(-self.world.degree(result), kind="stable")][:limit]
        names = self.world.names(ranked)
        if asks_year(sheet, reading.item):
            names = list(map(year_in, names))
        codes: dict[str, int] = {}
        for name, code in zip(names, ranked.tolist(), strict=True):
            codes.setdefault(name, code)
        return list(codes), list(codes.values())[:MAX_WITH_EVIDENCE]

    def _rows(self, sheet: Sheet, reading: Reading, limit: int | None) -> list[Row]:
        program = reading.program
        answers, codes = self._answers(sheet, reading, limit)
        likelihood = chance(reading, self.calibration)
        common = {
            "operator": type(program).__name__.lower(),
            "probability": likelihood,
            "reading": english.reading(self.world, program),
            "in_set": answers != [NONE] or codes is not None,
            "evidence": [],
        }
        rows = [common | {"answer": answer} for answer in answers]
        for row, chains in zip(rows, evidence(self.executor, program, codes), strict=False):
            row["evidence"] = chains
        if sightings.looks_at_photos(self.world, program):
            certainties = sightings.confidence(self.executor, program, codes)
            boxes = sightings.boxes(self.executor, program, codes)
            for row, certainty, seen in zip(rows, certainties, boxes, strict=False):
                row |= {"probability": likelihood * certainty, "boxes": json.dumps(seen)}
        return rows

    def reply(self, sheet: Sheet, found: list[Reading], choices: list[str], has_image: bool) -> list[Row]:
        """The first row holds the verdict. After the best reading's answers come the others', as alternatives."""
        allowed = set(map(answer_key, choices))
        rows: list[Row] = []
        best = None
        for reading in found[:ALTERNATIVES]:
            if rows and (reading.share < _LEAST_SHARE or len(rows) >= ALTERNATIVES):
                break
            given = {row["answer"] for row in rows}
            more = self._rows(sheet, reading, ALTERNATIVES if rows else None)
            more = [
                row
                for row in more
                if row["answer"] not in given and (not allowed or answer_key(row["answer"]) in allowed)
            ]
            if rows:
                rows += [row | {"in_set": False} for row in more if row["answer"] != NONE][: ALTERNATIVES - len(rows)]
            elif more:
                rows, best = more, reading
        if best is None:
            return [{"reason": "None of the choices answers the question." if found else _NO_READING}]
        reason = self._lacks_photo(sheet, has_image) or self.doubt(sheet, best)
        if not reason and chance(best, self.calibration) < SURE:
            rival = next((other for other in found if other is not best), None)
            reason = f"It could also mean {english.reading(self.world, rival.program)}." if rival else _UNLIKELY
        elif reason:
            rows = [row | {"probability": min(row["probability"], DOUBTED)} for row in rows]
            reason += "" if reason.endswith("?") else self._known(sheet)
            if rows[0]["answer"] == NONE and not rows[0]["in_set"]:  # it is not recorded, which is not "none"
                rows = [{}]
        rows[0] |= {
            "reading": english.reading(self.world, best.program),
            "sql": self.wordings.query(sheet, best.item, sql(self.world, best.program)),
            "reason": reason,
        }
        menu = sheet.menu
        used = [
            sheet.names[action - menu.first_name]
            for action in best.parse.actions
            if menu.first_name <= action < menu.first_amount
        ]
        rows[0]["named"] = [code for name in used for code in name.mention.codes if code < len(self.world.graph.degree)]
        return rows
