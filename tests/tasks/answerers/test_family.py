"""A family that owns its fitting, needs no answered questions and finds its own mentions."""

from dataclasses import dataclass

import polars as pl
import pytest

from helpers import make_source, write_csv
from hyperqa.flows import api
from hyperqa.models.training import Network, Schedule
from hyperqa.tasks.answerers.catalog import MODELS, Model
from hyperqa.tasks.answerers.family import Family, Fitted
from hyperqa.warehouse import UserError
from hyperqa.warehouse.schemas import conform


@dataclass
class NoConfig:
    pass


class Counting(Family):
    """Says how many facts there are, and nothing else."""

    calibrates_itself = True

    @classmethod
    def fit(cls, knowledge, train, validation, plan):
        family = cls({}, {"facts": len(knowledge["facts"])}, plan.vectors)
        return Fitted(family, family.network(), plan.adjusted(Schedule(0, 1, 0.0)), [])

    @classmethod
    def answerable(cls, knowledge, asked):
        return pl.lit(True)

    def links(self, knowledge, asked):
        return conform("links")

    def network(self):
        return Network()

    def answer(self, network, knowledge, asked):
        count = {"answer": str(self.vocabulary["facts"]), "probability": 0.9, "in_set": True, "reading": "the facts"}
        return pl.DataFrame(
            {"question": number} | (count if "facts" in text else {"reason": "I only count."})
            for number, text in enumerate(asked.questions["text"])
        )


@pytest.fixture
def counting(monkeypatch, tmp_path, warehouse):
    monkeypatch.setitem(MODELS, "counting", Model(Counting, NoConfig))
    api.build(make_source(tmp_path / "source"), warehouse=warehouse)
    assert api.train(warehouse=warehouse, model="counting")["questions"] == 0
    return api.load(warehouse=warehouse)


def test_its_reading_and_its_reason_reach_the_user(counting, tmp_path):
    known = counting.ask("How many facts mention London?")
    assert (known["answers"][0]["answer"], known["reading"], known["unsure"]) == ("6", "the facts", False)
    assert known["entities"] == []
    unknown = counting.ask("Why?")
    assert (unknown["answers"], unknown["unsure"], unknown["reason"]) == ([], True, "I only count.")
    predicted = counting.predict(write_csv(tmp_path / "new.csv", ["question"], [["How many facts?"], ["Why?"]]))
    assert [(row["answers"], row["reason"]) for row in predicted["predictions"]] == [
        (["6"], None),
        ([], "I only count."),
    ]
    assert predicted["unanswered"] == 1


def test_a_refusal_is_scored_as_wrong(counting, tmp_path, warehouse):
    questions = [("How many facts?", "6", "test"), ("Why London?", "Paris", "test")]
    api.build(make_source(tmp_path / "source", questions=questions), warehouse=warehouse)
    metrics = api.train(warehouse=warehouse, model="counting")["metrics"]
    assert (metrics["accuracy"], metrics["unsure"], metrics["sure_and_wrong"]) == (0.5, 0.5, 0)


def test_scores_say_what_is_exact_newly_worded_and_sure_but_wrong(counting, tmp_path, warehouse):
    questions = [
        ("How many facts has London in 1900?", "6", "train"),
        ("how many facts has Paris in 2020", "6", "test"),  # the same wording
        ("Count the facts", "6|7", "test"),  # right, but not the whole set
        ("Are the facts true?", "yes", "test"),
        ("Why?", "because", "test"),
    ]
    api.build(make_source(tmp_path / "source", questions=questions), warehouse=warehouse)
    result = api.train(warehouse=warehouse, model="counting")
    expected = {"accuracy": 1 / 2, "exact_set": 1 / 4, "sure_and_wrong": 1 / 4, "accuracy_new_wording": 1 / 3}
    assert {name: result["metrics"][name] for name in expected} == pytest.approx(expected)
    # Wilson's interval for 1 of 3, as tables give it.
    assert result["intervals"]["accuracy_new_wording"] == pytest.approx(
        {"questions": 3, "low": 0.0615, "high": 0.7923}, abs=1e-4
    )
    assert api.evaluate(warehouse=warehouse)["intervals"] == result["intervals"]


def test_other_families_say_that_they_need_answered_questions(counting, warehouse):
    with pytest.raises(UserError, match="no questions with answers"):
        api.train(warehouse=warehouse, model="pointer")


def test_a_card_is_written_to_a_plain_file_name_and_also_without_an_answer(counting, tmp_path):
    card = tmp_path / "card.html"
    counting.ask("How many facts?", card=str(card))
    answered = card.read_bytes()
    counting.ask("Why?", card=str(card))
    assert card.read_bytes() != answered
