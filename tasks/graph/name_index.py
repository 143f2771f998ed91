"""Entities by id, by name and by the words of their names, in arrays that can be mapped from disk."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import polars as pl

from hyperqa.tasks.graph.arrays import EntityCodes, Ints
from hyperqa.tasks.graph.indexes import Arrays, as_arrays
from hyperqa.tasks.graph.sorted_texts import SortedTexts, Texts, spelling_arrays
from hyperqa.tasks.language.text import name_key

MAX_WORDS_INDEXED = 24  # a longer name is prose
MIN_REFERENCES_FOR_INITIALS = 3
LETTERS_PER_EDIT = 4
MAX_EDITS = 2
_REMEMBERED = 2**17  # look-ups, since a set of questions repeats its words
_COMPLETED = 200  # keys or words that are weighed for one start
_PLAIN = r"^[A-Za-z0-9]+( [A-Za-z0-9]+)*$"  # every kind of key is just its lower case
col = pl.col

Spelling = tuple[int, str]  # an entity, and its name or one alias


def keys_of(texts: pl.Series, key: Callable[[str], str]) -> pl.Series:
    """A key for each text. Python sees only the distinct ones that hold more than plain words."""
    (rows,) = (~texts.str.contains(_PLAIN)).fill_null(False).to_numpy().nonzero()
    keys = texts.str.to_lowercase()
    if len(rows):
        odd = texts.gather(rows)
        distinct = odd.unique()
        keys.scatter(rows, odd.replace_strict(distinct, [key(text) for text in distinct.to_list()]))
    return keys


def _runs(name: str, ordered: pl.Series) -> Arrays:
    """A sorted column's distinct texts, and the row at which each starts."""
    runs = ordered.rle().struct.unnest()
    starts = np.r_[0, runs["len"].to_numpy().cumsum(dtype=np.int64)]
    return spelling_arrays(name, runs["value"]) | as_arrays(**{f"{name} starts": starts})


def _initials(spellings: pl.DataFrame) -> Arrays:
    """Each abbreviation stands for the entity that most facts point at."""
    known = spellings.filter(
        col("references") >= MIN_REFERENCES_FOR_INITIALS, col("name").str.contains(r"\p{Lu}.*\p{Lu}")
    )
    initials = col("name").str.replace_all("_", " ").str.extract_all(r"\b\p{Lu}").list.join("")
    best = known.sort("references", "name").with_columns(initials=initials).unique("initials", keep="last")
    best = best.sort("initials")
    return as_arrays(initials=best["initials"], initials_entity=best["code"])


def name_arrays(entities: pl.DataFrame, references: Ints) -> Arrays:
    """Wherever several entities share a key or a word, the one that most facts point at comes first."""
    named = entities.select("code", "name", "aliases", references=pl.Series(references))
    named = named.sort("references", descending=True, maintain_order=True)
    aliases = named.select("code", name="aliases", references="references").explode("name").drop_nulls()
    spellings = named.drop("aliases")
    if len(aliases):
        spellings = pl.concat([spellings, aliases])
        spellings = spellings.sort("references", "code", descending=[True, False], maintain_order=True)
    spellings = spellings.with_columns(key=keys_of(spellings["name"], name_key))
    by_key = spellings.sort("key", maintain_order=True)

    short = spellings.filter(col("key") != "", col("key").str.count_matches(" ", literal=True) < MAX_WORDS_INDEXED)
    words = short.select("code", word=col("key").str.split(" ")).explode("word").drop_nulls()
    words = words.sort("word", maintain_order=True)
    words = words.filter(col("code").ne_missing(col("code").shift()) | col("word").ne_missing(col("word").shift()))
    ids = entities.select("entity", "code").drop_nulls().sort("entity")
    return {
        **_runs("keys", by_key["key"]),
        **as_arrays(key_entity=by_key["code"], key_spelling=by_key["name"]),
        **_runs("words", words["word"]),
        **as_arrays(word_entity=words["code"]),
        **as_arrays(ids=ids["entity"], id_entity=ids["code"]),
        **as_arrays(references=references, name=entities["name"], aliases=entities["aliases"]),
        **_initials(spellings),
    }


def _edits_allowed(text: str) -> int:
    return min(len(text) // LETTERS_PER_EDIT, MAX_EDITS)


class NameIndex:
    """A *key* is a `name_key`, and a *word* is one word of a key."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._references = arrays["references"].to_numpy()
        self._keys = SortedTexts(arrays, "keys")
        self._key_starts = arrays["keys starts"].to_numpy().data
        self._key_entity = arrays["key_entity"].to_numpy().data
        self._key_spelling = Texts(arrays["key_spelling"])
        self._words = SortedTexts(arrays, "words")
        self._ids = SortedTexts(arrays, "ids")
        self._initials = SortedTexts(arrays, "initials")
        self.spellings = lru_cache(_REMEMBERED)(self._spellings)
        self.begins = lru_cache(_REMEMBERED)(self._begins)

    def _spellings(self, key: str) -> tuple[Spelling, ...]:
        place = self._keys.place(key)
        rows = range(0) if place is None else range(self._key_starts[place], self._key_starts[place + 1])
        return tuple((self._key_entity[row], self._key_spelling[row]) for row in rows)

    def _begins(self, key: str) -> bool:
        """Whether some longer name starts with these words."""
        return self._keys.any_starts_with(f"{key} ")

    def called(self, key: str) -> list[int]:
        """Every entity with this key for its name or an alias, the most referenced first."""
        return list(dict.fromkeys(entity for entity, _ in self.spellings(key)))

    def holding(self, word: str) -> EntityCodes:
        """Every entity with this word in its name or an alias, the most referenced first."""
        place = self._words.place(word)
        start, end = (0, 0) if place is None else self._arrays["words starts"].to_numpy()[place : place + 2]
        return self._arrays["word_entity"].to_numpy()[start:end]

    def completing(self, start: str, most: int) -> list[int]:
        """Entities whose key, or else one word of it, starts so. Of each kind, the most referenced come first."""
        by_key = {entity for key in self._keys.starting_with(start, _COMPLETED) for entity in self.called(key)}
        words = self._words.starting_with(start, _COMPLETED)
        by_word = {entity for word in words for entity in self.holding(word)[:most].tolist()}
        return sorted(by_key | by_word, key=lambda code: (code not in by_key, -self._references[code], code))[:most]

    def near_words(self, word: str, edits: int | None = None) -> list[tuple[str, int]]:
        """Words of names within some edits, the nearest first: by default one from 4 letters, and two from 8."""
        return self._words.near(word, _edits_allowed(word) if edits is None else edits)

    def near_names(self, key: str, edits: int | None = None) -> list[tuple[str, int]]:
        """As `near_words`, for whole keys."""
        return self._keys.near(key, _edits_allowed(key) if edits is None else edits)

    def with_id(self, identifier: str) -> int | None:
        place = self._ids.place(identifier)
        return None if place is None else self._arrays["id_entity"][place].as_py()

    def with_initials(self, initials: str) -> int | None:
        place = self._initials.place(initials)
        return None if place is None else self._arrays["initials_entity"][place].as_py()

    def spellings_of(self, entity: int) -> list[str]:
        """An entity's name, then its aliases."""
        return [self._arrays["name"][entity].as_py(), *(self._arrays["aliases"][entity].as_py() or [])]
