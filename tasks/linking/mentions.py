"""Names as people type them: whole, in part, inflected or misspelt. Rivals are all kept, for a model to weigh."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

import inflection
from rapidfuzz.distance import OSA

from hyperqa.tasks.graph.names import Names
from hyperqa.tasks.language.lexicon import other_names
from hyperqa.tasks.language.text import WORD, fold, name_key, singulars
from hyperqa.tasks.language.words import FUNCTION, stem

How = Literal["exact", "loose", "part", "typo"]
HOWS: tuple[How, ...] = ("exact", "loose", "part", "typo")
MAX_HOLDERS = 300  # a word in more names than this picks out none of them
MAX_NAME_WORDS = 10  # longer text is a description, whose words are no names
_MIN_TYPO_LETTERS = 4
_MIN_LOWER_CASE_TYPO = 6  # letters
_REMEMBERED = 100_000
_SIGNS = {">": "over", "<": "under", ">=": "minimum", "<=": "maximum", "=": "equals", "%": "percent", "#": "number"}
_TOKEN = re.compile(rf"{WORD.pattern}|[<>]=?|[=%#]")
_DERIVING = re.compile(r"(ist|ician|ian|eous|ous|ish)s?$")
_APOSTROPHES = "'’ʼ`"


class Token(NamedTuple):
    start: int
    end: int
    word: str  # folded
    stem: str


class Mention(NamedTuple):
    first: int  # token
    last: int
    codes: tuple[int, ...]
    how: How
    ordinary: bool = False  # its words are ordinary ones, so it need not be meant as a name

    def overlaps(self, other: "Mention") -> bool:
        return self.first <= other.last and other.first <= self.last


def tokenize(text: str) -> list[Token]:
    tokens = []
    for match in _TOKEN.finditer(text):
        word = _SIGNS.get(match[0]) or fold(match[0])
        if word == "no" and text[match.end() : match.end() + 1] == ".":
            word = "number"
        tokens.append(Token(match.start(), match.end(), word, stem(word)))
    return tokens


def _derived_from(word: str) -> list[str]:
    """What a word for a person or a quality may be made from: "chemists" from chemistry, "elves" from elf."""
    root = _DERIVING.sub("", word)
    endings = ("", "y", "ry", "s", "e", "ics", "ing") if root != word and len(root) > 2 else ()
    return [root + ending for ending in endings] + [inflection.singularize(word), re.sub(r"ists?$", "istry", word)]


def _is_like(typed: str, word: str) -> bool:
    edits = 0 if typed.isdigit() or len(word) < _MIN_TYPO_LETTERS else 1 if len(word) < 8 else 2
    return OSA.distance(typed, word, score_cutoff=edits) <= edits or (len(typed) == 1 and word.startswith(typed))


class Finder:
    """`is_known` says whether a stem means something to the schema or the grammar, and `is_english` a word."""

    def __init__(
        self,
        names: Names,
        extra: dict[str, list[int]],
        is_nameable: Callable[[int], bool],
        is_known: Callable[[str], bool],
        is_english: Callable[[str], bool],
    ) -> None:
        self._names, self._is_nameable, self._is_known, self._is_english = names, is_nameable, is_known, is_english
        self._extra: dict[str, list[tuple[int, str]]] = {}
        self._extra_openings: set[str] = set()
        for name, codes in extra.items():
            words = name_key(name).split()
            self._extra.setdefault(" ".join(words), []).extend((code, name) for code in codes)
            self._extra_openings.update(" ".join(words[:count]) for count in range(1, len(words)))
        self._extra_openings.update(name.rsplit(" ", count)[0] for name in other_names() for count in (1, 2, 3))
        self._lookup = lru_cache(_REMEMBERED)(self._find_key)
        self._is_in_a_name = lru_cache(_REMEMBERED)(lambda word: len(names.holding(word)) > 0)
        self._holders = lru_cache(_REMEMBERED)(self._find_holders)

    def _spellings(self, key: str) -> list[tuple[int, str]]:
        found = [*self._names.spellings(key), *self._extra.get(key, ())]
        return [(code, spelling) for code, spelling in found if self._is_nameable(code)]

    def _other_names(self, key: str) -> list[tuple[int, str]]:
        others = (name_key(name) for form in (key, *singulars(key)) for name in other_names().get(form, ()))
        return next(filter(None, map(self._spellings, others)), [])

    def _run_together(self, words: list[str]) -> list[tuple[int, str]]:
        """What is named by two words that were typed apart: "stand up", "Mc Donald"."""
        word = "".join(words)
        if len(words) != 2 or not FUNCTION.isdisjoint(words) or not self._is_in_a_name(word):
            return []
        is_ordinary = all(map(self._is_english, words))
        return self._spellings(word) or ([] if is_ordinary else [(code, word) for code in self._holders(word)[0]])

    def _find_key(self, key: str) -> tuple[list[tuple[int, str]], How, bool]:
        """What has this key, how nearly, and whether a longer name starts with it."""
        words = key.split()
        if words[1:] and not self._is_in_a_name(words[0]):  # most keys end here, at a tenth of the cost
            joined = self._run_together(words)
            if key not in other_names() and key not in self._extra and key not in self._extra_openings:
                return joined, "loose", False
        goes_on = self._names.begins(key) or key in self._extra_openings or self._names.begins(f"the {key}")
        if found := self._spellings(key):
            return found, "exact", goes_on
        forms = [*singulars(key), f"{key}s", f"the {key}", key.replace(" ", "")]
        forms += _derived_from(key) if not self._is_known(stem(key)) else []
        return next(filter(None, map(self._spellings, forms)), self._other_names(key)), "loose", goes_on

    def _whole_at(self, text: str, tokens: list[Token], first: int) -> Iterator[Mention]:
        key = ""
        for last in range(first, len(tokens)):
            key += tokens[last].word
            end = tokens[last].end
            found, how, goes_on = self._lookup(key)
            # No name ends inside an identifier or a number.
            inside = text[end : end + 1] == "_" and text[end + 1 : end + 2].isalnum()
            inside |= key[-1].isdigit() and text[end : end + 1] in (".", ",") and text[end + 1 : end + 2].isdigit()
            inside |= how != "exact" and last > first and tokens[last].word == "s"  # a possessive is no plural
            if found and not inside and (mention := self._mention(text, tokens, first, last, found, how)):
                yield mention
                if how == "exact" and len(key) > 3 and (also := self._other_names(key)):  # German, or of Germany
                    yield Mention(first, last, tuple(code for code, _ in also), "loose", True)
            if text[end : end + 1] in _APOSTROPHES and text[end + 1 : end + 2].isalnum():
                continue
            if not goes_on and last > first:
                return
            key += " "

    def _mention(
        self, text: str, tokens: list[Token], first: int, last: int, found: list[tuple[int, str]], how: How
    ) -> Mention | None:
        start, said = tokens[first].start, tokens[first : last + 1]
        spaced = text.replace("_", " ")
        spelt = [(code, name) for code, name in found if spaced.startswith(name.replace("_", " "), start)]
        capital = bool(spelt) and start > 0 and text[start].isupper()
        if all(token.word in FUNCTION for token in said):
            follows_article = first > 0 and tokens[first - 1].word == "the" and said[0].word == "us"
            if not (follows_article or (capital and said[0].word != "i")):
                return None
        # Lower case says nothing of which namesake is meant, unless the name is written with more than its words.
        longest = max((len(name) for _, name in spelt), default=0)
        telling = (
            not text[start : start + longest].islower() or longest > said[-1].end - start or len(spelt) == len(found)
        )
        codes = (
            [code for code, name in spelt if len(name) == longest] if spelt and telling else [code for code, _ in found]
        )
        is_small_number = first == last and said[0].word.isdigit() and len(said[0].word) < 3
        ordinary = is_small_number or (not capital and all(self._is_known(token.stem) for token in said))
        return Mention(first, last, tuple(dict.fromkeys(codes)), how, ordinary)

    def _whole(self, text: str, tokens: list[Token]) -> list[Mention]:
        found: list[Mention] = []
        for first, token in enumerate(tokens):
            before = text[max(token.start - 2, 0) : token.start]
            if not (len(before) == 2 and before[0].isalnum() and before[1] in f"_{_APOSTROPHES}"):
                found += self._whole_at(text, tokens, first)
        return found

    def _find_holders(self, word: str) -> tuple[dict[int, list[str]], bool]:
        """The words of each name that holds this word or, failing any, a near spelling; and which it was."""
        forms, typo = [word, *singulars(word)], False
        if not any(len(self._names.holding(form)) for form in forms):
            if len(word) < _MIN_TYPO_LETTERS or not word.isalpha() or self._is_english(word) or word in other_names():
                return {}, False
            near = self._names.near_words(word)
            forms, typo = [other for other, edits in near if edits == near[0][1] and _is_like(word, other)], True
        holders: dict[int, list[str]] = {}
        for form in forms:
            codes = self._names.holding(form)
            for code in filter(self._is_nameable, codes.tolist() if len(codes) <= MAX_HOLDERS else []):
                spellings = (name_key(spelling).split() for spelling in self._names.spellings_of(code))
                words = next((words for words in spellings if form in words), [])
                if 0 < len(words) <= MAX_NAME_WORDS:
                    holders[code] = words
        return holders, typo

    def _part_at(self, text: str, tokens: list[Token], seed: int) -> Mention | None:
        holders, typo = self._holders(tokens[seed].word)
        first = last = seed
        for side in (-1, 1):
            place = seed + side
            while holders and 0 <= place < len(tokens):
                token = tokens[place]
                exactly = token.word in FUNCTION or (self._is_known(token.stem) and len(token.word) > 1)
                fits = {
                    code: words
                    for code, words in holders.items()
                    if token.word in words or (not exactly and any(_is_like(token.word, word) for word in words))
                }
                if not fits:
                    break
                if token.word not in FUNCTION:
                    holders, first, last = fits, min(first, place), max(last, place)
                place += side
        count, token = last - first + 1, tokens[seed]
        if whole := {code: words for code, words in holders.items() if len(words) == count}:
            return Mention(first, last, tuple(whole), "typo")
        ordinary = count == 1 and text[token.start].islower() and self._is_english(token.word)
        if typo and count == 1 and text[token.start].islower() and len(token.word) < _MIN_LOWER_CASE_TYPO:
            return None  # a slip in a part of a name is too little to go on
        if ordinary:  # one everyday word of a long title is no mention of it
            holders = {code: words for code, words in holders.items() if len(words) <= 3}
        return Mention(first, last, tuple(holders), "typo" if typo else "part", ordinary) if holders else None

    def _parts(self, text: str, tokens: list[Token], whole: list[Mention]) -> Iterator[Mention]:
        covered = {place for mention in whole for place in range(mention.first, mention.last + 1)}

        def is_open(place: int) -> bool:
            if not 0 <= place < len(tokens) or place in covered or tokens[place].word in FUNCTION:
                return False
            token = tokens[place]
            return not self._is_known(token.stem) or (place > 0 and text[token.start].isupper())

        for place, token in enumerate(tokens):
            beside_unknown = (
                place in covered and token.word not in FUNCTION and (is_open(place - 1) or is_open(place + 1))
            )
            if (token.word.isdigit() and len(token.word) < 5) or not (is_open(place) or beside_unknown):
                continue
            mention = self._part_at(text, tokens, place)
            if mention is None and text[token.start : token.end].isupper():  # initials
                codes = tuple(found.entity for found in self._names.find(text[token.start : token.end]))
                mention = Mention(place, place, codes, "part") if codes else None
            if mention and any(map(is_open, range(mention.first, mention.last + 1))):
                covered.update(range(mention.first, mention.last + 1))
                yield mention

    def _hides(self, outer: Mention, inner: Mention, tokens: list[Token]) -> bool:
        """ "New York" hides "York", but "Ohio River" leaves "Ohio", since "river" means something by itself."""
        if outer is inner or not (outer.first <= inner.first and inner.last <= outer.last):
            return False
        added = tokens[outer.first : inner.first] + tokens[inner.last + 1 : outer.last + 1]
        if set(inner.codes) <= set(outer.codes) and added:
            return True
        return bool(added) and (
            not all(self._is_known(token.stem) for token in added) or inner.ordinary > outer.ordinary
        )

    def find(self, text: str, tokens: list[Token]) -> list[Mention]:
        """In reading order."""
        found = self._whole(text, tokens)
        found += self._parts(text, tokens, found)
        kept = [inner for inner in found if not any(self._hides(outer, inner, tokens) for outer in found)]
        return sorted(kept, key=lambda mention: (mention.first, mention.last))
