"""All that a program can read: edges, values, classes and names, of the knowledge base and of its photos."""

from bisect import bisect_left, bisect_right
from functools import cached_property

import numpy as np
import polars as pl

from hyperqa.tasks.graph.arrays import spread
from hyperqa.tasks.graph.edges import INVERSE_MARK
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.programs.nodes import Code, Step, forward_step, is_forward, relation_of
from hyperqa.tasks.programs.photos import OBJECT, Photos, has_photos
from hyperqa.tasks.programs.sets import NOTHING, Codes, Floats, contains
from hyperqa.tasks.programs.steps import Stepper

__all__ = ["NOTHING", "Codes", "Floats", "World"]

_TRUE = ("true", "yes", "y", "t", "1")


def _members_by_class(classes: pl.DataFrame) -> dict[str, Codes]:
    groups = classes.group_by("class").agg(pl.col("entity").unique().sort())
    return {name: groups["entity"][row].to_numpy() for row, name in enumerate(groups["class"])}


class _Base:
    """The indexes that hold whatever the photos are."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.knowledge = knowledge
        self.stepper = Stepper(knowledge.graph)
        self._telling: dict[tuple[str, ...], str | None] = {}

    @cached_property
    def members(self) -> dict[str, Codes]:
        return _members_by_class(self.knowledge["classes"])

    @cached_property
    def classes_by_entity(self) -> tuple[Codes, pl.Series]:
        """Each entity's classes, the narrowest first. Inferred ones are left out where any is declared."""
        classes = self.knowledge["classes"].with_columns(size=pl.len().over("class"))
        classes = classes.filter(~pl.col("inferred") | pl.col("inferred").all().over("entity"))
        classes = classes.sort("entity", "size", "class")
        return classes["entity"].to_numpy(), classes["class"]

    def class_of(self, node: Code) -> str | None:
        """The narrowest that lies wholly inside the node's wider ones: "capital" in "city", but not "large"."""
        entities, classes = self.classes_by_entity
        first, last = entities.searchsorted(np.array([node, node + 1], entities.dtype)).tolist()
        own = tuple(classes[first:last])
        if own not in self._telling:
            nested = (
                name for place, name in enumerate(own) if all(self._inside(name, wider) for wider in own[place + 1 :])
            )
            self._telling[own] = next(nested, None)
        return self._telling[own]

    def _inside(self, narrow: str, wide: str) -> bool:
        return bool(contains(self.members[wide], self.members[narrow]).all())

    @cached_property
    def values(self) -> dict[int, tuple[Codes, Floats]]:
        by_relation = self.knowledge["values"].sort("tail").partition_by("relation")
        return {rows["relation"][0]: (rows["tail"].to_numpy(), rows["value"].to_numpy()) for rows in by_relation}

    @cached_property
    def mark(self) -> str:
        """What no entity's id starts with."""
        mark = "@"
        while self.knowledge["entities"]["entity"].str.starts_with(mark).any():
            mark += "@"
        return mark


class World:
    """One commit's knowledge base. Each set that it gives is sorted and has no repeats."""

    def __init__(self, knowledge: Knowledge, stored: "World | None" = None) -> None:
        self.knowledge = knowledge
        self.graph = knowledge.graph
        self.stored: World = stored or self  # the world of the warehouse's own photos
        self._base: _Base = stored._base if stored else _Base(knowledge)
        earlier = stored.photos if stored else None
        self.photos: Photos | None = Photos(knowledge, earlier) if earlier or has_photos(knowledge) else None
        relations = knowledge["relations"]
        self.relations: list[str] = relations["relation"].to_list()
        self.value_types: list[str] = relations["value_type"].to_list()
        self.units: list[str | None] = relations["unit"].to_list()
        self._first_photo_step = forward_step(len(relations))
        if self.photos:
            self.relations += self.photos.relations
            self.value_types += self.photos.value_types
            self.units += [None] * len(self.photos.relations)
        self._names: dict[Code, str] = {}
        self._flags: dict[tuple[int, bool], tuple[Code, ...]] = {}
        self._value_facts: dict[Step, tuple[Codes, Floats]] = {}
        self._end_classes: dict[Step, str | None] = {}

    def with_knowledge(self, other: Knowledge) -> "World":
        """The same knowledge base with other photos. Entities, relations and objects keep their numbers."""
        return World(other, self.stored)

    @cached_property
    def size(self) -> int:
        return len(self.graph.degree) + (len(self.photos.nodes) if self.photos else 0)

    def value_type(self, step: Step) -> str:
        return self.value_types[relation_of(step)]

    def label(self, step: Step) -> str:
        return ("" if is_forward(step) else INVERSE_MARK) + self.relations[relation_of(step)]

    def is_photo_step(self, step: Step) -> bool:
        return step >= self._first_photo_step

    # Edges

    def _stepper(self, step: Step) -> Stepper:
        return self.photos.stepper if step >= self._first_photo_step and self.photos else self._base.stepper

    @property
    def _steppers(self) -> list[Stepper]:
        return [self._base.stepper, self.photos.stepper] if self.photos else [self._base.stepper]

    def follow(self, nodes: Codes, step: Step) -> tuple[Codes, Codes]:
        """Each edge of one step from these nodes: the row of its start in `nodes`, and its end."""
        return self._stepper(step).follow(nodes, step)

    def ends(self, nodes: Codes, step: Step) -> Codes:
        """The set that one step from these nodes reaches."""
        return self._stepper(step).ends(nodes, step)

    def ends_of(self, node: Code, step: Step) -> Codes:
        return self._stepper(step).ends_of(node, step)

    def counts(self, nodes: Codes, step: Step) -> Codes:
        """How many edges of one step each node has."""
        return self._stepper(step).span(nodes, step)[1]

    def reached(self, step: Step) -> Codes:
        return self._stepper(step).reached(step)

    def edges_from(self, nodes: Codes) -> tuple[Codes, Codes]:
        """The step and the end of every edge that leaves these nodes."""
        parts = [stepper.graph.edges_from(stepper.own(nodes), inverse=True) for stepper in self._steppers]
        return np.concatenate([part["step"] for part in parts]), np.concatenate([part["next"] for part in parts])

    def degree(self, nodes: Codes) -> Codes:
        if not self.photos:
            return self.graph.degree[nodes]
        return self._base.stepper.degree(nodes) + self.photos.stepper.degree(nodes)

    @cached_property
    def facts(self) -> pl.DataFrame:
        facts = self.knowledge["facts"]
        return pl.concat([facts, self.photos.facts], rechunk=False) if self.photos else facts

    # Classes

    @cached_property
    def classes(self) -> pl.DataFrame:
        """(entity, class, inferred)."""
        classes = self.knowledge["classes"]
        return pl.concat([classes, self.photos.classes], rechunk=False) if self.photos else classes

    @cached_property
    def _members(self) -> dict[str, Codes]:
        base = self._base.members
        extra = _members_by_class(self.photos.classes) if self.photos else {}
        return base | {name: np.concatenate([base.get(name, NOTHING), codes]) for name, codes in extra.items()}

    def members(self, of_class: str) -> Codes:
        return self._members.get(of_class, NOTHING)

    def class_of(self, node: Code) -> str | None:
        """The class that says most about a node. A value has none."""
        if self.photos and node >= self.photos.first_code:
            kind = self.photos.nodes["kind"][int(node) - self.photos.first_code]
            return kind if contains(self.members(kind), np.array([node], np.int32))[0] else None
        return self._base.class_of(node)

    def end_class(self, step: Step) -> str | None:
        """The narrowest class that holds everything that a step leads to."""
        if step not in self._end_classes:
            ends = self.reached(step)
            wide_enough = [(len(codes), name) for name, codes in self._members.items() if len(codes) >= len(ends) > 0]
            likely = (name for _, name in sorted(wide_enough) if contains(self.members(name), ends[:1])[0])
            self._end_classes[step] = next((name for name in likely if contains(self.members(name), ends).all()), None)
        return self._end_classes[step]

    # Values

    def values(self, step: Step) -> tuple[Codes, Floats]:
        """The tails of a relation that are numbers or dates, and those."""
        if self.photos and relation_of(step) == relation_of(self.photos.taken):
            return self.photos.dates
        return self._base.values.get(relation_of(step)) or (NOTHING, np.zeros(0))

    def values_of(self, tails: Codes, step: Step) -> Floats:
        """NaN for a tail that has none, such as "unknown", and for whatever a step backwards leads to."""
        known, values = self.values(step)
        if not len(known) or not is_forward(step):
            return np.full(len(tails), np.nan)
        rows = known.searchsorted(tails)
        found = values.take(rows, mode="clip")
        found[known.take(rows, mode="clip") != tails] = np.nan
        return found

    def valued(self, nodes: Codes, step: Step) -> tuple[Codes, Floats]:
        """Each value one step from these nodes: the row of its owner in `nodes`, and that value."""
        heads, values = self.value_facts(step)
        if len(nodes) == 1:
            first = bisect_left(heads.data, nodes.item())
            found = values[first : bisect_right(heads.data, nodes.item(), first)]
            return np.zeros(len(found), np.int64), found
        starts = heads.searchsorted(nodes)
        rows, facts = spread(starts, heads.searchsorted(nodes, "right") - starts)
        return rows, values[facts]

    def value_facts(self, step: Step) -> tuple[Codes, Floats]:
        """The head and the value of each of a step's facts that has one, by head."""
        if step not in self._value_facts:
            heads, tails = self._stepper(step).graph.pairs(step)
            values = self.values_of(tails, step)
            known = ~np.isnan(values)
            self._value_facts[step] = heads[known], values[known]
        return self._value_facts[step]

    def flags(self, step: Step, holds: bool) -> tuple[Code, ...]:
        """The tails of a yes-or-no relation that mean yes, or those that mean no."""
        key = (relation_of(step), holds)
        if key not in self._flags:
            tails = self.reached(forward_step(relation_of(step)))
            names = zip(tails.tolist(), self.names(tails), strict=True)
            self._flags[key] = tuple(code for code, name in names if (name.lower() in _TRUE) == holds)
        return self._flags[key]

    # Names

    def names(self, nodes: Codes) -> list[str]:
        codes = np.asarray(nodes, np.int32)
        if not self.photos or codes.max(initial=0) < self.photos.first_code:
            return self.knowledge.name_of(codes).to_list()
        is_entity = codes < self.photos.first_code
        names = np.empty(len(codes), object)
        names[is_entity] = self.knowledge.name_of(codes[is_entity]).to_list()
        names[~is_entity] = self.photos.nodes["name"].gather(codes[~is_entity] - self.photos.first_code).to_list()
        return names.tolist()

    def name(self, node: Code) -> str:
        if node not in self._names:
            self._names[node] = self.names(np.array([node]))[0]
        return self._names[node]

    def id_prefix(self, kind: str) -> str:
        """What stands before the key in the id of a photo, an object and so on."""
        return f"{self._base.mark}{kind} "

    def id_of(self, node: Code) -> str:
        if self.photos and node >= self.photos.first_code:
            row = self.photos.nodes.row(int(node) - self.photos.first_code, named=True)
            return self.id_prefix(row["kind"]) + row["key"]
        return self.knowledge.id_of(int(node))

    def photo(self, image: str) -> Code | None:
        return self.photos.images.get(image) if self.photos else None

    def extra_names(self) -> dict[str, list[Code]]:
        """The names that a question may use beside those of entities: of objects and of photos."""
        names: dict[str, list[Code]] = {}
        if self.photos:
            for name, code in (*self.photos.codes(OBJECT).items(), *self.photos.images.items()):
                names.setdefault(name, []).append(code)
        return names
