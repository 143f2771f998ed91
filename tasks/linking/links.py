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
_CAPITAL = r"\p{Lu}"
col = pl.col
_MENTION = {"entity": pl.Int32, "start": pl.Int32, "end": pl.Int32, "score": pl.Float32, "source": pl.String}


def _given_links(names: Names, questions: pl.DataFrame) -> pl.DataFrame:
    """Entities that the source gives, with their places in the text where it has them."""
    rows = [
        (question, entity, *(names.locate(entity, text) or (None, None)), EXACT, "given")
        for question, text, given in questions["question", "text", "entities"].iter_rows()
        for entity in dict.fromkeys(entity for name in given for entity in names.resolve(name))
    ]
    return pl.DataFrame(rows, schema={"question": pl.Int32, **_MENTION}, orient="row")


def _mentions(names: Names, questions: pl.DataFrame) -> pl.DataFrame:
    rows = [(text, *mention, "question") for text in set(questions["text"]) for mention in names.find(text)]
    found = pl.DataFrame(rows, schema={"text": pl.String, **_MENTION}, orient="row")
    return questions["question", "text"].join(found, on="text")


def _beside_given(names: Names, questions: pl.DataFrame, given: pl.DataFrame, every_name: bool) -> pl.DataFrame:
    """The names in the rest of those questions whose text names a given entity."""
    spans = given.select("question", given_start="start", given_end="end").join(questions, on="question")
    if not every_name:
        before = col("text").str.slice(0, col("given_start")).str.slice(1)
        spans_with_more = spans.filter((before + col("text").str.slice(col("given_end"))).str.contains(_CAPITAL))
        questions = questions.join(spans_with_more, on="question", how="semi")
    found = _mentions(names, questions)
    if not every_name:
        found = found.filter(col("start") > 0, col("text").str.slice(col("start"), 1).str.contains(_CAPITAL))
    crossing = found.join(spans, on="question").filter(col("start") < col("given_end"), col("given_start") < col("end"))
    return found.join(crossing, on=["question", "start"], how="anti")


def _named_links(names: Names, questions: pl.DataFrame, every_name: bool) -> Iterator[pl.DataFrame]:
    """Given entities, and names in the text. A given entity settles what its own words mean, and no others."""
    if (giving := questions["entities"].list.len() > 0).any():
        yield (given := _given_links(names, questions.filter(giving)))
        located = given.drop_nulls("start")
        yield _beside_given(names, questions.join(located, on="question", how="semi"), located, every_name)
        questions = questions.join(located, on="question", how="anti")
    yield _mentions(names, questions)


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
        .agg(col("score").sum(), col("position", "out_of").min())
    )
    shown = questions.select("question", "image").join(concepts, on="image").with_columns(source=pl.lit("concept"))
    similar = knowledge.words.nearest(questions.join(seen, on="image", how="semi"))
    return [shown, similar.with_columns(source=pl.lit("similar"))]


def link_questions(
    knowledge: Knowledge,
    questions: pl.DataFrame,
    places: pl.DataFrame,
    objects: pl.DataFrame,
    *,
    every_name: bool = False,
) -> pl.DataFrame:
    """Link each question's `text`, `entities` and `image`, given who stands where and what else the photos show.

    A source that gives a question's topic does so to keep common words from being linked. Beside a given entity, a name
    therefore needs a capital, unless `every_name` is set.
    """
    parts = list(_named_links(knowledge.names, questions, every_name))
    if len(places):
        parts.append(questions["question", "image"].join(places, on="image"))
    links = pl.concat([conform("links"), *(conform("links", part) for part in parts)])
    if len(objects) and (concepts := _concept_links(knowledge, questions, objects)):
        shown, similar = (conform("links", part) for part in concepts)
        named = links.filter(col("source").is_in(NAMED))
        links = pl.concat([links, shown, similar.join(named, on=["question", "entity"], how="anti")])
    return links.sort("question", "start", "position", "source", "entity", nulls_last=True).unique(
        ["question", "source", "entity"], keep="first", maintain_order=True
    )


def annotated_places(photos: pl.DataFrame, entities: pl.DataFrame) -> pl.DataFrame:
    """Each annotated person's place from the left. A blank entry is someone unknown, who still holds a place."""
    people = (
        photos.select("image", person="people", out_of=col("people").list.len())
        .explode("person")
        .with_columns(position=pl.int_range(1, pl.len() + 1).over("image"))
        .join(entities.select(person="entity", entity="code"), on="person")
    )
    return conform("places", people.with_columns(source=pl.lit("photo"), score=1.0)).sort("image", "position")
