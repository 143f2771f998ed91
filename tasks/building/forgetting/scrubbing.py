"""Taking the forgotten out of any table or document, by its columns' names and types.

A new table needs no code here. A row goes if it holds a forgotten entity's code or id, a text that names them, or one
of their faces, photos or questions.
"""

import re
import secrets
from collections.abc import Callable, Collection, Mapping
from functools import cache
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import polars as pl

from hyperqa.tasks.building.forgetting.marks import Kind, Marks, words_of
from hyperqa.tasks.vision.boxes import BOX
from hyperqa.warehouse import Warehouse
from hyperqa.warehouse.schemas import conform

ENTITY_CODE = re.compile(r"entity|head|tail|seed|node\d")
# These hold the product's or the schema's words, which someone's name may happen to spell.
_NEVER_NAMES = re.compile(
    r".*_classes|(gold_)?relations?|predicate|class|qualifier|unit|value_type|folds|part|wording|source|model|split"
    r"|metric|operator|settings|run_id|evaluation_id|data_version|digest"
)
_FIELD = re.compile("[a-z]+")
_OF_ITS_ENTITY = ("name", "aliases", "file")  # beside an `entity`, these are that entity's, even if it is a namesake
_PHOTO_TEXTS = ("caption", "people")  # a photo stays when only these name someone
_WHO_IS_PICTURED = ("gallery", "faces", "face_names")
col = pl.col

Tables = Mapping[str, pl.DataFrame]


def face_keys(frame: pl.DataFrame) -> pl.Series:
    """A detector's box, to the last bit, tells one face from all others."""
    return frame.select(pl.concat_str(col(BOX).cast(pl.Float32), separator=" ")).to_series()


def question_keys(frame: pl.DataFrame) -> pl.Series:
    return frame.select(pl.concat_str("text", "image", separator="\n", ignore_nulls=True)).to_series()


def _holds_text(kind: Any) -> bool:
    return _holds_text(kind.inner) if isinstance(kind, pl.List) else kind == pl.String


def _rows_where(column: pl.Series, test: Callable[[str], bool]) -> pl.Series:
    """The rows with a text, at any depth of lists, that passes a test. Each distinct text is tested once."""
    texts = column.to_frame("text").with_row_index("row")
    while isinstance(texts["text"].dtype, pl.List):
        texts = texts.explode("text")
    passed = pl.Series([text for text in texts["text"].drop_nulls().unique() if test(text)], dtype=pl.String)
    rows = texts.filter(col("text").is_in(passed.implode()))["row"]
    return pl.int_range(len(column), eager=True).cast(rows.dtype).is_in(rows.implode())


def _renumbered(codes: pl.Series, gone: pl.Series) -> pl.Series:
    """Codes count rows, so they close up."""
    gaps = np.searchsorted(gone.sort().to_numpy(), codes.fill_null(0).to_numpy())
    return (codes - pl.Series(gaps)).cast(codes.dtype)


class Scrubber:
    """It is made from one version of the tables, whose codes it then takes out of any other table."""

    def __init__(self, marks: Marks, tables: Tables) -> None:
        self.marks = marks
        self.photos: set[str] = set()  # the digests of further photos to leave out
        self.removed_rows = 0
        entities = tables["entities"]
        is_forgotten = _rows_where(entities["entity"], lambda entity: marks.has("id", entity))
        is_forgotten |= _rows_where(entities["name"], lambda name: marks.has("only name", words_of(name)))
        self._ids = set(entities.filter(is_forgotten)["entity"])

        alike = entities.filter(~is_forgotten & self._spelt_like(entities))
        values = alike.filter(col("literal"))
        self.namesakes = alike.join(values, on="code", how="anti")  # other entities, such as a son of the same name
        self._others_ids = set(self.namesakes["entity"])
        spellings = self.namesakes.select(pl.concat_list("entity", "name", col("aliases").fill_null([])))
        keys = {words_of(spelling) for row in spellings.to_series() for spelling in row}
        self._longer_names = sorted((key for key in keys if not marks.has("phrase", key)), key=len, reverse=True)
        self.names_someone = cache(self._names_someone)

        codes = pl.concat([entities.filter(is_forgotten)["code"], values["code"]])
        self._entities = pl.concat([codes, self._known_only_through(codes, tables)]).unique()
        self._questions = pl.Series(dtype=pl.Int32)
        if "questions" in tables:
            self._questions = tables["questions"].filter(self._theirs("questions", tables["questions"]))["question"]

    def _spelt_like(self, entities: pl.DataFrame) -> pl.Series:
        def has_phrase(text: str) -> bool:
            return self.marks.has_phrase_in(words_of(text))

        spellings = entities.select(pl.concat_list("entity", "name", col("aliases").fill_null([]))).to_series()
        return _rows_where(spellings, has_phrase)

    @staticmethod
    def _known_only_through(codes: pl.Series, tables: Tables) -> pl.Series:
        """Such as a date of birth or an address that no other fact or photo has."""
        facts = tables["facts"]
        others = facts.filter(~col("head").is_in(codes.implode()), ~col("tail").is_in(codes.implode()))
        tails = facts.filter(col("head").is_in(codes.implode()))["tail"]
        pictured = [tables[table]["entity"] for table in _WHO_IS_PICTURED if table in tables]
        pictured += [frame["people"].explode() for frame in tables.values() if "people" in frame.columns]
        alone = tables["entities"].filter(
            col("code").is_in(tails.implode()),
            ~col("code").is_in(pl.concat([others["head"], others["tail"]]).implode()),
            ~col("entity").is_in(pl.concat([pl.Series(dtype=pl.String), *pictured]).drop_nulls().implode()),
        )
        return alone["code"]

    def _is_their_id(self, text: str) -> bool:
        return text in self._ids or self.marks.has("id", text)

    def _names_someone(self, text: str) -> bool:
        words = words_of(text)
        if self.marks.has("whole text", words):
            return text not in self._others_ids
        if text in self._others_ids or not self.marks.has_phrase_in(words):
            return False
        for name in self._longer_names:
            words = f" {words} ".replace(f" {name} ", " / ")
        return self.marks.has_phrase_in(words)

    def _means_someone(self, text: str) -> bool:
        return self._is_their_id(text) or self.names_someone(text)

    def _marked(self, kind: Kind, keys: pl.Series) -> pl.Series:
        return _rows_where(keys, lambda key: self.marks.has(kind, key))

    def _theirs(self, table: str, frame: pl.DataFrame) -> pl.Series:
        """The rows to remove."""
        if table == "entities":
            return frame["code"].is_in(self._entities.implode())
        theirs = pl.repeat(False, len(frame), eager=True)
        has_ids = frame.schema.get("entity") == pl.String
        for column in frame:
            if column.dtype == pl.Int32 and ENTITY_CODE.fullmatch(column.name):
                theirs |= column.is_in(self._entities.implode()).fill_null(False)
            elif column.dtype == pl.Int32 and column.name == "question":
                theirs |= column.is_in(self._questions.implode()).fill_null(False)
            elif not _holds_text(column.dtype) or _NEVER_NAMES.fullmatch(column.name):
                continue
            elif column.name in ("entity", "entities"):
                theirs |= _rows_where(column, self._means_someone)
            elif has_ids and column.name in _OF_ITS_ENTITY:
                theirs |= _rows_where(column, self.names_someone) & frame["entity"].is_null()
            else:
                theirs |= _rows_where(column, self.names_someone)
        if {"text", "image"} <= set(frame.columns):
            theirs |= self._marked("question", question_keys(frame))
        if set(BOX) <= set(frame.columns) and ("embedding" in frame.columns or table.startswith("face")):
            theirs |= self._marked("face", face_keys(frame))
        if "digest" in frame.columns:
            theirs |= _rows_where(frame["digest"], lambda key: key in self.photos or self.marks.has("photo", key))
        return theirs

    def _made_anonymous(self, frame: pl.DataFrame) -> pl.DataFrame:
        """In a photo they become someone unknown, so that the others keep their places and their scene."""
        if set(_PHOTO_TEXTS) <= set(frame.columns):
            people = [
                person for person in frame["people"].explode().drop_nulls().unique() if self._means_someone(person)
            ]
            frame = frame.with_columns(
                col("people").list.eval(pl.element().replace(people, "")) if people else col("people"),
                caption=pl.when(~_rows_where(frame["caption"], self.names_someone)).then("caption"),
            )
        if {"object_id", "entity"} <= set(frame.columns):
            frame = frame.with_columns(
                entity=pl.when(~_rows_where(frame["entity"], self._means_someone)).then("entity")
            )
        return frame

    def frame(self, table: str, frame: pl.DataFrame) -> pl.DataFrame:
        kept = self._made_anonymous(frame)
        kept = kept.filter(~self._theirs(table, kept))
        self.removed_rows += len(frame) - len(kept)
        for name, kind in frame.schema.items():
            if kind == pl.Int32 and (ENTITY_CODE.fullmatch(name) or (table, name) == ("entities", "code")):
                kept = kept.with_columns(_renumbered(kept[name], self._entities))
            elif kind == pl.Int32 and name == "question":
                kept = kept.with_columns(_renumbered(kept[name], self._questions))
        return kept

    def file(self, store: Warehouse, file: str) -> str:
        """A Parquet file without them: the same one, if it never held them."""
        stem = file.rpartition("-")[0]
        frame = store.read([file])
        kept = self.frame(PurePosixPath(stem).name, frame)
        return file if kept.equals(frame) else store.write_frame(stem, kept)

    def document(self, value: Any, words: Collection[str] | None = None) -> Any:
        """JSON with a stand-in for each text that names them, or is one of `words`. Lists keep their numbering."""
        stand_ins: dict[str, str] = {}

        def without_them(item: Any, field: str = "") -> Any:
            if isinstance(item, dict):
                # Keys are the code's own words, except in a vocabulary's counts and its taught words.
                is_counts = all(isinstance(inner, int | float) for inner in item.values())
                by_word = words is not None and (is_counts or field == "taught")
                return {
                    key if _FIELD.fullmatch(key) and not by_word else without_them(key): without_them(inner, key)
                    for key, inner in item.items()
                }
            if isinstance(item, list):
                return [without_them(inner) for inner in item]
            if isinstance(item, str) and (self.names_someone(item) or (words and words_of(item) in words)):
                return stand_ins.setdefault(item, f"(forgotten {secrets.token_hex(4)})")
            return item

        return without_them(value)


def with_facts_counted(store: Warehouse, tables: dict[str, list[str]]) -> dict[str, list[str]]:
    """`relations` says how many facts each has."""
    counts = store.read(tables["facts"]).group_by(code="relation").agg(facts=pl.len())
    relations = store.read(tables["relations"]).drop("facts").join(counts, on="code", how="left", maintain_order="left")
    counted = conform("relations", relations.with_columns(col("facts").fill_null(0)))
    return tables | {"relations": [store.write("relations", counted)]}
