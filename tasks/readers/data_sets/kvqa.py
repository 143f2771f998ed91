"""KVQA as released (Shah et al. 2019)."""

import ast
import re
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from hyperqa.tasks.language.text import clean
from hyperqa.tasks.readers.files import find, first_bytes, numbered_lines, read_json_object, require
from hyperqa.tasks.readers.source import Layout, Source

_PARTS = {1: "train", 2: "val", 3: "test"}
_FIELD_BREAK = re.compile(r",(?! )")
# A relation points at people if this share of its tails are people's names. Below it, a match is a namesake.
_PERSON_SHARE = 0.05


@lru_cache(maxsize=200_000)
def _repaired(text: str) -> str:
    """Undo UTF-8 that was read as Latin-1. It can hold a no-break space, so this comes before white space is
    touched.
    """
    with suppress(UnicodeError):  # sound text does not survive this round trip
        text = text.encode("latin-1").decode()
    return clean(text)


def _read_names(path: Path, source: Source) -> dict[str, str]:
    names = {}
    for line, text in numbered_lines(path, source):
        entity, _, name = map(str.strip, text.partition("\t"))
        try:
            spelt = ast.literal_eval(name).decode() if name.startswith(("b'", 'b"')) else name
        except (ValueError, SyntaxError, AttributeError):
            spelt = ""
        if entity and spelt:
            names[entity] = _repaired(spelt)
            source.accepted[path.name] += 1
        else:
            source.reject(path.name, line, "expected id<TAB>b'name'")
    return names


def _read_facts(path: Path, names: dict[str, str], source: Source) -> None:
    for line, text in numbered_lines(path, source):
        source.add_fact(path.name, line, [_repaired(field) for field in _FIELD_BREAK.split(text, maxsplit=2)])
    people = defaultdict(list)
    for entity, name in names.items():
        people[name.replace("'", "")].append(entity)
    person = {name: ids[0] for name, ids in people.items() if len(ids) == 1}
    facts = source.facts.take()
    tails = defaultdict(set)
    for relation, tail in facts["relation", "tail"].iter_rows():
        tails[relation].add(tail.replace("'", ""))
    personal = {name for name, found in tails.items() if len(found & person.keys()) >= _PERSON_SHARE * len(found)}
    as_person = pl.col("tail").str.replace_all("'", "").replace_strict(person, default=pl.col("tail"))
    tail = pl.when(pl.col("relation").is_in(list(personal))).then(as_person).otherwise("tail")
    source.facts.add_frame(facts.with_columns(tail=tail))


def _read_record(file: str, key: str, record: dict[str, Any], names: dict[str, str], source: Source) -> None:
    questions = record["Questions"]
    answers = record["Answers"]
    people = [str(person) for person in record["Qids"]]
    if len(questions) != len(answers):
        raise ValueError(f"{len(questions)} questions but {len(answers)} answers")
    image = record["imgPath"].removeprefix("KVQAimgs/")
    folds = [_PARTS[part] for part in record["split"]]
    # A short list has its gap at an unknown place, so none of its entries can be trusted.
    tags, paraphrases = (
        listed if len(listed := record.get(name) or []) == len(questions) else [None] * len(questions)
        for name in ("Type of Question", "ParaQuestions")
    )
    rows = [
        {
            "text": _repaired(question),
            "paraphrase": _repaired(paraphrase or question),
            "answers": [text] if answer is not None and (text := _repaired(str(answer))) else [],
            "categories": [_repaired(tag) for tag in tagged or []],
        }
        for question, paraphrase, answer, tagged in zip(questions, paraphrases, answers, tags, strict=True)
    ]
    if len(spelt := record.get("NamedEntities") or []) == len(people):
        for person, name in zip(people, spelt, strict=True):
            names.setdefault(person, _repaired(name))
    source.add_photo(file, None, image, _repaired(record.get("wikiCap") or ""), people)
    for number, row in enumerate(rows):
        source.add_question(file, None, f"{key}:{number}", image=image, folds=folds, **row)  # type: ignore[arg-type]


def recognises(folder: Path) -> bool:
    knowledge = find(folder, "KGfacts") or folder
    # Anyone's table may be called dataset.json.
    dataset = find(folder, "dataset.json")
    return bool(dataset and (find(knowledge, "KGfacts-CloseWorld.csv") or b'"Qids"' in first_bytes(dataset, 2**16)))


def layout(folder: Path, subset: str | None) -> Layout:
    dataset = require(folder, "dataset.json")
    knowledge = find(folder, "KGfacts") or folder
    mapping = require(knowledge, "Qid-NamedEntityMapping.csv")
    facts = require(knowledge, "KGfacts-CloseWorld.csv")

    def fill(source: Source) -> None:
        names = _read_names(mapping, source)
        for key, record in read_json_object(dataset, source).items():
            try:
                _read_record(dataset.name, key, record, names, source)
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                source.reject(dataset.name, None, f"record {key} is malformed ({type(error).__name__}: {error})")
        _read_facts(facts, names, source)
        source.names.add_rows({"entity": entity, "name": name} for entity, name in names.items())

    return Layout([dataset, mapping, facts], fill, "KVQA", 3, find(folder, "KVQAimgs"), find(folder, "KVQArefImgs"))
