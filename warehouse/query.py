"""Ways into the tables: a connection, a guarded query, and a catalog file for the stock client."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any

from hyperqa.warehouse.catalog import create_views, new_session
from hyperqa.warehouse.errors import UserError
from hyperqa.warehouse.store import Manifest, Warehouse

if TYPE_CHECKING:
    import duckdb


def _name_damage(store: Warehouse, manifest: Manifest) -> None:
    for files in manifest.tables.values():
        for file in files:
            if not store.is_whole(file):
                raise store.damaged(file)


def connect(warehouse: str | os.PathLike[str] | None = None) -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB connection whose views show the latest commit. Connect again to see a later one."""
    import duckdb

    store = Warehouse(warehouse)
    manifest = store.manifest()
    connection = new_session()
    try:
        create_views(connection, store.root, manifest)
    except duckdb.Error:
        _name_damage(store, manifest)
        raise
    store.refresh_catalog(manifest)
    return connection


def select(store: Warehouse, query: str) -> list[dict[str, Any]]:
    """Run one statement that only reads, and return its rows."""
    import duckdb

    with connect(store.root) as connection:
        try:
            kinds = [statement.type.name for statement in connection.extract_statements(query)]
            # DuckDB expands a query with PIVOT into several statements, the extra ones making in-memory types.
            pivot = kinds == ["MULTI"] and re.match(r"\s*(pivot|select|from|with)\b", query, re.IGNORECASE)
            if kinds != ["SELECT"] and not pivot:
                raise UserError("`hyperqa sql` runs one query that only reads. For more, use warehouse.connect().")
            result = connection.execute(query)
            columns = _distinct([column[0] for column in result.description])
            return [dict(zip(columns, row, strict=True)) for row in result.fetchall()]
        except duckdb.Error as error:
            _name_damage(store, store.manifest())
            raise UserError(str(error)) from error


def _distinct(columns: list[str]) -> list[str]:
    """Number repeated column names, which would overwrite each other in a row object."""
    names: list[str] = []
    for column in columns:
        numbered = (f"{column}_{number}" if number else column for number in range(len(columns) + 1))
        names.append(next(name for name in numbered if name not in names))
    return names
