"""Each row's id and name."""

from collections import Counter

import polars as pl

from hyperqa.tasks.readers.formats.cells import without_items
from hyperqa.tasks.readers.journal import counted
from hyperqa.tasks.readers.relational.kinds import GENERIC_CLASS, Kind, Link
from hyperqa.tasks.readers.relational.naming import (
    alias_columns,
    describing_columns,
    joined,
    number_column,
    numbered_names,
)
from hyperqa.tasks.readers.source import Source

col = pl.col


def _numbered_apart(texts: pl.Series) -> pl.Series:
    """Namesakes after the first are Springfield (2), Springfield (3)."""
    count = pl.int_range(1, pl.len() + 1).over("text")
    apart = pl.when(count > 1).then(pl.format("{} ({})", "text", count)).otherwise("text")
    return pl.DataFrame({"text": texts}).select(apart).to_series()


class Identities:
    """A row's id is `class/key`. Where its table has no key, it is the row's name."""

    def __init__(self, kinds: list[Kind], source: Source) -> None:
        self._source = source
        self._ids: dict[Kind, pl.Series] = {}
        self._names: dict[Kind, pl.Series] = {}
        self._shared_classes = Counter(kind.name for kind in kinds if not kind.extends)
        self._taken = pl.Series(dtype=pl.String)

    def _prefix(self, kind: Kind) -> str:
        if kind.table.id_prefix is not None:
            return kind.table.id_prefix
        return f"{kind.table.name if self._shared_classes[kind.name] > 1 else kind.name}/"

    def _plain_names(self, kind: Kind) -> pl.Series:
        """Names that need no other table: from the naming columns, else the key, else the row's number."""
        names = f"{kind.name} " + pl.int_range(1, len(kind.table) + 1, eager=True).cast(pl.String)
        if header := number_column(kind):
            names = numbered_names(kind, header).fill_null(names)
        if kind.naming:
            names = joined([without_items(kind[header]) for header in kind.naming], " ").fill_null(names)
        return names

    def _shown(self, kind: Kind, header: str) -> pl.Series:
        cells = without_items(kind[header])
        if not (link := kind.links.get(header)) or len(link.columns) > 1:
            return cells
        return self._plain_names(link.target).gather(link.target.rows_for(cells, link.target_columns)).fill_null(cells)

    def names(self, kind: Kind) -> pl.Series:
        if kind not in self._names:
            if kind.naming or number_column(kind) or not (headers := describing_columns(kind)):
                self._names[kind] = self._plain_names(kind)
            else:
                described = f"{kind.name} " + joined([self._shown(kind, header) for header in headers], " / ")
                self._names[kind] = described.fill_null(self._plain_names(kind))
        return self._names[kind]

    def ids(self, kind: Kind) -> pl.Series:
        if kind not in self._ids:
            self._ids[kind] = self._extending_ids(kind, kind.extends) if kind.extends else self._own_ids(kind)
        return self._ids[kind]

    def _extending_ids(self, kind: Kind, link: Link) -> pl.Series:
        cells = kind[link.columns[0]]
        own = self._prefix(link.target) + cells if link.target.key else cells
        return self.ids(link.target).gather(link.target.rows_for(cells, link.target_columns)).fill_null(own)

    def _own_ids(self, kind: Kind) -> pl.Series:
        if kind.key:
            ids = self._prefix(kind) + kind[kind.key].fill_null(self.names(kind))
        else:
            names = self.names(kind)
            ids = pl.select(
                pl.when(names.is_in(self._taken.implode())).then(self._prefix(kind) + names).otherwise(names)
            ).to_series()
            self._taken = pl.concat([self._taken, names])
        if ids.is_unique().all() or kind.table.id_prefix is not None:
            return ids
        if not (kind.key or kind.naming):
            return _numbered_apart(ids)
        # A named row that is repeated whole is one thing. Rows that differ are two, though they share a name.
        whole = joined([ids, *(cells.fill_null("") for cells in kind.table.columns.values())], "\0")
        first = whole.is_first_distinct()
        label = kind.table.label
        if repeats := int((~first).sum()):
            self._source.note(label, f"read once: {counted(repeats, 'repeated row')}")
        if namesakes := int(ids.filter(first).is_duplicated().sum()):
            self._source.note(label, f"kept apart: {namesakes:,} rows that share a {'key' if kind.key else 'name'}")
        return whole.replace_strict(whole.filter(first), _numbered_apart(ids.filter(first)))

    def linked(self, kind: Kind, link: Link) -> pl.DataFrame:
        """(row, cell, found), with the id that each cell points at. One that no row has is an entity of no class."""
        cells = kind.cells(link.columns)
        target = link.target
        ids = self.ids(target).gather(target.rows_for(cells["cell"], link.target_columns))
        cells = cells.with_columns(id=ids, found=ids.is_not_null())
        by_key = link.target_columns == (target.key,)
        if by_key and target.key in target.numeric:  # exports write 0 or -1 for none
            cells = cells.filter(col("found") | ~col("cell").is_in(["0", "-1"]))
        cells = cells.with_columns(col("id").fill_null(pl.lit(self._prefix(target)) + col("cell")))
        name = pl.lit(f"{target.name} " if by_key and target.key in target.numeric else "") + col("cell")
        self._source.names.add_frame(cells.filter(~col("found")).select(entity="id", name=name))
        return cells.select("row", "found", cell="id")

    def linked_once(self, kind: Kind, link: Link) -> pl.Series:
        """For each row, the id that it points at."""
        linked = self.linked(kind, link)
        rows = pl.int_range(len(kind.table), dtype=pl.UInt32, eager=True)
        linked = linked.unique("row", keep="first")
        return rows.replace_strict(linked["row"], linked["cell"], default=None, return_dtype=pl.String)

    def add_names(self, kind: Kind) -> None:
        """Give the source this table's names, aliases and class."""
        ids = self.ids(kind)
        spellings = [pl.DataFrame({"entity": ids, "name": self.names(kind)})]
        if kind.extends:
            spellings = [spellings[0].filter(~col("entity").is_in(self.ids(kind.extends.target).implode()))]
        for header in alias_columns(kind):
            cells = kind.cells((header,))
            spellings.append(pl.DataFrame({"entity": ids.gather(cells["row"]), "name": without_items(cells["cell"])}))
        for header in dict.fromkeys(filter(None, [number_column(kind), kind.key])):
            if kind.name != GENERIC_CLASS and (header in kind.numeric or not kind.naming):
                spellings.append(pl.DataFrame({"entity": ids, "name": f"{kind.name} " + kind[header]}))
        self._source.names.add_frame(pl.concat(spellings).drop_nulls())
        if kind.name != GENERIC_CLASS or kind.table.id_prefix is None:
            self._source.classes.add_frame(
                ids.to_frame("entity").drop_nulls().with_columns(pl.lit(kind.name).alias("class"))
            )
