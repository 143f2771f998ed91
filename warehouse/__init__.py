"""A folder of immutable Parquet files behind one manifest, served through DuckDB."""

from hyperqa.warehouse.errors import UserError
from hyperqa.warehouse.query import connect
from hyperqa.warehouse.store import Warehouse

__all__ = ["UserError", "Warehouse", "connect"]
