"""Families that learn only from answered questions."""

from abc import abstractmethod
from typing import Any, Self

from hyperqa.models.batching import Examples
from hyperqa.models.training import Schedule
from hyperqa.tasks.answerers.family import Asked, Family, Fitted, Plan
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.vectors import Vectors
from hyperqa.warehouse import UserError


class Supervised(Family):
    """Takes a vocabulary from the training part, and then goes once through the usual training loop."""

    @classmethod
    @abstractmethod
    def learn(cls, config: dict[str, Any], knowledge: Knowledge, train: Asked, hops: int, vectors: Vectors) -> Self:
        """Take the vocabulary from the training part."""

    @abstractmethod
    def schedule(self, examples: int) -> Schedule:
        """The default for this many training examples."""

    @abstractmethod
    def examples(self, knowledge: Knowledge, asked: Asked, *, training: bool) -> Examples: ...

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
        held_out = family.examples(knowledge, validation, training=False) if validation else None
        examples = family.examples(knowledge, train, training=True)
        return family.trained(examples, held_out, family.schedule(len(examples)), plan)
