"""Stems, inflections, and the lexicon's words for a relation or a class."""

import pytest

from hyperqa.tasks.language import words
from hyperqa.tasks.language.lexicon import broad_kind, class_terms, other_names, plain_names, relation_terms


@pytest.mark.parametrize(
    "forms", ["city cities", "write wrote written writes", "die died dies", "border borders bordering", "Café cafes"]
)
def test_forms_of_a_word_share_a_stem(forms):
    assert len(set(words.stems(forms))) == 1


@pytest.mark.parametrize("pair", ["university universe", "organization organ", "has hat"])
def test_other_words_keep_apart(pair):
    assert len(set(words.stems(pair))) == 2


@pytest.mark.parametrize(
    ("verb", "forms"),
    [
        ("write", ("writes", "wrote", "written", "writing")),
        ("carry", ("carries", "carried", "carried", "carrying")),
        ("play", ("plays", "played", "played", "playing")),
        ("go", ("goes", "went", "gone", "going")),
    ],
)
def test_a_verb_is_inflected(verb, forms):
    assert (words.third_person(verb), words.past(verb), words.past(verb, True), words.gerund(verb)) == forms


def test_a_noun_phrase_takes_its_plural_at_its_head():
    assert list(map(words.plural, ["place of birth", "person", "city"])) == ["places of birth", "people", "cities"]


@pytest.mark.parametrize(
    ("identifier", "names"),
    [
        ("birthPlace", ["birth place"]),
        ("unit_price", ["unit price"]),
        ("/film/actor/film./film/performance/role", ["film", "role"]),
    ],
)
def test_an_identifier_has_plain_names(identifier, names):
    assert plain_names(identifier) == names


@pytest.mark.parametrize(
    ("name", "value_type", "role", "phrase"),
    [
        ("spouse", "entity", "nouns", "wife"),
        ("born in", "entity", "nouns", "birthplace"),
        ("directed by", "entity", "nouns", "director"),
        ("author", "entity", "back", "write"),
        ("capital of", "entity", "converse", "capital"),
        ("height", "number", "high", "tall/taller/tallest"),
        ("unit price", "number", "low", "cheap/cheaper/cheapest"),
        ("number of pages", "number", "units", "pages"),
    ],
)
def test_a_relation_gains_the_words_that_people_use(name, value_type, role, phrase):
    assert phrase in relation_terms(name, value_type, []).phrases[role]


def test_a_glossarys_words_count_as_the_relations_own():
    terms = relation_terms("p17", "entity", ["skipper"])
    assert "skipper" in terms.phrases["nouns"] and "skipper" in terms.own
    assert "wife" not in relation_terms("spouse", "entity", []).own


def test_classes_have_synonyms_and_broad_kinds_and_countries_have_adjectives():
    assert {"film", "movie", "flick"} <= set(class_terms("Film", ["flicks"]).phrases["nouns"])
    assert list(map(broad_kind, ["employee", "capital city", "zorblax"])) == ["person", "place", None]
    assert "france" in other_names()["french"]
