"""Everything that the default model may answer to some questions, as frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from hyperqa.tasks.family import Asked
from hyperqa.tasks.knowledge import Knowledge
from hyperqa.tasks.linking import NAMED, PICTURED
from hyperqa.tasks.pointing import operators
from hyperqa.tasks.pointing.operators import CANDIDATE, MAX_GROUP, SCOPES, Operands, measure_routes
from hyperqa.tasks.pointing.phrasing import Phrasings, phrase
from hyperqa.tasks.pointing.wording import Wording
from hyperqa.tasks.walks import open_routes, within_budget

# Routes within a seed's budget are listed for the model; the others are opened when they look right.
WALKS_PER_SEED, WALKS_PER_QUESTION = 500, 800
QUESTIONS_PER_CHUNK = 5000
KEY = [name for name in CANDIDATE if name != "high"]
col = pl.col


def opened(knowledge: Knowledge, routes: pl.DataFrame) -> pl.DataFrame:
    """The entities of (seed, path, hops) routes."""
    routes = routes.select("seed", "path", "hops").unique()
    return open_routes(knowledge.graph, routes).join(routes, on=["seed", "path"])


def walk_budget(knowledge: Knowledge, asked: Asked, hops: int, inverse: bool) -> int:
    """Walks per seed: fewer where questions have many links into a large knowledge base, so that training fits
    memory.
    """
    uses = asked.links.group_by(seed="entity").len()
    routes, budget = knowledge.routes(uses["seed"].to_numpy(), hops, inverse=inverse), WALKS_PER_SEED
    while budget > 20:
        listed = (
            within_budget(knowledge.graph, routes, budget)
            .filter(col("listed") == col("walk_count"))
            .join(uses, on="seed")
        )
        if (listed["listed"] * listed["len"]).sum() <= WALKS_PER_QUESTION * len(asked):
            break
        budget //= 2
    return budget


@dataclass
class Chunk:
    """A run of questions' candidates, numbered per question in `candidate`, and the entities inside them."""

    candidates: pl.DataFrame
    tails: pl.DataFrame  # question, candidate, seed, tail, and how the route reaches it

    def with_opened(self, knowledge: Knowledge, wanted: pl.DataFrame) -> "Chunk":
        """Add the entities of some unlisted candidates."""
        routes = wanted.select("question", "candidate", "seed", "path", "hops")
        tails = routes.drop("hops").join(opened(knowledge, routes), on=["seed", "path"])
        return Chunk(
            self.candidates, pl.concat([self.tails, tails], how="diagonal").sort("question", "candidate", "tail")
        )


class Offer:
    def __init__(self, knowledge: Knowledge, asked: Asked, hops: int, inverse: bool, budget: int) -> None:
        self.knowledge, self.asked = knowledge, asked
        self.links = (
            asked.links.rename({"entity": "seed"})
            .with_columns(
                link=pl.int_range(pl.len(), dtype=pl.Int16).over("question"),
                named=col("source").is_in(NAMED) & col("start").is_not_null(),
                pictured=col("source").is_in(PICTURED),
                exact=col("source").is_in(NAMED + PICTURED),
            )
            .with_columns(group="link")
        )
        graph, seeds = knowledge.graph, self.links["seed"].unique().to_numpy()
        routes = within_budget(graph, knowledge.routes(seeds, hops, inverse=inverse), budget)
        # The route of no steps ends at the seed itself.
        stay = pl.DataFrame({"seed": seeds}).with_columns(path=0, hops=0, inverse=False, walk_count=1, listed=1)
        self.routes = pl.concat([routes, stay], how="vertical_relaxed").with_columns(
            listed=col("listed") == col("walk_count")
        )
        self.reach = opened(knowledge, self.routes.filter("listed"))
        self.typed, self.measures = measure_routes(graph, self.reach, knowledge.values)

    @cached_property
    def members(self) -> pl.DataFrame:
        links = self.links.lazy().with_columns(member="link")
        names = links.filter("named").with_columns(
            position=col("start").rank("ordinal").over("question"), out_of=pl.len().over("question")
        )
        parts = {
            "one": links.filter("exact").with_columns(position=1, out_of=1),
            "photo": links.filter("pictured", col("out_of") > 1).with_columns(group=-1, link=-1),
            "names": names.filter(col("out_of") > 1).with_columns(group=-2, link=-1),
        }
        return pl.concat(
            part.filter(col("out_of") <= MAX_GROUP).select(
                "question",
                "seed",
                col("group", "link", "member").cast(pl.Int16),
                size=col("out_of").cast(pl.Int32),
                bit=pl.lit(2, pl.Int64) ** (col("position").cast(pl.Int64) - 1),
                scope=pl.lit(SCOPES.index(scope), pl.Int8),
            )
            for scope, part in parts.items()
        ).collect()

    @cached_property
    def _groups(self) -> pl.DataFrame:
        alone = self.links.select("question", "group", "start", size=pl.lit(1, pl.Int32), scope=pl.lit(0, pl.Int8))
        together = self.members.filter(col("link") < 0).select("question", "group", "size", "scope").unique()
        return pl.concat([alone, together], how="diagonal")

    @cached_property
    def phrasings(self) -> Phrasings:
        return phrase(self.asked.questions, self.links, self._groups.select("question", "start").unique())

    @cached_property
    def groups(self) -> pl.DataFrame:
        """(question, group, size, scope, view). A named entity alone is read as the topic."""
        views = self.phrasings.views.drop("phrasing")
        return self._groups.join(views, on=["question", "start"], nulls_equal=True).drop("start")

    def chunks(self, wording: Wording) -> Iterator[Chunk]:
        for first in range(0, len(self.asked), QUESTIONS_PER_CHUNK):
            yield self._chunk(col("question").is_between(first, first + QUESTIONS_PER_CHUNK, closed="left"), wording)

    def _chunk(self, chosen: pl.Expr, wording: Wording) -> Chunk:
        links = self.links.filter(chosen)
        seeded = col("seed").is_in(links["seed"].unique().implode())
        per_seed = (frame.filter(seeded) for frame in (self.routes, self.reach, self.typed, self.measures))
        of = Operands(
            self.knowledge.graph, links, self.members.filter(chosen), self.phrasings.numbers.filter(chosen), *per_seed
        )
        walks, parts = operators.entity_sets(of)
        derived = operators.results(of, numbered=bool(wording.formats), worded=bool(wording.words))
        routes, part_rows, results = pl.collect_all([walks, parts, derived])

        sets = part_rows.group_by(*CANDIDATE, "seed").agg(walk_count=pl.len().cast(pl.Int64), listed=True)
        candidates = (
            pl.concat([routes, sets, results], how="diagonal")
            .lazy()
            .join(self.groups.lazy().filter(chosen), on=["question", "group"])
            .sort(KEY)
            .with_columns(
                col("listed").fill_null(False), candidate=pl.int_range(pl.len(), dtype=pl.Int32).over("question")
            )
            .collect()
        )
        entities = candidates.lazy().filter("listed")
        whole = entities.filter(col("operator") == 0).select("question", "candidate", "seed", "path")
        partial = entities.join(part_rows.lazy(), on=[*KEY, "seed"], nulls_equal=True).select(
            "question", "candidate", "operator", "seed", "path", "tail"
        )
        reach = of.reach.lazy()
        # A pick answers with the entity that has the value. `end` keeps where its walk ended.
        picked = operators.operator_in(("pick least", "pick greatest")) & (col("hops") > 1)
        partial = partial.join(reach, on=["seed", "path", "tail"]).with_columns(
            end="tail", tail=pl.when(picked).then("previous").otherwise("tail")
        )
        tails = pl.concat([whole.join(reach, on=["seed", "path"]), partial.drop("operator")], how="diagonal")
        return Chunk(candidates, tails.sort("question", "candidate", "tail").collect())

    def unlisted(self, chunk: Chunk) -> pl.DataFrame:
        candidates = chunk.candidates.filter(col("operator") == 0, ~col("listed"))
        return candidates.join(self.routes.select("seed", "path", "hops"), on=["seed", "path"])

    def thresholds(self, most: int) -> tuple[list[float], list[int]]:
        """The values that a learned threshold can lie between, and how many of the seeds' values each stands for."""
        values = np.sort(self.measures.filter(col("measure") != operators.MEASURES.index("count"))["shown"].to_numpy())
        common, counts = np.unique(values, return_counts=True)
        if len(common) > most:
            # Frequent values, such as years, each keep a place; the rest are covered by quantiles.
            common = np.union1d(
                common[np.argsort(-counts, kind="stable")[: most // 2]], values[:: -(-2 * len(values) // most)]
            )
        return common.tolist(), np.diff(np.searchsorted(values, common), append=len(values)).tolist()
