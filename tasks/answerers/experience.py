"""What a model met in training, and so what it has no grounds to be sure of."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from hyperqa.tasks.answerers.family import Asked
from hyperqa.tasks.graph.edges import INVERSE_MARK
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.hashing import hashed
from hyperqa.tasks.language.text import singulars
from hyperqa.tasks.linking.links import NAMED, PICTURED

# Words that never change what is asked for.
_FILLERS = frozenset("a an the s is are was were do does did has have had of that what which please tell me".split())  # noqa: SIM905
# A word calls for two sides if training never had it with fewer, and chance would do that less often than this.
_COINCIDENCE = 1e-3
_MAX_TWO_SIDED_SHARE = 0.8  # so that a word can show this even where every training question has two sides
_LISTED = 5  # words or relations in one reason
col = pl.col


def _content(wording: str) -> list[str]:
    """The words of a masked wording that say what is asked for, in order."""
    return [word for word in dict.fromkeys(wording.split()) if word.isalnum() and word not in _FILLERS]


def _two_sided(asked: Asked) -> list[bool]:
    """Whether each question names or shows at least two."""
    named = col("start").filter(col("source").is_in(NAMED)).n_unique()
    pictured = col("source").is_in(PICTURED)
    shown = pl.max_horizontal(pictured.sum(), col("out_of").filter(pictured).max())
    two_sided = asked.links.group_by("question").agg(sides=named + shown).filter(col("sides") > 1)
    return np.isin(np.arange(len(asked)), two_sided["question"].to_numpy()).tolist()


def _quoted(texts: list[str]) -> str:
    return ", ".join(f"'{text}'" for text in texts[:_LISTED])


@dataclass(frozen=True)
class Experience:
    """Words are kept as hashes, since one that was not linked may be part of a person's name."""

    words: list[int]
    two_sided_words: list[int]  # such as "older" and "between"
    relations: list[str]

    @classmethod
    def of(cls, train: Asked, relations: list[str]) -> Self:
        two_sided = _two_sided(train)
        uses: Counter[str] = Counter()
        one_sided_words: set[str] = set()
        for (wording, has_two), count in Counter(zip(train.masked_wordings(), two_sided, strict=True)).items():
            uses.update(dict.fromkeys(_content(wording), count))
            if not has_two:
                one_sided_words.update(_content(wording))
        chance = min(float(np.mean(two_sided)), _MAX_TWO_SIDED_SHARE)
        pairing = [word for word in uses.keys() - one_sided_words if chance ** uses[word] < _COINCIDENCE]
        forms = {form for word in uses for form in (word, *singulars(word))}
        return cls(sorted(hashed(forms).tolist()), sorted(hashed(pairing).tolist()), relations)

    @cached_property
    def _words(self) -> set[int]:
        return set(self.words)

    @cached_property
    def _relations(self) -> set[str]:
        return set(self.relations)

    def _untrained_words(self, wording: str) -> list[str]:
        return [word for word in _content(wording) if self._words.isdisjoint(hashed([word, *singulars(word)]).tolist())]

    def _missing_side(self, wording: str) -> str | None:
        words = _content(wording)
        pairing = [word for word, key in zip(words, hashed(words).tolist(), strict=True) if key in self.two_sided_words]
        if not pairing:
            return None
        reason = f"A question with {_quoted(pairing)} needs two entities, and only one was found."
        if unknown := self._untrained_words(wording):
            reason += f" No entity was found for {_quoted(unknown)}."
        return reason

    def _untrained_relations(self, knowledge: Knowledge, asked: Asked, first: pl.DataFrame) -> dict[int, list[str]]:
        """By question: those in its answer's evidence or, where training met none of its entities' relations, those."""
        graph = knowledge.graph
        new = {relation for relation in graph.relations if relation not in self._relations}
        if not new:
            return {}
        edges = graph.edges_from(asked.links["entity"].unique().to_numpy(), inverse=True)
        steps = pl.DataFrame({"entity": edges["node"], "step": edges["step"]}).unique()
        around = asked.links["question", "entity"].join(steps, on="entity").group_by("question").agg("step")
        untrained = {}
        for question, own_steps in around.iter_rows():
            if new >= (own := {graph.relation_of(step) for step in own_steps}):
                untrained[question] = sorted(own)
        for question, chains in first["question", "evidence"].iter_rows():
            walked = {label.removeprefix(INVERSE_MARK) for chain in chains or () for label in chain[1::2]}
            if walked & new:
                untrained[question] = sorted(walked & new)
        return untrained

    def refusals(self, asked: Asked, wordings: list[str]) -> dict[int, str]:
        """Why some questions have no answer: they compare, and lack a side."""
        if not self.two_sided_words:
            return {}
        reasons = {wording: self._missing_side(wording) for wording in set(wordings)}
        if not any(reasons.values()):
            return {}
        return {
            question: reason
            for question, (wording, has_two) in enumerate(zip(wordings, _two_sided(asked), strict=True))
            if not has_two and (reason := reasons[wording])
        }

    def doubts(self, knowledge: Knowledge, asked: Asked, wordings: list[str], answers: pl.DataFrame) -> dict[int, str]:
        """Why the answers to some questions cannot be trusted."""
        first = answers.filter(col("question").is_first_distinct())
        doubts = {
            question: f"The model was never trained on the relation{'s' * (len(relations) > 1)} {_quoted(relations)}."
            for question, relations in self._untrained_relations(knowledge, asked, first).items()
        }
        untrained = {wording: self._untrained_words(wording) for wording in set(wordings)}
        for question, wording in enumerate(wordings):
            if words := untrained[wording]:
                doubts[question] = f"The model was never trained on the word{'s' * (len(words) > 1)} {_quoted(words)}."
        return doubts
