"""Finding the columns that point at rows: from declarations, else from their names and values."""

from typing import NamedTuple

import polars as pl

from hyperqa.tasks.language.text import singular
from hyperqa.tasks.readers.relational.kinds import Kind, Link, extended_class, is_id_like, stem
from hyperqa.tasks.readers.settings import quoted, undecided
from hyperqa.tasks.readers.wording import QUANTITY_WORDS, plain_words
from hyperqa.warehouse import UserError

# How well a column's name suits a table.
UNRELATED, BY_ROLE, BY_PART, BY_NAME = range(4)
# The share of a column's distinct values that must be found there.
_NEEDED = {UNRELATED: 0.8, BY_ROLE: 0.8, BY_PART: 0.8, BY_NAME: 0.5}
NEEDED_AMONG_OWN_NAMES = 0.6
NEARLY_ALL = 0.95
MIN_TELLING_VALUES = 3
MIN_ABBREVIATION = 3
SAMPLED_VALUES = 2000
_SAME_KIND_ROLES = {"parent", "manager", "boss", "supervisor", "reports", "mother", "father", "spouse", "mentor"} | {
    *("predecessor", "successor", "previous", "next", "prerequisite", "friend", "mgr")
}
_PERSON_ROLES = {"by", "manager", "owner", "author", "assignee", "assigned", "rep", "lead", "head", "director"} | {
    *("creator", "sender", "recipient", "buyer", "seller", "follower", "followee", "friend", "teacher", "captain")
}
_PEOPLE = {"person", "user", "employee", "staff", "member"}


class Candidate(NamedTuple):
    affinity: int
    is_key: bool
    found: float  # share of the values
    target: Kind
    column: str


def _abbreviates(word: str, name: str) -> bool:
    return len(word) >= MIN_ABBREVIATION and name.startswith(word) and word != name


def _affinity(kind: Kind, header: str, target: Kind, column: str) -> int:
    about = singular(stem(header).removesuffix(" name"))
    words = about.split()
    noun = target.name.split()[-1]
    same_header = plain_words(header) == plain_words(column) and bool(about) and column == target.key
    if target is not kind and (same_header or f" {about}".endswith(f" {target.name}")):
        return BY_NAME
    if target is kind and about != kind.name and about.endswith(f" {kind.name}"):
        return BY_NAME
    if (
        target is not kind
        and words
        and (noun in words or any(_abbreviates(word, target.name) for word in words[:1] + words[-1:]))
    ):
        return BY_PART
    if target is kind and not _SAME_KIND_ROLES.isdisjoint(stem(header).split()):
        return BY_PART
    return BY_ROLE if noun in _PEOPLE and not _PERSON_ROLES.isdisjoint(words) else UNRELATED


def _is_amount(kind: Kind, header: str) -> bool:
    words = plain_words(header).split()
    is_count = words[0] in ("number", "num", "no", "n") or (singular(words[-1]) != words[-1] and words[-1] != "ids")
    return header in kind.numeric and not is_id_like(header) and (is_count or not QUANTITY_WORDS.isdisjoint(words))


def _keys_are_telling(target: Kind, column: str) -> bool:
    """Keys that count from 1 would match any small numbers."""
    keys = target[column].cast(pl.Float64)
    return 2 * len(keys) < keys.max()  # type: ignore[operator]


def _candidate(kind: Kind, header: str, values: pl.DataFrame, target: Kind, column: str) -> Candidate | None:
    affinity = _affinity(kind, header, target, column)
    is_key = column == target.key
    if column in target.numeric:
        is_telling = is_id_like(header) and len(values) >= MIN_TELLING_VALUES and _keys_are_telling(target, column)
        if not is_key or _is_amount(kind, header) or not (affinity or is_telling):
            return None
    elif header in kind.numeric and not affinity:
        return None
    rows = target.rows_for(values["cell"], (column,))
    if target is kind:
        rows = rows.set((rows == values["row"]).fill_null(False), None)  # a row's other name is no link
    found = rows.count() / len(rows)
    needed = NEEDED_AMONG_OWN_NAMES if target is kind and not is_key else _NEEDED[affinity]
    if found < needed or (not affinity and rows.count() < min(MIN_TELLING_VALUES, len(target.table) - 1, 2)):
        return None
    return Candidate(affinity, is_key, found, target, column)


def _identifying_columns(kind: Kind) -> list[str]:
    """The key, the name, and any code."""
    coded = [
        header for header in kind.table.columns if is_id_like(header) and singular(stem(header)) in ("", kind.name)
    ]
    noun = [
        header
        for header in kind.table.columns
        if plain_words(header) in (kind.name, "abbreviation", "sku", "email", "username")
    ]
    columns = dict.fromkeys([*filter(None, [kind.key]), *kind.naming[:1] * (len(kind.naming) == 1), *coded, *noun])
    return [header for header in columns if header == kind.key or kind.is_unique(header, 0.8)]


def _relation(header: str, target: Kind, affinity: int) -> str:
    about = stem(header).removesuffix(" name")
    if plain_words(header).endswith(" ids"):
        about = singular(about)
    words = about.split()
    # cust_id and shipVia are the customer and the shipper.
    is_short_for = (
        affinity == BY_PART and words and _abbreviates(words[0], target.name) and words[1:] in ([], ["via"], ["by"])
    )
    return target.name if is_short_for or not about else about


def _link(kind: Kind, header: str, target: Kind, column: str, basis: str) -> Link:
    affinity = _affinity(kind, header, target, column)
    return Link((header,), target, (column,), basis, _relation(header, target, affinity))


def _named_kind(kinds: list[Kind], name: str) -> Kind | None:
    return next((kind for kind in kinds if name.lower() in (kind.table.name.lower(), kind.name)), None)


def _spelt(kind: Kind, column: str) -> str | None:
    return next(
        (header for header in kind.table.columns if header.lower().replace(" ", "") == column.lower().replace(" ", "")),
        None,
    )


def add_declared_links(kind: Kind, kinds: list[Kind]) -> None:
    for key in kind.table.foreign_keys:
        if not (target := _named_kind(kinds, key.table)):
            continue
        columns = tuple(filter(None, (_spelt(kind, column) for column in key.columns)))
        targets = tuple(filter(None, (_spelt(target, column) for column in key.targets or target.table.key)))
        if len(columns) == len(targets) == len(key.columns):
            single = _link(kind, columns[0], target, targets[0], "declared")
            composite = Link(columns, target, targets, "declared", target.name)
            kind.links[columns[-1]] = single if len(columns) == 1 else composite
    for header, wanted in kind.table.settings.links.items():
        kind.links.pop(header, None)
        if not wanted:
            continue
        table, _, column = (wanted, "", "") if _named_kind(kinds, wanted) else wanted.rpartition(".")
        target = _named_kind(kinds, table)
        columns = (_spelt(target, column),) if target and column else _identifying_columns(target) if target else ()  # type: ignore[assignment]
        if not target or not columns or not columns[0]:
            names = ", ".join(other.table.name for other in kinds)
            raise UserError(
                f"hyperqa.toml links {header} to {wanted!r}. Write TABLE or TABLE.COLUMN; the tables are {names}."
            )
        values = kind.cells((header,))["cell"]
        best = max(columns, key=lambda column: target.rows_for(values, (column,)).count())
        kind.links[header] = _link(kind, header, target, best, "hyperqa.toml")


def _is_own(kind: Kind, header: str, kinds: list[Kind]) -> bool:
    """A table's own key or name points nowhere, unless it is named for another table."""
    names_another = any(other.name == singular(stem(header).removesuffix(" name")) != kind.name for other in kinds)
    is_own_noun = plain_words(header) == kind.name.split()[-1]
    return (header in (kind.key, *kind.naming) or is_own_noun) and not names_another


def _best(kind: Kind, header: str, candidates: list[Candidate]) -> Candidate:
    def merit(candidate: Candidate) -> tuple[object, ...]:
        is_exact = singular(stem(header)) == candidate.target.name
        return candidate.affinity, is_exact, candidate.found >= NEARLY_ALL, candidate.found, candidate.is_key

    best = max(candidates, key=merit)
    tied = {other.target.name: other for other in candidates if merit(other) == merit(best)}
    if len(tied) > 1:
        readings = (f"links = {{ {quoted(header)} = {quoted(other.target.table.name)} }}" for other in tied.values())
        problem = f"{kind.table.label}: the column {header} could point at {' or '.join(tied)}."
        raise undecided(problem, kind.table.name, *readings)
    return next(other for other in candidates if merit(other) == merit(best))


def add_found_links(kind: Kind, kinds: list[Kind]) -> None:
    targets = [(other, column) for other in kinds if not other.extends for column in _identifying_columns(other)]
    settled = {*kind.table.settings.links, *(column for link in kind.links.values() for column in link.columns)}
    for header in kind.table.columns:
        if header in settled or _is_own(kind, header, kinds) or (kind.extends and header in kind.extends.columns):
            continue
        values = kind.cells((header,)).unique("cell", keep="first", maintain_order=True).head(SAMPLED_VALUES)
        if values.is_empty() or set(values["cell"].head(3)) <= {"yes", "no"}:
            continue
        found = (
            _candidate(kind, header, values, other, column)
            for other, column in targets
            if (other, column) != (kind, header)
        )
        if candidates := [candidate for candidate in found if candidate]:
            best = _best(kind, header, candidates)
            basis = "by name and values" if best.affinity else "by values"
            kind.links[header] = _link(kind, header, best.target, best.column, basis)
    # A name copied beside its key, as an order's ship name, is no second link.
    keyed = {link.target for link in kind.links.values() if link.target_columns == (link.target.key,)}
    for header, link in list(kind.links.items()):
        if link.basis.startswith("by") and link.target in keyed and plain_words(header).endswith("name"):
            del kind.links[header]


def add_returning_links(kind: Kind, kinds: list[Kind]) -> None:
    """A country's `capital` is a number like any other, but the city of that number lies in that very country."""
    inward = [(other, link) for other in kinds for link in other.links.values() if link.target is kind]
    for header in sorted(kind.numeric - {kind.key, *kind.links, *kind.table.settings.links}):
        values = kind.cells((header,))
        if len(values) < MIN_TELLING_VALUES or len(kind.table) < 2 or _is_amount(kind, header):
            continue
        for other, link in inward:
            if other is kind or other.key not in other.numeric or len(link.columns) > 1:
                continue
            pointed_at = other[link.columns[0]].gather(other.rows_for(values["cell"], (other.key,)))
            returning = kind.rows_for(pointed_at, link.target_columns) == values["row"]
            if returning.sum() >= NEARLY_ALL * len(values):
                kind.links[header] = _link(kind, header, other, other.key, "by values")


def find_extensions(kinds: list[Kind]) -> None:
    """A table with the same class and keys as another says more about the same things."""
    ordered = sorted(
        kinds, key=lambda kind: (extended_class(kind.name) != kind.name, not kind.naming, -len(kind.table))
    )
    for place, kind in enumerate(ordered):
        own = kind.key or next(iter(kind.table.columns))
        if kind.table.id_prefix is not None or not kind.is_unique(own):
            continue
        values = kind.cells((own,), split=False)["cell"]
        for base in ordered[:place]:
            if base.extends or base.name not in (kind.name, extended_class(kind.name)):
                continue
            # A table with names and keys of its own, counting from 1 like any other, lists other things.
            if own in kind.numeric and kind.naming and base.naming and not stem(own):
                continue
            for column in _identifying_columns(base):
                if 2 * base.rows_for(values, (column,)).count() > len(values) and not kind.extends:
                    kind.extends = Link((own,), base, (column,), "by values", base.name)
        if kind.extends:
            kind.name = kind.extends.target.name
            kind.links.pop(own, None)
