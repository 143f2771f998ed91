"""What every reader fills, and where a source keeps its files."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from hyperqa.tasks.readers.coding import coded_knowledge
from hyperqa.tasks.readers.growing import GrowingTable, Row, frame_of
from hyperqa.tasks.readers.journal import Journal
from hyperqa.tasks.readers.settings import Settings
from hyperqa.warehouse.schemas import SCHEMAS
from hyperqa.warehouse.store import digest

MAX_QUESTION_CHARACTERS = 2000
MAX_FIELD_CHARACTERS = 100_000
SCENE_TABLES = ("annotated_objects", "annotated_relations", "given_detections")
TRIPLE = ("head", "relation", "tail")
_TOO_LONG = f"a field is longer than {MAX_FIELD_CHARACTERS:,} characters"
_FACTS = {**dict.fromkeys(TRIPLE, pl.String), "literal": pl.Boolean}
_QUALIFIERS = dict.fromkeys((*TRIPLE, "qualifier", "value"), pl.String)
_NAMES = dict.fromkeys(("entity", "name"), pl.String)
_CLASSES = dict.fromkeys(("entity", "class"), pl.String)


@dataclass
class Source(Journal):
    """A source as read. Entities and relations are still text."""

    settings: Settings = field(default_factory=Settings)
    # `literal` says whether the tail is a value. It is null where the file does not tell.
    facts: GrowingTable = field(default_factory=partial(GrowingTable, _FACTS))
    qualifiers: GrowingTable = field(default_factory=partial(GrowingTable, _QUALIFIERS))
    # An entity's first name is its name, and the rest are its aliases.
    names: GrowingTable = field(default_factory=partial(GrowingTable, _NAMES))
    classes: GrowingTable = field(default_factory=partial(GrowingTable, _CLASSES))
    units: dict[str, str] = field(default_factory=dict)  # by relation
    value_types: dict[str, str] = field(default_factory=dict)  # by relation, where the tails' spelling would mislead
    glossary: dict[str, list[str]] = field(default_factory=dict)
    questions: dict[str, Row] = field(default_factory=dict)
    photos: dict[str, Row] = field(default_factory=dict)
    scenes: dict[str, GrowingTable] = field(
        default_factory=lambda: {table: GrowingTable(SCHEMAS[table]) for table in SCENE_TABLES}
    )
    gallery: list[Row] = field(default_factory=list)

    def is_empty(self) -> bool:
        return not (self.facts or self.names or self.photos or self.scenes["annotated_objects"])

    def add_fact(self, file: str, line: int | None, fields: list[str]) -> None:
        if len(fields) != len(TRIPLE):
            self.reject(file, line, f"a fact has 3 fields, and this row has {len(fields)}")
        elif max(map(len, fields)) > MAX_FIELD_CHARACTERS:
            self.reject(file, line, _TOO_LONG)
        elif not all(fields):
            self.reject(file, line, f"the fact's {TRIPLE[fields.index('')]} is empty")
        else:
            self.facts.add_rows([dict(zip(TRIPLE, fields, strict=True))])
            self.accepted[file] += 1

    def add_facts(self, file: str, facts: pl.DataFrame) -> pl.DataFrame:
        """Add many at once, with null for an empty field and their `line` if known. Returns those accepted."""
        faults = {f"the fact's {part} is empty": pl.col(part).is_null() for part in TRIPLE}
        if facts.select(pl.any_horizontal(pl.col(*TRIPLE).str.len_bytes() > MAX_FIELD_CHARACTERS).any()).item():
            faults[_TOO_LONG] = pl.any_horizontal(pl.col(*TRIPLE).str.len_chars() > MAX_FIELD_CHARACTERS)
        for reason, fault in faults.items():
            if len(bad := facts.filter(fault)):
                self.reject_lines(file, bad["line"] if "line" in bad else [None] * len(bad), reason)
                facts = facts.filter(~fault)
        self.facts.add_frame(facts)
        self.accepted[file] += len(facts)
        return facts

    def add_synonym(self, term: str, alias: str) -> None:
        if alias != term and alias not in self.glossary.setdefault(term, []):
            self.glossary[term].append(alias)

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

    def add_photo(self, file: str, line: int | None, image: str, caption: str, people: list[str], **more: Any) -> None:
        photo = {"image": image, "caption": caption or None, "people": people, **more}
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
        self.scenes["annotated_objects"].add_rows(objects)
        self.scenes["annotated_relations"].add_rows(relations)
        self.accepted[file] += 1

    def _scene_tables(self) -> dict[str, pl.DataFrame]:
        """Objects that lack a name or repeat an id, and relations that lack an end, go to the rejects."""
        objects = self.scenes["annotated_objects"].frame()
        usable = (pl.col("name") != "") & pl.struct("image", "object_id").is_first_distinct()
        for image, key in objects.filter(~usable)["image", "object_id"].iter_rows():
            self.reject("scene_objects", None, f"object {key} of image {image} has no name, or its id is used twice")
        objects = objects.filter(usable)

        relations = self.scenes["annotated_relations"].frame()
        keys = objects.select(pl.struct("image", id="object_id")).to_series().implode()
        has_ends = (pl.struct("image", id=end).is_in(keys) for end in ("subject_id", "object_id"))
        whole = pl.all_horizontal(pl.col("predicate") != "", *has_ends)
        for row in relations.filter(~whole).iter_rows():
            reason = "in image {}, the relation {} {!r} {} lacks an object or a name".format(*row)
            self.reject("scene_relations", None, reason)
        return {
            "annotated_objects": objects,
            "annotated_relations": relations.filter(whole).unique(maintain_order=True),
            "given_detections": self.scenes["given_detections"].frame(),
        }

    def question_table(self) -> pl.DataFrame:
        return frame_of(list(self.questions.values()), SCHEMAS["questions"]).with_columns(
            pl.int_range(pl.len(), dtype=pl.Int32).alias("question"), pl.col(pl.List(pl.String)).fill_null([])
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        glossary = [{"term": term, "aliases": aliases} for term, aliases in sorted(self.glossary.items()) if aliases]
        return {
            **coded_knowledge(self),
            "glossary": frame_of(glossary, SCHEMAS["glossary"]),
            "questions": self.question_table(),
            "photos": frame_of(list(self.photos.values()), SCHEMAS["photos"]),
            "gallery": frame_of(self.gallery, SCHEMAS["gallery"]),
            **self._scene_tables(),
            "rejects": pl.DataFrame(self.rejects, schema=SCHEMAS["rejects"], orient="row"),
        }


def leaves_folder(image: str) -> bool:
    return image.startswith("/") or ":" in image[:2] or "/../" in f"/{image}/"


@dataclass(frozen=True)
class Layout:
    """Where one source keeps things. Found without reading it, so that an unchanged source is never parsed."""

    files: list[Path]
    fill: Callable[[Source], None]
    label: str  # the name under which results are published
    hops: int = 3
    images: Path | None = None
    gallery: Path | None = None
    more_images: tuple[Path, ...] = ()
    unread: dict[str, str] = field(default_factory=dict)  # files beside the source's own, each with the reason
    is_live: bool = False  # a database server, whose tables may change at any time
    encoding: str | None = None

    def content(self) -> object:
        """All that the reading depends on."""
        digests = [(path.name, digest(path)) for path in self.files]
        return [self.label, self.encoding, digests, self.unread, self.is_live and time.time_ns()]

    def read(self) -> Source:
        source = Source(encoding=self.encoding)
        self.fill(source)
        for name, reason in self.unread.items():
            source.note(name, f"not read: {reason}")
        return source
