"""Tables that a reader fills as it goes."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl
import pyarrow as pa

from hyperqa.warehouse import UserError

ROWS_PER_BATCH = 100_000
Row = dict[str, Any]
Schema = Mapping[str, Any]


def _column(values: list[Any], kind: pl.DataType) -> pl.Series:
    try:
        # Polars builds list columns one row at a time, which is ten times slower than Arrow.
        listed = kind == pl.List(pl.String)
        return pl.Series(pa.array(values, pa.large_list(pa.large_string())) if listed else values, dtype=kind)
    except UnicodeEncodeError as error:
        raise UserError(f"The source holds half a character, in {error.object[:80]!a}.") from error


def frame_of(rows: list[Row], schema: Schema) -> pl.DataFrame:
    if not rows:
        return pl.DataFrame(schema=schema)
    return pl.DataFrame({name: _column([row.get(name) for row in rows], kind) for name, kind in schema.items()})


class GrowingTable:
    """Takes whole frames, or single rows that it packs into Arrow batch by batch. A column left out is null."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._pending: list[Row] = []
        self._packed = [frame_of([], schema)]

    def __len__(self) -> int:
        return len(self._pending) + sum(map(len, self._packed))

    def _pack(self) -> None:
        if self._pending:
            self._packed.append(frame_of(self._pending, self._schema))
            self._pending = []

    def add_rows(self, rows: Iterable[Row]) -> None:
        self._pending += rows
        if len(self._pending) >= ROWS_PER_BATCH:
            self._pack()

    def add_frame(self, frame: pl.DataFrame) -> None:
        self._pack()
        if len(frame):
            columns = (
                (pl.col(name) if name in frame else pl.lit(None)).cast(kind).alias(name)
                for name, kind in self._schema.items()
            )
            self._packed.append(frame.select(columns))

    def frame(self) -> pl.DataFrame:
        self._pack()
        return pl.concat(self._packed, rechunk=False)

    def take(self) -> pl.DataFrame:
        """All rows, leaving the table empty."""
        frame = self.frame()
        del self._packed[1:]
        return frame
