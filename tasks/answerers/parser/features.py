"""What the network is told of each word and each action by itself. Stored weights rely on the order of these."""

import math

import numpy as np
from numpy.typing import NDArray

from hyperqa.tasks.answerers.parser.names import Name
from hyperqa.tasks.answerers.parser.sheet import Floats
from hyperqa.tasks.answerers.parser.tokens import Words, places_of
from hyperqa.tasks.language.lexicon import lexicon_stems
from hyperqa.tasks.language.words import FUNCTION, LIGHT
from hyperqa.tasks.linking.mentions import HOWS
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import Amount
from hyperqa.tasks.programs.menu import Menu
from hyperqa.tasks.programs.nodes import Step, is_forward, opposite
from hyperqa.tasks.programs.vocabulary import Vocabulary

_VALUE_TYPES = ("entity", "text", "number", "date", "boolean")
_QUANTITY_KINDS = ("number", "date", "day", "ordinal")
_CLASS_USES = ("all", "keep", "name")
# An action's features are which group it is in, then its group's own, which start at this place.
_STARTS = {"name": 6, "amount": 32, "all": 38, "keep": 38, "forward": 19, "backward": 19}
ACTION_FEATURES = 45
_IN_NAME, _IN_ORDINARY_NAME, _OPENS_NAME, _QUANTITY, _YEAR = 5, 6, 7, 8, 12
WORD_FEATURES = 13


def word_features(text: str, words: Words) -> Floats:
    features = np.zeros((len(words.tokens), WORD_FEATURES), np.float32)
    for row, token in zip(features, words.tokens, strict=True):
        word = token.stem
        has_comma = text[token.end : token.end + 1] == ","
        row[:_IN_NAME] = not word, word in FUNCTION, word in LIGHT, word in lexicon_stems(), has_comma
    for mention, *_ in words.names:
        features[mention.first : mention.last + 1, _IN_ORDINARY_NAME if mention.ordinary else _IN_NAME] = 1
        features[mention.first, _OPENS_NAME] = 1
    for quantity in words.quantities:
        places = places_of(quantity, words.tokens)
        features[places, _QUANTITY + _QUANTITY_KINDS.index(quantity.kind)] = 1
        features[places, _YEAR] = quantity.may_be_year
    return features


def _row(group: str, *values: float) -> Floats:
    row = np.zeros(ACTION_FEATURES, np.float32)
    row[list(_STARTS).index(group)] = 1
    row[_STARTS[group] : _STARTS[group] + len(values)] = values
    return row


class Features:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.schema = vocabulary.schema
        self._steps = np.stack([_row("forward"), *map(self._of_step, range(1, self.schema.steps))])
        classes = range(len(self.schema.classes))
        self._classes = {use: [self._of_class(use, number) for number in classes] for use in ("all", "keep")}

    def item_names(self, thresholds: list[Amount]) -> list[str]:
        """What each of `Sheet.item_rows` stands for. A checkpoint keeps its embeddings under these names."""
        steps = [f"{way} {name}" for name in self.schema.world.relations for way in ("forward", "backward")]
        classes = [f"{use} {name}" for name in self.schema.classes for use in _CLASS_USES]
        return ["", *steps, *classes, *(f"threshold {amount.text}" for amount in thresholds)]

    def _class_row(self, number: int, use: str) -> int:
        return self.schema.steps + len(_CLASS_USES) * number + _CLASS_USES.index(use)

    def _of_step(self, step: Step) -> Floats:
        schema, vocabulary = self.schema, self.vocabulary
        ends = schema.arrives[step]
        return _row(
            "forward" if is_forward(step) else "backward",
            *(schema.world.value_type(step) == name for name in _VALUE_TYPES),
            schema.single[step],
            schema.single[opposite(step)],
            bool(ends & schema.leaves[step]),
            schema.usual[step],
            "person" in vocabulary.broad_kinds(ends),
            "place" in vocabulary.broad_kinds(ends),
            not ends & ~vocabulary.nameless,
            vocabulary.may_be_who(ends),
        )

    def _of_class(self, use: str, number: int) -> Floats:
        kinds = self.schema.class_kinds[number]
        return _row(
            use,
            math.log1p(self.schema.class_sizes[number]) / 8,
            self.vocabulary.is_unnamed[number],
            not kinds & ~self.vocabulary.nameless,
            self.vocabulary.may_be_who(kinds),
            kinds.bit_count() > 1,
        )

    def _of_name(self, name: Name, names: list[Name]) -> Floats:
        mention = name.mention
        best_rival = max(other.degree for other in names if other.mention.overlaps(mention))
        return _row(
            "name",
            *(mention.how == how for how in HOWS),
            mention.ordinary,
            name.item.kinds > self.schema.entity_kinds,
            len(mention.codes) > 1,
            math.log1p(name.degree) / 5,
            name.degree / max(best_rival, 1),
            isinstance(name.item.node, nodes.Either),
        )

    def of_menu(self, menu: Menu, names: list[Name], thresholds: int) -> tuple[Floats, NDArray[np.int64]]:
        """Each action's features, and its item's row. The last amounts are `thresholds`."""
        features = np.zeros((menu.size, ACTION_FEATURES), np.float32)
        rows = np.zeros(menu.size, np.int64)
        for action, name in enumerate(names, menu.first_name):
            features[action] = self._of_name(name, names)
            of_class = self.schema.main_class(name.item.kinds)
            rows[action] = 0 if of_class is None else self._class_row(of_class, "name")
        first_threshold = menu.first_all - thresholds
        for action, (quantity, _) in enumerate(menu.amounts, menu.first_amount):
            kinds = (quantity.kind == kind for kind in _QUANTITY_KINDS)
            features[action] = _row("amount", *kinds, quantity.may_be_year, action >= first_threshold)
        rows[first_threshold : menu.first_all] = self._class_row(len(self.schema.classes), "all") + np.arange(
            thresholds
        )
        for use, first in (("all", menu.first_all), ("keep", menu.first_keep)):
            for action, number in enumerate(menu.classes, first):
                features[action] = self._classes[use][number]
                rows[action] = self._class_row(number, use)
        features[menu.first_step :] = self._steps[menu.steps]
        rows[menu.first_step :] = menu.steps
        return features, rows
