"""The Visual Relationship Detection set (Lu et al. 2016)."""

from pathlib import Path, PurePosixPath
from typing import Any

from hyperqa.tasks.readers.files import find, read_json, read_json_object, require
from hyperqa.tasks.readers.growing import Row
from hyperqa.tasks.readers.source import Layout, Source


def _graph(
    image: str, edges: list[dict[str, Any]], names: list[str], predicates: list[str]
) -> tuple[list[Row], list[Row]]:
    """Objects have no ids, so those with the same category and box are one."""
    ids: dict[tuple[Any, ...], str] = {}
    relations = []
    for edge in edges:
        subject, target = (
            ids.setdefault((edge[end]["category"], *edge[end]["bbox"]), str(len(ids))) for end in ("subject", "object")
        )
        relations.append(
            {
                "image": image,
                "subject_id": subject,
                "predicate": str(predicates[edge["predicate"]]),
                "object_id": target,
            }
        )
    objects = [
        {
            "image": image,
            "object_id": key,
            "name": str(names[category]),
            "attributes": [],
            **dict(zip(("y1", "y2", "x1", "x2"), map(float, box), strict=True)),
        }
        for (category, *box), key in ids.items()
    ]
    return objects, relations


def recognises(folder: Path) -> bool:
    return bool(find(folder, "annotations_train.json") and find(folder, "predicates.json"))


def layout(folder: Path, subset: str | None) -> Layout:
    vocabularies = [require(folder, name) for name in ("objects.json", "predicates.json")]
    annotations = {part: require(folder, f"annotations_{part}.json") for part in ("train", "test")}
    sizes = [path for part in annotations if (path := find(folder, f"{part}_image_metadata.json"))]

    def fill(source: Source) -> None:
        names, predicates = (read_json(path, source) for path in vocabularies)
        # One image is .jpg in one file and .gif in the other.
        size_of = {
            PurePosixPath(image).stem: size for path in sizes for image, size in read_json_object(path, source).items()
        }
        for part, path in annotations.items():
            for image, edges in read_json_object(path, source).items():
                try:
                    size = {side: float(length) for side, length in size_of.get(PurePosixPath(image).stem, {}).items()}
                    source.add_scene(
                        path.name,
                        image,
                        *_graph(image, edges, names, predicates),
                        part=part,
                        width=size.get("width"),
                        height=size.get("height"),
                    )
                except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
                    source.reject(
                        path.name, None, f"the graph of {image} is malformed ({type(error).__name__}: {error})"
                    )

    return Layout(
        [*vocabularies, *annotations.values(), *sizes], fill, "VRD", images=find(folder, "images", "sg_dataset")
    )
