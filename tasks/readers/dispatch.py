"""Handing each file, sheet and database table to the reader for what it holds."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hyperqa.tasks.readers.files import suffix_of
from hyperqa.tasks.readers.folders import FACTS, SKIP, TABLE, named_role
from hyperqa.tasks.readers.formats import read_grids
from hyperqa.tasks.readers.formats.databases import read_database_url
from hyperqa.tasks.readers.formats.grid import Cells, Grid, Table
from hyperqa.tasks.readers.graphs import triples
from hyperqa.tasks.readers.graphs.property_tables import is_property_table, read_property_table
from hyperqa.tasks.readers.graphs.rdf import read_rdf
from hyperqa.tasks.readers.graphs.statements import is_rdf
from hyperqa.tasks.readers.graphs.wikidata import is_wikidata, read_wikidata
from hyperqa.tasks.readers.headers import given_header, plain_table
from hyperqa.tasks.readers.named_files import ROLES, grids_for, read_grid_as, refuse_if_empty, suits
from hyperqa.tasks.readers.relational.modelling import read_tables
from hyperqa.tasks.readers.settings import FILE_NAME
from hyperqa.tasks.readers.source import Source
from hyperqa.tasks.readers.wording import plain_words

STEADY_SHARE = 0.8  # of the lines of a .txt file, which have one width if it is a table
MIN_LIST_ROWS = 3
MAX_HEADER_WORDS = 3
_NOTE_SHEETS = ("read me", "readme", "notes", "about", "instructions", "cover", "contents", "legend")
_PREDICTION_COLUMNS = {"question_id", "answer", "probability"}


def _is_prose(grid: Grid, suffix: str) -> bool:
    """Whether one of several tables is only a note about the others."""
    if grid.header:
        return False
    rows = grid.sample()
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if suffix == ".txt":
        return width == 1 or count < STEADY_SHARE * len(rows)
    if not grid.delimited and plain_words(grid.name) in _NOTE_SHEETS:
        return True
    is_one_column = 2 * sum(len(cells) > 1 for cells in rows) <= len(rows)
    return is_one_column and (len(rows) < MIN_LIST_ROWS or len(rows[0][-1].split()) > MAX_HEADER_WORDS)


def _widest_row(grid: Grid) -> Cells:
    return given_header(grid) or max(grid.sample(), key=len)


def _is_ours(role: str, grid: Grid) -> bool:
    """Among other tables, one called photos or entities may be just another, with columns of its own."""
    header = _widest_row(grid)
    has_own_columns = len(ROLES[role].shape.match(header)) < len(header)
    return suits(role, grid) and not (has_own_columns and (grid.in_database or role == "entities"))


def _role_of(grid: Grid, file_role: str | None, *, is_alone: bool, has_facts: bool, suffix: str = "") -> str:
    if grid.settings.role:
        return grid.settings.role
    role = named_role(grid.name) or file_role
    if role in ROLES and has_facts:
        return role if is_alone or suits(role, grid) else SKIP
    if role in ROLES and _is_ours(role, grid):
        return role
    if set(_widest_row(grid)) >= _PREDICTION_COLUMNS or (not is_alone and _is_prose(grid, suffix)):
        return SKIP
    if is_property_table(grid):
        return TABLE
    return FACTS if triples.holds_triples(grid, named_so=role == FACTS) else TABLE


def _with_rows(grids: list[Grid], source: Source) -> list[Grid]:
    for grid in grids:
        if not len(grid.lines):
            source.note(grid.label, "not read: it has no rows")
    return [grid for grid in grids if len(grid.lines)]


def _grids_of_files(
    roles: dict[Path, str | None], source: Source, *, has_facts: bool, is_only_file: bool
) -> Iterator[tuple[str, Grid]]:
    for path, role in roles.items():
        if role in ROLES:
            grids = grids_for(str(role), path, source)
        else:
            fit = triples.fit if role == FACTS else triples.header_fit
            grids = read_grids(path, source.settings, fit, source, nested=role is None)
        if role or is_only_file:
            refuse_if_empty(path, grids, source)
        grids = _with_rows(grids, source)
        suffix = suffix_of(path)
        is_alone = len(grids) == 1 and (bool(role) or is_only_file or suffix != ".txt")
        for grid in grids:
            yield _role_of(grid, role, is_alone=is_alone, has_facts=has_facts, suffix=suffix), grid


def _grids_of_server(address: str, source: Source) -> Iterator[tuple[str, Grid]]:
    for grid in _with_rows(read_database_url(address, source.settings, source), source):
        grid.settings = source.settings.of(grid.name)
        yield _role_of(grid, None, is_alone=False, has_facts=False), grid


def _lists_nodes(table: Table, source: Source) -> bool:
    """Whether the facts read so far name this table's rows by its first column."""
    facts = source.facts.frame()
    first = next(iter(table.columns.values()))
    mentioned = first.is_in(facts["head"].implode()) | first.is_in(facts["tail"].implode())
    return table.id_prefix is None and 2 * mentioned.sum() > len(first)


def _tables_of(grid: Grid, source: Source) -> list[Table]:
    if is_property_table(grid):
        return read_property_table(grid, source)
    table = plain_table(grid, source)
    if not len(table) or not table.columns:
        source.note(grid.label, "not read: it has no rows")
        return []
    if source.facts and _lists_nodes(table, source):
        return [replace(table, id_prefix="", key=tuple(table.columns)[:1])]
    return [table]


def read_source(roles: dict[Path, str | None], address: str | None, source: Source) -> None:
    """Knowledge comes first, since questions and photos name its entities."""
    if graphs := [path for path in roles if is_rdf(path)]:
        read_rdf(graphs, source)
    if dumps := [path for path in roles if path not in graphs and is_wikidata(path)]:
        read_wikidata(dumps, source)
    tabular = {path: role for path, role in roles.items() if path not in (*graphs, *dumps)}
    has_facts = FACTS in roles.values()
    by_role: dict[str, list[Grid]] = defaultdict(list)
    for role, grid in _grids_of_files(tabular, source, has_facts=has_facts, is_only_file=len(roles) == 1):
        by_role[role].append(grid)
    for role, grid in _grids_of_server(address, source) if address else ():
        by_role[role].append(grid)

    for grid in by_role[FACTS]:
        triples.read_triples(grid, source)
    if tables := [table for grid in by_role[TABLE] for table in _tables_of(grid, source)]:
        read_tables(tables, source)
    for role in ROLES:
        for grid in by_role[role]:
            read_grid_as(role, grid, source)
    for grid in by_role[SKIP]:
        reason = f"{FILE_NAME} says so" if grid.settings.role else "it holds notes or answers, and no table of data"
        source.note(grid.label, f"not read: {reason}")
