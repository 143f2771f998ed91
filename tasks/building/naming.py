"""Names that a user gives to faces. They are the user's data: a build applies them, and never changes them."""

from datetime import UTC, datetime
from typing import Any

import polars as pl

from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.text import clean
from hyperqa.tasks.vision.boxes import BOX
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.schemas import conform
from hyperqa.warehouse.store import Manifest

KEPT = "face names"  # the named faces' embeddings, which stay references after their photos have gone
EMBEDDINGS = {
    "digest": pl.String,
    **dict.fromkeys((*BOX, "confidence"), pl.Float32),
    "model": pl.String,
    "embedding": pl.Binary,
}
MAX_NAME_CHARACTERS = 200
col = pl.col


def stored_names(store: Warehouse, manifest: Manifest) -> pl.DataFrame:
    files = manifest.tables.get("face_names")
    return conform("face_names", store.read(files) if files else None).sort("naming", maintain_order=True)


def stored_embeddings(store: Warehouse, manifest: Manifest) -> pl.DataFrame:
    files = manifest.kept.get(KEPT)
    return store.read(files) if files else pl.DataFrame(schema=EMBEDDINGS)


def named_people(store: Warehouse) -> dict[str, str]:
    """Id to name. Each is an entity, even if the source does not know them."""
    return dict(stored_names(store, store.manifest_or_new()).drop_nulls("entity")["entity", "name"].iter_rows())


def _keep(store: Warehouse, manifest: Manifest, names: pl.DataFrame, embeddings: pl.DataFrame) -> None:
    needed = embeddings.join(names, on=["digest", *BOX], how="semi", maintain_order="left").unique(maintain_order=True)
    manifest.tables["face_names"] = [store.write("face_names", names)]
    manifest.kept[KEPT] = [store.write_frame("embeddings/taught", needed)] if len(needed) else []


def _person(knowledge: Knowledge, names: pl.DataFrame, text: str) -> tuple[str, str, bool]:
    """The id and name of whom the user means, and whether they are new to the warehouse."""
    name = clean(text)
    if not 0 < len(name) <= MAX_NAME_CHARACTERS:
        raise UserError(f"A name has from 1 to {MAX_NAME_CHARACTERS} characters.")
    found = knowledge["entities"][knowledge.names.resolve(name)]
    if len(found) > 1:
        raise UserError(f"{name!r} stands for several entities ({', '.join(sorted(found['entity']))}). Use an id.")
    if len(found):
        return found["entity"][0], found["name"][0], False
    return name, name, name not in names["entity"]


def _chosen_faces(knowledge: Knowledge, group: int | None, image: str | None, face: int | None) -> pl.DataFrame:
    faces = knowledge["faces"].join(knowledge["photos"]["image", "digest"], on="image", maintain_order="left")
    faces = faces.drop_nulls("digest")
    if faces.is_empty():
        raise UserError(
            "This warehouse has no faces to name. Run `hyperqa build` first; `--link faces` makes it look for them."
        )
    if group is not None:
        if (members := faces.filter(group=group)).is_empty():
            raise UserError(f"No unknown face is in group {group}. See the groups: hyperqa sql 'FROM faces'")
        return members
    pictured = faces.filter(image=image)
    if pictured.is_empty():
        is_stored = image in knowledge["photos"]["image"]
        raise UserError(f"No face was found in {image}." if is_stored else f"This warehouse has no photo {image!r}.")
    if face is None and len(pictured) == 1:
        return pictured.with_columns(group=None)
    if face not in pictured["face"].to_list():
        raise UserError(f"Choose a face of {image} with --face: they count from 1 on the left to {len(pictured)}.")
    return pictured.filter(face=face).with_columns(group=None)


def _summaries(names: pl.DataFrame) -> list[dict[str, Any]]:
    summaries = names.group_by("naming", maintain_order=True).agg(
        col("entity", "name").first(),
        pl.len().alias("faces"),
        col("image", "face", "group").first(),
        col("created_at").first().dt.to_string("%Y-%m-%dT%H:%M:%S"),
    )
    return summaries.to_dicts()


def name_faces(
    store: Warehouse, entity: str | None, *, group: int | None = None, image: str | None = None, face: int | None = None
) -> dict[str, Any]:
    """Name a group or one face or, with no entity, unname one face. The next build applies it."""
    if (group is None) == (image is None) or (group is not None and face is not None):
        raise UserError("Choose the faces with either --group N, or --image NAME --face N.")
    if entity is None and group is not None:
        raise UserError("A group has no name to take away. To take back a naming, use --undo.")
    store.manifest()
    with store.writing():
        manifest = store.manifest()
        knowledge = Knowledge(store, manifest.tables)
        names = stored_names(store, manifest)
        faces = _chosen_faces(knowledge, group, image, face)
        person, name, is_new = (None, None, False) if entity is None else _person(knowledge, names, entity)
        new = faces.with_columns(
            naming=max(names["naming"], default=0) + 1,
            entity=pl.lit(person, pl.String),
            name=pl.lit(name, pl.String),
            created_at=datetime.now(UTC).replace(tzinfo=None),
        )
        new = conform("face_names", new)
        detected = store.read([file for file in manifest.kept["build"] if file.startswith("embeddings/faces-")])
        embeddings = pl.concat([stored_embeddings(store, manifest), detected.select(*EMBEDDINGS)])
        _keep(store, manifest, pl.concat([names, new]), embeddings)
        store.commit(manifest)
    return _summaries(new)[0] | {"new_entity": is_new}


def undo_naming(store: Warehouse, naming: int) -> dict[str, Any]:
    store.manifest()
    with store.writing():
        manifest = store.manifest()
        names = stored_names(store, manifest)
        if (undone := names.filter(naming=naming)).is_empty():
            raise UserError(f"There is no naming {naming}. `hyperqa name` lists them.")
        _keep(store, manifest, names.filter(col("naming") != naming), stored_embeddings(store, manifest))
        store.commit(manifest)
    return _summaries(undone)[0] | {"new_entity": False}


def list_namings(store: Warehouse) -> list[dict[str, Any]]:
    return _summaries(stored_names(store, store.manifest()))
