"""What a warehouse remembers of the forgotten: salted hashes, which recognise a name but do not spell it."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from functools import cache
from typing import Any, Literal

from hyperqa.tasks.language.text import name_key

Kind = Literal[
    "id",
    "only name",  # a name that no other entity had, and so still means them under another id
    "phrase",  # a spelling, wherever it stands in a text
    "whole text",  # a spelling too short to be told from other words inside a text
    "question",
    "face",
    "photo",
]
HASH_DIGITS = 24
HINT_DIGITS = 3  # of a phrase's first word: enough to pass over most words, and too few to guess it from
_JSON_ESCAPE = re.compile(r"\\u([0-9a-f]{4})")
_APOSTROPHES = re.compile("['’ʼ`]")


def words_of(text: str) -> str:
    """A text's words without case, accents or punctuation. A possessive ending becomes a word of its own."""
    text = _JSON_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    return name_key(_APOSTROPHES.sub(" ", text))


class Marks:
    """The marks of everyone in `Manifest.forgotten`."""

    def __init__(self, stored: dict[str, Any]) -> None:
        self._salt: str = stored.get("salt") or secrets.token_hex(16)
        self._people: dict[str, list[str]] = {person: list(marks) for person, marks in stored.get("people", {}).items()}
        self._all = {mark for marks in self._people.values() for mark in marks}
        self._hint = cache(lambda word: self._hash("hint", word)[:HINT_DIGITS])
        self._lengths: dict[str, set[int]] = {}  # of the phrases, in words, by hint
        for mark in self._all:
            self._note_hint(mark)

    def stored(self) -> dict[str, Any]:
        people = {person: sorted(set(marks)) for person, marks in self._people.items()}
        return {"salt": self._salt, "people": people} if people else {}

    def _hash(self, kind: str, text: str) -> str:
        return hashlib.sha256(f"{self._salt} {kind} {text}".encode(errors="replace")).hexdigest()[:HASH_DIGITS]

    def _note_hint(self, mark: str) -> None:
        hint, slash, length = mark.partition("/")
        if slash:
            self._lengths.setdefault(hint, set()).add(int(length))

    def add(self, entity: str, kind: Kind, texts: Iterable[str]) -> None:
        marks = self._people.setdefault(self._hash("id", entity), [])
        for text in filter(None, texts):
            marks.append(self._hash(kind, text))
            if kind == "phrase":
                words = text.split()
                marks.append(f"{self._hint(words[0])}/{len(words)}")
                self._note_hint(marks[-1])
        self._all.update(marks)

    def without(self, entity: str) -> "Marks":
        """All but the person who has this id, or had this name to themselves."""
        theirs = {self._hash("id", entity), self._hash("only name", words_of(entity))}
        people = {person: marks for person, marks in self._people.items() if theirs.isdisjoint(marks)}
        return Marks({"salt": self._salt, "people": people})

    def has(self, kind: Kind, text: str) -> bool:
        return self._hash(kind, text) in self._all

    def has_phrase_in(self, words: str) -> bool:
        split = words.split()
        return any(
            self.has("phrase", " ".join(split[start : start + length]))
            for start, word in enumerate(split)
            for length in self._lengths.get(self._hint(word), ())
        )
