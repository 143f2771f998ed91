"""Everything that the pointer model may answer to some questions."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.answerers.family import Asked
from hyperqa.tasks.answerers.pointer import operators
from hyperqa.tasks.answerers.pointer.operators import CANDIDATE, Operands, operator_in
from hyperqa.tasks.answerers.pointer.outputs import Outputs
from hyperqa.tasks.answerers.pointer.phrasing import Phrasings, phrase
from hyperqa.tasks.answerers.pointer.reach import COUNT, Reach
from hyperqa.tasks.answerers.pointer.subjects import Subjects
from hyperqa.tasks.graph.arrays import Columns, Groups, Part, RowNumbers, Steps, in_order, matches, stacked, take
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.walks import within_budget

# Routes within a seed's budget are listed for the model; the others are opened when they look right.
WALKS_PER_SEED = 500
WALKS_PER_QUESTION = 800
FEWEST_WALKS = 20
QUESTIONS_PER_CHUNK = 5000
col = pl.col


def walk_budget(knowledge: Knowledge, asked: Asked, hops: int, inverse: bool) -> int:
    """Walks per seed: fewer where questions have many links into a large knowledge base, so training fits memory."""
    uses = asked.links.group_by(seed="entity").len()
    routes = knowledge.routes(uses["seed"].to_numpy(), hops, inverse=inverse)
    budget = WALKS_PER_SEED
    while budget > FEWEST_WALKS:
        listed = (
            within_budget(knowledge.graph, routes, budget)
            .filter(col("listed") == col("walk_count"))
            .join(uses, on="seed")
        )
        if (listed["listed"] * listed["len"]).sum() <= WALKS_PER_QUESTION * len(asked):
            break
        budget //= 2
    return budget


class Chunk(NamedTuple):
    """A run of questions' candidates, in order of question, and the entities inside them, in order of candidate."""

    candidates: Columns  # CANDIDATE, question, listed
    tails: Columns  # candidate (its row), entity, and the columns of `Reach.ends`

    def unlisted(self) -> RowNumbers:
        return (operator_in(self.candidates, "walk") & ~self.candidates["listed"]).nonzero()[0]

    def lifted(self, in_scene: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which candidates gain from the scores of their entities."""
        return self.candidates["listed"] & in_scene[self.candidates["question"]]

    def with_tails(self, tails: Columns) -> "Chunk":
        return Chunk(self.candidates, in_order([self.tails, tails], "candidate"))


class Offer:
    def __init__(self, knowledge: Knowledge, asked: Asked, hops: int, inverse: bool, budget: int) -> None:
        self.knowledge = knowledge
        self.asked = asked
        self.subjects = Subjects(asked.links)
        self.links = self.subjects.links
        self.groups = self.subjects.groups
        self.roster = self.subjects.roster
        self.reach = Reach(knowledge, np.unique(self.links["seed"]), hops, inverse, budget)
        # A named entity alone is read as the topic. The other groups share the reading that has none.
        views = Groups(self.groups["question"], self.groups["start"])
        self.views = take(self.groups, views.first)
        self.view_of_group = views.of_row

    @cached_property
    def phrasings(self) -> Phrasings:
        return phrase(self.asked.questions["text"].to_list(), self.links, self.views)

    def _operands(self, questions: range) -> Operands:
        return Operands(self.subjects, self.reach, self.phrasings.numbers, questions)

    def to_answer(self, outputs: Outputs, valued: Steps) -> Chunk:
        """`valued` has the steps to a number or date that a question might want to compare."""
        of = self._operands(range(len(self.asked)))
        return self._chunk(of, outputs, operators.one_sided(of, valued) if len(of.together["seed"]) else ())

    def to_learn_from(self, outputs: Outputs) -> Iterator[Chunk]:
        for first in range(0, len(self.asked), QUESTIONS_PER_CHUNK):
            yield self._chunk(self._operands(range(first, first + QUESTIONS_PER_CHUNK)), outputs)

    def _chunk(self, of: Operands, outputs: Outputs, further: Iterable[Part] = ()) -> Chunk:
        sets, inside, ends = zip(*operators.entity_sets(of), strict=True)
        results = operators.results(of, numbered=bool(outputs.formats), worded=bool(outputs.words))
        candidates = stacked([*sets, *results, *further], CANDIDATE)
        candidates["question"] = self.groups["question"][candidates["group"]]
        candidates["listed"] = (candidates["route"] >= 0) & self.reach.routes["listed"][candidates["route"]]
        order = np.lexsort([candidates[key] for key in ("operator", "group", "question")])
        candidates = take(candidates, order)
        before = np.cumsum([0, *(len(part["group"]) for part in sets)])
        row = order.argsort()[np.concatenate([first + rows for first, rows in zip(before, inside, strict=False)])]

        by_row = row.argsort(kind="stable")
        tails = take(self.reach.ends, np.concatenate(ends)[by_row]) | {"candidate": row[by_row]}
        # A pick answers with the entity that has the value.
        picks = operator_in(candidates, "pick least", "pick greatest") & (candidates["path"] >= self.reach.graph.base)
        return Chunk(
            candidates, tails | {"entity": np.where(picks[tails["candidate"]], tails["previous"], tails["tail"])}
        )

    def opened(self, chunk: Chunk, wanted: RowNumbers) -> Columns:
        """The tails of some unlisted candidates."""
        routes = chunk.candidates["route"][wanted]
        ends = self.reach.open(np.unique(routes))
        candidate, end = matches(routes, ends["route"])
        return take(ends, end) | {"candidate": wanted[candidate], "entity": ends["tail"][end]}

    def thresholds(self, most: int) -> tuple[list[float], list[int]]:
        """The values that a learned threshold can lie between, and how many of the seeds' values each stands for."""
        values = np.sort(self.reach.measures["shown"][self.reach.measures["measure"] != COUNT])
        common, counts = np.unique(values, return_counts=True)
        if len(common) > most:
            # Frequent values, such as years, each keep a place; the rest are covered by quantiles.
            common = np.union1d(
                common[np.argsort(-counts, kind="stable")[: most // 2]], values[:: -(-2 * len(values) // most)]
            )
        return common.tolist(), np.diff(np.searchsorted(values, common), append=len(values)).tolist()
