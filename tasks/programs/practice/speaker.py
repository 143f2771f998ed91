"""What the parts of a practice question share: the schema's words, chance, and the names and amounts said so far."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from random import Random
from typing import NamedTuple, TypeVar

import numpy as np

from hyperqa.tasks.language import english
from hyperqa.tasks.language.grammar import Slots, Unsayable, say
from hyperqa.tasks.language.quantities import DAYS_PER_MONTH, DAYS_PER_YEAR, MONTHS, ORDINALS, SMALL_NUMBERS
from hyperqa.tasks.language.words import plural
from hyperqa.tasks.programs.actions import Action
from hyperqa.tasks.programs.nodes import Code, Step, opposite
from hyperqa.tasks.programs.practice.routes import Route, Routes
from hyperqa.tasks.programs.schema import Kind
from hyperqa.tasks.programs.vocabulary import Vocabulary

# In a question's text, a name or an amount is OPEN, its number, MIDDLE, its words, CLOSE.
OPEN, MIDDLE, CLOSE = "\x01", "\x02", "\x03"
MAX_NAME_WORDS = 8
Option = TypeVar("Option")


class Said(NamedTuple):
    text: str
    actions: list[Action]


def op(*names: str) -> list[Action]:
    return [("op", name) for name in names]


def _rounded(number: float, rng: Random) -> str:
    if number and rng.random() < 0.7:
        number = round(number, 1 - math.floor(math.log10(abs(number))))
    if number >= 1e6 and rng.random() < 0.7:
        return f"{number / 1e6:g} million"
    if number.is_integer() and 0 <= number < len(SMALL_NUMBERS) and rng.random() < 0.3:
        return SMALL_NUMBERS[int(number)]
    digits = f"{number:,.2f}" if rng.random() < 0.3 else f"{number:.2f}"
    return digits.rstrip("0").rstrip(".")


def _dated(value: float, rng: Random) -> str:
    year = math.floor(value)
    month, day = divmod(min(round((value - year) * DAYS_PER_YEAR), DAYS_PER_YEAR - 1), DAYS_PER_MONTH)
    years = [str(year)] * 6 + [f"the {year // 10 * 10}s"]
    name = MONTHS[month].title()
    days = [f"{year}-{month + 1:02}-{day + 1:02}", f"{name} {day + 1}, {year}", f"{name} {year}", f"{name} {day + 1}"]
    return rng.choice(years + days * (value != year))


class Speaker:
    def __init__(self, vocabulary: Vocabulary, rng: Random) -> None:
        self.vocabulary, self.schema, self.rng = vocabulary, vocabulary.schema, rng
        self.routes = Routes(vocabulary, rng)
        self.marked: list[Code | None] = []  # what each mark stands for; None for an amount
        self.pictured: list[Code] = []
        self._name = cache(self.schema.world.name)
        self._examples: dict[Kind, list[tuple[Code, ...]]] = defaultdict(list)
        for link in self.schema.reverse:
            self._examples[link.origin].append(link.origins)
        self.any_nouns = list(english.load("classes")["same"])

    def begin(self) -> None:
        self.marked, self.pictured = [], []

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, weights: dict[Option, float]) -> Option:
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def say(self, rule: str, slots: Slots | None = None, **more: str | Sequence[str] | None) -> str:
        return say(rule, {**(slots or {}), **more}, self.rng)

    def _mark(self, text: str, code: Code | None) -> Said:
        self.marked.append(code)
        number = len(self.marked) - 1
        return Said(f"{OPEN}{number}{MIDDLE}{text}{CLOSE}", [("amount" if code is None else "name", number)])

    def example(self, kind: Kind, having: Step | None = None) -> Code:
        """A node of a kind. Most have the step that is asked about, and some lack it, as in life."""
        links = [link for link in self.schema.links[kind] if link.step == having] if self.chance(0.93) else []
        return self.rng.choice(links[0].origins if links else self.rng.choice(self._examples[kind]))

    def bare_name(self, kind: Kind, having: Step | None = None) -> Said:
        is_amount = having is not None and self.schema.from_values[having]
        if is_amount or (self.vocabulary.nameless >> kind & 1 and self.chance(0.6)):
            raise Unsayable
        return self.named(self.example(kind, having))

    def named(self, code: Code, many: bool = False) -> Said:
        name = self._name(code)
        words = name.split()
        if code in self.marked or len(words) > MAX_NAME_WORDS or not name.isprintable():
            raise Unsayable
        if many:
            name = plural(name)
        elif words[1:] and name.istitle() and self.chance(0.04):
            name = self.rng.choice((words[-1], words[0]))
        elif len(name) > 6 and self.chance(0.01):
            name = name[:3] + name[4:]
        return self._mark(name, code)

    def name(self, kind: Kind, having: Step | None = None) -> Said:
        name = self.bare_name(kind, having)
        return Said(self.say("name", {"name": name.text, "class": self.kind_nouns(kind)}), name.actions)

    def name_at(self, route: Route) -> Said:
        """A name at the far end of a route."""
        return self.name(route.last.target, opposite(route.last.step))

    def class_nouns(self, number: int) -> list[str]:
        terms = self.vocabulary.classes[number]
        nouns = terms.phrases["nouns"]
        if not nouns:  # people have a word for it, though the data has none
            return [self.rng.choice(self.any_nouns), "thing"]
        return nouns[:1] if self.chance(0.6) else nouns

    def kind_nouns(self, kind: Kind) -> list[str]:
        relation = self.schema.value_relation(kind)
        if relation is not None:
            return self.vocabulary.relations[relation].phrases["nouns"]
        classes = self.schema.classes_of[kind]
        return self.class_nouns(self.rng.choice(classes)) if classes else []

    def amount(self, step: Step) -> tuple[float, Said]:
        """A number or a date near one of a relation's values."""
        values = self.schema.world.values(step)[1]
        if not len(values):
            raise Unsayable
        value = float(values[self.rng.randrange(len(values))])
        if not np.isfinite(value) or abs(value) > 1e15:
            raise Unsayable
        return value, self._mark((_dated if self.schema.dated[step] else _rounded)(value, self.rng), None)

    def small_number(self, low: int = 1, high: int = 6) -> Said:
        number = self.rng.randint(low, high)
        return self._mark(self.rng.choice((str(number), SMALL_NUMBERS[number])), None)

    def ordinal(self) -> Said:
        return self._mark(self.rng.choice((*ORDINALS[:2], *ORDINALS[:4], "2nd", "3rd")), None)

    def degrees(self, route: Route, high: bool) -> Slots:
        """Words for more, or less, of the values at a route's end."""
        step = route.last.step
        dated = bool(self.schema.dated[step])
        same, other = (self.routes.said_along(route, role) for role in (("high", "low") if high else ("low", "high")))
        forms = [forms for forms in (adjective.split("/") for adjective in same) if len(forms) == 3]
        more = ("later" if high else "earlier") if dated else ("more" if high else "less")
        less = ("earlier" if high else "later") if dated else ("less" if high else "more")
        est = ("latest" if high else "earliest") if dated else ("greatest" if high else "least")
        adverbs = (["last", "most recently", "latest"], ["first", "earliest"]) if dated else (["most"], ["least"])
        return {
            "plain": [adjective[0] for adjective in forms],
            "comparative": [adjective[1] for adjective in forms],
            "superlative": [adjective[2] for adjective in forms],
            "contrary": [adjective.split("/")[1] for adjective in other if "/" in adjective],
            "more": self.say(more),
            "less": self.say(less),
            "over": ("after" if high else "before") if dated else self.say("over" if high else "under"),
            "at_edge": "at least" if high else "at most",
            "est": self.say(est),
            "when_est": self.say(est) if dated else None,
            "most": self.say("most" if high else "fewest"),
            "adverb": adverbs[not high] + [adjective[2] for adjective in forms[:1]],
        }
