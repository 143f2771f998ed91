"""Ways into the tables: a connection, a guarded query, and a catalog file for the stock client."""

from __future__ import annotations

import os
import re
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyperqa.warehouse.errors import UserError
from hyperqa.warehouse.store import Manifest, Warehouse
from hyperqa.warehouse.views import all_views, literal

if TYPE_CHECKING:
    import duckdb

CATALOG = "warehouse.duckdb"
CATALOG_STAMP = "warehouse.duckdb.stamp"


def _session() -> duckdb.DuckDBPyConnection:
    import duckdb

    spill = Path(tempfile.gettempdir()) / f"hyperqa-{uuid.uuid4().hex}"
    return duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": str(spill)})


def _create_views(connection: duckdb.DuckDBPyConnection, store: Warehouse, manifest: Manifest) -> None:
    import duckdb

    views = [f"CREATE VIEW {name} AS {query}" for name, query in all_views(store.root, manifest).items()]
    try:
        connection.execute(";".join(["BEGIN", "CREATE SCHEMA stored", *views, "COMMIT"]))
    except duckdb.Error:
        _name_damage(store, manifest)
        raise


def _name_damage(store: Warehouse, manifest: Manifest) -> None:
    for files in manifest.tables.values():
        for file in files:
            if not store.is_whole(file):
                raise store.damaged(file)


def _stamp(store: Warehouse, manifest: Manifest) -> bytes:
    return f"{manifest.version} ".encode() + os.fsencode(store.root)


def publish_catalog(store: Warehouse, manifest: Manifest) -> None:
    """Write the views to a new file and rename it into place, so that open clients block nothing."""
    with tempfile.TemporaryDirectory() as folder, store.scratch() as scratch:
        made = Path(folder, CATALOG)  # DuckDB cannot write under a path that holds a question mark
        with _session() as connection:
            connection.execute(f"ATTACH {literal(str(made))} AS warehouse (STORAGE_VERSION 'v1.0.0'); USE warehouse")
            _create_views(connection, store, manifest)
        scratch.write_bytes(made.read_bytes())
        scratch.chmod(0o444)  # a client's write-ahead log would not match the next commit's file
        store.place(scratch, CATALOG)
    store.write_bytes(CATALOG_STAMP, _stamp(store, manifest))


def refresh_catalog(store: Warehouse, manifest: Manifest) -> None:
    """The catalog holds absolute paths, so it goes stale when the folder moves."""
    stamp = store.root / CATALOG_STAMP
    with suppress(OSError):  # a read-only copy still serves every other way in
        if not (stamp.exists() and stamp.read_bytes() == _stamp(store, manifest)):
            publish_catalog(store, manifest)


def connect(warehouse: str | os.PathLike[str] | None = None) -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB connection whose views show the latest commit. Connect again to see a later one."""
    store = Warehouse(warehouse)
    manifest = store.manifest()
    connection = _session()
    _create_views(connection, store, manifest)
    refresh_catalog(store, manifest)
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
