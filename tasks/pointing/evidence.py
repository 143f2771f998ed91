"""The chains of facts behind a candidate, and a last line that says what an operator made of them."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from hyperqa.tasks.family import attention_map
from hyperqa.tasks.knowledge import Knowledge
from hyperqa.tasks.pointing.offer import Offer
from hyperqa.tasks.pointing.operators import MEASURES, NUMBERS, OPERATORS, SETS, SUBSETS, TRUTHS, operator_in
from hyperqa.tasks.pointing.wording import spell

MAX_CHAINS_PER_ROUTE = 20
Row = dict[str, Any]
col = pl.col


def chains(knowledge: Knowledge, walks: pl.DataFrame) -> list[list[str]]:
    """Spell rows of (seed, path, node1, ..., tail) as seed, relation, entity and so on."""
    inner = sorted(name for name in walks.columns if name.startswith("node"))
    names = [knowledge.name_of(walks[name]).to_list() for name in ("seed", *inner, "tail")]
    labels = {path: knowledge.graph.labels(path) for path in walks["path"].unique()}
    spelt = []
    for path, seed, *nodes, tail in zip(walks["path"].to_list(), *names, strict=True):
        steps = zip(labels[path], [*nodes[: len(labels[path]) - 1], tail], strict=False)
        spelt.append([seed, *(part for step in steps for part in step)])
    return spelt


def operator_name(row: Row) -> str:
    operator, measure = OPERATORS[row["operator"]], MEASURES[row["measure"]]
    return measure if operator == "measure" else f"{operator} {measure}".strip()


class Evidence:
    """Explains the rows of `chosen`: candidates, joined to a tail where they are sets of entities."""

    def __init__(self, offer: Offer, chosen: pl.DataFrame) -> None:
        self._knowledge, self._chosen = offer.knowledge, chosen
        questions = col("question").is_in(chosen["question"].implode())
        links = offer.links.filter(questions)
        names = offer.knowledge.name_of(links["seed"]).to_list()
        self._links = {
            (row[0], row[1]): (row[2], name, *row[3:])
            for row, name in zip(
                links.select("question", "link", "seed", pl.when("pictured").then("position"), "out_of").iter_rows(),
                names,
                strict=True,
            )
        }
        derived = chosen.filter(col("operator") != 0).select("question", "group", "path", "path2")
        members = offer.members.join(derived, on=["question", "group"], how="semi").sort("bit")
        self._members: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for question, group, member, bit in members["question", "group", "member", "bit"].iter_rows():
            self._members[question, group].append((member, bit))
        routes = members.join(derived, on=["question", "group"]).unpivot(
            ["path", "path2"], index="seed", value_name="route"
        )
        reach = offer.reach.join(routes.select("seed", path="route"), on=["seed", "path"], how="semi").sort("tail")
        self._routes: dict[tuple[int, int], dict[int, list[str]]] = defaultdict(dict)
        for (seed, path, tail), chain in zip(
            reach["seed", "path", "tail"].iter_rows(), chains(offer.knowledge, reach), strict=True
        ):
            self._routes[seed, path][tail] = chain

    def _name(self, row: Row, link: int) -> str:
        return self._links[row["question"], link][1]

    def _facts(self, row: Row, link: int, only: int | None = None) -> list[list[str]]:
        seed = self._links[row["question"], link][0]
        routes = [self._routes[seed, path] for path in (row["path"], row["path2"]) if path]
        found = [chain for route in routes for chain in ([route[only]] if only in route else route.values())]
        return found[:MAX_CHAINS_PER_ROUTE]

    def _place(self, row: Row, link: int) -> list[list[str]]:
        _, name, position, out_of = self._links[row["question"], link]
        return [[name, "place from left", f"{position} of {out_of}"]] if position else []

    def _of_entities(self, row: Row, chain: list[str]) -> list[list[str]]:
        operator = OPERATORS[row["operator"]]
        if operator == "shared":
            return [
                fact
                for member, _ in self._members[row["question"], row["group"]]
                for fact in self._facts(row, member, row["tail"])
            ]
        if operator == "constrained":
            return [chain, [chain[-1], *self._knowledge.graph.labels(row["path2"]), self._name(row, row["other"])]]
        if operator != "walk":
            return [chain, [operator, "is", chain[-1]]]
        return [chain] if row["path"] else self._place(row, row["link"]) or [chain]

    def _of_result(self, row: Row) -> list[list[str]]:
        operator, members = OPERATORS[row["operator"]], self._members[row["question"], row["group"]]
        if operator == "prior":
            return []
        involved = [row["link"], row["other"]] if operator == "gap" else [member for member, _ in members]
        label, only = operator_name(row), None
        if operator == "member":
            only, name = self._links[row["question"], row["other"]][:2]
            label = f"reaches {name}"
        elif operator.endswith("threshold"):
            label += "".join(
                f" {side} {spell(row[end])}" for side, end in (("from", "low"), ("to", "high")) if row[end] is not None
            )
        elif operator in SUBSETS and row["number"] is not None:
            label += f" {spell(row['number'])}"
        facts = [fact for member in involved for fact in self._facts(row, member, only)]
        if operator in NUMBERS:
            return [*facts, [label, "is", spell(row["number"])]]
        if operator in TRUTHS:
            return [*facts, [label, "is", "true" if row["mask"] else "false"]]
        holders = [member for member, bit in members if bit & row["mask"]]
        places = [place for member in holders if len(members) > 1 for place in self._place(row, member)]
        return [
            *facts,
            [label, "holds for", ", ".join(self._name(row, member) for member in holders) or "nobody"],
            *places,
        ]

    def explain(self) -> tuple[list[str], list[list[list[str]]]]:
        """Each row's operator and evidence."""
        sets = self._chosen.filter(operator_in(SETS)).with_columns(tail=pl.coalesce("end", "tail"))
        walked = iter(chains(self._knowledge, sets))
        rows = self._chosen.to_dicts()
        evidence = [
            self._of_entities(row, next(walked)) if OPERATORS[row["operator"]] in SETS else self._of_result(row)
            for row in rows
        ]
        return [operator_name(row) for row in rows], evidence


def attention_maps(offer: Offer, candidates: pl.DataFrame, attention: list[np.ndarray]) -> dict[int, str]:
    """By question: the words that each hop of its best candidate's path attended to."""
    phrasings, maps = offer.phrasings, {}
    rows = candidates.join(phrasings.views, on=["question", "view"], maintain_order="left")[
        "question", "path", "phrasing"
    ]
    for (question, path, phrasing), weights in zip(rows.iter_rows(), attention, strict=True):
        if hops := offer.knowledge.graph.labels(path):
            start, count, first = (
                phrasings.rows.starts[phrasing],
                phrasings.rows.counts[phrasing],
                len(hops) * (len(hops) - 1) // 2,
            )
            words = [
                phrasings.words[word] or "(topic)" for word in phrasings.rows.columns["word"][start : start + count]
            ]
            maps[question] = attention_map(hops, words, weights[first : first + len(hops), :count])
    return maps
