import re
import shlex
import sqlite3
from pathlib import Path

import pytest

from helpers import ROOT, read_csv, rows, write_csv
from hyperqa.flows import api
from hyperqa.flows.cli import application, main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RECIPES = dict(re.findall(r"## ([^\n]+)\n.*?```sql\n(.*?)```", (ROOT / "docs/cookbook.md").read_text("utf-8"), re.S))


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.S)
    return [
        shlex.split(line, comments=True)[1:]
        for block in blocks
        for line in block.splitlines()
        if line.startswith("hyperqa ")
    ]


def sample_rows(name):
    return read_csv(ROOT / "tasks/sample" / name)[1:]


def walks(start, hops):
    """Every chain of that many facts, worked out from the sample's file."""
    chains = [[start]]
    for _ in range(hops):
        chains = [[*chain, *step] for chain in chains for head, *step in FACTS if head == chain[-1]]
    return chains


def ends(start, *relations):
    return {chain[-1] for chain in walks(start, len(relations)) if tuple(chain[1::2]) == relations}


FACTS = sample_rows("facts.csv")
ENTITIES = {head for head, _, _ in FACTS}
PHOTOS = {image: people.split("|") for image, people in sample_rows("photos.csv")}


@pytest.fixture
def recipe(demo):
    return lambda title, warehouse=demo[0]: rows(RECIPES[title], warehouse)


def test_every_recipe_has_its_values_checked():
    source = Path(__file__).read_text("utf-8")
    assert RECIPES and all(f'recipe("{title}"' in source for title in RECIPES)


def test_the_recipes_about_walks(recipe):
    assert sorted(recipe("Everything within three hops of an entity")) == sorted(
        (hops, " > ".join(chain)) for hops in (1, 2, 3) for chain in walks("Pierre Curie", hops)
    )
    assert sorted(recipe("Follow one relation path")) == sorted(
        (person, country) for person in ENTITIES for country in ends(person, "spouse", "born in", "country")
    )
    assert recipe("The walks that reach a question's answer") == [
        (["Marie Curie", "born in", "Warsaw", "country", "Poland"],)
    ]
    counts = {seed: sum(len(walks(seed, hops)) for hops in (1, 2, 3)) for seed in ENTITIES}
    busiest = sorted(counts, key=lambda seed: (-counts[seed], seed))[:10]
    assert recipe("The busiest seeds, and whether they are cut") == [(seed, counts[seed], False) for seed in busiest]


def test_the_recipes_about_photos(recipe, sample, warehouse):
    assert sorted(recipe("Photos with someone born in France, and where they stand")) == sorted(
        (image, person, f"{place} of {len(people)}")
        for image, people in PHOTOS.items()
        for place, person in enumerate(people, 1)
        if "France" in ends(person, "born in", "country")
    )
    things = [(1, "person", "Pierre Curie"), (2, "person", "Niels Bohr"), (3, "tie", ""), (4, "hat", "")]
    header = ("image", "object_id", "name", "entity")
    write_csv(sample / "scene_objects.csv", header, [("lineup-02.jpg", *thing) for thing in things])
    header = ("image", "subject_id", "predicate", "object_id")
    write_csv(
        sample / "scene_relations.csv", header, [("lineup-02.jpg", 1, "wear", 3), ("lineup-02.jpg", 2, "wear", 4)]
    )
    api.build(sample, warehouse=warehouse)
    assert recipe("Who, born in which country, is wearing a tie", warehouse) == [
        ("lineup-02.jpg", "Pierre Curie", "France")
    ]


def test_the_recipes_about_runs(recipe, demo):
    trained = demo[1]["train"]
    scores = {category: accuracy for *_, category, accuracy in recipe("Each run's latest accuracy by category")}
    assert scores == {None: trained["metrics"]["accuracy"], **trained["by_category"]}

    gold = {text: answers.split("|") for text, answers, _, image in sample_rows("questions.csv") if not image}
    listed = recipe("Wrong and unsure answers first")
    wrong = round(trained["questions"] * (1 - trained["metrics"]["accuracy"]))
    assert [correct for _, _, correct, *_ in listed] == [place >= wrong for place in range(10)]
    assert all(correct == (answer in gold[text]) for text, answer, correct, *_ in listed if text in gold)

    ((misleading, total),) = recipe("How often a sure answer is wrong")
    assert misleading / trained["questions"] == pytest.approx(trained["metrics"]["sure_and_wrong"])
    assert total == trained["questions"]


def test_the_recipes_about_the_schema_and_practice(recipe):
    people = {head for head, relation, _ in FACTS if relation == "born in"}
    assert ("person", len(people)) in recipe("Each class and its size")
    practised = recipe("What the model practised on a relation")
    assert len(practised) == 10 and all(text and "year of death" in reading for text, reading in practised)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    parsed = []
    for arguments in commands(page):
        application(lambda command, *_: parsed.append(command.function.__name__))(arguments, standalone_mode=False)
    assert parsed == [arguments[0].replace("-", "_") for arguments in commands(page)]
    assert all(
        (page.parent / target).exists() for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    )


SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, country TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id REFERENCES customers, total REAL);
INSERT INTO customers VALUES (1, 'Alder', 'Germany'), (2, 'Beech', 'Germany'), (3, 'Cedar', 'Peru'), (4, 'Elm', 'Peru');
INSERT INTO orders VALUES (101, 1, 20.5), (102, 1, 8), (103, 3, 14);
"""


def test_the_readmes_commands_run(warehouse, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYPERQA_WAREHOUSE", str(warehouse))
    with sqlite3.connect("my.sqlite") as database:
        database.executescript(SHOP)
    shown = [arguments for arguments in commands(ROOT / "README.md") if arguments[0] not in ("serve", "app")]
    printed = {}
    for arguments in shown:
        assert main(arguments) == 0
        printed[arguments[0]] = capsys.readouterr().out
    assert list(printed) == ["build", "train", "ask", "sql", "report"]
    assert "1. Beech" in printed["ask"] and "No answer" not in printed["ask"]
