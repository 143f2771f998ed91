"""The stored tables' columns as Polars types."""

import polars as pl

from hyperqa.warehouse import columns
from hyperqa.warehouse.columns import COLUMNS, RUN_TABLES, TAUGHT_TABLES

__all__ = ["RUN_TABLES", "SCHEMAS", "TAUGHT_TABLES", "conform"]

_TYPES: dict[str, pl.DataType] = {
    columns.Text: pl.String(),
    columns.Code: pl.Int32(),
    columns.Count: pl.Int64(),
    columns.Real: pl.Float32(),
    columns.Double: pl.Float64(),
    columns.Flag: pl.Boolean(),
    columns.Time: pl.Datetime("us"),
    columns.Bytes: pl.Binary(),
}


def _polars_type(sql: str) -> pl.DataType:
    return pl.List(_polars_type(sql.removesuffix("[]"))) if sql.endswith("[]") else _TYPES[sql]


SCHEMAS = {table: {name: _polars_type(sql) for name, sql in types.items()} for table, types in COLUMNS.items()}
_EMPTY = {table: pl.DataFrame(schema=schema) for table, schema in SCHEMAS.items()}


def conform(table: str, frame: pl.DataFrame | None = None) -> pl.DataFrame:
    """Give a frame the table's columns and types. Missing columns are null; no frame gives an empty table."""
    schema = SCHEMAS[table]
    if frame is None or frame.is_empty():
        return _EMPTY[table].clone()
    present = set(frame.columns)
    return frame.select(
        pl.col(name).cast(kind) if name in present else pl.lit(None, kind).alias(name) for name, kind in schema.items()
    )
