"""A user's own folder of tables."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from hyperqa.tasks.readers.files import find, numbered_lines, suffix_of
from hyperqa.tasks.readers.rows import HEADER_WITHIN, SUFFIXES, Cell, Columns, cell_text, read_rows
from hyperqa.tasks.readers.source import Layout, Source
from hyperqa.tasks.vision.images import SUFFIXES as IMAGE_SUFFIXES
from hyperqa.warehouse import UserError

_IMAGE = ("photo", "picture", "img", "file", "filename", "file name", "image id", "image name", "image path")
_BOX = ("x1", "y1", "x2", "y2")
_PARTS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation", "dev"), "val"
)

FACTS = Columns(
    {
        "head": ("subject", "subj", "source", "from", "entity", "head entity", "entity1", "entity 1", "e1", "s", "h"),
        "relation": ("predicate", "pred", "relationship", "property", "attribute", "rel", "edge", "type", "p", "r"),
        "tail": ("object", "obj", "target", "to", "value", "tail entity", "entity2", "entity 2", "e2", "o", "t"),
    },
    required=("head", "relation", "tail"),
    headerless=True,
)
QUESTIONS = Columns(
    {
        "question": ("questions", "question text", "text", "query", "q"),
        "answer": ("answers", "answer s", "answer text", "gold", "a"),
        "id": ("question id", "qid"),
        "image": _IMAGE,
        "entities": ("entity", "topic entity"),
        "split": ("part", "set", "partition"),
        "category": ("categories", "type", "question type"),
        "choices": ("options",),
        "paraphrase": (),
    },
    required=("question",),
)
ENTITIES = Columns(
    {"id": ("entity", "entity id", "qid"), "name": ("label", "title"), "aliases": ("alias", "synonyms", "other names")},
    required=("id", "name"),
)
PHOTOS = Columns({"image": _IMAGE, "caption": ("description",), "people": ("persons", "entities")}, required=("image",))
SCENE_OBJECTS = Columns(
    {
        "image": _IMAGE,
        "object_id": ("id",),
        "name": ("label",),
        "attributes": (),
        "score": (),
        "entity": (),
        **dict.fromkeys(_BOX, ()),
    },
    required=("image", "name"),
)
SCENE_RELATIONS = Columns(
    {"image": _IMAGE, "subject_id": (), "predicate": ("relation",), "object_id": (), "score": ()},
    required=("image", "subject_id", "predicate", "object_id"),
)
CONCEPTS = Columns({"image": _IMAGE, "concepts": ("labels", "objects")}, required=("image", "concepts"))


def _one(cell: Cell | None) -> str:
    return "|".join(cell) if isinstance(cell, list) else cell or ""


def _items(cell: Cell | None) -> list[str]:
    """A list, values joined by `|`, or a list as JSON or pandas writes one into a cell. Gaps are kept."""
    if not cell:
        return []
    if isinstance(cell, list):
        return cell
    if cell.startswith("[") and cell.endswith("]"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(items := parse(cell), list):
                    return [cell_text(item) for item in items]
    return [item.strip() for item in cell.split("|")]


def _many(cell: Cell | None) -> list[str]:
    return list(dict.fromkeys(item for item in _items(cell) if item))


def image_name(cell: Cell | None) -> str:
    return _one(cell).replace("\\", "/").removeprefix("./").removeprefix("images/")


def _rows(path: Path, columns: Columns, source: Source) -> Iterator[tuple[int, dict[str, Cell]]]:
    return read_rows(path, columns, partial(source.reject, path.name))


def _read_facts(path: Path, source: Source) -> None:
    if suffix_of(path) == ".nt":
        from hyperqa.tasks.readers.ntriples import read_ntriples

        return read_ntriples(path, source)
    for line, row in _rows(path, FACTS, source):
        for tail in row["tail"] or [""] if isinstance(row["tail"], list) else [row["tail"]]:
            source.add_fact(path.name, line, [_one(row["head"]), _one(row["relation"]), tail])


def _read_entities(path: Path, source: Source) -> None:
    named: dict[str, str] = {}
    for line, row in _rows(path, ENTITIES, source):
        entity = _one(row["id"])
        name = _one(row["name"]) or entity
        if not entity:
            source.reject(path.name, line, "the entity's id is empty")
            continue
        # A second name for one id is kept as an alias.
        source.names[entity] = named.setdefault(entity, name)
        others = [*source.aliases.get(entity, []), name, *_many(row.get("aliases"))]
        source.aliases[entity] = [alias for alias in dict.fromkeys(others) if alias != named[entity]]
        source.accepted[path.name] += 1


def _question_rows(path: Path, source: Source) -> Iterator[tuple[int, dict[str, Cell]]]:
    """A .txt file with no header and no tabs is one question a line."""
    lines = list(numbered_lines(path)) if suffix_of(path) == ".txt" else []
    if not lines or any("\t" in text or QUESTIONS.match(re.split("[,;|]", text)) for _, text in lines[:HEADER_WITHIN]):
        return _rows(path, QUESTIONS, source)
    return ((line, {"question": cell_text(text)}) for line, text in lines)


def read_questions(path: Path, source: Source) -> None:
    for number, (line, row) in enumerate(_question_rows(path, source), 1):
        part = _one(row.get("split")).lower()
        if part and part not in _PARTS:
            source.reject(path.name, line, f"the split {part!r} is not train, val or test")
            continue
        source.add_question(
            path.name,
            line,
            _one(row.get("id")) or (f"row-{number}" if "id" in row else str(number)),
            _one(row["question"]),
            paraphrase=_one(row.get("paraphrase")) or None,
            answers=_many(row.get("answer")),
            image=image_name(row.get("image")) or None,
            categories=_many(row.get("category")),
            folds=[_PARTS[part]] if part else [],
            entities=_many(row.get("entities")),
            choices=_many(row.get("choices")),
        )


def _read_photos(path: Path, source: Source) -> None:
    by_name: dict[str, list[str]] = {}
    for entity, name in source.names.items():
        for spelling in (name, *source.aliases.get(entity, [])):
            by_name.setdefault(spelling, []).append(entity)
    for line, row in _rows(path, PHOTOS, source):
        people = [
            [person] if person in source.names else by_name.get(person, [person])
            for person in _items(row.get("people"))
        ]
        if shared := next((ids for ids in people if len(ids) > 1), None):
            source.reject(path.name, line, f"a name stands for several entities ({', '.join(shared)}); give its id")
        else:
            source.add_photo(
                path.name, line, image_name(row["image"]), _one(row.get("caption")), [ids[0] for ids in people]
            )


def _read_scene(table: str, columns: Columns, path: Path, source: Source) -> None:
    for number, (line, row) in enumerate(_rows(path, columns, source)):
        try:
            numbers = {column: float(_one(row[column])) for column in (*_BOX, "score") if row.get(column)}
        except ValueError as error:
            source.reject(path.name, line, f"a box or score is not a number ({error})")
            continue
        if empty := next((column for column in columns.required if not row[column]), None):
            source.reject(path.name, line, f"the {empty} is empty")
            continue
        texts = {column: _one(row.get(column)) for column in ("name", "subject_id", "predicate")}
        identity = {"image": image_name(row["image"]), "object_id": _one(row.get("object_id")) or str(number)}
        described = {"attributes": _many(row.get("attributes")), "entity": _one(row.get("entity")) or None}
        source.scenes[table].extend([texts | identity | numbers | described])
        source.accepted[path.name] += 1


def read_concepts(path: Path, source: Source) -> None:
    """What a detector saw in each image: scene objects without boxes."""
    for line, row in _rows(path, CONCEPTS, source):
        if not (image := image_name(row["image"])):
            source.reject(path.name, line, "the image is empty")
            continue
        labels = enumerate(_many(row["concepts"]))
        source.scenes["annotated_objects"].extend(
            [{"image": image, "object_id": f"c{number}", "name": name, "attributes": []} for number, name in labels]
        )
        source.accepted[path.name] += 1


_READERS = {
    "facts": _read_facts,
    "entities": _read_entities,
    "questions": read_questions,
    "photos": _read_photos,
    "scene_objects": partial(_read_scene, "annotated_objects", SCENE_OBJECTS),
    "scene_relations": partial(_read_scene, "annotated_relations", SCENE_RELATIONS),
    "detections": partial(_read_scene, "given_detections", SCENE_OBJECTS),
    "concepts": read_concepts,
}


def table_file(folder: Path, table: str) -> Path | None:
    named = [path for path in sorted(folder.iterdir()) if path.is_file() and path.name.lower().split(".")[0] == table]
    found = [path for path in named if suffix_of(path) in (*SUFFIXES, ".nt")]
    if len(found) > 1:
        raise UserError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    if named and not found:
        raise UserError(f"{named[0]} is in a format that cannot be read. Save it as one of {', '.join(SUFFIXES)}.")
    return found[0] if found else None


def recognises(folder: Path) -> bool:
    return bool(table_file(folder, "facts") or table_file(folder, "scene_objects") or find(folder, "gallery", "images"))


def layout(folder: Path, subset: str | None) -> Layout:
    files = {table: path for table in _READERS if (path := table_file(folder, table))}
    images = find(folder, "images")
    if not recognises(folder):
        if not any(path.suffix.lower() in IMAGE_SUFFIXES for path in folder.iterdir()):
            raise UserError(f"{folder} has no facts file, such as facts.csv, and no photos.")
        images = folder  # a plain folder of photos

    def read() -> Source:
        source = Source()
        for table, path in files.items():
            _READERS[table](path, source)  # type: ignore[operator]
        return source

    return Layout(list(files.values()), read, "tables", images=images, gallery=find(folder, "gallery"))
