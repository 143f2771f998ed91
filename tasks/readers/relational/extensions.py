"""Tables that say more about another table's rows, and so add no entities of their own."""

from hyperqa.tasks.readers.relational.classes import is_named_for_a_measure
from hyperqa.tasks.readers.relational.kinds import Kind, Link, stem
from hyperqa.tasks.readers.wording import word_set

_EXTENDING_WORDS = word_set("detail profile stat statistic attribute extra metadata spec")
# The share of a table's rows that must be found in the other.
FOUND_IN_SAME_CLASS = 0.5
FOUND_BY_NAME_ALONE = 0.8


def _extended_class(name: str) -> str:
    """employee, for employee detail."""
    first, _, last = name.rpartition(" ")
    return first if first and last in _EXTENDING_WORDS else name


def _extension(kind: Kind, header: str, base: Kind) -> Link | None:
    is_same_class = base.name in (kind.name, _extended_class(kind.name))
    has_same_names = not kind.key and kind.naming == base.naming == (header,)
    has_same_key = header == kind.key == base.key and bool(stem(header)) and not kind.naming
    # Two tables that each have names, and ids that count from 1, list different things.
    has_own_numbering = header in kind.numeric and not stem(header) and kind.naming and base.naming
    if has_own_numbering or not (is_same_class or has_same_names or has_same_key):
        return None
    needed = (FOUND_IN_SAME_CLASS if is_same_class else FOUND_BY_NAME_ALONE) * len(kind.table)
    for column in base.identifying_columns():
        if base.rows_for(kind[header], (column,)).count() > needed:
            return Link((header,), base, (column,), "by values", base.name)
    return None


def _precedence(kind: Kind) -> tuple[bool, bool, bool, int]:
    """The table that best lists the things comes first."""
    is_detail = _extended_class(kind.name) != kind.name
    return is_detail, not kind.naming, is_named_for_a_measure(kind.table), -len(kind.table)


def find_extensions(kinds: list[Kind]) -> None:
    bases: list[Kind] = []
    for kind in sorted(kinds, key=_precedence):
        header = kind.key or next(iter(kind.table.columns))
        if kind.table.id_prefix is None and kind.is_unique(header):
            kind.extends = next(filter(None, (_extension(kind, header, base) for base in bases)), None)
        if kind.extends:
            kind.name = kind.extends.target.name
            kind.links.pop(header, None)
        else:
            bases.append(kind)
