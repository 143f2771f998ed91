"""File formats that hold tables, each read into grids of text."""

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


def read_grids(path: Path, settings: Settings, fit: Fit, journal: Journal) -> list[Grid]:
    """Every table in a file, each with its section of the settings."""
    suffix = suffix_of(path)
    of_file = settings.of(path.name, stem_of(path))
    if suffix in databases.SUFFIXES or databases.is_database(path):
        grids = databases.read_database_file(path, settings, journal)
    elif suffix in workbooks.SUFFIXES:
        grids = workbooks.read_workbook(path, journal)
    elif suffix in JSON_SUFFIXES:
        grids = read_json_records(path, of_file, journal)
    elif suffix == ".parquet":
        grids = [read_parquet(path)]
    else:
        grids = [read_delimited(path, of_file, fit, journal)]
    for grid in grids:
        grid.settings = settings.of(grid.name, path.name, stem_of(path))
    return grids
