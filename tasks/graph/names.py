"""Finding entities by name in free text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from hyperqa.tasks.graph.arrays import Ints
from hyperqa.tasks.language.text import WORD, fold, name_key, singulars, without_article

EXACT, ANY_CASE, INFLECTED, INITIALS = 1.0, 0.8, 0.6, 0.4
MAX_NAMESAKES = 8
_MIN_REFERENCES_FOR_INITIALS = 3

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


class Names:
    """An index of names and aliases."""

    def __init__(self, entities: pl.DataFrame, references: Ints) -> None:
        self._entities, self._references = entities, references
        aliases = entities.select("code", name="aliases").explode("name").drop_nulls()
        self._spellings = pl.concat([entities.select("code", "name"), aliases])
        self._by_key: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for code, name in zip(*(column.to_list() for column in self._spellings), strict=True):
            self._by_key[name_key(name)].append((code, name))
        self._by_key = dict(self._by_key)
        self._most_words: dict[str, int] = {}
        for key in self._by_key:
            first, _, rest = key.partition(" ")
            if rest:
                self._most_words[first] = max(self._most_words.get(first, 0), key.count(" ") + 1)

    @cached_property
    def _by_id(self) -> dict[str, int]:
        return dict(zip(self._entities["entity"].to_list(), self._entities["code"].to_list(), strict=True))

    @cached_property
    def _by_initials(self) -> dict[str, int]:
        """Each abbreviation stands for the entity that most facts point at."""
        known = self._spellings.with_columns(references=self._references[self._spellings["code"].to_numpy()])
        initials = pl.col("name").str.replace_all("_", " ").str.extract_all(r"\b\p{Lu}").list.join("")
        known = known.filter(pl.col("references") >= _MIN_REFERENCES_FOR_INITIALS).sort("references", "name")
        return dict(known.select(initials, "code").iter_rows())

    def _most_referenced(self, codes: list[int]) -> list[int]:
        return sorted(set(codes), key=lambda code: (-self._references[code], code))[:MAX_NAMESAKES]

    def resolve(self, name: str) -> list[int]:
        """The entities that an id or a whole name stands for. The exact spelling wins."""
        if name in self._by_id:
            return [self._by_id[name]]
        key = name_key(name)
        entries = self._by_key.get(key, [])
        exact = [code for code, spelling in entries if _spaced(spelling) == _spaced(name)]
        return self._most_referenced(exact or [code for code, _ in entries if key])

    def resolve_loosely(self, name: str) -> list[int]:
        """As `resolve`, but in any case, singular or plural: for labels that come from another vocabulary."""
        key = without_article(name_key(name))
        forms = (key, *singulars(key), f"{key}s", f"a {key}", f"an {key}", f"the {key}") if key else ()
        return self._most_referenced([code for form in forms for code, _ in self._by_key.get(form, [])])

    def nearest(self, text: str, count: int = 5) -> list[str]:
        """The names closest to some phrase of the text."""
        from rapidfuzz import fuzz, process

        words, keys = name_key(text).split(), list(self._by_key)
        phrases = [words[start : start + size] for size in range(1, 5) for start in range(len(words) - size + 1)]
        wanted = [" ".join(phrase) for phrase in phrases if not {phrase[0], phrase[-1]} & FUNCTION_WORDS][:100]
        if not wanted or not keys:
            return []
        closeness = process.cdist(wanted, keys, scorer=fuzz.ratio, workers=-1).max(axis=0)
        best = (-closeness).argsort(kind="stable")[:count]
        return [self._by_key[keys[place]][0][1] for place in best if closeness[place] > 0]

    def _matches(self, text: str, key: str, start: int, end: int) -> list[Mention]:
        """Entities for one span. `text` has spaces for underscores."""
        entries, exact = self._by_key.get(key, []), []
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
        score = ANY_CASE
        if not entries:
            score, entries = INFLECTED, [entry for form in singulars(key) for entry in self._by_key.get(form, [])]
        codes = [code for code, _ in entries]
        if not codes and end - start > 1 and text[start:end].isupper() and text[start:end] in self._by_initials:
            score, codes = INITIALS, [self._by_initials[text[start:end]]]
        return [Mention(code, start, end, score) for code in self._most_referenced(codes)] if codes else []

    def _spans(self, text: str) -> Iterator[list[Mention]]:
        words, spaced = list(WORD.finditer(text)), _spaced(text)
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
                    key += " "
                    if key.count(" ") >= self._most_words.get(key.partition(" ")[0], 0):
                        break
        for symbols in _SYMBOLS.finditer(text) if "" in self._by_key else ():
            codes = [code for code, spelling in self._by_key[""] if spelling == symbols[0] and spelling != "?"]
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
        row = self._entities.row(entity, named=True)
        for case in (str, str.lower):
            for spelling in (row["name"], *row["aliases"]):
                haystack, needle = case(_spaced(text)), case(_spaced(spelling))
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
