"""The names that a question offers to a program: each mention, once for every kind of thing that it could be."""

from collections import defaultdict
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from hyperqa.tasks.answerers.parser.matching import Matcher
from hyperqa.tasks.linking.mentions import MAX_HOLDERS, Finder, Mention, Token
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import Item
from hyperqa.tasks.programs.nodes import Code, Step, forward_step, opposite, relation_of
from hyperqa.tasks.programs.schema import Kinds

MAX_NAMES = 12
MIN_LISTED = 4  # this many names in a row are taken as one list
FAMOUS = 6  # a name means the entity with this many times the facts of any rival
_REMEMBERED = 100_000


class Name(NamedTuple):
    mention: Mention
    item: Item
    steps: frozenset[Step]  # that leave it
    degree: int


def _either(things: list[nodes.Things]) -> nodes.Things:
    half = len(things) // 2
    return nodes.Either(_either(things[:half]), _either(things[half:])) if half else things[0]


class NameOffer:
    def __init__(self, matcher: Matcher) -> None:
        self.schema, self._matcher = matcher.schema, matcher
        world = self.schema.world
        self._not_names = {opposite(forward_step(relation)) for relation in matcher.vocabulary.typing}
        self._not_names |= {step for step in range(1, self.schema.steps) if self.schema.from_values[step]}
        self._not_names |= {step for step in range(2, self.schema.steps, 2) if world.value_type(step) == "boolean"}
        self._naming = {
            opposite(forward_step(number))
            for number, terms in enumerate(matcher.vocabulary.relations)
            if terms.name.endswith("name") and world.value_types[number] == "text"
        }
        self.describe = lru_cache(_REMEMBERED)(self._describe)
        self.finder = Finder(
            world.knowledge.names, world.extra_names(), self._is_nameable, matcher.is_known, matcher.is_english
        )

    def _describe(self, code: Code) -> tuple[Kinds, frozenset[Step], int]:
        steps = self.schema.world.edges_from(np.array([code]))[0]
        leaving = frozenset(np.unique(steps).tolist())
        return self.schema.kinds_of(code, leaving - self._not_names), leaving - self._not_names, len(steps)

    def _is_nameable(self, code: Code) -> bool:
        """Numbers, dates, flags and the nodes that stand for classes are said in other ways."""
        kinds, steps, degree = self.describe(code)
        is_class = not self.schema.kind_of[code] and degree > len(steps) and self._stands_for_class(code)
        return bool(kinds) and not is_class

    def _stands_for_class(self, code: Code) -> bool:
        steps = self.schema.world.edges_from(np.array([code]))[0].tolist()
        return any(step % 2 == 0 and relation_of(step) in self._matcher.vocabulary.typing for step in set(steps))

    def _by_kind(self, mention: Mention) -> list[Name]:
        groups: dict[Kinds, list[Code]] = defaultdict(list)
        # The name of a pair holds the names of its two sides, and a part of it means one of them.
        named = [code for code in mention.codes if self.describe(code)[0] & ~self._matcher.vocabulary.nameless]
        for code in named if named and mention.how != "exact" else mention.codes:
            groups[self.describe(code)[0]].append(code)
        merged: dict[Kinds, list[Code]] = {}
        for kinds, codes in groups.items():  # namesakes that share a class are one name: capitals among cities
            classes = self._widened(kinds)
            earlier = next((other for other in merged if other & classes), 0)
            merged[earlier | kinds] = merged.pop(earlier, []) + codes
        return [self.name(mention, codes) for codes in merged.values()]

    def _widened(self, kinds: Kinds) -> Kinds:
        """With all kinds of the same main class: capitals are cities."""
        main = self.schema.main_class(kinds)
        return kinds if main is None else kinds | self.schema.class_kinds[main]

    def name(self, mention: Mention, codes: list[Code]) -> Name:
        codes = sorted(codes, key=lambda code: -self.describe(code)[2])
        if mention.how in ("part", "typo") and not self.describe(codes[0])[0] & ~self._matcher.vocabulary.nameless:
            mention = mention._replace(ordinary=True)
        if codes[1:] and mention.codes and self.describe(codes[0])[2] >= FAMOUS * self.describe(codes[1])[2]:
            codes = codes[:1]
        kinds, steps, degrees = zip(*map(self.describe, codes), strict=True)
        item = Item("set", nodes.Named(tuple(codes)), reduce(or_, kinds))
        return Name(mention._replace(codes=tuple(codes)), item, frozenset().union(*steps), sum(degrees))

    def _lists_joined(self, names: list[Name], text: str, tokens: list[Token]) -> list[Name]:
        runs: list[list[Name]] = []
        for name in names:
            for run in runs:
                end, start = run[-1].mention.last, name.mention.first
                gap = text[tokens[end].end : tokens[start].start].lower().replace(",", " , ").split()
                if (
                    end < start
                    and gap
                    and set(gap) <= {",", "and", "or"}
                    and self._widened(run[-1].item.kinds) & name.item.kinds
                ):
                    run.append(name)
                    break
            else:
                runs.append([name])
        joined = []
        for run in runs:
            if len(run) < MIN_LISTED:
                joined += run
                continue
            codes = tuple(code for name in run for code in name.mention.codes)
            things = _either([nodes.Named(name.mention.codes) for name in run])
            item = Item("set", things, reduce(or_, (name.item.kinds for name in run)))
            mention = Mention(run[0].mention.first, run[-1].mention.last, codes, "exact")
            joined.append(Name(mention, item, frozenset().union(*(name.steps for name in run)), len(codes)))
        return joined

    def _bearers(self, mention: Mention) -> Mention | None:
        """A value such as a last name is also a part of the name of those who have it."""
        steps = self._naming.intersection(self.describe(mention.codes[0])[1])
        bearers = [
            code for step in steps for code in self.schema.world.ends(np.array(mention.codes[:1]), step).tolist()
        ]
        new = tuple(code for code in bearers[:MAX_HOLDERS] if code not in mention.codes)
        return mention._replace(codes=new, how="part") if new else None

    def offer(self, text: str, tokens: list[Token], mentions: list[Mention]) -> list[Name]:
        mentions = [*mentions, *filter(None, map(self._bearers, mentions))]
        names = [name for mention in sorted(mentions) for name in self._by_kind(mention)]
        if len(names) >= MIN_LISTED and "," in text:
            names = self._lists_joined(names, text, tokens)
        likeliest = sorted(names, key=lambda name: (name.mention.ordinary, name.mention.how != "exact", -name.degree))
        return sorted(likeliest[:MAX_NAMES], key=lambda name: name.mention.first)
