"""Training: first on practice questions, then in rounds that search for the programs behind answered ones."""

import copy
import math
import time
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, repeat
from random import Random

import numpy as np
import polars as pl
import torch

from hyperqa.models.devices import best_device
from hyperqa.models.parser import Parser, ParserConfig
from hyperqa.models.training import Epoch, Schedule
from hyperqa.tasks.answerers.family import Asked, Plan
from hyperqa.tasks.answerers.parser import practising
from hyperqa.tasks.answerers.parser.batches import Lesson
from hyperqa.tasks.answerers.parser.gold import Example, examples
from hyperqa.tasks.answerers.parser.lessons import Lessons
from hyperqa.tasks.answerers.parser.readings import EMPTY_RESULT
from hyperqa.tasks.answerers.parser.searching import Group
from hyperqa.tasks.answerers.parser.setting import Learned, Setting
from hyperqa.tasks.answerers.parser.studying import spread_sample, study
from hyperqa.tasks.answerers.parser.trainer import BATCH_SIZE, Trainer, batched
from hyperqa.tasks.answerers.parser.weights import grammar_words, load_start, new_network
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.vectors import default_vectors
from hyperqa.tasks.language.words import stems
from hyperqa.tasks.programs import english
from hyperqa.tasks.programs.actions import MAX_LEGS
from hyperqa.tasks.programs.practice.questions import Questions
from hyperqa.tasks.programs.world import World
from hyperqa.warehouse import UserError

ROUNDS = 6
SEARCHING_ROUNDS = 3
RATE = 1e-3
PATIENCE = 2  # rounds in which validation may fail to rise
MAX_VALIDATION = 600
MIN_LESSONS, MAX_LESSONS = 1600, 3200  # a round
PASSES = 3  # over the lessons in a round, within those bounds
MAX_PER_WORDING = 24
EMPTY_COSTS = (EMPTY_RESULT, 6.0)
_PRACTICE_EVERY = 3  # steps on answers
_PRACTICE_BEFORE_ANSWERS = 0.3  # of `ParserConfig.practice`
_FROM_NOTHING = 3  # times as much practice, at as many times the rate, without the starting weights
_PRACTICE_RATE = 0.6  # of the schedule's
_MAX_NAMES_EMBEDDED = 300


class Course:
    def __init__(self, knowledge: Knowledge, config: ParserConfig, plan: Plan, train: Asked, validation: Asked) -> None:
        self.config = config
        self.plan = plan
        self.schedule = plan.adjusted(Schedule(ROUNDS if train else 1, BATCH_SIZE, RATE))
        self.history: list[Epoch] = []
        self._rng = Random(plan.seed)
        self._noise = np.random.default_rng(plan.seed)
        self._started = time.perf_counter()
        self._steps_done = self._steps = 0
        self._practised: list[tuple[str, str]] = []
        world = World(knowledge)
        if not len(world.facts):
            raise UserError("This warehouse has no facts and no recognised photos to answer from.")
        self.setting = Setting(world, Learned(grammar_words(), []), plan.vectors)
        self.lessons: Lessons | None = None
        self.validation: list[Example] = []
        if train:
            searcher, groups = study(self.setting, train, min(plan.hops, MAX_LEGS), plan.seed)
            self.lessons = Lessons(self.setting, searcher, groups, self._rng)
        if train and validation:
            sample = spread_sample(validation, validation.masked_wordings(), MAX_VALIDATION, plan.seed)
            self.validation = examples(self.setting.reader, sample)
        self._is_pretrained = (
            config.pretrained and plan.vectors is default_vectors() and config.width == ParserConfig.width
        )
        self.network = self._new_network(self.lessons.groups if self.lessons else [])
        self._practice = batched(self._practice_lessons(knowledge), self._noise, self.schedule.batch_size)

    def _new_network(self, groups: list[Group]) -> Parser:
        """The schema's words get embeddings, and so do those that several answered questions use."""
        setting, learned = self.setting, self.setting.learned
        said = Counter(token.stem for group in groups for example in group[:2] for token in example.sheet.tokens)
        own = stems(" ".join(terms.name for terms in setting.matcher.terms[:_MAX_NAMES_EMBEDDED]))
        learned.words = sorted({*learned.words, *own, *(word for word, count in said.items() if word and count > 1)})
        learned.items = setting.reader.item_names()[1:]
        setting.refresh()
        torch.manual_seed(self.plan.seed)
        network = new_network(self.config, self.plan.vectors.dimension, learned.words, learned.items)
        if self._is_pretrained:
            load_start(network, learned.words)
        return network.to(best_device())

    def _practice_lessons(self, knowledge: Knowledge) -> Iterator[Lesson]:
        setting, schema = self.setting, self.setting.vocabulary.schema
        pictured = np.unique(schema.kind_of[knowledge["places"]["entity"].to_numpy()]).tolist()
        questions = Questions(setting.vocabulary, self._rng, [kind for kind in pictured if kind in schema.links])
        for lesson in practising.lessons(setting.reader, questions, self._rng):
            program = lesson.sheet.menu.run(lesson.traces[0].actions).program
            self._practised.append((lesson.sheet.text, english.reading(setting.world, program)))
            yield lesson

    def practised(self) -> pl.DataFrame:
        """Rows for the `practice_questions` view."""
        return pl.DataFrame(self._practised, {"text": pl.String, "reading": pl.String}, orient="row")

    def _step(self, trainer: Trainer, batches: list[list[Lesson]], progress: float) -> float:
        loss = trainer.step([self.setting.batcher.lessons(batch, self._noise) for batch in batches], progress)
        self._steps_done += 1
        self.plan.on_step(min(self._steps_done, self._steps), self._steps, self.history)
        return loss

    def _record(self, losses: list[float], validation: float | None) -> None:
        loss = float(np.mean(losses)) if losses else 0.0
        self.history.append(Epoch(len(self.history) + 1, loss, validation, time.perf_counter() - self._started))

    def _validate(self, network: Parser) -> float | None:
        """The mean of the share of exact answers and of their F1 score."""
        if not self.validation:
            return None
        wordings = self.setting.learned.wordings
        found = self.setting.readings(network, [example.sheet for example in self.validation], self.config.beam)
        pairs = zip(self.validation, found, strict=True)
        rewards = np.array([one.reward(best[0].item, best[0].result, wordings) if best else 0 for one, best in pairs])
        return float(rewards.mean() + (rewards == 1).mean()) / 2

    def _practise(self, steps: int) -> None:
        rate = self.schedule.learning_rate * _PRACTICE_RATE * (1 if self._is_pretrained else _FROM_NOTHING)
        trainer = Trainer(self.network, rate)
        batches = islice(self._practice, steps)
        self._record([self._step(trainer, [batch], step / steps) for step, batch in enumerate(batches)], None)

    def _round(self, trainer: Trainer, lessons: list[Lesson], number: int) -> list[float]:
        count = int(np.clip(PASSES * len(lessons), MIN_LESSONS, MAX_LESSONS))
        stream = chain.from_iterable(self._rng.sample(some, len(some)) for some in repeat(lessons))
        steps = math.ceil(count / self.schedule.batch_size)
        losses = []
        for step, batch in enumerate(batched(islice(stream, count), self._noise, self.schedule.batch_size)):
            # Practice goes on beside the answers, so that their few wordings do not drive out the rest.
            practice = list(islice(self._practice, step % _PRACTICE_EVERY == 0))
            losses.append(self._step(trainer, [batch, *practice], (number + step / steps) / self.schedule.epochs))
        return losses

    def _learn_from_answers(self, source: Lessons) -> None:
        """The network ends as the running mean of its weights was after the round that did best on validation."""
        learned = self.setting.learned
        trainer = Trainer(self.network, self.schedule.learning_rate, averaged=True)
        best_score, best, waited = -1.0, (self.network, learned.taught), 0
        for number in range(self.schedule.epochs):
            if number < SEARCHING_ROUNDS:
                source.search(trainer.mean)
            per_wording = int(np.clip(MAX_LESSONS // len(source.groups), 2, MAX_PER_WORDING))
            lessons, learned.taught = source.draw(trainer.mean, per_wording)
            if not lessons:
                break
            losses = self._round(trainer, lessons, number)
            score = self._validate(trainer.mean)
            self._record(losses, score)
            waited = 0 if score is None or score > best_score else waited + 1
            if score is None or score >= best_score:
                best_score, best = score or 0, (copy.deepcopy(trainer.mean), learned.taught)
            if waited > PATIENCE or (score == 1 and (number or len(self.validation) >= MAX_VALIDATION // 2)):
                break
        self.network, learned.taught = best
        if self.validation and best_score < 1:
            self._weigh_empty_results(best_score)

    def _weigh_empty_results(self, score: float) -> None:
        """Where several relations go by one word, only the facts tell which is meant, and validation shows that."""
        learned = self.setting.learned
        learned.empty_cost = EMPTY_COSTS[1]
        if (self._validate(self.network) or 0) <= score:
            learned.empty_cost = EMPTY_COSTS[0]

    def run(self) -> None:
        share = self.plan.budget * (_PRACTICE_BEFORE_ANSWERS if self.lessons else self.schedule.epochs)
        share *= 1 if self._is_pretrained else _FROM_NOTHING
        practice = math.ceil(share * self.config.practice / self.schedule.batch_size)
        self._steps = practice + bool(self.lessons) * self.schedule.epochs * MIN_LESSONS // self.schedule.batch_size
        self._practise(practice)
        if self.lessons:
            self._learn_from_answers(self.lessons)
        self.network.eval()
