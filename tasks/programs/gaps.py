"""Telling "the data does not say" from a true none, 0 or no."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from hyperqa.tasks.graph.arrays import places
from hyperqa.tasks.language.values import looks_like_date
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.english import listed, reading, relation_words
from hyperqa.tasks.programs.executor import Executor
from hyperqa.tasks.programs.nodes import Code, Leg, Measure, Node, Program, Step, Things, is_forward, opposite
from hyperqa.tasks.programs.sets import Codes, as_set, contains
from hyperqa.tasks.programs.world import World

MAX_KNOWN = 8
_MAX_PER_RELATION = 2
Reason = str | None


def gap(executor: Executor, program: Program) -> Reason:
    """Why the result cannot be trusted, where it rests on something that is not recorded."""
    finder = _Finder(executor)
    if finder.is_witnessed(program):
        return None
    innermost_first = reversed(list(program.walk()))
    reasons = (_CHECKS[type(node)](finder, node) for node in innermost_first if type(node) in _CHECKS)
    return _first(reasons)


def known_about(world: World, code: Code) -> list[list[str]]:
    """A few of an entity's facts: its own before those that point at it, and each relation before any twice."""
    steps, ends = world.edges_from(np.array([code], np.int32))
    turn = places(steps)
    rows = np.flatnonzero(turn < _MAX_PER_RELATION)
    is_backward = steps[rows] % 2 == 0
    rows = rows[np.lexsort((turn[rows], is_backward))][:MAX_KNOWN]
    facts = zip(steps[rows].tolist(), world.names(ends[rows]), strict=True)
    return [[world.name(code), world.label(step), end] for step, end in facts]


def _named(node: Things) -> list[Codes]:
    """The things that a set names outright, each with its namesakes."""
    match node:
        case nodes.Named():
            return [as_set(node.codes)] if node.codes else []
        case nodes.Pictured():
            return [as_set([code]) for code in node.codes]
        case nodes.Either():
            return _named(node.left) + _named(node.right)
    return []


class _Finder:
    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self.world = executor.world
        self.run = executor.run

    def is_witnessed(self, program: Program) -> bool:
        """Whether it is a yes that no further fact could overturn."""
        if not (isinstance(program, nodes.Exists) or (isinstance(program, nodes.IsIn) and not program.every)):
            return False
        fragile = nodes.Without | nodes.Extreme | nodes.Having | nodes.Compared
        return self.run(program) and not any(isinstance(node, fragile) for node in program.walk())

    def subjects(self, node: Things) -> list[Codes]:
        """The particular things that a set stands for, each of which the question takes to have the fact."""
        if isinstance(node, nodes.Either):
            return self.subjects(node.left) + self.subjects(node.right)
        return _named(node) or ([self.run(node)] if len(self.run(node)) == 1 else [])

    def is_true_only(self, step: Step) -> bool:
        """A flag that is recorded only where it holds: its absence is a no."""
        return self.world.value_type(step) == "boolean" and not self.world.flags(step, False)

    def unrecorded(self, step: Step, things: Codes) -> str:
        names = list(dict.fromkeys(self.world.names(things)))
        return f'The data does not record "{relation_words(self.world, step)}" for {listed(names, "or")}.'

    def lacks(self, things: Codes, step: Step) -> Reason:
        if not is_forward(step) or self.is_true_only(step) or len(self.world.ends(things, step)):
            return None
        return self.unrecorded(step, things)

    def lacks_value(self, things: Codes, step: Step) -> Reason:
        tails = self.world.ends(things, step)
        if not len(tails):
            return self.unrecorded(step, things)
        if not np.isnan(self.world.values_of(tails, step)).all():
            return None
        written = self.world.name(tails[0])
        whose = f'"{relation_words(self.world, step)}" of {self.world.name(things[0])}'
        kind = "date" if self.world.value_type(step) == "date" else "number"
        return self.unsettled(tails, step) or f'The {whose} is recorded as "{written}", which is no {kind} to compare.'

    def unsettled(self, tails: Codes, step: Step) -> Reason:
        """A date such as 01/02/2024, where nothing in its relation shows whether the day comes first."""
        if self.world.value_type(step) != "date":
            return None
        unread = self.world.names(tails[np.isnan(self.world.values_of(tails, step))])
        written = next(filter(looks_like_date, unread), None)
        return written and f'The data does not show whether the day or the month comes first in "{written}".'

    def too_close(self, tails: Codes, others: Codes, step: Step) -> Reason:
        """A bare year has no order against a day of that year."""
        if self.world.value_type(step) != "date":
            return None
        for years, days in ((tails, others), (others, tails)):
            starts, moments = self.world.values_of(years, step), self.world.values_of(days, step)
            overlapping = np.isin(starts, np.floor(moments[moments != np.floor(moments)]))
            if year := next((name for name in self.world.names(years[overlapping]) if name.isdecimal()), None):
                return f"The data gives only the year {year} for one of the dates, so their order is not known."
        return None

    def unmeasured(self, things: Codes, measure: Measure) -> Reason:
        if measure.how == "count":
            return self.lacks(things, measure.legs[0].step)
        *before, last = measure.legs
        owners = self.executor.beyond(things, tuple(before))
        if not len(owners):
            return self.lacks_along(things, tuple(before))
        return _first(self.lacks_value(owners, step) for step in (last.step, measure.until) if step)

    def undecided(self, things: Codes, among: Things) -> Reason:
        """Why it is not known that these things, which are outside a set, do not belong in it."""
        if contains(self.run(among), things).any():
            return None
        match among:
            case nodes.Follow() | nodes.Onward() | nodes.Reached() if not is_forward(among.step):
                return self.lacks(things, opposite(among.step)) or self.undecided_beyond(things, among)
            case nodes.Compared():
                return self.lacks_value(things, among.step) or self.near_bound(things, among)
            case nodes.Both():
                reasons = [self.undecided(things, side) for side in (among.left, among.right)]
                outside = [not contains(self.run(side), things).any() for side in (among.left, among.right)]
                is_settled = any(out and not reason for out, reason in zip(outside, reasons, strict=True))
                return None if is_settled else reasons[0] or reasons[1]
            case nodes.Either():
                return self.undecided(things, among.left) or self.undecided(things, among.right)
            case nodes.Without():
                return self.undecided(things, among.left)
            case nodes.Having() | nodes.Extreme():
                if contains(self.run(among.source), things).any():
                    return self.unmeasured(things, among.measure)
                return self.undecided(things, among.source)
        return None

    def undecided_beyond(self, things: Codes, among: nodes.Follow | nodes.Onward | nodes.Reached) -> Reason:
        """Someone's birthplace may be recorded, and not its country."""
        ends = self.world.ends(things, opposite(among.step))
        return self.undecided(ends, among.source) if isinstance(among, nodes.Follow) and len(ends) else None

    def near_bound(self, things: Codes, node: Things) -> Reason:
        if not isinstance(node, nodes.Compared) or not isinstance(node.bound, nodes.Follow):
            return None
        return self.too_close(self.world.ends(things, node.step), self.run(node.bound), node.step)

    # Nodes

    def follow(self, node: nodes.Follow | nodes.Onward) -> Reason:
        members = self.run(node.source)
        if not len(members):
            is_scene = self.world.photos and node.step in self.world.photos.predicates.values()
            return f"The data does not record {reading(self.world, node.source)}." if is_scene else None
        return _first(self.lacks(things, node.step) for things in [*self.subjects(node.source), members])

    def choice(self, node: nodes.Both | nodes.Without) -> Reason:
        """Which of these have a relation at all is a fair question, so `Reached` leaves no gap."""
        pairs = [(node.left, node.right)] + [(node.right, node.left)] * isinstance(node, nodes.Both)
        judged = [(side, test) for side, test in pairs if not isinstance(test, nodes.Reached)]
        return _first(self.undecided(things, test) for side, test in judged for things in _named(side))

    def compared(self, node: nodes.Compared) -> Reason:
        if isinstance(node.bound, nodes.Follow) and (reason := self.valueless(node.bound)):
            return reason
        return self.unsettled(self.world.reached(node.step), node.step)

    def ranked(self, node: nodes.Having | nodes.Extreme) -> Reason:
        members = self.run(node.source)
        if not len(members):
            return None
        is_ranking = isinstance(node, nodes.Extreme)
        subjects = self.subjects(node.source) if is_ranking else _named(node.source)
        reason = _first(self.unmeasured(things, node.measure) for things in subjects)
        if reason or node.measure.how == "count":
            return reason
        step = node.measure.legs[-1].step
        tails = self.executor.beyond(members, node.measure.legs)
        reason = self.unmeasured(members, node.measure) or self.unsettled(tails, step)
        if reason or not is_ranking or node.measure.how != "value":
            return reason
        winners = self.run(node)
        losers = members[~contains(winners, members)]
        winning, losing = (self.executor.beyond(side, node.measure.legs) for side in (winners, losers))
        return self.too_close(winning, losing, step)

    def valueless(self, node: nodes.Follow) -> Reason:
        members = self.run(node.source)
        if not len(members):
            return f"The data records nothing as {reading(self.world, node.source)}."
        reason = _first(self.lacks_value(things, node.step) for things in [*self.subjects(node.source), members])
        return reason or self.unsettled(self.run(node), node.step)

    def total(self, node: nodes.Total) -> Reason:
        return self.valueless(node.values)

    def spread(self, node: nodes.Spread) -> Reason:
        return _first(map(self.valueless, node.values))

    def is_in(self, node: nodes.IsIn) -> Reason:
        members = self.run(node.members)
        subjects = self.subjects(node.members) or ([members] if len(members) else [])
        if self.run(node):
            return _first(self.near_bound(things, node.among) for things in subjects)
        outside = [things for things in subjects if not contains(self.run(node.among), things).any()]
        reasons = [self.undecided(things, node.among) for things in outside]
        # One that is known to be outside settles "are they all".
        return None if node.every and not all(reasons) else _first(reasons)

    def share(self, node: nodes.Share) -> Reason:
        subjects = [] if self.run(node) else self.subjects(node.source)
        return _first(self.lacks_along(things, node.legs) for things in subjects)

    def lacks_along(self, things: Codes, legs: tuple[Leg, ...]) -> Reason:
        for leg in legs:
            if len(things) and (reason := self.lacks(things, leg.step)):
                return reason
            things = self.executor.beyond(things, (leg,))
        return None


def _first(reasons: Iterable[Reason]) -> Reason:
    return next(filter(None, reasons), None)


_CHECKS: dict[type[Node], Callable[[_Finder, Any], Reason]] = {
    nodes.Follow: _Finder.follow,
    nodes.Onward: _Finder.follow,
    nodes.Both: _Finder.choice,
    nodes.Without: _Finder.choice,
    nodes.Compared: _Finder.compared,
    nodes.Having: _Finder.ranked,
    nodes.Extreme: _Finder.ranked,
    nodes.Total: _Finder.total,
    nodes.Spread: _Finder.spread,
    nodes.IsIn: _Finder.is_in,
    nodes.Share: _Finder.share,
}
