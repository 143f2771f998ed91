"""From tables to facts: a row is an entity, its table a class, a column a relation, and a key a link."""

from collections.abc import Iterator

import polars as pl

from hyperqa.tasks.readers.formats.cells import without_items
from hyperqa.tasks.readers.formats.grid import Table
from hyperqa.tasks.readers.journal import counted, listed
from hyperqa.tasks.readers.lists import describe_separator
from hyperqa.tasks.readers.relational.classes import joined_parts, kinds_of
from hyperqa.tasks.readers.relational.extensions import find_extensions
from hyperqa.tasks.readers.relational.identities import Identities
from hyperqa.tasks.readers.relational.kinds import Kind, Link, is_id_like
from hyperqa.tasks.readers.relational.links import add_declared_links, add_found_links, add_returning_links
from hyperqa.tasks.readers.relational.naming import alias_columns, describing_columns, naming_columns, number_column
from hyperqa.tasks.readers.relational.relations import Pair, Relation, pair_of, relations_of, settle_names
from hyperqa.tasks.readers.relational.tidying import with_data_columns, with_data_rows
from hyperqa.tasks.readers.source import Source
from hyperqa.tasks.readers.wording import plain_words


def _linked_kinds(tables: list[Table], source: Source) -> list[Kind]:
    tables = joined_parts([with_data_rows(table, source) for table in tables], source)
    tables = [with_data_columns(table, source) for table in tables]
    kinds = kinds_of([table for table in tables if table.columns])
    for kind in kinds:
        kind.name_by(naming_columns(kind))
    for kind in kinds:
        add_declared_links(kind, kinds)
    find_extensions(kinds)
    targets = [(kind, column) for kind in kinds if not kind.extends for column in kind.identifying_columns()]
    for kind in kinds:
        if kind.table.id_prefix is None:  # a graph's edges are all its links
            add_found_links(kind, kinds, targets)
    for kind in kinds:
        add_returning_links(kind, kinds)
        if kind.links:  # a column that looked like the rows' names may have turned out a link
            kind.name_by(naming_columns(kind))
    return kinds


def _linked_tails(relation: Relation, link: Link, identities: Identities, source: Source) -> pl.DataFrame:
    cells = identities.linked(relation.kind, link)
    source.value_types[relation.name] = "entity"
    if dangling := cells.filter(~pl.col("found"))["cell"].n_unique():
        missing = f"{counted(dangling, 'value')} with no row in {link.target.table.name}"
        source.note(relation.kind.table.label, f"{relation.header}: {missing}")
    if not is_id_like(relation.header):
        source.add_synonym(relation.name, plain_words(relation.header))
    return cells


def _value_tails(relation: Relation, source: Source) -> pl.DataFrame:
    cells = relation.kind.cells((relation.header,))
    if relation.unit:
        source.units[relation.name] = relation.unit
    if relation.holds_codes:
        source.value_types.setdefault(relation.name, "text")
    if not relation.unit_column:
        return cells
    units = relation.kind[relation.unit_column].gather(cells["row"])
    return cells.with_columns(cell=pl.concat_str("cell", units, separator=" ", ignore_nulls=True))


def _add_facts(relation: Relation, heads: pl.Series, identities: Identities, source: Source) -> None:
    link = relation.link
    tails = _linked_tails(relation, link, identities, source) if link else _value_tails(relation, source)
    facts = tails.select(
        line=relation.kind.table.lines.gather(tails["row"]),
        head=heads.gather(tails["row"]),
        relation=pl.lit(relation.name),
        tail=without_items(tails["cell"]),
        literal=pl.lit(not link),
    )
    source.add_facts(relation.kind.table.label, facts.drop_nulls("head"))


def _account_of_rows(kind: Kind) -> str:
    if kind.extends:
        return f"read as more about each {kind.name} of {kind.extends.target.table.name}, by {kind.extends.columns[0]}"
    naming = kind.naming or list(filter(None, [number_column(kind)])) or describing_columns(kind)
    parts = [
        f"read as a table: {counted(len(kind.table), 'row')} of class {kind.name!r}",
        f"key {kind.key}" if kind.key else "no key",
        f"named by {' + '.join(naming) or 'row number'}",
    ]
    if aliases := [header for header in alias_columns(kind) if header not in naming]:
        parts.append(f"also known by {listed(aliases)}")
    return "; ".join(parts)


def _account(kind: Kind, pair: Pair | None, relations: list[Relation]) -> Iterator[str]:
    """How a table was read, line by line."""
    if not pair:
        yield _account_of_rows(kind)
    else:
        yield f"read as the relation {relations[0].name!r}, from {pair.head} to {pair.tail}"
        if unread := [header for header in kind.table.columns if header not in (*pair, kind.key)]:
            yield f"not read: the columns {listed(unread)}, which are bookkeeping"
    for link in kind.links.values():
        target = f"{link.target.table.name}.{' + '.join(link.target_columns)}"
        yield f"link: {' + '.join(link.columns)} -> {target} ({link.basis})"
    for relation in relations:
        if separator := kind.separators.get(relation.header):
            yield f"{relation.header}: {describe_separator(separator)}"
        if unit := relation.unit or relation.unit_column:
            yield f"{relation.header}: in {unit}"
    values = (relation.header for relation in relations if not relation.link and relation.header != kind.key)
    if loose := [header for header in values if plain_words(header).endswith(" id")]:
        yield f"kept as values, since no table was found for their keys: {listed(loose)}"


def read_tables(tables: list[Table], source: Source) -> None:
    kinds = _linked_kinds(tables, source)
    pairs = {kind: pair_of(kind, kinds) for kind in kinds}
    relations = {kind: relations_of(kind, pairs[kind]) for kind in kinds}
    settle_names([relation for found in relations.values() for relation in found])
    identities = Identities([kind for kind in kinds if not pairs[kind]], source)
    for kind in kinds:
        for line in _account(kind, pairs[kind], relations[kind]):
            source.note(kind.table.label, line)
        source.accepted[kind.table.label] += len(kind.table)
        if pair := pairs[kind]:
            heads = identities.linked_once(kind, kind.links[pair.head])
            source.add_synonym(relations[kind][0].name, kind.name)
        else:
            heads = identities.ids(kind)
            identities.add_names(kind)
        for relation in relations[kind]:
            _add_facts(relation, heads, identities, source)
