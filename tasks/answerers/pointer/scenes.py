"""Features for questions about a scene. Nothing says which of its concepts matter, so entities are matched by
meaning.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.answerers.pointer.offer import Offer
from hyperqa.tasks.graph.arrays import EntityCodes, RowNumbers
from hyperqa.tasks.graph.names import FUNCTION_WORDS
from hyperqa.tasks.language.text import name_key
from hyperqa.tasks.language.vectors import Vectors

LIKENESS = ("like_question", "like_word", "like_label", "like_scene")
PRECEDENT = ("answered", "for_like_question", "for_like_scene", "for_both")
MATCHES = ("coverage", "shared", *LIKENESS, *PRECEDENT)
MAX_PRECEDENTS = 20_000
_QUESTIONS_AT_ONCE = 500
col = pl.col


class Precedent(NamedTuple):
    """One training answer, with what was asked and seen."""

    answer: str
    image: str
    words: list[str]
    labels: list[str]


def in_scenes(offer: Offer) -> NDArray[np.bool_]:
    """Which questions have loose links."""
    return np.bincount(offer.links["question"][~offer.links["exact"]], minlength=len(offer.asked)) > 0


def scene_questions(offer: Offer) -> pl.DataFrame:
    """(question, image, text, answers, words, labels) of those questions."""
    concepts = offer.asked.links.filter(source="concept")
    labels = concepts.with_columns(labels=offer.knowledge.name_of(concepts["entity"]))
    labels = labels.group_by("question").agg("labels")
    questions = offer.asked.questions.filter(in_scenes(offer))
    words = [
        [word for word in name_key(text).split() if word not in FUNCTION_WORDS] or [""] for text in questions["text"]
    ]
    questions = questions.select(
        "question", "image", "text", "answers", words=pl.Series(words, dtype=pl.List(pl.String))
    )
    questions = questions.join(labels, on="question", how="left")
    return questions.with_columns(col("labels").fill_null([""])).sort("question")


def precedents(offer: Offer) -> list[Precedent]:
    rows = scene_questions(offer).explode("answers").head(MAX_PRECEDENTS).sort("answers", maintain_order=True)
    return [Precedent(*row) for row in rows["answers", "image", "words", "labels"].iter_rows()]


def _centred(vectors: NDArray, centre: NDArray) -> NDArray:
    """Without what all questions, or all scenes, have in common."""
    vectors = vectors - centre
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)


class SceneMatcher:
    def __init__(self, offer: Offer, vectors: Vectors, known: list[Precedent]) -> None:
        self.knowledge = offer.knowledge
        self.vectors = vectors
        self.questions = scene_questions(offer)
        self.known = [Precedent(*row) for row in known]

    def _phrases(self, groups: list[list[str]]) -> NDArray:
        return self.vectors.embed([" ".join(group) for group in groups])

    def _likeness(self, pairs: pl.DataFrame, questions: pl.DataFrame) -> NDArray:
        """Each entity's name against its question's words and its scene's labels."""
        entities, rows = np.unique(pairs["entity"].to_numpy(), return_inverse=True)
        names = self.vectors.embed(self.knowledge.name_of(pl.Series(entities)).to_list())
        words = questions["words"].to_list()
        labels = questions["labels"].to_list()
        texts = sorted({text for group in (*words, *labels) for text in group})
        vector = dict(zip(texts, self.vectors.embed(texts), strict=True))
        likeness = np.zeros((len(pairs), len(LIKENESS)), np.float32)
        ends = pairs["question"].rle().struct.field("len").cum_sum().to_list()
        for start, end, whole, asked, shown in zip([0, *ends], ends, self._phrases(words), words, labels, strict=False):
            cosines = names[rows[start:end]] @ np.stack([whole, *(vector[text] for text in (*asked, *shown))]).T
            likeness[start:end, :3] = np.maximum.reduceat(cosines, [0, 1, 1 + len(asked)], axis=1)
            likeness[start:end, 3] = 3 * cosines[:, 1 + len(asked) :].mean(1)
        return likeness

    def _precedent(self, pairs: pl.DataFrame, questions: pl.DataFrame) -> NDArray:
        """How often, and for how like a question and scene, each entity was an answer. A photo never sees its own."""
        result = np.zeros((len(pairs), len(PRECEDENT)), np.float32)
        if not self.known:
            return result
        answers, images, words, labels = (list(column) for column in zip(*self.known, strict=True))
        first = np.flatnonzero(pl.Series(answers).is_first_distinct().to_numpy())
        coded = (
            self.knowledge.name_of(pairs["entity"])
            .cast(pl.Enum([answers[row] for row in first]), strict=False)
            .to_physical()
        )
        found = np.flatnonzero(coded.is_not_null().to_numpy())
        column = coded.drop_nulls().to_numpy()
        row = np.searchsorted(questions["question"].to_numpy(), pairs["question"].to_numpy()[found])
        sides = []
        for known, name in ((self._phrases(words), "words"), (self._phrases(labels), "labels")):
            sides.append(
                (_centred(self._phrases(questions[name].to_list()), known.mean(0)), _centred(known, known.mean(0)))
            )
        for start in range(0, len(questions), _QUESTIONS_AT_ONCE):
            other = questions["image"][start : start + _QUESTIONS_AT_ONCE].to_numpy().astype(str)[:, None] != np.array(
                images
            )
            asked, seen = (
                np.maximum(mine[start : start + _QUESTIONS_AT_ONCE] @ theirs.T, 0) * other for mine, theirs in sides
            )
            tables = [np.log1p(np.add.reduceat(other.astype(np.float32), first, axis=1)) / 2]
            tables += [2 * np.maximum.reduceat(alike, first, axis=1) for alike in (asked, seen, asked * seen)]
            here = (row >= start) & (row < start + _QUESTIONS_AT_ONCE)
            result[found[here]] = np.stack([table[row[here] - start, column[here]] for table in tables], axis=1)
        return result

    def matches(self, question: RowNumbers, entity: EntityCodes) -> NDArray:
        """The MATCHES of each entity with its question, which is about a scene."""
        keys = ["question", "entity"]
        rows = pl.DataFrame({"question": question, "entity": entity})
        pairs = rows.unique().sort(keys)
        questions = self.questions.join(pairs, on="question", how="semi", maintain_order="left")
        matrix = np.hstack([self._likeness(pairs, questions), self._precedent(pairs, questions)])
        overlaps = pl.concat(
            self.knowledge.words.overlap(part).join(pairs, on=keys, how="semi")
            for part in questions.iter_slices(2 * _QUESTIONS_AT_ONCE)
        )
        pairs = pairs.hstack(pl.DataFrame(matrix, schema=[*LIKENESS, *PRECEDENT], orient="row"))
        pairs = pairs.join(overlaps.with_columns(col("shared") / 8), on=keys, how="left")
        return rows.join(pairs, on=keys, how="left", maintain_order="left").select(MATCHES).fill_null(0).to_numpy()
