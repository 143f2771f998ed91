"""Naming each row as a person would."""

import re
from enum import IntEnum

import polars as pl

from hyperqa.tasks.language.text import singular
from hyperqa.tasks.readers.formats.cells import ITEM, without_items
from hyperqa.tasks.readers.relational.kinds import MOSTLY_DISTINCT, NEARLY_UNIQUE, SPOKEN_KEYS, Kind, is_id_like, stem
from hyperqa.tasks.readers.wording import plain_words, word_set

_FIRST_NAMES = ("first name", "firstname", "given name", "forename", "fname", "first", "vorname", "prénom", "prenom")
_LAST_NAMES = ("last name", "lastname", "family name", "surname", "lname", "last", "nachname")
_SURE_NAMES = ("name", "full name", "fullname", "display name", "common name")
_NAME_ENDINGS = ("name", "title", "label", "description", "desc", "subject", "headline", "username")
_NEVER_NAMES = word_set(
    "address email mail phone url website path file date comment comments note notes status type image photo"
)
_ALIAS_HEADERS = {
    *word_set("alias aliases aka nickname nicknames synonyms abbreviation abbr abbrev acronym symbol ticker username"),
    *word_set("sku isbn iata icao"),
    *(f"{word} name" for word in word_set("short official local native scientific")),
    *("other names", "original title", "also known as"),
}
_CODE_WORDS = ("code", "code2", "code3", "iso", "iso2", "iso3")
_NO_MEASURE = re.compile(r"\b(id|no|number|year|season)$")
_DATE_AMOUNT_OR_CODE = r"^\W*\d|\b\d{4}$|^[a-z]{1,4}\d+(,|$)"
MAX_NAME_CHARACTERS = 80  # on average
HALF_DISTINCT = 0.5
LEADING_COLUMNS = 3
MIN_DESCRIBING = 2  # columns
MAX_DESCRIBING = 3
MIN_TELLING_NUMBER = 1000  # a smaller number in a question is more likely an amount than a key


class Naming(IntEnum):
    """Why a column may name the rows, the best reason first."""

    NAME = 1
    TITLE = 2
    SOME_NAME = 3
    DESCRIPTION = 4
    DISTINCT = 5


def _is_wordy(kind: Kind, header: str) -> bool:
    cells = kind[header].drop_nulls()
    if header in kind.numeric or 2 * len(cells) < len(kind.table) or cells.str.starts_with(ITEM).any():
        return False
    is_short = cells.str.len_chars().sum() <= MAX_NAME_CHARACTERS * len(cells)
    return is_short and 2 * cells.str.contains(r"\p{L}{2}|\p{Lo}|^\p{L}").sum() > len(cells)


def _is_own_noun(kind: Kind, header: str) -> bool:
    """Breed, in a table of dog breeds; or Make, beside the key MakeId."""
    keyed = [stem(kind.key)] if kind.key and header != kind.key else []
    return singular(plain_words(header)) in (kind.name, kind.name.split()[-1], *keyed)


def _naming(kind: Kind, header: str) -> Naming | None:
    words = plain_words(header)
    own = words.removeprefix(f"{kind.name} ")
    if own in _SURE_NAMES:  # with no key, a name on many rows is one thing, measured many times
        return Naming.NAME if kind.key or kind[header].n_unique() > HALF_DISTINCT * len(kind.table) else None
    if (_is_own_noun(kind, header) or own in ("title", "label")) and kind.is_unique(header, HALF_DISTINCT):
        return Naming.TITLE
    if not kind.is_unique(header, MOSTLY_DISTINCT) or not _NEVER_NAMES.isdisjoint(words.split()):
        return None
    if kind[header].str.contains(_DATE_AMOUNT_OR_CODE).all():
        return None
    headers = list(kind.table.columns)
    is_leading = headers.index(header) < LEADING_COLUMNS
    if words.endswith(_NAME_ENDINGS) and (is_leading or own != words or not kind.links):
        return Naming.SOME_NAME if words.endswith(("name", "title")) else Naming.DESCRIPTION
    # Where rows join other things, a later column that happens to be distinct is still no name.
    is_first = header == next(other for other in headers if other != kind.key or other == header)
    return (
        Naming.DISTINCT
        if is_leading and header != kind.key and not is_id_like(header) and (is_first or not kind.links)
        else None
    )


def naming_columns(kind: Kind) -> tuple[str, ...]:
    """The columns whose cells, joined, name a row. None may."""
    if kind.table.settings.name:
        return tuple(kind.table.settings.name)
    free = [header for header in kind.table.columns if header not in kind.links and _is_wordy(kind, header)]
    spelt = {plain_words(header).removeprefix(f"{kind.name} "): header for header in reversed(free)}
    first = next((spelt[words] for words in _FIRST_NAMES if words in spelt), None)
    last = next((spelt[words] for words in _LAST_NAMES if words in spelt), None)
    if "full name" in spelt:
        return (spelt["full name"],)
    if last and bool(first) != ("name" in spelt):
        return (first or spelt["name"], last)
    ranks = {header: rank for header in free if (rank := _naming(kind, header))}
    return (min(ranks, key=ranks.__getitem__),) if ranks else ()


def only_names(kind: Kind) -> bool:
    """Whether the naming column says nothing else. An office that goes by its city still lies in that city."""
    if len(kind.naming) != 1:
        return False
    return _is_own_noun(kind, kind.naming[0]) or plain_words(kind.naming[0]).endswith(_NAME_ENDINGS)


def number_column(kind: Kind) -> str | None:
    """What people call a row by, failing a name: its invoice or flight number rather than a database's own id."""
    coded = [header for header in kind.table.columns if is_id_like(header) and header not in kind.links]
    spoken = [header for header in coded if plain_words(header).endswith(SPOKEN_KEYS)]
    own = [header for header in spoken if stem(header) in ("", kind.name, "reference", "serial", "tracking")]
    lettered = [header for header in spoken if kind[header].str.contains(r"^[A-Z]+-?\d+$").all()]
    distinct = [header for header in (*own, *lettered) if kind.is_unique(header, NEARLY_UNIQUE)]
    return next(iter([*distinct, *filter(None, [kind.key]), *own]), None)


def alias_columns(kind: Kind) -> list[str]:
    """Other names and codes of the row itself."""
    aliases = list(kind.table.settings.aliases)
    for header in kind.table.columns:
        words = plain_words(header).removeprefix(f"{kind.name} ")
        is_code = header == kind.key or words.split()[0] in _CODE_WORDS or words in ("name", kind.name.split()[-1])
        is_free = header not in (*kind.links, *kind.naming, *kind.numeric, *aliases)
        is_alias = words in _ALIAS_HEADERS and kind[header].n_unique() >= MOSTLY_DISTINCT * kind[header].count()
        if is_free and (is_alias or (is_code and kind.is_unique(header, NEARLY_UNIQUE))):
            aliases.append(header)
    return aliases


def joined(columns: list[pl.Series], separator: str) -> pl.Series:
    frame = pl.DataFrame({str(place): cells for place, cells in enumerate(columns)})
    texts = frame.select(pl.concat_str(pl.all(), separator=separator, ignore_nulls=True)).to_series()
    return texts.replace("", None)


def describing_columns(kind: Kind) -> list[str]:
    """The first few links, texts and years that together tell apart rows with neither a name nor a number."""
    if declared := [header for header in kind.table.settings.key or kind.table.key if header in kind.table.columns]:
        return declared
    measures = {header for header in kind.numeric if not _NO_MEASURE.search(plain_words(header))}
    headers = [header for header in kind.table.columns if header in kind.links or header not in measures]
    for count in range(min(MIN_DESCRIBING, len(headers)), min(MAX_DESCRIBING, len(headers)) + 1):
        columns = [kind[header] for header in headers[:count]]
        if columns and joined(columns, "\0").n_unique() >= MOSTLY_DISTINCT * len(kind.table):
            return headers[:count]
    return []


def numbered_names(kind: Kind, header: str) -> pl.Series:
    """Order 10248 is known by its number alone, and shipment 3 is not."""
    cells = without_items(kind[header])
    is_telling = header not in kind.numeric or (cells.cast(pl.Float64) >= MIN_TELLING_NUMBER).all()
    return cells if is_telling and kind.is_unique(header, NEARLY_UNIQUE) else f"{kind.name} " + cells
