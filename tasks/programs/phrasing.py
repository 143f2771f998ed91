"""How a relation's name is used in a sentence: as a noun, a verb or a state."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

import inflection

from hyperqa.tasks.language import roles
from hyperqa.tasks.language.text import as_words, local_name

_REMEMBERED = 1 << 16
_PREPOSITION = re.compile(
    r"in|at|on|of|to|for|by|with|from|into|as|after|before|near|under|over|through|above|below|behind|beside|inside"
    r"|between|across|against|along|within|around|about"
)
_THIRD_PERSON = re.compile(r"\w+[^sui]s|has|is|was|shows")
_PAST = re.compile(r"\w{2,}[^e]ed|won|wrote|had|led|made|built|sang|taught|ran")
_PASSIVE = re.compile(
    r"located|based|married|situated|related|used|named|buried|educated|employed|released|published|founded|set"
    r"|established|connected|affiliated|associated|listed|headquartered|filmed|created|made|built|opened|formed"
)
_ALSO_VERBS = ("shows", "depicts", "holds", "wears", "feeds", "visits", "offers", "allows", "accepts", "takes", "has")
_IRREGULAR_PLURALS = {"is": "are", "was": "were", "has": "have", "does": "do", "goes": "go"}


class Phrasing(NamedTuple):
    """noun: "the capital of X". verb: "X borders Y". state: "X is born in Y", whose words leave out the "is"."""

    form: Literal["noun", "verb", "state"]
    words: str


@lru_cache(_REMEMBERED)
def plain_words(identifier: str) -> str:
    """A long identifier, such as /people/person/place_of_birth, by its last words."""
    is_path = " " not in identifier and re.search(r"[/#:]|__|\w\.\w", identifier)
    last = local_name(identifier).rpartition(".")[2] if is_path else identifier
    return as_words(last) or identifier


@lru_cache(_REMEMBERED)
def plural(noun: str) -> str:
    head, joint, rest = re.match(r"(.*?)( (?:of|with|in) |$)(.*)", noun, re.DOTALL).groups()  # type: ignore[union-attr]
    return inflection.pluralize(head) + joint + rest


def agreeing(verb_phrase: str, many: bool) -> str:
    """One river "flows through", and many "flow through"."""
    verb, space, rest = verb_phrase.partition(" ")
    if not many or not _THIRD_PERSON.fullmatch(verb):
        return verb_phrase
    bare = re.sub(r"(?<=ss|sh|ch|zz)es$|(?<=x)es$|s$", "", re.sub(r"(?<=\w\w)ies$", "ys", verb))
    return _IRREGULAR_PLURALS.get(verb, bare) + space + rest


@lru_cache(_REMEMBERED)
def phrasing(relation: str, points_at_values: bool = False) -> Phrasing:
    words = plain_words(relation)
    first, _, rest = words.partition(" ")
    last = words.rpartition(" ")[2]
    if _PREPOSITION.fullmatch(last) or words in ("is a", "is an"):
        if first in ("is", "was"):
            return Phrasing("state", rest)
        is_past_verb = _PAST.fullmatch(first) and last != "by" and not _PASSIVE.fullmatch(first)
        return Phrasing("verb" if is_past_verb or (_THIRD_PERSON.fullmatch(first) and last != "of") else "state", words)
    if rest and (first == "has" or _PREPOSITION.fullmatch(first)):
        return Phrasing("noun", rest)
    if not rest and not points_at_values and (first in _ALSO_VERBS or roles.tail_noun(words) is None):
        return Phrasing("verb", words)
    return Phrasing("noun", words)


def scene_phrasing(predicate: str) -> Phrasing:
    """A scene's predicates are never nouns: "has", "holding", "on"."""
    words = plain_words(predicate)
    is_verb = words == "have" or _THIRD_PERSON.fullmatch(words.partition(" ")[0])
    return Phrasing("verb" if is_verb else "state", "has" if words == "have" else words)


def quantity_words(said: Phrasing, kind: str) -> str:
    """A relation as a noun, even if its name is none: "length", but '"died" date'."""
    is_noun = said.form == "noun" and not _PAST.fullmatch(said.words) and said.words != "born"
    return said.words if is_noun else f'"{said.words}" {kind}'


def flag_clause(relation: str, holds: bool, many: bool) -> str:
    """Such as "that allow dogs", "that is not open", or for a name with no verb, 'marked "parking"'."""
    words = plain_words(relation)
    verb, _, rest = words.partition(" ")
    if verb in ("is", "was", "can") and rest:
        return f"that {agreeing(verb, many)} {'' if holds else 'not '}{rest}"
    if not rest or not _THIRD_PERSON.fullmatch(verb):
        return f'that {agreeing("is", many)} {"" if holds else "not "}marked "{words}"'
    return f"that {agreeing(words, many)}" if holds else f"that {agreeing('does', many)} not {agreeing(words, True)}"
