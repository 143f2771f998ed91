"""From tables to facts: a row is an entity, its table a class, a column a relation, and a key a link."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import polars as pl

from hyperqa.tasks.language.text import singular
from hyperqa.tasks.readers.formats.cells import without_items
from hyperqa.tasks.readers.formats.grid import Table
from hyperqa.tasks.readers.journal import counted, listed
from hyperqa.tasks.readers.lists import describe_separator
from hyperqa.tasks.readers.relational.identities import Identities
from hyperqa.tasks.readers.relational.kinds import Kind, Link, is_id_like, kinds_of
from hyperqa.tasks.readers.relational.links import (
    add_declared_links,
    add_found_links,
    add_returning_links,
    find_extensions,
)
from hyperqa.tasks.readers.relational.naming import alias_columns, naming_columns
from hyperqa.tasks.readers.relational.tidying import tidied
from hyperqa.tasks.readers.source import Source
from hyperqa.tasks.readers.wording import plain_words, split_unit

_BOOKKEEPING = re.compile(r"(last )?(created|updated?|modified|inserted)( at| on| date)?")
# Digits that are no amount.
_CODES = re.compile(
    r"\b(phone|telephone|mobile|fax|zip|zipcode|postcode|extension|isbn|ssn|sku|address)\b|\b(code|id)$"
)
_AMOUNT = r"^[-+]?[\d.,]+$"
col = pl.col


@dataclass
class Relation:
    """One column's facts, before its name is settled."""

    kind: Kind
    header: str
    name: str
    unit: str | None = None
    link: Link | None = None

    @property
    def sort(self) -> tuple[bool, bool, str | None]:
        """Columns of one name are one relation only if they agree in this."""
        has_digits = 2 * self.kind[self.header].str.contains(r"^[^\p{L}]*\d").sum() > self.kind[self.header].count()
        return bool(self.link), has_digits and not self.link and not _CODES.search(self.name), self.unit


def _pair(kind: Kind, kinds: list[Kind]) -> tuple[str, str] | None:
    """The two columns of a table that only pairs a thing with another, or with a value."""
    headers = [
        header
        for header in kind.table.columns
        if header in kind.links or not (header == kind.key or _BOOKKEEPING.fullmatch(plain_words(header)))
    ]
    is_pointed_at = any(link.target is kind for other in kinds for link in other.links.values())
    if len(headers) != 2 or is_pointed_at or kind.extends or kind.table.settings.class_name or kind.table.settings.name:
        return None
    if not all(header in kind.links for header in headers):
        is_of_values = headers[0] in kind.links and not kind.key and kind.links[headers[0]].target is not kind
        return (headers[0], headers[1]) if is_of_values else None
    first, second = headers
    opens_name = [kind.name.startswith(kind.links[header].target.name) for header in headers]
    return (second, first) if opens_name == [False, True] else (first, second)


def _pair_relation(kind: Kind, head: str, tail: str) -> str:
    """employee_territories gives an employee's territory, and a table called follows gives that."""
    owner = kind.links[head].target.name
    link = kind.links.get(tail)
    column = link.relation if link else split_unit(tail)[0]
    plain = {
        *owner.split(),
        *(link.target.name.split() if link else column.split()),
        "to",
        "x",
        "has",
        "link",
        "map",
        "xref",
    }
    rest = " ".join(word for word in plain_words(kind.table.name).split() if singular(word) not in plain)
    is_said_by_column = not link or column not in (link.target.name, "to", "target")
    is_made_of_classes = set(map(singular, kind.name.split())) <= plain
    is_self_link = bool(link and link.target is kind.links[head].target)
    if is_made_of_classes or not rest or (is_said_by_column and not (is_self_link and column[-1].isdigit())):
        return column
    return rest if is_self_link else singular(rest)


def _unit_columns(kind: Kind) -> dict[str, str]:
    """For a column of numbers, the column that gives each row's unit."""
    headers = list(kind.table.columns)
    spelt = {plain_words(header): header for header in headers}
    found = {}
    for header, following in zip(headers, [*headers[1:], ""], strict=True):
        named = (spelt.get(f"{plain_words(header)} {word}") for word in ("unit", "units", "uom", "currency"))
        is_priced = (
            following
            and plain_words(following) == "currency"
            and re.search("price|amount|cost|total|salary", header, re.I)
        )
        beside = following if is_priced or (following and plain_words(following) in ("unit", "uom")) else None
        if (
            (unit := next(filter(None, named), beside))
            and unit not in kind.links
            and kind[header].str.contains(_AMOUNT).all()
        ):
            found[header] = unit
    return found


def _relations(kind: Kind, pair: tuple[str, str] | None) -> list[Relation]:
    in_links = {header for link in kind.links.values() for header in link.columns}
    is_surrogate = kind.key in kind.numeric and plain_words(kind.key).split()[-1] not in ("code", "no", "number")
    silent = {
        *in_links - kind.links.keys(),
        *kind.naming * (len(kind.naming) == 1),
        *(kind.extends.columns if kind.extends else ()),
    }
    if kind.key not in kind.links and (is_surrogate or kind.table.id_prefix is not None):
        silent.add(kind.key or "")
    relations = []
    for header in pair[1:] if pair else kind.table.columns:
        if header in silent and not pair and header not in kind.table.settings.relations:
            continue
        link = kind.links.get(header)
        name, unit = split_unit(header) if kind[header].str.contains(r"\d").any() else (plain_words(header), None)
        name = _pair_relation(kind, *pair) if pair else link.relation if link else name
        relations.append(Relation(kind, header, name, None if link else unit, link))
    counts = Counter(relation.name for relation in relations)
    for relation in relations:
        if counts[relation.name] > 1 and (
            not relation.link or sum(bool(other.link) for other in relations if other.name == relation.name) > 1
        ):
            relation.name = plain_words(relation.header)
        relation.unit = kind.table.settings.units.get(relation.header, relation.unit)
    return relations


def _settle_names(relations: list[Relation]) -> None:
    """Where one name would cover links and text, or two units, all but the main sort take their class's name."""
    by_name = defaultdict(list)
    for relation in relations:
        by_name[relation.name].append(relation)
    for name, namesakes in by_name.items():
        sorts = Counter(relation.sort for relation in namesakes)
        main = max(sorts, key=lambda sort: (sort[0], sorts[sort]))
        for relation in namesakes:
            if relation.sort != main and not name.startswith(f"{relation.kind.name} "):
                relation.name = f"{relation.kind.name} {name}"
    for relation in relations:
        relation.name = relation.kind.table.settings.relations.get(relation.header, relation.name)


def _add_relation(relation: Relation, heads: pl.Series, identities: Identities, source: Source) -> None:
    kind = relation.kind
    label = kind.table.label
    if link := relation.link:
        cells = identities.linked(kind, link)
        source.value_types[relation.name] = "entity"
        if dangling := cells.filter(~col("found"))["cell"].n_unique():
            source.note(
                label, f"{relation.header}: {counted(dangling, 'value')} with no row in {link.target.table.name}"
            )
        if not is_id_like(relation.header):
            source.add_synonym(relation.name, plain_words(relation.header))
    else:
        cells = kind.cells((relation.header,))
        if unit := _unit_columns(kind).get(relation.header):
            cells = cells.with_columns(
                cell=pl.concat_str("cell", kind[unit].gather(cells["row"]), separator=" ", ignore_nulls=True)
            )
        if relation.unit:
            source.units[relation.name] = relation.unit
        if _CODES.search(relation.name) or kind[relation.header].str.contains(r"^0\d+$").any():
            source.value_types.setdefault(relation.name, "text")
    facts = cells.select(
        line=kind.table.lines.gather(cells["row"]),
        head=heads.gather(cells["row"]),
        relation=pl.lit(relation.name),
        tail=without_items(cells["cell"]),
        literal=pl.lit(not link),
    )
    source.add_facts(label, facts.drop_nulls("head"))


def _describe(kind: Kind, pair: tuple[str, str] | None, relations: list[Relation], source: Source) -> None:
    def note(text: str) -> None:
        source.note(kind.table.label, text)

    if pair:
        note(f"read as the relation {relations[0].name!r}, from {pair[0]} to {pair[1]}")
        if unread := [header for header in kind.table.columns if header not in (*pair, kind.key)]:
            note(f"not read: the columns {listed(unread)}, which are bookkeeping")
    elif kind.extends:
        note(f"read as more about each {kind.name} of {kind.extends.target.table.name}, by {kind.extends.columns[0]}")
    else:
        parts = [f"read as a table: {counted(len(kind.table), 'row')} of class {kind.name!r}"]
        parts.append(f"key {kind.key}" if kind.key else "no key")
        parts.append(f"named by {' + '.join(kind.naming)}" if kind.naming else "no column of names")
        parts += [f"also known by {listed(aliases)}"] if (aliases := alias_columns(kind)) else []
        note("; ".join(parts))
    for link in kind.links.values():
        target = f"{link.target.table.name}.{' + '.join(link.target_columns)}"
        note(f"link: {' + '.join(link.columns)} -> {target} ({link.basis})")
    for relation in relations:
        if separator := kind.separators.get(relation.header):
            note(f"{relation.header}: {describe_separator(separator)}")
        if unit := relation.unit or _unit_columns(kind).get(relation.header):
            note(f"{relation.header}: in {unit}")
    is_loose = [
        r.header for r in relations if not r.link and r.header != kind.key and plain_words(r.header).endswith(" id")
    ]
    if is_loose:
        note(f"kept as values, since no table has their keys: {listed(is_loose)}")


def _modelled(tables: list[Table], source: Source) -> list[Kind]:
    tidy = [tidied(table, source) for table in tables]
    kinds = kinds_of([table for table in tidy if table.columns], source)
    for kind in kinds:
        kind.naming = naming_columns(kind)
    for kind in kinds:
        add_declared_links(kind, kinds)
    find_extensions(kinds)
    for kind in kinds:
        if kind.table.id_prefix is None or kind.table.settings.links:
            add_found_links(kind, kinds)
    for kind in kinds:
        add_returning_links(kind, kinds)
        if kind.links:  # a column that looked like the rows' names may have turned out a link
            kind.naming = naming_columns(kind)
            vars(kind).pop("separators", None)
    return kinds


def read_tables(tables: list[Table], source: Source) -> None:
    kinds = _modelled(tables, source)
    pairs = {kind: _pair(kind, kinds) for kind in kinds}
    relations = {kind: _relations(kind, pairs[kind]) for kind in kinds}
    _settle_names([relation for found in relations.values() for relation in found])
    identities = Identities([kind for kind in kinds if not pairs[kind]], source)
    for kind in kinds:
        _describe(kind, pairs[kind], relations[kind], source)
        source.accepted[kind.table.label] += len(kind.table)
        if pair := pairs[kind]:
            heads = identities.linked_once(kind, kind.links[pair[0]])
            source.add_synonym(relations[kind][0].name, kind.name)
        else:
            heads = identities.ids(kind)
            identities.add_names(kind)
        for relation in relations[kind]:
            _add_relation(relation, heads, identities, source)
