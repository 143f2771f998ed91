"""Operators, inverse edges and hubs, learned from answers alone on made-up worlds with made-up words."""

import random

import pytest

from helpers import make_source, rows, shared, stand_in
from hyperqa.flows import api


def learn(folder, facts, questions, **options):
    api.build(make_source(folder / "source", facts, questions), warehouse=folder / "w", **options)
    return api.train(warehouse=folder / "w", model="pointer", epochs=5, split="random")


def year(number):
    return f"{-number} BC" if number < 0 else f"AD {number}"


@pytest.fixture(scope="module")
def league(tmp_path_factory):
    rng, folder = random.Random(0), tmp_path_factory.mktemp("league")
    players = {
        f"Player{n}": {
            "team": f"Team{n % 40}",
            "role": rng.choice(["Striker", "Keeper", "Winger"]),
            "born": born,
            "died": born + rng.randint(20, 90),
        }
        for n, born in enumerate(rng.sample(range(-900, -100), 240))
    }
    facts, questions = [], []
    for name, player in players.items():
        medals = rng.sample(range(9), rng.randint(0, 3))
        facts += [
            (name, "p1", player["team"]),
            (name, "p2", player["role"]),
            (name, "p3", year(player["born"])),
            (name, "p4", year(player["died"])),
        ]
        facts += [(name, "p5", f"Medal{medal}") for medal in medals]
        other, role = rng.choice([key for key in players if key != name]), rng.choice(["Striker", "Keeper", "Winger"])
        mates = {key: mate for key, mate in players.items() if mate["team"] == player["team"]}
        questions += [
            (
                f"Who plays {player['role']} for {player['team']}?",
                "|".join(key for key in mates if mates[key]["role"] == player["role"]),
            ),
            (f"Tally the prizes of {name}", len(medals)),
            (f"Lifespan of {name}?", f"{player['died'] - player['born']} winters"),
            (f"Who came first, {name} or {other}?", min(name, other, key=lambda key: players[key]["born"])),
            (f"Is {name} a {role}?", "Aye" if player["role"] == role else "Nay"),
            (f"Name the senior member of {player['team']}", min(mates, key=lambda key: mates[key]["born"])),
        ]
    return folder / "w", learn(folder, facts, questions, hops=2), players


def test_general_operators_are_learned(league):
    assert league[1]["metrics"]["accuracy"] > 0.95


def test_two_names_give_the_set_that_both_allow(league):
    warehouse, _, players = league
    role = players["Player0"]["role"]
    answers = [
        answer for answer in api.ask(f"Who plays {role} for Team0?", warehouse=warehouse)["answers"] if answer["in_set"]
    ]
    assert {answer["answer"] for answer in answers} == {
        key for key, p in players.items() if (p["team"], p["role"]) == ("Team0", role)
    }
    assert all({"Team0", role} <= {node for chain in answer["evidence"] for node in chain} for answer in answers)


def test_a_derived_answer_shows_its_facts(league):
    warehouse, _, players = league
    born, died = (players["Player7"][key] for key in ("born", "died"))
    best = api.ask("Lifespan of Player7?", warehouse=warehouse)["answers"][0]
    assert best["answer"] == f"{died - born} winters"
    assert best["evidence"][:2] == [["Player7", "p3", year(born)], ["Player7", "p4", year(died)]]
    assert best["evidence"][2][1:] == ["is", str(died - born)]


def test_an_answer_behind_a_hub_is_found_with_its_whole_chain(tmp_path):
    facts = [(f"Film{n}", "genre", f"Genre{n % 2}") for n in range(1400)] + [
        (f"Film{n}", "studio", f"Studio{n % 2}-{n % 3}") for n in range(1400)
    ]
    questions = [
        (f"Which studios make films like Film{n}?", "|".join(f"Studio{n % 2}-{k}" for k in range(3)))
        for n in range(0, 300, 3)
    ]
    questions += [(f"Which genre is Film{n}?", f"Genre{n % 2}") for n in range(100)]
    facts = [fact for fact in facts if fact[1] == "genre" or int(fact[0][4:]) >= 300]
    assert learn(tmp_path, facts, questions, max_walks=20)["metrics"]["set_f1"] == 1
    assert rows("SELECT count(*), bool_and(cut) FROM hyperedges WHERE seed = 'Film3'", tmp_path / "w") == [(20, True)]
    best = api.ask("Which studios make films like Film299?", warehouse=tmp_path / "w")["answers"][0]
    (chain,) = best["evidence"]
    assert (
        chain[:4] == ["Film299", "genre", "Genre1", "^genre"]
        and tuple(chain[4:]) in facts
        and chain[-1] == best["answer"]
    )


def test_wordings_are_learned_from_entities_that_have_one_path_each(tmp_path):
    wordings = ["Who coaches", "Where is the home of", "What does the crest show for", "Name the sponsor of"]
    facts = [(f"Club{n}", f"p{n % 4}", f"Thing{n}") for n in range(400)]
    facts += [("Newcomer", f"p{kind}", f"Novelty{kind}") for kind in range(4)]
    learn(tmp_path, facts, [(f"{wordings[n % 4]} Club{n}?", f"Thing{n}") for n in range(400)], hops=1)
    model = api.load(warehouse=tmp_path / "w")
    answers = [model.ask(f"{wording} Newcomer?")["answers"][0]["answer"] for wording in wordings]
    assert answers == [f"Novelty{kind}" for kind in range(4)]


def test_the_kvqa_stand_in_is_learned_in_its_other_wording(tmp_path, warehouse):
    api.build(stand_in("make_kvqa", tmp_path / "kvqa", "--images", 800), warehouse=warehouse)
    result = api.train(warehouse=warehouse, model="pointer", wording="paraphrased")
    assert result["split"] == "official" and result["metrics"]["accuracy"] > 0.96
    assert result["by_category"]["spatial"] == 1 and result["by_category"]["subtraction"] > 0.95
    asked = api.ask("Who is in the right side?", entities=["Kofi Annan", "Norah Jones"], warehouse=warehouse)
    assert asked["answers"][0]["evidence"] == [["Norah Jones", "place from left", "2 of 2"]]


def test_fvqa_is_answered_from_detected_concepts(warehouse):
    api.build(shared("data/fvqa"), warehouse=warehouse)
    assert (
        api.train(warehouse=warehouse, model="pointer", epochs=2, settings={"members": 1})["metrics"]["accuracy"] > 0.7
    )
