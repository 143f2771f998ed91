"""Tables of a database, with the keys that it declares. Nothing is ever written to one."""

import re
import sqlite3
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from hyperqa.tasks.language.text import clean
from hyperqa.tasks.readers.addresses import without_password
from hyperqa.tasks.readers.files import first_bytes
from hyperqa.tasks.readers.formats.grid import ForeignKey, Grid
from hyperqa.tasks.readers.formats.records import grid_of_frame
from hyperqa.tasks.readers.journal import Journal, listed
from hyperqa.tasks.readers.settings import Settings
from hyperqa.warehouse import UserError

if TYPE_CHECKING:
    from sqlalchemy import Connection, Engine, Result

SUFFIXES = (".sqlite", ".sqlite3", ".db", ".db3", ".duckdb", ".ddb")
ROWS_PER_BATCH = 50_000
CONNECT_SECONDS = 20
_MACHINERY = re.compile(
    r"\w*(migrations|schema_history|MigrationsHistory)|alembic_version|django_\w+|android_metadata|spatial_ref_sys"
)


def _is_skipped(label: str, name: str, settings: Settings, journal: Journal) -> bool:
    role = settings.of(name).role
    if role == "skip":
        journal.note(label, "not read: hyperqa.toml says so")
        return True
    if not role and _MACHINERY.fullmatch(name):
        journal.note(label, "not read: it belongs to the application's machinery")
        return True
    return False


def _derived_tables(connection: "Connection") -> set[tuple[str | None, str]]:
    """Partitions, whose rows their parent has too, and the insides of search indexes."""
    if connection.engine.name == "postgresql":
        own_schema = "nullif(relnamespace::regnamespace::text, current_schema())"
        query = f"SELECT {own_schema}, relname FROM pg_class WHERE relispartition AND relkind IN ('r', 'p')"
        return {(schema, table) for schema, table in connection.exec_driver_sql(query)}
    if connection.engine.name == "sqlite":
        virtual = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'"
        query = f"SELECT t.name FROM sqlite_master t, ({virtual}) v WHERE instr(t.name || '_', v.name || '_') = 1"
        return {(None, table) for (table,) in connection.exec_driver_sql(query)}
    return set()


def _fetch(connection: "Connection", label: str, name: str, schema: str | None, table: str) -> Grid:
    from sqlalchemy import literal_column, select
    from sqlalchemy import table as table_clause

    # No column types are given, so values come as stored, even where SQLite let in a date that is none.
    result: Result[Any] = connection.execute(
        select(literal_column("*")).select_from(table_clause(table, schema=schema))
    )
    header = [clean(column) for column in result.keys()]  # noqa: SIM118
    batches = [Grid.of_rows(label, name, [], header)]
    count = 0
    for rows in result.partitions(ROWS_PER_BATCH):
        batches.append(Grid.of_rows(label, name, list(enumerate(rows, count + 1)), header))
        count += len(rows)
    columns = [pl.concat(parts) for parts in zip(*(batch.columns for batch in batches), strict=True)]
    return Grid(label, name, pl.concat(batch.lines for batch in batches), columns, header, in_database=True)


def _read_engine(engine: "Engine", place: str, settings: Settings, journal: Journal) -> list[Grid]:
    from sqlalchemy import inspect

    grids = []
    with engine.connect() as connection:
        catalog = inspect(connection)
        schemas: list[str | None] = [None]
        if engine.name == "postgresql":
            # One snapshot for all tables, so that no link points at a row that came later.
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            schemas += sorted({*catalog.get_schema_names()} - {"information_schema", catalog.default_schema_name})
        derived = _derived_tables(connection)
        if derived:
            journal.note(
                place, f"not read apart: {listed(sorted(table for _, table in derived))}, partitions or search indexes"
            )
        for schema in schemas:
            if views := catalog.get_view_names(schema):
                journal.note(place, f"not read: the views {listed(views)}")
            for table in sorted(catalog.get_table_names(schema)):
                name = _qualified(schema, table)
                label = f"{place}, table {name}"
                if (schema, table) in derived or _is_skipped(label, name, settings, journal):
                    continue
                key = tuple(catalog.get_pk_constraint(table, schema)["constrained_columns"])
                foreign_keys = [
                    ForeignKey(
                        tuple(found["constrained_columns"]),
                        _qualified(found["referred_schema"], found["referred_table"]),
                        tuple(found["referred_columns"]),
                    )
                    for found in catalog.get_foreign_keys(table, schema)
                ]
                grids.append(
                    replace(_fetch(connection, label, name, schema, table), key=key, foreign_keys=foreign_keys)
                )
    return grids


def _qualified(schema: str | None, table: str) -> str:
    return f"{schema}.{table}" if schema and schema not in ("main", "public") else table


def _read_sqlite(path: Path, settings: Settings, journal: Journal) -> list[Grid]:
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import SQLAlchemyError

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
        connection.text_factory = lambda content: content.decode(errors="replace")
        return connection

    try:
        return _read_engine(
            create_engine("sqlite://", creator=connect, poolclass=NullPool), path.name, settings, journal
        )
    except (SQLAlchemyError, sqlite3.Error) as error:
        raise UserError(f"{path} is not a readable SQLite database: {getattr(error, 'orig', error)}.") from error


def _read_duckdb(path: Path, settings: Settings, journal: Journal) -> list[Grid]:
    import duckdb

    config: dict[str, Any] = {"enable_external_access": False, "autoinstall_known_extensions": False}
    grids = []
    try:
        with duckdb.connect(path, read_only=True, config=config) as connection:
            if views := connection.execute("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall():
                journal.note(path.name, f"not read: the views {listed(view for (view,) in views)}")
            tables = connection.execute("SELECT schema_name, table_name FROM duckdb_tables() ORDER BY ALL").fetchall()
            for schema, table in tables:
                name = _qualified(schema, table)
                label = f"{path.name}, table {name}"
                if _is_skipped(label, name, settings, journal):
                    continue
                identifier = ".".join('"' + part.replace('"', '""') + '"' for part in (schema, table))
                grid = grid_of_frame(label, name, pl.DataFrame(connection.sql(f"SELECT * FROM {identifier}")))
                grid.in_database = True
                constraints = connection.execute(
                    "SELECT constraint_type, constraint_column_names, referenced_table, referenced_column_names "
                    "FROM duckdb_constraints() WHERE schema_name = ? AND table_name = ?",
                    [schema, table],
                )
                for kind, columns, target, targets in constraints.fetchall():
                    if kind == "PRIMARY KEY":
                        grid.key = tuple(columns)
                    elif kind == "FOREIGN KEY":
                        grid.foreign_keys.append(ForeignKey(tuple(columns), _qualified(schema, target), tuple(targets)))
                grids.append(grid)
    except duckdb.Error as error:
        raise UserError(f"{path} is not a readable DuckDB database: {str(error).splitlines()[0]}") from error
    return grids


def is_database(path: Path) -> bool:
    start = first_bytes(path, 16) if path.suffix.lower() != ".gz" else b""
    return start.startswith(b"SQLite format 3") or start[8:12] == b"DUCK"


def read_database_file(path: Path, settings: Settings, journal: Journal) -> list[Grid]:
    if not is_database(path):
        raise UserError(f"{path} is neither a SQLite nor a DuckDB database. If it is compressed, unpack it.")
    read = _read_sqlite if first_bytes(path, 6) == b"SQLite" else _read_duckdb
    return read(path, settings, journal)


def read_database_url(address: str, settings: Settings, journal: Journal) -> list[Grid]:
    from sqlalchemy import NullPool, create_engine, make_url
    from sqlalchemy.exc import SQLAlchemyError

    shown = without_password(address)
    # Errors are raised `from None`, since a driver's own error can quote the address.
    try:
        url = make_url(address)
    except (SQLAlchemyError, ValueError):
        raise UserError(f"{shown} is not a database URL such as postgresql://user@host/database.") from None
    if "@" in (url.host or "") + (url.database or ""):
        raise UserError(f"In the password for {shown}, write @ as %40 and / as %2F.")
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": str(CONNECT_SECONDS), **url.query})
    try:
        return _read_engine(create_engine(url, poolclass=NullPool), url.database or "database", settings, journal)
    except ImportError as error:
        raise UserError(f"{shown} needs a driver that is not installed: {error}.") from None
    except SQLAlchemyError as error:
        reason = str(getattr(error, "orig", error)).strip().splitlines()[0]
        raise UserError(f"{shown} cannot be read: {reason}") from None
