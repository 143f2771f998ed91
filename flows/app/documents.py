"""What the API takes and gives, from which its OpenAPI description is made."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from hyperqa.tasks.asking.answering import Question
from hyperqa.tasks.asking.teaching import MAX_ANSWERS
from hyperqa.tasks.building.naming import MAX_NAME_CHARACTERS
from hyperqa.tasks.readers.source import MAX_QUESTION_CHARACTERS

MAX_BATCH = 100
MAX_LISTED = 50  # entities or choices of one question
LARGEST_NUMBER = 2**31 - 1

Text = Annotated[str, Field(min_length=1, max_length=MAX_QUESTION_CHARACTERS)]
Number = Annotated[int, Field(ge=1, le=LARGEST_NUMBER)]
_IMAGE = Field(None, description="The name of a photo of the warehouse; never a path")


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Asking(_Request):
    question: Text
    image: Text | None = _IMAGE
    entities: list[Text] = Field([], max_length=MAX_LISTED, description="The topic, or each person from left to right")
    choices: list[Text] = Field([], max_length=MAX_LISTED, description="Answer with one of these")

    def asked(self) -> Question:
        return Question(self.question, self.image, self.entities, self.choices)


class Batch(_Request):
    questions: list[Asking] = Field(min_length=1, max_length=MAX_BATCH)


class Teaching(_Request):
    question: Text
    answers: list[Text] = Field(min_length=1, max_length=MAX_ANSWERS, description="Every right answer")
    image: Text | None = _IMAGE


class Naming(_Request):
    """Either `group`, or `image` and `face`."""

    name: str = Field(min_length=1, max_length=MAX_NAME_CHARACTERS, description="An entity's id or name, or a new name")
    group: Number | None = None
    image: Text | None = _IMAGE
    face: Number | None = Field(None, description="Counted from 1 on the left")


class Refusal(BaseModel):
    error: str


class Box(BaseModel):
    image: str
    name: str
    x1: float
    y1: float
    x2: float
    y2: float
    score: float | None


class Candidate(BaseModel):
    answer: str
    probability: float | None
    in_set: bool = Field(description="Part of the answer; the others are alternatives to it")
    operator: str | None
    reading: str | None
    evidence: list[list[str]] = Field(description="Chains of names and relations; `^relation` is a step backwards")
    whole_set: list[str] | None = Field(description="For an alternative, every answer of its reading")
    boxes: list[Box]


class Link(BaseModel):
    entity: str
    name: str
    source: str
    position: int | None


class Answer(BaseModel):
    """What `hyperqa ask --json` prints."""

    question: str
    run_id: str
    reading: str | None = Field(description="How the question was understood")
    sql: str | None = Field(description="A query for `hyperqa sql` whose first column holds the answers")
    unsure: bool
    reason: str | None
    taught: int | None = Field(description="The teaching that gave the answer")
    entities: list[str]
    answers: list[Candidate]
    links: list[Link] = []
    suggestions: list[str] = Field([], description="The nearest names, where nothing was linked")


class Answers(BaseModel):
    answers: list[Answer | Refusal] = Field(description="In the order of the questions")
