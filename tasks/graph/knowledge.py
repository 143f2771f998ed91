"""One commit's tables, with the indexes that stages and models build over them."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any, TypeVar

import numpy as np
import polars as pl

from hyperqa.tasks.graph.arrays import Columns, EntityCodes
from hyperqa.tasks.graph.edges import Graph, edge_arrays
from hyperqa.tasks.graph.indexes import Arrays, as_arrays, open_index, write_index
from hyperqa.tasks.graph.name_index import keys_of, name_arrays
from hyperqa.tasks.graph.names import Names
from hyperqa.tasks.graph.schema import DESCRIBED, describe, lacks_schema
from hyperqa.tasks.graph.values import comparable_values
from hyperqa.tasks.graph.walks import count_routes
from hyperqa.tasks.graph.word_index import WordIndex
from hyperqa.tasks.language.text import answer_key
from hyperqa.warehouse import Warehouse
from hyperqa.warehouse.columns import COLUMNS

GRAPH = ("entities", "relations", "facts")
_MIN_SEEDS_FOR_STORED_ROUTES = 100  # fewer are counted faster than the table is read


def keyed(texts: pl.Series) -> pl.Series:
    """`answer_key` of each text."""
    return keys_of(texts.cast(pl.String), answer_key)


Index = TypeVar("Index")


def _once(make: Callable[["Knowledge"], Index]) -> Callable[["Knowledge"], Index]:
    """Like `cached_property`, but shared with the copies that `replacing` makes."""

    @wraps(make)
    def get(knowledge: "Knowledge") -> Index:
        if make.__name__ not in knowledge._indexes:
            knowledge._indexes[make.__name__] = make(knowledge)
        return knowledge._indexes[make.__name__]

    return get


class Knowledge:
    """Everything is read, mapped or built on first use."""

    def __init__(self, store: Warehouse, files: dict[str, list[str]], walked: tuple[int, bool] | None = None) -> None:
        self.store = store
        self.files = files
        self._walked = walked  # the build's hops, and whether it went backwards
        self._tables: dict[str, pl.DataFrame] = {}  # those that stand in for stored ones
        self.stored = self  # in a copy with other photos, still the warehouse's own
        self._read: dict[str, pl.DataFrame] = {}
        self._indexes: dict[str, Any] = {}

    def __getitem__(self, table: str) -> pl.DataFrame:
        if table in self._tables:
            return self._tables[table]
        if table not in self._read:
            if table in DESCRIBED and lacks_schema(self.files):
                self._read.update(describe({name: self.store.read(self.files[name]) for name in GRAPH}))
            else:
                self._read[table] = self.store.read_table(table, self.files[table])
        return self._read[table]

    def replacing(self, **tables: pl.DataFrame) -> "Knowledge":
        """The same knowledge base, and its indexes, with other photos."""
        other = copy(self)
        other._tables = self._tables | tables
        return other

    @property
    def _graph_files(self) -> list[str]:
        return [file for table in GRAPH for file in self.files.get(table, [])]

    def _mapped(self, index: str) -> Arrays | None:
        return None if self._tables.keys() & GRAPH else open_index(self.store, index, self._graph_files)

    def _edge_arrays(self) -> Arrays:
        return edge_arrays(self["facts"], len(self["relations"]), len(self["entities"]))

    def _name_arrays(self) -> Arrays:
        references = np.bincount(self["facts"]["tail"].to_numpy(), minlength=len(self["entities"]))
        return name_arrays(self["entities"], references)

    def write_indexes(self) -> list[str]:
        """Store what `graph`, `names` and `entity_rows` read, so that no later process has to build it."""
        builders = {"edges": self._edge_arrays, "names": self._name_arrays}
        builders["entities"] = lambda: as_arrays(**self["entities"].to_dict())
        return [write_index(self.store, index, self._graph_files, build()) for index, build in builders.items()]

    @property
    @_once
    def graph(self) -> Graph:
        return Graph(self._mapped("edges") or self._edge_arrays(), self["relations"]["relation"].to_list())

    @property
    @_once
    def names(self) -> Names:
        return Names(self._mapped("names") or self._name_arrays())

    @property
    @_once
    def _mapped_entities(self) -> Arrays | None:
        return self._mapped("entities")

    @property
    @_once
    def literal(self) -> np.ndarray:
        """Whether each node is a value."""
        mapped = self._mapped_entities
        flags = pl.Series(mapped["literal"]) if mapped else self["entities"]["literal"]
        return flags.fill_null(False).to_numpy()

    @property
    @_once
    def words(self) -> WordIndex:
        return WordIndex(self["entities"])

    @property
    @_once
    def values(self) -> Columns:
        return comparable_values(self["values"])

    @property
    @_once
    def _spellings(self) -> pl.DataFrame:
        entities = self["entities"]
        spellings = pl.concat(
            [
                entities.select(answer="name", entity="code"),
                entities.filter(pl.col("entity") != pl.col("name")).select(answer="entity", entity="code"),
                entities.select(answer="aliases", entity="code").explode("answer").drop_nulls(),
            ]
        )
        return spellings.with_columns(key=keyed(spellings["answer"]))

    def _of_entities(self, column: str, entities: pl.Series | EntityCodes | list[int]) -> pl.Series:
        codes = (
            entities.cast(pl.Int64) if isinstance(entities, pl.Series) else pl.Series(np.asarray(entities, np.int64))
        )
        if "entities" in self._read or not (mapped := self._mapped_entities):
            return self["entities"][column].gather(codes)
        return pl.Series(column, mapped[column].take(codes.to_arrow()))

    def name_of(self, entities: pl.Series | EntityCodes | list[int]) -> pl.Series:
        return self._of_entities("name", entities)

    def id_of(self, entity: int) -> str:
        return str(self._of_entities("entity", [entity]).item())

    def entity_rows(self, entities: pl.Series | EntityCodes | list[int]) -> pl.DataFrame:
        """Some rows of `entities`, without reading the table."""
        return pl.DataFrame([self._of_entities(column, entities) for column in COLUMNS["entities"]])

    def members(self, name: str) -> EntityCodes:
        """The entities of one class, in order."""
        return self["classes"].filter(pl.col("class") == name)["entity"].to_numpy()

    def routes(self, seeds: EntityCodes, hops: int, *, inverse: bool) -> pl.DataFrame:
        """The build's routes where it walked the same way, else freshly counted ones."""
        if self._walked == (hops, inverse) and len(seeds) > _MIN_SEEDS_FOR_STORED_ROUTES:
            stored = self["routes"].drop("listed").filter(pl.col("seed").is_in(pl.Series(seeds).implode()))
            unseen = np.setdiff1d(seeds, stored["seed"].to_numpy())
            return pl.concat([stored, count_routes(self.graph, unseen, hops, inverse=inverse)])
        return count_routes(self.graph, seeds, hops, inverse=inverse)

    def gold(self, questions: pl.DataFrame) -> pl.DataFrame:
        """Each (question, answer) with the entities that it names, or a null. An exact spelling excludes looser
        ones.
        """
        answers = questions.select("question", answer="answers").explode("answer").drop_nulls()
        answers = answers.with_columns(key=keyed(answers["answer"]))
        if answers.is_empty():
            return answers.with_columns(entity=pl.lit(None, pl.Int32))
        exact = answers.join(self._spellings.drop("key"), on="answer")
        loose = answers.join(exact, on="answer", how="anti").join(self._spellings.drop("answer"), on="key", how="left")
        return pl.concat([exact, loose]).unique().sort("question", "answer", "entity")
