"""Who is meant, and all by which they can be recognised."""

from dataclasses import dataclass

import polars as pl

from hyperqa.tasks.building.forgetting.marks import Marks, words_of
from hyperqa.tasks.building.forgetting.scrubbing import face_keys, question_keys
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.text import clean, name_key
from hyperqa.warehouse import UserError
from hyperqa.warehouse.manifest import Manifest
from hyperqa.warehouse.pins import PIN

col = pl.col


@dataclass(frozen=True)
class Person:
    entity: str
    names: list[str]  # one per version of the tables in which it differs
    aliases: list[str]
    has_namesake: bool


def _every_version(knowledge: Knowledge, manifest: Manifest) -> pl.DataFrame:
    """Someone who has left the source may still be in pinned tables, or among the named faces."""
    pinned = [files[0] for owner, files in manifest.kept.items() if owner.startswith(PIN)]
    versions = [knowledge["entities"], *(knowledge.store.read([file]) for file in pinned)]
    rows = [entities.filter(~col("literal").fill_null(False))["entity", "name", "aliases"] for entities in versions]
    named = knowledge["face_names"].drop_nulls("entity")["entity", "name"]
    return pl.concat([*rows, named], how="diagonal").with_columns(col("aliases").fill_null([])).unique()


def find_person(knowledge: Knowledge, manifest: Manifest, text: str) -> Person:
    """By id, else by name, else by alias. A text that is none of these is taken as a name that may linger in texts."""
    text = clean(text)
    if not (key := words_of(text)):
        raise UserError("Give the id or the name of whom to forget.")
    known = _every_version(knowledge, manifest)
    known = known.with_columns(key=pl.Series(map(words_of, known["name"]), dtype=pl.String))
    found = (
        set(known.filter(entity=text)["entity"])
        or set(known.filter(key=key)["entity"])
        or set(known.filter(col("aliases").list.contains(text))["entity"])
    )
    if len(found) > 1:
        raise UserError(f"{text!r} stands for several entities ({', '.join(sorted(found))}). Use an id.")
    if not found:
        return Person(text, [text], [], has_namesake=False)
    theirs = known.filter(entity=min(found))
    namesakes = known.filter(col("key").is_in(theirs["key"].implode()), col("entity") != min(found))
    aliases = theirs["aliases"].explode().drop_nulls().to_list()
    return Person(min(found), theirs["name"].to_list(), aliases, has_namesake=len(namesakes) > 0)


def pictures_of(person: Person, knowledge: Knowledge) -> set[str]:
    codes = knowledge["entities"].filter(entity=person.entity)["code"]
    placed = knowledge["places"].filter(col("entity").is_in(codes.implode()))
    return {*placed["image"], *knowledge["faces"].filter(entity=person.entity)["image"]}


def _faces(person: Person, codes: pl.Series, knowledge: Knowledge, manifest: Manifest) -> list[str]:
    """Those with their name, and those of their reference photos."""
    faces = [knowledge[table].filter(entity=person.entity) for table in ("faces", "face_names")]
    detected, references = (
        [file for file in manifest.kept["build"] if file.startswith(f"embeddings/{kind}-")]
        for kind in ("faces", "references")
    )
    if detected and references:
        theirs = knowledge.store.read(references).filter(col("entity").is_in(codes.implode()))
        faces.append(knowledge.store.read(detected).join(theirs, on="embedding", how="semi"))
    return [key for frame in faces for key in face_keys(frame)]


def mark_person(marks: Marks, person: Person, knowledge: Knowledge, manifest: Manifest) -> None:
    entity = person.entity
    marks.add(entity, "id", [entity])
    if not person.has_namesake:
        marks.add(entity, "only name", map(words_of, person.names))
    # An id such as 17, or an alias such as Ada, is also an ordinary part of other texts.
    spellings = [text for text in (entity, *person.names) if any(map(str.isalpha, text))]
    spellings += [alias for alias in person.aliases if " " in words_of(alias)]
    for spelling in spellings:
        marks.add(entity, "phrase", {words_of(spelling), name_key(spelling), words_of(spelling).replace(" ", "")})
    marks.add(entity, "whole text", map(words_of, person.aliases))

    codes = knowledge["entities"].filter(entity=entity)["code"]
    linked = knowledge["links"].filter(col("entity").is_in(codes.implode()))["question"]
    is_pictured = col("image").is_in(list(pictures_of(person, knowledge)))
    marks.add(entity, "question", question_keys(knowledge["questions"].filter(col("question").is_in(linked.implode()))))
    for table in ("questions", "predictions", "taught"):
        marks.add(entity, "question", question_keys(knowledge[table].filter(is_pictured)))
    marks.add(entity, "face", _faces(person, codes, knowledge, manifest))
