"""Drawing sentences from `english/grammar.toml`, which describes its own notation."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from random import Random
from typing import NamedTuple

from hyperqa.tasks.language import english
from hyperqa.tasks.language.words import PREPOSITIONS, gerund, past, plural, third_person

Slots = Mapping[str, str | Sequence[str] | None]  # text, or texts to draw from
_TOKEN = re.compile(r"[()|]|<\w+>|\{[\w:]+\}|[^()|<{]+|<")
_WEIGHT = re.compile(r"(\d+)\* ")
_TRIES = 12


class Unsayable(Exception):
    """The words at hand fit no line of a rule."""


class _Reference(NamedTuple):
    name: str
    form: str | None  # None for a rule, and "" for a slot as it is


class _Choice(NamedTuple):
    options: list[list["str | _Reference | _Choice"]]


def _parse(tokens: Iterator[str]) -> _Choice:
    choice = _Choice([[]])
    for token in tokens:
        if token == ")":
            break
        if token == "|":
            choice.options.append([])
        elif token == "(":
            choice.options[-1].append(_parse(tokens))
        elif token[0] in "<{" and len(token) > 1:
            name, _, form = token[1:-1].partition(":")
            choice.options[-1].append(_Reference(name, form if token[0] == "{" else None))
        else:
            choice.options[-1].append(token)
    return choice


@cache
def rules() -> dict[str, list[_Choice]]:
    parsed: dict[str, list[_Choice]] = {}
    for name, lines in english.load("grammar").items():
        for line in lines.strip().splitlines():
            weight = _WEIGHT.match(line)
            choice = _parse(iter(_TOKEN.findall(line[weight.end() :] if weight else line)))
            parsed.setdefault(name, []).extend([choice] * int(weight[1] if weight else 1))
    return parsed


def _finite(verb: str, rest: str, rng: Random) -> str:
    if verb == "be":
        return f"{rng.choice(('is', 'are', 'are', 'was', 'were'))} {rest}"
    if verb == "do" and rest.startswith("not "):
        return rng.choice(("do not", "does not", "did not", "don't", "doesn't", "never")) + rest[3:]
    return f"{rng.choice((verb, third_person(verb), third_person(verb), past(verb)))} {rest}"


def _short(verb: str, rest: str, rng: Random) -> str:
    if verb == "be":
        return rest
    if verb == "have" and not rest.startswith("never"):
        return f"{rng.choice(('with', 'with', 'with', 'having'))} {rest}"
    if verb == "do" and rest.startswith("not have "):
        return f"without {rest.removeprefix('not have ')}"
    if verb == "do" and rest.startswith("not "):
        verb, _, rest = rest[4:].partition(" ")
        return f"not {gerund(verb)} {rest}"
    return f"{gerund(verb)} {rest}"


def _participle(verb: str, rest: str, _: Random) -> str:
    if verb in ("be", "do"):
        raise Unsayable
    return f"{past(verb, True)} {rest}"


def _auxiliary(verb: str, _: str, rng: Random) -> str:
    return rng.choice(("is", "is", "was", "are") if verb == "be" else ("does", "does", "did", "do"))


_PREDICATE_FORMS: dict[str, Callable[[str, str, Random], str]] = {
    "finite": _finite,
    "short": _short,
    "ed": _participle,
    "ing": lambda verb, rest, _: rest if verb == "be" else gerund(verb),
    "aux": _auxiliary,
    "rest": lambda verb, rest, _: rest if verb in ("be", "do") else f"{verb} {rest}",
    "not": lambda verb, rest, _: f"be not {rest}" if verb == "be" else f"do not {verb} {rest}",
}


def inflect(phrase: str, form: str, rng: Random) -> str:
    if form == "s":
        return plural(phrase)
    if form == "prep" or form.startswith("bare"):
        before, _, last = phrase.rpartition(" ")
        if form == "prep":
            if last not in PREPOSITIONS:
                raise Unsayable
            return last
        phrase = before if last in PREPOSITIONS and before else phrase
        form = form.removeprefix("bare").removeprefix("_")
    verb, _, rest = phrase.partition(" ")
    return _PREDICATE_FORMS[form](verb, rest, rng).strip() if form else phrase


def _expand(choice: _Choice, slots: Slots, drawn: dict[str, str], rng: Random) -> str:
    pieces = []
    for part in choice.options[int(rng.random() * len(choice.options))]:
        if isinstance(part, str):
            pieces.append(part)
        elif isinstance(part, _Choice):
            pieces.append(_expand(part, slots, drawn, rng))
        elif part.form is None:
            pieces.append(_expand(rng.choice(rules()[part.name]), slots, drawn, rng))
        else:
            if part.name not in drawn:  # a slot that stands twice in a line holds the same words
                words = slots.get(part.name)
                if not words and words != "":
                    raise Unsayable
                drawn[part.name] = words if isinstance(words, str) else rng.choice(words)
            pieces.append(inflect(drawn[part.name], part.form, rng) if part.form else drawn[part.name])
    return "".join(pieces)


def say(rule: str, slots: Slots, rng: Random) -> str:
    for _ in range(_TRIES):
        try:
            return " ".join(_expand(rng.choice(rules()[rule]), slots, {}, rng).split())
        except Unsayable:
            continue
    raise Unsayable(rule)
