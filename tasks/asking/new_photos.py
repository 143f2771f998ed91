"""Photos named in `ask` and `predict`. A file is told by its content, whatever it is called and wherever it lies."""

from functools import cached_property
from pathlib import Path

import polars as pl

from hyperqa.tasks.building.faces import Recogniser, can_recognise
from hyperqa.tasks.building.photos import unchanged_photos
from hyperqa.tasks.building.scenes import SceneReader
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.options import BuildOptions
from hyperqa.tasks.vision.images import BadImage, read_header
from hyperqa.warehouse import UserError
from hyperqa.warehouse.schemas import conform
from hyperqa.warehouse.store import Manifest, digest

TABLES = ("photos", "places", "faces", "scene_objects", "scene_relations", "image_features")
col = pl.col


class Photos:
    def __init__(self, knowledge: Knowledge, manifest: Manifest) -> None:
        self.knowledge = knowledge
        self.manifest = manifest

    @cached_property
    def _recogniser(self) -> Recogniser:
        return Recogniser(self.knowledge, self.manifest)

    @cached_property
    def _scenes(self) -> SceneReader:
        mode = self.manifest.build["scenes"]["mode"]
        faces_suffice = len(self.knowledge["gallery"]) > 0
        detects = mode in ("detect", "mixed") or (mode == "annotated" and not faces_suffice)
        return SceneReader(self.knowledge, BuildOptions(**self.manifest.build["options"]), detects)

    def _read(self, files: dict[str, Path]) -> tuple[dict[str, pl.DataFrame], dict[str, str]]:
        """The tables of photos that no build has seen, and the reason for each that cannot be used."""
        has_faces = can_recognise(self.knowledge, self.manifest)
        has_scenes = self.manifest.build["scenes"]["mode"] != "off"
        if not (has_faces or has_scenes or len(self.knowledge["image_features"])):
            raise UserError(
                "This warehouse was built with no gallery and no scene graphs, so a new photo links "
                "nothing. Name its people with --entity."
            )
        rows = []
        problems = {}
        for image, path in files.items():
            try:
                rows.append({"image": image, "people": [], **read_header(path)._asdict()})
            except BadImage as error:
                problems[image] = str(error)
        files = {image: path for image, path in files.items() if image not in problems}
        people, undecoded = self._recogniser.tables(files) if has_faces else ({"faces": conform("faces")}, {})
        scenes, unreadable = self._scenes.tables(files, people["faces"])
        photos = conform("photos", pl.DataFrame(rows, infer_schema_length=None))
        return {"photos": photos} | people | scenes, problems | undecoded | unreadable

    def _stored(self, images: list[str]) -> set[str]:
        return {
            image for table in TABLES for image in self.knowledge[table].filter(col("image").is_in(images))["image"]
        }

    def with_content_of(self, path: Path) -> str | None:
        """The stored photo that a file is. Of several copies, the one that its path names."""
        path = path.absolute()
        endings = ["/".join(path.parts[start:]) for start in range(1, len(path.parts))]
        photos = self.knowledge["photos"]
        if not photos["digest"].count():  # format 1
            unchanged = unchanged_photos(self.knowledge, self.manifest, self._stored([*endings, path.stem]))
            return next((image for image, file in unchanged.items() if digest(file) == digest(path)), None)
        copies = dict(photos.filter(digest=digest(path))["file", "image"].iter_rows())
        return next((copies[file] for file in (*endings, *copies) if file in copies), None)

    def name_of(self, image: str | Path) -> str:
        """The warehouse's name for a file that it has seen. Any other path, or a name, stays as it is."""
        name = Path(image).is_file() and self.with_content_of(Path(image))
        is_another_file = name and Path(name).is_file() and self.with_content_of(Path(name)) != name
        return name if name and not is_another_file else str(image)

    def look(self, images: list[str], *folders: Path) -> tuple[Knowledge, dict[str, str]]:
        """The tables with just these photos, and the reason for each that cannot be used.

        A name means the file that it finds in one of the folders and, only where there is none, the stored photo.
        """
        files = {image: folder / image for image in images for folder in folders if (folder / image).is_file()}
        stored = {image: image for image in self._stored(images) - files.keys()}
        stored |= {image: name for image, path in files.items() if (name := self.with_content_of(path))}
        unseen = {image: path for image, path in files.items() if image not in stored}
        absent = set(images) - stored.keys() - unseen.keys()
        missing = dict.fromkeys(absent, "there is no such file, and no such photo in the warehouse")
        new, problems = self._read(unseen) if unseen else ({}, {})

        asked = pl.DataFrame({"asked": list(stored), "image": list(stored.values())}).cast(pl.String)
        tables = {}
        for table in TABLES:
            rows = self.knowledge[table].join(asked, on="image", maintain_order="left")
            tables[table] = pl.concat([rows.with_columns(image="asked").drop("asked"), new.get(table, conform(table))])
        return self.knowledge.replacing(**tables), missing | problems
