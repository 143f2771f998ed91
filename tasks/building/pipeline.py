"""The stage graph of a build, written once for Prefect and for in-process runs."""

from functools import partial

import polars as pl

from hyperqa.tasks.building import faces, reading, scenes
from hyperqa.tasks.building.stage import Build, Output, Stage
from hyperqa.tasks.graph.direction import needs_inverse
from hyperqa.tasks.graph.edges import Graph
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.walks import count_routes, list_walks, shards, within_budget
from hyperqa.tasks.linking.links import WORDINGS, link_questions
from hyperqa.tasks.options import DEFAULT_MAX_WALKS
from hyperqa.tasks.readers.source import SCENE_TABLES
from hyperqa.warehouse import Warehouse

WALKS_PER_FILE = 4_000_000
MAX_LISTED_BY_DEFAULT = 100_000_000
GRAPH = ("entities", "relations", "facts")
SCENE_SOURCES = ("photos", "questions", *SCENE_TABLES)


def _link(build: Build, tables: Knowledge) -> Output:
    questions, parts = tables["questions"], []
    for wording, column in WORDINGS.items():
        worded = questions.with_columns(text=pl.col(column)).drop_nulls("text")
        links = link_questions(tables, worded, tables["places"], tables["scene_objects"])
        parts.append(links.with_columns(wording=pl.lit(wording)))
    linked = parts[0]["question"].n_unique() / len(questions) if len(questions) else None
    return build.written({"linked": linked}, links=pl.concat(parts))


def _seeds(build: Build, tables: Knowledge) -> pl.Series:
    if build.options.seeds == "all" or (tables["questions"].is_empty() and tables["places"].is_empty()):
        return tables["entities"]["code"]
    return pl.concat([tables["links"]["entity"], tables["places"]["entity"]]).unique()


def _list_shard(store: Warehouse, graph: Graph, shard: tuple[pl.DataFrame, pl.DataFrame]) -> tuple[str, pl.DataFrame]:
    """Write some routes' walks, and find the depths at which they reach the wanted (question, seed, tail) rows."""
    routes, wanted = shard
    walks = list_walks(graph, routes)
    return store.write("walks", walks), walks["seed", "tail", "hops"].join(wanted, on=["seed", "tail"])[
        "question", "hops"
    ].unique()


def _default_budget(routes: pl.DataFrame) -> int:
    """Walks per seed: fewer where so many seeds lie near hubs that their list would fill a disk."""
    totals, budget = routes.group_by("seed").agg(pl.col("walk_count").sum())["walk_count"], DEFAULT_MAX_WALKS
    while budget > 1 and totals.clip(upper_bound=budget).sum() > MAX_LISTED_BY_DEFAULT:
        budget //= 2
    return budget


def _walk(build: Build, tables: Knowledge) -> Output:
    graph, store, questions = tables.graph, build.store, tables["questions"]
    links = tables["links"].filter(wording="original")
    direction = build.options.direction
    inverse = direction == "both" or (direction == "auto" and needs_inverse(tables, questions, links, build.hops))
    seeds = _seeds(build, tables).to_numpy()
    routes = count_routes(graph, seeds, build.hops, inverse=inverse)
    budget = build.options.max_walks or _default_budget(routes)
    routes = within_budget(graph, routes, budget)

    wanted = links.select("question", seed="entity").join(
        tables.gold(questions).select("question", tail="entity"), on="question"
    )
    cut = shards(routes.filter(pl.col("listed") > 0), "seed", "listed", WALKS_PER_FILE)
    parts = [(shard, wanted.join(shard, on="seed", how="semi")) for shard in cut]
    listed = list(build.map(partial(_list_shard, store, graph), parts))
    files, depths = (
        [file for file, _ in listed],
        [pl.DataFrame(schema={"question": pl.Int32, "hops": pl.Int32}), *(found for _, found in listed)],
    )
    nearest = pl.concat(depths).group_by("question").agg(pl.col("hops").min())["hops"]
    labelled = int((questions["answers"].list.len() > 0).sum())

    paths = routes.select("path", "inverse").unique().sort("path")
    paths = paths.with_columns(
        steps=pl.Series([graph.steps_of(path) for path in paths["path"]], dtype=pl.List(pl.Int32)),
        relations=pl.Series([graph.labels(path) for path in paths["path"]], dtype=pl.List(pl.String)),
    )
    figures = {
        "inverse": inverse,
        "seeds": len(seeds),
        "routes": len(routes),
        "walks": int(routes["walk_count"].sum()),
        "listed_walks": int(routes["listed"].sum()),
        "max_walks": budget,
        "cut_seeds": routes.filter(pl.col("listed") < pl.col("walk_count"))["seed"].n_unique(),
        "reachable": {str(hops): (nearest <= hops).sum() / labelled for hops in range(1, build.hops + 1) if labelled},
    }
    output = build.written(figures, routes=routes, relation_paths=paths)
    output.tables["walks"] = files
    return output


def _walk_settings(build: Build, _: Knowledge) -> object:
    return [build.hops, build.options.seeds, build.options.direction, build.options.max_walks]


STAGES = (
    Stage("read", (), (), reading.source_content, reading.read, 2),
    Stage("faces", ("read",), ("photos",), faces.detection_settings, faces.detect),
    Stage(
        "people",
        ("read", "faces"),
        (*GRAPH, "photos", "questions", "gallery", "face_embeddings"),
        faces.matching_settings,
        faces.place_people,
    ),
    Stage("pixels", ("read",), SCENE_SOURCES, scenes.pixel_settings, scenes.read_pixels),
    Stage(
        "scenes",
        ("read", "people", "pixels"),
        (*SCENE_SOURCES, "faces", "detections", "image_features"),
        scenes.graph_settings,
        scenes.make_graphs,
    ),
    Stage(
        "link", ("read", "people", "scenes"), (*GRAPH, "questions", "places", "scene_objects"), lambda *_: None, _link
    ),
    Stage("walk", ("read", "people", "link"), (*GRAPH, "questions", "places", "links"), _walk_settings, _walk, 2),
)
