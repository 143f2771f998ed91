"""Node and edge tables under Neo4j's and Gremlin's headers."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from hyperqa.tasks.readers.formats.cells import without_items
from hyperqa.tasks.readers.formats.grid import Cells, Grid, Table
from hyperqa.tasks.readers.graphs.triples import add_edges
from hyperqa.tasks.readers.headers import describe_parts, given_header, table_under
from hyperqa.tasks.readers.source import Source
from hyperqa.tasks.readers.wording import plain_words

_NEO4J = {"ID": "id", "LABEL": "label", "START_ID": "head", "END_ID": "tail", "TYPE": "relation", "IGNORE": "ignored"}
_GREMLIN = {"~id": "id", "~label": "label", "~from": "head", "~to": "tail"}
_APOC = {"_id": "id", "_labels": "label", "_start": "head", "_end": "tail", "_type": "relation"}
_TYPED = re.compile(r"([^:]*):(\w+)(?:\(([^)]*)\))?(\[\])?(?:\{.*\})?")
col = pl.col


class Column(NamedTuple):
    header: str
    name: str
    part: str | None = None
    id_prefix: str = ""  # from Neo4j's id spaces, in which each kind of node may count from 1
    is_list: bool = False


def _column(header: str) -> Column:
    if part := _GREMLIN.get(header) or _APOC.get(header):
        return Column(header, "", part)
    if not (match := _TYPED.fullmatch(header)):
        return Column(header, header)
    part = _NEO4J.get(match[2].upper())
    return Column(
        header,
        match[1] if part else match[1] or header,
        part,
        f"{match[3]}/" if part and match[3] else "",
        bool(match[4]),
    )


def _header(grid: Grid) -> Cells:
    return given_header(grid) or grid.sample()[0]


def is_property_table(grid: Grid) -> bool:
    columns = [_column(header) for header in _header(grid)]
    parts = {column.part for column in columns}
    # A lone `_id` is MongoDB's.
    has_id = any(column.part == "id" and (column.header != "_id" or "label" in parts) for column in columns)
    return has_id or {"head", "tail"} <= parts


def _read_edges(table: Table, parts: dict[str, Column], properties: list[Column], source: Source) -> None:
    ends = {end: parts[end].id_prefix + without_items(table.columns[parts[end].header]) for end in ("head", "tail")}
    naming = parts.get("relation") or parts.get("label")
    types = table.columns[naming.header] if naming else pl.repeat(table.name, len(table), eager=True)
    relations = types.replace({name: plain_words(name) for name in types.drop_nulls().unique()})
    headers = {
        "head": parts["head"].header,
        "relation": naming.header if naming else "the file's name",
        "tail": parts["tail"].header,
    }
    source.note(table.label, f"read as edges: {describe_parts(headers)}")
    source.value_types |= dict.fromkeys(relations.drop_nulls().unique(), "entity")
    extras = {
        column.name: table.columns[column.header] for column in properties if table.columns[column.header].count()
    }
    facts = pl.DataFrame({"line": table.lines, **ends, "relation": relations}).with_columns(literal=False)
    add_edges(table.label, facts, extras, source)


def _node_tables(table: Table, parts: dict[str, Column], properties: list[Column], source: Source) -> Iterator[Table]:
    """One table for each first label. Further labels are further classes."""
    identity = parts["id"]
    source.reject_lines(table.label, table.lines.filter(table.columns[identity.header].is_null()), "the id is empty")
    table = table.where(table.columns[identity.header].is_not_null())
    key = identity.name or identity.header
    columns = {key: without_items(table.columns[identity.header])} | {
        column.name: table.columns[column.header] for column in properties
    }
    lists = {column.name: ";" for column in properties if column.is_list} | table.settings.lists
    unlabelled = identity.id_prefix.rstrip("/") or table.name
    labels = (
        table.columns[parts["label"].header]
        if "label" in parts
        else pl.repeat(None, len(table), dtype=pl.String, eager=True)
    )
    labels = labels.fill_null(unlabelled).str.extract_all("[^;:\x1f]+")
    classes = pl.DataFrame({"entity": identity.id_prefix + columns[key], "class": labels.list.slice(1)})
    source.classes.add_frame(classes.explode("class").drop_nulls())
    first = labels.list.first().fill_null(unlabelled)
    nodes = replace(table, columns=columns, key=(key,), id_prefix=identity.id_prefix)
    for label in first.unique().sort():
        yield replace(nodes.where(first == label), name=label, settings=replace(table.settings, lists=lists))


def read_property_table(grid: Grid, source: Source) -> list[Table]:
    """Add a table's edges, and return its nodes as tables of things. One export may hold both."""
    table = table_under(grid, _header(grid), 0 if given_header(grid) else 1, source)
    columns = [_column(header) for header in table.columns]
    parts = {column.part: column for column in columns if column.part}
    properties = [column for column in columns if not column.part]
    if ignored := [column.header for column in columns if column.part == "ignored"]:
        source.note(table.label, f"not read: the columns {', '.join(ignored)}")
    if "head" in parts and "tail" in parts:
        holds_both = parts["head"].header in _APOC and "id" in parts
        is_edge = table.columns[parts["head"].header].is_not_null() | (not holds_both)
        _read_edges(table.where(is_edge), parts, properties, source)
        table = table.where(~is_edge)
    return list(_node_tables(table, parts, properties, source)) if len(table) else []
