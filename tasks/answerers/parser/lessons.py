"""From answered questions to lessons: for each, the few programs that best explain both its answer and its words."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from random import Random

import numpy as np
import torch

from hyperqa.models.parser import Parser
from hyperqa.tasks.answerers.parser.accounting import Account, Taught, uses
from hyperqa.tasks.answerers.parser.batches import Lesson, Trace, trace
from hyperqa.tasks.answerers.parser.beam import Parse, parse_all
from hyperqa.tasks.answerers.parser.exploring import Sketch, numbers_of
from hyperqa.tasks.answerers.parser.gold import Example
from hyperqa.tasks.answerers.parser.searching import SOLVED, Fits, Group, Searcher, kinds_of_answer
from hyperqa.tasks.answerers.parser.setting import REACH, Setting
from hyperqa.tasks.answerers.parser.trainer import BATCH_SIZE
from hyperqa.tasks.answerers.parser.warrants import uncalled
from hyperqa.tasks.programs.actions import Stack

NARROW_BEAM = 4
WIDE_BEAM = 20
WIDE_REACH = 13.0
MAX_WIDELY_SEARCHED = 500  # wordings a round
MAX_GROUPS = 3000
PARSED_PER_WORDING = 2
JUDGED_PER_WORDING = 40
MAX_SKETCHES = 60
MAX_CANDIDATES = 10  # for one question, which the model then ranks
MAX_PROGRAMS = 4  # that one question is trained towards
_CLEAN = 0.7  # where fewer wordings can be answered exactly, the answers are too noisy to insist on
# In log probability.
_FIT_WEIGHT = 12.0  # for each unit of reward
_NOISY_FIT_WEIGHT = 2.0
_EXACT_SHARE = 0.25  # of that weight again, for the very answer
_FAULT = 1.5  # for a word unexplained, or a part uncalled for
_PER_ACTION = 0.3
_HOPELESS = 8.0
_MIN_CONTENT_LETTERS = 4


class Lessons:
    def __init__(self, setting: Setting, searcher: Searcher, groups: list[Group], rng: Random) -> None:
        self.setting = setting
        self.searcher = searcher
        self.groups = groups
        self.fits: list[Fits] = [{} for _ in groups]
        self.rng = rng
        self._fit_weight = _FIT_WEIGHT
        self._searches = 0

    def _best_fit(self, number: int) -> float:
        return max(self.fits[number].values(), default=0)

    def _account(self, example: Example, traced: Trace) -> Account:
        stacks: list[Stack] = [()]
        for action in traced.actions:
            stacks.append(example.sheet.menu.apply(stacks[-1], action))
        return Account(self.setting.matcher, example.sheet, Parse(0.0, tuple(traced.actions), tuple(stacks)), {})

    def _faults(self, example: Example, traced: Trace) -> int:
        account = self._account(example, traced)
        return len(account.unexplained()) + len(uncalled(account))

    def _is_settled(self, number: int) -> bool:
        """Whether a program both gives a wording's answers and agrees with its words."""
        example = self.groups[number][0]
        solving = [sketch for sketch, fit in self.fits[number].items() if fit >= SOLVED]
        programs = (actions for sketch in solving for actions in numbers_of(example.sheet, sketch))
        traces = filter(None, (trace(example.sheet.menu, actions) for actions in programs))
        is_exact = self._best_fit(number) == 1 or not self.groups[number][1:]
        return is_exact and any(not self._faults(example, traced) for traced in islice(traces, MAX_CANDIDATES))

    def _unsettled(self) -> list[int]:
        return [number for number in range(len(self.groups)) if not self._is_settled(number)]

    def _parse(self, network: Parser, numbers: Iterable[int], width: int, reach: float) -> None:
        """Add the model's own programs that give the answers."""
        asked = {number: self.groups[number][:PARSED_PER_WORDING] for number in numbers}
        sheets = [example.sheet for examples in asked.values() for example in examples]
        parses = iter(parse_all(network, self.setting.batcher, sheets, width, reach))
        for number, examples in asked.items():
            own = self.searcher.from_parses(examples, [next(parses) for _ in examples])
            self.fits[number] = self.searcher.best(self.groups[number][:JUDGED_PER_WORDING], own, self.fits[number])

    def _split(self, number: int) -> None:
        """The questions that a wording's programs leave unanswered become a group of their own."""
        while len(self.groups) < MAX_GROUPS and kinds_of_answer(self.groups[number]) == {"set"}:
            rest = self.searcher.unsolved(self.groups[number], self.fits[number])
            if not 0 < len(rest) < len(self.groups[number]):
                return
            number = len(self.groups)
            self.groups.append(rest)
            self.fits.append(self.searcher.explored(rest[:JUDGED_PER_WORDING], {}))

    def search(self, network: Parser) -> None:
        """Cheap ways first, and the wide beam only where they leave a wording in doubt."""
        if not self._searches:
            self._parse(network, range(len(self.groups)), NARROW_BEAM, REACH)
            for number in self._unsettled():
                self.fits[number] = self.searcher.explored(self.groups[number][:JUDGED_PER_WORDING], self.fits[number])
                self._split(number)
            solved = np.mean([self._best_fit(number) >= SOLVED for number in range(len(self.groups))])
            self._fit_weight = _FIT_WEIGHT if solved > _CLEAN else _NOISY_FIT_WEIGHT
        self._searches += 1
        doubtful = self._unsettled()
        self.rng.shuffle(doubtful)
        doubtful.sort(key=lambda number: self._best_fit(number) >= SOLVED)
        self._parse(network, doubtful[:MAX_WIDELY_SEARCHED], WIDE_BEAM, WIDE_REACH)

    def _traced(self, example: Example, actions: tuple[int, ...]) -> Trace | None:
        """With a prior from this question alone."""
        if actions not in example.traces:
            reward = self.searcher.tried(example, actions)
            traced = trace(example.sheet.menu, actions) if reward else None
            if traced:
                worth = self._fit_weight * (reward / 2 + _EXACT_SHARE * (reward == 1))
                traced = traced._replace(prior=worth - _FAULT * self._faults(example, traced))
            example.traces[actions] = traced
        return example.traces[actions]

    def _candidates(self, example: Example, fits: Fits) -> list[Trace]:
        def rank(sketch: Sketch) -> tuple[float, int]:
            return -fits[sketch], len(sketch)

        found: dict[tuple[int, ...], Trace] = {}
        for sketch in sorted(fits, key=rank)[:MAX_SKETCHES]:
            for traced in filter(
                None, (self._traced(example, actions) for actions in numbers_of(example.sheet, sketch))
            ):
                found.setdefault(
                    tuple(traced.actions), traced._replace(prior=traced.prior + self._fit_weight * fits[sketch])
                )
        best = sorted(found.values(), key=lambda one: _PER_ACTION * len(one.actions) - one.prior)[:MAX_CANDIDATES]
        highest = max((one.prior for one in best), default=0)
        return [one._replace(prior=one.prior - highest) for one in best]

    @torch.inference_mode()
    def _rank(self, network: Parser, lessons: list[Lesson]) -> None:
        """Cut each lesson's programs to the likeliest few, the best first."""
        network.eval()
        rivals = sorted((lesson for lesson in lessons if lesson.traces[1:]), key=lambda lesson: len(lesson.traces))
        for first in range(0, len(rivals), BATCH_SIZE):
            batch = rivals[first : first + BATCH_SIZE]
            likelihoods = network(self.setting.batcher.lessons(batch))["likelihoods"].tolist()
            for lesson, scores in zip(batch, likelihoods, strict=True):
                ranked = sorted(zip(scores, lesson.traces, strict=False), key=lambda pair: -pair[0])
                lesson.traces[:] = [one for score, one in ranked[:MAX_PROGRAMS] if score > ranked[0][0] - _HOPELESS]

    def draw(self, network: Parser, per_wording: int) -> tuple[list[Lesson], Taught]:
        """Lessons from a few questions of each wording, and the words that their best programs explain."""
        chosen = [
            (example, Lesson(example.sheet, traces))
            for group, fits in zip(self.groups, self.fits, strict=True)
            for example in self.rng.sample(group, min(per_wording, len(group)))
            if (traces := self._candidates(example, fits))
        ]
        lessons = [lesson for _, lesson in chosen]
        self._rank(network, lessons)
        return lessons, self._taught(chosen)

    def _taught(self, chosen: list[tuple[Example, Lesson]]) -> Taught:
        """A word that a right program left unexplained goes with that program's relations and ops from now on."""
        taught: dict[str, set[str]] = defaultdict(set)
        distinct = {(example.sheet.wording, *lesson.traces[0].actions): (example, lesson) for example, lesson in chosen}
        for example, lesson in distinct.values():
            account = self._account(example, lesson.traces[0])
            tokens = example.sheet.tokens
            words = [example.sheet.key(place) for place in account.unexplained()]
            if uncalled(account):  # then any of its words may be what calls for it
                words += [token.stem for token in tokens if len(token.stem) >= _MIN_CONTENT_LETTERS]
            for word in filter(None, words):
                taught[word] |= uses(example.sheet, account.actions)
        return {word: sorted(used) for word, used in taught.items()}
