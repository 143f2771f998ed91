"""The nodes and facts of `photos.py` as queries over the public views.

No view holds a photo that was only given with a question, so the facts of such a photo are written into the query.
"""

from functools import cached_property

import numpy as np
import polars as pl

from hyperqa.tasks.language.values import DAYS, LONGEST_MONTH
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.nodes import Program, Step, forward_step, opposite, relation_of
from hyperqa.tasks.programs.photos import DATE, FIGURE, OBJECT, PHOTO, TABLES, TEXT
from hyperqa.tasks.programs.sets import NOTHING, Codes, as_set, contains, distinct
from hyperqa.tasks.programs.world import World
from hyperqa.warehouse.views import literal

_DAY = "try_cast(left(taken, 10) AS DATE)"
_DAY_VALUE = f"year({_DAY}) + ((month({_DAY}) - 1) * {LONGEST_MONTH} + day({_DAY}) - 1) / {DAYS}"
_IMAGES = " UNION ".join(f"SELECT image FROM {table}" for table in TABLES)


def quoted(text: str) -> str:
    """A literal. DuckDB's parser would stop at a zero byte."""
    return literal(text) if "\0" not in text else "(" + " || chr(0) || ".join(map(literal, text.split("\0"))) + ")"


def _figure_key(object_id: str) -> str:
    return f"{object_id} || ' in ' || image"


_NODES = {  # key, name and table
    PHOTO: ("image", "image", f"({_IMAGES})"),
    OBJECT: ("name", "name", "scene_objects"),
    FIGURE: (
        _figure_key("object_id"),
        "coalesce(e.name, o.name)",
        "scene_objects o LEFT JOIN entities e USING (entity)",
    ),
    DATE: (f"{_DAY}::TEXT", f"{_DAY}::TEXT", "photos"),
    TEXT: ("caption", "caption", "photos"),
}


class PhotoTables:
    def __init__(self, world: World, program: Program) -> None:
        self._world = world
        self._parts = list(program.walk())
        self._read_facts = False

    def _id(self, kind: str, key: str | None = None) -> str:
        return f"{literal(self._world.id_prefix(kind))} || {key or _NODES[kind][0]}"

    @cached_property
    def _named(self) -> Codes:
        """The nodes that the program names and that are not entities."""
        starts = [node for node in self._parts if isinstance(node, nodes.Named | nodes.Pictured)]
        codes = as_set([code for node in starts for code in node.codes])
        return codes[codes >= len(self._world.graph.degree)]

    @cached_property
    def _given(self) -> pl.DataFrame | None:
        """The facts of the named photos and of their figures, where the photos may not be the warehouse's own."""
        world = self._world
        if world.stored is world or not world.photos:
            return None
        heads = np.concatenate([self._named, world.ends(self._named, opposite(world.photos.seen_in))])
        return world.photos.facts.filter(pl.col("head").is_in(heads.tolist())) if len(heads) else None

    def _stored_nodes(self, kind: str) -> str:
        _, name, table = _NODES[kind]
        return f"SELECT DISTINCT {self._id(kind)} AS entity, {name} AS name FROM {table}"

    def _written_nodes(self, codes: Codes) -> str:
        world = self._world
        rows = ", ".join(f"({quoted(world.id_of(code))}, {quoted(world.name(code))})" for code in codes.tolist())
        return f"FROM (VALUES {rows}) given(entity, name)" if rows else "SELECT '' AS entity, '' AS name WHERE false"

    @cached_property
    def _given_nodes(self) -> Codes:
        ends = [NOTHING] if self._given is None else [self._given[end].to_numpy() for end in ("head", "tail")]
        codes = distinct(np.concatenate([self._named, *ends]))
        return codes[codes >= len(self._world.graph.degree)]

    def members(self, of_class: str) -> str | None:
        """(entity, name) of the photos, the objects or the figures."""
        if not self._world.photos or of_class not in (PHOTO, OBJECT, FIGURE):
            return None
        self._read_facts = True
        if self._given is None:
            return self._stored_nodes(of_class)
        return self._written_nodes(self._given_nodes[contains(self._world.members(of_class), self._given_nodes)])

    def names(self) -> str | None:
        """(entity, name) of every node, or None where `entities` has all that the program can reach."""
        if not (self._read_facts or len(self._named)):
            return None
        extra = map(self._stored_nodes, _NODES) if self._given is None else [self._written_nodes(self._given_nodes)]
        return " UNION ALL ".join(["SELECT entity, name FROM entities", *extra])

    def facts(self, step: Step) -> str:
        """(head, relation, tail, value) of one relation."""
        self._read_facts = True
        step = forward_step(relation_of(step))
        rows = self._stored_facts(step) if self._given is None else self._written_facts(self._given, step)
        relation = quoted(self._world.relations[relation_of(step)])
        columns = f"head, {relation} AS relation, tail, value::DOUBLE AS value"
        return f"SELECT DISTINCT {columns} FROM ({rows}) f(head, tail, value) WHERE tail IS NOT NULL"

    def _stored_facts(self, step: Step) -> str:
        photos = self._world.photos
        assert photos is not None
        photo, figure, label = self._id(PHOTO), self._id(FIGURE), self._id(OBJECT)
        subject = self._id(FIGURE, _figure_key("subject_id"))
        predicate = quoted(self._world.relations[relation_of(step)])
        return {
            photos.shows: f"SELECT {photo}, entity, NULL FROM places",
            photos.contains: f"SELECT {photo}, {label}, NULL FROM scene_objects",
            photos.taken: f"SELECT {photo}, {self._id(DATE)}, {_DAY_VALUE} FROM photos",
            photos.caption: f"SELECT {photo}, {self._id(TEXT)}, NULL FROM photos",
            photos.seen_in: f"SELECT {figure}, {photo}, NULL FROM scene_objects",
            photos.depicts: f"SELECT {figure}, unnest([{label}, entity]), NULL FROM scene_objects",
        }.get(step, f"SELECT {subject}, {figure}, NULL FROM scene_relations WHERE predicate = {predicate}")

    def _written_facts(self, given: pl.DataFrame, step: Step) -> str:
        world = self._world
        facts = given.filter(relation=relation_of(step))
        values = world.values_of(facts["tail"].to_numpy(), step).tolist()
        rows = [
            f"({quoted(world.id_of(head))}, {quoted(world.id_of(tail))}, {'NULL' if np.isnan(value) else f'{value}e0'})"
            for head, tail, value in zip(facts["head"], facts["tail"], values, strict=True)
        ]
        return f"VALUES {', '.join(rows)}" if rows else "SELECT '', NULL::TEXT, NULL"
