"""The default model on a source that has no questions. Any good weights give these answers."""

import json

import pytest
from library import library

from helpers import rows, write_csv
from hyperqa.flows import api
from hyperqa.flows.cli import main
from hyperqa.flows.summaries import scores


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    api.build(library(folder / "source"), warehouse=folder / "w")
    return folder / "w", api.train(warehouse=folder / "w", settings={"practice": 1500})


@pytest.fixture(scope="module")
def model(taught):
    return api.load(warehouse=taught[0])


def given(asked):
    return sorted(answer["answer"] for answer in asked["answers"] if answer["in_set"])


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Who wrote Salt Harbour?", "Ines Valadao"),
        ("Where was Tomas Brekke born?", "Bergen"),
        ("Which books did Ines Valadao write?", "Paper Lanterns|Salt Harbour"),
        ("In which country was the author of Copper Tide born?", "France"),
        ("How many books did Sigrid Halvorsen write?", "3"),
        ("How many cities are there?", "6"),
        ("Which book has the most pages?", "Glass Meridian"),
        ("What is the cheapest mystery book?", "Salt Harbour"),
        ("Which books have more than 500 pages?", "Glass Meridian|Hollow Crown"),
        ("Which authors were born before 1960?", "Ines Valadao|Maurice Delacroix"),
        ("What is the average price of poetry books?", "7"),
        ("What is the total population of the cities in Norway?", "998000"),
        ("Who is older, Tomas Brekke or Ines Valadao?", "Ines Valadao"),
        ("Was Tomas Brekke born in Bergen?", "yes"),
        ("Was Tomas Brekke born in Oslo?", "no"),
        ("population of porto", "232000"),
        ("Where was Halvorsen born?", "Oslo"),
        ("Where was Maurice Delacriox born?", "Lyon"),
        ("What is the guild of Tomas Brekke?", "Cedar"),  # by the glossary
        ("How many poetry books did Sigrid Halvorsen write?", "0"),
    ],
)
def test_a_plain_question_is_answered_and_its_sql_gives_the_same(model, taught, question, expected):
    asked = model.ask(question)
    assert (given(asked), asked["unsure"], asked["reason"]) == (expected.split("|"), False, None), asked["reading"]
    first_column = [row[0] for row in rows(asked["sql"], taught[0])]
    assert sorted(cell if isinstance(cell, str) else f"{cell:g}" for cell in first_column) == given(asked)


def test_an_answer_shows_its_reading_its_entity_and_its_facts(model):
    asked = model.ask("In which country was Delacroix born?")
    assert asked["entities"] == ["Maurice Delacroix"] and "Maurice Delacroix" in asked["reading"]
    assert asked["answers"][0]["evidence"] == [["Maurice Delacroix", "birthplace", "Lyon", "country", "France"]]


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ("Who is the publisher of Salt Harbour?", "publisher"),
        ("Where was Zebulon Xanthos born?", "Zebulon Xanthos"),
        ("Where was Rui Teixeira born?", "does not record"),
        ("Who is older, Odile Marchand or Tomas Brekke?", "Odile Marchand"),
        ("Which illustrated books did Ines Valadao write?", "illustrated"),
        ("How many books did Ines Valadao translate?", "translate"),
    ],
)
def test_it_declines_and_says_why(model, question, cause):
    asked = model.ask(question)
    assert asked["unsure"] and cause in asked["reason"], asked["reading"]
    assert all(answer["probability"] < 0.5 for answer in asked["answers"])


def test_none_is_an_answer_and_a_missing_fact_is_not(model):
    none = model.ask("Which poetry books did Sigrid Halvorsen write?")
    assert (none["answers"][0]["answer"], given(none), none["unsure"]) == ("none", [], False)
    missing = model.ask("When was Odile Marchand born?")
    assert (given(missing), missing["unsure"]) == ([], True) and "Lyon" in missing["reason"]


def test_it_asks_which_namesake_is_meant_and_an_id_settles_it(model, taught):
    asked = model.ask("Where was Anna Lund born?")
    ids = dict(rows("SELECT tail_name, head FROM facts WHERE head_name = 'Anna Lund'", taught[0]))
    assert asked["unsure"] and asked["reason"].startswith('Which is meant by "Anna Lund"')
    for city in ("Oslo", "Porto"):
        assert ids[city] in asked["reason"]
        for settled in (
            model.ask("Where was Anna Lund born?", entities=[ids[city]]),
            model.ask(f"Where was [{ids[city]}] born?"),
        ):
            assert (given(settled), settled["unsure"]) == ([city], False)


def test_an_entity_is_the_topic_of_a_question_that_names_none(model):
    asked = model.ask("What is the population?", entities=["Bergen"])
    assert (given(asked), asked["unsure"]) == (["289000"], False)


def test_choices_restrict_the_answer(model):
    question = "Which books did Ines Valadao write?"
    assert given(model.ask(question, choices=["salt harbour", "Copper Tide"])) == ["Salt Harbour"]
    assert model.ask("Where was Tomas Brekke born?", choices=["Lisbon", "Nantes"])["unsure"]


def test_training_claims_no_accuracy_and_shows_its_practice(taught):
    warehouse, trained = taught
    assert (trained["model"], trained["questions"], trained["metrics"]) == ("hyperqa", 0, {})
    printed = scores.scores(trained)
    assert "%" not in printed and "hyperqa ask" in printed
    ((count, read),) = rows("SELECT count(DISTINCT text), count(reading) FROM practice_questions", warehouse)
    assert read >= count > 1000 and rows("FROM metrics", warehouse) == []


def test_the_terminal_never_shows_a_guess_as_the_answer(taught, tmp_path, capsys):
    def printed(*arguments):
        assert main([*map(str, arguments), "--warehouse", str(taught[0])]) == 0
        return capsys.readouterr().out

    sure, doubtful = "Who wrote Salt Harbour?", "Who is the publisher of Salt Harbour?"
    assert printed("ask", sure).startswith("Read as: ") and "\n1. Ines Valadao" in printed("ask", sure)
    reason = json.loads(printed("ask", doubtful, "--json"))["reason"]
    assert printed("ask", doubtful).startswith(f"No answer. {reason}") and "\n1. " not in printed("ask", doubtful)
    lines = printed("predict", write_csv(tmp_path / "new.csv", ["question"], [[sure], [doubtful]])).splitlines()
    assert lines[0].split()[2:] == ["answer", "probability", "unsure"]
    assert "Ines Valadao" in lines[2] and lines[2].endswith("no")
    assert lines[3].split(doubtful)[1].split()[:3] == ["-", "-", "yes:"]


def test_asking_before_training_says_what_to_run(tmp_path, warehouse):
    with pytest.raises(api.UserError, match="hyperqa build"):
        api.ask("Who wrote Salt Harbour?", warehouse=warehouse)
    api.build(library(tmp_path / "source"), warehouse=warehouse)
    with pytest.raises(api.UserError, match="hyperqa train"):
        api.ask("Who wrote Salt Harbour?", warehouse=warehouse)
