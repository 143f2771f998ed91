"""What a relation's name says of the things at its ends, in general English."""

import re
from functools import cache

from hyperqa.tasks.language import english
from hyperqa.tasks.language.text import as_words, local_name, name_key, singular

_TYPE = re.compile(r"(rdfs? |has |entity )?(type|class)|(is )?(an )?instance ?of|is ?an?|a|p31")
_SUBCLASS = re.compile(r"(rdfs |is a )?sub ?(class|type) ?of|p279")
_LEADING = re.compile(r"^((has|have|had|is|was|in|at|of|its|the|an?|[a-z]{3,}(?<!e)ed)( |$))+")
_PREPOSITION = re.compile(r"\b(in|at|on|of|to|for|by|with|from|into|as|after|before|near|under|over|through)$")
_AGENT = re.compile(r"(?:is |was )?(\w+) by")
_IRREGULAR_AGENTS = {"written": "writer", "sung": "singer", "made": "maker", "built": "builder", "led": "leader"}
_ENDS_IN_OR = re.compile(r"(ct|at|dit|vent|vis)$")
_PLACE = re.compile(r"\b((born|died|lives?|lived|located|based|buried|situated) (in|at)|(birth|death) ?place)\b|^place")
_OF_A_PERSON = re.compile(
    r"\b(born|birth|birthplace|spouse|married|occupation|profession|nationality|citizenship|gender|father|mother)\b"
)
_KIN = re.compile(r"(spouse|husband|wife|father|mother|son|daughter|sibling|brother|sister)s?|married to")
_PARTICIPLE = re.compile(r" ([a-z]{3,}(?<!e)ed|spoken|held|won)$")
STATE_TITLE = (
    r"^(the )?((peoples |federal |democratic |islamic )?(republic|kingdom|state) of (the )?)?"  # in a name key
)
# Of the words that end in s, these are verbs more often than plurals.
_VERBS = re.compile(
    r"(border|contain|include|require|use|own|know|like|love|follow|play|speak|teach|treat|cause|affect|produce|make"
    r"|sell|cite|manage|employ|traverse|cross|serve|support|eat|need|write|direct|run|lead|precede|succeed|replace|command|rule|kill|coach|supervise|advise|mentor|supply)e?s"
    r"|\w{2,}[^e]ed"
)


@cache
def _words(relation: str) -> str:
    namespaced = " " not in relation and re.search(r"[/#:]|__", relation)
    return as_words(local_name(relation) if namespaced else relation)


def gives_type(relation: str) -> bool:
    words = _words(relation)
    # A path such as /music/album/type is some other property.
    return _TYPE.fullmatch(words) is not None and not re.fullmatch(r"/(?!type/|r/)\w+/\w+/.*", relation)


def gives_superclass(relation: str) -> bool:
    return _SUBCLASS.fullmatch(_words(relation)) is not None


def points_at_place(relation: str) -> bool:
    return _PLACE.search(_words(relation)) is not None


def describes_person(relation: str) -> bool:
    return _OF_A_PERSON.search(_words(relation)) is not None


def _points_at_person(relation: str) -> bool:
    return _KIN.fullmatch(_words(relation).removeprefix("has ")) is not None


@cache
def well_known_places() -> dict[str, list[str]]:
    """The name keys of countries and of continents."""
    listed = english.load("places")
    return {kind: [name_key(name) for name in names] for kind, names in listed.items()}


def _agent(participle: str) -> str | None:
    if not participle.endswith("ed"):
        return _IRREGULAR_AGENTS.get(participle)
    stem = participle.removesuffix("ed")
    return stem + ("or" if _ENDS_IN_OR.search(stem) else "er")


def tail_noun(relation: str) -> str | None:
    """What one of a relation's tails is called: `has_genre` a genre, `directed by` a director. None for `born in`."""
    words = _words(relation)
    if _points_at_person(relation):
        return "person"
    if agent := _AGENT.fullmatch(words):
        return _agent(agent[1])
    noun = _PARTICIPLE.sub("", _LEADING.sub("", words))
    if not noun or _PREPOSITION.search(noun) or _VERBS.fullmatch(noun):
        return None
    return singular(noun.partition(" of ")[0] if noun.startswith(("place of", "country of")) else noun)
