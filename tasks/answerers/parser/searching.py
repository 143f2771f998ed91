"""The programs behind answered questions. Questions with one wording share a program, which exposes lucky ones."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import combinations

import numpy as np

from hyperqa.tasks.answerers.parser.exploring import Explorer, Plan, numbers_of, plan_of
from hyperqa.tasks.answerers.parser.gold import Example
from hyperqa.tasks.answerers.parser.wordings import TRUTHS, Wordings, outcome
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import Item
from hyperqa.tasks.programs.executor import Executor, Result

Group = list[Example]
SOLVED = 0.93  # the mean reward at which a wording needs no further search
MIN_FOR_SHAPES = 4  # questions of one wording, below which any shape could fit by luck
MIN_FOR_WORDS = 12
_MAX_PLANS = 12
_SLACK = 0.1  # in mean reward below the best plan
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


class Searcher:
    def __init__(self, executor: Executor, wordings: Wordings, hops: int) -> None:
        self.executor, self.wordings = executor, wordings
        self.explorer = Explorer(executor, hops)

    def _run(self, example: Example, actions: tuple[int, ...]) -> tuple[Item, Result] | None:
        menu, stack = example.sheet.menu, ()
        for action in actions:
            if not menu.allowed(stack)[action] and menu.action(action) != ("op", "by_place"):
                if menu.action(action)[0] == "keep" and stack and menu.apply(stack, action) == stack:
                    continue
                return None
            stack = menu.apply(stack, action)
        return stack[-1], self.executor.run(stack[-1].node or nodes.Named(()))

    def tried(self, example: Example, actions: tuple[int, ...]) -> float:
        if actions not in example.rewards:
            ran = self._run(example, actions)
            example.rewards[actions] = example.reward(*ran, self.wordings) if ran else 0.0
        return example.rewards[actions]

    def fit(self, group: Group, plan: Plan, least: float) -> float:
        """The plan's mean reward; or 0, as soon as it is unlikely to reach `least`."""
        total = 0.0
        for count, example in enumerate(group, 1):
            total += max((self.tried(example, actions) for actions in numbers_of(example.sheet, plan)), default=0)
            if total + 1.5 + count / 10 < least * count or total + len(group) - count < least * len(group):
                return 0.0
        return total / len(group)

    def best_plans(self, group: Group, plans: Iterable[Plan], known: dict[Plan, float]) -> dict[Plan, float]:
        fits, best = dict(known), max(known.values(), default=0.0)
        # One question cannot tell a lucky program from a right one whose answers were listed only in part.
        slack = _SLACK if len(group) >= MIN_FOR_SHAPES else _SLACK_FOR_FEW
        for plan in plans:
            if plan not in fits:
                fits[plan] = self.fit(group, plan, max(best - slack, 0.01))
                best = max(best, fits[plan])
        return {plan: fit for plan, fit in fits.items() if fit > 0 and fit >= best - slack}

    def unsolved(self, group: Group, known: dict[Plan, float]) -> Group:
        """The questions that none of a wording's plans answers: "born in Asia" takes a step more than "born in Cuba"."""
        plans = sorted(known, key=known.__getitem__, reverse=True)[:_MAX_PLANS]
        rewards = (
            max(
                (self.tried(example, actions) for plan in plans for actions in numbers_of(example.sheet, plan)),
                default=0,
            )
            for example in group
        )
        return [example for example, reward in zip(group, rewards, strict=True) if reward < SOLVED]

    def from_parses(self, group: Group, parses: list[list[tuple[tuple[int, ...], Item]]]) -> list[Plan]:
        """The model's own programs that give at least part of some question's answer."""
        plans: Counter[Plan] = Counter()
        for example, found in zip(group, parses, strict=False):
            for actions, item in found:
                if actions not in example.rewards:
                    example.rewards[actions] = example.reward(
                        item, self.executor.run(item.node or nodes.Named(())), self.wordings
                    )
                if example.rewards[actions]:
                    plans[plan_of(example.sheet, actions)] += example.rewards[actions]
        return [plan for plan, _ in plans.most_common(2 * _MAX_PLANS)]

    def explored(self, group: Group, known: dict[Plan, float]) -> dict[Plan, float]:
        walks = (plan for example in group[:2] for plan in self.explorer.paths_to_answer(example))
        known = self.best_plans(group, walks, known)
        if len(group) >= MIN_FOR_SHAPES and max(known.values(), default=0) < SOLVED:
            known = self.best_plans(group, self.explorer.plans(group, kinds_of_answer(group)), known)
        return known

    def _words(self, group: Group, plan: Plan) -> dict[str, str] | None:
        """A word for each outcome of the plan, if the answers bear that out and it fits the words already known."""
        seen: list[tuple[str, str]] = []
        words, faults = dict(self.wordings.words), 0
        for example in group:
            ran = next(filter(None, (self._run(example, actions) for actions in numbers_of(example.sheet, plan))), None)
            key = ran and outcome(*ran, example.sheet.menu.people and example.sheet.menu.people.node)
            faults += not key or words.setdefault(key, example.answers[0]) != example.answers[0]
            if faults > 1 + len(seen) / 20:
                return None
            seen += [(key, example.answers[0])] if key else []
        # Outcomes that share a word must differ only in the size of the photo, or the word tells nothing.
        distinct = {key: word for key, word in seen if words[key] == word}
        clashes = any(
            a[1] == b[1] and a[0].partition(" of ")[2] == b[0].partition(" of ")[2]
            for a, b in combinations(distinct.items(), 2)
        )
        return None if clashes or len(set(distinct.values())) < 2 else distinct

    def learn_words(self, groups: list[Group]) -> None:
        """The wording with the most different answers goes first, since it leaves the least to chance."""
        worded = [group for group in groups if len(group) >= MIN_FOR_WORDS and kinds_of_answer(group) == {"word"}]
        for group in sorted(worded, key=lambda group: -len({example.word for example in group})):
            if group[0].word in TRUTHS:
                continue
            found = (self._words(group, plan) for plan in self.explorer.plans(group, {"word"}))
            self.wordings.words |= next(filter(None, found), {})

    def threshold(self, group: Group) -> float | None:
        """A value that parts a wording's yeses from its noes, as 1945 does for "born after the war"."""
        truths = {word: key == "True" for key, word in self.wordings.words.items() if key in ("True", "False")}
        for subject, path in self.explorer.measured_paths(group):
            pairs = []
            for example in group:
                plan = (*subject, *(("step", step) for step in path))
                ran = next(
                    filter(None, (self._run(example, actions) for actions in numbers_of(example.sheet, plan))), None
                )
                values = self.executor.values(ran[0].node) if ran and isinstance(ran[0].node, nodes.Follow) else []
                if len(values) and example.answers[0] in truths:
                    pairs.append((float(min(values)), truths[example.answers[0]]))
            values, holds = np.array(sorted(pairs), float).reshape(-1, 2).T
            if min(holds.sum(), len(holds) - holds.sum()) < MIN_FOR_SHAPES:
                continue
            agreeing = np.cumsum(1 - holds) + holds.sum() - np.cumsum(holds)  # if all above each value were yeses
            agreeing = np.maximum(agreeing, len(holds) - agreeing)[:-1] * (np.diff(values) > 0)
            if agreeing.max() >= 0.98 * len(holds):
                return float(
                    np.floor(values[agreeing.argmax()])
                    if self.executor.world.value_type(path[-1]) == "date"
                    else values[agreeing.argmax()]
                )
        return None
