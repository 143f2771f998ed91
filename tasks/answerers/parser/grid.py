"""The grid of matches between a question's words and the actions on its menu."""

from functools import cache, lru_cache

import numpy as np

from hyperqa.tasks.answerers.parser.matching import DIRECT, Hits, Match, Matcher
from hyperqa.tasks.answerers.parser.names import Name
from hyperqa.tasks.answerers.parser.sheet import Floats
from hyperqa.tasks.answerers.parser.tokens import Words, places_of
from hyperqa.tasks.language import units
from hyperqa.tasks.language.quantities import Quantity
from hyperqa.tasks.language.words import CUES, FUNCTION
from hyperqa.tasks.programs.actions import MILLION
from hyperqa.tasks.programs.menu import OP_NUMBERS, Menu
from hyperqa.tasks.programs.nodes import forward_step, opposite, relation_of

_BACKWARDS = {Match.NOUN: Match.CONVERSE, Match.CONVERSE: Match.NOUN, Match.VERB: Match.BACK, Match.BACK: Match.VERB}
_ASKED_BACKWARDS = 0.3  # a whole question asks for a relation's tail
_MAX_MEANINGS = 3
_YEARS_OF_SLACK = 30


@cache
def _ops_called_by(word: str) -> list[int]:
    return [OP_NUMBERS[trait] for trait in CUES.get(word, ()) if trait in OP_NUMBERS]


def _best_meanings(hits: Hits) -> list[tuple[int, int]]:
    """For each word, the items that it matches best."""
    strengths: dict[int, dict[int, float]] = {}
    for (place, item), found in hits.items():
        if direct := [strength for match, strength in found.items() if match < DIRECT]:
            strengths.setdefault(place, {})[item] = max(direct) + found.get(Match.OWN, 0) + found.get(Match.CLASS, 0)
    return [
        (place, item)
        for place, items in strengths.items()
        for item in sorted(items, key=items.__getitem__, reverse=True)[:_MAX_MEANINGS]
        if items[item] > max(items.values()) - 1
    ]


class Grid:
    def __init__(self, matcher: Matcher) -> None:
        self.matcher = matcher
        self.schema = matcher.schema
        world = self.schema.world
        self._ranges = np.full((self.schema.steps, 2), np.nan)
        for step in np.flatnonzero(self.schema.to_values).tolist():
            if len(values := world.values(step)[1]):
                self._ranges[[step, opposite(step)]] = values.min(), values.max()
        known = set(filter(None, world.units))
        self._factors = lru_cache(lambda word: {unit: units.convert(1, word, unit) for unit in known})

    def fill(self, menu: Menu, words: Words, hits: Hits, likeness: Floats) -> Floats:
        matches = np.zeros((menu.size, len(words.tokens), len(Match)), np.float32)
        self._match_classes(matches, menu, hits, likeness)
        self._match_steps(matches[menu.first_step :], menu, hits, likeness)
        for action, name in enumerate(words.names, menu.first_name):
            self._match_name(matches, menu, action, name, hits)
        for action, quantity in enumerate(words.quantities, menu.first_amount):
            if places := places_of(quantity, words.tokens):
                matches[action, places, Match.SPAN] = 1
                self._match_amount(matches[menu.first_step :], menu, quantity, places)
        for place, token in enumerate(words.tokens):
            matches[_ops_called_by(token.stem), place, Match.CUE] = 1
        return matches

    def _match_classes(self, matches: Floats, menu: Menu, hits: Hits, likeness: Floats) -> None:
        rows = {self.matcher.first_class + number: row for row, number in enumerate(menu.classes)}
        grid = matches[menu.first_all : menu.first_keep]
        grid[:, :, Match.LIKE] = likeness[:, list(rows)].T
        for (place, item), found in hits.items():
            for match, strength in found.items() if item in rows else ():
                grid[rows[item], place, match] = strength
        matches[menu.first_keep : menu.first_step] = grid

    def _match_steps(self, grid: Floats, menu: Menu, hits: Hits, likeness: Floats) -> None:
        rows = {step: row for row, step in enumerate(menu.steps.tolist())}
        grid[:, :, Match.LIKE] = likeness[:, (menu.steps - 1) // 2].T
        for (place, item), found in hits.items():
            if item >= self.matcher.first_class:
                continue
            forward = rows.get(forward_step(item))
            backward = rows.get(opposite(forward_step(item)))
            for match, strength in found.items():
                if forward is not None:
                    grid[forward, place, match] = strength
                if backward is not None:
                    weight = _ASKED_BACKWARDS if match == Match.ASK else 1
                    grid[backward, place, _BACKWARDS.get(match, match)] = weight * strength
        for place, item in _best_meanings(hits):
            nearness = self.matcher.nearness(item)[menu.steps]
            for column, match in enumerate((Match.ARRIVES, Match.NEAR, Match.FAR)):
                np.maximum(grid[:, place, match], nearness[:, column], out=grid[:, place, match])

    def _match_name(self, matches: Floats, menu: Menu, action: int, name: Name, hits: Hits) -> None:
        first_class = self.matcher.first_class
        places = slice(name.mention.first, name.mention.last + 1)
        matches[action, places, Match.SPAN] = 1
        possible = [row for row, step in enumerate(menu.steps.tolist(), menu.first_step) if step in name.steps]
        matches[possible, places, Match.FITS] = 1
        for (place, item), found in hits.items():
            if item >= first_class:
                if name.item.kinds & self.schema.class_kinds[item - first_class]:
                    matches[action, place, Match.ARRIVES] = 1
            elif min(found) < DIRECT and name.steps & {forward_step(item), opposite(forward_step(item))}:
                matches[action, place, Match.HAS] = 1

    def _match_amount(self, grid: Floats, menu: Menu, quantity: Quantity, places: list[int]) -> None:
        """Which relations have values of this size, and in a unit of this kind."""
        lows, highs = self._ranges[menu.steps].T
        values = np.full(len(lows), quantity.low)
        factors = self._factors(quantity.unit) if quantity.unit and quantity.unit.lower() not in FUNCTION else {}
        for row, step in enumerate(menu.steps.tolist()) if factors else ():
            if factor := factors.get(self.schema.world.units[relation_of(step)] or ""):
                values[row] *= factor
                follows = quantity.unit[0].isalpha() or quantity.unit == "%"
                unit_words = len(quantity.unit.replace("/", " ").split()) if follows else 0
                grid[row, places[-1] : places[-1] + 1 + unit_words, Match.UNIT] = 1
        if quantity.unit.lower() == "m":
            values = np.where((values == quantity.low) & (highs >= MILLION), values * MILLION, values)
        slack = np.where(self.schema.dated[menu.steps], _YEARS_OF_SLACK, (highs - lows) / 2)
        is_near = (lows - slack <= values) & (values <= highs + slack)
        is_within = (np.floor(lows) <= values) & (values <= highs)
        grid[:, places, Match.FITS] = (0.5 * is_near + 0.5 * is_within)[:, None]
