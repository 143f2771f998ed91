"""A page for one answer."""

from pathlib import Path
from typing import Any

from hyperqa.tasks.building.photos import unchanged_photos
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.report.page import ANSWER_ASSETS, write_page
from hyperqa.tasks.report.photos import shown_photos
from hyperqa.warehouse.manifest import Manifest

PHOTO_SIDE = 1400


def write_card(
    knowledge: Knowledge, manifest: Manifest, result: dict[str, Any], image: str | Path | None, out: Path
) -> None:
    """`result` is what `ask` returns. `knowledge` holds the photo's rows under `image`, which is a file or a name."""
    photo = None
    if image:
        name = str(image)
        paths = {name: Path(name)} if Path(name).is_file() else unchanged_photos(knowledge, manifest, [name])
        (photo,) = shown_photos(knowledge, [name], paths, PHOTO_SIDE)
    data = {"result": result | {"image": image and Path(image).name}, "photo": photo}
    write_page(knowledge.store, out, ANSWER_ASSETS, "showAnswer(data.result, data.photo)", data)
