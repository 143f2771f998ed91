"""How each word of a question matches each of a schema's relations and classes."""

from collections import defaultdict
from enum import IntEnum
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

from hyperqa.tasks.language import english
from hyperqa.tasks.language.lexicon import Role, Terms, lexicon_stems
from hyperqa.tasks.language.text import WORD, as_words, fold
from hyperqa.tasks.language.vectors import Vectors
from hyperqa.tasks.language.words import CUES, FUNCTION, LIGHT, stem, stems
from hyperqa.tasks.programs.nodes import forward_step, opposite
from hyperqa.tasks.programs.vocabulary import Vocabulary


class Match(IntEnum):
    """Kinds of match between a word and an action. Those before ARRIVES use the word up."""

    NOUN = 0  # the word names what the step leads to
    CONVERSE = 1  # or what it starts from
    VERB = 2
    BACK = 3
    HIGH = 4
    LOW = 5
    UNIT = 6
    ASK = 7
    PART = 8  # one word of a longer name
    CLASS = 9
    SPAN = 10  # the word is part of the name or amount
    CUE = 11  # the word calls for the op
    ARRIVES = 12  # the action gives members of the word's class
    OWN = 13  # the phrase is the schema's own, or the glossary's
    LONG = 14  # the phrase has several words
    BORROWED = 15
    LIKE = 16  # by the words' vectors
    LINK = 17
    FITS = 18  # the name has the step, or the amount is among its values
    NEAR = 19  # one more step would reach what the word matches
    FAR = 20  # two more would
    HAS = 21  # the name has the relation that the word matches


DIRECT = int(Match.ARRIVES)
_BY_ROLE: dict[Role, Match] = {
    "nouns": Match.NOUN,
    "converse": Match.CONVERSE,
    "verbs": Match.VERB,
    "back": Match.BACK,
    "high": Match.HIGH,
    "low": Match.LOW,
    "units": Match.UNIT,
    "asks": Match.ASK,
    "links": Match.LINK,
    "opposite": Match.LOW,
}
_UNSAID = frozenset("a an the be is are was were do does did have has x s i you they it of".split())  # noqa: SIM905
_LEAST_LIKENESS = 0.15
_SYNONYM_WEIGHT = 0.85  # of likeness to a synonym, beside likeness to the name itself
_SHARED_LETTERS = 5  # "director" and "directed" have different stems
_REMEMBERED = 20_000
Hits = dict[tuple[int, int], dict[Match, float]]  # by word and item. Items are the relations, then the classes.


class _Phrase(NamedTuple):
    item: int
    match: Match
    needed: tuple[str, ...]
    optional: tuple[str, ...]  # small words, without which the phrase matches half
    extras: tuple[Match, ...]
    strength: float


def _phrases(item: int, terms: Terms, is_class: bool) -> list[_Phrase]:
    phrases = []
    for role, listed in terms.phrases.items():
        for rank, phrase in enumerate(listed):
            strength = 1 / (1 + rank / 3) if role in ("high", "low") else 0.7 if phrase in terms.borrowed else 1.0
            for form in phrase.split("/"):
                words = tuple(word for word in stems(form) if word not in _UNSAID) or stems(form)[-1:]
                if role in ("high", "low"):
                    words = tuple(word for word in words if word not in ("more", "most")) or words
                needed = words if role == "asks" else tuple(word for word in words if word not in FUNCTION)
                match = Match.CLASS if is_class else _BY_ROLE[role] if needed else Match.LINK
                extras = [Match.OWN] * (phrase in terms.own) + [Match.BORROWED] * (phrase in terms.borrowed)
                optional = tuple(word for word in words if needed and word not in needed)
                if words:
                    phrases.append(
                        _Phrase(
                            item,
                            match,
                            needed or words,
                            optional,
                            (*extras, *[Match.LONG] * len(needed[1:2])),
                            strength,
                        )
                    )
    return phrases


def _closeness(phrase: _Phrase, where: list[int], words: list[str]) -> float:
    """How fully a phrase stands in a question, whose words are at these places."""
    if phrase.match != Match.ASK and where[1:]:
        in_order = where == sorted(where) and where[-1] - where[0] <= len(where) + len(phrase.optional) - 1
        if not in_order:  # "the number of flights" is no flight number
            return 0.0 if "number" in phrase.needed else 0.6
    return 1.0 if all(small in words for small in phrase.optional) else 0.5


@cache
def _grammar_words() -> list[str]:
    lists = english.load("words")
    return [*lists["function"].split(), *lists["light"].split(), *" ".join(lists["cues"]).split()]


class Matcher:
    def __init__(self, vocabulary: Vocabulary, vectors: Vectors) -> None:
        self.vocabulary, self.schema, self.vectors = vocabulary, vocabulary.schema, vectors
        self.first_class = len(vocabulary.relations)
        self.terms = vocabulary.relations + vocabulary.classes
        self._by_stem: dict[str, list[_Phrase]] = defaultdict(list)
        self._in_name: dict[str, list[int]] = defaultdict(list)
        self._by_opening: dict[str, list[tuple[str, int]]] = defaultdict(list)
        self._synonym_openings: dict[str, list[tuple[str, int]]] = defaultdict(list)
        self._name_stems: list[set[str]] = []
        name_words: list[list[str]] = []
        weights: list[float] = []
        for item, terms in enumerate(self.terms):
            for phrase in _phrases(item, terms, item >= self.first_class):
                self._by_stem[max(phrase.needed, key=len)].append(phrase)
            named = item < self.first_class or not vocabulary.is_unnamed[item - self.first_class]
            words = [fold(word) for word in terms.name.split() if word not in FUNCTION and named]
            said = [noun for noun in terms.phrases["nouns"][:8] if " " not in noun]
            said += [
                verb.removeprefix("be ").split()[0] for role in ("verbs", "back") for verb in terms.phrases[role][:8]
            ]
            said = [
                word
                for word in dict.fromkeys(said)
                if word not in FUNCTION and stem(word) not in LIGHT and word not in words
            ]
            for word in {stem(word) for word in said}:
                self._synonym_openings[word[:_SHARED_LETTERS]].append((word, item))
            name_words.append([*(words or [""]), *said])
            weights += [1.0] * len(words or [""]) + [_SYNONYM_WEIGHT] * len(said)
            self._name_stems.append({stem(word) for word in words})
            for word in self._name_stems[-1]:
                self._in_name[word].append(item)
                self._by_opening[word[:_SHARED_LETTERS]].append((word, item))
        phrases = [phrase for listed in self._by_stem.values() for phrase in listed]
        self._known = FUNCTION | LIGHT | CUES.keys() | self._in_name.keys()
        self._known |= {word for phrase in phrases for word in phrase.needed}
        said = " ".join(phrase for terms in self.terms for listed in terms.phrases.values() for phrase in listed)
        self._spellings = sorted({*WORD.findall(said), *_grammar_words()})
        self._name_vectors = vectors.embed([word for words in name_words for word in words])
        self._name_vectors *= np.array(weights, np.float32)[:, None]
        self._name_starts = np.cumsum([0, *map(len, name_words)])[:-1]
        full_names = [*vocabulary.schema.world.relations, *vocabulary.schema.classes]
        self.item_vectors = vectors.embed([terms.name for terms in self.terms]) + vectors.embed(
            list(map(as_words, full_names))
        )
        self.vector = lru_cache(_REMEMBERED)(self._vector)
        self.likeness = lru_cache(_REMEMBERED)(self._likeness)
        self.respelt = lru_cache(_REMEMBERED)(self._respelt)
        self.nearness = cache(self._nearness)

    def is_known(self, word_stem: str) -> bool:
        return word_stem in self._known

    def is_english(self, word: str) -> bool:
        return stem(word) in lexicon_stems() or self.vectors.is_word(word)

    def _respelt(self, word: str) -> str:
        """The schema's or the grammar's word of which this is a slip; else the word itself."""
        if len(word) < 4 or not word.isalpha() or stem(word) in self._known or self.is_english(word):
            return word
        near = process.extractOne(word, self._spellings, scorer=OSA.distance, score_cutoff=1 + (len(word) > 8))
        is_slip = near and near[0][0] == word[0] and (len(word) > 4 or near[0] in FUNCTION)
        return near[0] if near and is_slip else word

    def _vector(self, word: str) -> NDArray[np.float32]:
        return self.vectors.embed([word])[0]

    def _likeness(self, word: str) -> NDArray[np.float32]:
        """For each item, to the nearest word of its name or its commonest synonyms."""
        cosines = np.maximum.reduceat(self._name_vectors @ self.vector(word), self._name_starts)
        return np.where(cosines > _LEAST_LIKENESS, cosines, 0).astype(np.float32)

    def _nearness(self, item: int) -> NDArray[np.float32]:
        """For each step: whether it arrives at an item, is one more step from it, or two."""
        schema = self.schema
        if item >= self.first_class:
            home = schema.class_kinds[item - self.first_class]
            near = schema.neighbours(home) & schema.entity_kinds
        else:
            step = forward_step(item)
            home, near = 0, (schema.leaves[step] | schema.leaves[opposite(step)]) & schema.entity_kinds
        far = schema.neighbours(near) & schema.entity_kinds
        reached = [[bool(kinds & wanted) for wanted in (home, near, far)] for kinds in schema.arrives]
        reaches = np.array(reached)
        return (reaches & (reaches.cumsum(1) == 1)).astype(np.float32)

    def hits(self, words: list[str]) -> Hits:
        """`words` are stems; an empty one is part of a name."""
        places: dict[str, list[int]] = defaultdict(list)
        for place, word in enumerate(words):
            places[word].append(place)
        hits: Hits = defaultdict(dict)
        for word in places:
            for phrase in self._by_stem.get(word, ()):
                for anchor in places[word] if all(needed in places for needed in phrase.needed) else ():
                    where = [min(places[needed], key=lambda place: abs(place - anchor)) for needed in phrase.needed]
                    strength = phrase.strength * _closeness(phrase, where, words)
                    for place in where if strength else ():
                        found = hits[place, phrase.item]
                        found[phrase.match] = max(strength, found.get(phrase.match, 0))
                        found.update(dict.fromkeys(phrase.extras, 1.0))
            items = self._in_name.get(word, [])
            if not items and len(word) >= _SHARED_LETTERS:
                sharing = self._by_opening.get(word[:_SHARED_LETTERS], [])
                if word not in self._known:
                    sharing = sharing or self._synonym_openings.get(word[:_SHARED_LETTERS], [])
                items = [item for other, item in sharing if other.startswith(word) or word.startswith(other)]
            for item in items if word not in ("name", "number") else ():
                share = max(len(self._name_stems[item] & places.keys()), 1) / len(self._name_stems[item])
                for place in places[word]:
                    hits[place, item][Match.PART] = share
        return hits
