"""Programs that give a known answer, found without the model, for wordings that it cannot yet read."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from hyperqa.tasks.answerers.parser.gold import Example
from hyperqa.tasks.answerers.parser.sheet import Sheet
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import FORMATS, PLACES, Action, Stack
from hyperqa.tasks.programs.executor import Executor
from hyperqa.tasks.programs.nodes import Step, is_forward, opposite
from hyperqa.tasks.programs.practice.speaker import op
from hyperqa.tasks.programs.world import Codes

# A program that holds for every question with the same wording: a name in it is known by its first word's place.
Plan = tuple[Action, ...]
Path = tuple[Step, ...]
MAX_HOPS = 3
MAX_OPENED = 150  # sets, for each start
MAX_SET = 20_000  # a larger one is not followed further
MAX_PATHS = 80


def numbers_of(sheet: Sheet, plan: Plan) -> Iterator[tuple[int, ...]]:
    """The plan as actions of one question's menu: once for each thing that its names could be."""
    menu, choices = sheet.menu, [()]
    for verb, argument in plan:
        if verb == "name":
            options = [menu.first_name + row for row, name in enumerate(sheet.names) if name.mention.first == argument]
        else:
            try:
                options = [menu.number((verb, argument))]
            except ValueError:
                options = []
            if verb == "amount" and int(argument) >= len(menu.amounts):
                options = []
        choices = [(*chosen, option) for chosen in choices for option in options][:4]
    return iter(choices)


def plan_of(sheet: Sheet, actions: tuple[int, ...]) -> Plan:
    said = map(sheet.menu.action, actions)
    return tuple((verb, sheet.names[int(what)].mention.first if verb == "name" else what) for verb, what in said)


def _steps(path: Path) -> list[Action]:
    return [("step", step) for step in path]


def _back(path: Path) -> list[Action]:
    return [("step", opposite(step)) for step in reversed(path)]


class Explorer:
    def __init__(self, executor: Executor, hops: int = MAX_HOPS) -> None:
        self.executor, self.world, self.hops = executor, executor.world, hops

    def _leaving(self, members: Codes) -> list[Step]:
        return np.flatnonzero(np.bincount(self.world.edges_from(members)[0])).tolist()

    def _starts(self, sheet: Sheet) -> Iterator[tuple[list[Action], Codes]]:
        for name in sheet.names:
            yield [("name", name.mention.first)], np.array(sorted(name.mention.codes), np.int32)

    def paths_to_answer(self, example: Example) -> Iterator[Plan]:
        """Walks from a name that end on an answer, with and without coming back to the name itself."""
        if not len(example.codes):
            return
        last_steps = {opposite(step) for step in self._leaving(example.codes[:20])}
        for start, origin in self._starts(example.sheet):
            level, opened = [(start, origin)], 0
            for hop in range(1, self.hops + 1):
                deeper = []
                for actions, members in level:
                    opened += 1
                    if opened > MAX_OPENED:
                        break
                    for step in self._leaving(members):
                        if hop == self.hops and step not in last_steps:
                            continue
                        ends = self.world.ends(members, step)
                        variants = [([*actions, ("step", step)], ends)]
                        if len(others := np.setdiff1d(ends, origin, assume_unique=True)) < len(ends) and len(others):
                            variants.append(([*actions, ("step", step), *op("others")], others))
                        for longer, reached in variants:
                            if step in last_steps and example.overlap(reached):
                                yield (*longer, *op("end"))
                            if len(reached) <= MAX_SET and not example.sheet.menu.schema.to_values[step]:
                                deeper.append((longer, reached))
                level = sorted(deeper, key=lambda found: len(found[1]))

    def _paths(self, members: Codes) -> list[Path]:
        """Forward walks, and single steps back."""
        level: list[tuple[Path, Codes]] = [((), members)]
        paths: list[Path] = []
        for _ in range(self.hops):
            level = [
                ((*path, step), self.world.ends(reached, step))
                for path, reached in level
                if all(map(is_forward, path))
                for step in self._leaving(reached)
                if is_forward(step) or not path
            ]
            paths += [path for path, _ in level]
        return paths[:MAX_PATHS]

    def _subjects(self, sheet: Sheet) -> list[list[Action]]:
        places = list(dict.fromkeys(name.mention.first for name in sheet.names if not name.mention.ordinary))
        names: list[list[Action]] = [[("name", place)] for place in places]
        pairs = [left + right + op("either") for left, right in combinations(names, 2)]
        if not sheet.menu.people:
            return names + pairs
        placed = [op(place) for place in PLACES]
        beside = [name + op(side) for name in names for side in ("next_left", "next_right")]
        two = [op(left, right, "either") for left, right in combinations(("left_1", "centre", "right_1"), 2)]
        return [op("photo"), *placed, *beside, *two, *names]

    def _members(self, group: list[Example], subject: list[Action]) -> Codes:
        found = [np.zeros(0, np.int32)]
        for example in group[:12]:
            for actions in numbers_of(example.sheet, tuple(subject)):
                stack: Stack = ()
                for action in actions:
                    stack = example.sheet.menu.apply(stack, action)
                found.append(self.executor.run(stack[-1].node or nodes.Named(())))
        return np.unique(np.concatenate(found))

    def _tests(self, sheet: Sheet, paths: list[Path]) -> Iterator[list[Action]]:
        """Sets that a subject may be in: by another name, by an amount, or by having a relation at all."""
        schema = sheet.menu.schema
        places = dict.fromkeys(name.mention.first for name in sheet.names)
        for path in paths:
            if not schema.to_values[path[-1]]:
                yield from ([("name", place), *_back(path)] for place in places)
                if path[1:] and schema.arrives[path[-1]] & schema.leaves[path[-1]]:  # in a town, or in its country
                    yield from (
                        [("name", place), *_back(path)[:1], *op("onward"), *_back(path)[1:]] for place in places
                    )
                continue
            for amount in range(len(sheet.menu.amounts)):
                for comparison in ("above", "below", "equal"):
                    yield [("amount", amount), *_back(path)[:1], *op(comparison), *_back(path)[1:]]

    def measured_paths(self, group: list[Example]) -> Iterator[tuple[list[Action], Path]]:
        sheet = group[0].sheet
        for subject in self._subjects(sheet)[:1]:
            paths = self._paths(self._members(group, subject))
            yield from ((subject, path) for path in paths if sheet.menu.schema.to_values[path[-1]] and len(path) < 3)

    def plans(self, group: list[Example], kinds: set[str]) -> Iterator[Plan]:
        """Every simple shape of program for one wording, whose answers are of these kinds: set, number or word."""
        sheet = group[0].sheet
        schema = sheet.menu.schema
        as_number = [[], *(op(form) for form in FORMATS if form in sheet.menu.wordings)] * ("number" in kinds)
        as_set = [[]] * ("set" in kinds) + [op("by_place")] * ("word" in kinds and sheet.menu.people is not None)
        as_truth: list[list[Action]] = [[]] * ("word" in kinds)
        for subject in self._subjects(sheet):
            paths = self._paths(self._members(group, subject))
            is_part = subject[0] != ("op", "photo") and sheet.menu.people is not None
            measures = [path for path in paths if schema.to_values[path[-1]] and len(path) < 3]
            own = [path for path in measures if len(path) == 1]
            sets = [subject]
            numbers = [subject + _steps(path) + op("spread") for path in measures]
            truths = []
            if not is_part:
                ranked = [_steps(path) for path in measures]
                ranked += [[*_steps(first), *op("until"), *_steps(second)] for first, second in combinations(own, 2)]
                sets += [subject + op("mark") + way + op(how) for way in ranked for how in ("greatest", "least")]
                for path in paths:
                    narrowings = [[], *self._narrowings(sheet, path)] if path[1:] else [[]]
                    walk = _steps(path)
                    sets += [subject + walk + narrowing for narrowing in narrowings]
                    numbers += [subject + walk + op("count")]
                    truths += [subject + op("mark") + walk + narrowing + op("share") for narrowing in narrowings]
                    if not path[1:]:
                        ahead = [
                            step
                            for step in np.flatnonzero(
                                schema.steps_from(schema.arrives[path[0]]) & schema.to_values
                            ).tolist()
                        ]
                        sets += [
                            subject + walk + op("mark") + _steps((step,)) + op(how)
                            for step in ahead[:8]
                            for how in ("greatest", "least")
                        ]
                numbers += [
                    subject + _steps(first) + subject + _steps(second) + op("spread")
                    for first, second in combinations(own, 2)
                ]
                for test in self._tests(sheet, paths):
                    sets.append(subject + test + op("both"))
                    numbers.append(subject + test + op("both", "count"))
                    truths.append(subject + test + op("is_in"))
                others = [
                    other
                    for other in self._subjects(sheet)
                    if len(other) == 1 and other > subject and other[0][0] == "name"
                ]
                for other in others:
                    far = [path for path in self._paths(self._members(group, other)) if len(path) < 3]
                    sets += [
                        subject + _steps(near) + other + _steps(path) + op("both")
                        for near in paths
                        for path in far
                        if len(near + path) < 4
                    ]
            for shapes, endings in ((sets, as_set), (numbers, as_number), (truths, as_truth)):
                yield from ((*shape, *ending, *op("end")) for shape in shapes for ending in endings)

    def _narrowings(self, sheet: Sheet, path: Path) -> Iterator[list[Action]]:
        """Ways to choose among what a walk reaches: by class, or by having or lacking a relation."""
        schema = sheet.menu.schema
        kinds = schema.arrives[path[-1]]
        if schema.to_values[path[-1]]:
            return
        yield from ([("keep", number)] for number in sheet.menu.classes if schema.class_kinds[number] & kinds)
        for step in np.flatnonzero(schema.steps_from(kinds)).tolist()[:8]:
            having = [*op("any"), ("step", opposite(step))]
            yield having + op("both")
            yield having + op("not", "both")
