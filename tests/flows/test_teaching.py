"""Taught answers: held at once, kept, learned from, guarded and forgotten."""

import shutil

import polars as pl
import pytest

from helpers import make_source, rows, write_csv
from hyperqa.flows import api
from hyperqa.flows.cli import main
from hyperqa.tasks.experiments.runs import open_knowledge
from hyperqa.tasks.experiments.splits import labelled_questions
from hyperqa.tasks.experiments.taught import taught_questions, with_taught
from hyperqa.tasks.options import SAMPLE
from hyperqa.warehouse import Warehouse
from served import BIRTHPLACES, FACTS, chosen, train, trained_on

QUESTION = "Where was Marie Curie born?"
EXPORT = "SELECT text AS question, array_to_string(answers, '|') AS answer FROM taught"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return trained_on(FACTS, tmp_path_factory.mktemp("teaching"))


@pytest.fixture
def own(built, tmp_path):
    return shutil.copytree(built, tmp_path / "own")


def test_an_answer_holds_at_once_outlasts_builds_and_can_be_undone(own, tmp_path, capsys):
    assert main(["teach", QUESTION, "paris", "Atlantis", "--warehouse", str(own)]) == 0
    assert "nothing called Atlantis" in capsys.readouterr().out
    api.build(make_source(tmp_path / "fewer", FACTS[:-1]), warehouse=own)
    api.gc(now=True, warehouse=own)
    model = api.load(warehouse=own)
    result = model.ask("where was [Marie Curie] born")
    assert (chosen(result), result["taught"], result["unsure"]) == (["Paris", "Atlantis"], 1, False)
    assert result["answers"][0]["evidence"] == [] and rows(result["sql"], own) == [("Paris",), ("Atlantis",)]
    assert chosen(model.ask(QUESTION, choices=["Warsaw", "Ulm"])) == ["Warsaw"]
    asked = write_csv(tmp_path / "asked.csv", ["question"], [["Where was Alan Turing born?"], [QUESTION]])
    assert [row["answers"] for row in model.predict(asked)["predictions"]] == [["London"], ["Paris", "Atlantis"]]

    api.teach(QUESTION, "Warsaw", warehouse=own)
    confirmed = api.ask(QUESTION, warehouse=own)
    assert confirmed["taught"] == 2 and confirmed["answers"][0]["evidence"] == [["Marie Curie", "born in", "Warsaw"]]
    api.teach(undo=2, warehouse=own)
    assert [each["answers"] for each in api.teach(warehouse=own)] == [["Paris", "Atlantis"]]
    api.sql(EXPORT, out=tmp_path / "fewer/questions.csv", warehouse=own)
    api.build(warehouse=own)
    assert rows("SELECT text, answers FROM questions", own) == [(QUESTION, ["Paris", "Atlantis"])]
    api.teach(undo=1, warehouse=own)
    assert chosen(api.ask(QUESTION, warehouse=own)) == ["Warsaw"]


@pytest.mark.parametrize(
    "arguments",
    [
        [QUESTION],
        [QUESTION, " "],
        [" ", "a"],
        ["--undo", "7"],
        [QUESTION, "a", "--undo", "1"],
        ["?", "a", "--image", "x"],
    ],
)
def test_a_mistake_teaches_nothing(built, arguments):
    assert main(["teach", *arguments, "--warehouse", str(built)]) == 2
    assert api.teach(warehouse=built) == []


def test_taught_questions_only_ever_train_and_overrule_the_sources(warehouse):
    def parts():
        store = Warehouse(warehouse)
        knowledge = open_knowledge(store, store.manifest())
        asked = labelled_questions(knowledge, "grouped", 0, "original")
        return with_taught(knowledge, asked, taught_questions(knowledge))

    api.build(SAMPLE, warehouse=warehouse)
    before = parts().questions
    picked = before.filter(pl.col("part") != "train").unique(["part", pl.col("image").is_null()], maintain_order=True)
    for text, image in picked["text", "image"].iter_rows():
        api.teach(text, "Ulm", image=image, warehouse=warehouse)
    after = parts()
    same = after.questions.join(picked, on=["text", "image"], how="semi", nulls_equal=True)
    assert len(picked) == 4 and set(same["part"]) == {"train", "overruled"}
    taught = same.filter(part="train")
    assert taught["answers"].to_list() == [["Ulm"]] * 4 and set(taught["question"]) <= set(after.links["question"])
    assert len(after.questions.filter(part="test")) == len(before.filter(part="test")) - 2


def test_forget_removes_what_was_taught_about_someone(warehouse):
    api.build(SAMPLE, warehouse=warehouse)
    ((image,),) = rows("SELECT image FROM places WHERE name = 'Niels Bohr' ORDER BY 1 LIMIT 1", warehouse)
    api.teach("Where was Bohr born?", "Copenhagen", warehouse=warehouse)
    api.teach("Who is Danish?", "niels bohr", warehouse=warehouse)
    api.teach("Is the one on the right tall?", "yes", image=image, warehouse=warehouse)
    api.teach(QUESTION, "Warsaw", warehouse=warehouse)
    api.forget("Niels Bohr", warehouse=warehouse)
    with pytest.raises(api.UserError, match="forgotten"):
        api.teach("Who is Niels Bohr?", "physicist", warehouse=warehouse)
    assert [pl.read_parquet(file)["text"].to_list() for file in warehouse.glob("tables/taught-*")] == [[QUESTION]]


def test_ten_examples_teach_a_wording_which_re_evaluation_then_guards(own, tmp_path):
    def surely_right(wording, people):
        model = api.load(warehouse=own)
        results = {person: model.ask(wording.format(person)) for person in people}
        return sum(chosen(result) == [BIRTHPLACES[who]] and not result["unsure"] for who, result in results.items())

    wording, taught, others = "What is the cradle of {}?", list(BIRTHPLACES)[:10], list(BIRTHPLACES)[10:20]
    assert surely_right(wording, others) == 0
    for person in taught:
        api.teach(wording.format(person), BIRTHPLACES[person], warehouse=own)
    run_id = train(own, epochs=1)
    assert surely_right(wording, others) == surely_right("Where was {} born?", others) == len(others)
    assert api.re_evaluate(warehouse=own)["runs"][-1]["status"] == "held"

    changed = (taught[0], "born in", BIRTHPLACES[taught[0]])
    moved = [(taught[0], "born in", "Cairo") if fact == changed else fact for fact in FACTS]
    api.build(make_source(tmp_path / "moved", moved), warehouse=own)
    scored = api.re_evaluate(warehouse=own)
    (flip,) = scored["runs"][-1]["flipped"]
    assert (scored["dropped"], flip["was"], flip["now"]) == ([run_id], changed[2], "Cairo")
    assert {(fact["change"], fact["tail"]) for fact in flip["facts"]} == {("removed", changed[2]), ("added", "Cairo")}
    assert api.re_evaluate(accept=True, warehouse=own)["runs"][-1]["status"] == "accepted"
    assert api.re_evaluate(warehouse=own)["dropped"] == []
