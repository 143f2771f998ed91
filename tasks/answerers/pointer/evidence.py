"""The chains of facts behind a candidate, and a last line that says what an operator made of them."""

from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperqa.tasks.answerers.family import attention_map
from hyperqa.tasks.answerers.pointer.offer import Chunk, Offer
from hyperqa.tasks.answerers.pointer.operators import NUMBERS, OPERATORS, SETS, SUBSETS, TRUTHS
from hyperqa.tasks.answerers.pointer.outputs import spell
from hyperqa.tasks.answerers.pointer.reach import MEASURES
from hyperqa.tasks.graph.arrays import Columns, Ints, RowNumbers, take

MAX_CHAINS_PER_ROUTE = 20
Row = dict[str, Any]
Chain = list[str]


def _span(ordered: Ints, key: int) -> range:
    wanted = ordered.dtype.type(key)  # a plain int would have the whole array converted
    return range(ordered.searchsorted(wanted), ordered.searchsorted(wanted, "right"))


def _operator_name(row: Row) -> str:
    operator = OPERATORS[row["operator"]]
    measure = MEASURES[row["measure"]]
    return measure if operator == "measure" else f"{operator} {measure}".strip()


class Evidence:
    def __init__(self, offer: Offer, chunk: Chunk) -> None:
        self._offer = offer
        self._chunk = chunk
        self._graph = offer.knowledge.graph
        self._routes = offer.reach.routes
        self._chains: dict[int, Chain] = {}

    def _name(self, link: int) -> str:
        return self._offer.knowledge.name_of([int(self._offer.links["seed"][link])]).item()

    def _members(self, group: int) -> list[tuple[int, int]]:
        """(bit, link), from left to right."""
        roster = self._offer.roster
        return sorted((roster["bit"][row], roster["link"][row]) for row in _span(roster["group"], group))

    def _chain(self, ends: Columns, row: int) -> Chain:
        """Seed, relation, entity and so on."""
        route = ends["route"][row]
        labels = self._graph.labels(int(self._routes["path"][route]))
        nodes = [*ends["inner"][row, : max(len(labels) - 1, 0)].tolist(), int(ends["tail"][row])]
        seed, *names = self._offer.knowledge.name_of([int(self._routes["seed"][route]), *nodes])
        return [seed, *(part for step in zip(labels, names, strict=False) for part in step)]

    def _facts(self, row: Row, link: int, only: int | None = None) -> list[Chain]:
        """The chains along a candidate's paths: the one to `only` where there is one, else the first few."""
        reach = self._offer.reach
        paths = np.array([path for path in (row["path"], row["path2"]) if path], np.int64)
        found: list[int] = []
        for route in reach.route_of(self._offer.links["seed"][[link]], paths).tolist():
            ends = _span(reach.ends["route"], route)
            wanted = range(0) if only is None else _span(reach.ends["tail"][ends.start : ends.stop], only)
            found += (ends[wanted.start : wanted.stop] or ends)[:MAX_CHAINS_PER_ROUTE]
        return [self._reached(end) for end in found[:MAX_CHAINS_PER_ROUTE]]

    def _reached(self, end: int) -> Chain:
        if end not in self._chains:
            self._chains[end] = self._chain(self._offer.reach.ends, end)
        return self._chains[end]

    def _place(self, link: int) -> list[Chain]:
        links = self._offer.links
        place = f"{links['position'][link]} of {links['out_of'][link]}"
        if not (links["pictured"][link] and links["position"][link]):
            return []
        return [[self._name(link), "place from left", place]]

    def _of_entities(self, row: Row) -> list[Chain]:
        operator = OPERATORS[row["operator"]]
        tails = self._chunk.tails
        if operator == "shared":
            shared = tails["tail"][row["tail"]]
            return [fact for _, link in self._members(row["group"]) for fact in self._facts(row, link, shared)]
        chain = self._chain(tails, row["tail"])
        if operator == "constrained":
            return [chain, [chain[-1], *self._graph.labels(row["path2"]), self._name(row["other"])]]
        if operator != "walk":
            return [chain, [operator, "is", chain[-1]]]
        return [chain] if row["path"] else self._place(row["link"]) or [chain]

    def _of_result(self, row: Row) -> list[Chain]:
        operator = OPERATORS[row["operator"]]
        members = self._members(row["group"])
        if operator == "prior":
            return []
        involved = [row["link"], row["other"]] if operator == "gap" else [link for _, link in members]
        label = _operator_name(row)
        only = None
        if operator == "member":
            label = f"reaches {self._name(row['other'])}"
            only = self._offer.links["seed"][row["other"]]
        elif operator.endswith("threshold"):
            sides = (("from", row["low"]), ("to", row["high"]))
            label += "".join(f" {side} {spell(value)}" for side, value in sides if not isnan(value))
        elif operator in SUBSETS and not isnan(row["number"]):
            label += f" {spell(row['number'])}"
        facts = [fact for link in involved for fact in self._facts(row, link, only)]
        if operator in NUMBERS:
            return [*facts, [label, "is", spell(row["number"])]]
        if operator in TRUTHS:
            return [*facts, [label, "is", "true" if row["mask"] else "false"]]
        holders = [link for bit, link in members if bit & row["mask"]]
        places = [place for link in holders if len(members) > 1 for place in self._place(link)]
        return [*facts, [label, "holds for", ", ".join(map(self._name, holders)) or "nobody"], *places]

    def explain(self, candidates: RowNumbers, tails: RowNumbers) -> tuple[list[str], list[list[Chain]]]:
        """The operator and evidence of some candidates, each with one of its tails where it is a set of entities."""
        columns = take(self._chunk.candidates, candidates) | {"tail": tails}
        values = zip(*(column.tolist() for column in columns.values()), strict=True)
        rows = [dict(zip(columns, row, strict=True)) for row in values]
        evidence = [
            self._of_entities(row) if OPERATORS[row["operator"]] in SETS else self._of_result(row) for row in rows
        ]
        return [_operator_name(row) for row in rows], evidence

    def attention_maps(self, attention: dict[int, NDArray]) -> dict[int, str]:
        """By question: the words that each hop of a candidate's path attended to."""
        candidates = self._chunk.candidates
        phrasings = self._offer.phrasings
        maps = {}
        for row, weights in attention.items():
            if hops := self._graph.labels(int(candidates["path"][row])):
                phrasing = phrasings.of_view[self._offer.view_of_group[candidates["group"][row]]]
                start = phrasings.rows.starts[phrasing]
                count = phrasings.rows.counts[phrasing]
                words = [phrasings.words[word] or "(topic)" for word in phrasings.rows.columns["word"][start:][:count]]
                first = len(hops) * (len(hops) - 1) // 2
                maps[int(candidates["question"][row])] = attention_map(
                    hops, words, weights[first : first + len(hops), :count]
                )
        return maps
