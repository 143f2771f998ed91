"""A comparison that lacks a side has no answer."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.answerers.pointer.offer import Chunk, Offer
from hyperqa.tasks.answerers.pointer.operators import COMPARISONS, operator_in
from hyperqa.tasks.answerers.pointer.reach import COUNT
from hyperqa.tasks.answerers.pointer.subjects import SCOPES
from hyperqa.tasks.graph.arrays import Columns, EntityCodes, Groups, RowNumbers, matches, take

PROBABLY = 0.5


def _of_one_kind(offer: Offer, entity: int, others: EntityCodes) -> bool:
    """Whether an entity has a relation that one of the others has. A word that was linked by chance has none."""
    graph = offer.knowledge.graph
    own, theirs = (graph.edges_from(nodes, inverse=False)["step"] for nodes in (np.array([entity]), others))
    return bool(np.isin(own, theirs).any())


def _reason(offer: Offer, group: int, roster: Columns) -> str | None:
    links = take(offer.links, roster["link"])
    in_photo = SCOPES[offer.groups["scope"][group]] == "photo"
    side = links["position" if in_photo else "start"]  # namesakes are one side
    complete = roster["lacks"] == 0
    lacking = ~np.isin(side, side[complete])
    several_left = len(np.unique(side[complete])) > 1
    for seed, path in zip(links["seed"][lacking].tolist(), roster["lacks"][lacking].tolist(), strict=True):
        if in_photo or not several_left or _of_one_kind(offer, seed, links["seed"][complete]):
            name = offer.knowledge.name_of(pl.Series([seed])).item()
            relation = " > ".join(offer.knowledge.graph.labels(path))
            return f"The comparison lacks a side: the data gives no '{relation}' for {name}."
    if len(side) < offer.groups["size"][group]:
        return "The comparison lacks a side: someone in the photo is not known."
    return None


def _readings(chunk: Chunk, chance: NDArray, leaders: RowNumbers) -> RowNumbers:
    """Each question's leading candidate, or its likeliest one-sided one where it probably asks for one of those."""
    question = chunk.candidates["question"]
    (rows,) = chunk.candidates["one_sided"].nonzero()
    rows = rows[np.bincount(question[rows], weights=chance[rows])[question[rows]] > PROBABLY]
    rows = np.r_[rows[(-chance[rows]).argsort(kind="stable")], leaders]
    return rows[Groups(question[rows]).first]


def missing_sides(offer: Offer, chunk: Chunk, chance: NDArray, leaders: RowNumbers) -> dict[int, str]:
    """By question, why the comparison that it asks for cannot be made. A count of nothing is 0, and no missing side."""
    rows = take(chunk.candidates, _readings(chunk, chance, leaders))
    several = offer.groups["size"][rows["group"]] > 1
    rows = take(rows, operator_in(rows, *COMPARISONS) & several & (rows["measure"] != COUNT))
    row, member = matches(rows["group"], offer.roster["group"])
    roster = take(offer.roster, member)
    roster["lacks"] = np.zeros(len(member), np.int64)  # a path that gives the member nothing to compare
    for role in ("path2", "path"):
        paths = rows[role][row]
        routes = offer.reach.route_of(roster["seed"], paths)
        has = np.where(rows["measure"][row] > 0, np.isin(routes, offer.reach.typed["route"]), routes >= 0)
        roster["lacks"] = np.where((paths > 0) & ~has, paths, roster["lacks"])
    complete = np.bincount(row[roster["lacks"] == 0], minlength=len(rows["group"]))
    reasons = {
        int(rows["question"][number]): _reason(offer, rows["group"][number], take(roster, row == number))
        for number in (complete < offer.groups["size"][rows["group"]]).nonzero()[0]
    }
    return {question: reason for question, reason in reasons.items() if reason}
