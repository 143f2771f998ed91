"""Answering a part of the questions, and scoring the answers."""

import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from hyperqa.tasks.answerers.checkpoint import Checkpoint
from hyperqa.tasks.answerers.family import ANSWERS, Asked
from hyperqa.tasks.answerers.pointer.offer import QUESTIONS_PER_CHUNK
from hyperqa.tasks.experiments.calibration import calibrated
from hyperqa.tasks.graph.arrays import places
from hyperqa.tasks.graph.knowledge import Knowledge, keyed
from hyperqa.tasks.language.hashing import hashed

OFTEN = 2  # an answer seen at least this many times in training
NORMAL_95 = 1.959964  # standard deviations that hold 95% of a normal distribution
UNSURE_BELOW = 0.5
NO_ANSWER = "Nothing in the knowledge base was found to answer from."
UNLIKELY = "No answer is more likely right than wrong."
col = pl.col


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def new_id() -> str:
    return f"{now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def relinked(checkpoint: Checkpoint, knowledge: Knowledge, asked: Asked) -> Asked:
    """The questions with the links that the model answers from. It is not handed the right answers."""
    return Asked(asked.questions, checkpoint.answering_family().links(knowledge, asked.without_answers()))


def ranked_answers(checkpoint: Checkpoint, knowledge: Knowledge, asked: Asked) -> pl.DataFrame:
    """Answers by `rank`, from 0. A question with no link gets none. The model is never handed the right answers."""
    blind, parts = asked.without_answers(), [pl.DataFrame(schema=ANSWERS)]
    family = checkpoint.answering_family()
    numbers = asked.questions.filter(family.answerable(knowledge, asked))["question"]
    for first in range(0, len(numbers), QUESTIONS_PER_CHUNK):
        chosen = numbers[first : first + QUESTIONS_PER_CHUNK]
        part = blind if len(chosen) == len(blind) else blind.filter(col("question").is_in(chosen.implode()))
        answers = family.answer(checkpoint.network, knowledge, part)
        parts.append(answers.with_columns(question=chosen.gather(answers["question"])))
    answers = pl.concat(parts, how="diagonal_relaxed")
    chances = calibrated(answers["probability"].to_numpy(), checkpoint.calibration)
    probability = pl.lit(pl.Series(chances, nan_to_null=True))
    unlikely = probability < UNSURE_BELOW
    unsure = pl.coalesce("unsure", col("reason").is_not_null() | col("answer").is_null() | unlikely)
    usual_reason = pl.when(col("answer").is_null()).then(pl.lit(NO_ANSWER)).when(unlikely).then(pl.lit(UNLIKELY))
    return answers.with_columns(
        col("in_set").fill_null(False),
        probability=probability,
        unsure=unsure,
        reason=pl.coalesce("reason", pl.when(unsure).then(usual_reason)),
        rank=places(answers["question"].to_numpy()),  # a Polars window would add a millisecond to every `ask`
    )


def marked(knowledge: Knowledge, asked: Asked, answers: pl.DataFrame) -> pl.DataFrame:
    """Add `correct`: the answer is in the question's set. Spelling is forgiven only where it names no other entity."""
    gold = knowledge.gold(asked.questions)
    named = gold.drop_nulls("entity")
    exact = named.select("question", answer=knowledge.name_of(named["entity"]), exact=True).unique()
    loose = gold.filter(col("entity").is_null()).select("question", "key", loose=True).unique()
    return (
        answers.with_columns(key=keyed(answers["answer"]))
        .join(exact, on=["question", "answer"], how="left", maintain_order="left")
        .join(loose, on=["question", "key"], how="left", maintain_order="left")
        .with_columns(correct=col("exact").is_not_null() | col("loose").is_not_null() | _rounds_to_gold(asked, answers))
        .drop("key", "exact", "loose")
    )


def _rounds_to_gold(asked: Asked, answers: pl.DataFrame) -> pl.Series:
    """Whether each answer is a number that rounds to its question's one answer, where that has decimals."""
    golds = asked.questions["answers"]
    only = golds.list.first().zip_with(golds.list.len() == 1, pl.Series([None], dtype=pl.String))
    gold = only.gather(answers["question"])
    half_unit = 0.5001 * 10.0 ** -gold.str.extract(r"^-?\d+\.(\d+)$").str.len_chars().cast(pl.Float64)
    numbers = [texts.cast(pl.Float64, strict=False) for texts in (answers["answer"], gold)]
    return ((numbers[0] - numbers[1]).abs() <= half_unit).fill_null(False)


def best_answers(asked: Asked, answers: pl.DataFrame) -> pl.DataFrame:
    """Every question with its first answer, if it has one, and the whole set in `answers`."""
    sets = answers.filter("in_set").group_by("question").agg(answers="answer")
    questions = asked.questions.rename({"answers": "gold"})
    first = questions.join(answers.filter(rank=0), on="question", how="left", maintain_order="left")
    return first.join(sets, on="question", how="left", maintain_order="left").with_columns(
        col("answers", "evidence").fill_null([]),
        reason=pl.when(col("unsure").is_null()).then(pl.lit(NO_ANSWER)).otherwise("reason"),
        unsure=col("unsure").fill_null(True),
    )


@dataclass
class Evaluation:
    predictions: pl.DataFrame
    metrics: pl.DataFrame
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)  # rows for further run tables, by name

    def summary(self) -> dict[str, Any]:
        overall = self.metrics.filter(col("category").is_null())
        categories = self.metrics.drop_nulls("category")
        return {
            "questions": overall["questions"].max() or 0,
            "metrics": dict(overall["metric", "value"].iter_rows()),
            "by_category": dict(categories["category", "value"].iter_rows()),
            "intervals": _intervals(overall, "metric"),
            "category_intervals": _intervals(categories, "category"),
        }


def _intervals(metrics: pl.DataFrame, key: str) -> dict[str, dict[str, float]]:
    return dict(zip(metrics[key], metrics["questions", "low", "high"].to_dicts(), strict=True))


def with_intervals(metrics: pl.DataFrame) -> pl.DataFrame:
    """Add `low` and `high`: Wilson's 95% interval. For a mean of scores between 0 and 1 it errs on the wide side."""
    share = col("value")
    pull = NORMAL_95**2 / col("questions")
    centre = (share + pull / 2) / (1 + pull)
    margin = (pull * share * (1 - share) + pull**2 / 4).sqrt() / (1 + pull)
    return metrics.with_columns(low=(centre - margin).clip(0, share), high=(centre + margin).clip(share, 1))


def _measures() -> dict[str, pl.Expr]:
    """Each metric's score for one question, or null where it does not count that question."""
    correct = col("correct")
    given = col("answers").list.len()
    wanted = col("gold").list.len()
    steps = col("evidence").list.first().list.gather_every(2, 1)
    has_gold_path = col("gold_relations").list.len() > 0
    return {
        "accuracy": correct,
        "accuracy@3": col("top3"),
        "exact_set": (col("overlap") == given) & (col("overlap") == wanted),
        "set_f1": 2 * col("overlap") / (given + wanted),
        "sure_and_wrong": ~col("unsure") & ~correct,
        "unsure": col("unsure"),
        "accuracy_new_wording": pl.when("new_wording").then(correct),
        "accuracy_answer_unseen": pl.when(col("uses") == 0).then(correct),
        "accuracy_answer_seen_once": pl.when(col("uses") == 1).then(correct),
        "accuracy_answer_seen_often": pl.when(col("uses") >= OFTEN).then(correct),
        "evidence_accuracy": pl.when(has_gold_path).then((steps == col("gold_relations")).fill_null(False)),
        "confidence": col("probability").fill_null(0),
    }


def _metrics(rows: pl.DataFrame) -> pl.DataFrame:
    scores = rows.select(**{name: measure.cast(pl.Float64) for name, measure in _measures().items()})
    categories = rows.select(category="categories", metric=pl.lit("accuracy"), value=col("correct").cast(pl.Float64))
    categories = categories.explode("category").drop_nulls("category").sort("category")
    metrics = (
        pl.concat([scores.unpivot(variable_name="metric"), categories], how="diagonal")
        .drop_nulls("value")
        .group_by("metric", "category", maintain_order=True)
        .agg(col("value").mean(), questions=pl.len())
    )
    return with_intervals(metrics)


def _newly_worded(checkpoint: Checkpoint, asked: Asked) -> pl.Series:
    if checkpoint.wordings is None:
        return pl.Series([None] * len(asked), dtype=pl.Boolean)
    return pl.Series(~np.isin(hashed(asked.masked_wordings()), checkpoint.wordings))


def evaluate_part(checkpoint: Checkpoint, knowledge: Knowledge, asked: Asked) -> Evaluation:
    answers = marked(knowledge, asked, ranked_answers(checkpoint, knowledge, relinked(checkpoint, knowledge, asked)))
    per_question = answers.group_by("question").agg(
        top3=col("correct").head(3).any(), overlap=(col("correct") & col("in_set")).sum()
    )
    rows = best_answers(asked, answers).join(per_question, on="question", how="left", maintain_order="left")
    uses = [max(checkpoint.answer_counts.get(answer, 0) for answer in gold) for gold in rows["gold"].to_list()]
    rows = rows.with_columns(
        col("correct", "top3").fill_null(False),
        col("overlap").fill_null(0),
        uses=pl.Series(uses, dtype=pl.Int64),
        new_wording=_newly_worded(checkpoint, asked),
    )
    return Evaluation(rows, _metrics(rows))
