"""What some seeds' routes reach, and the numbers that describe each seed."""

import numpy as np
from numpy.typing import NDArray

from hyperqa.tasks.graph.arrays import (
    Columns,
    EntityCodes,
    Groups,
    Ints,
    Part,
    RowNumbers,
    columns_of,
    find,
    matches,
    paired,
    stacked,
    take,
)
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.walks import open_routes, within_budget

MEASURES = ("", "value", "count", "difference", "elapsed")
VALUE, COUNT, DIFFERENCE, ELAPSED = range(1, len(MEASURES))
# The defaults are the route of no steps, which ends at the seed itself.
_ROUTE = {"seed": np.int32(), "path": np.int64(), "hops": np.int64(), "walk_count": np.int64(1), "listed": np.int64(1)}
_ROUNDING = 1e-9  # of dates as fractions of a year
_MEASURE = {
    "seed": np.int32(),
    "measure": np.int8(),
    "path": np.int64(),
    "path2": np.int64(),
    "exact": np.float64(),
    "shown": np.float64(),
    "dated": np.False_,
}


def whole_years(exact: NDArray, other: NDArray) -> NDArray:
    """Years gone by between two dates, as an age is counted."""
    return np.floor(abs(exact - other) + _ROUNDING)


class Reach:
    """
    routes    seed, path, hops, walk_count, listed, last (its last step); in order of seed and path
    ends      route, tail, ...: the entities of the listed routes, in order of route and tail
    typed     the ends that are numbers or dates: their row in `end`, and `route`, `exact`, `shown` and `dated`
    measures  seed, measure, path, path2, exact, shown, dated
    """

    def __init__(self, knowledge: Knowledge, seeds: EntityCodes, hops: int, inverse: bool, budget: int) -> None:
        self.graph = knowledge.graph
        self.hops = hops
        counted = within_budget(self.graph, knowledge.routes(seeds, hops, inverse=inverse), budget)
        routes = stacked([columns_of(counted), {"seed": seeds}], _ROUTE)
        routes["listed"] = routes["listed"] == routes["walk_count"]
        routes["last"], routes["parent"] = np.divmod(routes["path"], self.graph.base ** (routes["hops"] - 1).clip(0))
        self.routes = take(routes, np.lexsort((routes["path"], routes["seed"])))
        self._values_of_facts = knowledge.values
        self._paths = np.unique(self.routes["path"])
        self._keys = paired(self.routes["seed"], self._paths.searchsorted(self.routes["path"]))
        self._follow_listed()

    def _follow_listed(self) -> None:
        self.ends = self.open(self.routes["listed"].nonzero()[0])
        route = self.ends["route"]
        value = find(paired(self.routes["last"][route], self.ends["tail"]), self._values_of_facts["key"])
        (end,) = (value >= 0).nonzero()
        self.typed = take(self._values_of_facts, value[end]) | {"end": end, "route": route[end]}
        self.measures = stacked([*self._values(), self._counts()], _MEASURE)

    def list_too(self, routes: RowNumbers) -> None:
        """List some routes that did not fit the budget."""
        self.routes["listed"][routes] = True
        self._follow_listed()

    def route_of(self, seeds: EntityCodes, paths: Ints) -> RowNumbers:
        """The row of each seed's route along a path, or -1 where it has none."""
        return find(paired(seeds, find(paths, self._paths)), self._keys)

    def arrives(self, routes: RowNumbers, entities: EntityCodes) -> NDArray[np.bool_]:
        """Whether each route ends at its entity. Of one that is unlisted and longer than a hop, this says no."""
        hubs = np.unique(routes[~self.routes["listed"][routes] & (self.routes["hops"][routes] == 1)])
        known = [self.ends, self.open(hubs)] if len(hubs) else [self.ends]
        wanted = paired(routes, entities)
        return np.any([find(wanted, paired(ends["route"], ends["tail"])) >= 0 for ends in known], axis=0)

    def open(self, routes: RowNumbers) -> Columns:
        """The ends of some routes, listed or not."""
        ends = open_routes(self.graph, take(self.routes, routes), self.hops)
        return ends | {"route": routes[ends["route"]]}

    def _counts(self) -> Part:
        sizes = np.bincount(self.ends["route"], minlength=len(self.routes["seed"]))
        # The walks of one hop all end in different entities, so such a hub can be counted without being listed.
        sizes = np.where(self.routes["hops"] == 1, self.routes["walk_count"], sizes)
        rows = (sizes > 0) & (self.routes["hops"] > 0)
        return take(self.routes, rows) | {"measure": COUNT, "exact": sizes[rows], "shown": sizes[rows]}

    def _values(self) -> list[Part]:
        """Each route's least value, and how far apart two values of one entity are."""
        ordered = take(self.typed, self.typed["exact"].argsort(kind="stable"))
        least = take(ordered, Groups(ordered["route"]).first)
        values = take(self.routes, least["route"]) | least
        holder = Groups(values["seed"], values["parent"]).of_row
        left, right = matches(holder, holder)
        one, other = (take(values, side[left < right]) for side in (left, right))
        pairs = {"seed": one["seed"], "path": one["path"], "path2": other["path"]}
        apart = {name: abs(one[name] - other[name]) for name in ("exact", "shown")}
        years = whole_years(one["exact"], other["exact"]) - (one["shown"] * other["shown"] < 0)  # there was no year 0
        elapsed = take(pairs | {"exact": years, "shown": years}, one["dated"] & other["dated"])
        return [values | {"measure": VALUE}, pairs | apart | {"measure": DIFFERENCE}, elapsed | {"measure": ELAPSED}]
