"""A question laid out for the network: its words, its menu of actions, and how each word matches each action."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hyperqa.tasks.answerers.parser.matching import Hits
from hyperqa.tasks.answerers.parser.names import Name
from hyperqa.tasks.language.text import name_key
from hyperqa.tasks.linking.mentions import Token
from hyperqa.tasks.programs.menu import Menu

Floats = NDArray[np.float32]


@dataclass
class Sheet:
    """Shapes are in T words, A actions and F kinds of match."""

    text: str
    tokens: list[Token]  # a long name or a date is one token, with no word
    names: list[Name]  # their mentions count in these tokens
    hits: Hits
    menu: Menu
    word_features: Floats  # T, features
    action_features: Floats  # A, features
    item_rows: NDArray[np.int64]  # A: see `Features.item_names`
    matches: Floats  # A T F
    is_cut: bool  # the question has more words than are read

    def said(self, first: int, last: int) -> str:
        return self.text[self.tokens[first].start : self.tokens[last].end]

    def key(self, place: int) -> str:
        """What a word is taught under: its stem or, for a name or an amount, its text."""
        return self.tokens[place].stem or name_key(self.said(place, place))

    def name_of(self, action: int) -> Name | None:
        is_name = self.menu.first_name <= action < self.menu.first_amount
        return self.names[action - self.menu.first_name] if is_name else None

    @property
    def wording(self) -> str:
        """What questions that differ only in their names and amounts share."""
        return " ".join(token.stem or "@" for token in self.tokens)
