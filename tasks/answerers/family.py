"""What training and answering need of a kind of model."""

import json
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from hyperqa.models.batching import Examples, Ragged
from hyperqa.models.training import Epoch, Network, OnStep, Schedule, fit
from hyperqa.tasks.graph.arrays import Ints
from hyperqa.tasks.graph.knowledge import Knowledge, keyed
from hyperqa.tasks.language.text import UNIT, name_key
from hyperqa.tasks.language.vectors import Vectors

Task = Literal["questions", "scenes"]
Setting = bool | int | float | str
Settings = dict[str, Setting]

# What `Family.answer` returns: in order of question, any number of rows for each, best first. A column that is left
# out is null. A question that has no answer may have one row, which holds only a `reason`.
ANSWERS: dict[str, pl.DataType | type[pl.DataType]] = {
    "question": pl.Int32,
    "answer": pl.String,
    "probability": pl.Float64,
    "in_set": pl.Boolean,  # part of the answer, where the others are alternatives to it
    "operator": pl.String,
    "evidence": pl.List(pl.List(pl.String)),
    "attention": pl.String,
    "reading": pl.String,  # how the question was understood, in English
    "sql": pl.String,  # a query whose first column holds the answers
    "unsure": pl.Boolean,  # where null, a `reason` or a low probability makes it true
    "reason": pl.String,
    "boxes": pl.String,  # JSON: the faces and objects behind an answer, each with its image, name, corners and score
    "whole_set": pl.List(pl.String),  # on an alternative's rows: every answer of its reading
    "named": pl.List(pl.Int32),  # the entities that the reading took from the question, if the model finds its own
}
ALTERNATIVES = 5


def _masked(text: str, spans: set[tuple[int, int]]) -> str:
    words: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            words += [*_words(text[position:start]), "@"]
        position = max(position, end)
    return " ".join([*words, *_words(text[position:])])


@lru_cache(maxsize=10_000)
def _words(text: str) -> tuple[str, ...]:
    units = UNIT.findall(text)
    return tuple(word for unit in units for word in (["#"] if unit[0].isdigit() else name_key(unit).split()))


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

    def masked_wordings(self) -> list[str]:
        """Each question's words, folded, with "@" for each linked name and "#" for each number."""
        spans: list[set[tuple[int, int]]] = [set() for _ in range(len(self))]
        for question, start, end in self.links["question", "start", "end"].iter_rows():
            if start is not None:
                spans[question].add((start, end))
        return list(map(_masked, self.questions["text"].to_list(), spans))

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


def refusing(answers: pl.DataFrame, reasons: dict[int, str]) -> pl.DataFrame:
    """Put a row that holds only a reason in the place of some questions' answers."""
    if not reasons:
        return answers
    refusals = pl.DataFrame({"question": pl.Series(list(reasons), dtype=pl.Int32), "reason": list(reasons.values())})
    kept = answers.filter(~pl.col("question").is_in(list(reasons)))
    return pl.concat([kept, refusals], how="diagonal").sort("question", maintain_order=True)


def rows_of(frame: pl.DataFrame, count: int, **columns: np.ndarray) -> Ragged:
    """Rows from a frame that is sorted by `question`."""
    return Ragged(np.bincount(frame["question"].to_numpy(), minlength=count), columns)


@dataclass(frozen=True)
class Plan:
    """How one run is to be trained."""

    config: Settings  # what the catalogue, a preset and `--set` change in the family's config
    schedule: Settings  # and in its schedule
    vectors: Vectors
    hops: int
    seed: int = 0
    budget: float = 1.0  # the share of the epochs that is run
    on_step: OnStep = lambda step, steps, history: None

    def adjusted(self, default: Schedule) -> Schedule:
        schedule = replace(default, **self.schedule)  # type: ignore[arg-type]  # the catalogue has checked the types
        return replace(schedule, epochs=math.ceil(self.budget * schedule.epochs))


@dataclass(frozen=True)
class Fitted:
    """What fitting gives."""

    family: "Recipe"
    network: Network
    schedule: Schedule
    history: list[Epoch]
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)  # rows for further run tables, by name


class Recipe(ABC):
    """A model's settings and vocabulary, both plain JSON, from which its network is made."""

    task: ClassVar[Task]  # what it learns from and is scored on

    def __init__(self, config: dict[str, Any], vocabulary: dict[str, Any], vectors: Vectors) -> None:
        self.config = config
        self.vocabulary = vocabulary
        self.vectors = vectors

    @abstractmethod
    def network(self) -> Network: ...

    def trained(self, train: Examples, validation: Examples | None, default: Schedule, plan: Plan) -> Fitted:
        """A new network, after one pass through the usual training loop."""
        schedule = plan.adjusted(default)
        torch.manual_seed(plan.seed)
        network = self.network()
        history = fit(network, train, validation, schedule, plan.seed, plan.on_step)
        return Fitted(self, network, schedule, history)


class Family(Recipe):
    """A recipe for answering questions, with the code that fits its network and reads it."""

    task = "questions"
    calibrates_itself: ClassVar[bool] = False  # otherwise its probabilities are scaled to fit the validation part

    @classmethod
    @abstractmethod
    def fit(cls, knowledge: Knowledge, train: Asked, validation: Asked, plan: Plan) -> Fitted:
        """Learn from the knowledge base and from answered questions, of which there may be none."""

    @classmethod
    def answerable(cls, knowledge: Knowledge, asked: Asked) -> pl.Expr:
        """A question with nothing to go on is not put to `answer`."""
        return pl.col("question").is_in(asked.links["question"].implode())

    def links(self, knowledge: Knowledge, asked: Asked) -> pl.DataFrame:
        """The links that `answer` is given and `ask` shows. A family that finds its own mentions does so here."""
        return asked.links

    @abstractmethod
    def answer(self, network: Network, knowledge: Knowledge, asked: Asked) -> pl.DataFrame:
        """Rows of ANSWERS."""
