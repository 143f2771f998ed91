"""Programs that give a known answer, found without the model, for wordings that it cannot yet read."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from hyperqa.tasks.answerers.parser.gold import Example
from hyperqa.tasks.answerers.parser.sheet import Sheet
from hyperqa.tasks.programs.actions import FORMATS, PLACES, Action, Stack
from hyperqa.tasks.programs.executor import Executor
from hyperqa.tasks.programs.nodes import Step, is_forward, opposite
from hyperqa.tasks.programs.practice.speaker import op
from hyperqa.tasks.programs.world import Codes

# A program that holds for every question with the same wording: a name in it is known by its first word's place.
Sketch = tuple[Action, ...]
Path = tuple[Step, ...]
Shape = tuple[str, list[Action]]  # what it gives (set, number or truth), and its actions
MAX_HOPS = 3
MAX_OPENED = 150  # sets, for each start
MAX_SET = 20_000  # a larger one is not followed further
MAX_PATHS = 80
_MAX_BRANCHES = 8
_EXTREMES = ("greatest", "least")


def numbers_of(sheet: Sheet, sketch: Sketch) -> Iterator[tuple[int, ...]]:
    """The sketch as actions of one question's menu: once for each thing that its names could be."""
    menu = sheet.menu
    choices: list[tuple[int, ...]] = [()]
    for verb, argument in sketch:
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


def sketch_of(sheet: Sheet, actions: tuple[int, ...]) -> Sketch:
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

    def paths_to_answer(self, example: Example) -> Iterator[Sketch]:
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
                found.append(self.executor.run(stack[-1].program))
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

    def measures(self, group: list[Example]) -> Iterator[tuple[Sketch, Step]]:
        """The numbers and dates near what a wording is about, each with its last step."""
        sheet = group[0].sheet
        for subject in self._subjects(sheet)[:1]:
            for path in self._paths(self._members(group, subject)):
                if sheet.menu.schema.to_values[path[-1]] and len(path) < MAX_HOPS:
                    yield (*subject, *_steps(path)), path[-1]

    def _by_measures(self, sheet: Sheet, subject: list[Action], paths: list[Path]) -> Iterator[Shape]:
        """Choices by a value, and differences."""
        measures = [path for path in paths if sheet.menu.schema.to_values[path[-1]] and len(path) < MAX_HOPS]
        yield from (("number", subject + _steps(path) + op("spread")) for path in measures)
        if subject != op("photo") and sheet.menu.people:
            return
        pairs = list(combinations([_steps(path) for path in measures if len(path) == 1], 2))
        ranked = [*map(_steps, measures), *(first + op("until") + second for first, second in pairs)]
        yield from (("set", subject + op("mark") + way + op(how)) for way in ranked for how in _EXTREMES)
        yield from (("number", subject + first + subject + second + op("spread")) for first, second in pairs)

    def _by_walks(self, sheet: Sheet, subject: list[Action], path: Path) -> Iterator[Shape]:
        """What a walk reaches: all of it, some, how many, the greatest, or whether it is shared."""
        schema, walk = sheet.menu.schema, _steps(path)
        for narrowing in [[], *self._narrowings(sheet, path)] if path[1:] else [[]]:
            yield "set", subject + walk + narrowing
            yield "truth", subject + op("mark") + walk + narrowing + op("share")
        yield "number", subject + walk + op("count")
        measures = np.flatnonzero(schema.steps_from(schema.arrives[path[0]]) & schema.to_values).tolist()
        for step in [] if path[1:] else measures[:_MAX_BRANCHES]:
            yield from (("set", subject + walk + op("mark") + _steps((step,)) + op(how)) for how in _EXTREMES)

    def _shapes(self, group: list[Example], subject: list[Action]) -> Iterator[Shape]:
        sheet = group[0].sheet
        paths = self._paths(self._members(group, subject))
        yield "set", subject
        yield from self._by_measures(sheet, subject, paths)
        if subject != op("photo") and sheet.menu.people:  # the model itself finds these for one of several people
            return
        for path in paths:
            yield from self._by_walks(sheet, subject, path)
        for test in self._tests(sheet, paths):
            yield "set", subject + test + op("both")
            yield "number", subject + test + op("both", "count")
            yield "truth", subject + test + op("is_in")
        later_names = [other for other in self._subjects(sheet) if other[0][0] == "name" and not other[1:]]
        for other in later_names[later_names.index(subject) + 1 :] if subject in later_names else []:
            for near, far in product(paths, self._paths(self._members(group, other))):
                if len(near + far) <= MAX_HOPS:
                    yield "set", subject + _steps(near) + other + _steps(far) + op("both")

    def sketches(self, group: list[Example], kinds: set[str]) -> Iterator[Sketch]:
        """Every simple shape of program for one wording, whose answers are of these kinds: set, number or word."""
        menu = group[0].sheet.menu
        endings: dict[str, list[list[Action]]] = {"set": [], "number": [], "truth": []}
        if "set" in kinds:
            endings["set"].append([])
        if "number" in kinds:
            endings["number"] += [[], *(op(form) for form in FORMATS if form in menu.wordings)]
        if "word" in kinds:
            endings["truth"].append([])
            endings["set"] += [op("by_place")] if menu.people else []
        for subject in self._subjects(group[0].sheet):
            for kind, shape in self._shapes(group, subject):
                yield from ((*shape, *ending, *op("end")) for ending in endings[kind])

    def _narrowings(self, sheet: Sheet, path: Path) -> Iterator[list[Action]]:
        """Ways to choose among what a walk reaches: by class, or by having or lacking a relation."""
        schema = sheet.menu.schema
        kinds = schema.arrives[path[-1]]
        if schema.to_values[path[-1]]:
            return
        for number in sheet.menu.classes:
            if schema.class_kinds[number] & kinds:
                yield [("keep", number)]
        for step in np.flatnonzero(schema.steps_from(kinds)).tolist()[:_MAX_BRANCHES]:
            having: list[Action] = [*op("any"), ("step", opposite(step))]
            yield having + op("both")
            yield having + op("not", "both")
