"""The relation that each column becomes: its name in plain words, and its unit."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from hyperqa.tasks.language.text import singular
from hyperqa.tasks.readers.relational.kinds import SPOKEN_KEYS, Kind, Link
from hyperqa.tasks.readers.relational.naming import alias_columns, only_names
from hyperqa.tasks.readers.wording import plain_words, split_unit, word_set

_BOOKKEEPING = re.compile(r"(last )?(created|updated?|modified|inserted)( at| on| date)?")
_CODES = re.compile(
    r"\b(phone|telephone|mobile|fax|zip|zipcode|postcode|extension|isbn|ssn|sku|address)\b|\b(code|id)$"
)
_MONEY = re.compile("price|amount|cost|total|salary", re.I)
_AMOUNT = r"^[-+]?[\d.,]+$"
_JOINING_WORDS = word_set("to x has link map mapping xref")
_UNIT_WORDS = ("unit", "units", "uom", "currency")


class Pair(NamedTuple):
    """The two columns of a table that only pairs a thing with another, or with a value."""

    head: str
    tail: str


@dataclass
class Relation:
    kind: Kind
    header: str
    name: str
    link: Link | None = None
    unit: str | None = None
    unit_column: str | None = None  # where each row has its own

    @property
    def holds_codes(self) -> bool:
        """Digits that are no amount."""
        return bool(_CODES.search(self.name)) or self.kind[self.header].str.contains(r"^0\d+$").any()

    @property
    def sort(self) -> tuple[bool, bool, str | None]:
        """Columns of one name are one relation only if they agree in this."""
        cells = self.kind[self.header]
        is_measured = 2 * cells.str.contains(r"^[^\p{L}]*\d").sum() > cells.count()
        return bool(self.link), is_measured and not (self.link or _CODES.search(self.name)), self.unit


def pair_of(kind: Kind, kinds: list[Kind]) -> Pair | None:
    settings = kind.table.settings
    is_pointed_at = any(link.target is kind for other in kinds for link in other.links.values())
    if is_pointed_at or kind.extends or settings.class_name or settings.name:
        return None
    telling = (header for header in kind.table.columns if not _BOOKKEEPING.fullmatch(plain_words(header)))
    headers = [header for header in telling if header != kind.key or header in kind.links]
    if len(headers) != len(Pair._fields) or headers[0] not in kind.links:
        return None
    first, second = headers
    if second not in kind.links:
        return Pair(first, second) if kind.key in (None, first) else None
    # film_actor runs from the film, whichever column comes first.
    first_opens, second_opens = (kind.name.startswith(kind.links[header].target.name) for header in headers)
    return Pair(second, first) if second_opens and not first_opens else Pair(first, second)


def _pair_name(kind: Kind, pair: Pair) -> str:
    """employee_territories gives an employee's territory, and a table called follows gives that."""
    if not (link := kind.links.get(pair.tail)):
        return split_unit(pair.tail)[0]
    owner = kind.links[pair.head].target
    known = {*owner.name.split(), *link.target.name.split(), *_JOINING_WORDS}
    if set(map(singular, kind.name.split())) <= known:
        return link.relation
    own_words = " ".join(word for word in plain_words(kind.table.name).split() if singular(word) not in known)
    column_says_more = link.relation.rstrip("0123456789 ") not in (link.target.name, "to", "target")
    if column_says_more and link.target is not owner:
        return link.relation
    return own_words if link.target is owner else singular(own_words)


def _unit_column(kind: Kind, header: str) -> str | None:
    """The column that gives the unit of each row's number."""
    headers = list(kind.table.columns)
    spelt = {plain_words(other): other for other in headers if other not in kind.links}
    found = next(filter(None, (spelt.get(f"{plain_words(header)} {word}") for word in _UNIT_WORDS)), None)
    following = headers[headers.index(header) + 1 :][:1]
    bare_words = ("unit", "uom", "currency") if _MONEY.search(header) else ("unit", "uom")
    found = found or next((spelt[word] for word in bare_words if spelt.get(word) in following), None)
    return found if found and kind[header].str.contains(_AMOUNT).all() else None


def _relation(kind: Kind, header: str) -> Relation:
    if link := kind.links.get(header):
        return Relation(kind, header, link.relation, link)
    has_numbers = kind[header].str.contains(r"\d").any()
    name, unit = split_unit(header) if has_numbers else (plain_words(header), None)
    unit = kind.table.settings.units.get(header) or kind.table.units.get(header) or unit
    return Relation(kind, header, name, unit=unit, unit_column=_unit_column(kind, header))


def _silent_columns(kind: Kind) -> set[str]:
    """Those that say who a row is, and nothing about it."""
    silent = {header for link in kind.links.values() for header in link.columns}
    silent |= set(kind.naming if only_names(kind) else ())
    silent |= {header for header in alias_columns(kind) if plain_words(header) == kind.name.split()[-1]}
    silent |= set(kind.extends.columns if kind.extends else ())
    if kind.key:
        is_surrogate = kind.key in kind.numeric and not plain_words(kind.key).endswith(SPOKEN_KEYS)
        silent |= {kind.key} if is_surrogate or kind.table.id_prefix is not None else set()
    return silent - {*kind.links, *kind.table.settings.relations}


def relations_of(kind: Kind, pair: Pair | None) -> list[Relation]:
    if pair:
        relation = _relation(kind, pair.tail)
        relation.name = _pair_name(kind, pair)
        return [relation]
    silent = _silent_columns(kind)
    relations = [_relation(kind, header) for header in kind.table.columns if header not in silent]
    # weight_kg and weight_lb keep their whole names. A link keeps the short one, unless two want it.
    counts = Counter(relation.name for relation in relations)
    link_counts = Counter(relation.name for relation in relations if relation.link)
    for relation in relations:
        if (link_counts if relation.link else counts)[relation.name] > 1:
            relation.name = plain_words(relation.header)
    return relations


def settle_names(relations: list[Relation]) -> None:
    """Where one name would cover links and text, or two units, all but the main sort take their class's name."""
    by_name = defaultdict(list)
    for relation in relations:
        by_name[relation.name].append(relation)
    for name, namesakes in by_name.items():
        sorts = [relation.sort for relation in namesakes] if len(namesakes) > 1 else []
        main = max(sorts, key=lambda sort: (sort[0], sorts.count(sort)), default=None)
        for relation, sort in zip(namesakes, sorts, strict=False):
            if sort != main and not name.startswith(f"{relation.kind.name} "):
                relation.name = f"{relation.kind.name} {name}"
    for relation in relations:
        relation.name = relation.kind.table.settings.relations.get(relation.header, relation.name)
