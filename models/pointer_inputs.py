"""The default model's input: for each question, the things that it could answer.

views       readings of the question: one with each named entity as the topic, and one with no topic
links       the entities that it starts from
candidates  a route's entities, or an operator's result over routes
tails       the entities inside the candidates that are sets of them
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hyperqa.models.batching import Arrays, Examples, Ragged, distinct, packed

MARKS = ("word", "name", "number", "topic")
MAX_OFFSET = 16  # from the topic, in words
POSITIONS = 4 * MAX_OFFSET + 1  # offsets to either side of a topic, then places in a question without one
TAG_VALUES = 128  # in each column of tags


@dataclass(frozen=True)
class PointerShape:
    """The sizes that a training set fixes."""

    dimension: int
    hops: int
    steps: int
    families: int  # operators as such
    operators: int  # each with what it measures and over whom
    link_tags: int
    link_features: int
    tail_features: int
    outcome_tags: int
    outputs: int  # ways to word a result
    thresholds: int


class PointerExamples(Examples):
    """Rows refer to rows of their own question by number, with -1 for none. Batches renumber them."""

    def __init__(
        self, phrasings: Ragged, paths: NDArray, tables: dict[str, Ragged], gold: Arrays, shared: Arrays
    ) -> None:
        self.phrasings, self.paths, self.tables, self.gold, self.shared = phrasings, paths, tables, gold, shared
        self.known_paths: NDArray = np.zeros(1, np.int32)  # scored in every batch, whether offered or not
        self.sizes = tables["candidate"].counts

    def collate(self, examples: NDArray) -> Arrays:
        (views, first_view), (links, first_link), (candidates, first_candidate), (tails, _) = (
            self.tables[name].take(examples) for name in ("view", "link", "candidate", "tail")
        )
        # Questions that read the same once their topic is masked are encoded once.
        phrasings, reading = distinct(views["phrasing"])
        words, _ = self.phrasings.take(phrasings)
        words["slots"], words["mask"] = packed(words["owner"], self.phrasings.counts[phrasings])

        owner = candidates["owner"]
        links["reading"] = reading[links.pop("view") + first_view[links["owner"]]]
        candidates["reading"] = reading[candidates.pop("view") + first_view[owner]]
        for role in ("link", "other"):
            candidates[role] = np.where(candidates[role] < 0, len(links["owner"]), candidates[role] + first_link[owner])
        paths, numbers = distinct(np.r_[candidates["path"], candidates["path2"], self.known_paths])
        candidates["path"], candidates["path2"], known = np.split(numbers, [len(owner), 2 * len(owner)])
        steps, path_steps = distinct(self.paths[paths])
        outcomes = len(self.shared["outcome_tags"])
        pairs, candidates["wording"] = distinct(candidates["reading"] * outcomes + candidates.pop("outcome"))
        tails["candidate"] = tails["candidate"] + first_candidate[tails["owner"]]
        tails["reading"] = candidates["reading"][tails["candidate"]]

        groups = {"word": words, "link": links, "candidate": candidates, "tail": tails}
        return {
            **{f"{group}_{name}": column for group, columns in groups.items() for name, column in columns.items()},
            **{f"gold_{name}": column[examples] for name, column in self.gold.items()},
            "questions": examples,
            "known_paths": known,
            "steps": steps,
            "path_steps": path_steps,
            "path_lengths": (self.paths[paths] > 0).sum(1),
            "wording_reading": pairs // outcomes,
            "wording_outcome": pairs % outcomes,
        }
