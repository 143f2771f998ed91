"""Keeping, listing and taking back the answers that a user teaches. They are the user's data: no build changes them."""

from typing import Any

import polars as pl

from hyperqa.tasks.building.forgetting.marks import Marks
from hyperqa.tasks.building.forgetting.scrubbing import Scrubber
from hyperqa.tasks.experiments.scoring import now
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.names import FUNCTION_WORDS, MAX_NAMESAKES
from hyperqa.tasks.language.text import clean, name_key
from hyperqa.tasks.readers.source import MAX_QUESTION_CHARACTERS
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.manifest import Manifest
from hyperqa.warehouse.pins import PINNED
from hyperqa.warehouse.schemas import conform

MAX_ANSWERS = 1000
MAX_ANSWER_CHARACTERS = 2000
_TRUTHS = ("yes", "no")
col = pl.col


def stored_teachings(store: Warehouse, manifest: Manifest) -> pl.DataFrame:
    return store.read_table("taught", manifest.tables["taught"])


def _summaries(taught: pl.DataFrame) -> list[dict[str, Any]]:
    created_at = col("created_at").dt.to_string("%Y-%m-%dT%H:%M:%S")
    return taught.select("teaching", col("text").alias("question"), "image", "answers", created_at).to_dicts()


def checked_question(text: str) -> str:
    if not (text := clean(text)):
        raise UserError("The question is empty.")
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise UserError(f"The question is longer than {MAX_QUESTION_CHARACTERS} characters.")
    return text


def _checked_answers(answers: list[str]) -> list[str]:
    answers = [clean(answer) for answer in answers]
    if not 0 < len(answers) <= MAX_ANSWERS:
        raise UserError(f"Give from 1 to {MAX_ANSWERS:,} answers.")
    if not all(0 < len(answer) <= MAX_ANSWER_CHARACTERS for answer in answers):
        raise UserError(f"An answer has from 1 to {MAX_ANSWER_CHARACTERS:,} characters.")
    return answers


def _digest(knowledge: Knowledge, image: str) -> str | None:
    photos = knowledge["photos"].filter(image=image)
    if photos.is_empty():
        raise UserError(f"This warehouse has no photo {image!r}. To teach about a new photo, build it in first.")
    return photos["digest"][0]


def _as_the_data_spells(knowledge: Knowledge, answer: str) -> tuple[str, bool]:
    """The answer, and whether the data could give it: as a name, a photo, a number or a truth."""
    if answer.lower() in _TRUTHS:
        return answer.lower(), True
    if any(map(str.isdigit, answer)) and not any(map(str.isalpha, answer)):  # 3 is a count, even if it is an id too
        return answer, True
    names = knowledge.name_of(knowledge.names.resolve(answer)).unique()
    return names[0] if len(names) == 1 else answer, len(names) > 0 or answer in knowledge["photos"]["image"]


def _who_is_named(knowledge: Knowledge, question: str, answers: list[str]) -> list[str]:
    """Ids by which `forget` finds the row, also where it has only a surname for someone."""
    names = knowledge.names
    mentions = names.find(question)
    codes = {mention.entity for mention in mentions} | {code for answer in answers for code in names.resolve(answer)}
    for mention in mentions:
        question = question[: mention.start] + " " * (mention.end - mention.start) + question[mention.end :]
    capitalised = " ".join(word.removesuffix("'s") for word in question.split() if word[0].isupper())
    for word in set(name_key(capitalised).split()) - FUNCTION_WORDS:
        if len(holders := names.holding(word)) <= MAX_NAMESAKES:  # a word in more names is nobody's short name
            codes.update(holders.tolist())
    return knowledge.entity_rows(sorted(codes)).filter(~col("literal").fill_null(False))["entity"].to_list()


def _refuse_the_forgotten(knowledge: Knowledge, manifest: Manifest, new: pl.DataFrame) -> None:
    if manifest.forgotten:
        scrubber = Scrubber(Marks(manifest.forgotten), {table: knowledge[table] for table in PINNED})
        if scrubber.frame("taught", new).is_empty():
            raise UserError("This names someone who was forgotten, so it is not kept. See `hyperqa forget --undo`.")


def teach(store: Warehouse, question: str, answers: list[str], image: str | None = None) -> dict[str, Any]:
    """`not_in_data` lists the answers that hold for this question, but that no training can learn to find."""
    question, answers = checked_question(question), _checked_answers(answers)
    store.manifest()
    with store.writing():
        manifest = store.manifest()
        knowledge = Knowledge(store, manifest.tables)
        taught = stored_teachings(store, manifest)
        spelt = dict(_as_the_data_spells(knowledge, answer) for answer in answers)
        row = {
            "teaching": max(taught["teaching"], default=0) + 1,
            "text": question,
            "answers": list(spelt),
            "image": image,
            "digest": _digest(knowledge, image) if image else None,
            "entities": _who_is_named(knowledge, question, answers),
            "created_at": now(),
        }
        new = conform("taught", pl.DataFrame([row]))
        _refuse_the_forgotten(knowledge, manifest, new)
        manifest.tables["taught"] = [store.write("taught", pl.concat([taught, new]))]
        store.commit(manifest)
    return _summaries(new)[0] | {"not_in_data": [answer for answer, is_known in spelt.items() if not is_known]}


def undo_teaching(store: Warehouse, teaching: int) -> dict[str, Any]:
    store.manifest()
    with store.writing():
        manifest = store.manifest()
        taught = stored_teachings(store, manifest)
        if teaching not in taught["teaching"].to_list():
            raise UserError(f"There is no teaching {teaching}. `hyperqa teach` lists them.")
        manifest.tables["taught"] = [store.write("taught", taught.filter(col("teaching") != teaching))]
        store.commit(manifest)
    return _summaries(taught.filter(teaching=teaching))[0] | {"not_in_data": []}


def list_teachings(store: Warehouse) -> list[dict[str, Any]]:
    return _summaries(stored_teachings(store, store.manifest()))
