"""The demo's run learned from a few templates, and must still read other wordings, or decline them."""

import pytest

from helpers import make_source
from hyperqa.flows import api


@pytest.fixture(scope="module")
def model(demo):
    return api.load(warehouse=demo[0])


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Who was born in Warsaw?", "Marie Curie"),
        ("How many physicists are there?", "7"),
        ("Who is older, [Alan Turing] or Frida Kahlo?", "Frida Kahlo"),
        ("Who is older, Alan Turing or Frida Kalo?", "Frida Kahlo"),
        ("Where was Albrt Einstien born?", "Ulm"),
    ],
)
def test_other_wordings_are_answered(model, question, answer):
    asked = model.ask(question)
    assert (asked["answers"][0]["answer"], asked["unsure"]) == (answer, False), asked["reason"]


@pytest.mark.parametrize(
    "question",
    [
        "Where did Marie Curie die?",
        "In which place did Marie Curie die?",
        "Who is the father of Marie Curie?",
        "Who is older, Alan Turing or Zorblax Quux?",
        "Who is the spouse of Niels Bohr?",
        "When did Lionel Messi die?",
        "Who is on the left?",
    ],
)
def test_what_the_sample_does_not_say_is_declined(model, question):
    asked = model.ask(question)
    assert asked["unsure"] and asked["reason"], asked["reading"]


def test_entities_are_the_people_of_an_unseen_photo(model):
    asked = model.ask("Where was the person on the left born?", entities=["Alan Turing", "Marie Curie"])
    assert (asked["answers"][0]["answer"], asked["unsure"]) == ("London", False)


def test_a_run_declines_over_an_unrelated_source_and_counts_a_hub_exactly(demo, tmp_path, warehouse):
    facts = [("Acme", "revenue", "Large"), ("Ann Other", "plays for", "Dwarves")]
    api.build(
        make_source(tmp_path / "source", facts + [(f"Fan{n}", "plays for", "Giants") for n in range(600)]),
        warehouse=warehouse,
    )
    model = api.load(run=next((demo[0] / "runs").iterdir()), warehouse=warehouse)
    assert model.ask("Where was Acme born?")["unsure"]
    questions = ["How many people play for Giants?", "Does Fan599 play for Giants?", "Does Ann Other play for Giants?"]
    assert [model.ask(question)["answers"][0]["answer"] for question in questions] == ["600", "yes", "no"]
