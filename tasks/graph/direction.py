"""What a sample of questions and answers shows about how to walk their knowledge base."""

import numpy as np
import polars as pl

from hyperqa.tasks.graph.arrays import columns_of
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.walks import count_routes, open_routes, within_budget

SAMPLE = 600
_WALKS_PER_SEED = 2000
_MIN_SHARE = 0.01


def needs_inverse(knowledge: Knowledge, questions: pl.DataFrame, links: pl.DataFrame, hops: int) -> bool:
    """Whether enough answers are explained by a walk against the facts' direction and by none along it."""
    labelled = questions.filter(pl.col("answers").list.len() > 0)
    sample = labelled[np.random.default_rng(0).permutation(len(labelled))[:SAMPLE]]
    gold = knowledge.gold(sample).drop_nulls("entity").with_columns(wanted=pl.col("answer").n_unique().over("question"))
    seeds = links.join(gold, on="question", how="semi").select("question", seed="entity").unique()
    if seeds.is_empty():
        return False
    graph = knowledge.graph
    routes = within_budget(graph, count_routes(graph, seeds["seed"].to_numpy(), hops, inverse=True), _WALKS_PER_SEED)
    routes = routes.filter((pl.col("listed") == pl.col("walk_count")) | (pl.col("hops") == 1))
    ends = open_routes(graph, columns_of(routes), hops)
    reach = routes["seed", "path"][ends["route"]].with_columns(tail=ends["tail"])
    fit = (
        seeds.join(gold.rename({"entity": "tail"}), on="question")
        .join(reach, on=["seed", "tail"])
        .group_by("question", "seed", "path")
        .agg(recall=pl.col("answer").n_unique() / pl.col("wanted").first())
        .join(routes, on=["seed", "path"])
        .filter(pl.col("recall") > 0.5)
    )
    named = seeds.join(gold, left_on=["question", "seed"], right_on=["question", "entity"])
    only_inverse = fit.join(named, on="question", how="anti").group_by("question").agg(pl.col("inverse").all())
    return int(only_inverse["inverse"].sum()) >= _MIN_SHARE * len(sample)
