"""From an offer to the pointer model's examples."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from hyperqa.models.batching import Ragged
from hyperqa.models.pointer_inputs import PointerExamples
from hyperqa.tasks.answerers.pointer.features import Features
from hyperqa.tasks.answerers.pointer.labels import Labels
from hyperqa.tasks.answerers.pointer.offer import Chunk, Offer
from hyperqa.tasks.answerers.pointer.operators import NUMBERS, OPERATORS, SETS, SUBSETS, TRUTHS, operator_in
from hyperqa.tasks.answerers.pointer.outputs import KINDS, Outputs
from hyperqa.tasks.answerers.pointer.reach import MEASURES
from hyperqa.tasks.answerers.pointer.scenes import Precedent
from hyperqa.tasks.answerers.pointer.subjects import SCOPES
from hyperqa.tasks.graph.arrays import Columns, RowNumbers
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.text import local_name
from hyperqa.tasks.language.vectors import Vectors

OPERATOR_CODES = len(OPERATORS) * len(MEASURES) * len(SCOPES)
# An outcome is coded as one number, with room for this many kinds and group sizes.
_KINDS = 8
_SIZES = 64
_BY_KIND = {"entities": SETS, "number": NUMBERS, "subset": SUBSETS, "truth": TRUTHS, "prior": ("prior",)}
_KIND = np.array([KINDS.index(kind) for name in OPERATORS for kind, names in _BY_KIND.items() if name in names])


@dataclass(frozen=True)
class Vocabulary:
    """What the training part fixed."""

    hops: int
    inverse: bool
    budget: int
    steps: list[str]
    paths: list[list[str]]  # the commonest ones
    thresholds: list[float]
    threshold_counts: list[int]
    wording: Outputs  # the name under which checkpoints store it
    precedents: list[Precedent]


class StepTables:
    """A knowledge base's relations as the model reads them, and those of training's paths that it has."""

    def __init__(self, knowledge: Knowledge, vocabulary: Vocabulary, vectors: Vectors) -> None:
        graph = knowledge.graph
        self.relations = graph.relations
        steps = {graph.label(step): step for step in range(1, graph.base)}
        known = [path for path in vocabulary.paths if steps.keys() >= set(path)]
        codes = (sum(steps[label] * graph.base**hop for hop, label in enumerate(path)) for path in known)
        self.known_paths = np.array([0, *codes])
        valued = knowledge["values"]["relation"].unique().to_numpy()
        self.valued = np.intersect1d(self.known_paths, 2 * valued + 1)  # the known forward steps to a number or date
        names = vectors.embed([name for relation in graph.relations for name in (local_name(relation), relation)])
        names = np.repeat(names.reshape(-1, 2, vectors.dimension), 2, axis=0)
        numbers = {label: number for number, label in enumerate(vocabulary.steps, 1)}
        self.shared = {
            "step_vectors": np.concatenate([np.zeros((1, 2, vectors.dimension), np.float32), names]),
            "step_known": np.array([0, *(numbers.get(graph.label(step), 0) for step in range(1, graph.base))]),
        }


class Encoder:
    def __init__(self, offer: Offer, vocabulary: Vocabulary, vectors: Vectors, steps: StepTables) -> None:
        self.offer = offer
        self.vocabulary = vocabulary
        self.vectors = vectors
        self.steps = steps
        self._features = Features(offer, vectors, vocabulary.precedents)
        single = np.arange(offer.knowledge.graph.base)
        self._paths = np.unique(np.concatenate([offer.reach.routes["path"], single, steps.known_paths]))
        self._outcomes: dict[tuple[int, int, int], int] = {}

    def _view(self, group: RowNumbers) -> RowNumbers:
        """The model numbers a question's views, links and candidates from 0."""
        first = self.offer.views["question"].searchsorted(self.offer.groups["question"][group])
        return (self.offer.view_of_group[group] - first).astype(np.int16)

    def _tails(self, chunk: Chunk) -> Columns:
        candidate = chunk.tails["candidate"]
        questions = chunk.candidates["question"]
        return {
            "question": questions[candidate],
            "candidate": (candidate - questions.searchsorted(questions[candidate])).astype(np.int32),
            "entity": chunk.tails["entity"],
            "features": self._features.of_tails(chunk),
        }

    def _outcome(self, rows: Columns) -> RowNumbers:
        """What there is to word: the kind of result, a subset's members and size, and whether a number is 1."""
        size = operator_in(rows, *SUBSETS) * self.offer.groups["size"][rows["group"]]
        mask = np.where(operator_in(rows, *NUMBERS), rows["number"] == 1, rows["mask"])
        codes, outcome = np.unique((mask * _SIZES + size) * _KINDS + _KIND[rows["operator"]], return_inverse=True)
        keys = ((code % _KINDS, code // _KINDS % _SIZES, code // (_KINDS * _SIZES)) for code in codes.tolist())
        return np.array([self._outcomes.setdefault(key, len(self._outcomes)) for key in keys], np.int32)[outcome]

    def _cuts(self, low: np.ndarray, high: np.ndarray) -> Columns:
        """Threshold number i lies just below thresholds[i]. A cut that none lies in takes the nearest."""
        thresholds = np.array(self.vocabulary.thresholds)
        first = np.where(np.isnan(low), 0, thresholds.searchsorted(low, "right"))
        last = np.maximum(thresholds.searchsorted(high, "right"), first + 1)
        return {
            "low": first.astype(np.int16),
            "high": np.where(np.isnan(high), len(thresholds) + 1, last).astype(np.int16),
        }

    def _suspect(self, chunk: Chunk) -> np.ndarray:
        """Candidates that are often right by luck: those that look at no value, a name in the question, and an object
        of the scene that leads only back to itself.
        """
        rows = chunk.candidates
        tails = chunk.tails
        links = self.offer.links
        onward = tails["candidate"][tails["entity"] != self.offer.reach.routes["seed"][tails["route"]]]
        returns = rows["listed"] & (np.bincount(onward, minlength=len(rows["link"])) == 0)
        itself = (links["named"][rows["link"]] & (rows["path"] == 0)) | (links["object"][rows["link"]] & returns)
        return operator_in(rows, "linked", "prior") | (operator_in(rows, "walk") & itself)

    def _candidates(self, chunk: Chunk) -> Columns:
        rows = chunk.candidates
        links = self.offer.links
        first_link = links["question"].searchsorted(rows["question"])
        operator = rows["operator"].astype(np.int16)
        return {
            "question": rows["question"],
            "view": self._view(rows["group"]),
            **{role: (rows[role] - first_link).clip(-1).astype(np.int16) for role in ("link", "other")},
            **{role: self._paths.searchsorted(rows[role]).astype(np.int32) for role in ("path", "path2")},
            **self._cuts(rows["low"], rows["high"]),
            "operator": (operator * len(MEASURES) + rows["measure"]) * len(SCOPES)
            + self.offer.groups["scope"][rows["group"]],
            "family": rows["operator"],
            "lifted": chunk.lifted(self._features.in_scene),
            "suspect": self._suspect(chunk),
            "cue": (operator_in(rows, "member") * (1 + (rows["mask"] > 0))).astype(np.int8),
            "outcome": self._outcome(rows),
        }

    def _rows(self, columns: Columns) -> Ragged:
        return Ragged(np.bincount(columns.pop("question"), minlength=len(self.offer.asked)), columns)

    def encode(self, chunks: Iterable[Chunk], labels: Labels | None = None) -> PointerExamples:
        """Without labels, the examples can be answered but not learned from."""
        offer = self.offer
        links = self.offer.links
        parts: dict[str, list[Columns]] = {"candidate": [], "tail": []}
        for chunk in chunks:
            parts["candidate"].append(self._candidates(chunk) | (labels.of_candidates(chunk) if labels else {}))
            parts["tail"].append(self._tails(chunk) | (labels.of_tails(chunk) if labels else {}))
        tables = {
            table: self._rows({name: np.concatenate([part.pop(name) for part in rows]) for name in list(rows[0])})
            for table, rows in parts.items()
        }
        tails = tables["tail"].columns
        seeds = links["seed"]
        entities, numbers = np.unique(np.concatenate([seeds, tails["entity"]]), return_inverse=True)
        tails["entity"] = numbers[len(seeds) :].astype(np.int32)
        tables["view"] = self._rows({"question": offer.views["question"], "phrasing": offer.phrasings.of_view})
        described = {
            "view": self._view(np.arange(len(seeds))),
            "entity": numbers[: len(seeds)],
            "loose": ~links["exact"],
        }
        tables["link"] = self._rows({"question": links["question"]} | described | self._features.of_links())

        words = offer.phrasings.words
        base = offer.knowledge.graph.base
        vectors = self.vectors.embed([*words, *offer.knowledge.name_of(pl.Series(entities))])
        tags, outputs = self.vocabulary.wording.describe(list(self._outcomes))
        shared = {
            "word_vectors": vectors[: len(words)],
            "entity_vectors": vectors[len(words) :],
            "outcome_tags": tags,
            "outcome_outputs": outputs,
            **self.steps.shared,
        }
        examples = PointerExamples(
            offer.phrasings.rows,
            self._paths[:, None] // base ** np.arange(self.vocabulary.hops) % base,
            tables,
            labels.of_questions() if labels else {},
            shared,
        )
        if not labels:
            examples.known_paths = self._paths.searchsorted(self.steps.known_paths)
        return examples
