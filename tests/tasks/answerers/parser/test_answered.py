"""What only answered questions can teach the default model, and what every model must do."""

import logging
import random

import numpy as np
import polars as pl
import pytest

from helpers import make_source, rows, write_csv
from hyperqa.flows import api
from hyperqa.tasks.experiments.scoring import ranked_answers
from hyperqa.tasks.experiments.splits import labelled_questions

QUICK = {"split": "random", "settings": {"practice": 300}}
VETERAN_FROM = 50  # matches


def squad(count):
    rng = random.Random(0)
    return {
        f"Player{number}": {
            "p1": f"Team{number % 12}",
            "p2": f"Town{rng.randrange(15)}",
            "p3": born,
            "p4": born + rng.randint(20, 90),
            "p5": rng.choice([rng.randrange(5, VETERAN_FROM - 4), rng.randrange(VETERAN_FROM + 5, 99)]),
        }
        for number, born in enumerate(rng.sample(range(1500, 1900), count))
    }


PLAYERS = squad(130)
UNASKED = list(PLAYERS)[120:]
FACTS = [(name, relation, value) for name, player in PLAYERS.items() for relation, value in player.items()]


def questions(name):
    player = PLAYERS[name]
    return [
        (f"Which side fields {name}?", player["p1"]),
        (f"Where does {name} hail from?", player["p2"]),
        (f"How long did {name} last?", f"{player['p4'] - player['p3']} years"),
        (f"Is {name} a veteran?", "Yes" if player["p5"] >= VETERAN_FROM else "No"),
    ]


@pytest.fixture(scope="module")
def league(tmp_path_factory):
    folder = tmp_path_factory.mktemp("league")
    answered = [pair for name in PLAYERS if name not in UNASKED for pair in questions(name)]
    api.build(make_source(folder / "source", FACTS, answered), warehouse=folder / "w", hops=1)
    return folder / "w", api.train(warehouse=folder / "w", epochs=3, **QUICK)


@pytest.fixture(scope="module")
def model(league):
    return api.load(warehouse=league[0])


@pytest.mark.parametrize("kind", range(4), ids=["a relation", "another", "a worded number", "an implied threshold"])
def test_opaque_relations_are_learned_from_answers_alone(model, league, kind):
    for name in UNASKED:
        question, answer = questions(name)[kind]
        asked = model.ask(question)
        assert (asked["answers"][0]["answer"], asked["unsure"]) == (answer, False), (asked["reading"], asked["reason"])
    assert [row[0] for row in rows(asked["sql"], league[0])] == [answer]


def test_it_survives_saving_and_ignores_padding(model, league):
    warehouse, trained = league
    assert trained["metrics"]["accuracy"] > 0.95
    assert api.evaluate(warehouse=warehouse)["metrics"] == pytest.approx(trained["metrics"])
    asked = labelled_questions(model.knowledge, "random", 0, "original").filter(pl.col("question") < 8)
    together = ranked_answers(model.checkpoint, model.knowledge, asked).filter(question=0)
    alone = ranked_answers(model.checkpoint, model.knowledge, asked.filter(pl.col("question") == 0))  # the shortest
    assert alone["answer"][0] == together["answer"][0]
    np.testing.assert_allclose(alone["probability"][0], together["probability"][0], atol=1e-4)


def crowds(folder, count, size):
    """Questions that each ask for the oldest of `size` people."""
    rng = random.Random(0)
    born = {f"Person{number}": year for number, year in enumerate(rng.sample(range(1200, 1990), 300))}
    groups = [rng.sample(sorted(born), size) for _ in range(count)]
    asked = [(f"Who is the oldest of {', '.join(group)}?", min(group, key=born.get)) for group in groups]
    return make_source(folder, [(name, "year of birth", year) for name, year in born.items()], asked)


def test_a_question_may_name_forty_people(tmp_path, warehouse):
    api.build(crowds(tmp_path / "source", 30, 40), warehouse=warehouse, hops=1)
    assert api.train(warehouse=warehouse, epochs=1, **QUICK)["metrics"]["accuracy"] == 1


def test_a_source_that_is_linked_by_its_scenes_gets_pointer_and_is_told_so(tmp_path, warehouse, caplog):
    uses = {"kettle": "boiling", "broom": "sweeping", "knife": "cutting"}
    shown = {f"{number}.jpg": thing for number, thing in enumerate(list(uses) * 10)}
    source = make_source(tmp_path / "source", [(thing, "used for", use) for thing, use in uses.items()])
    write_csv(source / "concepts.csv", ("image", "concepts"), shown.items())
    asked = [("What is this for?", uses[thing], image) for image, thing in shown.items()]
    write_csv(source / "questions.csv", ("question", "answer", "image"), asked)
    api.build(source, warehouse=warehouse)
    with caplog.at_level(logging.WARNING, "hyperqa"):
        trained = api.train(warehouse=warehouse, epochs=1, settings={"width": 16})
    assert trained["model"] == "pointer" and "`pointer`" in caplog.text
    assert rows("SELECT model FROM runs", warehouse) == [("pointer",)]
