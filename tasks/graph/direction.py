"""What a sample of questions and answers shows about how to walk their knowledge base."""

from contextlib import suppress

import numpy as np
import polars as pl

from hyperqa.tasks.graph.arrays import columns_of
from hyperqa.tasks.graph.edges import Graph
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.walks import BUILD_ROWS, TooManyRoutes, count_routes, open_routes, within_budget

SAMPLE = 600
_WALKS_PER_SEED = 2000
_MIN_SHARE = 0.01
_MIN_RECALL = 0.5


def _affordable_routes(graph: Graph, seeds: pl.Series, hops: int) -> pl.DataFrame | None:
    """Routes both ways, as deep as fits in memory."""
    for depth in range(hops, 0, -1):
        with suppress(TooManyRoutes):
            return count_routes(graph, seeds.to_numpy(), depth, inverse=True, limit=BUILD_ROWS)
    return None


def needs_inverse(knowledge: Knowledge, questions: pl.DataFrame, links: pl.DataFrame, hops: int) -> bool:
    """Whether enough answers are explained by a walk against the facts' direction and by none along it."""
    labelled = questions.filter(pl.col("answers").list.len() > 0)
    sample = labelled[np.random.default_rng(0).permutation(len(labelled))[:SAMPLE]]
    gold = knowledge.gold(sample).drop_nulls("entity").with_columns(wanted=pl.col("answer").n_unique().over("question"))
    seeds = links.join(gold, on="question", how="semi").select("question", seed="entity").unique()
    graph = knowledge.graph
    if seeds.is_empty() or (routes := _affordable_routes(graph, seeds["seed"], hops)) is None:
        return False
    routes = within_budget(graph, routes, _WALKS_PER_SEED)
    routes = routes.filter((pl.col("listed") == pl.col("walk_count")) | (pl.col("hops") == 1))
    ends = open_routes(graph, columns_of(routes), hops)
    reach = routes["seed", "path"][ends["route"]].with_columns(tail=ends["tail"])
    fit = (
        seeds.join(gold.rename({"entity": "tail"}), on="question")
        .join(reach, on=["seed", "tail"])
        .group_by("question", "seed", "path")
        .agg(recall=pl.col("answer").n_unique() / pl.col("wanted").first())
        .join(routes, on=["seed", "path"])
        .filter(pl.col("recall") > _MIN_RECALL)
    )
    named = seeds.join(gold, left_on=["question", "seed"], right_on=["question", "entity"])
    only_inverse = fit.join(named, on="question", how="anti").group_by("question").agg(pl.col("inverse").all())
    return int(only_inverse["inverse"].sum()) >= _MIN_SHARE * len(sample)
