"""Answering a part of the questions, and scoring the answers."""

import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import polars as pl

from hyperqa.tasks.answerers.checkpoint import Checkpoint
from hyperqa.tasks.answerers.family import ANSWERS, Asked
from hyperqa.tasks.answerers.pointer.offer import QUESTIONS_PER_CHUNK
from hyperqa.tasks.experiments.calibration import calibrated
from hyperqa.tasks.graph.arrays import places
from hyperqa.tasks.graph.knowledge import Knowledge, keyed

OFTEN = 2  # an answer seen at least this many times in training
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
        .with_columns(correct=col("exact").is_not_null() | col("loose").is_not_null())
        .drop("key", "exact", "loose")
    )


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
        return {
            "questions": overall["questions"].max() or 0,
            "metrics": dict(overall["metric", "value"].iter_rows()),
            "by_category": dict(self.metrics.drop_nulls("category")["category", "value"].iter_rows()),
        }


def evaluate_part(checkpoint: Checkpoint, knowledge: Knowledge, asked: Asked) -> Evaluation:
    asked = relinked(checkpoint, knowledge, asked)
    answers = marked(knowledge, asked, ranked_answers(checkpoint, knowledge, asked))
    per_question = answers.group_by("question").agg(
        top3=col("correct").head(3).any(), overlap=(col("correct") & col("in_set")).sum()
    )
    rows = best_answers(asked, answers).join(per_question, on="question", how="left", maintain_order="left")
    uses = [max(checkpoint.answer_counts.get(answer, 0) for answer in gold) for gold in rows["gold"].to_list()]
    rows = rows.with_columns(col("correct", "top3").fill_null(False), uses=pl.Series(uses, dtype=pl.Int64))
    correct, steps = col("correct"), col("evidence").list.first().list.gather_every(2, 1)
    measures = {
        "accuracy": correct,
        "accuracy@3": col("top3"),
        "set_f1": 2 * col("overlap").fill_null(0) / (col("answers").list.len() + col("gold").list.len()),
        "accuracy_answer_unseen": pl.when(col("uses") == 0).then(correct),
        "accuracy_answer_seen_once": pl.when(col("uses") == 1).then(correct),
        "accuracy_answer_seen_often": pl.when(col("uses") >= OFTEN).then(correct),
        "evidence_accuracy": pl.when(col("gold_relations").list.len() > 0).then(
            (steps == col("gold_relations")).fill_null(False)
        ),
        "confidence": col("probability").fill_null(0),
    }
    overall = rows.select(**{name: measure.cast(pl.Float64) for name, measure in measures.items()}).unpivot(
        variable_name="metric"
    )
    categories = rows.select(category="categories", metric=pl.lit("accuracy"), value=correct.cast(pl.Float64)).explode(
        "category"
    )
    metrics = (
        pl.concat([overall, categories.drop_nulls("category").sort("category")], how="diagonal")
        .drop_nulls("value")
        .group_by("metric", "category", maintain_order=True)
        .agg(col("value").mean(), questions=pl.len())
    )
    return Evaluation(rows, metrics)
