import polars as pl
import pytest

from helpers import ROOT, make_source, rows, shared
from hyperqa.flows import api
from hyperqa.tasks.graph.schema import describe
from hyperqa.tasks.language.roles import tail_noun
from hyperqa.tasks.language.text import class_name


def described(facts):
    ids = sorted({node for head, _, tail in facts for node in (head, tail)})
    relations = sorted({relation for _, relation, _ in facts})
    coded = [(ids.index(head), relations.index(relation), ids.index(tail)) for head, relation, tail in facts]
    tables = {
        "entities": pl.DataFrame({"entity": ids, "name": ids}).with_row_index("code"),
        "relations": pl.DataFrame({"relation": relations}).with_row_index("code"),
        "facts": pl.DataFrame(coded, schema=["head", "relation", "tail"], orient="row"),
    }
    return ids, describe(tables)


def classes_of(facts):
    ids, tables = described(facts)
    members = {}
    for entity, name, _ in tables["classes"].rows():
        members.setdefault(name, set()).add(ids[entity])
    return members


@pytest.mark.parametrize(
    ("relation", "tails", "expected"),
    [
        ("rent", ["1500", "1990", "unknown"], ("number", None)),
        ("year of birth", ["1500", "1990"], ("date", None)),
        ("visitors per year", ["1500", "1990"], ("number", None)),
        ("opened", ["01/02/2024", "03/04/2024"], ("date", None)),
        ("length", ["5 km", "7 km", "900 m"], ("number", "km")),
        ("open", ["Yes", "no"], ("boolean", None)),
        ("official", ["T", "F"], ("boolean", None)),
        ("sex", ["F", "M"], ("entity", None)),
        ("friend", ["Q1", "Q2"], ("entity", None)),
        ("address", [f"{number} High Street" for number in range(400)], ("entity", None)),
    ],
)
def test_value_types(relation, tails, expected):
    _, tables = described([("it", relation, tail) for tail in tails])
    assert tables["relations"]["value_type", "unit"].rows() == [expected]
    assert tables["entities"]["literal"].sum() == (0 if expected[0] == "entity" else len(tails))


def test_a_type_relation_gives_classes_with_their_superclasses():
    facts = [("Rex", "is a", "Dogs"), ("Dogs", "subclass of", "Animal"), ("Animal", "subclass of", "Dogs")]
    facts += [("Rex", "owner", "Ann"), ("Rex", "age", "3")]
    assert classes_of(facts) == {"dog": {"Rex"}, "animal": {"Rex"}, "owner": {"Ann"}}


def test_a_relation_that_points_at_a_few_of_a_kind_does_not_name_them_all():
    cities = {f"city {letter}" for letter in "abcdef"}
    facts = [(city, "country", "Peru" if city < "city d" else "Chile") for city in cities]
    facts += [("Peru", "capital", "city a"), ("Chile", "capital", "city d")]
    assert classes_of(facts) == {
        "thing with country": cities,
        "country": {"Peru", "Chile"},
        "capital": {"city a", "city d"},
    }


@pytest.mark.parametrize(
    ("relation", "noun"),
    [
        ("has_genre", "genre"),
        ("directed_by", "director"),
        ("written by", "writer"),
        ("starred_actors", "actor"),
        ("/people/person/children", "child"),
        ("award_received", "award"),
        ("spouse", "person"),
        ("born in", None),
        ("borders", None),
    ],
)
def test_what_a_tail_is_called(relation, noun):
    assert tail_noun(relation) == noun


def test_countries_and_continents_are_told_from_other_places_and_from_their_namesakes():
    facts = [("Ann", "born in", "Lyon"), ("Lyon", "located in", "France"), ("France", "located in", "Europe")]
    facts += [
        ("Xian", "located in", "People's Republic of China"),
        ("People's Republic of China", "located in", "Asia"),
    ]
    facts += [(film, "directed by", "Ann") for film in ("Brazil", "Alien")]
    found = classes_of(facts)
    assert found["country"] == {"France", "People's Republic of China"}
    assert found["continent"] == {"Europe", "Asia"}
    assert found["place"] >= {"Lyon", *found["country"], *found["continent"]}


def test_class_names_are_singular_plain_words():
    names = ["OrderDetails", "cities", "heads_of_state", "Campus", "pasta", "address", "People", "species", "price"]
    plain = ["order detail", "city", "head of state", "campus", "pasta", "address", "person", "species", "price"]
    assert [class_name(name) for name in names] == plain


def test_the_views_show_the_schema(warehouse):
    api.build(ROOT / "tasks/sample", warehouse=warehouse)
    joined = rows("SELECT relation, head_classes, tail_classes, value_type FROM relations", warehouse)
    assert ("country", ["place"], ["country"], "entity") in joined
    assert ("year of birth", ["person"], [], "date") in joined
    assert rows("SELECT class, inferred FROM classes WHERE name = 'Albert Einstein'", warehouse) == [("person", True)]


def test_facts_compare_in_one_unit(warehouse):
    api.build(shared("cases/mixed-units/src"), warehouse=warehouse)
    query = "SELECT head, value FROM facts WHERE relation = 'length' AND head IN ('Shortcut', 'Longway') ORDER BY 2"
    assert rows(query, warehouse) == [("Shortcut", 0.9), ("Longway", 500)]
    assert rows("SELECT value FROM facts WHERE tail_name = '900k'", warehouse) == [(900_000,)]


def test_one_unit_needs_no_library(tmp_path, warehouse, monkeypatch):
    monkeypatch.setattr("hyperqa.tasks.language.units._known", None)
    api.build(make_source(tmp_path / "source", [("a", "length", "5 km"), ("b", "length", "7km")]), warehouse=warehouse)
    assert rows("SELECT sum(value) FROM facts", warehouse) == [(12,)]
