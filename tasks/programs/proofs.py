"""The facts behind results, as paths over codes. Each operator works on all the members that it is asked about at once.

A *path* is node, step, node and so on; a part that is text stands for itself. A member's *proof* is a list of paths, of
which the first ends at that member, so that a later step can extend it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.english import measure_words
from hyperqa.tasks.programs.executor import Executor, compare
from hyperqa.tasks.programs.nodes import Code, Leg, Measure, Node, Step, Things, is_forward, opposite
from hyperqa.tasks.programs.sets import Codes, as_set, contains
from hyperqa.tasks.programs.sql import spell

MAX_LISTED = 20  # of the members behind a count, a sum or a yes
MAX_BESIDE = 5  # of the facts behind one member's measure, and of its rivals
IS_A = "is a"
Path = tuple[int | str, ...]
Proof = list[Path]
Proofs = dict[Code, Proof]


def _length(proof: Proof) -> int:
    return sum(len(path) // 2 for path in proof)


def extended(proof: Proof, step: Step, end: Code) -> Proof:
    return [(*proof[0], step, end), *proof[1:]]


def _joined(left: Proof, right: Proof) -> Proof:
    return left + right if len(left[0]) >= len(right[0]) else right + left


def _is_uneven(node: Things) -> bool:
    """Whether some members may have shorter proofs than others."""
    return any(isinstance(part, nodes.Either | nodes.Onward) for part in node.walk())


class Prover:
    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self.world = executor.world
        self.run = executor.run

    def prove(self, node: Things, wanted: Codes) -> Proofs:
        """`wanted` is a subset of the node's result."""
        return _OPERATORS[type(node)](self, node, wanted) if len(wanted) else {}

    def listed(self, node: Things, wanted: Codes | None = None) -> Proof:
        """The proofs of the first members, one after another."""
        members = (self.run(node) if wanted is None else wanted)[:MAX_LISTED]
        proofs = self.prove(node, members)
        return [path for member in members.tolist() for path in proofs[member]]

    # Sets

    def named(self, node: nodes.Named, wanted: Codes) -> Proofs:
        return {member: [(member,)] for member in wanted.tolist()}

    def pictured(self, node: nodes.Pictured, wanted: Codes) -> Proofs:
        proofs: Proofs = {member: [(member,)] for member in wanted.tolist()}
        for code, place in zip(node.codes, node.places, strict=True):
            if code in proofs and place:
                proofs[code].append((code, "place from left", f"{place} of {node.out_of}"))
        return proofs

    def members(self, node: nodes.Members, wanted: Codes) -> Proofs:
        return {member: [(member,), (member, IS_A, node.of_class)] for member in wanted.tolist()}

    def reached(self, node: nodes.Reached, wanted: Codes) -> Proofs:
        rows, starts = self.world.follow(wanted, opposite(node.step))
        pairs = zip(wanted.tolist(), starts[rows.searchsorted(np.arange(len(wanted)))].tolist(), strict=True)
        if is_forward(node.step):
            return {member: [(start, node.step, member)] for member, start in pairs}
        return {member: [(member,), (member, opposite(node.step), start)] for member, start in pairs}

    def _edges(self, starts: Codes, step: Step, wanted: Codes) -> tuple[Codes, Codes]:
        """The edges between two sets, by their ends and then their starts. It looks from the side that has fewer."""
        world = self.world
        if len(starts) <= len(wanted) or world.counts(starts, step).sum() < world.counts(wanted, opposite(step)).sum():
            rows, ends = world.follow(starts, step)
            kept = np.flatnonzero(contains(wanted, ends))
            kept = kept[ends[kept].argsort(kind="stable")]
            return starts[rows[kept]], ends[kept]
        rows, origins = world.follow(wanted, opposite(step))
        inside = contains(starts, origins)
        return origins[inside], wanted[rows[inside]]

    def follow(self, node: nodes.Follow, wanted: Codes) -> Proofs:
        starts, ends = self._edges(self.run(node.source), node.step, wanted)
        if not _is_uneven(node.source):
            starts, ends = starts[ends.searchsorted(wanted)], wanted
        before = self.prove(node.source, np.unique(starts))
        lengths = {start: _length(proof) for start, proof in before.items()}
        best: dict[Code, Code] = {}
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            if end not in best or lengths[start] < lengths[best[end]]:
                best[end] = start
        return {end: extended(before[start], node.step, end) for end, start in best.items()}

    def onward(self, node: nodes.Onward, wanted: Codes) -> Proofs:
        sources = frontier = self.run(node.source)
        parents: dict[Code, Code] = {}
        missing = set(wanted.tolist())
        while missing:
            rows, ends = self.world.follow(frontier, node.step)
            ends, first = np.unique(ends, return_index=True)
            pairs = zip(ends.tolist(), frontier[rows[first]].tolist(), strict=True)
            newest = {end: start for end, start in pairs if end not in parents}
            parents |= newest
            missing -= newest.keys()
            frontier = as_set(list(newest))
        roots = set(sources.tolist())
        trails = {}
        for member in wanted.tolist():
            trail = [member, parents[member]]
            while trail[-1] not in roots:
                trail.append(parents[trail[-1]])
            trails[member] = trail[::-1]
        before = self.prove(node.source, as_set([trail[0] for trail in trails.values()]))
        proofs = {}
        for member, (root, *rest) in trails.items():
            opening, *beside = before[root]
            proofs[member] = [(*opening, *(part for end in rest for part in (node.step, end))), *beside]
        return proofs

    def both(self, node: nodes.Both, wanted: Codes) -> Proofs:
        left, right = self.prove(node.left, wanted), self.prove(node.right, wanted)
        return {member: _joined(proof, right[member]) for member, proof in left.items()}

    def either(self, node: nodes.Either, wanted: Codes) -> Proofs:
        left, right = (self.prove(side, wanted[contains(self.run(side), wanted)]) for side in (node.left, node.right))
        shorter = {member: min(left[member], right[member], key=_length) for member in left.keys() & right.keys()}
        return left | right | shorter

    def without(self, node: nodes.Without, wanted: Codes) -> Proofs:
        instead = self.refute(node.right, wanted)
        return {member: proof + instead.get(member, []) for member, proof in self.prove(node.left, wanted).items()}

    def compared(self, node: nodes.Compared, wanted: Codes) -> Proofs:
        rows, tails = self.world.follow(wanted, node.step)
        values = self.world.values_of(tails, node.step)
        passing = self.executor.passes(values, node) & ~np.isnan(values)
        bound = self._bound(node)
        pairs = zip(wanted[rows[passing]].tolist(), tails[passing].tolist(), strict=True)
        return {member: [(member,), (member, node.step, tail), *bound] for member, tail in pairs}

    def _bound(self, node: nodes.Compared) -> Proof:
        if isinstance(node.bound, nodes.Spans):
            return []
        if isinstance(node.bound, nodes.Total):
            total = self.run(node.bound)
            return [] if total is None else [(node.bound.how, "is", spell(total))]
        tails = self.run(node.bound)
        values = self.world.values_of(tails, node.bound.step)
        if node.comparison == "=" or np.isnan(values).all():
            return self.listed(node.bound, tails[:MAX_BESIDE])
        loosest = np.nanargmax(values) if node.comparison.startswith("<") else np.nanargmin(values)
        return self.listed(node.bound, tails[loosest : loosest + 1])

    def having(self, node: nodes.Having, wanted: Codes) -> Proofs:
        spans = self.executor.spans(node.bound)
        facts = self.measured(wanted, node.measure, lambda values: ~compare(values, node.comparison, spans))
        return {member: proof + facts[member] for member, proof in self.prove(node.source, wanted).items()}

    def extreme(self, node: nodes.Extreme, wanted: Codes) -> Proofs:
        """Among a few, the others' measures are shown too."""
        everyone = self.run(node.source)
        rivals = everyone[~contains(self.run(node), everyone)] if len(everyone) <= MAX_BESIDE else everyone[:0]
        facts = self.measured(np.union1d(wanted, rivals), node.measure, np.negative if node.greatest else np.positive)
        beaten = [path for rival in rivals.tolist() for path in facts[rival]]
        return {member: proof + facts[member] + beaten for member, proof in self.prove(node.source, wanted).items()}

    # Measures

    def walks(self, members: Codes, legs: tuple[Leg, ...]) -> tuple[Codes, Codes]:
        """Walks along the legs: one for each member and last fact. Their members' rows, and a row of nodes for each."""
        rows, trails = np.arange(len(members)), members[:, None]
        for number, leg in enumerate(legs):
            if number:
                first = np.unique(rows * self.world.size + trails[:, -1], return_index=True)[1]
                rows, trails = rows[first], trails[first]
            origins, ends = self.executor.take(np.arange(len(rows)), trails[:, -1], leg)
            rows, trails = rows[origins], np.column_stack([trails[origins], ends])
        return rows, trails

    def _by_member(self, members: Codes, legs: tuple[Leg, ...], rows: Codes, trails: Codes, most: int) -> Proofs:
        """The first few of each member's walks, which are in order of `rows`."""
        found: Proofs = {member: [] for member in members.tolist()}
        for member, *rest in trails[np.arange(len(rows)) - rows.searchsorted(rows) < most].tolist():
            hops = zip(legs, rest, strict=True)
            found[member].append((member, *(part for leg, end in hops for part in (leg.step, end))))
        return found

    def recorded(self, members: Codes, legs: tuple[Leg, ...], towards: Code | None = None) -> Proofs:
        rows, trails = self.walks(members, legs)
        if towards is None:
            return self._by_member(members, legs, rows, trails, MAX_BESIDE)
        arriving = trails[:, -1] == towards
        return self._by_member(members, legs, rows[arriving], trails[arriving], 1)

    def _valued(self, members: Codes, legs: tuple[Leg, ...], cost: Callable[[Any], Any], most: int) -> Proofs:
        rows, trails = self.walks(members, legs)
        values = self.world.values_of(trails[:, -1], legs[-1].step)
        known = np.flatnonzero(~np.isnan(values))
        order = known[np.lexsort((cost(values[known]), rows[known]))]
        return self._by_member(members, legs, rows[order], trails[order], most)

    def measured(self, members: Codes, measure: Measure, cost: Callable[[Any], Any] = np.positive) -> Proofs:
        """Of several values, a member shows the one of least cost. A derived number follows its facts."""
        if measure.how == "value":
            return self._valued(members, measure.legs, cost, 1)
        if measure.how == "count":
            facts = self.recorded(members, measure.legs)
        elif measure.until is not None:
            starts = self._valued(members, measure.legs, np.positive, 1)
            ends = self._valued(members, (Leg(measure.until),), np.positive, 1)
            facts = {member: paths + ends[member] for member, paths in starts.items()}
        else:
            facts = self._valued(members, measure.legs, np.positive, MAX_BESIDE)
        words = measure_words(self.world, measure)
        owners, values = self.executor.measure(members, measure)
        for member, value in zip(owners.tolist(), values.tolist(), strict=True):
            facts[member].append((member, words, spell(value)))
        return facts

    # Why not

    def refute(self, node: Things, outsiders: Codes) -> Proofs:
        """What is recorded instead, for those nodes outside the result of which anything is."""
        if not len(outsiders):
            return {}
        match node:
            case nodes.Follow() | nodes.Onward() if not is_forward(node.step):
                return self.recorded(outsiders, (Leg(opposite(node.step)),))
            case nodes.Compared():
                bound = self._bound(node)
                return {member: paths + bound for member, paths in self.recorded(outsiders, (Leg(node.step),)).items()}
            case nodes.Members():
                classes = {member: self.world.class_of(member) for member in outsiders[:MAX_LISTED].tolist()}
                return {member: [(member, IS_A, of_class)] for member, of_class in classes.items() if of_class}
            case nodes.Having() | nodes.Extreme():
                inside = contains(self.run(node.source), outsiders)
                return self.refute(node.source, outsiders[~inside]) | self.measured(outsiders[inside], node.measure)
            case nodes.Both():
                inside = contains(self.run(node.left), outsiders)
                return self.refute(node.left, outsiders[~inside]) | self.refute(node.right, outsiders[inside])
            case nodes.Without():
                inside = contains(self.run(node.left), outsiders)
                return self.refute(node.left, outsiders[~inside]) | self.prove(node.right, outsiders[inside])
            case nodes.Either():
                left, right = self.refute(node.left, outsiders), self.refute(node.right, outsiders)
                return {member: left.get(member, []) + right.get(member, []) for member in left.keys() | right.keys()}
        return {}


_OPERATORS: dict[type[Node], Callable[[Prover, Any, Codes], Proofs]] = {
    nodes.Named: Prover.named,
    nodes.Pictured: Prover.pictured,
    nodes.Members: Prover.members,
    nodes.Reached: Prover.reached,
    nodes.Follow: Prover.follow,
    nodes.Onward: Prover.onward,
    nodes.Both: Prover.both,
    nodes.Either: Prover.either,
    nodes.Without: Prover.without,
    nodes.Compared: Prover.compared,
    nodes.Having: Prover.having,
    nodes.Extreme: Prover.extreme,
}
