"""The pointer model's input: for each question, the things that it could answer.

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
        self.phrasings = phrasings
        self.paths = paths
        self.tables = tables
        self.gold = gold
        self.shared = shared
        self.known_paths: NDArray = np.zeros(1, np.int32)  # scored in every batch, whether offered or not
        self.sizes = tables["candidate"].counts

    def _to_learn(self, examples: NDArray, candidates: Arrays, tails: Arrays) -> Arrays:
        return {
            "gold_word": self.gold["word"][examples],
            "gold_format": self.gold["format"][examples],
            "candidate_recall": candidates["recall"],
            "candidate_number_hit": candidates["number_hit"],
            "candidate_names_hit": candidates["names_hit"],
            "tail_gold": tails["gold"],
        }

    def collate(self, examples: NDArray) -> Arrays:
        views, first_view = self.tables["view"].take(examples)
        links, first_link = self.tables["link"].take(examples)
        candidates, first_candidate = self.tables["candidate"].take(examples)
        tails, _ = self.tables["tail"].take(examples)
        owner = candidates["owner"]

        # Questions that read the same once their topic is masked are encoded once.
        phrasings, reading_of_view = distinct(views["phrasing"])
        words, _ = self.phrasings.take(phrasings)
        word_slots, word_mask = packed(words["owner"], self.phrasings.counts[phrasings])
        reading = reading_of_view[candidates["view"] + first_view[owner]]

        paths, numbers = distinct(np.r_[candidates["path"], candidates["path2"], self.known_paths])
        path, path2, known_paths = np.split(numbers, [len(owner), 2 * len(owner)])
        steps, path_steps = distinct(self.paths[paths])
        outcomes = len(self.shared["outcome_tags"])
        wordings, wording = distinct(reading * outcomes + candidates["outcome"])
        tail_candidate = tails["candidate"] + first_candidate[tails["owner"]]

        def in_batch(link: NDArray) -> NDArray:
            """One past the last link stands for none."""
            return np.where(link < 0, len(links["owner"]), link + first_link[owner])

        arrays = {
            "questions": examples,
            "word_word": words["word"],
            "word_mark": words["mark"],
            "word_position": words["position"],
            "word_slots": word_slots,
            "word_mask": word_mask,
            "link_reading": reading_of_view[links["view"] + first_view[links["owner"]]],
            "link_entity": links["entity"],
            "link_loose": links["loose"],
            "link_tags": links["tags"],
            "link_features": links["features"],
            "candidate_owner": owner,
            "candidate_reading": reading,
            "candidate_link": in_batch(candidates["link"]),
            "candidate_other": in_batch(candidates["other"]),
            "candidate_path": path,
            "candidate_path2": path2,
            "candidate_low": candidates["low"],
            "candidate_high": candidates["high"],
            "candidate_operator": candidates["operator"],
            "candidate_family": candidates["family"],
            "candidate_lifted": candidates["lifted"],
            "candidate_suspect": candidates["suspect"],
            "candidate_cue": candidates["cue"],
            "candidate_wording": wording,
            "tail_candidate": tail_candidate,
            "tail_reading": reading[tail_candidate],
            "tail_entity": tails["entity"],
            "tail_features": tails["features"],
            "known_paths": known_paths,
            "steps": steps,
            "path_steps": path_steps,
            "path_lengths": (self.paths[paths] > 0).sum(1),
            "wording_reading": wordings // outcomes,
            "wording_outcome": wordings % outcomes,
        }
        return arrays | self._to_learn(examples, candidates, tails) if self.gold else arrays
