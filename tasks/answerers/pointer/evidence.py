"""The chains of facts behind a candidate, and a last line that says what an operator made of them."""

from math import isnan
from typing import Any

from numpy.typing import NDArray

from hyperqa.tasks.answerers.family import attention_map
from hyperqa.tasks.answerers.pointer.offer import Chunk, Offer
from hyperqa.tasks.answerers.pointer.operators import NUMBERS, OPERATORS, SETS, SUBSETS, TRUTHS
from hyperqa.tasks.answerers.pointer.reach import MEASURES
from hyperqa.tasks.answerers.pointer.wording import spell
from hyperqa.tasks.graph.arrays import Columns, Ints, take

MAX_CHAINS_PER_ROUTE = 20
Row = dict[str, Any]
Chain = list[str]


def _span(ordered: Ints, key: int) -> range:
    wanted = ordered.dtype.type(key)  # a plain int would have the whole array converted
    return range(ordered.searchsorted(wanted), ordered.searchsorted(wanted, "right"))


def _operator_name(row: Row) -> str:
    operator, measure = OPERATORS[row["operator"]], MEASURES[row["measure"]]
    return measure if operator == "measure" else f"{operator} {measure}".strip()


class Evidence:
    def __init__(self, offer: Offer, chunk: Chunk) -> None:
        self._offer, self._chunk, self._names = offer, chunk, offer.knowledge["entities"]["name"]
        self._graph, self._routes = offer.knowledge.graph, offer.reach.routes
        self._chains: dict[tuple[int, int], dict[int, Chain]] = {}

    def _name(self, link: int) -> str:
        return self._names.item(int(self._offer.links["seed"][link]))

    def _members(self, group: int) -> list[tuple[int, int]]:
        """(bit, link), from left to right."""
        members = self._offer.members
        return sorted((members["bit"][row], members["link"][row]) for row in _span(members["group"], group))

    def _chain(self, ends: Columns, row: int) -> Chain:
        """Seed, relation, entity and so on."""
        route = ends["route"][row]
        labels = self._graph.labels(int(self._routes["path"][route]))
        nodes = [*ends["inner"][row, : max(len(labels) - 1, 0)].tolist(), int(ends["tail"][row])]
        steps = zip(labels, map(self._names.item, nodes), strict=False)
        return [self._names.item(int(self._routes["seed"][route])), *(part for step in steps for part in step)]

    def _reached(self, seed: int, path: int) -> dict[int, Chain]:
        if (seed, path) not in self._chains:
            ends, own = self._offer.reach.ends, _span(self._routes["seed"], seed)
            routes = _span(self._routes["path"][own.start : own.stop], path)
            rows = (row for route in routes for row in _span(ends["route"], own.start + route))
            self._chains[seed, path] = {ends["tail"][row]: self._chain(ends, row) for row in rows}
        return self._chains[seed, path]

    def _facts(self, row: Row, link: int, only: int | None = None) -> list[Chain]:
        routes = [self._reached(self._offer.links["seed"][link], path) for path in (row["path"], row["path2"]) if path]
        found = [chain for route in routes for chain in ([route[only]] if only in route else route.values())]
        return found[:MAX_CHAINS_PER_ROUTE]

    def _place(self, link: int) -> list[Chain]:
        links = self._offer.links
        place = f"{links['position'][link]} of {links['out_of'][link]}"
        return (
            [[self._name(link), "place from left", place]]
            if links["pictured"][link] and links["position"][link]
            else []
        )

    def _of_entities(self, row: Row) -> list[Chain]:
        operator, tails = OPERATORS[row["operator"]], self._chunk.tails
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
        operator, members = OPERATORS[row["operator"]], self._members(row["group"])
        if operator == "prior":
            return []
        involved = [row["link"], row["other"]] if operator == "gap" else [link for _, link in members]
        label, only = _operator_name(row), None
        if operator == "member":
            label, only = f"reaches {self._name(row['other'])}", self._offer.links["seed"][row["other"]]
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

    def explain(self, candidates: Ints, tails: Ints) -> tuple[list[str], list[list[Chain]]]:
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
        candidates, phrasings, maps = self._chunk.candidates, self._offer.phrasings, {}
        for row, weights in attention.items():
            if hops := self._graph.labels(int(candidates["path"][row])):
                phrasing = phrasings.of_view[self._offer.view_of_group[candidates["group"][row]]]
                start, count = phrasings.rows.starts[phrasing], phrasings.rows.counts[phrasing]
                words = [phrasings.words[word] or "(topic)" for word in phrasings.rows.columns["word"][start:][:count]]
                first = len(hops) * (len(hops) - 1) // 2
                maps[int(candidates["question"][row])] = attention_map(
                    hops, words, weights[first : first + len(hops), :count]
                )
        return maps
