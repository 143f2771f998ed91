"""The types of programs: which kinds of node there are, and which steps join them.

A *kind* is all the entities that have the same classes, or the values of one relation. A set's type is the kinds
that it may hold, as the bits of one integer.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, reduce
from operator import or_

import numpy as np
import polars as pl

from hyperqa.tasks.programs.nodes import Code, Step, forward_step, is_forward, opposite, relation_of
from hyperqa.tasks.programs.world import World

Kind = int
Kinds = int  # one bit for each kind
MAX_ENTITY_KINDS = 200  # rarer mixtures of classes share kind 0
MANY_RELATIONS = 120  # past this, nearly any word matches some relation by chance
EXAMPLES = 40
_TRIED_FOR_SYMMETRY = 20
MOSTLY_SINGLE = 1.05  # facts per node, under which a step leads to one thing
col = pl.col


def bits(kinds: Kinds) -> Iterator[Kind]:
    while kinds:
        lowest = kinds & -kinds
        yield lowest.bit_length() - 1
        kinds ^= lowest


@dataclass(frozen=True, eq=False)
class Link:
    """The edges of one step from one kind to another."""

    origin: Kind
    step: Step
    target: Kind
    edges: int
    single: bool  # an origin has one target
    origins: tuple[Code, ...]  # some of its edges, as examples
    targets: tuple[Code, ...]


class Schema:
    def __init__(self, world: World) -> None:
        self.world = world
        self.steps = 2 * len(world.relations) + 1  # step 0 is none
        self.is_large = len(world.relations) > MANY_RELATIONS
        self._find_kinds()
        self.links: dict[Kind, list[Link]] = defaultdict(list)
        self.reverse: dict[Link, Link] = {}
        self._find_links()
        self.leaves: list[Kinds] = [0] * self.steps
        self.arrives: list[Kinds] = [0] * self.steps
        self.edges = [0] * self.steps
        self.single = [True] * self.steps
        for link in self.reverse:
            self.leaves[link.step] |= 1 << link.origin
            self.arrives[link.step] |= 1 << link.target
            self.edges[link.step] += link.edges
            self.single[link.step] &= link.single
        types = np.array(["", *np.repeat(np.array(world.value_types, object), 2)], object)
        forward = np.arange(self.steps) % 2 == 1
        self.dated = types == "date"
        self.to_values = (self.dated | (types == "number")) & forward
        self.from_values = (self.dated | (types == "number")) & ~forward
        self.shares = self._find_shares()
        self.usual = np.zeros(self.steps)  # how far each step is the usual way between the kinds that it joins
        for link, share in self.shares.items():
            self.usual[link.step] += share * link.edges / self.edges[link.step]
        self.class_sizes = [len(world.members(name)) for name in self.classes]
        self.symmetric = self._find_symmetric()
        self.mutual = set(self.symmetric)  # and those whose words mean the same both ways, which `Vocabulary` adds
        self.flags = cache(world.flags)
        self.after = cache(self._after)
        self.steps_from = cache(self._steps_from)
        self.neighbours = cache(self._neighbours)

    def _find_kinds(self) -> None:
        classes = self.world.classes
        self.classes: list[str] = sorted(classes["class"].unique())
        numbered = classes.select("entity", number=col("class").cast(pl.Enum(self.classes)).to_physical())
        mixtures = numbered.sort("number").group_by("entity").agg("number")
        groups = mixtures.group_by("number").agg("entity").with_columns(size=col("entity").list.len())
        groups = groups.sort("size", col("entity").list.min(), descending=[True, False])
        self.kind_of = np.zeros(self.world.size, np.int32)
        self.classes_of: list[list[int]] = [[]]
        self.class_kinds: list[Kinds] = [0] * len(self.classes)
        for row, numbers in enumerate(groups["number"].to_list()):
            kind = row + 1 if row < MAX_ENTITY_KINDS else 0
            if kind:
                self.kind_of[groups["entity"][row].to_numpy()] = kind
                self.classes_of.append(numbers)
            for number in numbers:
                self.class_kinds[number] |= 1 << kind
        self.first_value_kind = len(self.classes_of)
        self.entity_kinds: Kinds = (1 << self.first_value_kind) - 1
        self._is_value = np.ones(self.world.size, bool)
        self._is_value[classes["entity"].to_numpy()] = False
        self._is_value[self.world.facts["head"].to_numpy()] = False

    def _find_links(self) -> None:
        facts = self.world.facts
        heads, relations, tails = (facts[name].to_numpy() for name in ("head", "relation", "tail"))
        measured = np.isin(np.array(self.world.value_types, object), ["number", "date", "boolean"])
        is_value = self._is_value[tails] | measured[relations]
        targets = np.where(is_value, self.first_value_kind + relations, self.kind_of[tails])
        groups = (
            facts.with_columns(origin=self.kind_of[heads], target=targets)
            .group_by("origin", "relation", "target")
            .agg(
                pl.len(),
                col("head").n_unique().alias("heads"),
                col("tail").n_unique().alias("tails"),
                col("head", "tail").sample(pl.len().clip(upper_bound=EXAMPLES), seed=0),
            )
            .sort("origin", "relation", "target")
        )
        for origin, relation, target, edges, distinct_heads, distinct_tails, some_heads, some_tails in groups.rows():
            step = forward_step(relation)
            ends = (tuple(some_heads), tuple(some_tails))
            there = Link(origin, step, target, edges, edges < MOSTLY_SINGLE * distinct_heads, *ends)
            back = Link(target, opposite(step), origin, edges, edges < MOSTLY_SINGLE * distinct_tails, *ends[::-1])
            self.links[origin].append(there)
            self.links[target].append(back)
            self.reverse |= {there: back, back: there}

    def _find_shares(self) -> dict[Link, float]:
        """Each link's edges, as a share of the largest link between the same two kinds."""
        largest: dict[tuple[Kind, Kind], int] = defaultdict(int)
        for link in self.reverse:
            largest[link.origin, link.target] = max(largest[link.origin, link.target], link.edges)
        return {link: link.edges / largest[link.origin, link.target] for link in self.reverse}

    def _find_symmetric(self) -> set[Step]:
        """The forward steps whose facts all hold the other way too, going by the examples."""
        examples: dict[Step, list[Code]] = defaultdict(list)
        for link in self.reverse:
            if is_forward(link.step) and self.leaves[link.step] == self.arrives[link.step]:
                examples[link.step] += link.origins[:_TRIED_FOR_SYMMETRY]

        def holds(code: Code, step: Step) -> bool:
            ahead, behind = (self.world.ends(np.array([code]), way) for way in (step, opposite(step)))
            return np.array_equal(ahead, behind) and code not in ahead

        return {step for step, codes in examples.items() if all(holds(code, step) for code in codes)}

    def main_class(self, kinds: Kinds) -> int | None:
        """The largest class of the last of some kinds; None for values."""
        kind = kinds.bit_length() - 1
        classes = self.classes_of[kind] if 0 <= kind < self.first_value_kind else []
        return max(classes, key=self.class_sizes.__getitem__, default=None)

    def value_relation(self, kind: Kind) -> int | None:
        """The relation whose values a kind is; None for a kind of entity."""
        return kind - self.first_value_kind if kind >= self.first_value_kind else None

    def is_measure(self, step: Step) -> bool:
        """Whether a step leads to numbers or dates."""
        return bool(self.to_values[step])

    def kinds_of(self, code: Code, steps: frozenset[Step]) -> Kinds:
        """The type of one node, given the steps that leave it."""
        if not self._is_value[code]:
            return 1 << int(self.kind_of[code])
        return reduce(or_, (1 << self.first_value_kind + relation_of(step) for step in steps), 0)

    def _leaving(self, kinds: Kinds) -> Iterator[Link]:
        return (link for kind in bits(kinds) for link in self.links.get(kind, ()))

    def _after(self, kinds: Kinds, step: Step) -> Kinds:
        return reduce(or_, (1 << link.target for link in self._leaving(kinds) if link.step == step), 0)

    def _steps_from(self, kinds: Kinds) -> np.ndarray:
        possible = np.zeros(self.steps, bool)
        possible[[link.step for link in self._leaving(kinds)]] = True
        return possible

    def _neighbours(self, kinds: Kinds) -> Kinds:
        return reduce(or_, (1 << link.target for link in self._leaving(kinds)), 0)
