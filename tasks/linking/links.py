"""From questions to the entities that they are about. No answer is read here."""

from collections.abc import Iterator
from itertools import combinations

import polars as pl

from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.names import EXACT, FUNCTION_WORDS, Names
from hyperqa.tasks.language.text import as_words
from hyperqa.warehouse.schemas import conform

WORDINGS = {"original": "text", "paraphrased": "paraphrase"}
NAMED = ("question", "given")  # link sources by which a question itself names an entity
PICTURED = ("photo", "face")  # and by which its photo shows a person

PART_OF_LABEL = 0.5
MAX_LABEL_WORDS = 6
_MENTION = {"entity": pl.Int32, "start": pl.Int32, "end": pl.Int32, "score": pl.Float32, "source": pl.String}


def _given_links(names: Names, questions: pl.DataFrame) -> pl.DataFrame:
    """Entities that the source gives, with their places in the text where it has them."""
    rows = [
        (question, entity, *(names.locate(entity, text) or (None, None)), EXACT, "given")
        for question, text, given in questions["question", "text", "entities"].iter_rows()
        for entity in dict.fromkeys(entity for name in given for entity in names.resolve(name))
    ]
    return pl.DataFrame(rows, schema={"question": pl.Int32, **_MENTION}, orient="row")


def _named_links(names: Names, questions: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Given entities, and names in the text, unless the source has already said which one it names."""
    if (giving := questions["entities"].list.len() > 0).any():
        yield (given := _given_links(names, questions.filter(giving)))
        questions = questions.join(given.drop_nulls("start"), on="question", how="anti")
    texts = dict.fromkeys(questions["text"].to_list())
    if mentions := [(text, *mention, "question") for text in texts for mention in names.find(text)]:
        found = pl.DataFrame(mentions, schema={"text": pl.String, **_MENTION}, orient="row")
        yield questions["question", "text"].join(found, on="text")


def _concept_links(knowledge: Knowledge, questions: pl.DataFrame, objects: pl.DataFrame) -> list[pl.DataFrame]:
    """What a photo shows, by its labels or the names inside them, and then what its question seems to be about."""
    seen = objects.join(questions, on="image", how="semi")
    # A label's place in the list may say how sure the detector was, and an entity that two labels name is surer.
    seen = seen.select(
        "image", "name", position=pl.int_range(1, pl.len() + 1).over("image"), out_of=pl.len().over("image")
    )
    if seen.is_empty():
        return []
    names, rows = knowledge.names, []
    for label in seen["name"].unique().to_list():
        whole = names.resolve_loosely(label)
        words = as_words(label).split()[:MAX_LABEL_WORDS]
        parts = (words[start:end] for start, end in combinations(range(len(words) + 1), 2))
        inside = {
            entity
            for part in parts
            if not FUNCTION_WORDS.issuperset(part)
            for entity in names.resolve_loosely(" ".join(part))
        }
        rows += [(label, entity, EXACT if entity in whole else PART_OF_LABEL) for entity in sorted({*whole, *inside})]
    labels = pl.DataFrame(rows, schema={"name": pl.String, "entity": pl.Int32, "score": pl.Float32}, orient="row")
    concepts = (
        seen.join(labels, on="name")
        .group_by("image", "entity")
        .agg(pl.col("score").sum(), pl.col("position", "out_of").min())
    )
    shown = questions.select("question", "image").join(concepts, on="image").with_columns(source=pl.lit("concept"))
    similar = knowledge.words.nearest(questions.join(seen, on="image", how="semi"))
    return [shown, similar.with_columns(source=pl.lit("similar"))]


def link_questions(
    knowledge: Knowledge, questions: pl.DataFrame, places: pl.DataFrame, objects: pl.DataFrame
) -> pl.DataFrame:
    """Link each question's `text`, `entities` and `image`, given who stands where and what else the photos show."""
    parts = list(_named_links(knowledge.names, questions))
    if len(places):
        parts.append(questions["question", "image"].join(places, on="image"))
    links = pl.concat([conform("links"), *(conform("links", part) for part in parts)])
    if len(objects) and (concepts := _concept_links(knowledge, questions, objects)):
        shown, similar = (conform("links", part) for part in concepts)
        named = links.filter(pl.col("source").is_in(NAMED))
        links = pl.concat([links, shown, similar.join(named, on=["question", "entity"], how="anti")])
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
