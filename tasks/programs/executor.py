"""The one definition of each node's result. Nothing here is cut or sampled."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.nodes import Comparison, Leg, Measure, Node, Step, Things
from hyperqa.tasks.programs.sets import NOTHING, Codes, Floats, apart, as_set, common, contains, distinct, united
from hyperqa.tasks.programs.world import World

Spans = Sequence[tuple[float, float]]
Result = Codes | float | bool | None
DECIMALS = 9  # sums are rounded, so that the order of adding breaks no tie
_SCALE = 10.0**DECIMALS
MAX_REMEMBERED = 50_000
MAX_REMEMBERED_CODES = 50_000_000
_MEMBERS_AT_ONCE = 512  # along several legs, where each may reach all of a hub
_UNKNOWN = object()


def compare(values: Floats, comparison: Comparison, spans: Spans) -> NDArray[np.bool_]:
    """Whether each value compares so with any of the spans."""
    if not spans:
        return np.zeros(len(values), bool)
    lows, highs = zip(*spans, strict=True)
    match comparison:
        case "<":
            return values < max(lows)
        case "<=":
            return values <= max(highs)
        case ">":
            return values > min(highs)
        case ">=":
            return values >= min(lows)
        case "=" if len(spans) == 1:
            return (values >= lows[0]) & (values <= highs[0])
        case _:
            # A value is inside a span if more spans have opened at it than have closed before it.
            opened = np.array(sorted(lows)).searchsorted(values, "right")
            return opened > np.array(sorted(highs)).searchsorted(values, "left")


def elapsed(low: Any, high: Any, dated: bool) -> Any:
    """The distance between two values; between dates, in whole years, of which none is numbered 0."""
    if not dated:
        return np.round(high - low, DECIMALS)
    return np.floor(np.round(high - low, DECIMALS)) - ((low < 0) & (high >= 1))


class Executor:
    """Runs programs over one world, and remembers the parts that they share."""

    def __init__(self, world: World) -> None:
        self.world = world
        self._results: dict[Node, Any] = {}
        self._held = 0

    def run(self, node: Node) -> Any:
        """A sorted set for `Things`, a float or None for a `Number`, and a bool for a `Truth`."""
        if type(node) is nodes.Named:  # quicker to make than to remember
            return as_set(node.codes)
        result: Any = self._results.get(node, _UNKNOWN)
        if result is _UNKNOWN:
            result = _OPERATORS[type(node)](self, node)
            self._held += len(result) if isinstance(node, Things) else 0
            if len(self._results) > MAX_REMEMBERED or self._held > MAX_REMEMBERED_CODES:
                self.forget()
            self._results[node] = result
        return result

    def forget(self) -> None:
        self._results.clear()
        self._held = 0

    def pictured(self, node: nodes.Pictured) -> Codes:
        return as_set(node.codes)

    def members(self, node: nodes.Members) -> Codes:
        return self.world.members(node.of_class)

    def reached(self, node: nodes.Reached) -> Codes:
        return self.world.reached(node.step)

    def follow(self, node: nodes.Follow) -> Codes:
        source = node.source
        if type(source) is nodes.Named and len(source.codes) == 1:  # most programs start so
            return self.world.ends_of(source.codes[0], node.step)
        return self.world.ends(self.run(source), node.step)

    def onward(self, node: nodes.Onward) -> Codes:
        found = frontier = self.world.ends(self.run(node.source), node.step)
        while len(frontier := apart(self.world.ends(frontier, node.step), found)):
            found = united(found, frontier)
        return found

    def both(self, node: nodes.Both) -> Codes:
        return common(self.run(node.left), self.run(node.right))

    def either(self, node: nodes.Either) -> Codes:
        return united(self.run(node.left), self.run(node.right))

    def without(self, node: nodes.Without) -> Codes:
        return apart(self.run(node.left), self.run(node.right))

    def compared(self, node: nodes.Compared) -> Codes:
        heads, values = self.world.value_facts(node.step)
        return distinct(heads[self.passes(values, node)])

    def passes(self, values: Floats, node: nodes.Compared) -> NDArray[np.bool_]:
        if isinstance(node.bound, nodes.Total):
            values = values.round(DECIMALS)  # as the total is, so that a value equals the mean of itself
        return compare(values, node.comparison, self.spans(node.bound))

    def having(self, node: nodes.Having) -> Codes:
        owners, values = self.measure(self.run(node.source), node.measure)
        return distinct(owners[compare(values, node.comparison, self.spans(node.bound))])

    def extreme(self, node: nodes.Extreme) -> Codes:
        owners, values = self.measure(self.run(node.source), node.measure)
        if not len(owners):
            return NOTHING
        costs = -values if node.greatest else values
        if node.places == 1:
            return distinct(owners[costs == costs.min()])
        order = costs.argsort(kind="stable")
        owners, best_rows = np.unique(owners[order], return_index=True)  # each member stands by its best value
        costs = costs[order][best_rows]
        if node.only_last:
            return owners[np.isin(costs, np.unique(costs)[node.places - 1 : node.places])]
        return owners[costs <= np.sort(costs)[: node.places][-1]]

    def count(self, node: nodes.Count) -> float:
        return float(len(self.run(node.source)))

    def total(self, node: nodes.Total) -> float | None:
        values = self.values(node.values)
        if not len(values):
            return None
        return round(float(values.sum()) / (1 if node.how == "sum" else len(values)) * _SCALE) / _SCALE

    def spread(self, node: nodes.Spread) -> float | None:
        parts = [self.values(part) for part in node.values]
        if not all(map(len, parts)):
            return None
        values = np.concatenate(parts)
        return float(elapsed(values.min(), values.max(), self.world.value_type(node.values[0].step) == "date"))

    def is_in(self, node: nodes.IsIn) -> bool:
        members = self.run(node.members)
        inside = len(common(members, self.run(node.among)))
        return inside > 0 and (inside == len(members) or not node.every)

    def exists(self, node: nodes.Exists) -> bool:
        return len(self.run(node.source)) > 0

    def share(self, node: nodes.Share) -> bool:
        members = self.run(node.source)
        ends = self.along(members, node.legs)[1]
        return len(ends) > 0 and int(np.unique(ends, return_counts=True)[1].max()) == len(members)

    def values(self, node: nodes.Follow) -> Floats:
        """One value for each fact that a step follows."""
        return self.world.valued(self.run(node.source), node.step)[1]

    def spans(self, bound: nodes.Spans | nodes.Follow | nodes.Total) -> Spans:
        if isinstance(bound, nodes.Spans):
            return bound.spans
        points = self.values(bound).tolist() if isinstance(bound, nodes.Follow) else [self.run(bound)]
        return [(point, point) for point in points if point is not None]

    def along(self, members: Codes, legs: tuple[Leg, ...]) -> tuple[Codes, Codes]:
        """The distinct pairs of a member, as its row, and something at the end of the legs from it."""
        rows: Codes = np.arange(len(members))
        ends = members
        for number, leg in enumerate(legs):
            rows, ends = self.take(rows, ends, leg)
            if number:
                rows, ends = np.divmod(distinct(rows * self.world.size + ends), self.world.size)
        return rows, ends

    def beyond(self, members: Codes, legs: tuple[Leg, ...]) -> Codes:
        """The set at the end of the legs, from all the members together."""
        for leg in legs:
            members = self.world.ends(members, leg.step)
            if leg.within is not None:
                members = common(members, self.run(leg.within))
        return members

    def take(self, rows: Codes, starts: Codes, leg: Leg) -> tuple[Codes, Codes]:
        origins, ends = self.world.follow(starts, leg.step)
        if leg.within is not None:
            inside = contains(self.run(leg.within), ends)
            origins, ends = origins[inside], ends[inside]
        return rows[origins], ends

    def measure(self, members: Codes, measure: Measure) -> tuple[Codes, Floats]:
        """Pairs of a member and a number. A member that has none is left out, and by `value` one may have several."""
        if len(measure.legs) > 1 and len(members) > _MEMBERS_AT_ONCE:
            starts = range(0, len(members), _MEMBERS_AT_ONCE)
            parts = [self.measure(members[start : start + _MEMBERS_AT_ONCE], measure) for start in starts]
            return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
        if measure.how == "count":
            first, *others = measure.legs
            if not others and first.within is None:
                return members, self.world.counts(members, first.step).astype(float)
            return members, np.bincount(self.along(members, measure.legs)[0], minlength=len(members)).astype(float)
        rows, values = self._valued(members, measure.legs)
        if measure.how == "value":
            return members[rows], values
        if measure.until is not None:
            return self._spanned(members, measure.legs[0], measure.until)
        counts = np.bincount(rows, minlength=len(members))
        sums = np.bincount(rows, values, minlength=len(members))[counts > 0]
        return members[counts > 0], np.round(sums if measure.how == "sum" else sums / counts[counts > 0], DECIMALS)

    def _valued(self, members: Codes, legs: tuple[Leg, ...]) -> tuple[Codes, Floats]:
        *before, last = legs
        if not before and last.within is None:
            return self.world.valued(members, last.step)
        rows, tails = self.take(*self.along(members, legs[:-1]), last)
        values = self.world.values_of(tails, last.step)
        known = ~np.isnan(values)
        return rows[known], values[known]

    def _spanned(self, members: Codes, leg: Leg, until: Step) -> tuple[Codes, Floats]:
        ends = np.full((2, len(members)), np.inf)
        for least, side in zip(ends, (leg, Leg(until)), strict=True):
            np.minimum.at(least, *self._valued(members, (side,)))
        whole = np.isfinite(ends).all(0)
        low, high = np.sort(ends[:, whole], axis=0)
        return members[whole], elapsed(low, high, self.world.value_type(leg.step) == "date")


_OPERATORS: dict[type[Node], Callable[[Executor, Any], Result]] = {
    nodes.Pictured: Executor.pictured,
    nodes.Members: Executor.members,
    nodes.Reached: Executor.reached,
    nodes.Follow: Executor.follow,
    nodes.Onward: Executor.onward,
    nodes.Both: Executor.both,
    nodes.Either: Executor.either,
    nodes.Without: Executor.without,
    nodes.Compared: Executor.compared,
    nodes.Having: Executor.having,
    nodes.Extreme: Executor.extreme,
    nodes.Count: Executor.count,
    nodes.Total: Executor.total,
    nodes.Spread: Executor.spread,
    nodes.IsIn: Executor.is_in,
    nodes.Exists: Executor.exists,
    nodes.Share: Executor.share,
}
