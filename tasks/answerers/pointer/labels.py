"""Which candidates give a question's right answers. Only training reads this."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.answerers.pointer.offer import Chunk, Offer
from hyperqa.tasks.answerers.pointer.operators import SUBSETS, operator_in, result_number
from hyperqa.tasks.answerers.pointer.outputs import Outputs
from hyperqa.tasks.answerers.pointer.scenes import in_scenes
from hyperqa.tasks.graph.arrays import Columns, columns_of, paired, take
from hyperqa.tasks.graph.walks import shards

_SEARCH_LIMITS = (1000, 20_000, 400_000)  # walks in a hub's route that training opens to look for its answers
_WALKS_AT_ONCE = 2_000_000
_HUBS_KEPT = 2  # for each question, of those that hold an answer
_NEARLY_ALL = 0.9
_SAME_NUMBER = 1e-6
col = pl.col


class Labels:
    def __init__(self, offer: Offer, outputs: Outputs) -> None:
        self._offer = offer
        self._outputs = outputs
        questions = offer.asked.questions.select("question")
        gold = offer.knowledge.gold(offer.asked.questions)
        counts = gold.group_by("question").agg(wanted=col("answer").n_unique(), named=col("entity").count() > 0)
        for known in (counts, outputs.targets(gold)):
            questions = questions.join(known, on="question", how="left", maintain_order="left")
        self._questions = columns_of(
            questions.with_columns(col("word", "format").fill_null(len(outputs)), col("named").fill_null(False))
        )
        self._gold = gold.drop_nulls("entity")["question", "entity", "answer"]
        self._keys = paired(self._gold["question"].to_numpy(), self._gold["entity"].to_numpy())
        roster = offer.roster
        self._masks = np.zeros(len(offer.groups["question"]), np.int64)
        right = np.isin(paired(roster["question"], roster["seed"]), self._keys)
        np.bitwise_or.at(self._masks, roster["group"][right], roster["bit"][right])

    def of_questions(self) -> Columns:
        return {name: self._questions[name] for name in ("word", "format")}

    def of_tails(self, chunk: Chunk) -> Columns:
        question = chunk.candidates["question"][chunk.tails["candidate"]]
        return {"gold": np.isin(paired(question, chunk.tails["entity"]), self._keys)}

    def of_candidates(self, chunk: Chunk) -> Columns:
        candidates = chunk.candidates
        recall = self._recall(chunk)
        mask = self._masks[candidates["group"]]
        wanted = self._questions["gold_number"][candidates["question"]]
        return {
            "recall": np.where(recall > 0, recall**2, 1).astype(np.float32),
            "number_hit": abs(result_number(candidates) - wanted) < _SAME_NUMBER,
            "names_hit": operator_in(candidates, *SUBSETS) & (candidates["mask"] == mask) & (mask > 0),
        }

    def _recall(self, chunk: Chunk) -> NDArray:
        """The share of its question's answers that each candidate holds."""
        question = chunk.candidates["question"]
        candidate = chunk.tails["candidate"]
        tails = pl.DataFrame({"candidate": candidate, "question": question[candidate], "entity": chunk.tails["entity"]})
        hits = tails.join(self._gold, on=["question", "entity"]).unique(["candidate", "answer"])
        return np.bincount(hits["candidate"].to_numpy(), minlength=len(question)) / self._questions["wanted"][question]

    def _with_hubs_searched(self, chunk: Chunk) -> Chunk:
        """Where no listed route holds all of a question's answers, look inside its hubs, small ones first."""
        question = chunk.candidates["question"]
        closed = chunk.unlisted()
        closed = closed[self._questions["named"][question[closed]]]
        walks = self._offer.reach.routes["walk_count"][chunk.candidates["route"][closed]]
        hubs = pl.DataFrame({"candidate": closed, "question": question[closed], "walks": walks})
        for limit in _SEARCH_LIMITS if len(hubs) else ():
            sizes = np.bincount(chunk.tails["candidate"], minlength=len(question))
            tight = (sizes <= 2 * self._questions["wanted"][question] + 1) | (limit > _SEARCH_LIMITS[0])
            hubs = hubs.filter(~np.isin(hubs["question"], question[(self._recall(chunk) > _NEARLY_ALL) & tight]))
            tried = hubs.filter(col("walks") <= limit)
            hubs = hubs.filter(col("walks") > limit)
            for part in shards(tried, "question", "walks", _WALKS_AT_ONCE):
                rows = part["candidate"].to_numpy()
                tails = self._offer.opened(chunk, rows)
                found = part.with_columns(recall=self._recall(Chunk(chunk.candidates, tails))[rows])
                found = found.filter(col("recall") > 0).sort(-col("recall"), "walks", "candidate")
                best = found.group_by("question").head(_HUBS_KEPT)["candidate"]
                chunk = chunk.with_tails(take(tails, np.isin(tails["candidate"], best)))
        return chunk

    def chunks(self) -> Iterator[Chunk]:
        """The loss looks inside a set only if it holds an answer, or if its entities lift its score."""
        in_scene = in_scenes(self._offer)
        for chunk in map(self._with_hubs_searched, self._offer.to_learn_from(self._outputs)):
            useful = (self._recall(chunk) > 0) | chunk.lifted(in_scene)
            yield Chunk(chunk.candidates, take(chunk.tails, useful[chunk.tails["candidate"]]))
