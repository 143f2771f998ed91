"""Photos named in `ask` and `predict`: the warehouse's own, or files that no build has seen."""

from functools import cached_property
from pathlib import Path

import polars as pl

from hyperqa.tasks.building.faces import Recogniser
from hyperqa.tasks.building.scenes import SceneReader
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.warehouse import UserError
from hyperqa.warehouse.schemas import conform
from hyperqa.warehouse.store import Manifest

TABLES = ("places", "faces", "scene_objects", "scene_relations", "image_features")
col = pl.col


class Photos:
    def __init__(self, knowledge: Knowledge, manifest: Manifest) -> None:
        self.knowledge, self.manifest, self._options = knowledge, manifest, manifest.build["options"]
        self._own = Path(self._options["images"] or self._options["source"])

    @cached_property
    def _recogniser(self) -> Recogniser:
        return Recogniser(self.knowledge, self.manifest)

    @cached_property
    def _scenes(self) -> SceneReader:
        mode, faces_suffice = self.manifest.build["scenes"]["mode"], len(self.knowledge["gallery"]) > 0
        detects = mode == "detect" or (mode == "annotated" and not faces_suffice)
        return SceneReader(self.knowledge, self._options, detects)

    def _read(self, files: dict[str, Path]) -> tuple[dict[str, pl.DataFrame], dict[str, str]]:
        has_gallery, has_scenes = len(self.knowledge["gallery"]) > 0, self.manifest.build["scenes"]["mode"] != "off"
        if not (has_gallery or has_scenes or len(self.knowledge["image_features"])):
            raise UserError(
                "This warehouse was built with no gallery and no scene graphs, so a new photo links "
                "nothing. Name its people with --entity."
            )
        people, problems = self._recogniser.tables(files) if has_gallery else ({"faces": conform("faces")}, {})
        scenes, unreadable = self._scenes.tables(files, people["faces"])
        return people | scenes, problems | unreadable

    def _stored(self, images: list[str]) -> set[str]:
        return {
            image
            for table in ("photos", *TABLES)
            for image in self.knowledge[table].filter(col("image").is_in(images))["image"]
        }

    def name_of(self, image: str | Path) -> str:
        """The warehouse's name for a path into its own source; any other path stays as it is."""
        path = Path(image).resolve()
        inside = path.relative_to(self._own).parts if path.is_relative_to(self._own) else ()
        names = ["/".join(inside), "/".join(inside[1:])]  # with and without the images folder
        return min(self._stored(names), key=len, default=str(image))

    def look(self, images: list[str], *folders: Path) -> tuple[Knowledge, dict[str, str]]:
        """The tables with just these photos, and the reason for each that cannot be used.

        A file in one of the folders is looked at anew, even if a photo of the warehouse has its name.
        """
        knowledge, stored = self.knowledge, self._stored(images)
        files = {image: folder / image for image in images for folder in folders if (folder / image).is_file()}
        files = {
            image: path
            for image, path in files.items()
            if not (image in stored and path.resolve().is_relative_to(self._own))
        }
        missing = dict.fromkeys(
            set(images) - stored - files.keys(), "there is no such file, and no such photo in the warehouse"
        )
        new, problems = self._read(files) if files else ({}, {})
        kept = col("image").is_in(stored - files.keys())
        tables = {table: pl.concat([knowledge[table].filter(kept), new.get(table, conform(table))]) for table in TABLES}
        return knowledge.replacing(**tables), missing | problems
