"""Visual Genome's graphs (Krishna et al. 2017) and qaVG's questions on them (Chao et al. 2018)."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hyperqa.tasks.language.text import clean
from hyperqa.tasks.readers.files import find, stream_json_list
from hyperqa.tasks.readers.growing import Row
from hyperqa.tasks.readers.source import Layout, Source
from hyperqa.warehouse import UserError

_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError)
_PARTS = ("train", "val", "test")
_PHOTO_FOLDERS = ("VG_100K", "VG_100K_2")


def _label(text: str) -> str:
    return clean(text).lower()


def _read_graph(file: str, records: list[dict[str, Any]], source: Source) -> None:
    """One image, from its record in each file. An object's first mention gives its name and box."""
    image = str(records[0]["image_id"])
    objects: dict[str, Row] = {}
    merged: dict[str, str] = {}

    def add(item: dict[str, Any]) -> str:
        key = merged.get(str(item["object_id"]), str(item["object_id"]))
        if key not in objects:
            x, y, width, height = (float(item[side]) for side in "xywh")
            name = _label(item.get("name") or next(iter(item.get("names") or []), ""))
            box = {"x1": x, "y1": y, "x2": x + width, "y2": y + height}
            objects[key] = {"image": image, "object_id": key, "name": name, "attributes": [], **box}
            merged.update(
                (str(other), key) for other in item.get("merged_object_ids") or [] if str(other) not in objects
            )
        known = objects[key]["attributes"]
        known += [
            label for label in dict.fromkeys(map(_label, item.get("attributes") or [])) if label and label not in known
        ]
        return key

    relations = []
    for record in records:
        for item in (*record.get("objects", []), *record.get("attributes", [])):
            add(item)
    for edge in (edge for record in records for edge in record.get("relationships", [])):
        ends = [add(edge[end]) if end in edge else str(edge[f"{end}_id"]) for end in ("subject", "object")]
        subject, target = (merged.get(end, end) for end in ends)
        relations.append(
            {"image": image, "subject_id": subject, "predicate": _label(edge["predicate"]), "object_id": target}
        )
    source.add_scene(file, image, list(objects.values()), relations)


def _records(paths: list[Path]) -> Iterator[list[Any]]:
    """Each image's records. The released files share one order, so few ever wait here."""
    waiting: dict[object, list[dict[str, Any]]] = {}
    streams = [stream_json_list(path) for path in paths]
    while streams:
        for stream in list(streams):
            if (record := next(stream, stream)) is stream:
                streams.remove(stream)
            elif not isinstance(record, dict) or not isinstance(key := record.get("image_id"), int | str):
                yield [record]
            elif len(found := waiting.pop(key, []) + [record]) == len(paths):  # noqa: RUF005
                yield found
            else:
                waiting[key] = found
    yield from waiting.values()


def _read_questions(path: Path, part: str, source: Source) -> None:
    for number, record in enumerate(stream_json_list(path), 1):
        try:
            answer, *decoys = (
                clean(text).removesuffix(".")
                for text in (record["answer"], *record["IoU_decoys"], *record["QoU_decoys"])
            )
            source.add_question(
                path.name,
                number,
                str(record["QA_id"]),
                clean(record["question"]),
                answers=[answer],
                image=str(record["Img_id"]),
                categories=[str(record["Type"])] if record.get("Type") else [],
                folds=[part],
                choices=sorted({answer, *decoys}),  # sorted, so that a place says nothing
                decoys=decoys,
            )
        except _MALFORMED as error:
            source.reject(path.name, number, f"the question is malformed ({type(error).__name__}: {error})")


def _graph_files(folder: Path) -> list[Path]:
    whole = find(folder, "scene_graphs.json")
    names = ("attributes.json",) if whole else ("objects.json", "attributes.json", "relationships.json")
    return [path for path in (whole, *(find(folder, name) for name in names)) if path]


def recognises(folder: Path) -> bool:
    return bool(find(folder, "scene_graphs.json", "relationships.json", "VG_train_decoys.json"))


def layout(folder: Path, subset: str | None) -> Layout:
    graphs = _graph_files(folder)
    questions = {part: path for part in _PARTS if (path := find(folder, f"VG_{part}_decoys.json"))}
    if not graphs and not questions:
        raise UserError(f"{folder} has no scene_graphs.json, relationships.json or VG_train_decoys.json.")

    def fill(source: Source) -> None:
        for number, records in enumerate(_records(graphs), 1):
            try:
                _read_graph(graphs[0].name, records, source)
            except _MALFORMED as error:
                source.reject(graphs[0].name, number, f"the graph is malformed ({type(error).__name__}: {error})")
        for part, path in questions.items():
            _read_questions(path, part, source)

    # The release's two archives unpack side by side, in the source or in its images folder.
    images = find(folder, "images")
    halves = [path for parent in (folder, images) if parent for name in _PHOTO_FOLDERS if (path := find(parent, name))]
    is_only_a_parent = any(half.parent == images for half in halves)
    folders = [images, *halves] if images and not is_only_a_parent else halves
    first = folders[0] if folders else None
    return Layout([*graphs, *questions.values()], fill, "qaVG", images=first, more_images=tuple(folders[1:]))
