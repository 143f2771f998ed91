"""The facts behind a whole result: a number, a yes or a no, or an empty set."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.executor import Executor
from hyperqa.tasks.programs.nodes import Code, Node, Things
from hyperqa.tasks.programs.proofs import MAX_BESIDE, MAX_LISTED, Proof, Prover, extended
from hyperqa.tasks.programs.sets import Codes, apart, as_set, contains, united
from hyperqa.tasks.programs.sql import spell


class _Results(Prover):
    def _refuted(self, members: Things, outsiders: Codes, among: Things) -> Proof:
        outsiders = outsiders[:MAX_BESIDE]
        instead = [path for paths in self.refute(among, outsiders).values() for path in paths]
        if not instead or isinstance(among, nodes.Extreme):
            instead += self.listed(among, self.run(among)[:MAX_BESIDE])
        return self.listed(members, outsiders) + instead

    def why_empty(self, node: Things) -> Proof:
        """What came nearest to being in an empty set."""
        match node:
            case nodes.Both():
                smaller, larger = sorted((node.left, node.right), key=lambda side: len(self.run(side)))
                members = self.run(smaller)
                return self._refuted(smaller, members, larger) if len(members) else self.why_empty(smaller)
            case nodes.Without():
                members = self.run(node.left)
                return self._refuted(node.left, members, node) if len(members) else self.why_empty(node.left)
            case nodes.Having() | nodes.Extreme() if len(self.run(node.source)):
                return self._refuted(node.source, self.run(node.source), node)
            case nodes.Follow() | nodes.Onward() | nodes.Having() | nodes.Extreme():
                members = self.run(node.source)
                return self.listed(node.source, members[:MAX_BESIDE]) if len(members) else self.why_empty(node.source)
            case nodes.Either():
                return self.why_empty(node.left) + self.why_empty(node.right)
            case nodes.Compared():
                return self._bound(node)
        return []

    def whole(self, node: Node) -> Proof:
        """The paths behind a number, a truth, or a set as a whole."""
        if isinstance(node, Things):
            return self.listed(node) or self.why_empty(node)
        paths = _RESULTS[type(node)](self, node)
        result = self.run(node)
        if isinstance(node, nodes.Number) and result is not None:
            label = node.how if isinstance(node, nodes.Total) else _LABELS[type(node)]
            paths.append((label, "is", spell(result)))
        return paths

    def count(self, node: nodes.Count) -> Proof:
        return self.whole(node.source)

    def total(self, node: nodes.Total) -> Proof:
        source, step = node.values.source, node.values.step
        members = self.run(source)
        rows, tails = self.world.follow(members, step)
        known = np.flatnonzero(~np.isnan(self.world.values_of(tails, step)))[:MAX_LISTED]
        heads = members[rows[known]]
        before = self.prove(source, np.unique(heads))
        pairs = zip(heads.tolist(), tails[known].tolist(), strict=True)
        return [path for head, tail in pairs for path in extended(before[head], step, tail)]

    def spread(self, node: nodes.Spread) -> Proof:
        """The least value and the greatest, and one of each part that has neither."""
        tails = [self.run(part) for part in node.values]
        values = [self.world.values_of(codes, part.step) for codes, part in zip(tails, node.values, strict=True)]
        together = np.concatenate(values)
        ends = np.sort(together[~np.isnan(together)])
        paths = []
        for part, codes, numbers in zip(node.values, tails, values, strict=True):
            decisive = codes[np.isin(numbers, np.r_[ends[:1], ends[-1:]])]
            paths += self.listed(part, decisive if len(decisive) else codes[:1])
        return paths

    def is_in(self, node: nodes.IsIn) -> Proof:
        members = self.run(node.members)
        inside = contains(self.run(node.among), members)
        if self.run(node):
            return self.listed(nodes.Both(node.members, node.among), members[inside][: None if node.every else 1])
        return self._refuted(node.members, members[~inside], node.among) if len(members) else self.whole(node.members)

    def exists(self, node: nodes.Exists) -> Proof:
        return self.listed(node.source, self.run(node.source)[:1]) or self.why_empty(node.source)

    def share(self, node: nodes.Share) -> Proof:
        members = self.run(node.source)
        rows, ends = self.executor.along(members, node.legs)
        if not len(ends):
            return self.whole(node.source)
        commonest = int(np.bincount(ends).argmax())
        sharing = members[rows[ends == commonest]]
        others = apart(members, sharing)[:MAX_BESIDE]
        sharing = sharing[: MAX_BESIDE if len(others) else MAX_LISTED]
        facts = self.recorded(sharing, node.legs, commonest) | self.recorded(others, node.legs)
        return [path for paths in facts.values() for path in paths] + self.listed(node.source, united(sharing, others))


def proofs(executor: Executor, program: nodes.Program, answers: list[Code] | None) -> list[Proof]:
    """One for each listed answer, or one for the whole result. What is no answer gets what is recorded instead."""
    prover = _Results(executor)
    if answers is None or not isinstance(program, Things):
        return [prover.whole(program)]
    asked = as_set([int(answer) for answer in answers])
    inside = contains(executor.run(program), asked)
    found = prover.prove(program, asked[inside]) | prover.refute(program, asked[~inside])
    return [found.get(int(answer), []) for answer in answers]


_LABELS = {nodes.Count: "count", nodes.Spread: "difference"}
_RESULTS: dict[type[Node], Callable[[_Results, Any], Proof]] = {
    nodes.Count: _Results.count,
    nodes.Total: _Results.total,
    nodes.Spread: _Results.spread,
    nodes.IsIn: _Results.is_in,
    nodes.Exists: _Results.exists,
    nodes.Share: _Results.share,
}
