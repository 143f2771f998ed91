"""Finding the columns that point at rows: from declarations, else from their names and values."""

import math
import re
from enum import IntEnum
from typing import NamedTuple

import polars as pl

from hyperqa.tasks.language.text import singular
from hyperqa.tasks.language.words import FUNCTION
from hyperqa.tasks.readers.relational.kinds import Kind, Link, is_id_like, stem
from hyperqa.tasks.readers.settings import FILE_NAME, quoted, undecided
from hyperqa.tasks.readers.wording import QUANTITY_WORDS, plain_words, word_set
from hyperqa.warehouse import UserError

# The share of a column's distinct values that must be found in the other table.
FOUND_WHERE_NAMED = 0.5
FOUND_AMONG_OWN_NAMES = 0.6
FOUND_OTHERWISE = 0.8
NEARLY_ALL = 0.95
MIN_TELLING_NUMBERS = 3
MIN_TELLING_TEXTS = 2
MIN_ABBREVIATION = 3  # letters
SAMPLED_VALUES = 2000
DECISIVE_ODDS = 100
MIN_SPANNING_VALUES = 5
SPANNED_SHARE = 0.6  # of a table's keys
_SAME_KIND_ROLES = word_set("parent predecessor successor previous next prerequisite sequel prequel")
_FELLOW_ROLES = word_set("manager mgr boss supervisor reports mother father spouse mentor friend")
_PERSON_ROLES = _FELLOW_ROLES | word_set(
    "by assigned rep lead head captain coach agent recipient host guest chair judge referee nurse chef pilot contact"
)
_PEOPLE = word_set("person staff faculty personnel student patient client agent athlete nurse coach crew contact")
# Each would have a table of its own, and is no role of some other people.
_TRADERS = word_set("customer vendor supplier manufacturer shipper carrier publisher distributor retailer provider")
_AGENT_NOUN = re.compile(r"\w{2,}(er|or|ee|ist|ian)")
_NOT_AGENTS = word_set(
    "order number offer paper folder chapter quarter semester sector color center counter transfer tier river "
    "letter filter server container computer sensor motor monitor floor border committee degree playlist wishlist"
)
_COUNTING_WORDS = word_set("number num no n")


class Affinity(IntEnum):
    """How well a column's name suits a table."""

    NONE = 0
    HINT = 1  # `mother`, for a table of anything
    ROLE = 2  # `owner`, for a table of people
    PART = 3  # `maker` for car makers, `cust` for customers, `parent` for the table itself
    NAME = 4


class Candidate(NamedTuple):
    affinity: Affinity
    found: float  # share of the values
    target: Kind
    column: str


def _about(header: str) -> str:
    return stem(header).removesuffix(" name")


def _abbreviates(header: str, target: Kind) -> bool:
    """A header that, less any closing preposition, starts a table's name, as `cust_id` does the customer's."""
    before, _, last = _about(header).rpartition(" ")
    word = before if before and last in FUNCTION else _about(header)
    return len(word) >= MIN_ABBREVIATION and target.name.startswith(word) and word != target.name


def _is_agent(noun: str) -> bool:
    return bool(_AGENT_NOUN.fullmatch(noun)) and noun not in _NOT_AGENTS


def _lists_people(kind: Kind) -> bool:
    noun = kind.name.split()[-1]
    return noun in _PEOPLE or _is_agent(noun) or len(kind.naming) > 1


def _names_a_person(header: str) -> bool:
    words = _about(header).split()
    return not _PERSON_ROLES.isdisjoint(words) or (
        is_id_like(header) and any(map(_is_agent, set(words[-1:]) - _TRADERS))
    )


def _affinity(kind: Kind, header: str, target: Kind, column: str) -> Affinity:
    about = singular(_about(header))
    noun = target.name.split()[-1]
    if target is kind:
        if about.endswith(f" {kind.name}"):
            return Affinity.NAME
        if not _SAME_KIND_ROLES.isdisjoint(_about(header).split()):
            return Affinity.PART
        if not _FELLOW_ROLES.isdisjoint(_about(header).split()):
            return Affinity.PART if _lists_people(kind) else Affinity.HINT
        return Affinity.NONE
    if about:
        is_named_as_key = column == target.key and plain_words(header) == plain_words(column)
        if is_named_as_key or f" {about}".endswith(f" {target.name}"):
            return Affinity.NAME
        if about.rstrip("0123456789 ").split(" ")[-1] == noun or _abbreviates(header, target):
            return Affinity.PART
    return Affinity.ROLE if _lists_people(target) and _names_a_person(header) else Affinity.NONE


def _link(kind: Kind, header: str, target: Kind, column: str, basis: str) -> Link:
    relation = singular(_about(header)) if plain_words(header).endswith(" ids") else _about(header)
    # dept_id is the department, if that table's key is spelt so too.
    is_contracted = stem(column) == relation and re.fullmatch(".*".join(map(re.escape, relation)) + ".*", target.name)
    is_cut_short = (_abbreviates(header, target) or is_contracted) and relation not in target.name.split()
    return Link((header,), target, (column,), basis, target.name if is_cut_short or not relation else relation)


def _named_kind(kinds: list[Kind], name: str) -> Kind | None:
    by_table = (kind for kind in kinds if name.lower() in (kind.table.name.lower(), kind.table.label.lower()))
    return next(by_table, None) or next((kind for kind in kinds if kind.name == name.lower()), None)


def _headers(kind: Kind, columns: tuple[str, ...]) -> tuple[str, ...]:
    """Declarations may spell a column in another case."""
    spelt = {header.lower().replace(" ", ""): header for header in kind.table.columns}
    return tuple(filter(None, (spelt.get(column.lower().replace(" ", "")) for column in columns)))


def _chosen_link(kind: Kind, header: str, wanted: str, kinds: list[Kind]) -> Link:
    table, _, column = wanted.rpartition(".")
    columns: tuple[str, ...] = ()
    if target := _named_kind(kinds, wanted):
        columns = tuple(target.identifying_columns())
    elif target := _named_kind(kinds, table):
        columns = _headers(target, (column,))
    if not target or not columns:
        names = ", ".join(other.table.name for other in kinds)
        raise UserError(f"{FILE_NAME} links {header} to {wanted!r}. Write TABLE or TABLE.COLUMN, out of {names}.")
    values = kind.cells((header,))["cell"]
    found = {column: target.rows_for(values, (column,)).count() for column in columns}
    return _link(kind, header, target, max(found, key=found.__getitem__), FILE_NAME)


def add_declared_links(kind: Kind, kinds: list[Kind]) -> None:
    for key in kind.table.foreign_keys:
        if not (target := _named_kind(kinds, key.table)):
            continue
        columns = _headers(kind, key.columns)
        targets = _headers(target, key.targets or target.table.key)
        if len(columns) == len(targets) == len(key.columns) == 1:
            kind.links[columns[0]] = _link(kind, columns[0], target, targets[0], "declared")
        elif len(columns) == len(targets) == len(key.columns):
            kind.links[columns[-1]] = Link(columns, target, targets, "declared", target.name)
    for header, wanted in kind.table.settings.links.items():
        kind.links.pop(header, None)
        if wanted:
            kind.links[header] = _chosen_link(kind, header, wanted, kinds)


def _is_amount(kind: Kind, header: str) -> bool:
    words = plain_words(header).split()
    is_count = words[0] in _COUNTING_WORDS or singular(words[-1]) != words[-1]
    return header in kind.numeric and not is_id_like(header) and (is_count or not QUANTITY_WORDS.isdisjoint(words))


def _numbers_may_link(kind: Kind, header: str, target: Kind, affinity: Affinity) -> bool:
    """Keys that count from 1 match any small numbers, so these need a name that suits, or to span those keys."""
    if _is_amount(kind, header):
        return False
    if affinity:
        return True
    if not plain_words(header).endswith(" id"):
        return False
    keys = target[str(target.key)].cast(pl.Float64)
    numbers = kind[header].cast(pl.Float64, strict=False).drop_nulls().unique()
    if (keys > 2 * len(keys)).any():
        return len(numbers) >= MIN_TELLING_NUMBERS
    is_spanning = numbers.max() == keys.max() and len(numbers) >= max(MIN_SPANNING_VALUES, SPANNED_SHARE * len(keys))
    return is_spanning and target is not kind and not kind.is_unique(header)


def _candidate(kind: Kind, header: str, values: pl.DataFrame, target: Kind, column: str) -> Candidate | None:
    affinity = _affinity(kind, header, target, column)
    if column in target.numeric and not (column == target.key and _numbers_may_link(kind, header, target, affinity)):
        return None
    if column not in target.numeric and header in kind.numeric and not affinity:
        return None
    rows = target.rows_for(values["cell"], (column,))
    needed = FOUND_WHERE_NAMED if affinity == Affinity.NAME else FOUND_OTHERWISE
    if header in kind.numeric and affinity <= Affinity.ROLE:
        needed = NEARLY_ALL
    if target is kind:
        rows = rows.set((rows == values["row"]).fill_null(False), None)  # a row's other name is no link
        needed = needed if column == target.key else FOUND_AMONG_OWN_NAMES
    found = rows.count() / len(rows)
    is_coincidence = not affinity and rows.count() < MIN_TELLING_TEXTS
    return None if found < needed or is_coincidence else Candidate(affinity, found, target, column)


def _best(kind: Kind, header: str, candidates: list[Candidate]) -> Candidate | None:
    def merit(candidate: Candidate) -> tuple[int, bool, float, bool]:
        is_exact = singular(stem(header)) == candidate.target.name
        return candidate.affinity, is_exact, candidate.found, candidate.column == candidate.target.key

    highest = max(map(merit, candidates))
    equals = sorted(
        (other for other in candidates if merit(other) == highest), key=lambda other: len(other.target.table)
    )
    best = equals[0]

    def is_rival(other: Candidate) -> bool:
        """Links into a far larger table would hardly all have fallen among the keys that the smallest has too."""
        log_odds = kind[header].count() * math.log(len(other.target.table) / len(best.target.table))
        return header not in kind.numeric or log_odds < math.log(DECISIVE_ODDS)

    tied = list(dict.fromkeys(other.target.table.name for other in equals if is_rival(other)))
    if len(tied) > 1 and not best.affinity and header in kind.numeric:
        return None  # no more than chance
    if len(tied) > 1:
        readings = (f"links = {{ {quoted(header)} = {quoted(table)} }}" for table in tied)
        problem = f"{kind.table.label}: the column {header} could point at {' or '.join(tied)}."
        raise undecided(problem, kind.table.name, *readings)
    return best


def _open_columns(kind: Kind, kinds: list[Kind]) -> list[str]:
    """Those that may yet be links. A table's own key or name points nowhere, unless it is named for another table."""
    links = [*kind.links.values(), *filter(None, [kind.extends])]
    settled = {*kind.table.settings.links, *(header for link in links for header in link.columns)}
    other_classes = {other.name for other in kinds} - {kind.name}

    def is_own(header: str) -> bool:
        is_identity = header in (kind.key, *kind.naming) or plain_words(header) == kind.name.split()[-1]
        return is_identity and singular(_about(header)) not in other_classes

    return [header for header in kind.table.columns if header not in settled and not is_own(header)]


def add_found_links(kind: Kind, kinds: list[Kind], targets: list[tuple[Kind, str]]) -> None:
    found: dict[str, Link] = {}
    for header in _open_columns(kind, kinds):
        values = kind.cells((header,)).unique("cell", keep="first", maintain_order=True).head(SAMPLED_VALUES)
        if values["cell"].is_in(["yes", "no"]).all():
            continue
        tried = (_candidate(kind, header, values, *target) for target in targets if target != (kind, header))
        candidates = list(filter(None, tried))
        if candidates and (best := _best(kind, header, candidates)):
            basis = "by name and values" if best.affinity else "by values"
            found[header] = _link(kind, header, best.target, best.column, basis)
    # A name copied beside its key, as an order's ship name, is no second link.
    keyed = {link.target for link in (kind.links | found).values() if link.target_columns == (link.target.key,)}
    for header, link in found.items():
        if not (link.target in keyed and plain_words(header).endswith("name")):
            kind.links[header] = link


def add_returning_links(kind: Kind, kinds: list[Kind]) -> None:
    """A country's `capital` is a number like any other, but the city of that number lies in that very country."""
    inward = [(other, link) for other in kinds for link in other.links.values() if link.target is kind]
    inward = [(other, link) for other, link in inward if other is not kind and len(link.columns) == 1]
    for header in _open_columns(kind, kinds):
        if header not in kind.numeric or _is_amount(kind, header) or kind[header].count() < MIN_TELLING_NUMBERS:
            continue
        values = kind.cells((header,))
        for other, link in inward:
            if other.key is None or other.key not in other.numeric:
                continue
            pointed_at = other[link.columns[0]].gather(other.rows_for(values["cell"], (other.key,)))
            returning = kind.rows_for(pointed_at, link.target_columns) == values["row"]
            if returning.sum() >= NEARLY_ALL * len(values):
                kind.links[header] = _link(kind, header, other, other.key, "by values")
