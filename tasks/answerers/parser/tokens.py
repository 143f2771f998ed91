"""A question's words as the network reads them: slips mended, and each name or amount blanked into one token."""

from typing import NamedTuple

from hyperqa.tasks.answerers.parser.matching import Matcher
from hyperqa.tasks.answerers.parser.names import Name, NameOffer
from hyperqa.tasks.language.quantities import Quantity, find_quantities
from hyperqa.tasks.language.words import stem
from hyperqa.tasks.linking.mentions import Mention, Token, tokenize

MAX_WORDS = 60
MAX_AMOUNTS = 6
_MAX_LETTERS_BESIDE_AMOUNT = 4  # "123 Main Street" holds no amount, but "No. 5" may be one


class Given(NamedTuple):
    """A name that the user has settled, and its characters in the question."""

    code: int
    start: int
    end: int


class Words(NamedTuple):
    tokens: list[Token]
    names: list[Name]
    quantities: list[Quantity]
    is_cut: bool


def places_of(quantity: Quantity, tokens: list[Token]) -> list[int]:
    return [place for place, token in enumerate(tokens) if quantity.start < token.end and token.start < quantity.end]


def _settled(mentions: list[Mention], tokens: list[Token], given: list[Given]) -> list[Mention]:
    """A given name replaces all that overlap it. Namesakes that were given together stay together."""
    spans: dict[tuple[int, int], list[int]] = {}
    for code, start, end in given:
        inside = [place for place, token in enumerate(tokens) if start <= token.start < end]
        if inside:
            spans.setdefault((inside[0], inside[-1]), []).append(code)
    settled = [Mention(first, last, tuple(codes), "exact") for (first, last), codes in spans.items()]
    return sorted(settled + [mention for mention in mentions if not any(map(mention.overlaps, settled))])


def _amounts(text: str, tokens: list[Token], names: list[Name]) -> list[Quantity]:
    whole = [name.mention for name in names if name.mention.how == "exact"]
    spans = [(tokens[mention.first].start, tokens[mention.last].end) for mention in whole]

    def is_in_a_name(quantity: Quantity) -> bool:
        longest = quantity.end - quantity.start + _MAX_LETTERS_BESIDE_AMOUNT
        return any(start <= quantity.start and quantity.end <= end and end - start > longest for start, end in spans)

    return [quantity for quantity in find_quantities(text) if not is_in_a_name(quantity)][:MAX_AMOUNTS]


def _is_only_a_name(holders: list[Mention], mentions: list[Mention], is_known: bool) -> bool:
    """A word that means something by itself keeps that meaning, unless it is inside a long name with no rival."""
    if all(mention.ordinary for mention in holders):
        return False
    holder = holders[0]
    has_rival = any(other.overlaps(holder) and other[:2] != holder[:2] for other in mentions)
    return not is_known or (holder.first < holder.last and not has_rival)


def _without_idle_prepositions(tokens: list[Token]) -> list[Token]:
    """Before no number, name or "average", and outside "5 or over", "over" and "under" are as good as "in"."""
    words = [token.word for token in tokens]

    def is_idle(place: int) -> bool:
        if words[place] not in ("over", "under") or words[place - 1] in ("or", "and"):
            return False
        ahead = words[place + 1 : place + (2 if words[place] == "over" else 5)]
        return "" not in ahead and "average" not in words[place + 1 : place + 3]

    return [token._replace(word="in", stem="in") if is_idle(place) else token for place, token in enumerate(tokens)]


def read_words(text: str, given: list[Given], matcher: Matcher, offer: NameOffer) -> Words:
    tokens = tokenize(text)
    names = offer.offer(text, tokens, _settled(offer.finder.find(text, tokens), tokens, given))
    mentions = [name.mention for name in names]
    quantities = _amounts(text, tokens, names)
    merged: list[Token] = []
    new_places = []
    previous = None
    for place, token in enumerate(tokens):
        holders = [mention for mention in mentions if mention.first <= place <= mention.last]
        amounts = [quantity for quantity in quantities if quantity.start < token.end and token.start < quantity.end]
        if amounts or _is_only_a_name(holders, mentions, matcher.is_known(token.stem)):
            token = token._replace(word="", stem="")
        elif not (place and text[token.start].isupper()):
            word = matcher.respelt(token.word)
            token = token._replace(word=word, stem=stem(word)) if word != token.word else token
        owners = ({mention[:2] for mention in holders}, amounts)
        if not token.word and merged and not merged[-1].word and owners == previous:
            merged[-1] = merged[-1]._replace(end=token.end)
        else:
            merged.append(token)
        new_places.append(len(merged) - 1)
        previous = owners
    moved = []
    for name in names:
        mention = name.mention._replace(first=new_places[name.mention.first], last=new_places[name.mention.last])
        moved += [name._replace(mention=mention)] if mention.last < MAX_WORDS else []
    kept = _without_idle_prepositions(merged)[:MAX_WORDS] or [Token(0, 0, "", "")]
    return Words(kept, moved, quantities, len(merged) > MAX_WORDS)
