"""Ways into the tables: a connection, and single queries that cannot write."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyperqa.warehouse.catalog import create_views, new_session
from hyperqa.warehouse.errors import UserError
from hyperqa.warehouse.outputs import new_output
from hyperqa.warehouse.store import Warehouse
from hyperqa.warehouse.views import literal

if TYPE_CHECKING:
    import duckdb

EXPORT_FORMATS = {
    ".csv": "FORMAT csv",
    ".tsv": "FORMAT csv, DELIMITER '\t'",
    ".jsonl": "FORMAT json",
    ".ndjson": "FORMAT json",
    ".parquet": "FORMAT parquet",
}
_ONLY_READS = "`hyperqa sql` runs one query that only reads. --out writes its rows; for more, use warehouse.connect()."
_EXPLAIN = re.compile(r"\s*explain\b\s*(analy[sz]e\b|\(\s*(analy[sz]e|format)\b[^()]*\))?", re.IGNORECASE)
_RUNS_A_STATEMENT = "json_execute_serialized_sql"  # the one function that leaves its subquery
# A spreadsheet would run such a cell as a formula.
_AS_TEXT = r"if(regexp_matches({0}, '^[=+\-@]') AND NOT regexp_matches({0}, '^[+-]?[\d.,-]+$'), '''' || {0}, {0})"


def _name_damage(store: Warehouse) -> None:
    for files in store.manifest().tables.values():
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
        _name_damage(store)
        raise
    store.refresh_catalog(manifest)
    return connection


@contextmanager
def _locked_connection(store: Warehouse) -> Iterator[duckdb.DuckDBPyConnection]:
    """Its settings are locked, since some of them make DuckDB write logs and profiles to a file."""
    import duckdb

    with connect(store.root) as connection:
        connection.execute("SET lock_configuration = true")
        try:
            yield connection
        except duckdb.Error as error:
            _name_damage(store)
            raise UserError(_ONLY_READS if "must be at the top level" in str(error) else str(error)) from error


def _as_subquery(connection: duckdb.DuckDBPyConnection, query: str) -> str:
    """DuckDB takes nothing that writes in a subquery. No setting does as much: a file it may read, it may replace."""
    import duckdb

    # A text that parses as one statement has balanced brackets, so it cannot close the subquery.
    if len(connection.extract_statements(query)) != 1 or _RUNS_A_STATEMENT in query.lower():
        raise UserError(_ONLY_READS)
    encoded = query.encode()  # tokens are placed in bytes
    semicolons = (start for start, _ in duckdb.tokenize(query) if encoded.startswith(b";", start))
    subquery = f"FROM ({encoded[: next(semicolons, None)].decode()}\n)"
    try:
        connection.extract_statements(subquery)
    except duckdb.ParserException as error:
        raise UserError(_ONLY_READS) from error
    return subquery


def select(store: Warehouse, query: str) -> list[dict[str, Any]]:
    """Run one query, or its EXPLAIN, and return the rows. Repeated column names are numbered."""
    explain = match[0] if (match := _EXPLAIN.match(query)) else ""
    with _locked_connection(store) as connection:
        result = connection.execute(f"{explain} {_as_subquery(connection, query.removeprefix(explain))}")
        columns = [column[0] for column in result.description]
        return [dict(zip(columns, row, strict=True)) for row in result.fetchall()]


def _for_spreadsheets(connection: duckdb.DuckDBPyConnection, query: str) -> str:
    columns = []
    for name, kind, *_ in connection.execute(f"{query} LIMIT 0").description:
        quoted = '"' + name.replace('"', '""') + '"'
        columns.append(f"{_AS_TEXT.format(quoted)} AS {quoted}" if str(kind) == "VARCHAR" else quoted)
    return f"SELECT {', '.join(columns)} {query}"


def export(store: Warehouse, query: str, out: Path) -> int:
    """Stream a query's rows to a file, in the format that its suffix names, and count them."""
    options = EXPORT_FORMATS.get(out.suffix.lower())
    if not options:
        raise UserError(f"--out names a file that ends in one of {', '.join(EXPORT_FORMATS)}.")
    with _locked_connection(store) as connection, new_output(store, out) as path:
        connection.register("exported", connection.sql(_as_subquery(connection, query)))  # settles a PIVOT
        rows = "FROM exported"
        if options.startswith("FORMAT csv"):
            rows = _for_spreadsheets(connection, rows)
        copied = connection.execute(f"COPY ({rows}) TO {literal(str(path))} ({options}, USE_TMP_FILE false)")
        return copied.fetchall()[0][0]
