"""Joins and groups as row numbers into arrays.

Answering one question takes hundreds of these steps over a few rows each, and a Polars step costs 0.1 ms at any size.
"""

from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints = NDArray[np.integer]  # counts, sizes and keys
EntityCodes = NDArray[np.integer]  # rows of the `entities` table
Steps = NDArray[np.integer]  # relations with a direction, as `edges.py` numbers them
RowNumbers = NDArray[np.integer]  # places in some other array
Columns = dict[str, NDArray]
Part = dict[str, Any]  # columns, where any but the first may be one value for every row


def spread(start: Ints, size: Ints) -> tuple[RowNumbers, RowNumbers]:
    """List the members of many ranges: which range each belongs to, and its index."""
    owner = np.arange(len(size)).repeat(size)
    return owner, np.arange(len(owner)) + (start - (size.cumsum() - size)).repeat(size)


def matches(left: NDArray, right: NDArray) -> tuple[RowNumbers, RowNumbers]:
    """Every pair of rows with equal keys, in the left's order."""
    order = right.argsort(kind="stable")
    ordered = right[order]
    start = ordered.searchsorted(left)
    owner, rows = spread(start, ordered.searchsorted(left, "right") - start)
    return owner, order[rows]


def find(wanted: NDArray, ordered: NDArray) -> RowNumbers:
    """Each key's first row among sorted keys, or -1."""
    rows = ordered.searchsorted(wanted)
    return np.where(rows < ordered.searchsorted(wanted, "right"), rows, -1)


def paired(high: Ints, low: Ints) -> Ints:
    """One key for two 32-bit codes, which sorts as they do."""
    return high.astype(np.int64) << 32 | low


def places(ordered: Ints) -> Ints:
    """Each row's place, from 0, among those with its key."""
    return np.arange(len(ordered)) - ordered.searchsorted(ordered)


def take(columns: Columns, rows: NDArray) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def columns_of(frame: pl.DataFrame) -> Columns:
    return {column.name: column.to_numpy() for column in frame}


def in_order(parts: list[Columns], key: str) -> Columns:
    """The rows of all the parts, sorted by one column. Equal ones keep their order."""
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return take(columns, columns[key].argsort(kind="stable"))


def stacked(parts: list[Part], defaults: dict[str, Any]) -> Columns:
    """One part below another. `defaults` gives each column's type, and its value where a part lacks it."""
    ends = [0, *accumulate(len(next(iter(part.values()))) for part in parts)]
    columns = {name: np.full(ends[-1], default) for name, default in defaults.items()}
    for part, start, end in zip(parts, ends, ends[1:], strict=False):
        for name in part.keys() & columns.keys():
            columns[name][start:end] = part[name]
    return columns


class Groups:
    """Rows with equal keys. Groups are numbered in their keys' order."""

    def __init__(self, *keys: NDArray) -> None:
        self._order = np.lexsort(keys[::-1])
        opens = np.arange(len(self._order)) == 0
        for key in keys:
            ordered = key[self._order]
            opens[1:] |= ordered[1:] != ordered[:-1]
        self._starts = opens.nonzero()[0]
        self.first = self._order[self._starts]  # each group's earliest row
        self.of_row = np.empty_like(self._order)
        self.of_row[self._order] = opens.cumsum() - 1
        self.sizes = np.bincount(self.of_row)

    def reduce(self, how: np.ufunc, values: NDArray) -> NDArray:
        return how.reduceat(values[self._order], self._starts)
