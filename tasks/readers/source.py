"""What every reader returns, and its coding into tables."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl
import pyarrow as pa

from hyperqa.tasks.language.text import clean, name_key
from hyperqa.warehouse import UserError
from hyperqa.warehouse.schemas import SCHEMAS, conform

MAX_QUESTION_CHARACTERS = 2000
MAX_FIELD_CHARACTERS = 100_000
_COPY_NUMBER = re.compile(r"([ _-]\d{1,4}| ?\(\d+\))$")
SCENE_TABLES = ("annotated_objects", "annotated_relations", "given_detections")
Row = dict[str, Any]


@dataclass
class Rows:
    """A table that is filled row by row and packed as it grows, since Visual Genome has millions."""

    table: str
    pending: list[Row] = field(default_factory=list)
    packed: list[pl.DataFrame] = field(default_factory=list)

    def extend(self, rows: list[Row]) -> None:
        self.pending += rows
        if len(self.pending) >= 100_000:
            self.packed, self.pending = [*self.packed, _table(self.table, self.pending)], []

    def frame(self) -> pl.DataFrame:
        return pl.concat([*self.packed, _table(self.table, self.pending)])


@dataclass
class Source:
    """A data set as read. Entities and relations are still text."""

    facts: list[tuple[str, str, str]] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    questions: dict[str, Row] = field(default_factory=dict)
    photos: dict[str, Row] = field(default_factory=dict)
    scenes: dict[str, "Rows"] = field(default_factory=lambda: {table: Rows(table) for table in SCENE_TABLES})
    gallery: list[Row] = field(default_factory=list)
    rejects: list[tuple[str, int | None, str]] = field(default_factory=list)
    accepted: Counter[str] = field(default_factory=Counter)

    def reject(self, file: str, line: int | None, reason: str) -> None:
        self.rejects.append((file, line, reason))

    def add_fact(self, file: str, line: int | None, fields: list[str]) -> None:
        if len(fields) != 3:
            self.reject(file, line, f"a fact has 3 fields, and this row has {len(fields)}")
        elif max(map(len, fields)) > MAX_FIELD_CHARACTERS:
            self.reject(file, line, f"a field is longer than {MAX_FIELD_CHARACTERS:,} characters")
        elif not all(fields):
            self.reject(file, line, f"the fact's {('head', 'relation', 'tail')[fields.index('')]} is empty")
        else:
            self.facts.append((fields[0], fields[1], fields[2]))
            self.accepted[file] += 1

    def add_question(self, file: str, line: int | None, question_id: str, text: str, **columns: Any) -> None:
        image = columns.get("image")
        if not text:
            self.reject(file, line, "the question is empty")
        elif len(text) > MAX_QUESTION_CHARACTERS:
            self.reject(file, line, f"the question is longer than {MAX_QUESTION_CHARACTERS} characters")
        elif question_id in self.questions:
            self.reject(file, line, f"the question id {question_id!r} is used twice")
        elif image and leaves_folder(image):
            self.reject(file, line, f"the image {image!r} lies outside the images folder")
        else:
            self.questions[question_id] = {"question_id": question_id, "text": text, **columns}
            self.accepted[file] += 1

    def add_photo(self, file: str, line: int | None, image: str, caption: str, people: list[str]) -> None:
        photo = {"image": image, "caption": caption or None, "people": people}
        if not image or leaves_folder(image):
            self.reject(file, line, f"the image {image!r} is not a name inside the images folder")
        elif self.photos.setdefault(image, photo) != photo:
            self.reject(file, line, f"the image {image!r} is described twice, differently")
        else:
            self.accepted[file] += 1

    def add_scene(self, file: str, image: str, objects: list[Row], relations: list[Row], **photo: Any) -> None:
        if image in self.photos or leaves_folder(image):
            return self.reject(file, None, f"the image {image!r} is described twice, or lies outside the images folder")
        self.photos[image] = {"image": image, "people": [], **photo}
        self.scenes["annotated_objects"].extend(objects)
        self.scenes["annotated_relations"].extend(relations)
        self.accepted[file] += 1

    def _scene_tables(self) -> dict[str, pl.DataFrame]:
        """Objects that lack a name or repeat an id, and relations that lack an end, go to the rejects."""
        objects, relations, detections = (self.scenes[table].frame() for table in SCENE_TABLES)
        usable = (pl.col("name") != "") & pl.struct("image", "object_id").is_first_distinct()
        for image, key in objects.filter(~usable)["image", "object_id"].iter_rows():
            self.reject("scene_objects", None, f"object {key} of image {image} has no name, or its id is used twice")
        objects = objects.filter(usable)
        keys = objects.select(pl.struct("image", id="object_id")).to_series().implode()
        whole = pl.all_horizontal(
            pl.col("predicate") != "", *(pl.struct("image", id=end).is_in(keys) for end in ("subject_id", "object_id"))
        )
        for row in relations.filter(~whole).iter_rows():
            self.reject(
                "scene_relations", None, "in image {}, the relation {} {!r} {} lacks an object or a name".format(*row)
            )
        return dict(
            zip(SCENE_TABLES, (objects, relations.filter(whole).unique(maintain_order=True), detections), strict=True)
        )

    def add_gallery(self, files: list[str]) -> None:
        """Reference photos are ENTITY.jpg or ENTITY/*.jpg, by id or name. Someone with no facts becomes an entity."""
        ids = {*self.names, *(entity for head, _, tail in self.facts for entity in (head, tail))} if files else set()
        by_name: dict[str, set[str]] = {}
        for entity in ids:
            for name in (self.names.get(entity, entity), *self.aliases.get(entity, [])):
                by_name.setdefault(name_key(name), set()).add(entity)
        for file in files:
            label = clean(file.split("/")[0] if "/" in file else PurePosixPath(file).stem)
            spellings = (label, _COPY_NUMBER.sub("", label))
            known = (
                found for name in spellings if (found := {name} if name in ids else by_name.get(name_key(name) or name))
            )
            entities = next(known, {label})
            if len(entities) > 1:
                self.reject(
                    f"gallery/{file}",
                    None,
                    f"the name stands for several entities ({', '.join(sorted(entities))}); use an id",
                )
            else:
                self.gallery.append({"file": file, "entity": min(entities)})
                self.names.setdefault(min(entities), min(entities))

    def refuse_if_mostly_bad(self) -> None:
        for file, bad in Counter(file for file, _, _ in self.rejects).items():
            if bad > self.accepted[file]:
                _, line, reason = next(reject for reject in self.rejects if reject[0] == file)
                where = f"Line {line}" if line else "The first"
                raise UserError(f"{file}: {bad} of {bad + self.accepted[file]} rows are unusable. {where}: {reason}.")

    def question_table(self) -> pl.DataFrame:
        return _table("questions", list(self.questions.values())).with_columns(
            pl.int_range(pl.len(), dtype=pl.Int32).alias("question"), pl.col(pl.List(pl.String)).fill_null([])
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        """Code entities and relations in sorted order, so that the order of a file's facts changes nothing."""
        facts = pl.DataFrame(self.facts, schema=dict.fromkeys(("head", "relation", "tail"), pl.String), orient="row")
        people = (person for photo in self.photos.values() for person in photo["people"] if person)
        ids = pl.concat([facts["head"], facts["tail"], pl.Series([*self.names, *people], dtype=pl.String)])
        ids, relations = ids.unique().sort(), facts["relation"].unique().sort()
        aliases = pl.DataFrame(
            {"entity": list(self.aliases), "aliases": list(self.aliases.values())},
            schema={"entity": pl.String, "aliases": pl.List(pl.String)},
        )
        entities = (
            pl.DataFrame({"entity": ids})
            .with_row_index("code")
            .join(aliases, on="entity", how="left", maintain_order="left")
            .with_columns(pl.col("aliases").fill_null([]), name=pl.col("entity").replace(self.names))
        )
        coded = facts.select(
            pl.col("head", "tail").cast(pl.Enum(ids)).to_physical(),
            pl.col("relation").cast(pl.Enum(relations)).to_physical(),
        )
        return {
            "entities": conform("entities", entities),
            "relations": conform("relations", pl.DataFrame({"relation": relations}).with_row_index("code")),
            "facts": conform("facts", coded).unique().sort("head", "relation", "tail"),
            "questions": self.question_table(),
            "photos": _table("photos", list(self.photos.values())),
            "gallery": _table("gallery", self.gallery),
            **self._scene_tables(),
            "rejects": pl.DataFrame(self.rejects, schema=SCHEMAS["rejects"], orient="row"),
        }


def _table(name: str, rows: list[Row]) -> pl.DataFrame:
    return pl.DataFrame(
        {column: _column([row.get(column) for row in rows], kind) for column, kind in SCHEMAS[name].items()}
    )


def _column(values: list[Any], kind: pl.DataType) -> pl.Series:
    try:
        # Polars builds list columns one row at a time, which is ten times slower than Arrow.
        listed = kind == pl.List(pl.String)
        return pl.Series(pa.array(values, pa.large_list(pa.large_string())) if listed else values, dtype=kind)
    except UnicodeEncodeError as error:
        raise UserError(f"The source holds half a character, in {error.object[:80]!a}.") from error


def leaves_folder(image: str) -> bool:
    return image.startswith("/") or ":" in image[:2] or "/../" in f"/{image}/"


@dataclass(frozen=True)
class Layout:
    """Where one source keeps things. Found from names alone, so that an unchanged source is never parsed."""

    files: list[Path]
    read: Callable[[], Source]
    label: str  # the name under which results are published
    hops: int = 3
    images: Path | None = None
    gallery: Path | None = None
