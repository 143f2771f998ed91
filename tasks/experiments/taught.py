"""Answers that a user taught: which question each holds for, and how they join training."""

import re

import polars as pl

from hyperqa.tasks.answerers.checkpoint import Checkpoint
from hyperqa.tasks.answerers.family import Asked
from hyperqa.tasks.experiments.scoring import evaluate_part
from hyperqa.tasks.experiments.splits import fingerprints
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.names import Names
from hyperqa.tasks.linking.links import link_questions
from hyperqa.warehouse.schemas import conform

Key = tuple[str, str | None]  # a question's words, and its photo
_BRACKETED = re.compile(r"\[([^\[\]]+)\]")
_NO_BRACKETS = str.maketrans("", "", "[]")
col = pl.col


def unbracketed(names: Names, text: str) -> tuple[str, list[str]]:
    """Square brackets around a name make it the link."""
    given = [name for name in _BRACKETED.findall(text) if names.resolve(name)]
    return _BRACKETED.sub(lambda match: match[1] if match[1] in given else match[0], text), given


def question_key(text: str, photo: str | None) -> Key:
    """Case and the closing mark do not make another question. A photo is its digest or, if it has no file, its name."""
    return text.translate(_NO_BRACKETS).casefold().rstrip("?.! "), photo


def question_keys(questions: pl.DataFrame, photos: pl.DataFrame) -> list[Key]:
    images = questions["image"].to_list()
    digests = dict(photos.drop_nulls("digest")["image", "digest"].iter_rows()) if any(images) else {}
    return [
        question_key(text, digests.get(image, image)) for text, image in zip(questions["text"], images, strict=True)
    ]


def in_force(taught: pl.DataFrame) -> dict[Key, dict]:
    """The latest teaching of each question."""
    rows = taught.sort("teaching").iter_rows(named=True)
    return {question_key(row["text"], row["digest"] or row["image"]): row for row in rows}


def taught_questions(knowledge: Knowledge) -> Asked:
    """As a training part, with `teaching` and `created_at`. One about a photo that has gone is left out."""
    photos = knowledge["photos"].select(pl.coalesce("digest", "image").alias("key"), "image")
    names_now = {None: None} | dict(photos.iter_rows())
    rows = []
    for (_, photo), row in in_force(knowledge["taught"]).items():
        if photo in names_now:
            text, given = unbracketed(knowledge.names, row["text"])
            rows.append(row | {"text": text, "entities": given, "image": names_now[photo]})
    taught = conform("taught", pl.DataFrame(rows, infer_schema_length=None))
    questions = conform("questions", taught).with_columns(
        col(pl.List(pl.String)).fill_null([]),
        taught["teaching"],
        taught["created_at"],
        question=pl.int_range(pl.len(), dtype=pl.Int32),
        question_id="taught " + taught["teaching"].cast(pl.String),
    )
    questions = questions.with_columns(part=pl.lit("train"), fingerprint=fingerprints(questions))
    if questions.is_empty():
        return Asked(questions, conform("links"))
    links = link_questions(knowledge, questions, knowledge["places"], knowledge["scene_objects"], every_name=True)
    return Asked(questions, links)


def with_taught(knowledge: Knowledge, asked: Asked, taught: Asked) -> Asked:
    """A question of the source that was taught too leaves its part, since the user's answer comes first."""
    if not taught:
        return asked
    keys = set(question_keys(taught.questions, knowledge["photos"]))
    is_taught = pl.Series(
        [key in keys for key in question_keys(asked.questions, knowledge["photos"])], dtype=pl.Boolean
    )
    own = asked.questions.with_columns(part=pl.when(is_taught).then(pl.lit("overruled")).otherwise("part"))
    after_them = col("question") + len(asked)
    questions = pl.concat([own, taught.questions.select(own.columns).with_columns(after_them)], how="vertical_relaxed")
    return Asked(questions, pl.concat([asked.links, taught.links.with_columns(after_them)]))


def examined(checkpoint: Checkpoint, knowledge: Knowledge, taught: Asked) -> pl.DataFrame:
    """The model's own answers to taught questions. `learned` says that they are the taught ones, and no more."""
    rows = evaluate_part(checkpoint, knowledge, taught).predictions
    overlap = col("overlap")
    return rows.with_columns(learned=(overlap == col("answers").list.len()) & (overlap == col("gold").list.len()))
