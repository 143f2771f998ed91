"""A knowledge base's schema: its values, its classes, and which classes each relation joins."""

import polars as pl

from hyperqa.tasks.graph.classes import find_classes, joined_classes
from hyperqa.tasks.graph.values import read_values
from hyperqa.warehouse.schemas import conform

DESCRIBED = ("entities", "relations", "values", "classes")
_GIVEN = ("entities", "relations", "facts", "classes", "qualifiers", "glossary")


def describe(tables: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Complete the tables of a knowledge base, as a reader or format version 1 gives them. No code changes."""
    known = {table: conform(table, tables.get(table)) for table in _GIVEN}
    known |= read_values(known["entities"], known["relations"], known["facts"])
    known["classes"] = find_classes(known["entities"], known["relations"], known["facts"], known["classes"])
    known["relations"] = joined_classes(known["relations"], known["facts"], known["classes"], len(known["entities"]))
    return {table: conform(table, frame) for table, frame in known.items()}


def lacks_schema(files: dict[str, list[str]]) -> bool:
    """Whether these are the tables of format version 1. Later ones have a file of values, even if it is empty."""
    return files.get("values") == []
