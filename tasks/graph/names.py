"""Finding entities by name in free text."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from hyperqa.tasks.graph.name_index import NameIndex
from hyperqa.tasks.language.text import WORD, fold, name_key, singulars, without_article

# How surely a mention names its entity.
EXACT = 1.0
ANY_CASE = 0.8
INFLECTED = 0.6
INITIALS = 0.4

MAX_NAMESAKES = 8
_MAX_PHRASE_WORDS = 4
_MAX_PHRASES = 100
_MAX_KEYS_COMPARED = 50_000  # among more, `nearest` compares only names that share a word, or nearly do
_NAMES_PER_WORD = 200

# Some knowledge bases have a song called "Who" or "In". These words link only when capitalised in mid-sentence.
FUNCTION_WORDS = frozenset(
    """a all among an and any are as at be by can did do does for from had has have he her his how i in is it its many
    me much of on or s she that the their them there these they this those to was were what when where which who whom
    whose why with you""".split()  # noqa: SIM905
)
_SYMBOLS = re.compile(r"(?<!\S)[^\w\s]+(?=\s|\?*$)")


class Mention(NamedTuple):
    entity: int
    start: int
    end: int
    score: float


def _spaced(text: str) -> str:
    return text.replace("_", " ")


class Names(NameIndex):
    """Finds names and aliases in text."""

    def _most_referenced(self, codes: list[int]) -> list[int]:
        return sorted(set(codes), key=lambda code: (-self._references[code], code))[:MAX_NAMESAKES]

    def resolve(self, name: str) -> list[int]:
        """The entities that an id or a whole name stands for. The exact spelling wins."""
        if (entity := self.with_id(name)) is not None:
            return [entity]
        key = name_key(name)
        entries = self.spellings(key)
        exact = [code for code, spelling in entries if _spaced(spelling) == _spaced(name)]
        return self._most_referenced(exact or [code for code, _ in entries if key])

    def resolve_loosely(self, name: str) -> list[int]:
        """As `resolve`, but in any case, singular or plural: for labels that come from another vocabulary."""
        key = without_article(name_key(name))
        forms = (key, *singulars(key), f"{key}s", f"a {key}", f"an {key}", f"the {key}") if key else ()
        return self._most_referenced([code for form in forms for code in self.called(form)])

    def _keys_like(self, words: list[str]) -> list[str]:
        if len(self._keys) <= _MAX_KEYS_COMPARED:
            return self._keys.array.to_pylist()
        alike = {near for word in set(words) - FUNCTION_WORDS for near, _ in self.near_words(word)[:_NAMES_PER_WORD]}
        entities = {entity for word in alike for entity in self.holding(word)[:_NAMES_PER_WORD].tolist()}
        return sorted({name_key(spelling) for entity in entities for spelling in self.spellings_of(entity)})

    def nearest(self, text: str, count: int = 5) -> list[str]:
        """The names closest to some phrase of the text."""
        from rapidfuzz import fuzz, process

        words = name_key(text).split()[:_MAX_PHRASES]
        sizes = range(1, _MAX_PHRASE_WORDS + 1)
        phrases = [words[start : start + size] for size in sizes for start in range(len(words) - size + 1)]
        wanted = [" ".join(phrase) for phrase in phrases if not {phrase[0], phrase[-1]} & FUNCTION_WORDS]
        keys = self._keys_like(words)
        if not wanted or not keys:
            return []
        closeness = process.cdist(wanted[:_MAX_PHRASES], keys, scorer=fuzz.ratio, workers=-1).max(axis=0)
        best = (-closeness).argsort(kind="stable")[:count]
        return [self.spellings(keys[place])[0][1] for place in best if closeness[place] > 0]

    def _matches(self, text: str, key: str, start: int, end: int) -> list[Mention]:
        """Entities for one span. `text` has spaces for underscores."""
        entries = self.spellings(key)
        exact = []
        for code, spelling in entries:
            first = WORD.search(spelling)
            begin = start - (first.start() if first else 0)
            if begin >= 0 and text.startswith(_spaced(spelling), begin):
                exact.append(Mention(code, begin, begin + len(spelling), EXACT))
        if FUNCTION_WORDS.issuperset(key.split()) and not (exact and start and text[start].isupper()):
            return []
        if exact:
            longest = max(mention.end - mention.start for mention in exact)
            spans = {mention.entity: mention for mention in exact if mention.end - mention.start == longest}
            return [spans[code] for code in self._most_referenced(list(spans))]
        score = ANY_CASE if entries else INFLECTED
        codes = [code for code, _ in entries] or [code for form in singulars(key) for code in self.called(form)]
        abbreviated = not codes and end - start > 1 and text[start:end].isupper()
        if abbreviated and (entity := self.with_initials(text[start:end])) is not None:
            score = INITIALS
            codes = [entity]
        return [Mention(code, start, end, score) for code in self._most_referenced(codes)] if codes else []

    def _spans(self, text: str) -> Iterator[list[Mention]]:
        words = list(WORD.finditer(text))
        spaced = _spaced(text)
        folded = [name_key(word[0]) for word in words]
        gaps = [text[a.end() : b.start()] for a, b in pairwise(words)] + [" "]
        # No name starts or ends inside an identifier or a number.
        bound = [
            ("_" in gap and " " not in gap) or (gap in (".", ",") and (folded[place] + folded[place + 1]).isdigit())
            for place, gap in enumerate(gaps)
        ]
        for first in range(len(words)):
            if first and bound[first - 1]:
                continue
            key = ""
            for last in range(first, len(words)):
                key += folded[last]
                if not bound[last] and (found := self._matches(spaced, key, words[first].start(), words[last].end())):
                    yield found
                if fold(gaps[last]) or not gaps[last]:  # an apostrophe alone folds to nothing, and joins its two sides
                    if not self.begins(key):
                        break
                    key += " "
        for symbols in _SYMBOLS.finditer(text):
            codes = [code for code, spelling in self.spellings("") if spelling == symbols[0] and spelling != "?"]
            if codes:
                yield [Mention(code, *symbols.span(), EXACT) for code in codes]

    def find(self, text: str) -> list[Mention]:
        """Mentions in reading order. A longer name hides those inside it; where two cross, the exact one wins."""
        spans = list(self._spans(text))
        outer = [
            span for span in spans if not any(_holds(text, other[0], span[0]) for other in spans if other is not span)
        ]
        chosen: list[list[Mention]] = []
        for span in sorted(outer, key=lambda span: (-span[0].score, span[0].start - span[0].end, span[0].start)):
            if all(span[0].end <= other[0].start or other[0].end <= span[0].start for other in chosen):
                chosen.append(span)
        return [mention for span in sorted(chosen, key=lambda span: span[0].start) for mention in span]

    def locate(self, entity: int, text: str) -> tuple[int, int] | None:
        """Where the text names one given entity, if it does."""
        spellings = self.spellings_of(entity)
        for case in (str, str.lower):
            for spelling in spellings:
                haystack = case(_spaced(text))
                needle = case(_spaced(spelling))
                start = haystack.find(needle)
                while start >= 0:
                    end = start + len(needle)
                    if not (haystack[start - 1 : start].isalnum() or haystack[end : end + 1].isalnum()):
                        return start, end
                    start = haystack.find(needle, start + 1)
        return None


def _holds(text: str, outer: Mention, inner: Mention) -> bool:
    """Whether one mention hides another. A loose match must add a real word: "the Eclipse's" means Eclipse."""
    if inner.start < outer.start or outer.end < inner.end or (outer.start, outer.end) == (inner.start, inner.end):
        return False
    added = name_key(f"{text[outer.start : inner.start]} {text[inner.end : outer.end]}").split()
    return outer.score >= inner.score or not FUNCTION_WORDS.issuperset(added)
