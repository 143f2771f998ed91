"""The build's face stages, and the same steps for new photos."""

import logging
from pathlib import Path

import polars as pl

from hyperqa.tasks.building import naming
from hyperqa.tasks.building.photos import paths_by_digest, rejects_table
from hyperqa.tasks.building.stage import Build, Output
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.linking.links import annotated_places
from hyperqa.tasks.options import BuildOptions
from hyperqa.tasks.vision.boxes import BOX
from hyperqa.tasks.vision.faces.detection import FACE, VERSION, FaceReader
from hyperqa.tasks.vision.faces.grouping import cluster_faces, number_groups
from hyperqa.tasks.vision.faces.matching import CAPTIONED, recognise
from hyperqa.tasks.vision.faces.pack import PackUnavailable, find_pack, local_pack, pack_key
from hyperqa.tasks.vision.faces.places import follow_annotations, number_faces, place_faces, places_of
from hyperqa.tasks.vision.faces.references import choose_references
from hyperqa.tasks.vision.faces.taught import apply_names, recalled, taught_references
from hyperqa.tasks.vision.folders import Folder
from hyperqa.tasks.vision.images import BadImage
from hyperqa.tasks.vision.results import results_per_image
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.schemas import conform
from hyperqa.warehouse.store import Manifest

REFERENCES = {"entity": pl.Int32, "embedding": pl.Binary}
GROUPS = {"digest": pl.String, **dict.fromkeys(BOX, pl.Float32), "group": pl.Int32}
HAS_PEOPLE = pl.col("people").list.len() > 0
log = logging.getLogger("hyperqa")
col = pl.col


def _kept(manifest: Manifest, stem: str) -> list[str]:
    return [file for file in manifest.kept.get("build", []) if file.startswith(f"{stem}-")]


def _asked_for_faces(build: Build) -> bool:
    chose_a_pack = build.options.face_model != BuildOptions(build.options.source).face_model
    return build.options.link == "faces" or chose_a_pack


def _links_faces(build: Build, tables: Knowledge) -> bool:
    """By default wherever a photo's people are not annotated, unless the photos serve a data set about objects."""
    if build.options.link == "faces" and not (build.layout.images or build.layout.gallery):
        raise UserError(f"--link faces needs photos, and {build.options.source} has none.")
    if build.options.link:
        return build.options.link == "faces"
    if len(naming.stored_names(build.store, build.store.manifest_or_new())):
        return True
    photos = tables["photos"]
    unannotated = photos.drop_nulls("digest").filter(~HAS_PEOPLE)
    if len(tables["gallery"]):
        return bool(build.layout.images) and (len(unannotated) > 0 or photos.filter(HAS_PEOPLE).is_empty())
    if _asked_for_faces(build):
        return len(unannotated) > 0
    without_graphs = unannotated.join(tables["annotated_objects"], on="image", how="anti")
    return tables["questions"].is_empty() and len(without_graphs) > 0


def _needs_faces(build: Build, tables: Knowledge) -> bool:
    """Whether a build without them would lose names, or ignore what the user asked for."""
    only_a_gallery = len(tables["gallery"]) > 0 and tables["photos"].filter(HAS_PEOPLE).is_empty()
    return only_a_gallery or _asked_for_faces(build) or bool(_kept(build.store.manifest_or_new(), "embeddings/faces"))


def detection_settings(build: Build, tables: Knowledge) -> object:
    if not _links_faces(build, tables):
        return None
    try:
        pack = find_pack(build.options.face_model)
    except PackUnavailable as error:
        if _needs_faces(build, tables):
            raise
        log.warning("This build finds no faces. %s", error)
        return None
    return [_model_key(pack), build.references.digests]


def _model_key(pack: Path) -> str:
    return f"{pack_key(pack)}-{VERSION}"


def _detected(build: Build, pack: Path, *folders: Folder) -> tuple[pl.DataFrame, int]:
    images = {key: path for folder in folders for key, path in paths_by_digest(folder).items()}
    return results_per_image(build.store, build.map, "faces", _model_key(pack), images, FaceReader(pack).read, FACE)


def detect(build: Build, tables: Knowledge) -> Output:
    """One file holds the current images' embeddings, so `gc` can remove every other."""
    pack = local_pack(build.options.face_model) if _links_faces(build, tables) else None
    if not pack:
        return Output({"face_embeddings": []})
    faces, new = _detected(build, pack, build.photos, build.references)
    return Output({"face_embeddings": [build.store.write_frame("embeddings/faces", faces)]}, note=f"{new:,} new images")


def _faces_of(files: pl.DataFrame, detected: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, str]]:
    """The faces in (file, digest) rows, and the files that could not be decoded."""
    rows = files.join(detected, on="digest", maintain_order="left_right")
    return rows.drop_nulls("embedding"), dict(rows.drop_nulls("error")["file", "error"].iter_rows())


def _with_codes(rows: pl.DataFrame, tables: Knowledge) -> pl.DataFrame:
    codes = tables["entities"]["entity", "code"]
    return rows.join(codes, on="entity", how="left", maintain_order="left").with_columns(entity="code").drop("code")


def _gallery_references(build: Build, tables: Knowledge, detected: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, str]]:
    """One face per usable reference photo, and why each other photo gives none."""
    folder = build.references
    owners = _with_codes(tables["gallery"], tables)
    files = owners.with_columns(digest=col("file").replace_strict(folder.digests, default=None, return_dtype=pl.String))
    faces, undecoded = _faces_of(files, detected)
    chosen = choose_references(faces)
    rejects = dict.fromkeys(set(owners["file"]) - set(faces["file"]), "the reference photo shows no face")
    unclear = set(faces["file"]) - set(chosen["file"])
    rejects |= dict.fromkeys(unclear, "it is unclear which of the photo's faces is this person's; crop it")
    rejects |= undecoded | folder.rejects
    if chosen.is_empty() and rejects:
        raise UserError(
            "{} holds no usable reference face. {}: {}.".format(build.layout.gallery, *min(rejects.items()))
        )
    return chosen.select(*REFERENCES), {f"gallery/{file}": reason for file, reason in rejects.items()}


def _named_references(build: Build, detected: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """A named face serves even after its photo has left the source, for as long as the pack is the same."""
    kept = naming.stored_embeddings(build.store, build.store.manifest_or_new())
    gone = kept.filter(model=_model_key(find_pack(build.options.face_model))).join(detected, on="digest", how="anti")
    present = detected.drop_nulls("embedding").join(names, on="digest", how="semi", maintain_order="left")
    return taught_references(pl.concat([present.select(gone.columns), gone]), names)


def _captioned(tables: Knowledge) -> pl.DataFrame:
    captions = tables["photos"].drop_nulls("caption")["image", "caption"].iter_rows()
    rows = [(image, mention.entity) for image, caption in captions for mention in tables.names.find(caption)]
    return pl.DataFrame(rows, schema=CAPTIONED, orient="row")


def _agreement(places: pl.DataFrame, annotated: pl.DataFrame) -> dict[str, float]:
    """Precision and recall over the photos that have annotated people."""
    if annotated.is_empty():
        return {}
    found = places.join(annotated, on="image", how="semi")
    right = len(found.join(annotated, on=["image", "entity"], how="semi"))
    return {"precision": right / max(len(found), 1), "recall": right / annotated.n_unique(["image", "entity"])}


def _grouped(store: Warehouse, faces: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, int]:
    """The faces with their `group`; each face's latest group, for the next build; and the last number used."""
    previous = store.manifest_or_new()
    whole = [file for file in _kept(previous, "tables/face_groups") if store.is_whole(file)]
    earlier = store.read(whole) if whole else pl.DataFrame(schema=GROUPS)
    last_number = max([previous.build.get("faces", {}).get("last_group", 0), *earlier["group"]])

    key = ["digest", *BOX]  # copies of one photo share their faces
    distinct = faces.sort(col("entity").is_not_null(), maintain_order=True).unique(
        key, keep="first", maintain_order=True
    )
    distinct = distinct.with_row_index("row").join(
        recalled(distinct, earlier, "group"), on="row", how="left", maintain_order="left"
    )
    unknown = distinct.filter(col("entity").is_null())
    unknown = unknown.with_columns(number_groups(cluster_faces(unknown), unknown["group"], last_number))
    # A named face keeps its old number here, so that undoing the name brings the number back.
    once_unknown = distinct.drop_nulls(["entity", "group"])
    groups = pl.concat([unknown.select(*GROUPS), once_unknown.select(*GROUPS)]).sort(key)
    faces = faces.join(groups, on=key, how="left", maintain_order="left")
    faces = faces.with_columns(group=pl.when(col("entity").is_null()).then("group"))
    return faces, groups, max([last_number, *groups["group"]])


def _faces_table(faces: pl.DataFrame, knowledge: Knowledge) -> pl.DataFrame:
    return conform("faces", faces.with_columns(entity=knowledge["entities"]["entity"].gather(faces["entity"])))


def _people(faces: pl.DataFrame, annotated: pl.DataFrame, names: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The faces and the places. A name from the user comes first, then an annotation, then the likeness."""
    said = follow_annotations(place_faces(faces), annotated)
    faces = place_faces(apply_names(said, names))
    is_taught = faces["source"].eq_missing("taught")
    corrected = pl.concat([said.filter(is_taught)["image", "entity"], faces.filter(is_taught)["image", "entity"]])
    standing = annotated.join(corrected, on=["image", "entity"], how="anti")
    seen = faces.filter(is_taught | ~col("image").is_in(annotated["image"].implode()))
    return faces, pl.concat([standing, places_of(seen)]).sort("image", "position", "entity", nulls_last=True)


def _missing_photos(build: Build, tables: Knowledge, undecoded: dict[str, str]) -> dict[str, str]:
    present = tables["photos"].drop_nulls("digest")
    wanted = {*tables["photos"]["image"], *tables["questions"]["image"].drop_nulls().unique()}
    absent = wanted - set(present["image"]) - build.photos.rejects.keys()
    missing = dict.fromkeys(absent, "the file is not in the images folder")
    if (problems := missing | undecoded | build.photos.rejects) and len(undecoded) == len(present):
        raise UserError("None of the photos can be used. {}: {}.".format(*min(problems.items())))
    return missing


def place_people(build: Build, tables: Knowledge) -> Output:
    """Who stands where in each photo, and which unknown faces are one person's."""
    store = build.store
    annotated = annotated_places(tables["photos"], tables["entities"])
    if not tables.files["face_embeddings"]:
        return Output({"places": [store.write("places", annotated)], "faces": [store.write("faces")]})
    detected = tables["face_embeddings"]
    names = _with_codes(naming.stored_names(store, store.manifest_or_new()), tables)
    references, rejects = _gallery_references(build, tables, detected)
    references = pl.concat([references, _named_references(build, detected, names)])
    photos = tables["photos"].drop_nulls("digest")["image", "file", "digest"]
    faces, undecoded = _faces_of(photos, detected)
    rejects |= undecoded | _missing_photos(build, tables, undecoded)

    faces, threshold = recognise(number_faces(faces), references, build.options.face_threshold, _captioned(tables))
    only_faces = build.options.link == "faces"  # annotations then serve to score them
    faces, places = _people(faces, annotated.clear() if only_faces else annotated, names)
    faces, groups, last_group = _grouped(store, faces)

    figures = {
        "photos": len(photos) - len(undecoded),
        "faces": len(faces),
        "named": faces["entity"].count(),
        "groups": faces["group"].drop_nulls().n_unique(),
        "last_group": last_group,
        "references": references["entity"].count(),
        "threshold": threshold,
        **(_agreement(places, annotated) if only_faces else {}),
    }
    files = {
        "faces": [store.write("faces", _faces_table(faces, tables))],
        "places": [store.write("places", places)],
        "rejects": [store.write("rejects", rejects_table(rejects))],
        "face_references": [store.write_frame("embeddings/references", references)],
        "face_groups": [store.write_frame("tables/face_groups", groups)],
    }
    return Output(files, {"faces": figures})


def matching_settings(build: Build, tables: Knowledge) -> object:
    if not tables.files["face_embeddings"]:
        return None
    manifest = build.store.manifest_or_new()
    return [
        build.options.link,
        build.options.face_threshold,
        build.photos.rejects,
        build.references.digests,
        build.references.rejects,
        naming.stored_names(build.store, manifest).rows(),
    ]


def can_recognise(knowledge: Knowledge, manifest: Manifest) -> bool:
    return len(knowledge["gallery"]) > 0 or bool(_kept(manifest, "embeddings/references"))


class Recogniser:
    """Names the faces of photos that the build did not see. Their embeddings are never stored."""

    def __init__(self, knowledge: Knowledge, manifest: Manifest) -> None:
        options = BuildOptions(**manifest.build["options"])
        pack = find_pack(options.face_model)
        self.knowledge = knowledge
        self.reader = FaceReader(pack)
        self.threshold = options.face_threshold
        if stored := _kept(manifest, "embeddings/references"):
            self.references = knowledge.store.read(stored)
        else:  # the build took its people from annotations
            build = Build.of(knowledge.store, options)
            with knowledge.store.writing():
                detected, _ = _detected(build, pack, build.references)
            self.references, _ = _gallery_references(build, knowledge, detected)

    def tables(self, photos: dict[str, Path]) -> tuple[dict[str, pl.DataFrame], dict[str, str]]:
        """New rows of `faces` and `places`, and the photos that could not be opened."""
        frames = [pl.DataFrame(schema={**FACE, "image": pl.String})]
        rejects = {}
        for image, found in zip(photos, self.reader.read(list(photos.values())), strict=True):
            if isinstance(found, BadImage):
                rejects[image] = str(found)
            else:
                frames.append(found.with_columns(image=pl.lit(image)))
        faces, _ = recognise(number_faces(pl.concat(frames)), self.references, self.threshold)
        faces = place_faces(faces)
        return {"faces": _faces_table(faces, self.knowledge), "places": places_of(faces)}, rejects
