"""Training: first on practice questions, then in rounds that search for the programs behind answered ones."""

import copy
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random

import numpy as np
import polars as pl
import torch

from hyperqa.models.devices import best_device
from hyperqa.models.parser import ParserConfig
from hyperqa.models.training import Epoch, Schedule
from hyperqa.tasks.answerers.family import Asked, Plan
from hyperqa.tasks.answerers.parser.accounting import Account, uses
from hyperqa.tasks.answerers.parser.batches import Lesson, Trace, trace
from hyperqa.tasks.answerers.parser.beam import Parse, parse_all
from hyperqa.tasks.answerers.parser.exploring import Plan as Sketch
from hyperqa.tasks.answerers.parser.exploring import numbers_of
from hyperqa.tasks.answerers.parser.gold import Example, examples
from hyperqa.tasks.answerers.parser.practising import lessons
from hyperqa.tasks.answerers.parser.readings import EMPTY_RESULT
from hyperqa.tasks.answerers.parser.searching import SOLVED, Group, Searcher, grouped, kinds_of_answer
from hyperqa.tasks.answerers.parser.setting import REACH, Learned, Setting
from hyperqa.tasks.answerers.parser.trainer import BATCH_SIZE, Trainer, batched
from hyperqa.tasks.answerers.parser.weights import grammar_words, load_start, new_network
from hyperqa.tasks.answerers.parser.wordings import Wordings
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.vectors import default_vectors
from hyperqa.tasks.language.words import stems
from hyperqa.tasks.programs import english
from hyperqa.tasks.programs.actions import Stack
from hyperqa.tasks.programs.practice.questions import Questions
from hyperqa.tasks.programs.world import World
from hyperqa.warehouse import UserError

ROUNDS = 6
RATE = 1e-3
MAX_ANSWERED = 2600  # questions that are learned from, spread over the wordings
MAX_VALIDATION = 600
MAX_PER_WORDING = 120
SEARCH_WIDTH, SEARCH_REACH = 20, 13.0
PARSED_PER_WORDING = 2
JUDGED_PER_WORDING = 40
MAX_WIDELY_SEARCHED = 500
MAX_CANDIDATES = 10
MAX_PROGRAMS = 4  # that one question is trained towards
LESSONS_PER_ROUND = (1600, 3200)
PATIENCE = 2
EMPTY_COSTS = (EMPTY_RESULT, 6.0)
_FIT_WEIGHT = 12.0  # log probability for each unit of reward
_CLEAN = 0.7  # where fewer wordings can be answered exactly, the answers are too noisy to insist on
_UNEXPLAINED = 1.5
_RECORDED = 2000  # practice questions that are kept for the user to see


def spread_sample(asked: Asked, most: int, seed: int) -> Asked:
    """At most so many questions, taking the same number of each wording where there are enough."""
    wordings = pl.DataFrame({"wording": asked.masked_wordings()}, {"wording": pl.String})
    turn = wordings.select(pl.int_range(pl.len()).shuffle(seed).over("wording")).to_series()
    order = (turn + pl.Series(np.random.default_rng(seed).random(len(turn)))).rank("ordinal")
    return asked.filter((order <= most) & (turn < MAX_PER_WORDING))


class Course:
    def __init__(self, knowledge: Knowledge, config: ParserConfig, plan: Plan, train: Asked, validation: Asked) -> None:
        self.knowledge, self.config, self.plan = knowledge, config, plan
        self.schedule = plan.adjusted(Schedule(ROUNDS if train else 1, BATCH_SIZE, RATE))
        self.rng, self.noise = Random(plan.seed), np.random.default_rng(plan.seed)
        self.history: list[Epoch] = []
        self._started, self._steps_done = time.perf_counter(), 0
        self._fit_weight = _FIT_WEIGHT
        self._recorded: list[Lesson] = []
        world = World(knowledge)
        if not len(world.facts):
            raise UserError("This warehouse has no facts and no recognised photos to answer from.")
        self.setting = Setting(world, Learned(grammar_words(), []), plan.vectors)
        self.groups: list[Group] = []
        self.validation: list[Example] = []
        self.sketches: list[dict[Sketch, float]] = []
        self.searcher = Searcher(self.setting.executor, self.setting.learned.wordings, min(plan.hops, 3))
        if train:
            self._study(train, validation)
        self._make_network()
        schema = self.setting.vocabulary.schema
        pictured = np.unique(schema.kind_of[knowledge["places"]["entity"].to_numpy()]).tolist()
        questions = Questions(self.setting.vocabulary, self.rng, [kind for kind in pictured if kind in schema.links])
        self._practice = batched(self._recording(lessons(self.setting.reader, questions, self.rng)), self.noise)
        self._practised: list[list[Lesson]] = []

    def _study(self, train: Asked, validation: Asked) -> None:
        """Read the answered questions, and learn how they word results and what thresholds they imply."""
        setting, learned, seed = self.setting, self.setting.learned, self.plan.seed
        sample = spread_sample(train, MAX_ANSWERED, seed)
        read = examples(setting.reader, self.knowledge, sample)
        unnamed = [example.answers[0] for example in read if not len(example.codes) or example.word in ("yes", "no")]
        learned.wordings = self.searcher.wordings = Wordings.of(unnamed)
        groups = grouped(read)
        self.searcher.learn_words(groups)
        for group in groups:
            if (
                len(group) >= MAX_PER_WORDING // 4
                and kinds_of_answer(group) == {"word"}
                and self.searcher.threshold(group)
            ):
                # The value is only as sharp as the questions are many.
                wording = sample.filter(pl.col("text") == group[0].sheet.text).masked_wordings()[:1]
                alike = train.filter(pl.Series(train.masked_wordings()).is_in(wording))
                found = self.searcher.threshold(
                    examples(setting.reader, self.knowledge, alike.filter(pl.col("question") < 2000))
                )
                learned.thresholds += [found] if found is not None and found not in learned.thresholds else []
        setting.refresh()
        if learned.thresholds or learned.wordings.ops():
            groups = grouped(examples(setting.reader, self.knowledge, sample))
            if learned.thresholds:
                self.searcher.learn_words(groups)
        self.groups, self.sketches = groups, [{} for _ in groups]
        if validation:
            self.validation = examples(setting.reader, self.knowledge, spread_sample(validation, MAX_VALIDATION, seed))

    def _make_network(self) -> None:
        setting, learned = self.setting, self.setting.learned
        said = Counter(token.stem for group in self.groups for token in group[0].sheet.tokens * min(len(group), 2))
        own = stems(" ".join(terms.name for terms in setting.matcher.terms[:300]))
        learned.words = sorted({*learned.words, *own, *(word for word, count in said.items() if word and count > 1)})
        learned.items = setting.reader.item_names()[1:]
        setting.refresh()
        torch.manual_seed(self.plan.seed)
        self.network = new_network(self.config, self.plan.vectors.dimension, learned.words, learned.items)
        fits = self.plan.vectors is default_vectors() and self.config.width == ParserConfig.width
        self._is_pretrained = self.config.pretrained and fits
        if self._is_pretrained:
            load_start(self.network, learned.words)
        self.network.to(best_device())

    def _recording(self, stream: Iterator[Lesson]) -> Iterator[Lesson]:
        for lesson in stream:
            if len(self._recorded) < _RECORDED:
                self._recorded.append(lesson)
            yield lesson

    def practised(self) -> pl.DataFrame:
        """Rows for the `practice_questions` view."""
        programs = [lesson.sheet.menu.run(lesson.traces[0].actions).node for lesson in self._recorded]
        columns = {
            "text": [lesson.sheet.text for lesson in self._recorded],
            "reading": [english.reading(self.setting.world, program) for program in programs],  # type: ignore[arg-type]
        }
        return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))

    def _report(self, steps: int) -> None:
        self._steps_done += 1
        self.plan.on_step(min(self._steps_done, steps), steps, self.history)

    def _practise(self, steps: int, total: int) -> float:
        trainer = Trainer(self.network, self.schedule.learning_rate * (0.6 if self._is_pretrained else 2))
        losses = []
        for step, batch in enumerate(islice(self._practice, steps)):
            losses.append(trainer.step([self.setting.batcher.lessons(batch, self.noise)], step / steps))
            self._report(total)
        return float(np.mean(losses[len(losses) // 2 :])) if losses else 0.0

    def _parse(self, numbers: list[int], width: int, reach: float) -> None:
        """Add the model's own programs that give the answers to some wordings'."""
        asked = [self.groups[number][:PARSED_PER_WORDING] for number in numbers]
        sheets = [example.sheet for some in asked for example in some]
        parses = iter(parse_all(self.network, self.setting.batcher, sheets, width, reach))
        for number, some in zip(numbers, asked, strict=True):
            found = [[(parse.actions, parse.stacks[-1][-1]) for parse in next(parses)] for _ in some]
            own = self.searcher.from_parses(some, found)
            self.sketches[number] = self.searcher.best_plans(
                self.groups[number][:JUDGED_PER_WORDING], own, self.sketches[number]
            )

    def _unsettled(self, numbers: Iterable[int]) -> list[int]:
        return [number for number in numbers if not self._is_settled(self.groups[number][0], self.sketches[number])]

    def _explore(self, numbers: list[int]) -> None:
        """The questions that a wording's plans leave unanswered become a group of their own."""
        for number in numbers:
            group = self.groups[number]
            self.sketches[number] = self.searcher.explored(group[:JUDGED_PER_WORDING], self.sketches[number])
        for number in range(len(self.groups)):
            group = self.groups[number]
            while group[1:] and kinds_of_answer(group) == {"set"} and len(self.groups) < MAX_ANSWERED:
                rest = self.searcher.unsolved(group, self.sketches[number if group is self.groups[number] else -1])
                if not 0 < len(rest) < len(group):
                    break
                group = rest
                self.groups.append(rest)
                self.sketches.append(self.searcher.explored(rest[:JUDGED_PER_WORDING], {}))

    def _search(self, first: bool) -> None:
        """Cheap ways first, and the wide beam only where they leave a wording in doubt."""
        numbers = list(range(len(self.groups)))
        if first:
            self._parse(numbers, self.config.beam // 2, REACH)
            self._explore(self._unsettled(numbers))
            solved = np.mean([max(known.values(), default=0) >= SOLVED for known in self.sketches])
            self._fit_weight = _FIT_WEIGHT if solved > _CLEAN else _FIT_WEIGHT / 6
        doubtful = self._unsettled(numbers)
        if len(doubtful) > MAX_WIDELY_SEARCHED:
            self.rng.shuffle(doubtful)
            doubtful.sort(key=lambda number: max(self.sketches[number].values(), default=0) >= SOLVED)
        self._parse(doubtful[:MAX_WIDELY_SEARCHED], SEARCH_WIDTH, SEARCH_REACH)

    def _is_settled(self, example: Example, known: dict[Sketch, float]) -> bool:
        """Whether a program both gives the answers and accounts for every word."""
        solving = (
            actions for sketch, fit in known.items() if fit >= SOLVED for actions in numbers_of(example.sheet, sketch)
        )
        traces = filter(None, (trace(example.sheet.menu, actions) for actions in solving))
        accounts = (self._account(example, one) for one in islice(traces, MAX_CANDIDATES))
        return any(not account.unexplained() and not account.uncalled() for account in accounts)

    def _account(self, example: Example, traced: Trace) -> Account:
        stacks: list[Stack] = [()]
        for action in traced.actions:
            stacks.append(example.sheet.menu.apply(stacks[-1], action))
        return Account(self.setting.matcher, example.sheet, Parse(0.0, tuple(traced.actions), tuple(stacks)), {})

    def _candidates(self, example: Example, sketches: dict[Sketch, float]) -> list[Trace]:
        found = []
        for sketch in sorted(sketches, key=lambda sketch: len(sketch) / 100 - sketches[sketch])[: 6 * MAX_CANDIDATES]:
            for actions in numbers_of(example.sheet, sketch):
                if actions not in example.traces and (reward := self.searcher.tried(example, actions)):
                    traced = trace(example.sheet.menu, actions)
                    if traced:
                        account = self._account(example, traced)
                        faults = len(account.unexplained()) + len(account.uncalled())
                        traced = traced._replace(prior=self._fit_weight * reward / 2 - _UNEXPLAINED * faults)
                    example.traces[actions] = traced
                if traced := example.traces.get(actions):
                    found.append(traced._replace(prior=traced.prior + self._fit_weight * sketches[sketch]))
        found = list({tuple(one.actions): one for one in found}.values())
        best = sorted(found, key=lambda one: len(one.actions) / 3 - one.prior)[:MAX_CANDIDATES]
        return [one._replace(prior=one.prior - max(other.prior for other in best)) for one in best]

    def _lessons(self) -> list[tuple[Example, Lesson]]:
        """Each solved question with its likeliest programs, the best first."""
        most = max(2, min(24, LESSONS_PER_ROUND[1] // len(self.groups)))
        pairs = [
            (example, Lesson(example.sheet, traces))
            for group, sketches in zip(self.groups, self.sketches, strict=True)
            for example in self.rng.sample(group, min(most, len(group)))
            if (traces := self._candidates(example, sketches))
        ]
        rivals = sorted((lesson for _, lesson in pairs if lesson.traces[1:]), key=lambda lesson: len(lesson.traces))
        self.network.eval()
        for first in range(0, len(rivals), BATCH_SIZE):
            batch = rivals[first : first + BATCH_SIZE]
            with torch.inference_mode():
                likelihoods = self.network(self.setting.batcher.lessons(batch))["likelihoods"].tolist()
            for lesson, scores in zip(batch, likelihoods, strict=True):
                ranked = sorted(zip(scores, lesson.traces, strict=False), key=lambda pair: -pair[0])
                lesson.traces[:] = [one for score, one in ranked[:MAX_PROGRAMS] if score > ranked[0][0] - 8]
        return pairs

    def _teach_words(self, pairs: list[tuple[Example, Lesson]]) -> None:
        """A word that a right program left unexplained goes with that program's relations and ops from now on."""
        taught: dict[str, set[str]] = defaultdict(set)
        for example, lesson in {example.sheet.wording: (example, lesson) for example, lesson in pairs}.values():
            account, used = self._account(example, lesson.traces[0]), uses(example.sheet, lesson.traces[0].actions)
            words = [example.sheet.tokens[place].stem for place in account.unexplained()]
            if account.uncalled():
                words += [token.stem for token in example.sheet.tokens if len(token.stem) > 3]
            for word in filter(None, words):
                taught[word] |= used
        self.setting.learned.taught = {word: sorted(used) for word, used in taught.items()}

    def _learn(self, trainer: Trainer, taught: list[Lesson], number: int, total: int) -> float:
        count = int(np.clip(3 * len(taught), *LESSONS_PER_ROUND))
        stream = (
            lesson for _ in range(math.ceil(count / len(taught))) for lesson in self.rng.sample(taught, len(taught))
        )
        batcher, losses, steps = self.setting.batcher, [], count // BATCH_SIZE
        for step, batch in enumerate(batched(islice(stream, count), self.noise)):
            # Practice goes on beside the answers, so that their few wordings do not drive out the rest.
            practice = next(self._practice, None) if step % 3 == 0 else None
            batches = [batcher.lessons(part, self.noise) for part in (batch, practice) if part]
            losses.append(trainer.step(batches, (number + step / steps) / self.schedule.epochs))
            self._report(total)
        return float(np.mean(losses))

    def _validate(self) -> float | None:
        if not self.validation:
            return None
        wordings = self.setting.learned.wordings
        found = self.setting.readings(self.network, [example.sheet for example in self.validation], self.config.beam)
        rewards = [
            example.reward(best[0].item, best[0].result, wordings) if best else 0
            for example, best in zip(self.validation, found, strict=True)
        ]
        return float(np.mean(rewards))

    def _record(self, loss: float, validation: float | None) -> None:
        self.history.append(Epoch(len(self.history) + 1, loss, validation, time.perf_counter() - self._started))

    def run(self) -> None:
        share = self.plan.budget * (0.3 if self.groups else 1) * (1 if self._is_pretrained else 3)
        practice = math.ceil(share * self.config.practice / BATCH_SIZE)
        rounds = self.schedule.epochs if self.groups else 0
        total = practice + rounds * LESSONS_PER_ROUND[0] // BATCH_SIZE
        self._record(self._practise(practice, total), None)
        trainer = Trainer(self.network, self.schedule.learning_rate)
        best, best_state, waited = -1.0, None, 0
        for number in range(rounds):
            if number < 4:
                self._search(first=number == 0)
            pairs = self._lessons()
            if not pairs:
                break
            self._teach_words(pairs)
            loss = self._learn(trainer, [lesson for _, lesson in pairs], number, total)
            self._record(loss, score := self._validate())
            waited = 0 if score is None or score > best else waited + 1
            if score is None or score >= best:
                best, best_state = (
                    score or best,
                    copy.deepcopy((self.network.state_dict(), self.setting.learned.taught)),
                )
            if waited > PATIENCE or score == 1:
                break
        if best_state:
            self.network.load_state_dict(best_state[0])
            self.setting.learned.taught = best_state[1]
        self.network.eval()
        self._weigh_empty_results()

    def _weigh_empty_results(self) -> None:
        """Where several relations go by one word, only the facts tell which is meant, and validation shows that."""
        learned, scores = self.setting.learned, {}
        for learned.empty_cost in EMPTY_COSTS if self.validation and (self.history[-1].validation or 0) < 1 else ():
            scores[learned.empty_cost] = self._validate() or 0
        learned.empty_cost = max(scores, key=scores.__getitem__, default=EMPTY_COSTS[0])
