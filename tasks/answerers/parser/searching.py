"""The programs behind answered questions. Questions with one wording share a program, which exposes lucky ones."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from hyperqa.tasks.answerers.parser.beam import Parse
from hyperqa.tasks.answerers.parser.exploring import Explorer, Sketch, numbers_of, sketch_of
from hyperqa.tasks.answerers.parser.gold import Example
from hyperqa.tasks.answerers.parser.wordings import TRUTHS, Wordings, outcome
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import Item, Stack
from hyperqa.tasks.programs.executor import Executor, Result

Group = list[Example]
Fits = dict[Sketch, float]  # the mean reward over a group
SOLVED = 0.93  # the mean reward at which a wording needs no further search
MIN_FOR_SHAPES = 4  # questions of one wording, below which any shape could fit by luck
MIN_FOR_WORDS = 12
_MAX_SKETCHES = 12
_AGREEMENT = 0.98
_FAULTS_FORGIVEN = 0.05
_SLACK = 0.1  # in mean reward below the best sketch
_SLACK_FOR_FEW = 0.8


def grouped(examples: list[Example]) -> list[Group]:
    """The largest first."""
    groups: dict[tuple[str, object], Group] = defaultdict(list)
    for example in examples:
        sheet = example.sheet
        groups[sheet.wording, sheet.menu.people is None].append(example)
    return sorted(groups.values(), key=len, reverse=True)


def kinds_of_answer(group: Group) -> set[str]:
    kinds = set()
    if 2 * sum(example.number is not None for example in group) > len(group):
        kinds.add("number")
    if kinds or 5 * sum(len(example.codes) > 0 and example.word not in TRUTHS for example in group) > 4 * len(group):
        kinds.add("set")
    return kinds or {"word"}


def _looseness(group: Group) -> tuple[bool, int]:
    """Least for the wording that leaves least to chance. "Eldest" fits two people as well with left and right swapped.

    A test by a name that changes from question to question has no such mirror image.
    """
    names = {name.mention.codes for example in group for name in example.sheet.names if not name.mention.ordinary}
    return 2 * len(names) < len(group), -len({example.word for example in group})


class Searcher:
    def __init__(self, executor: Executor, wordings: Wordings, hops: int) -> None:
        self.executor, self.wordings = executor, wordings
        self.explorer = Explorer(executor, hops)

    def _run(self, example: Example, actions: tuple[int, ...]) -> tuple[Item, Result] | None:
        menu = example.sheet.menu
        stack: Stack = ()
        for action in actions:
            if not menu.allowed(stack)[action] and menu.action(action) != ("op", "by_place"):
                if menu.action(action)[0] == "keep" and stack and menu.apply(stack, action) == stack:
                    continue
                return None
            stack = menu.apply(stack, action)
        return stack[-1], self.executor.run(stack[-1].program)

    def tried(self, example: Example, actions: tuple[int, ...]) -> float:
        if actions not in example.rewards:
            ran = self._run(example, actions)
            example.rewards[actions] = example.reward(*ran, self.wordings) if ran else 0.0
        return example.rewards[actions]

    def fit(self, group: Group, sketch: Sketch, least: float) -> float:
        """The sketch's mean reward; or 0, as soon as it is unlikely to reach `least`."""
        total = 0.0
        for count, example in enumerate(group, 1):
            total += max((self.tried(example, actions) for actions in numbers_of(example.sheet, sketch)), default=0)
            if total + 1.5 + count / 10 < least * count or total + len(group) - count < least * len(group):
                return 0.0
        return total / len(group)

    def best(self, group: Group, sketches: Iterable[Sketch], known: Fits) -> Fits:
        fits, best = dict(known), max(known.values(), default=0.0)
        # One question cannot tell a lucky program from a right one whose answers were listed only in part.
        slack = _SLACK if len(group) >= MIN_FOR_SHAPES else _SLACK_FOR_FEW
        for sketch in sketches:
            if sketch not in fits:
                fits[sketch] = self.fit(group, sketch, max(best - slack, 0.01))
                best = max(best, fits[sketch])
        return {sketch: fit for sketch, fit in fits.items() if fit > 0 and fit >= best - slack}

    def unsolved(self, group: Group, known: Fits) -> Group:
        """The questions that none of a wording's sketches answers, as where one word names several relations."""
        sketches = sorted(known, key=known.__getitem__, reverse=True)[:_MAX_SKETCHES]
        rewards = (
            max(
                (self.tried(example, actions) for sketch in sketches for actions in numbers_of(example.sheet, sketch)),
                default=0,
            )
            for example in group
        )
        return [example for example, reward in zip(group, rewards, strict=True) if reward < SOLVED]

    def from_parses(self, examples: Group, parses: list[list[Parse]]) -> list[Sketch]:
        """The model's own programs that give at least part of some question's answer."""
        sketches: dict[Sketch, float] = defaultdict(float)
        for example, found in zip(examples, parses, strict=True):
            for _, actions, stacks in found:
                if actions not in example.rewards:
                    item = stacks[-1][-1]
                    example.rewards[actions] = example.reward(item, self.executor.run(item.program), self.wordings)
                if example.rewards[actions]:
                    sketches[sketch_of(example.sheet, actions)] += example.rewards[actions]
        return sorted(sketches, key=sketches.__getitem__, reverse=True)[: 2 * _MAX_SKETCHES]

    def explored(self, group: Group, known: Fits) -> Fits:
        walks = (sketch for example in group[:2] for sketch in self.explorer.paths_to_answer(example))
        known = self.best(group, walks, known)
        if len(group) >= MIN_FOR_SHAPES and max(known.values(), default=0) < SOLVED:
            known = self.best(group, self.explorer.sketches(group, kinds_of_answer(group)), known)
        return known

    def _first_run(self, example: Example, sketch: Sketch) -> tuple[Item, Result] | None:
        return next(filter(None, (self._run(example, actions) for actions in numbers_of(example.sheet, sketch))), None)

    def _words(self, group: Group, sketch: Sketch) -> tuple[int, dict[str, str]] | None:
        """A sketch's faults and a word for each of its outcomes, if that fits the answers and the words so far."""
        words = dict(self.wordings.words)
        seen: dict[str, str] = {}
        faults = 0
        for count, example in enumerate(group):
            ran = self._first_run(example, sketch)
            key = outcome(*ran, example.sheet) if ran else None
            if key and words.setdefault(key, example.answers[0]) == example.answers[0]:
                seen[key] = example.answers[0]
            elif (faults := faults + 1) > 1 + count * _FAULTS_FORGIVEN:
                return None
        # Outcomes that share a word must differ in the size of the photo, or the word tells nothing.
        told_apart = {(word, key.partition(" of ")[2]) for key, word in seen.items()}
        return (faults, seen) if len(told_apart) == len(seen) and len(set(seen.values())) > 1 else None

    def learn_words(self, groups: list[Group]) -> None:
        """Each wording adds to the words, and must agree with those so far."""
        worded = [group for group in groups if len(group) >= MIN_FOR_WORDS and kinds_of_answer(group) == {"word"}]
        worded = [group for group in worded if group[0].word not in TRUTHS]
        for group in sorted(worded, key=_looseness):
            best: tuple[int, dict[str, str]] = (len(group), {})
            for found in filter(
                None, (self._words(group, sketch) for sketch in self.explorer.sketches(group, {"word"}))
            ):
                best = min(best, found, key=lambda fit: fit[0])
                if not best[0]:
                    break
            self.wordings.words |= best[1]

    def _least_value(self, example: Example, sketch: Sketch) -> float | None:
        ran = self._first_run(example, sketch)
        if not ran or not isinstance(ran[0].node, nodes.Follow):
            return None
        return min(self.executor.values(ran[0].node).tolist(), default=None)

    def threshold(self, group: Group) -> float | None:
        """A value that parts a wording's yeses from its noes, as 1945 does for "born after the war"."""
        truths = {word: key == "True" for key, word in self.wordings.words.items() if key in ("True", "False")}
        judged = [example for example in group if example.answers[0] in truths]
        for sketch, step in self.explorer.measures(group):
            found = [(self._least_value(example, sketch), truths[example.answers[0]]) for example in judged]
            pairs = sorted(pair for pair in found if pair[0] is not None)
            values, holds = np.array(pairs, float).reshape(-1, 2).T
            if min(holds.sum(), len(holds) - holds.sum()) < MIN_FOR_SHAPES:
                continue
            agreeing = np.cumsum(1 - holds) + holds.sum() - np.cumsum(holds)  # if all above each value were yeses
            agreeing = np.maximum(agreeing, len(holds) - agreeing)[:-1] * (np.diff(values) > 0)
            if agreeing.max() >= _AGREEMENT * len(holds):
                value = float(values[agreeing.argmax()])
                return float(math.floor(value)) if self.executor.world.value_type(step) == "date" else value
        return None
