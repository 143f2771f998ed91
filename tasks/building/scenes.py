"""The build's scene stages, and the same steps for new photos. torch is imported only when pixels are read."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from hyperqa.tasks.building.photos import paths_by_digest, rejects_table
from hyperqa.tasks.building.stage import Build, Output
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.options import BuildOptions
from hyperqa.tasks.vision.images import BadImage
from hyperqa.tasks.vision.results import Analyse, results_per_image
from hyperqa.tasks.vision.scenes import pixels, trust
from hyperqa.tasks.vision.scenes.people import tie_faces
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.schemas import conform
from hyperqa.warehouse.store import digest

if TYPE_CHECKING:
    from hyperqa.tasks.answerers.motifs.generation import GraphMaker

SHIPPED_MODEL = Path(__file__).parents[1] / "answerers/motifs/shipped"
col = pl.col


class Network(NamedTuple):
    key: str  # under which its results are kept
    analyse: Analyse
    schema: dict[str, pl.DataType]


def _networks(detector: str) -> dict[str, Network]:
    """By the table that each fills."""
    return {
        "detections": Network(
            f"{detector}-{pixels.DETECTIONS_VERSION}", pixels.Detector(detector).read, pixels.DETECTION
        ),
        "image_features": Network(pixels.RESNET, pixels.FeatureReader().read, pixels.FEATURE),
    }


def _unexplained(tables: Knowledge) -> pl.DataFrame:
    """The photos that only detection can link: no gallery, annotation or question says what they show."""
    photos = tables["photos"].drop_nulls("digest")
    questions = tables["questions"]
    if len(tables["gallery"]):
        return photos.clear()
    if len(questions):
        photos = photos.join(questions.filter(col("entities").list.len() == 0), on="image", how="semi")
    # A photo in a data set's split whose graph is empty has been annotated too.
    photos = photos.filter(col("people").list.len() == 0, col("part").is_null())
    return photos.join(tables["annotated_objects"], on="image", how="anti")


def mode(build: Build, tables: Knowledge) -> str:
    """Where graphs come from. `mixed` takes a photo's annotated graph, and detects where it has none."""
    options = build.options
    if options.scenes or options.scene_model:
        return options.scenes or "detect"
    has_graphs = len(tables["annotated_objects"]) > 0
    has_annotations = has_graphs or (tables["photos"]["people"].list.len() > 0).any()
    needs_detector = len(_unexplained(tables)) > 0 and (pixels.installed() or not has_annotations)
    if has_graphs:
        return "mixed" if needs_detector and tables["given_detections"].is_empty() else "annotated"
    return "detect" if needs_detector or len(tables["given_detections"]) else "off"


def scene_model_folder(store: Warehouse, run: str | None) -> Path:
    return store.checkpoint_folder(run) if run else SHIPPED_MODEL


def _model_file(build: Build) -> Path:
    return scene_model_folder(build.store, build.options.scene_model) / "checkpoint.json"


def _wants_features(build: Build, tables: Knowledge) -> bool:
    if build.options.image_features != "auto":
        return build.options.image_features == "on"
    chosen = mode(build, tables)
    if chosen == "detect":
        description: dict[str, Any] = json.loads(_model_file(build).read_bytes())
        return bool(description["vocabulary"].get("pixels"))
    has_graphs = chosen == "annotated" and len(tables["annotated_relations"]) > 0
    return has_graphs and not build.layout.gallery and bool(build.photos.paths) and pixels.installed()


def _wanted(build: Build, tables: Knowledge) -> dict[str, pl.DataFrame]:
    """The photos that each network must see, by its table."""
    photos = tables["photos"].drop_nulls("digest")["image", "file", "digest"]
    chosen = mode(build, tables)
    wanted = {}
    if chosen == "detect" and tables["given_detections"].is_empty():
        wanted["detections"] = photos
    if chosen == "mixed":
        wanted["detections"] = photos.join(tables["annotated_objects"], on="image", how="anti", maintain_order="left")
    if _wants_features(build, tables):
        wanted["image_features"] = photos
    return wanted


def pixel_settings(build: Build, tables: Knowledge) -> object:
    wanted = list(_wanted(build, tables))
    return [mode(build, tables), wanted, build.options.detector if wanted else None]


def _numbered(detections: pl.DataFrame) -> pl.DataFrame:
    kept = detections.filter(col("score").fill_null(1) > pixels.MIN_OBJECT_SCORE).drop_nulls("name")
    kept = kept.with_columns(object_id=pl.int_range(pl.len()).over("image"))
    return conform("detections", trust.without_repeats(kept))


def read_pixels(build: Build, tables: Knowledge) -> Output:
    """Detections and image features, each kept per image."""
    store = build.store
    given = tables["given_detections"] if mode(build, tables) == "detect" else conform("detections")
    frames = {"detections": _numbered(given), "image_features": conform("image_features")}
    caches = []
    undecoded: dict[str, str] = {}
    new = 0
    for table, photos in _wanted(build, tables).items():
        if photos.is_empty():
            needs = table.replace("_", " ").capitalize()
            raise UserError(f"{needs} need photos, and the source has none. Pass their folder with --images.")
        key, analyse, schema = _networks(build.options.detector)[table]
        paths = paths_by_digest(build.photos, photos["digest"])
        results, fresh = results_per_image(store, build.map, table, key, paths, analyse, schema)
        caches.append(store.write_frame(f"embeddings/{table}", results))
        new = max(new, fresh)
        rows = photos.join(results, on="digest", maintain_order="left_right")
        undecoded |= dict(rows.drop_nulls("error")["file", "error"].iter_rows())
        frames[table] = _numbered(rows) if table == "detections" else rows.drop_nulls("features")
    if undecoded:
        frames["rejects"] = rejects_table(undecoded).join(tables["rejects"], on="file", how="anti")
    files = {table: [store.write(table, frame)] for table, frame in frames.items()}
    return Output(files | {"pixel_results": caches}, note=f"{new:,} new images" if caches else "")


def _graph_maker(store: Warehouse, options: BuildOptions) -> "GraphMaker":
    from hyperqa.tasks.answerers.motifs.generation import GraphMaker

    return GraphMaker(scene_model_folder(store, options.scene_model))


def _guessed_graphs(
    maker: "GraphMaker", tables: Knowledge, options: BuildOptions, *, own_detector: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Objects and relations. Only the sure ones, unless a user's own model makes graphs for another to learn from."""
    is_default = not options.scene_model
    measured = trust.object_threshold(options.detector) if is_default and own_detector else 0
    sure = tables["detections"].filter(col("score").fill_null(1) >= (options.object_threshold or measured))
    if sure.is_empty():
        return conform("scene_objects"), conform("scene_relations")
    objects, relations = maker.graphs(tables.replacing(detections=sure))
    return objects, trust.sure_relations(objects, relations) if is_default else relations


def graph_settings(build: Build, tables: Knowledge) -> object:
    chosen = mode(build, tables)
    if chosen in ("detect", "mixed"):
        return [chosen, digest(_model_file(build)), build.options.detector, build.options.object_threshold]
    return chosen


def make_graphs(build: Build, tables: Knowledge) -> Output:
    chosen = mode(build, tables)
    graphs = [(conform("scene_objects"), conform("scene_relations"))]
    if chosen in ("annotated", "mixed"):
        if tables["annotated_objects"].is_empty():
            raise UserError("--scenes annotated needs scene graphs, and the source has none.")
        graphs.append((tables["annotated_objects"], tables["annotated_relations"]))
    if chosen in ("detect", "mixed"):
        maker = _graph_maker(build.store, build.options)
        # Unrelated sets may number their photos alike, so the shipped model is only held to its own set's names.
        if chosen == "detect" and (
            build.options.scene_model or maker.checkpoint.settings["data"] == build.layout.label
        ):
            maker.refuse_if_it_saw_the_test_images(tables)
        graphs.append(_guessed_graphs(maker, tables, build.options, own_detector=tables["given_detections"].is_empty()))
    objects, relations = (pl.concat(parts) for parts in zip(*graphs, strict=True))
    figures = {
        "mode": chosen,
        "images": objects["image"].n_unique(),
        "objects": len(objects),
        "relations": len(relations),
    }
    return build.written(
        {"scenes": figures}, scene_objects=tie_faces(objects, tables["faces"]), scene_relations=relations
    )


class SceneReader:
    """Makes the tables of photos that the build did not see, as the build would have."""

    def __init__(self, knowledge: Knowledge, options: BuildOptions, detects: bool) -> None:
        self.knowledge = knowledge
        self.options = options
        self.maker = _graph_maker(knowledge.store, options) if detects else None
        wanted = {"detections": detects, "image_features": len(knowledge["image_features"]) > 0}
        self.networks = {table: network for table, network in _networks(options.detector).items() if wanted[table]}

    def tables(self, photos: dict[str, Path], faces: pl.DataFrame) -> tuple[dict[str, pl.DataFrame], dict[str, str]]:
        """New rows by table, and the photos that could not be opened."""
        frames = {table: conform(table) for table in ("detections", "image_features")}
        problems = {}
        for table, network in self.networks.items():
            for image, found in zip(photos, network.analyse(list(photos.values())), strict=True):
                if isinstance(found, BadImage):
                    problems[image] = str(found)
                else:
                    frames[table] = pl.concat([frames[table], conform(table, found.with_columns(image=pl.lit(image)))])
        if self.maker:
            frames["detections"] = _numbered(frames["detections"])
            seen = self.knowledge.replacing(**frames)
            objects, relations = _guessed_graphs(self.maker, seen, self.options, own_detector=True)
            frames |= {"scene_objects": tie_faces(objects, faces), "scene_relations": relations}
        return frames, problems
