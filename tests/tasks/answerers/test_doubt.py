"""Where a model that learned only from answered questions must not give a sure answer, or a wrong one."""

import random

import pytest

from helpers import make_source, rows, write_csv
from hyperqa.flows import api

CLUBS = 45


def people(count):
    rng = random.Random(0)
    years = rng.sample(range(1500, 1950), count)
    return {
        f"Person{n}": {
            "club": f"Club{n % CLUBS if n < 2 * CLUBS else rng.randrange(CLUBS)}",
            "city": f"City{rng.randrange(12)}",
            "born": born,
            "died": born + rng.randint(20, 90),
        }
        for n, born in enumerate(years)
    }


PEOPLE = people(200)
FACTS = [(name, relation, value) for name, person in PEOPLE.items() for relation, value in person.items()]


def questions():
    rng = random.Random(1)
    for name, person in PEOPLE.items():
        other = rng.choice([key for key in PEOPLE if key != name])
        club = rng.choice([person["club"], PEOPLE[other]["club"]])
        yield f"Where does {name} live?", person["city"]
        yield f"Who is older, {name} or {other}?", min(name, other, key=lambda key: PEOPLE[key]["born"])
        yield f"What is the gap between {name} and {other}?", f"{abs(person['born'] - PEOPLE[other]['born'])} years"
        yield f"Does {club} field {name}?", "Yes" if club == person["club"] else "No"
    for club in (f"Club{n}" for n in range(CLUBS)):
        squad = [name for name, person in PEOPLE.items() if person["club"] == club]
        senior = min(squad, key=lambda name: PEOPLE[name]["born"])
        yield from ((f"{wording} {club}?", len(squad)) for wording in ("How many play for", "How big is"))
        yield from ((f"{wording} {club}?", senior) for wording in ("Who is senior at", "Who is the doyen of"))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doubt")
    api.build(make_source(folder / "source", FACTS, list(questions())), warehouse=folder / "w", hops=2)
    trained = {
        model: api.train(warehouse=folder / "w", model=model, epochs=epochs, split="random", settings=settings)
        for model, epochs, settings in (("pointer", 6, {}), ("memnn", 1, {"width": 16}), ("mlp", 1, {"hidden": 16}))
    }
    return {model: folder / "w/runs" / result["run_id"] for model, result in trained.items()}


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """The same people, with a club of 600, and newcomers of whom less is known."""
    folder = tmp_path_factory.mktemp("grown")
    facts = [*FACTS, ("Undated", "died", 1990), ("Undated", "city", "City1"), ("Acme", "revenue", "Large")]
    facts += [("Stranger", "city", "City2"), ("Visitor", "city", "City3")]
    facts += [fact for n in range(600) for fact in ((f"Fan{n}", "club", "Giants"), (f"Fan{n}", "born", 1301 + n))]
    api.build(make_source(folder / "source", facts), warehouse=folder / "w", hops=2)
    return folder / "w"


@pytest.fixture(scope="module")
def pointer(runs, grown):
    return api.load(run=runs["pointer"], warehouse=grown)


def sure(asked):
    assert not asked["unsure"] and asked["reason"] is None
    return asked["answers"][0]["answer"]


def test_brackets_around_one_name_leave_the_other_linked(pointer):
    older, younger = sorted(["Person1", "Person2"], key=lambda name: PEOPLE[name]["born"])
    assert sure(pointer.ask(f"Who is older, [{younger}] or {older.lower()}?")) == older
    assert sure(pointer.ask(f"Who is older, {younger} or {older}?", entities=[younger])) == older


def test_a_source_that_gives_a_topic_keeps_other_names_and_gains_no_common_words(tmp_path, warehouse):
    source = make_source(tmp_path / "source", [("Ann Lee", "knows", "Bo"), ("Lee", "likes", "older")])
    write_csv(
        source / "questions.csv", ("question", "answer", "entities"), [("Is Ann Lee older than Bo?", "no", "Ann Lee")]
    )
    api.build(source, warehouse=warehouse)
    assert rows("SELECT name FROM links ORDER BY name", warehouse) == [("Ann Lee",), ("Bo",)]


@pytest.mark.parametrize("wording", ["Who is older, {} or {}?", "What is the gap between {} and {}?"])
@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (("Person1", "Preson2"), "preson2"),
        (("Person1", "Undated"), "no 'born' for Undated"),
        (("Undated", "Person1"), "no 'born' for Undated"),
        (("Stranger", "Person1"), "no 'born' for Stranger"),
        (("Stranger", "Visitor"), "no 'born' for Stranger"),
    ],
)
def test_a_comparison_that_lacks_a_side_has_no_answer(pointer, wording, names, cause):
    asked = pointer.ask(wording.format(*names))
    assert asked["answers"] == [] and asked["unsure"] and cause in asked["reason"]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("How many play for Giants?", "600"),
        ("Does Giants field Fan599?", "Yes"),
        ("Does Giants field Person3?", "No"),
        ("Who is senior at Giants?", "Fan0"),
    ],
)
def test_a_hub_is_answered_exactly(pointer, question, answer):
    assert sure(pointer.ask(question)) == answer


@pytest.mark.parametrize("model", ["pointer", "memnn", "mlp"])
def test_untrained_words_and_relations_make_a_model_unsure(runs, grown, model):
    loaded = api.load(run=runs[model], warehouse=grown)
    for question, cause in (("Who is the father of Person1?", "'father'"), ("Where does Acme live?", "'revenue'")):
        asked = loaded.ask(question)
        assert asked["unsure"] and cause in asked["reason"]
    assert "trained" not in (loaded.ask("Where did PERSON1 live")["reason"] or "")


def test_predict_counts_the_unsure_as_unanswered(pointer, tmp_path):
    texts = [["Where does Person1 live?"], ["Where does Person1 work?"], ["Who is older, Person1 or Undated?"], ["Eh?"]]
    predicted = pointer.predict(write_csv(tmp_path / "new.csv", ["question"], texts))
    assert [(row["unsure"], bool(row["reason"])) for row in predicted["predictions"]] == [(False, False)] + [
        (True, True)
    ] * 3
    assert predicted["unanswered"] == 3
