"""A question laid out for the network: its words, its menu of actions, and how each word matches each action."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hyperqa.tasks.answerers.parser.matching import DIRECT, Hits, Match, Matcher
from hyperqa.tasks.answerers.parser.names import Name, NameOffer
from hyperqa.tasks.language import units
from hyperqa.tasks.language.lexicon import lexicon_stems
from hyperqa.tasks.language.quantities import Quantity, find_quantities
from hyperqa.tasks.language.words import CUES, FUNCTION, LIGHT, stem
from hyperqa.tasks.linking.mentions import HOWS, Mention, Token, tokenize
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import MAX_LEGS, MILLION, Amount, Item
from hyperqa.tasks.programs.menu import OP_NUMBERS, Menu
from hyperqa.tasks.programs.nodes import Step, forward_step, is_forward, opposite, relation_of

Floats = NDArray[np.float32]
MAX_WORDS = 60
MAX_AMOUNTS = 6
MAX_STEPS = 160  # of a larger schema, a question is offered those near its words and names
MAX_CLASSES = 32
_FAR_STEPS = 40  # on the shortlist, beside those that leave the names
_HUB = 2000  # edges
_GROUPS = ("name", "amount", "all", "keep", "forward", "backward")
_VALUE_TYPES = ("entity", "text", "number", "date", "boolean")
_QUANTITY_KINDS = ("number", "date", "day", "ordinal")
_OWN_FEATURES = 13  # each group has this many places of its own
ACTION_FEATURES = len(_GROUPS) + 3 * _OWN_FEATURES
WORD_FEATURES = 13
_SWAPPED = {Match.NOUN: Match.CONVERSE, Match.CONVERSE: Match.NOUN, Match.VERB: Match.BACK, Match.BACK: Match.VERB}


@dataclass
class Sheet:
    text: str
    tokens: list[Token]  # a long name or a date is one token, with no word
    names: list[Name]  # their mentions count in these tokens
    hits: Hits
    menu: Menu
    word_features: Floats  # T
    action_features: Floats  # A
    item_rows: NDArray[np.int64]  # A: see `Reader.item_names`
    matches: Floats  # A T F

    def said(self, first: int, last: int) -> str:
        return self.text[self.tokens[first].start : self.tokens[last].end]

    @property
    def wording(self) -> str:
        """What questions that differ only in their names and amounts share."""
        return " ".join(token.stem or "@" for token in self.tokens)


def _features(group: str, *values: float) -> Floats:
    row = np.zeros(ACTION_FEATURES, np.float32)
    row[_GROUPS.index(group)] = 1
    start = len(_GROUPS) + _OWN_FEATURES * {"name": 0, "forward": 1, "backward": 1}.get(group, 2)
    start += 6 * (group in ("all", "keep"))
    row[start : start + len(values)] = values
    return row


@cache
def _cue_ops(word_stem: str) -> list[int]:
    return [OP_NUMBERS[trait] for trait in CUES.get(word_stem, ()) if trait in OP_NUMBERS]


def _without_idle_prepositions(tokens: list[Token]) -> list[Token]:
    """ "Over" compares only before a number, a name or "average", or in "5 or over". Elsewhere it is as good as "in"."""
    words = [token.word for token in tokens]

    def compares(place: int) -> bool:
        ahead = words[place + 1 : place + 5]
        is_bound = ahead[:1] == [""] or "average" in ahead[:2] or (words[place] != "over" and "" in ahead)
        return is_bound or words[place - 1] in ("or", "and")

    return [
        token._replace(word="in", stem="in") if token.word in ("over", "under") and not compares(place) else token
        for place, token in enumerate(tokens)
    ]


class Reader:
    """Makes sheets for one schema."""

    def __init__(self, matcher: Matcher) -> None:
        self.matcher, self.schema, self.vocabulary = matcher, matcher.schema, matcher.vocabulary
        self.thresholds: list[Amount] = []  # amounts that a wording only implies
        self.wordings: tuple[str, ...] = ()  # the ops that word a result
        self.offer = NameOffer(matcher)
        schema = self.schema
        self._steps = [
            step
            for step in range(1, schema.steps)
            if is_forward(step) or relation_of(step) not in self.vocabulary.typing
        ]
        self._step_features = np.stack([_features("forward"), *map(self._describe_step, range(1, schema.steps))])
        self._class_sizes = [len(schema.world.members(name)) for name in schema.classes]
        described = [
            (
                math.log1p(size) / 8,
                unnamed,
                not kinds & ~self.vocabulary.nameless,
                self.vocabulary.may_be_who(kinds),
                kinds.bit_count() > 1,
            )
            for size, unnamed, kinds in zip(
                self._class_sizes, self.vocabulary.is_unnamed, schema.class_kinds, strict=True
            )
        ]
        self._class_features = {group: [_features(group, *row) for row in described] for group in ("all", "keep")}
        self._ranges = np.full((schema.steps, 2), np.nan)
        for step in np.flatnonzero(schema.to_values).tolist():
            if len(values := schema.world.values(step)[1]):
                self._ranges[[step, opposite(step)]] = values.min(), values.max()
        self._units = {unit for unit in schema.world.units if unit}
        self._factors = cache(lambda word: {unit: units.convert(1, word, unit) for unit in self._units})

    def item_names(self) -> list[str]:
        """What each of `Sheet.item_rows` stands for. A checkpoint keeps its embeddings under these names."""
        steps = [f"{way} {name}" for name in self.schema.world.relations for way in ("forward", "backward")]
        classes = [f"{use} {name}" for name in self.schema.classes for use in ("all", "keep", "name")]
        return ["", *steps, *classes, *(f"threshold {amount.text}" for amount in self.thresholds)]

    def _describe_step(self, step: Step) -> Floats:
        schema = self.schema
        value_type = schema.world.value_type(step)
        return _features(
            "forward" if is_forward(step) else "backward",
            *(value_type == name for name in _VALUE_TYPES),
            schema.single[step],
            schema.single[opposite(step)],
            bool(schema.arrives[step] & schema.leaves[step]),
            schema.usual[step],
            "person" in self.vocabulary.broad_kinds(schema.arrives[step]),
            "place" in self.vocabulary.broad_kinds(schema.arrives[step]),
            not schema.arrives[step] & ~self.vocabulary.nameless,
            self.vocabulary.may_be_who(schema.arrives[step]),
        )

    def _words(self, text: str, given: list[tuple[int, int, int]]) -> tuple[list[Token], list[Name], list[Quantity]]:
        """The tokens, with slips mended and the words of names and amounts blanked and run together."""
        tokens = tokenize(text)
        mentions = self.offer.finder.find(text, tokens)
        for code, start, end in given:
            inside = [place for place, token in enumerate(tokens) if start <= token.start < end]
            if inside:
                mention = Mention(inside[0], inside[-1], (code,), "exact")
                same = [other for other in mentions if other[:2] == mention[:2] and code in other.codes]
                mentions = [other for other in mentions if not other.overlaps(mention)] + (same or [mention])
        names = self.offer.offer(text, tokens, sorted(mentions))
        # A number within a longer name is no amount.
        spans = [
            (tokens[name.mention.first].start, tokens[name.mention.last].end)
            for name in names
            if name.mention.how == "exact"
        ]
        quantities = [
            quantity
            for quantity in find_quantities(text)
            if not any(
                start <= quantity.start and quantity.end <= end and end - start > quantity.end - quantity.start + 4
                for start, end in spans
            )
        ][:MAX_AMOUNTS]
        merged: list[Token] = []
        places, previous = [], None
        for place, token in enumerate(tokens):
            holders = [name for name in names if name.mention.first <= place <= name.mention.last]
            counted = [quantity for quantity in quantities if quantity.start < token.end and token.start < quantity.end]
            named = [name for name in holders if not name.mention.ordinary]
            spans_here = {name.mention[:2] for name in holders}
            is_alone = len(spans_here) == 1 and not any(
                other.mention.overlaps(holders[0].mention) and other.mention[:2] not in spans_here for other in names
            )
            keeps_word = not is_alone or holders[0].mention.first == holders[0].mention.last if named else True
            if counted or (named and not (keeps_word and self.matcher.is_known(token.stem))):
                token = token._replace(word="", stem="")
            elif (
                not (place and text[token.start].isupper()) and (word := self.matcher.respelt(token.word)) != token.word
            ):
                token = token._replace(word=word, stem=stem(word))
            holding = (spans_here, counted)
            if not token.word and merged and not merged[-1].word and holding == previous:
                merged[-1] = merged[-1]._replace(end=token.end)
            else:
                merged.append(token)
            places.append(len(merged) - 1)
            previous = holding
        merged = _without_idle_prepositions(merged)
        moved = [
            name.mention._replace(first=places[name.mention.first], last=places[name.mention.last]) for name in names
        ]
        names = [
            name._replace(mention=mention)
            for name, mention in zip(names, moved, strict=True)
            if mention.last < MAX_WORDS
        ]
        return merged[:MAX_WORDS] or [Token(0, 0, "", "")], names, quantities

    def _said_and_reachable(self, starts: list[Name], said: NDArray[np.int64]) -> NDArray[np.int64]:
        """The steps that the question's words match, and that a few such steps from its names can take."""
        world, found = self.schema.world, [said[:0]]
        frontier = np.array(
            [code for name in starts if not name.mention.ordinary for code in name.mention.codes], np.int32
        )
        for _ in range(MAX_LEGS):
            steps, ends = world.edges_from(frontier[world.degree(frontier) < _HUB][: _HUB // 10])
            is_said = np.isin(steps, said)
            found.append(steps[is_said])
            frontier = np.unique(ends[is_said])
        return np.unique(np.concatenate(found))

    def _shortlist(
        self, hits: Hits, likeness: Floats, starts: list[Name], needed: list[Step]
    ) -> tuple[list[Step], list[int]]:
        """The steps and classes on offer, so that a question's cost does not grow with the schema."""
        first_class, classes = self.matcher.first_class, list(range(len(self.schema.classes)))
        if len(self._steps) <= MAX_STEPS and len(classes) <= MAX_CLASSES:
            return self._steps, classes
        fitness = likeness.max(0)
        for (_, item), found in hits.items():
            fitness[item] += 2 * found.get(Match.OWN, 0) + (
                max(found, key=lambda match: match < DIRECT) < DIRECT
            ) * max(found.values())
        near = {step for name in starts for step in name.steps}
        worth = np.repeat(fitness[:first_class], 2) + 1e-3 * np.log1p(self.schema.edges[1:])
        said = np.flatnonzero(worth > 1) + 1
        worth[np.array(sorted(near), int) - 1] += 3
        worth[self._said_and_reachable(starts, said) - 1] += 3
        worth[np.array(needed, int) - 1] = np.inf
        best = np.argsort(-worth)[: min(len(near) + _FAR_STEPS, MAX_STEPS)] + 1
        likely = np.argsort(-fitness[first_class:] - 1e-3 * np.log1p(self._class_sizes))[: MAX_CLASSES // 2]
        return sorted(best.tolist()), sorted(likely.tolist())

    def read(
        self,
        text: str,
        people: nodes.Pictured | None = None,
        given: list[tuple[int, int, int]] | None = None,
        needed: list[Step] | None = None,
    ) -> Sheet:
        """`given` are (code, start, end) of names that the user has settled. `needed` steps are sure to be offered."""
        tokens, names, quantities = self._words(text, given or [])
        hits = self.matcher.hits([token.stem for token in tokens])
        likeness = np.zeros((len(tokens), len(self.matcher.terms)), np.float32)
        for place, token in enumerate(tokens):
            if token.word and token.word not in FUNCTION:
                likeness[place] = self.matcher.likeness(token.word)
        pictured = self.offer.name(Mention(0, 0, (), "exact"), list(people.codes)) if people and people.codes else None
        steps, classes = self._shortlist(hits, likeness, [*names, *filter(None, [pictured])], needed or [])
        amounts = [Amount(quantity, text[quantity.start : quantity.end]) for quantity in quantities]
        menu = Menu(
            self.schema,
            self._starts(names, hits),
            amounts + self.thresholds,
            classes,
            steps,
            pictured.item._replace(node=people) if pictured else None,
            self.wordings,
        )
        matches = np.zeros((menu.size, len(tokens), len(Match)), np.float32)
        sheet = Sheet(
            text,
            tokens,
            names,
            hits,
            menu,
            self._word_features(text, tokens, names),
            *self._actions(menu, names),
            matches,
        )
        self._match_schema(sheet, likeness)
        self._match_names(sheet)
        self._match_amounts(sheet, quantities)
        for place, token in enumerate(tokens):
            matches[_cue_ops(token.stem), place, Match.CUE] = 1
        return sheet

    def _starts(self, names: list[Name], hits: Hits) -> list[Item]:
        """Among many relations that mean nearly the same, a name takes those that it has, or the very one asked for."""
        if not self.schema.is_large:
            return [name.item for name in names]
        said = {item for (_, item), found in hits.items() if Match.OWN in found and found.get(Match.PART) == 1}
        asked = {forward_step(item) for item in said if item < self.matcher.first_class}
        return [name.item._replace(only=name.steps | asked) for name in names]

    def _word_features(self, text: str, tokens: list[Token], names: list[Name]) -> Floats:
        features = np.zeros((len(tokens), WORD_FEATURES), np.float32)
        for row, token in zip(features, tokens, strict=True):
            word = token.stem
            row[:5] = (
                not word,
                word in FUNCTION,
                word in LIGHT,
                word in lexicon_stems(),
                text[token.end : token.end + 1] == ",",
            )
        for name in names:
            mention = name.mention
            features[mention.first : mention.last + 1, 5 + mention.ordinary] = 1
            features[mention.first, 7] = 1
        return features

    def _actions(self, menu: Menu, names: list[Name]) -> tuple[Floats, NDArray[np.int64]]:
        schema = self.schema
        features, rows = np.zeros((menu.size, ACTION_FEATURES), np.float32), np.zeros(menu.size, np.int64)
        for number, name in enumerate(names, menu.first_name):
            mention, kind = name.mention, name.item.kinds.bit_length() - 1
            is_value = schema.value_relation(kind) is not None
            rivals = max(other.degree for other in names if other.mention.overlaps(mention))
            features[number] = _features(
                "name",
                *(mention.how == how for how in HOWS),
                mention.ordinary,
                is_value,
                len(mention.codes) > 1,
                math.log1p(name.degree) / 5,
                name.degree / max(rivals, 1),
                isinstance(name.item.node, nodes.Either),
            )
            if not is_value and schema.classes_of[kind]:
                rows[number] = schema.steps + 3 * max(schema.classes_of[kind], key=self._class_sizes.__getitem__) + 2
        first_threshold = menu.first_all - len(self.thresholds)
        for number, (quantity, _) in enumerate(menu.amounts, menu.first_amount):
            kinds = (quantity.kind == kind for kind in _QUANTITY_KINDS)
            features[number] = _features("amount", *kinds, quantity.may_be_year, number >= first_threshold)
        rows[first_threshold : menu.first_all] = (
            schema.steps + 3 * len(schema.classes) + np.arange(len(self.thresholds))
        )
        for use, (group, first) in enumerate((("all", menu.first_all), ("keep", menu.first_keep))):
            for number, of_class in enumerate(menu.classes, first):
                features[number] = self._class_features[group][of_class]
                rows[number] = schema.steps + 3 * of_class + use
        features[menu.first_step :] = self._step_features[menu.steps]
        rows[menu.first_step :] = menu.steps
        return features, rows

    def _match_schema(self, sheet: Sheet, likeness: Floats) -> None:
        menu, matches, first_class = sheet.menu, sheet.matches, self.matcher.first_class
        steps = {step: number for number, step in enumerate(menu.steps.tolist(), menu.first_step)}
        classes = {first_class + of_class: place for place, of_class in enumerate(menu.classes)}
        matches[menu.first_step :, :, Match.LIKE] = likeness[:, (menu.steps - 1) // 2].T
        matches[menu.first_all : menu.first_step, :, Match.LIKE] = likeness[:, [*classes, *classes]].T
        for (place, item), found in sheet.hits.items():
            if item >= first_class and item in classes:
                for match, strength in found.items():
                    matches[menu.first_all + classes[item], place, match] = strength
                    matches[menu.first_keep + classes[item], place, match] = strength
            for step in (forward_step(item), forward_step(item) + 1) if item < first_class else ():
                for match, strength in found.items() if step in steps else ():
                    if not is_forward(step):
                        strength, match = strength * (0.3 if match == Match.ASK else 1), _SWAPPED.get(match, match)
                    matches[steps[step], place, match] = strength
        for place, item in self._meant(sheet):
            nearness = self.matcher.nearness(item)[menu.steps]
            for column, match in enumerate((Match.ARRIVES, Match.NEAR, Match.FAR)):
                view = matches[menu.first_step :, place, match]
                np.maximum(view, nearness[:, column], out=view)

    def _meant(self, sheet: Sheet) -> list[tuple[int, int]]:
        """For each word, the items that it matches best."""
        strengths: dict[int, dict[int, float]] = {}
        for (place, item), found in sheet.hits.items():
            if direct := [strength for match, strength in found.items() if match < DIRECT]:
                strength = max(direct) + found.get(Match.OWN, 0) + found.get(Match.CLASS, 0)
                strengths.setdefault(place, {})[item] = strength
        return [
            (place, item)
            for place, items in strengths.items()
            for item in sorted(items, key=items.__getitem__, reverse=True)[:3]
            if items[item] > max(items.values()) - 1
        ]

    def _match_names(self, sheet: Sheet) -> None:
        menu, matches, first_class = sheet.menu, sheet.matches, self.matcher.first_class
        steps = menu.steps.tolist()
        for number, name in enumerate(sheet.names, menu.first_name):
            words = slice(name.mention.first, name.mention.last + 1)
            matches[number, words, Match.SPAN] = 1
            matches[
                [place for place, step in enumerate(steps, menu.first_step) if step in name.steps], words, Match.FITS
            ] = 1
            for (place, item), found in sheet.hits.items():
                if item >= first_class:
                    if name.item.kinds & self.schema.class_kinds[item - first_class]:
                        matches[number, place, Match.ARRIVES] = 1
                elif min(found) < DIRECT and (forward_step(item) in name.steps or forward_step(item) + 1 in name.steps):
                    matches[number, place, Match.HAS] = 1

    def _match_amounts(self, sheet: Sheet, quantities: list[Quantity]) -> None:
        menu, matches, world = sheet.menu, sheet.matches, self.schema.world
        lows, highs = self._ranges[menu.steps].T
        for number, quantity in enumerate(quantities, menu.first_amount):
            places = [
                place
                for place, token in enumerate(sheet.tokens)
                if quantity.start < token.end and token.start < quantity.end
            ]
            if not places:
                continue
            matches[number, places, Match.SPAN] = 1
            sheet.word_features[places, 8 + _QUANTITY_KINDS.index(quantity.kind)] = 1
            sheet.word_features[places, 12] = quantity.may_be_year
            values = np.full(len(lows), quantity.low)
            if quantity.unit and self._units and quantity.unit.lower() not in FUNCTION:
                factors = self._factors(quantity.unit)
                for place, step in enumerate(menu.steps.tolist()):
                    if factor := factors.get(world.units[relation_of(step)]):
                        values[place] *= factor
                        words = len(quantity.unit.replace("/", " ").split()) * (
                            quantity.unit[0].isalpha() or quantity.unit == "%"
                        )
                        matches[menu.first_step + place, places[-1] : places[-1] + 1 + words, Match.UNIT] = 1
            if quantity.unit.lower() == "m":
                values = np.where((values == quantity.low) & (highs >= MILLION), values * MILLION, values)
            slack = np.where(self.schema.dated[menu.steps], 30, (highs - lows) / 2)
            fits = 0.5 * ((lows - slack <= values) & (values <= highs + slack)) + 0.5 * (
                (np.floor(lows) <= values) & (values <= highs)
            )
            matches[menu.first_step :, places, Match.FITS] = fits[:, None]
