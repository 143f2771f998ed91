"""Walks over the knowledge base, for builds, training and `ask` alike.

A *route* is a seed with a path. Routes are counted without being walked, so there are few of them even around a hub,
and any one of them can be opened later.
"""

import numpy as np
import polars as pl

from hyperqa.tasks.graph.arrays import (
    Columns,
    EntityCodes,
    Groups,
    Ints,
    RowNumbers,
    columns_of,
    in_order,
    matches,
    paired,
    spread,
    stacked,
    take,
)
from hyperqa.tasks.graph.edges import Graph
from hyperqa.warehouse import UserError
from hyperqa.warehouse.columns import MAX_HOPS

# Counting holds about 100 bytes for each edge that it follows, and for each route that an edge leads on to.
BUILD_ROWS = 6_000_000
MOST_ROWS = 60_000_000

_ROUTE = {"seed": np.int32(), "path": np.int64(), "hops": np.int32(1), "inverse": np.False_, "walk_count": np.int64()}


class TooManyRoutes(UserError):
    def __init__(self, hops: int) -> None:
        super().__init__(
            f"This knowledge base has more routes of {hops} hops than fit in memory. Build with fewer --hops."
        )


def check_hops(graph: Graph, hops: int) -> None:
    most = max(depth for depth in range(1, MAX_HOPS + 1) if graph.base**depth <= np.iinfo(np.int64).max)
    if not 1 <= hops <= most:
        raise UserError(
            f"--hops must be between 1 and {most} for a knowledge base of {len(graph.relations)} relations."
        )


def _longer_routes(graph: Graph, edges: Columns, onward: Columns) -> Columns:
    """The routes that are one of these edges' steps, alone or followed by an onward route."""
    first = Groups(paired(edges["node"], edges["step"]))
    single = {"seed": edges["node"][first.first], "path": edges["step"][first.first], "walk_count": first.sizes}
    single["inverse"] = single["path"] % 2 == 0
    edge, row = matches(edges["next"], onward["seed"])
    each = Groups(paired(first.of_row[edge], Groups(onward["path"]).of_row[row]))
    start = take(single, first.of_row[edge[each.first]])
    rest = take(onward, row[each.first])
    longer = {
        "seed": start["seed"],
        "path": start["path"] + graph.base * rest["path"],
        "hops": rest["hops"] + 1,
        "inverse": start["inverse"] | rest["inverse"],
        "walk_count": each.reduce(np.add, onward["walk_count"][row]),
    }
    return stacked([single, longer], _ROUTE)


def count_routes(graph: Graph, seeds: EntityCodes, hops: int, *, inverse: bool, limit: int = MOST_ROWS) -> pl.DataFrame:
    """Every route of 1 to `hops` steps, with its number of walks. Revisits are allowed.

    Raises `TooManyRoutes` before any step that would hold more than `limit` rows.
    """
    check_hops(graph, hops)
    levels = []
    nodes = seeds
    for _ in range(hops):
        nodes = np.unique(nodes)
        if graph.degree[nodes].sum() > limit:
            raise TooManyRoutes(hops)
        levels.append(graph.edges_from(nodes, inverse=inverse))
        nodes = levels[-1]["next"]
    # Counting from the far end lets all the walks through one hub share its totals.
    onward = stacked([], _ROUTE)
    for edges in reversed(levels):
        if len(edges["next"]) * len(onward["seed"]) > limit:
            routes_from = np.bincount(onward["seed"], minlength=len(graph.degree))
            if routes_from[edges["next"]].sum() > limit:
                raise TooManyRoutes(hops)
        onward = _longer_routes(graph, edges, onward)
    return pl.DataFrame(onward)


def within_budget(graph: Graph, routes: pl.DataFrame, budget: int) -> pl.DataFrame:
    """Add `listed`: how many of each route's walks fit its seed's budget. Forward routes go first, then small ones."""
    rows = columns_of(routes)
    paths, path = np.unique(rows["path"], return_inverse=True)
    keys = paired(rows["seed"], path)
    order = keys.argsort(kind="stable")
    rows = take(rows, order)
    keys = keys[order]
    path = path[order]
    # A route costs as much as its largest prefix, so that nothing is listed behind a hub that was cut.
    cost = rows["walk_count"]
    for length in range(1, rows["hops"].max(initial=0)):
        prefix = paired(rows["seed"], paths.searchsorted(paths % graph.base**length)[path])
        cost = np.maximum(cost, rows["walk_count"][keys.searchsorted(prefix)])
    rows = take(rows, np.lexsort((cost, paired(rows["seed"], rows["inverse"]))))
    before = rows["walk_count"].cumsum() - rows["walk_count"]
    spent = before - before[rows["seed"].searchsorted(rows["seed"])]
    return pl.DataFrame(rows | {"listed": (budget - spent).clip(0, rows["walk_count"])})


def _walk(
    graph: Graph, routes: Columns, length: int, *, merge: bool
) -> tuple[RowNumbers, list[EntityCodes], Ints, Ints]:
    """Follow routes of one length: each walk's route, its nodes, how many walks it stands for, and if it revisits.

    With `merge`, walks that meet are carried on as one. Without, each route stops at its `listed` walks.
    """
    paths = routes["path"]
    nodes = [routes["seed"]]
    route: RowNumbers = np.arange(len(paths))
    count = np.ones(len(paths), np.int64)
    revisits = np.zeros(len(paths), np.int8)
    for hop in range(length):
        start, size = graph.span(nodes[-1], (paths // graph.base**hop % graph.base)[route])
        if not merge and hop == length - 1:
            before = np.cumsum(size) - size
            before -= before[np.searchsorted(route, np.arange(len(paths)))[route]]
            size = np.clip(routes["listed"][route] - before, 0, size)
        owner, edge = spread(start, size)
        route = route[owner]
        nodes = [*(column[owner] for column in nodes), graph.tails[edge]]
        if merge:
            revisits = revisits[owner] | np.any([column == nodes[-1] for column in nodes[:-1]], axis=0)
            meeting = route * len(graph.degree) + nodes[-1]
            order = np.argsort(2 * meeting + revisits, kind="stable")  # a walk without a revisit is the better example
            first = np.flatnonzero(np.diff(meeting[order], prepend=-1))
            count = np.add.reduceat(count[owner][order], first)
            kept = order[first]
            route = route[kept]
            nodes = [column[kept] for column in nodes]
            revisits = revisits[kept]
    return route, nodes, count, revisits


def list_walks(graph: Graph, routes: pl.DataFrame) -> pl.DataFrame:
    """The `listed` walks of each route, one row each, with their last node again as `tail`."""
    parts = [pl.DataFrame(schema={"seed": pl.Int32, "path": pl.Int64, "hops": pl.Int32, "tail": pl.Int32})]
    for (length,), group in sorted(routes.filter(pl.col("listed") > 0).partition_by("hops", as_dict=True).items()):
        route, nodes, _, _ = _walk(graph, columns_of(group), length, merge=False)
        columns = {"seed": nodes[0], "path": group["path"].to_numpy()[route], "tail": nodes[-1]}
        columns |= {f"node{hop}": nodes[hop] for hop in range(1, length + 1)}
        parts.append(pl.DataFrame(columns).with_columns(hops=pl.lit(length, pl.Int32)))
    return pl.concat(parts, how="diagonal")


def open_routes(graph: Graph, routes: Columns, hops: int) -> Columns:
    """Every `tail` that each `route` reaches, in their order, with the nodes between of one example walk in `inner`."""
    parts = []
    for length in range(hops + 1):
        (chosen,) = (routes["hops"] == length).nonzero()
        route, nodes, count, revisits = _walk(graph, take(routes, chosen), length, merge=True)
        nobody = np.full(len(route), -1, np.int32)
        parts.append(
            {
                "route": chosen[route],
                "tail": nodes[-1],
                "previous": nodes[-2] if length else nobody,
                "walks": count,
                "revisits": revisits.astype(bool),
                "inner": np.column_stack([*nodes[1:-1], *[nobody] * hops][: max(hops - 1, 1)]),
            }
        )
    return in_order(parts, "route")


def shards(frame: pl.DataFrame, key: str, weight: str, size: int) -> list[pl.DataFrame]:
    """Cut a frame between keys, into parts of about `size` in total weight."""
    totals = frame.group_by(key).agg(pl.col(weight).sum()).sort(key)
    parts = totals.select(key, shard=(pl.col(weight).cum_sum() - pl.col(weight)) // size)
    return frame.join(parts, on=key, maintain_order="left").partition_by("shard", include_key=False)
