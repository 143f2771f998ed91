"""File formats that hold tables, each read into grids of text."""

import re
from pathlib import Path

from hyperqa.tasks.readers.files import stem_of, suffix_of
from hyperqa.tasks.readers.formats import databases, workbooks
from hyperqa.tasks.readers.formats.delimited import Fit, read_delimited
from hyperqa.tasks.readers.formats.grid import Grid
from hyperqa.tasks.readers.formats.records import read_json_records, read_parquet
from hyperqa.tasks.readers.journal import Journal
from hyperqa.tasks.readers.settings import Settings

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".psv", *JSON_SUFFIXES, ".parquet", *workbooks.SUFFIXES, *databases.SUFFIXES)
_UNNAMED = re.compile(
    r"(sheet|tabelle|feuil|hoja|foglio|blad|table) ?\d*|data|results?|records|rows|items|value|[\d\W]+", re.I
)


def read_grids(path: Path, settings: Settings, fit: Fit, journal: Journal, *, nested: bool = False) -> list[Grid]:
    """Every table in a file, each with its section of the settings. With `nested`, records may hold tables too."""
    suffix = suffix_of(path)
    of_file = settings.of(path.name, stem_of(path))
    if suffix in databases.SUFFIXES or databases.is_database(path):
        grids = databases.read_database_file(path, settings, journal)
    elif suffix in workbooks.SUFFIXES:
        grids = workbooks.read_workbook(path, journal)
    elif suffix in JSON_SUFFIXES:
        grids = read_json_records(path, of_file, journal, nested=nested)
    elif suffix == ".parquet":
        grids = [read_parquet(path)]
    else:
        grids = [read_delimited(path, of_file, fit, journal)]
    for grid in grids:
        grid.settings = settings.of(grid.name, path.name, stem_of(path)) if len(grids) == 1 else settings.of(grid.name)
    if (
        grids
        and (len(grids) == 1 or suffix in JSON_SUFFIXES)
        and not grids[0].in_database
        and _UNNAMED.fullmatch(grids[0].name)
    ):
        grids[0].name = stem_of(path)
    return grids
