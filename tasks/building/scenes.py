"""The build's scene stages, and the same steps for new photos. torch is imported only when pixels are read."""

import json
from pathlib import Path, PurePosixPath

import polars as pl

from hyperqa.tasks.building.stage import Build, Output
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.vision.boxes import BOX, overlap
from hyperqa.tasks.vision.images import Analyse, BadImage, results_per_image
from hyperqa.tasks.vision.scenes import pixels as vision
from hyperqa.tasks.vision.scenes.people import tie_faces
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.schemas import conform
from hyperqa.warehouse.store import digest

SHIPPED_MODEL = Path(__file__).parents[1] / "answerers/motifs/shipped"
col = pl.col


def mode(build: Build, tables: Knowledge) -> str:
    options, layout = build.options, build.layout
    if options.scenes or options.scene_model:
        return options.scenes or "detect"
    if len(tables["annotated_objects"]):
        return "annotated"
    questions = tables["questions"]
    # Photos are worth detecting in unless people, or each question's own entities, already say what to link.
    linked = bool(layout.gallery) or (tables["photos"]["people"].list.len() > 0).any()
    linked = linked or (
        len(questions) > 0 and (questions["image"].is_null() | (questions["entities"].list.len() > 0)).all()
    )
    return (
        "detect" if (layout.images and not linked and build.photos.paths) or len(tables["given_detections"]) else "off"
    )


def scene_model_folder(store: Warehouse, run: str | None) -> Path:
    return store.checkpoint_folder(run) if run else SHIPPED_MODEL


def _model_description(build: Build) -> dict[str, dict[str, object]]:
    return json.loads((scene_model_folder(build.store, build.options.scene_model) / "checkpoint.json").read_bytes())


def _wants_features(build: Build, tables: Knowledge) -> bool:
    if build.options.image_features != "auto":
        return build.options.image_features == "on"
    if mode(build, tables) == "detect":
        return bool(_model_description(build)["vocabulary"].get("pixels"))
    graphs = mode(build, tables) == "annotated" and len(tables["annotated_relations"]) > 0
    return graphs and not build.layout.gallery and bool(build.photos.paths) and vision.installed()


def _wanted(build: Build, tables: Knowledge) -> dict[str, bool]:
    return {
        "detections": mode(build, tables) == "detect" and tables["given_detections"].is_empty(),
        "image_features": _wants_features(build, tables),
    }


def pixel_settings(build: Build, tables: Knowledge) -> object:
    wanted = _wanted(build, tables)
    return [
        wanted,
        mode(build, tables),
        *([build.options.detector, build.photos.digests, build.photos.rejects] if any(wanted.values()) else []),
    ]


def _photo_names(build: Build, tables: Knowledge) -> pl.DataFrame:
    """(image, digest). A source may name a photo by its file or by an id, which is then its file's stem."""
    known = {
        image
        for table in ("photos", "questions", "annotated_objects")
        for image in tables[table]["image"].drop_nulls().unique()
    }
    rows = [
        (
            next((form for form in (name, PurePosixPath(name).name, PurePosixPath(name).stem) if form in known), name),
            key,
        )
        for name, key in build.photos.digests.items()
    ]
    return pl.DataFrame(rows, schema=dict.fromkeys(("image", "digest"), pl.String), orient="row").unique(
        "image", keep="first", maintain_order=True
    )


def _numbered(detections: pl.DataFrame) -> pl.DataFrame:
    kept = detections.filter(col("score").fill_null(1) > vision.MIN_OBJECT_SCORE).drop_nulls("name")
    kept = kept.with_columns(object_id=pl.int_range(pl.len()).over("image"))
    # At so low a threshold a detector boxes one thing several times, or a part of it again.
    pairs = kept.join(kept, on=["image", "name"], suffix="_surer").filter(col("score_surer") > col("score"))
    shared, own, other = overlap([col(edge) for edge in BOX], [col(f"{edge}_surer") for edge in BOX])
    repeated = pairs.filter(
        (shared > 0.6 * (own + other - shared))
        | ((col("score") < 0.7) & (shared > 0.8 * pl.min_horizontal(own, other)))
    )
    return conform("detections", kept.join(repeated, on=["image", "object_id"], how="anti", maintain_order="left"))


def _networks(detector: str) -> dict[str, tuple[str, Analyse, dict[str, pl.DataType]]]:
    return {
        "detections": (detector, vision.Detector(detector).read, vision.DETECTION),
        "image_features": (vision.RESNET, vision.FeatureReader().read, vision.FEATURE),
    }


def read_pixels(build: Build, tables: Knowledge) -> Output:
    """Detections and image features, each kept per image."""
    store, wanted = build.store, _wanted(build, tables)
    given = tables["given_detections"] if mode(build, tables) == "detect" else conform("detections")
    frames, caches, rejects, new = (
        {"detections": _numbered(given), "image_features": conform("image_features")},
        [],
        dict[str, str](),
        0,
    )
    for table, (model, analyse, schema) in _networks(build.options.detector).items():
        if not wanted[table]:
            continue
        if not build.photos.paths:
            raise UserError(
                f"{table.replace('_', ' ').capitalize()} need photos, and the source has none. Pass their "
                "folder with --images."
            )
        paths = {build.photos.digests[name]: path for name, path in build.photos.paths.items()}
        results, fresh = results_per_image(store, build.map, table, model, paths, analyse, schema)
        caches.append(store.write_frame(f"embeddings/{table}", results))
        rows = _photo_names(build, tables).join(results, on="digest", maintain_order="left_right")
        rejects, new = (
            rejects | build.photos.rejects | dict(rows.drop_nulls("error")["image", "error"].iter_rows()),
            max(new, fresh),
        )
        frames[table] = _numbered(rows) if table == "detections" else rows.drop_nulls("features")
    frames["rejects"] = pl.DataFrame({"file": list(rejects), "reason": list(rejects.values())})
    files = {table: [store.write(table, frame)] for table, frame in frames.items() if table != "rejects" or rejects}
    return Output(files | {"pixel_results": caches}, note=f"{new:,} new images" if caches else "")


def graph_settings(build: Build, tables: Knowledge) -> object:
    chosen = mode(build, tables)
    model = scene_model_folder(build.store, build.options.scene_model) / "checkpoint.json"
    return [chosen, digest(model) if chosen == "detect" else None]


def make_graphs(build: Build, tables: Knowledge) -> Output:
    chosen, objects, relations = mode(build, tables), conform("scene_objects"), conform("scene_relations")
    if chosen == "annotated":
        objects, relations = tables["annotated_objects"], tables["annotated_relations"]
        if objects.is_empty():
            raise UserError("--scenes annotated needs scene graphs, and the source has none.")
    elif chosen == "detect":
        from hyperqa.tasks.answerers.motifs.generation import GraphMaker

        maker = GraphMaker(scene_model_folder(build.store, build.options.scene_model))
        # Unrelated sets may number their photos alike, so the shipped model is only held to its own set's names.
        if build.options.scene_model or maker.checkpoint.settings["data"] == build.layout.label:
            maker.refuse_if_it_saw_the_test_images(tables)
        objects, relations = maker.graphs(tables)
    frames = {"scene_objects": tie_faces(objects, tables["faces"]), "scene_relations": relations}
    figures = {
        "mode": chosen,
        "images": objects["image"].n_unique(),
        "objects": len(objects),
        "relations": len(relations),
    }
    return Output({table: [build.store.write(table, frame)] for table, frame in frames.items()}, {"scenes": figures})


class SceneReader:
    """Makes the tables of photos that the build did not see, as the build would have."""

    def __init__(self, knowledge: Knowledge, options: dict[str, str], detects: bool) -> None:
        from hyperqa.tasks.answerers.motifs.generation import GraphMaker

        self.knowledge, self.networks = knowledge, _networks(options["detector"])
        self.maker = GraphMaker(scene_model_folder(knowledge.store, options["scene_model"])) if detects else None

    def tables(self, photos: dict[str, Path], faces: pl.DataFrame) -> tuple[dict[str, pl.DataFrame], dict[str, str]]:
        """New rows by table, and the photos that could not be opened."""
        wanted = {"detections": bool(self.maker), "image_features": len(self.knowledge["image_features"]) > 0}
        frames, problems = {table: conform(table) for table in wanted}, {}
        for table in filter(wanted.get, wanted):
            for image, found in zip(photos, self.networks[table][1](list(photos.values())), strict=True):
                if isinstance(found, BadImage):
                    problems[image] = str(found)
                else:
                    frames[table] = pl.concat([frames[table], conform(table, found.with_columns(image=pl.lit(image)))])
        if self.maker:
            objects, relations = self.maker.graphs(
                self.knowledge.replacing(**frames | {"detections": _numbered(frames["detections"])})
            )
            frames |= {"scene_objects": tie_faces(objects, faces), "scene_relations": relations}
        return frames, problems
