"""The stage that counts each seed's routes and lists its walks, as far as a budget allows."""

from functools import partial

import numpy as np
import polars as pl

from hyperqa.tasks.building.stage import Build, Output
from hyperqa.tasks.graph.arrays import EntityCodes
from hyperqa.tasks.graph.direction import needs_inverse
from hyperqa.tasks.graph.edges import Graph
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.walks import BUILD_ROWS, TooManyRoutes, count_routes, list_walks, shards, within_budget
from hyperqa.tasks.options import DEFAULT_MAX_WALKS
from hyperqa.warehouse import Warehouse

WALKS_PER_FILE = 4_000_000
MAX_LISTED_BY_DEFAULT = 100_000_000
# Where not all seeds fit, a few are still stored, the linked ones first, to show how many answers are in reach.
_SHARE_OF_BUDGET_FOR_FEW = 0.1
_FEWER = 4
col = pl.col


def _seeds(build: Build, tables: Knowledge) -> EntityCodes:
    """The linked ones come first."""
    linked = pl.concat([tables["links"]["entity"], tables["places"]["entity"]]).unique(maintain_order=True).to_numpy()
    if build.options.seeds == "all" or (tables["questions"].is_empty() and tables["places"].is_empty()):
        others = np.delete(np.arange(len(tables.graph.degree), dtype=np.int32), linked)
        return np.concatenate([linked, others])
    return linked


def _affordable_routes(graph: Graph, seeds: EntityCodes, hops: int, *, inverse: bool) -> tuple[pl.DataFrame, int]:
    """The routes of the first seeds, and how many seeds those are."""
    count = len(seeds)
    limit = BUILD_ROWS
    while True:
        try:
            return count_routes(graph, seeds[:count], hops, inverse=inverse, limit=limit), count
        except TooManyRoutes:
            count //= _FEWER
            limit = int(_SHARE_OF_BUDGET_FOR_FEW * BUILD_ROWS)


def _default_budget(routes: pl.DataFrame) -> int:
    """Walks per seed: fewer where so many seeds lie near hubs that their list would fill a disk."""
    totals = routes.group_by("seed").agg(col("walk_count").sum())["walk_count"]
    budget = DEFAULT_MAX_WALKS
    while budget > 1 and totals.clip(upper_bound=budget).sum() > MAX_LISTED_BY_DEFAULT:
        budget //= 2
    return budget


def _list_shard(store: Warehouse, graph: Graph, shard: tuple[pl.DataFrame, pl.DataFrame]) -> tuple[str, pl.DataFrame]:
    """Write some routes' walks, and find the depths at which they reach the wanted (question, seed, tail) rows."""
    routes, wanted = shard
    walks = list_walks(graph, routes)
    reached = walks["seed", "tail", "hops"].join(wanted, on=["seed", "tail"])
    return store.write("walks", walks), reached["question", "hops"].unique()


def _relation_paths(graph: Graph, routes: pl.DataFrame, hops: int) -> pl.DataFrame:
    paths = routes.select("path", "inverse").unique().sort("path")
    labels = pl.Series([None, *map(graph.label, range(1, graph.base))], dtype=pl.String)
    steps = [col("path") // graph.base**hop % graph.base for hop in range(hops)]
    return paths.with_columns(
        steps=pl.concat_list(pl.when(step > 0).then(step) for step in steps).list.drop_nulls(),
        relations=pl.concat_list(pl.lit(labels).gather(step) for step in steps).list.drop_nulls(),
    )


def _reachable(depths: list[pl.DataFrame], questions: pl.DataFrame, hops: int) -> dict[str, float]:
    """The share of the labelled questions with an answer at the end of a listed walk, within each depth."""
    labelled = questions.filter(col("answers").list.len() > 0)
    if labelled.is_empty():
        return {}
    none = pl.DataFrame(schema={"question": pl.Int32, "hops": pl.Int32})
    found = pl.concat([none, *depths]).join(labelled, on="question", how="semi")
    nearest = found.group_by("question").agg(col("hops").min())["hops"]
    return {str(depth): int((nearest <= depth).sum()) / len(labelled) for depth in range(1, hops + 1)}


def walk(build: Build, tables: Knowledge) -> Output:
    graph = tables.graph
    questions = tables["questions"]
    links = tables["links"].filter(wording="original").select("question", "entity")
    direction = build.options.direction
    inverse = direction == "both" or (direction == "auto" and needs_inverse(tables, questions, links, build.hops))
    seeds = _seeds(build, tables)
    routes, stored = _affordable_routes(graph, seeds, build.hops, inverse=inverse)
    deferred = pl.DataFrame({"seed": np.sort(seeds[stored:])})
    budget = build.options.max_walks or _default_budget(routes)
    routes = within_budget(graph, routes, budget)

    links = links.rename({"entity": "seed"})
    wanted = links.join(tables.gold(questions).select("question", tail="entity"), on="question")
    cut = shards(routes.filter(col("listed") > 0), "seed", "listed", WALKS_PER_FILE)
    parts = [(shard, wanted.join(shard, on="seed", how="semi")) for shard in cut]
    listed = list(build.map(partial(_list_shard, build.store, graph), parts))
    walked = questions.join(links.join(deferred, on="seed", how="semi"), on="question", how="anti")

    figures = {
        "inverse": inverse,
        "seeds": len(seeds),
        "deferred_seeds": len(deferred),
        "routes": len(routes),
        "walks": int(routes["walk_count"].sum()),
        "listed_walks": int(routes["listed"].sum()),
        "max_walks": budget,
        "cut_seeds": routes.filter(col("listed") < col("walk_count"))["seed"].n_unique(),
        "reachable": _reachable([depths for _, depths in listed], walked, build.hops),
    }
    paths = _relation_paths(graph, routes, build.hops)
    output = build.written(figures, routes=routes, relation_paths=paths, deferred_seeds=deferred)
    output.tables["walks"] = [file for file, _ in listed]
    return output


def walk_settings(build: Build, _: Knowledge) -> object:
    return [build.hops, build.options.seeds, build.options.direction, build.options.max_walks]
