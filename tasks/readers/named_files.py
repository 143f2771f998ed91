"""The tables that a source names for their part: entities, questions, photos, scenes and the glossary."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from hyperqa.tasks.language.text import clean
from hyperqa.tasks.readers.files import numbered_lines, stem_of, suffix_of
from hyperqa.tasks.readers.formats import read_grids
from hyperqa.tasks.readers.formats.cells import ITEM
from hyperqa.tasks.readers.formats.grid import Grid
from hyperqa.tasks.readers.headers import HEADER_WITHIN, Shape, given_header, missing_header, shaped_rows, shaped_table
from hyperqa.tasks.readers.lists import cell_items
from hyperqa.tasks.readers.people import Directory
from hyperqa.tasks.readers.source import Source
from hyperqa.warehouse import UserError

_IMAGE = ("photo", "picture", "img", "file", "filename", "file name", "image id", "image name", "image path")
_BOX = {"x1": ("xmin", "x min", "left", "x"), "y1": ("ymin", "y min", "top", "y")} | {
    "x2": ("xmax", "x max", "right"),
    "y2": ("ymax", "y max", "bottom"),
}
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation", "dev"), "val"
)
_ANSWER = ("answers", "answer s", "answer text", "correct answer", "right answer", "expected answer", "gold answer")
_ISO_DATE = re.compile(r"\d{4}(-\d\d(-\d\d([T ]\d\d:\d\d.*)?)?)?")

QUESTIONS = Shape(
    {
        "question": ("questions", "question text", "text", "query", "q"),
        "answer": (*_ANSWER, "ground truth", "expected", "gold", "a"),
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
ENTITIES = Shape(
    {"id": ("entity", "entity id", "qid"), "name": ("label", "title"), "aliases": ("alias", "synonyms", "other names")},
    required=("id", "name"),
)
GLOSSARY = Shape(
    {"term": ("word", "relation", "class", "column", "name"), "aliases": ("alias", "synonyms", "other words")},
    required=("term", "aliases"),
)
PHOTOS = Shape(
    {
        "image": _IMAGE,
        "caption": ("description",),
        "people": ("persons", "entities"),
        "taken": ("date taken", "date"),
    },
    required=("image",),
)
SCENE_OBJECTS = Shape(
    {
        "image": _IMAGE,
        "object_id": ("id",),
        "name": ("label", "class"),
        "attributes": (),
        "score": ("confidence",),
        "entity": (),
        **_BOX,
        "w": ("width",),
        "h": ("height",),
    },
    required=("image", "name"),
)
SCENE_RELATIONS = Shape(
    {"image": _IMAGE, "subject_id": (), "predicate": ("relation",), "object_id": (), "score": ()},
    required=("image", "subject_id", "predicate", "object_id"),
)
CONCEPTS = Shape({"image": _IMAGE, "concepts": ("labels", "objects")}, required=("image", "concepts"))

ByPart = dict[str, str]  # one row's cells
NumberedRows = Iterator[tuple[int, ByPart]]


def _one(row: ByPart, part: str) -> str:
    return row.get(part, "").removeprefix(ITEM).replace(ITEM, "|")


def _many(row: ByPart, part: str) -> list[str]:
    return list(dict.fromkeys(filter(None, cell_items(row.get(part, "")))))


def _image(row: ByPart) -> str:
    return _one(row, "image").replace("\\", "/").removeprefix("./").removeprefix("images/")


def _read_entities(file: str, rows: NumberedRows, source: Source) -> None:
    for line, row in rows:
        if not (entity := _one(row, "id")):
            source.reject(file, line, "the entity's id is empty")
            continue
        names = [_one(row, "name") or entity, *_many(row, "aliases")]
        source.names.add_rows({"entity": entity, "name": name} for name in names)
        source.accepted[file] += 1


def _read_glossary(file: str, rows: NumberedRows, source: Source) -> None:
    for line, row in rows:
        aliases = [alias.strip() for item in _many(row, "aliases") for alias in re.split("[,;]", item) if alias.strip()]
        if not row["term"] or not aliases:
            source.reject(file, line, "the term or its aliases are empty")
            continue
        for alias in aliases:
            source.add_synonym(_one(row, "term"), alias)
        source.accepted[file] += 1


def _names_with_pipes(source: Source) -> set[str]:
    facts = source.facts.frame()
    spellings = (facts["head"], facts["tail"], source.names.frame()["name"])
    return {name for names in spellings for name in names.filter(names.str.contains("|", literal=True))}


def _answers(row: ByPart, whole: set[str]) -> list[str]:
    """The items of a cell, but an entity with a pipe in its name stays one."""
    cell = row.get("answer", "")
    if not whole or cell.startswith((ITEM, "[")):
        return _many(row, "answer")
    pieces = cell.split("|")
    answers = []
    while pieces:
        count = next((count for count in range(len(pieces), 1, -1) if "|".join(pieces[:count]).strip() in whole), 1)
        answers.append("|".join(pieces[:count]).strip())
        del pieces[:count]
    return list(dict.fromkeys(filter(None, answers)))


def _read_questions(file: str, rows: NumberedRows, source: Source) -> None:
    whole = _names_with_pipes(source)
    for number, (line, row) in enumerate(rows, len(source.questions) + 1):
        split = _one(row, "split").lower()
        if split and split not in _SPLITS:
            source.reject(file, line, f"the split {split!r} is not train, val or test")
            continue
        source.add_question(
            file,
            line,
            _one(row, "id") or (f"row-{number}" if "id" in row else str(number)),
            _one(row, "question"),
            paraphrase=_one(row, "paraphrase") or None,
            answers=_answers(row, whole),
            image=_image(row) or None,
            categories=_many(row, "category"),
            folds=[_SPLITS[split]] if split else [],
            entities=_many(row, "entities"),
            choices=_many(row, "choices"),
        )


def _people(cell: str, directory: Directory) -> list[str]:
    """Commas and semicolons part names only where the pieces are known and the whole, like "Lee, Ann", is not."""
    people: list[str] = []
    for item in cell_items(cell):
        pieces = [piece.strip() for piece in re.split("[,;]", item)]
        is_several = len(pieces) > 1 and not directory.find(item) and all(map(directory.find, pieces))
        people += pieces if is_several else [item]
    return people


def _read_photos(file: str, rows: NumberedRows, source: Source) -> None:
    directory = Directory(source)
    for line, row in rows:
        people = [(name and directory.find(name)) or [name] for name in _people(row.get("people", ""), directory)]
        if shared := next((ids for ids in people if len(ids) > 1), None):
            source.reject(file, line, f"a name stands for several entities ({', '.join(shared)}); give its id")
            continue
        taken = _one(row, "taken") or None
        if taken and not _ISO_DATE.fullmatch(taken):
            source.note(file, "not read: dates that are not written as 2024-05-31")
            taken = None
        source.add_photo(file, line, _image(row), _one(row, "caption"), [ids[0] for ids in people], taken=taken)


def _box_and_score(row: ByPart) -> dict[str, float]:
    numbers = {part: float(_one(row, part)) for part in (*_BOX, "w", "h", "score") if row.get(part)}
    if not all(map(math.isfinite, numbers.values())):
        raise ValueError("one is infinite or undefined")
    for start, end, length in (("x1", "x2", "w"), ("y1", "y2", "h")):
        if start in numbers and length in numbers:
            numbers.setdefault(end, numbers[start] + numbers[length])
    return numbers


def _read_scene(table: str, required: tuple[str, ...], file: str, rows: NumberedRows, source: Source) -> None:
    for number, (line, row) in enumerate(rows):
        try:
            numbers = _box_and_score(row)
        except ValueError as error:
            source.reject(file, line, f"a box or score is not a number ({error})")
            continue
        if empty := next((part for part in required if not row[part]), None):
            source.reject(file, line, f"the {empty} is empty")
        elif any(
            numbers.get(end, math.inf) < numbers.get(start, -math.inf) for start, end in (("x1", "x2"), ("y1", "y2"))
        ):
            source.reject(file, line, "the box ends before it starts; name the columns w and h if they hold its size")
        else:
            texts = {part: _one(row, part) for part in ("name", "subject_id", "predicate")}
            identity = {"image": _image(row), "object_id": _one(row, "object_id") or str(number)}
            described = {"attributes": _many(row, "attributes"), "entity": _one(row, "entity") or None}
            source.scenes[table].add_rows([texts | identity | numbers | described])
            source.accepted[file] += 1


def _read_concepts(file: str, rows: NumberedRows, source: Source) -> None:
    """What a detector saw in each image: scene objects without boxes."""
    for line, row in rows:
        if not (image := _image(row)):
            source.reject(file, line, "the image is empty")
            continue
        source.scenes["annotated_objects"].add_rows(
            {"image": image, "object_id": f"c{number}", "name": name, "attributes": []}
            for number, name in enumerate(_many(row, "concepts"))
        )
        source.accepted[file] += 1


@dataclass(frozen=True)
class Role:
    shape: Shape
    read: Callable[[str, NumberedRows, Source], None]


def _scene_role(table: str, shape: Shape) -> Role:
    return Role(shape, partial(_read_scene, table, shape.required))


# In the order of reading: questions and photos look up the entities.
ROLES = {
    "entities": Role(ENTITIES, _read_entities),
    "glossary": Role(GLOSSARY, _read_glossary),
    "questions": Role(QUESTIONS, _read_questions),
    "photos": Role(PHOTOS, _read_photos),
    "scene_objects": _scene_role("annotated_objects", SCENE_OBJECTS),
    "scene_relations": _scene_role("annotated_relations", SCENE_RELATIONS),
    "detections": _scene_role("given_detections", SCENE_OBJECTS),
    "concepts": Role(CONCEPTS, _read_concepts),
}


def suits(role: str, grid: Grid) -> bool:
    header = given_header(grid)
    return bool(grid.settings.columns or ROLES[role].shape.fit([header] if header else grid.sample()))


def read_grid_as(role: str, grid: Grid, source: Source) -> None:
    shape = ROLES[role].shape
    if not (found := shaped_table(grid, shape.match, source)):
        raise missing_header(grid, shape.required)
    ROLES[role].read(grid.label, shaped_rows(*found, role, source), source)


def grids_for(role: str, path: Path, source: Source) -> list[Grid]:
    """A named file's tables. A .txt file of questions with no header and no tabs holds one a line."""
    if role == "questions" and suffix_of(path) == ".txt":
        lines = list(numbered_lines(path, Source(encoding=source.encoding)))
        if not any("\t" in text or QUESTIONS.match(re.split("[,;|]", text)) for _, text in lines[:HEADER_WITHIN]):
            lines = list(numbered_lines(path, source))
            texts = pl.Series([clean(text) for _, text in lines], dtype=pl.String)
            return [Grid(path.name, stem_of(path), pl.Series([line for line, _ in lines]), [texts], ["question"])]
    return read_grids(path, source.settings, ROLES[role].shape.fit, source)


def refuse_if_empty(path: Path, grids: list[Grid], source: Source) -> None:
    if not any(len(grid.lines) or grid.header for grid in grids):
        source.refuse_if_mostly_bad()
        raise UserError(f"{path} is empty.")


def read_file_as(role: str, path: Path, source: Source) -> None:
    """Read the tables of one file that suit a role, and name the others."""
    grids = grids_for(role, path, source)
    refuse_if_empty(path, grids, source)
    grids = [grid for grid in grids if len(grid.lines)]
    suiting = [grid for grid in grids if suits(role, grid)] or grids[:1]
    for grid in grids:
        if any(grid is other for other in suiting):
            read_grid_as(role, grid, source)
        else:
            source.note(grid.label, f"not read: it lacks the columns of {role}")
