"""Whole practice questions, of every shape that the algebra has."""

import re
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from hyperqa.tasks.language.grammar import Unsayable
from hyperqa.tasks.language.words import FUNCTION
from hyperqa.tasks.programs.actions import Action
from hyperqa.tasks.programs.nodes import Code
from hyperqa.tasks.programs.practice.scenes import Scenes
from hyperqa.tasks.programs.practice.speaker import CLOSE, MIDDLE, OPEN, Said, op
from hyperqa.tasks.programs.schema import Kind
from hyperqa.tasks.programs.vocabulary import Vocabulary

MAX_WORDS = 26
_TRIES_PER_SHAPE = 6
_MARKED = re.compile(rf"{OPEN}(\d+){MIDDLE}(.*?){CLOSE}")
_DROPPED = FUNCTION - {"or", "and", "by", "than", "how", "who", "when", "where", "if", "whether"}


class Mark(NamedTuple):
    start: int
    end: int
    code: Code | None  # None for an amount


class Practice(NamedTuple):
    """A name or an amount in `actions` is a key of `marks`."""

    text: str
    actions: list[Action]
    marks: dict[int, Mark]
    pictured: list[Code]


class Questions(Scenes):
    def __init__(self, vocabulary: Vocabulary, rng: Random, pictured_kinds: list[Kind] | None = None) -> None:
        super().__init__(vocabulary, rng)
        self._pictured_kinds = pictured_kinds or []
        usable = {
            kind: [link for link in links if self.routes.has(kind, "any")] for kind, links in self.schema.links.items()
        }
        # Kinds with more to ask about come up more often, and values seldom stand as the subject.
        self._kinds = {
            kind: len(links) ** 0.7 * sum(link.edges for link in links) ** 0.15 * self._as_subject(kind)
            for kind, links in usable.items()
            if links
        }
        self._kind_list, self._kind_weights = list(self._kinds), list(self._kinds.values())
        self._people = [
            kind for kind in self._kinds if self._person(kind)["thing"] is None and self._person(kind)["person"] == ""
        ]
        self._shapes: dict[Callable[[Kind], Said], float] = {
            self.lookup: 24,
            self.identity: 0.5,
            self.listing: 16,
            self.which: 15,
            self.who: 4,
            self.gap: 7,
            self.count: 9,
            self.count_of: 2.5,
            self.total: 5,
            self.extreme_value: 1.5,
            self.top: 2.5,
            self.commonest: 1.5,
            self.closest: 0.8,
            self.which_of_two: 4,
            self.yes_no: 6,
            self.other_yes_no: 2,
            self.share: 1,
            self.difference: 2,
            self.elapsed: 2,
            self.about_scene: 35 * bool(self.vocabulary.scene_steps),
            self.about_photo: 5 * bool(self._pictured_kinds),
        }

    def _as_subject(self, kind: Kind) -> float:
        relation = self.schema.value_relation(kind)
        if relation is None:
            return 0.5 if self.vocabulary.nameless >> kind & 1 else 1
        return {"text": 0.3, "entity": 0.3, "date": 0.02}.get(self.schema.world.value_types[relation], 1e-6)

    def draw(self) -> Practice | None:
        """None where the schema lacks what the shape that was drawn needs."""
        shape = self.pick(self._shapes)
        for _ in range(_TRIES_PER_SHAPE if self._kinds else 0):
            self.begin()
            try:
                said = shape(self.rng.choices(self._kind_list, self._kind_weights)[0])
            except Unsayable:
                continue
            if said.text.count(" ") < MAX_WORDS:
                return self._finished(said)
        return None

    def _finished(self, said: Said) -> Practice:
        words = said.text.split()
        if self.chance(0.2):  # people drop small words, or all of them
            share = self.rng.choice((0.15, 0.15, 0.5))
            is_polar = said.actions[-1][1] in ("is_in", "all_in", "exists", "share")  # only its first word shows that
            words = words[:is_polar] + [
                word for word in words[is_polar:] if word not in _DROPPED or not self.chance(share)
            ]
        if self.chance(0.06):  # a word that means nothing here must not upset the rest
            gaps = [
                place
                for place in range(len(words))
                if " ".join(words[:place]).count(OPEN) == " ".join(words[:place]).count(CLOSE)
            ]
            words.insert(self.rng.choice(gaps or [0]), self.rng.choice(self.any_nouns))
        if self.chance(0.05):
            words.insert(0, self.say("opening"))
        if self.chance(0.05):
            words.append(self.say("closing"))
        text, marks = "", {}
        pieces = _MARKED.split(" ".join(words))
        for plain, number, name in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
            text += plain
            marks[int(number)] = Mark(len(text), len(text) + len(name), self.marked[int(number)])
            text += name
        return Practice(text + pieces[-1], said.actions + op("end"), marks, self.pictured)
