"""A commit's views in DuckDB: in a session, and as a file for the stock client."""

from __future__ import annotations

import os
import tempfile
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

from hyperqa.warehouse.manifest import Manifest
from hyperqa.warehouse.views import all_views, literal

if TYPE_CHECKING:
    import duckdb

CATALOG = "warehouse.duckdb"
CATALOG_STAMP = "warehouse.duckdb.stamp"


def new_session() -> duckdb.DuckDBPyConnection:
    import duckdb

    spill = Path(tempfile.gettempdir()) / f"hyperqa-{uuid.uuid4().hex}"
    return duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": str(spill)})


def create_views(connection: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest) -> None:
    views = [f"CREATE VIEW {name} AS {query}" for name, query in all_views(root, manifest).items()]
    connection.execute(";".join(["BEGIN", "CREATE SCHEMA stored", *views, "COMMIT"]))


def catalog_stamp(root: Path, manifest: Manifest) -> bytes:
    """What a catalog was made for. It holds absolute paths, so it also goes stale when the folder moves."""
    return f"{manifest.version} ".encode() + os.fsencode(root)


def catalog_content(root: Path, manifest: Manifest) -> bytes:
    """A database file that holds only the views."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder:
        made = Path(folder, CATALOG)  # DuckDB cannot write under a path that holds a question mark
        try:
            with new_session() as connection:
                connection.execute(f"ATTACH {literal(str(made))} AS warehouse (STORAGE_VERSION 'v1.0.0')")
                connection.execute("USE warehouse")
                create_views(connection, root, manifest)
                connection.execute("CHECKPOINT warehouse")  # closing would pass over a full disk in silence
        except duckdb.Error as error:
            raise OSError(f"{CATALOG} cannot be written: {error}") from error
        return made.read_bytes()
