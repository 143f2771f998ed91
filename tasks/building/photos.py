"""The stage that gives every photo file a row in `photos`, and the way back from a row to its file."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

import polars as pl

from hyperqa.tasks.building.stage import Build, Output
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.options import BuildOptions
from hyperqa.tasks.vision.folders import Folder, list_images
from hyperqa.warehouse import UserError
from hyperqa.warehouse.schemas import conform
from hyperqa.warehouse.store import Manifest, digest

NAMING_TABLES = ("photos", "questions", "annotated_objects", "given_detections")
FROM_FILES = {"file": pl.String, "digest": pl.String, "width": pl.Float32, "height": pl.Float32, "taken": pl.String}
col = pl.col


def rejects_table(reasons: dict[str, str]) -> pl.DataFrame:
    files = sorted(reasons)
    return conform("rejects", pl.DataFrame({"file": files, "reason": [reasons[file] for file in files]}))


def _short_names(file: str) -> tuple[str, str]:
    return PurePosixPath(file).name, PurePosixPath(file).stem


def _image_names(folder: Folder, known: set[str]) -> dict[str, str]:
    """Each file's name in the tables. A source may leave out its folder or suffix, if only one photo then fits."""
    claims = defaultdict(list)
    unclaimed = known - folder.paths.keys()
    for file in folder.paths:
        if file not in known and (short := next(filter(unclaimed.__contains__, _short_names(file)), None)):
            claims[short].append(file)
    names = {file: file for file in folder.paths}
    for short, files in claims.items():
        if len({folder.digests[file] for file in files}) == 1:
            names[files[0]] = short
    return names


def index_settings(build: Build, _: Knowledge) -> object:
    return [build.photos.digests, build.photos.rejects]


def index_photos(build: Build, tables: Knowledge) -> Output:
    """What the source says of a photo, such as its date, comes before what its file says."""
    folder = build.photos
    known = {image for table in NAMING_TABLES for image in tables[table]["image"].drop_nulls().unique()}
    rows = [
        (image, file, folder.digests[file], *folder.headers[file])
        for file, image in _image_names(folder, known).items()
    ]
    files = pl.DataFrame(rows, schema={"image": pl.String, **FROM_FILES}, orient="row")
    photos = tables["photos"].join(
        files, on="image", how="full", coalesce=True, suffix="_file", maintain_order="left_right"
    )
    photos = photos.with_columns(
        col("people").fill_null([]), *(pl.coalesce(column, f"{column}_file") for column in FROM_FILES)
    )
    # The reader's table is named too, so that `gc` spares it and the source need not be read again.
    written = {"photos": [build.store.write("photos", photos)], "described_photos": tables.files["photos"]}
    if folder.rejects:
        written["rejects"] = [build.store.write("rejects", rejects_table(folder.rejects))]
    return Output(written, {"photos": len(photos)})


def paths_by_digest(folder: Folder, digests: Iterable[str] | None = None) -> dict[str, Path]:
    paths = {folder.digests[name]: path for name, path in folder.paths.items()}
    return paths if digests is None else {key: paths[key] for key in digests}


def unchanged_photos(knowledge: Knowledge, manifest: Manifest, images: Iterable[str]) -> dict[str, Path]:
    """The files of those stored photos that still hold what the build saw. A source that has moved away has none."""
    try:
        layout = Build.of(knowledge.store, BuildOptions(**manifest.build["options"])).layout
    except UserError:
        return {}
    paths = list_images(layout.images, *layout.more_images)
    stored = {
        image: rest for image, *rest in knowledge["photos"].drop_nulls("digest")["image", "file", "digest"].rows()
    }
    if not stored:
        return _older_than_the_build(knowledge, manifest, paths, images)
    unchanged = {}
    for image in images:
        with suppress(KeyError, OSError):
            file, content = stored[image]
            if digest(paths[file]) == content:
                unchanged[image] = paths[file]
    return unchanged


def _older_than_the_build(
    knowledge: Knowledge, manifest: Manifest, paths: dict[str, Path], images: Iterable[str]
) -> dict[str, Path]:
    """A warehouse of format 1 holds no digests, so only the files' times can tell."""
    built = max((knowledge.store.root / file).stat().st_mtime for file in manifest.kept["build"])
    named = {short: path for file, path in paths.items() for short in _short_names(file)} | paths
    return {image: named[image] for image in images if image in named and named[image].stat().st_ctime <= built}
