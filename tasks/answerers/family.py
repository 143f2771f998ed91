"""What training and answering need of a kind of model."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.models.batching import Examples, Rows
from hyperqa.models.training import Network, Schedule
from hyperqa.tasks.graph.arrays import Ints
from hyperqa.tasks.graph.knowledge import Knowledge, keyed
from hyperqa.tasks.language.vectors import Vectors

# What `Family.answer` returns: in order of question, any number of rows for each, best first.
ANSWERS: dict[str, Any] = {
    "question": pl.Int32,
    "answer": pl.String,
    "probability": pl.Float64,
    "in_set": pl.Boolean,  # part of the answer, where the others are alternatives to it
    "operator": pl.String,
    "evidence": pl.List(pl.List(pl.String)),
    "attention": pl.String,
}
ALTERNATIVES = 5


@dataclass(frozen=True)
class Asked:
    """Questions in one wording, numbered from 0 in `question`, and their links."""

    questions: pl.DataFrame
    links: pl.DataFrame

    def __len__(self) -> int:
        return len(self.questions)

    def filter(self, keep: pl.Expr | pl.Series) -> Self:
        questions = self.questions.filter(keep).with_columns(number=pl.int_range(pl.len(), dtype=pl.Int32))
        links = self.links.join(questions.select("question", "number"), on="question", maintain_order="left")
        return type(self)(*(frame.with_columns(question="number").drop("number") for frame in (questions, links)))

    def among_choices(self, questions: Ints, answers: pl.Series) -> NDArray[np.bool_]:
        """Whether each answer is one of its question's choices, or that has none."""
        free = (self.questions["choices"].list.len() == 0).to_numpy()[questions]
        if free.all():
            return free
        choices = self.questions.select("question", key="choices").explode("key").drop_nulls()
        offered = choices.with_columns(keyed(choices["key"])).to_struct().implode()
        given = pl.DataFrame({"question": pl.Series(questions, dtype=pl.Int32), "key": keyed(answers)})
        return free | given.to_struct().is_in(offered).to_numpy()

    def without_answers(self) -> Self:
        return type(self)(
            self.questions.with_columns(pl.col("answers", "decoys", "gold_relations").list.head(0)), self.links
        )


def attention_map(rows: list[str], columns: list[str], weights: np.ndarray) -> str:
    """As JSON, with the weights as percentages of the greatest."""
    percent = np.rint(100 * weights / max(float(weights.max()), 1e-9)).astype(int)
    return json.dumps(
        {"rows": rows, "columns": columns, "weights": percent.tolist()}, separators=(",", ":"), ensure_ascii=False
    )


def rows_of(frame: pl.DataFrame, count: int, **columns: np.ndarray) -> Rows:
    """Rows from a frame that is sorted by `question`."""
    return Rows(np.bincount(frame["question"].to_numpy(), minlength=count), columns)


class Recipe(ABC):
    """A model's settings and vocabulary, both plain JSON, from which its network is made."""

    def __init__(self, config: dict[str, Any], vocabulary: dict[str, Any], vectors: Vectors) -> None:
        self.config, self.vocabulary, self.vectors = config, vocabulary, vectors

    @abstractmethod
    def schedule(self, examples: int) -> Schedule:
        """The default for this many training examples."""

    @abstractmethod
    def network(self) -> Network: ...


class Family(Recipe):
    """A recipe for answering questions, with the code that feeds and reads its network."""

    @classmethod
    def answerable(cls, knowledge: Knowledge, asked: Asked) -> pl.Expr:
        """A question with nothing to go on gets no answer."""
        return pl.col("question").is_in(asked.links["question"].implode())

    @classmethod
    @abstractmethod
    def learn(cls, config: dict[str, Any], knowledge: Knowledge, train: Asked, hops: int, vectors: Vectors) -> Self:
        """Take the vocabulary from the training part."""

    @abstractmethod
    def examples(self, knowledge: Knowledge, asked: Asked, *, training: bool) -> Examples: ...

    @abstractmethod
    def answer(self, network: Network, knowledge: Knowledge, asked: Asked) -> pl.DataFrame: ...
