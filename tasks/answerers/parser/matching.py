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
_COMMONEST = 8
_TOO_COMMON_IN_NAMES = ("name", "number")
Places = dict[str, list[int]]  # of each stem in a question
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


def _name_words(terms: Terms) -> list[str]:
    return [fold(word) for word in terms.name.split() if word not in FUNCTION]


def _synonyms(terms: Terms) -> list[str]:
    """The commonest single words for an item, beside those of its name."""
    nouns = [noun for noun in terms.phrases["nouns"][:_COMMONEST] if " " not in noun]
    verbs = terms.phrases["verbs"][:_COMMONEST] + terms.phrases["back"][:_COMMONEST]
    words = dict.fromkeys(nouns + [verb.removeprefix("be ").split()[0] for verb in verbs])
    own = _name_words(terms)
    return [word for word in words if word not in FUNCTION and stem(word) not in LIGHT and word not in own]


def _by_opening(words_of_items: list[list[str]]) -> dict[str, list[tuple[str, int]]]:
    """Each (stem, item), under the stem's first letters."""
    index = defaultdict(list)
    for item, words in enumerate(words_of_items):
        for word in dict.fromkeys(map(stem, words)):
            index[word[:_SHARED_LETTERS]].append((word, item))
    return index


class Matcher:
    def __init__(self, vocabulary: Vocabulary, vectors: Vectors) -> None:
        self.vocabulary = vocabulary
        self.schema = vocabulary.schema
        self.vectors = vectors
        self.first_class = len(vocabulary.relations)
        self.terms = vocabulary.relations + vocabulary.classes
        is_unnamed = [False] * self.first_class + vocabulary.is_unnamed
        names = [[] if unnamed else _name_words(terms) for terms, unnamed in zip(self.terms, is_unnamed, strict=True)]
        synonyms = list(map(_synonyms, self.terms))
        self._name_stems = [set(map(stem, words)) for words in names]
        self._in_names = _by_opening(names)
        self._in_synonyms = _by_opening(synonyms)
        self._index_phrases()
        self._embed_words(names, synonyms)
        identifiers = list(map(as_words, [*self.schema.world.relations, *self.schema.classes]))
        self.item_vectors = vectors.embed([terms.name for terms in self.terms]) + vectors.embed(identifiers)
        self.vector = lru_cache(_REMEMBERED)(self._vector)
        self.likeness = lru_cache(_REMEMBERED)(self._likeness)
        self.respelt = lru_cache(_REMEMBERED)(self._respelt)
        self.nearness = cache(self._nearness)

    def _index_phrases(self) -> None:
        self._by_stem: dict[str, list[_Phrase]] = defaultdict(list)
        self._known = {*FUNCTION, *LIGHT, *CUES}.union(*self._name_stems)
        for item, terms in enumerate(self.terms):
            for phrase in _phrases(item, terms, item >= self.first_class):
                self._by_stem[max(phrase.needed, key=len)].append(phrase)
                self._known.update(phrase.needed)
        said = " ".join(phrase for terms in self.terms for listed in terms.phrases.values() for phrase in listed)
        self._spellings = sorted({*WORD.findall(said), *_grammar_words()})

    def _embed_words(self, names: list[list[str]], synonyms: list[list[str]]) -> None:
        words: list[str] = []
        weights: list[float] = []
        self._first_words = []  # of each item
        for own, others in zip(names, synonyms, strict=True):
            self._first_words.append(len(words))
            words += [*(own or [""]), *others]
            weights += [1.0] * len(own or [""]) + [_SYNONYM_WEIGHT] * len(others)
        self._word_vectors = self.vectors.embed(words) * np.array(weights, np.float32)[:, None]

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
        cosines = np.maximum.reduceat(self._word_vectors @ self.vector(word), self._first_words)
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

    def _partly_named(self, word: str) -> list[int]:
        """The items whose name holds the word or, failing any, one that it grows from or into."""
        if word in _TOO_COMMON_IN_NAMES:
            return []
        sharing = self._in_names.get(word[:_SHARED_LETTERS], [])
        if (exact := [item for other, item in sharing if other == word]) or len(word) < _SHARED_LETTERS:
            return exact
        if not sharing and word not in self._known:
            sharing = self._in_synonyms.get(word[:_SHARED_LETTERS], [])
        return [item for other, item in sharing if other.startswith(word) or word.startswith(other)]

    def _match_phrase(self, hits: Hits, phrase: _Phrase, anchor: int, words: list[str], places: Places) -> None:
        where = [min(places[needed], key=lambda place: abs(place - anchor)) for needed in phrase.needed]
        strength = phrase.strength * _closeness(phrase, where, words)
        for place in where if strength else ():
            found = hits[place, phrase.item]
            found[phrase.match] = max(strength, found.get(phrase.match, 0))
            found.update(dict.fromkeys(phrase.extras, 1.0))

    def hits(self, words: list[str]) -> Hits:
        """`words` are stems; an empty one is a name or an amount."""
        places: Places = {}
        for place, word in enumerate(words):
            places.setdefault(word, []).append(place)
        hits: Hits = defaultdict(dict)
        for anchor, word in enumerate(words):
            for phrase in self._by_stem.get(word, ()):
                if all(needed in places for needed in phrase.needed):
                    self._match_phrase(hits, phrase, anchor, words, places)
            for item in self._partly_named(word):
                name = self._name_stems[item]
                hits[anchor, item][Match.PART] = max(len(name & places.keys()), 1) / max(len(name), 1)
        return hits
