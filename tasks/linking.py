"""From questions to the entities that they are about. No answer is read here."""

from itertools import combinations

import polars as pl

from hyperqa.tasks.knowledge import Knowledge
from hyperqa.tasks.names import EXACT, FUNCTION_WORDS
from hyperqa.tasks.text import as_words
from hyperqa.warehouse.schemas import conform

WORDINGS = {"original": "text", "paraphrased": "paraphrase"}
NAMED = ("question", "given")  # link sources by which a question itself names an entity
PICTURED = ("photo", "face")  # and by which its photo shows a person

PART_OF_LABEL = 0.5
MAX_LABEL_WORDS = 6
_MENTION = {"entity": pl.Int32, "start": pl.Int32, "end": pl.Int32, "score": pl.Float32}


def _named_links(knowledge: Knowledge, questions: pl.DataFrame) -> pl.DataFrame:
    """Entities that the source gives, and names in the text, unless the source has already said which one it names."""
    names, rows, settled = knowledge.names, [], set()
    for question, text, given in questions.filter(pl.col("entities").list.len() > 0)[
        "question", "text", "entities"
    ].iter_rows():
        for entity in dict.fromkeys(entity for name in given for entity in names.resolve(name)):
            span = names.locate(entity, text)
            rows.append((question, entity, *(span or (None, None)), EXACT))
            if span:
                settled.add(question)
    given = pl.DataFrame(rows, schema={"question": pl.Int32, **_MENTION}, orient="row")
    unsettled = questions.filter(~pl.col("question").is_in(list(settled))).select("question", "text")
    mentions = [(text, *mention) for text in unsettled["text"].unique().to_list() for mention in names.find(text)]
    found = unsettled.join(pl.DataFrame(mentions, schema={"text": pl.String, **_MENTION}, orient="row"), on="text")
    return pl.concat(
        [given.with_columns(source=pl.lit("given")), found.drop("text").with_columns(source=pl.lit("question"))]
    )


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
    named = _named_links(knowledge, questions)
    people = questions.select("question", "image").join(places, on="image").drop("image")
    links = pl.concat(
        [conform("links", part) for part in (named, people, *_concept_links(knowledge, questions, objects))]
    )
    links = links.filter(
        (pl.col("source") != "similar") | ~pl.col("source").is_in(NAMED).any().over("question", "entity")
    )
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
