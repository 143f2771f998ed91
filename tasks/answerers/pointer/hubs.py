"""Which of the routes that were too large to list a question turns out to be about."""

import numpy as np
from numpy.typing import NDArray

from hyperqa.tasks.answerers.pointer.offer import Chunk, Offer
from hyperqa.tasks.answerers.pointer.operators import operator_in
from hyperqa.tasks.graph.arrays import Groups, RowNumbers, matches, take

WORTH_OPENING = 0.05  # the chance from which a candidate counts as likely


def _under_likely_candidates(offer: Offer, chunk: Chunk, chance: NDArray) -> RowNumbers:
    """The routes that the likely results were worked out from."""
    likely = take(chunk.candidates, (chance > WORTH_OPENING) & ~operator_in(chunk.candidates, "walk"))
    candidate, member = matches(likely["group"], offer.roster["group"])
    seeds = offer.roster["seed"][member]
    return np.concatenate([offer.reach.route_of(seeds, likely[role][candidate]) for role in ("path", "path2")])


def _preferred_by_likely_links(offer: Offer, chunk: Chunk, chance: NDArray) -> RowNumbers:
    """A hub offers no pick or constraint until it is listed, so only its walk can show that its path is wanted."""
    groups = chunk.candidates["group"]
    of_group = np.bincount(groups, weights=chance)
    (walks,) = (operator_in(chunk.candidates, "walk") & (chunk.candidates["path"] > 0)).nonzero()
    each = Groups(groups[walks])
    among_walks = chance[walks] / each.reduce(np.add, chance[walks])[each.of_row]
    exact = offer.links["exact"][chunk.candidates["link"][walks]]
    wanted = exact & (of_group[groups[walks]] > WORTH_OPENING) & (among_walks > WORTH_OPENING)
    return chunk.candidates["route"][walks[wanted]]


def wanted_hubs(offer: Offer, chunk: Chunk, chance: NDArray) -> RowNumbers:
    """The routes that must be listed before a count, a pick or a "no" can be believed."""
    listed = offer.reach.routes["listed"]
    if listed.all():
        return np.empty(0, np.int64)
    routes = np.r_[_under_likely_candidates(offer, chunk, chance), _preferred_by_likely_links(offer, chunk, chance)]
    routes = np.unique(routes[routes >= 0])
    return routes[~listed[routes]]
