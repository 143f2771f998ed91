"""Derived hyperedges: a few general operators over what the routes reach.

Operators see integer codes only. Which operator, path and person a question means is for the model to learn.
A *group* is one linked entity, all the people in the photo, or all the names in the question. A result over a group
is a subset of its members, as a bit mask.
"""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from hyperqa.tasks.graph import Graph

# By the kind of result. A checkpoint depends on the order.
SETS = ("walk", "constrained", "shared", "pick least", "pick greatest")
NUMBERS = ("measure", "gap")
SUBSETS = (
    "member",
    "linked",
    "least",
    "greatest",
    "over threshold",
    "under threshold",
    "over",
    "under",
    "at least",
    "at most",
)
TRUTHS = ("intersection", "equality")
OPERATORS = (*SETS, *NUMBERS, *SUBSETS, *TRUTHS, "prior")
MEASURES = ("", "value", "count", "difference", "elapsed")
SCOPES = ("one", "photo", "names")
MAX_GROUP = 40

CANDIDATE = {
    "question": pl.Int32,
    "group": pl.Int16,
    "operator": pl.Int8,
    "measure": pl.Int8,
    "path": pl.Int64,
    "path2": pl.Int64,
    "link": pl.Int16,
    "other": pl.Int16,
    "mask": pl.Int64,
    "number": pl.Float64,  # the result, or the number in the question that values were compared with
    "low": pl.Float64,  # the neighbouring values that a threshold lies between
    "high": pl.Float64,
}
_DEFAULTS = {"measure": 0, "path": 0, "path2": 0, "link": -1, "other": -1, "mask": 0}
_COLUMNS = {
    name: (pl.col(name).cast(kind), pl.lit(_DEFAULTS.get(name), kind).alias(name)) for name, kind in CANDIDATE.items()
}
_OPERAND = ("question", "group", "link", "measure", "path", "path2")
col = pl.col


def operator_in(names: tuple[str, ...]) -> pl.Expr:
    return col("operator").is_in([OPERATORS.index(name) for name in names])


def _candidates(frame: pl.LazyFrame, operator: str, *extra: str) -> pl.LazyFrame:
    present = frame.collect_schema().names()
    columns = (given if name in present else default for name, (given, default) in _COLUMNS.items())
    return frame.select(*columns, *extra).with_columns(operator=pl.lit(OPERATORS.index(operator), pl.Int8))


def _last_place(graph: Graph) -> pl.Expr:
    """The place value of a path's last step."""
    return graph.base ** (col("hops").cast(pl.Int64) - 1).clip(0)


def measure_routes(graph: Graph, reach: pl.DataFrame, values: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The typed tails of each route, and the numbers that describe a seed: (seed, measure, path, path2, exact,
    shown).
    """
    last = _last_place(graph)
    typed = reach.with_columns(step=col("path") // last, parent=col("path") % last).join(values, on=["step", "tail"])
    single = (
        typed.lazy()
        .sort("exact")
        .unique(["seed", "path"], keep="first")
        .select("seed", "path", "parent", "exact", "shown", "dated")
    )
    pairs = single.join(single, on=["seed", "parent"], suffix="2").filter(col("path") < col("path2"))
    apart = (col("shown") - col("shown2")).abs()
    # Whole years gone by, as an age is counted. There was no year 0.
    elapsed = ((col("exact") - col("exact2")).abs() + 1e-9).floor() - (col("shown") * col("shown2") < 0)
    precise = bool(((values["exact"] != values["shown"]) | (values["dated"] & (values["shown"] < 0))).any())
    counts = reach.lazy().filter(col("hops") > 0).group_by("seed", "path").agg(shown=pl.len().cast(pl.Float64))
    parts = {
        "value": single,
        "count": counts.with_columns(exact="shown"),
        "difference": pairs.with_columns(exact=(col("exact") - col("exact2")).abs(), shown=apart),
        "elapsed": pairs.filter(col("dated") & col("dated2") & precise).with_columns(exact=elapsed, shown=elapsed),
    }
    measures = [
        part.select(
            "seed",
            "path",
            "exact",
            "shown",
            path2=col("path2") if name in ("difference", "elapsed") else pl.lit(0, pl.Int64),
            dated=col("dated") & precise if name == "value" else pl.lit(False),
            measure=pl.lit(MEASURES.index(name), pl.Int8),
        )
        for name, part in parts.items()
    ]
    return typed, pl.concat(measures).collect()


@dataclass
class Operands:
    """Some questions' links and groups, and what their seeds reach."""

    graph: Graph
    links: pl.DataFrame  # question, link, seed, named, and `group`: the one that holds this link alone
    members: pl.DataFrame  # question, group, link (the group's own, or -1), size, member (a link), seed, bit
    numbers: pl.DataFrame  # question, number, dated
    routes: pl.DataFrame  # seed, path, hops, walk_count, listed
    reach: pl.DataFrame  # seed, path, hops, tail, ... of the listed routes
    typed: pl.DataFrame
    measures: pl.DataFrame

    @cached_property
    def names(self) -> pl.LazyFrame:
        return self.links.lazy().filter("named").select("question", other="link", named="seed")

    @cached_property
    def ties(self) -> pl.LazyFrame:
        """The facts that touch a named entity, as steps `path2` from `tail` to `named`."""
        edges = self.graph.edges_from(self.links.filter("named")["seed"].unique().to_numpy(), inverse=True)
        backwards = col("step") + 2 * (col("step") % 2) - 1
        return edges.lazy().select(named="node", tail="next", path2=backwards.cast(pl.Int64))

    @cached_property
    def has_groups(self) -> bool:
        return bool((self.members["size"] > 1).any())

    @cached_property
    def groups(self) -> pl.LazyFrame:
        """Groups of several members."""
        return self.members.lazy().filter(col("size") > 1)

    @cached_property
    def tails(self) -> pl.LazyFrame:
        return self.reach.lazy().filter(col("hops") > 0).select("seed", "path", "tail")

    @cached_property
    def compared(self) -> pl.LazyFrame:
        """Each member's values and differences, and its counts over one hop."""
        measures = self.measures.lazy().filter(
            (col("measure") != MEASURES.index("count")) | (col("path") < self.graph.base)
        )
        return self.members.lazy().join(measures, on="seed").cache()


def _walks(of: Operands) -> pl.LazyFrame:
    routes = of.links.lazy().select("question", "group", "link", "seed", "named").join(of.routes.lazy(), on="seed")
    return _candidates(routes, "walk", "seed", "named", "walk_count", "listed")


def _constrained(of: Operands) -> pl.LazyFrame:
    """A route's entities that one fact also ties to another name in the question."""
    pairs = (
        of.links.lazy()
        .select("question", "group", "link", "seed", "exact")
        .filter("exact")
        .join(of.names, on="question")
    )
    rows = pairs.filter(col("seed") != col("named")).join(of.tails, on="seed").join(of.ties, on=["named", "tail"])
    return _candidates(rows, "constrained", "seed", "tail")


def _overlaps(of: Operands) -> pl.LazyFrame:
    rows = of.groups.join(of.tails, on="seed").group_by("question", "group", "path", "tail")
    return rows.agg(everyone=pl.len() == col("size").first(), seed=col("seed").min(), size=col("size").first())


def _picks(of: Operands) -> list[pl.LazyFrame]:
    """Among a route's values, the least and the greatest: the entity that has it or, at one hop, the value itself."""
    route = ("seed", "path")
    several = of.typed.lazy().filter(pl.len().over(route) > 1)
    links = of.links.lazy().select("question", "group", "link", "seed")
    ends = {"pick least": col("exact").min(), "pick greatest": col("exact").max()}
    return [
        _candidates(links.join(several.filter(col("exact") == end.over(route)), on="seed"), name, "seed", "tail")
        for name, end in ends.items()
    ]


def entity_sets(of: Operands) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """Candidates that are routes, and one row per entity of those that are parts of routes."""
    parts = _picks(of)
    if of.links["named"].any():
        parts.append(_constrained(of))
    if of.has_groups:
        parts.append(_candidates(_overlaps(of).filter("everyone"), "shared", "seed", "tail"))
    return _walks(of), pl.concat(parts)


def numbers(of: Operands) -> list[pl.LazyFrame]:
    alone = of.members.lazy().filter(col("link") >= 0).select("question", "group", "link", "seed")
    own = [
        _candidates(alone.join(of.measures.lazy(), on="seed").with_columns(number="shown"), "measure"),
        # A relation that the entity lacks has no route, so one candidate stands for them all.
        _candidates(alone.with_columns(measure=MEASURES.index("count"), number=0), "measure"),
    ]
    return own + _gaps(of) if of.has_groups else own


def _gaps(of: Operands) -> list[pl.LazyFrame]:
    several = of.compared.filter(col("link") < 0).select(*_OPERAND, "member", "bit", "exact", "shown", "dated")
    pairs = several.join(several, on=_OPERAND, suffix="2").filter(col("bit") < col("bit2"))
    pairs = pairs.with_columns(link="member", other="member2", number=(col("shown") - col("shown2")).abs())
    elapsed = pairs.filter("dated").with_columns(
        measure=MEASURES.index("elapsed"), number=((col("exact") - col("exact2")).abs() + 1e-9).floor()
    )
    return [_candidates(pairs, "gap"), _candidates(elapsed, "gap")]


def _subset(rows: pl.LazyFrame, holds: pl.Expr, operator: str, *keys: str) -> pl.LazyFrame:
    return _candidates(rows.group_by(*keys).agg(mask=(col("bit") * holds).sum()), operator)


def extremes(of: Operands) -> list[pl.LazyFrame]:
    several = of.compared.filter(col("size") > 1).filter(pl.len().over(_OPERAND) > 1)  # one value is no comparison
    ends = {"least": col("exact").min(), "greatest": col("exact").max()}
    return [_subset(several, col("exact") == end, name, *_OPERAND) for name, end in ends.items()]


def memberships(of: Operands) -> list[pl.LazyFrame]:
    """Whose route reaches a name in the question, and who has the route at all."""
    routes = of.members.lazy().join(of.routes.lazy().select("seed", "path", "hops"), on="seed")
    linked = _subset(routes.filter(col("hops") == 1), pl.lit(True), "linked", "question", "group", "link", "path")
    if not of.links["named"].any():
        return [linked]
    asked = routes.join(of.names, on="question").filter(col("member") != col("other"))
    # Only a path that could end at the name is asked about it.
    arrivals = pl.concat([of.ties.select("named", last="path2"), of.names.select("named", last=pl.lit(0, pl.Int64))])
    asked = asked.with_columns(last=col("path") // _last_place(of.graph)).join(
        arrivals, on=["named", "last"], how="semi"
    )
    reached = of.reach.lazy().select("seed", "path", named="tail", reached=True)
    rows = asked.join(reached, on=["seed", "path", "named"], how="left")
    return [
        _subset(rows, col("reached").fill_null(False), "member", "question", "group", "link", "other", "path"),
        linked,
    ]


def comparisons(of: Operands) -> list[pl.LazyFrame]:
    """Whose value passes a number in the question."""
    rows = of.compared.join(of.numbers.lazy().rename({"dated": "to_the_day"}), on="question")
    value, number = pl.when("to_the_day").then("exact").otherwise("shown"), col("number")
    tests = {"over": value > number, "under": value < number, "at least": value >= number, "at most": value <= number}
    return [_subset(rows, test, name, *_OPERAND, "number") for name, test in tests.items()]


def thresholds(of: Operands) -> list[pl.LazyFrame]:
    """Whose value passes a number that the question only implies: one candidate per cut through the sorted values."""
    rows = (
        of.compared.filter(col("measure") != MEASURES.index("count"))
        .group_by(*_OPERAND, low="shown")
        .agg(col("bit").sum())
    )
    rows = rows.sort("low").with_columns(
        under=col("bit").cum_sum().over(_OPERAND),
        every=col("bit").sum().over(_OPERAND),
        high=col("low").shift(-1).over(_OPERAND),
    )
    lowest = rows.filter(col("under") == col("bit")).with_columns(
        high="low", low=pl.lit(None, pl.Float64), under=pl.lit(0, pl.Int64)
    )
    cuts = pl.concat([rows, lowest]).cache()
    return [
        _candidates(cuts.with_columns(mask=col("every") - col("under")), "over threshold"),
        _candidates(cuts.with_columns(mask="under"), "under threshold"),
    ]


def agreements(of: Operands) -> list[pl.LazyFrame]:
    """Whether the members' routes share an entity, and whether they reach just the same ones."""
    overlaps = _overlaps(of).group_by("question", "group", "path")
    tests = {"intersection": col("everyone").any(), "equality": col("everyone").all()}
    return [_candidates(overlaps.agg(mask=test), name) for name, test in tests.items()]


def priors(of: Operands) -> list[pl.LazyFrame]:
    """An answer from the closed vocabulary, with no fact behind it."""
    return [_candidates(of.links.lazy().group_by("question").agg(col("group").max()), "prior")]


def results(of: Operands, *, numbered: bool, worded: bool) -> pl.LazyFrame:
    """Candidates that are not entities. A result that no training answer could word is not worth offering."""
    wanted = {
        extremes: of.has_groups,
        comparisons: len(of.numbers) > 0,
        numbers: numbered,
        memberships: numbered or worded,
        thresholds: numbered or worded,
        agreements: worded and of.has_groups,
        priors: worded,
    }
    return pl.concat(
        [pl.LazyFrame(schema=CANDIDATE), *(part for operator, used in wanted.items() if used for part in operator(of))]
    )
