"""The build's face stages, and the same steps for one new photo."""

from pathlib import Path

import polars as pl

from hyperqa.tasks.building.stage import Build, Output
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.linking.links import annotated_places
from hyperqa.tasks.options import BuildOptions
from hyperqa.tasks.vision.faces.detection import FACE, VERSION, FaceReader
from hyperqa.tasks.vision.faces.gallery import Gallery, choose_references
from hyperqa.tasks.vision.faces.matching import name_faces, place_faces, places_of
from hyperqa.tasks.vision.faces.pack import find_pack, pack_key
from hyperqa.tasks.vision.images import BadImage, Folder, results_per_image
from hyperqa.warehouse import UserError
from hyperqa.warehouse.schemas import SCHEMAS, conform
from hyperqa.warehouse.store import Manifest

col = pl.col


def links_faces(build: Build, tables: Knowledge) -> bool:
    if build.options.link == "faces" and not build.layout.gallery:
        raise UserError(f"--link faces needs reference faces, and {build.options.source} has no gallery folder.")
    if build.options.link:
        return build.options.link == "faces"
    return bool(build.layout.images and build.layout.gallery and not (tables["photos"]["people"].list.len() > 0).any())


def detection_settings(build: Build, tables: Knowledge) -> object:
    if not links_faces(build, tables):
        return None
    folders = [(folder.digests, folder.rejects) for folder in (build.photos, build.references)]
    return [VERSION, pack_key(find_pack(build.options.face_model)), folders]


def _detected(build: Build, *folders: Folder) -> tuple[pl.DataFrame, int]:
    pack = find_pack(build.options.face_model)
    images = {folder.digests[name]: path for folder in folders for name, path in folder.paths.items()}
    return results_per_image(
        build.store, build.map, "faces", f"{pack_key(pack)}-{VERSION}", images, FaceReader(pack).read, FACE
    )


def detect(build: Build, tables: Knowledge) -> Output:
    """One file holds the current images' embeddings, so `gc` can remove every other."""
    if not links_faces(build, tables):
        return Output({"face_embeddings": []})
    faces, new = _detected(build, build.photos, build.references)
    return Output({"face_embeddings": [build.store.write_frame("embeddings/faces", faces)]}, note=f"{new:,} new images")


def _by_name(folder: Folder, detected: pl.DataFrame, column: str) -> tuple[pl.DataFrame, dict[str, str]]:
    """A folder's faces under their files' names, and its unusable files."""
    names = pl.DataFrame(
        {column: list(folder.digests), "digest": list(folder.digests.values())},
        schema=dict.fromkeys((column, "digest"), pl.String),
    )
    rows = names.join(detected, on="digest", maintain_order="left_right")
    return rows.drop_nulls("embedding"), folder.rejects | dict(rows.drop_nulls("error")[column, "error"].iter_rows())


def _references(build: Build, tables: Knowledge, detected: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, str]]:
    faces, rejects = _by_name(build.references, detected, "file")
    owners = (
        tables["gallery"].join(tables["entities"].select("entity", "code"), on="entity").select("file", entity="code")
    )
    chosen = choose_references(faces.join(owners, on="file", maintain_order="left"))
    with_faces = set(faces["file"])
    for file in set(owners["file"]) - set(chosen["file"]) - rejects.keys():
        rejects[file] = (
            "it is unclear which of the photo's faces is this person's; crop it"
            if file in with_faces
            else "the reference photo shows no face"
        )
    if chosen.is_empty():
        example = next((f" {file}: {reason}." for file, reason in sorted(rejects.items())), "")
        raise UserError(f"{build.layout.gallery} holds no usable reference face.{example}")
    return chosen.select("entity", "embedding"), rejects


def _captioned(tables: Knowledge) -> pl.DataFrame:
    captions = tables["photos"].drop_nulls("caption")["image", "caption"].iter_rows()
    rows = [(image, mention.entity) for image, caption in captions for mention in tables.names.find(caption)]
    return pl.DataFrame(rows, schema={"image": pl.String, "entity": pl.Int32}, orient="row")


def _agreement(places: pl.DataFrame, annotated: pl.DataFrame) -> dict[str, float]:
    """Precision and recall over the photos that have annotated people."""
    if annotated.is_empty():
        return {}
    found = places.join(annotated, on="image", how="semi")
    right = len(found.join(annotated, on=["image", "entity"], how="semi"))
    return {"precision": right / max(len(found), 1), "recall": right / annotated.n_unique(["image", "entity"])}


def _face_tables(faces: pl.DataFrame, knowledge: Knowledge) -> dict[str, pl.DataFrame]:
    ids = knowledge["entities"]["entity"].gather(faces["entity"])
    return {"places": places_of(faces), "faces": conform("faces", faces.with_columns(entity=ids))}


def place_people(build: Build, tables: Knowledge) -> Output:
    """Who stands where in each photo: as annotated, or as recognised."""
    store, annotated = build.store, annotated_places(tables["photos"], tables["entities"])
    if not tables.files["face_embeddings"]:
        return Output({"places": [store.write("places", annotated)], "faces": [store.write("faces")]})
    references, bad_references = _references(build, tables, tables["face_embeddings"])
    gallery = Gallery.of(references)
    faces, bad_photos = _by_name(build.photos, tables["face_embeddings"], "image")
    wanted = {*tables["photos"]["image"], *tables["questions"]["image"].drop_nulls().unique()}
    bad_photos |= dict.fromkeys(
        wanted - build.photos.paths.keys() - bad_photos.keys(), "the file is not in the images folder"
    )
    if bad_photos and not build.photos.paths.keys() - bad_photos.keys():
        raise UserError("None of the photos can be used. {}: {}.".format(*min(bad_photos.items())))

    threshold = build.options.face_threshold or gallery.threshold()
    faces = place_faces(name_faces(faces, gallery, build.options.face_threshold, _captioned(tables)))
    rejects = [(file, None, reason) for file, reason in sorted(bad_photos.items())]
    rejects += [(f"gallery/{file}", None, reason) for file, reason in sorted(bad_references.items())]
    frames = _face_tables(faces, tables) | {"rejects": pl.DataFrame(rejects, schema=SCHEMAS["rejects"], orient="row")}
    places = frames["places"]
    counts = {
        "photos": len(build.photos.paths.keys() - bad_photos.keys()),
        "faces": len(faces),
        "named": len(places),
        "references": len(gallery.entities),
    }
    figures = {"faces": {**counts, "threshold": threshold, **_agreement(places, annotated)}}
    files = {table: [store.write(table, frame)] for table, frame in frames.items()}
    return Output(files | {"face_references": [store.write_frame("embeddings/references", references)]}, figures)


def matching_settings(build: Build, tables: Knowledge) -> object:
    if not tables.files["face_embeddings"]:
        return None
    return [
        build.options.face_threshold,
        [(folder.digests, folder.rejects) for folder in (build.photos, build.references)],
    ]


class Recogniser:
    """Names the faces of photos that the build did not see. Their embeddings are never stored."""

    def __init__(self, knowledge: Knowledge, manifest: Manifest) -> None:
        store, options = knowledge.store, BuildOptions(**manifest.build["options"])
        if stored := [file for file in manifest.kept["build"] if file.startswith("embeddings/references")]:
            references = store.read(stored)
        else:  # the build took its people from annotations
            build = Build.of(store, options)
            with store.writing():
                references, _ = _references(build, knowledge, _detected(build, build.references)[0])
        self.knowledge = knowledge
        self.gallery, self.reader = Gallery.of(references), FaceReader(find_pack(options.face_model))
        self.threshold = options.face_threshold

    def tables(self, photos: dict[str, Path]) -> tuple[dict[str, pl.DataFrame], dict[str, str]]:
        """New rows of `faces` and `places`, and the photos that could not be opened."""
        frames, rejects = [pl.DataFrame(schema={**FACE, "image": pl.String})], {}
        for image, faces in zip(photos, self.reader.read(list(photos.values())), strict=True):
            if isinstance(faces, BadImage):
                rejects[image] = str(faces)
            else:
                frames.append(faces.with_columns(image=pl.lit(image)))
        no_captions = pl.DataFrame(schema={"image": pl.String, "entity": pl.Int32})
        faces = place_faces(name_faces(pl.concat(frames), self.gallery, self.threshold, no_captions))
        return _face_tables(faces, self.knowledge), rejects
