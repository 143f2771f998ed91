"""The steps and classes that one question is offered, so that its cost does not grow with the schema."""

import numpy as np
from numpy.typing import NDArray

from hyperqa.tasks.answerers.parser.matching import DIRECT, Hits, Match, Matcher
from hyperqa.tasks.answerers.parser.names import Name
from hyperqa.tasks.answerers.parser.sheet import Floats
from hyperqa.tasks.programs.actions import MAX_LEGS
from hyperqa.tasks.programs.nodes import Step, is_forward, relation_of

MAX_STEPS = 160
MAX_CLASSES = 32
_FAR_STEPS = 40  # beside those that leave the question's names
_HUB_EDGES = 2000
_MAX_FRONTIER = 200
_OWN_NAME = 2.0  # what it is worth that a word is an item's own name, where a synonym is worth 1
_WITHIN_REACH = 3.0
_TIE_BREAK = 1e-3


class Shortlist:
    def __init__(self, matcher: Matcher) -> None:
        self.schema = matcher.schema
        self._first_class = matcher.first_class
        typing = matcher.vocabulary.typing
        steps = range(1, self.schema.steps)
        self._steps = [step for step in steps if is_forward(step) or relation_of(step) not in typing]
        self._classes = list(range(len(self.schema.classes)))
        self._step_sizes = _TIE_BREAK * np.log1p([0, *self.schema.edges[1:]])
        self._class_sizes = _TIE_BREAK * np.log1p(self.schema.class_sizes)

    def _reachable(self, starts: list[Name], said: NDArray[np.int64]) -> NDArray[np.int64]:
        """Those of the steps that are said which a few such steps from the names can take."""
        world = self.schema.world
        found: list[NDArray[np.integer]] = [said[:0]]
        codes = [code for name in starts if not name.mention.ordinary for code in name.mention.codes]
        frontier = np.array(codes, np.int32)
        for _ in range(MAX_LEGS):
            steps, ends = world.edges_from(frontier[world.degree(frontier) < _HUB_EDGES][:_MAX_FRONTIER])
            is_said = np.isin(steps, said)
            found.append(steps[is_said])
            frontier = np.unique(ends[is_said])
        return np.unique(np.concatenate(found))

    def choose(
        self, hits: Hits, likeness: Floats, starts: list[Name], needed: list[Step]
    ) -> tuple[list[Step], list[int]]:
        if len(self._steps) <= MAX_STEPS and len(self._classes) <= MAX_CLASSES:
            return self._steps, self._classes
        fitness = likeness.max(0)  # of each item
        for (_, item), found in hits.items():
            if min(found) < DIRECT:
                fitness[item] += max(found.values()) + _OWN_NAME * found.get(Match.OWN, 0)
        worth = np.r_[-np.inf, np.repeat(fitness[: self._first_class], 2)] + self._step_sizes  # of each step
        said = np.flatnonzero(worth > 1)
        near = sorted({step for name in starts for step in name.steps})
        worth[near] += _WITHIN_REACH
        worth[self._reachable(starts, said)] += _WITHIN_REACH
        worth[needed] = np.inf
        steps = np.argsort(-worth)[: min(len(near) + _FAR_STEPS, MAX_STEPS, self.schema.steps - 1)]
        classes = np.argsort(-fitness[self._first_class :] - self._class_sizes)[: MAX_CLASSES // 2]
        return sorted(steps.tolist()), sorted(classes.tolist())
