"""Finding the entity that a photo's caption or a reference photo's name stands for."""

import re
from functools import cached_property
from pathlib import PurePosixPath

import polars as pl

from hyperqa.tasks.language.text import clean, name_key
from hyperqa.tasks.readers.source import Source

_COPY_NUMBER = re.compile(r"([ _-]\d{1,4}| ?\(\d+\))$")


class Directory:
    """The entities read so far, by id and by name. Each index is built on first use."""

    def __init__(self, source: Source) -> None:
        self._source = source

    @cached_property
    def _ids(self) -> set[str]:
        facts = self._source.facts.frame()
        linked = facts["tail"].filter(~facts["literal"].fill_null(False))
        return set(pl.concat([facts["head"], linked, self._source.names.frame()["entity"]]).unique())

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[str, str]]]:
        names = self._source.names.frame().drop_nulls()
        unnamed = self._ids - set(names["entity"])
        by_name: dict[str, list[tuple[str, str]]] = {}
        for entity, name in (*names.iter_rows(), *((entity, entity) for entity in unnamed)):
            by_name.setdefault(name_key(name) or name, []).append((entity, name))
        return by_name

    def find(self, label: str) -> list[str]:
        """By id, else by exact name, else by name in any case and accents."""
        if label in self._ids:
            return [label]
        alike = self._by_name.get(name_key(label) or label, [])
        return sorted({entity for entity, name in alike if name == label} or {entity for entity, _ in alike})


def add_gallery(source: Source, files: list[str]) -> None:
    """Reference photos are ENTITY.jpg or ENTITY/*.jpg, by id or name. Someone with no facts becomes an entity."""
    directory = Directory(source)
    for file in files:
        label = clean(file.split("/")[0] if "/" in file else PurePosixPath(file).stem)
        entities = directory.find(label) or directory.find(_COPY_NUMBER.sub("", label)) or [label]
        if len(entities) > 1:
            reason = f"the name stands for several entities ({', '.join(entities)}); use an id"
            source.reject(f"gallery/{file}", None, reason)
        else:
            source.gallery.append({"file": file, "entity": entities[0]})
    source.names.add_rows({"entity": reference["entity"]} for reference in source.gallery)
