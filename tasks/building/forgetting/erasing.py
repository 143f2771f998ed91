"""Removing a person from the current tables, the pinned ones, the runs and the checkpoints, in one commit."""

import json
from dataclasses import replace
from typing import Any, cast

from hyperqa.tasks.building import walking
from hyperqa.tasks.building.forgetting.finding import Person, find_person, mark_person
from hyperqa.tasks.building.forgetting.marks import Marks, words_of
from hyperqa.tasks.building.forgetting.outside import open_source, search_outside
from hyperqa.tasks.building.forgetting.rebuilding import counts, photos_named_after
from hyperqa.tasks.building.forgetting.scrubbing import Scrubber, with_facts_counted
from hyperqa.tasks.building.runner import data_version
from hyperqa.tasks.building.stage import Build
from hyperqa.tasks.graph.knowledge import GRAPH, Knowledge
from hyperqa.tasks.language.words import stem
from hyperqa.tasks.options import BuildOptions
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.cleanup import remove_unneeded
from hyperqa.warehouse.manifest import Manifest
from hyperqa.warehouse.pins import PIN, PINNED

_DECIDING = (*GRAPH, "questions", "photos", "gallery", "faces", "face_names")  # which codes go
_WALKED_AGAIN = ("routes", "relation_paths", "walks", "deferred_seeds")
_DESCRIBES_THE_RUN = ("run_id", "settings", "config")  # a checkpoint's keys that hold no data


def _scrub_checkpoint(store: Warehouse, file: str, scrubber: Scrubber, words: set[str]) -> bool:
    """Stand-ins keep the vocabulary's numbering, so the weights still fit."""
    stored = json.loads((store.root / file).read_bytes())
    clean = {
        key: value if key in _DESCRIBES_THE_RUN else scrubber.document(value, words) for key, value in stored.items()
    }
    if clean != stored:
        store.write_bytes(file, json.dumps(clean).encode())
    return clean != stored


def _words_only_theirs(person: Person, knowledge: Knowledge) -> set[str]:
    """A vocabulary of single words holds a name in pieces, or their stems. The grammar's own words name nobody."""
    from hyperqa.tasks.answerers.parser.weights import grammar_words  # slow, since it brings torch

    words = {word for name in person.names for word in words_of(name).split() if word.isalpha()}
    words.update(list(map(stem, words)))
    initials = {word[:2] for word in words}  # stemming every name of a large source would take long
    for texts in (knowledge["entities"]["name"], knowledge["relations"]["relation"], knowledge["questions"]["text"]):
        for text in texts.unique():
            others = words_of(text).split()
            words.difference_update(others, (stem(word) for word in others if word[:2] in initials))
    return words.difference(grammar_words())


def _scrub_kept(store: Warehouse, manifest: Manifest, scrubber: Scrubber) -> dict[str, list[str]]:
    """Stage records and indexes are left out, since they are made again."""
    kept = {}
    for owner, files in manifest.kept.items():
        if owner in manifest.runs:
            kept[owner] = files
        elif owner.startswith(PIN):  # an older version, with codes of its own
            pinned = Scrubber(
                scrubber.marks, {table: store.read([file]) for table, file in zip(PINNED, files, strict=True)}
            )
            kept[owner] = [pinned.file(store, file) for file in files]
            scrubber.removed_rows += pinned.removed_rows
        else:
            kept[owner] = [scrubber.file(store, file) for file in files if file.endswith(".parquet")]
    return kept


def _derive_again(store: Warehouse, manifest: Manifest) -> None:
    """Other seeds' walks led through the person. The source is not needed, and may be gone."""
    manifest.tables = with_facts_counted(store, manifest.tables)
    knowledge = Knowledge(store, manifest.tables)
    manifest.kept["build"] += knowledge.write_indexes()
    options = replace(BuildOptions(**manifest.build["options"]), hops=manifest.build["hops"])
    walked = walking.walk(Build(store, options, layout=cast(Any, None)), knowledge)
    manifest.tables |= {table: files or [store.write(table)] for table, files in walked.tables.items()}
    manifest.build |= walked.figures | counts(store, manifest.tables) | {"data_version": data_version(manifest.tables)}


def _without(store: Warehouse, manifest: Manifest, scrubber: Scrubber) -> Manifest:
    tables = {
        table: files if table in _WALKED_AGAIN else [scrubber.file(store, file) for file in files]
        for table, files in manifest.tables.items()
    }
    return replace(
        manifest,
        tables=tables,
        kept=_scrub_kept(store, manifest, scrubber),
        build=scrubber.document(manifest.build) | {"options": manifest.build["options"]},
        forgotten=scrubber.marks.stored(),
    )


def forget(store: Warehouse, text: str) -> dict[str, Any]:
    """Afterwards no file of the warehouse holds the person, and the result names the files elsewhere that do."""
    with store.writing():
        before = store.manifest()
        knowledge = Knowledge(store, before.tables)
        marks = Marks(before.forgotten)
        was_forgotten = marks.without(text).stored() != marks.stored()
        person = find_person(knowledge, before, text)
        mark_person(marks, person, knowledge, before)
        scrubber = Scrubber(marks, {table: knowledge[table] for table in _DECIDING})
        source = open_source(store, before)
        if source:
            marks.add(person.entity, "photo", photos_named_after(scrubber, source))

        after = _without(store, before, scrubber)
        words = _words_only_theirs(person, Knowledge(store, after.tables)) if scrubber.removed_rows else set()
        descriptions = {run: file for run in after.runs for file in after.kept[run] if file.endswith(".json")}
        changed = [run for run, file in descriptions.items() if _scrub_checkpoint(store, file, scrubber, words)]
        if not (scrubber.removed_rows or changed or was_forgotten or after.tables != before.tables):
            nearest = ", ".join(knowledge.names.nearest(text)) or "none"
            raise UserError(f"Nothing in {store.root} names {text!r}. The nearest names: {nearest}.")
        _derive_again(store, after)
        store.commit(after)
        outside = search_outside(store, source, scrubber, person, knowledge)
        remove_unneeded(store, now=True)
    return {
        "entity": person.entity,
        "removed_rows": scrubber.removed_rows,
        "checkpoints": changed,
        "runs": after.runs,
        "similar": scrubber.namesakes.select("entity", "name").to_dicts(),
        **outside,
    }


def allow_again(store: Warehouse, text: str) -> None:
    """Let the next build read a forgotten person from the source."""
    with store.writing():
        manifest = store.manifest()
        remaining = Marks(manifest.forgotten).without(text).stored()
        if remaining == manifest.forgotten:
            raise UserError(f"No one with the id or name {text!r} has been forgotten here.")
        store.commit(replace(manifest, forgotten=remaining))
