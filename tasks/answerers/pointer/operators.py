"""Derived hyperedges: a few general operators over what the routes reach.

Operators see integer codes only. Which operator, path and person a question means is for the model to learn.
A result over a group is a subset of its members, as a bit mask.
"""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperqa.tasks.answerers.pointer.reach import COUNT, ELAPSED, VALUE, Reach, whole_years
from hyperqa.tasks.answerers.pointer.subjects import Subjects
from hyperqa.tasks.graph.arrays import Columns, Groups, Part, RowNumbers, Steps, matches, paired, stacked, take
from hyperqa.tasks.graph.edges import reverse

# By the kind of result. A checkpoint depends on the order.
SETS = ("walk", "constrained", "shared", "pick least", "pick greatest")
NUMBERS = ("measure", "gap")
SUBSETS = (
    "member",
    "linked",
    "least",
    "greatest",
    "over threshold",
    "under threshold",
    "over",
    "under",
    "at least",
    "at most",
)
TRUTHS = ("intersection", "equality")
COMPARISONS = ("gap", *(name for name in SUBSETS if name not in ("member", "linked")), *TRUTHS)
OPERATORS = (*SETS, *NUMBERS, *SUBSETS, *TRUTHS, "prior")

CANDIDATE = {
    "group": np.int32(),
    "operator": np.int8(),
    "measure": np.int8(),
    "path": np.int64(),
    "path2": np.int64(),
    "link": np.int32(-1),
    "other": np.int32(-1),
    "mask": np.int64(),
    "number": np.float64("nan"),  # the result, or the number in the question that values were compared with
    "low": np.float64("nan"),  # the neighbouring values that a threshold lies between
    "high": np.float64("nan"),
    "route": np.int32(-1),  # that a set of entities comes from
    "one_sided": np.False_,  # a comparison that cannot be made
}
_OPERAND = ("group", "link", "measure", "path", "path2")
# Candidates, then for each entity inside them its candidate and its row of `Reach.ends`.
Sets = tuple[Part, RowNumbers, RowNumbers]


@cache
def _among(names: tuple[str, ...]) -> NDArray[np.bool_]:
    return np.isin(OPERATORS, names)


def operator_in(candidates: Columns, *names: str) -> NDArray[np.bool_]:
    return _among(names)[candidates["operator"]]


def result_number(candidates: Columns) -> NDArray[np.float64]:
    """A number itself, or a subset's size. NaN for the others."""
    number = np.where(operator_in(candidates, *NUMBERS), candidates["number"], np.nan)
    return np.where(operator_in(candidates, *SUBSETS), np.bitwise_count(candidates["mask"]), number)


def _candidates(operator: str, rows: Columns, *kept: str, **columns: Any) -> Part:
    return {name: rows[name] for name in kept} | columns | {"operator": OPERATORS.index(operator)}


def _joined(left: Columns, right: Columns, key: str) -> Columns:
    mine, theirs = matches(left[key], right[key])
    return take(left, mine) | take(right, theirs)


class Operands:
    """Some questions' links and groups, and what their seeds reach."""

    def __init__(self, subjects: Subjects, reach: Reach, numbers: Columns, questions: range) -> None:
        def chosen(rows: Columns) -> Columns:
            return take(rows, (questions.start <= rows["question"]) & (rows["question"] < questions.stop))

        self.reach = reach
        self.numbers = chosen(numbers)
        links = subjects.links
        roster = subjects.roster
        own = np.arange(len(subjects.links["seed"]))
        self.links = chosen({name: links[name] for name in ("question", "seed", "exact")} | {"group": own, "link": own})
        self.names = chosen(take({"question": links["question"], "named": links["seed"], "other": own}, links["named"]))
        of_group = {name: subjects.groups[name][roster["group"]] for name in ("link", "size")}
        self.roster = chosen(roster | of_group | {"member": roster["link"]})
        self.together = take(self.roster, self.roster["size"] > 1)
        self.routes = {name: reach.routes[name] for name in ("seed", "path")}
        self.routes["route"] = np.arange(len(reach.routes["seed"]))

    @cached_property
    def tails(self) -> Columns:
        """The ends of the routes of one step or more."""
        ends = self.reach.ends
        rows = take(self.routes, ends["route"]) | {"tail": ends["tail"], "end": np.arange(len(ends["tail"]))}
        return take(rows, rows["path"] > 0)

    @cached_property
    def compared(self) -> Columns:
        """Each member's values and differences, and its counts over one hop, in order of `operand` and value."""
        measures = self.reach.measures
        measures = take(measures, (measures["measure"] != COUNT) | (measures["path"] < self.reach.graph.base))
        measures["operand"] = Groups(measures["measure"], measures["path"], measures["path2"]).of_row
        rows = _joined(self.roster, measures, "seed")
        rows["operand"] = paired(rows["group"], rows["operand"])
        return take(rows, np.lexsort((rows["shown"], rows["operand"])))

    @cached_property
    def overlaps(self) -> Columns:
        """One row per entity that a group's members reach by one path, and whether `everyone` does."""
        rows = _joined(take(self.together, self.together["seed"].argsort(kind="stable")), self.tails, "seed")
        each = Groups(rows["group"], rows["path"], rows["tail"])
        return take(rows, each.first) | {"everyone": each.sizes == rows["size"][each.first]}


def _sets(operator: str, rows: Columns, *keys: str) -> Sets:
    each = Groups(*(rows[key] for key in ("group", "route", *keys)))
    candidates = _candidates(operator, take(rows, each.first), "group", "link", "path", "route", *keys)
    return candidates, each.of_row, rows["end"]


def _walks(of: Operands) -> Sets:
    rows = _joined(of.links, of.routes, "seed")
    return _candidates("walk", rows, "group", "link", "path", "route"), *matches(rows["route"], of.reach.ends["route"])


def _constrained(of: Operands) -> Sets:
    """A route's entities that one fact also ties to another name in the question."""
    pairs = _joined(take(of.links, of.links["exact"]), of.names, "question")
    rows = _joined(take(pairs, pairs["seed"] != pairs["named"]), of.tails, "seed")
    facts = of.reach.graph.edges_from(np.unique(rows["named"]), inverse=True)
    ties = {"tie": paired(facts["node"], facts["next"]), "path2": reverse(facts["step"])}
    rows["tie"] = paired(rows["named"], rows["tail"])
    return _sets("constrained", _joined(rows, ties, "tie"), "other", "path2")


def _at_each_end(each: Groups, values: NDArray) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    for name, how in (("least", np.minimum), ("greatest", np.maximum)):
        yield name, values == each.reduce(how, values)[each.of_row]


def _picks(of: Operands) -> Iterator[Sets]:
    """Among a route's values, the least and the greatest: the entity that has it or, at one hop, the value itself."""
    typed = of.reach.typed
    typed = take(typed, np.bincount(typed["route"])[typed["route"]] > 1)
    if len(typed["route"]):
        rows = take(of.routes, typed["route"]) | {"end": typed["end"]}
        for name, holds in _at_each_end(Groups(typed["route"]), typed["exact"]):
            yield _sets(f"pick {name}", _joined(of.links, take(rows, holds), "seed"))


def entity_sets(of: Operands) -> list[Sets]:
    """Candidates that are routes, or parts of routes."""
    sets = [_walks(of), *_picks(of)]
    if len(of.names["named"]):
        sets.append(_constrained(of))
    if len(of.together["seed"]):
        sets.append(_sets("shared", take(of.overlaps, of.overlaps["everyone"])))
    return sets


def measures(of: Operands) -> Iterator[Part]:
    alone = take(of.roster, of.roster["link"] >= 0)
    rows = _joined(alone, of.reach.measures, "seed")
    yield _candidates("measure", rows, *_OPERAND, number=rows["shown"])
    # A relation that the entity lacks has no route, so one candidate stands for them all.
    yield _candidates("measure", alone, "group", "link", measure=COUNT, number=0)


def gaps(of: Operands) -> Iterator[Part]:
    rows = take(of.compared, of.compared["size"] > 1)
    left, right = matches(rows["operand"], rows["operand"])
    one, other = (take(rows, side[rows["bit"][left] < rows["bit"][right]]) for side in (left, right))
    pairs = one | {"link": one["member"], "other": other["member"]}
    yield _candidates("gap", pairs, *_OPERAND, "other", number=abs(one["shown"] - other["shown"]))
    dated = take(pairs | {"number": whole_years(one["exact"], other["exact"])}, one["dated"])
    yield _candidates("gap", dated, *_OPERAND, "other", "number", measure=ELAPSED)


def _uncompared(of: Operands, valued: Steps) -> Columns:
    """Like `Operands.compared`, for values that fewer than two of a group have: one member stands for each."""
    rows = take(of.compared, (of.compared["size"] > 1) & (of.compared["measure"] != COUNT))
    each = Groups(rows["operand"])
    one = take(rows, each.sizes[each.of_row] == 1)
    first = Groups(of.together["group"]).first
    none = take(of.together, first.repeat(len(valued))) | {"path": np.tile(valued, len(first))}
    held = take(rows, (rows["measure"] == VALUE) & (rows["path"] < of.reach.graph.base))
    none = take(none, ~np.isin(paired(none["group"], none["path"]), paired(held["group"], held["path"])))
    kept = {name: CANDIDATE[name] for name in _OPERAND} | {"member": np.int32(), "dated": np.True_}
    return stacked([one, none | {"measure": VALUE}], kept)


def one_sided(of: Operands, valued: Steps) -> Iterator[Part]:
    """Comparisons that cannot be made. They are no answers: a model that chooses one shows that the question lacks a
    side, where it would otherwise compare something else.
    """
    rows = _uncompared(of, valued)
    rows["one_sided"] = np.ones(len(rows["group"]), bool)
    kept = (*_OPERAND, "one_sided")
    for name in ("least", "greatest"):
        yield _candidates(name, rows, *kept)
    row, partner = matches(rows["group"], of.together["group"])
    link, other = np.sort([rows["member"][row], of.together["member"][partner]], axis=0)
    pairs = take(take(rows, row) | {"link": link, "other": other}, link != other)
    yield _candidates("gap", pairs, *kept, "other", number=0)
    yield _candidates("gap", take(pairs, pairs["dated"]), *kept, "other", number=0, measure=ELAPSED)


def _subsets(operator: str, rows: Columns, each: Groups, holds: NDArray | bool, *kept: str) -> Part:
    return _candidates(operator, take(rows, each.first), *kept, mask=each.reduce(np.add, rows["bit"] * holds))


def extremes(of: Operands) -> Iterator[Part]:
    every = Groups(of.compared["operand"])
    rows = take(of.compared, every.sizes[every.of_row] > 1)  # one value is no comparison
    each = Groups(rows["operand"])
    for name, holds in _at_each_end(each, rows["exact"]):
        yield _subsets(name, rows, each, holds, *_OPERAND)


def memberships(of: Operands) -> Iterator[Part]:
    """Who has a route at all, and whose route reaches a name in the question."""
    routes = _joined(of.roster, of.routes, "seed")
    graph = of.reach.graph
    rows = take(routes, of.reach.routes["hops"][routes["route"]] == 1)
    yield _subsets("linked", rows, Groups(rows["group"], rows["path"]), True, "group", "link", "path")
    if len(of.names["named"]):
        rows = _joined(routes, of.names, "question")
        # Only a path that could end at the name is asked about it.
        arrives = (rows["path"] == 0) | (
            graph.span(rows["named"], reverse(of.reach.routes["last"][rows["route"]]))[1] > 0
        )
        rows = take(rows, arrives & (rows["member"] != rows["other"]))
        reached = of.reach.arrives(rows["route"], rows["named"])
        each = Groups(rows["group"], rows["path"], rows["other"])
        yield _subsets("member", rows, each, reached, "group", "link", "other", "path")


def comparisons(of: Operands) -> Iterator[Part]:
    """Whose value passes a number in the question."""
    rows = _joined(of.compared, of.numbers, "question")
    each = Groups(rows["operand"], rows["number"])
    values = np.where(rows["to_the_day"], rows["exact"], rows["shown"])
    tests = {"over": np.greater, "under": np.less, "at least": np.greater_equal, "at most": np.less_equal}
    for name, test in tests.items():
        yield _subsets(name, rows, each, test(values, rows["number"]), *_OPERAND, "number")


def thresholds(of: Operands) -> Iterator[Part]:
    """Whose value passes a number that the question only implies: one candidate per cut through the sorted values."""
    rows = take(of.compared, of.compared["measure"] != COUNT)
    each = Groups(rows["operand"])
    shown = rows["shown"]
    before = rows["bit"].cumsum() - rows["bit"]
    under = before - before[each.first][each.of_row]
    every = each.reduce(np.add, rows["bit"])
    # A cut lies below each distinct value, and one above them all.
    cuts = rows | {"low": np.where(under > 0, np.roll(shown, 1), np.nan), "high": shown, "under": under}
    below = take(cuts | {"over": every[each.of_row] - under}, cuts["low"] != shown)
    above = take(rows, each.first) | {"low": each.reduce(np.maximum, shown), "under": every, "over": 0 * every}
    for side in ("over", "under"):
        yield _candidates(f"{side} threshold", below, *_OPERAND, "low", "high", mask=below[side])
        yield _candidates(f"{side} threshold", above, *_OPERAND, "low", mask=above[side])


def agreements(of: Operands) -> Iterator[Part]:
    """Whether the members' routes share an entity, and whether they reach just the same ones."""
    rows = of.overlaps
    each = Groups(rows["group"], rows["path"])
    for name, test in (("intersection", np.logical_or), ("equality", np.logical_and)):
        yield _candidates(name, take(rows, each.first), "group", "path", mask=each.reduce(test, rows["everyone"]))


def priors(of: Operands) -> Iterator[Part]:
    """An answer from the closed vocabulary, with no fact behind it."""
    yield _candidates("prior", {}, group=Groups(of.links["question"]).reduce(np.maximum, of.links["group"]))


def results(of: Operands, *, numbered: bool, worded: bool) -> list[Part]:
    """Candidates that are not entities. A result that no training answer could word is not worth offering."""
    several = len(of.together["seed"]) > 0
    wanted = {
        measures: numbered,
        gaps: numbered and several,
        memberships: numbered or worded,
        extremes: several,
        thresholds: numbered or worded,
        comparisons: len(of.numbers["number"]) > 0,
        agreements: worded and several,
        priors: worded,
    }
    return [part for operator, used in wanted.items() if used for part in operator(of)]
