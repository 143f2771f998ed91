"""A program in plain English, so that a user can check how the question was understood."""

from collections.abc import Callable
from typing import Any

from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.nodes import Code, Leg, Measure, Node, Program, Step, Things, is_forward, relation_of
from hyperqa.tasks.programs.phrasing import (
    Phrasing,
    agreeing,
    flag_clause,
    phrasing,
    plain_words,
    plural,
    quantity_words,
    scene_phrasing,
)
from hyperqa.tasks.programs.world import World

MAX_NAMES = 5
THING = "thing"
_AMOUNTS = {"=": "", "<": "less than ", ">": "more than ", "<=": "at most ", ">=": "at least "}
_TIMES = {"=": "", "<": "before ", ">": "after ", "<=": "no later than ", ">=": "no earlier than "}
_TOTALS = {"sum": "total", "mean": "average"}
_STARTS = (nodes.Named, nodes.Pictured, nodes.Members)


def reading(world: World, program: Program) -> str:
    return _Reader(world).say(program)


def relation_words(world: World, step: Step) -> str:
    return plain_words(world.relations[relation_of(step)])


def listed(names: list[str], joint: str) -> str:
    shown = names if len(names) <= MAX_NAMES else [*names[: MAX_NAMES - 1], f"{len(names) - MAX_NAMES + 1} more"]
    return f"{', '.join(shown[:-1])} {joint} {shown[-1]}" if len(shown) > 1 else "".join(shown) or "nothing"


def _ordinal(number: int) -> str:
    ending = "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{ending}"


def _sides(node: Things, kind: type[nodes.Both] | type[nodes.Either]) -> list[Things]:
    return [*_sides(node.left, kind), *_sides(node.right, kind)] if isinstance(node, kind) else [node]


def _is_simple(node: Node) -> bool:
    """Whether no words after this node's phrase could be taken as part of it."""
    if isinstance(node, nodes.Either):
        return _is_simple(node.left) and _is_simple(node.right)
    return isinstance(node, _STARTS)


def _opens_with_noun(node: Things) -> bool:
    """Whether its phrase starts as "the rivers" does, and so can follow "the number of" without its article."""
    if isinstance(node, nodes.Without | nodes.Having):
        return isinstance(node.left if isinstance(node, nodes.Without) else node.source, nodes.Members)
    if isinstance(node, nodes.Both):
        return all(isinstance(side, nodes.Members) or not _is_simple(side) for side in _sides(node, nodes.Both))
    return not isinstance(node, nodes.Named | nodes.Pictured | nodes.Either | nodes.Extreme)


class _Reader:
    def __init__(self, world: World) -> None:
        self.world = world

    def say(self, node: Node) -> str:
        return _PHRASES[type(node)](self, node)

    def closed(self, node: Things) -> str:
        """A phrase that more words will follow."""
        is_short = _is_simple(node) or (isinstance(node, nodes.Follow) and _is_simple(node.source))
        return self.say(node) if is_short else f"({self.say(node)})"

    def phrasing(self, step: Step) -> Phrasing:
        world = self.world
        relation = world.relations[relation_of(step)]
        if world.photos and relation_of(step) > relation_of(world.photos.depicts):
            return scene_phrasing(relation)
        if world.photos and relation_of(step) == relation_of(world.photos.taken):
            return Phrasing("noun", "date")
        return phrasing(relation, world.value_type(step) != "entity")

    def verb(self, step: Step, many: bool) -> str:
        form, words = self.phrasing(step)
        return agreeing(words if form == "verb" else f"is {words}", many)

    def end_noun(self, step: Step) -> str:
        if is_forward(step) and self.world.value_type(step) != "entity":
            return "date" if self.world.value_type(step) == "date" else "value"
        return self.world.end_class(step) or THING

    def noun(self, node: Things) -> str:
        """What one member is called."""
        match node:
            case nodes.Members():
                return node.of_class
            case nodes.Follow() | nodes.Onward() | nodes.Reached():
                return self.end_noun(node.step)
            case nodes.Compared():
                return self.end_noun(nodes.opposite(node.step))
            case nodes.Having() | nodes.Extreme():
                return self.noun(node.source)
            case nodes.Without():
                return self.noun(node.left)
            case nodes.Both():
                sides = sorted(_sides(node, nodes.Both), key=lambda side: not isinstance(side, nodes.Members))
                return next((noun for noun in map(self.noun, sides) if noun != THING), THING)
        return THING

    def is_many(self, node: Things) -> bool:
        if isinstance(node, nodes.Follow):
            return not is_forward(node.step) or self.phrasing(node.step).form != "noun"
        if isinstance(node, nodes.Pictured):
            return len(node.codes) > 1
        if isinstance(node, nodes.Extreme):
            return node.places > 1 and not node.only_last
        return not isinstance(node, nodes.Named) and not (isinstance(node, nodes.Either) and _is_simple(node))

    # Starts

    def entity(self, code: Code) -> str:
        of_class = self.world.class_of(code)
        name = self.world.name(code)
        if of_class and "://" in name:
            name = plain_words(name)
        is_telling = of_class and not of_class.startswith(THING) and not name.lower().startswith(f"{of_class} ")
        return f"{name} ({of_class})" if is_telling else name

    def named(self, node: nodes.Named) -> str:
        return listed(list(dict.fromkeys(map(self.entity, node.codes))), "or")

    def pictured(self, node: nodes.Pictured) -> str:
        places = [f"{_ordinal(place)} from the left" if place else "in the photo" for place in node.places]
        return listed([f"{self.world.name(code)} ({at})" for code, at in zip(node.codes, places, strict=True)], "and")

    def members(self, node: nodes.Members) -> str:
        return f"the {plural(node.of_class)}"

    # Clauses, which say what holds of each member: "that flow through Texas", "whose capital is Austin"

    def link(self, step: Step, source: str, source_is_many: bool) -> str:
        form = self.phrasing(step).form
        if form == "noun":
            words = self.quantity(step)
            return f"that are the {words} of {source}" if is_forward(step) else f"whose {words} is {source}"
        if is_forward(step):
            return f"that {source} {self.verb(step, source_is_many)}"
        return f"that {self.verb(step, True)} {source}"

    def flag(self, node: nodes.Follow) -> bool | None:
        """Whether a step goes back from yes or from no, where it does either."""
        if self.world.value_type(node.step) != "boolean" or not isinstance(node.source, nodes.Named):
            return None
        said = set(node.source.codes)
        meanings = [holds for holds in (True, False) if said.issubset(self.world.flags(node.step, holds))]
        return meanings[0] if len(meanings) == 1 and not is_forward(node.step) else None

    def clause(self, node: Things, last: bool = True) -> str:
        match node:
            case nodes.Follow() if (holds := self.flag(node)) is not None:
                return flag_clause(self.world.relations[relation_of(node.step)], holds, many=True)
            case nodes.Follow() | nodes.Onward():
                form = self.phrasing(node.step).form
                ends_in_source = last and (form == "noun" or not is_forward(node.step))
                source = self.say(node.source) if ends_in_source else self.closed(node.source)
                if form == "noun" and not is_forward(node.step) and self.is_many(node.source):
                    source = f"among {source}"
                link = self.link(node.step, source, self.is_many(node.source))
                return link if isinstance(node, nodes.Follow) else f"{link}, directly or through others"
            case nodes.Reached():
                form, words = self.phrasing(node.step)
                if form == "noun" and not is_forward(node.step):
                    return f"that have any {words}"
                return self.link(node.step, "something", False)
            case nodes.Compared():
                return f"whose {self.quantity(node.step)} is {self.bound(node.step, node.comparison, node.bound)}"
            case nodes.Members():
                return f"that are {plural(node.of_class)}"
            case nodes.Named():
                return f"that are {self.say(node)}"
        return f"that are among {self.say(node) if last else self.closed(node)}"

    def described(self, node: Things) -> str:
        return f"the {plural(self.noun(node))} {self.clause(node)}"

    # Sets

    def follow(self, node: nodes.Follow) -> str:
        photos = self.world.photos
        if photos and node.step == photos.seen_in:
            return f"the photos with {self.say(node.source)}"
        if photos and node.step == nodes.opposite(photos.depicts):
            return f"the figures of {self.say(node.source)}"
        if self.phrasing(node.step).form == "noun" and is_forward(node.step):
            return f"the {self.quantity(node.step)} of {self.say(node.source)}"
        return self.described(node)

    def onward(self, node: nodes.Onward) -> str:
        form, words = self.phrasing(node.step)
        if form == "noun" and is_forward(node.step):
            return f"the {words} of {self.closed(node.source)}, the {words} of that, and so on"
        return self.described(node)

    def both(self, node: nodes.Both) -> str:
        sides = _sides(node, nodes.Both)
        noun = self.noun(node)
        choice = next((side for side in sides if _is_simple(side) and not isinstance(side, nodes.Members)), None)
        opening = f"those of {self.say(choice)}" if choice else f"the {plural(noun)}"
        rest = [side for side in sides if side is not choice and (choice or side != nodes.Members(noun))]
        rest.sort(key=lambda side: sum(1 for _ in side.walk()))  # the longest last, where it needs no brackets
        clauses = [self.clause(side, last=side is rest[-1]) for side in rest]
        return f"{opening} {' and '.join(clauses)}".rstrip()

    def either(self, node: nodes.Either) -> str:
        sides = _sides(node, nodes.Either)
        if _is_simple(node):
            return listed([self.say(side) for side in sides], "or")
        return ", together with ".join([*map(self.closed, sides[:-1]), self.say(sides[-1])])

    def without(self, node: nodes.Without) -> str:
        is_clause = isinstance(node.right, nodes.Follow | nodes.Reached | nodes.Compared | nodes.Onward)
        left_out = f"those {self.clause(node.right)}" if is_clause else self.say(node.right)
        return f"{self.closed(node.left)}, except {left_out}"

    def having(self, node: nodes.Having) -> str:
        opening = self.closed(node.source)
        if not isinstance(node.source, nodes.Members):
            opening = f"those of {opening}"
        step = node.measure.legs[-1].step if node.measure.how == "value" else None
        return f"{opening} whose {self.measure(node.measure)} is {self.bound(step, node.comparison, node.bound)}"

    def extreme(self, node: nodes.Extreme) -> str:
        measure = node.measure
        dated = measure.how == "value" and self.world.value_type(measure.legs[-1].step) == "date"
        end = (("least", "greatest"), ("earliest", "latest"))[dated][node.greatest]
        noun = "one" if self.noun(node.source) == THING else self.noun(node.source)
        if node.places > 1 and node.only_last:
            end = f"{_ordinal(node.places)} {end}"
        elif node.places > 1:
            noun = f"{node.places} {plural(self.noun(node.source))}"
        chosen = f"the {noun} with the {end} {self.measure(measure)}"
        return chosen if isinstance(node.source, nodes.Members) else f"{chosen} among {self.all_of(node.source)}"

    def all_of(self, node: Things) -> str:
        """As `say`, where several names are meant together."""
        if isinstance(node, nodes.Either) and _is_simple(node):
            return listed([self.say(side) for side in _sides(node, nodes.Either)], "and")
        return self.say(node)

    # Measures and bounds

    def quantity(self, step: Step) -> str:
        if self.world.value_type(step) == "boolean":
            return f'"{relation_words(self.world, step)}" flag'
        return quantity_words(self.phrasing(step), self.end_noun(nodes.forward_step(relation_of(step))))

    def leg(self, leg: Leg, owner: str | None) -> str:
        """What lies at a leg's end, in the plural: from each member, or else from `owner`."""
        form, words = self.phrasing(leg.step)
        is_class = isinstance(leg.within, nodes.Members)
        noun = plural(self.noun(leg.within) if leg.within and is_class else self.end_noun(leg.step))
        if form == "noun" and is_forward(leg.step) and not is_class:
            ends = f"{plural(words)} of {owner}" if owner else plural(words)
        elif form == "noun" and not is_forward(leg.step):
            ends = f"{noun} whose {words} is among {owner}" if owner else f"{noun} whose {words} it is"
        else:
            ends = f"{noun} {self.link(leg.step, owner or 'it', owner is not None)}"
        return ends if leg.within is None or is_class else f"{ends} (only {self.say(leg.within)})"

    def legs(self, legs: tuple[Leg, ...]) -> str:
        said = self.leg(legs[0], None)
        for leg in legs[1:]:
            said = self.leg(leg, f"the {said}")
        return said

    def measure(self, measure: Measure) -> str:
        *before, last = measure.legs
        if measure.how == "count":
            return f"number of {self.legs(measure.legs)}"
        if measure.until is not None:
            gap = "number of years" if self.world.value_type(last.step) == "date" else "difference"
            return f"{gap} between {self.quantity(last.step)} and {self.quantity(measure.until)}"
        said = self.quantity(last.step) + (f" (only {self.say(last.within)})" if last.within else "")
        said += f" of the {self.legs(tuple(before))}" if before else ""
        return said if measure.how == "value" else f"{_TOTALS[measure.how]} {said}"

    def bound(self, step: Step | None, comparison: str, bound: nodes.Spans | nodes.Follow | nodes.Total) -> str:
        dated = step is not None and self.world.value_type(step) == "date"
        words = (_TIMES if dated else _AMOUNTS)[comparison]
        if not isinstance(bound, nodes.Spans):
            return words + self.say(bound)
        is_period = dated and comparison == "=" and bound.text[:1].isdigit() and any(a < b for a, b in bound.spans)
        return ("in " if is_period else words) + bound.text

    # Numbers and truths

    def count(self, node: nodes.Count) -> str:
        source = node.source
        if isinstance(source, nodes.Follow) and is_forward(source.step) and self.phrasing(source.step).form == "noun":
            return f"the number of {plural(self.phrasing(source.step).words)} of {self.all_of(source.source)}"
        said = self.all_of(source)
        if self.is_many(source) and _opens_with_noun(source):
            return f"the number of {said.removeprefix('the ')}"
        return f"the count of {said}"

    def values(self, node: nodes.Follow) -> str:
        return f"{self.quantity(node.step)} of {self.all_of(node.source)}"

    def total(self, node: nodes.Total) -> str:
        return f"the {_TOTALS[node.how]} {self.values(node.values)}"

    def spread(self, node: nodes.Spread) -> str:
        gap = "years" if self.world.value_type(node.values[0].step) == "date" else "difference"
        parts = [f"the {self.values(part)}" for part in node.values]
        if len(parts) == 1:
            return f"the {gap} between the lowest and the highest {self.values(node.values[0])}"
        return f"the {gap} between {' and '.join(parts)}"

    def is_in(self, node: nodes.IsIn) -> str:
        members = node.members
        several = self.is_many(members) or isinstance(members, nodes.Either)
        subject = self.all_of(members) if _is_simple(members) else self.closed(members)
        if several:
            subject = f"{'each' if node.every else 'any'} of {subject}"
        return f"whether {subject} is {'among ' if self.is_many(node.among) else ''}{self.say(node.among)}"

    def exists(self, node: nodes.Exists) -> str:
        said = self.say(node.source)
        if self.is_many(node.source) and _opens_with_noun(node.source):
            return f"whether there are any {said.removeprefix('the ')}"
        return f"whether there is any such thing as {said}"

    def share(self, node: nodes.Share) -> str:
        subject = self.all_of(node.source) if _is_simple(node.source) else self.closed(node.source)
        if len(node.legs) == 1 and is_forward(node.legs[0].step) and node.legs[0].within is None:
            return f"whether {subject} have the same {self.quantity(node.legs[0].step)}"
        return f"whether {subject} all have one in common among each one's {self.legs(node.legs)}"


def measure_words(world: World, measure: Measure) -> str:
    return _Reader(world).measure(measure)


_PHRASES: dict[type[Node], Callable[[_Reader, Any], str]] = {
    nodes.Named: _Reader.named,
    nodes.Pictured: _Reader.pictured,
    nodes.Members: _Reader.members,
    nodes.Reached: _Reader.described,
    nodes.Follow: _Reader.follow,
    nodes.Onward: _Reader.onward,
    nodes.Both: _Reader.both,
    nodes.Either: _Reader.either,
    nodes.Without: _Reader.without,
    nodes.Compared: _Reader.described,
    nodes.Having: _Reader.having,
    nodes.Extreme: _Reader.extreme,
    nodes.Count: _Reader.count,
    nodes.Total: _Reader.total,
    nodes.Spread: _Reader.spread,
    nodes.IsIn: _Reader.is_in,
    nodes.Exists: _Reader.exists,
    nodes.Share: _Reader.share,
}
