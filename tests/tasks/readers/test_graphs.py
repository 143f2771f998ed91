"""RDF, Wikidata and property graphs."""

import json
import re
import tarfile
from collections import Counter
from pathlib import Path

import polars as pl
import pyoxigraph
import pytest

from helpers import mock_server, shared
from hyperqa.tasks.readers.graphs.statements import read_statements
from hyperqa.tasks.readers.journal import Journal
from hyperqa.warehouse import UserError

ZOO = """
@prefix : <http://example.org/zoo/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
:BigCats rdfs:subClassOf :c9 .
:c9 rdfs:label "animal"@en, "Tier"@de .
:p1 rdfs:label "weight (kg)" ; skos:altLabel "mass" .
:leo a :BigCats ; rdfs:label "Llew"@cy, "Leo"@mul ; :p1 190 ; :livesIn :Big_Pen ; :eats "beef, fish" ;
    :motto "Roar"@en, "Brüll"@de ; :keeper [ :givenName "Ann" ; :familyName "Lee" ] .
:tig a :BigCats ; :name "Tig" ; :eats "fish" ; :tail "90"^^<http://dbpedia.org/datatype/centimetre> ;
    :tamed "-0063"^^xsd:gYear ; :page "http://example.org/zoo/leo" .
"""
FORMATS = {"ttl": "TURTLE", "trig": "TRIG", "nt": "N_TRIPLES", "nq": "N_QUADS", "rdf": "RDF_XML", "jsonld": "JSON_LD"}


@pytest.mark.parametrize("suffix", FORMATS)
def test_rdf_in_any_syntax(read_source, suffix):
    quads = pyoxigraph.parse(ZOO, pyoxigraph.RdfFormat.TURTLE)
    read = read_source(
        {f"zoo.{suffix}": pyoxigraph.serialize(quads, format=getattr(pyoxigraph.RdfFormat, FORMATS[suffix]))}
    )
    assert {fact[1:] for fact in read.facts if fact[0] == "Leo"} == {
        ("type", "BigCats"),
        ("weight", "190"),
        ("lives in", "Big Pen"),
        ("eats", "beef"),
        ("eats", "fish"),
        ("motto", "Roar"),
        ("keeper", "Ann Lee"),
    }
    assert {("Tig", "tail", "90 centimetre"), ("Tig", "tamed", "63 BC")} <= read.facts
    assert read.classes == {"big cat": ["Leo", "Tig"], "animal": ["Leo", "Tig"]} and read.units["weight"] == "kg"
    assert read.tails("Tig", "page") == {"http://example.org/zoo/leo"} and read.types["page"] == "text"
    assert read.tables["glossary"].rows() == [("weight", ["mass"])] and read.aliases("Leo") == {"Llew"}


def test_anonymous_nodes_keep_their_ids_and_their_own_file(read_source):
    files = {name: f'_:b <a:p> "{name}" . [] <a:q> 1 .' for name in ("a.ttl", "b.ttl")}
    entities = read_source(files).tables["entities"]
    assert entities.equals(read_source(files).tables["entities"]) and len(entities.filter(literal=False)) == 4


def test_wikidatas_properties_are_named_by_their_entities(read_source):
    base = "http://www.wikidata.org"
    triples = f"""<{base}/entity/Q1> <{base}/prop/direct/P99999> <{base}/entity/Q2> .
<{base}/entity/P99999> <http://www.w3.org/2000/01/rdf-schema#label> "rival"@en .
<{base}/entity/Q1><{base}/prop/direct/P31><{base}/entity/Q5>."""
    read = read_source({"facts.nt": triples})
    assert read.facts == {("Q1", "rival", "Q2"), ("Q1", "instance of", "human")} and read.classes == {"human": ["Q1"]}


def test_broken_turtle_names_its_line(read_source):
    with pytest.raises(UserError, match=r"a\.ttl is not valid Turtle.*line 2"):
        read_source({"a.ttl": "<a:a> <a:b> <a:c> .\n<a:a> oops .\n"})


def test_a_remote_context_is_never_fetched(read_source):
    asked = []
    with mock_server(asked.append) as url, pytest.raises(UserError, match="never fetched"):
        read_source({"a.jsonld": json.dumps({"@context": f"{url}/context", "@id": "a:a", "name": "A"})})
    assert asked == []


def test_the_context_of_schema_org_needs_no_fetch(read_source):
    page = {"@context": "https://schema.org", "@type": "Recipe", "name": "Soup", "recipeYield": 4}
    read = read_source({"page.json": json.dumps(page)})
    assert ("Soup", "recipe yield", "4") in read.facts and read.classes == {"recipe": ["Soup"]}


def test_rdf_xml_in_the_encoding_that_it_declares(read_source):
    content = """<?xml version="1.0" encoding="ISO-8859-1"?>
<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="a:"><r:Description r:about="a:x"><in>Zürich</in>
</r:Description></r:RDF>"""
    assert read_source({"a.owl": content.encode("latin-1")}).facts == {("x", "in", "Zürich")}


def test_schema_org_gives_the_same_facts_in_five_syntaxes(read_source):
    first, *others = (read_source(path).tables for path in sorted(shared("data/formats/schemaorg").iterdir()))
    assert len(others) == 4 and len(first["facts"]) > 14_000
    assert all(first[table].equals(other[table]) for other in others for table in ("entities", "relations", "facts"))


def unlabelled(statements):
    """Statements, with each blank node known only by the predicates around it."""
    statements = set(statements)
    around = {}
    for subject, predicate, value, literal, *_ in statements:
        around.setdefault(subject, []).append(f">{predicate}")
        around.setdefault(None if literal else value, []).append(f"<{predicate}")

    def node(name):
        return tuple(sorted(around[name])) if name.startswith("_:") else name

    return Counter((node(s), p, o if literal else node(o), *rest) for s, p, o, literal, *rest in statements)


def expected_statements(path):
    """Read from the parser's own objects, so that none of our splitting takes part."""
    for quad in pyoxigraph.parse(path=path):
        subject, value = (
            str(t) if isinstance(t, pyoxigraph.BlankNode) else t.value for t in (quad.subject, quad.object)
        )
        literal = isinstance(quad.object, pyoxigraph.Literal)
        datatype = quad.object.datatype.value if literal else None
        plain = not literal or re.search("#(langS|s)tring$", datatype)
        yield (
            subject,
            quad.predicate.value,
            value,
            literal,
            quad.object.language if literal else None,
            None if plain else datatype,
        )


def test_the_valid_w3c_tests_give_their_triples(tmp_path):
    with tarfile.open(shared("data/formats/w3c.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    tests = [
        (index.parent, json.loads(line))
        for index in tmp_path.rglob("index.jsonl")
        for line in index.read_text().splitlines()
    ]
    different = set()
    for folder, test in tests:
        journal = Journal()
        try:
            read = read_statements(folder / test["input"], journal, test["base"]).rows()
        except UserError:
            read = None
        expected = expected_statements(folder / test.get("expected", test["input"]))
        is_compared = "expected" in test or Path(test["input"]).suffix in (".nt", ".nq")
        if read is None or journal.rejects or (is_compared and unlabelled(read) != unlabelled(expected)):
            different.add(test["input"])
    # In these, an XML literal gains the namespaces of the document around it.
    assert len(tests) == 680 and different == {"xml-canon/test001.rdf", "xml-canon/test002.rdf"}


def claim(kind, value, rank="normal", **more):
    return {"rank": rank, "mainsnak": {"datavalue": {"type": kind, "value": value}}, **more}


def test_a_wikidata_dump(read_source):
    def amount(number, unit="1"):
        return {"amount": f"+{number}", "unit": unit}

    year = claim("time", {"time": "+2020-00-00T00:00:00Z", "precision": 9})["mainsnak"]
    claims = {
        "P31": [claim("wikibase-entityid", {"id": "Q515"})],
        "P1082": [claim("quantity", amount(5)), claim("quantity", amount(9), "preferred", qualifiers={"P585": [year]})],
        "P2046": [claim("quantity", amount(3, "http://www.wikidata.org/entity/Q712226"))],
        "P571": [claim("time", {"time": "-0753-04-21T00:00:00Z", "precision": 11})],
        "P99999": [claim("string", "x"), claim("string", "y", "deprecated")],
    }
    entities = [
        {"id": "Q1", "labels": {"it": {"value": "Roma"}, "en": {"value": "Rome"}}, "claims": claims},
        {"id": "P99999", "labels": {"en": {"value": "mark"}}, "aliases": {"en": [{"value": "sign"}]}},
    ]
    read = read_source({"dump.json": "[\n" + ",\n".join([*map(json.dumps, entities), '{"id": 3}']) + "\n]\n"})
    assert {fact[1:] for fact in read.facts} == {
        ("instance of", "city"),
        ("population", "9"),
        ("area", "3 km²"),
        ("inception", "753 BC"),
        ("mark", "x"),
    }
    assert read.classes == {"city": ["Rome"]} and read.tables["glossary"].rows() == [("mark", ["sign"])]
    assert read.tables["qualifiers"]["qualifier", "value"].rows() == [("point in time", "2020")]
    assert "2 outranked statements" in read.account and read.tables["rejects"]["line"].to_list() == [4]
    answer = json.dumps({"entities": {entity["id"]: entity for entity in entities}})
    assert read_source({"dump.json": answer}).facts == read.facts


def test_a_real_wikidata_dump(read_source):
    read = read_source(shared("data/formats/wikidata"))
    assert "Ludwig van Beethoven" in read.classes["human"] and read.tables["rejects"].is_empty()


PROPERTY_GRAPHS = {
    "Neo4j": {
        "films.csv": ":ID(Film),title,year:int,tags:string[],:LABEL\n1,Heat,1995,crime;long,Movie;Classic\n",
        "people.csv": "personId:ID(Person),name,x:IGNORE\n1,Al,0\n",
        "roles.csv": ":START_ID(Person),role,:END_ID(Film),:TYPE\n1,Vincent,1,ACTED_IN\n",
    },
    "Gremlin": {
        "v.csv": "~id,~label,title:String,name:String,year:Int,tags:String[]\n"
        "a,movie;classic,Heat,,1995,crime;long\nb,person,,Al,,\n",
        "e.csv": "~id,~from,~to,~label,role:String\ne1,b,a,actedIn,Vincent\n",
    },
    "APOC": {
        "all.csv": "_id,_labels,name,title,year,tags,_start,_end,_type,role\n"
        '0,:Movie:Classic,,Heat,1995,"[""crime"",""long""]",,,,\n1,:Person,Al,,,,,,,\n,,,,,,1,0,ACTED_IN,Vincent\n'
    },
}


@pytest.mark.parametrize("kind", PROPERTY_GRAPHS)
def test_node_and_edge_tables(read_source, kind):
    read = read_source(PROPERTY_GRAPHS[kind])
    assert read.facts == {
        ("Al", "acted in", "Heat"),
        ("Heat", "year", "1995"),
        ("Heat", "tags", "crime"),
        ("Heat", "tags", "long"),
    }
    assert read.classes == {"movie": ["Heat"], "classic": ["Heat"], "person": ["Al"]}
    assert read.tables["qualifiers"].select(pl.col("qualifier", "value")).rows() == [("role", "Vincent")]


def test_a_plain_list_of_edges_names_the_rows_of_its_nodes(read_source):
    read = read_source({"nodes.csv": "Id,Label,age\n1,Al,2\n2,Bo,1\n", "edges.csv": "Source,Target,Weight\n1,2,0.5\n"})
    assert read.facts == {("Al", "linked to", "Bo"), ("Al", "age", "2"), ("Bo", "age", "1")}
    assert read.links == {"linked to"}
