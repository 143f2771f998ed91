"""Walks over the knowledge base, for builds, training and `ask` alike.

A *route* is a seed with a path. Routes are counted without being walked, so there are few of them even around a hub,
and any one of them can be opened later.
"""

import numpy as np
import polars as pl

from hyperqa.tasks.graph.arrays import (
    Columns,
    Groups,
    Ints,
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

_ROUTE = {"seed": np.int32(), "path": np.int64(), "hops": np.int32(1), "inverse": np.False_, "walk_count": np.int64()}


def check_hops(graph: Graph, hops: int) -> None:
    most = max(depth for depth in range(1, MAX_HOPS + 1) if graph.base**depth < 2**63)
    if not 1 <= hops <= most:
        raise UserError(
            f"--hops must be between 1 and {most} for a knowledge base of {len(graph.relations)} relations."
        )


def count_routes(graph: Graph, seeds: Ints, hops: int, *, inverse: bool) -> pl.DataFrame:
    """Every route of 1 to `hops` steps, with its number of walks. Revisits are allowed."""
    check_hops(graph, hops)
    levels = [graph.edges_from(np.unique(seeds), inverse=inverse)]
    for _ in range(hops - 1):
        levels.append(graph.edges_from(np.unique(levels[-1]["next"]), inverse=inverse))
    # Counting from the far end lets all the walks through one hub share its totals.
    onward = stacked([], _ROUTE)
    for edges in reversed(levels):
        first = Groups(paired(edges["node"], edges["step"]))
        single = {"seed": edges["node"][first.first], "path": edges["step"][first.first], "walk_count": first.sizes}
        single["inverse"] = single["path"] % 2 == 0
        edge, row = matches(edges["next"], onward["seed"])
        each = Groups(paired(first.of_row[edge], Groups(onward["path"]).of_row[row]))
        start, rest = take(single, first.of_row[edge[each.first]]), take(onward, row[each.first])
        longer = {
            "seed": start["seed"],
            "path": start["path"] + graph.base * rest["path"],
            "hops": rest["hops"] + 1,
            "inverse": start["inverse"] | rest["inverse"],
            "walk_count": each.reduce(np.add, onward["walk_count"][row]),
        }
        onward = stacked([single, longer], _ROUTE)
    return pl.DataFrame(onward)


def within_budget(graph: Graph, routes: pl.DataFrame, budget: int) -> pl.DataFrame:
    """Add `listed`: how many of each route's walks fit its seed's budget. Forward routes go first, then small ones."""
    rows = columns_of(routes)
    paths, path = np.unique(rows["path"], return_inverse=True)
    keys = paired(rows["seed"], path)
    order = keys.argsort(kind="stable")
    rows, keys, path = take(rows, order), keys[order], path[order]
    # A route costs as much as its largest prefix, so that nothing is listed behind a hub that was cut.
    cost = rows["walk_count"]
    for length in range(1, rows["hops"].max(initial=0)):
        prefix = paired(rows["seed"], paths.searchsorted(paths % graph.base**length)[path])
        cost = np.maximum(cost, rows["walk_count"][keys.searchsorted(prefix)])
    rows = take(rows, np.lexsort((cost, paired(rows["seed"], rows["inverse"]))))
    before = rows["walk_count"].cumsum() - rows["walk_count"]
    spent = before - before[rows["seed"].searchsorted(rows["seed"])]
    return pl.DataFrame(rows | {"listed": (budget - spent).clip(0, rows["walk_count"])})


def _walk(graph: Graph, routes: Columns, length: int, *, merge: bool) -> tuple[Ints, list[Ints], Ints, Ints]:
    """Follow routes of one length: each walk's route, its nodes, how many walks it stands for, and if it revisits.

    With `merge`, walks that meet are carried on as one. Without, each route stops at its `listed` walks.
    """
    paths, nodes = routes["path"], [routes["seed"]]
    route: Ints = np.arange(len(paths))
    count, revisits = np.ones(len(paths), np.int64), np.zeros(len(paths), np.int8)
    for hop in range(length):
        start, size = graph.span(nodes[-1], (paths // graph.base**hop % graph.base)[route])
        if not merge and hop == length - 1:
            before = np.cumsum(size) - size
            before -= before[np.searchsorted(route, np.arange(len(paths)))[route]]
            size = np.clip(routes["listed"][route] - before, 0, size)
        owner, edge = spread(start, size)
        route, nodes = route[owner], [*(column[owner] for column in nodes), graph.tails[edge]]
        if merge:
            revisits = revisits[owner] | np.any([column == nodes[-1] for column in nodes[:-1]], axis=0)
            meeting = route * len(graph.degree) + nodes[-1]
            order = np.argsort(2 * meeting + revisits, kind="stable")  # a walk without a revisit is the better example
            first = np.flatnonzero(np.diff(meeting[order], prepend=-1))
            count, kept = np.add.reduceat(count[owner][order], first), order[first]
            route, nodes, revisits = route[kept], [column[kept] for column in nodes], revisits[kept]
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
