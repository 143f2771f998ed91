"""English words: their stems and forms, and which of them carry meaning."""

from functools import cache, lru_cache

import inflection
import Stemmer

from hyperqa.tasks.language import english
from hyperqa.tasks.language.text import WORD, fold

_LISTS = english.load("words")
_BASE_FORMS = {form: base for base, forms in _LISTS["irregular"].items() for form in forms.split()}
_FAMILIES = _BASE_FORMS | {form: base for base, forms in _LISTS["related"].items() for form in forms.split()}
FUNCTION = frozenset(_LISTS["function"].split())
AUXILIARIES = frozenset(_LISTS["auxiliaries"].split())
PREPOSITIONS = frozenset(_LISTS["prepositions"].split())
# A stemmer would turn these into other words that matter: "evening" and "even", "university" and "universe".
_KEPT_ENDINGS = ("ity", "ities", "ization", "izations")


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    if word in FUNCTION:
        return word
    if word.endswith(_KEPT_ENDINGS):
        return inflection.singularize(word)
    return str(Stemmer.Stemmer("english").stemWord(_FAMILIES.get(word, word)))  # a stemmer is not thread-safe


def stems(phrase: str) -> tuple[str, ...]:
    return tuple(stem(fold(word)) for word in WORD.findall(phrase))


LIGHT = frozenset(stem(word) for word in _LISTS["light"].split())


def _cues() -> dict[str, frozenset[str]]:
    cues: dict[str, frozenset[str]] = {}
    for words, traits in _LISTS["cues"].items():
        for word in words.split():
            cues[stem(word)] = cues.get(stem(word), frozenset()) | frozenset(traits.split())
    return cues


CUES = _cues()


@cache
def plural(noun: str) -> str:
    head, of, rest = noun.partition(" of ")
    return inflection.pluralize(head) + of + rest


@cache
def third_person(verb: str) -> str:
    if verb in ("be", "have"):
        return "is" if verb == "be" else "has"
    if verb.endswith(("ss", "sh", "ch", "x", "o")):
        return f"{verb}es"
    if verb.endswith(("s", "ed")) or verb in _BASE_FORMS:  # a schema's name may be inflected already
        return verb
    return f"{verb[:-1]}ies" if verb.endswith("y") and verb[-2:-1] not in "aeiou" else f"{verb}s"


@cache
def past(verb: str, participle: bool = False) -> str:
    if verb in ("be", "have"):
        return "was" if verb == "be" else "had"
    if verb in _LISTS["irregular"] and verb not in ("die", "go"):
        return str(_LISTS["irregular"][verb].split()[-1 if participle else 0])
    if verb.endswith("ed") or verb in _BASE_FORMS:
        return verb
    if verb == "go":
        return "gone" if participle else "went"
    return f"{verb[:-1]}ied" if verb.endswith("y") and verb[-2:-1] not in "aeiou" else f"{verb.removesuffix('e')}ed"


@cache
def gerund(verb: str) -> str:
    return verb if verb.endswith(("ing", "ed")) or verb in _BASE_FORMS else f"{verb.removesuffix('e')}ing"


def is_past_form(word: str) -> bool:
    return word in _BASE_FORMS and _BASE_FORMS[word] not in ("child", "foot", "man", "person", "wife", "woman")


def base_form(verb: str) -> str:
    """ "flows" gives "flow". A past form stays, since its base cannot be told."""
    return inflection.singularize(verb) if verb.endswith("s") and not verb.endswith("ss") else verb
