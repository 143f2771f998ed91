"""`hyperqa.toml`: how to read a source, where the guess is wrong."""

import json
import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, get_origin

from hyperqa.tasks.readers.files import check_encoding, read_text
from hyperqa.tasks.readers.journal import Journal
from hyperqa.warehouse import UserError

FILE_NAME = "hyperqa.toml"
_SPELT = {"role": "as", "class_name": "class"}  # Python keeps these words for itself


@dataclass
class TableSettings:
    """One `[tables.NAME]` section. Columns are named as the table's header spells them."""

    role: str = ""  # "table", "skip", "facts", or another of the named files
    encoding: str = ""
    separator: str = ""
    header: list[str] = field(default_factory=list)  # for a file that has none
    columns: dict[str, str] = field(default_factory=dict)  # part, such as head → column
    class_name: str = ""
    key: list[str] = field(default_factory=list)
    name: list[str] = field(default_factory=list)
    aliases: list[str] = field(default_factory=list)
    skip: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)  # column → "table" or "table.column"; "" for none
    lists: dict[str, str] = field(default_factory=dict)  # column → separator; "" for none
    relations: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)

    def named_columns(self) -> list[str]:
        keyed = [*self.links, *self.lists, *self.relations, *self.units]
        return [*self.columns.values(), *self.key, *self.name, *self.aliases, *self.skip, *keyed]


@dataclass
class Settings:
    encoding: str = ""
    database: str = ""
    values: list[str] = field(default_factory=list)  # relations of plain triples whose tails are never ids
    links: list[str] = field(default_factory=list)  # and those whose tails always are
    lists: dict[str, str] = field(default_factory=dict)  # relation of triples or RDF → separator; "" for none
    tables: dict[str, TableSettings] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.unused = set(self.tables)

    def of(self, *names: str) -> TableSettings:
        """The section under the first of a table's names that has one."""
        for name in names:
            for section, settings in self.tables.items():
                if section.lower() == name.lower():
                    self.unused.discard(section)
                    return settings
        return TableSettings()


def _checked(kind: type, given: Any, where: str) -> dict[str, Any]:
    """A section's entries under their fields' names. One text may stand for a list of one."""
    if not isinstance(given, dict):
        raise UserError(f"{where} should be a section.")
    known = {_SPELT.get(entry.name, entry.name): entry for entry in fields(kind)}
    checked = {}
    for key, value in given.items():
        if key not in known:
            raise UserError(f"{where} has no setting {key!r}. The settings are {', '.join(known)}.")
        wanted = get_origin(known[key].type) or str
        value = [value] if wanted is list and isinstance(value, str) else value
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
        if not isinstance(value, wanted) or (key != "tables" and not all(isinstance(item, str) for item in items)):
            example = {str: '"text"', list: '["text", "text"]', dict: '{ name = "text" }'}[wanted]
            raise UserError(f"{where}: write {key} as {key} = {example}.")
        if key == "encoding":
            check_encoding(str(value))
        if key == "separator" and len(str(value).encode()) != 1:
            raise UserError(f"{where}: the separator is one ASCII character.")
        checked[known[key].name] = value
    return checked


def read_settings(path: Path | None) -> Settings:
    if not path:
        return Settings()
    try:
        given = _checked(Settings, tomllib.loads(read_text(path, Journal())), str(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from error
    given["tables"] = {
        name: TableSettings(**_checked(TableSettings, section, f"{path}, [tables.{name}]"))
        for name, section in given.get("tables", {}).items()
    }
    return Settings(**given)


def quoted(text: object) -> str:
    return json.dumps(text, ensure_ascii=False)


def undecided(problem: str, table: str, *readings: str) -> UserError:
    """The error for a table that reads two ways, with the lines that settle it."""
    sections = (f"[tables.{quoted(table)}]\n{reading}" for reading in readings)
    return UserError(f"{problem} Add to {FILE_NAME}, beside the data:\n\n" + "\n\nor\n\n".join(sections))
