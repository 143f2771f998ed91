"""Families that learn only from answered questions."""

from abc import abstractmethod
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import polars as pl

from hyperqa.models.batching import Examples
from hyperqa.models.training import Network, Schedule
from hyperqa.tasks.answerers.experience import Experience
from hyperqa.tasks.answerers.family import Asked, Family, Fitted, Plan, refusing
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.vectors import Vectors
from hyperqa.warehouse import UserError


class Supervised(Family):
    """Takes a vocabulary from the training part, and then goes once through the usual training loop.

    It knows only the words and relations that it met there, so it is unsure of any others.
    """

    @classmethod
    @abstractmethod
    def learn(cls, config: dict[str, Any], knowledge: Knowledge, train: Asked, hops: int, vectors: Vectors) -> Self:
        """Take the vocabulary from the training part."""

    @abstractmethod
    def schedule(self, examples: int) -> Schedule:
        """The default for this many training examples."""

    @abstractmethod
    def examples(self, knowledge: Knowledge, asked: Asked, *, training: bool) -> Examples: ...

    @abstractmethod
    def ranked(self, network: Network, knowledge: Knowledge, asked: Asked) -> pl.DataFrame:
        """The network's own rows of ANSWERS."""

    def relations_met(self, knowledge: Knowledge) -> list[str]:
        """Those of the training warehouse's relations that the network could learn about."""
        return knowledge.graph.relations

    @classmethod
    def fit(cls, knowledge: Knowledge, train: Asked, validation: Asked, plan: Plan) -> Fitted:
        answered = (knowledge["questions"]["answers"].list.len() > 0).sum()
        if not answered:
            raise UserError(
                "This warehouse has no questions with answers to learn from. Add a questions file and build again."
            )
        train = train.filter(cls.answerable(knowledge, train))
        validation = validation.filter(cls.answerable(knowledge, validation))
        if not train:
            raise UserError(
                f"None of the {answered} questions with answers is both in the training part and linked to an entity. "
                "See the `questions` and `links` views."
            )
        family = cls.learn(plan.config, knowledge, train, plan.hops, plan.vectors)
        family.vocabulary["experience"] = asdict(Experience.of(train, family.relations_met(knowledge)))
        held_out = family.examples(knowledge, validation, training=False) if validation else None
        examples = family.examples(knowledge, train, training=True)
        return family.trained(examples, held_out, family.schedule(len(examples)), plan)

    @cached_property
    def _experience(self) -> Experience | None:
        """A checkpoint of format 1 recorded none."""
        return Experience(**self.vocabulary["experience"]) if "experience" in self.vocabulary else None

    def answer(self, network: Network, knowledge: Knowledge, asked: Asked) -> pl.DataFrame:
        answers = self.ranked(network, knowledge, asked)
        if not self._experience:
            return answers
        wordings = asked.masked_wordings()
        if doubts := self._experience.doubts(knowledge, asked, wordings, answers):
            doubt = pl.col("question").replace_strict(doubts, default=None, return_dtype=pl.String)
            answers = answers.with_columns(reason=pl.coalesce("^reason$", doubt))
        return refusing(answers, self._experience.refusals(asked, wordings))
