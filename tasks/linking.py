"""From questions to the entities that they are about. No answer is read here."""

import polars as pl

from hyperqa.tasks.knowledge import Knowledge
from hyperqa.tasks.names import EXACT
from hyperqa.warehouse.schemas import conform

WORDINGS = {"original": "text", "paraphrased": "paraphrase"}
NAMED = ("question", "given")  # link sources by which a question itself names an entity
PICTURED = ("photo", "face")  # and by which its photo shows a person

_MENTION = {"entity": pl.Int32, "start": pl.Int32, "end": pl.Int32, "score": pl.Float32}


def _named_links(knowledge: Knowledge, questions: pl.DataFrame) -> pl.DataFrame:
    """Entities that the source gives, and names in the text, unless the source has already said which one it names."""
    names, rows, settled = knowledge.names, [], set()
    for question, text, given in questions.filter(pl.col("entities").list.len() > 0)["question", "text", "entities"].iter_rows():
        for entity in dict.fromkeys(entity for name in given for entity in names.resolve(name)):
            span = names.locate(entity, text)
            rows.append((question, entity, *(span or (None, None)), EXACT))
            if span:
                settled.add(question)
    given = pl.DataFrame(rows, schema={"question": pl.Int32, **_MENTION}, orient="row")
    unsettled = questions.filter(~pl.col("question").is_in(list(settled))).select("question", "text")
    mentions = [(text, *mention) for text in unsettled["text"].unique().to_list() for mention in names.find(text)]
    found = unsettled.join(pl.DataFrame(mentions, schema={"text": pl.String, **_MENTION}, orient="row"), on="text")
    return pl.concat([given.with_columns(source=pl.lit("given")), found.drop("text").with_columns(source=pl.lit("question"))])


def link_questions(knowledge: Knowledge, questions: pl.DataFrame, places: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    """Link each question's `text`, `entities` and `image`, given who stands where and what else the photos show."""
    named = _named_links(knowledge, questions)
    people = questions.select("question", "image").join(places, on="image").drop("image")
    links = pl.concat([conform("links", part) for part in (named, people)])
    return links.sort("question", "start", "position", "source", "entity", nulls_last=True).unique(
        ["question", "source", "entity"], keep="first", maintain_order=True
    )


def annotated_places(photos: pl.DataFrame, entities: pl.DataFrame) -> pl.DataFrame:
    """Each annotated person's place from the left. A blank entry is someone unknown, who still holds a place."""
    people = (
        photos.select("image", person="people", out_of=pl.col("people").list.len())
        .explode("person")
        .with_columns(position=pl.int_range(1, pl.len() + 1).over("image"))
        .join(entities.select(person="entity", entity="code"), on="person")
    )
    return conform("places", people.with_columns(source=pl.lit("photo"), score=1.0)).sort("image", "position")
