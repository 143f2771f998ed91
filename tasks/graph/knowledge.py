"""One commit's tables, with the indexes that stages and models build over them."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any, TypeVar

import numpy as np
import polars as pl

from hyperqa.tasks.graph.arrays import Columns, Ints
from hyperqa.tasks.graph.edges import Graph
from hyperqa.tasks.graph.names import Names
from hyperqa.tasks.graph.schema import DESCRIBED, describe, lacks_schema
from hyperqa.tasks.graph.values import comparable_values
from hyperqa.tasks.graph.walks import count_routes
from hyperqa.tasks.graph.word_index import WordIndex
from hyperqa.tasks.language.text import answer_key
from hyperqa.warehouse import Warehouse


def keyed(texts: pl.Series) -> pl.Series:
    """`answer_key` of each text, computed once per distinct one."""
    distinct = texts.drop_nulls().unique()
    keys = pl.Series([answer_key(text) for text in distinct.to_list()], dtype=pl.String)
    return texts.replace_strict(distinct, keys, default=None, return_dtype=pl.String)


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
    """Everything is read or built on first use."""

    def __init__(self, store: Warehouse, files: dict[str, list[str]], walked: tuple[int, bool] | None = None) -> None:
        self.store, self.files, self._walked = store, files, walked
        self._tables: dict[str, pl.DataFrame] = {}
        self._replaced: dict[str, pl.DataFrame] = {}
        self._indexes: dict[str, Any] = {}

    def __getitem__(self, table: str) -> pl.DataFrame:
        if table in self._replaced:
            return self._replaced[table]
        if table not in self._tables:
            if table in DESCRIBED and lacks_schema(self.files):
                stored = {name: self.store.read(self.files[name]) for name in ("entities", "relations", "facts")}
                self._tables.update(describe(stored) | self._tables)
            else:
                self._tables[table] = self.store.read_table(table, self.files[table])
        return self._tables[table]

    def replacing(self, **tables: pl.DataFrame) -> "Knowledge":
        """The same knowledge base, and its indexes, with other photos."""
        other = copy(self)
        other._replaced = self._replaced | tables
        return other

    @property
    @_once
    def graph(self) -> Graph:
        return Graph(self["facts"], self["relations"]["relation"].to_list(), len(self["entities"]))

    @property
    @_once
    def names(self) -> Names:
        return Names(self["entities"], self.graph.in_degree)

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

    def name_of(self, entities: pl.Series) -> pl.Series:
        return self["entities"]["name"].gather(entities)

    def routes(self, seeds: Ints, hops: int, *, inverse: bool) -> pl.DataFrame:
        """The build's routes where it walked the same way, else freshly counted ones."""
        if self._walked == (hops, inverse) and len(seeds) > 100:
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
