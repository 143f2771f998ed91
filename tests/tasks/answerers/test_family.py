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
    assert api.train(warehouse=warehouse, model="counting")["metrics"]["accuracy"] == 0.5


def test_other_families_say_that_they_need_answered_questions(counting, warehouse):
    with pytest.raises(UserError, match="no questions with answers"):
        api.train(warehouse=warehouse, model="pointer")


def test_a_card_is_written_to_a_plain_file_name_and_also_without_an_answer(counting, tmp_path):
    card = tmp_path / "card.html"
    counting.ask("How many facts?", card=str(card))
    answered = card.read_bytes()
    counting.ask("Why?", card=str(card))
    assert card.read_bytes() != answered
