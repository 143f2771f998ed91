"""The ways that people word a relation or a class, from its name and a general lexicon."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, get_args

from hyperqa.tasks.language import english, roles
from hyperqa.tasks.language.text import as_words, singular
from hyperqa.tasks.language.words import FUNCTION, PREPOSITIONS, base_form, is_past_form, past, stem, stems

# For a fact (HEAD, relation, TAIL): TAIL is HEAD's noun, and HEAD is TAIL's converse; HEAD verbs TAIL, and TAIL backs
# HEAD. `english/relations.toml` describes the rest.
Role = Literal["nouns", "converse", "verbs", "back", "links", "asks", "high", "low", "units", "opposite"]
ROLES: tuple[Role, ...] = get_args(Role)
_REVERSED: dict[Role, Role] = {"nouns": "converse", "converse": "nouns", "verbs": "back", "back": "verbs"}
_ENTRY_TYPES = {"entity": "thing", "text": "thing", "boolean": "flag", "number": "number", "date": "date"}
# How well a name fits an entry, by the key under which it stands there. A negative rank reads the entry backwards.
_RANKS = {"first": 1, "names": 2, "nouns": 3, "verbs": 4, "converse": -5, "back": -6}
_MAX_SENSES = 2
_COUNTED = re.compile(r"(?:number of|num|no of|count of|total) (.+)|(.+) count")
_AUXILIARY = re.compile(r"^(?:is|was|are|were) ")
_POSSESSIVE = re.compile(r"^(?:has|have|had) (?:an? )?")
_SEGMENTS = re.compile(r"__|[/#:]")


@dataclass
class Terms:
    """Phrases by their role. `own` are those that come from the name itself or from the user's glossary."""

    name: str
    phrases: dict[Role, list[str]] = field(default_factory=lambda: {role: [] for role in ROLES})
    own: set[str] = field(default_factory=set)
    borrowed: set[str] = field(default_factory=set)  # from a wider meaning: "town" for `ship city`

    def add(self, role: Role, *phrases: str, source: set[str] | None = None) -> None:
        for phrase in phrases:
            if phrase and phrase not in self.phrases[role]:
                self.phrases[role].append(phrase)
                if source is not None:
                    source.add(phrase)


def _split(value: str | None) -> list[str]:
    return value.split("|") if value else []


def _key(phrase: str) -> tuple[str, ...]:
    return tuple(word for word in stems(phrase) if word not in ("be", "is", "was", "has", "have", "a", "an", "the"))


@cache
def _entries_by_name() -> dict[tuple[str, ...], list[tuple[int, dict[str, str]]]]:
    index = defaultdict(list)
    for entry in english.load("relations").values():
        listed = {key: _split(entry.get(key)) for key in _RANKS}
        listed["first"] = listed["nouns"][:1] + listed["verbs"][: not listed["nouns"]]
        for key, rank in _RANKS.items():
            for phrase in listed[key]:
                index[_key(phrase)].append((rank, entry))
    return {name: sorted(entries, key=lambda found: abs(found[0])) for name, entries in index.items()}


def _senses(name: str, value_type: str) -> list[tuple[int, dict[str, str]]]:
    wanted = {_ENTRY_TYPES[value_type]} | ({"date"} if value_type == "number" else set())  # a year is a number
    fitting = [found for found in _entries_by_name().get(_key(name), []) if wanted & set(_split(found[1]["type"]))]
    if not _key(name):
        return []
    if name.endswith("s") and roles.tail_noun(name) is None:  # "manages" shares its stem with "manager", backwards
        fitting = [
            found
            for found in fitting
            if abs(found[0]) >= _RANKS["verbs"] or "nouns" not in found[1] or name in _split(found[1].get("names"))
        ]
    # Only a word's main senses go together, as a length is of a road or of a film.
    main = [found for found in fitting if found[0] == _RANKS["first"]]
    # So does one that the name is short for: `density`, for population density.
    longer = [
        found
        for found in fitting
        if found[0] == _RANKS["nouns"] and found[1]["nouns"].partition("|")[0].endswith(f" {name}")
    ]
    return (main + longer * (value_type == "number"))[:_MAX_SENSES] or fitting[:1]


def _add_sense(terms: Terms, rank: int, entry: dict[str, str], source: set[str] | None = None) -> None:
    if rank < 0:
        for role, other in _REVERSED.items():
            terms.add(role, *_split(entry.get(other)), source=source)
        return
    for role in ROLES:
        terms.add(role, *_split(entry.get(role)), source=source)
    terms.add("nouns", *_split(entry.get("loose")), source=terms.borrowed)
    short = [name for name in _split(entry.get("names")) if name.isalpha() and len(name) > 2 and name not in FUNCTION]
    terms.add("nouns", *short[:2], source=terms.borrowed)


def plain_names(identifier: str) -> list[str]:
    """A name in plain words. A path such as /film/actor/film./film/performance/role gives the end of each part."""
    if " " in identifier or not _SEGMENTS.search(identifier):
        return [as_words(identifier) or identifier]
    ends = [as_words(_SEGMENTS.split(part.strip("/"))[-1]) for part in identifier.split("./")]
    return list(dict.fromkeys(filter(None, ends))) or [identifier]


def _add_own(terms: Terms, name: str, value_type: str) -> None:
    """What the name says by its shape alone."""
    bare = _AUXILIARY.sub("", name)
    first, *rest = bare.split() or [name]
    own = terms.own
    if value_type == "boolean":
        is_verb = bare == name and rest and roles.tail_noun(first) is None and first not in PREPOSITIONS
        verb = "have" if _POSSESSIVE.match(name) else base_form(first)
        terms.add("verbs", " ".join([verb, *rest]) if is_verb or first.endswith("s") else f"be {bare}", source=own)
        terms.add("nouns", _POSSESSIVE.sub("", bare), source=own)
    elif bare.endswith(" of") and rest:
        terms.add("converse", bare.removesuffix(" of"), source=own)
    elif bare.split()[-1] in PREPOSITIONS:
        active = bare == name and first.endswith("s")
        terms.add("verbs", " ".join([base_form(first), *rest]) if active else f"be {bare}", source=own)
        if bare.endswith(" by") and rest:
            terms.add("back", bare.removesuffix(" by"), source=own)
            terms.add("nouns", roles.tail_noun(bare) or "")
    elif not _POSSESSIVE.match(name) and (roles.tail_noun(name) is None or (is_past_form(first) and not rest)):
        terms.add("verbs", " ".join([base_form(first), *rest]), source=own)
        if value_type in ("entity", "text"):
            terms.add("back", f"be {past(base_form(first), True)} by")
        else:
            terms.add("nouns", bare, source=own)
    else:
        noun = _POSSESSIVE.sub("", bare)
        terms.add("nouns", noun if value_type == "number" else singular(noun), source=own)
        if value_type == "number" and (counted := _COUNTED.fullmatch(noun)):
            terms.add("units", counted[1] or counted[2], source=own)
        elif value_type == "number" and singular(noun) != noun:
            terms.add("units", noun, source=own)


def _add_by_parts(terms: Terms, name: str, value_type: str) -> None:
    """For a name that the lexicon lacks, what it has for the main words: "unit price" is a price."""
    words = [word for word in name.split() if word not in FUNCTION]
    sizes = range(len(words) - 1, 0, -1) if len(words) == len(name.split()) else range(len(words), 0, -1)
    parts = [words[start : start + size] for size in sizes for start in range(len(words) - size, -1, -1)]
    for part in parts:
        if senses := _senses(" ".join(part), value_type):
            rank, entry = senses[0]
            synonyms = [noun for noun in _split(entry.get("nouns"))[:4] if rank > 0 and " " not in noun]
            terms.add("nouns", *(name.replace(" ".join(part), noun) for noun in synonyms))
            _add_sense(terms, rank, entry, terms.borrowed)
            # "name" asks for no `local name`.
            terms.phrases["nouns"] = [noun for noun in terms.phrases["nouns"] if noun != "name"]
            # The other words say which: an `origin airport` is where things leave from.
            for rank, entry in _senses(" ".join(word for word in words if word not in part), value_type)[:1]:
                _add_sense(terms, rank, entry, terms.borrowed)
            break
    if len(words) == 2 and words[1] in ("date", "year", "time", "day"):  # "cooking time" is how long it cooks
        verb = words[0].removesuffix("ing")
        terms.add("verbs", f"be {past(verb, True)} in", verb)


def relation_terms(identifier: str, value_type: str, glossary: list[str], lexicon: bool = True) -> Terms:
    names = plain_names(identifier)
    terms = Terms(" ".join(names))
    for name in [*names, *map(as_words, glossary)]:
        _add_own(terms, name, value_type)
    for name in names if lexicon else []:
        counted = _COUNTED.fullmatch(name)
        senses = _senses(name, value_type) or (_senses(counted[1] or counted[2], value_type) if counted else [])
        for rank, entry in senses:
            _add_sense(terms, rank, entry)
        if not senses:
            _add_by_parts(terms, name, value_type)
    # "The number of" counts, and asks for no identifier.
    terms.phrases["nouns"] = [noun for noun in terms.phrases["nouns"] if noun != "number" or noun in terms.own]
    return terms


@cache
def _class_synonyms() -> dict[tuple[str, ...], list[str]]:
    groups = [(name, _split(words)) for name, words in english.load("classes")["same"].items()]
    listed = {stems(word): words for _, words in reversed(groups) for word in words}
    return listed | {stems(name): words for name, words in groups}


def class_terms(name: str, glossary: list[str], lexicon: bool = True) -> Terms:
    terms = Terms(as_words(name) or name)
    terms.add("nouns", terms.name, *(singular(as_words(alias)) for alias in glossary), source=terms.own)
    if lexicon:
        terms.add("nouns", *_class_synonyms().get(stems(terms.name), []))
        for word in terms.name.split() if " " in terms.name and " with " not in terms.name else []:
            terms.add("nouns", word, *_class_synonyms().get(stems(word), [])[:4], source=terms.borrowed)
    return terms


@cache
def _broad_kinds() -> dict[str, str]:
    kinds = english.load("classes")["kinds"]
    return {stem(noun): kind for kind, nouns in reversed(kinds.items()) for noun in [*_split(nouns), kind]}


def broad_kind(noun: str) -> str | None:
    """Whether a class's noun names a person, a place and so on."""
    return _broad_kinds().get(stem(noun.rpartition(" ")[2]))


@cache
def other_names() -> dict[str, list[str]]:
    """What else an adjective or a short name may stand for: "french" for France, "usa" for the United States."""
    names: dict[str, list[str]] = defaultdict(list)
    for name, others in english.load("classes")["adjectives"].items():
        group = [name, *_split(others)]
        for said in group:
            # A name stands for another of its names, but not for its adjective: France is not "French".
            names[said] += [
                other
                for other in group
                if other != said and (other == name or " " in other or len(other) <= 3 or said != name)
            ]
    return dict(names)


@cache
def lexicon_stems() -> frozenset[str]:
    """Every word that the lexicon has for a relation or a class."""
    phrases = [value for entry in english.load("relations").values() for key, value in entry.items() if key != "names"]
    classes = english.load("classes")
    return frozenset(stems(" ".join([*phrases, *classes["same"].values(), *classes["kinds"].values()])))
