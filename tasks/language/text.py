"""How names, questions and answers are cleaned, split and compared."""

import re
import unicodedata

import inflection

_APOSTROPHES = re.compile("['’ʼ`]")
_MARKS = re.compile("[\u0300-\u036f]")
_DEBRIS = re.compile(r"[\u200b\u2060\ufeff\xad\ud800-\udfff]")  # zero-width marks, and halves of characters
_ARTICLE = re.compile(r"^(a|an|the) (?=.)")
# Latin rules would make a "pasta" a "pastum", and a "campus" a "campu".
_ONLY_LOOKS_PLURAL = re.compile(r"(a|i|us|ss|is|ics|^.{0,2}|^gas|^lens|^atlas|^canvas|^specimen|ice)$")
# Chinese and Japanese leave no spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0980-\u0dff])+")
# What a model reads as one word: identifiers such as `place_of_birth` and numbers such as 1,200.5 stay whole.
UNIT = re.compile(rf"\d+(?:[.,/-]\d+)+|[{_UNSPACED}]|[^\W{_UNSPACED}]+|['’]s\b")


def clean(text: str) -> str:
    """Compose accents, drop invisible debris and collapse white space."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _DEBRIS.sub("", text))
    return " ".join(text.replace("\0", "").split())


def fold(text: str) -> str:
    """Drop case, accents and apostrophes."""
    if not text.isascii():
        text = _MARKS.sub("", unicodedata.normalize("NFKD", text))
    return _APOSTROPHES.sub("", text.casefold())


def name_key(text: str) -> str:
    """What two spellings of one name share: their words, without case, accents or punctuation."""
    return " ".join(WORD.findall(fold(text)))


def answer_key(text: str) -> str:
    """Stricter than `name_key`: punctuation counts, since 1.5, -15 and 15 are three answers."""
    return " ".join(fold(text).replace("_", " ").split())


def singulars(key: str) -> list[str]:
    """What a folded English phrase could be the plural of."""
    endings = (("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe"), ("men", "man"))
    return [key[: -len(end)] + stem for end, stem in endings if key.endswith(end) and len(key) > len(end) + 2]


def without_article(key: str) -> str:
    return _ARTICLE.sub("", key)


def as_words(identifier: str) -> str:
    """Spell out an identifier such as `place_of_birth` or `/r/AtLocation`."""
    return " ".join(WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", identifier))).lower()


def local_name(identifier: str) -> str:
    """The last part of a namespaced identifier, which is what people say."""
    return next((part for part in reversed(re.split(r"__|[/#.:]", identifier)) if len(part) > 1), identifier)


def singular(phrase: str) -> str:
    """An English noun phrase in the singular: "order details", "heads of state"."""
    before, of, after = phrase.partition(" of ")
    modifiers, space, noun = before.rpartition(" ")
    if not _ONLY_LOOKS_PLURAL.search(noun):
        noun = inflection.singularize(noun)
    return modifiers + space + noun + of + after


def class_name(identifier: str) -> str:
    """A table's or a type's name as singular plain words."""
    return singular(without_article(as_words(identifier))) or identifier
