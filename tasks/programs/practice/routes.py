"""Routes through a schema, and the words that say them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from random import Random

from hyperqa.tasks.language.grammar import Slots, Unsayable
from hyperqa.tasks.language.lexicon import ROLES, Role
from hyperqa.tasks.language.words import past
from hyperqa.tasks.programs.actions import Action
from hyperqa.tasks.programs.nodes import Step, is_forward, opposite, relation_of
from hyperqa.tasks.programs.schema import Kind, Link
from hyperqa.tasks.programs.vocabulary import Vocabulary

_LENGTHS = (1,) * 15 + (2,) * 4 + (3,)
_TRIES = 12
_BY_HUB_SHARE = 0.1
_PAST_NAMELESS = 0.6  # of routes to things that have no names, those that go on to what they join
_COMMONEST_PHRASES = 4
_OWN_SHARE = 0.45  # of wordings that use the schema's own name


@dataclass(frozen=True)
class Route:
    """Links from one kind outwards. Of several, only the ends are said, since they are the shortest way."""

    links: tuple[Link, ...]

    @property
    def last(self) -> Link:
        return self.links[-1]

    @property
    def outward(self) -> list[Action]:
        return [("step", link.step) for link in self.links]

    @property
    def inward(self) -> list[Action]:
        return [("step", opposite(link.step)) for link in reversed(self.links)]

    @property
    def single(self) -> bool:
        return all(link.single for link in self.links)


class Routes:
    def __init__(self, vocabulary: Vocabulary, rng: Random) -> None:
        self.vocabulary, self.schema, self.rng = vocabulary, vocabulary.schema, rng
        self._links = cache(self._find_links)
        self._distances = cache(self._find_distances)
        self._ranks = cache(self._find_ranks)
        self._claimed = cache(self._find_claimed)

    def ends_in(self, link: Link) -> str:
        """What a link leads to: a thing, a number, a date or a boolean."""
        value_type = self.schema.world.value_type(link.step)
        return value_type if is_forward(link.step) and value_type not in ("entity", "text") else "thing"

    def _find_links(self, kind: Kind, end: str) -> tuple[list[Link], list[float]]:
        links = self.schema.links.get(kind, [])
        links = [link for link in links if end in ("any", self.ends_in(link))]
        links = [link for link in links if relation_of(link.step) not in self.vocabulary.typing]
        links = [link for link in links if link.step not in self.vocabulary.scene_steps]
        weights, total = [], 0.0
        for link in links:
            total += link.edges**0.3
            weights.append(total)
        return links, weights

    def has(self, kind: Kind, end: str) -> bool:
        return bool(self._links(kind, end)[0])

    def _find_distances(self, kind: Kind) -> dict[Kind, int]:
        distances, frontier = {kind: 0}, [kind]
        for distance in range(1, max(_LENGTHS) + 1):
            targets = {link.target for origin in frontier for link in self._links(origin, "any")[0]}
            fresh = targets - distances.keys()
            distances |= dict.fromkeys(fresh, distance)
            frontier = [target for target in fresh if self.schema.value_relation(target) is None]
        return distances

    def draw_link(self, kind: Kind, end: str) -> Link:
        links, weights = self._links(kind, end)
        if not links:
            raise Unsayable
        return self.rng.choices(links, cum_weights=weights)[0]

    def draw(self, kind: Kind, end: str = "thing", fits: Callable[[Route], bool] = bool) -> Route:
        for _ in range(_TRIES):
            links = self._walk(kind, end, self.rng.choice(_LENGTHS))
            if links and self.vocabulary.nameless >> links[-1].target & 1 and self.rng.random() < _PAST_NAMELESS:
                onward = self._walk(links[-1].target, end, 1)
                links = links + onward if onward and len(links) < max(_LENGTHS) else []
            route = Route(tuple(links))
            if links and (len(links) == 1 or self._is_shortest(kind, route)) and fits(route):
                return route
        raise Unsayable

    def _walk(self, kind: Kind, end: str, length: int) -> list[Link]:
        """Empty where it comes to a dead end."""
        links: list[Link] = []
        for number in range(1, length + 1):
            origin = links[-1].target if links else kind
            wanted = end if number == length else "thing"
            if not self.has(origin, wanted) or (links and self.schema.value_relation(origin) is not None):
                return []
            links.append(self.draw_link(origin, wanted))
        return links

    def _is_shortest(self, kind: Kind, route: Route) -> bool:
        hidden = all(self.goes_unsaid(link) for link in route.links[:-1])
        own_steps = self.schema.steps_from(1 << kind)
        is_new = not own_steps[route.last.step]
        # Up to a hub and down again is seldom what people mean: a city's rivers are not its country's.
        by_hub = any(link.single and not after.single for link, after in pairwise(route.links))
        if by_hub and self.rng.random() > _BY_HUB_SHARE:
            return False
        # What a table of pairs joins is joined, even if there is also a direct link: a project's staff, and its lead.
        is_pairing = (
            len(route.links) == 2 and self.vocabulary.nameless >> route.last.origin & 1 and route.last.target != kind
        )
        return (
            hidden and is_new and bool(is_pairing or self._distances(kind).get(route.last.target) == len(route.links))
        )

    def goes_unsaid(self, link: Link) -> bool:
        """Of several ways between two kinds, people leave the commonest unsaid."""
        return self.rng.random() < self.schema.shares[link] ** 2

    def phrase(self, step: Step, role: Role) -> list[str]:
        phrases = self.vocabulary.phrases(step, role)
        own = self.vocabulary.of_step(step).own
        if self.rng.random() < _OWN_SHARE:
            return [phrase for phrase in phrases if phrase in own] or phrases
        return phrases[:_COMMONEST_PHRASES] if self.rng.random() < 0.4 else phrases

    def _find_claimed(self, kind: Kind) -> set[str]:
        """The words of a kind's own links, which therefore cannot mean something further off."""
        steps = {link.step for link in self._links(kind, "any")[0]}
        return {phrase for step in steps for role in ROLES for phrase in self.vocabulary.phrases(step, role)}

    def said_along(self, route: Route, role: Role) -> list[str]:
        """Words for a route's last link."""
        claimed = self._claimed(route.links[0].origin) if route.links[1:] else set()
        phrases = [phrase for phrase in self.phrase(route.last.step, role) if phrase not in claimed]
        if role in ("high", "low"):  # "large" is an area before it is a population, where a thing has both
            ranks, own = self._ranks(route.last.origin), self.vocabulary.phrases(route.last.step, role)
            return [phrase for phrase in phrases if own.index(phrase) <= ranks[phrase]]
        return phrases

    def _find_ranks(self, kind: Kind) -> dict[str, int]:
        """For each adjective, its earliest place in the list of any of a kind's links."""
        ranks: dict[str, int] = {}
        for link in self.schema.links[kind]:
            for role in ("high", "low"):
                for rank, phrase in enumerate(self.vocabulary.phrases(link.step, role)):
                    ranks[phrase] = min(rank, ranks.get(phrase, rank))
        return ranks

    def slots(self, route: Route) -> Slots:
        first, last = route.links[0], route.last
        said = self.rng.choice(route.links) if self.ends_in(last) == "thing" else last
        verbs, backs = self.phrase(said.step, "verbs"), self.phrase(opposite(said.step), "verbs")
        if self.ends_in(last) != "thing":
            verbs = self.said_along(route, "verbs")
        if route.links[1:] and self.ends_in(last) == "thing" and self.rng.random() < 0.3:
            # What joins two things often names the deed: an order, a loan.
            between = self.rng.choice(route.links[1:]).origin
            nouns = [self.vocabulary.classes[number].name.split()[0] for number in self.schema.classes_of[between]]
            deeds = [re.sub(r"ment$", "", noun) for noun in nouns]
            verbs = backs = deeds + [f"be {past(deed, True)} {link}" for deed in deeds for link in ("by", "in", "to")]
        can_go_unsaid = self.ends_in(last) == "thing" or not (
            route.links[1:] and self.has(first.origin, self.ends_in(last))
        )
        ends = self.vocabulary.broad_kinds(1 << last.target)
        return {
            "noun": self.said_along(route, "nouns"),
            "role": self.phrase(opposite(first.step), "nouns") if len(route.links) == 1 else None,
            "verb": verbs,
            "back": backs,
            "link": self.vocabulary.phrases(last.step, "links"),
            "unit": self.said_along(route, "units"),
            "unsaid": "" if can_go_unsaid and self.goes_unsaid(last) and last.target != first.origin else None,
            "person": "" if ends != {"place"} and self.vocabulary.may_be_who(1 << last.target) else None,
            "place": ""
            if ends & {"place", "organization", None} and not self.vocabulary.nameless >> last.target & 1
            else None,
            "thing": "" if ends != {"person"} else None,
        }
